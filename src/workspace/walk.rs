//! Finding the source files below some paths, without reading them.
//!
//! Source is what git tracks or would offer to add. So ignored files are passed over unless git tracks them,
//! and so are sockets and FIFOs.

use std::fs::{self, DirEntry, Metadata};
use std::io;

use super::Scanner;
use super::hashing::{FEW_FILES, FoundFile, MANY_FILES};
use super::ignores::Rules;
use crate::error::{Doing, Error, Result};
use crate::ledger::named;
use crate::plan::{RelPath, enclosing};
use crate::sys::{self, Stamp, map_in_parallel};

const MAX_FILES: usize = 1_000_000;
/// A folder with this many entries is shared out among threads.
const LARGE_FOLDER: usize = 1000;

/// Whether a walk takes ignored files too.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ignored {
    Skip,
    Include,
}

/// Which entries of a folder a walk takes.
#[derive(Clone)]
enum Filter {
    Everything,
    /// Those that the rules leave, and those that git tracks.
    Source(Rules),
    /// Those that git tracks, because the folder itself is ignored.
    Tracked,
}

/// What a walk makes of one entry of a folder.
enum Finding {
    Skipped,
    /// It has gone since the folder was read.
    Gone,
    Unreadable,
    File(Metadata),
    Folder(Filter, Stamp),
}

#[derive(Default)]
pub(super) struct Walk {
    pub files: Vec<FoundFile>,
    /// What was passed over: ignored files and folders, and the `.git` of nested repositories. It is sorted.
    pub skipped: Vec<String>,
    /// The folders that were entered, each with its stamp from before that.
    pub folders: Vec<(String, Stamp)>,
    /// The folders that are still to be read.
    pending: Vec<(String, Filter)>,
}

impl Walk {
    fn add(&mut self, path: String, finding: Finding) {
        match finding {
            Finding::Skipped => self.skipped.push(path),
            Finding::Gone => {}
            Finding::Unreadable => self.files.push(FoundFile::unreadable(path)),
            Finding::File(metadata) => self.files.extend(FoundFile::new(path, &metadata)),
            Finding::Folder(filter, stamp) => {
                self.folders.push((path.clone(), stamp));
                self.pending.push((path, filter));
            }
        }
    }

    fn absorb(&mut self, other: Self) {
        self.files.extend(other.files);
        self.skipped.extend(other.skipped);
        self.folders.extend(other.folders);
        self.pending.extend(other.pending);
    }

    /// Whether `path`, or a folder above it, was passed over.
    pub fn passed_over(&self, path: &str) -> bool {
        enclosing(path).any(|path| self.skipped.binary_search_by(|skipped| skipped.as_str().cmp(path)).is_ok())
    }
}

impl Scanner<'_> {
    /// Finds the source files at or below `roots`, and the `artifacts` even if they are ignored.
    pub(super) fn walk(&self, roots: &[RelPath], artifacts: &[RelPath], ignored: Ignored) -> Result<Walk> {
        let mut walk = Walk::default();
        for root in roots {
            walk.add(root.to_string(), self.examine_root(root.as_str(), ignored)?);
        }
        while !walk.pending.is_empty() {
            let level = std::mem::take(&mut walk.pending);
            let heavy = level.len() >= FEW_FILES || walk.files.len() >= MANY_FILES;
            for found in map_in_parallel(&level, heavy, |(folder, filter)| self.read_folder(folder, filter)) {
                walk.absorb(found?);
            }
            if walk.files.len() > MAX_FILES {
                let message = format!("The scope {} holds more than {MAX_FILES} files.", named(roots));
                return Err(Error::unavailable(message).hint("Narrow the scope, or list build output in .gitignore."));
            }
        }
        walk.skipped.sort_unstable();
        for artifact in artifacts.iter().map(RelPath::as_str) {
            if walk.passed_over(artifact)
                && !self.is_behind_link(artifact)
                && let Ok(metadata) = fs::symlink_metadata(self.at(artifact))
                && metadata.is_file()
            {
                walk.add(artifact.to_owned(), Finding::File(metadata));
            }
        }
        Ok(walk)
    }

    fn examine_root(&self, root: &str, ignored: Ignored) -> Result<Finding> {
        let metadata = match sys::if_present(fs::symlink_metadata(self.at(root))) {
            Ok(Some(metadata)) => metadata,
            Ok(None) => return Ok(Finding::Gone),
            Err(_) => return Ok(Finding::Unreadable),
        };
        // Through a link, a path of the plan could lead anywhere.
        if metadata.is_symlink() || self.is_behind_link(root) {
            return Ok(Finding::Unreadable);
        }
        if !metadata.is_dir() {
            return Ok(Finding::File(metadata));
        }
        // A plan that names an ignored folder means all that is in it.
        let from_top = self.below_top(root);
        if ignored == Ignored::Include || self.is_ignored(&from_top, true)? {
            return Ok(Finding::Folder(Filter::Everything, Stamp::of(&metadata)));
        }
        Ok(Finding::Folder(Filter::Source(self.folder_of(&from_top)?.rules), Stamp::of(&metadata)))
    }

    fn read_folder(&self, folder: &str, filter: &Filter) -> Result<Walk> {
        let mut walk = Walk::default();
        let location = self.at(folder);
        let reader = match sys::if_present(fs::read_dir(&location)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                walk.add(folder.to_owned(), Finding::Unreadable);
                return Ok(walk);
            }
            reader => reader.doing("list", &location)?,
        };

        let mut filter = filter.clone();
        let mut entries = Vec::new();
        for entry in reader.into_iter().flatten() {
            let entry = entry.doing("list", &location)?;
            let name = entry.file_name();
            let path = sys::child(folder, &sys::escape_os(&name));
            if name == ".git" {
                walk.add(path, Finding::Skipped);
                continue;
            }
            if name == ".gitignore"
                && let Filter::Source(rules) = &mut filter
            {
                *rules = rules.entering(&location, &self.below_top(folder), &self.workspace.matchers);
            }
            entries.push((path, entry));
        }

        let heavy = entries.len() >= LARGE_FOLDER;
        let findings = map_in_parallel(&entries, heavy, |(path, entry)| self.examine(path, entry, &filter));
        for ((path, _), finding) in entries.into_iter().zip(findings) {
            walk.add(path, finding?);
        }
        Ok(walk)
    }

    fn examine(&self, path: &str, entry: &DirEntry, filter: &Filter) -> Result<Finding> {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        let ignored = match filter {
            Filter::Everything => false,
            Filter::Source(rules) => !rules.is_empty() && rules.exclude(&self.below_top(path), is_folder),
            Filter::Tracked => true,
        };
        if ignored && !self.tracks(path, is_folder)? {
            return Ok(Finding::Skipped);
        }
        Ok(match sys::if_present(entry.metadata()) {
            Err(_) => Finding::Unreadable,
            Ok(None) => Finding::Gone,
            Ok(Some(metadata)) if !metadata.is_dir() => Finding::File(metadata),
            Ok(Some(metadata)) if ignored => Finding::Folder(Filter::Tracked, Stamp::of(&metadata)),
            Ok(Some(metadata)) => Finding::Folder(filter.clone(), Stamp::of(&metadata)),
        })
    }
}
