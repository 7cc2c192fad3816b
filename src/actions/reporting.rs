//! What is said about an attempt: `record`, `collect`, `cancel`, `reconcile` and `release`.

use std::sync::Arc;

use super::agents::unrecorded_use;
use super::input::statement;
use super::lineage::Occasion;
use super::private::{finish_publishing, save_claimed_work};
use super::reader::RunReader;
use super::secrets::note_written_secrets;
use super::transaction::{Preparation, SharedPaths, Transaction};
use crate::error::{Doing, Result};
use crate::ledger::{Blob, Identity, Outcome, OutcomeReport, Phase, Place, Refusal, Run, Stop};
use crate::plan::TaskId;
use crate::sys;
use crate::workspace::Depth;

pub fn record(reader: &RunReader, task: &TaskId, report: &OutcomeReport, exit_code: Option<i32>) -> Result<Arc<Run>> {
    save_claimed_work(reader, task);
    let (run, _) = Transaction::new(reader, task).prepare_and_apply(
        |preparation| list_result(preparation, report),
        |run, result, context| run.record(context.task, report.clone(), exit_code, result.clone(), context.now),
    )?;
    Ok(run)
}

/// The scope as completed work in place leaves it.
fn list_result(preparation: &mut Preparation, report: &OutcomeReport) -> Result<Option<Blob>> {
    let attempt = preparation.run.identified(preparation.task, &report.identity)?;
    if report.outcome != Outcome::Completed || attempt.place != Place::InPlace {
        return Ok(None);
    }
    let scope = preparation.scanner.scope(preparation.run.task(preparation.task), Depth::Cached)?;
    Ok(Some(preparation.blobs.text(scope.listing.0)))
}

pub fn collect(reader: &RunReader, task: &TaskId, identity: &Identity) -> Result<Arc<Run>> {
    let prepare = |preparation: &mut Preparation| {
        preparation.run.identified(preparation.task, identity)?;
        preparation.observe(Occasion::Routine, SharedPaths::Leaving)?;
        Ok(())
    };
    let (run, ()) = Transaction::new(reader, task).prepare_and_apply(prepare, |run, (), context| {
        run.collect(context.task, identity, context.situation(), context.now)
    })?;
    Ok(run)
}

pub fn cancel(reader: &RunReader, task: &TaskId, identity: &Identity, reason: &str) -> Result<Arc<Run>> {
    finish_publishing(reader)?;
    save_claimed_work(reader, task);
    let cancelled = Transaction::new(reader, task)
        .apply(|run, context| run.cancel(context.task, identity, reason.to_owned(), context.now));

    // The guard is told even if this call was refused: an earlier one may have been killed before it did that.
    let (run, index) = reader.load_task(task)?;
    if let Some(attempt) = run.attempt(index)
        && attempt.phase() == Phase::Cancelling
        && let Some((_, operation)) = attempt.unfinished()
    {
        let lease = reader.lease(task, operation);
        sys::if_present(lease.request_stop(Stop::Cancelled)).doing("write", lease.file("stop"))?;
    }
    cancelled
}

/// The original objects to a wrong attempt before it looks at anything else in the input.
pub fn require_identity(reader: &RunReader, task: &TaskId, identity: &Identity) -> Result<()> {
    let (run, index) = reader.load_task(task)?;
    run.identified(index, identity).map_err(|refusal| reader.refuse(refusal, &run, index))?;
    Ok(())
}

pub fn reconcile(reader: &RunReader, task: &TaskId, report: &OutcomeReport, retry_safe: bool) -> Result<Arc<Run>> {
    finish_publishing(reader)?;
    save_claimed_work(reader, task);
    let prepare = |preparation: &mut Preparation| {
        let liveness = reader.liveness(preparation.run, preparation.task);
        Ok((liveness, list_result(preparation, report)?))
    };
    let (run, _) = Transaction::new(reader, task).prepare_and_apply(prepare, |run, (liveness, result), context| {
        run.reconcile(context.task, report.clone(), retry_safe, *liveness, result.clone(), context.now)
    })?;
    Ok(run)
}

/// Gives up an attempt, or settles an abandoned one. It is a reconciliation without an input file.
pub fn release(reader: &RunReader, task: &TaskId, attempt: &str, reason: &str, retry_safe: bool) -> Result<Arc<Run>> {
    let (run, index) = reader.load_task(task)?;
    let attempt = reader.attempt_by_prefix(&run, index, attempt)?;
    let report = OutcomeReport {
        identity: attempt.identity(),
        outcome: if attempt.phase().has_failed() { Outcome::Failed } else { Outcome::Cancelled },
        summary: statement("reason", Some(reason))?,
    };
    reconcile(reader, task, &report, retry_safe)
}

/// The same for a host's claim alone. A worker's attempt, such as one that is blocked, is for a person to release.
pub fn release_claim(reader: &RunReader, task: &TaskId, attempt: &str, reason: &str) -> Result<Arc<Run>> {
    let (run, index) = reader.load_task(task)?;
    if reader.attempt_by_prefix(&run, index, attempt)?.process.is_some() {
        return Err(reader.refuse(Refusal::NeedsLaunch, &run, index));
    }
    release(reader, task, attempt, reason, false)
}

/// Settles an attempt whose processes are proved stopped.
pub(super) fn settle(reader: &RunReader, task: &TaskId) -> Result<Arc<Run>> {
    let (run, _) = Transaction::new(reader, task).prepare_and_apply(
        |preparation| {
            let liveness = reader.liveness(preparation.run, preparation.task);
            let run = preparation.run;
            let task = preparation.task;
            // No receipt was filed, so nothing has looked at the worker's files.
            if let Some(attempt) = run.attempt(task).filter(|attempt| attempt.receipt().is_none()) {
                note_written_secrets(reader, run, attempt);
            }
            Ok((liveness, unrecorded_use(reader, run, task).unwrap_or_default()))
        },
        |run, &(liveness, spent), context| {
            run.settle(context.task, liveness, context.now)?;
            run.note_use(context.task, spent);
            Ok(())
        },
    )?;
    Ok(run)
}
