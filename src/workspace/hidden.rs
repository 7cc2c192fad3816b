//! Keeping the files of hidden checks out of private trees, and finding those that git would give away.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use super::git::pathspec;
use super::source::{TreeListing, name_of};
use super::{Git, Workspace};
use crate::error::Result;
use crate::plan::{RelPath, STATE_FOLDER, Task};
use crate::sys;

impl Workspace {
    /// Fails, with a message for the plan's author, if a tree's git could show this file.
    pub fn require_unknown_to_git(&self, path: &RelPath) -> Result<(), String> {
        let problem = match self.how_git_knows(path) {
            Ok(None) => return Ok(()),
            Ok(Some(Known::InHistory)) => {
                "is in git's history. Give the check a file whose name and content were never committed".to_owned()
            }
            Ok(Some(Known::Staged)) => format!("is staged. Run git rm --cached {path}, and then git prune"),
            Ok(Some(Known::ByContent)) => {
                "has content that git has stored before. Change the content, or if it was only staged, run git prune"
                    .to_owned()
            }
            Err(error) => return Err(format!("cannot tell whether git has {path}: {error}")),
        };
        Err(format!(
            "a worker could read the hidden resource {path} from git, because it {problem}. \
             List it in .git/info/exclude to keep it out"
        ))
    }

    pub fn is_known_to_git(&self, path: &RelPath) -> bool {
        self.require_unknown_to_git(path).is_err()
    }

    fn how_git_knows(&self, path: &RelPath) -> Result<Option<Known>> {
        let file = self.root.join(path);
        // A tree borrows the objects of nested repositories too, so the nearest one is asked.
        let Some(folder) = file.parent() else { return Ok(None) };
        let Some(git) = Git::around(folder) else { return Ok(None) };
        let from_top = sys::child(git.prefix(), name_of(path.as_str()));
        let about_path = |words: &[&str]| {
            let words = words.iter().map(OsString::from);
            git.ask(words.chain(["--".into(), pathspec("literal", &from_top)]))
        };
        if !about_path(&["rev-list", "--all", "--reflog", "--full-history", "--max-count=1"])?.is_empty() {
            return Ok(Some(Known::InHistory));
        }
        if !about_path(&["ls-files"])?.is_empty() {
            return Ok(Some(Known::Staged));
        }
        // A file with nothing in it, such as `__init__.py`, gives nothing away.
        if fs::metadata(&file).map_or(true, |found| !found.is_file() || found.len() == 0) {
            return Ok(None);
        }
        let blob = git.ask(["hash-object".into(), "--".into(), sys::unescape(&from_top)])?;
        // A partial clone would otherwise ask its remote for the blob.
        let mut look_up = git.command();
        look_up.env("GIT_NO_LAZY_FETCH", "1").args(["cat-file", "-e", String::from_utf8_lossy(&blob).trim()]);
        let is_stored = look_up.output().is_ok_and(|output| output.status.success());
        Ok(if is_stored { Some(Known::ByContent) } else { None })
    }

    /// The task's hidden files, by their paths from the top of the work tree.
    pub(super) fn hidden_paths(&self, task: &Task) -> HashSet<String> {
        task.hidden.files.iter().map(|path| sys::child(self.prefix(), path.as_str())).collect()
    }

    /// The folders that hold plans, evidence and file contents, and that a tree at the project's path would show.
    pub(super) fn folders_with_records(&self) -> Vec<PathBuf> {
        let state = self.root.join(STATE_FOLDER);
        let mut folders = Vec::from_iter(["runs", "private", "in-place"].map(|name| state.join(name)));
        for folder in &folders {
            // Only a folder that exists can be covered, and it may come to be used while the tree is.
            let _ = fs::create_dir(folder);
        }
        // A linked work tree's store lies outside it, where the tree covers nothing.
        folders.extend(self.store().roots().filter(|root| !root.starts_with(self.top())).cloned());
        folders
    }
}

enum Known {
    InHistory,
    Staged,
    ByContent,
}

/// Takes the hidden files out of a listing, and with them what editors, Python and pytest have made of them.
pub(super) fn leave_out(listing: &mut TreeListing, hidden: &HashSet<String>) {
    if hidden.is_empty() {
        return;
    }
    for folder in &mut listing.folders {
        if is_pytest_cache(&folder.path) {
            folder.files.clear();
        }
        let is_backup = |path: &str| {
            backed_up_name(name_of(path)).is_some_and(|name| hidden.contains(&sys::child(sys::parent(path), name)))
        };
        folder.files.retain(|file| !hidden.contains(&file.path) && !is_backup(&file.path));

        if name_of(&folder.path) == "__pycache__" {
            let sources = sys::parent(&folder.path);
            folder.files.retain(|file| {
                let module = name_of(&file.path).split('.').next().unwrap_or_default();
                !hidden.contains(&sys::child(sources, &format!("{module}.py")))
            });
        }
    }
}

/// pytest notes the name of every test there, with its parameters.
pub(super) fn is_pytest_cache(folder: &str) -> bool {
    folder.split('/').any(|name| name == ".pytest_cache")
}

/// The file that an editor's backup or swap file of this name is a copy of.
fn backed_up_name(name: &str) -> Option<&str> {
    const FORMS: [(&str, &str); 6] = [("", "~"), ("", ".bak"), ("", ".orig"), ("#", "#"), (".", ".swp"), (".", ".un~")];
    FORMS.iter().rev().find_map(|(before, after)| name.strip_prefix(before)?.strip_suffix(after))
}
