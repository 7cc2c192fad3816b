//! Preparing a worker's view: noting what it begins from, and making its folders renamable.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::{OPEN_FOLDER, START, Stage, Work, below, is_closed, is_folder, names_in};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{RelPath, Task, TaskId, enclosing};
use crate::sys::{self, Overlay, Stamp};
use crate::workspace::{Depth, Snapshot};

/// More is not copied. Renaming a folder then fails with EXDEV, which `mv` gets round.
const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;

/// All that a harvest needs besides the layers, so that it can be done without the ledger.
#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub task: TaskId,
    pub scope: Vec<RelPath>,
    pub shared: Vec<RelPath>,
    pub artifacts: Vec<RelPath>,
    /// By the file system's clock.
    pub began: i64,
    /// The project's files that are evidence.
    pub listed: BTreeMap<String, Entry>,
    /// The ignored files and folders, which were not read.
    pub unlisted: BTreeSet<String>,
    /// The bases of changes taken over from the last attempt. With a new base, an edit made
    /// in the project between the attempts would be overwritten.
    pub carried: BTreeMap<String, Option<Entry>>,
}

impl Start {
    fn carry(&mut self, changes: Changes) {
        // The view will lack files that have got in the way of these changes, but not by the worker's doing.
        let written = changes.paths.iter().filter(|(_, change)| !change.new.is_removal());
        let folders: HashSet<_> = written.flat_map(|(path, _)| enclosing(path).skip(1)).collect();
        let is_file = |path: &str| changes.paths.get(path).is_some_and(|change| change.new.entry().is_some());
        let in_the_way = |path: &&String| folders.contains(path.as_str()) || enclosing(path).skip(1).any(is_file);
        self.carried.extend(self.listed.keys().filter(in_the_way).map(|path| (path.clone(), None)));
        for (path, change) in changes.paths {
            // A change that has reached the project by other means is what the next one builds on.
            let arrived = change.new.entry().filter(|entry| self.listed.get(&path) == Some(entry));
            self.carried.insert(path, arrived.or(change.base));
        }
    }
}

impl Work<'_> {
    pub(super) fn start(&self) -> Result<Start> {
        self.load(START)?.ok_or_else(|| self.lost())
    }

    /// Lays out the worker's view. `scope` is the project's scope now, and `earlier` the work being retried.
    pub fn begin(&self, task: &Task, scope: &Snapshot, earlier: Option<&Work>) -> Result<Overlay> {
        let overlay = self.lay_out(Stage::Worker)?;
        let upper = self.upper(Stage::Worker);
        let mut start = Start {
            task: task.id.clone(),
            scope: task.scope.clone(),
            shared: task.shared.clone(),
            artifacts: task.artifacts.clone(),
            began: Stamp::of(&fs::metadata(&upper).doing("read", &upper)?).changed,
            listed: BTreeMap::new(),
            unlisted: BTreeSet::new(),
            carried: BTreeMap::new(),
        };
        let (scanner, mut shared) = (self.workspace.scanner(), Vec::new());
        for path in &task.shared {
            match scanner.shared(path, Depth::Cached)? {
                Some(snapshot) => shared.push(snapshot),
                None => _ = start.unlisted.insert(path.to_string()),
            }
        }
        let mut bytes = 0;
        for snapshot in shared.iter().chain([scope]) {
            start.listed.extend(snapshot.listing.entries().map(|(path, entry)| (path.to_owned(), entry)));
            start.unlisted.extend(snapshot.skipped.iter().cloned());
            bytes += snapshot.bytes;
        }
        if start.listed.len() <= MOST_FILES && bytes <= MOST_BYTES {
            let (lower, prefix) = (&overlay.layers[0].lower, scanner.prefix);
            Seed::new(&start, lower, &upper, prefix).copy(task).doing("copy the paths of task", task.id.as_str())?;
        }
        if let Some(earlier) = earlier {
            start.carry(earlier.harvested()?.within(&task.scope));
        }
        self.save(START, &start)?;
        Ok(overlay)
    }
}

