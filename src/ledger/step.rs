//! What each task needs next. Every command, status line and hint asks [`Run::next_step`].

use super::{Attempt, BackendKind, GateFinding, Hold, Liveness, Phase, Place, Refusal, Run, Situation, Stale, Strays};
use crate::plan::{RelPath, TaskId};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The task is accepted and current, and the gate has nothing against it.
    Done,
    /// A person has taken its work out, and the run goes on without it.
    Undone,
    /// nexus can do this without being told anything.
    Act(Action),
    /// Something else must happen first.
    Wait(Wait),
    /// A person must look and decide.
    Ask(Decision),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Open the first attempt, for a worker or for a host.
    Start,
    Retry,
    /// Take the receipt of a worker that has ended.
    Collect,
    /// Close an attempt that was cut short and is proved stopped.
    Settle,
    /// Run the checks of work that they have not judged yet.
    Verify,
    /// Run them again at no cost, because other tasks may have caused their failure.
    Repeat,
    /// Run them again, because the files have changed since they passed.
    VerifyAgain,
    Publish,
    /// Take out work that was published on condition that it pass in the project, and has not.
    Withdraw,
    Accept,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    /// For the host that has claimed the task.
    Host,
    /// For its worker or its checks, which are running.
    Process,
    /// For this task to be accepted.
    Dependency(TaskId),
    /// For stale work upstream to be verified again.
    Upstream(Stale),
    /// For another attempt to give up a path.
    Path(Hold),
    /// For fewer than `maxParallel` attempts to be active.
    Slot,
    /// For the gate to be run again, since its last run did not clear this task.
    Gate,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// The attempt is not proved stopped, so someone must check that it has.
    Reconcile,
    /// A host's attempt was cancelled, and only someone who can see the host can confirm that.
    ConfirmCancel,
    /// The worker has asked for a person.
    Unblock,
    /// The work cannot be merged with these files, and cannot simply be done again.
    Resolve(Vec<String>),
    /// Writing passed work into the project ended with this error.
    MendWrite(String),
    /// Tracked files outside the task's paths must be restored or allowed.
    AllowStrays(Strays),
    /// The work passes only with its edits to these paths, which it may not write.
    Widen(Vec<RelPath>),
    /// A checkpoint waits for a person to approve the work, or to try it.
    Approve,
    /// The work has passed, with doubts.
    WeighDoubts,
    /// Work that was once accepted, or that a person took over, fails its checks.
    Repair,
    /// Work that is in the project cannot be verified again, for this reason, until its files are restored.
    Restore(Refusal),
    /// These files have changed since the worker left them, so its receipt no longer speaks for them.
    AnswerForChanges(Vec<String>),
    /// Accepted work failed its checks at the gate, or passed them only thanks to strays.
    AnswerGate,
    /// The task is not idempotent, so someone must say that a retry is safe.
    Vouch,
    GrantAttempt,
    /// The agents have used this much, which is all that the plan allows.
    RaiseBudget(String),
    /// These protected files must be restored, or pinned afresh.
    Repin(Vec<String>),
}

impl Decision {
    /// Whether a person may have answered it by seeing to the files, which only a verification can tell.
    /// So each command that drives such a task verifies it once before it asks again.
    pub(super) fn may_be_mended_by_hand(&self) -> bool {
        matches!(self, Self::Repair | Self::Resolve(_) | Self::MendWrite(_) | Self::AllowStrays(_))
    }
}

impl Step {
    /// Whether it is only another task, of this run or another, that keeps the task from going on.
    pub fn waits_for_another_task(&self) -> bool {
        match self {
            Self::Wait(Wait::Dependency(_) | Wait::Upstream(_) | Wait::Path(_) | Wait::Slot) => true,
            Self::Wait(Wait::Host | Wait::Process | Wait::Gate)
            | Self::Done
            | Self::Undone
            | Self::Act(_)
            | Self::Ask(_) => false,
        }
    }
}

