//! Bulky text that never changes, stored once beside its run under its SHA-256.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::folder;
use crate::error::{Doing, ErrorKind, Result};
use crate::ledger::{Blob, Ending};
use crate::plan::Digest;
use crate::sys::{self, Disk};

/// More than the listing of a scope at its limit. A larger file is not worth hashing.
const MOST_BYTES: u64 = 8 << 30;

/// Texts on their way to the disk. They are durable before the run file that names them is written.
#[derive(Clone, Default)]
pub struct NewBlobs(BTreeMap<Digest, Arc<String>>);

impl NewBlobs {
    /// The blob by which a run names this text.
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
        if let Some(hidden) = &mut ending.hidden {
            self.output(hidden);
        }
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
}

/// The folder that holds one run's evidence.
pub(super) struct EvidenceFolder(pub PathBuf);

impl EvidenceFolder {
    pub fn file(&self, digest: Digest) -> PathBuf {
        self.0.join(digest.hex().as_str())
    }

    /// A text, checked against its digest.
    pub fn read(&self, digest: Digest) -> Result<String> {
        let path = self.file(digest);
        if let Ok(bytes) = sys::read_regular(&path, false, MOST_BYTES)
            && Digest::of(&bytes) == digest
            && let Ok(text) = String::from_utf8(bytes)
        {
            return Ok(text);
        }
        Err(ErrorKind::Damaged(path.display().to_string()).into())
    }

    /// Whether [`read`](Self::read) would succeed, without holding the text in memory.
    pub fn is_whole(&self, digest: Digest) -> bool {
        let path = self.file(digest);
        let Ok(metadata) = path.symlink_metadata() else { return false };
        if !metadata.is_file() || metadata.len() > MOST_BYTES {
            return false;
        }
        sys::hash_file(&path, false, metadata.len()).is_ok_and(|found| found == digest)
    }

    /// The files that [`write`](Self::write) would add.
    pub fn missing_files(&self, blobs: &NewBlobs) -> Vec<PathBuf> {
        blobs.0.keys().map(|&digest| self.file(digest)).filter(|path| !path.exists()).collect()
    }

    /// Makes the texts durable. A copy that is there is trusted only if it is whole, so storing again mends damage.
    ///
    /// `committed` is evidence that the stored run is known to name, which is durable already.
    /// Any other file may have been left unsynced by a writer that was killed.
    pub fn write(&self, disk: &(dyn Disk + 'static), blobs: &NewBlobs, committed: &HashSet<Digest>) -> Result<()> {
        let mut needs_sync = false;
        for (&digest, text) in &blobs.0 {
            let path = self.file(digest);
            let found = sys::read_regular(&path, false, text.len() as u64);
            let is_whole = found.is_ok_and(|found| found == text.as_bytes());
            if !is_whole {
                folder::ensure_durable(disk, &self.0)?;
                disk.place_under_lock(&path, text.as_bytes())?;
            }
            if !is_whole || !committed.contains(&digest) {
                needs_sync = true;
            }
        }
        if needs_sync {
            disk.sync_folder(&self.0).doing("sync", &self.0)?;
        }
        Ok(())
    }
}

/// The evidence that some JSON of ours names. Quotes inside JSON strings are escaped, so no text can pose as a name.
pub(super) fn named_in(json: &[u8]) -> Vec<Digest> {
    const OPENING: &[u8] = br#"{"sha256":""#;
    let mut digests = Vec::new();
    for start in memchr::memmem::find_iter(json, OPENING) {
        if let Some(hex) = json[start + OPENING.len()..].get(..64)
            && let Ok(digest) = const_hex::decode_to_array(hex)
        {
            digests.push(Digest(digest));
        }
    }
    digests
}
