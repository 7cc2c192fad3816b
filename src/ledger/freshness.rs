//! Whether recorded evidence still speaks for the files: judged once per task, dependencies first.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::footprint::HoldKind;
use super::refusal::ensure;
use super::{Attempt, Facts, Footprint, Hold, OtherFiles, Refusal, Run, Strays, TaskFacts, Tick, Verification, named};
use crate::plan::{Digest, LockName, RelPath, RunId, TaskId};

/// Why a pass no longer counts.
#[derive(Clone, Debug, PartialEq)]
pub enum Stale {
    Resources(Vec<String>),
    Files(Vec<String>),
    Amended,
    Damaged,
    HalfUndone,
    /// Nobody looked, so it cannot count.
    Unobserved,
    /// This is only ever the cause in `Upstream`.
    Unaccepted,
    /// Only as the cause in `Upstream`: it is current, but not as this task saw it.
    Reverified(Option<String>),
    /// The task where the trouble starts, however far upstream.
    Upstream(TaskId, Arc<Stale>),
}

impl Stale {
    /// The original's sentence for this kind of trouble.
    pub fn sentence(&self) -> &'static str {
        match self.root() {
            Self::Resources(_) => "Protected verifier or agent resource changed since the plan was created.",
            _ => "Stale evidence: checked artifacts or write scope changed.",
        }
    }

    pub fn root(&self) -> &Self {
        match self {
            Self::Upstream(_, cause) => cause,
            own => own,
        }
    }

    /// The change that began it all, in words, however many tasks have been verified again since.
    pub(super) fn first_cause(&self) -> String {
        match self.root() {
            Self::Reverified(Some(cause)) => cause.clone(),
            _ => self.to_string(),
        }
    }

    /// This trouble of `task`, as a reason for a task that depends on it.
    fn seen_from_below(&self, task: &TaskId) -> Self {
        match self {
            Self::Upstream(..) => self.clone(),
            own => Self::Upstream(task.clone(), Arc::new(own.clone())),
        }
    }
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resources(paths) => write!(f, "protected file changed: {}", named(paths)),
            Self::Files(paths) => write!(f, "changed: {}", named(paths)),
            Self::Amended => f.write_str("its checks, paths, pins or dependencies were amended"),
            Self::Damaged => f.write_str("its stored evidence is damaged or missing"),
            Self::HalfUndone => f.write_str("taking its work out was not finished"),
            Self::Unobserved => f.write_str("its files were not examined"),
            Self::Unaccepted => f.write_str("it is no longer accepted"),
            Self::Reverified(None) => f.write_str("it has been redone since"),
            Self::Reverified(Some(cause)) => write!(f, "it has been verified again since ({cause})"),
            Self::Upstream(task, cause) => write!(f, "upstream task {task}: {cause}"),
        }
    }
}

/// A run among its files and the project's other runs. Every rule that needs either of those asks this.
#[derive(Clone)]
pub struct Situation {
    holds: Vec<Hold>,
    /// For each shared path, the last pass in any run.
    passes: BTreeMap<RelPath, (Tick, RunId, TaskId)>,
    /// How many of this run's attempts are active.
    active: usize,
    changed_resources: BTreeMap<usize, Vec<String>>,
    /// The verdict on each task that was looked at.
    stale: BTreeMap<usize, Option<Stale>>,
    still_current: Arc<BTreeSet<usize>>,
    /// The verdict on all the others.
    of_the_others: Option<Stale>,
    changed_since_receipt: BTreeMap<usize, Vec<String>>,
    unverifiable: BTreeMap<usize, Refusal>,
    strays: Option<Strays>,
    gate_is_current: bool,
    other_files: Option<OtherFiles>,
    spent_budget: Option<String>,
}

impl Situation {
    pub(super) fn require_budget(&self) -> Result<(), Refusal> {
        match &self.spent_budget {
            Some(spent) => Err(Refusal::BudgetSpent(spent.clone())),
            None => Ok(()),
        }
    }

