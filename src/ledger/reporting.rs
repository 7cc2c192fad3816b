//! How an attempt's work ends: a host's report, or a process's receipt and its collection.

use uuid::Uuid;

use super::refusal::ensure;
use super::{Attempt, Backend, BackendKind, Blob, Outcome, Phase, Place, Receipt, Refund, Refusal};
use super::{Report, Run, Situation, Stop, Time};

/// A task whose worker keeps going silent may well be the cause of that.
const MOST_FREE_STALLS: usize = 2;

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

    /// A receipt is collected once, and not after someone has overruled it.
    fn waiting_receipt(&self) -> Result<&Receipt, Refusal> {
        let process = self.process.as_ref().ok_or(Refusal::NeedsHost)?;
        let overruled = !self.reconciliations.is_empty() || self.phase() == Phase::Cancelling;
        ensure(process.collected_at.is_none() && !overruled, Refusal::NoReceipt)?;
        self.receipt().ok_or(Refusal::NoReceipt)
    }

    pub(super) fn end(&mut self, outcome: Outcome, result: Option<Blob>, now: Time) {
        self.execution = outcome;
        if outcome.is_final() {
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
        let attempt = self.attempt(task).ok_or(Refusal::WrongAttempt)?;
        ensure(identity.attempt == Some(attempt.id), Refusal::WrongAttempt)?;
        let own = &attempt.backend;
        let given = identity.backend.as_ref().ok_or(Refusal::WrongBackend)?;
        let is_owner = match own.kind {
            BackendKind::Host => given.kind == own.kind && given.id == own.id && given.session_id == own.session_id,
            BackendKind::Process => given == own,
        };
        ensure(is_owner, Refusal::WrongBackend)?;
        Ok(attempt)
    }

    /// Takes a host's word for how its work went. `result` is the scope as completed work has left it.
    pub fn record(
        &mut self,
        task: usize,
        report: OutcomeReport,
        exit_code: Option<i32>,
        result: Option<Blob>,
        now: Time,
    ) -> Result<(), Refusal> {
        let OutcomeReport { identity, outcome, summary } = report;
        let attempt = self.identified(task, &identity)?;
        ensure(attempt.backend.kind == BackendKind::Host, Refusal::NeedsLaunch)?;
        ensure(matches!(attempt.phase(), Phase::Working | Phase::Blocked), Refusal::NotRecordable)?;
        let reportable = !matches!(outcome, Outcome::Running | Outcome::Cancelled);
        ensure(reportable, Refusal::WrongOutcome("completed, failed, blocked or ambiguous"))?;
        ensure(outcome != Outcome::Completed || exit_code.unwrap_or(0) == 0, Refusal::CompletedWithError)?;
        self.end_work(task, Report { at: now, outcome, summary, exit_code }, result, now);
        Ok(())
    }

    fn end_work(&mut self, task: usize, report: Report, result: Option<Blob>, ended_at: Time) {
        let outcome = report.outcome;
        let attempt = self.attempt_mut(task);
        attempt.end(outcome, result.clone(), ended_at);
        attempt.reports.push(report);
        // Where the result covers all of the task's paths, they need not be listed a second time.
        if attempt.place == Place::InPlace
            && outcome == Outcome::Completed
            && self.task(task).shared.is_empty()
            && let Some(result) = result
        {
            self.note_left_files(task, vec![result]);
        }
    }

    /// Files the receipt of the process that `launch` started. It waits to be collected.
    pub fn file_receipt(&mut self, task: usize, id: Uuid, receipt: Receipt) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::WrongAttempt)?;
        ensure(attempt.id == id && attempt.process.is_some() && attempt.receipt().is_none(), Refusal::WrongAttempt)?;

        let stalls = self.tasks[task].attempts.iter().filter(|it| it.refund == Some(Refund::Stalled)).count();
        let attempt = self.attempt_mut(task);
        if receipt.outcome == Outcome::Ambiguous && attempt.execution == Outcome::Running {
            attempt.execution = Outcome::Ambiguous;
        }
        if receipt.turned_away().is_some() {
            attempt.refund = Some(Refund::TurnedAway);
        } else if receipt.question.is_some() {
            attempt.refund = Some(Refund::Asked);
        } else if receipt.ending.stop == Some(Stop::Idle) && stalls < MOST_FREE_STALLS {
            attempt.refund = Some(Refund::Stalled);
        }
        if let Some(process) = &mut attempt.process {
            process.receipt = Some(Box::new(receipt));
        }
        Ok(())
    }

    /// A change since the worker ended puts only its success in doubt. A failure or a request is always taken.
    pub(super) fn may_collect(&self, task: usize, situation: &Situation) -> Result<(), Refusal> {
        let receipt = self.attempt(task).ok_or(Refusal::NotStarted)?.waiting_receipt()?;
        if receipt.outcome != Outcome::Completed {
            return Ok(());
        }
        situation.require_resources(task)?;
        match situation.changed_since_receipt(task) {
            Some(paths) => Err(Refusal::ChangedSinceReceipt(paths.clone())),
            None => Ok(()),
        }
    }

    /// Collects a receipt that was filed earlier.
    pub fn collect(
        &mut self,
        task: usize,
        identity: &Identity,
        situation: &Situation,
        now: Time,
    ) -> Result<(), Refusal> {
        self.identified(task, identity)?;
        self.may_collect(task, situation)?;
        self.collect_at_once(task, now)
    }

    /// Collects a receipt in the commit that files it, when nothing can have changed since.
    pub fn collect_at_once(&mut self, task: usize, now: Time) -> Result<(), Refusal> {
        let receipt = self.attempt(task).ok_or(Refusal::NotStarted)?.waiting_receipt()?;
        let report = Report {
            at: now,
            outcome: receipt.outcome,
            summary: receipt.describe(),
            exit_code: receipt.ending.exit_code,
        };
        let result = receipt.result.clone();
        let ended_at = receipt.ending.ended_at;
        self.end_work(task, report, Some(result), ended_at);
        if let Some(process) = &mut self.attempt_mut(task).process {
            process.collected_at = Some(now);
        }
        Ok(())
    }
}
