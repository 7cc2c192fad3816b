//! Merging a change with what other tasks and people have done to its files since its attempt began.

mod project;

use std::collections::BTreeMap;

use project::Project;

use super::store::Content;
use super::{Change, Conflict, ConflictKind, FileChange, Version, Work};
use crate::error::{Doing, Result};
use crate::ledger::Kind;
use crate::plan::Digest;
use crate::sys;
use crate::workspace::merge::{MOST_BYTES, Sides, merge_content};
use crate::workspace::source::below;

pub struct Merged {
    /// The change as it must now be applied: each `before` is what the project has with the changes ahead, and each
    /// `after` is the merged result. It lacks the paths that conflict, and the files that already have the result.
    pub change: Change,
    pub conflicts: Vec<Conflict>,
    /// The paths that both sides had changed, and that merged.
    pub combined: Vec<String>,
}

impl Work<'_> {
    /// Merges `change`, which is this work's or a part of it, with the project as it is now and `ahead` on top of that.
    ///
    /// `ahead` has other tasks' merged changes in order, whether or not they have been published meanwhile.
    /// `may_write` says where an edit may follow a file that was renamed. Both versions of every merged file go into
    /// the store, and nothing is written into the project.
    pub fn merge(&self, change: &Change, ahead: &[Change], _may_write: &dyn Fn(&str) -> bool) -> Result<Merged> {
        let project = Project { root: &self.workspace.root, ahead };
        let present = project.versions(change.files.keys())?;
        let mut merged = Change { files: BTreeMap::new(), ..change.clone() };
        let mut conflicts = Vec::new();
        let mut combined = Vec::new();
        for (path, file) in &change.files {
            let present = present[path];
            let after = match file.applied_to(present) {
                Ok(after) => after,
                Err(kind) => match self.merge_file(path, file, present)? {
                    Some(after) => Some(after),
                    None => {
                        conflicts.push(Conflict { path: path.clone(), kind });
                        continue;
                    }
                },
            };
            if present != file.before && present != file.after {
                combined.push(path.clone());
            }
            if after != present {
                let committed = file.committed && present == file.before;
                merged.files.insert(path.clone(), FileChange { before: present, after, committed, ..*file });
            }
        }
        let added = merged.files.iter().filter(|(_, file)| file.before.is_none());
        for path in Vec::from_iter(added.map(|(path, _)| path.clone())) {
            let folder = sys::parent(&path);
            if project.blocks_folder(folder, &merged)? || project.has_files_below(&path, &merged)? {
                merged.files.remove(&path);
                conflicts.push(Conflict { path, kind: ConflictKind::InTheWay });
            }
        }
        conflicts.sort();
        Ok(Merged { change: merged, conflicts, combined })
    }

    fn merge_file(&self, path: &str, file: &FileChange, present: Option<Version>) -> Result<Option<Version>> {
        let Some(versions) = Sides { base: file.before, first: present, second: file.after }.transpose() else {
            return Ok(None);
        };
        let is_text = |version: &Version| matches!(version.entry.kind, Kind::File | Kind::Executable);
        if file.ignored.is_some() || !versions.all().iter().all(is_text) {
            return Ok(None);
        }
        let Some((kind, mode)) = versions.map(|version| (version.entry.kind, version.mode)).trivial() else {
            return Ok(None);
        };
        let writer = self.store.writer()?;
        let mut contents = Vec::new();
        for version in versions.all() {
            let digest = version.entry.digest;
            let place = self.store.any_object(&digest).unwrap_or_else(|| below(&self.workspace.root, path));
            match sys::read_regular(&place, false, MOST_BYTES) {
                Ok(bytes) if Digest::of(&bytes) == digest => contents.push(bytes),
                Ok(_) => return Ok(None),
                Err(error) if error.kind() == std::io::ErrorKind::FileTooLarge => return Ok(None),
                Err(error) => return Err(error).doing("read", &place),
            }
        }
        let Some(bytes) = merge_content(Sides { base: &contents[0], first: &contents[1], second: &contents[2] }) else {
            return Ok(None);
        };
        let entry = crate::ledger::Entry { kind, digest: Digest::of(&bytes) };
        writer.put(&[Content::Bytes(bytes), Content::Bytes(contents.swap_remove(1))])?;
        Ok(Some(Version { entry, mode }))
    }
}
