//! Comparing a worker's files with the base that it began from, which gives its change.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io;
use std::path::Path;

use super::aside;
use super::base::Commit;
use super::in_place::OwnPaths;
use super::store::{Content, StoreWriter};
use super::{
    Base, Change, FileChange, FolderChange, HashedFile, Hashes, IgnoredFile, KnownFile, KnownFiles, Work, WorkRecord,
};
use crate::error::{Doing, Result};
use crate::ledger::{Kind, Time};
use crate::plan::{Digest, STATE_FOLDER, enclosing};
use crate::sys::{self, map_in_parallel};
use crate::workspace::Workspace;
use crate::workspace::git::project_path;
use crate::workspace::source::{Class, ListedFile, Lister, OPEN_FOLDER, TreeListing, below, is_gone, is_out_of_reach};
use crate::workspace::tree::{Relocation, Slot};

/// An ignored file is taken for build output if it is larger, or if it is one of more than `FEW_IGNORED`.
const SMALL_IGNORED_BYTES: u64 = 1 << 20;
const FEW_IGNORED: usize = 100;

impl Workspace {
    /// Hashes the project's files that were listed below `roots`, but for those that are known. `began` is when the listing began.
    pub(super) fn hash_source<'l>(
        &self,
        listing: &'l TreeListing,
        roots: &HashSet<String>,
        began: Time,
        unreadable: &mut Vec<String>,
    ) -> Result<Vec<HashedFile<'l>>> {
        let format = self.object_format();
        let read = |file: &ListedFile| match Hashes::of_file(&below(self.top(), &file.path), file.kind, format) {
            // Someone has put a link or a folder in its place, so the listed file has gone.
            Err(_) if !file.is_still_at(self.top()) => Err(io::ErrorKind::NotFound.into()),
            hashes => hashes,
        };
        if is_small(listing) {
            return hash_all(listing, &KnownFiles::default(), unreadable, read);
        }
        let name = Digest::of_json(&BTreeSet::from_iter(roots)).hex();
        let cache = self.root.join(STATE_FOLDER).join(format!("cache/source-{:.32}", name.as_str()));
        let known = KnownFiles::load(&cache);
        let files = hash_all(listing, &known, unreadable, read)?;
        let settled = Vec::from_iter(files.iter().filter(|file| file.listed.stamp.is_settled(began)));
        if settled.iter().any(|file| known.get(&file.listed.path, file.listed.stamp).is_none()) {
            let facts =
                |file: &HashedFile| KnownFile { stamp: file.listed.stamp, original: None, hashes: Some(file.hashes) };
            let facts = Vec::from_iter(settled.iter().map(|file| (file.listed.path.as_str(), facts(file))));
            KnownFiles::save(&cache, facts.iter().map(|(path, facts)| (*path, facts)));
        }
        Ok(files)
    }
}

/// Whether reading all of these files costs less than any way to avoid it.
pub(super) fn is_small(listing: &TreeListing) -> bool {
    const FEW_FILES: usize = 32;
    const FEW_BYTES: u64 = 512 << 10;
    listing.files().count() <= FEW_FILES && listing.files().map(|file| file.stamp.size).sum::<u64>() <= FEW_BYTES
}

fn hash_all<'l>(
    listing: &'l TreeListing,
    known: &KnownFiles,
    unreadable: &mut Vec<String>,
    read: impl Fn(&ListedFile) -> io::Result<Hashes> + Sync + Send,
) -> Result<Vec<HashedFile<'l>>> {
    let mut files = Vec::new();
    let mut unknown = Vec::new();
    for listed in listing.files() {
        match known.get_untouched(&listed.path, listed.stamp) {
            Some(KnownFile { hashes: Some(hashes), .. }) => files.push(HashedFile { listed, hashes }),
            // It was copied as an ignored file and is untouched. Only the ignore rules have changed.
            Some(KnownFile { hashes: None, .. }) => {}
            None => unknown.push(listed),
        }
    }
    let hashed = map_in_parallel(&unknown, unknown.len() >= 64, |listed| read(listed));
    for (listed, hashes) in unknown.into_iter().zip(hashed) {
        match hashes {
            Ok(hashes) => files.push(HashedFile { listed, hashes }),
            Err(error) if is_gone(&error) => {}
            Err(error) if is_out_of_reach(&error) => unreadable.push(listed.path.clone()),
            Err(error) => return Err(error).doing("read", &listed.path),
        }
    }
    Ok(files)
}

