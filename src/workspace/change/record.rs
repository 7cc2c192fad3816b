//! The change itself. It is plain data, so a merge can make one too.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::ledger::{Entry, Kind};
use crate::plan::Task;
use crate::plan::enclosing;
use crate::plan::json::is_default;

/// Paths are portable and relative to the project. Those elsewhere in its repository start with `../`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub files: BTreeMap<String, FileChange>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub folders: BTreeMap<String, FolderChange>,
    /// What could not be recorded: a new `.git`, a submodule that the worker checked out, a path that is too long.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unrecorded: Vec<String>,
    /// The ignored folders, such as `node_modules`, that a private worker installed into. What it put there is dropped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub installed_into: Vec<String>,
    /// The changed files that [`within`](Self::within) took out.
    #[serde(skip)]
    pub left_out: Vec<String>,
    /// The folders on the way to its files that [`within`](Self::within) did not allow it to replace.
    #[serde(skip)]
    pub(super) foreign_folders: BTreeSet<String>,
}

/// `None` is no file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// A commit has the bytes of `before`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub committed: bool,
    /// Set if git ignores the file, which is then in the change only because the task names it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignored: Option<IgnoredFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct IgnoredFile {
    /// The time that it is published with, in nanoseconds. See [`Change::time_limit`].
    pub modified: i64,
    /// It looks like build output or a dependency, so neither version is kept once it is published.
    pub bulky: bool,
}

/// A file's content and permission bits. A link's content is its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    #[serde(flatten)]
    pub entry: Entry,
    pub mode: u32,
}

/// A folder's permission bits. `None` is no folder.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FolderChange {
    pub before: Option<u32>,
    pub after: Option<u32>,
}

impl Version {
    /// With the permissions that git gives a file of this kind.
    pub fn plain(entry: Entry) -> Self {
        let mode = match entry.kind {
            Kind::Link => 0o777,
            Kind::Executable => 0o755,
            Kind::File | Kind::Unreadable => 0o644,
        };
        Self { entry, mode }
    }

    pub fn is_link(&self) -> bool {
        self.entry.kind == Kind::Link
    }

    /// Whether the two differ in their permissions at most.
    pub fn same_content(&self, other: &Self) -> bool {
        let readable = self.entry.kind != Kind::Unreadable && other.entry.kind != Kind::Unreadable;
        readable && self.entry.digest == other.entry.digest && self.is_link() == other.is_link()
    }
}

impl FileChange {
    pub fn new(before: Option<Version>, after: Option<Version>) -> Self {
        Self { before, after, committed: false, ignored: None }
    }

    pub(super) fn is_bulky(&self) -> bool {
        self.ignored.is_some_and(|ignored| ignored.bulky)
    }
}

impl Change {
    pub fn of_files(files: BTreeMap<String, FileChange>) -> Self {
        Self { files, ..Self::default() }
    }

    /// Whether it changes no file. Folders alone are not worth a person's attention.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The part of the change that lies in the project, at paths that `allowed` accepts.
    pub fn within(&self, allowed: impl Fn(&str) -> bool) -> Self {
        let allowed = |path: &str| !is_outside_project(path) && allowed(path);
        let mut part = self.clone();
        part.left_out.extend(part.files.extract_if(.., |path, _| !allowed(path)).map(|(path, _)| path));
        part.folders.retain(|path, _| allowed(path));
        let paths = part.files.keys().chain(part.folders.keys());
        let on_the_way: BTreeSet<_> = paths.flat_map(|path| enclosing(path).skip(1)).collect();
        part.foreign_folders.extend(on_the_way.into_iter().filter(|folder| !allowed(folder)).map(str::to_owned));
        part
    }

    /// The changed files that [`within`](Self::within) would leave out. It is for showing, and cannot be published.
    pub fn outside(&self, allowed: impl Fn(&str) -> bool) -> Self {
        let mut files = self.files.clone();
        files.retain(|path, _| is_outside_project(path) || !allowed(path));
        Self::of_files(files)
    }

    /// The changed files that `task` may not write. They are kept, but neither judged nor published.
    pub fn edits_outside(&self, task: &Task) -> Vec<String> {
        self.outside(|path| task.may_write(path)).files.into_keys().collect()
    }

    /// The same change, with every path renamed.
    pub(in crate::workspace) fn renamed(self, name: impl Fn(&str) -> String) -> Self {
        Self {
            files: self.files.into_iter().map(|(path, file)| (name(&path), file)).collect(),
            folders: self.folders.into_iter().map(|(path, folder)| (name(&path), folder)).collect(),
            unrecorded: self.unrecorded.iter().map(|path| name(path)).collect(),
            installed_into: self.installed_into.iter().map(|path| name(path)).collect(),
            left_out: self.left_out.iter().map(|path| name(path)).collect(),
            foreign_folders: self.foreign_folders.iter().map(|path| name(path)).collect(),
        }
    }

    /// The change that undoes this one, but for bulky ignored files, whose old contents are not kept.
    pub fn reversed(&self) -> Self {
        let mut reversed = self.clone();
        reversed.files.retain(|_, file| !file.is_bulky());
        for file in reversed.files.values_mut() {
            *file = FileChange { before: file.after, after: file.before, committed: false, ..*file };
        }
        for folder in reversed.folders.values_mut() {
            *folder = FolderChange { before: folder.after, after: folder.before };
        }
        reversed
    }
}

pub(super) fn is_outside_project(path: &str) -> bool {
    path == ".." || path.starts_with("../")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_predicate_lets_a_change_leave_the_project() {
        let deleted = FileChange::new(None, None);
        let change = Change { files: ["../x", "y"].map(|path| (path.to_owned(), deleted)).into(), ..Change::default() };
        assert_eq!(change.within(|_| true).left_out, ["../x"]);
        assert_eq!(Vec::from_iter(change.outside(|_| true).files.into_keys()), ["../x"]);
    }
}
