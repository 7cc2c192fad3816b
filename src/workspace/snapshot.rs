//! Listing the files of a scope, with their contents' digests.

use std::fs::{self, DirEntry, Metadata};
use std::io;

use sha2::{Digest as _, Sha256};

use super::hashing::{Known, UNREADABLE, kind_of, read_entry};
use super::ignores::Rules;
use super::{Depth, Scanner, map_in_parallel};
use crate::error::{Doing, Error, Result};
use crate::ledger::{Blob, Entry, Kind, Listing};
use crate::plan::json::compact;
use crate::plan::{Digest, RelPath, Task, enclosing};
use crate::sys::{self, Stamp};

const MAX_FILES: usize = 1_000_000;
/// Below these, reading the files is quicker than loading a cache or starting threads.
const FEW_FILES: usize = 16;
const MANY_FILES: usize = 200;
const MANY_BYTES: u64 = 512 << 10;

#[derive(Default)]
pub struct Snapshot {
    pub listing: Listing,
    /// What was passed over: ignored files and folders, and nested repositories' `.git`.
    pub(super) skipped: Vec<String>,
    pub(super) bytes: u64,
}

#[derive(Clone)]
enum Filter {
    Everything,
    Ignoring(Rules),
    /// Inside an ignored folder.
    Tracked,
}

#[derive(Default)]
struct Walk {
    files: Vec<(String, Kind, Stamp)>,
    folders: Vec<(String, Filter)>,
    skipped: Vec<String>,
}

const NO_STAMP: Stamp = Stamp { inode: 0, device: 0, size: 0, modified: 0, changed: 0 };

impl Walk {
    fn add(&mut self, path: String, metadata: &Metadata, filter: impl FnOnce() -> Filter) {
        if metadata.is_dir() {
            self.folders.push((path, filter()));
        } else {
            self.files.push((path, kind_of(metadata), Stamp::of(metadata)));
        }
    }

    /// One digest of every name and stamp, and of the listing that they are taken to stand for.
    fn seal(&self, listing: &Blob, original: bool) -> Digest {
        let mut seal = Sha256::new_with_prefix(compact(&(listing, original)));
        for (path, kind, stamp) in &self.files {
            seal.update(path);
            seal.update([0, *kind as u8]);
            seal.update(stamp.to_bytes().as_flattened());
        }
        Digest(seal.finalize().into())
    }

    fn absorb(&mut self, other: Self) {
        self.files.extend(other.files);
        self.folders.extend(other.folders);
        self.skipped.extend(other.skipped);
    }
}

