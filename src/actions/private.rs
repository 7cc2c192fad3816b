//! Work done in a private view: publishing it, showing it, and applying it by hand.

use std::collections::HashSet;
use std::sync::Arc;

use uuid::Uuid;

use super::OpenRun;
use super::transact::Look;
use crate::error::{Error, Result};
use crate::ledger::{Liveness, Place, Record, Refusal, Run};
use crate::plan::{TaskId, enclosing};
use crate::state::NewBlobs;
use crate::workspace::{Depth, FileDiff, Work};

#[derive(serde::Serialize)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    pub ignored: usize,
}

impl OpenRun<'_> {
    /// Fails, saying why, where private views cannot be had. The only sure test is to make one.
    pub fn try_isolation(&self) -> Result<()> {
        if self.project.runner.is_remote() {
            return Err(Error::unavailable("they do not apply with --via"));
        }
        self.project.workspace.require_no_inner_mounts()?;
        let trial = self.project.workspace.work(&self.id, Uuid::new_v4());
        let entered = trial
            .lay_out_trial()
            .and_then(|view| self.project.runner.private_guard(view, &self.lease_folder()).map(drop));
        trial.discard();
        entered
    }

    /// Clears away views that `run` does not record, and says where it has put any work that they held.
    /// Only `run` makes views, so none must be at work on this run but the caller.
    pub fn sweep_private_work(&self, run: Option<&Run>) {
        let recorded: HashSet<_> =
            run.into_iter().flat_map(every_record).flat_map(|record| &record.attempts).map(|it| it.id).collect();
        for found in self.project.workspace.sweep_private_work(&self.id, |attempt| recorded.contains(&attempt)) {
            match found {
                Ok((task, folder)) => self.project.note(format_args!(
                    "Task {task} has private work that no ledger records. Its files are in {}",
                    folder.display()
                )),
                Err(error) => self.project.note(error),
            }
        }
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
        let work = self.project.workspace.work(&self.id, attempt);
        let turn = work.turn_to_publish();
        let Some((run, index, _)) = waiting()?.filter(|(.., still)| *still == attempt) else { return Ok(()) };
        let published = match &turn {
            Ok(_) => self.project.activity.during(|| work.publish(run.task(index), false)),
            Err(error) => Err(Error::unavailable(error)),
        };
        // Whatever stops it, the task must leave this state, or nothing could move it on.
        let conflicts = published.unwrap_or_else(|error| vec![format!("({error})")]);
        let change = self.change(task).recording(NewBlobs::default());
        change.apply(|run, at| run.finish_publishing(at.task, conflicts.clone(), at.now)).map(drop)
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
        let (files, ignored) = self.project.workspace.work(&self.id, attempt.id).diff(run.task(index))?;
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
            let work = self.project.workspace.work(&self.id, run.attempt(index).ok_or(Refusal::NotStarted)?.id);
            let overruled = if force { work.conflicts(run.task(index))? } else { Vec::new() };
            let conflicts = work.publish(run.task(index), force)?;
            self.say_where_kept(&work, &overruled);
            match conflicts {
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

    /// For the files that stood at, above or below the paths that were `overruled`.
    fn say_where_kept(&self, work: &Work, overruled: &[String]) {
        let at: HashSet<_> = overruled.iter().map(String::as_str).collect();
        let above: HashSet<_> = overruled.iter().flat_map(|path| enclosing(path)).collect();
        for (path, kept) in work.replaced_files() {
            if above.contains(path.as_str()) || enclosing(&path).any(|folder| at.contains(folder)) {
                self.project.note(format_args!("The project's {path} is kept as {}", kept.display()));
            }
        }
    }
}

/// The plan's tasks, and those that amendments removed.
pub(super) fn every_record(run: &Run) -> impl Iterator<Item = &Record> {
    run.tasks.iter().chain(run.amendments.iter().flat_map(|amendment| &amendment.removed)).map(|record| &**record)
}
