//! Finding the test settings in INI files, makefiles, build scripts with braces, and `pom.xml`.

use std::ops::Range;

use quick_xml::events::Event;

use super::parts::{Outline, Part};
use crate::ecosystem::known::{MAVEN_TEST_PLUGINS, MAVEN_TEST_PROPERTIES};

/// A line without its ending, and where it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    text.split_inclusive('\n').map(move |line| {
        let start = next;
        next += line.len();
        (start, line.trim_end())
    })
}

/// Each line that starts in the first column, together with the indented lines under it.
fn entries(text: &str) -> Vec<Range<usize>> {
    let mut entries: Vec<Range<usize>> = Vec::new();
    for (start, line) in lines(text) {
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        match entries.last_mut() {
            Some(entry) if line.starts_with([' ', '\t']) || text[entry.clone()].ends_with('\\') => {
                entry.end = start + line.len();
            }
            _ => entries.push(start..start + line.len()),
        }
    }
    entries
}

fn outline_of(text: &str) -> Outline {
    Outline { parts: Vec::new(), ends: [(String::new(), text.len())].into() }
}

/// Each of `keys` is a whole `[section]`, or the name of a setting in any other section.
pub(super) fn ini(keys: &[&str], text: &str) -> Outline {
    let mut outline = outline_of(text);
    let mut section = "";
    for range in entries(text) {
        let entry = &text[range.clone()];
        if entry.starts_with('[') {
            section = entry.lines().next().unwrap_or(entry).trim_end();
            if keys.contains(&section) {
                outline.parts.push(Part { parent: String::new(), name: section.to_owned(), range: range.clone() });
            }
        } else if keys.contains(&section) {
            if let Some(whole_section) = outline.parts.last_mut() {
                whole_section.range.end = range.end;
            }
        } else {
            let name = entry.split(['=', ':']).next().unwrap_or(entry).trim();
            if keys.contains(&name) {
                outline.parts.push(Part { parent: section.to_owned(), name: name.to_owned(), range: range.clone() });
            }
        }
        if !section.is_empty() {
            outline.ends.insert(section.to_owned(), range.end);
        }
    }
    outline
}

/// The rules and variables that are named for tests, and the directives that make a failure pass.
pub(super) fn makefile(text: &str) -> Outline {
    let mut outline = outline_of(text);
    for range in entries(text) {
        let Some((start, _rest)) = text[range.clone()].split_once([':', '=']) else { continue };
        let start = start.trim_start_matches("export ").trim_start_matches('@');
        let name = start.split([' ', '\t', '?', '+']).next().unwrap_or(start);
        let lower_case = name.to_lowercase();
        let is_for_tests = lower_case.split(['-', '_']).any(|word| matches!(word, "test" | "tests" | "pytest"));
        if is_for_tests || matches!(name, "check" | ".IGNORE" | "SHELL" | "MAKEFLAGS") {
            outline.parts.push(Part { parent: String::new(), name: name.to_owned(), range });
        }
    }
    outline
}

/// The statements that begin with one of `openings`, each with the block that it opens. White space is ignored in
/// comparing, and `'` is read as `"`. Braces are counted without regard to strings, where they nearly always pair up.
pub(super) fn braces(openings: &[&str], text: &str) -> Outline {
    let mut outline = outline_of(text);
    // For each block that is open, its name and those of the blocks around it.
    let mut open: Vec<String> = Vec::new();
    // The part that is being read, and how many blocks were open before it.
    let mut unfinished: Option<(Part, usize)> = None;
    for (start, line) in lines(text) {
        let statement = line.replace([' ', '\t'], "").replace('\'', "\"");
        let parent = open.last().cloned().unwrap_or_default();
        let first_character = start + line.len() - line.trim_start().len();
        if unfinished.is_none()
            && let Some(&opening) = openings.iter().find(|opening| statement.starts_with(*opening))
        {
            let part = Part { parent: parent.clone(), name: opening.to_owned(), range: first_character..0 };
            unfinished = Some((part, open.len()));
        }
        for (position, brace) in line.match_indices(['{', '}']) {
            if brace == "{" {
                open.push(block_name(&parent, &statement));
            } else if let Some(block) = open.pop() {
                outline.ends.entry(block).or_insert(start + position);
            }
        }
        if let Some((mut part, _depth)) = unfinished.take_if(|(_part, depth)| open.len() <= *depth) {
            part.range.end = start + line.len();
            outline.parts.push(part);
        }
    }
    outline
}

/// Only the end of a name is kept, so that deep nesting does not make ever longer ones.
fn block_name(parent: &str, own: &str) -> String {
    const MAX_BYTES: usize = 256;
    let last_bytes = |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..].to_owned();
    last_bytes(&format!("{parent}/{}", last_bytes(own)))
}

struct Element {
    name: String,
    path: String,
    start: usize,
    artifact: String,
}

/// The plugins that run tests, and the properties that steer them. It is `None` if the text is not XML.
pub(super) fn pom(text: &str) -> Option<Outline> {
    let mut outline = Outline::default();
    let mut reader = quick_xml::Reader::from_str(text);
    let mut open: Vec<Element> = Vec::new();
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event().ok()? {
            Event::Start(tag) => {
                let name = String::from_utf8_lossy(tag.local_name().as_ref()).into_owned();
                let path = block_name(open.last().map_or("", |parent| &parent.path), &name);
                open.push(Element { name, path, start, artifact: String::new() });
            }
            Event::Text(content) => {
                if let [.., owner, child] = &mut open[..]
                    && child.name == "artifactId"
                {
                    owner.artifact = String::from_utf8_lossy(&content).trim().to_owned();
                }
            }
            Event::End(_) => {
                let element = open.pop()?;
                outline.ends.entry(element.path).or_insert(start);
                let Some(parent) = open.last() else { continue };
                let is_plugin = element.name == "plugin" && MAVEN_TEST_PLUGINS.contains(&element.artifact.as_str());
                let is_property = matches!(parent.name.as_str(), "properties" | "build")
                    && MAVEN_TEST_PROPERTIES.contains(&element.name.as_str());
                if is_plugin || is_property {
                    let name = element.name + &element.artifact;
                    let range = element.start..reader.buffer_position() as usize;
                    outline.parts.retain(|inner| inner.range.start < range.start);
                    outline.parts.push(Part { parent: parent.path.clone(), name, range });
                }
            }
            Event::Eof => return Some(outline),
            _ => {}
        }
    }
}
