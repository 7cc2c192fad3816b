//! Which of a task's executions makes an attempt, which reviews it, and which version of an agent may be started.

use serde::{Deserialize, Serialize};

use super::{Attempt, Run, Time};
use crate::plan::{Adapter, Digest, Execution};

/// An agent's executable was found to have changed, as it does when it updates itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentUpdate {
    pub at: Time,
    pub command: String,
    pub command_hash: Digest,
}

impl Run {
    /// Positions in [`Task::workers`](crate::plan::Task::workers), the best for the task's next attempt first.
    /// Each attempt that has counted moves it one further on.
    pub fn workers_by_preference(&self, task: usize) -> Vec<usize> {
        let count = self.task(task).workers().count();
        let preferred = (self.tasks[task].attempts_spent() as usize).min(count.saturating_sub(1));
        (preferred..count).chain((0..preferred).rev()).collect()
    }

    /// The execution that made the attempt, as the plan has it now.
    pub fn worker_of(&self, task: usize, attempt: &Attempt) -> Option<&Execution> {
        self.task(task).workers().nth(attempt.worker)
    }

    /// Who reviews the task's current attempt. Where that is the task's own agent, it follows a fallback.
    pub fn reviewer(&self, task: usize) -> Option<Execution> {
        let planned = self.task(task);
        let reviewer = planned.review.as_deref()?;
        let is_own_agent = planned.execution.as_ref().is_some_and(|own| own.as_reviewer() == *reviewer);
        match self.attempt(task).and_then(|attempt| self.worker_of(task, attempt)) {
            Some(worker) if is_own_agent && worker.adapter != Adapter::Command => Some(worker.as_reviewer()),
            Some(_) | None => Some(reviewer.clone()),
        }
    }

    /// Whether an executable with this digest is the one that was pinned, with the plan or since.
    pub fn has_pinned(&self, execution: &Execution, digest: Digest) -> bool {
        let is_update = |update: &AgentUpdate| update.command == execution.command && update.command_hash == digest;
        digest == execution.command_hash || self.agent_updates.iter().any(is_update)
    }

    pub fn pin_update(&mut self, execution: &Execution, digest: Digest, now: Time) {
        if !self.has_pinned(execution, digest) {
            self.agent_updates.push(AgentUpdate { at: now, command: execution.command.clone(), command_hash: digest });
        }
    }
}
