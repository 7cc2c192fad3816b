//! One attempt's records in the store, from its beginning until its change is final.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::in_place::State;
use super::record::is_outside_project;
use super::store::{Content, StoreWriter, damaged};
use super::{Base, Change, FileChange, Store, Version};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{Digest, RelPath, Reserved, RunId, Task, TaskId};
use crate::sys::{self, flock};
use crate::workspace::Workspace;
use crate::workspace::git::top_path;
use crate::workspace::source::below;
use crate::workspace::tree::{Relocation, Slot};

/// A [`WorkRecord`]. It is written last when work begins.
pub(super) const ATTEMPT: &str = "attempt.json";
/// A [`Base`], until the change is final.
pub(super) const BASE: &str = "base.json";
/// The [`Change`] when it was last collected.
pub(super) const CHANGE: &str = "change.json";
/// The [`Change`] as a host last handed it in. The host keeps its tree, and may go on editing there.
pub(super) const SUBMITTED: &str = "submitted.json";
/// A [`Delivery`], once a person has the work.
pub(super) const DELIVERY: &str = "delivery.json";

/// All that is needed to collect an attempt's change, so that this can be done without the ledger.
#[derive(Serialize, Deserialize)]
pub struct WorkRecord {
    pub run: RunId,
    pub task: TaskId,
    /// Where the project was, escaped. Projects in one repository share a store, and may share run names.
    pub project: String,
    /// The project's path below the top of the work tree.
    pub prefix: String,
    /// In nanoseconds.
    pub began: i64,
    pub writable: Vec<RelPath>,
    /// For a task without a scope, all that it may not write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reserved: Option<Reserved>,
    pub artifacts: Vec<RelPath>,
    pub private: bool,
    pub tree: Option<TreePlace>,
}

#[derive(Serialize, Deserialize)]
pub struct TreePlace {
    /// Escaped, and relative to the project if it lies in it.
    pub slot: String,
    /// The name of the tree's top folder.
    pub name: String,
    pub pooled: bool,
    /// How paths in the tree's files were repaired.
    pub relocation: Option<Relocation>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Delivery {
    Published,
}

impl WorkRecord {
    /// An attempt in place, beginning now.
    pub fn new(workspace: &Workspace, run: &RunId, task: &Task) -> Self {
        Self {
            run: run.clone(),
            task: task.id.clone(),
            project: sys::escape_os(&workspace.root),
            prefix: workspace.prefix().to_owned(),
            began: sys::nanoseconds(SystemTime::now()),
            writable: task.writable().cloned().collect(),
            reserved: if task.scopeless { Some(task.reserved.clone()) } else { None },
            artifacts: task.artifacts.clone(),
            private: false,
            tree: None,
        }
    }

    pub fn may_write(&self, path: &str) -> bool {
        let is_unreserved = self.reserved.as_ref().is_some_and(|reserved| !reserved.covers(path));
        self.writable.iter().any(|own| own.covers(path)) || (is_unreserved && !is_outside_project(path))
    }

    /// The paths that the task names, from the top of a work tree that has the project at `prefix`.
    pub fn named(&self, prefix: &str) -> HashSet<String> {
        self.writable.iter().chain(&self.artifacts).map(|path| sys::child(prefix, path.as_str())).collect()
    }
}

/// A handle on one attempt's work. Making one reads and writes nothing.
pub struct Work<'a> {
    pub(in crate::workspace) workspace: &'a Workspace,
    pub(in crate::workspace) store: Store<'a>,
    pub(in crate::workspace) id: Uuid,
}

