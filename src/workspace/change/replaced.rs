//! The bytes that publishing replaces or deletes, which may be a person's uncommitted work.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use gix_imara_diff::{Algorithm, Diff, InternedInput};
use serde::{Deserialize, Serialize};

use super::landing::{LANDING, Landing};
use super::store::{Content, StoreWriter};
use super::work::{ATTEMPT, CHANGE, SUBMITTED};
use super::{Change, Plan, Version, Work, WorkRecord};
use crate::error::Result;
use crate::plan::Digest;
use crate::plan::json::is_default;
use crate::sys;
use crate::workspace::source::below;

/// A list of [`Replaced`] files.
pub(super) const REPLACED: &str = "replaced.json";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Replaced {
    pub path: String,
    pub version: Version,
    /// It was written over in spite of a conflict, so none of it was merged into what took its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forced: bool,
}

impl Replaced {
    pub fn new(path: &str, version: Version) -> Self {
        Self { path: path.to_owned(), version, forced: false }
    }
}

/// A file that the project had before publishing, or that publishing left out.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ReplacedFile {
    pub path: String,
    /// The file in the store that has its bytes. For a link, those are its target.
    pub kept: PathBuf,
}

impl std::fmt::Display for ReplacedFile {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} as {}", self.path, self.kept.display())
    }
}

