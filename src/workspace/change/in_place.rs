//! The record of work in the project itself, which covers the task's own paths and nothing else.
//!
//! The work is in the project whatever becomes of this record, so none of it is synced. To keep a power cut from
//! mixing its states, the record is one file. If that is torn or missing, the work counts as not recorded.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::collect::is_small;
use super::stages::Stages;
use super::store::StoreWriter;
use super::{Base, Change, Commit, FileChange, Work, WorkRecord};
use crate::error::Result;
use crate::plan::{Digest, RelPath, RunId, Task, enclosing};
use crate::sys;
use crate::workspace::Workspace;
use crate::workspace::source::{Lister, TreeListing, below, is_folder};

#[derive(Serialize, Deserialize)]
pub(super) struct InPlace {
    pub attempt: WorkRecord,
    pub state: State,
    #[serde(default, skip_serializing_if = "Stages::is_empty")]
    pub stages: Stages,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    /// There is one part at first, and one more for each retry that came with new paths.
    Open(Vec<Part>),
    Final(Change),
}

/// What some of the task's paths held when it was given them. Paths are from the top of the work tree.
#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    paths: OwnPaths,
    base: Base,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OwnPaths {
    pub all: HashSet<String>,
    shared: Vec<String>,
}

impl OwnPaths {
    fn of(task: &Task, prefix: &str) -> Self {
        let from_top = |path: &RelPath| sys::child(prefix, path.as_str());
        Self {
            all: task.writable().chain(&task.artifacts).map(from_top).collect(),
            shared: task.shared.iter().map(from_top).collect(),
        }
    }

    fn cover(&self, path: &str) -> bool {
        enclosing(path).any(|outer| self.all.contains(outer))
    }

    /// The paths that are listed even if they are ignored. A shared folder that is ignored is a build cache,
    /// which may be huge and is nobody's change.
    pub fn named(&self, workspace: &Workspace) -> HashSet<String> {
        let mut named = self.all.clone();
        for path in &self.shared {
            if is_folder(&below(workspace.top(), path)) {
                named.remove(path);
            }
        }
        named
    }

    fn list(&self, workspace: &Workspace) -> Result<TreeListing> {
        // git is asked what it tracks only if an ignored file turns up. Should it fail, that file stays ignored.
        let scanner = workspace.scanner();
        let tracked = |path: &str, is_folder: bool| match scanner.tracked() {
            Ok(Some(index)) => index.has(path, is_folder),
            Ok(None) | Err(_) => false,
        };
        let lister = Lister {
            workspace,
            top: workspace.top(),
            only: Some(&self.all),
            tracked: &tracked,
            named: &self.named(workspace),
            enter_ignored: None,
            worker_may_write: None,
        };
        lister.list()
    }
}

impl Part {
    fn note(workspace: &Workspace, writer: &StoreWriter, paths: OwnPaths) -> Result<Self> {
        let began = sys::now();
        let listing = paths.list(workspace)?;
        let mut unreadable = Vec::new();
        let files = workspace.hash_source(&listing, &paths.all, began, &mut unreadable)?;
        // Storing a few files takes less time than asking git whether it has them.
        let commit = if is_small(&listing) { Commit::default() } else { workspace.head_commit(Some(&paths.all))? };
        let mut base = Base::note(writer, [workspace.top(); 2], &listing, &files, &commit)?;
        base.unreadable.append(&mut unreadable);
        Ok(Self { paths, base })
    }
}

impl InPlace {
    pub fn contents(&self) -> Vec<Digest> {
        let versions = match &self.state {
            State::Open(parts) => Vec::from_iter(parts.iter().flat_map(|part| part.base.stored_versions())),
            State::Final(change) => {
                Vec::from_iter(change.files.values().flat_map(|file| [file.before, file.after]).flatten())
            }
        };
        versions.iter().map(|version| version.entry.digest).collect()
    }
}

