//! The scanner, which reads the project's files, and what it knows of folders, links and ignore rules.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::Workspace;
use super::git::{TrackedFiles, top_path};
use super::ignores::Rules;
use super::pins::Memo;
use super::stamps::Stamps;
use crate::error::{Error, Result};
use crate::ledger::Time;
use crate::sys;

/// Reads the project at one moment. It remembers what it learns, so take a new one to see later changes.
pub struct Scanner<'a> {
    pub(super) workspace: &'a Workspace,
    /// The project, or its copy in a private tree.
    pub(super) root: PathBuf,
    pub(super) in_tree: bool,
    pub(super) began: Time,
    /// The top of git's work tree, or the project itself outside git.
    top: PathBuf,
    /// The project's path from `top`.
    pub(super) prefix: &'a str,
    folders: Mutex<HashMap<String, Folder>>,
    linked_folders: Mutex<HashMap<String, bool>>,
    repository_rules: FromGit<Rules>,
    tracked: FromGit<Arc<TrackedFiles>>,
    pub(super) memo: Memo,
    /// The stamp of each file that has been listed, if those are wanted.
    pub(super) stamps: Option<Mutex<Stamps>>,
}

/// What holds for everything directly inside a folder.
#[derive(Clone, Default)]
pub(super) struct Folder {
    pub rules: Rules,
    /// The folder, or one above it, is ignored.
    pub ignored: bool,
}

/// An answer for which git is asked at most once. A failure is remembered too, and reported to every caller.
struct FromGit<T>(OnceLock<Result<T, String>>);

impl<T> FromGit<T> {
    fn get(&self, question: &str, ask: impl FnOnce() -> Result<T>) -> Result<&T> {
        match self.0.get_or_init(|| ask().map_err(|error| error.to_string())) {
            Ok(answer) => Ok(answer),
            Err(cause) => Err(Error::unavailable(format!("Cannot tell {question}. {cause}"))),
        }
    }
}

impl Workspace {
    pub fn scanner(&self) -> Scanner<'_> {
        self.scanner_in(self.top())
    }

    /// A scanner for the work tree at `top`, which may be a private copy of the project's.
    pub(super) fn scanner_in(&self, top: &Path) -> Scanner<'_> {
        Scanner {
            workspace: self,
            root: top.join(sys::unescape(self.prefix())).components().collect(),
            in_tree: top != self.top(),
            began: sys::now(),
            top: top.to_owned(),
            prefix: self.prefix(),
            folders: Mutex::default(),
            linked_folders: Mutex::default(),
            repository_rules: FromGit(OnceLock::new()),
            tracked: FromGit(OnceLock::new()),
            memo: Memo::default(),
            stamps: None,
        }
    }
}

impl Scanner<'_> {
    /// Where the file with this escaped path from the project is on disk.
    pub(super) fn at(&self, path: &str) -> PathBuf {
        if path.contains('\\') { self.root.join(sys::unescape(path)) } else { self.root.join(path) }
    }

    /// Turns a path from the project into a path from the top of the work tree.
    pub(super) fn below_top<'p>(&self, path: &'p str) -> Cow<'p, str> {
        top_path(self.prefix, path)
    }

    /// Whether some folder on the way to `path`, which is from the project, is a symbolic link.
    pub(super) fn is_behind_link(&self, path: &str) -> bool {
        self.is_linked(sys::parent(&self.below_top(path)))
    }

    fn is_linked(&self, folder: &str) -> bool {
        if folder.is_empty() {
            return false;
        }
        if let Some(&linked) = self.linked_folders.lock().unwrap().get(folder) {
            return linked;
        }
        let linked = self.is_linked(sys::parent(folder)) || self.top.join(sys::unescape(folder)).is_symlink();
        self.linked_folders.lock().unwrap().insert(folder.to_owned(), linked);
        linked
    }

    /// The folder that holds the path `from_top`.
    pub(super) fn folder_of(&self, from_top: &str) -> Result<Folder> {
        let path = sys::parent(from_top);
        if let Some(known) = self.folders.lock().unwrap().get(path) {
            return Ok(known.clone());
        }
        let mut folder = Folder::default();
        if !path.is_empty() {
            let outer = self.folder_of(path)?;
            folder.ignored = outer.ignored || outer.rules.exclude(path, true);
            folder.rules = outer.rules;
        } else if let Some(git) = self.workspace.git() {
            let read_rules = || Rules::of_repository(git, &self.workspace.matchers);
            folder.rules = self.repository_rules.get("which files git ignores", read_rules)?.clone();
        }
        folder.rules = folder.rules.entering(&self.top.join(sys::unescape(path)), path, &self.workspace.matchers);
        self.folders.lock().unwrap().insert(path.to_owned(), folder.clone());
        Ok(folder)
    }

    /// Whether the ignore rules match the path `from_top`. git may track it all the same.
    pub(super) fn is_ignored(&self, from_top: &str, is_folder: bool) -> Result<bool> {
        let folder = self.folder_of(from_top)?;
        Ok(folder.ignored || folder.rules.exclude(from_top, is_folder))
    }

    /// Like [`Self::is_ignored`], for a caller that must go on: if git fails, the file counts as source.
    pub(super) fn ignores(&self, from_top: &str, is_folder: bool) -> bool {
        self.is_ignored(from_top, is_folder).unwrap_or(false)
    }

    /// The files that git tracks. Returns `None` outside git.
    pub(super) fn tracked(&self) -> Result<Option<&TrackedFiles>> {
        let Some(git) = self.workspace.git() else { return Ok(None) };
        Ok(Some(self.tracked.get("which files git tracks", || git.tracked())?))
    }

    /// Whether git tracks this file or anything below this folder. `path` is from the project.
    pub(super) fn tracks(&self, path: &str, is_folder: bool) -> Result<bool> {
        Ok(self.tracked()?.is_some_and(|tracked| tracked.has(&self.below_top(path), is_folder)))
    }
}
