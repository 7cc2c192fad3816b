//! `remove`: delete a run, its evidence and its private copies.

use std::cell::OnceCell;

use super::history::not_redone;
use super::private::{finish_publishing, rescue_unrecorded, work_ids};
use super::reader::RunReader;
use super::transaction::lock;
use crate::command::Command;
use crate::error::{Doing, Error, Result};
use crate::ledger::{Attempt, Phase, Place, Record, Run, named};
use crate::state::Patience;
use crate::sys;
use crate::workspace::{Change, Work};

/// `discard` gives up work that never reached the project.
pub fn remove(reader: &RunReader, discard: bool) -> Result<()> {
    finish_publishing(reader)?;
    let run = reader.load()?;
    require_inactive(reader, &run)?;
    if !discard {
        require_nothing_lost(reader, &run)?;
    }

    let writer = lock(reader, Patience::Usual)?;
    if reader.load()?.sequence != run.sequence {
        return Err(Error::unavailable(format!("Run {} changed just now.", run.id)).hint("Look at it, and try again."));
    }
    writer.remove(&run.id)?;
    reader.project.workspace.remove_work(&run.id, &work_ids(&run))?;
    sys::remove_tree(&reader.lease_folder()).doing("remove", reader.lease_folder())
}

/// Frees the space that a closed run's changes take, unless they hold the only copy of something.
pub(super) fn free_work(reader: &RunReader, run: &Run) -> Result<()> {
    require_nothing_lost(reader, run)?;
    reader.project.workspace.discard_work(&run.id, &work_ids(run))
}

/// A closed run starts no more programs, so their briefs, logs and locks can go. Whatever cannot goes with the run.
/// Only files are removed. The folder beside them has what reports need in order to mask secrets.
pub(super) fn clear_leases(reader: &RunReader) {
    let in_use = reader.supervisor_lock();
    for entry in std::fs::read_dir(reader.lease_folder()).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_file()) && path != in_use {
            let _ = sys::remove_file(&path);
        }
    }
}

fn require_nothing_lost(reader: &RunReader, run: &Run) -> Result<()> {
    require_published(reader, run)?;
    require_no_only_copies(reader, run)?;
    require_no_leftovers(reader, run)?;
    require_rescued(reader, run)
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
    let by_workers = OnceCell::new();
    for work in reader.project.workspace.works_of(&run.id, &work_ids(run)) {
        files.extend(work.only_copies(&by_workers)?);
    }
    if files.is_empty() {
        return Ok(());
    }
    let error = Error::unavailable(format!("Run {} holds the only copy of your {}", run.id, named(&files)));
    Err(error.hint(copy_then_discard(reader)))
}

/// Even an accepted task may have written files that never reached the project.
fn require_no_leftovers(reader: &RunReader, run: &Run) -> Result<()> {
    let mut files = Vec::new();
    for record in run.every_record() {
        for (work, change) in not_redone(reader, &record.attempts, &[])? {
            files.extend(work.kept_files(&work.missing_from_project(&change)));
        }
        for (number, attempt) in record.attempts.iter().enumerate() {
            let next = record.attempts.get(number + 1);
            let work = reader.project.workspace.work(attempt.work_id());
            let goes_on_in_same_tree = next.is_some_and(|next| next.work_id() == attempt.work_id());
            if attempt.place == Place::InPlace || goes_on_in_same_tree || !work.exists() {
                continue;
            }
            let mut outside = work.edits_outside()?;
            if let Some(task) = run.plan.graph().index_of(&record.id) {
                // An amendment may have granted some of them since.
                outside = outside.outside(|path| run.task(task).may_write(path));
            }
            let mut leftovers = unpublished_at_end(&work, attempt, next)?;
            leftovers.files.extend(outside.files);
            files.extend(work.kept_files(&work.missing_from_project(&leftovers)));
        }
    }
    if files.is_empty() {
        return Ok(());
    }
    let error =
        Error::unavailable(format!("Run {} holds edits that never reached the project: {}", run.id, named(&files)));
    Err(error.hint(copy_then_discard(reader)))
}

/// What a private attempt neither published nor passed on to the `next` one.
fn unpublished_at_end(work: &Work, attempt: &Attempt, next: Option<&Attempt>) -> Result<Change> {
    if next.is_some_and(|next| next.place != Place::InPlace) {
        // A conflict gives a host a new tree, and it may go on editing the old one by mistake.
        if attempt.conflict.is_some() { work.later_edits() } else { Ok(Change::default()) }
    } else if attempt.place.in_project() {
        work.later_edits()
    } else {
        work.change()
    }
}

/// Work that an earlier run of this name left behind goes with this one, so it must be written out first.
fn require_rescued(reader: &RunReader, run: &Run) -> Result<()> {
    let Some(error) = rescue_unrecorded(reader, Some(run)).into_iter().next() else { return Ok(()) };
    let discard = reader.project.command(format_args!("remove {} --discard", run.id));
    Err(error.hint(format!("Work that belongs to no run could not be rescued. Give it up with {discard}")))
}

fn copy_then_discard(reader: &RunReader) -> String {
    let discard = reader.project.command(format_args!("remove {} --discard", reader.id));
    format!("Copy what you want to keep, and then use {discard}")
}
