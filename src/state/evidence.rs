//! Bulky text that never changes, stored once beside its run under its SHA-256.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Disk;
use crate::error::{Doing, ErrorKind, Result};
use crate::ledger::{Blob, Ending};
use crate::plan::Digest;
use crate::sys;

/// More than the listing of a scope at its limit. A larger file is not worth hashing.
const MOST_BYTES: u64 = 8 << 30;

/// Texts on their way to the disk. They are durable before the envelope that names them is written.
#[derive(Clone, Default)]
pub struct NewBlobs(HashMap<Digest, Arc<String>>);

impl NewBlobs {
    pub fn text(&mut self, text: String) -> Blob {
        let blob = Blob::of(&text);
        if let Blob::Sha256(digest) = blob {
            self.0.insert(digest, Arc::new(text));
        }
        blob
    }

    pub fn lines(&mut self, lines: &[String]) -> Blob {
        self.text(lines.iter().flat_map(|line| [line, "\n"]).collect())
    }

    /// Moves long output out of a receipt.
    pub fn output(&mut self, ending: &mut Ending) {
        for captured in [&mut ending.stdout, &mut ending.stderr] {
            if let Blob::Text(text) = &mut captured.text {
                captured.text = self.text(std::mem::take(text));
            }
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.0.extend(other.0.iter().map(|(digest, text)| (*digest, text.clone())));
    }

    pub(super) fn get(&self, digest: &Digest) -> Option<&String> {
        self.0.get(digest).map(|text| &**text)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The files that [`write`](Self::write) would add to `folder`.
    pub(super) fn absent_from(&self, folder: &Path) -> Vec<PathBuf> {
        self.0.keys().map(|&digest| file(folder, digest)).filter(|path| !path.exists()).collect()
    }

    /// Makes the texts durable in `folder`. What `envelope`, the run's present file, names is durable
    /// already; anything else that is there may have been left unsynced by a writer that was killed.
    /// A copy is trusted only if it is whole, so storing again mends damage.
    pub(super) fn write(&self, disk: &(dyn Disk + 'static), folder: &Path, envelope: &[u8]) -> Result<()> {
        let folder_is_durable = named_in(envelope).any(|digest| file(folder, digest).exists());
        let mut unsynced = false;
        for (&digest, text) in &self.0 {
            let path = file(folder, digest);
            let whole = sys::read_regular(&path, false, text.len() as u64).is_ok_and(|found| found == text.as_bytes());
            if !whole {
                disk.ensure_folder(folder)?;
                disk.place_under_lock(&path, text.as_bytes())?;
            }
            unsynced = unsynced || !whole || !named_in(envelope).any(|named| named == digest);
        }
        if unsynced {
            disk.sync_folder(folder).doing("sync", folder)?;
        }
        if folder_is_durable { Ok(()) } else { disk.sync_parent(folder) }
    }
}

fn file(folder: &Path, digest: Digest) -> PathBuf {
    folder.join(digest.hex().as_str())
}

/// The stored blobs in an envelope of ours. Quotes inside JSON strings are escaped, so no text can pose as one.
fn named_in(envelope: &[u8]) -> impl Iterator<Item = Digest> {
    const OPENING: &[u8] = br#"{"sha256":""#;
    let hex = |at: usize| str::from_utf8(envelope[at + OPENING.len()..].get(..64)?).ok();
    memchr::memmem::find_iter(envelope, OPENING).filter_map(move |at| hex(at)?.parse().ok())
}

pub(super) fn read(folder: &Path, digest: &Digest) -> Result<String> {
    let path = file(folder, *digest);
    let bytes = sys::read_regular(&path, false, u64::MAX).ok().filter(|bytes| Digest::of(bytes) == *digest);
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    text.ok_or_else(|| ErrorKind::Damaged(path.display().to_string()).into())
}

pub(super) fn is_whole(folder: &Path, digest: Digest) -> bool {
    let path = file(folder, digest);
    let size = path.symlink_metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
    let plausible = size.filter(|&size| size <= MOST_BYTES);
    plausible.is_some_and(|size| sys::hash_file(&path, false, size).is_ok_and(|found| found == digest))
}
