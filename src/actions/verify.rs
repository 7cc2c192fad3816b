//! `verify`: note what the work is, run its checks, and see that it is still the same.

use std::sync::Arc;

use super::accept::{accept, accept_after};
use super::blame::{Variation, unfinished_files};
use super::facts::TaskFiles;
use super::private::{finish_publishing, publish};
use super::reader::{FailureText, RunReader, position};
use super::site::Site;
use super::transaction::{FirstTransition, Transaction};
use super::verify_setup::{ReadyToVerify, Subject, VerifyOptions, prepare};
use crate::error::Result;
use crate::ledger::{Attempt, Cause, Findings, Refusal, Run, Status, Verification};
use crate::plan::TaskId;
use crate::runner::Lease;
use crate::state::NewBlobs;
use crate::sys;
use crate::workspace::Depth;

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
    first: Option<FirstTransition>,
) -> Result<Verified> {
    if finish_publishing(reader)?.contains(id) {
        // An earlier call had passed the work, and was killed while publishing it.
        return conclude(reader, id, options);
    }
    let (run, ready) = Transaction::new(reader, id).after(first).prepare_and_apply(
        |preparation| prepare(reader, preparation, options),
        |run, ready, context| {
            run.begin_verification(context.task, ready.start.clone(), ready.liveness, context.situation(), context.now)
        },
    )?;
    let ReadyToVerify { start, subject, site, lease, .. } = ready;
    let mut findings = judge(reader, &run, &subject, site, &lease.lease);
    let passed = findings.checks.iter().all(|check| check.ending.succeeded());

    let mut has_unfinished_neighbour = false;
    if (options.extra_runs || subject.is_private) && findings.is_plain_failure() {
        findings.cause =
            subject.recipe.as_ref().and_then(|recipe| recipe.find_cause(reader, &run, &subject.task, &lease.lease));
        // Private work has been judged without its neighbours' files already.
        has_unfinished_neighbour =
            !subject.is_private && unfinished_files(reader, &run, &subject.task).is_ok_and(|found| !found.is_empty());
    }

    let mut blobs = NewBlobs::default();
    for check in &mut findings.checks {
        blobs.output(&mut check.ending);
    }
    let ended_at = sys::now();
    let end = |run: &mut Run, index: usize, disturbed: bool| {
        let findings = Findings { disturbed, ..findings.clone() };
        run.end_verification(index, start.id, subject.task.checks.len(), findings, ended_at)
    };

    // In the usual case one commit serves for the result and the acceptance. If that is refused, the result goes alone.
    if options.accept && passed && !subject.is_private {
        let first = FirstTransition { apply: &|run, index| end(run, index, false), blobs: &blobs };
        if let Ok(run) = accept_after(reader, id, Some(first)) {
            return Verified::new(reader, run, id);
        }
    }
    let run = Transaction::for_result(reader, id, blobs).apply(|run, context| {
        let had_company = has_unfinished_neighbour || run.had_company(context.task, context.others);
        end(run, context.task, options.extra_runs && had_company)
    })?;
    drop(lease);
    if let Some(Cause::Strays(strays)) = findings.cause {
        return Err(reader.refuse(Refusal::Strays(strays), &run, position(&run.plan, id)?));
    }
    publish(reader, id)?;
    conclude(reader, id, options)
}

fn judge(reader: &RunReader, run: &Run, subject: &Subject, mut site: Site, lease: &Lease) -> Findings {
    let Some(recipe) = &subject.recipe else {
        let check = |site: &mut Site| Ok(run_checks(reader, run, subject, site, lease));
        let findings = site.run_without_claimed_trees(reader.project, &subject.task, check);
        return findings.unwrap_or_else(|error| Findings { error: Some(error.to_string()), ..Findings::default() });
    };
    let findings = run_checks(reader, run, subject, &mut site, lease);
    if findings.was_cut_short() || !site.saw_foreign_build() {
        return findings;
    }
    // The checks may have used something that was built from other source, so their result says nothing.
    drop(site);
    match recipe.make(reader, &subject.task, Variation { without_overlays: true, ..Variation::default() }) {
        Ok(mut site) => run_checks(reader, run, subject, &mut site, lease),
        Err(error) => Findings { error: Some(error.to_string()), ..findings },
    }
}

fn run_checks(reader: &RunReader, run: &Run, subject: &Subject, site: &mut Site, lease: &Lease) -> Findings {
    let mut findings = Findings::default();
    let mut try_checks = || -> Result<()> {
        let workspace = &reader.project.workspace;
        // Work in place that is judged in a tree must stay the same in both.
        let mut copy = None;
        if site.is_tree() {
            copy = Some(TaskFiles::list(&site.scanner(workspace), &subject.task, Depth::Cached)?);
        }
        findings.checks = subject.checks.redirected(site)?.run(&subject.task, site, Some(lease));
        if findings.was_cut_short() {
            return Ok(());
        }
        // A pass would say nothing if the files that it is about changed while the checks ran.
        if let Some(before) = copy {
            findings.changed =
                before.differences(&TaskFiles::list(&site.scanner(workspace), &subject.task, Depth::Cached)?);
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
    if options.accept && verified.passed() {
        // If it cannot be accepted, as at a checkpoint, the task's next step says why.
        if let Ok(run) = accept(reader, id) {
            return Verified::new(reader, run, id);
        }
    }
    Ok(verified)
}