impl Workspace {
    pub fn work(&self, attempt: Uuid) -> Work<'_> {
        Work { workspace: self, store: self.store(), id: attempt }
    }

    /// Stores what these files of the project hold now, so that checks can be shown that again later.
    /// Whatever cannot be stored, or is lost in a power cut, is simply not there then.
    pub fn keep_contents<'p>(&self, files: impl IntoIterator<Item = (&'p String, Option<Entry>)>) {
        let files = Vec::from_iter(files.into_iter().filter_map(|(path, entry)| Some((path, entry?.digest))));
        if files.is_empty() {
            return;
        }
        let Ok(writer) = self.store().unsynced_writer() else { return };
        let mut contents = Vec::new();
        for (path, digest) in files {
            let place = below(&self.root, path);
            if let Ok(found) = std::fs::symlink_metadata(&place)
                && (found.is_file() || found.is_symlink())
                && !writer.has(&digest, found.len())
            {
                contents.extend(Content::at(place, found.is_symlink()));
            }
        }
        let _ = writer.put(&contents);
    }

    /// Stores some bytes for a tree that is about to be made. The version has the mode of `like`, if that is a file.
    pub fn keep_bytes(&self, bytes: &[u8], like: Option<Version>) -> Result<Version> {
        self.store().unsynced_writer()?.put(&[Content::Bytes(bytes.to_vec())])?;
        let digest = Digest::of(bytes);
        let mut version =
            like.filter(|like| !like.is_link()).unwrap_or(Version::plain(Entry { kind: Kind::File, digest }));
        version.entry.digest = digest;
        Ok(version)
    }

    pub fn has_content(&self, digest: &Digest) -> bool {
        self.store().intact_object(digest, "").is_ok()
    }

    /// The stored bytes of a version in some change, or `None` if there are more than `limit`.
    pub fn content(&self, version: &Version, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let store = self.store();
        let size = store.any_object(&version.entry.digest).and_then(|object| object.metadata().ok());
        if size.is_some_and(|found| found.len() > limit) {
            return Ok(None);
        }
        let object = store.intact_object(&version.entry.digest, path)?;
        std::fs::read(&object).map(Some).doing("read", &object)
    }

    /// The change that gives each path the content that a checkout of `commit` would, or deletes it.
    pub(in crate::workspace) fn as_committed(
        &self,
        writer: &StoreWriter,
        commit: &str,
        paths: &[String],
    ) -> Result<Change> {
        let git = self.git.as_ref().ok_or_else(|| damaged(format_args!("commit {commit}")))?;
        let committed = git.tree(commit)?;
        let mut change = Change::default();
        for path in paths {
            let mut after = None;
            if let Some(file) = committed.get(path) {
                let digest = match file.kind {
                    // A submodule's files are not in the commit.
                    Kind::Unreadable => continue,
                    Kind::Link => writer.put_answer(git, ["cat-file", "blob", &file.object])?,
                    Kind::File | Kind::Executable => writer.put_answer(
                        git,
                        [
                            "cat-file".into(),
                            "--filters".into(),
                            sys::unescape(&format!("{commit}:{}", top_path(self.prefix(), path))),
                        ],
                    )?,
                };
                after = Some(Version::plain(Entry { kind: file.kind, digest }));
            }
            change.files.insert(path.clone(), FileChange::new(None, after));
        }
        Ok(change)
    }
}

impl<'a> Work<'a> {
    /// Whether the attempt was begun here, or by release 0.1.0, and has not been removed.
    pub fn exists(&self) -> bool {
        self.store.record_file(self.id, ATTEMPT).is_some() || self.in_place().is_some() || self.old_folder().is_some()
    }

    /// Whether its change is final.
    pub fn is_finished(&self) -> bool {
        if let Some(record) = self.in_place() {
            return matches!(record.state, State::Final(_));
        }
        self.exists() && matches!(self.store.load::<serde::de::IgnoredAny>(self.id, BASE), Ok(None))
    }

    /// Whether more can be added to its change: it is not final, and a private attempt still has its tree.
    pub fn is_open(&self) -> bool {
        if !self.exists() || self.is_finished() {
            return false;
        }
        self.attempt().is_ok_and(|attempt| !attempt.private || self.slot(&attempt).is_some())
    }

    /// Collects the change, and keeps it as the one to judge and publish, whatever happens in the tree afterwards.
    pub fn submit(&self) -> Result<Change> {
        let change = self.change()?;
        self.store.writer()?.save(self.id, SUBMITTED, &change)?;
        Ok(change)
    }

    /// The change that the checks were given: what a host submitted, or else all that a worker did.
    pub fn submitted(&self) -> Result<Change> {
        match self.store.load(self.id, SUBMITTED)? {
            Some(change) => Ok(change),
            None => self.finish(),
        }
    }

    pub(in crate::workspace) fn begin(&self, writer: &StoreWriter, attempt: &WorkRecord, base: &Base) -> Result<()> {
        writer.save(self.id, BASE, base)?;
        writer.save(self.id, ATTEMPT, attempt)
    }

    /// The whole change. A private one includes the edits outside the task's paths. Until
    /// [`finish`](Self::finish) it is collected afresh from the tree or the project, and the worker may go on.
    pub fn change(&self) -> Result<Change> {
        if let Some(record) = self.in_place() {
            return self.change_in_place(record);
        }
        let attempt = self.attempt()?;
        if let Some(change) = self.final_change()? {
            return Ok(change);
        }
        let writer = self.store.writer()?;
        let _turn = self.lock(&writer, "collect.lock")?;
        self.refresh(&writer, &attempt)
    }

