//! `verify`: note what the work is, run its checks, and see that it is still the same.

use std::sync::Arc;

use uuid::Uuid;

use super::accept::{accept, accept_after};
use super::checks::CheckList;
use super::facts::TaskFiles;
use super::private::{finish_publishing, publish};
use super::reader::{FailureText, RunReader, position};
use super::transaction::{FirstTransition, Preparation, SharedPaths, Transaction};
use crate::error::Result;
use crate::ledger::{Attempt, Findings, Listing, Liveness, Refusal, Run, Status, Verification, VerificationStart};
use crate::plan::json::compact;
use crate::plan::{Task, TaskId};
use crate::runner::{GuardHandle, HeldLease, standard_environment};
use crate::state::NewBlobs;
use crate::sys;
use crate::workspace::{Depth, Stage, Work};

#[derive(Clone, Copy, Default)]
pub struct VerifyOptions {
    pub allow_stray: bool,
    /// Accept the work if it passes.
    pub accept: bool,
    /// The first failure does not count if other tasks were using the project meanwhile.
    pub free_repeat: bool,
}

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

/// All that is needed to run the checks, once their start is on record.
struct ReadyToVerify<'a> {
    start: VerificationStart,
    liveness: Liveness,
    task: Task,
    files: TaskFiles,
    checks: CheckList,
    guard: GuardHandle<'a>,
    /// The private work that is being checked.
    work: Option<Work<'a>>,
    lease: HeldLease,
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
    let (_, ready) = Transaction::new(reader, id).after(first).prepare_and_apply(
        |preparation| prepare(reader, preparation, options),
        |run, ready, context| {
            run.begin_verification(context.task, ready.start.clone(), ready.liveness, context.situation(), context.now)
        },
    )?;

    let ReadyToVerify { start, task, files, checks, mut guard, work, lease, .. } = ready;
    let mut findings = Findings { checks: checks.run(&task, &mut guard, Some(&lease.lease)), ..Findings::default() };
    if findings.checks.iter().all(|check| check.ending.stop.is_none()) {
        compare_afterwards(reader, &guard, &task, &files, &mut findings);
    }
    drop(guard);
    if let Some(work) = &work {
        // What is left behind is only scratch, and the next verification clears it.
        let _ = work.clear(Stage::Checks);
    }

    let mut blobs = NewBlobs::default();
    for check in &mut findings.checks {
        blobs.output(&mut check.ending);
    }
    let ended_at = sys::now();
    let end = |run: &mut Run, index: usize, disturbed: bool| {
        let findings = Findings { disturbed, ..findings.clone() };
        run.end_verification(index, start.id, task.checks.len(), findings, ended_at)
    };

    // In the usual case one commit serves for the result and the acceptance. If that is refused, the result goes alone.
    if options.accept && work.is_none() && findings.checks.iter().all(|check| check.ending.succeeded()) {
        let first = FirstTransition { apply: &|run, index| end(run, index, false), blobs: &blobs };
        if let Ok(run) = accept_after(reader, id, Some(first)) {
            return Verified::new(reader, run, id);
        }
    }
    Transaction::for_result(reader, id, blobs).apply(|run, context| {
        let disturbed = options.free_repeat && run.had_company(context.task, context.others);
        end(run, context.task, disturbed)
    })?;
    drop(lease);
    publish(reader, id)?;
    conclude(reader, id, options)
}

/// A pass would say nothing if the files that it is about changed while the checks ran.
fn compare_afterwards(
    reader: &RunReader,
    guard: &GuardHandle,
    task: &Task,
    before: &TaskFiles,
    findings: &mut Findings,
) {
    let scanner = reader.project.workspace.scanner_through(guard.view_root().as_deref());
    match TaskFiles::list(&scanner, task, Depth::Cached) {
        Ok(after) => findings.changed = before.differences(&after),
        Err(error) => findings.comparison_error = Some(error.to_string()),
    }
    findings.changed.extend(scanner.changed_resources(task, Depth::Cached));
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

fn prepare<'a>(
    reader: &RunReader<'a>,
    preparation: &mut Preparation,
    options: VerifyOptions,
) -> Result<ReadyToVerify<'a>> {
    let Preparation { run, task: index, .. } = *preparation;
    let project = reader.project;
    let task = run.task(index);
    let liveness = reader.liveness(run, index);

    // A pass may be stale by its shared paths alone, which taking them would hide.
    let has_evidence = run.attempt(index).and_then(Attempt::evidence).is_some();
    let shared_paths = if has_evidence { SharedPaths::Leaving } else { SharedPaths::Taking };
    run.may_verify(index, liveness, preparation.observe(Depth::EveryByte, shared_paths)?)?;
    let attempt = run.attempt(index).ok_or(Refusal::NotVerifiable)?;

    let id = Uuid::new_v4();
    let hold_lease = || -> Result<HeldLease> { Ok(reader.lease(&task.id, id).hold()?.ok_or(Refusal::Alive)?) };
    let mut lease = None;
    let mut work = None;
    // The guard is started first, so that it gets ready while the files are read.
    let guard = if attempt.place.in_project() {
        project.runner.guard()?
    } else {
        lease = Some(hold_lease()?);
        let work = work.insert(project.workspace.work(&reader.id, attempt.id));
        let guard = project.runner.private_guard(work.lay_out(Stage::Checks)?, &reader.lease_folder())?;
        work.write_into_view(task, &project.workspace.scanner_through(guard.view_root().as_deref()), true)?;
        guard
    };

    let search = if run.minds_strays(index) { Some(preparation.search_for_strays()) } else { None };
    let view = guard.view_root().map(|root| project.workspace.scanner_through(Some(&root)));
    let scanner = view.as_ref().unwrap_or(&preparation.scanner);
    // Where there was evidence to compare with, every byte has just been read.
    let files = TaskFiles::list(scanner, task, if has_evidence { Depth::Cached } else { Depth::EveryByte })?;
    let checks = CheckList::new(project, &run.plan, scanner, task)?;
    let missing_artifacts = scanner.missing_artifacts(task);
    let unreadable: Vec<_> = files.listings().flat_map(Listing::unreadable).collect();

    let blobs = &mut preparation.blobs;
    let head = search.as_ref().and_then(|search| search.head.clone());
    let start = VerificationStart {
        id,
        owner: project.owner(),
        revision: head.or_else(|| project.workspace.git()?.head()),
        environment: blobs.text(compact(&standard_environment())),
        scope: blobs.text(files.scope.0.clone()),
        shared: files.shared.iter().map(|(path, listing)| (path.clone(), blobs.text(listing.0.clone()))).collect(),
        missing_artifacts,
        unreadable_before: were_unreadable_before(reader, run, index, &unreadable),
        unreadable,
        new_files: search.as_ref().map(|search| blobs.lines(&search.new_files)).unwrap_or_default(),
        strays: search.map(|search| search.strays),
        allow_strays: options.allow_stray,
    };
    run.require_sound(index, &start)?;
    let lease = match lease {
        Some(lease) => lease,
        None => hold_lease()?,
    };
    Ok(ReadyToVerify { start, liveness, task: task.clone(), files, checks, guard, work, lease })
}

/// Whether the task's first attempt found all of these paths unreadable already.
fn were_unreadable_before(reader: &RunReader, run: &Run, task: usize, paths: &[String]) -> bool {
    if paths.is_empty() {
        return false;
    }
    let Some(first) = run.tasks[task].attempts.first() else { return false };
    let before = Listing(reader.text(&first.baseline)).unreadable();
    paths.iter().all(|path| before.binary_search(path).is_ok())
}
