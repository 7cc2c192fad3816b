//! Lining up two edits of one sequence, such as the lines of a file or the items of an array.

use std::hash::Hash;
use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, InternedInput, Interner};

use super::Sides;

/// Sliding one edit may scan the whole sequence. Where that would add up to more, edits stay where they were found.
const MOST_SLIDING_STEPS: usize = 500_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    First,
    Second,
}

impl<T> Sides<T> {
    pub(super) fn of(self, side: Side) -> T {
        match side {
            Side::First => self.first,
            Side::Second => self.second,
        }
    }
}

/// One side's replacement of a run of the base.
pub struct Edit {
    pub side: Side,
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// A stretch of the base, and what each side has in its place.
pub struct Region {
    pub ranges: Sides<Range<usize>>,
    /// There are none if neither side changed it.
    pub edits: Vec<Edit>,
}

impl Edit {
    pub fn is_insertion(&self) -> bool {
        self.old.is_empty()
    }

    pub fn is_deletion(&self) -> bool {
        self.new.is_empty()
    }
}

impl Region {
    /// Cuts the region again, so that edits which merely touch are apart. Insertions at one place stay together.
    pub fn split(mut self) -> Vec<Region> {
        self.edits.sort_by_key(|edit| (edit.old.start, edit.old.end));
        let start = self.ranges.as_ref().map(|range| range.start);
        group(self.edits, start, self.ranges.base.end, |stretch, edit| {
            edit.old.start < stretch.end || edit.old == *stretch
        })
    }

    pub fn of<'a, T>(&self, sides: Sides<&'a [T]>) -> Sides<&'a [T]> {
        let ranges = self.ranges.clone();
        Sides {
            base: &sides.base[ranges.base],
            first: &sides.first[ranges.first],
            second: &sides.second[ranges.second],
        }
    }
}

/// Cuts the sequences into regions that cover them. As in git, edits that overlap or touch share a region.
pub fn regions<T: Hash + Eq>(sides: Sides<&[T]>) -> Vec<Region> {
    let mut edits = diff(sides.base, sides.first, Side::First);
    edits.extend(diff(sides.base, sides.second, Side::Second));
    edits.sort_by_key(|edit| (edit.old.start, edit.old.end));
    let start = Sides { base: 0, first: 0, second: 0 };
    group(edits, start, sides.base.len(), |stretch, edit| edit.old.start <= stretch.end)
}

/// Makes regions of sorted edits, from `start` to the base's index `end`.
/// `joins` says whether an edit belongs with those before it, which cover the given stretch of the base.
fn group(
    edits: Vec<Edit>,
    mut start: Sides<usize>,
    end: usize,
    joins: impl Fn(&Range<usize>, &Edit) -> bool,
) -> Vec<Region> {
    let mut regions = Vec::new();
    let mut add = |until: usize, edits: Vec<Edit>| {
        let length_on = |side: Side| {
            let own = edits.iter().filter(|edit| edit.side == side);
            own.fold(until - start.base, |length, edit| length + edit.new.len() - edit.old.len())
        };
        let ranges = Sides {
            base: start.base..until,
            first: start.first..start.first + length_on(Side::First),
            second: start.second..start.second + length_on(Side::Second),
        };
        start = ranges.as_ref().map(|range| range.end);
        if !ranges.base.is_empty() || !edits.is_empty() {
            regions.push(Region { ranges, edits });
        }
    };
    let mut edits = edits.into_iter().peekable();
    while let Some(edit) = edits.next() {
        let mut stretch = edit.old.clone();
        let mut together = vec![edit];
        while let Some(edit) = edits.next_if(|edit| joins(&stretch, edit)) {
            stretch.end = stretch.end.max(edit.old.end);
            together.push(edit);
        }
        add(stretch.start, Vec::new());
        add(stretch.end, together);
    }
    add(end, Vec::new());
    regions
}

/// The edits that `git merge-file` would find: Myers' algorithm, with each edit slid as far down as it goes.
fn diff<T: Hash + Eq>(old: &[T], new: &[T], side: Side) -> Vec<Edit> {
    let mut input = InternedInput { before: Vec::new(), after: Vec::new(), interner: Interner::new(old.len()) };
    input.update_before(old.iter());
    input.update_after(new.iter());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    if diff.hunks().count().saturating_mul(old.len().max(new.len())) <= MOST_SLIDING_STEPS {
        diff.postprocess_no_heuristic(&input);
    }
    let widen = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| Edit { side, old: widen(hunk.before), new: widen(hunk.after) }).collect()
}
