//! Whether a change may be made: the project must have its base there, or its result already.

use std::fs;
use std::io;
use std::path::Path;

use super::changes::{Change, Changes, Node};
use super::{Work, below, is_folder, names_in};
use crate::error::{Doing, Result};
use crate::ledger::Entry;
use crate::plan::{Task, enclosing};
use crate::sys;
use crate::workspace::hashing::entry_at;

/// What a tree has at a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found<'p> {
    Nothing,
    File(Entry),
    Folder,
    /// This file or link is where a folder on the way to the path should be.
    Obstacle(&'p str),
}

impl<'p> Found<'p> {
    /// Follows no link.
    pub fn at(root: &Path, path: &'p str) -> io::Result<Self> {
        if let Some(obstacle) = obstacle(root, path) {
            return Ok(Self::Obstacle(obstacle));
        }
        let place = below(root, path);
        Ok(if is_folder(&place) { Self::Folder } else { entry_at(&place)?.map_or(Self::Nothing, Self::File) })
    }

    pub fn entry(self) -> Option<Entry> {
        if let Self::File(entry) = self { Some(entry) } else { None }
    }
}

pub(super) fn obstacle<'p>(root: &Path, path: &'p str) -> Option<&'p str> {
    let is_other = |folder: &&str| fs::symlink_metadata(below(root, folder)).is_ok_and(|found| !found.is_dir());
    enclosing(path).skip(1).filter(is_other).last()
}

impl Change {
    /// Whether the file that is there, or the lack of one, is someone else's doing.
    pub fn is_overtaken_by(&self, present: Option<Entry>) -> bool {
        present != self.base && present != self.new.entry()
    }
}

impl Changes {
    fn conflict_at(&self, root: &Path, path: &str, change: &Change) -> io::Result<bool> {
        Ok(match Found::at(root, path)? {
            _ if change.new == Node::NoFolder => false,
            // If the work itself deals with the obstacle, that is judged under its own name.
            Found::Obstacle(obstacle) => !change.new.is_removal() && !self.paths.contains_key(obstacle),
            Found::Folder if change.new.entry().is_none() => false,
            Found::Folder => change.base.is_some() || self.leave_files_in(root, path)?,
            found => change.is_overtaken_by(found.entry()),
        })
    }

    fn leave_files_in(&self, root: &Path, folder: &str) -> io::Result<bool> {
        for path in names_in(&below(root, folder))?.iter().map(|name| sys::child(folder, name)) {
            let left = match is_folder(&below(root, &path)) {
                true => self.leave_files_in(root, &path)?,
                false => !self.paths.contains_key(&path),
            };
            if left {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn conflicts(&self, root: &Path) -> Result<Vec<String>> {
        let mut conflicts = Vec::new();
        for (path, change) in &self.paths {
            if self.conflict_at(root, path, change).doing("read", path)? {
                conflicts.push(path.clone());
            }
        }
        Ok(conflicts)
    }
}

impl Work<'_> {
    /// The paths that both the worker and someone else have changed.
    pub fn conflicts(&self, task: &Task) -> Result<Vec<String>> {
        self.changes(task)?.conflicts(&self.workspace.root)
    }
}
