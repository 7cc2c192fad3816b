//! Remembering the digest of a file for as long as its stamp stays the same.
//!
//! Callers put in only settled stamps, which is git's rule for "racy" entries.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::plan::Digest;
use crate::sys::{Stamp, cache};

/// A stamp and a digest, as they are saved.
const RECORD_BYTES: usize = 72;
/// A cache that grows one file at a time keeps this many older ones.
const MAX_OLDER_FILES: usize = 1000;

/// Digests by stamp, sorted by inode and device.
#[derive(Default, PartialEq)]
pub(super) struct HashCache(Vec<(Stamp, Digest)>);

impl HashCache {
    pub fn new(mut files: Vec<(Stamp, Digest)>) -> Self {
        files.sort_unstable_by_key(|(stamp, _)| (stamp.inode, stamp.device));
        Self(files)
    }

    pub fn get(&self, stamp: &Stamp) -> Option<Digest> {
        let file = (stamp.inode, stamp.device);
        let index = self.0.binary_search_by_key(&file, |(cached, _)| (cached.inode, cached.device)).ok()?;
        let (cached, digest) = self.0[index];
        if cached == *stamp { Some(digest) } else { None }
    }

    /// A copy with this file in place of any older version of it. The oldest files go once there are too many.
    pub fn with(&self, stamp: Stamp, digest: Digest) -> Self {
        let mut files = self.0.clone();
        files.retain(|(cached, _)| !cached.same_file(&stamp));
        files.sort_unstable_by_key(|(cached, _)| Reverse(cached.changed));
        files.truncate(MAX_OLDER_FILES);
        files.push((stamp, digest));
        Self::new(files)
    }

    fn decode(bytes: &[u8]) -> Self {
        let (records, _) = bytes.as_chunks::<RECORD_BYTES>();
        let mut files = Vec::with_capacity(records.len());
        for record in records {
            let (words, _) = record.as_chunks::<8>();
            let stamp = Stamp::from_bytes(*words.first_chunk().expect("a record begins with a stamp"));
            let digest = Digest(*record.last_chunk().expect("a record ends with a digest"));
            files.push((stamp, digest));
        }
        Self(files)
    }

    fn encode(&self) -> Vec<u8> {
        // The cache file adds a checksum.
        let mut bytes = Vec::with_capacity(self.0.len() * RECORD_BYTES + size_of::<Digest>());
        for (stamp, digest) in &self.0 {
            bytes.extend(stamp.to_bytes().as_flattened());
            bytes.extend(digest.0);
        }
        bytes
    }
}

/// The project's hash caches, by name. Each scope has its own, so that a small task never loads a large one's.
pub(super) struct HashCaches {
    folder: PathBuf,
    loaded: Mutex<HashMap<String, Loaded>>,
}

struct Loaded {
    cache: Arc<HashCache>,
    saved: bool,
}

impl HashCaches {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, loaded: Mutex::default() }
    }

    pub fn get(&self, name: &str) -> Arc<HashCache> {
        if let Some(loaded) = self.loaded.lock().unwrap().get(name) {
            return loaded.cache.clone();
        }
        // The file is read without the lock, so that threads can load different caches at once.
        let cache = Arc::new(HashCache::decode(&cache::read(&self.folder.join(name))));
        let mut loaded = self.loaded.lock().unwrap();
        loaded.entry(name.to_owned()).or_insert(Loaded { cache, saved: true }).cache.clone()
    }

    pub fn set(&self, name: &str, cache: HashCache) {
        if *self.get(name) != cache {
            self.loaded.lock().unwrap().insert(name.to_owned(), Loaded { cache: Arc::new(cache), saved: false });
        }
    }

    pub fn save(&self) {
        for (name, loaded) in self.loaded.lock().unwrap().iter_mut() {
            if !loaded.saved {
                cache::write(&self.folder.join(name), loaded.cache.encode());
                loaded.saved = true;
            }
        }
    }
}
