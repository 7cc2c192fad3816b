//! Work done in a private tree: publishing it, showing it, and applying it by hand.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::OpenRun;
use super::transact::Look;
use crate::error::{Error, Result};
use crate::ledger::{Liveness, Place, Record, Refusal, Run};
use crate::plan::{Adapter, Task, TaskId};
use crate::runner::{GuardHandle, Job, JobResult};
use crate::state::NewBlobs;
use crate::sys::TreeAccess;
use crate::workspace::{Depth, FileDiff, Launch, Overwrite, Published, Rescued, Scanner, Tree, Workspace};

const KEEP_IDLE_TREES: Duration = Duration::from_secs(7 * 24 * 3600);

/// Where a worker or a task's checks run.
pub(super) enum Site<'a> {
    Project(GuardHandle<'a>),
    Tree(Box<Tree<'a, GuardHandle<'a>>>),
}

impl Site<'_> {
    pub fn redirected(&self, mut job: Job) -> Result<Job> {
        if let Self::Tree(tree) = self {
            let Job { program, args, cwd, env, pass_env, stdin, adapter, .. } = &mut job;
            let prompt = if *adapter == Adapter::Command { None } else { Some(stdin) };
            tree.redirect(Launch { program, args, cwd, env, pass_env, prompt })?;
        }
        Ok(job)
    }

    pub fn run(&mut self, job: Job) -> JobResult {
        match self {
            Self::Project(guard) => guard.run(job),
            Self::Tree(tree) => tree.guard.run(job),
        }
    }

    pub fn scanner<'s>(&'s self, workspace: &'s Workspace) -> Scanner<'s> {
        match self {
            Self::Project(_) => workspace.scanner(),
            Self::Tree(tree) => tree.scanner(),
        }
    }
}

#[derive(serde::Serialize)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    pub ignored: usize,
}

impl<'a> OpenRun<'a> {
    /// Fails, saying why, where private trees cannot be had.
    pub fn try_isolation(&self) -> Result<()> {
        if self.project.runner.is_remote() {
            return Err(Error::unavailable("they do not apply with --via"));
        }
        self.project.workspace.require_tree_pool()
    }