/// The place where a worker has been at work. Paths are relative to `top`.
struct Collector<'a> {
    work: &'a Work<'a>,
    writer: &'a StoreWriter<'a>,
    attempt: &'a WorkRecord,
    base: &'a Base,
    commit: Commit,
    top: &'a Path,
    /// The paths that are part of the change even if they are ignored.
    named: HashSet<String>,
    /// Undoes the repairs that were made to a tree's files.
    back_to_project: Option<Relocation>,
}

impl Work<'_> {
    /// Compares a whole tree, and stores both versions of every changed file.
    pub(super) fn collect_in_tree(
        &self,
        writer: &StoreWriter,
        attempt: &WorkRecord,
        base: &Base,
        slot: &Slot,
    ) -> Result<Change> {
        let relocation = attempt.tree.as_ref().and_then(|tree| tree.relocation.as_ref());
        let mut named = attempt.named(&attempt.prefix);
        if !base.aside.is_empty() {
            named.insert(aside::folder(&attempt.prefix));
        }
        let collector = Collector {
            work: self,
            writer,
            attempt,
            base,
            commit: self.workspace.commit(base.commit.clone(), None)?,
            top: &slot.top(),
            named,
            back_to_project: relocation.map(Relocation::reversed),
        };
        let listing = collector.list(None)?;
        let mut unknown = listing.unreadable.clone();
        let known = KnownFiles::load(&slot.known_files());
        let files = hash_all(&listing, &known, &mut unknown, |file| collector.hash_in_tree(file))?;
        let mut change = collector.compare(&listing, &files, unknown)?;
        for folder in slot.folders_installed_into(&listing.passed_over) {
            change.installed_into.push(project_path(&attempt.prefix, &folder));
        }
        Ok(change)
    }

    /// Compares these paths of the project, and stores both versions of every changed file.
    pub(super) fn collect_in_project(
        &self,
        writer: &StoreWriter,
        attempt: &WorkRecord,
        base: &Base,
        paths: &OwnPaths,
    ) -> Result<Change> {
        let collector = Collector {
            work: self,
            writer,
            attempt,
            base,
            commit: self.workspace.commit(base.commit.clone(), Some(&paths.all))?,
            top: self.workspace.top(),
            named: paths.named(self.workspace),
            back_to_project: None,
        };
        let began = sys::now();
        let listing = collector.list(Some(&paths.all))?;
        let mut unknown = listing.unreadable.clone();
        let files = self.workspace.hash_source(&listing, &paths.all, began, &mut unknown)?;
        collector.compare(&listing, &files, unknown)
    }
}

