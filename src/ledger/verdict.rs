//! Whether a task, or a whole run, is done. `gate`, `status` and the reports all ask here.

use serde::{Deserialize, Serialize};

use super::{Attempt, Decision, GateFinding, Phase, Run, Situation, Step, Wait};

/// In order of gravity: a run's verdict is the gravest of its tasks'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Unfinished,
    Stale,
    Failed,
}

/// A task's state in one word, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Failed,
    Stale,
    /// It cannot go on without a person.
    Blocked,
    /// It waits for a person's approval.
    Approval,
    Running,
    Ready,
    /// It waits for another task.
    Waiting,
    /// Its work has been taken out again.
    Undone,
    Accepted,
}

impl State {
    pub fn of(verdict: Verdict, step: &Step) -> Self {
        match verdict {
            Verdict::Passed if *step == Step::Undone => Self::Undone,
            Verdict::Passed => Self::Accepted,
            Verdict::Failed => Self::Failed,
            Verdict::Stale => Self::Stale,
            Verdict::Unfinished => match step {
                Step::Ask(Decision::Approve | Decision::WeighDoubts) => Self::Approval,
                Step::Ask(_) => Self::Blocked,
                Step::Wait(Wait::Host | Wait::Process) => Self::Running,
                Step::Wait(Wait::Gate) | Step::Act(_) | Step::Done | Step::Undone => Self::Ready,
                Step::Wait(Wait::Dependency(_) | Wait::Upstream(_) | Wait::Path(_) | Wait::Slot) => Self::Waiting,
            },
        }
    }
}

impl Run {
    /// The verdict on the recorded evidence and the last gate, without running anything.
    pub fn verdict(&self, task: usize, situation: &Situation) -> Verdict {
        if self.is_undone(task) {
            return Verdict::Passed;
        }
        let Some(attempt) = self.attempt(task) else { return Verdict::Unfinished };
        match attempt.phase() {
            Phase::ChecksFailed if !attempt.needed_paths().is_empty() => Verdict::Unfinished,
            Phase::Failed | Phase::ChecksFailed => Verdict::Failed,
            Phase::ChecksCutShort if a_check_is_to_blame(attempt) => Verdict::Failed,
            Phase::Passed => self.verdict_on_evidence(task, situation).max(self.verdict_at_gate(task, situation)),
            Phase::Publishing | Phase::Unpublished if situation.stale(task).is_some() => Verdict::Stale,
            Phase::Working
            | Phase::Exited
            | Phase::Blocked
            | Phase::Parked
            | Phase::Unclear
            | Phase::Cancelling
            | Phase::Completed
            | Phase::Checking
            | Phase::ChecksCutShort
            | Phase::Doubted
            | Phase::AwaitingRepeat
            | Phase::Conflicted
            | Phase::Publishing
            | Phase::Unpublished
            | Phase::SentBack
            | Phase::Cancelled => Verdict::Unfinished,
        }
    }

    /// The gravest of the tasks' verdicts.
    pub fn overall_verdict(&self, situation: &Situation) -> Verdict {
        (0..self.tasks.len()).map(|task| self.verdict(task, situation)).max().unwrap_or(Verdict::Passed)
    }

    fn verdict_on_evidence(&self, task: usize, situation: &Situation) -> Verdict {
        if situation.stale(task).is_some() {
            Verdict::Stale
        } else if self.is_accepted(task) {
            Verdict::Passed
        } else {
            Verdict::Unfinished
        }
    }

    fn verdict_at_gate(&self, task: usize, situation: &Situation) -> Verdict {
        match self.gate_finding(task) {
            None => Verdict::Passed,
            Some(GateFinding::Failed { .. }) if situation.gate_is_current() => Verdict::Failed,
            // A change may be the repair, or may have nothing to do with the failure. Only the gate can tell.
            Some(GateFinding::Failed { .. } | GateFinding::FilesChanged(_)) => Verdict::Stale,
            Some(GateFinding::NotRun(_) | GateFinding::NeedsStrays(_)) => Verdict::Unfinished,
        }
    }
}

/// A check that times out has failed, unlike one that nexus was told to stop.
fn a_check_is_to_blame(attempt: &Attempt) -> bool {
    let check = attempt.verification.as_ref().and_then(|verification| verification.failed_check());
    check.is_some_and(|check| !check.ending.blameless())
}
