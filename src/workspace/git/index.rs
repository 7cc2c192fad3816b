//! Which files git tracks. git is asked again only when its index has changed.

use std::fs;
use std::sync::Arc;

use super::{Git, records};
use crate::error::Result;
use crate::plan::Digest;
use crate::sys::{self, Stamp, cache};

const CACHE_NAME: &str = "tracked";

/// The files in git's index, named from the top of the work tree.
pub struct TrackedFiles {
    /// The names as git prints them: in byte order, each ended by a NUL.
    names: Vec<u8>,
    /// Where each name begins in `names`.
    starts: Vec<usize>,
}

impl TrackedFiles {
    fn new(names: Vec<u8>) -> Self {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(0, &names).map(|end| end + 1));
        // No name follows the last NUL.
        starts.pop();
        Self { names, starts }
    }

    /// Whether git tracks this file, or anything below this folder.
    pub fn has(&self, from_top: &str, is_folder: bool) -> bool {
        let mut key = sys::unescape(from_top).into_encoded_bytes();
        key.push(if is_folder { b'/' } else { 0 });
        let first_not_before = self.starts.partition_point(|&start| self.names[start..] < *key);
        self.starts.get(first_not_before).is_some_and(|&start| self.names[start..].starts_with(&key))
    }

    pub fn paths(&self) -> impl Iterator<Item = String> {
        records(&self.names)
    }
}

/// What the index listed while it had this stamp.
pub(super) struct CachedIndex {
    stamp: Stamp,
    files: Arc<TrackedFiles>,
    saved: bool,
}

impl Git {
    pub(in crate::workspace) fn tracked(&self) -> Result<Arc<TrackedFiles>> {
        let Some(stamp) = self.settled_index_stamp() else {
            return Ok(Arc::new(self.list_index()?));
        };
        let mut cached = self.index.lock().unwrap();
        if let Some(cached) = cached.as_ref()
            && cached.stamp == stamp
        {
            return Ok(cached.files.clone());
        }
        let saved_names = cache::read_keyed(&self.cache_file(CACHE_NAME), &cache_key(stamp));
        let saved = saved_names.is_some();
        let files = Arc::new(match saved_names {
            Some(names) => TrackedFiles::new(names),
            None => self.list_index()?,
        });
        *cached = Some(CachedIndex { stamp, files: files.clone(), saved });
        Ok(files)
    }

    pub(super) fn save_index(&self) {
        if let Some(cached) = self.index.lock().unwrap().as_mut()
            && !cached.saved
        {
            cache::write_keyed(&self.cache_file(CACHE_NAME), &cache_key(cached.stamp), &cached.files.names);
            cached.saved = true;
        }
    }

    fn list_index(&self) -> Result<TrackedFiles> {
        Ok(TrackedFiles::new(self.ask(["ls-files", "-z"])?))
    }

    /// The stamp of the index file, if any later write is sure to change it.
    fn settled_index_stamp(&self) -> Option<Stamp> {
        let stamp = Stamp::of(&fs::metadata(self.folders()?.own.join("index")).ok()?);
        if stamp.is_settled(sys::now()) { Some(stamp) } else { None }
    }
}

fn cache_key(index: Stamp) -> Digest {
    Digest::of(index.to_bytes().as_flattened())
}
