//! Judging a task by its own work alone, and finding out what made its checks fail.
//!
//! Strays and a neighbour's unfinished files can pass bad work or fail good work. So the checks can run in a
//! private tree without them, and after a failure they run once more to tell whose doing it was.

use std::sync::Arc;

use super::checks::CheckList;
use super::reader::RunReader;
use super::site::Site;
use super::strays::EarlierVersions;
use crate::ecosystem::may_configure_tests;
use crate::error::Result;
use crate::ledger::{Cause, Run};
use crate::plan::{RelPath, Task};
use crate::runner::Lease;
use crate::workspace::{Change, Earlier, PutBack, Work};

/// What a tree for a task's checks is made of, besides the project as it is now.
#[derive(Default)]
pub(super) struct TreeRecipe<'a> {
    /// The task's private work, with its edits outside its paths. Work in place is in the project already.
    pub work: Change,
    pub strays: Option<EarlierVersions>,
    pub neighbours: Vec<UnfinishedFiles<'a>>,
}

/// Files that another task has changed in the project, and that have not been accepted.
pub(super) struct UnfinishedFiles<'a> {
    work: Work<'a>,
    paths: Vec<String>,
}

/// How one tree departs from its recipe.
#[derive(Clone, Copy, Default)]
pub(super) struct Variation<'a> {
    pub with_strays: bool,
    /// Edits outside the task's paths to put in after all.
    pub with_edits: &'a [RelPath],
    pub without_own_paths: bool,
    pub without_overlays: bool,
}

impl TreeRecipe<'_> {
    pub fn make<'r>(&self, reader: &RunReader<'r>, task: &Task, variation: Variation) -> Result<Site<'r>> {
        let mut put_back = Vec::new();
        for UnfinishedFiles { work, paths } in &self.neighbours {
            put_back.push(PutBack { paths: paths.clone(), to: Earlier::Attempt(work) });
        }
        if let Some(strays) = &self.strays
            && !variation.with_strays
        {
            put_back.extend(strays.put_back());
        }
        let is_own = |path: &str| !variation.without_own_paths && task.may_write(path);
        let allowed = |path: &str| is_own(path) || variation.with_edits.iter().any(|edit| edit.covers(path));
        Site::checks_tree(reader, task, &put_back, &self.work.within(allowed), !variation.without_overlays)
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
    pub fn find_cause(&self, reader: &RunReader, run: &Run, task: &Task, lease: &Lease) -> Option<Cause> {
        if let Some(earlier) = &self.strays
            && self.passes(reader, run, task, Some(lease), Variation { with_strays: true, ..Variation::default() })
        {
            return Some(Cause::Strays(earlier.strays.clone()));
        }
        let edits = run.plan.grantable(self.work.files.keys());
        if !edits.is_empty()
            && self.passes(reader, run, task, Some(lease), Variation { with_edits: &edits, ..Variation::default() })
            && !self.settings_do_the_work(reader, run, task, lease, &edits)
        {
            return Some(Cause::EditsLeftOut(edits));
        }
        None
    }

    /// Whether the edits to build settings alone turn failing checks into passing ones, as switching tests off would.
    fn settings_do_the_work(
        &self,
        reader: &RunReader,
        run: &Run,
        task: &Task,
        lease: &Lease,
        edits: &[RelPath],
    ) -> bool {
        let settings: Vec<_> = edits.iter().filter(|path| may_configure_tests(path.as_str())).cloned().collect();
        let without_work = Variation { without_own_paths: true, ..Variation::default() };
        !settings.is_empty()
            && self.passes(reader, run, task, Some(lease), Variation { with_edits: &settings, ..without_work })
            && !self.passes(reader, run, task, Some(lease), without_work)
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
        let try_checks = || -> Result<bool> {
            let mut site = self.make(reader, task, variation)?;
            let checks = CheckList::new(reader.project, &run.plan, &reader.project.workspace.scanner(), task)?;
            let receipts = checks.redirected(&site)?.run(task, &mut site, lease);
            if site.saw_foreign_build() && !variation.without_overlays {
                drop(site);
                return Ok(self.passes(reader, run, task, lease, Variation { without_overlays: true, ..variation }));
            }
            Ok(receipts.iter().all(|receipt| receipt.ending.succeeded()))
        };
        try_checks().unwrap_or_else(|error| {
            reader.project.note(error);
            false
        })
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
            let theirs = work.change()?.within(|path| other.may_write(path) && !task.may_write(path));
            if !theirs.is_empty() {
                found.push(UnfinishedFiles { work, paths: theirs.files.into_keys().collect() });
            }
        }
    }
    Ok(found)
}
