//! What a private attempt wrote that publishing did not take: edits outside its paths, and edits that a host
//! made in its tree after handing the work in.

use std::collections::BTreeMap;

use super::plan::Found;
use super::record::is_outside_project;
use super::work::SUBMITTED;
use super::{Change, FileChange, ReplacedFile, Work};
use crate::error::Result;

impl Work<'_> {
    /// The change that leads from what a host last handed in to what it has left in its tree.
    pub fn later_edits(&self) -> Result<Change> {
        match self.store.load::<Change>(self.id, SUBMITTED)? {
            Some(submitted) => Ok(between(&submitted, &self.change()?)),
            None => Ok(Change::default()),
        }
    }

    /// All that published work still holds: its later edits, and its edits outside the paths that it began with.
    pub fn leftovers(&self) -> Result<Change> {
        let mut leftovers = self.edits_outside()?;
        leftovers.files.extend(self.later_edits()?.files);
        Ok(leftovers)
    }

    /// The edits outside the paths that the task had when the work began.
    pub fn edits_outside(&self) -> Result<Change> {
        let attempt = self.attempt()?;
        Ok(self.change()?.outside(|path| attempt.may_write(path)))
    }

    /// The files of `change` whose new content the project does not have at that path. A deletion has no content.
    pub fn missing_from_project(&self, change: &Change) -> Change {
        let mut files = change.files.clone();
        files.retain(|path, file| {
            let Some(after) = file.after else { return false };
            if is_outside_project(path) {
                return true;
            }
            !matches!(Found::at(&self.workspace.root, path), Ok(Found::File(present)) if present.same_content(&after))
        });
        Change::of_files(files)
    }

    /// Where the store has the new contents of `change`.
    pub fn kept_files(&self, change: &Change) -> Vec<ReplacedFile> {
        let mut files = Vec::new();
        for (path, file) in &change.files {
            if let Some(after) = file.after
                && let Some(kept) = self.store.object(&after.entry.digest)
            {
                files.push(ReplacedFile { path: path.clone(), kept });
            }
        }
        files
    }
}

/// Both changes start from the same base. Bulky ignored files are left out, as nobody wrote them by hand.
fn between(earlier: &Change, later: &Change) -> Change {
    let mut files = BTreeMap::new();
    for (path, file) in &earlier.files {
        // Unless `later` has the file too, the edit was undone.
        files.insert(path.clone(), FileChange { before: file.after, after: file.before, committed: false, ..*file });
    }
    for (path, file) in &later.files {
        files.entry(path.clone()).or_insert(*file).after = file.after;
    }
    files.retain(|_, file| file.before != file.after && !file.is_bulky());
    Change::of_files(files)
}
