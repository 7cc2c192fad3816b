//! The end of a run: taking work out again, committing the rest, and closing it.

use serde::{Deserialize, Serialize};

use super::refusal::ensure;
use super::{Acceptance, Phase, Refusal, Run, Tick, Time};

/// A commit that holds a task's work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    /// `None` if git's history had the work already.
    pub id: Option<String>,
    /// The work that arrived up to this tick is in it.
    pub up_to: Tick,
}

impl Run {
    /// A closed run holds no paths, goes stale no more, and takes no further change.
    pub fn require_open(&self) -> Result<(), Refusal> {
        ensure(self.closed.is_none(), Refusal::Closed)
    }

    pub fn is_undone(&self, task: usize) -> bool {
        self.tasks[task].undone.is_some()
    }

    /// Whether every task is accepted or has been undone.
    pub fn is_finished(&self) -> bool {
        (0..self.tasks.len()).all(|task| self.is_accepted(task) || self.is_undone(task))
    }

    /// The tasks that go when `wanted` are undone: those, and all that wait for them and so could never be done.
    pub fn tasks_to_undo(&self, wanted: &[usize]) -> Result<Vec<usize>, Refusal> {
        self.require_open()?;
        let graph = self.plan.graph();
        let mut goes = vec![false; self.tasks.len()];
        for &task in wanted {
            goes[task] = true;
        }
        for &task in graph.order() {
            let record = &self.tasks[task];
            let follows = graph.dependencies(task).iter().any(|&dependency| goes[dependency]);
            if follows && !goes[task] && !self.is_undone(task) {
                let has_landed =
                    record.attempts.iter().any(|attempt| attempt.landed.is_some() || attempt.was_accepted());
                ensure(!has_landed, Refusal::HasDependent(record.id.clone()))?;
                goes[task] = true;
            }
            if goes[task] {
                ensure(!self.phase(task).is_some_and(Phase::is_active), Refusal::UndoesActive(record.id.clone()))?;
                ensure(record.commit.is_none(), Refusal::Committed(record.id.clone()))?;
            }
        }
        Ok((0..self.tasks.len()).filter(|&task| goes[task] && !self.is_undone(task)).collect())
    }

    /// The tasks whose work an `undo` has begun to take out.
    pub fn half_undone(&self) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&task| self.tasks[task].half_undone).collect()
    }

    /// Notes that the work of these tasks is about to be taken out, or else that all of it is back.
    pub fn set_half_undone(&mut self, tasks: &[usize], half_undone: bool) {
        for &task in tasks {
            self.record_mut(task).half_undone = half_undone;
        }
    }

    /// Notes that the work of these tasks is no longer in the project.
    pub fn undo(&mut self, tasks: &[usize], now: Time) {
        for &task in tasks {
            let record = self.record_mut(task);
            record.undone = Some(now);
            record.half_undone = false;
            record.gate_finding = None;
            record.withdraw_acceptance(Acceptance::Rejected);
            for attempt in &mut record.attempts {
                attempt.landed = None;
            }
        }
    }

    /// Lets an undone task be done again, with the tasks that had only been waiting for it.
    pub(super) fn take_up_again(&mut self, task: usize) {
        self.record_mut(task).undone = None;
        for other in self.plan.graph().order().to_vec() {
            let dependencies = self.plan.graph().dependencies(other);
            let is_free =
                !dependencies.is_empty() && dependencies.iter().all(|&dependency| !self.is_undone(dependency));
            if self.is_undone(other) && self.attempt(other).is_none() && is_free {
                self.record_mut(other).undone = None;
            }
        }
    }

    pub fn note_commit(&mut self, task: usize, commit: Commit) {
        let record = self.record_mut(task);
        let id = commit.id.clone();
        if let Some(earlier) = record.commit.replace(commit)
            && earlier.id != id
        {
            record.earlier_commits.push(earlier);
        }
    }

    pub fn close(&mut self, now: Time) -> Result<(), Refusal> {
        ensure(self.is_finished(), Refusal::NoPass)?;
        self.closed = Some(now);
        self.watch = None;
        Ok(())
    }
}
