//! `launch`: open an attempt, run its worker to the end, and file the receipt.

use std::fs;
use std::sync::Arc;

use uuid::Uuid;

use super::agent_settings::{explain_aside, files_to_set_aside, undoing_workers};
use super::agents::{Session, pin_if_updated};
use super::brief::{Workplace, add_list, brief};
use super::check_locks::take_named;
use super::hidden::prepare_for_agent;
use super::open::{ReadyToOpen, Request, discard_if_refused, needs_tree, prepare_opening};
use super::private::finish_publishing;
use super::reader::RunReader;
use super::secrets::note_written_secrets;
use super::site::Site;
use super::transaction::{Preparation, Transaction};
use crate::error::{Doing, Error, Result};
use crate::ledger::{AgentReport, Ending, Outcome, named, question_in};
use crate::ledger::{Backend, BackendKind, Blob, Opening, Phase, Receipt, Refusal, Run, Stale};
use crate::plan::{Adapter, Digest, Execution, Task, TaskId, json};
use crate::runner::{HeldLease, Job, JobResult, Lease};
use crate::state::NewBlobs;
use crate::workspace::{Depth, NewAttempt, Scanner};

#[derive(Clone, Copy, Default)]
pub struct LaunchOptions {
    pub retry: bool,
    /// Run the worker in a private tree.
    pub isolate: bool,
    /// Collect the receipt in the commit that files it.
    pub collect: bool,
    /// Which of the task's workers to start, if not the one whose turn it is.
    pub worker: Option<usize>,
}

/// All that is needed to run the worker, once its attempt is on record.
struct ReadyToLaunch<'a> {
    opening: Opening,
    task: Task,
    job: Job,
    session: Option<Session>,
    // The site is dropped before the lease, so that its tree is free when someone else may touch the work.
    site: Site<'a>,
    lease: HeldLease,
}

/// `opened` is called once the attempt is on record, before the worker starts.
pub fn launch(reader: &RunReader, id: &TaskId, options: LaunchOptions, opened: impl FnOnce(&Run)) -> Result<Arc<Run>> {
    finish_publishing(reader)?;
    let (run, index) = reader.load_task(id)?;
    let worker = options.worker.or(run.workers_by_preference(index).first().copied()).unwrap_or(0);
    if let Some(execution) = run.task(index).workers().nth(worker) {
        pin_if_updated(reader, execution)?;
    }
    let options = LaunchOptions { isolate: needs_tree(reader, id)? || options.isolate, ..options };
    let attempt = new_attempt(reader, options, worker);

    let launched = Transaction::new(reader, id).prepare_and_apply(
        |preparation| prepare(reader, preparation, &attempt),
        |run, ready, context| run.open(context.task, ready.opening.clone(), context.situation(), context.now),
    );
    let (run, ReadyToLaunch { task, job, session, site, lease, .. }) =
        launched.inspect_err(|error| discard_if_refused(reader, &attempt, error))?;
    opened(&run);

    let mut blobs = NewBlobs::default();
    let receipt = run_worker(reader, &task, job, session, site, &attempt, &mut blobs);
    if let Some(opened) = run.plan.graph().index_of(id).and_then(|index| run.attempt(index)) {
        note_written_secrets(reader, &run, opened);
    }
    let filed = Transaction::for_result(reader, id, blobs).apply(|run, context| {
        run.file_receipt(context.task, attempt.id, receipt.clone())?;
        if options.collect && run.phase(context.task) == Some(Phase::Exited) {
            run.collect_at_once(context.task, context.now)?;
        }
        Ok(())
    });
    drop(lease);
    filed
}

fn new_attempt(reader: &RunReader, options: LaunchOptions, worker: usize) -> Request {
    let owner = reader.project.owner();
    let backend = Backend {
        kind: BackendKind::Process,
        id: Uuid::new_v4().to_string(),
        session_id: Uuid::new_v4().to_string(),
        hostname: Some(owner.hostname.clone()),
        owner_pid: Some(owner.pid),
    };
    Request { id: Uuid::new_v4(), backend, owner: Some(owner), worker, retry: options.retry, private: options.isolate }
}

