//! Attempts that did not end cleanly: cancelling, a person's reconciliation, and nexus's own proof.

use super::refusal::ensure;
use super::{
    Attempt, BackendKind, Blob, Cancellation, Identity, Liveness, Outcome, OutcomeReport, Place, Reconciliation,
};
use super::{Refusal, Run, Status, Time, Witness};

impl Attempt {
    /// Whether nexus itself knows that nothing of this attempt is still running.
    pub fn proved_stopped(&self, liveness: Liveness) -> bool {
        let mut checks = self.verification.iter().flat_map(|verification| &verification.checks);
        let worker = match self.receipt() {
            _ if self.execution == Outcome::Completed || !self.reconciliations.is_empty() => true,
            Some(receipt) => receipt.ending.proved_stopped,
            None => self.process.is_some(),
        };
        let verifier = checks.all(|check| check.ending.proved_stopped);
        worker && verifier && (self.unfinished().is_none() || liveness == Liveness::Stopped)
    }

    pub(super) fn reconciled(&mut self, reconciliation: Reconciliation, result: Option<Blob>) {
        if matches!(self.status(), Some(Status::Running | Status::Ambiguous)) {
            self.abandon_verification(reconciliation.at);
        }
        if let Some(cancellation) = &mut self.cancellation {
            cancellation.reconciled = true;
        }
        self.parked = false;
        self.end(reconciliation.outcome, result, reconciliation.at);
        self.reconciliations.push(reconciliation);
    }

    /// Moves a verification that reached no verdict to the history.
    pub(super) fn abandon_verification(&mut self, now: Time) {
        if let Some(running) = self.verification.as_mut().filter(|v| v.status == Status::Running) {
            running.status = Status::Ambiguous;
            running.ended_at = Some(now);
            running.problem = Some("The verifier stopped before it finished.".into());
            self.rounds -= u32::from(std::mem::take(&mut running.counted));
        }
        self.shelve_verification();
    }
}

impl Run {
    /// A host attempt may be cancelled without naming it.
    pub fn cancel(&mut self, task: usize, identity: &Identity, reason: String, now: Time) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        if attempt.backend.kind == BackendKind::Process || identity.backend.is_some() {
            self.identified(task, identity)?;
        }
        ensure(identity.attempt.is_none_or(|id| id == attempt.id), Refusal::WrongAttempt)?;
        let given_up = attempt.reconciliations.iter().any(|earlier| earlier.outcome == Outcome::Cancelled);
        ensure(attempt.cancellation.is_none() && !given_up, Refusal::AlreadyCancelled)?;
        let attempt = self.attempt_mut(task);
        attempt.cancellation = Some(Cancellation { requested_at: now, reason, reconciled: false });
        if matches!(attempt.execution, Outcome::Running | Outcome::Blocked) {
            attempt.execution = Outcome::Ambiguous;
        }
        Ok(())
    }

    pub fn reconcile(
        &mut self,
        task: usize,
        claim: OutcomeReport,
        retry_safe: bool,
        liveness: Liveness,
        result: Option<Blob>,
        now: Time,
    ) -> Result<(), Refusal> {
        let OutcomeReport { identity, outcome, summary } = claim;
        let attempt = self.identified(task, &identity)?;
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        ensure(liveness != Liveness::Alive && attempt.place != Place::Publishing, Refusal::Alive)?;
        let is_final = matches!(outcome, Outcome::Completed | Outcome::Failed | Outcome::Cancelled);
        ensure(is_final, Refusal::WrongOutcome("completed, failed or cancelled"))?;
        ensure(outcome != Outcome::Completed || attempt.status() != Some(Status::Failed), Refusal::FailureStands)?;
        let reconciliation = Reconciliation { at: now, outcome, summary, retry_safe, witness: Witness::Operator };
        self.attempt_mut(task).reconciled(reconciliation, result);
        Ok(())
    }

    /// Frees an active attempt whose processes are proved stopped, without a person's word.
    pub fn settle(&mut self, task: usize, liveness: Liveness, now: Time) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(attempt.is_active() && attempt.place != Place::Publishing, Refusal::NotRecordable)?;
        ensure(attempt.proved_stopped(liveness), Refusal::NotProvedStopped)?;
        let ending = attempt.receipt().map(|receipt| &receipt.ending);
        let unlaunched = attempt.execution != Outcome::Completed && ending.is_some_and(|ending| ending.pid.is_none());
        let blameless = attempt.execution != Outcome::Completed && ending.is_none_or(super::Ending::blameless);
        let (outcome, summary) = match (&attempt.cancellation, &attempt.verification, attempt.receipt()) {
            (Some(cancellation), ..) if !cancellation.reconciled => {
                (Outcome::Cancelled, format!("Cancelled: {}", cancellation.reason))
            }
            (_, Some(verification), _) => match verification.failed_check().filter(|check| !check.ending.blameless()) {
                Some(_) => (Outcome::Failed, verification.failure().unwrap_or_default()),
                None => {
                    self.attempt_mut(task).abandon_verification(now);
                    return Ok(());
                }
            },
            _ if attempt.execution == Outcome::Blocked => {
                self.attempt_mut(task).parked = true;
                return Ok(());
            }
            (.., Some(receipt)) if receipt.outcome != Outcome::Ambiguous => return Err(Refusal::NotRecordable),
            (.., Some(receipt)) if !blameless => (Outcome::Failed, receipt.describe()),
            (.., Some(receipt)) => (Outcome::Cancelled, receipt.describe()),
            (.., None) => (Outcome::Cancelled, "The supervisor died, and the worker was stopped.".into()),
        };
        let attempt = self.attempt_mut(task);
        attempt.refunded |= blameless && attempt.process.is_some();
        let reconciliation =
            Reconciliation { at: now, outcome, summary, retry_safe: unlaunched, witness: Witness::Runtime };
        attempt.reconciled(reconciliation, None);
        Ok(())
    }

    /// Fails complete work that cannot even be verified, so that it can be retried.
    pub fn fail_unverifiable(&mut self, task: usize, why: &Refusal, now: Time) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(attempt.awaits_verification() && why.blames_work(), Refusal::NotVerifiable)?;
        let (outcome, summary) = (Outcome::Failed, why.to_string());
        let reconciliation = Reconciliation { at: now, outcome, summary, retry_safe: false, witness: Witness::Runtime };
        self.attempt_mut(task).reconciled(reconciliation, None);
        Ok(())
    }
}
