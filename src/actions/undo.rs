//! `undo`: take work out of the project again, and keep every edit that has been made since.

use std::sync::Arc;

use serde::Serialize;

use super::commit::take_turn;
use super::dependencies::set_up_project;
use super::history::{self, Landed};
use super::private::finish_publishing;
use super::reader::{RunReader, position};
use super::run_state::inspect_fully;
use super::status::status_of_run;
use super::transaction::change_run;
use crate::command::{Command, Suggestion, next_fields};
use crate::error::{Error, Result};
use crate::ledger::{Reads, Refusal, Run, Tick, named};
use crate::plan::{RunId, TaskId};
use crate::state::NewBlobs;
use crate::sys;
use crate::workspace::{Change, Published};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Undone {
    pub run_id: RunId,
    /// With those that were still waiting for the others, and now never can be done.
    pub tasks: Vec<TaskId>,
    pub files: Vec<String>,
    #[serde(flatten, serialize_with = "next_fields")]
    pub next: Option<Suggestion>,
}

/// Without a `task`, all of the run's work is taken out. After a kill, the same command finishes the job.
pub fn undo(reader: &RunReader, task: Option<&TaskId>) -> Result<Undone> {
    finish_publishing(reader)?;
    let _turn = take_turn(reader)?;
    let mut undone = Undone { run_id: reader.id.clone(), tasks: Vec::new(), files: Vec::new(), next: None };

    let run = reader.load()?;
    let unfinished = run.half_undone();
    if !unfinished.is_empty() {
        undo_tasks(reader, &run, &unfinished, &mut undone)?;
    }
    let run = reader.load()?;
    let wanted = match task {
        Some(task) => vec![position(&run.plan, task)?],
        None => (0..run.tasks.len()).collect(),
    };
    let tasks = run.tasks_to_undo(&wanted).map_err(|refusal| explain(reader, refusal))?;
    undo_tasks(reader, &run, &tasks, &mut undone)?;

    undone.files.sort();
    undone.files.dedup();
    undone.next = status_of_run(reader, &inspect_fully(reader)?, false).next;
    Ok(undone)
}

fn undo_tasks(reader: &RunReader, run: &Run, tasks: &[usize], undone: &mut Undone) -> Result<()> {
    let mut reads = Reads::of_plan(run);
    reads.records(run, tasks.iter().copied());
    undone.files.extend(take_out(reader, run, tasks, &mut reads)?);
    record(reader, &reads, |run| run.undo(tasks, sys::now()))?;
    undone.tasks.extend(tasks.iter().map(|&task| run.task(task).id.clone()));
    Ok(())
}

fn record(reader: &RunReader, reads: &Reads, transition: impl FnOnce(&mut Run)) -> Result<Arc<Run>> {
    let recorded = change_run(reader, reads, &NewBlobs::default(), |run, _| {
        transition(run);
        Ok(())
    })?;
    recorded.ok_or_else(|| {
        Error::unavailable(format!("Run {} changed just now.", reader.id)).hint("Give the same command again.")
    })
}

/// Gives the files that it has changed. It keeps `reads` up to date with its own changes to the run.
fn take_out(reader: &RunReader, run: &Run, tasks: &[usize], reads: &mut Reads) -> Result<Vec<String>> {
    let (mut going, staying): (Vec<_>, Vec<_>) = history::landed_since(reader, run, Tick::default())?
        .into_iter()
        .partition(|landed| tasks.iter().any(|&task| run.task(task).id == landed.task));
    for &task in tasks {
        going.extend(history::unjudged_work(reader, run, task)?);
        let id = &run.task(task).id;
        if run.attempt(task).is_some_and(|attempt| attempt.landing().is_some())
            && going.iter().all(|landed| landed.task != *id)
        {
            return Err(
                Error::unavailable(format!("The change of task {id} is not on record.")).hint("Take it out with git.")
            );
        }
    }
    let Some(last) = going.last() else { return Ok(Vec::new()) };

    let refuse = |paths: Vec<String>| {
        let later = staying.iter().filter(|landed| landed.tick > going[0].tick);
        let parties: Vec<_> =
            later.filter(|it| paths.iter().any(|path| it.change.files.contains_key(path))).map(|it| &it.task).collect();
        let hint = match parties.last() {
            Some(_) => {
                format!(
                    "They were changed since by {}. Undo that first, and any edits of yours to the same lines.",
                    named(&parties)
                )
            }
            None => "They have been edited since. Undo that, or take the work out of them by hand.".to_owned(),
        };
        Error::from(Refusal::CannotTakeOut(paths)).hint(hint)
    };
    let mut note_half_undone = |half_undone| -> Result<()> {
        let run = record(reader, reads, |run| run.set_half_undone(tasks, half_undone))?;
        *reads = Reads::of_plan(&run);
        reads.records(&run, tasks.iter().copied());
        Ok(())
    };

    let was_begun = tasks.iter().any(|&task| run.tasks[task].half_undone);
    let begun = if was_begun { last.work.begun_removal()? } else { None };
    let change = match begun.map_or_else(|| removal_of(&going), |begun| Ok(Ok(begun)))? {
        Ok(change) => change,
        Err(paths) => {
            if was_begun {
                note_half_undone(false)?;
            }
            return Err(refuse(paths));
        }
    };
    note_half_undone(true)?;
    if let Published::Conflicts(conflicts) = last.work.write_back(change.clone())? {
        note_half_undone(false)?;
        return Err(refuse(conflicts.into_iter().map(|conflict| conflict.path).collect()));
    }
    if let Err(error) = set_up_project(reader, &run.plan, &change) {
        reader.project.note(error);
    }
    let mut staged = reader.project.workspace.git().and_then(|git| git.staged().ok()).unwrap_or_default();
    staged.retain(|path| change.files.contains_key(path));
    if !staged.is_empty() {
        let staged = named(&staged);
        reader.project.note(format_args!(
            "What you have staged of {staged} is unchanged. If it has that work, git restore --staged -p takes it out."
        ));
    }
    Ok(change.files.into_iter().filter(|(_, file)| file.before != file.after).map(|(path, _)| path).collect())
}

/// The change that takes `going` out of the project, or else the files in which it cannot be told from later edits.
fn removal_of(going: &[Landed]) -> Result<Result<Change, Vec<String>>> {
    let change = match history::taking_out(going)? {
        Ok(change) => change,
        Err(paths) => return Ok(Err(paths)),
    };
    // A file that the work deleted and that someone has made afresh would be joined with the old one.
    let made_afresh = change.files.iter().filter(|&(path, file)| {
        let last_left = going.iter().rev().find_map(|landed| landed.change.files.get(path));
        last_left.is_some_and(|left| left.after.is_none()) && file.before.is_some() && file.before != file.after
    });
    let made_afresh: Vec<_> = made_afresh.map(|(path, _)| path.clone()).collect();
    Ok(if made_afresh.is_empty() { Ok(change) } else { Err(made_afresh) })
}

fn explain(reader: &RunReader, refusal: Refusal) -> Error {
    let next = match &refusal {
        Refusal::HasDependent(task) => Some(Command::Undo(task.clone())),
        Refusal::UndoesActive(task) => Some(Command::Status(Some(task.clone()))),
        _ => None,
    };
    Error::from(refusal).next(next.map(|command| reader.suggest(command)))
}
