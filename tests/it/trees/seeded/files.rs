//! The project that the seeded test works on, and the edits that anyone may make to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use fastrand::Rng;

/// The two tasks' scopes, and a folder that is in neither.
pub const FOLDERS: [&str; 3] = ["a", "b", "docs"];
/// Everyone adds lines to this file.
pub const LOG: &str = "docs/log";
/// Code that has this word fails a clean build.
pub const BROKEN: &str = "broken";

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub text: String,
    pub mode: u32,
}

/// The source, by path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Files(pub BTreeMap<String, File>);

impl Files {
    pub fn below(root: &Path) -> Self {
        let mut files = Self::default();
        let mut folders = Vec::from(FOLDERS.map(String::from));
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(root.join(&folder)).unwrap().map(Result::unwrap) {
                let path = format!("{folder}/{}", entry.file_name().display());
                let metadata = entry.metadata().unwrap();
                if metadata.is_dir() {
                    folders.push(path);
                } else if !path.contains("/.nexus-staged-") {
                    let text = fs::read_to_string(entry.path()).unwrap();
                    files.0.insert(path, File { text, mode: metadata.permissions().mode() & 0o777 });
                }
            }
        }
        files
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(|file| file.text.as_str())
    }

    pub fn lines(&self, path: &str) -> BTreeSet<&str> {
        self.text(path).unwrap_or_default().lines().collect()
    }

    pub fn mode(&self, path: &str) -> Option<u32> {
        self.0.get(path).map(|file| file.mode)
    }

    pub fn within(&self, scope: &str) -> Self {
        let mut files = self.clone();
        files.0.retain(|path, _| is_within(path, scope));
        files
    }

    /// The paths at which the two differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let added = other.0.keys().filter(|path| !self.0.contains_key(*path));
        let changed = self.0.keys().filter(|path| self.0.get(*path) != other.0.get(*path));
        changed.chain(added).map(String::as_str).collect()
    }

    pub fn apply(&mut self, edit: &Edit) {
        match edit {
            Edit::Write { path, text } => {
                let mode = self.mode(path).unwrap_or(0o644);
                self.0.insert(path.clone(), File { text: format!("{text}\n"), mode });
            }
            Edit::Append { path, text } => self.0.get_mut(path).unwrap().text += &format!("{text}\n"),
            Edit::Delete { path } => _ = self.0.remove(path),
            Edit::Chmod { path, mode } => self.0.get_mut(path).unwrap().mode = *mode,
        }
    }
}

pub fn is_within(path: &str, scope: &str) -> bool {
    Path::new(path).starts_with(scope)
}

pub enum Edit {
    Write { path: String, text: String },
    Append { path: String, text: String },
    Delete { path: String },
    Chmod { path: String, mode: u32 },
}

impl Edit {
    /// An edit of `files` in `folder`.
    pub fn random(random: &mut Rng, author: &str, folder: &str, files: &Files) -> Self {
        let name = random.choice(["code", "one", "two", "three", "four", "new/five"]).unwrap();
        let path = format!("{folder}/{name}");
        let exists = files.0.contains_key(&path);
        match random.u8(0..4) {
            0 if exists => Self::Chmod { path, mode: random.choice([0o600, 0o644, 0o700, 0o755]).unwrap() },
            1 if exists && name != "code" => Self::Delete { path },
            _ => Self::write(random, author, path),
        }
    }

    /// No two writes have the same text, so a text says who wrote it. All of an author's have the same size.
    pub fn write(random: &mut Rng, author: &str, path: String) -> Self {
        let quality = if path.ends_with("/code") && random.u8(0..4) == 0 { BROKEN } else { "intact" };
        Self::Write { path, text: format!("{author}-{quality}-{:016x}", random.u64(..)) }
    }

    pub fn append_to_log(random: &mut Rng, author: &str) -> Self {
        Self::Append { path: LOG.into(), text: format!("{author}-logged-{:016x}", random.u64(..)) }
    }

    pub fn script(&self) -> String {
        match self {
            Self::Write { path, text } => {
                format!("mkdir -p {}; echo {text} > {path}", path.rsplit_once('/').unwrap().0)
            }
            Self::Append { path, text } => format!("echo {text} >> {path}"),
            Self::Delete { path } => format!("rm {path}"),
            Self::Chmod { path, mode } => format!("chmod {mode:o} {path}"),
        }
    }
}