/// overlayfs cannot rename a folder that has a lower layer, so whole folders are copied up and marked opaque.
struct Seed<'a> {
    lower: &'a Path,
    upper: &'a Path,
    /// The project's path in both layers.
    prefix: &'a str,
    /// What must not or cannot be copied.
    left: HashSet<&'a str>,
    /// Folders that hold some of that. An opaque copy would hide it, so they are only descended.
    mixed: HashSet<&'a str>,
    /// Copies to make read-only when they have been filled.
    closed: Vec<(PathBuf, u32)>,
}

impl<'a> Seed<'a> {
    fn new(start: &'a Start, lower: &'a Path, upper: &'a Path, prefix: &'a str) -> Self {
        let unreadable = start.listed.iter().filter(|(_, entry)| entry.kind == Kind::Unreadable);
        let left: HashSet<_> = unreadable.map(|(path, _)| path).chain(&start.unlisted).map(String::as_str).collect();
        let mixed = left.iter().flat_map(|path| enclosing(path)).collect();
        Self { lower, upper, prefix, left, mixed, closed: Vec::new() }
    }

    fn copy(mut self, task: &Task) -> io::Result<()> {
        let roots: BTreeSet<_> = task.writable().map(RelPath::as_str).collect();
        for root in roots.iter().filter(|root| !enclosing(root).skip(1).any(|folder| roots.contains(folder))) {
            self.copy_what_is_whole(root)?;
        }
        self.closed.iter().rev().try_for_each(|(folder, mode)| sys::set_mode(folder, *mode))
    }

    fn copy_what_is_whole(&mut self, path: &str) -> io::Result<()> {
        let in_layer = sys::child(self.prefix, path);
        let (from, to) = (below(self.lower, &in_layer), below(self.upper, &in_layer));
        if self.left.contains(path) || !is_folder(&from) {
            return Ok(());
        }
        if self.mixed.contains(path) {
            return names_in(&from)?.iter().try_for_each(|name| self.copy_what_is_whole(&sys::child(path, name)));
        }
        for folder in Vec::from_iter(enclosing(&in_layer)).into_iter().rev() {
            if !below(self.upper, folder).exists() {
                self.copy_folder(&below(self.lower, folder), &below(self.upper, folder))?;
            }
        }
        self.copy_contents(&from, &to)?;
        sys::mark_opaque(&to)
    }

    fn copy_folder(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let mode = copy_folder(from, to)?;
        self.closed.extend(is_closed(mode).then(|| (to.to_owned(), mode)));
        Ok(())
    }

    fn copy_contents(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            // An editor's temporary file may go at any moment.
            sys::if_present(self.copy_entry(&from.join(&name), &to.join(&name)))?;
        }
        Ok(())
    }

    fn copy_entry(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let metadata = fs::symlink_metadata(from)?;
        if metadata.is_dir() {
            self.copy_folder(from, to)?;
            self.copy_contents(from, to)?;
        } else if metadata.is_symlink() {
            sys::symlink(fs::read_link(from)?, to)?;
        } else if metadata.is_file() {
            fs::copy(from, to)?;
            sys::copy_owner(&metadata, to);
            // Build tools would take a new time for a change.
            File::open(to)?.set_modified(metadata.modified()?)?;
        }
        Ok(())
    }
}

/// The folder itself, without what is in it, and open to its owner. Returns the original's mode.
pub(super) fn copy_folder(from: &Path, to: &Path) -> io::Result<u32> {
    let metadata = fs::metadata(from)?;
    fs::create_dir(to)?;
    sys::copy_owner(&metadata, to);
    sys::set_mode(to, sys::mode(&metadata) | OPEN_FOLDER)?;
    Ok(sys::mode(&metadata))
}
