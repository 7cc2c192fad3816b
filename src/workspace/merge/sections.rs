//! Joining two insertions in a document, so that each line stays under the heading that it had on its own side.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::iter::{self, Peekable};
use std::ops::Range;
use std::slice;

use super::headings::{self, Heading};
use super::insertions::{self, TextKind};
use super::line::{self, Line};

/// Lines that one side inserted into a document.
pub struct Insertion<'s, 'a> {
    /// That side's whole document.
    pub document: &'s [Line<'a>],
    pub headings: &'s [Heading<'a>],
    pub range: Range<usize>,
}

/// A heading's level and title, which say whether two headings are the same.
type Name<'a> = (usize, &'a [u8]);

/// A heading and what lies under it. The root of an insertion has level 0 and no heading.
#[derive(Clone, Default)]
struct Section<'a> {
    name: Name<'a>,
    blanks_above: usize,
    heading: Vec<Line<'a>>,
    /// The text before the first subsection, without the blank lines at its end.
    body: Vec<Line<'a>>,
    subsections: Vec<Section<'a>>,
}

/// Both insertions, with each heading once. It is a conflict if some text would come under another heading.
pub fn combine<'a>(first: &Insertion<'_, 'a>, second: &Insertion<'_, 'a>, kind: TextKind) -> Option<Vec<Line<'a>>> {
    let has_headings = !first.own_headings().is_empty() || !second.own_headings().is_empty();
    if !has_headings || line::longer_version(first.lines(), second.lines()).is_some() {
        return insertions::combine(first.lines(), second.lines(), kind);
    }
    let roots = [first.parse()?, second.parse()?];
    // An inserted heading may also take in what stood below it before, as a release does with the unreleased entries.
    let level_below = first.level_below();
    let wanted = roots.each_ref().map(|root| root.open_headings(level_below));
    let is_newer = level_below > 0 && roots[1].is_unreleased() && !roots[0].is_unreleased();
    let orders = if is_newer { [(1, 0), (0, 1)] } else { [(0, 1), (1, 0)] };
    for (upper, lower) in orders {
        let root = roots[upper].clone().union(roots[lower].clone(), kind)?;
        let open = root.open_headings(level_below);
        if wanted.iter().all(|headings| headings.is_empty() || *headings == open) {
            let mut lines = Vec::new();
            let blanks_before = first.blanks_above(first.range.start).max(second.blanks_above(second.range.start));
            root.write(blanks_before, &mut lines);
            let endings = [first.last_blanks(), second.last_blanks()];
            lines.extend(endings.into_iter().max_by_key(|blanks| blanks.len())?);
            return Some(lines);
        }
    }
    None
}

impl<'s, 'a> Insertion<'s, 'a> {
    fn lines(&self) -> &'s [Line<'a>] {
        &self.document[self.range.clone()]
    }

    fn own_headings(&self) -> &'s [Heading<'a>] {
        headings::within(self.headings, &self.range)
    }

    /// A heading at the top of the document is given as many as end the insertion, in case it moves down.
    fn blanks_above(&self, index: usize) -> usize {
        if index == 0 { self.last_blanks().len().max(1) } else { index - trim_end(&self.document[..index]).len() }
    }

    fn last_blanks(&self) -> &'s [Line<'a>] {
        &self.lines()[trim_end(self.lines()).len()..]
    }

    /// The level of what comes next. Text lies under any heading, and the document's end under none.
    fn level_below(&self) -> usize {
        let Some(next) = (self.range.end..self.document.len()).find(|&it| !line::is_blank(self.document[it])) else {
            return 0;
        };
        headings::within(self.headings, &(next..next + 1)).first().map_or(usize::MAX, |heading| heading.level)
    }

    /// Fails if the insertion has only part of a heading.
    fn parse(&self) -> Option<Section<'a>> {
        let headings = self.own_headings();
        if headings.iter().any(|heading| heading.lines.start < self.range.start || heading.lines.end > self.range.end) {
            return None;
        }
        Some(self.fill(Section::default(), self.range.start, &mut headings.iter().peekable()))
    }

    /// Gives a section its body, which begins at line `start`, and those of the next headings that lie under it.
    fn fill(
        &self,
        mut section: Section<'a>,
        start: usize,
        next: &mut Peekable<slice::Iter<Heading<'a>>>,
    ) -> Section<'a> {
        let end = next.peek().map_or(self.range.end, |heading| heading.lines.start);
        section.body = trim_end(&self.document[start..end]).to_vec();
        while let Some(heading) = next.next_if(|heading| heading.level > section.name.0) {
            let subsection = Section {
                name: (heading.level, heading.title),
                blanks_above: self.blanks_above(heading.lines.start),
                heading: self.document[heading.lines.clone()].to_vec(),
                ..Section::default()
            };
            section.subsections.push(self.fill(subsection, heading.lines.end, next));
        }
        section
    }
}