    /// Collects the change for the last time, and gives up the worker's tree. The worker must have stopped.
    /// Later calls return the same change.
    pub fn finish(&self) -> Result<Change> {
        if let Some(record) = self.in_place() {
            return self.finish_in_place(record);
        }
        let attempt = self.attempt()?;
        let change = match self.final_change()? {
            Some(change) => change,
            None => {
                let writer = self.store.writer()?;
                let _turn = self.lock(&writer, "collect.lock")?;
                let change = self.refresh(&writer, &attempt)?;
                self.keep_base(&writer);
                writer.clear(self.id, BASE)?;
                change
            }
        };
        self.release_tree(&attempt);
        Ok(change)
    }

    /// Where the worker of an unfinished private attempt has the project.
    pub fn directory(&self) -> Result<Option<PathBuf>> {
        let attempt = self.attempt()?;
        let slot = self.slot(&attempt);
        Ok(slot.map(|slot| below(&slot.top(), &attempt.prefix).components().collect()))
    }

    /// Deletes the attempt's records and gives up its tree. Contents go when garbage is next collected.
    pub fn discard(&self) -> Result<()> {
        self.store.remove_in_place(self.id)?;
        if let Ok(Some(attempt)) = self.store.load(self.id, ATTEMPT) {
            self.release_tree(&attempt);
        }
        if let Some(folder) = self.old_folder() {
            sys::remove_tree(&folder).doing("remove", &folder)?;
            // This fails, as it should, while the run's folder has other attempts.
            let _ = folder.parent().map(std::fs::remove_dir);
        }
        if self.store.record_file(self.id, "").is_some() {
            self.store.writer()?.remove_attempt(self.id)?;
        }
        Ok(())
    }

    /// The attempt, if it has a record that can be read. Nothing is imported.
    pub(super) fn recorded_attempt(&self) -> Option<WorkRecord> {
        match self.in_place() {
            Some(record) => Some(record.attempt),
            None => self.store.load(self.id, ATTEMPT).ok()?,
        }
    }

    pub(super) fn attempt(&self) -> Result<WorkRecord> {
        if let Some(record) = self.in_place() {
            return Ok(record.attempt);
        }
        if self.store.record_file(self.id, ATTEMPT).is_none() {
            self.import()?;
        }
        self.store.load(self.id, ATTEMPT)?.ok_or_else(|| self.lost())
    }

    fn final_change(&self) -> Result<Option<Change>> {
        match self.store.load::<serde::de::IgnoredAny>(self.id, BASE)? {
            Some(_) => Ok(None),
            None => self.saved_change().map(Some),
        }
    }

    fn saved_change(&self) -> Result<Change> {
        self.store.load(self.id, CHANGE)?.ok_or_else(|| self.lost())
    }

    fn refresh(&self, writer: &StoreWriter, attempt: &WorkRecord) -> Result<Change> {
        let Some(base) = self.store.load::<Base>(self.id, BASE)? else { return self.saved_change() };
        let change = match self.slot(attempt) {
            Some(slot) => self.collect_in_tree(writer, attempt, &base, &slot)?,
            // If someone has deleted the tree, that is no deletion by the worker, so the last record stands.
            None => self.store.load(self.id, CHANGE)?.unwrap_or_default(),
        };
        writer.save(self.id, CHANGE, &change)?;
        Ok(change)
    }

    /// The slot that still has this attempt's tree.
    pub(super) fn slot(&self, attempt: &WorkRecord) -> Option<Slot> {
        let tree = attempt.tree.as_ref()?;
        let slot = Slot::new(below(&self.workspace.root, &tree.slot), sys::unescape(&tree.name), tree.pooled);
        let is_ours = slot.is_for(self.id) && slot.top().is_dir();
        is_ours.then_some(slot)
    }

    fn release_tree(&self, attempt: &WorkRecord) {
        if let Some(slot) = self.slot(attempt) {
            slot.release(self.id);
        }
    }

    pub(super) fn lock(&self, writer: &StoreWriter, name: &str) -> Result<flock::Held> {
        let file = writer.folder(self.id)?.join(name);
        flock::acquire(&file, Duration::MAX).doing("lock", &file)?.ok_or_else(|| self.lost())
    }

    pub(super) fn delivery(&self) -> Result<Option<Delivery>> {
        self.store.load(self.id, DELIVERY)
    }

    pub(super) fn lost(&self) -> crate::error::Error {
        damaged(format_args!("the work of attempt {}", self.id))
    }
}
