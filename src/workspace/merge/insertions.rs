//! What to keep when both sides inserted lines at one place.

use std::collections::HashSet;

use super::definitions::{self, Overlap};
use super::line::{self, Line};

/// The first words of lines that stand alone, so that each is wanted once.
const LIST_WORDS: [&str; 11] =
    ["use", "mod", "pub", "import", "from", "export", "require", "using", "#include", "-", "*"];

/// What a file's name says about its lines.
#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    Code,
    /// Plain text, in which `#` may begin a comment.
    Prose,
    /// Text with headings.
    Document,
    /// A document to which each side may add entries even if both created it.
    Changelog,
    /// A list of patterns, packages or names, to which each side may add entries even if both created it.
    Entries,
}

impl TextKind {
    /// `name` is in lower case.
    pub fn of(name: &str) -> Self {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_document = matches!(extension, "md" | "mdx" | "markdown" | "rst" | "adoc");
        let is_text = is_document || matches!(extension, "txt" | "");
        match stem {
            "changelog" | "changes" | "history" | "news" if is_text => Self::Changelog,
            "authors" | "requirements" if is_text => Self::Entries,
            "" if extension.ends_with("ignore") => Self::Entries,
            _ if is_document => Self::Document,
            _ if extension == "txt" => Self::Prose,
            _ => Self::Code,
        }
    }

    pub fn has_headings(self) -> bool {
        matches!(self, Self::Document | Self::Changelog)
    }

    /// Whether two insertions define the same names.
    pub fn overlap(self, first: &[Line], second: &[Line]) -> Overlap {
        match self {
            Self::Code => definitions::in_code(first, second),
            Self::Prose | Self::Entries => definitions::in_list(first, second),
            Self::Document | Self::Changelog => Overlap::None,
        }
    }
}

/// Both insertions. Each stays whole, unless it is plain that a line is wanted only once.
/// It is a conflict if they define one thing in two ways, since many languages let the second silently win.
pub fn combine<'a>(first: &[Line<'a>], second: &[Line<'a>], kind: TextKind) -> Option<Vec<Line<'a>>> {
    if let Some(lines) = overlay(first, second, kind) {
        return Some(lines);
    }
    if kind.overlap(first, second) != Overlap::None {
        return None;
    }
    // An insertion that belongs to the code above or below it must stay next to that code.
    let second_continues_above = line::is_deeper(second, first);
    let first_leads_into_below = line::ends_with_attribute(first) && !line::ends_with_attribute(second);
    if kind == TextKind::Code && (second_continues_above || first_leads_into_below) {
        return Some([second, first].concat());
    }
    Some([first, second].concat())
}

/// Joins insertions that are recognisably parts of one thing, with what they share once.
pub fn overlay<'a>(first: &[Line<'a>], second: &[Line<'a>], kind: TextKind) -> Option<Vec<Line<'a>>> {
    if let Some(longer) = line::longer_version(first, second) {
        return Some(longer.to_vec());
    }
    if kind.overlap(first, second) == Overlap::DifferentLines {
        return None;
    }
    let (prefix, suffix) = line::common_ends(first, second);
    let (through_first, shared_end) = first.split_at(first.len() - suffix);
    let own_first = &through_first[prefix..];
    let own_second = &second[prefix..second.len() - suffix];
    if is_one_list(&[first, second].concat(), kind) {
        let known: HashSet<_> = first.iter().collect();
        let unknown = own_second.iter().filter(|line| !known.contains(line));
        return Some(through_first.iter().chain(unknown).chain(shared_end).copied().collect());
    }
    // Two changelog entries may each have brought the same new heading.
    if kind != TextKind::Code && starts_with_bullet(own_first) && starts_with_bullet(own_second) {
        return Some([through_first, own_second, shared_end].concat());
    }
    None
}

/// Whether these are all imports, all bullets or all patterns.
fn is_one_list(lines: &[Line], kind: TextKind) -> bool {
    let has_entries = matches!(kind, TextKind::Entries | TextKind::Changelog);
    if has_entries && lines.iter().all(|it| line::has_words(it) && !it.trim_ascii().contains(&b' ')) {
        return true;
    }
    let indentation = &lines[0][..line::indentation(lines[0])];
    LIST_WORDS.iter().any(|word| {
        let start = [indentation, word.as_bytes(), b" "].concat();
        lines.iter().all(|line| line.starts_with(&start))
    })
}

fn starts_with_bullet(lines: &[Line]) -> bool {
    line::first_filled(lines).is_some_and(line::is_bullet)
}
