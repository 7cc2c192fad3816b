//! Whether work throws away what a person had written and not yet committed.

use super::super::history;
use super::super::reader::RunReader;
use crate::command::Command;
use crate::error::Result;
use crate::ledger::{BackendKind, Place, Refusal, Run, Tick, named};
use crate::workspace::{Change, Discard};

/// What was seen, if the change `own` of this task does.
pub(super) fn discarded_edits(reader: &RunReader, run: &Run, task: usize, own: &Change) -> Result<Option<String>> {
    let workspace = &reader.project.workspace;
    let attempt = run.attempt(task).ok_or(Refusal::NotStarted)?;
    let (Some(git), Some(commit)) = (workspace.git(), &attempt.revision) else { return Ok(None) };
    let work = workspace.work(attempt.work_id());
    let mut discards = work.discards(own, commit)?;
    if discards.is_empty() {
        return Ok(None);
    }

    // Nothing is committed between tasks, so a file that an earlier one made is as much the project's as any other.
    let mut by_tasks = work.written_by_workers();
    let landed = history::landed_since(reader, run, Tick::default())?;
    let files = landed.iter().flat_map(|landed| landed.change.files.values());
    by_tasks.extend(files.filter_map(|file| Some(file.after?.entry.digest)));
    let is_sent_back = run.tasks[task].attempts.iter().any(|earlier| earlier.landed.is_some());
    // Going right back to the commit is another matter: that is what a reset does. Only a task may so undo its own work.
    discards
        .retain(|it| (it.is_reverted && !is_sent_back) || it.digest.is_none_or(|digest| !by_tasks.contains(&digest)));

    let paths: Vec<_> = discards.iter().map(|discard| &discard.path).collect();
    if paths.is_empty() {
        return Ok(None);
    }
    // In a claim of their own, a person may have made this edit. A line or two is taken for that, unless git was reset.
    let is_by_hand = attempt.backend.kind == BackendKind::Host && attempt.place == Place::InPlace;
    if is_by_hand && Discard::are_slight(&discards) && !git.was_reset_since(attempt.started_at.0 / 1000)? {
        return Ok(None);
    }
    let mut message = format!("The work throws away what was not yet committed in {}.", named(&paths));
    if attempt.place.in_project() {
        let undo = reader.suggest(Command::Undo(run.task(task).id.clone()));
        message.push_str(&format!(" To have it back, and the work taken out: {undo}"));
    }
    Ok(Some(message))
}
