//! Merging a task's private work with the project, and with the work that is ahead of it in the queue.

use std::collections::BTreeSet;

use super::history;
use super::queue::{Entry, Queue, QueuePlace};
use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Conflict, Hindrance, Refusal, Run, Situation, touches};
use crate::plan::{Reserved, Setup, Task};
use crate::sys;
use crate::workspace::{Change, ConflictKind, Work};

/// Private work that has merged, and has its place in the queue.
pub(super) struct QueuedWork<'a> {
    pub work: Work<'a>,
    /// The part of the work that the task may write, as the worker left it.
    pub own: Change,
    /// What it is to do to the project, before merging. Some of that may be there already, from an earlier try.
    pub intended: Change,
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
    let intended = work.earlier_landing(&own)?.unwrap_or_else(|| own.clone());
    let paths: BTreeSet<_> = intended.files.keys().chain(&lock_files).cloned().collect();
    let collisions = situation.collisions(run, index, intended.files.keys());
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
        let Merge { change: merged, mut conflicts } = merge(&work, task, setup, &intended, &changes)?;
        if conflicts.is_empty() && ahead.is_empty() {
            // Whatever would stop the publishing is better found before the checks are run.
            // Any other kind of conflict is a save since the merge, with which the work is merged again afterwards.
            let mut obstacles = project.workspace.conflicts(&merged)?;
            obstacles.retain(|conflict| conflict.kind == ConflictKind::InTheWay);
            conflicts.extend(obstacles.into_iter().map(|conflict| conflict.path));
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
        let queued = Box::new(QueuedWork { work, own, intended, lock_files, place });
        return Ok(Joined::Queued { queued, ahead, merged });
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

/// Names the tasks of the run whose changes to these files, since the task's work began, are in its way.
pub(super) fn describe_conflict(
    reader: &RunReader,
    run: &Run,
    index: usize,
    paths: BTreeSet<String>,
) -> Result<Conflict> {
    let task = run.task(index);
    let work = reader.project.workspace.work(run.attempt(index).ok_or(Refusal::NotStarted)?.work_id());
    let own = work.change()?;
    let mut tasks = Vec::new();
    for landed in history::landed_since(reader, &*reader.load()?, run.work_began(index))? {
        if landed.task == task.id || tasks.contains(&landed.task) {
            continue;
        }
        let theirs = BTreeSet::from_iter(landed.change.files.keys().cloned());
        for path in &paths {
            let only = BTreeSet::from([path.clone()]);
            let has_touched = touches(&theirs, &only) || touches(&only, &theirs);
            if has_touched && !edits_merge(reader, &work, path, &own, &landed.change)? {
                tasks.push(landed.task);
                break;
            }
        }
    }
    let is_edited = |path: &String| own.files.get(path).is_some_and(|it| it.before.is_some() && it.after.is_some());
    let is_absent =
        |path: &String| reader.project.workspace.root().join(sys::unescape(path)).symlink_metadata().is_err();
    let gone = paths.iter().filter(|path| is_edited(path) && is_absent(path)).cloned().collect();
    Ok(Conflict { paths: paths.into_iter().collect(), tasks, gone })
}

/// Whether both changes edit the file, and would have merged if nobody else had touched it.
fn edits_merge(reader: &RunReader, work: &Work, path: &str, own: &Change, theirs: &Change) -> Result<bool> {
    let (Some(&own_edit), Some(&their_edit)) = (own.files.get(path), theirs.files.get(path)) else { return Ok(false) };
    let present = reader.project.workspace.scanner().store_source(&[path.to_owned()])?;
    if present.is_empty() || [own_edit, their_edit].iter().any(|edit| edit.before.is_none() || edit.after.is_none()) {
        return Ok(false);
    }
    // The file is taken back to where the work began, and then gets each edit in turn.
    let mut so_far = vec![Change::between(&present, &[(path.to_owned(), own_edit.before)].into())];
    for edit in [their_edit, own_edit] {
        let merged = work.merge(&Change::of_files([(path.to_owned(), edit)].into()), &so_far, &|_| true)?;
        if !merged.conflicts.is_empty() {
            return Ok(false);
        }
        so_far.push(merged.change);
    }
    Ok(true)
}
