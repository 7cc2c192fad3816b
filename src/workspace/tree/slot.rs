//! The folder that holds one private tree.
//!
//! ```text
//! .nexus-tree    which project the tree is a copy of, and whose work it holds
//! lock           locked while a process is using the tree
//! known          the stamps and hashes of its files
//! counts         how many entries its folders have
//! clock          written when the copy is complete, to learn the file system's time
//! tree/NAME/     the copy, under the name of the project's top folder
//! layers/        what its programs wrote in overlaid folders
//! original/      where they see the project's git objects and sockets, when the copy covers its path
//! ```

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Doing, Result};
use crate::plan::json::compact;
use crate::plan::{Digest, RunId, TaskId};
use crate::sys::{self, Disk, RealDisk, flock};
use crate::workspace::source::{below, names_in};

const MARKER: &str = ".nexus-tree";

#[derive(Clone)]
pub struct Slot {
    pub folder: PathBuf,
    name: OsString,
    /// It is used again when its work is finished. Any other slot is deleted then.
    pub pooled: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Marker {
    /// Escaped. For a slot inside the project it is relative, so that the two can be moved together.
    pub project: String,
    /// The project's path below the top of the tree.
    pub prefix: String,
    pub holder: Option<Holder>,
    /// What is known of the tree's files holds only while this stays the same.
    pub epoch: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Holder {
    pub run: RunId,
    pub task: TaskId,
    pub attempt: Uuid,
}

/// What nexus learns when it is run inside a private tree that lies at a path of its own.
#[derive(Debug)]
pub struct TreeMarker {
    /// The real project.
    pub project: PathBuf,
    /// The tree's copy of it.
    pub directory: PathBuf,
    /// The tree's copy of the top of the work tree.
    pub(in crate::workspace) top: PathBuf,
    /// Whose work the tree holds. A tree for checks holds none.
    pub attempt: Option<(RunId, TaskId, Uuid)>,
}

impl TreeMarker {
    /// The private tree that `start`, an absolute path, lies in.
    pub fn around(start: &Path) -> Option<Self> {
        for top in start.ancestors() {
            let Some(trees) = top.parent() else { break };
            if !trees.ends_with("tree") {
                continue;
            }
            let slot = Slot::new(trees.parent()?.to_owned(), OsString::new(), false);
            let Some(marker) = slot.marker() else { continue };
            return Some(Self {
                project: dunce::canonicalize(below(&slot.folder, &marker.project)).ok()?,
                directory: below(top, &marker.prefix).components().collect(),
                top: top.to_owned(),
                attempt: marker.holder.map(|holder| (holder.run, holder.task, holder.attempt)),
            });
        }
        None
    }
}

impl Slot {
    pub fn new(folder: PathBuf, name: OsString, pooled: bool) -> Self {
        Self { folder, name, pooled }
    }

    pub fn top(&self) -> PathBuf {
        self.folder.join("tree").join(&self.name)
    }

    pub fn known_files(&self) -> PathBuf {
        self.folder.join("known")
    }

    pub(super) fn entry_counts(&self) -> PathBuf {
        self.folder.join("counts")
    }

    pub(super) fn layers(&self) -> PathBuf {
        self.folder.join("layers")
    }

    /// What has been written in this overlaid folder.
    pub(super) fn upper_layer(&self, folder: &str) -> PathBuf {
        self.layers().join(format!("{:.16}", Digest::of(folder).hex().as_str()))
    }

    pub(super) fn clock(&self) -> PathBuf {
        self.folder.join("clock")
    }

    pub(super) fn original(&self) -> PathBuf {
        self.folder.join("original")
    }

    /// The tree's own `CARGO_TARGET_DIR`.
    pub(super) fn cargo_target(&self) -> PathBuf {
        self.folder_for("cargo")
    }

    /// What is put first on the tree's `PYTHONPATH`.
    pub(super) fn python_path(&self) -> PathBuf {
        self.folder_for("python")
    }

    /// It lies beside the slots, which are hidden from the programs in them.
    fn folder_for(&self, tool: &str) -> PathBuf {
        match (self.folder.ancestors().nth(2), self.folder.file_name()) {
            (Some(pool), Some(name)) if self.pooled => pool.join(tool).join(name),
            _ => self.folder.join(tool),
        }
    }

    /// Creates the folder if need be. `None` if another process is using the tree.
    pub(super) fn lock(&self) -> Result<Option<flock::Held>> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| sys::set_mode(&self.folder, 0o700))
            .doing("create", &self.folder)?;
        flock::acquire(&self.folder.join("lock"), Duration::ZERO).doing("lock", &self.folder)
    }

