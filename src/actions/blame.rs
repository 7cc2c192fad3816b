//! Judging a task by its own work alone, and finding out what made its checks fail.
//!
//! Strays and a neighbour's unfinished files can pass bad work or fail good work. So the checks can run in a
//! private tree without them, and after a failure they run once more to tell whose doing it was.

use std::borrow::Cow;
use std::sync::Arc;

use super::checks::{CheckList, CheckRun};
use super::dependencies::set_up;
use super::reader::RunReader;
use super::site::Site;
use super::strays::EarlierVersions;
use super::{history, merging};
use crate::ecosystem::may_configure_tests;
use crate::error::Result;
use crate::ledger::{Cause, Conflict, Run};
use crate::plan::{RelPath, Task, TaskId};
use crate::runner::Lease;
use crate::workspace::{Change, Earlier, PutBack, Work};

/// What a tree for a task's checks is made of, besides the project as it is now.
#[derive(Default)]
pub(super) struct TreeRecipe<'a> {
    /// The task's private work, with its edits outside its paths. Work in place is in the project already.
    pub work: Change,
    /// The work that is ahead of it in the queue.
    pub ahead: Change,
    /// The part of `work` that the task may write, merged with the project and with `ahead`.
    pub merged: Change,
    pub strays: Option<EarlierVersions>,
    pub neighbours: Vec<UnfinishedFiles<'a>>,
}

/// Files that a task has changed in the project, and that have not been accepted.
pub(super) struct UnfinishedFiles<'a> {
    pub work: Work<'a>,
    pub paths: Vec<String>,
}

/// How one tree departs from its recipe.
#[derive(Clone, Copy, Default)]
pub(super) struct Variation<'a> {
    pub with_strays: bool,
    /// What to put back, in place of the recipe's own strays.
    pub strays: Option<&'a EarlierVersions>,

    /// What to write over the project's files, in place of the recipe's own [change](TreeRecipe::change).
    pub change: Option<&'a Change>,
    /// Files that this attempt has changed in the project, and that are to be as it found them.
    pub undone: Option<&'a UnfinishedFiles<'a>>,
    pub without_overlays: bool,
    /// No other checks may run meanwhile.
    pub alone: bool,
    /// The later checks run even after one has failed.
    pub keep_going: bool,
    /// A recent pass on the very same files will do instead of a run.
    pub may_reuse: bool,
}

impl<'a> Variation<'a> {
    pub fn with(change: &'a Change) -> Self {
        Self { change: Some(change), ..Self::default() }
    }
}

