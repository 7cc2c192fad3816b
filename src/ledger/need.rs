//! What each task needs next. `status`, `claim`, `run`, `gate` and every hint ask here.

use super::{Attempt, Outcome, Place, Refusal, Run, Situation, Stale, Status};

/// What the kernel says about an attempt's supervisor, worker and verifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    /// Proved: no process is left.
    Stopped,
    /// None is known to live, but nothing vouches for their descendants.
    Unproved,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// Accepted and current.
    Nothing,
    Start,
    Retry,
    /// Another task must move first: a dependency, or whoever has the slot or the path.
    Wait(Refusal),
    /// A host is at work.
    Report,
    /// A worker or checks are running.
    Finish,
    Collect,
    /// Proved stopped without a result; nexus can settle it alone.
    Settle,
    /// Not proved stopped; a person must look.
    Reconcile,
    /// The worker asked for a person.
    Unblock,
    Verify,
    VerifyAgain(Stale),
    Publish,
    /// Passed work cannot be published over these files.
    Resolve(Vec<String>),
    /// A checkpoint waits for a person: to approve it or, at delivery, to try the work.
    Approve,
    Accept,
    /// Work that was once accepted, or that a person took over, fails its checks.
    Repair,
    /// A person must say that a retry is safe.
    Vouch,
    MoreAttempts,
    /// These protected files must be restored, or pinned afresh.
    Repin(Vec<String>),
}

impl Run {
    /// `liveness` matters only for an attempt that is [`unfinished`](Attempt::unfinished).
    pub fn need(&self, task: usize, liveness: Liveness, situation: &Situation) -> Need {
        let Some(attempt) = self.attempt(task) else { return self.opening_need(task, false, situation) };
        if attempt.is_active() || attempt.parked {
            return active_need(attempt, liveness);
        }
        if attempt.awaits_verification() {
            return self.verifying_need(task, Need::Verify, situation);
        }
        if !attempt.has_pass() {
            let recheck = attempt.is_complete() && self.amended_since_verified(task);
            let kept = attempt.is_complete() && (attempt.once_accepted || attempt.place == Place::Applied);
            return match (recheck, kept) {
                (true, _) => self.verifying_need(task, Need::Verify, situation),
                (_, true) => self.verifying_need(task, Need::Repair, situation),
                _ => self.opening_need(task, true, situation),
            };
        }
        if let Place::Conflict(paths) = &attempt.place {
            return Need::Resolve(paths.clone());
        }
        if let Some(stale) = situation.stale(task) {
            return self.verifying_need(task, Need::VerifyAgain(stale.clone()), situation);
        }
        match self.may_accept(task, situation) {
            Ok(()) => Need::Accept,
            Err(Refusal::Unapproved(_) | Refusal::Untried(_)) => Need::Approve,
            Err(_) => Need::Nothing,
        }
    }

    fn opening_need(&self, task: usize, retry: bool, situation: &Situation) -> Need {
        match self.may_open(task, self.backend_kind(task), retry, situation) {
            Ok(()) if retry => Need::Retry,
            Ok(()) => Need::Start,
            Err(Refusal::RetryUnsafe) if self.attempts_left(task) > 0 => Need::Vouch,
            Err(Refusal::RetryUnsafe | Refusal::NoAttemptsLeft) => Need::MoreAttempts,
            Err(refusal) => hindered(refusal),
        }
    }

    fn verifying_need(&self, task: usize, need: Need, situation: &Situation) -> Need {
        match self.may_verify(task, Liveness::Stopped, situation) {
            Ok(_) => need,
            Err(Refusal::NoRoundsLeft) => Need::Reconcile,
            Err(refusal) => hindered(refusal),
        }
    }
}

fn hindered(refusal: Refusal) -> Need {
    match refusal {
        Refusal::Stale(Stale::Resources(paths)) => Need::Repin(paths),
        refusal => Need::Wait(refusal),
    }
}

fn active_need(attempt: &Attempt, liveness: Liveness) -> Need {
    let in_doubt =
        attempt.cancelling() || attempt.unfinished().is_some() || attempt.status() == Some(Status::Ambiguous);
    match attempt.execution {
        _ if attempt.place == Place::Publishing => Need::Publish,
        _ if attempt.unfinished().is_some() && liveness == Liveness::Alive => Need::Finish,
        Outcome::Running if !in_doubt && attempt.process.is_some() => Need::Collect,
        Outcome::Running if !in_doubt => Need::Report,
        Outcome::Blocked if attempt.parked || !attempt.proved_stopped(liveness) => Need::Unblock,
        _ if attempt.proved_stopped(liveness) => Need::Settle,
        _ => Need::Reconcile,
    }
}
