//! How an attempt's work ends: a host's report, or a process's receipt and its collection.

use uuid::Uuid;

use super::refusal::ensure;
use super::{Attempt, Backend, BackendKind, Blob, Comparison, Outcome, Receipt, Refusal, Report, Run, Time};

/// Which attempt a caller means, and who the caller says owns it.
#[derive(Clone, Default)]
pub struct Identity {
    pub attempt: Option<Uuid>,
    pub backend: Option<Backend>,
}

/// What a host or a person says happened.
#[derive(Clone)]
pub struct OutcomeReport {
    pub identity: Identity,
    pub outcome: Outcome,
    pub summary: String,
}

impl Attempt {
    pub fn identity(&self) -> Identity {
        Identity { attempt: Some(self.id), backend: Some(self.backend.clone()) }
    }

    pub(super) fn end(&mut self, outcome: Outcome, result: Option<Blob>, now: Time) {
        self.execution = outcome;
        if matches!(outcome, Outcome::Completed | Outcome::Failed | Outcome::Cancelled) {
            self.ended_at = Some(now);
        }
        if outcome == Outcome::Completed && result.is_some() {
            self.result = result;
        }
    }
}

impl Run {
    /// The current attempt, if it is the one that `identity` names.
    pub fn identified(&self, task: usize, identity: &Identity) -> Result<&Attempt, Refusal> {
        let attempt = self.attempt(task).filter(|a| Some(a.id) == identity.attempt).ok_or(Refusal::WrongAttempt)?;
        let (own, given) = (&attempt.backend, identity.backend.as_ref().ok_or(Refusal::WrongBackend)?);
        let same_session = (own.kind, &own.id, &own.session_id) == (given.kind, &given.id, &given.session_id);
        ensure(same_session && (own.kind == BackendKind::Host || own == given), Refusal::WrongBackend)?;
        Ok(attempt)
    }

    pub fn record(
        &mut self,
        task: usize,
        claim: OutcomeReport,
        exit_code: Option<i32>,
        result: Option<Blob>,
        now: Time,
    ) -> Result<(), Refusal> {
        let OutcomeReport { identity, outcome, summary } = claim;
        let attempt = self.identified(task, &identity)?;
        ensure(attempt.backend.kind == BackendKind::Host, Refusal::NeedsLaunch)?;
        let open = matches!(attempt.execution, Outcome::Running | Outcome::Blocked);
        ensure(open && attempt.cancellation.is_none(), Refusal::NotRecordable)?;
        let reportable = !matches!(outcome, Outcome::Running | Outcome::Cancelled);
        ensure(reportable, Refusal::WrongOutcome("completed, failed, blocked or ambiguous"))?;
        ensure(outcome != Outcome::Completed || exit_code.unwrap_or(0) == 0, Refusal::CompletedWithError)?;
        let attempt = self.attempt_mut(task);
        attempt.end(outcome, result, now);
        attempt.reports.push(Report { at: now, outcome, summary, exit_code });
        Ok(())
    }

    /// Files the receipt of the process that `launch` started. It waits to be collected.
    pub fn file_receipt(&mut self, task: usize, id: Uuid, receipt: Receipt) -> Result<(), Refusal> {
        let process =
            self.attempt(task).filter(|attempt| attempt.id == id).and_then(|attempt| attempt.process.as_ref());
        ensure(process.is_some_and(|process| process.receipt.is_none()), Refusal::WrongAttempt)?;
        let attempt = self.attempt_mut(task);
        if receipt.outcome == Outcome::Ambiguous && attempt.execution == Outcome::Running {
            attempt.execution = Outcome::Ambiguous;
        }
        attempt.refunded = receipt.turned_away().is_some();
        if let Some(process) = &mut attempt.process {
            process.receipt = Some(Box::new(receipt));
        }
        Ok(())
    }

    /// `scope` is the scope as it is now, unless the work is private and so cannot have changed.
    pub fn collect(
        &mut self,
        task: usize,
        identity: &Identity,
        scope: Option<&Comparison>,
        now: Time,
    ) -> Result<(), Refusal> {
        let attempt = self.identified(task, identity)?;
        let process = attempt.process.as_ref().ok_or(Refusal::NeedsHost)?;
        let untouched = process.collected_at.is_none() && attempt.reconciliations.is_empty() && !attempt.cancelling();
        let receipt = attempt.receipt().filter(|_| untouched).ok_or(Refusal::NoReceipt)?;
        if let Some(scope) =
            scope.filter(|scope| receipt.outcome == Outcome::Completed && scope.listing != receipt.result)
        {
            return Err(Refusal::ChangedSinceReceipt(scope.differences.clone()));
        }
        let (outcome, result, ended_at) = (receipt.outcome, receipt.result.clone(), receipt.ending.ended_at);
        let report = Report { at: now, outcome, summary: receipt.describe(), exit_code: receipt.ending.exit_code };
        let attempt = self.attempt_mut(task);
        attempt.end(outcome, Some(result), ended_at);
        attempt.reports.push(report);
        if let Some(process) = &mut attempt.process {
            process.collected_at = Some(now);
        }
        Ok(())
    }
}
