//! Reading files that a user or a worker controls. Nothing here waits for a FIFO or reads without a limit.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use super::open_unblocked;
use crate::plan::json;

/// Opens a regular file, and refuses anything else.
pub fn open_regular(path: &Path, follow_links: bool) -> io::Result<(File, Metadata)> {
    regular(open_unblocked(path, follow_links)?)
}

/// Returns an open file with its metadata, if it is a regular one.
pub(super) fn regular(file: File) -> io::Result<(File, Metadata)> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok((file, metadata))
}

/// The bytes of a regular file, unless there are more than `limit`.
pub fn read_regular(path: &Path, follow_links: bool, limit: u64) -> io::Result<Vec<u8>> {
    let (file, metadata) = open_regular(path, follow_links)?;
    read_limited(file, metadata.len(), limit)
}

/// All of `source`, unless that is more than `limit` bytes. `expected` is its size if that is known, or else 0.
pub fn read_limited(source: impl Read, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {limit} bytes"));
    if expected > limit {
        return Err(too_large());
    }
    // With room for one byte more, the read that finds the end need not grow the buffer.
    let capacity = usize::try_from(expected.saturating_add(1)).unwrap_or(usize::MAX);
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(capacity)?;
    source.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }
    Ok(bytes)
}

/// The text of a file, which reads alike whatever its encoding and line endings.
pub fn text_of(bytes: &[u8]) -> io::Result<String> {
    match json::decode(bytes) {
        // UTF-16 without a byte-order mark can pass for UTF-8 that is full of NULs.
        Some(text) if !text.contains('\0') => Ok(text.replace("\r\n", "\n")),
        _ => Err(io::Error::other("it is not UTF-8, nor UTF-16 with a byte-order mark")),
    }
}

/// Turns the error for a file that is not there into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether `folder` is the top of a git work tree. An empty `.git` folder, such as Codex leaves behind, makes none.
pub fn is_work_tree(folder: &Path) -> bool {
    folder.join(".git/HEAD").exists() || folder.join(".git").is_file()
}

/// The top of the nearest work tree that holds `folder`.
pub fn work_tree_around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| is_work_tree(folder))
}
