//! Changes for people and for `git apply` to read, whether they are in the store or have become commits.
//!
//! A [`ChangedFile`] only names its contents. A [`Differ`] reads them into a [`FileDiff`], one file at a time.

mod hunks;
mod patch;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;
use std::sync::Arc;

pub use hunks::Hunks;

use super::plan::Found;
use super::record::is_outside_project;
use super::work::Delivery;
use super::{Change, FileChange, Version, Work};
use crate::error::Result;
use crate::ledger::Kind;
use crate::plan::Digest;
use crate::sys;
use crate::workspace::Workspace;
use crate::workspace::git::{self, BlobReader, top_path};
use crate::workspace::merge::{self, Driver, Sides};

/// Nobody would read the diff of a larger file.
pub const READABLE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct ChangedFile {
    pub path: String,
    before: Option<Side>,
    after: Option<Side>,
    /// The work is unpublished, and someone else has changed the project's file since it began.
    pub base_moved: bool,
}

/// One version of a file, with no more of its permissions than git keeps.
#[derive(Clone, PartialEq)]
struct Side {
    kind: Kind,
    source: Source,
}

#[derive(Clone, PartialEq)]
enum Source {
    Stored(Digest),
    /// The id of an object in git.
    Committed(String),
    Merged(Arc<[u8]>),
}

/// A changed file with its contents.
pub struct FileDiff {
    /// From the project.
    pub path: String,
    /// From the top of the repository, which is how `git apply` reads a path wherever it is run.
    pub top_path: String,
    pub before: Option<Kind>,
    pub after: Option<Kind>,
    pub contents: Contents,
    /// As in [`ChangedFile`].
    pub base_moved: bool,
}

pub enum Contents {
    /// A file that is not there has no bytes.
    Known {
        old: Vec<u8>,
        new: Vec<u8>,
    },
    TooLarge,
    /// A version is damaged or missing.
    Lost,
}

impl Contents {
    /// What to say in place of the lines, where [`FileDiff::hunks`] has none.
    pub fn why_no_lines(&self) -> &'static str {
        match self {
            Self::Known { .. } => "binary",
            Self::TooLarge => "too large to show",
            Self::Lost => "damaged or missing",
        }
    }
}

impl FileDiff {
    /// The old and new text, unless one is not UTF-8, too large or lost.
    pub fn texts(&self) -> Option<(&str, &str)> {
        let Contents::Known { old, new } = &self.contents else { return None };
        if hunks::is_binary(old) || hunks::is_binary(new) {
            return None;
        }
        str::from_utf8(old).ok().zip(str::from_utf8(new).ok())
    }

    /// The changed lines for a person to read, unless the file is binary, too large or lost.
    pub fn hunks(&self) -> Option<Hunks> {
        let Contents::Known { old, new } = &self.contents else { return None };
        Some(Hunks::between(&hunks::readable(old)?, &hunks::readable(new)?))
    }
}

impl Work<'_> {
    /// The source files of `change`, which is this work's or a part of it.
    pub fn changed_files(&self, change: &Change) -> Result<Vec<ChangedFile>> {
        let is_unpublished = self.attempt()?.private && self.delivery()? != Some(Delivery::Published);
        let side = |version: Version| Side { kind: version.entry.kind, source: Source::Stored(version.entry.digest) };
        let mut files = Vec::new();
        for (path, file) in change.files.iter().filter(|(_, file)| file.ignored.is_none()) {
            files.push(ChangedFile {
                path: path.clone(),
                before: file.before.map(side),
                after: file.after.map(side),
                base_moved: is_unpublished && is_overtaken(&self.workspace.root, path, file),
            });
        }
        Ok(files)
    }

    /// The same files with their contents, and how many ignored ones `change` has besides.
    pub fn diff(&self, change: &Change) -> Result<(Vec<FileDiff>, usize)> {
        let mut differ = self.workspace.differ();
        let files = self.changed_files(change)?;
        let diffs = files.iter().map(|file| differ.read(file, READABLE_BYTES)).collect();
        Ok((diffs, change.files.len() - files.len()))
    }
}

fn is_overtaken(project: &Path, path: &str, file: &FileChange) -> bool {
    if is_outside_project(path) {
        return false;
    }
    match Found::at(project, path) {
        Ok(Found::File(present)) => file.applied_to(Some(present)).is_err(),
        Ok(Found::Nothing | Found::Folder | Found::Obstacle(_)) => file.applied_to(None).is_err(),
        Err(_) => false,
    }
}

