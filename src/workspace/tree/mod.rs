//! Private trees: real copies of the work tree, frozen while a worker or a task's checks use them.
//!
//! A tree is taken from the [`pool`] and made a [`mirror`] of the project, with a [`git`] of its own.
//! Changes are then written over that: an earlier attempt's for a worker, the one being judged for checks.
//! Nothing that was built in a tree outlasts its use.

mod claimed;
mod edit;
mod environment;
mod folder;
mod git;
mod hidden;
mod identity;
mod installs;
mod mirror;
mod overlay;
mod pool;
mod prepare;
mod relocate;
mod slot;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use uuid::Uuid;

pub use environment::Launch;
pub(super) use folder::OpenFolder;
pub(super) use relocate::Relocation;
pub(super) use slot::Slot;
pub use slot::TreeMarker;

use super::change::{Aside, WorkRecord};
use super::source::below;
use super::{Change, Depth, Scanner, Work, Workspace};
use crate::error::Result;
use crate::ledger::Entry;
use crate::plan::{Digest, RelPath, RunId, STATE_FOLDER, Task};
use crate::sys::{Confinement, TreeAccess, flock};
use prepare::{Contents, TreeBuilder};

/// A private tree in use. Dropping it ends the guard, and then gives the tree back to the pool.
/// A worker's tree stays reserved until its [`Work`] is finished.
pub struct Tree<'a, G> {
    /// What `enter` returned.
    pub guard: G,
    workspace: &'a Workspace,
    slot: Slot,
    access: TreeAccess,
    /// `None` where the tree is shown at the project's own path.
    relocation: Option<Relocation>,
    /// When the project was listed, in nanoseconds.
    listed_at: i64,
    /// `None` for a worker's tree.
    digest_of_files: Option<Digest>,
    /// The hidden files that have been put in.
    revealed: Vec<RelPath>,
    _lock: flock::Held,
}

/// A private attempt that is about to begin.
pub struct NewAttempt<'a> {
    pub run: &'a RunId,
    pub task: &'a Task,
    pub id: Uuid,
    /// The part of an earlier attempt's change that this one goes on from.
    pub earlier: Option<&'a Change>,
    /// It is written over the project's files first, and is no part of the attempt's own change.
    pub undone: Option<&'a Change>,
    /// The files that are moved out of the agent's way last. They still count in the attempt's change.
    pub aside: &'a Aside,
}

/// Files that checks must see as they were, and not as the project has them now.
pub struct PutBack<'a> {
    /// Each names a file, from the project. One that did not exist then is deleted.
    pub paths: Vec<String>,
    pub to: Earlier<'a>,
}

pub enum Earlier<'a> {
    /// As when this attempt began.
    Attempt(&'a Work<'a>),
    /// As a checkout of this commit would have them.
    Commit(&'a str),
    /// With these contents, which must be in the store. An unfinished attempt's uncommitted base is.
    Contents(&'a BTreeMap<String, Option<Entry>>),
}

impl Workspace {
    /// Reads the private tree that a command was given in.
    pub fn scanner_of_copy(&self, tree: &TreeMarker) -> Scanner<'_> {
        self.scanner_in(&tree.top)
    }

    /// Prepares a worker's tree, and notes the base of its work.
    ///
    /// `enter` starts whatever will run the worker. If it fails, a plainer way to show the tree is tried.
    pub fn worker_tree<G>(
        &self,
        new: &NewAttempt,
        confinement: Confinement,
        enter: impl Fn(&TreeAccess) -> Result<G>,
    ) -> Result<Tree<'_, G>> {
        let (slot, lock) = self.take_slot(pool::Role::Worker)?;
        let builder = TreeBuilder { workspace: self, slot, task: new.task, contents: Contents::Worker(new) };
        builder.enter(lock, confinement, enter)
    }

    /// Prepares a tree for checks: the project's source as it is now, with `put_back` and then `change` written over it.
    /// Where `change` conflicts with the project, it wins. [`Workspace::conflicts`] tells beforehand.
    pub fn checks_tree<G>(
        &self,
        task: &Task,
        put_back: &[PutBack],
        change: &Change,
        confinement: Confinement,
        enter: impl Fn(&TreeAccess) -> Result<G>,
    ) -> Result<Tree<'_, G>> {
        let (slot, lock) = self.take_slot(pool::Role::Checks)?;
        let builder = TreeBuilder { workspace: self, slot, task, contents: Contents::Checks { put_back, change } };
        builder.enter(lock, confinement, enter)
    }

    /// Prepares a copy of the project as it is now, at a path of its own, for checks that would otherwise run in place.
    pub fn stand_in_tree<G>(&self, task: &Task, enter: impl Fn(&TreeAccess) -> Result<G>) -> Result<Tree<'_, G>> {
        let (slot, lock) = self.take_slot(pool::Role::StandIn)?;
        let contents = Contents::Checks { put_back: &[], change: &Change::default() };
        TreeBuilder { workspace: self, slot, task, contents }.enter(lock, Confinement::None, enter)
    }

    /// Where private trees have the project, now or later. In these paths, a `*` is any one name.
    pub fn tree_directories(&self) -> Vec<PathBuf> {
        let mut folders = self.folders_of_slots();
        folders.push(self.claimed_trees());
        let any_slot = |folder: &PathBuf| Slot::new(folder.join("*"), self.tree_name(), false);
        folders.iter().map(|folder| below(&any_slot(folder).top(), self.prefix())).collect()
    }
}

