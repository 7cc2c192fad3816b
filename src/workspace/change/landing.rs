//! A change on its way into the project: what it became by merging, and what `setup` added to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::plan::Found;
use super::store::Content;
use super::{Change, FileChange, Version, Work};
use crate::error::{Doing, Result};
use crate::plan::Digest;
use crate::workspace::Scanner;

/// The merged [`Change`] that is being checked. It is recorded only so that its contents are kept.
pub(super) const CANDIDATE: &str = "candidate.json";
/// A [`Landing`], from just before publishing begins. There is none if the work is published as it is.
pub(super) const LANDING: &str = "landing.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Landing {
    /// The digest of the files of the change that was merged.
    from: Digest,
    pub merged: Change,
}

impl Work<'_> {
    /// Keeps the contents that merging `own` has made, while the checks run on them.
    pub fn keep_candidate(&self, own: &Change, merged: &Change) -> Result<()> {
        if merged.files == own.files {
            return Ok(());
        }
        self.store.writer()?.save(self.id, CANDIDATE, merged)
    }

    /// Records that `merged` is what will be published of `own`. With `was_tried`, publishing has begun before.
    pub fn choose_landing(&self, own: &Change, merged: &Change, was_tried: bool) -> Result<()> {
        let mut earlier = self.earlier_landing(own)?;
        if earlier.is_none() && was_tried {
            // Work that needed no merging has left no record of that try.
            earlier = Some(own.clone());
        }
        if merged.files == own.files && !self.was_merged() {
            return Ok(());
        }
        let mut merged = merged.clone();
        // An earlier try may have written some files already. They are part of what this work did to the project.
        for (path, file) in earlier.iter().flat_map(|earlier| &earlier.files) {
            let present = match Found::at(&self.workspace.root, path).doing("read", path)? {
                Found::File(version) => Some(version),
                Found::Nothing | Found::Folder | Found::Obstacle(_) => None,
            };
            if present == file.after {
                merged.files.entry(path.clone()).or_insert(*file);
            }
        }
        self.store.writer()?.save(self.id, LANDING, &Landing { from: Digest::of_json(&own.files), merged })
    }

    /// Whether what is published of the work differs from what its worker left.
    pub fn was_merged(&self) -> bool {
        self.store.record_file(self.id, LANDING).is_some()
    }

    /// What is, or has been, published of `own`.
    pub fn landing(&self, own: Change) -> Result<Change> {
        Ok(match self.store.load::<Landing>(self.id, LANDING)? {
            Some(Landing { merged, .. }) => Change { files: merged.files, folders: merged.folders, ..own },
            None => own,
        })
    }

    /// What an unfinished publishing of this very change set out to write. Merging again must start from that, or a
    /// file that it did write would get the change twice.
    pub fn earlier_landing(&self, own: &Change) -> Result<Option<Change>> {
        let Some(Landing { from, merged }) = self.store.load(self.id, LANDING)? else { return Ok(None) };
        if from != Digest::of_json(&own.files) {
            return Ok(None);
        }
        Ok(Some(Change { files: merged.files, folders: merged.folders, ..own.clone() }))
    }
}

impl Scanner<'_> {
    /// Stores what the source files among `paths` hold now. `None` is no file.
    pub fn store_source(&self, paths: &[String]) -> Result<BTreeMap<String, Option<Version>>> {
        let writer = self.workspace.store().writer()?;
        let mut versions = BTreeMap::new();
        for path in paths {
            if self.ignores(&self.below_top(path), false) && !self.workspace.scanner().tracks(path, false)? {
                continue;
            }
            let version = match Found::at(&self.root, path).doing("read", path)? {
                Found::File(version) if !version.is_link() => Some(version),
                Found::Nothing => None,
                Found::File(_) | Found::Folder | Found::Obstacle(_) => continue,
            };
            if version.is_some_and(|version| writer.store.object(&version.entry.digest).is_none()) {
                writer.put(&[Content::File(self.at(path))])?;
            }
            versions.insert(path.clone(), version);
        }
        Ok(versions)
    }
}

impl Change {
    /// The one change that does this and then `next`.
    pub fn followed_by(mut self, next: &Self) -> Self {
        for (path, later) in &next.files {
            let file = self.files.entry(path.clone()).or_insert(*later);
            *file = FileChange { before: file.before, committed: file.committed, ..*later };
        }
        for (path, later) in &next.folders {
            self.folders.entry(path.clone()).or_insert(*later).after = later.after;
        }
        self.left_out.extend_from_slice(&next.left_out);
        self.foreign_folders.extend(next.foreign_folders.iter().cloned());
        self
    }

    /// The change that leads from some versions of files to others.
    pub fn between(before: &BTreeMap<String, Option<Version>>, after: &BTreeMap<String, Option<Version>>) -> Self {
        let mut files = BTreeMap::new();
        for (path, &before) in before {
            if let Some(&after) = after.get(path)
                && after != before
            {
                files.insert(path.clone(), FileChange::new(before, after));
            }
        }
        Self::of_files(files)
    }
}
