//! What an attempt began from: a commit, and how the files differed from it.
//!
//! git holds the bytes of every file that did not differ, so only the others are listed and stored.
//! Paths here are relative to the top of the work tree.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::store::{Content, StoreWriter, damaged};
use super::{Change, Conflict, Hashes, Plan, Version};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{Digest, STATE_FOLDER, enclosing};
use crate::sys::{self, cache};
use crate::workspace::git::{ObjectFormat, ObjectId, pathspec};
use crate::workspace::source::{Class, ListedFile, TreeListing, below};
use crate::workspace::{Git, Workspace};

#[derive(Default, Serialize, Deserialize)]
pub struct Base {
    pub commit: Option<String>,
    /// The permission bits that the committed files lacked, unless they are among the differences.
    umask: u32,
    /// `None` is a committed file that was missing. The contents are in the store.
    pub differences: BTreeMap<String, Option<Version>>,
    /// The ignored files that the task names. Their contents are not stored.
    pub ignored: BTreeMap<String, Version>,
    /// Every folder's permission bits.
    pub folders: BTreeMap<String, u32>,
    pub repositories: Vec<String>,
    /// Nothing is known of what lay at or below these paths.
    pub unreadable: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aside: super::Aside,
}

pub struct HashedFile<'a> {
    pub listed: &'a ListedFile,
    pub hashes: Hashes,
}

impl HashedFile<'_> {
    pub fn version(&self) -> Version {
        Version { entry: Entry { kind: self.listed.kind, digest: self.hashes.digest }, mode: self.listed.mode }
    }
}

/// The files of a commit.
#[derive(Default)]
pub struct Commit {
    pub id: Option<String>,
    pub files: HashMap<String, CommittedFile>,
    pub submodules: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct CommittedFile {
    kind: Kind,
    pub blob: ObjectId,
}

impl Workspace {
    /// Outside git no id is compared with anything, so either format will do.
    pub(in crate::workspace) fn object_format(&self) -> ObjectFormat {
        self.git.as_ref().map(Git::object_format).unwrap_or_default()
    }

    /// Empty outside git, and before the first commit. With `only`, it has just the files at or below those paths.
    pub(in crate::workspace) fn head_commit(&self, only: Option<&HashSet<String>>) -> Result<Commit> {
        self.commit(self.git.as_ref().and_then(Git::head), only)
    }

    pub(super) fn commit(&self, id: Option<String>, only: Option<&HashSet<String>>) -> Result<Commit> {
        let Some(id) = id else { return Ok(Commit::default()) };
        let git = self.git.as_ref().ok_or_else(|| damaged(format_args!("commit {id}")))?;
        let listed = match only {
            Some(paths) => {
                let question = ["ls-tree", "-r", "-z", &id, "--"].map(OsString::from);
                git.ask(question.into_iter().chain(paths.iter().map(|path| pathspec("literal", path))))?
            }
            None => self.list_whole_commit(git, &id)?,
        };
        let mut commit = Commit { id: Some(id), files: HashMap::with_capacity(listed.len() / 64), submodules: vec![] };
        for record in listed.split(|&byte| byte == 0) {
            let Some(tab) = memchr::memchr(b'\t', record) else { continue };
            let path = sys::escape(&record[tab + 1..]);
            let kind = match &record[..6] {
                b"100644" => Kind::File,
                b"100755" => Kind::Executable,
                b"120000" => Kind::Link,
                _ => {
                    commit.submodules.push(path);
                    continue;
                }
            };
            if let Some(blob) = ObjectId::from_hex(&record["100644 blob ".len()..tab]) {
                commit.files.insert(path, CommittedFile { kind, blob });
            }
        }
        Ok(commit)
    }

