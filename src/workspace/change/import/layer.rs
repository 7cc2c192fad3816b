//! Reading an overlayfs upper layer that release 0.1.0 was killed before harvesting.
//!
//! The layer has the files that the worker wrote. A device file marks a deletion, and a folder with the
//! opaque attribute hides the project's folder of the same name.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{Node, OldChange, OldChanges, Start};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{Digest, STATE_FOLDER, enclosing};
use crate::sys::{self, Stamp};
use crate::workspace::Workspace;
use crate::workspace::change::plan::version_at;
use crate::workspace::source::{below, is_folder, is_out_of_reach, names_in};

pub(super) fn read(workspace: &Workspace, upper: &Path, prefix_hash: &str, start: &Start) -> Result<OldChanges> {
    let mut reader = Reader {
        workspace,
        start,
        upper: project_in(upper, "", prefix_hash).unwrap_or_else(|| below(upper, workspace.prefix())),
        changes: OldChanges::default(),
        present: HashSet::new(),
        hiding: BTreeSet::new(),
    };
    fs::metadata(upper).doing("read", upper)?;
    sys::if_present(reader.read_folder("")).doing("read", upper)?;
    reader.add_deletions().doing("read", upper)?;
    Ok(reader.changes)
}

/// The layer covers the whole work tree. Only a hash says where the project then was in it.
fn project_in(upper: &Path, folder: &str, hash: &str) -> Option<PathBuf> {
    if Digest::of(folder).hex().as_str().starts_with(hash) {
        return Some(below(upper, folder));
    }
    let inner = names_in(&below(upper, folder)).ok()?.into_iter().map(|name| sys::child(folder, &name));
    inner.filter(|path| is_folder(&below(upper, path))).find_map(|path| project_in(upper, &path, hash))
}

struct Reader<'a> {
    workspace: &'a Workspace,
    start: &'a Start,
    /// The project's folder in the layer.
    upper: PathBuf,
    changes: OldChanges,
    /// The layer's files and folders.
    present: HashSet<String>,
    /// At and below these paths, the view showed nothing of the project.
    hiding: BTreeSet<String>,
}

impl Reader<'_> {
    fn read_folder(&mut self, folder: &str) -> io::Result<()> {
        for name in names_in(&below(&self.upper, folder))? {
            let path = sys::child(folder, &name);
            if name == ".git" || path == STATE_FOLDER {
                continue;
            }
            match self.read_entry(path) {
                Err(error) if !is_out_of_reach(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn read_entry(&mut self, path: String) -> io::Result<()> {
        let place = below(&self.upper, &path);
        let metadata = fs::symlink_metadata(&place)?;
        let mode = sys::mode(&metadata);
        if !metadata.is_dir() || sys::is_opaque(&place) {
            self.hiding.insert(path.clone());
        }
        let ignored = self.is_ignored(&path, metadata.is_dir());
        if ignored && !self.is_own(&path) && !metadata.is_dir() {
            return Ok(());
        }
        let needed = if metadata.is_dir() { 0o500 } else { 0o400 };
        if (metadata.is_dir() || metadata.is_file()) && mode & needed != needed {
            sys::set_mode(&place, mode | needed)?;
        }
        let base = self.base(&path)?;
        let in_project = fs::symlink_metadata(below(&self.workspace.root, &path)).ok();
        let has_new_mode = in_project.as_ref().is_some_and(|it| self.is_untouched(it) && sys::mode(it) != mode);
        let new = if metadata.is_dir() {
            self.present.insert(path.clone());
            self.read_folder(&path)?;
            if in_project.is_some_and(|found| found.is_dir()) && !has_new_mode {
                return Ok(());
            }
            Node::Folder { mode }
        } else {
            let Some(version) = version_at(&place)?.filter(|it| it.entry.kind != Kind::Unreadable) else {
                return Ok(());
            };
            let entry = version.entry;
            self.present.insert(path.clone());
            if base == Some(entry) && !has_new_mode {
                return Ok(());
            }
            if version.is_link() {
                Node::Link { entry, target: sys::escape_os(fs::read_link(&place)?) }
            } else {
                self.changes.contents.insert(entry.digest, place);
                Node::File { entry, mode, modified: Stamp::of(&metadata).modified }
            }
        };
        self.changes.paths.insert(path, OldChange { new, base, ignored });
        Ok(())
    }

    fn add_deletions(&mut self) -> io::Result<()> {
        let hiding = std::mem::take(&mut self.hiding);
        let listed = self.start.listed.keys().chain(self.start.carried.keys());
        let is_hidden = |path: &&String| enclosing(path).any(|outer| hiding.contains(outer));
        let mut suspects: Vec<String> = listed.filter(is_hidden).chain(&hiding).cloned().collect();
        let mut seen = HashSet::new();
        while let Some(path) = suspects.pop() {
            if !self.is_own(&path) && self.is_ignored(&path, true) || !seen.insert(path.clone()) {
                continue;
            }
            let place = below(&self.workspace.root, &path);
            let was_folder = is_folder(&place);
            if was_folder {
                let names = names_in(&place).unwrap_or_default();
                suspects.extend(names.iter().filter(|name| *name != ".git").map(|name| sys::child(&path, name)));
            }
            let base = self.base(&path)?;
            if !self.present.contains(&path) && (was_folder || base.is_some()) {
                let new = if base.is_some() { Node::NoFile } else { Node::NoFolder };
                let ignored = self.is_ignored(&path, was_folder);
                self.changes.paths.insert(path, OldChange { new, base, ignored });
            }
        }
        Ok(())
    }

    fn is_own(&self, path: &str) -> bool {
        self.start.scope.iter().chain(&self.start.shared).any(|own| own.covers(path))
    }

    fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let from_top = sys::child(self.workspace.prefix(), path);
        !self.start.listed.contains_key(path) && self.workspace.scanner().ignores(&from_top, is_folder)
    }

    fn is_untouched(&self, in_project: &fs::Metadata) -> bool {
        Stamp::of(in_project).changed <= self.start.began
    }

    /// A file that was not read at the start can be read now, if nothing has touched it since.
    fn base(&self, path: &str) -> io::Result<Option<Entry>> {
        if let Some(base) = self.start.carried.get(path) {
            return Ok(*base);
        }
        if let Some(base) = self.start.listed.get(path) {
            return Ok(Some(*base));
        }
        if self.is_own(path) && !enclosing(path).any(|outer| self.start.unlisted.contains(outer)) {
            return Ok(None);
        }
        let place = below(&self.workspace.root, path);
        match fs::symlink_metadata(&place) {
            Ok(found) if !found.is_dir() && self.is_untouched(&found) => Ok(version_at(&place)?.map(|it| it.entry)),
            _ => Ok(None),
        }
    }
}
