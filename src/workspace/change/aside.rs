//! Files that a worker's tree has under another name, so that its agent does not load them.
//!
//! The file's own path shows another version. The copy still counts as that file when the change is collected,
//! until the worker deletes the copy or changes what the path shows.

use std::collections::BTreeMap;

use super::{Change, FileChange, HashedFile};
use crate::plan::enclosing;
use crate::workspace::git::top_path;

/// At the top of the project's copy in the tree.
const ASIDE_FOLDER: &str = ".nexus-aside";

/// The files that are set aside, by their paths from the project.
/// Each `before` is the version that counts, and each `after` the one that is shown in its place.
pub type Aside = BTreeMap<String, FileChange>;

/// Where the copy lies. A deletion has a copy too, of the file that is shown, so that it can be taken back.
pub fn aside_path(path: &str, file: &FileChange) -> String {
    let kind = if file.before.is_some() { "written" } else { "deleted" };
    format!("{ASIDE_FOLDER}/{kind}/{path}")
}

/// The change that makes the copies, and puts the other versions in their places.
pub(in crate::workspace) fn setting_aside(aside: &Aside) -> Change {
    let mut files = aside.clone();
    for (path, file) in aside {
        files.insert(aside_path(path, file), FileChange { before: None, after: file.before.or(file.after), ..*file });
    }
    Change::of_files(files)
}

/// The folder of the copies, from the top of a work tree that has the project at `prefix`.
pub(super) fn folder(prefix: &str) -> String {
    top_path(prefix, ASIDE_FOLDER).into()
}

pub(super) fn is_in_folder(path: &str, prefix: &str) -> bool {
    let folder = folder(prefix);
    enclosing(path).any(|outer| outer == folder)
}

/// Corrects the `changed` among a tree's `files`, whose paths are from its top.
pub(super) fn bring_back<'f, 'l>(
    aside: &Aside,
    prefix: &str,
    files: &'f [HashedFile<'l>],
    changed: &mut BTreeMap<String, Option<&'f HashedFile<'l>>>,
) {
    let find = |path: &str| {
        let path = top_path(prefix, path);
        files.iter().find(|file| file.listed.path == path)
    };
    for (path, file) in aside {
        let is_as_shown = find(path).map(|found| found.hashes.digest) == file.after.map(|shown| shown.entry.digest);
        if is_as_shown && let Some(copy) = find(&aside_path(path, file)) {
            changed.insert(top_path(prefix, path).into(), file.before.map(|_| copy));
        }
    }
    changed.retain(|path, _| !is_in_folder(path, prefix));
}
