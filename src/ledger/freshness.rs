//! Whether recorded evidence still speaks for the files: judged once per task, dependencies first.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::footprint::HoldKind;
use super::{Blob, Footprint, Hold, Refusal, Run, Time, Verification, named};
use crate::plan::{Digest, RelPath, RunId, TaskId};

/// What was found on disk for some tasks of a run.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub plan_hash: Digest,
    pub tasks: BTreeMap<usize, TaskFacts>,
}

#[derive(Clone, Debug, Default)]
pub struct TaskFacts {
    /// The revision of the record that this was gathered for.
    pub revision: u64,
    /// Resources and check executables that differ from their pins.
    pub changed_resources: Vec<String>,
    /// The remaining fields are gathered only where there is evidence to compare with.
    pub scope: Option<Comparison>,
    pub shared: BTreeMap<RelPath, Comparison>,
    pub damaged: bool,
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub listing: Blob,
    /// The paths at which it departs from the evidence. Only for naming them.
    pub differences: Vec<String>,
}

impl Facts {
    /// Whether these were gathered for the records that `run` has.
    pub fn fit(&self, run: &Run) -> bool {
        self.plan_hash == run.plan_hash
            && self.tasks.iter().all(|(&task, sight)| run.tasks[task].revision == sight.revision)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stale {
    Resources(Vec<String>),
    Files(Vec<String>),
    Amended,
    Damaged,
    /// Nobody looked, so it cannot count.
    Unobserved,
    /// Only as the cause in `Upstream`.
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
            Self::Unobserved => f.write_str("its files were not examined"),
            Self::Unaccepted => f.write_str("it is no longer accepted"),
            Self::Reverified(None) => f.write_str("it has been redone since"),
            Self::Reverified(Some(cause)) => write!(f, "it has been verified again since ({cause})"),
            Self::Upstream(task, cause) => write!(f, "upstream task {task}: {cause}"),
        }
    }
}

/// A run's standing among its files and the project's other runs. Every rule that needs either asks this.
pub struct Situation {
    holds: Vec<Hold>,
    /// For each shared path, the last pass in any run.
    passes: BTreeMap<RelPath, (Time, RunId, TaskId)>,
    active: usize,
    changed_resources: Vec<Vec<String>>,
    stale: Vec<Option<Stale>>,
}

impl Situation {
    /// Evidence that `facts` does not cover is stale. `taker` is a task about to take its shared paths.
    pub fn new(run: &Run, facts: &Facts, others: &[Footprint], taker: Option<usize>) -> Self {
        let mut situation = Self::as_recorded(run, others);
        let own_holds = situation.holds.len();
        if let Some(task) = taker.map(|task| run.task(task)) {
            let hold = |path: &RelPath| Hold {
                run: run.id.clone(),
                task: task.id.clone(),
                path: path.clone(),
                kind: HoldKind::Active,
            };
            situation.holds.extend(task.shared.iter().map(hold));
        }
        for &task in run.plan.graph().order() {
            let Some(sight) = facts.tasks.get(&task) else {
                situation.stale[task] = Some(Stale::Unobserved);
                continue;
            };
            situation.changed_resources[task].clone_from(&sight.changed_resources);
            situation.stale[task] = situation.judge(run, task, sight);
        }
        situation.holds.truncate(own_holds);
        situation
    }

    /// As if no file had changed. Good for choosing what to try; a transition needs [`Self::new`].
    pub fn as_recorded(run: &Run, others: &[Footprint]) -> Self {
        let own = run.footprint();
        let (mut holds, mut passes) = (Vec::new(), BTreeMap::new());
        for footprint in others.iter().chain([&own]) {
            holds.extend_from_slice(&footprint.holds);
            for (path, (at, task)) in &footprint.passes {
                let this = (*at, footprint.run.clone(), task.clone());
                if passes.get(path).is_none_or(|latest| *latest < this) {
                    passes.insert(path.clone(), this);
                }
            }
        }
        let count = run.tasks.len();
        let active = (0..count).filter(|&task| run.attempt(task).is_some_and(super::Attempt::is_active)).count();
        Self { holds, passes, active, changed_resources: vec![Vec::new(); count], stale: vec![None; count] }
    }