impl Workspace {
    /// The files that each commit changed, by its id. A commit that git no longer has is left out.
    pub fn committed_files(&self, commits: &[&str]) -> Result<HashMap<String, Vec<ChangedFile>>> {
        let side = |version: git::Version| Side { kind: version.kind, source: Source::Committed(version.object) };
        let mut changes = HashMap::new();
        for (commit, files) in self.require_git()?.files_of(commits)? {
            let files = files.into_iter().map(|file| ChangedFile {
                path: file.path,
                before: file.before.map(side),
                after: file.after.map(side),
                base_moved: false,
            });
            changes.insert(commit, files.collect());
        }
        Ok(changes)
    }

    pub fn differ(&self) -> Differ<'_> {
        Differ { workspace: self, blobs: None }
    }
}

/// Reads the contents of changed files, from the store or from git.
pub struct Differ<'a> {
    workspace: &'a Workspace,
    /// git is started when it is first needed.
    blobs: Option<BlobReader>,
}

impl Differ<'_> {
    /// A version of more than `limit` bytes is not read.
    pub fn read(&mut self, file: &ChangedFile, limit: u64) -> FileDiff {
        let contents = match (self.bytes(&file.before, limit), self.bytes(&file.after, limit)) {
            (Ok(old), Ok(new)) => Contents::Known { old, new },
            (Err(error), _) | (_, Err(error)) if error.kind() == io::ErrorKind::FileTooLarge => Contents::TooLarge,
            (Err(_), _) | (_, Err(_)) => Contents::Lost,
        };
        FileDiff {
            path: file.path.clone(),
            top_path: top_path(self.workspace.prefix(), &file.path).into_owned(),
            before: file.before.as_ref().map(|side| side.kind),
            after: file.after.as_ref().map(|side| side.kind),
            contents,
            base_moved: file.base_moved,
        }
    }

    /// The file's part of a patch that `git apply` turns into exactly the new bytes.
    pub fn exact_patch(&mut self, file: &FileDiff) -> Vec<u8> {
        file.exact_patch(self.workspace.object_format())
    }

    /// Makes one change, in the order of paths, of several that happened one after another.
    ///
    /// What someone else did to a file between two of them is left out. Where the later one builds on that,
    /// the file is listed once for each.
    pub fn combine(&mut self, in_order: impl IntoIterator<Item = ChangedFile>) -> Vec<ChangedFile> {
        let mut by_path: BTreeMap<String, Vec<ChangedFile>> = BTreeMap::new();
        for file in in_order {
            let steps = by_path.entry(file.path.clone()).or_default();
            if let Some(so_far) = steps.last_mut()
                && let Some(after) = self.merged(&so_far.after, &file)
            {
                so_far.after = after;
                so_far.base_moved |= file.base_moved;
            } else {
                steps.push(file);
            }
        }
        by_path.into_values().flatten().filter(|file| file.before != file.after).collect()
    }

    /// What `present` becomes by the change to `file`, or `None` if the two conflict.
    fn merged(&mut self, present: &Option<Side>, file: &ChangedFile) -> Option<Option<Side>> {
        let sides = Sides { base: &file.before, first: present, second: &file.after };
        if let Some(result) = sides.trivial() {
            return Some(result.clone());
        }
        let kinds = sides.map(|side| side.as_ref().map(|side| side.kind)).transpose()?;
        if kinds.all().contains(&Kind::Link) {
            return None;
        }
        let contents = sides.map(|side| self.bytes(side, merge::MOST_BYTES).ok()).transpose()?;
        let merger = merge::File { path: &file.path, driver: Driver::Text, is_new: false };
        let merged = merger.merge(contents.as_ref().map(Vec::as_slice))?;
        Some(Some(Side { kind: kinds.trivial()?, source: Source::Merged(merged.into()) }))
    }

    fn bytes(&mut self, side: &Option<Side>, limit: u64) -> io::Result<Vec<u8>> {
        let Some(side) = side else { return Ok(Vec::new()) };
        match &side.source {
            Source::Stored(digest) => {
                let object = self.workspace.store().any_object(digest).ok_or(io::ErrorKind::NotFound)?;
                let bytes = sys::read_regular(&object, false, limit)?;
                if Digest::of(&bytes) != *digest {
                    return Err(io::ErrorKind::InvalidData.into());
                }
                Ok(bytes)
            }
            Source::Committed(object) => {
                let blobs = match self.blobs.take() {
                    Some(blobs) => blobs,
                    None => self.workspace.git().ok_or(io::ErrorKind::NotFound)?.blob_reader()?,
                };
                self.blobs.insert(blobs).read(object, limit)
            }
            Source::Merged(bytes) => sys::read_limited(&**bytes, bytes.len() as u64, limit),
        }
    }
}
