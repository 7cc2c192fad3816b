//! `verify`: note what the work is, run its checks, and see that it is still the same.

use std::sync::Arc;
use std::time::SystemTime;

use super::accept::{accept, accept_after};
use super::blame::{Variation, unfinished_files};
use super::checks::CheckRun;
use super::dependencies::{explain_missing_dependencies, set_up};
use super::private::{finish_publishing, publish, withdraw};
use super::queue::QueuePlace;
use super::reader::{FailureText, RunReader, position};
use super::site::Site;
use super::transaction::{FirstTransition, Transaction};
use super::verify_setup::{Prepared, ReadyToVerify, Subject, VerifyOptions, prepare};
use crate::error::{Error, Result};
use crate::ledger::{Attempt, Cause, CheckReceipt, Findings, Hindrance, Phase, Place, Refusal, Run, Situation};
use crate::ledger::{Status, Verification};
use crate::plan::TaskId;
use crate::runner::Lease;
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
    let mut findings = check(reader, &run, &subject, site, failed_setup, &lease.lease);
    // Work that could not be judged has neither passed nor failed.
    let mut unjudged = None;
    if findings.is_pass() && options.extra_runs && run.attempt(subject.index).is_some_and(Attempt::is_to_be_judged) {
        unjudged = look_for_doubts(reader, &run, &subject, &lease.lease, began, edits_met, &mut findings).err();
        set_unjudged(&mut findings, unjudged.as_ref());
    }
    wait_in_queue(reader, &run, &subject, &lease.lease, &mut findings);
    }
    let passed = findings.is_pass();
    if passed
        && run
            .attempt(subject.index)
            .is_some_and(|it| !it.passed_before() && it.verifications().any(|it| it.overlapped))
    {
        subject.checks.note_clash();
    }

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
    if options.accept && passed && subject.queued.is_none() && !is_doubted(&run, subject.index, &findings) {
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

fn set_unjudged(findings: &mut Findings, error: Option<&Error>) {
    if let Some(error) = error {
        findings.overtaken = Some(format!("The work could not be judged. {error}"));
    }
}

/// `began` is a time before any tree for the checks was made.
fn look_for_doubts(
    reader: &RunReader,
    run: &Run,
    subject: &Subject,
    lease: &Lease,
    began: SystemTime,
    edits_met: &mut u32,
    findings: &mut Findings,
) -> Result<()> {
    // Checks in the project itself have seen every edit so far, and may have written files of their own.
    let since = sys::nanoseconds(if subject.recipe.is_some() { began } else { SystemTime::now() });
    let judgement = judge(reader, run, subject, &findings.checks, lease)?;
    if *edits_met + 1 < MOST_EDITS_MET && may_explain_doubts(reader, subject, &judgement, since) {
        *edits_met += 1;
        findings.overtaken = Some("The project changed while the work was being judged.".to_owned());
    } else {
        findings.judgement = Some(judgement);
    }
    Ok(())
}

fn is_doubted(run: &Run, task: usize, findings: &Findings) -> bool {
    let (Some(attempt), Some(judgement)) = (run.attempt(task), &findings.judgement) else { return false };
    !attempt.doubts_in(judgement).is_empty()
}

/// Private work's result counts only once the work ahead of it is in the project. A pass is then ready to follow.
fn wait_in_queue(reader: &RunReader, run: &Run, subject: &Subject, lease: &Lease, findings: &mut Findings) {
    let (Some(queued), Some(recipe)) = (&subject.queued, &subject.recipe) else { return };
    let is_to_be_published = findings.is_pass() && !is_doubted(run, subject.index, findings);
    if !is_to_be_published {
        queued.place.mark_dropped();
    }
    if findings.was_stopped_by_nexus() || findings.overtaken.is_some() {
        return;
    }
    findings.overtaken = queued.place.wait_for_turn(reader.project, lease);
    let was_tried = run.attempt(subject.index).is_some_and(Attempt::passed_before);
    if is_to_be_published
        && findings.overtaken.is_none()
        && let Err(error) = queued.work.choose_landing(&queued.own, &recipe.merged, was_tried)
    {
        findings.error = Some(error.to_string());
    }
}

/// Finds out whose doing a failure was. Says whether a neighbour's unfinished files may have been in the way.
/// It fails where the project must be mended before the work can be judged.
fn explain_failure(
    reader: &RunReader,
    run: &Run,
    subject: &Subject,
    options: VerifyOptions,
    lease: &Lease,
    findings: &mut Findings,
) -> Result<bool> {
    let is_private = subject.queued.is_some();
    let has_repeat_left = run.attempt(subject.index).is_some_and(|attempt| !attempt.was_repeated());
    findings.overlapped &= options.extra_runs && has_repeat_left;
    if !(options.extra_runs || is_private) || !findings.is_plain_failure() || findings.overlapped {
        return Ok(false);
    }
    if let Some(recipe) = &subject.recipe {
        findings.remark = explain_missing_dependencies(reader, &run.plan, recipe);
        findings.cause = recipe.find_cause(reader, run, subject.index, lease);
        if findings.cause.is_none() {
            match find_spoiling_edits(reader, run, subject, recipe, lease) {
                Some(Spoilt::Together(conflict)) => findings.cause = Some(Cause::LaterWork(conflict)),
                Some(Spoilt::Alone(error)) => return Err(error),
                None => {}
            }
        }
    }
    // Private work has been judged without its neighbours' files already.
    Ok(!is_private && unfinished_files(reader, run, &subject.task).is_ok_and(|found| !found.is_empty()))
}

fn check(
    reader: &RunReader,
    run: &Run,
    subject: &Subject,
    mut site: Site,
    failed_setup: Option<CheckReceipt>,
    lease: &Lease,
) -> Findings {
    let Some(recipe) = &subject.recipe else {
        let check = |site: &mut Site| Ok(run_checks(reader, run, subject, site, None, lease));
        let findings = site.run_without_claimed_trees(reader.project, &subject.task, check);
        return findings.unwrap_or_else(|error| Findings { error: Some(error.to_string()), ..Findings::default() });
    };
    let findings = run_checks(reader, run, subject, &mut site, failed_setup, lease);
    if findings.was_cut_short() || !site.saw_foreign_build() {
        return findings;
    }
    // The checks may have used something that was built from other source, so their result says nothing.
    drop(site);
    let with_copies = || -> Result<Findings> {
        let mut site =
            recipe.make(reader, &subject.task, Variation { without_overlays: true, ..Variation::default() })?;
        let failed_setup = set_up(reader, &run.plan, &recipe.change(), &mut site, Some(lease))?;
        Ok(run_checks(reader, run, subject, &mut site, failed_setup, lease))
    };
    with_copies().unwrap_or_else(|error| Findings { error: Some(error.to_string()), ..findings })
}

fn run_checks(
    reader: &RunReader,
    run: &Run,
    subject: &Subject,
    site: &mut Site,
    failed_setup: Option<CheckReceipt>,
    lease: &Lease,
) -> Findings {
    let mut findings = Findings { checks: failed_setup.into_iter().collect(), ..Findings::default() };
    if !findings.checks.is_empty() {
        return findings;
    }
    let mut try_checks = || -> Result<()> {
        let workspace = &reader.project.workspace;
        // Work in place that is judged in a tree must stay the same in both.
        let mut copy = None;
        if site.is_tree() {
            copy = Some(subject.files.listed_again(&site.scanner(workspace), &subject.task)?);
        }
        let CheckRun { receipts, overlapped } = subject.checks.redirected(site)?.run(site, Some(lease));
        findings.checks = receipts;
        findings.overlapped = overlapped;
        if findings.was_cut_short() {
            return Ok(());
        }
        // A pass would say nothing if the files that it is about changed while the checks ran.
        if let Some(before) = copy {
            findings.changed = before.differences(&before.listed_again(&site.scanner(workspace), &subject.task)?);
        }
        findings.changed.extend(subject.edited_since(reader, run)?);
        findings.changed.extend(site.changed_resources(workspace, &subject.task));
        Ok(())
    };
    if let Err(error) = try_checks() {
        findings.error = Some(error.to_string());
    }
    findings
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
