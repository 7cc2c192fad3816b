//! Private views: what a worker writes is kept apart, as a set of changes, until it has passed.
//!
//! A worker writes into overlayfs's upper layer. When it has stopped, that is harvested into
//! `changes.json` and files named by their digests, which no tool that crawls the project takes for
//! source. The same changes are then written into the checks' view, a retry's view, or the project.

mod changes;
mod conflict;
mod diff;
mod harvest;
mod keeping;
mod layers;
mod replaced;
mod seed;
mod write;

use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use changes::Dropped;
pub use diff::FileDiff;
pub use layers::Stage;

use super::Workspace;
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::Entry;
use crate::plan::json::compact;
use crate::sys::{self, flock};

/// One attempt's private work.
pub struct Work<'a> {
    workspace: &'a Workspace,
    folder: PathBuf,
}

/// What the work began from. It appears once the worker's view is ready.
const START: &str = "start.json";
/// It appears once the upper layer has been harvested.
const CHANGES: &str = "changes.json";
/// The changed files' contents.
const OBJECTS: &str = "objects";
/// An empty file, which says that a person has the work: it is in the project, or was rescued.
const DELIVERED: &str = "delivered";

impl Work<'_> {
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// For work that never began.
    pub fn discard(&self) {
        let _ = sys::remove_tree(&self.folder);
    }

    /// Keeps other processes from publishing the same work meanwhile.
    pub fn turn_to_publish(&self) -> Result<flock::Held> {
        self.lock("publish.lock")
    }

    fn lock(&self, name: &str) -> Result<flock::Held> {
        let path = self.folder.join(name);
        let held = sys::if_present(flock::acquire(&path, Duration::MAX)).doing("lock", &path)?.flatten();
        held.ok_or_else(|| self.lost())
    }

    fn lost(&self) -> Error {
        Error::from(ErrorKind::Damaged(self.folder.display().to_string()))
            .hint("Restore that folder. To start afresh instead, delete it and reject the task.")
    }

    fn object(&self, entry: &Entry) -> PathBuf {
        self.folder.join(OBJECTS).join(entry.digest.hex().as_str())
    }

    fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    fn mark_delivered(&self) -> Result<()> {
        fs::write(self.folder.join(DELIVERED), "").doing("write in", &self.folder)
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.folder.join(name);
        let bytes = sys::if_present(fs::read(&path)).doing("read", &path)?;
        bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(|_| self.lost())).transpose()
    }

    fn save(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let (path, temporary) = (self.folder.join(name), self.folder.join("incoming"));
        let write = || {
            let mut file = File::create(&temporary)?;
            file.write_all(compact(value).as_bytes())?;
            file.sync_all()?;
            fs::rename(&temporary, &path)?;
            sys::sync_folder(&self.folder)
        };
        write().doing("write", &path)
    }
}

/// What a folder's owner needs in order to list it and change what is in it.
const OPEN_FOLDER: u32 = 0o700;

fn is_closed(mode: u32) -> bool {
    mode & OPEN_FOLDER != OPEN_FOLDER
}

/// Where the file with this portable name is.
fn below(root: &Path, path: &str) -> PathBuf {
    root.join(sys::unescape(path))
}

/// The portable names of what is in a folder.
fn names_in(folder: &Path) -> std::io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(sys::escape_os(entry?.file_name()))).collect()
}

/// A link to a folder is none.
fn is_folder(place: &Path) -> bool {
    fs::symlink_metadata(place).is_ok_and(|found| found.is_dir())
}