    /// A commit never changes, and every private attempt needs its files twice, so the last answer is kept.
    fn list_whole_commit(&self, git: &Git, id: &str) -> Result<Vec<u8>> {
        let state = self.root.join(STATE_FOLDER);
        let file = state.join("cache/commit");
        let key = Digest::of(id);
        if let Some(listed) = cache::read_keyed(&file, &key) {
            return Ok(listed);
        }
        let listed = git.ask(["ls-tree", "-r", "-z", id])?;
        // Work is also collected after `git clean`, when a new file here would no longer be ignored.
        if state.join(".gitignore").exists() {
            cache::write_keyed(&file, &key, &listed);
        }
        Ok(listed)
    }
}

impl Base {
    /// Notes the files that lie below `top`, and stores those that git could not give back.
    /// `project_top` has their originals, if they are copies.
    pub fn note(
        writer: &StoreWriter,
        [top, project_top]: [&Path; 2],
        listing: &TreeListing,
        files: &[HashedFile],
        commit: &Commit,
    ) -> Result<Self> {
        let folders = listing.folders.iter().filter(|folder| folder.class != Class::Ignored);
        let mut base = Self {
            commit: commit.id.clone(),
            umask: commonest_umask(files),
            folders: folders.map(|folder| (folder.path.clone(), folder.mode)).collect(),
            repositories: listing.repositories.clone(),
            unreadable: listing.unreadable.clone(),
            ..Self::default()
        };
        let mut unstored = Vec::new();
        let mut committed_paths = 0;
        for file in files {
            let path = &file.listed.path;
            let committed = commit.files.get(path);
            if file.listed.class == Class::Named {
                base.ignored.insert(path.clone(), file.version());
                continue;
            }
            committed_paths += usize::from(committed.is_some());
            if committed.is_some_and(|committed| base.is_as_committed(file, committed)) {
                continue;
            }
            base.differences.insert(path.clone(), Some(file.version()));
            if !writer.has(&file.hashes.digest, file.listed.stamp.size) {
                unstored.push(file);
            }
        }
        if committed_paths < commit.files.len() {
            let source = files.iter().filter(|file| file.listed.class == Class::Source);
            let present: HashSet<_> = source.map(|file| &file.listed.path).collect();
            let missing = commit.files.keys().filter(|path| !present.contains(path));
            base.differences.extend(missing.map(|path| (path.clone(), None)));
        }

        let content = |file: &&HashedFile| {
            let place = below(top, &file.listed.path);
            if file.listed.kind != Kind::Link {
                return Content::File(place);
            }
            // The copy of a link may have been repaired, and the base is what the project had.
            let target = |top| Content::at(below(top, &file.listed.path), true).ok();
            let is_right =
                |content: &Content| matches!(content, Content::Bytes(it) if Digest::of(it) == file.hashes.digest);
            target(top).filter(is_right).or_else(|| target(project_top)).unwrap_or(Content::File(place))
        };
        let digests = writer.put(&Vec::from_iter(unstored.iter().map(content)))?;
        for (file, digest) in unstored.into_iter().zip(digests) {
            // In the project, a file may have changed since it was hashed. The base is what was stored.
            let stored =
                digest.map(|digest| Version { entry: Entry { kind: file.listed.kind, digest }, ..file.version() });
            base.differences.insert(file.listed.path.clone(), stored);
        }
        Ok(base)
    }

    /// Takes the result of this change for what the worker found.
    pub fn begin_from(&mut self, change: &Change) {
        for (path, file) in &change.files {
            self.ignored.remove(path);
            match file.after {
                Some(after) if file.ignored.is_some() => _ = self.ignored.insert(path.clone(), after),
                after => _ = self.differences.insert(path.clone(), after),
            }
        }
    }

    /// Takes over the base of an earlier attempt's change, wherever someone has edited the project since.
    /// With the new base, publishing would overwrite their edit.
    pub fn carry(&mut self, earlier: &Change, plan: &Plan) {
        for Conflict { path, .. } in &plan.conflicts {
            let file = earlier.files.get(path);
            let before = file.and_then(|file| file.before);
            self.ignored.remove(path);
            match before {
                Some(before) if file.is_some_and(|file| file.ignored.is_some()) => {
                    self.ignored.insert(path.clone(), before);
                }
                _ => _ = self.differences.insert(path.clone(), before),
            }
        }
    }

    pub fn is_as_committed(&self, file: &HashedFile, committed: &CommittedFile) -> bool {
        committed.blob == file.hashes.blob
            && committed.kind == file.listed.kind
            && self.usual_mode(committed.kind) == file.listed.mode
    }