    pub(super) fn enter(&self, access: &TreeAccess) -> Result<GuardHandle<'a>> {
        self.project.runner.tree_guard(access, &self.lease_folder())
    }

    /// Clears away work that `run` does not record, and says where it has put any that mattered.
    pub fn sweep_private_work(&self, run: Option<&Run>) {
        let recorded = run.map(attempt_ids).unwrap_or_default();
        for found in self.project.workspace.rescue_unrecorded(&self.id, &recorded) {
            match found {
                Ok(Rescued { task, folder }) => self.project.note(format_args!(
                    "Task {task} has private work that no ledger records. Its files are in {}",
                    folder.display()
                )),
                Err(error) => self.project.note(error),
            }
        }
        self.project.workspace.clear_idle_trees(KEEP_IDLE_TREES);
    }

    /// Whoever asks for the work of a run that is gone is told where it is.
    fn rescue_if_gone(&self) {
        if !self.project.store.exists(&self.id) {
            self.sweep_private_work(None);
        }
    }

    /// Finishes any publishing that a kill cut short, and says whose.
    pub(super) fn finish_publishing(&self) -> Result<Vec<TaskId>> {
        let run = self.load()?;
        let publishing =
            run.tasks.iter().filter(|record| record.attempts.last().is_some_and(|it| it.place == Place::Publishing));
        let tasks: Vec<_> = publishing.map(|record| record.id.clone()).collect();
        // Trouble with one task's files must not stop work on the others.
        Ok(tasks
            .into_iter()
            .filter(|task| self.publish(task).map_err(|error| self.project.note(error)).is_ok())
            .collect())
    }

    /// Does nothing unless the task's work has passed and waits to be published.
    pub fn publish(&self, task: &TaskId) -> Result<()> {
        let waiting = || {
            let (run, index) = self.load_task(task)?;
            let attempt =
                run.attempt(index).filter(|attempt| attempt.place == Place::Publishing).map(|attempt| attempt.id);
            Ok::<_, Error>(attempt.map(|attempt| (run, index, attempt)))
        };
        let Some((.., attempt)) = waiting()? else { return Ok(()) };
        let _turn = self.project.workspace.work(attempt).turn_to_publish()?;
        let Some((run, index, _)) = waiting()?.filter(|(.., still)| *still == attempt) else { return Ok(()) };
        let conflicts = self.project.activity.during(|| self.write_work(attempt, run.task(index), Overwrite::Never))?;
        let change = self.change(task).recording(NewBlobs::default());
        change.apply(|run, at| run.finish_publishing(at.task, conflicts.clone(), at.now)).map(drop)
    }

    /// Returns the paths that are in conflict.
    fn write_work(&self, attempt: Uuid, task: &Task, overwrite: Overwrite) -> Result<Vec<String>> {
        let work = self.project.workspace.work(attempt);
        match work.publish(&work.finish()?.within(|path| task.may_write(path)), overwrite)? {
            Published::Conflicts(conflicts) => Ok(conflicts.into_iter().map(|conflict| conflict.path).collect()),
            Published::Done { overwritten } => {
                for file in overwritten {
                    self.project.note(format_args!("The project's {} is kept as {}", file.path, file.kept.display()));
                }
                Ok(Vec::new())
            }
        }
    }

    pub fn diff(&self, task: &TaskId) -> Result<Diff> {
        self.rescue_if_gone();
        let (run, index) = self.load_task(task)?;
        let refuse = |refusal: Refusal| self.explain(refusal.into(), &run, index, None);
        let attempt = run.tasks[index].attempts.iter().rfind(|attempt| attempt.place != Place::InPlace);
        let attempt = attempt.ok_or_else(|| refuse(Refusal::NothingPrivate))?;
        if attempt.receipt().is_none() && self.liveness(&run, index) == Liveness::Alive {
            return Err(refuse(Refusal::Alive));
        }
        let work = self.project.workspace.work(attempt.id);
        let (files, ignored) = work.diff(&work.change()?.within(|path| run.task(index).may_write(path)))?;
        Ok(Diff { files, ignored })
    }

    pub fn apply(&self, task: &TaskId, force: bool) -> Result<Arc<Run>> {
        self.rescue_if_gone();
        self.finish_publishing()?;
        let prepare = |look: &mut Look| {
            let (run, index) = (look.run, look.task);
            let liveness = self.liveness(run, index);
            run.may_apply(index, liveness, look.observe(Depth::Cached, true)?)?;
            let lease = self.lease(task, Uuid::new_v4()).hold()?.ok_or(Refusal::Alive)?;
            let (watch, _) = self.new_watch(look)?;
            let attempt = run.attempt(index).ok_or(Refusal::NotStarted)?.id;
            let overwrite = if force { Overwrite::Conflicts } else { Overwrite::Never };
            match self.write_work(attempt, run.task(index), overwrite)? {
                conflicts if conflicts.is_empty() => Ok((liveness, watch, lease)),
                conflicts => Err(Refusal::Conflict(conflicts).into()),
            }
        };
        let applied = self.change(task).prepare_and_apply(prepare, |run, (liveness, watch, _), at| {
            run.apply(at.task, *liveness, at.situation(), at.now)?;
            run.keep_watch(watch.as_ref());
            Ok(())
        });
        Ok(applied?.0)
    }
}

pub(super) fn attempt_ids(run: &Run) -> Vec<Uuid> {
    every_record(run).flat_map(|record| &record.attempts).map(|attempt| attempt.id).collect()
}

/// The plan's tasks, and those that amendments removed.
pub(super) fn every_record(run: &Run) -> impl Iterator<Item = &Record> {
    run.tasks.iter().chain(run.amendments.iter().flat_map(|amendment| &amendment.removed)).map(|record| &**record)
}
