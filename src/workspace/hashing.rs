//! Hashing files, and not hashing them again while their stamps stand.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::ledger::{Entry, Kind};
use crate::plan::Digest;
use crate::sys::{self, Stamp, cache, hash_file};

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// A file whose stamp is in the cache is not read.
    Cached,
    EveryByte,
}

pub(super) fn kind_of(metadata: &Metadata) -> Kind {
    match metadata.file_type() {
        kind if kind.is_symlink() => Kind::Link,
        kind if !kind.is_file() => Kind::Unreadable,
        _ if sys::is_executable(metadata) => Kind::Executable,
        _ => Kind::File,
    }
}

/// `None` if the file has gone meanwhile.
pub(super) fn read_entry(path: &Path, kind: Kind, size: u64) -> io::Result<Option<Entry>> {
    let digest = match kind {
        Kind::File | Kind::Executable => hash_file(path, false, size),
        Kind::Link => fs::read_link(path).map(|target| Digest::of(target.as_os_str().as_encoded_bytes())),
        Kind::Unreadable => Ok(Digest::default()),
    };
    match sys::if_present(digest) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(Some(UNREADABLE)),
        digest => Ok(digest?.map(|digest| Entry { kind, digest })),
    }
}

pub(super) const UNREADABLE: Entry = Entry { kind: Kind::Unreadable, digest: Digest([0; 32]) };

/// What is at `path` now. A folder counts as unreadable.
pub(super) fn entry_at(path: &Path) -> io::Result<Option<Entry>> {
    match sys::if_present(fs::symlink_metadata(path))? {
        Some(metadata) => read_entry(path, kind_of(&metadata), metadata.len()),
        None => Ok(None),
    }
}

/// Digests by stamp, sorted. Only settled stamps get in, which is git's rule for racy entries.
#[derive(Default, PartialEq)]
pub(super) struct Known(Vec<(Stamp, Digest)>);

const RECORD: usize = 72;

impl Known {
    pub fn new(mut files: Vec<(Stamp, Digest)>) -> Self {
        files.sort_unstable_by_key(|(stamp, _)| (stamp.inode, stamp.device));
        Self(files)
    }

    pub fn get(&self, stamp: &Stamp) -> Option<Digest> {
        let at = self.0.binary_search_by_key(&(stamp.inode, stamp.device), |(known, _)| (known.inode, known.device));
        at.ok().map(|at| self.0[at]).filter(|(known, _)| known == stamp).map(|(_, digest)| digest)
    }

    /// With this file's entry in place of any older one. The oldest go once there are too many.
    pub fn with(&self, stamp: Stamp, digest: Digest) -> Self {
        let mut files: Vec<_> = self.0.iter().copied().filter(|(known, _)| !known.same_file(&stamp)).collect();
        files.sort_unstable_by_key(|(known, _)| std::cmp::Reverse(known.changed));
        files.truncate(1000);
        files.push((stamp, digest));
        Self::new(files)
    }

    fn decode(bytes: &[u8]) -> Self {
        let record = |record: &[u8; RECORD]| {
            let (words, _) = record.as_chunks::<8>();
            let [inode, device, size, modified, changed] = std::array::from_fn(|word| u64::from_le_bytes(words[word]));
            let stamp = Stamp { inode, device, size, modified: modified.cast_signed(), changed: changed.cast_signed() };
            (stamp, Digest(std::array::from_fn(|byte| record[40 + byte])))
        };
        Self(bytes.as_chunks().0.iter().map(record).collect())
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.0.len() * RECORD + 32);
        for (stamp, digest) in &self.0 {
            bytes.extend(stamp.to_bytes().as_flattened());
            bytes.extend(digest.0);
        }
        bytes
    }
}

/// One cache per scope and one for pinned files, so that a small task never loads a large one's.
pub(super) struct Caches {
    folder: PathBuf,
    /// With whether it differs from its file.
    loaded: Mutex<HashMap<String, (Arc<Known>, bool)>>,
}

impl Caches {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, loaded: Mutex::default() }
    }

    pub fn get(&self, name: &str) -> Arc<Known> {
        if let Some((known, _)) = self.loaded.lock().unwrap().get(name) {
            return known.clone();
        }
        let known = Arc::new(Known::decode(&cache::read(&self.folder.join(name))));
        self.loaded.lock().unwrap().entry(name.to_owned()).or_insert((known, false)).0.clone()
    }

    pub fn set(&self, name: &str, known: Known) {
        if *self.get(name) != known {
            self.loaded.lock().unwrap().insert(name.to_owned(), (Arc::new(known), true));
        }
    }

    pub fn save(&self) {
        for (name, (known, changed)) in self.loaded.lock().unwrap().iter_mut() {
            if std::mem::take(changed) {
                cache::write(&self.folder.join(name), known.encode());
            }
        }
    }
}
