//! Portable project-relative paths, and when two of them overlap.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};
use unicode_normalization::UnicodeNormalization;

/// Where nexus keeps its state, below the project.
pub const STATE_FOLDER: &str = ".bmad-plus/nexus";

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

    /// The path below this one. `rest` is of our own making, and must be portable.
    pub fn join(&self, rest: &str) -> Self {
        Self(if self.is_root() { rest.to_owned() } else { format!("{self}/{rest}") })
    }

    /// Whether `path` is this one or lies below it, letter for letter.
    pub fn covers(&self, path: &str) -> bool {
        is_within(path, &self.0)
    }

    /// Whether some file system would take one path for the other, or for a part of it.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (folded(&self.0), folded(&other.0));
        is_within(&a, &b) || is_within(&b, &a)
    }

    /// Why no worker may be given this path.
    pub fn unwritable(&self) -> Option<String> {
        let path = folded(&self.0);
        if self.is_root() {
            Some("the whole project cannot be a scope; list the folders and files that the task writes".into())
        } else if path.split('/').any(|part| part == ".git") {
            Some(format!("{self} is git's own"))
        } else if is_within(&path, STATE_FOLDER) || is_within(STATE_FOLDER, &path) {
            Some(format!("{self} overlaps nexus's own state, {STATE_FOLDER}"))
        } else {
            None
        }
    }
}

/// A `/`-separated path, then each folder above it, innermost first.
pub fn enclosing(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| path.rsplit_once('/').map(|(folder, _)| folder))
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn folded(path: &str) -> Cow<'_, str> {
    if path.bytes().all(|b| b.is_ascii() && !b.is_ascii_uppercase()) {
        path.into()
    } else {
        // Through upper case, so that the two small sigmas meet.
        path.nfd().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect::<String>().into()
    }
}

fn reserved_on_windows(part: &str) -> bool {
    let stem = part.split('.').next().unwrap_or(part);
    match stem.as_bytes() {
        [name @ .., b'1'..=b'9'] => [b"com", b"lpt"].iter().any(|r| name.eq_ignore_ascii_case(*r)),
        name => [b"con", b"prn", b"aux", b"nul"].iter().any(|r| name.eq_ignore_ascii_case(*r)),
    }
}

fn fault_in(part: &str) -> Option<&'static str> {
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
    } else {
        reserved_on_windows(part).then_some("must not use a name that Windows reserves")
    }
}

impl FromStr for RelPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = || text.split('/').filter(|part| !matches!(*part, "" | "."));
        let fault = if text.is_empty() {
            Some("must not be empty")
        } else if text.starts_with('/') {
            Some("must be relative to the project")
        } else if text.len() > 2000 {
            Some("must be at most 2000 bytes long")
        } else {
            parts().find_map(fault_in)
        };
        if let Some(fault) = fault {
            return Err(format!("path \"{text:.200}\" {fault}"));
        }
        let mut path = String::with_capacity(text.len());
        for part in parts() {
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
/// Of equal paths, the one given first is the outer. Takes n log n, where all pairs would take n².
pub fn nestings<'a, T>(
    paths: impl IntoIterator<Item = (&'a RelPath, T)>,
    mut found: impl FnMut((&'a RelPath, &T), (&'a RelPath, &T)),
) {
    let mut sorted: Vec<_> = paths.into_iter().map(|(path, tag)| (folded(&path.0), path, tag)).collect();
    sorted.sort_by(|a, b| a.0.split('/').cmp(b.0.split('/')));
    let mut open: Vec<&(Cow<str>, &RelPath, T)> = Vec::new();
    for inner in &sorted {
        while open.pop_if(|outer| !is_within(&inner.0, &outer.0)).is_some() {}
        if let Some(outer) = open.last() {
            found((outer.1, &outer.2), (inner.1, &inner.2));
        }
        open.push(inner);
    }
}