impl Scanner<'_> {
    /// The task's scope: all that is not ignored, and its artifacts regardless.
    pub fn scope(&self, task: &Task, depth: Depth) -> Result<Snapshot> {
        self.snapshot(&task.scope, &task.artifacts, depth)
    }

    /// The scope's listing, unless it is `recorded`. With `original`, it is listed as the original
    /// did: ignored files too, and no modes.
    pub fn scope_unless(&self, task: &Task, recorded: &Blob, original: bool, depth: Depth) -> Result<Option<Listing>> {
        let walk = self.walk(&task.scope, if original { &[] } else { &task.artifacts }, original)?;
        let (scope, seal) = (Digest::of_json(&task.scope), walk.seal(recorded, original));
        if depth == Depth::Cached && self.workspace.seals.get(&scope) == Some(seal) {
            return Ok(None);
        }
        let settled = walk.files.iter().all(|(.., stamp)| stamp.is_settled(self.began));
        let listing = self.list(&task.scope, walk, original, depth)?.listing;
        let same = listing.blob() == *recorded;
        self.workspace.seals.set(scope, (same && settled).then_some(seal));
        Ok((!same).then_some(listing))
    }

    /// `None` for an ignored folder, which is never evidence.
    pub fn shared(&self, path: &RelPath, depth: Depth) -> Result<Option<Snapshot>> {
        let is_file = fs::symlink_metadata(self.at(path.as_str())).is_ok_and(|found| found.is_file());
        if !is_file && self.ignores(&self.below_top(path.as_str()), true) {
            return Ok(None);
        }
        self.snapshot(std::slice::from_ref(path), &[], depth).map(Some)
    }

    fn snapshot(&self, roots: &[RelPath], artifacts: &[RelPath], depth: Depth) -> Result<Snapshot> {
        self.list(roots, self.walk(roots, artifacts, false)?, false, depth)
    }

    fn walk(&self, roots: &[RelPath], artifacts: &[RelPath], original: bool) -> Result<Walk> {
        let mut walk = Walk::default();
        for root in roots {
            let (path, from_top) = (root.as_str(), self.below_top(root.as_str()));
            let outer = self.folder_of(&from_top);
            match sys::if_present(fs::symlink_metadata(self.at(path))) {
                Ok(None) => {}
                Ok(Some(found)) if !outer.linked && !found.is_symlink() => walk.add(path.to_owned(), &found, || {
                    if original || self.ignores(&from_top, true) {
                        Filter::Everything
                    } else {
                        Filter::Ignoring(outer.rules)
                    }
                }),
                _ => walk.files.push((path.to_owned(), Kind::Unreadable, NO_STAMP)),
            }
        }
        while !walk.folders.is_empty() {
            let level = std::mem::take(&mut walk.folders);
            let heavy = level.len() >= FEW_FILES || walk.files.len() >= MANY_FILES;
            for found in
                map_in_parallel(&level, heavy, |(path, filter)| self.visit(path, filter).doing("list", self.at(path)))
            {
                walk.absorb(found?);
            }
            if walk.files.len() > MAX_FILES {
                let message = format!("The scope {} holds more than {MAX_FILES} files.", crate::ledger::named(roots));
                return Err(Error::unavailable(message).hint("Narrow the scope, or list build output in .gitignore."));
            }
        }
        // The walk has found every artifact that is not ignored.
        walk.skipped.sort_unstable();
        for artifact in artifacts.iter().map(RelPath::as_str) {
            if enclosing(artifact)
                .any(|path| walk.skipped.binary_search_by(|skipped| skipped.as_str().cmp(path)).is_ok())
                && !self.folder_of(&self.below_top(artifact)).linked
                && let Some(found) = fs::symlink_metadata(self.at(artifact)).ok().filter(Metadata::is_file)
            {
                walk.add(artifact.to_owned(), &found, || Filter::Everything);
            }
        }
        Ok(walk)
    }

    fn list(&self, roots: &[RelPath], walk: Walk, original: bool, depth: Depth) -> Result<Snapshot> {
        let bytes = walk.files.iter().map(|(.., stamp)| stamp.size).sum();
        let entries = self.hash(roots, &walk.files, bytes, depth)?;
        let plain = |entry: Entry| {
            if original && entry.kind == Kind::Executable { Entry { kind: Kind::File, ..entry } } else { entry }
        };
        let files = walk.files.iter().zip(entries).filter_map(|((path, ..), entry)| Some((path, plain(entry?))));
        Ok(Snapshot { listing: Listing::of(files.collect()), skipped: walk.skipped, bytes })
    }

    fn visit(&self, folder: &str, filter: &Filter) -> io::Result<Walk> {
        let (mut walk, place) = (Walk::default(), self.at(folder));
        let entries: Vec<DirEntry> = match sys::if_present(fs::read_dir(&place)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                walk.files.push((folder.to_owned(), Kind::Unreadable, NO_STAMP));
                return Ok(walk);
            }
            entries => entries?.into_iter().flatten().collect::<io::Result<_>>()?,
        };
        let path_of = |entry: &DirEntry| sys::child(folder, &sys::escape_os(entry.file_name()));
        let mut entries: Vec<_> = entries.into_iter().map(|entry| (path_of(&entry), entry)).collect();
        let is = |path: &str, name: &str| &path[folder.len() + 1..] == name;
        let filter = match filter {
            Filter::Ignoring(rules) if entries.iter().any(|(path, _)| is(path, ".gitignore")) => {
                Filter::Ignoring(rules.entering(&place, &self.below_top(folder), &self.workspace.matchers))
            }
            filter => filter.clone(),
        };
        walk.skipped.extend(entries.extract_if(.., |(path, _)| is(path, ".git")).map(|(path, _)| path));
        let examined = map_in_parallel(&entries, entries.len() >= 5 * MANY_FILES, |(path, entry)| {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let ignored = match &filter {
                Filter::Everything => false,
                Filter::Ignoring(rules) => !rules.is_empty() && rules.exclude(&self.below_top(path), is_folder),
                Filter::Tracked => true,
            };
            (!ignored || self.tracks(path, is_folder)).then(|| (ignored, sys::if_present(entry.metadata())))
        });
        for ((path, _), examined) in entries.into_iter().zip(examined) {
            match examined {
                None => walk.skipped.push(path),
                Some((_, Ok(None))) => {}
                Some((_, Err(_))) => walk.files.push((path, Kind::Unreadable, NO_STAMP)),
                Some((ignored, Ok(Some(found)))) => {
                    walk.add(path, &found, || if ignored { Filter::Tracked } else { filter.clone() })
                }
            }
        }
        Ok(walk)
    }

    fn hash(
        &self,
        roots: &[RelPath],
        files: &[(String, Kind, Stamp)],
        bytes: u64,
        depth: Depth,
    ) -> Result<Vec<Option<Entry>>> {
        // A view's files have stamps of their own, which are never seen again.
        let cached = !self.in_view && (files.len() >= FEW_FILES || bytes >= MANY_BYTES);
        let name = cached.then(|| Digest::of_json(&roots).hex().as_str()[..32].to_owned());
        let known = name.as_ref().filter(|_| depth == Depth::Cached).map(|name| self.workspace.hashes.get(name));
        let recall = |(_, kind, stamp): &(String, Kind, Stamp)| match kind {
            Kind::Unreadable => Some(UNREADABLE),
            _ => Some(Entry { kind: *kind, digest: known.as_ref()?.get(stamp)? }),
        };
        let mut entries: Vec<_> = files.iter().map(recall).collect();
        let mut unknown: Vec<usize> = (0..files.len()).filter(|&file| entries[file].is_none()).collect();
        if unknown.is_empty() {
            return Ok(entries);
        }
        // Files that were made together lie together.
        unknown.sort_unstable_by_key(|&file| files[file].2.inode);
        let heavy =
            unknown.len() >= MANY_FILES || unknown.iter().map(|&file| files[file].2.size).sum::<u64>() >= MANY_BYTES;
        let read = map_in_parallel(&unknown, heavy, |&file| {
            let (path, kind, stamp) = &files[file];
            read_entry(&self.at(path), *kind, stamp.size).doing("read", path)
        });
        for (file, entry) in unknown.into_iter().zip(read) {
            entries[file] = entry?;
        }
        if let Some(name) = name {
            let settled = files.iter().zip(&entries).filter(|((.., stamp), _)| stamp.is_settled(self.began));
            let readable =
                settled.filter_map(|((.., stamp), entry)| Some((*stamp, entry.filter(|e| *e != UNREADABLE)?.digest)));
            self.workspace.hashes.set(&name, Known::new(readable.collect()));
        }
        Ok(entries)
    }
}
