//! Merging two edits of the same few lines, word by word.

use super::Sides;
use super::line;
use super::regions::regions;

/// A longer stretch has been rewritten, generated or minified, and its words match only by chance.
const MOST_BYTES: usize = 2000;

/// Merges edits that have an untouched word between them, and items that both sides added to a list.
pub fn merge(texts: Sides<&[u8]>) -> Option<Vec<u8>> {
    if texts.all().iter().any(|text| text.len() > MOST_BYTES) {
        return None;
    }
    let words = texts.map(|text| Vec::from_iter(text.chunk_by(|&a, &b| is_one_word(a, b))));
    let words = words.as_ref().map(Vec::as_slice);
    let mut merged: Vec<&[u8]> = Vec::new();
    let mut last_editor = None;
    for region in regions(words) {
        let sides = region.of(words);
        if region.edits.is_empty() && sides.base.iter().any(|word| line::has_words(word)) {
            last_editor = None;
        } else if sides.first != sides.second {
            let editor = region.edits[0].side;
            if last_editor.replace(editor).is_some_and(|last| last != editor) {
                return None;
            }
        }
        match sides.trivial() {
            Some(words) => merged.extend(words),
            None if sides.base.is_empty() && is_in_list(&merged) => merged.extend(list_items(sides)?),
            None => return None,
        }
    }
    Some(merged.concat())
}

/// A version or a fraction is one word, so that two changes to it conflict.
fn is_one_word(byte: u8, next: u8) -> bool {
    match (byte, next) {
        (b'.', other) | (other, b'.') => other.is_ascii_digit(),
        _ => line::is_word_byte(byte) && line::is_word_byte(next),
    }
}

/// Whether the next word lies in brackets, or among the names of an import.
fn is_in_list(before: &[&[u8]]) -> bool {
    let opened = before.iter().filter(|word| matches!(**word, b"(" | b"[" | b"{")).count();
    let closed = before.iter().filter(|word| matches!(**word, b")" | b"]" | b"}")).count();
    opened > closed || before.contains(&&b"import"[..])
}

/// Both insertions, if each brings its own comma, and on the same side.
fn list_items<'a>(inserted: Sides<&[&'a [u8]]>) -> Option<Vec<&'a [u8]>> {
    let Sides { first, second, .. } = inserted.map(|words| words.concat());
    let both_lead = first.starts_with(b",") && second.starts_with(b",");
    let both_trail = first.trim_ascii_end().ends_with(b",") && second.trim_ascii_end().ends_with(b",");
    let names = |words: &[&'a [u8]]| Vec::from_iter(words.iter().copied().filter(|word| line::has_words(word)));
    let first_names = names(inserted.first);
    let second_names = names(inserted.second);
    // The same name from both sides is one item in two forms, such as an option with two values.
    let is_repeated = second_names.iter().any(|name| first_names.contains(name));
    if (both_lead || both_trail) && !is_repeated { Some([inserted.first, inserted.second].concat()) } else { None }
}
