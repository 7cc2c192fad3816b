//! What `nexus run` remembers of orders that were refused. A refusal records nothing, so the ledger cannot.

use std::collections::HashMap;

use crate::actions::Advice;
use crate::ledger::Run;
use crate::plan::{Digest, TaskId};

/// Files that keep changing between a look and an order would otherwise be chased for ever.
const MOST_SURPRISES: u32 = 5;

/// It changes whenever a task's record or the plan does.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Version {
    plan: Digest,
    record: u64,
}

impl Version {
    pub fn of(run: &Run, task: usize) -> Self {
        Self { plan: run.plan_hash, record: run.tasks[task].revision }
    }
}

#[derive(Default)]
pub(super) struct Setbacks {
    /// How many orders have succeeded.
    successes: u64,
    refusals: HashMap<TaskId, Refused>,
    /// By task: how many orders in a row have found stale files.
    surprises: HashMap<TaskId, u32>,
    /// By task: what it was last said to need from a person.
    told: HashMap<TaskId, Advice>,
}

/// An order was refused, and would be again until something changes.
struct Refused {
    version: Version,
    /// How many orders had succeeded by then.
    successes: u64,
    /// The error, unless the task's step tells of it.
    unforeseen: Option<Advice>,
}

impl Setbacks {
    pub fn note_success(&mut self, task: &TaskId) {
        self.successes += 1;
        self.refusals.remove(task);
        self.surprises.remove(task);
        self.told.remove(task);
    }

    /// Notes that an order found stale files, and says whether another look is still worth while.
    pub fn note_surprise(&mut self, task: &TaskId) -> bool {
        let count = self.surprises.entry(task.clone()).or_default();
        *count += 1;
        *count < MOST_SURPRISES
    }

    pub fn note_refusal(&mut self, task: &TaskId, version: Version, unforeseen: Option<Advice>) {
        self.refusals.insert(task.clone(), Refused { version, successes: self.successes, unforeseen });
    }

    pub fn is_stuck(&self, run: &Run, task: usize) -> bool {
        self.refusals.get(&run.task(task).id).is_some_and(|refused| refused.version == Version::of(run, task))
    }

    pub fn unforeseen_error_of(&self, task: &TaskId) -> Option<&Advice> {
        self.refusals.get(task)?.unforeseen.as_ref()
    }

    /// Lets the tasks that were refused before the latest success try once more. Says whether there were any.
    pub fn give_second_chances(&mut self) -> bool {
        let before = self.refusals.len();
        self.refusals.retain(|_, refused| refused.successes == self.successes);
        self.refusals.len() < before
    }

    /// Whether this has not just been said about the task. From now on it has.
    pub fn is_news(&mut self, task: &TaskId, advice: &Advice) -> bool {
        self.told.insert(task.clone(), advice.clone()).as_ref() != Some(advice)
    }
}
