//! Private work: publishing it, showing it, and applying it by hand.

use std::collections::HashSet;
use std::sync::Arc;

use uuid::Uuid;

use super::reader::RunReader;
use super::transaction::{Preparation, SharedPaths, Transaction};
use crate::error::{Error, Result};
use crate::ledger::{Liveness, Phase, Place, Publication, Refusal, Run};
use crate::plan::{TaskId, enclosing};
use crate::state::NewBlobs;
use crate::workspace::{Depth, FileDiff, Work};

#[derive(serde::Serialize)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    pub ignored: usize,
}

/// Fails, saying why, where private views cannot be had. The only sure test is to make one.
pub fn try_isolation(reader: &RunReader) -> Result<()> {
    let project = reader.project;
    if project.runner.is_remote() {
        return Err(Error::unavailable("they do not apply with --via"));
    }
    project.workspace.require_no_inner_mounts()?;
    let trial = project.workspace.work(&reader.id, Uuid::new_v4());
    let entered =
        trial.lay_out_trial().and_then(|view| project.runner.private_guard(view, &reader.lease_folder()).map(drop));
    trial.discard();
    entered
}

/// Clears away views that `run` does not record, and says where it has put any work that they held.
/// Only `nexus run` makes views, so none but the caller may be at work on this run.
pub fn sweep_private_work(reader: &RunReader, run: Option<&Run>) {
    let project = reader.project;
    let attempts = run.into_iter().flat_map(Run::every_record).flat_map(|record| &record.attempts);
    let recorded: HashSet<_> = attempts.map(|attempt| attempt.id).collect();
    for found in project.workspace.sweep_private_work(&reader.id, |attempt| recorded.contains(&attempt)) {
        match found {
            Ok((task, folder)) => {
                let folder = folder.display();
                project.note(format_args!(
                    "Task {task} has private work that no ledger records. Its files are in {folder}"
                ));
            }
            Err(error) => project.note(error),
        }
    }
}

/// Whoever asks for the work of a run that is gone is told where it is.
fn rescue_if_gone(reader: &RunReader) {
    if !reader.project.store.exists(&reader.id) {
        sweep_private_work(reader, None);
    }
}

/// Finishes any publishing that a kill cut short, and says whose.
pub(super) fn finish_publishing(reader: &RunReader) -> Result<Vec<TaskId>> {
    let run = reader.load()?;
    let mut finished = Vec::new();
    for task in (0..run.tasks.len()).filter(|&task| run.phase(task) == Some(Phase::Publishing)) {
        let id = &run.task(task).id;
        match publish(reader, id) {
            Ok(()) => finished.push(id.clone()),
            // Trouble with one task's files must not stop work on the others.
            Err(error) => reader.project.note(error),
        }
    }
    Ok(finished)
}

/// Does nothing unless the task's work has passed and waits to be published.
pub(super) fn publish(reader: &RunReader, task: &TaskId) -> Result<()> {
    let (run, index) = reader.load_task(task)?;
    let Some(attempt) = publishing_attempt(&run, index) else { return Ok(()) };
    let work = reader.project.workspace.work(&reader.id, attempt);
    let turn = work.turn_to_publish();

    // Another command may have published it while this one waited for its turn.
    let (run, index) = reader.load_task(task)?;
    if publishing_attempt(&run, index) != Some(attempt) {
        return Ok(());
    }
    // Whatever stops it, the task must leave this phase, or nothing could move it on.
    let publication = match &turn {
        Err(error) => Publication::WriteFailed(error.to_string()),
        Ok(_) => match work.publish(run.task(index), false) {
            Ok(conflicts) if conflicts.is_empty() => Publication::Published,
            Ok(conflicts) => Publication::Conflict(conflicts),
            Err(error) => Publication::WriteFailed(error.to_string()),
        },
    };
    Transaction::for_result(reader, task, NewBlobs::default())
        .apply(|run, context| run.finish_publishing(context.task, publication.clone()))?;
    Ok(())
}

fn publishing_attempt(run: &Run, task: usize) -> Option<Uuid> {
    let attempt = run.attempt(task)?;
    if attempt.phase() == Phase::Publishing { Some(attempt.id) } else { None }
}

pub fn diff(reader: &RunReader, task: &TaskId) -> Result<Diff> {
    rescue_if_gone(reader);
    let (run, index) = reader.load_task(task)?;
    let Some(attempt) = run.tasks[index].attempts.iter().rfind(|attempt| attempt.place != Place::InPlace) else {
        return Err(reader.refuse(Refusal::NothingPrivate, &run, index));
    };
    if attempt.receipt().is_none() && reader.liveness(&run, index) == Liveness::Alive {
        return Err(reader.refuse(Refusal::Alive, &run, index));
    }
    let (files, ignored) = reader.project.workspace.work(&reader.id, attempt.id).diff(run.task(index))?;
    Ok(Diff { files, ignored })
}

pub fn apply(reader: &RunReader, task: &TaskId, force: bool) -> Result<Arc<Run>> {
    rescue_if_gone(reader);
    finish_publishing(reader)?;
    let prepare = |preparation: &mut Preparation| {
        let Preparation { run, task: index, .. } = *preparation;
        let liveness = reader.liveness(run, index);
        run.may_apply(index, liveness, preparation.observe(Depth::Cached, SharedPaths::Taking)?)?;
        let lease = reader.lease(task, Uuid::new_v4()).hold()?.ok_or(Refusal::Alive)?;
        let watch = preparation.new_watch()?;

        let attempt = run.attempt(index).ok_or(Refusal::NotStarted)?;
        let work = reader.project.workspace.work(&reader.id, attempt.id);
        let overruled = if force { work.conflicts(run.task(index))? } else { Vec::new() };
        let conflicts = work.publish(run.task(index), force)?;
        say_where_kept(reader, &work, &overruled);
        if !conflicts.is_empty() {
            return Err(Refusal::Conflict(conflicts).into());
        }
        Ok((liveness, watch, lease))
    };
    let (run, _) =
        Transaction::new(reader, task).prepare_and_apply(prepare, |run, (liveness, watch, _), context| {
            run.apply(context.task, *liveness, context.situation(), context.now)?;
            run.keep_watch(watch.as_ref());
            Ok(())
        })?;
    Ok(run)
}

/// Names the copies of the files that stood at, above or below the paths that were `overruled`.
fn say_where_kept(reader: &RunReader, work: &Work, overruled: &[String]) {
    let at: HashSet<_> = overruled.iter().map(String::as_str).collect();
    let above: HashSet<_> = overruled.iter().flat_map(|path| enclosing(path)).collect();
    for (path, kept) in work.replaced_files() {
        if above.contains(path.as_str()) || enclosing(&path).any(|folder| at.contains(folder)) {
            reader.project.note(format_args!("The project's {path} is kept as {}", kept.display()));
        }
    }
}
