//! What is said about an attempt: `record`, `collect`, `cancel`, `reconcile` and `release`.

use std::sync::Arc;

use super::OpenRun;
use super::input::statement;
use super::transact::Look;
use crate::error::{Doing, Error, Result};
use crate::ledger::{Attempt, Blob, Identity, Outcome, OutcomeReport, Place, Refusal, Run, Stop};
use crate::plan::TaskId;
use crate::workspace::Depth;

impl OpenRun<'_> {
    pub fn record(&self, task: &TaskId, claim: &OutcomeReport, exit_code: Option<i32>) -> Result<Arc<Run>> {
        let recorded = self.change(task).prepare_and_apply(
            |look| result_of(look, claim),
            |run, result, at| run.record(at.task, claim.clone(), exit_code, result.clone(), at.now),
        );
        Ok(recorded?.0)
    }

    pub fn collect(&self, task: &TaskId, identity: &Identity) -> Result<Arc<Run>> {
        let prepare = |look: &mut Look| {
            let attempt = look.run.identified(look.task, identity)?;
            let receipt =
                attempt.receipt().filter(|receipt| receipt.outcome == Outcome::Completed && attempt.place.in_project());
            let task = look.run.task(look.task);
            receipt
                .map(|it| self.scope_against(&look.scanner, task, &it.result, it.original, Depth::Cached))
                .transpose()
        };
        Ok(self
            .change(task)
            .prepare_and_apply(prepare, |run, scope, at| run.collect(at.task, identity, scope.as_ref(), at.now))?
            .0)
    }

    pub fn cancel(&self, task: &TaskId, identity: &Identity, reason: &str) -> Result<Arc<Run>> {
        self.finish_publishing()?;
        let cancelled = self.change(task).apply(|run, at| run.cancel(at.task, identity, reason.to_owned(), at.now));
        // Even if this one was refused: an earlier one may have been killed before it told the guard.
        let (run, index) = self.load_task(task)?;
        if let Some((_, operation)) = run.attempt(index).filter(|it| it.cancelling()).and_then(Attempt::unfinished) {
            let lease = self.lease(task, operation);
            crate::sys::if_present(lease.request_stop(Stop::Cancelled)).doing("write", lease.file("stop"))?;
        }
        cancelled
    }

    /// The original objects to a wrong attempt before it looks at anything else in the input.
    pub fn require_identity(&self, task: &TaskId, identity: &Identity) -> Result<()> {
        let (run, index) = self.load_task(task)?;
        run.identified(index, identity).map(drop).map_err(|refusal| self.explain(refusal.into(), &run, index, None))
    }

    pub fn reconcile(&self, task: &TaskId, claim: &OutcomeReport, retry_safe: bool) -> Result<Arc<Run>> {
        self.finish_publishing()?;
        let reconciled = self.change(task).prepare_and_apply(
            |look| Ok((self.liveness(look.run, look.task), result_of(look, claim)?)),
            |run, (liveness, result), at| {
                run.reconcile(at.task, claim.clone(), retry_safe, *liveness, result.clone(), at.now)
            },
        );
        Ok(reconciled?.0)
    }

    /// Gives up an attempt, or settles an abandoned one: a reconciliation without an input file.
    pub fn release(&self, task: &TaskId, attempt: &str, reason: &str, retry_safe: bool) -> Result<Arc<Run>> {
        let (run, index) = self.load_task(task)?;
        let attempt = self.attempt_by_prefix(&run, index, attempt)?;
        let outcome = if attempt.has_failed() { Outcome::Failed } else { Outcome::Cancelled };
        self.reconcile(
            task,
            &OutcomeReport { identity: attempt.identity(), outcome, summary: statement("reason", Some(reason))? },
            retry_safe,
        )
    }

    /// Settles an attempt whose processes are proved stopped.
    pub fn settle(&self, task: &TaskId) -> Result<Arc<Run>> {
        let prepare = |look: &mut Look| Ok(self.liveness(look.run, look.task));
        Ok(self.change(task).prepare_and_apply(prepare, |run, liveness, at| run.settle(at.task, *liveness, at.now))?.0)
    }

    pub fn fail_unverifiable(&self, task: &TaskId, why: &Refusal) -> Result<Arc<Run>> {
        self.change(task).apply(|run, at| run.fail_unverifiable(at.task, why, at.now))
    }

    pub(super) fn attempt_by_prefix<'r>(&self, run: &'r Run, task: usize, prefix: &str) -> Result<&'r Attempt> {
        let matching = |attempt: &&Attempt| !prefix.is_empty() && attempt.id.to_string().starts_with(prefix);
        match run.tasks[task].attempts.iter().filter(matching).collect::<Vec<_>>()[..] {
            [attempt] => Ok(attempt),
            [] => Err(self.explain(Refusal::WrongAttempt.into(), run, task, None)),
            _ => Err(Error::input(format!("Several attempts start with {prefix}.")).hint("Give more of the id.")),
        }
    }
}

/// The scope as completed work leaves it.
fn result_of(look: &mut Look, claim: &OutcomeReport) -> Result<Option<Blob>> {
    let attempt = look.run.identified(look.task, &claim.identity)?;
    if claim.outcome != Outcome::Completed || attempt.place != Place::InPlace {
        return Ok(None);
    }
    Ok(Some(look.keep.text(look.scanner.scope(look.run.task(look.task), Depth::Cached)?.listing.0)))
}
