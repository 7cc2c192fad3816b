//! The project as it will be once the changes ahead in the queue are published.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::error::{Doing, Result};
use crate::plan::enclosing;
use crate::sys::{self, map_in_parallel};
use crate::workspace::change::plan::Found;
use crate::workspace::change::{Change, Version};
use crate::workspace::source::{below, is_folder, names_in};

/// What each of some paths has. `None` is no file.
pub type Versions = BTreeMap<String, Option<Version>>;

pub struct Project<'a> {
    pub root: &'a Path,
    pub ahead: &'a [Change],
}

impl Project<'_> {
    pub fn version(&self, path: &str) -> Result<Option<Version>> {
        let mut version = match Found::at(self.root, path).doing("read", path)? {
            Found::File(version) => Some(version),
            Found::Nothing | Found::Folder | Found::Obstacle(_) => None,
        };
        for file in self.ahead.iter().filter_map(|change| change.files.get(path)) {
            // A change that does not apply has been published and edited since, or will itself be merged again.
            // Either way the file on disk is the one that must not be lost.
            version = file.applied_to(version).unwrap_or(version);
        }
        Ok(version)
    }

    pub fn versions<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> Result<Versions> {
        let paths = Vec::from_iter(paths);
        let versions = map_in_parallel(&paths, paths.len() >= 64, |path| self.version(path));
        paths.into_iter().zip(versions).map(|(path, version)| Ok((path.clone(), version?))).collect()
    }

    /// The new files of `change` that a file or a folder is in the way of.
    pub fn blocked_files(&self, change: &Change) -> Result<Vec<String>> {
        let mut blocked = Vec::new();
        for (path, _) in change.files.iter().filter(|(_, file)| file.before.is_none()) {
            if self.blocks_folder(sys::parent(path), change)? || self.has_files_below(path, change)? {
                blocked.push(path.clone());
            }
        }
        Ok(blocked)
    }

    /// Takes out of `change` the new folders that a file is in the way of.
    pub fn without_blocked_folders(&self, mut change: Change) -> Result<Change> {
        let new = change.folders.iter().filter(|(_, folder)| folder.before.is_none());
        for path in Vec::from_iter(new.map(|(path, _)| path.clone())) {
            if self.blocks_folder(&path, &change)? {
                change.folders.remove(&path);
            }
        }
        Ok(change)
    }

    /// The folders that `change` adds files to, and did not make, but that now have none. They may have been moved.
    pub fn emptied_folders<'c>(&self, change: &'c Change) -> Result<BTreeSet<&'c str>> {
        let is_old = |folder: &&str| change.folders.get(*folder).is_none_or(|folder| folder.before.is_some());
        let added = change.files.iter().filter(|(_, file)| file.before.is_none() && file.ignored.is_none());
        let folders: BTreeSet<&str> = added.filter_map(|(path, _)| enclosing(path).skip(1).find(is_old)).collect();
        let mut emptied = BTreeSet::new();
        for folder in folders {
            if !self.has_files_below(folder, &Change::default())? {
                emptied.insert(folder);
            }
        }
        Ok(emptied)
    }

    /// Whether a file that `change` does not delete is at `folder` or on the way to it.
    fn blocks_folder(&self, folder: &str, change: &Change) -> Result<bool> {
        for path in enclosing(folder) {
            if self.keeps(path, change)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a file that `change` does not delete lies below `path`.
    fn has_files_below(&self, path: &str, change: &Change) -> Result<bool> {
        let prefix = format!("{path}/");
        for ahead in self.ahead {
            let from_here = ahead.files.range(prefix.clone()..).map(|(path, _)| path);
            for inside in from_here.take_while(|path| path.starts_with(&prefix)) {
                if self.keeps(inside, change)? {
                    return Ok(true);
                }
            }
        }
        if !self.is_real_folder(path) {
            return Ok(false);
        }
        let mut unvisited = vec![path.to_owned()];
        while let Some(next) = unvisited.pop() {
            let place = below(self.root, &next);
            if is_folder(&place) {
                let names = sys::if_present(names_in(&place)).doing("list", &next)?.unwrap_or_default();
                unvisited.extend(names.iter().map(|name| sys::child(&next, name)));
            } else if self.keeps(&next, change)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn keeps(&self, path: &str, change: &Change) -> Result<bool> {
        if change.files.get(path).is_some_and(|file| file.after.is_none()) {
            return Ok(false);
        }
        if self.ahead.iter().any(|change| change.files.contains_key(path)) {
            return Ok(self.version(path)?.is_some());
        }
        let is_file = fs::symlink_metadata(below(self.root, path)).is_ok_and(|found| !found.is_dir());
        Ok(is_file && self.is_real_folder(sys::parent(path)))
    }

    /// Whether it is a folder on disk, and is reached through no link.
    fn is_real_folder(&self, path: &str) -> bool {
        enclosing(path).all(|folder| is_folder(&below(self.root, folder)))
    }
}
