//! The project as it will be once the changes ahead in the queue are published.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::error::{Doing, Result};
use crate::plan::enclosing;
use crate::sys;
use crate::workspace::change::plan::Found;
use crate::workspace::change::{Change, Version};
use crate::workspace::map_in_parallel;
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

    /// Whether a file that `change` does not delete is at `folder` or on the way to it.
    pub fn blocks_folder(&self, folder: &str, change: &Change) -> Result<bool> {
        for path in enclosing(folder) {
            let is_ahead = self.ahead.iter().any(|change| change.files.contains_key(path));
            if (is_ahead || !is_folder(&below(self.root, path))) && self.keeps(path, change)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a file that `change` does not delete lies below `path`.
    pub fn has_files_below(&self, path: &str, change: &Change) -> Result<bool> {
        let prefix = format!("{path}/");
        let mut inside = BTreeSet::new();
        for ahead in self.ahead {
            let from_here = ahead.files.range(prefix.clone()..).map(|(path, _)| path);
            inside.extend(from_here.take_while(|path| path.starts_with(&prefix)).cloned());
        }
        let mut unvisited = vec![path.to_owned()];
        while let Some(next) = unvisited.pop() {
            let place = below(self.root, &next);
            if is_folder(&place) {
                let names = names_in(&place).doing("list", &next)?;
                unvisited.extend(names.iter().map(|name| sys::child(&next, name)));
            } else if next != path {
                inside.insert(next);
            }
        }
        for path in &inside {
            if self.keeps(path, change)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn keeps(&self, path: &str, change: &Change) -> Result<bool> {
        let is_deleted = change.files.get(path).is_some_and(|file| file.after.is_none());
        Ok(!is_deleted && self.version(path)?.is_some())
    }
}