    fn judge(&self, run: &Run, task: usize, sight: &TaskFacts) -> Option<Stale> {
        let attempt = run.attempt(task).filter(|attempt| attempt.is_complete())?;
        if !sight.changed_resources.is_empty() {
            return Some(Stale::Resources(sight.changed_resources.clone()));
        }
        let pass = attempt.evidence()?;
        let Some(scope) = &sight.scope else { return Some(Stale::Unobserved) };
        if pass.basis.contract != run.task(task).contract() {
            return Some(Stale::Amended);
        }
        if sight.damaged {
            return Some(Stale::Damaged);
        }
        let mut compared = vec![(&pass.basis.scope, scope)];
        for (path, recorded) in pass.basis.shared.iter().filter(|(path, _)| self.answers_for(run, task, path)) {
            let Some(seen) = sight.shared.get(path) else { return Some(Stale::Unobserved) };
            compared.push((recorded, seen));
        }
        compared.retain(|(recorded, seen)| **recorded != seen.listing);
        if !compared.is_empty() {
            return Some(Stale::Files(compared.iter().flat_map(|(_, seen)| seen.differences.clone()).collect()));
        }
        self.judge_upstream(run, task, pass)
    }

    fn judge_upstream(&self, run: &Run, task: usize, pass: &Verification) -> Option<Stale> {
        let dependencies = run.plan.graph().dependencies(task);
        for &dependency in dependencies {
            let cause =
                if run.is_accepted(dependency) { self.stale[dependency].as_ref() } else { Some(&Stale::Unaccepted) };
            if let Some(cause) = cause {
                return Some(cause.seen_from_below(&run.task(dependency).id));
            }
        }
        if run.upstream(task) == pass.basis.upstream {
            return None;
        }
        let newer = dependencies.iter().filter_map(|&dependency| Some((dependency, run.verification(dependency)?)));
        let newest = newer.filter(|(_, theirs)| theirs.started_at >= pass.started_at).max_by_key(|(_, v)| v.started_at);
        Some(match newest {
            Some((dependency, theirs)) => {
                Stale::Reverified(theirs.cause.clone()).seen_from_below(&run.task(dependency).id)
            }
            None => Stale::Amended,
        })
    }

    /// A shared path is evidence for the last task that passed with it, except while it is held.
    fn answers_for(&self, run: &Run, task: usize, path: &RelPath) -> bool {
        let last = self.passes.get(path).is_some_and(|(_, r, t)| (r, t) == (&run.id, &run.task(task).id));
        last && !self.holds.iter().any(|hold| hold.path.overlaps(path))
    }

    pub fn stale(&self, task: usize) -> Option<&Stale> {
        self.stale[task].as_ref()
    }

    pub fn changed_resources(&self, task: usize) -> &[String] {
        &self.changed_resources[task]
    }

    /// The task has a pass, and it holds.
    pub fn is_eligible(&self, run: &Run, task: usize) -> bool {
        self.stale[task].is_none() && run.attempt(task).is_some_and(|attempt| attempt.evidence().is_some())
    }

    pub fn is_done(&self, run: &Run, task: usize) -> bool {
        run.is_accepted(task) && self.is_eligible(run, task)
    }

    pub(super) fn require_resources(&self, task: usize) -> Result<(), Refusal> {
        match (self.changed_resources(task), self.stale(task)) {
            (_, Some(Stale::Unobserved)) => Err(Refusal::Stale(Stale::Unobserved)),
            ([], _) => Ok(()),
            (paths, _) => Err(Refusal::Stale(Stale::Resources(paths.to_vec()))),
        }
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
        super::refusal::ensure(self.active < run.plan.max_parallel as usize, Refusal::Capacity)
    }

    /// Nobody else, in any run, holds a path that this task is about to write.
    pub(super) fn require_turn(&self, run: &Run, task: usize) -> Result<(), Refusal> {
        self.require_unheld(run, task, HoldKind::Resting)
    }

    /// Nobody else is at work on a path that this task's checks are about to judge.
    pub(super) fn require_calm(&self, run: &Run, task: usize) -> Result<(), Refusal> {
        self.require_unheld(run, task, HoldKind::Active)
    }

    fn require_unheld(&self, run: &Run, task: usize, least: HoldKind) -> Result<(), Refusal> {
        let task = run.task(task);
        let mut foreign = self.holds.iter().filter(|hold| (&hold.run, &hold.task) != (&run.id, &task.id));
        let clash = foreign.find(|hold| hold.kind >= least && task.writable().any(|path| path.overlaps(&hold.path)));
        clash.map_or(Ok(()), |hold| Err(Refusal::Held(hold.clone())))
    }
}

impl Run {
    /// One digest of the fingerprints that the task's dependencies were last verified with.
    pub fn upstream(&self, task: usize) -> Digest {
        let dependencies = self.plan.graph().dependencies(task).iter();
        let mut fingerprints: Vec<_> =
            dependencies.filter_map(|&d| self.verification(d)).map(|v| v.fingerprint.0).collect();
        fingerprints.sort_unstable();
        Digest::of(fingerprints.as_flattened())
    }
}
