//! Telling that a file has not changed without reading it.

use std::fs::Metadata;

use serde::{Deserialize, Serialize};

use super::platform;
use crate::ledger::Time;

const NANOSECONDS_PER_MILLISECOND: i64 = 1_000_000;
const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;
/// How long one tick of a file system's clock may last.
const TICK_MS: i64 = 20;
/// The same for a file system that keeps only whole seconds. FAT keeps only even ones.
const COARSE_TICK_MS: i64 = 2000;

/// What the file system says of a file. While a settled stamp stays the same, so does the content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stamp {
    /// This is 0 where the platform has no inode numbers.
    pub inode: u64,
    pub device: u64,
    pub size: u64,
    /// The mtime, in nanoseconds since 1970.
    pub modified: i64,
    /// The ctime, which a program cannot set back as it can the mtime.
    pub changed: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        platform::stamp(metadata)
    }

    /// Whether any write after `now` must give another stamp.
    /// Within one tick of the file system's clock it need not, which is git's "racy" case.
    pub fn is_settled(&self, now: Time) -> bool {
        // Without inode numbers, two files could share a stamp.
        if self.inode == 0 {
            return false;
        }
        let has_whole_seconds = self.changed % NANOSECONDS_PER_SECOND == 0;
        let tick_ms = if has_whole_seconds { COARSE_TICK_MS } else { TICK_MS };
        self.changed / NANOSECONDS_PER_MILLISECOND + tick_ms < now.0
    }

    /// Whether the two stamps are known to be of one file, perhaps at different times.
    pub fn same_file(&self, other: &Self) -> bool {
        self.inode != 0 && self.inode == other.inode && self.device == other.device
    }

    /// The fields in order, each in little-endian bytes.
    pub fn to_bytes(self) -> [[u8; 8]; 5] {
        [self.inode, self.device, self.size, self.modified.cast_unsigned(), self.changed.cast_unsigned()]
            .map(u64::to_le_bytes)
    }

    pub fn from_bytes(words: [[u8; 8]; 5]) -> Self {
        let [inode, device, size, modified, changed] = words.map(u64::from_le_bytes);
        Self { inode, device, size, modified: modified.cast_signed(), changed: changed.cast_signed() }
    }
}