/// It cannot fail: once the worker has run, nothing that goes wrong may cost the receipt.
fn run_worker(
    reader: &RunReader,
    task: &Task,
    job: Job,
    session: Option<Session>,
    mut site: Site,
    attempt: &Request,
    blobs: &mut NewBlobs,
) -> Receipt {
    let project = reader.project;
    let input_sha256 = Digest::of(&job.stdin);
    let variables = job.variables();
    let lock = task.lock.as_ref().and_then(|name| take_named(project, name, job.lease.as_ref()));
    let folder = if job.adapter == Adapter::Command { String::new() } else { job.cwd.to_string_lossy().into_owned() };
    let (JobResult { mut ending, agent }, resumed) = run_in_session(&mut site, job, session);
    drop(lock);
    let question = question_of(&ending, agent.as_ref());
    blobs.output(&mut ending);

    let mut result = Blob::default();
    match site.scanner(&project.workspace).scope(task, Depth::Cached) {
        Ok(scope) => result = blobs.text(scope.listing.0),
        Err(error) => project.note(error),
    }
    drop(site);

    let mut left_out = Vec::new();
    if attempt.private && ending.is_over() {
        match project.workspace.work(attempt.id).finish() {
            Ok(change) => {
                left_out.extend(change.edits_outside(task));
                left_out.extend(change.unrecorded);
            }
            Err(error) => project.note(error),
        }
    }
    let blocked_exit_codes = task.workers().nth(attempt.worker).map_or(&[][..], |worker| &worker.blocked_exit_codes);
    let outcome = Receipt::outcome_of(&ending, agent.as_ref(), blocked_exit_codes);
    Receipt {
        outcome: if question.is_some() { Outcome::Blocked } else { outcome },
        question,
        folder,
        resumed,
        ending,
        input_sha256,
        variables,
        result,
        agent,
        dropped: blobs.lines(&left_out),
        dropped_ignored: 0,
        original: false,
    }
}

/// Also says whether the agent went on with the session.
fn run_in_session(site: &mut Site, job: Job, session: Option<Session>) -> (JobResult, bool) {
    if let Some(session) = session {
        let mut result = site.run(Job { session: Some(session.id.clone()), ..job.clone() });
        if !Session::was_lost(&result) {
            let resumed = result.agent.as_ref().is_some_and(|agent| agent.thread_id.as_ref() == Some(&session.id));
            if resumed && let Some(agent) = &mut result.agent {
                session.deduct_from(job.adapter, agent);
            }
            return (result, resumed);
        }
    }
    (site.run(job), false)
}

/// What a worker that ended by itself has asked, in its last message or at the end of its standard output.
fn question_of(ending: &Ending, agent: Option<&AgentReport>) -> Option<String> {
    if ending.stop.is_some() {
        return None;
    }
    // Output is inline until it is stored.
    match (agent, &ending.stdout.text) {
        (Some(agent), _) if agent.completed => agent.question.clone(),
        (None, Blob::Text(printed)) => question_in(printed),
        (Some(_), _) | (None, Blob::Sha256(_)) => None,
    }
}

fn prepare<'a>(reader: &RunReader<'a>, preparation: &mut Preparation, attempt: &Request) -> Result<ReadyToLaunch<'a>> {
    let ReadyToOpen { opening, carried } = prepare_opening(preparation, attempt)?;
    let Preparation { run, task: index, .. } = *preparation;
    let task = run.task(index);
    let worker = &task.workers().nth(attempt.worker).ok_or(Refusal::NeedsHost)?.allowed_to_run(task.visible_checks());

    let number = run.tasks[index].attempts.len() + 1;
    let workplace = if attempt.private { Workplace::OwnTree } else { Workplace::Project };
    let unmerged = carried.as_ref().map_or(&[][..], |carried| &carried.conflicts);
    let mut brief = brief(reader, run, index, number, workplace, unmerged);
    let undone = undoing_workers(reader, run, worker.adapter, Some(task))?;
    let earlier = carried.as_ref().map(|carried| &carried.change);
    let aside = files_to_set_aside(reader, run, worker.adapter, &undone, earlier)?;
    let kept_out = Vec::from_iter(undone.files.keys().chain(aside.keys()));
    if !kept_out.is_empty() && !attempt.private {
        return Err(Error::unavailable(format!(
            "In the project, {} would load {}, which a worker has changed. Give it a private tree.",
            worker.command,
            named(&kept_out)
        )));
    }
    add_list(&mut brief, "Other tasks' changes to these files are kept out of your copy", undone.files.keys());
    explain_aside(&mut brief, &aside);
    let lease = reader.lease(&task.id, attempt.id).hold()?.ok_or(Refusal::Alive)?;
    let assignment = Assignment { task, execution: worker, number, brief: &brief, brief_name: "brief" };
    let mut job = job_for(reader, run, &preparation.scanner, &assignment, &lease.lease)?;
    job.add_project_instructions();
    let site = if attempt.private {
        let task = &prepare_for_agent(reader, run, task)?;
        Site::worker_tree(
            reader,
            &NewAttempt { run: &run.id, task, id: attempt.id, earlier, undone: Some(&undone), aside: &aside },
        )?
    } else {
        Site::project(reader)?
    };
    let job = place_job(reader, job, worker, &site)?;
    let session = Session::to_resume(&run.tasks[index].attempts, attempt.worker, &job);
    Ok(ReadyToLaunch { opening, task: task.clone(), job, session, site, lease })
}

