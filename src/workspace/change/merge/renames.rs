//! Finding renames as git does: a deleted file became the added one that is most like it, if half of it is the same.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;

use super::contents::{Contents, Located};
use super::project::Project;
use crate::error::Result;
use crate::plan::Digest;
use crate::workspace::change::record::is_outside_project;
use crate::workspace::change::work::BASE;
use crate::workspace::change::{Base, Change, StoreWriter, Version, Work};
use crate::workspace::git::project_path;
use crate::workspace::merge::{Fingerprint, common_ends};

/// A copy of the [`Base`], which outlives it. It tells the files that are new since then from those that are not.
const FINAL_BASE: &str = "final-base.json";
/// No more pairs of files than this are compared with each other in one go.
const MOST_PAIRS: usize = 1_000_000;

/// New paths by old ones.
pub type Renames = BTreeMap<String, String>;
type Files = BTreeMap<String, Version>;

/// One search for renames. It compares only the files that have the same of what it names.
struct Pass {
    same_content: bool,
    same_name: bool,
    least_similarity: f64,
}

/// The surest and cheapest come first.
const PASSES: [Pass; 4] = [
    Pass { same_content: true, same_name: true, least_similarity: 1.0 },
    Pass { same_content: true, same_name: false, least_similarity: 1.0 },
    Pass { same_content: false, same_name: true, least_similarity: 0.75 },
    Pass { same_content: false, same_name: false, least_similarity: 0.5 },
];

/// The renames in a change.
pub fn within(change: &Change, contents: &Contents) -> Result<Renames> {
    let mut deleted = Files::new();
    let mut added = Files::new();
    for (path, file) in change.files.iter().filter(|(_, file)| file.ignored.is_none()) {
        match (file.before, file.after) {
            (Some(before), None) => _ = deleted.insert(path.clone(), before),
            (None, Some(after)) => _ = added.insert(path.clone(), after),
            _ => {}
        }
    }
    pair_up(deleted, added, contents)
}

impl Work<'_> {
    /// Keeps the base for [`renames_by_others`](Self::renames_by_others). If the copy is lost, fewer renames are found.
    pub(in crate::workspace::change) fn keep_base(&self, writer: &StoreWriter) {
        if let Some(base) = self.store.record_file(self.id, BASE)
            && let Ok(folder) = writer.folder(self.id)
        {
            let _ = fs::copy(base, folder.join(FINAL_BASE));
        }
    }

    /// What the work began from, even if it has been finished since.
    pub(in crate::workspace::change) fn last_base(&self) -> Option<Base> {
        [BASE, FINAL_BASE].into_iter().find_map(|name| self.store.load(self.id, name).ok()?)
    }

    /// The renames that the project has seen since the attempt began. This lists the whole project.
    pub(super) fn renames_by_others(&self, change: &Change, project: &Project, contents: &Contents) -> Result<Renames> {
        let (mut deleted, mut added_paths) = self.files_gone_and_new(&contents.writer)?;
        for (path, file) in project.ahead.iter().flat_map(|ahead| &ahead.files) {
            match (file.before, file.after) {
                _ if file.ignored.is_some() => {}
                (Some(before), None) => _ = deleted.entry(path.clone()).or_insert(before),
                (None, Some(_)) => _ = added_paths.insert(path.clone()),
                _ => {}
            }
        }
        // The change itself knows best what it began from, above all when it undoes earlier work.
        for (path, file) in change.files.iter().filter(|(_, file)| file.ignored.is_none()) {
            deleted.remove(path);
            if let Some(before) = file.before {
                deleted.insert(path.clone(), before);
                added_paths.remove(path);
            }
        }
        let present = project.versions(deleted.keys())?;
        deleted.retain(|path, _| present[path].is_none());
        let added = project.versions(&added_paths)?.into_iter().filter_map(|(path, version)| Some((path, version?)));
        pair_up(deleted, added.collect(), contents)
    }

    /// The source files of the base that are no longer on disk, and the paths of those that it did not have.
    fn files_gone_and_new(&self, writer: &StoreWriter) -> Result<(Files, BTreeSet<String>)> {
        let base = self.last_base();
        let Some(base) = base else { return Ok(Default::default()) };
        // The commit may have been pruned since.
        let Ok(commit) = self.workspace.commit(base.commit.clone(), None) else { return Ok(Default::default()) };
        let listing = self.workspace.list_source(&HashSet::new(), None)?;
        let now: HashSet<&str> = listing.files().map(|file| file.path.as_str()).collect();
        let then: HashSet<&str> = base.source_paths(&commit).collect();
        let from_project = |path: &str| project_path(self.workspace.prefix(), path);
        let is_ours = |path: &&str| base.knows(path) && !is_outside_project(&from_project(path));

        let gone = Vec::from_iter(then.difference(&now).copied().filter(is_ours));
        let versions = base.versions(self.workspace, writer, &commit, &gone)?;
        let gone = gone.into_iter().zip(versions).filter_map(|(path, version)| Some((from_project(path), version?)));
        Ok((gone.collect(), now.difference(&then).copied().filter(is_ours).map(from_project).collect()))
    }
}

fn pair_up(mut deleted: Files, mut added: Files, contents: &Contents) -> Result<Renames> {
    // Empty files are all alike, and none tells where it came from.
    let empty = Digest::of("");
    deleted.retain(|_, version| version.entry.digest != empty);
    let mut renames = Renames::new();
    for pass in PASSES {
        let mut groups: HashMap<_, [Vec<Located>; 2]> = HashMap::new();
        for (end, files) in [&deleted, &added].into_iter().enumerate() {
            for (path, &version) in files {
                let content = if pass.same_content { Some((version.entry.digest, version.is_link())) } else { None };
                let name = if pass.same_name { path.rsplit('/').next() } else { None };
                groups.entry((content, name)).or_default()[end].push(Located { path, version });
            }
        }
        let mut found = Renames::new();
        for [old, new] in groups.values() {
            if (1..=MOST_PAIRS).contains(&(old.len() * new.len())) {
                found.extend(best_pairs(old, new, &pass, contents)?);
            }
        }
        for (old, new) in found {
            deleted.remove(&old);
            added.remove(&new);
            renames.insert(old, new);
        }
    }
    Ok(renames)
}

/// Pairs the most similar files first, and among equals those whose paths are most alike.
fn best_pairs(old: &[Located], new: &[Located], pass: &Pass, contents: &Contents) -> Result<Renames> {
    let fingerprint = |file: &Located| {
        if pass.same_content {
            return Ok(None);
        }
        Ok(contents.read(*file)?.map(|bytes| Fingerprint::of(&bytes)))
    };
    let old_prints = old.iter().map(fingerprint).collect::<Result<Vec<_>>>()?;
    let mut candidates = Vec::new();
    for new in new {
        let new_print = fingerprint(new)?;
        for (old, old_print) in old.iter().zip(&old_prints) {
            let similarity = match (old_print, &new_print) {
                (Some(old), Some(new)) => old.similarity(new),
                _ if pass.same_content => 1.0,
                _ => 0.0,
            };
            if similarity >= pass.least_similarity {
                candidates.push((similarity, shared_bytes(old.path, new.path), old.path, new.path));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
    let mut renames = Renames::new();
    let mut taken = HashSet::new();
    for (_, _, old, new) in candidates {
        if !renames.contains_key(old) && taken.insert(new) {
            renames.insert(old.to_owned(), new.to_owned());
        }
    }
    Ok(renames)
}

fn shared_bytes(one: &str, other: &str) -> usize {
    let (prefix, suffix) = common_ends(one.as_bytes(), other.as_bytes());
    prefix + suffix
}
