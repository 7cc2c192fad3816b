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

/// Does nothing where the folder above the cache's own is missing or read-only.
pub fn write(path: &Path, mut bytes: Vec<u8>) {
    bytes.extend(Digest::of(&bytes).0);
    let _ = path.parent().map(fs::create_dir);
    let _ = fs::remove_file(path);
    let _ = File::create_new(path).and_then(|mut file| file.write_all(&bytes));
}

/// What [`write_keyed`] wrote, if it was written for this `key`.
pub fn read_keyed(path: &Path, key: &Digest) -> Option<Vec<u8>> {
    Some(read(path).strip_prefix(&key.0)?.to_vec())
}

/// Writes an answer that holds only while the things that `key` is a digest of stay the same.
pub fn write_keyed(path: &Path, key: &Digest, answer: &[u8]) {
    write(path, [&key.0, answer].concat());
}
