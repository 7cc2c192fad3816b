//! Merging text line by line: as git does, and by further rules where git gives up.

use std::collections::HashSet;

use super::insertions::{self, TextKind};
use super::line::{self, Line};
use super::regions::{Edit, Region, Side, regions};
use super::{Sides, words};

/// A new line that is at least this similar to an old one is taken for an edit of it.
const SAME_LINE_SIMILARITY: f64 = 0.5;
/// A longer line is taken for an edit of no other, since comparing it again and again would be slow.
const MOST_COMPARED_BYTES: usize = 2000;

/// The lines of the three texts.
type Lines<'s, 'a> = Sides<&'s [Line<'a>]>;

/// What `git merge-file` gives, if it finds no conflict.
pub fn merge_as_git(texts: Sides<&[u8]>) -> Option<Vec<u8>> {
    merge_with(texts, |_, _| None)
}

/// Like git's `union` driver, it keeps the lines of both sides wherever they conflict.
pub fn merge_as_union(texts: Sides<&[u8]>) -> Option<Vec<u8>> {
    merge_with(texts, |region, lines| {
        let Sides { first, second, .. } = region.of(lines);
        resolve(region, lines, TextKind::Entries).or_else(|| Some([first, second].concat().concat()))
    })
}

/// Merges by all the rules.
pub fn merge(texts: Sides<&[u8]>, kind: TextKind) -> Option<Vec<u8>> {
    merge_with(texts, |region, lines| resolve(region, lines, kind))
}

/// Merges a file that both sides created, so that its base is empty.
pub fn merge_new_file(texts: Sides<&[u8]>, kind: TextKind) -> Option<Vec<u8>> {
    merge_with(texts, |_, lines| whole_lines(insertions::combine_new_files(lines.first, lines.second, kind)?))
}

/// `resolve` is given each region in which git would report a conflict.
fn merge_with(texts: Sides<&[u8]>, resolve: impl Fn(Region, Lines) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    let lines = texts.map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n')));
    let lines = lines.as_ref().map(Vec::as_slice);
    let mut merged = Vec::new();
    for region in regions(lines) {
        match region.of(lines).trivial() {
            Some(lines) => merged.extend(lines.concat()),
            None => merged.extend(resolve(region, lines)?),
        }
    }
    Some(merged)
}

/// Joins lines, unless one that lacks its newline would run into the next.
fn whole_lines(lines: Vec<Line>) -> Option<Vec<u8>> {
    let are_apart = lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n"));
    if are_apart { Some(lines.concat()) } else { None }
}

/// Merges a region in which the sides' edits touch or overlap.
fn resolve(mut region: Region, lines: Lines, kind: TextKind) -> Option<Vec<u8>> {
    region.edits = region.edits.into_iter().flat_map(|edit| line_by_line(edit, lines)).collect();
    let parts = region.split();
    if adds_a_line_twice(&parts, lines) {
        return None;
    }
    if kind == TextKind::Code && parts.windows(2).any(|pair| depend_on_each_other(&pair[0], &pair[1], lines)) {
        return None;
    }
    let texts = parts.iter().map(|part| resolve_part(part, lines, kind)).collect::<Option<Vec<_>>>()?;
    whole_lines(texts.iter().map(Vec::as_slice).filter(|text| !text.is_empty()).collect())
}

/// Merges edits that overlap, or that insert at the very same place.
fn resolve_part(part: &Region, lines: Lines, kind: TextKind) -> Option<Vec<u8>> {
    let sides = part.of(lines);
    if let Some(lines) = sides.trivial() {
        return Some(lines.concat());
    }
    if sides.base.is_empty() {
        return whole_lines(insertions::combine(sides.first, sides.second, kind)?);
    }
    if part.edits.iter().all(Edit::is_deletion) {
        return Some(Vec::new());
    }
    // Both made the same replacement, and one added to it. A shorter replacement might hide a deletion.
    if part.edits.iter().all(|edit| edit.old == part.ranges.base && edit.new.len() >= edit.old.len())
        && let Some(longer) = line::longer_version(sides.first, sides.second)
    {
        return Some(longer.concat());
    }
    // A change to blank lines or trailing spaces gives way to a real one.
    if let Some(lines) = sides.trivial_by(|lines| line::without_blanks(lines)) {
        return Some(lines.concat());
    }
    if sides.first.is_empty() || sides.second.is_empty() {
        return None;
    }
    words::merge(sides.map(|lines| lines.concat()).as_ref().map(Vec::as_slice))
}

/// Whether one side's insertion seems to belong to the neighbouring lines, which the other side deleted or indented.
fn depend_on_each_other(above: &Region, below: &Region, lines: Lines) -> bool {
    let is_agreed = |part: &Region| part.of(lines).first == part.of(lines).second;
    if is_agreed(above) || is_agreed(below) {
        return false;
    }
    let old = |edit: &Edit| &lines.base[edit.old.clone()];
    let new = |edit: &Edit| &lines.of(edit.side)[edit.new.clone()];
    let is_shifted = |edit: &Edit| line::is_deeper(old(edit), new(edit)) || line::is_deeper(new(edit), old(edit));
    for side in [Side::First, Side::Second] {
        let Some(upper) = above.edits.iter().rfind(|edit| edit.side == side) else { continue };
        let Some(lower) = below.edits.iter().find(|edit| edit.side != side) else { continue };
        let continues_deleted = upper.is_deletion() && line::is_deeper(new(lower), old(upper));
        if lower.is_insertion() && (continues_deleted || is_shifted(upper)) {
            return true;
        }
        let leads_into_deleted = lower.is_deletion() && line::ends_with_attribute(new(upper));
        if upper.is_insertion() && (leads_into_deleted || is_shifted(lower)) {
            return true;
        }
    }
    false
}

/// Whether both sides added the same line in different parts, which means that the parts are wrongly lined up.
fn adds_a_line_twice(parts: &[Region], lines: Lines) -> bool {
    let only_by = |side: Side| -> HashSet<Line> {
        let own = parts.iter().filter(|part| !part.edits.is_empty() && part.edits.iter().all(|edit| edit.side == side));
        own.flat_map(|part| part.of(lines).of(side)).copied().filter(|it| line::has_words(it)).collect()
    };
    !only_by(Side::First).is_disjoint(&only_by(Side::Second))
}

/// Cuts a replacement into edits of single lines, as far as the lines at its ends resemble each other.
/// So an edited line and the lines that were inserted after it become two edits.
fn line_by_line(mut rest: Edit, lines: Lines) -> Vec<Edit> {
    let side = rest.side;
    let similarity = |old: usize, new: usize| {
        let old = lines.base[old];
        let new = lines.of(side)[new];
        if old.len().max(new.len()) > MOST_COMPARED_BYTES { 0.0 } else { line::similarity(old, new) }
    };
    let mut edits = Vec::new();
    while !rest.is_insertion() && !rest.is_deletion() {
        let Edit { old, new, .. } = &mut rest;
        let at_front = similarity(old.start, new.start);
        let at_back = similarity(old.end - 1, new.end - 1);
        if at_front.max(at_back) < SAME_LINE_SIMILARITY {
            break;
        }
        if at_front >= at_back {
            edits.push(Edit { side, old: old.start..old.start + 1, new: new.start..new.start + 1 });
            old.start += 1;
            new.start += 1;
        } else {
            old.end -= 1;
            new.end -= 1;
            edits.push(Edit { side, old: old.end..old.end + 1, new: new.end..new.end + 1 });
        }
    }
    if !rest.old.is_empty() || !rest.new.is_empty() {
        edits.push(rest);
    }
    edits
}