impl<'a> Section<'a> {
    fn union(mut self, other: Self, kind: TextKind) -> Option<Self> {
        if self.body.is_empty() {
            self.body = other.body;
        } else if self.heading.is_empty() && !other.body.is_empty() {
            self.body = insertions::combine(&self.body, &other.body, kind)?;
        } else if !other.body.is_empty() {
            // Two lists under one heading make one. Two different texts are one section written in two ways.
            let blanks = |body: &[Line]| body.iter().take_while(|line| line::is_blank(line)).count();
            let own = self.body.split_off(blanks(&self.body));
            self.body.extend(insertions::overlay(&own, &other.body[blanks(&other.body)..], kind)?);
        }

        let mut places = HashMap::new();
        for (index, section) in self.subsections.iter().enumerate() {
            places.entry(section.name).or_insert(index);
        }
        // A new section goes before the next one that both sides have, or else to the end.
        let mut groups = Vec::from_iter(self.subsections.into_iter().map(|section| vec![section]));
        let mut new = Vec::new();
        for section in other.subsections {
            match places.get(&section.name) {
                Some(&index) => {
                    let shared = groups[index].pop()?.union(section, kind)?;
                    groups[index].append(&mut new);
                    groups[index].push(shared);
                }
                None => new.push(section),
            }
        }
        self.subsections = groups.into_iter().flatten().chain(new).collect();
        // A minor heading that followed a major one would come to lie under it.
        self.subsections.sort_by_key(|section| Reverse(section.name.0));
        Some(self)
    }

    /// The headings under which something of this level would lie, if it came after the section.
    fn open_headings(&self, level: usize) -> Vec<Name<'a>> {
        let last_sections = iter::successors(self.subsections.last(), |section| section.subsections.last());
        last_sections.map(|section| section.name).take_while(|name| name.0 < level).collect()
    }

    fn is_unreleased(&self) -> bool {
        let is_the_word = |word: &[u8]| word.eq_ignore_ascii_case(b"unreleased");
        self.subsections.iter().any(|section| section.name.1.split(|&byte| !line::is_word_byte(byte)).any(is_the_word))
    }

    /// `blanks_before` counts the blank lines that the document has above all of `lines`.
    fn write(&self, blanks_before: usize, lines: &mut Vec<Line<'a>>) {
        let present = if lines.is_empty() { blanks_before } else { 0 };
        lines.extend(iter::repeat_n(&b"\n"[..], self.blanks_above.saturating_sub(present)));
        lines.extend(&self.heading);
        lines.extend(&self.body);
        for section in &self.subsections {
            section.write(blanks_before, lines);
        }
    }
}

fn trim_end<'s, 'a>(lines: &'s [Line<'a>]) -> &'s [Line<'a>] {
    &lines[..lines.iter().rposition(|line| !line::is_blank(line)).map_or(0, |last| last + 1)]
}
