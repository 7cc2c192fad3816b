//! What to keep when both sides inserted lines at one place.

use std::collections::HashSet;

use super::line::{self, Line};

/// The first words of lines that stand alone, so that each is wanted once.
const LIST_WORDS: [&str; 11] =
    ["use", "mod", "pub", "import", "from", "export", "require", "using", "#include", "-", "*"];
/// The words before the name of a function or a type.
const DEFINING_WORDS: [&str; 8] = ["def", "fn", "func", "function", "class", "struct", "enum", "interface"];

/// What a file's name says about its lines.
#[derive(Clone, Copy, PartialEq)]
pub enum TextKind {
    Code,
    Prose,
    /// A changelog or a list of patterns, to which each side may add entries even if both created it.
    Entries,
}

impl TextKind {
    /// `name` is in lower case.
    pub fn of(name: &str) -> Self {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_prose = matches!(extension, "md" | "markdown" | "rst" | "txt" | "adoc");
        let is_log = matches!(stem, "changelog" | "changes" | "history" | "news" | "authors" | "requirements");
        let is_ignore_file = stem.is_empty() && extension.ends_with("ignore");
        if is_ignore_file || is_log && (is_prose || extension.is_empty()) {
            Self::Entries
        } else if is_prose {
            Self::Prose
        } else {
            Self::Code
        }
    }
}

/// Both insertions. Each stays whole, unless it is plain that a line is wanted only once.
/// It is a conflict if they define one thing in two ways, since many languages let the second silently win.
pub fn combine<'a>(first: &[Line<'a>], second: &[Line<'a>], kind: TextKind) -> Option<Vec<Line<'a>>> {
    if let Some(lines) = overlay(first, second, kind) {
        return Some(lines);
    }
    if kind == TextKind::Code && !definitions(first).is_disjoint(&definitions(second)) {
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

/// The lines of a file that both sides created. Two different programs do not make one, so this often fails.
pub fn combine_new_files<'a>(first: &[Line<'a>], second: &[Line<'a>], kind: TextKind) -> Option<Vec<Line<'a>>> {
    match kind {
        TextKind::Entries => combine(first, second, kind),
        TextKind::Code | TextKind::Prose => overlay(first, second, kind),
    }
}

/// Joins insertions that are recognisably parts of one thing, with what they share once.
fn overlay<'a>(first: &[Line<'a>], second: &[Line<'a>], kind: TextKind) -> Option<Vec<Line<'a>>> {
    if let Some(longer) = line::longer_version(first, second) {
        return Some(longer.to_vec());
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
    if kind == TextKind::Entries && lines.iter().all(|it| line::has_words(it) && !it.trim_ascii().contains(&b' ')) {
        return true;
    }
    let indentation = &lines[0][..line::indentation(lines[0])];
    LIST_WORDS.iter().any(|word| {
        let start = [indentation, word.as_bytes(), b" "].concat();
        lines.iter().all(|line| line.starts_with(&start))
    })
}

fn starts_with_bullet(lines: &[Line]) -> bool {
    line::first_filled(lines).is_some_and(|line| matches!(line.trim_ascii_start(), [b'-' | b'*' | b'+', b' ', ..]))
}

/// The outermost lines that begin a named function or type.
fn definitions<'a>(lines: &[Line<'a>]) -> HashSet<Line<'a>> {
    let outermost = lines.iter().filter(|it| !line::is_blank(it)).map(|it| line::indentation(it)).min();
    let is_definition = |line: Line| {
        let words = Vec::from_iter(line.trim_ascii().split(|&byte| byte == b' ').take(4));
        words.windows(2).any(|pair| {
            DEFINING_WORDS.iter().any(|word| word.as_bytes() == pair[0])
                && pair[1].first().is_some_and(|&byte| line::is_word_byte(byte))
        })
    };
    lines.iter().copied().filter(|it| Some(line::indentation(it)) == outermost && is_definition(it)).collect()
}
