//! Merging two edits of one file's content. Nothing here does I/O.
//!
//! A merge gives the whole merged file or nothing, so no conflict marker is ever made.

mod lines;
mod regions;

/// A larger file is not merged.
pub const MOST_BYTES: u64 = 16 << 20;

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

/// The merged content, or `None` for a conflict.
pub fn merge_content(sides: Sides<&[u8]>) -> Option<Vec<u8>> {
    if sides.all().iter().any(|bytes| bytes.contains(&0)) {
        return None;
    }
    lines::merge(sides)
}
