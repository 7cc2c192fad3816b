//! Strays: tracked files that changed outside the paths of the work under way.
//!
//! When work begins that could write the project, the run opens a [`Watch`] that holds the state of the work tree. A later difference
//! from that state is a stray, unless [`ExpectedChanges`] accounts for it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use uuid::Uuid;

use super::{Attempt, Blob, Entry, Footprint, Listing, Phase, Record, Run, Tick, Time, named};
use crate::plan::json::is_default;
use crate::plan::{RelPath, Task, enclosing};

/// A run's is open from the first attempt that could write the project, until no such work is unaccepted and no
/// stray stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub opened: Tick,
    /// A [`Baseline`] as JSON, or the reason why git could not give one.
    pub baseline: Result<Blob, String>,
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
    /// `None` if it was deleted.
    pub entry: Option<Entry>,
}

/// What a search for strays found.
#[derive(Clone, Debug, PartialEq)]
pub enum Strays {
    /// These, sorted by path. There may be none.
    Files(Vec<ChangedFile>),
    /// The search failed for this reason. Breaking the repository must not be a way to hide a change.
    Unknown(String),
}

impl Strays {
    pub fn none() -> Self {
        Self::Files(Vec::new())
    }

    /// Those that stand in the way of `task`, if any do. Its own files are for its checks to judge.
    pub fn against(&self, task: &Task, run: &Run) -> Option<Self> {
        match self {
            Self::Files(files) => {
                let foreign: Vec<_> = files.iter().filter(|file| !task.may_write(&file.path)).cloned().collect();
                if foreign.is_empty() { None } else { Some(Self::Files(foreign)) }
            }
            Self::Unknown(why) => {
                let allowed = run.allowed_strays.iter().any(|allowance| allowance.unknown.as_ref() == Some(why));
                if allowed { None } else { Some(self.clone()) }
            }
        }
    }
}

impl fmt::Display for Strays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(files) => {
                let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
                write!(f, "Tracked files outside every open scope have changed: {}", named(&paths))
            }
            Self::Unknown(why) => write!(f, "Tracked files outside every open scope may have changed: {why}"),
        }
    }
}

/// A person's `--allow-stray`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub at: Time,
    pub files: Vec<ChangedFile>,
    /// The reason why strays could not be looked for, if that is what was allowed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unknown: Option<String>,
}

/// A task's paths as its work left them. From then on, only these very bytes are put down to the task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftFiles {
    pub tick: Tick,
    pub paths: Vec<RelPath>,
    /// There are none where version 2 did not note them. The paths may then hold anything until some are noted.
    pub listings: Vec<Blob>,
    /// As in [`Basis`](super::Basis).
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed: Option<Blob>,
}

impl Record {
    /// Whether a worker or a person has put work into the project's own files that has never been accepted.
    pub fn has_unaccepted_work_in_place(&self) -> bool {
        self.unaccepted_work_in_place().is_some()
    }

    /// Whether the task has unaccepted work by someone who could write the project. A host always can.
    pub fn needs_watching(&self) -> bool {
        let mut since_acceptance = self.attempts.iter().rev().take_while(|attempt| !attempt.was_accepted());
        since_acceptance.any(|attempt| attempt.place.was_edited_in_place() || attempt.process.is_none())
    }

    /// Whether its last attempt has failed or was given up, and what it wrote in place is still unaccepted.
    pub fn has_abandoned_work_in_place(&self) -> bool {
        let has_ended = |attempt: &Attempt| !attempt.phase().is_active() && attempt.evidence().is_none();
        self.attempts.last().is_some_and(has_ended) && self.has_unaccepted_work_in_place()
    }

    /// The id of the recorded change that holds unaccepted work in place, if there is any.
    pub fn unaccepted_work_in_place(&self) -> Option<Uuid> {
        let mut since_acceptance = self.attempts.iter().rev().take_while(|attempt| !attempt.was_accepted());
        since_acceptance.find(|attempt| attempt.place.was_edited_in_place()).map(Attempt::work_id)
    }

    /// Whether the task may be writing its paths in the project right now, so that they may hold anything.
    fn may_be_writing(&self) -> bool {
        let Some(attempt) = self.attempts.last() else { return false };
        let phase = attempt.phase();
        if phase == Phase::Publishing {
            return true;
        }
        phase.is_active() && attempt.place.was_edited_in_place() && !attempt.was_accepted()
    }
}

impl Run {
    /// Whether the change from `before` ended the task's writing without noting what it left.
    /// The caller then lists the task's paths for [`Self::note_left_files`].
    pub fn lacks_left_files(&self, before: &Self, task: usize) -> bool {
        let record = &self.tasks[task];
        let was_applied = record.has_unaccepted_work_in_place() && !before.tasks[task].has_unaccepted_work_in_place();
        let ended = (before.tasks[task].may_be_writing() || was_applied) && !record.may_be_writing();
        ended && record.left.last().is_none_or(|left| left.tick != self.clock)
    }

