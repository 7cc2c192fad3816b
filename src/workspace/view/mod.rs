//! Private views: what a worker writes is kept apart, as a set of changes, until it has passed.
//!
//! A worker writes into overlayfs's upper layer. When it has stopped, that is harvested into
//! `changes.json` and files named by their digests, which no tool that crawls the project takes for
//! source. The same changes are then written into the checks' view, a retry's view, or the project.

mod diff;
mod harvest;
mod layers;
mod seed;
mod write;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use diff::FileDiff;
pub use layers::Stage;

use super::Workspace;
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::Entry;
use crate::plan::json::compact;
use crate::plan::{Digest, RunId, STATE_FOLDER};
use crate::sys::{self, flock};

/// One attempt's private work.
pub struct Work<'a> {
    workspace: &'a Workspace,
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Changes {
    paths: BTreeMap<String, Change>,
    dropped: Dropped,
}

/// What a worker wrote outside its paths.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Dropped {
    pub paths: Vec<String>,
    pub ignored: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Change {
    new: Node,
    /// The file that the project had there when the work began.
    base: Option<Entry>,
    /// Ignored files have no recorded base, so they never conflict.
    ignored: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Node {
    File { entry: Entry, mode: u32, modified: i64 },
    Link { entry: Entry, target: String },
    Folder { mode: u32 },
    NoFile,
    NoFolder,
}

impl Node {
    fn entry(&self) -> Option<Entry> {
        match self {
            Self::File { entry, .. } | Self::Link { entry, .. } => Some(*entry),
            _ => None,
        }
    }
}

const BASE: &str = "base.json";
const CHANGES: &str = "changes.json";

impl Workspace {
    /// In git's own folder if there is one, where neither `git clean` nor any crawler goes.
    fn private_root(&self) -> PathBuf {
        match self.git.as_ref().and_then(|git| git.folders()) {
            Some(folders) => folders.own.join("nexus"),
            None => self.root.join(STATE_FOLDER).join("private"),
        }
    }

    fn private_folder(&self, run: &RunId) -> PathBuf {
        // One repository may hold several projects.
        let project = Digest::of(self.git.as_ref().map_or("", |git| git.prefix())).hex();
        self.private_root().join(format!("{run}.{}", &project.as_str()[..8]))
    }

    pub fn work(&self, run: &RunId, attempt: Uuid) -> Work<'_> {
        Work { workspace: self, folder: self.private_folder(run).join(attempt.to_string()) }
    }

    /// Removes views that were laid out for attempts that a kill kept from being recorded.
    pub fn sweep_private_work(&self, run: &RunId, recorded: impl Fn(Uuid) -> bool) {
        for entry in fs::read_dir(self.private_folder(run)).into_iter().flatten().flatten() {
            if entry.file_name().to_str().and_then(|name| name.parse().ok()).is_some_and(|id| !recorded(id)) {
                let _ = sys::remove_tree(&entry.path());
            }
        }
    }

    pub fn remove_private_work(&self, run: &RunId) -> Result<()> {
        let folder = self.private_folder(run);
        sys::remove_tree(&folder).doing("remove", &folder)
    }
}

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
            .hint("The private work is not here; reject or retry the task.")
    }

    fn object(&self, entry: &Entry) -> PathBuf {
        self.folder.join("objects").join(entry.digest.hex().as_str())
    }

    /// Where publishing keeps the bytes that it replaces or deletes.
    fn replaced(&self, entry: &Entry) -> PathBuf {
        self.folder.join("replaced").join(entry.digest.hex().as_str())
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
