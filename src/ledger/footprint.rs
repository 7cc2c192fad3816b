//! What one run needs to know about the others in its project.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Acceptance, Phase, Record, Run, Tick, Verification, Watch};
use crate::plan::{RelPath, RunId, TaskId};

/// A path that one attempt has to itself for now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub run: RunId,
    pub task: TaskId,
    pub path: RelPath,
    pub kind: HoldKind,
    /// The holder may be writing the project's own files.
    pub in_place: bool,
}

/// Whom a hold keeps waiting. If it were always everyone, a holder could wait for a task that waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HoldKind {
    /// Finished work that cannot be verified until a task upstream is accepted keeps nobody waiting.
    Stalled,
    /// Finished work that awaits its checks keeps others from writing the path.
    Resting,
    /// An active attempt keeps others from writing the path, and from checking it.
    Active,
}

/// The little about a run that can affect another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub run: RunId,
    pub clock: Tick,
    pub holds: Vec<Hold>,
    /// For each shared path, when a task last passed with it, and which task that was.
    pub passes: BTreeMap<RelPath, (Tick, TaskId)>,
    pub watch: Option<Watch>,
    /// Some work in place is still under way, or waits for its verdict.
    pub at_work: bool,
    /// The latest that a task was using the project's own files.
    pub last_use: Tick,
}

impl Footprint {
    fn add_pass(&mut self, task: &TaskId, pass: Option<&Verification>) {
        let Some(pass) = pass else { return };
        for path in pass.basis.shared.keys() {
            let this = (pass.tick, task.clone());
            if self.passes.get(path).is_none_or(|latest| *latest < this) {
                self.passes.insert(path.clone(), this);
            }
        }
    }
}

impl Run {
    pub fn footprint(&self) -> Footprint {
        let mut footprint = Footprint {
            run: self.id.clone(),
            clock: self.clock,
            holds: Vec::new(),
            passes: BTreeMap::new(),
            watch: self.watch.clone(),
            at_work: false,
            last_use: Tick::default(),
        };
        let stalled = OnceCell::new();
        let may_have_shared = self.plan.has_shared_paths() || !self.amendments.is_empty();
        for (index, record) in self.tasks.iter().enumerate() {
            let (Some(attempt), None) = (record.attempts.last(), record.undone) else { continue };
            footprint.last_use = footprint.last_use.max(record.last_use());
            // Every commit comes here, and most tasks of a large run are accepted, so those must cost little.
            if self.is_accepted(index) {
                if may_have_shared {
                    footprint.add_pass(&record.id, attempt.verification.as_ref());
                }
                continue;
            }
            let phase = attempt.phase();
            let has_dependencies = !self.plan.graph().dependencies(index).is_empty();
            let is_stalled = phase.awaits_checks() && has_dependencies && stalled.get_or_init(|| self.stalled())[index];
            self.add_holds(index, phase, is_stalled, &mut footprint.holds);

            let may_be_accepted =
                phase.is_active() || (phase.is_complete() && !matches!(phase, Phase::ChecksFailed | Phase::Conflicted));
            if may_be_accepted && record.needs_watching() {
                footprint.at_work = true;
            }
            footprint.add_pass(&record.id, attempt.evidence());
        }
        footprint
    }

    fn add_holds(&self, index: usize, phase: Phase, stalled: bool, holds: &mut Vec<Hold>) {
        let task = self.task(index);
        let [earlier @ .., attempt] = self.tasks[index].attempts.as_slice() else { return };
        if !phase.is_active() && !phase.awaits_checks() {
            return;
        }
        let in_place = attempt.place.in_project();
        let hold = |path: RelPath, kind| Hold { run: self.id.clone(), task: task.id.clone(), path, kind, in_place };
        let resting = if stalled { HoldKind::Stalled } else { HoldKind::Resting };
        let kind = if phase.is_active() { HoldKind::Active } else { resting };
        if phase.is_active() {
            holds.extend(task.scope.iter().map(|path| hold(path.clone(), kind)));
        }
        // Published work that is checked again writes nothing, so others may go on merging.
        let is_merged = !attempt.place.was_edited_in_place();
        holds.extend(task.turns(is_merged).into_iter().map(|path| hold(path, kind)));
        if let Some(previous) = earlier.last()
            && !in_place
        {
            holds.extend(previous.turns_for_retry().into_iter().map(|path| hold(path, resting)));
        }
    }

    /// For each task, whether any task upstream of it is unaccepted.
    fn stalled(&self) -> Vec<bool> {
        let graph = self.plan.graph();
        let mut stalled = vec![false; self.tasks.len()];
        for &task in graph.order() {
            stalled[task] = graph.dependencies(task).iter().any(|&other| stalled[other] || !self.is_accepted(other));
        }
        stalled
    }

    /// Moves this run's clock past that of every run in the project. Each commit does so first.
    pub fn advance_clock(&mut self, others: &[Footprint]) {
        self.clock = others.iter().map(|other| other.clock).fold(self.clock, Tick::max).next();
        if self.sequence == 0 && self.created == Tick::default() {
            self.created = self.clock;
        }
    }

    /// Whether another task, in any run, has used the project's files since this task's checks began.
    pub fn had_company(&self, task: usize, others: &[Footprint]) -> bool {
        let Some(verification) = self.verification(task) else { return false };
        let neighbours = self.tasks.iter().enumerate().filter(|(index, _)| *index != task);
        let mut uses = neighbours.map(|(_, record)| record.last_use()).chain(others.iter().map(|other| other.last_use));
        uses.any(|tick| tick > verification.tick)
    }
}

impl Record {
    /// The latest that this task's worker, checks or publishing may have touched the project's own files.
    fn last_use(&self) -> Tick {
        if self.acceptance == Acceptance::Accepted {
            return self.changed;
        }
        let Some(attempt) = self.attempts.last() else { return Tick::default() };
        let phase = attempt.phase();
        if phase == Phase::Publishing || (phase.is_active() && attempt.place.in_project()) {
            Tick::STILL
        } else if attempt.place.in_project() {
            self.changed
        } else {
            Tick::default()
        }
    }
}