    pub fn is_locked(&self) -> bool {
        flock::is_held(&self.folder.join("lock")).unwrap_or(true)
    }

    pub(super) fn marker(&self) -> Option<Marker> {
        serde_json::from_slice(&sys::read_regular(&self.folder.join(MARKER), false, 64 << 10).ok()?).ok()
    }

    /// A marker that reserves the tree is made durable, or a power cut would let other work overwrite it.
    pub(super) fn mark(&self, marker: &Marker) -> Result<()> {
        let file = self.folder.join(MARKER);
        if marker.holder.is_some() {
            return (&RealDisk as &dyn Disk).replace(&file, compact(marker).as_bytes());
        }
        fs::write(&file, compact(marker)).doing("write", &file)
    }

    /// How long ago the tree was last prepared or given back.
    pub(super) fn idle_time(&self) -> Duration {
        let used = fs::metadata(self.folder.join(MARKER)).or_else(|_| fs::metadata(&self.folder));
        used.and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
    }

    pub fn is_for(&self, attempt: Uuid) -> bool {
        match self.marker() {
            Some(marker) => marker.holder.is_some_and(|holder| holder.attempt == attempt),
            // `git clean -fdx` takes the marker of a tree in the project, and spares the tree for its `.git`.
            None => !self.pooled,
        }
    }

    /// Gives up the tree of an attempt whose work has been collected. If that fails, the pool sees to it later.
    pub fn release(&self, attempt: Uuid) {
        let Ok(Some(_lock)) = self.lock() else { return };
        if !self.is_for(attempt) {
            return;
        }
        if !self.pooled {
            let _ = sys::remove_tree(&self.folder);
        } else if let Some(marker) = self.marker() {
            let _ = self.mark(&Marker { holder: None, ..marker });
        }
    }

    /// Puts links to the project's neighbours beside the tree, so that a dependency at `../library` is found.
    pub(super) fn link_neighbours(&self, project_top: &Path) -> std::io::Result<()> {
        // A folder with more entries is something like `/tmp`, and not a family of checkouts.
        const MOST: usize = 256;
        let trees = self.folder.join("tree");
        let Some(around) = project_top.parent() else { return Ok(()) };
        let entries = fs::read_dir(around).into_iter().flatten().flatten().take(MOST + 1);
        let mut missing: HashSet<OsString> = entries.map(|entry| entry.file_name()).collect();
        if missing.len() > MOST {
            missing.clear();
        }
        missing.retain(|name| *name != self.name && !name.as_encoded_bytes().starts_with(b"."));
        for entry in fs::read_dir(&trees)? {
            let entry = entry?;
            let is_link = entry.file_type()?.is_symlink();
            if entry.file_name() != self.name && !(is_link && missing.remove(&entry.file_name())) {
                super::mirror::remove_any(&entry.path())?;
            }
        }
        for name in missing {
            // Windows lets few users make links, and most projects need none of these.
            let _ = sys::symlink(around.join(&name), trees.join(&name));
        }
        Ok(())
    }

    /// Deletes all but the lock, which the caller holds and which others may have opened.
    pub(super) fn empty(&self) -> std::io::Result<()> {
        for name in names_in(&self.folder)?.iter().filter(|name| *name != "lock") {
            super::mirror::remove_any(&below(&self.folder, name))?;
        }
        sys::remove_tree(&self.python_path())?;
        sys::remove_tree(&self.cargo_target())
    }
}