impl Work<'_> {
    pub(super) fn replaced(&self) -> Result<Vec<Replaced>> {
        Ok(self.store.load(self.id, REPLACED)?.unwrap_or_default())
    }

    /// Stores, durably, the project's files that `plan` replaces or deletes. Returns those that were in conflict.
    pub(super) fn keep_replaced(
        &self,
        writer: &StoreWriter,
        change: &Change,
        plan: &Plan,
    ) -> Result<Vec<ReplacedFile>> {
        let in_conflict: HashSet<_> = plan.conflicts.iter().map(|conflict| &conflict.path).collect();
        let overwritten = plan.writes.iter().filter_map(|(path, write)| Some((path, write.present.as_ref()?)));
        let mut files = Vec::new();
        for (path, version) in plan.removed_files.iter().chain(overwritten) {
            let is_expendable = change.files.get(path).is_some_and(|file| file.committed || file.is_bulky());
            if in_conflict.contains(path) || !is_expendable {
                let file = Replaced { forced: in_conflict.contains(path), ..Replaced::new(path, *version) };
                files.push((file, below(&self.workspace.root, path)));
            }
        }
        let kept = self.keep_files(writer, files)?;
        Ok(kept.iter().filter(|file| file.forced).filter_map(|file| self.located(file)).collect())
    }

    /// Each of `files` comes with the place where it is now.
    pub(super) fn keep_files(&self, writer: &StoreWriter, files: Vec<(Replaced, PathBuf)>) -> Result<Vec<Replaced>> {
        let mut kept = Vec::new();
        if files.is_empty() {
            return Ok(kept);
        }
        let mut unstored = Vec::new();
        let mut contents = Vec::new();
        for (file, place) in files {
            // A copy that only work in place has made was never synced, so it does not count.
            let digest = &file.version.entry.digest;
            if writer.store.object(digest).is_some() && writer.store.intact_object(digest, &file.path).is_ok() {
                kept.push(file);
            } else {
                contents.push(Content::at(place.clone(), file.version.is_link()).unwrap_or(Content::File(place)));
                unstored.push(file);
            }
        }
        for (mut file, digest) in unstored.into_iter().zip(writer.put(&contents)?) {
            if let Some(digest) = digest {
                file.version.entry.digest = digest;
                kept.push(file);
            }
        }
        if !kept.is_empty() {
            let mut all = self.replaced()?;
            all.extend(kept.iter().cloned());
            all.sort_by(|a, b| (&a.path, a.version.entry.digest).cmp(&(&b.path, b.version.entry.digest)));
            all.dedup();
            writer.save(self.id, REPLACED, &all)?;
        }
        Ok(kept)
    }

    fn located(&self, file: &Replaced) -> Option<ReplacedFile> {
        Some(ReplacedFile { path: file.path.clone(), kept: self.store.object(&file.version.entry.digest)? })
    }

    /// What this work's publishing replaced that a person wrote, and that neither the project nor git has.
    /// `by_workers` keeps the answer of [`written_by_workers`](Self::written_by_workers) from one call to the next.
    pub fn only_copies(&self, by_workers: &OnceCell<HashSet<Digest>>) -> Result<Vec<ReplacedFile>> {
        if self.old_folder().is_some() {
            self.attempt()?;
        }
        let mut replaced = self.replaced()?;
        if !replaced.is_empty() {
            let by_workers = by_workers.get_or_init(|| self.written_by_workers());
            // A file that a merge made may have a person's lines too.
            replaced.retain(|file| file.forced || !by_workers.contains(&file.version.entry.digest));
        }
        let mut files = Vec::from_iter(replaced.iter().filter_map(|file| self.located(file)));
        let landing = self.store.load::<Landing>(self.id, LANDING)?.map(|landing| landing.merged).unwrap_or_default();
        files.retain(|file| {
            // Lines that publishing kept, and that are gone now, were given up by whoever has edited the file since.
            let published = landing.files.get(&file.path).and_then(|published| published.after);
            let published = published.and_then(|it| self.store.intact_object(&it.entry.digest, &file.path).ok());
            let in_project = below(&self.workspace.root, &file.path);
            let survives = |committed: &[u8]| {
                published.iter().chain([&in_project]).any(|later| survives_in(later, file, committed))
            };
            !survives(b"")
                && !survives(&self.as_in_base_commit(&file.path).unwrap_or_default())
                && !self.is_in_history(file)
        });
        Ok(files)
    }

    /// Whether publishing this work wrote over a person's uncommitted version of a file.
    pub fn met_edits(&self, by_workers: &HashSet<Digest>) -> Result<bool> {
        Ok(self.replaced()?.iter().any(|file| !by_workers.contains(&file.version.entry.digest)))
    }

    /// The contents that private work has written, in any run.
    pub fn written_by_workers(&self) -> HashSet<Digest> {
        let mut digests = HashSet::new();
        for id in self.store.attempts() {
            let Ok(Some(attempt)) = self.store.load::<WorkRecord>(id, ATTEMPT) else { continue };
            // A host may have edited its tree since it handed in the version that was published.
            let changes = [CHANGE, SUBMITTED].map(|name| self.store.load::<Change>(id, name).ok().flatten());
            let files = Vec::from_iter(changes.iter().flatten().flat_map(|change| &change.files));
            // In place, an edit outside the task's paths may well be a person's.
            for (_, file) in files.iter().filter(|(path, _)| attempt.private || attempt.may_write(path)) {
                // A worker that only moved a person's file, or changed its mode, did not write it.
                let after = file.after.map(|version| version.entry.digest);
                digests.extend(after.map(|digest| (id, digest)));
            }
            let landing = self.store.load::<Landing>(id, LANDING).ok().flatten().map(|landing| landing.merged);
            // A merged file has the worker's lines, and those of the file that it replaced, which is judged by itself.
            let merged = landing.iter().flat_map(|merged| merged.files.values()).filter_map(|file| file.after);
            digests.extend(merged.map(|version| (id, version.entry.digest)));
            for before in files.iter().filter_map(|(_, file)| file.before) {
                digests.remove(&(id, before.entry.digest));
            }
        }
        digests.into_iter().map(|(_, digest)| digest).collect()
    }

    /// The file as the commit that the work began from has it.
    fn as_in_base_commit(&self, path: &str) -> Option<Vec<u8>> {
        let git = self.workspace.git.as_ref()?;
        let object = format!("{}:{}", self.last_base()?.commit?, sys::child(git.prefix(), path));
        git.ask(["cat-file".into(), "--filters".into(), sys::unescape(&object)]).ok()
    }

    /// Whether some branch or tag has had the file with this content, after git's filters.
    fn is_in_history(&self, file: &ReplacedFile) -> bool {
        let Some(git) = &self.workspace.git else { return false };
        let path = sys::unescape(&sys::child(git.prefix(), &file.path));
        let Ok(id) = git.ask(["hash-object".into(), "--path".into(), path.clone(), file.kept.clone().into()]) else {
            return false;
        };
        let object = format!("--find-object={}", String::from_utf8_lossy(&id).trim());
        let search = ["--literal-pathspecs", "log", "-1", "--all", "--format=%H", &object, "--"].map(OsString::from);
        git.ask(search.into_iter().chain([path])).is_ok_and(|commits| !commits.is_empty())
    }
}

/// Whether `later` still has, in order, every line that the replaced file added to `committed`.
fn survives_in(later: &Path, file: &ReplacedFile, committed: &[u8]) -> bool {
    const MOST_BYTES: u64 = 16 << 20;
    let Ok(old) = sys::read_regular(&file.kept, false, MOST_BYTES) else { return false };
    let Ok(new) = sys::read_regular(later, false, MOST_BYTES) else { return old.is_empty() };
    let old_lines: Vec<_> = old.split_inclusive(|&byte| byte == b'\n').collect();
    let edit = Diff::compute(Algorithm::Histogram, &InternedInput::new(committed, old.as_slice()));
    let mut added = edit.hunks().flat_map(|hunk| hunk.after).map(|line| old_lines[line as usize]);
    let mut new_lines = new.split_inclusive(|&byte| byte == b'\n');
    added.all(|line| new_lines.any(|candidate| candidate == line))
}