impl<G> Tree<'_, G> {
    /// The project's folder, as the programs in the tree see it.
    pub fn directory(&self) -> PathBuf {
        self.translate(&self.workspace.root)
    }

    /// The path by which the programs in the tree reach their copy of something in the project.
    pub fn translate(&self, path: &Path) -> PathBuf {
        match &self.relocation {
            Some(relocation) => relocation.in_path(path),
            None => path.to_owned(),
        }
    }

    /// Two trees for checks with the same digest were made with the same files, but for those of overlaid folders.
    pub fn digest_of_files(&self) -> Option<Digest> {
        self.digest_of_files
    }

    /// Whether the tree is shown at the project's own path.
    pub fn is_bound(&self) -> bool {
        self.access.bind
    }

    /// Reads the tree's source, and the ignored files that its task names. Pins belong to the project's scanner.
    pub fn scanner(&self) -> Scanner<'_> {
        self.workspace.scanner_in(&self.slot.top())
    }

    /// The task's resources and programs that are not as they were pinned, in the project or in this tree.
    pub fn changed_resources(&self, task: &Task) -> Vec<String> {
        let mut changed = self.workspace.scanner().changed_resources(task, Depth::Cached);
        let scanner = self.scanner();
        for (path, pin) in &task.resource_hashes {
            if task.hidden.files.contains(path.as_str()) && !self.revealed.contains(path) {
                continue;
            }
            let original = below(&self.workspace.root, path.as_str());
            let is_overlaid = self.access.overlays.iter().any(|layer| original.starts_with(&layer.lower));
            let is_repaired = self.relocation.is_some() && Relocation::applies_to(path.as_str(), 0);
            let is_copy = !is_overlaid && !is_repaired && !path.as_str().starts_with(STATE_FOLDER);
            if is_copy && scanner.resource(path, Depth::Cached) != Ok(*pin) && !changed.contains(&path.to_string()) {
                changed.push(path.to_string());
            }
        }
        changed
    }

    /// Whether someone has written in one of the project's folders that the tree shows through an overlay.
    /// The checks may then have used something that was built from other source, so their result proves nothing.
    /// Repeating them with a confinement other than namespaces gives them copies instead.
    pub fn is_disturbed(&self) -> bool {
        self.overlays_changed_since(self.listed_at)
    }

    /// When the project was listed for this tree, in nanoseconds.
    pub fn listed_at(&self) -> i64 {
        self.listed_at
    }

    pub fn overlays_changed_since(&self, time: i64) -> bool {
        self.access.overlays.iter().any(|layer| overlay::changed_since(&layer.lower, time))
    }
}

impl NewAttempt<'_> {
    fn record(&self, workspace: &Workspace) -> WorkRecord {
        WorkRecord { private: true, ..WorkRecord::new(workspace, self.run, self.task) }
    }
}
