//! Merging two edits of one file's content. Nothing here does I/O.
//!
//! A merge gives the whole merged file or nothing, so no conflict marker is ever made.

mod commas;
mod definitions;
mod encoding;
mod headings;
mod insertions;
mod keyed;
mod line;
mod lines;
mod regions;
mod sections;
mod similarity;
#[cfg(test)]
mod tests;
mod words;

use encoding::Text;
use insertions::TextKind;
use keyed::Format;
pub use line::common_ends;
pub use similarity::Fingerprint;

/// A larger file is not merged.
pub const MOST_BYTES: u64 = 16 << 20;
/// A larger JSON or TOML file is merged only as git would, since parsing it takes many times its size in memory.
const MOST_PARSED_BYTES: usize = 4 << 20;

/// What two parties began from, and what each made of it. Where order matters, `first` arrived first.
#[derive(Clone, Copy, Debug)]
pub struct Sides<T> {
    pub base: T,
    pub first: T,
    pub second: T,
}

impl<T> Sides<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides { base: convert(self.base), first: convert(self.first), second: convert(self.second) }
    }

    pub fn as_ref(&self) -> Sides<&T> {
        Sides { base: &self.base, first: &self.first, second: &self.second }
    }

    pub fn all(self) -> [T; 3] {
        [self.base, self.first, self.second]
    }
}

impl<T: Copy> Sides<T> {
    /// Like [`trivial`](Self::trivial), but a change counts only if it alters the `key`.
    fn trivial_by<K: PartialEq>(self, key: impl FnMut(T) -> K) -> Option<T> {
        let keys = self.map(key);
        let winner = keys.as_ref().trivial()?;
        Some(if *winner == keys.first { self.first } else { self.second })
    }
}

impl<T> Sides<Option<T>> {
    pub fn transpose(self) -> Option<Sides<T>> {
        Some(Sides { base: self.base?, first: self.first?, second: self.second? })
    }
}

impl<T: PartialEq> Sides<T> {
    /// The result, if at most one side made a change or both made the same.
    pub fn trivial(self) -> Option<T> {
        if self.first == self.base {
            Some(self.second)
        } else if self.second == self.base || self.second == self.first {
            Some(self.first)
        } else {
            None
        }
    }
}

/// How a file is to be merged, which `.gitattributes` may say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Text,
    /// Where the sides conflict, the lines of both are kept.
    Union,
    /// The file is never merged.
    Binary,
}

/// What is known of a file besides its contents.
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub path: &'a str,
    pub driver: Driver,
    /// Both sides created it, and the base's content is empty.
    pub is_new: bool,
}

impl File<'_> {
    /// The merged content, or `None` for a conflict.
    pub fn merge(self, contents: Sides<&[u8]>) -> Option<Vec<u8>> {
        if let Some(content) = contents.trivial() {
            return Some(content.to_vec());
        }
        if self.driver == Driver::Binary {
            return None;
        }
        let name = self.path.rsplit('/').next().unwrap_or(self.path).to_ascii_lowercase();
        let format = Format::of(&name);
        let (layout, texts) = encoding::normalize(contents)?;
        let texts = texts.as_ref().map(Vec::as_slice);

        // git's result comes first, and git compares the bytes as they are.
        let as_git = if layout.has_utf16_input { None } else { lines::merge_as_git(contents) };
        if format.is_some() && texts.all().iter().any(|text| text.len() > MOST_PARSED_BYTES) {
            return as_git;
        }
        let is_valid = |merged: &[u8]| {
            format.is_none_or(|format| Text::decode(merged).is_some_and(|text| format.is_valid(&text.bytes)))
        };
        if as_git.as_deref().is_some_and(is_valid) {
            return as_git;
        }
        // A file that was not valid before the merge, such as a template, is plain text.
        let merged = match format.filter(|format| format.can_merge(texts)) {
            Some(format) => format.merge(texts),
            None if as_git.is_some() => return as_git,
            None if self.driver == Driver::Union => lines::merge_as_union(texts, TextKind::of(&name)),
            None if self.is_new => lines::merge_new_file(texts, TextKind::of(&name)),
            None => lines::merge(texts, TextKind::of(&name)),
        };
        layout.restore(merged?)
    }
}
