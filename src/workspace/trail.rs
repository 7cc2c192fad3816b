//! Showing that a task's files are as they were at an earlier moment, with one system call for each.

use std::fs;
use std::path::PathBuf;

use super::Scanner;
use super::walk::Ignored;
use crate::ledger::Listing;
use crate::plan::RelPath;
use crate::sys::{self, Alarm, Stamp, Watcher};

/// With more files than this, a walk is the quicker way to their stamps, since it uses every core.
const MOST_STAMPED_SINGLY: usize = 256;

/// The settled stamps of some files, and of the folders around them, which change when an entry comes or goes.
pub struct Trail {
    /// `None` where there was nothing.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    /// A link on the way to one of these would lead to the same stamps, but makes the path count as missing.
    paths: Vec<String>,
    walked: Option<Walked>,
}

/// A walk that must be made again, because it is large or because ignore rules decided what it found.
struct Walked {
    roots: Vec<RelPath>,
    artifacts: Vec<RelPath>,
    files: Vec<(String, Stamp)>,
}

/// What a [`Trail`] is to cover.
pub struct Covered<'a> {
    /// The source at or below these paths.
    pub roots: Vec<RelPath>,
    pub artifacts: &'a [RelPath],
    /// What was once found there. A file in these stays covered if it has become ignored.
    pub recorded: Vec<Listing>,
    /// Single files of the project, which may be missing.
    pub files: Vec<String>,
    /// Files of our own.
    pub stored: Vec<PathBuf>,
}

impl Scanner<'_> {
    /// `None` if something cannot be read, or was written too lately for its stamp to be trusted.
    pub fn trail(&self, Covered { roots, artifacts, recorded, mut files, stored }: Covered) -> Option<Trail> {
        let walk = self.walk(&roots, artifacts, Ignored::Skip).ok()?;
        files.extend(recorded.iter().flat_map(Listing::paths).filter(|path| walk.passed_over(path)).map(str::to_owned));
        let found = Vec::from_iter(walk.files.into_iter().map(|file| (file.path, file.stamp)));
        if !found.iter().all(|(_, stamp)| stamp.is_settled(self.began)) {
            return None;
        }

        let mut stamps = Vec::new();
        for place in files.iter().map(|path| self.at(path)).chain(stored) {
            let metadata = sys::if_present(fs::symlink_metadata(&place)).ok()?;
            stamps.push((place, metadata.as_ref().map(Stamp::of)));
        }
        let mut walked = None;
        if walk.skipped.is_empty() && found.len() <= MOST_STAMPED_SINGLY {
            let found = Vec::from_iter(walk.folders.into_iter().chain(found));
            let missing = roots.iter().filter(|root| !found.iter().any(|(path, _)| path == root.as_str()));
            stamps.extend(missing.map(|root| (self.at(root.as_str()), None)));
            stamps.extend(found.iter().map(|(path, stamp)| (self.at(path), Some(*stamp))));
            files.extend(roots.iter().map(RelPath::to_string));
        } else {
            walked = Some(Walked { roots, artifacts: artifacts.to_vec(), files: found });
        }

        let is_settled = stamps.iter().filter_map(|(_, stamp)| *stamp).all(|stamp| stamp.is_settled(self.began));
        let has_no_link = !files.iter().any(|path| self.is_behind_link(path));
        if is_settled && has_no_link { Some(Trail { stamps, paths: files, walked }) } else { None }
    }

    /// Whether nothing that the trail covers has changed since it was taken.
    pub fn finds_unchanged(&self, trail: &Trail) -> bool {
        let has_stamp = |(place, stamp): &(PathBuf, Option<Stamp>)| {
            sys::if_present(fs::symlink_metadata(place)).is_ok_and(|found| found.as_ref().map(Stamp::of) == *stamp)
        };
        trail.stamps.iter().all(has_stamp)
            && !trail.paths.iter().any(|path| self.is_behind_link(path))
            && trail.walked.as_ref().is_none_or(|walked| self.finds_again(walked))
    }

    /// An alarm that is silent for as long as the trail holds. `None` if only looking can tell that.
    pub fn watch(&self, trail: &Trail, watcher: &Watcher) -> Option<Alarm> {
        if trail.walked.is_some() {
            return None;
        }
        // What is missing cannot be watched.
        let files = trail.stamps.iter().map(|(place, stamp)| Some((place.as_path(), (*stamp)?)));
        let alarm = watcher.watch(&files.collect::<Option<Vec<_>>>()?)?;
        // Something may have happened before the alarm was set.
        if self.workspace.scanner().finds_unchanged(trail) { Some(alarm) } else { None }
    }

    fn finds_again(&self, walked: &Walked) -> bool {
        let Ok(walk) = self.walk(&walked.roots, &walked.artifacts, Ignored::Skip) else { return false };
        let earlier = walked.files.iter().map(|(path, stamp)| (path, stamp));
        walk.files.iter().map(|file| (&file.path, &file.stamp)).eq(earlier)
    }
}
