//! Whether a task, or a whole run, is done.

use serde::{Deserialize, Serialize};

use super::{GateRecord, Run, Situation, Status, Time};
use crate::plan::TaskId;

/// In order of gravity: a run's verdict is the gravest of its tasks'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Unfinished,
    Stale,
    Failed,
}

impl Run {
    /// The verdict on the recorded evidence, without running anything.
    pub fn verdict(&self, task: usize, situation: &Situation) -> Verdict {
        let Some(attempt) = self.attempt(task) else { return Verdict::Unfinished };
        let cut_short = attempt.status() == Some(Status::Ambiguous) && !attempt.cancelling();
        let timed_out = cut_short
            && attempt
                .verifications()
                .next_back()
                .and_then(|v| v.failed_check())
                .is_some_and(|c| !c.ending.blameless());
        if situation.is_done(self, task) {
            Verdict::Passed
        } else if (attempt.has_failed() || timed_out) && attempt.rejections.is_empty() {
            Verdict::Failed
        } else if attempt.has_pass() && situation.stale(task).is_some() {
            Verdict::Stale
        } else {
            Verdict::Unfinished
        }
    }

    /// `revisions` is [`Run::revisions`] of the run that the gate judged.
    pub fn record_gate(&mut self, verdict: Verdict, failed: Vec<TaskId>, revisions: u64, now: Time) {
        self.gate = Some(GateRecord { at: now, verdict, failed, revisions });
    }
}