    /// Evidence that `facts` does not cover is stale. `taker` is a task that is about to take its shared paths.
    pub fn new(run: &Run, facts: &Facts, others: &[Footprint], taker: Option<usize>) -> Self {
        let mut situation = Self::as_recorded(run, others);
        if run.closed.is_some() {
            return situation;
        }
        let real_holds = situation.holds.len();
        if let Some(taker) = taker {
            let task = run.task(taker);
            for path in task.shared.iter().cloned() {
                situation.holds.push(Hold {
                    run: run.id.clone(),
                    task: task.id.clone(),
                    path,
                    kind: HoldKind::Active,
                    in_place: true,
                });
            }
        }
        situation.of_the_others = Some(Stale::Unobserved);
        situation.still_current = Arc::clone(&facts.still_current);
        for task in run.plan.graph().in_order(facts.tasks.keys().copied()) {
            let found = &facts.tasks[&task];
            if !found.changed_resources.is_empty() {
                situation.changed_resources.insert(task, found.changed_resources.clone());
            }
            let stale = situation.judge(run, task, found);
            situation.stale.insert(task, stale);
            if let Some(paths) = &found.changed_since_receipt {
                situation.changed_since_receipt.insert(task, paths.clone());
            }
            if let Some(why) = &found.unverifiable {
                situation.unverifiable.insert(task, why.clone());
            }
        }
        situation.holds.truncate(real_holds);
        situation.strays.clone_from(&facts.strays);
        situation.other_files = facts.other_files;
        if let Some(judged) = run.gate.as_ref().and_then(|gate| gate.subject) {
            situation.gate_is_current = facts.gate_subject(run) == Some(judged);
        }
        situation
    }

    /// As if no file had changed. This is good for choosing what to try; a transition needs [`Self::new`].
    pub fn as_recorded(run: &Run, others: &[Footprint]) -> Self {
        let own = run.footprint();
        let mut holds = Vec::new();
        let mut passes = BTreeMap::new();
        for footprint in others.iter().chain([&own]) {
            holds.extend_from_slice(&footprint.holds);
            for (path, (tick, task)) in &footprint.passes {
                let this = (*tick, footprint.run.clone(), task.clone());
                if passes.get(path).is_none_or(|latest| *latest < this) {
                    passes.insert(path.clone(), this);
                }
            }
        }

        Self {
            holds,
            passes,
            active: run.under_way().filter(|(_, phase)| phase.is_active()).count(),
            changed_resources: BTreeMap::new(),
            stale: BTreeMap::new(),
            still_current: Arc::default(),
            of_the_others: None,
            changed_since_receipt: BTreeMap::new(),
            unverifiable: BTreeMap::new(),
            strays: None,
            gate_is_current: run.closed.is_some(),
            spent_budget: run.spent_budget(),
            other_files: None,
        }
    }

    fn judge(&self, run: &Run, task: usize, found: &TaskFacts) -> Option<Stale> {
        if run.is_undone(task) {
            return None;
        }
        let attempt = run.attempt(task)?;
        if attempt.phase().is_complete() && !found.changed_resources.is_empty() {
            return Some(Stale::Resources(found.changed_resources.clone()));
        }
        let pass = attempt.evidence()?;
        if run.tasks[task].half_undone {
            return Some(Stale::HalfUndone);
        }
        let Some(scope) = &found.scope else { return Some(Stale::Unobserved) };
        if pass.basis.contract != run.task(task).contract() {
            return Some(Stale::Amended);
        }
        if found.damaged {
            return Some(Stale::Damaged);
        }

        let is_own = |file: &&String| !found.superseded.contains(*file);
        let mut changed: Vec<_> = scope.differences.iter().filter(is_own).cloned().collect();

        for path in pass.basis.shared.keys() {
            if !self.answers_for(run, task, path) {
                continue;
            }
            let Some(shared) = found.shared.get(path) else { return Some(Stale::Unobserved) };
            changed.extend(shared.differences.iter().filter(is_own).cloned());
        }
        if pass.basis.changed.is_some() {
            let Some(files) = &found.changed else { return Some(Stale::Unobserved) };
            let is_held = |file: &String| self.holds.iter().any(|hold| hold.in_place && hold.path.covers(file));
            changed.extend(files.differences.iter().filter(is_own).filter(|file| !is_held(file)).cloned());
        }
        // Where the recorded listing cannot be read, no difference can be named.
        let differs_somehow = scope.listing != pass.basis.scope && scope.differences.is_empty();
        if differs_somehow || !changed.is_empty() {
            return Some(Stale::Files(changed));
        }
        self.judge_upstream(run, task, pass)
    }

