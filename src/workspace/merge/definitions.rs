//! Telling whether two insertions define the same name, without knowing their language.

use std::collections::HashMap;

use super::line::{self, Line};

/// The words before the name of a function, a type or a macro.
const DEFINING_WORDS: [&str; 11] =
    ["def", "fn", "func", "function", "class", "struct", "enum", "interface", "trait", "type", "#define"];
/// The first words of lines that look like definitions, but may come any number of times.
const CONTROL_WORDS: [&str; 19] = [
    "if",
    "elif",
    "else",
    "for",
    "foreach",
    "while",
    "switch",
    "match",
    "when",
    "try",
    "catch",
    "except",
    "finally",
    "with",
    "return",
    "assert",
    "public:",
    "protected:",
    "private:",
];

/// How the names that two insertions define meet.
#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    None,
    /// Each name that both define begins with the same line in both.
    SameLines,
    DifferentLines,
}

/// Compares the functions, types, variables, keys and pinned packages in two insertions of code.
pub fn in_code(first: &[Line], second: &[Line]) -> Overlap {
    overlap(first, second, |text| pinned_package(text).or_else(|| defined_name(text)))
}

/// Compares only the pinned packages, since a sentence with a colon defines nothing.
pub fn in_list(first: &[Line], second: &[Line]) -> Overlap {
    overlap(first, second, pinned_package)
}

fn overlap(first: &[Line], second: &[Line], name_in: fn(&str) -> Option<String>) -> Overlap {
    let depth = line::least_indentation(first).max(line::least_indentation(second));
    let names = |lines: &[Line]| -> HashMap<String, String> {
        statements(lines, depth).into_iter().filter_map(|text| Some((name_in(&text)?, text))).collect()
    };
    let known = names(first);
    let mut overlap = Overlap::None;
    for (name, text) in names(second) {
        match known.get(&name) {
            Some(other) if *other == text => overlap = Overlap::SameLines,
            Some(_) => return Overlap::DifferentLines,
            None => {}
        }
    }
    overlap
}

/// The lines at one depth, as far as they lie in the block in which the insertion begins.
/// A signature that goes on in a later line at that depth is joined with it.
fn statements(lines: &[Line], depth: usize) -> Vec<String> {
    let mut statements: Vec<String> = Vec::new();
    for line in line::without_blanks(lines) {
        let is_ini_section = line.starts_with(b"[") && line.ends_with(b"]");
        let is_new_yaml_document = line == b"---";
        if line::indentation(line) < depth || is_new_yaml_document {
            break;
        }
        if is_ini_section {
            statements.push(String::from_utf8_lossy(line).into_owned());
            break;
        }
        if line::indentation(line) == depth {
            let text = String::from_utf8_lossy(line.trim_ascii());
            match statements.last_mut() {
                Some(last) if text.starts_with(')') || text == "{" => last.push_str(&text),
                _ => statements.push(text.into_owned()),
            }
        }
    }
    statements
}

/// The package in a requirement such as `requests==2.1`, which may be quoted or an item of a YAML list.
fn pinned_package(text: &str) -> Option<String> {
    let text = text.trim_start_matches(['-', ' ', '"', '\'']).split([';', '#', '\\']).next()?;
    let (package, constraint) = text.split_at(text.find(['=', '<', '>', '~', '!'])?);
    let package = package.trim_end().split('[').next()?;
    let version = ["==", ">=", "<=", "~=", "!=", "<", ">"].iter().find_map(|it| constraint.strip_prefix(it))?.trim();
    let is_package = !package.is_empty() && package.chars().all(|it| is_word_char(it) || "-.".contains(it));
    let is_version = version.starts_with(|it: char| it.is_ascii_digit()) && !version.contains(['&', '|', '(', ')']);
    if is_package && is_version { Some(package.to_lowercase().replace('_', "-")) } else { None }
}

