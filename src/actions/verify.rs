//! `verify`: note what the work is, run its checks, and see that it is still the same.

use std::sync::Arc;
use std::time::SystemTime;

use super::accept::{accept, accept_after};
use super::examination::{Examination, Examined};
use super::private::{finish_publishing, publish, withdraw};
use super::queue::QueuePlace;
use super::reader::{FailureText, RunReader, position};

use super::transaction::{FirstTransition, Transaction};
use super::verify_setup::{Prepared, ReadyToVerify, VerifyOptions, prepare};
use crate::error::Result;
use crate::ledger::{Attempt, Cause, Findings, Hindrance, Phase, Place, Refusal, Run, Situation};
use crate::ledger::{Status, Verification};
use crate::plan::TaskId;

use crate::state::NewBlobs;
use crate::sys;

/// How often work is merged and checked in one go, when someone keeps editing its files while the checks run.
const MOST_EDITS_MET: u32 = 3;

/// The run just after a verification of one of its tasks.
pub struct Verified {
    pub run: Arc<Run>,
    pub task: usize,
    /// Why it did not pass.
    pub failure: Option<FailureText>,
    /// Untracked files that had appeared outside every scope.
    pub new_files: Vec<String>,
}

impl Verified {
    fn new(reader: &RunReader, run: Arc<Run>, task: &TaskId) -> Result<Self> {
        let task = position(&run.plan, task)?;
        let mut verified = Self { run, task, failure: None, new_files: Vec::new() };
        verified.new_files = verified.verification().map(|it| reader.lines(&it.new_files)).unwrap_or_default();
        if !verified.passed() {
            verified.failure = verified.run.attempt(task).and_then(|attempt| reader.failure(attempt));
        }
        Ok(verified)
    }

    pub fn verification(&self) -> Option<&Verification> {
        self.run.verification(self.task)
    }

    pub fn passed(&self) -> bool {
        self.verification().is_some_and(|verification| verification.status == Status::Passed)
    }
}

pub fn verify(reader: &RunReader, task: &TaskId, options: VerifyOptions) -> Result<Verified> {
    verify_after(reader, task, options, None)
}

pub(super) fn verify_after(
    reader: &RunReader,
    id: &TaskId,
    options: VerifyOptions,
    mut first: Option<FirstTransition>,
) -> Result<Verified> {
    let mut edits_met = 0;
    // Provisional work keeps its place in the queue until it has passed in the project.
    let mut place = None;
    loop {
        // An earlier call may have passed the work, and been killed while publishing it.
        if !finish_publishing(reader)?.contains(id) {
            match verify_once(reader, id, options, first.take(), &mut place, &mut edits_met)? {
                Round::Accepted(run) => {
                    if let Some(place) = &place {
                        place.mark_published();
                    }
                    return Verified::new(reader, run, id);
                }
                Round::Overtaken if reader.project.runner.interrupted().is_none() => continue,
                Round::Overtaken | Round::Judged => {}
            }
        }
        let (run, index) = reader.load_task(id)?;
        let attempt = run.attempt(index).ok_or(Refusal::NotStarted)?;
        let mut goes_on = attempt.is_provisional() && attempt.phase().awaits_checks();
        if matches!(attempt.place, Place::Conflict(_)) {
            edits_met += 1;
            goes_on = edits_met < MOST_EDITS_MET;
        }
        if attempt.must_be_withdrawn() {
            withdraw(reader, id)?;
        } else if attempt.place == Place::Published
            && !attempt.is_provisional()
            && let Some(place) = &place
        {
            place.mark_published();
        }
        if !attempt.is_provisional() {
            place = None;
        }
        if !goes_on || reader.project.runner.interrupted().is_some() {
            drop(place);
            return conclude(reader, id, options);
        }
    }
}

/// How one run of the checks ended.
enum Round {
    Judged,
    Accepted(Arc<Run>),
    /// The project will never be as they saw it, so they must run again.
    Overtaken,
}

