//! Hashing files, in parallel and through the cache.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use super::Scanner;
use super::hash_cache::HashCache;
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind, Listing};
use crate::plan::Digest;
use crate::sys::{self, Stamp, hash_file, map_in_parallel};

/// Fewer files than this are read sooner than a cache is loaded.
pub(super) const FEW_FILES: usize = 16;
/// This many files repay starting threads.
pub(super) const MANY_FILES: usize = 200;
/// This many bytes repay both a cache and threads, however few files hold them.
const MANY_BYTES: u64 = 512 << 10;

pub(super) const UNREADABLE: Entry = Entry { kind: Kind::Unreadable, digest: Digest([0; 32]) };

/// How far a scan trusts the hash cache.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Depth {
    /// A file whose stamp is in the cache is not read.
    Cached,
    EveryByte,
}

/// A file that has been found on disk, and not yet read.
pub(super) struct FoundFile {
    pub path: String,
    pub kind: Kind,
    pub stamp: Stamp,
}

impl FoundFile {
    /// Returns `None` for a socket or a FIFO. They have no content, so git passes over them too.
    pub fn new(path: String, metadata: &Metadata) -> Option<Self> {
        if sys::is_socket_or_fifo(metadata) {
            return None;
        }
        Some(Self { path, kind: kind_of(metadata), stamp: Stamp::of(metadata) })
    }

    pub fn unreadable(path: String) -> Self {
        Self { path, kind: Kind::Unreadable, stamp: Stamp::default() }
    }
}

impl Scanner<'_> {
    /// Lists `files` with their digests. A file that has gone since it was found is left out.
    pub(super) fn list(&self, files: &[FoundFile], cache_name: &str, depth: Depth) -> Result<Listing> {
        self.note_stamps(files);
        let bytes: u64 = files.iter().map(|file| file.stamp.size).sum();
        // The files of a private tree have stamps of their own, which are never seen again.
        let worth_caching = !self.in_tree && (files.len() >= FEW_FILES || bytes >= MANY_BYTES);

        let mut entries: Vec<Option<Entry>> = vec![None; files.len()];
        if worth_caching && depth == Depth::Cached {
            let cache = self.workspace.hashes.get(cache_name);
            for (file, entry) in files.iter().zip(&mut entries) {
                if file.kind == Kind::Unreadable {
                    *entry = Some(UNREADABLE);
                } else if let Some(digest) = cache.get(&file.stamp) {
                    *entry = Some(Entry { kind: file.kind, digest });
                }
            }
        }
        if entries.contains(&None) {
            self.read_missing(files, &mut entries)?;
            if worth_caching {
                self.workspace.hashes.set(cache_name, self.cache_of(files, &entries));
            }
        }
        let listed = files.iter().zip(entries).filter_map(|(file, entry)| Some((&file.path, entry?)));
        Ok(Listing::of(listed.collect()))
    }

    /// Reads each file whose entry is still `None`.
    fn read_missing(&self, files: &[FoundFile], entries: &mut [Option<Entry>]) -> Result<()> {
        let mut missing: Vec<usize> = (0..files.len()).filter(|&index| entries[index].is_none()).collect();
        // Files with neighbouring inodes tend to lie together on the disk.
        missing.sort_unstable_by_key(|&index| files[index].stamp.inode);
        let bytes: u64 = missing.iter().map(|&index| files[index].stamp.size).sum();
        let heavy = missing.len() >= MANY_FILES || bytes >= MANY_BYTES;
        let read = map_in_parallel(&missing, heavy, |&index| {
            let file = &files[index];
            read_entry(&self.at(&file.path), file.kind, file.stamp.size).doing("read", &file.path)
        });
        for (index, entry) in missing.into_iter().zip(read) {
            entries[index] = entry?;
        }
        Ok(())
    }

    fn cache_of(&self, files: &[FoundFile], entries: &[Option<Entry>]) -> HashCache {
        let mut digests = Vec::with_capacity(files.len());
        for (file, entry) in files.iter().zip(entries) {
            if let Some(entry) = entry
                && entry.kind != Kind::Unreadable
                && file.stamp.is_settled(self.began)
            {
                digests.push((file.stamp, entry.digest));
            }
        }
        HashCache::new(digests)
    }
}

pub(super) fn kind_of(metadata: &Metadata) -> Kind {
    if metadata.is_symlink() {
        Kind::Link
    } else if !metadata.is_file() {
        Kind::Unreadable
    } else if sys::is_executable(metadata) {
        Kind::Executable
    } else {
        Kind::File
    }
}

/// Hashes the file at `path`. Returns `None` if it has gone meanwhile.
pub(super) fn read_entry(path: &Path, kind: Kind, size: u64) -> io::Result<Option<Entry>> {
    let digest = match kind {
        Kind::File | Kind::Executable => hash_file(path, false, size),
        Kind::Link => fs::read_link(path).map(|target| Digest::of(target.as_os_str().as_encoded_bytes())),
        Kind::Unreadable => return Ok(Some(UNREADABLE)),
    };
    match sys::if_present(digest) {
        Ok(Some(digest)) => Ok(Some(Entry { kind, digest })),
        Ok(None) => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(Some(UNREADABLE)),
        Err(error) => Err(error),
    }
}

/// What is at `path` now. A folder counts as unreadable.
pub(super) fn entry_at(path: &Path) -> io::Result<Option<Entry>> {
    match sys::if_present(fs::symlink_metadata(path))? {
        Some(metadata) => read_entry(path, kind_of(&metadata), metadata.len()),
        None => Ok(None),
    }
}
