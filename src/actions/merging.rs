//! Merging a task's private work with the project, and with the work that is ahead of it in the queue.

use std::collections::BTreeSet;

use super::history;
use super::queue::{Entry, Queue, QueuePlace};
use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Conflict, Hindrance, Run, Situation, touches};
use crate::plan::{Reserved, Setup, Task};
use crate::workspace::{Change, Work};

/// Private work that has merged, and has its place in the queue.
pub(super) struct QueuedWork<'a> {
    pub work: Work<'a>,
    /// The part of the work that the task may write, as the worker left it.
    pub own: Change,
    /// The lock files that the plan's setup may rewrite for it.
    pub lock_files: Vec<String>,
    pub place: QueuePlace,
}

pub(super) enum Joined<'a> {
    Queued {
        queued: Box<QueuedWork<'a>>,
        /// All the work that is ahead of it, as one change.
        ahead: Box<Change>,
        merged: Change,
    },
    Hindered(Hindrance),
}

/// A change after merging, without the files that could not be merged.
pub(super) struct Merge {
    pub change: Change,
    pub conflicts: Vec<String>,
}

/// A lock file that both sides changed is left as the other side has it, where the setup will write it afresh.
pub(super) fn merge(work: &Work, task: &Task, setup: Option<&Setup>, own: &Change, ahead: &[Change]) -> Result<Merge> {
    let merged = work.merge(own, ahead, &|path| task.may_write(path))?;
    let mut change = merged.change;
    let mut conflicts: Vec<_> = merged.conflicts.into_iter().map(|conflict| conflict.path).collect();
    if let Some(setup) = setup
        && own.files.keys().any(|path| setup.is_triggered_by(path) && !setup.regenerates(path))
    {
        conflicts.retain(|path| !setup.regenerates(path));
        for path in merged.combined.iter().filter(|path| setup.regenerates(path)) {
            change.files.remove(path);
        }
    }
    Ok(Merge { change, conflicts })
}

/// It waits where the work conflicts with other work that may yet fail.
pub(super) fn join_queue<'a>(
    reader: &RunReader<'a>,
    run: &Run,
    index: usize,
    work: Work<'a>,
    own: Change,
    situation: &Situation,
) -> Result<Joined<'a>> {
    let project = reader.project;
    let task = run.task(index);
    let setup = run.plan.setup.as_ref();
    let lock_files = lock_files(run, task, &own);
    let start = work.earlier_landing(&own)?.unwrap_or_else(|| own.clone());
    let paths: BTreeSet<_> = start.files.keys().chain(&lock_files).cloned().collect();
    let collisions = situation.collisions(run, index, start.files.keys());
    if !collisions.is_empty() {
        return Ok(Joined::Hindered(Hindrance::Collision(collisions.into_iter().map(|hold| hold.path).collect())));
    }

    loop {
        let queue = Queue::lock(project)?;
        let (mut ticket, ahead) = queue.next_ticket(task.checks_digest(), paths.clone());
        if let Some(unsettled) = ahead.iter().find(|entry| entry.provisional) {
            queue.wait_for(project, unsettled)?;
            continue;
        }
        let changes: Vec<_> = ahead.iter().map(|entry| entry.change.clone()).collect();
        let Merge { change: merged, mut conflicts } = merge(&work, task, setup, &start, &changes)?;
        if conflicts.is_empty() && ahead.is_empty() {
            // Whatever would stop the publishing is better found before the checks are run.
            conflicts.extend(project.workspace.conflicts(&merged)?.into_iter().map(|conflict| conflict.path));
        }
        if !conflicts.is_empty() {
            let conflicts = BTreeSet::from_iter(conflicts);
            let is_rival =
                |entry: &&Entry| touches(&conflicts, &entry.ticket.paths) || touches(&entry.ticket.paths, &conflicts);
            if let Some(rival) = ahead.iter().find(is_rival) {
                queue.wait_for(project, rival)?;
                continue;
            }
            drop(queue);
            return Ok(Joined::Hindered(Hindrance::Conflict(describe_conflict(reader, run, index, conflicts)?)));
        }

        ticket.paths.extend(merged.files.keys().cloned());
        let entry =
            Entry { ticket, task: task.id.clone(), change: merged.clone(), provisional: !lock_files.is_empty() };
        let place = queue.join(entry, &ahead)?;
        work.keep_candidate(&own, &merged)?;
        let ahead = Box::new(changes.iter().fold(Change::default(), Change::followed_by));
        return Ok(Joined::Queued { queued: Box::new(QueuedWork { work, own, lock_files, place }), ahead, merged });
    }
}

/// A lock file belongs with its manifest, so the task need not list it. Another task's, or a protected one, is left alone.
fn lock_files(run: &Run, task: &Task, own: &Change) -> Vec<String> {
    let Some(setup) = &run.plan.setup else { return Vec::new() };
    let triggers = own.files.keys().filter(|path| setup.is_triggered_by(path));
    let mut files: BTreeSet<_> = triggers.flat_map(|path| setup.lock_files_for(path)).collect();
    if !files.is_empty() {
        let reserved = Reserved::of(&run.plan.tasks);
        files.retain(|file| task.may_write(file) || !reserved.covers(file));
    }
    files.into_iter().collect()
}

/// Names the tasks of the run that have changed these files since the task's work began.
pub(super) fn describe_conflict(
    reader: &RunReader,
    run: &Run,
    index: usize,
    paths: BTreeSet<String>,
) -> Result<Conflict> {
    let mut tasks = Vec::new();
    for landed in history::landed_since(reader, &*reader.load()?, run.work_began(index))? {
        let is_party = touches(landed.change.files.keys(), &paths)
            || touches(&paths, &landed.change.files.keys().cloned().collect());
        if is_party && landed.task != run.task(index).id && !tasks.contains(&landed.task) {
            tasks.push(landed.task);
        }
    }
    Ok(Conflict { paths: paths.into_iter().collect(), tasks })
}
