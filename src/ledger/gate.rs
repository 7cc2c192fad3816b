//! The gate: every accepted task's checks, run again on the final tree, and what they were run on.

use serde::{Deserialize, Serialize};

use super::{Blob, Run, Situation, Time, Verdict, named};
use crate::plan::{CheckId, Digest, TaskId};

/// The last run of the gate. What it had against a task is in that task's record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GateRecord {
    pub at: Time,
    /// The verdict at that time.
    pub verdict: Verdict,
    /// [`Run::revisions`] at that time.
    pub revisions: u64,
    /// The [`Facts::gate_subject`](super::Facts::gate_subject) that it judged. Version 2 did not note it.
    pub subject: Option<Digest>,
}

/// Why the gate did not clear an accepted task. It stands until the task's checks pass again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GateFinding {
    Failed {
        check: CheckId,
        /// Completes "The check ...".
        ending: String,
        /// The end of what it printed.
        output: Blob,
    },
    /// The checks passed, but this changed while they ran.
    FilesChanged(String),
    /// The checks gave no result, for this reason.
    NotRun(String),
}

/// What one run of the gate saw.
#[derive(Clone)]
pub struct GateResult {
    /// Each task that was checked, the verification that it was accepted on, and what was wrong, if anything.
    pub tasks: Vec<(TaskId, uuid::Uuid, Option<GateFinding>)>,
    /// The gate's subject before the checks, and after them.
    pub before: Digest,
    pub after: Digest,
    /// The files that differ between the two, as far as they are known.
    pub changed: Vec<String>,
}

impl Run {
    /// What the gate has against the task, while the task is accepted.
    pub fn gate_finding(&self, task: usize) -> Option<&GateFinding> {
        if self.is_accepted(task) { self.tasks[task].gate_finding.as_ref() } else { None }
    }

    /// The last gate, unless a task has changed since. This says nothing of the files.
    pub fn gate_on_these_records(&self) -> Option<&GateRecord> {
        self.gate.as_ref().filter(|gate| gate.revisions == self.revisions())
    }

    /// The accepted tasks whose checks failed when the gate last ran them.
    pub fn failed_at_gate(&self) -> Vec<TaskId> {
        let failed = |task: &usize| matches!(self.gate_finding(*task), Some(GateFinding::Failed { .. }));
        (0..self.tasks.len()).filter(failed).map(|task| self.task(task).id.clone()).collect()
    }

    /// The tasks whose checks the gate runs. A changed verifier makes its task stale, and says nothing if it is run.
    pub fn tasks_for_gate(&self, situation: &Situation) -> Vec<usize> {
        let checkable = |task: &usize| self.is_accepted(*task) && situation.changed_resources(*task).is_empty();
        (0..self.tasks.len()).filter(checkable).collect()
    }

    /// `situation` is the one after the checks.
    pub fn record_gate(&mut self, result: &GateResult, situation: &Situation, now: Time) {
        let steady = result.before == result.after;
        // While other tasks are unfinished their files are expected to change, and the gate cannot pass anyway.
        let all_accepted = self.accepted_count() == self.tasks.len();
        for (id, verification, finding) in &result.tasks {
            let Some(task) = self.plan.graph().index_of(id) else { continue };
            if self.verification(task).is_none_or(|current| current.id != *verification) {
                // The task was verified again meanwhile, and that is the later word.
                continue;
            }
            let earlier = &self.tasks[task].gate_finding;
            let finding = match finding {
                // Having no result must not wipe out an earlier failure.
                Some(GateFinding::NotRun(_)) if earlier.is_some() => continue,
                Some(finding) => Some(finding.clone()),
                None if steady => None,
                None if all_accepted => Some(GateFinding::FilesChanged(describe_change(&result.changed))),
                None => continue,
            };
            if finding != *earlier {
                self.record_mut(task).gate_finding = finding;
            }
        }
        let verdict = self.overall_verdict(&situation.with_current_gate());
        self.gate = Some(GateRecord { at: now, verdict, revisions: self.revisions(), subject: Some(result.after) });
    }
}

fn describe_change(files: &[String]) -> String {
    if files.is_empty() { "the run's tasks or their files".to_owned() } else { named(files) }
}
