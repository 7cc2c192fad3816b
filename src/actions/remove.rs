//! `remove`: delete a run, its evidence and its private copies.

use super::private::{finish_publishing, sweep_private_work, work_ids};
use super::reader::RunReader;
use super::transaction::lock;
use crate::command::Command;
use crate::error::{Doing, Error, Result};
use crate::ledger::{Phase, Place, Record, Run, named};
use crate::state::Patience;
use crate::sys;

/// `discard` gives up work that never reached the project.
pub fn remove(reader: &RunReader, discard: bool) -> Result<()> {
    finish_publishing(reader)?;
    let run = reader.load()?;
    require_inactive(reader, &run)?;
    if !discard {
        require_published(reader, &run)?;
        require_no_only_copies(reader, &run)?;
        sweep_private_work(reader, Some(&run));
    }

    let writer = lock(reader, Patience::Usual)?;
    if reader.load()?.sequence != run.sequence {
        return Err(Error::unavailable(format!("Run {} changed just now.", run.id)).hint("Look at it, and try again."));
    }
    writer.remove(&run.id)?;
    reader.project.workspace.remove_work(&run.id, &work_ids(&run))?;
    sys::remove_tree(&reader.lease_folder()).doing("remove", reader.lease_folder())
}

fn require_inactive(reader: &RunReader, run: &Run) -> Result<()> {
    let active = (0..run.tasks.len()).filter(|&task| run.phase(task).is_some_and(Phase::is_active));
    let active: Vec<_> = active.map(|task| &run.task(task).id).collect();
    let why = if !active.is_empty() {
        format!("has active attempts: {}", named(&active))
    } else if reader.is_supervised()? {
        "is being run.".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::unavailable(format!("Run {} {why}", run.id)).next(reader.suggest(Command::Status(None))))
}

fn require_published(reader: &RunReader, run: &Run) -> Result<()> {
    let mut unpublished = Vec::new();
    for record in run.every_record() {
        if record.accepted_at.is_none() && holds_private_work(reader, record)? {
            unpublished.push(&record.id);
        }
    }
    let Some(&first) = unpublished.first() else { return Ok(()) };
    let apply = reader.suggest(Command::Apply { task: first.clone(), force: false });
    let discard = reader.project.command(format_args!("remove {} --discard", run.id));
    let message = format!("Run {} holds work that is not in the project: {}", run.id, named(&unpublished));
    Err(Error::unavailable(message).hint(format!("Keep it with {apply}, or give it up with {discard}")))
}

fn holds_private_work(reader: &RunReader, record: &Record) -> Result<bool> {
    // A private retry carries the work on, so only the last of such a series can hold any.
    for series in record.attempts.split(|attempt| attempt.place == Place::InPlace) {
        let Some(last) = series.last() else { continue };
        let work = reader.project.workspace.work(last.work_id());
        if !last.place.in_project() && work.exists() && !work.change()?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Publishing keeps the uncommitted bytes that it replaces, and they may be nowhere else.
fn require_no_only_copies(reader: &RunReader, run: &Run) -> Result<()> {
    let mut files = Vec::new();
    for work in reader.project.workspace.works_of(&run.id, &work_ids(run)) {
        files.extend(work.only_copies()?.iter().map(|file| format!("{} as {}", file.path, file.kept.display())));
    }
    if files.is_empty() {
        return Ok(());
    }
    let discard = reader.project.command(format_args!("remove {} --discard", run.id));
    let error = Error::unavailable(format!("Run {} holds the only copy of your {}", run.id, named(&files)));
    Err(error.hint(format!("Copy what you want to keep, and then use {discard}")))
}