/// What a worker or a reviewer is asked to do.
pub(super) struct Assignment<'a> {
    pub task: &'a Task,
    pub execution: &'a Execution,
    /// The attempt's, counted from 1.
    pub number: usize,
    pub brief: &'a str,
    /// The extension of the file that holds the brief.
    pub brief_name: &'a str,
}

/// The job as it would run in the project. Follow this with [`place_job`].
pub(super) fn job_for(
    reader: &RunReader,
    run: &Run,
    scanner: &Scanner,
    assignment: &Assignment,
    lease: &Lease,
) -> Result<Job> {
    let Assignment { task, execution, number, brief, brief_name } = *assignment;
    let program = match scanner.program(execution.invocation()) {
        Ok((program, digest)) if run.has_pinned(execution, digest) => program,
        _ => return Err(changed(&execution.command).into()),
    };
    reader.project.mask_secrets_of(&run.plan);
    let mut job = Job::worker(execution, program, reader.project.workspace.root(), task.deadline_ms);
    job.stdin = standard_input(scanner, task, execution, brief)?;

    let brief_file = lease.file(brief_name);
    fs::write(&brief_file, brief).doing("write", &brief_file)?;
    job.env.insert("NEXUS_RUN".into(), reader.id.to_string());
    job.env.insert("NEXUS_TASK".into(), task.id.to_string());
    job.env.insert("NEXUS_ATTEMPT".into(), number.to_string());
    job.env.insert("NEXUS_BRIEF".into(), brief_file.display().to_string());
    job.lease = Some(lease.clone());
    Ok(job)
}

/// Makes the job use this site, and binds its agent by the project's settings.
pub(super) fn place_job(reader: &RunReader, job: Job, execution: &Execution, site: &Site) -> Result<Job> {
    let workspace = &reader.project.workspace;
    let mut job = site.redirect(job)?;
    // These come last because they name both the tree and the project, whose files the agent can still read.
    job.add_project_settings(execution, &reader.folders(), &workspace.tree_directories())?;
    Ok(job)
}

fn changed(name: &str) -> Refusal {
    Refusal::Stale(Stale::Resources(vec![name.to_owned()]))
}

/// Agents get the brief and then the files. A command gets the brief only if it has no input.
fn standard_input(scanner: &Scanner, task: &Task, worker: &Execution, brief: &str) -> Result<Vec<u8>> {
    let is_agent = worker.adapter != Adapter::Command;
    let mut input = Vec::new();
    if is_agent || worker.input.is_none() {
        input.extend(brief.as_bytes());
    }
    for path in worker.packet() {
        let bytes = scanner.pinned_bytes(task, path).ok_or_else(|| changed(path.as_str()))?;
        if is_agent || !worker.instructions.is_empty() {
            input.extend(format!("\n--- {path} ---\n").as_bytes());
        }
        // An agent reads only UTF-8, while a command is promised the file's exact bytes.
        match json::decode(&bytes) {
            Some(text) if is_agent => input.extend(text.as_bytes()),
            _ => input.extend(&bytes),
        }
    }
    Ok(input)
}
