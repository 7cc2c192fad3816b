//! What was found on disk, and which parts of the ledger it was looked for by.
//!
//! Files are read outside the writer lock, so the run can change before a transition is made from them.
//! Whatever gathers a fact notes in [`Reads`] what it took from the run, and the transaction confirms all of that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::{Blob, Footprint, Listing, Refusal, Run, Strays, Watch};
use crate::plan::{Digest, RelPath};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// By task. A task that is not here was not looked at, so its evidence cannot count.
    pub tasks: BTreeMap<usize, TaskFacts>,
    /// The exception: accepted tasks that were judged current, if neither they nor any upstream has changed since.
    pub still_current: Arc<BTreeSet<usize>>,
    /// `None` if strays were not looked for.
    pub strays: Option<Strays>,
    /// `None` if they were not read.
    pub other_files: Option<OtherFiles>,
}

/// The files outside the scopes that [`Facts::tasks`] compares.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum OtherFiles {
    /// One digest of those that git tracks.
    Tracked(Digest),
    /// Outside git, source cannot be told from what checks write, so a change to them goes unseen.
    Unknown,
}

impl OtherFiles {
    pub fn of(tracked: Option<&Listing>) -> Self {
        tracked.map_or(Self::Unknown, |listing| Self::Tracked(Digest::of(&listing.0)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct TaskFacts {
    /// Resources and check executables that differ from their pins.
    pub changed_resources: Vec<String>,
    /// The paths that have changed since a completed worker left them, while its receipt waits.
    pub changed_since_receipt: Option<Vec<String>>,
    /// Why work that is [in the project for good](super::Attempt::has_landed) cannot be verified again as it is.
    pub unverifiable: Option<Refusal>,
    /// This and the remaining fields are gathered only where there is evidence to compare with.
    pub scope: Option<Comparison>,
    pub shared: BTreeMap<RelPath, Comparison>,
    pub changed: Option<Comparison>,
    /// The differences that a [later task](super::LastChanges) answers for.
    pub superseded: BTreeSet<String>,
    pub damaged: bool,
}

impl TaskFacts {
    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        self.scope.iter().chain(self.shared.values()).chain(&self.changed)
    }

    pub fn differs(&self) -> bool {
        self.comparisons().any(|files| !files.differences.is_empty())
    }

    pub fn answers_for_a_difference(&self) -> bool {
        self.comparisons().flat_map(|files| &files.differences).any(|path| !self.superseded.contains(path))
    }
}

/// Some files as they are now, beside a listing that was recorded.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub listing: Blob,
    /// The paths at which they depart from the record.
    pub differences: Vec<String>,
}

impl Facts {
    /// One digest of all that the gate judges: the plan, the passes that tasks are accepted on, and the files.
    /// It is `None` unless all of that was looked at.
    pub fn gate_subject(&self, run: &Run) -> Option<Digest> {
        let mut tasks = Vec::new();
        for task in 0..run.tasks.len() {
            let facts = self.tasks.get(&task)?;
            let listings: Vec<_> = facts.comparisons().map(|it| &it.listing).collect();
            // A verification clears what the gate had against the task, so that gate must never be current again.
            let pass = if run.is_accepted(task) { run.verification(task).map(|pass| pass.id) } else { None };
            tasks.push((pass, &facts.changed_resources, listings));
        }
        Some(Digest::of_json(&(run.plan_hash, self.other_files?, tasks)))
    }
}

/// The parts of the ledger that some facts were gathered by.
#[derive(Clone, Debug)]
pub struct Reads {
    /// Tasks are named by position, so every fact depends on the plan.
    plan_hash: Digest,
    /// Each task whose record was read, and the revision of that.
    records: Vec<(usize, u64)>,
    /// The watch that was relied on to be open.
    watch: Option<Watch>,
    /// The answer that [`Run::watch_to_join`] gave, if it was asked.
    watch_to_join: Option<Option<Watch>>,
    /// The task that [`Run::is_last_watched`] was asked about, and its answer.
    last_watched: Option<(usize, bool)>,
}

impl Reads {
    pub fn of_plan(run: &Run) -> Self {
        Self { plan_hash: run.plan_hash, records: Vec::new(), watch: None, watch_to_join: None, last_watched: None }
    }

    pub fn records(&mut self, run: &Run, tasks: impl IntoIterator<Item = usize>) {
        self.records.extend(tasks.into_iter().map(|task| (task, run.tasks[task].revision)));
    }

    /// The run's watch. One that opens meanwhile needs no second look: a transition keeps the first that it is given.
    pub fn watch<'r>(&mut self, run: &'r Run) -> Option<&'r Watch> {
        self.watch.clone_from(&run.watch);
        run.watch.as_ref()
    }

    pub fn watch_to_join<'f>(&mut self, run: &Run, others: &'f [Footprint]) -> Option<(&'f Footprint, &'f Watch)> {
        let found = run.watch_to_join(others);
        self.watch_to_join = Some(found.map(|(_, watch)| watch.clone()));
        found
    }

    pub fn is_last_watched(&mut self, run: &Run, task: usize) -> bool {
        let answer = run.is_last_watched(task);
        self.last_watched = Some((task, answer));
        answer
    }

    /// Whether everything that was read is the same in `run`, so that the facts are about this run too.
    pub fn still_hold(&self, run: &Run, others: &[Footprint]) -> bool {
        if self.plan_hash != run.plan_hash {
            return false;
        }
        let joinable = run.watch_to_join(others).map(|(_, watch)| watch);
        self.records.iter().all(|&(task, revision)| run.tasks[task].revision == revision)
            && (self.watch.is_none() || self.watch == run.watch)
            && self.watch_to_join.as_ref().is_none_or(|read| read.as_ref() == joinable)
            && self.last_watched.is_none_or(|(task, answer)| run.is_last_watched(task) == answer)
    }
}