fn defined_name(text: &str) -> Option<String> {
    let text = text.trim_start_matches("pub(crate) ").trim_start_matches("pub(super) ");
    let first_word = text.split([' ', '(']).next()?;
    if CONTROL_WORDS.iter().any(|word| *word == first_word || *word == first_word.trim_end_matches(':')) {
        return None;
    }
    let name = name_after_keyword(text).or_else(|| name_before_value(text))?;
    let name = name.trim_matches(['"', '\'', '?', '*', '&']);
    let is_anonymous = name.is_empty() || name == "_";
    if is_anonymous { None } else { Some(name.to_owned()) }
}

/// The name in a line such as `pub fn name<T>(` or `class Name extends Other`.
fn name_after_keyword(text: &str) -> Option<&str> {
    // A Go method is named by the type of its receiver too.
    if let Some(method) = text.strip_prefix("func (") {
        let (signature, _) = method.split_once('(')?;
        let (receiver, _) = signature.split_once(')')?;
        return Some(&signature[receiver.rfind(' ').map_or(0, |space| space + 1)..]);
    }
    let mut rest = text;
    loop {
        let (word, after) = rest.split_once(' ')?;
        rest = after;
        if DEFINING_WORDS.contains(&word) {
            let end = rest.find(|it| !is_word_char(it) && !".:$".contains(it)).unwrap_or(rest.len());
            let (name, after_name) = rest.split_at(end);
            // In C, `struct point *origin` only uses the type.
            let is_use = matches!(word, "struct" | "enum")
                && after_name.trim_start().starts_with(|it| is_word_char(it) || it == '*');
            if !name.is_empty() && !is_use {
                return Some(name.trim_end_matches(':'));
            }
        } else if !word.chars().all(is_word_char) {
            return None;
        }
    }
}

/// The last word before `=`, `:`, `=>` or `(…) {`, or the name of an INI section.
fn name_before_value(text: &str) -> Option<&str> {
    if text.starts_with('[') && text.ends_with(']') && !text.starts_with("[[") && !text.contains(char::is_uppercase) {
        return Some(text);
    }
    // Anything else begins a comment, an attribute, a bullet or the rest of an expression.
    let begins_name = |text: &str| text.starts_with(|it| is_word_char(it) || "\"'$*&".contains(it));
    if text.starts_with('*') || !begins_name(text.trim_start_matches("--").trim_start_matches(':')) {
        return None;
    }
    let mut start = 0;
    let mut depth = 0;
    for (index, byte) in line::outside_quotes(text.as_bytes()) {
        match byte {
            b'[' | b'<' => depth += 1,
            b']' | b'>' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            b' ' | b'\t' if begins_name(&text[index + 1..]) => start = index + 1,
            b'(' => return function_name(text, start, index),
            b'{' | b';' | b'#' => return None,
            b'=' | b':' => {
                let name = text[start..index].trim_end();
                let rest = &text[index + 1..];
                if byte == b':' && (name.ends_with(':') || !rest.is_empty() && !rest.starts_with([' ', '\t', '='])) {
                    continue;
                }
                let is_comparison = byte == b'=' && rest.starts_with('=');
                let is_update = name.ends_with(['+', '-', '*', '/', '%', '|', '&', '^', '!', '>', '.']);
                let is_append = start == 0 && name.ends_with("[]");
                return if is_comparison || is_update || is_append { None } else { Some(name) };
            }
            _ => {}
        }
    }
    None
}

/// The name between `start` and the bracket at `open`, if a body follows the brackets. Otherwise it is a call.
fn function_name(text: &str, start: usize, open: usize) -> Option<&str> {
    let mut depth = 0;
    let (length, _) = line::outside_quotes(&text.as_bytes()[open..]).find(|&(_, byte)| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    })?;
    let close = open + length;
    let rest = text[close + 1..].trim_start();
    if !rest.contains('{') || rest.starts_with(['.', '(', '[', ',', ';', '?', '=']) {
        return None;
    }
    // The arguments of `test("a") {` and `TEST(Suite, A) {` are what names them.
    let name = text[start..open].trim_end();
    if DEFINING_WORDS.contains(&name) {
        return None;
    }
    let is_named_by_arguments = text[open + 1..].starts_with(['"', '\'']) || !name.contains(char::is_lowercase);
    Some(if is_named_by_arguments { &text[start..=close] } else { name })
}

fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
