//! Attempts that did not end cleanly: cancelling, a person's reconciliation, and nexus's own proof.

use super::refusal::ensure;
use super::{Attempt, BackendKind, Blob, Cancellation, Identity, Liveness, Outcome, OutcomeReport, Phase, Place};
use super::{Reconciliation, Refund, Refusal, Run, Status, Time, Witness};

impl Attempt {
    /// Whether nexus itself knows that nothing of this attempt is still running.
    pub fn proved_stopped(&self, liveness: Liveness) -> bool {
        let mut checks = self.verification.iter().flat_map(|verification| &verification.checks);
        let checks_stopped = checks.all(|check| check.ending.is_over());
        let nothing_unreported = self.unfinished().is_none() || liveness == Liveness::Stopped;
        self.worker_stopped() && checks_stopped && nothing_unreported
    }

    /// Whether the work was once accepted, or was put into the project from a private tree.
    /// Its files are theirs from then on, so no worker is sent to overwrite them until they send it back.
    pub fn is_taken_over(&self) -> bool {
        self.was_accepted() || matches!(self.place, Place::Published | Place::Applied)
    }

    /// Whether the work is in the project's files, and has passed its checks there or been taken over.
    pub fn has_landed(&self) -> bool {
        self.place.in_project() && self.phase() != Phase::SentBack && (self.passed_before() || self.is_taken_over())
    }

    /// Whether the work [has landed](Self::has_landed), and nothing is being done with it.
    pub fn is_at_rest_in_project(&self) -> bool {
        self.has_landed() && !self.phase().is_active()
    }

    fn worker_stopped(&self) -> bool {
        if self.execution == Outcome::Completed || !self.reconciliations.is_empty() {
            return true;
        }
        match self.receipt() {
            Some(receipt) => receipt.ending.is_over(),
            // The kernel can speak for a process that has no receipt, but not for a host.
            None => self.process.is_some(),
        }
    }

    pub(super) fn reconcile(&mut self, reconciliation: Reconciliation, result: Option<Blob>) {
        if matches!(self.status(), Some(Status::Running | Status::Ambiguous)) {
            self.abandon_verification(reconciliation.at);
        }
        if let Some(cancellation) = &mut self.cancellation {
            cancellation.reconciled = true;
        }
        self.end(reconciliation.outcome, result, reconciliation.at);
        self.reconciliations.push(reconciliation);
    }

    /// Moves the verification to the history. One that was still running costs nothing.
    pub(super) fn abandon_verification(&mut self, now: Time) {
        if let Some(verification) = &mut self.verification
            && verification.status == Status::Running
        {
            verification.status = Status::Ambiguous;
            verification.ended_at = Some(now);
            verification.problem = Some("The verifier stopped before it finished.".into());
            verification.counted = false;
        }
        self.shelve_verification();
    }

    /// Ends the attempt on nexus's own observation.
    fn end_as_observed(&mut self, outcome: Outcome, summary: String, now: Time) {
        let unfinished = self.execution != Outcome::Completed;
        // A worker that was never started has done nothing that a retry could repeat.
        let retry_safe = unfinished && self.receipt().is_some_and(|receipt| receipt.ending.pid.is_none());
        if unfinished && self.process.is_some() && self.receipt().is_none_or(|receipt| receipt.ending.blameless()) {
            self.refund = Some(Refund::Interrupted);
        }
        self.reconcile(Reconciliation { at: now, outcome, summary, retry_safe, witness: Witness::Runtime }, None);
    }

    pub(super) fn park(&mut self, now: Time) {
        let request = self.blocked_request().unwrap_or_default().to_owned();
        self.end_as_observed(Outcome::Blocked, request, now);
    }

    fn settle_worker(&mut self, now: Time) {
        let (outcome, summary) = match self.receipt() {
            Some(receipt) if receipt.ending.blameless() => (Outcome::Cancelled, receipt.describe()),
            Some(receipt) => (Outcome::Failed, receipt.describe()),
            None => (Outcome::Cancelled, "The supervisor died, and the worker was stopped.".into()),
        };
        self.end_as_observed(outcome, summary, now);
    }

    /// A check that timed out fails the work. Otherwise the checks can simply be run again.
    fn settle_checks(&mut self, now: Time) {
        let Some(verification) = &self.verification else { return };
        if verification.failed_check().is_some_and(|check| !check.ending.blameless()) {
            let summary = verification.failure().unwrap_or_default();
            self.end_as_observed(Outcome::Failed, summary, now);
        } else {
            self.abandon_verification(now);
        }
    }
}

