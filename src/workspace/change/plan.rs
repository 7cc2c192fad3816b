//! Working out what must be done to a tree for it to have a change, and whose edits are in the way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::record::is_outside_project;
use super::{Change, FileChange, Version};
use crate::error::{Doing, Error, Result};
use crate::plan::enclosing;
use crate::sys::{self, Stamp, map_in_parallel};
use crate::workspace::Workspace;
use crate::workspace::hashing::{kind_of, read_entry};
use crate::workspace::source::{OPEN_FOLDER, below, is_folder, names_in, permissions};

/// A path that both the worker and someone else have changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Conflict {
    pub path: String,
    pub kind: ConflictKind,
}

/// What the other party did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConflictKind {
    Edited,
    Added,
    Deleted,
    ChangedMode,
    /// They moved the file or its folder, and the change cannot follow.
    Renamed,
    /// Their file is where the change needs a folder, or in a folder that it replaces with a file.
    InTheWay,
}

/// What a tree has at a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found<'p> {
    Nothing,
    File(Version),
    Folder,
    /// This file or link is where a folder on the way to the path should be.
    Obstacle(&'p str),
}

impl<'p> Found<'p> {
    /// Follows no link.
    pub fn at(root: &Path, path: &'p str) -> io::Result<Self> {
        let is_other = |folder: &&str| fs::symlink_metadata(below(root, folder)).is_ok_and(|found| !found.is_dir());
        if let Some(obstacle) = enclosing(path).skip(1).filter(is_other).last() {
            return Ok(Self::Obstacle(obstacle));
        }
        let place = below(root, path);
        if is_folder(&place) {
            return Ok(Self::Folder);
        }
        Ok(version_at(&place)?.map_or(Self::Nothing, Self::File))
    }
}

/// A folder, like a file that may not be read, has the kind `Unreadable`.
pub(super) fn version_at(place: &Path) -> io::Result<Option<Version>> {
    let Some(metadata) = sys::if_present(fs::symlink_metadata(place))? else { return Ok(None) };
    let entry = read_entry(place, kind_of(&metadata), metadata.len())?;
    Ok(entry.map(|entry| Version { entry, mode: permissions(&metadata) }))
}

/// The steps, in the order of the fields. If there are conflicts, they are the steps that overrule them.
#[derive(Default)]
pub struct Plan {
    pub conflicts: Vec<Conflict>,
    /// The read-only folders to make writable, with their modes.
    pub opened_folders: BTreeMap<String, u32>,
    pub removed_files: BTreeMap<String, Version>,
    /// Each is removed, innermost first, if it is empty by then.
    pub removed_folders: BTreeSet<String>,
    pub new_folders: BTreeSet<String>,
    pub writes: BTreeMap<String, Write>,
    pub folder_modes: BTreeMap<String, u32>,
}

pub struct Write {
    pub present: Option<Version>,
    pub version: Version,
    /// The modification time of an ignored file. A source file gets the present time, so that build tools notice it.
    pub modified: Option<i64>,
}

impl Workspace {
    /// What would stop this change from being published now.
    pub fn conflicts(&self, change: &Change) -> Result<Vec<Conflict>> {
        Ok(Plan::new(&self.root, change)?.conflicts)
    }
}

impl Plan {
    pub fn new(root: &Path, change: &Change) -> Result<Self> {
        if let Some(path) = change.files.keys().chain(change.folders.keys()).find(|path| is_outside_project(path)) {
            return Err(Error::input(format!("{path} lies outside the project, so it cannot be written.")));
        }
        let mut plan = Self::default();
        let files = Vec::from_iter(change.files.keys());
        let found = map_in_parallel(&files, files.len() >= 64, |path| Found::at(root, path));
        let time_limit = change.time_limit(root);
        for (path, found) in files.into_iter().zip(found) {
            let found = found.doing("read", path)?;
            plan.add_file(root, change, path, found, time_limit).doing("read", path)?;
        }
        for path in change.folders.keys() {
            plan.add_folder(root, change, path).doing("read", path)?;
        }
        let needed = plan.writes.keys().chain(&plan.new_folders).flat_map(|path| enclosing(path).skip(1));
        let needed: BTreeSet<String> = needed.map(str::to_owned).collect();
        for folder in needed {
            if !matches!(Found::at(root, &folder), Ok(Found::Folder)) {
                plan.new_folders.insert(folder);
            }
        }
        plan.conflicts.sort();
        plan.conflicts.dedup_by(|a, b| a.path == b.path);
        Ok(plan)
    }

    fn conflict(&mut self, path: &str, kind: ConflictKind) {
        self.conflicts.push(Conflict { path: path.to_owned(), kind });
    }

