//! Bulky text that never changes, stored once beside its run under its SHA-256.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Disk;
use crate::error::{ErrorKind, Result};
use crate::ledger::{Blob, Ending};
use crate::plan::Digest;
use crate::sys;

/// Texts on their way to the disk. They are durable before the envelope that names them is written.
#[derive(Clone, Default)]
pub struct Keep(HashMap<Digest, Arc<String>>);

impl Keep {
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

    /// A copy that is already there is trusted only if it is whole, so storing again mends damage.
    pub(super) fn write(
        &self,
        disk: &(dyn Disk + 'static),
        folder: &Path,
        already_durable: &mut Vec<Digest>,
    ) -> Result<()> {
        let mut unsynced = Vec::new();
        for (digest, text) in &self.0 {
            let path = folder.join(digest.hex().as_str());
            let whole = sys::read_regular(&path, false, text.len() as u64).is_ok_and(|found| found == text.as_bytes());
            if !whole {
                disk.ensure_folder(folder)?;
                disk.place(&path, text.as_bytes())?;
            }
            // A writer that was killed may have placed it without syncing the folder.
            if !whole || !already_durable.contains(digest) {
                unsynced.push((*digest, path));
            }
        }
        if let Some((_, path)) = unsynced.first() {
            disk.sync_parent(path)?;
            if already_durable.is_empty() {
                disk.sync_parent(folder)?;
            }
        }
        already_durable.extend(unsynced.iter().map(|(digest, _)| digest));
        Ok(())
    }
}

pub(super) fn read(folder: &Path, digest: &Digest) -> Result<String> {
    let path = folder.join(digest.hex().as_str());
    let bytes = sys::read_regular(&path, false, u64::MAX).ok().filter(|bytes| Digest::of(bytes) == *digest);
    let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    text.ok_or_else(|| ErrorKind::Damaged(path.display().to_string()).into())
}
