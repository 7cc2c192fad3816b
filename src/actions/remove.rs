//! `remove`: delete a run, its evidence and its private copies.

use super::private::{finish_publishing, sweep_private_work};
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
        sweep_private_work(reader, Some(&run));
    }

    let writer = lock(reader, Patience::Usual)?;
    if reader.load()?.sequence != run.sequence {
        return Err(Error::unavailable(format!("Run {} changed just now.", run.id)).hint("Look at it, and try again."));
    }
    writer.remove(&run.id)?;
    reader.project.workspace.remove_private_work(&run.id)?;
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
        if let Some(last) = series.last()
            && !last.place.in_project()
            && reader.project.workspace.work(&reader.id, last.id).matters()?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
