//! Strays: tracked files that changed outside the paths of the work under way.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::{Blob, Entry, Footprint, Listing, Place, Run, Time};
use crate::plan::{RelPath, enclosing};

/// Open from the first attempt in place until no such work is unaccepted and no stray stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Watch {
    pub opened_at: Time,
    /// A [`Baseline`], as JSON.
    pub baseline: Blob,
}

/// The work tree when a watch opened.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    /// Where the project was, escaped.
    pub project: String,
    /// Whether it covers the work tree above the project too. Those of release 0.1.0 do not.
    #[serde(default, rename = "wholeTree")]
    pub whole_tree: bool,
    /// `None` before the first commit.
    pub head: Option<String>,
    /// Tracked files that differed from `head`. `None` is a deleted one.
    pub dirty: BTreeMap<String, Option<Entry>>,
    pub untracked: BTreeSet<String>,
}

/// A tracked file that is not as the baseline has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub entry: Option<Entry>,
}

/// An operator's `--allow-stray`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub at: Time,
    pub files: Vec<ChangedFile>,
}

/// A task's paths as its work left them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub at: Time,
    pub listings: Vec<Blob>,
}

impl Run {
    pub(super) fn deliver(&mut self, task: usize, now: Time) {
        let basis = self.verification(task).map(|pass| &pass.basis).into_iter();
        let listings = basis.flat_map(|basis| basis.shared.values().chain([&basis.scope])).cloned().collect();
        self.record_mut(task).delivery = Some(Delivery { at: now, listings });
    }

    /// The watch of another run that a new one here must continue, so as not to adopt its strays.
    /// Creating a run after the other's work has ended is the operator's fresh start.
    pub fn watch_to_join<'a>(&self, others: &'a [Footprint]) -> Option<(&'a Footprint, &'a Watch)> {
        let watches = others.iter().filter_map(|other| Some((other, other.watch.as_ref()?)));
        watches
            .filter(|(other, watch)| other.at_work || watch.opened_at >= self.created_at)
            .min_by_key(|(_, w)| w.opened_at)
    }

    /// Takes up `watch` unless one is open already, whose baseline is older and so the truer.
    pub fn keep_watch(&mut self, watch: Option<&Watch>) {
        self.watch = self.watch.take().or_else(|| watch.cloned());
    }

    /// Whether accepting `task` would leave a watch with nothing to watch over.
    pub fn is_last_watched(&self, task: usize) -> bool {
        self.watch.is_some()
            && self.tasks.iter().enumerate().all(|(other, record)| other == task || !record.open_in_place)
    }

    /// Ends the watch if it has nothing left to do. A standing stray keeps it for the next task.
    pub fn release_watch(&mut self, strays_stand: bool) {
        if !strays_stand && self.tasks.iter().all(|record| !record.open_in_place) {
            self.watch = None;
        }
    }

    pub fn allow_strays(&mut self, files: Vec<ChangedFile>, now: Time) {
        self.allowed_strays.push(Allowance { at: now, files });
    }
}

/// Every reason for which a changed file is not a stray.
pub struct ExpectedChanges<'a> {
    own: &'a Run,
    /// Paths that may hold anything for now.
    open: HashSet<&'a str>,
    given: HashSet<&'a str>,
    scopes: BTreeSet<&'a str>,
    /// By path of a task: the run that stores its delivered listings, and those.
    delivered: HashMap<&'a str, Vec<(&'a Run, &'a Delivery)>>,
}

impl<'a> ExpectedChanges<'a> {
    pub fn new(own: &'a Run, others: impl IntoIterator<Item = &'a Run>, watch: &Watch) -> Self {
        let mut excuses = Self {
            own,
            open: HashSet::new(),
            given: HashSet::new(),
            scopes: BTreeSet::new(),
            delivered: HashMap::new(),
        };
        for run in others.into_iter().chain([own]) {
            excuses.given.extend(run.given.iter().map(String::as_str));
            for (task, record) in run.plan.tasks.iter().zip(&run.tasks) {
                let paths = task.writable().map(RelPath::as_str);
                excuses.scopes.extend(paths.clone());
                let publishing =
                    record.attempts.last().is_some_and(|a| matches!(a.place, Place::Publishing | Place::Conflict(_)));
                if record.open_in_place || publishing {
                    excuses.open.extend(paths.clone());
                }
                if let Some(delivery) = record.delivery.as_ref().filter(|delivery| delivery.at >= watch.opened_at) {
                    paths.for_each(|path| excuses.delivered.entry(path).or_default().push((run, delivery)));
                }
            }
        }
        excuses
    }

    /// Whether the path may change freely, so that its content need not be read.
    pub fn is_open(&self, path: &str) -> bool {
        // git names a submodule for a change anywhere in it, so one that holds a scope cannot be watched.
        let inside = format!("{path}/");
        let mut later = self.scopes.range::<str, _>((Bound::Included(&*inside), Bound::Unbounded));
        enclosing(path).any(|folder| self.open.contains(folder))
            || later.next().is_some_and(|scope| scope.starts_with(&inside))
    }

    /// Whether a run was handed this file as `--plan` or `--input`.
    pub fn is_given(&self, path: &str) -> bool {
        self.given.contains(path)
    }

    pub fn in_any_scope(&self, path: &str) -> bool {
        self.is_open(path) || enclosing(path).any(|folder| self.scopes.contains(folder))
    }

    /// Whether these very bytes were allowed, pinned or delivered. `listing` reads a stored listing.
    pub fn covers<L: AsRef<Listing>>(
        &self,
        drift: &ChangedFile,
        mut listing: impl FnMut(&Run, &Blob) -> Option<L>,
    ) -> bool {
        let allowed = self.own.allowed_strays.iter().any(|allowance| {
            let found = allowance.files.binary_search_by(|file| file.path.cmp(&drift.path));
            found.is_ok_and(|index| allowance.files[index] == *drift)
        });
        let mut deliveries = enclosing(&drift.path).filter_map(|folder| self.delivered.get(folder)).flatten();
        allowed
            || deliveries.any(|(run, delivery)| {
                let listings: Option<Vec<L>> = delivery.listings.iter().map(|blob| listing(run, blob)).collect();
                listings.is_some_and(|all| all.iter().find_map(|one| one.as_ref().get(&drift.path)) == drift.entry)
            })
            || drift.entry.zip(drift.path.parse::<RelPath>().ok()).is_some_and(|(entry, path)| {
                self.own.plan.tasks.iter().any(|task| task.resource_hashes.get(&path) == Some(&entry.digest))
            })
    }
}
