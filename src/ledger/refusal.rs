//! Why a transition was not made. The first line of each is the sentence that scripts match.

use super::{Hold, Stale, Strays, Tally, named};
use crate::plan::{CheckpointName, RelPath, TaskId};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("This task has a process backend; use launch.")]
    NeedsLaunch,
    #[error("This task is host-owned; it has no process to launch or collect.")]
    NeedsHost,
    #[error("This task has no scope, or its run has hidden checks, so it can only work in a private tree.")]
    NeedsTree,
    #[error("Task is already accepted.")]
    AlreadyAccepted,
    #[error("Task already has an attempt; reconcile it, then retry.")]
    AlreadyStarted,
    #[error("Task has no attempt yet.")]
    NotStarted,
    #[error("Retry requires an inactive attempt that failed, was cancelled or failed verification.")]
    NotRetryable,
    #[error("Task is not idempotent; a retry requires a reconciliation with retrySafe: true.")]
    RetryUnsafe,
    #[error("Attempt limit reached.")]
    NoAttemptsLeft,
    #[error("The run's budget is spent: {0}.")]
    BudgetSpent(String),
    #[error("Dependency has not been accepted: {0}")]
    Dependency(TaskId),
    #[error("{}\n  {}", .0.sentence(), .0)]
    Stale(Stale),
    #[error("Run capacity is occupied until active work is reconciled.")]
    Capacity,
    #[error("Write scope is owned by another active attempt.\n  {} is held by task {} of run {}", .0.path.as_turn(), .0.task, .0.run)]
    Held(Hold),
    #[error("Stale or missing attempt identity.")]
    WrongAttempt,
    #[error("Backend handle/session does not own this attempt.")]
    WrongBackend,
    #[error("Only a running or blocked attempt that has not been cancelled can be recorded.")]
    NotRecordable,
    #[error("outcome must be {0}.")]
    WrongOutcome(&'static str),
    #[error("A completed outcome cannot have a non-zero exitCode.")]
    CompletedWithError,
    #[error("Cancellation has already been requested for this attempt.")]
    AlreadyCancelled,
    #[error("The attempt's supervisor, worker or verifier is still alive.")]
    Alive,
    #[error("The attempt's processes are not proved stopped.")]
    NotProvedStopped,
    #[error("Reconciliation cannot undo a failed verification; retry the task.")]
    FailureStands,
    #[error("There is no process receipt waiting to be collected.")]
    NoReceipt,
    #[error("Write scope changed after the process completed; reconcile the attempt.\n  changed: {}", named(.0))]
    ChangedSinceReceipt(Vec<String>),
    #[error("Verification requires completed, unaccepted, reconciled work.")]
    NotVerifiable,
    #[error("The verification has passed and is still current.")]
    AlreadyPassed,
    #[error("This attempt has failed verification; retry the task.")]
    AlreadyFailed,
    #[error("Verification limit reached for this attempt.")]
    NoRoundsLeft,
    #[error("Declared artifact is missing or is not a regular file: {}", named(.0))]
    MissingArtifacts(Vec<RelPath>),
    #[error("Its work is no longer in {}", named(.0))]
    WorkGone(Vec<String>),
    #[error("Taking its work out was not finished")]
    HalfUndone,
    #[error("Cannot be evidence (a device, unreadable, or a plan's path through a symbolic link): {}", named(.paths))]
    Unreadable {
        paths: Vec<String>,
        /// They were so before the work began.
        before: bool,
    },
    #[error("{0}")]
    Strays(Strays),
    #[error("Current attempt has no eligible passed verification.")]
    NoPass,
    #[error("The work has passed its checks with doubts, which only a person can waive.")]
    Doubted,
    #[error("The doubted work cannot be approved until it has been handed in again and has passed.")]
    NotHandedInAgain,
    #[error("The work was accepted, but did not pass the last gate.")]
    NotCleared,
    #[error("Checkpoint {0} requires a person's approval.")]
    Unapproved(CheckpointName),
    #[error("Delivery waits for human acceptance to pass.\n  {0}")]
    Untried(Tally),
    #[error("Human acceptance is off for this run (uat.mode).")]
    UatOff,
    #[error("answers[{index}], for task {task}, {fault}.")]
    BadAnswer { index: usize, task: TaskId, fault: &'static str },
    #[error("Task has no checkpoint that requires approval, and no doubts.")]
    NoCheckpoint,
    #[error("Only passed or accepted work, or a task with no attempts left, can be rejected.")]
    NotRejectable,
    #[error("The attempt has no private work outside the project.")]
    NothingPrivate,
    #[error("Files changed in the project while the task worked on them: {}", named(.0))]
    Conflict(Vec<String>),
    #[error("The work passed, but could not be written into the project. {0}")]
    WriteFailed(String),
    #[error("Task {0} has an active attempt; it cannot be removed or have its scope or execution changed.")]
    AmendsActive(TaskId),
    #[error("The run is closed: its work has been committed.")]
    Closed,
    #[error("The task has been undone.")]
    Undone,
    #[error("The work of task {0} depends on it, and is in the project.")]
    HasDependent(TaskId),
    #[error("Task {0} has an active attempt, so it cannot be undone.")]
    UndoesActive(TaskId),
    #[error("The work of task {0} has been committed; git revert takes it out.")]
    Committed(TaskId),
    #[error("The work cannot be taken out of these files without losing a later change: {}", named(.0))]
    CannotTakeOut(Vec<String>),
    #[error("{work} cannot be separated from edits that are not committed, in {}.", named(.paths))]
    Inseparable { work: String, paths: Vec<String> },
    #[error("The plan's id differs from the run's.")]
    OtherPlan,
}

impl Refusal {
    /// A stable name for programs.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NeedsLaunch | Self::NeedsHost | Self::NeedsTree => "wrong-backend-kind",
            Self::AlreadyAccepted => "already-accepted",
            Self::AlreadyStarted => "already-started",
            Self::NotStarted => "not-started",
            Self::NotRetryable | Self::NotRecordable | Self::NotRejectable | Self::NotVerifiable => "wrong-state",
            Self::AlreadyCancelled | Self::NoReceipt | Self::NothingPrivate | Self::NoCheckpoint => "wrong-state",
            Self::NotHandedInAgain => "wrong-state",
            Self::RetryUnsafe => "retry-unsafe",
            Self::NoAttemptsLeft | Self::NoRoundsLeft | Self::BudgetSpent(_) => "limit-reached",
            Self::Dependency(_) => "dependency",
            Self::Stale(_) | Self::ChangedSinceReceipt(_) => "stale",
            Self::Capacity => "capacity",
            Self::Held(_) => "scope-held",
            Self::WrongAttempt | Self::WrongBackend => "wrong-identity",
            Self::WrongOutcome(_) | Self::CompletedWithError | Self::OtherPlan => "bad-input",
            Self::Alive | Self::NotProvedStopped | Self::AmendsActive(_) => "still-active",
            Self::FailureStands | Self::AlreadyFailed | Self::NotCleared => "verification-failed",
            Self::AlreadyPassed => "already-passed",
            Self::MissingArtifacts(_) => "missing-artifact",
            Self::WorkGone(_) | Self::HalfUndone => "stale",
            Self::Unreadable { .. } => "unreadable-file",
            Self::Strays(_) => "stray",
            Self::NoPass => "not-verified",
            Self::Unapproved(_) | Self::Doubted => "approval-required",
            Self::Untried(_) => "uat-required",
            Self::UatOff => "uat-off",
            Self::BadAnswer { .. } => "bad-input",
            Self::Conflict(_) | Self::CannotTakeOut(_) | Self::Inseparable { .. } => "conflict",
            Self::Closed => "closed",
            Self::Undone | Self::Committed(_) => "wrong-state",
            Self::HasDependent(_) => "dependency",
            Self::UndoesActive(_) => "still-active",
            Self::WriteFailed(_) => "io",
        }
    }

    /// The work itself is at fault, and another attempt might mend it.
    pub fn blames_work(&self) -> bool {
        matches!(self, Self::MissingArtifacts(_) | Self::Unreadable { before: false, .. })
    }
}

/// `Err(refusal)` unless `rule` holds.
pub(super) fn ensure(rule: bool, refusal: Refusal) -> Result<(), Refusal> {
    if rule { Ok(()) } else { Err(refusal) }
}
