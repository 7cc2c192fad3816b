//! Where an attempt stands. Rules match on the [`Phase`], and only this file works it out from the record.

use super::{Attempt, Outcome, Place, Status, Witness};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// A host or a worker is at work.
    Working,
    /// The worker has ended, and its receipt waits to be collected.
    Exited,
    /// It has asked for a person, and may still be running.
    Blocked,
    /// It has asked for a person and is proved stopped, so it holds no slot while it waits.
    Parked,
    /// The work has no clear end, as after a timeout.
    Unclear,
    /// Someone has asked it to stop, and nobody has confirmed that it has.
    Cancelling,
    /// The work is finished, and its checks have not begun.
    Completed,
    Checking,
    /// The checks timed out or were stopped, so they gave no verdict.
    ChecksCutShort,
    /// The checks failed while other tasks were using the project, so they get one more run.
    AwaitingRepeat,
    ChecksFailed,
    /// Private work does not fit with what has reached the project since it began.
    Conflicted,
    /// The checks passed, but perhaps only because the work changed what judges it.
    Doubted,
    /// Private work has passed, and is being written into the project.
    Publishing,
    /// Private work has passed, but could not be written into the project.
    Unpublished,
    /// The checks passed on files that are in the project. Whether that still holds depends on the files.
    Passed,
    /// A person has asked for another attempt.
    SentBack,
    /// The work itself failed.
    Failed,
    Cancelled,
}

/// What the kernel says about an attempt's supervisor, worker and verifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    /// It is proved that no process is left.
    Stopped,
    /// None is known to live, but nothing vouches for their descendants.
    Unproved,
}

impl Attempt {
    /// The phase is worked out and not stored, so that it cannot disagree with the history.
    pub fn phase(&self) -> Phase {
        // Publishing is always finished, whatever is asked meanwhile, or the project would be left half written.
        if self.place == Place::Publishing {
            return Phase::Publishing;
        }
        if self.cancellation.as_ref().is_some_and(|cancellation| !cancellation.reconciled) {
            return Phase::Cancelling;
        }
        if !self.rejections.is_empty() || self.may_go_again {
            return Phase::SentBack;
        }
        match self.execution {
            Outcome::Running if self.receipt().is_some() => Phase::Exited,
            Outcome::Running => Phase::Working,
            Outcome::Blocked if self.was_seen_to_stop() => Phase::Parked,
            Outcome::Blocked => Phase::Blocked,
            Outcome::Ambiguous => Phase::Unclear,
            Outcome::Failed => Phase::Failed,
            // Giving up on work does not undo its failure.
            Outcome::Cancelled if self.status() == Some(Status::Failed) => Phase::Failed,
            Outcome::Cancelled => Phase::Cancelled,
            Outcome::Completed if self.conflict.is_some() => Phase::Conflicted,
            Outcome::Completed => self.phase_of_checks(),
        }
    }

    fn was_seen_to_stop(&self) -> bool {
        self.reconciliations.last().is_some_and(|last| last.witness == Witness::Runtime)
    }

    fn phase_of_checks(&self) -> Phase {
        let Some(verification) = &self.verification else { return Phase::Completed };
        match verification.status {
            Status::Running => Phase::Checking,
            Status::Ambiguous => Phase::ChecksCutShort,
            Status::Failed if verification.disturbed => Phase::AwaitingRepeat,
            Status::Failed => Phase::ChecksFailed,
            Status::Passed if !self.doubts().is_empty() && self.is_to_be_judged() => Phase::Doubted,
            Status::Passed if self.place.in_project() => Phase::Passed,
            Status::Passed => Phase::Unpublished,
        }
    }
}

impl Phase {
    /// An active attempt holds a slot in its run, and its scope against every run.
    pub fn is_active(self) -> bool {
        match self {
            Self::Working
            | Self::Exited
            | Self::Blocked
            | Self::Unclear
            | Self::Cancelling
            | Self::Checking
            | Self::ChecksCutShort
            | Self::Publishing => true,
            Self::Parked
            | Self::Completed
            | Self::AwaitingRepeat
            | Self::ChecksFailed
            | Self::Conflicted
            | Self::Doubted
            | Self::Unpublished
            | Self::Passed
            | Self::SentBack
            | Self::Failed
            | Self::Cancelled => false,
        }
    }

    /// Whether the work was finished and nobody has called that into question, whatever its checks say.
    pub fn is_complete(self) -> bool {
        match self {
            Self::Completed
            | Self::Checking
            | Self::ChecksCutShort
            | Self::AwaitingRepeat
            | Self::ChecksFailed
            | Self::Conflicted
            | Self::Publishing
            | Self::Doubted
            | Self::Unpublished
            | Self::Passed => true,
            Self::Working
            | Self::Exited
            | Self::Blocked
            | Self::Parked
            | Self::Unclear
            | Self::Cancelling
            | Self::SentBack
            | Self::Failed
            | Self::Cancelled => false,
        }
    }

    pub fn awaits_checks(self) -> bool {
        matches!(self, Self::Completed | Self::AwaitingRepeat)
    }

    pub fn has_failed(self) -> bool {
        matches!(self, Self::Failed | Self::ChecksFailed | Self::AwaitingRepeat | Self::Conflicted)
    }
}
