//! Knowing that a whole scope still matches its evidence, without hashing or listing it again.
//!
//! A seal is one digest of a scope's names and stamps and of the listing that they were found to give.
//! Like the hash cache, it is disposable and trusts only settled stamps.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::plan::Digest;
use crate::sys::cache;

/// Scopes of runs long gone would otherwise stay for ever.
const MOST: usize = 10_000;

pub(super) struct Seals {
    file: PathBuf,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    by_scope: HashMap<Digest, Digest>,
    changed: bool,
}

impl Seals {
    pub fn new(file: PathBuf) -> Self {
        Self { file, loaded: Mutex::default() }
    }

    fn with<T>(&self, action: impl FnOnce(&mut Loaded) -> T) -> T {
        action(self.loaded.lock().unwrap().get_or_insert_with(|| {
            let bytes = cache::read(&self.file);
            let pairs = bytes.as_chunks().0.as_chunks().0.iter().map(|&[scope, seal]| (Digest(scope), Digest(seal)));
            Loaded { by_scope: if bytes.len() / 64 > MOST { HashMap::new() } else { pairs.collect() }, changed: false }
        }))
    }

    pub fn get(&self, scope: &Digest) -> Option<Digest> {
        self.with(|loaded| loaded.by_scope.get(scope).copied())
    }

    pub fn set(&self, scope: Digest, seal: Option<Digest>) {
        self.with(|Loaded { by_scope, changed }| {
            let before = match seal {
                Some(seal) => by_scope.insert(scope, seal),
                None => by_scope.remove(&scope),
            };
            *changed |= before != seal;
        });
    }

    pub fn save(&self) {
        if let Some(loaded) = self.loaded.lock().unwrap().as_mut().filter(|loaded| loaded.changed) {
            cache::write(
                &self.file,
                loaded.by_scope.iter().flat_map(|(scope, seal)| [scope.0, seal.0]).flatten().collect(),
            );
            loaded.changed = false;
        }
    }
}
