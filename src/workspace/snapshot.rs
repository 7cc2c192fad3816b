//! Listing files with the digests of their contents: a task's scope, a shared path, or all that git tracks.

use std::fs;

use super::hashing::{FoundFile, entry_at};
use super::seals::seal_of;
use super::walk::{Ignored, Walk};
use super::{Depth, Scanner};
use crate::error::{Doing, Result};
use crate::ledger::{Blob, Entry, Kind, Listing};
use crate::plan::{Digest, RelPath, Task};
use crate::sys::{self, map_in_parallel};

/// The name of the hash cache for [`Scanner::tracked_files`].
const TRACKED_CACHE: &str = "work-tree";
/// One thread examines this many tracked files at a time.
const FILES_PER_BATCH: usize = 512;

#[derive(Default)]
pub struct Snapshot {
    pub listing: Listing,
}

impl Scanner<'_> {
    /// The source in the task's scope, and its artifacts even if they are ignored.
    pub fn scope(&self, task: &Task, depth: Depth) -> Result<Snapshot> {
        let walk = self.walk(&task.scope, &task.artifacts, Ignored::Skip)?;
        self.snapshot(&task.scope, walk, depth)
    }

    /// The listing of the task's scope, or `None` if it is the one `recorded`.
    ///
    /// With `original`, the scope is listed as `bmad-plus nexus` did it: with ignored files, and without modes.
    pub fn scope_unless(&self, task: &Task, recorded: &Blob, original: bool, depth: Depth) -> Result<Option<Listing>> {
        let ignored = if original { Ignored::Include } else { Ignored::Skip };
        let walk = self.walk(&task.scope, &task.artifacts, ignored)?;
        let scope = Digest::of_json(&task.scope);
        let seal = seal_of(&walk.files, recorded, original);
        if depth == Depth::Cached && self.workspace.seals.get(&scope) == Some(seal) {
            self.note_stamps(&walk.files);
            return Ok(None);
        }

        let settled = walk.files.iter().all(|file| file.stamp.is_settled(self.began));
        let mut listing = self.snapshot(&task.scope, walk, depth)?.listing;
        if original {
            listing = without_modes(&listing);
        }
        let unchanged = listing.blob() == *recorded;
        if unchanged && settled {
            self.workspace.seals.set(scope, seal);
        } else {
            self.workspace.seals.remove(&scope);
        }
        Ok(if unchanged { None } else { Some(listing) })
    }

    /// The source at or below a shared path. Returns `None` for an ignored folder, which is never evidence.
    pub fn shared(&self, path: &RelPath, depth: Depth) -> Result<Option<Snapshot>> {
        let is_file = fs::symlink_metadata(self.at(path.as_str())).is_ok_and(|metadata| metadata.is_file());
        if !is_file && self.is_ignored(&self.below_top(path.as_str()), true)? {
            return Ok(None);
        }
        let roots = std::slice::from_ref(path);
        let walk = self.walk(roots, &[], Ignored::Skip)?;
        self.snapshot(roots, walk, depth).map(Some)
    }

    /// Just these files, ignored or not, with a line for each that is missing too. The paths must be in order.
    pub fn files(&self, paths: &[String], depth: Depth) -> Result<Listing> {
        let cache_name = Digest::of_json(&paths).hex();
        let present = self.list(&self.find_files(paths), &cache_name.as_str()[..32], depth)?;
        Ok(Listing::of_paths(paths.iter().map(String::as_str), &present))
    }

    /// Adds to `present` the files of `recorded` that it lacks only because they are now ignored, as they are on disk.
    ///
    /// Ignore rules differ between users and between releases. A file that is evidence stays evidence under any rules,
    /// so call this before comparing a listing with a recorded one that it does not equal.
    pub fn with_newly_ignored(&self, present: &Listing, recorded: &Listing) -> Result<Listing> {
        let mut files: Vec<(&str, Entry)> = present.entries().collect();
        for (path, _) in recorded.entries() {
            if present.get(path).is_none()
                && self.is_ignored(&self.below_top(path), false)?
                && !self.is_behind_link(path)
                && let Some(entry) = entry_at(&self.at(path)).doing("read", path)?
            {
                files.push((path, entry));
            }
        }
        Ok(Listing::of(files))
    }

    /// Every file that git tracks in the whole work tree and that `skip` leaves, as it is on disk now.
    ///
    /// Paths above the project begin with `../`. Deleted files and submodules are left out.
    /// Outside git nothing says which files are source, and this returns `None`.
    pub fn tracked_files(&self, skip: impl Fn(&str) -> bool) -> Result<Option<Listing>> {
        let (Some(git), Some(tracked)) = (self.workspace.git(), self.tracked()?) else {
            return Ok(None);
        };
        let paths: Vec<String> =
            tracked.paths().map(|path| git.project_path(&path)).filter(|path| !skip(path)).collect();
        let batches: Vec<&[String]> = paths.chunks(FILES_PER_BATCH).collect();
        let found = map_in_parallel(&batches, true, |batch| self.find_files(batch));
        let files: Vec<FoundFile> = found.into_iter().flatten().collect();
        self.list(&files, TRACKED_CACHE, Depth::Cached).map(Some)
    }

    /// Those of `paths` that are files now. As for git, a file behind a symbolic link is not there.
    fn find_files(&self, paths: &[String]) -> Vec<FoundFile> {
        let mut files = Vec::with_capacity(paths.len());
        for siblings in paths.chunk_by(|a, b| sys::parent(a) == sys::parent(b)) {
            if self.is_behind_link(&siblings[0]) {
                continue;
            }
            for path in siblings {
                match sys::if_present(fs::symlink_metadata(self.at(path))) {
                    Ok(Some(metadata)) if !metadata.is_dir() => files.extend(FoundFile::new(path.clone(), &metadata)),
                    Ok(_) => {}
                    Err(_) => files.push(FoundFile::unreadable(path.clone())),
                }
            }
        }
        files
    }

    fn snapshot(&self, roots: &[RelPath], walk: Walk, depth: Depth) -> Result<Snapshot> {
        let roots_digest = Digest::of_json(&roots).hex();
        let cache_name = &roots_digest.as_str()[..32];
        Ok(Snapshot { listing: self.list(&walk.files, cache_name, depth)? })
    }
}

fn without_modes(listing: &Listing) -> Listing {
    let mut files: Vec<(&str, Entry)> = listing.entries().collect();
    for (_, entry) in &mut files {
        if entry.kind == Kind::Executable {
            entry.kind = Kind::File;
        }
    }
    Listing::of(files)
}
