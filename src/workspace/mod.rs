//! The project's files: snapshots, pins, git, and the changes that workers make, and private trees.

mod backdated;
mod change;
mod config;
mod drift;
mod git;
mod hash_cache;
mod hashing;
mod hidden;
mod ignores;
pub mod merge;
mod pinning;
mod pins;
mod scanner;
mod seals;
mod snapshot;
mod source;
mod stamps;
#[cfg(all(test, unix))]
mod tests;
mod trail;
mod tree;
mod walk;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use change::{
    Aside, Change, Conflict, ConflictKind, FileChange, Merged, Overwrite, Published, ReplacedFile, Rescued, Version,
    Work, aside_path,
};
pub use change::{ChangedFile, Contents, Differ, FileDiff, READABLE_BYTES};
pub use change::{CommitPlan, Discard, Inseparable};
pub use config::{AutopilotSettings, Config};
pub use git::{Git, Made, TreeStatus};
pub use hashing::Depth;
pub use pinning::Pinning;
pub use scanner::Scanner;
pub use stamps::Stamps;
pub use trail::{Covered, Trail};
pub use tree::{Earlier, Launch, NewAttempt, PutBack, Tree, TreeMarker};

use crate::error::{Doing, Error, Result};
use crate::plan::STATE_FOLDER;
use crate::sys::{self, Disk};

/// One project on disk, and what has been learnt about its files. A [`Scanner`] reads them.
pub struct Workspace {
    root: PathBuf,
    git: Option<Git>,
    /// This program, which is what the built-in command runs.
    nexus: PathBuf,
    disk: Arc<dyn Disk>,
    hashes: hash_cache::HashCaches,
    seals: seals::Seals,
    matchers: ignores::Matchers,
    /// Where private trees are kept, if not in the usual place.
    trees: Option<PathBuf>,
}

impl Workspace {
    pub fn open(root: &Path, nexus: PathBuf, disk: Arc<dyn Disk>) -> Result<Self> {
        let root = dunce::canonicalize(root).doing("open the project", root)?;
        if !root.is_dir() {
            return Err(Error::input(format!("The project {} is not a folder.", root.display())));
        }
        let cache = root.join(STATE_FOLDER).join("cache");
        Ok(Self {
            git: Git::around(&root),
            root,
            nexus,
            disk,
            seals: seals::Seals::new(cache.join("seals")),
            hashes: hash_cache::HashCaches::new(cache),
            matchers: ignores::Matchers::default(),
            trees: None,
        })
    }

    /// The nearest folder at or above `start` that has runs, looking no higher than git's top level.
    pub fn find(start: &Path) -> &Path {
        for folder in start.ancestors() {
            if folder.join(STATE_FOLDER).is_dir() {
                return folder;
            }
            if sys::is_work_tree(folder) {
                break;
            }
        }
        start
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What every durable write in the project goes through.
    pub fn disk(&self) -> &(dyn Disk + 'static) {
        &*self.disk
    }

    pub fn git(&self) -> Option<&Git> {
        self.git.as_ref()
    }

    /// In a linked git worktree, the folder of the main checkout that matches the project, if it has runs.
    pub fn main_checkout_with_runs(&self) -> Option<PathBuf> {
        let project = self.git()?.project_in_main_checkout()?;
        let mut entries = fs::read_dir(project.join(STATE_FOLDER).join("runs")).ok()?.flatten();
        let has_runs = entries.any(|entry| entry.path().extension().is_some_and(|extension| extension == "json"));
        if has_runs { Some(project) } else { None }
    }

    /// The name that listings have for a file, if it lies in the project or in git's work tree around it.
    pub fn relative(&self, file: &Path) -> Option<String> {
        let file = dunce::canonicalize(file).ok()?;
        match self.git() {
            Some(git) => Some(git.project_path(&sys::portable(file.strip_prefix(git.top()).ok()?))),
            None => Some(sys::portable(file.strip_prefix(&self.root).ok()?)),
        }
    }

    /// Saves what has been learnt about file hashes. Commands that must write nothing do not call it.
    pub fn save_hashes(&self) {
        self.hashes.save();
        self.seals.save();
        if let Some(git) = self.git() {
            git.save_caches();
        }
    }
}
