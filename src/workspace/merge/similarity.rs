//! How much two contents have in common, which tells a renamed file from a new one.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use super::encoding::Text;

/// git cuts a longer line into pieces of this size, and so also compares files that have no lines.
const CHUNK_BYTES: usize = 64;

/// How many bytes of a content lie in each distinct line.
pub struct Fingerprint {
    /// Sorted by the line's hash.
    bytes_by_line: Vec<(u64, usize)>,
    size: usize,
}

impl Fingerprint {
    pub fn of(content: &[u8]) -> Self {
        let text = Text::decode(content);
        let content = text.as_ref().map_or(content, |text| &text.bytes);
        let mut bytes_by_line = BTreeMap::new();
        for line in content.split_inclusive(|&byte| byte == b'\n') {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = [line.strip_suffix(b"\r").unwrap_or(line), b"\n"].concat();
            for chunk in line.chunks(CHUNK_BYTES) {
                let mut hasher = DefaultHasher::new();
                hasher.write(chunk);
                *bytes_by_line.entry(hasher.finish()).or_default() += chunk.len();
            }
        }
        Self { size: bytes_by_line.values().sum(), bytes_by_line: Vec::from_iter(bytes_by_line) }
    }

    /// The share of the larger content that the other has too, from 0 to 1.
    pub fn similarity(&self, other: &Self) -> f64 {
        let mut others = other.bytes_by_line.iter().peekable();
        let mut common = 0;
        for (hash, bytes) in &self.bytes_by_line {
            while let Some((other_hash, other_bytes)) = others.next_if(|(other_hash, _)| other_hash <= hash) {
                if other_hash == hash {
                    common += bytes.min(other_bytes);
                }
            }
        }
        common as f64 / self.size.max(other.size).max(1) as f64
    }
}