impl Collector<'_> {
    fn list(&self, only: Option<&HashSet<String>>) -> Result<TreeListing> {
        let files: HashSet<&str> = self.base.source_paths(&self.commit).collect();
        let folders: HashSet<&str> = files.iter().flat_map(|path| enclosing(path).skip(1)).collect();
        let tracked =
            |path: &str, is_folder: bool| if is_folder { folders.contains(path) } else { files.contains(path) };
        let may_write = |path: &str| self.attempt.may_write(&project_path(&self.attempt.prefix, path));
        let lister = Lister {
            workspace: self.work.workspace,
            top: self.top,
            tracked: &tracked,
            only,
            named: &self.named,
            enter_ignored: None,
            worker_may_write: if self.attempt.private { Some(&may_write) } else { None },
        };
        lister.list()
    }

    fn hash_in_tree(&self, file: &ListedFile) -> io::Result<Hashes> {
        let place = below(self.top, &file.path);
        if file.mode & 0o400 == 0 {
            sys::set_mode(&place, file.mode | 0o400)?;
        }
        let format = self.work.workspace.object_format();
        match self.content(file)? {
            Content::File(place) => Hashes::of_file(&place, file.kind, format),
            Content::Bytes(bytes) => Ok(Hashes::of(&bytes, format)),
        }
    }

    /// The file as the project should have it.
    fn content(&self, file: &ListedFile) -> io::Result<Content> {
        let place = below(self.top, &file.path);
        let Some(relocation) = &self.back_to_project else { return Content::at(place, file.kind == Kind::Link) };
        if file.kind == Kind::Link {
            return Ok(Content::Bytes(relocation.in_bytes(fs::read_link(place)?.as_os_str().as_encoded_bytes())));
        }
        if file.class != Class::Source && Relocation::applies_to(&file.path, file.stamp.size) {
            return Ok(Content::Bytes(relocation.in_bytes(&fs::read(place)?)));
        }
        Ok(Content::File(place))
    }

    /// `unknown` has the paths that could not be read, which must not be taken for deletions.
    fn compare(&self, listing: &TreeListing, files: &[HashedFile], mut unknown: Vec<String>) -> Result<Change> {
        let mut unrecorded = Vec::from_iter(unknown.iter().filter(|path| self.base.knows(path)).cloned());
        for folder in listing.repositories.iter().filter(|folder| !self.base.repositories.contains(folder)) {
            // Without its `.git`, a submodule's files would stop `git submodule update` in the project.
            if self.commit.submodules.contains(folder) {
                unknown.push(folder.clone());
                unrecorded.push(folder.clone());
            } else {
                unrecorded.push(sys::child(folder, ".git"));
            }
        }
        let unknown: HashSet<&str> = unknown.iter().chain(&self.base.unreadable).map(String::as_str).collect();
        let is_known = |path: &str| unknown.is_empty() || !enclosing(path).any(|outer| unknown.contains(outer));

        let mut changed: BTreeMap<&str, Option<&HashedFile>> = BTreeMap::new();
        let present: HashSet<&str> = listing.files().map(|file| file.path.as_str()).collect();
        let before = self.base.source_paths(&self.commit).chain(self.base.ignored.keys().map(String::as_str));
        changed.extend(before.filter(|path| !present.contains(path)).map(|path| (path, None)));
        let differing = files.iter().filter(|file| self.differs(file));
        changed.extend(differing.map(|file| (file.listed.path.as_str(), Some(file))));
        changed.retain(|path, _| is_known(path));

        let prefix = &self.attempt.prefix;
        let mut changed = changed.into_iter().map(|(path, file)| (path.to_owned(), file)).collect();
        aside::bring_back(&self.base.aside, prefix, files, &mut changed);
        let changed = changed.iter().map(|(path, file)| (path.as_str(), *file)).collect();

        let mut folders = self.changed_folders(listing, &changed);
        folders.retain(|path, _| is_known(path) && !aside::is_in_folder(path, prefix));
        let files = self.store_files(&changed)?.into_iter().map(|(path, file)| (path.to_owned(), file)).collect();
        let change = Change { files, folders, unrecorded, ..Change::default() };
        Ok(change.renamed(|path| project_path(&self.attempt.prefix, path)))
    }

    fn differs(&self, file: &HashedFile) -> bool {
        let path = &file.listed.path;
        if let Some(before) = self.base.ignored.get(path) {
            return *before != file.version();
        }
        if let Some(before) = self.base.differences.get(path) {
            return *before != Some(file.version());
        }
        !self.commit.files.get(path).is_some_and(|committed| self.base.is_as_committed(file, committed))
    }

    fn store_files<'p>(
        &self,
        changed: &BTreeMap<&'p str, Option<&HashedFile>>,
    ) -> Result<BTreeMap<&'p str, FileChange>> {
        let paths = Vec::from_iter(changed.keys().copied());
        let befores = self.base.versions(self.work.workspace, self.writer, &self.commit, &paths)?;
        let is_ignored = |path: &str| match changed[path] {
            Some(file) if file.listed.path == path => file.listed.class == Class::Named,
            // A copy that was set aside says nothing of the path that it stands for.
            Some(_) | None => self.base.ignored.contains_key(path),
        };
        let many_ignored = paths.iter().filter(|path| is_ignored(path)).count() > FEW_IGNORED;

        let mut records = BTreeMap::new();
        let mut unstored = Vec::new();
        for ((&path, &file), before) in changed.iter().zip(befores) {
            let mut record = FileChange::new(before, file.map(HashedFile::version));
            record.committed = before.is_some() && !is_ignored(path) && !self.base.differences.contains_key(path);
            if is_ignored(path) {
                let is_large = file.is_some_and(|file| file.listed.stamp.size > SMALL_IGNORED_BYTES);
                // It was built from the base, so it must not look newer than a person's later edit.
                let modified = file.map_or(0, |file| file.listed.stamp.modified.min(self.attempt.began));
                record.ignored =
                    Some(IgnoredFile { modified, bulky: is_large || (many_ignored && !self.named.contains(path)) });
            }
            let is_worth_storing = self.attempt.private || !record.is_bulky();
            if let Some(file) = file
                && is_worth_storing
                && !self.writer.has(&file.hashes.digest, file.listed.stamp.size)
            {
                unstored.push((path, file.listed));
            }
            records.insert(path, record);
        }

        let content = |(path, file): &(&str, &ListedFile)| {
            self.content(file).unwrap_or_else(|_| Content::File(below(self.top, path)))
        };
        let digests = self.writer.put(&Vec::from_iter(unstored.iter().map(content)))?;
        for ((path, _), digest) in unstored.into_iter().zip(digests) {
            // The file may have changed since it was hashed. The record names what was stored.
            let after = &mut records.get_mut(path).expect("each changed path has a record").after;
            match (after.as_mut(), digest) {
                (Some(version), Some(digest)) => version.entry.digest = digest,
                _ => *after = None,
            }
        }
        records.retain(|_, record| record.before != record.after);
        Ok(records)
    }

    fn changed_folders(
        &self,
        listing: &TreeListing,
        changed_files: &BTreeMap<&str, Option<&HashedFile>>,
    ) -> BTreeMap<String, FolderChange> {
        let mut folders = BTreeMap::new();
        for (path, mode) in &self.base.folders {
            folders.insert(path.clone(), FolderChange { before: Some(*mode), after: None });
        }
        for path in &listing.passed_over {
            // It has become ignored, and is still there.
            folders.remove(path);
        }
        for folder in &listing.folders {
            if folder.class != Class::Ignored || folders.contains_key(&folder.path) {
                let record = folders.entry(folder.path.clone()).or_insert(FolderChange { before: None, after: None });
                record.after = Some(folder.mode);
            }
        }
        // Publishing must open a read-only folder to write in it, and close it again.
        let differing = folders.iter().filter(|(_, folder)| folder.before != folder.after);
        let paths = changed_files.keys().copied().chain(differing.map(|(path, _)| path.as_str()));
        let parents: HashSet<String> = paths.filter_map(|path| enclosing(path).nth(1)).map(str::to_owned).collect();
        folders.retain(|path, folder| {
            let is_closed = folder.before.is_some_and(|mode| mode & OPEN_FOLDER != OPEN_FOLDER);
            folder.before != folder.after || (is_closed && parents.contains(path))
        });
        folders.retain(|path, _| !path.is_empty() && !enclosing(&self.attempt.prefix).any(|above| above == path));
        folders
    }
}
