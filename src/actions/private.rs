//! An attempt's recorded change: publishing it, applying it by hand, and tidying up after it.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::dependencies::{hold_trees_back, set_up_project};
use super::history::landed_change;
use super::lineage::Occasion;
use super::merging::{Merge, merge};
use super::reader::RunReader;
use super::transaction::{Preparation, SharedPaths, Transaction};
use crate::error::{Error, Result};
use crate::ledger::{Attempt, BackendKind, Phase, Place, Publication, Refusal, Run, named};
use crate::plan::TaskId;
use crate::runner::is_setting;
use crate::state::NewBlobs;
use crate::workspace::{Change, Overwrite, Published, Rescued, Work};

const KEEP_IDLE_TREES: Duration = Duration::from_secs(7 * 24 * 3600);

/// Fails, saying why, where private trees cannot be had.
pub fn can_use_trees(reader: &RunReader) -> Result<()> {
    if reader.project.runner.is_remote() {
        return Err(Error::unavailable("they do not apply with --via"));
    }
    reader.project.workspace.require_tree_pool()
}

/// The ids of every change that the run has recorded.
pub(super) fn work_ids(run: &Run) -> Vec<Uuid> {
    run.every_record().flat_map(|record| &record.attempts).map(Attempt::work_id).collect()
}

/// Clears away work that `run` does not record, and says where it has put any that mattered.
pub fn sweep_private_work(reader: &RunReader, run: Option<&Run>) {
    for error in rescue_unrecorded(reader, run) {
        reader.project.note(error);
    }
    reader.project.workspace.clear_idle_trees(KEEP_IDLE_TREES);
}

/// Gives an error for each piece of work that could not be written out.
pub(super) fn rescue_unrecorded(reader: &RunReader, run: Option<&Run>) -> Vec<Error> {
    let project = reader.project;
    let mut errors = Vec::new();
    for found in project.workspace.rescue_unrecorded(&reader.id, &run.map(work_ids).unwrap_or_default()) {
        match found {
            Ok(Rescued { task, folder }) => {
                let folder = folder.display();
                project.note(format_args!(
                    "Task {task} has private work that belongs to no run. Its files are in {folder}"
                ));
            }
            Err(error) => errors.push(error),
        }
    }
    errors
}

/// Whoever asks for the work of a run that is gone is told where it is.
pub fn rescue_if_gone(reader: &RunReader) {
    if !reader.project.store.exists(&reader.id) {
        sweep_private_work(reader, None);
    }
}

fn has_claimed_tree(attempt: &Attempt) -> bool {
    attempt.backend.kind == BackendKind::Host && attempt.place != Place::InPlace
}

/// Stores what a host has written in its tree so far, because the tree can be deleted at any time.
/// A run or task that cannot be loaded is for the caller's own action to report.
pub(super) fn save_claimed_work(reader: &RunReader, task: &TaskId) {
    let Ok((run, index)) = reader.load_task(task) else { return };
    let Some(attempt) = run.attempt(index) else { return };
    let work = reader.project.workspace.work(attempt.work_id());
    if has_claimed_tree(attempt)
        && work.is_open()
        && let Err(error) = work.change()
    {
        reader.project.note(format_args!("The change of task {task} could not be recorded. {error}"));
    }
}

/// What a host changed in its tree after it had handed in work that is now published.
pub(super) fn later_edits(reader: &RunReader, attempt: &Attempt) -> Result<Change> {
    if attempt.place != Place::Published {
        return Ok(Change::default());
    }
    reader.project.workspace.work(attempt.work_id()).later_edits()
}