impl Run {
    /// `liveness` matters only for an attempt that is [`unfinished`](Attempt::unfinished).
    pub fn next_step(&self, task: usize, liveness: Liveness, situation: &Situation) -> Step {
        if self.is_undone(task) {
            return Step::Undone;
        }
        if self.tasks[task].half_undone {
            return hindrance(Refusal::HalfUndone);
        }
        let Some(attempt) = self.attempt(task) else { return self.opening_step(task, Action::Start, situation) };
        if attempt.unfinished().is_some() && liveness == Liveness::Alive {
            return Step::Wait(Wait::Process);
        }
        if attempt.must_be_withdrawn() {
            return Step::Act(Action::Withdraw);
        }
        let by_host = attempt.backend.kind == BackendKind::Host;
        let stopped = attempt.proved_stopped(liveness);
        match attempt.phase() {
            Phase::Working if by_host => Step::Wait(Wait::Host),
            Phase::Cancelling if by_host && stopped => Step::Ask(Decision::ConfirmCancel),
            Phase::Working | Phase::Unclear | Phase::Cancelling | Phase::Checking | Phase::ChecksCutShort => {
                if stopped { Step::Act(Action::Settle) } else { Step::Ask(Decision::Reconcile) }
            }
            Phase::Exited => match self.may_collect(task, situation) {
                Ok(()) => Step::Act(Action::Collect),
                Err(refusal) => hindrance(refusal),
            },
            Phase::Blocked if stopped => Step::Act(Action::Settle),
            Phase::Blocked | Phase::Parked => Step::Ask(Decision::Unblock),
            Phase::Completed => self.checking_step(task, Step::Act(Action::Verify), situation),
            Phase::AwaitingRepeat => self.checking_step(task, Step::Act(Action::Repeat), situation),
            Phase::ChecksFailed => self.step_after_failed_checks(task, attempt, situation),
            Phase::Publishing => Step::Act(Action::Publish),
            Phase::Doubted => self.step_after_doubts(task, attempt, situation),
            Phase::Conflicted => self.step_after_conflict(task, attempt, situation),
            Phase::Unpublished => match &attempt.place {
                Place::WriteFailed(error) => Step::Ask(Decision::MendWrite(error.clone())),
                // A file was edited while the checks ran, so the work is merged and checked again.
                Place::Conflict(_)
                | Place::InPlace
                | Place::Private
                | Place::Publishing
                | Place::Published
                | Place::Applied => self.checking_step(task, Step::Act(Action::Verify), situation),
            },
            Phase::Passed => self.step_after_pass(task, situation),
            Phase::Failed | Phase::Cancelled if attempt.is_taken_over() => {
                self.checking_step(task, Step::Ask(Decision::Repair), situation)
            }
            Phase::SentBack | Phase::Failed | Phase::Cancelled => self.opening_step(task, Action::Retry, situation),
        }
    }

    fn step_after_failed_checks(&self, task: usize, attempt: &Attempt, situation: &Situation) -> Step {
        if self.amended_since_verified(task) {
            self.checking_step(task, Step::Act(Action::Verify), situation)
        } else if !attempt.needed_paths().is_empty() {
            // Another attempt would need the same paths, and fail in the same way.
            Step::Ask(Decision::Widen(attempt.needed_paths().to_vec()))
        } else if attempt.is_taken_over() {
            self.checking_step(task, Step::Ask(Decision::Repair), situation)
        } else {
            self.opening_step(task, Action::Retry, situation)
        }
    }

    fn step_after_conflict(&self, task: usize, attempt: &Attempt, situation: &Situation) -> Step {
        let step = self.opening_step(task, Action::Retry, situation);
        match (&step, attempt.why_unpublished()) {
            (Step::Ask(Decision::Vouch | Decision::GrantAttempt), Some(refusal)) => hindrance(refusal),
            _ => step,
        }
    }

    fn step_after_doubts(&self, task: usize, attempt: &Attempt, situation: &Situation) -> Step {
        let are_allowed_now = attempt.doubts().iter().all(|doubt| self.task(task).allow.contains(&doubt.kind));
        if are_allowed_now || self.amended_since_verified(task) {
            return self.checking_step(task, Step::Act(Action::Verify), situation);
        }
        if attempt.is_taken_over() || attempt.lacks_review() || self.has_answered_doubts(task) {
            return Step::Ask(Decision::WeighDoubts);
        }
        match self.opening_step(task, Action::Retry, situation) {
            Step::Ask(Decision::Vouch | Decision::GrantAttempt) => Step::Ask(Decision::WeighDoubts),
            step => step,
        }
    }

    fn step_after_pass(&self, task: usize, situation: &Situation) -> Step {
        if situation.stale(task).is_some() {
            return self.checking_step(task, Step::Act(Action::VerifyAgain), situation);
        }
        if self.is_accepted(task) {
            return match self.gate_finding(task) {
                None => Step::Done,
                Some(GateFinding::Failed { .. } | GateFinding::NeedsStrays(_)) if situation.gate_is_current() => {
                    Step::Ask(Decision::AnswerGate)
                }
                Some(_) => Step::Wait(Wait::Gate),
            };
        }
        match self.may_accept(task, situation) {
            Ok(()) => Step::Act(Action::Accept),
            Err(refusal) => hindrance(refusal),
        }
    }

