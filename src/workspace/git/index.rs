//! Which files git tracks. git is asked again only when its index has changed.

use std::fs;
use std::sync::Arc;

use super::Git;
use crate::error::Result;
use crate::plan::Digest;
use crate::sys::{self, Stamp, cache};

const CACHE_NAME: &str = "tracked";
/// Before each name, git prints a letter for the state of its entry, and a space.
const TAG_BYTES: usize = 2;

/// The files in git's index, named from the top of the work tree.
pub struct TrackedFiles {
    /// The names as git prints them: in byte order, each after a tag and ended by a NUL.
    names: Vec<u8>,
    /// Where each name begins in `names`.
    starts: Vec<usize>,
}

impl TrackedFiles {
    fn new(names: Vec<u8>) -> Self {
        let mut starts = vec![TAG_BYTES];
        starts.extend(memchr::memchr_iter(0, &names).map(|end| end + 1 + TAG_BYTES));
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
        self.starts.iter().map(|&start| self.path_at(start))
    }

    /// The files marked assume-unchanged or skip-worktree, of which `git status` says nothing.
    pub(super) fn hidden_from_status(&self) -> impl Iterator<Item = String> {
        let hidden = self.starts.iter().filter(|&&start| matches!(self.names[start - TAG_BYTES], b'S' | b'a'..=b'z'));
        hidden.map(|&start| self.path_at(start))
    }

    /// The files marked assume-unchanged.
    pub(super) fn assumed_unchanged(&self) -> impl Iterator<Item = String> {
        let marked = self.starts.iter().filter(|&&start| self.names[start - TAG_BYTES].is_ascii_lowercase());
        marked.map(|&start| self.path_at(start))
    }

    fn path_at(&self, start: usize) -> String {
        let rest = &self.names[start..];
        sys::escape(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])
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
        // Without the setting, the tags of a sparse checkout would depend on its files as well as on the index.
        Ok(TrackedFiles::new(self.ask(["-c", "sparse.expectFilesOutsideOfPatterns=true", "ls-files", "-v", "-z"])?))
    }

    /// The stamp of the index file, if any later write is sure to change it.
    fn settled_index_stamp(&self) -> Option<Stamp> {
        let stamp = Stamp::of(&fs::metadata(self.folders()?.own.join("index")).ok()?);
        if stamp.is_settled(sys::now()) { Some(stamp) } else { None }
    }
}

/// Release 0.1.0 kept names without tags in the same file, so the key also says which form they have.
fn cache_key(index: Stamp) -> Digest {
    Digest::of([b"tagged", index.to_bytes().as_flattened()].concat())
}