/// Makes the change of an accepted task final, which also deletes a tree that a host had claimed for it.
/// The tree that the caller stands in is left for a later command.
pub(super) fn finish_work(reader: &RunReader, run: &Run, task: usize) {
    let Some(attempt) = run.attempt(task) else { return };
    let project = reader.project;
    let work = project.workspace.work(attempt.work_id());
    let stands_in_it = project.current_work() == Some(attempt.work_id());
    if !run.is_accepted(task) || stands_in_it || !work.exists() {
        return;
    }
    let id = &run.task(task).id;
    for earlier in
        run.tasks[task].attempts.iter().filter(|it| has_claimed_tree(it) && it.work_id() != attempt.work_id())
    {
        // The host stood in this tree when a conflict gave it another.
        if project.current_work() != Some(earlier.work_id()) {
            let _ = project.workspace.work(earlier.work_id()).finish();
        }
    }
    let had_tree = has_claimed_tree(attempt) && work.is_open();
    if let Err(error) = work.finish() {
        project.note(format_args!("The change of task {id} could not be recorded. {error}"));
    } else if had_tree && later_edits(reader, attempt).is_ok_and(|edits| !edits.is_empty()) {
        let diff = project.command(format_args!("diff {} {id}", run.id));
        project.note(format_args!(
            "The tree of task {id} was edited after its work was handed in. {diff} says where those edits are kept."
        ));
    }
}

/// Deletes the trees that hosts have left behind.
pub(super) fn finish_claimed_work(reader: &RunReader, run: &Run) {
    let was_claimed =
        |attempt: &Attempt| attempt.backend.kind == BackendKind::Host && attempt.place == Place::Published;
    for task in 0..run.tasks.len() {
        if run.attempt(task).is_some_and(was_claimed) {
            finish_work(reader, run, task);
        }
    }
}

