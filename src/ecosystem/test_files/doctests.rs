//! The examples that Python's `doctest` runs, in docstrings and in documents, and the Rust examples in a document.

use std::collections::HashMap;
use std::ops::Range;

use super::parts::{self, Edit};

const PROMPT: &str = ">>> ";

/// A module, a class or a function.
struct Definition {
    /// Where its first statement begins.
    body: usize,
    docstring: Option<Range<usize>>,
}

/// Gives each definition in `code` the docstring that it has in `tests`, if that has other examples.
pub(super) fn splice_python(code: &str, tests: &str) -> Option<String> {
    if !tests.contains(PROMPT) {
        return None;
    }
    let present = definitions(code);
    let mut edits = Vec::new();
    for (name, wanted) in definitions(tests) {
        let Some(definition) = present.get(&name) else { continue };
        let Some(docstring) = wanted.docstring.map(|range| &tests[range]) else { continue };
        let range = definition.docstring.clone().unwrap_or(definition.body..definition.body);
        if !has_other_examples(docstring, &code[range.clone()]) {
            continue;
        }
        let mut text = docstring.to_owned();
        if definition.docstring.is_none() {
            text.push('\n');
            text.push_str(indentation(code, definition.body));
        }
        edits.push(Edit { range, text });
    }
    Some(parts::apply(code, edits))
}

/// The examples of a document may build on each other, so it is taken whole from one version.
pub(super) fn splice_document(code: &str, tests: &str) -> Option<String> {
    if has_other_examples(tests, code) { Some(tests.to_owned()) } else { None }
}

fn has_other_examples(wanted: &str, present: &str) -> bool {
    let wanted = example_lines(wanted);
    !wanted.is_empty() && wanted != example_lines(present)
}

/// The lines of every example, with the output that it expects. Imports are left out, as they must follow the code.
pub(super) fn example_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut is_in_session = false;
    let mut is_in_rust = false;
    for line in text.lines() {
        let line = line.trim();
        if line.starts_with("```") {
            is_in_rust = line.starts_with("```rust");
            is_in_session = false;
        } else if line.trim_start_matches(['r', '"', '\'']).starts_with(PROMPT) {
            is_in_session = true;
        } else if matches!(line, "" | "\"\"\"" | "'''") {
            is_in_session = false;
        }
        let is_import = [">>> import ", ">>> from ", "use "].iter().any(|start| line.starts_with(start));
        if (is_in_session || is_in_rust) && !is_import && !line.is_empty() {
            lines.push(line);
        }
    }
    lines
}

/// By their dotted names. The module's own name is empty.
fn definitions(text: &str) -> HashMap<String, Definition> {
    let mut found: HashMap<String, Definition> = HashMap::new();
    // The definitions around the statement, each with its indentation and its dotted name.
    let mut open: Vec<(usize, String)> = Vec::new();
    // The definition whose first statement comes next.
    let mut starting = Some(String::new());
    for range in statements(text) {
        let statement = &text[range.clone()];
        let depth = indentation(text, range.start).len();
        let is_inside = open.last().is_none_or(|(outer, _name)| *outer < depth);
        // Of a property's getter and setter, or a function's overloads, the first with a docstring stands for all.
        if let Some(name) = starting.take()
            && is_inside
            && found.get(&name).is_none_or(|known| known.docstring.is_none())
        {
            let is_string = statement.trim_start_matches(['r', 'R', 'u', 'U']).starts_with(['"', '\'']);
            let docstring = if is_string { Some(range.clone()) } else { None };
            found.insert(name, Definition { body: range.start, docstring });
        }
        while open.pop_if(|(outer, _name)| *outer >= depth).is_some() {}
        if let Some(name) = defined_name(statement) {
            let parent = open.last().map_or("", |(_depth, parent)| parent);
            let name = format!("{parent}.{name}");
            starting = Some(name.clone());
            open.push((depth, name));
        }
    }
    found
}

fn defined_name(statement: &str) -> Option<&str> {
    let rest = ["def ", "async def ", "class "].iter().find_map(|keyword| statement.strip_prefix(keyword))?;
    rest.trim_start().split(['(', '[', ':', ' ']).next()
}

/// What stands before `position` on its line.
fn indentation(text: &str, position: usize) -> &str {
    let start = text[..position].rfind('\n').map_or(0, |end| end + 1);
    &text[start..position]
}

/// Python's logical lines, without the comments and the white space around them.
fn statements(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut statements = Vec::new();
    let mut unfinished: Option<Range<usize>> = None;
    let mut open_brackets = 0_usize;
    let mut position = 0;
    while let Some(&byte) = bytes.get(position) {
        let rest = &bytes[position..];
        let length = match byte {
            b'#' => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            b'"' | b'\'' => string_length(rest),
            // A backslash joins the next line to this one.
            b'\\' => memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1),
            _ => 1,
        };
        match byte {
            b'(' | b'[' | b'{' => open_brackets += 1,
            b')' | b']' | b'}' => open_brackets = open_brackets.saturating_sub(1),
            b'\n' if open_brackets == 0 => statements.extend(unfinished.take()),
            _ => {}
        }
        if byte != b'#' && !byte.is_ascii_whitespace() {
            unfinished.get_or_insert(position..position).end = position + length;
        }
        position += length;
    }
    statements.extend(unfinished);
    statements
}

/// `bytes` begin with a quote. A string that is not closed ends with its line, or with the text if it may span lines.
fn string_length(bytes: &[u8]) -> usize {
    let is_long = bytes.starts_with(&[bytes[0]; 3]);
    let quote = &bytes[..if is_long { 3 } else { 1 }];
    let mut position = quote.len();
    while let Some(&byte) = bytes.get(position) {
        if bytes[position..].starts_with(quote) {
            return position + quote.len();
        }
        if byte == b'\n' && !is_long {
            return position;
        }
        position += if byte == b'\\' { 2 } else { 1 };
    }
    bytes.len()
}
