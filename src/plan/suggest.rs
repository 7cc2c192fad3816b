//! Guessing which name a mistyped one was meant to be.

/// Comparing takes quadratic time, and no name is this long.
const MAX_WORD_BYTES: usize = 100;
/// A shorter word is the beginning or the end of too many names.
const MIN_ABBREVIATION: usize = 4;

/// The candidate that `word` most likely misspells or abbreviates.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likely = candidates.into_iter().filter(|name| is_misspelling(word, name) || is_abbreviation(word, name));
    likely.min_by_key(|name| (edit_distance(word, name), *name))
}

/// `; did you mean "NAME"?` to end a message with, or nothing if no candidate is close.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    match closest(word, candidates) {
        Some(name) => format!("; did you mean \"{name}\"?"),
        None => String::new(),
    }
}

/// Whether `word` differs from `name` only by case, separators, and a slip or two of the fingers.
pub fn is_misspelling(word: &str, name: &str) -> bool {
    if word.len() > MAX_WORD_BYTES {
        return false;
    }
    let allowed_slips = if normalized(word).len() < 5 { 1 } else { 2 };
    edit_distance(word, name) <= allowed_slips
}

fn is_abbreviation(word: &str, name: &str) -> bool {
    if word.len() > MAX_WORD_BYTES {
        return false;
    }
    let word = normalized(word);
    let name = normalized(name);
    word.len() >= MIN_ABBREVIATION && (name.starts_with(&word) || name.ends_with(&word))
}

fn edit_distance(word: &str, name: &str) -> usize {
    strsim::damerau_levenshtein(&normalized(word), &normalized(name))
}

fn normalized(word: &str) -> String {
    word.to_lowercase().replace(['_', '-', ' '], "")
}