    fn judge_upstream(&self, run: &Run, task: usize, pass: &Verification) -> Option<Stale> {
        let dependencies = run.plan.graph().dependencies(task);
        for &dependency in dependencies {
            let id = &run.task(dependency).id;
            if !run.is_accepted(dependency) {
                return Some(Stale::Unaccepted.seen_from_below(id));
            }
            if let Some(cause) = self.stale(dependency) {
                return Some(cause.seen_from_below(id));
            }
        }
        if run.upstream(task) == pass.basis.upstream {
            return None;
        }
        // Either a dependency has been verified again since, or the plan has given the task other dependencies.
        let verified = dependencies.iter().filter_map(|&dependency| Some((dependency, run.verification(dependency)?)));
        match verified.max_by_key(|(_, theirs)| theirs.tick) {
            Some((dependency, theirs)) if theirs.tick >= pass.tick => {
                Some(Stale::Reverified(theirs.cause.clone()).seen_from_below(&run.task(dependency).id))
            }
            _ => Some(Stale::Amended),
        }
    }

    /// A shared path is evidence for the last task that passed with it, except while it is held.
    fn answers_for(&self, run: &Run, task: usize, path: &RelPath) -> bool {
        let Some((_, last_run, last_task)) = self.passes.get(path) else { return false };
        let is_last = *last_run == run.id && *last_task == run.task(task).id;
        is_last && !self.holds.iter().any(|hold| hold.path.overlaps(path))
    }

    pub fn stale(&self, task: usize) -> Option<&Stale> {
        match self.stale.get(&task) {
            Some(verdict) => verdict.as_ref(),
            None if self.still_current.contains(&task) => None,
            None => self.of_the_others.as_ref(),
        }
    }

    pub fn changed_resources(&self, task: usize) -> &[String] {
        self.changed_resources.get(&task).map_or(&[], Vec::as_slice)
    }

    /// Whether the task has a pass that still holds.
    pub fn is_eligible(&self, run: &Run, task: usize) -> bool {
        self.stale(task).is_none() && run.attempt(task).and_then(Attempt::evidence).is_some()
    }

    /// Whether the files and the accepted tasks were seen to be those that the last gate judged.
    pub fn gate_is_current(&self) -> bool {
        self.gate_is_current
    }

    /// Whether a change to a source file outside the scopes would have been seen.
    pub fn covers_other_files(&self) -> bool {
        matches!(self.other_files, Some(OtherFiles::Tracked(_)))
    }

    pub(super) fn changed_since_receipt(&self, task: usize) -> Option<&Vec<String>> {
        self.changed_since_receipt.get(&task)
    }

    /// Why the task's files, as they are, would be refused by a verification.
    pub(super) fn unverifiable(&self, task: usize) -> Option<&Refusal> {
        self.unverifiable.get(&task)
    }

    /// What the search for strays found, if there was one.
    pub(super) fn strays(&self) -> Option<&Strays> {
        self.strays.as_ref()
    }