    /// `listings` are those of the task's scope and of its shared paths.
    pub fn note_left_files(&mut self, task: usize, listings: Vec<Blob>) {
        let paths = self.task(task).writable().cloned().collect();
        self.note_left(task, LeftFiles { tick: self.clock, paths, listings, changed: None });
    }

    fn note_left(&mut self, task: usize, left: LeftFiles) {
        let record = self.record_mut(task);
        record.left.retain(|earlier| LeftFiles { tick: left.tick, ..earlier.clone() } != left);
        record.left.retain(|earlier| !earlier.listings.is_empty());
        record.left.push(left);
    }

    /// Notes that the task's paths are as its last verification found them.
    pub(super) fn note_verified_files(&mut self, task: usize) {
        let Some(verification) = self.verification(task) else { return };
        let basis = &verification.basis;
        let planned = self.task(task);
        let is_listed = |path: &&RelPath| basis.changed.is_none() || !planned.merged.contains(path);
        let left = LeftFiles {
            tick: self.clock,
            paths: planned.writable().filter(is_listed).cloned().collect(),
            listings: basis.shared.values().chain([&basis.scope]).cloned().collect(),
            changed: basis.changed.clone(),
        };
        self.note_left(task, left);
    }

    /// The watch of another run that a new one here must continue, so as not to adopt its strays.
    /// Creating a run after the other's work has ended is the operator's fresh start.
    pub fn watch_to_join<'a>(&self, others: &'a [Footprint]) -> Option<(&'a Footprint, &'a Watch)> {
        let watches = others.iter().filter_map(|other| Some((other, other.watch.as_ref()?)));
        let binding = watches.filter(|(other, watch)| other.at_work || watch.opened >= self.created);
        binding.min_by_key(|(_, watch)| watch.opened)
    }

    /// Takes up `watch` unless one is open already, whose baseline is older and so the truer.
    pub fn keep_watch(&mut self, watch: Option<&Watch>) {
        if self.watch.is_none() {
            self.watch = watch.cloned();
        }
    }

    /// Whether accepting `task` would leave a watch with nothing to watch over.
    pub fn is_last_watched(&self, task: usize) -> bool {
        let is_unwatched = |other: usize| other == task || !self.tasks[other].needs_watching();
        self.watch.is_some() && (0..self.tasks.len()).all(is_unwatched)
    }

    /// Ends the watch once `task` was its last work, and only if a search has shown that no stray stands.
    pub(super) fn end_watch_if_clear(&mut self, task: usize, searched: Option<&Strays>) {
        let Some(strays) = searched else { return };
        if self.is_last_watched(task) && strays.against(self.task(task), self).is_none() {
            self.watch = None;
        }
    }

    pub fn allow_strays(&mut self, strays: Strays, now: Time) {
        self.allowed_strays.push(match strays {
            Strays::Files(files) => Allowance { at: now, files, unknown: None },
            Strays::Unknown(why) => Allowance { at: now, files: Vec::new(), unknown: Some(why) },
        });
    }
}

/// Every reason for which a changed file is not a stray.
pub struct ExpectedChanges<'a> {
    own: &'a Run,
    /// Paths that may hold anything for now.
    open: HashSet<&'a str>,
    given: HashSet<&'a str>,
    scopes: BTreeSet<&'a str>,
    /// By path of a task: what the task left there, and the run that stores those listings.
    left: HashMap<&'a str, Vec<(&'a Run, &'a LeftFiles)>>,
    /// The listings of the files that private work has merged, or is merging, latest first.
    merged: Vec<(Tick, &'a Run, &'a Blob)>,
}

impl<'a> ExpectedChanges<'a> {
    pub fn new(own: &'a Run, others: impl IntoIterator<Item = &'a Run>, watch: &Watch) -> Self {
        let mut expected = Self {
            own,
            open: HashSet::new(),
            given: HashSet::new(),
            scopes: BTreeSet::new(),
            left: HashMap::new(),
            merged: Vec::new(),
        };
        for run in others.into_iter().chain([own]) {
            expected.given.extend(run.given.iter().map(String::as_str));
            for (task, record) in run.plan.tasks.iter().zip(&run.tasks) {
                expected.scopes.extend(task.writable().map(RelPath::as_str));
                if record.may_be_writing() {
                    expected.open.extend(task.writable().map(RelPath::as_str));
                    let changed =
                        record.attempts.last().and_then(|it| it.verification.as_ref()?.basis.changed.as_ref());
                    expected.merged.extend(changed.map(|changed| (Tick::STILL, run, changed)));
                }
            }
            // What was left before the watch opened is in its baseline, if it was still there.
            let recent = run.every_record().flat_map(|record| &record.left).filter(|left| left.tick >= watch.opened);
            for left in recent {
                expected.merged.extend(left.changed.iter().map(|changed| (left.tick, run, changed)));
                for path in &left.paths {
                    expected.left.entry(path.as_str()).or_default().push((run, left));
                }
            }
        }
        expected.merged.sort_by_key(|(tick, ..)| Reverse(*tick));
        expected
    }

