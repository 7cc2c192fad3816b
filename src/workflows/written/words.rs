//! Small pieces of text that the readers share: ids, quotations and lists.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const WORDS_IN_SLUG: usize = 4;
const FILLERS: [&str; 10] = ["a", "an", "the", "and", "for", "in", "of", "on", "to", "with"];
const LONGEST_SLUG: usize = 32;
const NAMES_IN_NOTE: usize = 8;

/// A regular expression that is compiled once. Its `\b`, `\d` and `\w` know only ASCII.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($text).expect("the pattern is valid"));
        &*PATTERN
    }};
}
pub(super) use pattern;

/// The text with plain line ends and spaces, and without characters that steer a terminal or that nobody can see.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let uncoloured = pattern!(r"\x1b\[[\d;]*m").replace_all(text, "");
    for letter in uncoloured.replace("\r\n", "\n").chars() {
        match letter {
            '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}' => shown.push('\n'),
            '\t' => shown.push('\t'),
            '\u{a0}' | '\u{202f}' => shown.push(' '),
            // Zero-width spaces, overrides of the writing direction, and Unicode's invisible tags.
            '\u{200b}' | '\u{feff}' | '\u{202a}'..='\u{202e}' | '\u{e0000}'..='\u{e007f}' => {}
            _ if letter.is_control() => {}
            _ => shown.push(letter),
        }
    }
    shown
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of an id: `prefix`, then the first words of `title` that can be spelt in ASCII.
pub fn slug(prefix: &str, title: &str) -> String {
    let plain: String = title.nfkd().filter(|&letter| !is_combining_mark(letter)).collect();
    let plain = plain.to_lowercase();
    let words = plain.split(|letter: char| !letter.is_alphanumeric());
    let usable = words.filter(|word| !word.is_empty() && word.is_ascii() && !FILLERS.contains(word));
    let mut slug = prefix.to_ascii_lowercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    for word in usable.take(WORDS_IN_SLUG) {
        if slug.len() + word.len() >= LONGEST_SLUG {
            break;
        }
        if !slug.is_empty() {
            slug.push('-');
        }
        slug.push_str(word);
    }
    slug.truncate(LONGEST_SLUG);
    if slug.is_empty() { "item".to_owned() } else { slug }
}

/// At most `limit` bytes of the text, with a mark if there was more.
pub fn excerpt(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{} [...]", &text[..text.floor_char_boundary(limit)])
}

/// The text as a Markdown quotation, which nothing in the text can end.
pub fn quoted(text: &str) -> String {
    let lines: Vec<_> = text.trim().lines().map(|line| format!("> {line}").trim_end().to_owned()).collect();
    lines.join("\n")
}

/// Joins the paragraphs that are not empty.
pub fn paragraphs(parts: &[String]) -> String {
    let said: Vec<_> = parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
    said.join("\n\n")
}

/// A note that says `what` of the first few `names`, if there are any.
pub fn note(what: &str, names: &[String]) -> Option<String> {
    if names.is_empty() {
        return None;
    }
    let shown: Vec<_> = names.iter().take(NAMES_IN_NOTE).map(|name| excerpt(&one_line(&printable(name)), 80)).collect();
    match names.len() - shown.len() {
        0 => Some(format!("{what}: {}.", shown.join(", "))),
        more => Some(format!("{what}: {} and {more} more.", shown.join(", "))),
    }
}
