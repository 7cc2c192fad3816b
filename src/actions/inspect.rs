//! `inspect`: the run as it stands against the files, without writing anything.

use std::path::PathBuf;
use std::sync::Arc;

use super::project::position;
use super::{OpenRun, Project};
use crate::error::Result;
use crate::ledger::{Liveness, Need, Run, Situation, Time};
use crate::plan::{Plan, RunId, TaskId};
use crate::state::LockFile;
use crate::sys;

pub struct Inventory {
    pub project: PathBuf,
    pub runs: Vec<RunId>,
    pub lock: Option<LockFile>,
    pub recovery_lock: Option<LockFile>,
}

pub struct RunState {
    pub run: Arc<Run>,
    pub situation: Situation,
    pub liveness: Vec<Liveness>,
    pub at: Time,
}

impl RunState {
    pub fn need(&self, task: usize) -> Need {
        self.run.need(task, self.liveness[task], &self.situation)
    }

    pub fn is_overdue(&self, task: usize) -> bool {
        self.run
            .attempt(task)
            .is_some_and(|attempt| attempt.ended_at.is_none() && attempt.is_active() && attempt.deadline < self.at)
    }
}

impl Project {
    pub fn inventory(&self) -> Result<Inventory> {
        let (lock, recovery_lock) = (self.store.writer_lock(), self.store.recovery_lock());
        Ok(Inventory { project: self.workspace.root().to_owned(), runs: self.store.run_ids()?, lock, recovery_lock })
    }
}

impl OpenRun<'_> {
    pub fn inspect(&self) -> Result<RunState> {
        self.inspect_some(|run| run.plan.graph().order().to_vec())
    }

    /// Examines one task and what is upstream of it, and gives its position.
    pub(super) fn inspect_task(&self, task: &TaskId) -> Result<(RunState, usize)> {
        let seen = self.inspect_some(|run| {
            position(&run.plan, task).map(|task| run.plan.graph().lineage(task)).unwrap_or_default()
        })?;
        position(&seen.run.plan, task).map(|index| (seen, index))
    }

    /// Only the chosen tasks are examined, and the rest count as stale.
    fn inspect_some(&self, choose: impl Fn(&Run) -> Vec<usize>) -> Result<RunState> {
        self.inspect_with(|run, others| {
            let facts = self.observe(run, &self.project.workspace.scanner(), &choose(run), None)?;
            Ok(Situation::new(run, &facts, others, None))
        })
    }

    /// Takes the files to be as recorded, which is enough to choose what to try.
    pub fn glance(&self) -> Result<RunState> {
        self.inspect_with(|run, others| Ok(Situation::as_recorded(run, others)))
    }

    fn inspect_with(&self, judge: impl Fn(&Run, &[crate::ledger::Footprint]) -> Result<Situation>) -> Result<RunState> {
        let mut run = self.load()?;
        let liveness = loop {
            let liveness: Vec<_> = (0..run.tasks.len()).map(|task| self.liveness(&run, task)).collect();
            // A process that ended in good order has written its result since the run was read.
            let gone = |task: usize| {
                liveness[task] != Liveness::Alive && run.attempt(task).is_some_and(|it| it.unfinished().is_some())
            };
            let later = if (0..run.tasks.len()).any(gone) { self.load()? } else { run.clone() };
            if later.sequence == run.sequence {
                break liveness;
            }
            run = later;
        };
        Ok(RunState { situation: judge(&run, &self.others(false)?)?, run, liveness, at: sys::now() })
    }

    /// Every plan that the run has had, by edition. A damaged one is reported, and the present one stands in.
    pub fn editions(&self, run: &Run) -> Vec<Arc<Plan>> {
        let earlier =
            run.amendments.iter().map(|amendment| serde_json::from_str(&self.text(&amendment.previous_plan)).ok());
        earlier.chain([None]).map(|plan| plan.unwrap_or_else(|| run.plan.clone())).collect()
    }
}
