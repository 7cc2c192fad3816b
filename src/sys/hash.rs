//! The digest of a file, in constant memory.

use std::cell::RefCell;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest as _, Sha256};

use crate::plan::Digest;

/// `size` is what the file's metadata said. It only saves the read that would find the end.
pub fn hash_file(path: &Path, follow_links: bool, size: u64) -> io::Result<Digest> {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 128 << 10]));
    let mut file = super::open_unblocked(path, follow_links)?;
    BUFFER.with_borrow_mut(|buffer| {
        let mut hasher = Sha256::new();
        let mut total = 0;
        loop {
            let count = file.read(buffer)?;
            hasher.update(&buffer[..count]);
            total += count as u64;
            if count == 0 || (total == size && count < buffer.len()) {
                return Ok(Digest(hasher.finalize().into()));
            }
        }
    })
}
