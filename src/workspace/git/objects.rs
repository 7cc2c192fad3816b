//! Files as they are in commits and in the index.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::{Git, pathspec, records, top_path, unexpected};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};

use crate::sys;
use crate::workspace::hashing::UNREADABLE;

/// The tab that git prints before a name, once `records` has escaped it.
const TAB: &str = "\\x09";
/// This many names fit on a command line on every platform.
const NAMES_PER_CALL: usize = 200;

/// One version of a file, in git's terms.
#[derive(Clone, PartialEq)]
pub struct Version {
    pub kind: Kind,
    /// The id of the object that holds the content.
    pub object: String,
}

impl Version {
    /// Reads the mode and the object's id from the given fields of one of git's records.
    pub(super) fn parse(fields: &str, mode_field: usize, object_field: usize) -> Result<Self> {
        let field = |index: usize| fields.split(' ').nth(index).ok_or_else(|| unexpected(fields));
        let kind = match field(mode_field)? {
            "100644" => Kind::File,
            "100755" => Kind::Executable,
            "120000" => Kind::Link,
            // This is a submodule, which is a folder on disk.
            _ => Kind::Unreadable,
        };
        Ok(Self { kind, object: field(object_field)?.to_owned() })
    }
}

/// Versions of files, by their paths from the project.
pub type Tree = BTreeMap<String, Version>;

impl Git {
    /// A file's bytes in `commit`, or else in the index. Returns `None` if neither has such a file.
    pub fn stored(&self, commit: Option<&str>, path: &str) -> Result<Option<Vec<u8>>> {
        let only_this = pathspec("literal", &top_path(&self.prefix, path));
        let mut version = None;
        if let Some(commit) = commit {
            let listed = self.ask(["ls-tree".into(), "-z".into(), commit.into(), "--".into(), only_this.clone()])?;
            version = self.parse_tree(&listed, 2)?.remove(path);
        }
        if version.is_none() {
            let listed = self.ask(["ls-files".into(), "--stage".into(), "-z".into(), "--".into(), only_this])?;
            version = self.parse_tree(&listed, 1)?.remove(path);
        }
        match version {
            Some(version) if version.kind != Kind::Unreadable => self.content(&version).map(Some),
            _ => Ok(None),
        }
    }

    /// Every file of a commit.
    pub(in crate::workspace) fn tree(&self, commit: &str) -> Result<Tree> {
        self.parse_tree(&self.ask(["ls-tree", "-r", "-z", commit])?, 2)
    }

    /// Parses records of the form `MODE ... TAB PATH`, which have the object's id in the given field.
    fn parse_tree(&self, output: &[u8], object_field: usize) -> Result<Tree> {
        let mut tree = Tree::new();
        for record in records(output) {
            let (fields, path) = record.split_once(TAB).ok_or_else(|| unexpected(&record))?;
            tree.insert(self.project_path(path), Version::parse(fields, 0, object_field)?);
        }
        Ok(tree)
    }

    /// The files that differ between two commits. `None` is the time before the first commit.
    pub(in crate::workspace) fn changed_between(&self, old: Option<&str>, new: Option<&str>) -> Result<Vec<String>> {
        match (old, new) {
            (Some(old), Some(new)) if old != new => {
                let output = self.ask(["diff-tree", "-r", "-z", "--name-only", old, new])?;
                Ok(records(&output).map(|path| self.project_path(&path)).collect())
            }
            (Some(only), None) | (None, Some(only)) => Ok(self.tree(only)?.into_keys().collect()),
            _ => Ok(Vec::new()),
        }
    }

    /// Each file that a commit after `base` added, as it was first committed.
    pub(in crate::workspace) fn added(&self, base: Option<&str>, head: &str) -> Result<Tree> {
        let range = match base {
            Some(base) => format!("{base}..{head}"),
            None => head.to_owned(),
        };
        let mut args = vec!["log", "--diff-filter=A", "-z", "--raw", "--root", "--format="];
        args.extend(["--no-abbrev", "--no-renames", "--no-show-signature", &range, "--"]);
        let log: Vec<String> = records(&self.ask(args)?).collect();
        let mut added = Tree::new();
        // The log has the newest commit first, so the oldest version is the one that stays.
        for [fields, path] in log.as_chunks().0 {
            added.insert(self.project_path(path), Version::parse(fields, 1, 3)?);
        }
        Ok(added)
    }

    /// What a version would be on disk.
    pub(in crate::workspace) fn entry(&self, version: &Version) -> Result<Entry> {
        if version.kind == Kind::Unreadable {
            return Ok(UNREADABLE);
        }
        let file = self.ask_into_file(["cat-file", "blob", &version.object], &std::env::temp_dir())?;
        Ok(Entry { kind: version.kind, digest: sys::hash_file(&file, false, u64::MAX).doing("read", &*file)? })
    }

    fn content(&self, version: &Version) -> Result<Vec<u8>> {
        self.ask(["cat-file", "blob", &version.object])
    }

    /// The ids that these regular files would have if committed now, after git's filters and line-ending rules.
    pub(in crate::workspace) fn object_ids(&self, paths: &[&str]) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for batch in paths.chunks(NAMES_PER_CALL) {
            let mut args: Vec<OsString> = vec!["hash-object".into(), "--".into()];
            args.extend(batch.iter().map(|path| sys::unescape(&top_path(&self.prefix, path))));
            let output = self.ask(args)?;
            ids.extend(String::from_utf8_lossy(&output).lines().map(str::to_owned));
        }
        if ids.len() != paths.len() {
            return Err(unexpected(&format!("{} ids for {} files", ids.len(), paths.len())));
        }
        Ok(ids)
    }
}
