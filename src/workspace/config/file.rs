//! Reading some keys of `_bmad/config.yaml`, so that every mistake in them is reported under its key.

use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::{Doing, Error, Result};
use crate::plan::{did_you_mean, is_misspelling};
use crate::sys;

const FILE: &str = "_bmad/config.yaml";
const MAX_BYTES: u64 = 1 << 20;

/// A top-level key that is to be read.
pub(super) struct Key {
    name: &'static str,
    /// For a section, every key that may stand in it, whether nexus reads it or not.
    legal_keys: &'static [&'static str],
}

impl Key {
    pub fn value(name: &'static str) -> Self {
        Self { name, legal_keys: &[] }
    }

    pub fn section(name: &'static str, legal_keys: &'static [&'static str]) -> Self {
        Self { name, legal_keys }
    }
}

pub(super) fn mistake(key: &str, message: impl Display) -> Error {
    Error::input(format!("{FILE}: {key:.200}: {message}"))
}

/// Reads a `T`, whose fields are `keys`. A missing or empty file gives the default.
pub(super) fn read<T: DeserializeOwned + Default>(project: &Path, keys: &[Key]) -> Result<T> {
    let bytes = sys::if_present(sys::read_regular(&project.join(FILE), true, MAX_BYTES)).doing("read", FILE)?;
    let text = sys::text_of(&bytes.unwrap_or_default()).doing("read", FILE)?;

    let mut unread = Vec::new();
    let mut track = serde_path_to_error::Track::new();
    let parsed: Result<Option<T>, _> = serde_saphyr::with_deserializer_from_str(&text, |yaml| {
        let yaml = serde_path_to_error::Deserializer::new(yaml, &mut track);
        serde_ignored::deserialize(yaml, |path| unread.push(segments_of(&path)))
    });
    let settings = parsed.map_err(|error| parse_error(&error, &track.path(), &text))?;

    for path in &unread {
        match path.as_slice() {
            [name] => check_top_level_key(name, keys)?,
            [section, name] => check_section_key(section, name, keys)?,
            _ => {}
        }
    }
    Ok(settings.unwrap_or_default())
}

/// The keys that lead to a value, outermost first.
fn segments_of(path: &serde_ignored::Path) -> Vec<String> {
    match path {
        serde_ignored::Path::Map { parent, key } => [segments_of(parent), vec![key.clone()]].concat(),
        serde_ignored::Path::Some { parent } => segments_of(parent),
        _ => Vec::new(),
    }
}

/// Other tools keep their settings at the top level too, so only a key that was clearly meant for us is refused.
fn check_top_level_key(name: &str, keys: &[Key]) -> Result<()> {
    for key in keys {
        if is_misspelling(name, key.name) {
            return Err(mistake(name, format!("is not a setting; did you mean \"{}\"?", key.name)));
        }
        let dotted = name.strip_prefix(key.name).and_then(|rest| rest.strip_prefix('.'));
        // A section's first key is the one that lands at the top level when its indentation is lost.
        if dotted.is_some() || key.legal_keys.first() == Some(&name) {
            let inner = dotted.unwrap_or(name);
            return Err(mistake(name, format!("write \"{inner:.80}:\" indented, on a line below \"{}:\"", key.name)));
        }
    }
    Ok(())
}

fn check_section_key(section: &str, name: &str, keys: &[Key]) -> Result<()> {
    let Some(key) = keys.iter().find(|key| key.name == section) else { return Ok(()) };
    if key.legal_keys.contains(&name) {
        return Ok(());
    }
    let mut advice = did_you_mean(name, key.legal_keys.iter().copied());
    if advice.is_empty() {
        advice = format!("; {section} takes {}", key.legal_keys.join(", "));
    }
    Err(mistake(&format!("{section}.{name}"), format!("is not a setting{advice}")))
}

/// The parser's complaint, with the line that it is about, under the key that was being read if there was one.
fn parse_error(error: &serde_saphyr::Error, path: &serde_path_to_error::Path, text: &str) -> Error {
    let line_number = error.location().map_or(0, |location| location.line() as usize);
    let line = line_number.checked_sub(1).and_then(|index| text.lines().nth(index)).unwrap_or("").trim();

    let mut keys = Vec::new();
    for segment in path {
        if let serde_path_to_error::Segment::Map { key } = segment {
            keys.push(key.as_str());
        }
    }
    let mut message = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
    if !line.is_empty() {
        message += &format!(" ({line:.200})");
    }
    // To YAML, a value that begins with a brace is a mapping, even if it was meant as a placeholder.
    if line.split_once(": ").is_some_and(|(_, value)| value.trim_start().starts_with('{')) {
        message += "; put text that begins with { in quotes";
    }
    if keys.is_empty() { Error::input(format!("{FILE}: {message}")) } else { mistake(&keys.join("."), message) }
}