    fn opening_step(&self, task: usize, action: Action, situation: &Situation) -> Step {
        match self.may_open(task, self.backend_kind(task), action == Action::Retry, situation) {
            Ok(()) => Step::Act(action),
            // A retry that is safe would still need an attempt, and granting one vouches for it too.
            Err(Refusal::RetryUnsafe) if self.attempts_left(task) == 0 => Step::Ask(Decision::GrantAttempt),
            Err(refusal) => hindrance(refusal),
        }
    }

    /// Gives `step`, unless something keeps the task's checks from running.
    fn checking_step(&self, task: usize, step: Step, situation: &Situation) -> Step {
        if let Err(refusal) = self.may_verify(task, Liveness::Stopped, situation) {
            return hindrance(refusal);
        }
        if let Some(why) = situation.unverifiable(task) {
            return Step::Ask(Decision::Restore(why.clone()));
        }
        match situation.strays_against(self, task) {
            Some(strays) => Step::Ask(Decision::AllowStrays(strays)),
            None => step,
        }
    }
}

/// The step for a task whose action would be refused.
fn hindrance(refusal: Refusal) -> Step {
    match refusal {
        Refusal::Stale(Stale::Resources(paths)) => Step::Ask(Decision::Repin(paths)),
        Refusal::Stale(stale) => Step::Wait(Wait::Upstream(stale)),
        Refusal::Dependency(task) => Step::Wait(Wait::Dependency(task)),
        Refusal::Held(hold) => Step::Wait(Wait::Path(hold)),
        Refusal::Capacity => Step::Wait(Wait::Slot),
        Refusal::NotCleared => Step::Wait(Wait::Gate),
        Refusal::RetryUnsafe => Step::Ask(Decision::Vouch),
        Refusal::BudgetSpent(spent) => Step::Ask(Decision::RaiseBudget(spent)),
        Refusal::NoAttemptsLeft => Step::Ask(Decision::GrantAttempt),
        Refusal::Unapproved(_) | Refusal::Untried(_) => Step::Ask(Decision::Approve),
        Refusal::Strays(strays) => Step::Ask(Decision::AllowStrays(strays)),
        Refusal::Conflict(paths) => Step::Ask(Decision::Resolve(paths)),
        Refusal::WriteFailed(error) => Step::Ask(Decision::MendWrite(error)),
        Refusal::ChangedSinceReceipt(paths) => Step::Ask(Decision::AnswerForChanges(paths)),
        Refusal::MissingArtifacts(_) | Refusal::Unreadable { .. } | Refusal::WorkGone(_) | Refusal::HalfUndone => {
            Step::Ask(Decision::Restore(refusal))
        }
        // Reconciling ends the attempt, which leads to a retry.
        Refusal::NoRoundsLeft => Step::Ask(Decision::Reconcile),
        // These answer a command that was given in the wrong phase or with wrong input, which no step is.
        Refusal::NeedsLaunch
        | Refusal::NeedsHost
        | Refusal::NeedsTree
        | Refusal::AlreadyAccepted
        | Refusal::AlreadyStarted
        | Refusal::NotStarted
        | Refusal::NotRetryable
        | Refusal::WrongAttempt
        | Refusal::WrongBackend
        | Refusal::NotRecordable
        | Refusal::WrongOutcome(_)
        | Refusal::CompletedWithError
        | Refusal::AlreadyCancelled
        | Refusal::Alive
        | Refusal::NotProvedStopped
        | Refusal::FailureStands
        | Refusal::NoReceipt
        | Refusal::NotVerifiable
        | Refusal::AlreadyPassed
        | Refusal::AlreadyFailed
        | Refusal::NoPass
        | Refusal::Doubted
        | Refusal::NotHandedInAgain
        | Refusal::UatOff
        | Refusal::BadAnswer { .. }
        | Refusal::NoCheckpoint
        | Refusal::NotRejectable
        | Refusal::NothingPrivate
        | Refusal::AmendsActive(_)
        | Refusal::Closed
        | Refusal::Undone
        | Refusal::HasDependent(_)
        | Refusal::UndoesActive(_)
        | Refusal::Committed(_)
        | Refusal::CannotTakeOut(_)
        | Refusal::Inseparable { .. }
        | Refusal::OtherPlan => Step::Ask(Decision::Reconcile),
    }
}