    fn add_file(&mut self, root: &Path, change: &Change, path: &str, found: Found, time_limit: i64) -> io::Result<()> {
        let file = &change.files[path];
        let mut present = None;
        match found {
            Found::File(version) => present = Some(version),
            Found::Obstacle(obstacle) if file.after.is_some() => self.clear_away(root, change, obstacle)?,
            Found::Folder if file.after.is_some() => self.clear_away(root, change, path)?,
            Found::Nothing | Found::Obstacle(_) | Found::Folder => {}
        }
        let result = file.applied_to(present).unwrap_or_else(|kind| {
            self.conflict(path, kind);
            file.after
        });
        match (present, result) {
            _ if present == result => {}
            (Some(present), None) => _ = self.removed_files.insert(path.to_owned(), present),
            (_, Some(version)) => {
                let modified = file.ignored.map(|ignored| ignored.modified.min(time_limit));
                self.writes.insert(path.to_owned(), Write { present, version, modified });
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// Removes all that is at `path`. Each file that the change itself does not deal with is a conflict.
    fn clear_away(&mut self, root: &Path, change: &Change, path: &str) -> io::Result<()> {
        let place = below(root, path);
        if is_folder(&place) {
            self.removed_folders.insert(path.to_owned());
            for name in names_in(&place)? {
                self.clear_away(root, change, &sys::child(path, &name))?;
            }
        } else if !change.files.contains_key(path)
            && !self.removed_files.contains_key(path)
            && let Some(version) = version_at(&place)?
        {
            self.conflict(path, ConflictKind::InTheWay);
            self.removed_files.insert(path.to_owned(), version);
        }
        Ok(())
    }

    fn add_folder(&mut self, root: &Path, change: &Change, path: &str) -> io::Result<()> {
        let folder = change.folders[path];
        let found = Found::at(root, path)?;
        if found == Found::Folder {
            let mode = permissions(&fs::symlink_metadata(below(root, path))?);
            if mode & OPEN_FOLDER != OPEN_FOLDER {
                self.opened_folders.insert(path.to_owned(), mode);
            }
            // A publishing that was killed may have opened it. Any other mode is a person's, and stays.
            let is_ours = |ours: u32| mode == ours || mode == ours | OPEN_FOLDER;
            let is_untouched = folder.before.or(folder.after).is_some_and(is_ours);
            match folder.after {
                None => _ = self.removed_folders.insert(path.to_owned()),
                Some(after) if is_untouched => _ = self.folder_modes.insert(path.to_owned(), after),
                Some(_) => {}
            }
        } else if let (None, Some(after)) = (folder.before, folder.after) {
            match found {
                Found::Obstacle(obstacle) => self.clear_away(root, change, obstacle)?,
                Found::File(_) => self.clear_away(root, change, path)?,
                Found::Nothing | Found::Folder => {}
            }
            self.new_folders.insert(path.to_owned());
            self.folder_modes.insert(path.to_owned(), after);
        }
        Ok(())
    }

    /// The modes that folders must have in the end, innermost first, since a mode may forbid reaching inside.
    pub fn final_modes(&self) -> impl Iterator<Item = (&String, u32)> {
        let modes: BTreeMap<_, _> = self.opened_folders.iter().chain(&self.folder_modes).collect();
        modes.into_iter().rev().map(|(path, mode)| (path, *mode))
    }
}

impl FileChange {
    /// What a file that is now `present` becomes. A person's change of mode survives the worker's edit.
    pub(super) fn applied_to(&self, present: Option<Version>) -> Result<Option<Version>, ConflictKind> {
        if present == self.before || present == self.after {
            return Ok(self.after);
        }
        let Some(present) = present else { return Err(ConflictKind::Deleted) };
        let has_content_of = |version: Option<Version>| version.is_some_and(|version| version.same_content(&present));
        if !has_content_of(self.before) && !has_content_of(self.after) {
            return Err(if self.before.is_some() { ConflictKind::Edited } else { ConflictKind::Added });
        }
        match (self.before, self.after) {
            (Some(before), Some(after)) if before.mode == after.mode && before.entry.kind == after.entry.kind => {
                let mut version = present;
                version.entry.digest = after.entry.digest;
                Ok(Some(version))
            }
            (Some(before), Some(after)) if present.mode == before.mode || present.mode == after.mode => Ok(Some(after)),
            (None, Some(after)) if present.entry == after.entry => Ok(Some(present)),
            _ => Err(ConflictKind::ChangedMode),
        }
    }
}

impl Change {
    /// The latest modification time that its ignored files may get below `root`.
    ///
    /// They may have been built from edits that were left out. Build tools will notice that only if the
    /// files that lack those edits look newer.
    pub fn time_limit(&self, root: &Path) -> i64 {
        const MARGIN: i64 = 2_000_000_000;
        let left_out = self.left_out.iter().filter_map(|path| fs::symlink_metadata(below(root, path)).ok());
        left_out.map(|metadata| Stamp::of(&metadata).modified.saturating_sub(MARGIN)).min().unwrap_or(i64::MAX)
    }
}