impl Work<'_> {
    /// Notes what the task's own paths hold as an attempt in the project itself begins.
    ///
    /// A retry goes on with the same work. It calls this too, because the plan may have given the task more paths.
    pub fn begin_in_place(&self, run: &RunId, task: &Task) -> Result<()> {
        let workspace = self.workspace;
        let paths = OwnPaths::of(task, workspace.prefix());
        let (attempt, mut parts, stages) = match self.in_place() {
            Some(InPlace { attempt, state: State::Open(parts), stages }) => (attempt, parts, stages),
            Some(InPlace { state: State::Final(_), .. }) => return Ok(()),
            None => (WorkRecord::new(workspace, run, task), Vec::new(), Stages::new()),
        };
        if !parts.is_empty() && paths.all.iter().all(|path| part_with(&parts, path).is_some()) {
            return Ok(());
        }
        let writer = self.store.unsynced_writer()?;
        parts.push(Part::note(workspace, &writer, paths)?);
        writer.save_in_place(self.id, &InPlace { attempt, state: State::Open(parts), stages })
    }

    pub(super) fn in_place(&self) -> Option<InPlace> {
        let record: InPlace = self.store.load_in_place(self.id)?;
        // If the project has been moved within its repository, the bases have it under its old name.
        let has_moved = record.attempt.prefix != self.workspace.prefix();
        if has_moved && matches!(record.state, State::Open(_)) { None } else { Some(record) }
    }

    pub(super) fn change_in_place(&self, record: InPlace) -> Result<Change> {
        match record.state {
            State::Open(parts) => self.collect_parts(&self.store.unsynced_writer()?, &record.attempt, &parts),
            State::Final(change) => Ok(change),
        }
    }

    pub(super) fn finish_in_place(&self, record: InPlace) -> Result<Change> {
        let parts = match record.state {
            State::Open(parts) => parts,
            State::Final(change) => return Ok(change),
        };
        let writer = self.store.unsynced_writer()?;
        let change = self.collect_parts(&writer, &record.attempt, &parts)?;
        writer.save_in_place(self.id, &InPlace { state: State::Final(change.clone()), ..record })?;
        Ok(change)
    }

    /// Where parts overlap, the earliest has what the task began from.
    fn collect_parts(&self, writer: &StoreWriter, attempt: &WorkRecord, parts: &[Part]) -> Result<Change> {
        let mut whole = Change::default();
        for (index, part) in parts.iter().enumerate() {
            let mut change = self.collect_in_project(writer, attempt, &part.base, &part.paths)?;
            let is_new = |path: &str| part_with(&parts[..index], &sys::child(&attempt.prefix, path)).is_none();
            change.files.retain(|path, _| is_new(path));
            change.folders.retain(|path, _| is_new(path) && !whole.folders.contains_key(path));
            change.unrecorded.retain(|path| is_new(path));
            whole.files.append(&mut change.files);
            whole.folders.append(&mut change.folders);
            whole.unrecorded.append(&mut change.unrecorded);
        }
        Ok(whole)
    }

    /// The change that gives each path the content that this attempt began from.
    /// A path is left out if that content is not on record, or did not survive a power cut.
    pub(in crate::workspace) fn as_begun(&self, paths: &[String]) -> Result<Change> {
        let Some(record) = self.in_place() else { return Ok(Change::default()) };
        let paths: HashSet<&str> = paths.iter().map(String::as_str).collect();
        let mut files = self.change_in_place(record)?.reversed().files;
        files.retain(|path, file| {
            let can_go_back = match file.after {
                Some(begun) => file.ignored.is_none() && self.store.intact_object(&begun.entry.digest, path).is_ok(),
                None => true,
            };
            can_go_back && paths.contains(path.as_str())
        });
        for file in files.values_mut() {
            *file = FileChange::new(None, file.after);
        }
        Ok(Change::of_files(files))
    }
}

fn part_with<'p>(parts: &'p [Part], path: &str) -> Option<&'p Part> {
    parts.iter().find(|part| part.paths.cover(path))
}