impl Run {
    /// A host's attempt may be cancelled without naming it.
    pub fn cancel(&mut self, task: usize, identity: &Identity, reason: String, now: Time) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        if attempt.backend.kind == BackendKind::Process || identity.backend.is_some() {
            self.identified(task, identity)?;
        }
        ensure(identity.attempt.is_none_or(|id| id == attempt.id), Refusal::WrongAttempt)?;
        let given_up = attempt.reconciliations.iter().any(|earlier| earlier.outcome == Outcome::Cancelled);
        ensure(attempt.cancellation.is_none() && !given_up, Refusal::AlreadyCancelled)?;

        let cancellation = Cancellation { requested_at: now, tick: self.clock, reason, reconciled: false };
        let attempt = self.attempt_mut(task);
        attempt.cancellation = Some(cancellation);
        if matches!(attempt.execution, Outcome::Running | Outcome::Blocked) {
            attempt.execution = Outcome::Ambiguous;
        }
        Ok(())
    }

    /// Takes a person's word for how the attempt ended. `result` is the scope as completed work has left it.
    pub fn reconcile(
        &mut self,
        task: usize,
        report: OutcomeReport,
        retry_safe: bool,
        liveness: Liveness,
        result: Option<Blob>,
        now: Time,
    ) -> Result<(), Refusal> {
        let OutcomeReport { identity, outcome, summary } = report;
        let attempt = self.identified(task, &identity)?;
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        ensure(liveness != Liveness::Alive && attempt.phase() != Phase::Publishing, Refusal::Alive)?;
        ensure(outcome.is_final(), Refusal::WrongOutcome("completed, failed or cancelled"))?;
        if outcome == Outcome::Completed {
            ensure(attempt.status() != Some(Status::Failed), Refusal::FailureStands)?;
        }
        let reconciliation = Reconciliation { at: now, outcome, summary, retry_safe, witness: Witness::Operator };
        self.attempt_mut(task).reconcile(reconciliation, result);
        Ok(())
    }

    /// Frees an active attempt whose processes are proved stopped, without a person's word.
    pub fn settle(&mut self, task: usize, liveness: Liveness, now: Time) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        let phase = attempt.phase();
        ensure(phase.is_active() && phase != Phase::Publishing, Refusal::NotRecordable)?;
        ensure(attempt.proved_stopped(liveness), Refusal::NotProvedStopped)?;

        let attempt = self.attempt_mut(task);
        match phase {
            Phase::Working | Phase::Unclear => attempt.settle_worker(now),
            Phase::Checking | Phase::ChecksCutShort => attempt.settle_checks(now),
            Phase::Cancelling => {
                let reason = attempt.cancellation.as_ref().map_or("", |cancellation| &cancellation.reason);
                attempt.end_as_observed(Outcome::Cancelled, format!("Cancelled: {reason}"), now);
            }
            Phase::Blocked => attempt.park(now),
            // A receipt with a clear outcome is collected instead, and the other phases were refused above.
            Phase::Exited
            | Phase::Parked
            | Phase::Completed
            | Phase::AwaitingRepeat
            | Phase::Doubted
            | Phase::ChecksFailed
            | Phase::Conflicted
            | Phase::Publishing
            | Phase::Unpublished
            | Phase::Passed
            | Phase::SentBack
            | Phase::Failed
            | Phase::Cancelled => return Err(Refusal::NotRecordable),
        }
        Ok(())
    }

    /// Fails a worker's finished work that cannot even be verified, so that it can be retried.
    /// A host is told of the refusal instead, and can mend the files under the same attempt.
    pub fn fail_unverifiable(&mut self, task: usize, why: &Refusal, now: Time) -> Result<(), Refusal> {
        ensure(self.is_to_blame(task, why), Refusal::NotVerifiable)?;
        self.attempt_mut(task).end_as_observed(Outcome::Failed, why.to_string(), now);
        Ok(())
    }

    /// Whether this refusal to verify is the doing of the task's worker, which another attempt might mend.
    pub fn is_to_blame(&self, task: usize, why: &Refusal) -> bool {
        let Some(attempt) = self.attempt(task) else { return false };
        why.blames_work() && attempt.process.is_some() && attempt.phase().awaits_checks() && !attempt.is_taken_over()
    }
}