impl TreeRecipe<'_> {
    /// All that is written over the project's files.
    pub fn change(&self) -> Change {
        self.ahead.clone().followed_by(&self.merged)
    }

    fn varied_change<'c>(&self, variation: Variation<'c>) -> Cow<'c, Change> {
        variation.change.map_or_else(|| Cow::Owned(self.change()), Cow::Borrowed)
    }

    /// The plan's setup is not run in it yet.
    pub fn make<'r>(&self, reader: &RunReader<'r>, task: &Task, variation: Variation) -> Result<Site<'r>> {
        let mut put_back = Vec::new();
        for UnfinishedFiles { work, paths } in self.neighbours.iter().chain(variation.undone) {
            put_back.push(PutBack { paths: paths.clone(), to: Earlier::Attempt(work) });
        }
        if let Some(strays) = variation.strays.or(self.strays.as_ref())
            && !variation.with_strays
        {
            put_back.extend(strays.put_back());
        }
        Site::checks_tree(reader, task, &put_back, &self.varied_change(variation), !variation.without_overlays)
    }

    /// The project's files that the checks do not see as they are.
    pub fn set_aside(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.neighbours.iter().flat_map(|neighbour| neighbour.paths.clone()).collect();
        paths.extend(self.strays.iter().flat_map(EarlierVersions::paths));
        paths.sort();
        paths.dedup();
        paths
    }

    /// After the checks have failed in this recipe's tree, what would have made them pass.
    pub fn find_cause(&self, reader: &RunReader, run: &Run, index: usize, lease: &Lease) -> Option<Cause> {
        let task = run.task(index);
        let passes = |variation: Variation| self.passes(reader, run, task, Some(lease), variation);
        if let Some(earlier) = &self.strays
            && passes(Variation { with_strays: true, ..Variation::default() })
        {
            return Some(Cause::Strays(earlier.strays.clone()));
        }

        let passes_with = |change: Change, edits: &[RelPath]| {
            let edits = self.work.within(|path| edits.iter().any(|edit| edit.covers(path)));
            passes(Variation::with(&change.followed_by(&edits)))
        };
        let edits = run.plan.grantable(&self.work.edits_outside(task));
        if !edits.is_empty() && passes_with(self.change(), &edits) {
            // Edits to build settings that turn failing checks into passing ones by themselves may switch tests off.
            let settings: Vec<_> = edits.iter().filter(|path| may_configure_tests(path.as_str())).cloned().collect();
            if settings.is_empty()
                || !passes_with(self.ahead.clone(), &settings)
                || passes_with(self.ahead.clone(), &[])
            {
                return Some(Cause::EditsLeftOut(edits));
            }
        }

        let (alone, tasks) = self.without_later_work(reader, run, index).ok()??;
        if passes(Variation::with(&alone)) { Some(Cause::LaterWork(Conflict::in_checks(tasks))) } else { None }
    }

    /// The private work without the tasks that have arrived since it began, and their ids. `None` if there are none.
    fn without_later_work(&self, reader: &RunReader, run: &Run, index: usize) -> Result<Option<(Change, Vec<TaskId>)>> {
        let task = run.task(index);
        let Some(attempt) = run.attempt(index).filter(|attempt| !attempt.place.in_project()) else { return Ok(None) };
        let mut later = history::landed_since(reader, &*reader.load()?, run.work_began(index))?;
        later.retain(|landed| landed.task != task.id && !landed.change.is_empty());
        if later.is_empty() {
            return Ok(None);
        }
        let Ok(before) = history::taking_out(&later)? else { return Ok(None) };
        let work = reader.project.workspace.work(attempt.work_id());
        let own = self.work.within(|path| task.may_write(path));
        let own = merging::merge(&work, task, run.plan.setup.as_ref(), &own, std::slice::from_ref(&before))?;
        if !own.conflicts.is_empty() {
            return Ok(None);
        }
        Ok(Some((before.followed_by(&own.change), later.into_iter().map(|landed| landed.task).collect())))
    }

    /// Runs the task's checks in a new tree, after the plan's setup if that is called for.
    pub fn try_checks(
        &self,
        reader: &RunReader,
        run: &Run,
        task: &Task,
        lease: Option<&Lease>,
        variation: Variation,
    ) -> Result<CheckRun> {
        let recent_passes = &reader.project.recent_passes;
        let mut site = self.make(reader, task, variation)?;
        if variation.may_reuse
            && let Some(receipts) = recent_passes.find(run, task, &site)
        {
            return Ok(CheckRun { receipts, overlapped: false, is_reused: true });
        }
        if let Some(failed) = set_up(reader, &run.plan, &self.varied_change(variation), &mut site, lease)? {
            return Ok(CheckRun { receipts: vec![failed], overlapped: false, is_reused: false });
        }
        let checks = CheckList::new(reader.project, &run.plan, &reader.project.workspace.scanner(), task)?;
        let checks = checks.alone_if(variation.alone).keeping_going_if(variation.keep_going);
        let tried = checks.redirected(&site)?.run(&mut site, lease);
        if site.saw_foreign_build() && !variation.without_overlays {
            drop(site);
            return self.try_checks(reader, run, task, lease, Variation { without_overlays: true, ..variation });
        }
        recent_passes.note(run, task, &site, &tried.receipts);
        Ok(tried)
    }

    /// If the tree cannot be made, nothing is learnt, and the failure stands as it is.
    pub fn passes(
        &self,
        reader: &RunReader,
        run: &Run,
        task: &Task,
        lease: Option<&Lease>,
        variation: Variation,
    ) -> bool {
        match self.try_checks(reader, run, task, lease, variation) {
            Ok(tried) => tried.receipts.iter().all(|receipt| receipt.ending.succeeded()),
            Err(error) => {
                reader.project.note(error);
                false
            }
        }
    }
}

/// What other tasks have changed in the project without its being accepted, outside this task's own paths.
/// Runs whose work has all ended are not asked: by now their files may be what everyone builds on.
pub(super) fn unfinished_files<'a>(reader: &RunReader<'a>, run: &Run, task: &Task) -> Result<Vec<UnfinishedFiles<'a>>> {
    let project = reader.project;
    let at_work = reader.other_runs(false)?.into_iter().filter(|other| other.at_work);
    let others: Vec<Arc<Run>> = at_work.filter_map(|other| project.store.peek(&other.run).ok()).collect();

    let mut found = Vec::new();
    for other_run in others.iter().map(Arc::as_ref).chain([run]) {
        for (other, record) in other_run.plan.tasks.iter().zip(&other_run.tasks) {
            let Some(id) = record.unaccepted_work_in_place() else { continue };
            let work = project.workspace.work(id);
            let is_this_task = other_run.id == run.id && other.id == task.id;
            if is_this_task || !work.exists() {
                continue;
            }
            let theirs = work.change()?.within(|path| other.may_write(path) && !task.lists(path));
            if !theirs.is_empty() {
                found.push(UnfinishedFiles { work, paths: theirs.files.into_keys().collect() });
            }
        }
    }
    Ok(found)
}
