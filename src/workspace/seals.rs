//! Knowing that a whole scope still matches its evidence, without hashing or listing it again.
//!
//! A seal is one digest of the names and stamps in a scope, and of the listing that they were found to give.
//! Like the hash cache, it is disposable, and is made only from settled stamps.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use sha2::{Digest as _, Sha256};

use super::hashing::FoundFile;
use crate::ledger::Blob;
use crate::plan::Digest;
use crate::plan::json::compact;
use crate::sys::cache;

/// Beyond this number all seals are dropped, or the scopes of runs long gone would stay for ever.
const MAX_SEALS: usize = 10_000;
/// A command that makes many commits writes at most this many seals for each that has changed.
const SEALS_PER_CHANGE: usize = 32;

/// The seal which says that `files` give `listing`. `original` tells the two ways of listing a scope apart.
pub(super) fn seal_of(files: &[FoundFile], listing: &Blob, original: bool) -> Digest {
    let mut seal = Sha256::new_with_prefix(compact(&(listing, original)));
    for file in files {
        seal.update(&file.path);
        seal.update([0, file.kind as u8]);
        seal.update(file.stamp.to_bytes().as_flattened());
    }
    Digest(seal.finalize().into())
}

/// The latest seal of each scope, by the digest of the scope's paths.
pub(super) struct Seals {
    file: PathBuf,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    by_scope: HashMap<Digest, Digest>,
    /// How many seals have changed since they were read or saved.
    changes: usize,
    was_saved: bool,
}

impl Loaded {
    fn decode(bytes: &[u8]) -> Self {
        let (digests, _) = bytes.as_chunks::<32>();
        let (pairs, _) = digests.as_chunks::<2>();
        let mut by_scope = HashMap::new();
        if pairs.len() <= MAX_SEALS {
            by_scope.extend(pairs.iter().map(|&[scope, seal]| (Digest(scope), Digest(seal))));
        }
        Self { by_scope, changes: 0, was_saved: false }
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (scope, seal) in &self.by_scope {
            bytes.extend(scope.0);
            bytes.extend(seal.0);
        }
        bytes
    }
}

impl Seals {
    pub fn new(file: PathBuf) -> Self {
        Self { file, loaded: Mutex::default() }
    }

    pub fn get(&self, scope: &Digest) -> Option<Digest> {
        self.with_loaded(|loaded| loaded.by_scope.get(scope).copied())
    }

    pub fn set(&self, scope: Digest, seal: Digest) {
        self.with_loaded(|loaded| {
            if loaded.by_scope.insert(scope, seal) != Some(seal) {
                loaded.changes += 1;
            }
        });
    }

    pub fn remove(&self, scope: &Digest) {
        self.with_loaded(|loaded| {
            if loaded.by_scope.remove(scope).is_some() {
                loaded.changes += 1;
            }
        });
    }

    pub fn save(&self) {
        let mut loaded = self.loaded.lock().unwrap();
        let Some(loaded) = loaded.as_mut().filter(|loaded| loaded.changes > 0) else { return };
        if loaded.was_saved && loaded.changes * SEALS_PER_CHANGE < loaded.by_scope.len() {
            return;
        }
        cache::write(&self.file, loaded.encode());
        loaded.changes = 0;
        loaded.was_saved = true;
    }

    fn with_loaded<T>(&self, action: impl FnOnce(&mut Loaded) -> T) -> T {
        let mut loaded = self.loaded.lock().unwrap();
        action(loaded.get_or_insert_with(|| Loaded::decode(&cache::read(&self.file))))
    }
}
