//! Portable project-relative paths, and when two of them overlap.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};
use unicode_normalization::UnicodeNormalization;

/// Where nexus keeps its state, below the project.
pub const STATE_FOLDER: &str = ".bmad-plus/nexus";

const MAX_PATH_BYTES: usize = 2000;

/// A path that means the same on every platform and cannot leave the project. `.` is the project.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[schemars(inline)]
pub struct RelPath(String);

impl RelPath {
    pub fn root() -> Self {
        Self(".".into())
    }

    pub fn is_root(&self) -> bool {
        self.0 == "."
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The path below this one. `rest` is not validated, so it must not come from a user.
    pub fn join(&self, rest: &str) -> Self {
        Self(if self.is_root() { rest.to_owned() } else { format!("{self}/{rest}") })
    }

    /// Whether `path` is this one or lies below it, letter for letter.
    pub fn covers(&self, path: &str) -> bool {
        is_within(path, &self.0)
    }

    /// Whether some file system would take one path for the other, or for a part of it.
    pub fn overlaps(&self, other: &Self) -> bool {
        let this = folded(&self.0);
        let other = folded(&other.0);
        is_within(&this, &other) || is_within(&other, &this)
    }

    /// Fails, with the reason, if no worker may be given this path.
    pub fn require_writable(&self) -> Result<(), String> {
        if self.is_root() {
            return Err("the whole project cannot be a scope; list the folders and files that the task writes".into());
        }
        let path = folded(&self.0);
        if path.split('/').any(|part| part == ".git") {
            return Err(format!("{self} is git's own"));
        }
        if is_within(&path, STATE_FOLDER) || is_within(STATE_FOLDER, &path) {
            return Err(format!("{self} overlaps nexus's own state, {STATE_FOLDER}"));
        }
        Ok(())
    }
}

/// A `/`-separated path, then each folder above it, innermost first.
pub fn enclosing(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| path.rsplit_once('/').map(|(folder, _)| folder))
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The path as a file system that ignores case and Unicode form would see it.
fn folded(path: &str) -> Cow<'_, str> {
    if path.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return path.into();
    }
    // Going through upper case makes the two small Greek sigmas equal.
    path.nfd().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect::<String>().into()
}

/// Whether Windows takes this name for a device, as it does whatever the extension.
fn is_reserved_on_windows(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    match stem.as_bytes() {
        [port @ .., b'1'..=b'9'] => [b"com", b"lpt"].iter().any(|device| port.eq_ignore_ascii_case(*device)),
        stem => [b"con", b"prn", b"aux", b"nul"].iter().any(|device| stem.eq_ignore_ascii_case(*device)),
    }
}

/// The names in a path, without the empty ones and `.`.
fn parts_of(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// The rule that a path breaks, if any.
fn fault_in_path(path: &str) -> Option<&'static str> {
    if path.is_empty() {
        Some("must not be empty")
    } else if path.starts_with('/') {
        Some("must be relative to the project")
    } else if path.len() > MAX_PATH_BYTES {
        Some("must be at most 2000 bytes long")
    } else {
        parts_of(path).find_map(fault_in_part)
    }
}

fn fault_in_part(part: &str) -> Option<&'static str> {
    if part == ".." {
        Some("must not contain ..")
    } else if part.contains('\\') {
        Some("must use / between folders")
    } else if part.contains(['*', '?']) {
        Some("must name a file or folder, not a pattern")
    } else if part.contains(|c: char| c.is_control() || matches!(c, ':' | '<' | '>' | '"' | '|')) {
        Some("must not contain control characters or any of : < > \" |")
    } else if part.ends_with(['.', ' ']) {
        Some("must not have a name that ends in a dot or a space")
    } else if is_reserved_on_windows(part) {
        Some("must not use a name that Windows reserves")
    } else {
        None
    }
}

impl FromStr for RelPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(fault) = fault_in_path(text) {
            return Err(format!("path \"{text:.200}\" {fault}"));
        }
        let mut path = String::with_capacity(text.len());
        for part in parts_of(text) {
            if !path.is_empty() {
                path.push('/');
            }
            path.push_str(part);
        }
        Ok(if path.is_empty() { Self::root() } else { Self(path) })
    }
}

impl<'de> Deserialize<'de> for RelPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::json::parsed(deserializer)
    }
}

impl AsRef<Path> for RelPath {
    fn as_ref(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl AsRef<str> for RelPath {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Calls `found(outer, inner)` for each path and the nearest other path that contains or equals it.
/// Each path comes with a tag of the caller's. Of equal paths, the one given first is the outer.
///
/// This takes time n log n, where comparing all pairs would take n².
pub fn nestings<'a, T>(
    paths: impl IntoIterator<Item = (&'a RelPath, T)>,
    mut found: impl FnMut((&'a RelPath, &T), (&'a RelPath, &T)),
) {
    struct Tagged<'a, T> {
        folded: Cow<'a, str>,
        path: &'a RelPath,
        tag: T,
    }
    let mut sorted: Vec<_> =
        paths.into_iter().map(|(path, tag)| Tagged { folded: folded(&path.0), path, tag }).collect();
    // Sorted by their parts, the paths in a folder come straight after the folder.
    sorted.sort_by(|a, b| a.folded.split('/').cmp(b.folded.split('/')));
    let mut containing: Vec<&Tagged<T>> = Vec::new();
    for inner in &sorted {
        while containing.last().is_some_and(|outer| !is_within(&inner.folded, &outer.folded)) {
            containing.pop();
        }
        if let Some(outer) = containing.last() {
            found((outer.path, &outer.tag), (inner.path, &inner.tag));
        }
        containing.push(inner);
    }
}