    /// Whether the path may change freely, so that its content need not be read.
    pub fn is_open(&self, path: &str) -> bool {
        enclosing(path).any(|folder| self.open.contains(folder)) || self.holds_a_scope(path)
    }

    /// git names a submodule for a change anywhere in it, so one that holds a scope cannot be watched.
    fn holds_a_scope(&self, path: &str) -> bool {
        let inside = format!("{path}/");
        let mut later = self.scopes.range::<str, _>((Bound::Included(&*inside), Bound::Unbounded));
        later.next().is_some_and(|scope| scope.starts_with(&inside))
    }

    /// Whether a run was handed this file as `--plan` or `--input`.
    pub fn is_given(&self, path: &str) -> bool {
        self.given.contains(path)
    }

    pub fn in_any_scope(&self, path: &str) -> bool {
        self.is_open(path) || enclosing(path).any(|folder| self.scopes.contains(folder))
    }

    /// Whether these very bytes were allowed, pinned or left by a task. `read` gives a stored listing.
    pub fn covers<L: AsRef<Listing>>(
        &self,
        file: &ChangedFile,
        mut read: impl FnMut(&Run, &Blob) -> Option<L>,
    ) -> bool {
        self.was_allowed(file)
            || self.was_left(file, &mut read)
            || self.was_pinned(file)
            || self.merged_versions(&file.path, read).any(|(_, entry)| entry == file.entry)
    }

    /// What private work has left at a path outside its scope, latest first.
    pub fn merged_versions<L: AsRef<Listing>>(
        &self,
        path: &str,
        mut read: impl FnMut(&Run, &Blob) -> Option<L>,
    ) -> impl Iterator<Item = (Tick, Option<Entry>)> {
        self.merged.iter().filter_map(move |(tick, run, blob)| Some((*tick, read(run, blob)?.as_ref().find(path)?)))
    }

    /// What a stray was before it strayed, where that is not what the baseline has: what a person allowed, or else
    /// what a task last left there.
    pub fn last_expected<L: AsRef<Listing>>(
        &self,
        path: &str,
        mut read: impl FnMut(&Run, &Blob) -> Option<L>,
    ) -> Option<ChangedFile> {
        let mut allowed = self.own.allowed_strays.iter().rev().flat_map(|allowance| &allowance.files);
        if let Some(file) = allowed.find(|file| file.path == path) {
            return Some(file.clone());
        }
        let latest =
            enclosing(path).filter_map(|folder| self.left.get(folder)).flatten().max_by_key(|(_, left)| left.tick);
        if let Some((tick, entry)) = self.merged_versions(path, &mut read).next()
            && latest.is_none_or(|(_, left)| left.tick < tick)
        {
            return Some(ChangedFile { path: path.to_owned(), entry });
        }
        let (run, left) = latest?;
        let entry =
            left.listings.iter().filter_map(|blob| read(run, blob)).find_map(|listing| listing.as_ref().get(path));
        Some(ChangedFile { path: path.to_owned(), entry })
    }

    fn was_allowed(&self, file: &ChangedFile) -> bool {
        self.own.allowed_strays.iter().any(|allowance| {
            let found = allowance.files.binary_search_by(|allowed| allowed.path.cmp(&file.path));
            found.is_ok_and(|index| allowance.files[index] == *file)
        })
    }

    fn was_left<L: AsRef<Listing>>(&self, file: &ChangedFile, mut read: impl FnMut(&Run, &Blob) -> Option<L>) -> bool {
        for (run, left) in enclosing(&file.path).filter_map(|folder| self.left.get(folder)).flatten() {
            // A damaged listing excuses nothing: in it, every file would look deleted.
            let Some(listings) = left.listings.iter().map(|blob| read(run, blob)).collect::<Option<Vec<L>>>() else {
                continue;
            };
            if listings.is_empty() || listings.iter().find_map(|listing| listing.as_ref().get(&file.path)) == file.entry
            {
                return true;
            }
        }
        false
    }

    fn was_pinned(&self, file: &ChangedFile) -> bool {
        let Some(entry) = file.entry else { return false };
        let Ok(path) = file.path.parse::<RelPath>() else { return false };
        self.own.plan.tasks.iter().any(|task| task.resource_hashes.get(&path) == Some(&entry.digest))
    }
}
