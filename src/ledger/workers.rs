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

    /// Who may review the task's current attempt, the best first. Where the reviewer is the task's own agent, that is
    /// the agent that did the work, and its other agents stand in for one that is turned away.
    pub fn reviewers(&self, task: usize) -> Vec<Execution> {
        let planned = self.task(task);
        let Some(reviewer) = planned.review.as_deref() else { return Vec::new() };
        if !planned.execution.as_ref().is_some_and(|own| own.as_reviewer() == *reviewer) {
            return vec![reviewer.clone()];
        }
        let worker = self.attempt(task).and_then(|attempt| self.worker_of(task, attempt));
        let mut reviewers = Vec::new();
        for agent in worker.into_iter().chain(planned.workers()).filter(|it| it.adapter != Adapter::Command) {
            if !reviewers.contains(&agent.as_reviewer()) {
                reviewers.push(agent.as_reviewer());
            }
        }
        if reviewers.is_empty() { vec![reviewer.clone()] } else { reviewers }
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
