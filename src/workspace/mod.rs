//! The project's files: snapshots, pins, git, and private views.

mod config;
mod drift;
mod git;
mod hashing;
mod ignores;
mod pins;
mod scanner;
mod seals;
mod snapshot;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use config::Config;
pub use drift::TreeStatus;
pub use git::Git;
pub use hashing::Depth;
pub use pins::Pinning;
pub use scanner::{Scanner, map_in_parallel};
pub use snapshot::Snapshot;
pub use view::{Dropped, FileDiff, Stage, Work};

use crate::error::{Doing, Error, Result};
use crate::plan::STATE_FOLDER;
use crate::sys::{self, Disk};

pub struct Workspace {
    root: PathBuf,
    git: Option<Git>,
    /// This program, which is what the built-in command runs.
    nexus: PathBuf,
    disk: Arc<dyn Disk>,
    hashes: hashing::Caches,
    seals: seals::Seals,
    matchers: ignores::Matchers,
}

impl Workspace {
    pub fn open(root: &Path, nexus: PathBuf, disk: Arc<dyn Disk>) -> Result<Self> {
        let root = dunce::canonicalize(root).doing("open the project", root)?;
        if !root.is_dir() {
            return Err(Error::input(format!("The project {} is not a folder.", root.display())));
        }
        let cache = root.join(STATE_FOLDER).join("cache");
        let (seals, hashes) = (seals::Seals::new(cache.join("seals")), hashing::Caches::new(cache));
        Ok(Self { git: Git::around(&root), root, nexus, disk, hashes, seals, matchers: ignores::Matchers::default() })
    }

    /// The nearest folder at or above `start` that has runs, looking no higher than git's top level.
    pub fn find(start: &Path) -> &Path {
        for folder in start.ancestors() {
            if folder.join(STATE_FOLDER).is_dir() {
                return folder;
            }
            if Git::is_top(folder) {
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

    /// The name that git and snapshots have for a file, if it lies in the project.
    pub fn relative(&self, file: &Path) -> Option<String> {
        let file = dunce::canonicalize(file).ok()?;
        Some(sys::portable(file.strip_prefix(&self.root).ok()?))
    }

    /// Saves what has been learnt about file hashes. Commands that must write nothing do not call it.
    pub fn save_hashes(&self) {
        self.hashes.save();
        self.seals.save();
        self.git.iter().for_each(Git::save_tracked);
    }
}
