//! `launch`: open an attempt, run its worker to the end, and file the receipt.

use std::fs;
use std::sync::Arc;

use uuid::Uuid;

use super::OpenRun;
use super::open::{Opener, ReadyToOpen};
use super::private::Site;
use super::transact::Look;
use crate::error::{Doing, Result};
use crate::ledger::{Backend, BackendKind, Blob, Outcome, Receipt, Refusal, Run, Stale};
use crate::plan::{self, Adapter, Digest, Task, TaskId, json};
use crate::runner::{HeldLease, Job, JobResult, RunFolders};
use crate::state::NewBlobs;
use crate::workspace::{Depth, NewAttempt, Scanner};

#[derive(Clone, Copy, Default)]
pub struct LaunchOptions {
    pub retry: bool,
    /// Run the worker in a private view.
    pub isolate: bool,
    /// Collect the receipt in the commit that files it.
    pub collect: bool,
}

struct ReadyToLaunch<'a> {
    ready: ReadyToOpen,
    task: Task,
    job: Job,
    // The room goes before the lease, so that its view is gone when someone else may touch the work.
    room: Site<'a>,
    lease: HeldLease,
}

impl<'a> OpenRun<'a> {
    /// `opened` is called once the attempt is on record, before the worker starts.
    pub fn launch(&self, task: &TaskId, options: LaunchOptions, opened: impl FnOnce(&Run)) -> Result<Arc<Run>> {
        self.finish_publishing()?;
        let owner = self.project.owner();
        let backend = Backend {
            kind: BackendKind::Process,
            id: Uuid::new_v4().to_string(),
            session_id: Uuid::new_v4().to_string(),
            hostname: Some(owner.hostname.clone()),
            owner_pid: Some(owner.pid),
        };
        let opener =
            Opener { id: Uuid::new_v4(), backend, owner: Some(owner), retry: options.retry, private: options.isolate };
        let work = self.project.workspace.work(opener.id);
        let prepare = |look: &mut Look| self.prepare_launch(look, &opener);
        let launched =
            self.change(task).prepare_and_apply(prepare, |run, launch, moment| launch.ready.open(run, moment));
        let (run, ReadyToLaunch { task, job, mut room, lease, .. }) = launched.inspect_err(|error| {
            if error.refusal().is_some() {
                let _ = work.discard();
            }
        })?;
        opened(&run);

        let (input_sha256, variables) = (Digest::of(&job.stdin), job.variables());
        let JobResult { mut ending, agent } =
            if options.isolate { room.run(job) } else { self.project.activity.during(|| room.run(job)) };
        let blocked_exit_codes = task.execution.as_ref().map_or(&[][..], |worker| &worker.blocked_exit_codes);
        let outcome = Receipt::outcome_of(&ending, agent.as_ref(), blocked_exit_codes);
        let mut keep = NewBlobs::default();
        keep.output(&mut ending);
        // Nothing that goes wrong from here on may cost us the receipt.
        let scope = room.scanner(&self.project.workspace).scope(&task, Depth::Cached);
        let result = self.unless_noted(scope).map_or(Blob::default(), |scope| keep.text(scope.listing.0));
        drop(room);
        let mut outside = Vec::new();
        if options.isolate
            && ending.proved_stopped
            && let Some(change) = self.unless_noted(work.finish())
        {
            outside.extend(change.outside(|path| task.may_write(path)).files.into_keys());
            outside.extend(change.unrecorded);
        }
        let dropped = keep.lines(&outside);
        let receipt = Receipt {
            outcome,
            ending,
            input_sha256,
            variables,
            result,
            agent,
            dropped,
            dropped_ignored: 0,
            original: false,
        };

        let filed = self.change(&task.id).recording(keep).apply(|run, at| {
            run.file_receipt(at.task, opener.id, receipt.clone())?;
            match run.attempt(at.task).filter(|attempt| options.collect && attempt.execution == Outcome::Running) {
                Some(attempt) => run.collect(at.task, &attempt.identity(), None, at.now),
                None => Ok(()),
            }
        });
        drop(lease);
        filed
    }

    fn unless_noted<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.project.note(error)).ok()
    }

    fn prepare_launch(&self, look: &mut Look, opener: &Opener) -> Result<ReadyToLaunch<'a>> {
        let ready = self.prepare_opening(look, opener)?;
        let (run, task, workspace) = (look.run, look.run.task(look.task), &self.project.workspace);
        let worker = task.execution.as_ref().ok_or(Refusal::NeedsHost)?;
        let pinned =
            look.scanner.program(worker.invocation()).ok().filter(|(_, digest)| *digest == worker.command_hash);
        let (program, _) = pinned.ok_or_else(|| changed(&worker.command))?;
        let number = run.tasks[look.task].attempts.len() + 1;
        let brief = self.brief(run, look.task, number, opener.private);
        self.project.runner.mask_secrets_of(&run.plan);
        let mut job = Job::worker(worker, program, workspace.root(), task.deadline_ms);
        job.add_project_settings(worker, RunFolders { project: workspace.root(), leases: &self.lease_folder() })?;
        job.stdin = standard_input(&look.scanner, task, worker, &brief)?;

        let lease = self.lease(&task.id, opener.id).hold()?.ok_or(Refusal::Alive)?;
        let brief_file = lease.lease.file("brief");
        fs::write(&brief_file, &brief).doing("write", &brief_file)?;
        let context = [
            ("NEXUS_RUN", self.id.to_string()),
            ("NEXUS_TASK", task.id.to_string()),
            ("NEXUS_ATTEMPT", number.to_string()),
            ("NEXUS_BRIEF", brief_file.display().to_string()),
        ];
        job.env.extend(context.map(|(name, value)| (name.to_owned(), value)));
        job.lease = Some(lease.lease.clone());

        let room = if opener.private {
            let earlier = run.attempt(look.task).filter(|attempt| !attempt.place.in_project());
            let earlier = earlier.map(|attempt| workspace.work(attempt.id)).filter(|work| work.exists());
            let in_scope = |path: &str| task.scope.iter().any(|scope| scope.covers(path));
            let earlier = earlier.map(|work| work.finish()).transpose()?.map(|change| change.within(in_scope));
            let new = NewAttempt { run: &self.id, task, id: opener.id, earlier: earlier.as_ref() };
            Site::Tree(Box::new(
                workspace.worker_tree(&new, self.project.runner.confinement(), |access| self.enter(access))?,
            ))
        } else {
            Site::Project(self.project.runner.guard()?)
        };
        let job = room.redirected(job)?;
        Ok(ReadyToLaunch { ready, task: task.clone(), job, room, lease })
    }
}

fn changed(name: &str) -> Refusal {
    Refusal::Stale(Stale::Resources(vec![name.to_owned()]))
}

/// Agents get the brief and then the files. A command gets the brief only if it has no input.
fn standard_input(scanner: &Scanner, task: &Task, worker: &plan::Execution, brief: &str) -> Result<Vec<u8>> {
    let is_agent = worker.adapter != Adapter::Command;
    let mut packet = Vec::from(if is_agent || worker.input.is_none() { brief } else { "" });
    for path in worker.packet() {
        let bytes = scanner.pinned_bytes(task, path).ok_or_else(|| changed(path.as_str()))?;
        if is_agent || !worker.instructions.is_empty() {
            packet.extend(format!("\n--- {path} ---\n").as_bytes());
        }
        match json::decode(&bytes).filter(|_| is_agent) {
            Some(text) => packet.extend(text.as_bytes()),
            None => packet.extend(&bytes),
        }
    }
    Ok(packet)
}
