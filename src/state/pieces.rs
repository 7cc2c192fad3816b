//! The parts of a large run that are kept outside its run file, each in a file named by its SHA-256.
//!
//! A piece is durable before a run file names it, and is deleted once the durable run file does not.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder;
use crate::error::{Doing, Result, in_words};
use crate::plan::Digest;
use crate::plan::json::compact;
use crate::sys::{self, Disk};

/// Far more than the largest plan. A larger file is not worth reading.
const MOST_BYTES: u64 = 1 << 30;

/// Why the stored form of a run cannot be made into a run.
#[derive(Debug)]
pub(super) struct Damage(pub String);

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<serde_json::Error> for Damage {
    fn from(error: serde_json::Error) -> Self {
        Self(error.to_string())
    }
}

/// Pieces on their way to the disk.
#[derive(Default)]
pub(super) struct NewPieces(BTreeMap<Digest, String>);

impl NewPieces {
    pub fn add(&mut self, value: &impl Serialize) -> Digest {
        let text = compact(value);
        let digest = Digest::of(&text);
        self.0.insert(digest, text);
        digest
    }
}

/// The folder that holds one run's pieces.
pub(super) struct PieceFolder(pub PathBuf);

impl PieceFolder {
    fn file(&self, digest: Digest) -> PathBuf {
        self.0.join(digest.hex().as_str())
    }

    /// A piece, checked against its digest.
    pub fn read<T: DeserializeOwned>(&self, digest: Digest) -> Result<T, Damage> {
        let bytes = sys::read_regular(&self.file(digest), false, MOST_BYTES)
            .map_err(|error| self.damaged(digest, in_words(&error)))?;
        if Digest::of(&bytes) != digest {
            return Err(self.damaged(digest, "the content does not match its name"));
        }
        // Checking the encoding once is quicker than letting the parser check each string.
        let text = str::from_utf8(&bytes).map_err(|error| self.damaged(digest, error))?;
        serde_json::from_str(text).map_err(|error| self.damaged(digest, error))
    }

    pub fn damaged(&self, digest: Digest, why: impl fmt::Display) -> Damage {
        Damage(format!("its piece {} is damaged or missing: {why}", self.file(digest).display()))
    }

    /// Makes the pieces durable. A file that is there already is replaced, since nothing says that it was synced.
    pub fn write(&self, disk: &(dyn Disk + 'static), pieces: &NewPieces) -> Result<()> {
        if pieces.0.is_empty() {
            return Ok(());
        }
        folder::ensure_durable(disk, &self.0)?;
        for (&digest, text) in &pieces.0 {
            disk.place_under_lock(&self.file(digest), text.as_bytes())?;
        }
        disk.sync_folder(&self.0).doing("sync", &self.0)
    }

    /// Deletes every piece but those in use, and the temporary file of a writer that was killed.
    /// Failures are ignored: they cost only space, and the next commit tries again.
    pub fn delete_unused(&self, disk: &dyn Disk, in_use: &HashSet<Digest>) {
        let Ok(entries) = folder::entries(&self.0) else { return };
        let mut unused: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        unused.retain(|path| is_unused(path, in_use));
        // The same commit then always makes the same operations, which lets a test fail each in turn.
        unused.sort();
        for path in unused {
            let _ = disk.remove_file(&path);
        }
    }
}

fn is_unused(path: &Path, in_use: &HashSet<Digest>) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match name.parse() {
        Ok(digest) => !in_use.contains(&digest),
        Err(_) => name == sys::TEMPORARY,
    }
}