fn verify_once(
    reader: &RunReader,
    id: &TaskId,
    options: VerifyOptions,
    first: Option<FirstTransition>,
    place: &mut Option<QueuePlace>,
    edits_met: &mut u32,
) -> Result<Round> {
    let began = SystemTime::now();

    let (run, Prepared { outcome, lease, .. }) = Transaction::new(reader, id).after(first).prepare_and_apply(
        |preparation| prepare(reader, preparation, options),
        |run, Prepared { outcome, liveness, .. }, context| match outcome {
            Ok(ready) => {
                run.begin_verification(context.task, ready.start.clone(), *liveness, context.situation(), context.now)
            }
            Err(hindrance) => {
                run.note_hindrance(context.task, hindrance.clone(), *liveness, context.situation(), context.now)
            }
        },
    )?;
    let ReadyToVerify { start, subject, site, failed_setup } = match outcome {
        Ok(ready) => *ready,
        Err(Hindrance::Conflict(_)) => return Ok(Round::Judged),
        // The next try is refused, and names the holder, unless that has finished by then.
        Err(Hindrance::Collision(_)) => return Ok(Round::Overtaken),
    };
    let examination = Examination {
        reader,
        run: &run,
        subject: &subject,
        lease: &lease.lease,
        extra_runs: options.extra_runs,
        waits_for_agents: options.waits_for_agents,
        began,
        may_be_repeated: *edits_met + 1 < MOST_EDITS_MET,
    };
    let Examined { mut findings, unjudged, met_edits, has_unfinished_neighbour } =
        examination.perform(site, failed_setup);
    *edits_met += u32::from(met_edits);
    let passed = findings.is_pass();

    let mut blobs = NewBlobs::default();
    for check in &mut findings.checks {
        blobs.output(&mut check.ending);
    }
    if let Some(review) = findings.judgement.as_mut().and_then(|judgement| judgement.review.as_mut()) {
        blobs.output(&mut review.ending);
    }
    let ended_at = sys::now();
    let end = |run: &mut Run, index: usize, findings: Findings| {
        run.end_verification(index, start.id, subject.task.checks.len(), findings, ended_at)
    };

    // In the usual case one commit serves for the result and the acceptance. If that is refused, the result goes alone.
    if options.accept && subject.queued.is_none() && examination.is_clear_pass(&findings) {
        let first = FirstTransition { apply: &|run, index| end(run, index, findings.clone()), blobs: &blobs };
        if let Ok(run) = accept_after(reader, id, Some(first)) {
            return Ok(Round::Accepted(run));
        }
    }
    let run = Transaction::for_result(reader, id, blobs).apply(|run, context| {
        let mut findings = findings.clone();
        findings.disturbed =
            options.extra_runs && (has_unfinished_neighbour || run.had_company(context.task, context.others));
        if passed
            && let Some(recipe) = &subject.recipe
            && let [hold, ..] =
                &*Situation::as_recorded(run, context.others).collisions(run, context.task, recipe.merged.files.keys())
        {
            findings.overtaken =
                Some(format!("Task {} of run {} has taken {} meanwhile.", hold.task, hold.run, hold.path));
        }
        end(run, context.task, findings)
    })?;
    drop(lease);

    let index = position(&run.plan, id)?;
    if let Some(Cause::Strays(strays)) = findings.cause {
        return Err(reader.refuse(Refusal::Strays(strays), &run, index));
    }
    if let Some(error) = unjudged
        && run.phase(index) == Some(Phase::Completed)
        && reader.project.runner.interrupted().is_none()
    {
        return Err(error);
    }
    if run.phase(index) == Some(Phase::Completed) {
        return Ok(Round::Overtaken);
    }
    publish(reader, id)?;
    if let Some(queued) = subject.queued {
        *place = Some(queued.place);
    }
    Ok(Round::Judged)
}

fn conclude(reader: &RunReader, id: &TaskId, options: VerifyOptions) -> Result<Verified> {
    let (run, task) = reader.load_task(id)?;
    if let Some(refusal) = run.attempt(task).and_then(Attempt::why_unpublished) {
        return Err(reader.refuse(refusal, &run, task));
    }
    let verified = Verified::new(reader, run, id)?;
    if options.accept && verified.run.phase(verified.task) == Some(Phase::Passed) {
        // If it cannot be accepted, as at a checkpoint, the task's next step says why.
        if let Ok(run) = accept(reader, id) {
            return Verified::new(reader, run, id);
        }
    }
    Ok(verified)
}
