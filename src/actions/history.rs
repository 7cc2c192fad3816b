//! The changes that a run's tasks have made to the project, in order, and the project as it would be without some.

use std::collections::BTreeSet;

use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Attempt, Place, Run, Tick};
use crate::plan::{Task, TaskId, enclosing};
use crate::workspace::{Change, Work};

/// One attempt's work, as it arrived in the project.
pub(super) struct Landed<'a> {
    pub task: TaskId,
    pub tick: Tick,
    pub change: Change,
    pub work: Work<'a>,
}

/// The work that arrived after `since`, oldest first. Work whose change was not recorded is left out.
pub(super) fn landed_since<'a>(reader: &RunReader<'a>, run: &Run, since: Tick) -> Result<Vec<Landed<'a>>> {
    let mut all = Vec::new();
    for task in 0..run.tasks.len() {
        all.extend(landed_by(reader, run, task, since)?);
    }
    all.sort_by_key(|landed| landed.tick);
    Ok(all)
}

/// The same, for one task.
pub(super) fn landed_by<'a>(reader: &RunReader<'a>, run: &Run, index: usize, since: Tick) -> Result<Vec<Landed<'a>>> {
    let task = run.task(index);
    let attempts = &run.tasks[index].attempts;
    let mut all = Vec::new();
    for (number, attempt) in attempts.iter().enumerate() {
        let Some(tick) = attempt.landed.filter(|&tick| tick > since) else { continue };
        let work = reader.project.workspace.work(attempt.work_id());
        let is_continued = attempts[number + 1..].iter().any(|later| later.work_id() == attempt.work_id());
        if work.exists() && !is_continued {
            all.push(Landed { task: task.id.clone(), tick, change: landed_change(&work, task, attempt)?, work });
        }
    }
    Ok(all)
}

/// What a task has written in the project that has never passed its checks.
pub(super) fn unjudged_work<'a>(reader: &RunReader<'a>, run: &Run, task: usize) -> Result<Option<Landed<'a>>> {
    let Some(attempt) = run.attempt(task).filter(|it| it.place == Place::InPlace && it.landed.is_none()) else {
        return Ok(None);
    };
    let work = reader.project.workspace.work(attempt.work_id());
    if !work.exists() {
        return Ok(None);
    }
    let change = landed_change(&work, run.task(task), attempt)?;
    Ok(Some(Landed { task: run.task(task).id.clone(), tick: run.clock, change, work }))
}

/// What the attempt's work did, or is to do, to the project.
pub(super) fn landed_change(work: &Work, task: &Task, attempt: &Attempt) -> Result<Change> {
    if attempt.place == Place::InPlace {
        return Ok(work.change()?.within(|path| task.may_write(path)));
    }
    work.landing(work.submitted()?.within(|path| task.may_write(path)))
}

/// The change that takes `landed` out of the project and keeps every other edit. Where the two cannot be separated, it gives those files instead.
pub(super) fn taking_out(landed: &[Landed]) -> Result<Result<Change, Vec<String>>> {
    let mut so_far = Change::default();
    for Landed { work, change, .. } in landed.iter().rev() {
        let merged = work.merge(&change.reversed(), std::slice::from_ref(&so_far), &|_| true)?;
        if !merged.conflicts.is_empty() {
            return Ok(Err(merged.conflicts.into_iter().map(|conflict| conflict.path).collect()));
        }
        so_far = so_far.followed_by(&merged.change);
    }
    Ok(Ok(so_far))
}

/// The changes that could not be carried from one of `attempts` to the next, and that no later one has made again.
/// `unmerged` has the files that could not be carried on from the last of them.
pub(super) fn not_redone<'a>(
    reader: &RunReader<'a>,
    attempts: &[Attempt],
    unmerged: &[String],
) -> Result<Vec<(Work<'a>, Change)>> {
    let mut found = Vec::new();
    if unmerged.is_empty() && attempts.iter().all(|attempt| reader.lines(&attempt.unmerged).is_empty()) {
        return Ok(found);
    }
    let mut unmerged = BTreeSet::from_iter(unmerged.iter().cloned());
    let mut redone = BTreeSet::new();
    for attempt in attempts.iter().rev() {
        let work = reader.project.workspace.work(attempt.work_id());
        if work.exists() {
            let change = work.change()?;
            let is_missing = |path: &str| !redone.contains(path) && enclosing(path).any(|it| unmerged.contains(it));
            let missing = change.within(is_missing);
            redone.extend(change.files.into_keys());
            found.push((work, missing));
        }
        // Work that reached the project has had the last word on all that came before it.
        if attempt.place.in_project() {
            break;
        }
        unmerged = BTreeSet::from_iter(reader.lines(&attempt.unmerged));
    }
    Ok(found)
}
