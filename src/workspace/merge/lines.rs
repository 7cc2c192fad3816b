//! Merging text line by line: as git does, and by further rules where git gives up.

use std::collections::HashSet;

use super::definitions::Overlap;
use super::headings::{self, Heading};
use super::insertions::{self, TextKind};
use super::line::{self, Line};
use super::regions::{Edit, Region, Side, regions};
use super::sections::{self, Insertion};
use super::{Sides, commas, words};

/// A new line that is at least this similar to an old one is taken for an edit of it.
const SAME_LINE_SIMILARITY: f64 = 0.5;
/// A longer line is taken for an edit of no other, since comparing it again and again would be slow.
const MOST_COMPARED_BYTES: usize = 2000;

/// The lines of the three texts.
type Lines<'s, 'a> = Sides<&'s [Line<'a>]>;

/// The three texts, and what is known of them.
struct Texts<'s, 'a> {
    lines: Lines<'s, 'a>,
    kind: TextKind,
    /// There are none unless the kind has headings.
    headings: Sides<Vec<Heading<'a>>>,
}

/// What `git merge-file` gives, if it finds no conflict.
pub fn merge_as_git(texts: Sides<&[u8]>) -> Option<Vec<u8>> {
    merge_with(texts, TextKind::Code, |_, _| None)
}

/// Like git's `union` driver, it keeps the lines of both sides wherever they conflict.
pub fn merge_as_union(texts: Sides<&[u8]>, kind: TextKind) -> Option<Vec<u8>> {
    let kind = if kind.has_headings() { TextKind::Changelog } else { TextKind::Entries };
    merge_with(texts, kind, |region, texts| {
        let Sides { first, second, .. } = region.of(texts.lines);
        resolve(region, texts).or_else(|| Some([first, second].concat().concat()))
    })
}

/// Merges by all the rules.
pub fn merge(texts: Sides<&[u8]>, kind: TextKind) -> Option<Vec<u8>> {
    let merged = merge_with(texts, kind, resolve)?;
    // The sides may have put one new heading in two places.
    if kind.has_headings() && headings::is_any_doubled(&merged, texts.first, texts.second) {
        return None;
    }
    Some(merged)
}

/// Merges a file that both sides created, so that its base is empty.
/// Two different programs do not make one, so this often fails.
pub fn merge_new_file(texts: Sides<&[u8]>, kind: TextKind) -> Option<Vec<u8>> {
    merge_with(texts, kind, |region, texts| {
        let overlaid = || insertions::overlay(texts.lines.first, texts.lines.second, kind);
        match kind {
            TextKind::Changelog | TextKind::Entries => combine_insertions(&region, texts),
            TextKind::Document => overlaid().and_then(|_| combine_insertions(&region, texts)),
            TextKind::Code | TextKind::Prose => line::join(overlaid()?),
        }
    })
}

/// `resolve` is given each region in which git would report a conflict.
fn merge_with(
    texts: Sides<&[u8]>,
    kind: TextKind,
    resolve: impl Fn(Region, &Texts) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let lines = texts.map(line::split);
    let lines = lines.as_ref().map(Vec::as_slice);
    let headings = lines.map(|lines| if kind.has_headings() { headings::find(lines) } else { Vec::new() });
    let texts = Texts { lines, kind, headings };
    let mut merged = Vec::new();
    for region in regions(lines) {
        match region.of(lines).trivial() {
            Some(lines) => merged.extend(lines.concat()),
            None => merged.extend(resolve(region, &texts)?),
        }
    }
    Some(merged)
}

/// Merges a region in which the sides' edits touch or overlap.
fn resolve(mut region: Region, texts: &Texts) -> Option<Vec<u8>> {
    let Texts { lines, kind, .. } = *texts;
    region.edits = region.edits.into_iter().flat_map(|edit| line_by_line(edit, lines)).collect();
    let parts = region.split();
    if adds_a_thing_twice(&parts, texts) || changes_heading_of_insertion(&parts, texts) {
        return None;
    }
    if kind == TextKind::Code && parts.windows(2).any(|pair| depend_on_each_other(&pair[0], &pair[1], lines)) {
        return None;
    }
    let merged = parts.iter().map(|part| resolve_part(part, texts)).collect::<Option<Vec<_>>>()?;
    line::join(merged.iter().map(Vec::as_slice).filter(|text| !text.is_empty()).collect())
}

/// Merges edits that overlap, or that insert at the very same place.
fn resolve_part(part: &Region, texts: &Texts) -> Option<Vec<u8>> {
    let sides = part.of(texts.lines);
    if let Some(lines) = sides.trivial() {
        return Some(lines.concat());
    }
    if sides.base.is_empty() {
        return combine_insertions(part, texts);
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

/// Merges a part in which both sides only inserted.
fn combine_insertions(part: &Region, texts: &Texts) -> Option<Vec<u8>> {
    let insertion = |side: Side| Insertion {
        document: texts.lines.of(side),
        headings: texts.headings.as_ref().of(side),
        range: part.ranges.clone().of(side),
    };
    let Sides { first, second, .. } = part.of(texts.lines);
    match texts.kind {
        TextKind::Code => commas::combine(texts.lines, &part.ranges),
        TextKind::Prose | TextKind::Entries => line::join(insertions::combine(first, second, texts.kind)?),
        TextKind::Document | TextKind::Changelog => {
            line::join(sections::combine(&insertion(Side::First), &insertion(Side::Second), texts.kind)?)
        }
    }
}

/// Whether one side inserted text just below a heading that only the other side added, renamed or deleted.
fn changes_heading_of_insertion(parts: &[Region], texts: &Texts) -> bool {
    let mut titles: Sides<Option<&[u8]>> = Sides { base: None, first: None, second: None };
    for part in parts {
        let first = headings::within(&texts.headings.first, &part.ranges.first);
        let second = headings::within(&texts.headings.second, &part.ranges.second);
        for edit in part.edits.iter().filter(|edit| edit.is_insertion()) {
            let own = if edit.side == Side::First { first } else { second };
            let end = own.first().map_or(edit.new.end, |heading| heading.lines.start);
            let has_text = (edit.new.start..end).any(|index| line::has_words(texts.lines.of(edit.side)[index]));
            if has_text && titles.first != titles.second {
                return true;
            }
        }
        titles.first = first.last().map(|heading| heading.title).or(titles.first);
        titles.second = second.last().map(|heading| heading.title).or(titles.second);
    }
    false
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

/// Whether both sides added the same line or inserted the same definition, but in different parts.
/// That means that the parts are wrongly lined up.
fn adds_a_thing_twice(parts: &[Region], texts: &Texts) -> bool {
    let only_by = |side: Side, is_counted: fn(&Edit) -> bool| -> Vec<Line> {
        let is_own = |edit: &Edit| edit.side == side && is_counted(edit);
        let own = parts.iter().filter(|part| !part.edits.is_empty() && part.edits.iter().all(is_own));
        own.flat_map(|part| part.of(texts.lines).of(side)).copied().collect()
    };
    let added_first: HashSet<Line> = only_by(Side::First, |_| true).into_iter().collect();
    if only_by(Side::Second, |_| true).iter().any(|it| line::has_words(it) && added_first.contains(it)) {
        return true;
    }
    let inserted_first = only_by(Side::First, Edit::is_insertion);
    let inserted_second = only_by(Side::Second, Edit::is_insertion);
    texts.kind.overlap(&inserted_first, &inserted_second) != Overlap::None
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