    fn usual_mode(&self, kind: Kind) -> u32 {
        match kind {
            Kind::Link => 0o777,
            Kind::Executable => 0o777 & !self.umask,
            Kind::File | Kind::Unreadable => 0o666 & !self.umask,
        }
    }

    /// Every source path that had a file.
    pub fn source_paths<'a>(&'a self, commit: &'a Commit) -> impl Iterator<Item = &'a str> {
        let unchanged = commit.files.keys().filter(|path| !self.differences.contains_key(*path));
        let others = self.differences.iter().filter(|(_, version)| version.is_some()).map(|(path, _)| path);
        unchanged.chain(others).map(String::as_str)
    }

    /// The versions that only the store has.
    pub fn stored_versions(&self) -> impl Iterator<Item = Version> {
        self.differences.values().flatten().copied()
    }

    pub fn knows(&self, path: &str) -> bool {
        self.unreadable.is_empty() || !enclosing(path).any(|outer| self.unreadable.iter().any(|it| it == outer))
    }

    /// The version that each path had. Those that come from git are copied into the store.
    pub fn versions(
        &self,
        workspace: &Workspace,
        writer: &StoreWriter,
        commit: &Commit,
        paths: &[&str],
    ) -> Result<Vec<Option<Version>>> {
        let mut versions = vec![None; paths.len()];
        let mut from_git = Vec::new();
        for (index, path) in paths.iter().enumerate() {
            if let Some(version) = self.ignored.get(*path) {
                versions[index] = Some(*version);
            } else if let Some(version) = self.differences.get(*path) {
                versions[index] = *version;
            } else if let Some(committed) = commit.files.get(*path) {
                from_git.push((index, committed));
            }
        }
        let Some(git) = &workspace.git else { return Ok(versions) };
        let blobs = Vec::from_iter(from_git.iter().map(|(_, committed)| committed.blob));
        for ((index, committed), digest) in from_git.into_iter().zip(store_blobs(git, writer, &blobs)?) {
            let entry = Entry { kind: committed.kind, digest };
            versions[index] = Some(Version { entry, mode: self.usual_mode(committed.kind) });
        }
        Ok(versions)
    }
}

fn commonest_umask(files: &[HashedFile]) -> u32 {
    let mut counts = BTreeMap::<u32, usize>::new();
    for file in files.iter().filter(|file| file.listed.kind == Kind::File) {
        *counts.entry(file.listed.mode).or_default() += 1;
    }
    let mode = counts.into_iter().max_by_key(|(_, count)| *count).map_or(0o644, |(mode, _)| mode);
    // Whoever may read a file may also run it, if it is a program.
    0o777 & !(mode | (mode & 0o444) >> 2)
}

/// Copies blobs from git into the store, with one process and a bounded amount of memory.
fn store_blobs(git: &Git, writer: &StoreWriter, blobs: &[ObjectId]) -> Result<Vec<Digest>> {
    const BATCH_BYTES: usize = 8 << 20;
    if blobs.is_empty() {
        return Ok(Vec::new());
    }
    let mut reader = git.blob_reader().doing("run", "git")?;
    let mut digests = Vec::new();
    let mut batch = Vec::new();
    let mut batch_bytes = 0;
    for blob in blobs {
        let id = blob.hex();
        let bytes = match reader.read(&id, BATCH_BYTES as u64) {
            Err(error) if error.kind() == std::io::ErrorKind::FileTooLarge => {
                digests.push(writer.put_answer(git, ["cat-file", "blob", &id])?);
                continue;
            }
            read => sys::if_present(read).doing("ask", "git")?,
        };
        let bytes = bytes.ok_or_else(|| damaged(format_args!("git's object {id}")))?;
        let digest = Digest::of(&bytes);
        digests.push(digest);
        if !writer.has(&digest, bytes.len() as u64) {
            batch_bytes += bytes.len();
            batch.push(Content::Bytes(bytes));
        }
        if batch_bytes > BATCH_BYTES {
            writer.put(&std::mem::take(&mut batch))?;
            batch_bytes = 0;
        }
    }
    writer.put(&batch)?;
    Ok(digests)
}
