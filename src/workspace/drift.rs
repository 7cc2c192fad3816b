//! Which tracked files differ from a baseline, whether the change was committed, staged or neither.

use std::collections::BTreeSet;

use super::git::{Tree, Version};
use super::hashing::entry_at;
use super::{Git, Scanner, TreeStatus};
use crate::error::{Doing, Result};
use crate::ledger::{Baseline, ChangedFile, Entry, Kind};
use crate::sys;

/// A file that may have changed. Wherever a version is `None`, there is no such file.
struct Suspect {
    file: ChangedFile,
    /// The versions that would be no change: the baseline's, and those that pulls have brought since.
    acceptable: Vec<Option<Version>>,
    present: Option<Version>,
}

impl Suspect {
    fn is_unexplained(&self) -> bool {
        !self.acceptable.contains(&self.present)
    }

    fn is_new(&self) -> bool {
        self.acceptable == [None]
    }
}

impl Scanner<'_> {
    /// Records the work tree as it is now, to compare with later.
    pub fn baseline(&self, status: TreeStatus) -> Result<Baseline> {
        let mut baseline = Baseline {
            project: sys::escape_os(&self.root),
            whole_tree: true,
            head: status.head,
            untracked: status.untracked,
            ..Baseline::default()
        };
        for path in status.dirty {
            let entry = self.entry(&path)?;
            baseline.dirty.insert(path, entry);
        }
        Ok(baseline)
    }

    /// Returns the tracked files that have changed since `baseline` (the strays) and the new files, both sorted.
    ///
    /// `open` says that a path may change freely, and `excused` that some content of it is accounted for.
    pub fn drift(
        &self,
        git: &Git,
        baseline: &Baseline,
        status: &TreeStatus,
        open: impl Fn(&str) -> bool,
        mut excused: impl FnMut(&ChangedFile) -> bool,
    ) -> Result<(Vec<ChangedFile>, Vec<String>)> {
        // A baseline of the project's folder alone cannot tell how old an edit above that folder is.
        let is_watched = |path: &str| baseline.whole_tree || !path.starts_with("../");
        let mut accounted_for =
            |file: &ChangedFile| baseline.dirty.get(&file.path) == Some(&file.entry) || excused(file);

        let mut candidates: BTreeSet<String> = status.dirty.iter().chain(baseline.dirty.keys()).cloned().collect();
        candidates.extend(git.changed_between(baseline.head.as_deref(), status.head.as_deref())?);
        let mut unaccounted = Vec::new();
        for path in candidates {
            if !is_watched(&path) || open(&path) {
                continue;
            }
            let file = ChangedFile { entry: self.entry(&path)?, path };
            if !accounted_for(&file) {
                unaccounted.push(file);
            }
        }

        let mut suspects = suspects_among(git, baseline, status, unaccounted)?;
        if let Some(base) = &baseline.head
            && status.head.is_some()
            && suspects.iter().any(Suspect::is_unexplained)
        {
            accept_pulled_versions(git, base, &mut suspects, accounted_for)?;
        }
        suspects.retain(Suspect::is_unexplained);

        // A file that was first committed since the baseline is new, and is watched from that commit on.
        let mut first_committed = Tree::new();
        if let Some(head) = &status.head
            && status.head != baseline.head
            && suspects.iter().any(Suspect::is_new)
        {
            first_committed = git.added(baseline.head.as_deref(), head)?;
        }
        let mut strays = Vec::new();
        let mut new_files = status.untracked.clone();
        for suspect in suspects {
            let first = first_committed.get(&suspect.file.path);
            if suspect.is_new() && (first.is_none() || first == suspect.present.as_ref()) {
                new_files.insert(suspect.file.path);
            } else {
                strays.push(suspect.file);
            }
        }
        new_files.retain(|path| is_watched(path) && !baseline.untracked.contains(path));
        Ok((strays, new_files.into_iter().collect()))
    }

    fn entry(&self, path: &str) -> Result<Option<Entry>> {
        entry_at(&self.at(path)).doing("read", path)
    }
}

/// Finds out, for each file, which version it had at the baseline and which it has now.
fn suspects_among(
    git: &Git,
    baseline: &Baseline,
    status: &TreeStatus,
    files: Vec<ChangedFile>,
) -> Result<Vec<Suspect>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let tree_of = |commit: &Option<String>| match commit {
        Some(commit) => git.tree(commit),
        None => Ok(Tree::new()),
    };
    let base_tree = tree_of(&baseline.head)?;
    let head_tree = if status.head == baseline.head { &base_tree } else { &tree_of(&status.head)? };

    let mut suspects = Vec::new();
    // These suspects are regular files that differ from HEAD, so git must hash them.
    let mut to_hash = Vec::new();
    for file in files {
        let mut acceptable = Vec::new();
        // What differed from the commit at the start is not restored by going back to the commit.
        if !baseline.dirty.contains_key(&file.path) {
            acceptable.push(base_tree.get(&file.path).cloned());
        }
        let is_committed = !status.dirty.contains(&file.path) && !status.untracked.contains(&file.path);
        let present = match file.entry {
            _ if is_committed => head_tree.get(&file.path).cloned(),
            None => None,
            Some(entry) => {
                if matches!(entry.kind, Kind::File | Kind::Executable) {
                    to_hash.push(suspects.len());
                }
                Some(uncommitted_version(git, entry, &acceptable)?)
            }
        };
        suspects.push(Suspect { file, acceptable, present });
    }

    let paths: Vec<&str> = to_hash.iter().map(|&index| suspects[index].file.path.as_str()).collect();
    let ids = git.object_ids(&paths)?;
    for (index, id) in to_hash.into_iter().zip(ids) {
        if let Some(version) = &mut suspects[index].present {
            version.object = id;
        }
    }
    Ok(suspects)
}

/// The version of a file on disk, with no object id unless it is a link that matches an acceptable version.
/// Links are compared here because `git hash-object` would follow them.
fn uncommitted_version(git: &Git, entry: Entry, acceptable: &[Option<Version>]) -> Result<Version> {
    if entry.kind == Kind::Link {
        for version in acceptable.iter().flatten() {
            if git.entry(version)? == entry {
                return Ok(version.clone());
            }
        }
    }
    Ok(Version { kind: entry.kind, object: String::new() })
}

/// Makes acceptable what each pull since `base` brought.
/// A pull builds on what was there, so it counts only for a file that was acceptable before it.
fn accept_pulled_versions(
    git: &Git,
    base: &str,
    suspects: &mut [Suspect],
    mut accounted_for: impl FnMut(&ChangedFile) -> bool,
) -> Result<()> {
    for pull in git.pulls_since(base)? {
        let tree_before = git.tree(&pull.before)?;
        let tree_after = git.tree(&pull.after)?;
        for suspect in &mut *suspects {
            let path = &suspect.file.path;
            let before = tree_before.get(path).cloned();
            let after = tree_after.get(path).cloned();
            if before == after {
                continue;
            }
            if !suspect.acceptable.contains(&before) {
                let entry = before.map(|version| git.entry(&version)).transpose()?;
                if !accounted_for(&ChangedFile { path: path.clone(), entry }) {
                    continue;
                }
            }
            suspect.acceptable.push(after);
        }
    }
    Ok(())
}
