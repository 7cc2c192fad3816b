//! Disposable files. They carry a checksum, so one that is torn or edited reads as empty,
//! and so writers need no lock, no temporary file and no sync.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::plan::Digest;

pub fn read(path: &Path) -> Vec<u8> {
    let mut bytes = super::read_regular(path, false, 1 << 30).unwrap_or_default();
    let checksum = bytes.split_off(bytes.len().saturating_sub(32));
    if checksum == Digest::of(&bytes).0 { bytes } else { Vec::new() }
}

/// Does nothing where the folder above the cache's own is missing or read-only, or is reached through a link.
pub fn write(path: &Path, mut bytes: Vec<u8>) {
    let Some(folder) = path.parent() else { return };
    // These are `cache`, `nexus` and `.bmad-plus`. A repository could carry any of them as a link to anywhere.
    if folder.ancestors().take(3).any(Path::is_symlink) {
        return;
    }
    bytes.extend(Digest::of(&bytes).0);
    let _ = fs::create_dir(folder);
    // Creating the file anew never writes through a link at its own name.
    let _ = fs::remove_file(path);
    if let Ok(mut file) = File::create_new(path) {
        let _ = file.write_all(&bytes);
    }
}

/// What [`write_keyed`] wrote, if it was written for this `key`.
pub fn read_keyed(path: &Path, key: &Digest) -> Option<Vec<u8>> {
    let mut bytes = read(path);
    if !bytes.starts_with(&key.0) {
        return None;
    }
    bytes.drain(..key.0.len());
    Some(bytes)
}

/// Writes an answer that holds only while the things that `key` is a digest of stay the same.
pub fn write_keyed(path: &Path, key: &Digest, answer: &[u8]) {
    write(path, [&key.0, answer].concat());
}