    /// The strays that are known to keep this task from being verified.
    pub(super) fn strays_against(&self, run: &Run, task: usize) -> Option<Strays> {
        if run.minds_strays(task) { self.strays.as_ref()?.against(run.task(task), run) } else { None }
    }

    pub(super) fn require_resources(&self, task: usize) -> Result<(), Refusal> {
        ensure(self.stale(task) != Some(&Stale::Unobserved), Refusal::Stale(Stale::Unobserved))?;
        let changed = self.changed_resources(task);
        ensure(changed.is_empty(), Refusal::Stale(Stale::Resources(changed.to_vec())))
    }

    pub(super) fn require_dependencies(&self, run: &Run, task: usize) -> Result<(), Refusal> {
        for &dependency in run.plan.graph().dependencies(task) {
            let id = &run.task(dependency).id;
            if !run.is_accepted(dependency) {
                return Err(Refusal::Dependency(id.clone()));
            }
            if let Some(stale) = self.stale(dependency) {
                return Err(Refusal::Stale(stale.seen_from_below(id)));
            }
        }
        Ok(())
    }

    pub(super) fn require_slot(&self, run: &Run) -> Result<(), Refusal> {
        ensure(self.active < run.plan.max_parallel as usize, Refusal::Capacity)
    }

    /// Nobody else, in any run, may hold a path that this task is about to write.
    pub(super) fn require_turn_to_write(&self, run: &Run, task: usize) -> Result<(), Refusal> {
        let for_retry = run.attempt(task).map(Attempt::turns_for_retry).unwrap_or_default();
        self.require_unheld(run, task, &for_retry, HoldKind::Resting)
    }

    /// Nobody else may be at work on a path that this task's checks are about to judge.
    pub(super) fn require_turn_to_check(&self, run: &Run, task: usize) -> Result<(), Refusal> {
        let collisions = run.attempt(task).map_or(&[][..], |attempt| &attempt.collisions);
        self.require_unheld(run, task, collisions, HoldKind::Active)
    }

    /// The active attempts' holds on any of the `files` that a task's private work has changed.
    pub fn collisions<'f>(&self, run: &Run, task: usize, files: impl Iterator<Item = &'f String> + Clone) -> Vec<Hold> {
        let holds = self.holds_of_others(run, task, HoldKind::Active);
        holds.filter(|hold| files.clone().any(|file| hold.path.covers(file))).cloned().collect()
    }

    /// The task wants the paths that it lists, its lock, and `further` paths.
    fn require_unheld(&self, run: &Run, task: usize, further: &[RelPath], weakest: HoldKind) -> Result<(), Refusal> {
        let planned = run.task(task);
        let lock = planned.lock.as_ref().map(LockName::as_path);
        let wanted = planned.writable().chain(&lock).chain(further);
        match self.holds_of_others(run, task, weakest).find(|hold| wanted.clone().any(|path| path.overlaps(&hold.path)))
        {
            Some(hold) => Err(Refusal::Held(hold.clone())),
            None => Ok(()),
        }
    }

    /// Holds that are weaker than `weakest` do not count.
    fn holds_of_others(&self, run: &Run, task: usize, weakest: HoldKind) -> impl Iterator<Item = &Hold> {
        let is_own = move |hold: &Hold| hold.run == run.id && hold.task == run.task(task).id;
        self.holds.iter().filter(move |hold| hold.kind >= weakest && !is_own(hold))
    }
}

impl Run {
    /// One digest of the fingerprints that the task's dependencies were last verified with.
    pub fn upstream(&self, task: usize) -> Digest {
        let dependencies = self.plan.graph().dependencies(task).iter();
        let verifications = dependencies.filter_map(|&dependency| self.verification(dependency));
        let mut fingerprints: Vec<_> = verifications.map(|verification| verification.fingerprint.0).collect();
        fingerprints.sort_unstable();
        Digest::of(fingerprints.as_flattened())
    }
}
