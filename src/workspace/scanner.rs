//! One look at the project. Whatever it learns, it learns once; take a new one to look again.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rayon::prelude::*;

use super::Workspace;
use super::git::Tracked;
use super::ignores::Rules;
use super::pins::Memo;
use crate::ledger::Time;
use crate::sys;

pub struct Scanner<'a> {
    pub(super) workspace: &'a Workspace,
    /// The project, as reached through a private view if there is one.
    pub(super) root: PathBuf,
    pub(super) in_view: bool,
    pub(super) began: Time,
    top: PathBuf,
    /// The project's path below git's top level.
    pub(super) prefix: &'a str,
    folders: Mutex<HashMap<String, Folder>>,
    tracked: OnceLock<Arc<Tracked>>,
    pub(super) memo: Memo,
}

/// What holds for everything directly inside a folder.
#[derive(Clone, Default)]
pub(super) struct Folder {
    pub rules: Rules,
    pub ignored: bool,
    /// It, or a folder above it, is a symbolic link.
    pub linked: bool,
}

impl Workspace {
    pub fn scanner(&self) -> Scanner<'_> {
        self.scanner_through(None)
    }

    /// `view_root` is where a private view's `/` can be reached.
    pub fn scanner_through(&self, view_root: Option<&Path>) -> Scanner<'_> {
        let reach =
            |path: &Path| view_root.map_or(path.to_owned(), |view| view.join(path.strip_prefix("/").unwrap_or(path)));
        Scanner {
            workspace: self,
            root: reach(&self.root),
            in_view: view_root.is_some(),
            began: sys::now(),
            top: reach(self.git.as_ref().map_or(&self.root, |git| git.top())),
            prefix: self.git.as_ref().map_or("", |git| git.prefix()),
            folders: Mutex::default(),
            tracked: OnceLock::new(),
            memo: Memo::default(),
        }
    }
}

impl Scanner<'_> {
    /// Where the file with this portable name is.
    pub(super) fn at(&self, path: &str) -> PathBuf {
        if path.contains('\\') { self.root.join(sys::unescape(path)) } else { self.root.join(path) }
    }

    pub(super) fn below_top<'p>(&self, path: &'p str) -> Cow<'p, str> {
        if self.prefix.is_empty() { path.into() } else { sys::child(self.prefix, path).into() }
    }

    /// The folder that holds `path`, which is relative to git's top level.
    pub(super) fn folder_of(&self, path: &str) -> Folder {
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        if let Some(known) = self.folders.lock().unwrap().get(folder) {
            return known.clone();
        }
        let place = self.top.join(sys::unescape(folder));
        let mut found = Folder::default();
        if !folder.is_empty() {
            let outer = self.folder_of(folder);
            found.linked = outer.linked || fs::symlink_metadata(&place).is_ok_and(|it| it.is_symlink());
            found.ignored = outer.ignored || outer.rules.exclude(folder, true);
            found.rules = outer.rules;
        }
        found.rules = found.rules.entering(&place, folder, &self.workspace.matchers);
        self.folders.lock().unwrap().insert(folder.to_owned(), found.clone());
        found
    }

    /// By the rules alone: whether git tracks it is another matter. `path` is relative to the top level.
    pub(super) fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let folder = self.folder_of(path);
        folder.ignored || folder.rules.exclude(path, is_folder)
    }

    /// Whether git tracks this file or anything below this folder. Asked only about ignored ones.
    pub(super) fn tracks(&self, path: &str, is_folder: bool) -> bool {
        let Some(git) = &self.workspace.git else { return false };
        self.tracked.get_or_init(|| git.tracked().unwrap_or_default()).has(path, is_folder)
    }
}

/// Maps in order. Threads are started only if the work is `heavy` enough to repay them.
pub fn map_in_parallel<T: Sync, R: Send>(items: &[T], heavy: bool, work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    if heavy && items.len() > 1 { items.par_iter().map(work).collect() } else { items.iter().map(work).collect() }
}