/// Finishes any publishing that a kill cut short, and says whose.
pub(super) fn finish_publishing(reader: &RunReader) -> Result<Vec<TaskId>> {
    let run = reader.load()?;
    let mut finished = Vec::new();
    for (task, _) in run.under_way().filter(|(_, phase)| *phase == Phase::Publishing) {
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
    let Some(id) = work_to_publish(&run, index) else { return Ok(()) };
    let work = reader.project.workspace.work(id);
    let turn = work.turn_to_publish();

    // Another command may have published it while this one waited for its turn.
    let (run, index) = reader.load_task(task)?;
    if work_to_publish(&run, index) != Some(id) {
        return Ok(());
    }
    // Whatever stops it, the task must leave this phase, or nothing could move it on.
    let publication = match &turn {
        Err(error) => Publication::WriteFailed(error.to_string()),
        Ok(_) => {
            match write_landing(reader, &run, index, &work) {
                Ok(conflicts) if conflicts.is_empty() => Publication::Published,
                Ok(conflicts) => Publication::Conflict(conflicts),
                // The next command goes on from here, as it would after a kill.
                Err(error) if reader.project.runner.interrupted().is_some() => return Err(error),
                Err(error) => Publication::WriteFailed(error.to_string()),
            }
        }
    };
    Transaction::for_result(reader, task, NewBlobs::default())
        .apply(|run, context| run.finish_publishing(context.task, publication.clone()))?;
    Ok(())
}

/// Takes provisional work that has failed in the project out of it again. Doing this again finishes it after a kill.
pub(super) fn withdraw(reader: &RunReader, task: &TaskId) -> Result<()> {
    let (run, index) = reader.load_task(task)?;
    let attempt = run.attempt(index).ok_or(Refusal::NotStarted)?;
    let work = reader.project.workspace.work(attempt.work_id());
    let _turn = work.turn_to_publish()?;
    // Another command may have done it while this one waited for its turn.
    let (current, position) = reader.load_task(task)?;
    if !current.attempt(position).is_some_and(|current| current.id == attempt.id && current.must_be_withdrawn()) {
        return Ok(());
    }
    let change = landed_change(&work, run.task(index), attempt)?;
    let taken_out = matches!(work.unpublish(&change)?, Published::Done { .. });
    if taken_out && let Err(error) = set_up_project(reader, &run.plan, &change) {
        reader.project.note(error);
    }
    Transaction::for_result(reader, task, NewBlobs::default())
        .apply(|run, context| run.withdraw(context.task, taken_out))?;
    Ok(())
}

fn work_to_publish(run: &Run, task: usize) -> Option<Uuid> {
    let attempt = run.attempt(task)?;
    if attempt.phase() == Phase::Publishing { Some(attempt.work_id()) } else { None }
}

fn write_landing(reader: &RunReader, run: &Run, index: usize, work: &Work) -> Result<Vec<String>> {
    let attempt = run.attempt(index).ok_or(Refusal::NotStarted)?;
    write(reader, run, work, &landed_change(work, run.task(index), attempt)?, Overwrite::Never)
}

/// Writes `change` into the project, and then sees to its dependencies. Gives the paths that are in conflict.
fn write(reader: &RunReader, run: &Run, work: &Work, change: &Change, overwrite: Overwrite) -> Result<Vec<String>> {
    if reader.project.serves_assistant {
        refuse_agent_settings(change)?;
    }
    let _no_trees = hold_trees_back(reader, &run.plan, change)?;
    match work.publish(change, overwrite)? {
        Published::Conflicts(conflicts) => Ok(conflicts.into_iter().map(|conflict| conflict.path).collect()),
        Published::Done { overwritten } => {
            for file in overwritten {
                reader.project.note(format_args!("The project's {} is kept as {}", file.path, file.kept.display()));
            }
            set_up_project(reader, &run.plan, change)?;
            Ok(Vec::new())
        }
    }
}

/// An assistant's sandbox keeps it from these files, and the MCP server must not be its way around that.
fn refuse_agent_settings(change: &Change) -> Result<()> {
    let settings: Vec<_> = change.files.keys().filter(|path| is_setting(path.as_ref())).collect();
    if settings.is_empty() {
        return Ok(());
    }
    Err(Error::unavailable(format!(
        "The MCP server does not write agents' settings ({}). Take those out, or have a person read the diff and use a shell.",
        named(&settings)
    )))
}

pub fn apply(reader: &RunReader, task: &TaskId, force: bool) -> Result<Arc<Run>> {
    rescue_if_gone(reader);
    finish_publishing(reader)?;
    let overwrite = if force { Overwrite::Conflicts } else { Overwrite::Never };
    let prepare = |preparation: &mut Preparation| {
        let Preparation { run, task: index, .. } = *preparation;
        let liveness = reader.liveness(run, index);
        run.may_apply(index, liveness, preparation.observe(Occasion::Routine, SharedPaths::Taking)?)?;
        let lease = reader.lease(task, Uuid::new_v4()).hold()?.ok_or(Refusal::Alive)?;
        let watch = preparation.new_watch()?;

        let work = reader.project.workspace.work(run.attempt(index).ok_or(Refusal::NotStarted)?.work_id());
        let planned = run.task(index);
        let own = work.change()?.within(|path| planned.may_write(path));
        let start = work.earlier_landing(&own)?.unwrap_or_else(|| own.clone());
        let Merge { mut change, conflicts } = merge(&work, planned, run.plan.setup.as_ref(), &start, &[])?;
        if !conflicts.is_empty() && !force {
            return Err(Refusal::Conflict(conflicts).into());
        }
        if !conflicts.is_empty() {
            // Whatever did not merge arrives as the worker left it.
            let unmerged = start.files.iter().filter(|(path, _)| !change.files.contains_key(*path));
            change.files.extend(Vec::from_iter(unmerged.map(|(path, file)| (path.clone(), *file))));
        }
        work.choose_landing(&own, &change, run.attempt(index).is_some_and(Attempt::passed_before))?;
        let conflicts = write(reader, run, &work, &change, overwrite)?;
        if !conflicts.is_empty() {
            return Err(Refusal::Conflict(conflicts).into());
        }
        work.finish()?;
        // All that the tree had is now handed in, so none of it counts as a later edit.
        work.submit()?;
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
