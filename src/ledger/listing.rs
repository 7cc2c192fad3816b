//! Snapshots of files, and the handles by which a run names bulky text.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::plan::Digest;

/// Text that never changes: in the run itself if it is short, else beside it under its digest.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blob {
    Text(String),
    Sha256(Digest),
}

impl Blob {
    /// Equal texts give equal blobs, which is how snapshots are compared.
    /// That makes this length part of the stored format.
    const LONGEST_INLINE: usize = 256;

    pub fn of(text: &str) -> Self {
        if text.len() <= Self::LONGEST_INLINE { Self::Text(text.to_owned()) } else { Self::Sha256(Digest::of(text)) }
    }
}

impl Default for Blob {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Executable,
    /// The digest is of the target's name.
    Link,
    /// A device, or something we may not read. It cannot be evidence.
    Unreadable,
}

impl Kind {
    const LETTERS: [(Self, u8); 4] =
        [(Self::File, b'f'), (Self::Executable, b'x'), (Self::Link, b'l'), (Self::Unreadable, b'?')];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub digest: Digest,
}

/// Files and their contents: one `KIND SHA256 PATH` line each, sorted by path.
/// A listing of chosen paths has the kind `-` for one that holds no file.
/// In a path, a backslash, a control character or a byte that is not UTF-8 is written `\xNN`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing(pub String);

/// The kind, the digest and the two spaces.
const PREFIX: usize = 67;

impl Listing {
    pub fn of<P: AsRef<str>>(mut files: Vec<(P, Entry)>) -> Self {
        files.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        files.dedup_by(|a, b| a.0.as_ref() == b.0.as_ref());
        let mut text = String::with_capacity(files.iter().map(|(path, _)| PREFIX + path.as_ref().len() + 1).sum());
        for (path, entry) in &files {
            push_line(&mut text, Kind::LETTERS[entry.kind as usize].1, entry.digest, path.as_ref());
        }
        Self(text)
    }

    /// A line for each of `paths`, so that the listing also tells which files are missing.
    pub fn of_paths<'p>(paths: impl IntoIterator<Item = &'p str>, present: &Self) -> Self {
        let mut text = String::new();
        for path in BTreeSet::from_iter(paths) {
            match present.get(path) {
                Some(entry) => push_line(&mut text, Kind::LETTERS[entry.kind as usize].1, entry.digest, path),
                None => push_line(&mut text, b'-', Digest::default(), path),
            }
        }
        Self(text)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.lines().map(|(_, path)| path)
    }

    pub fn blob(&self) -> Blob {
        Blob::of(&self.0)
    }

    fn lines(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split_terminator('\n').filter_map(|line| line.split_at_checked(PREFIX))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, Entry)> {
        self.lines().filter_map(|(prefix, path)| Some((path, entry(prefix)?)))
    }

    pub fn unreadable(&self) -> Vec<String> {
        self.lines().filter(|(prefix, _)| prefix.starts_with('?')).map(|(_, path)| path.to_owned()).collect()
    }

    pub fn get(&self, path: &str) -> Option<Entry> {
        self.find(path)?
    }

    /// A binary search over the text. It gives `Some(None)` for a path that is listed as holding no file.
    pub fn find(&self, path: &str) -> Option<Option<Entry>> {
        let mut rest = self.0.as_str();
        while !rest.is_empty() {
            let start = memchr::memrchr(b'\n', &rest.as_bytes()[..rest.len() / 2]).map_or(0, |end| end + 1);
            let (line, after) = rest[start..].split_once('\n')?;
            let (prefix, found) = line.split_at_checked(PREFIX)?;
            rest = match path.cmp(found) {
                Ordering::Equal => return Some(entry(prefix)),
                Ordering::Less => &rest[..start],
                Ordering::Greater => after,
            };
        }
        None
    }

    /// The paths that were added, removed or changed, in order.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let mut ours = self.lines().peekable();
        let mut theirs = other.lines().peekable();
        let mut paths = Vec::new();
        loop {
            let order = match (ours.peek(), theirs.peek()) {
                (None, None) => return paths,
                (Some((_, our_path)), Some((_, their_path))) => our_path.cmp(their_path),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            // The side whose path comes first moves on, and both do where they have the same path.
            let our_line = if order.is_le() { ours.next() } else { None };
            let their_line = if order.is_ge() { theirs.next() } else { None };
            if our_line != their_line {
                paths.extend(our_line.or(their_line).map(|(_, path)| path.to_owned()));
            }
        }
    }
}

fn push_line(text: &mut String, kind: u8, digest: Digest, path: &str) {
    text.push(kind.into());
    text.extend([" ", digest.hex().as_str(), " ", path, "\n"]);
}

fn entry(prefix: &str) -> Option<Entry> {
    let (kind, _) = Kind::LETTERS.into_iter().find(|(_, letter)| prefix.as_bytes()[0] == *letter)?;
    Some(Entry { kind, digest: prefix.get(2..PREFIX - 1)?.parse().ok()? })
}

/// The first few of `items` for a message, and how many more there are.
pub fn named(items: &[impl Display]) -> String {
    const SHOWN: usize = 10;
    let shown = items.iter().take(SHOWN).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
