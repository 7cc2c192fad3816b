//! Building the trees of commits without touching what a person has staged.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Git, answer_of, pathspec, records, word};
use crate::error::{Doing, Error, Result};
use crate::sys;

/// Half of what a command line may have on Windows.
const MOST_ARGUMENT_BYTES: usize = 16 << 10;

/// An index of our own, with a work tree that has only the files in hand. So git's filters apply as they usually do.
pub struct Staging<'a> {
    git: &'a Git,
    folder: TempDir,
}

impl Git {
    /// A copy of the person's index.
    pub(in crate::workspace) fn staging(&self) -> Result<Staging<'_>> {
        let folder = TempDir::with_prefix("nexus-commit-").doing("create", "a temporary folder")?;
        let staging = Staging { git: self, folder };
        fs::create_dir(staging.top()).doing("create", staging.top())?;
        // What it knows of the work tree's files spares git from reading them all again.
        let index = self.own_folder()?.join("index");
        sys::if_present(fs::copy(&index, staging.index())).doing("read", &index)?;
        Ok(staging)
    }

    pub(super) fn own_folder(&self) -> Result<&Path> {
        Ok(&self.folders().ok_or_else(|| Error::unavailable("The git repository cannot be found."))?.own)
    }

    /// `None` before the first commit.
    pub(in crate::workspace) fn head_tree(&self) -> Result<Option<String>> {
        Ok(self.ask_optional(["rev-parse", "--quiet", "--verify", "HEAD^{tree}"])?.map(|id| word(&id)))
    }

    /// A commit of `tree` on top of HEAD, only to be read. Nothing refers to it, so git clears it away in time.
    pub(in crate::workspace) fn loose_commit(&self, tree: &str) -> Result<String> {
        let identity = ["-c", "user.name=nexus", "-c", "user.email=nexus@localhost"];
        let commit = ["commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Preview", tree];
        Ok(word(&self.ask(identity.into_iter().chain(commit))?))
    }
}

impl Staging<'_> {
    pub fn top(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    pub(super) fn index(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    /// Makes the index hold a commit or a tree, or else nothing.
    pub fn read_tree(&self, tree: Option<&str>) -> Result<()> {
        match tree {
            Some(tree) => self.ask(["read-tree", "--reset", tree], &[]).map(drop),
            None => self.ask(["read-tree", "--empty"], &[]).map(drop),
        }
    }

    /// Writes out those of `paths` that the index has. `tree` is the one that it holds.
    pub fn check_out(&self, tree: &str, paths: &HashSet<String>) -> Result<()> {
        // The index itself also lists the files of `git add --intent-to-add`, of which it has no content.
        let mut question = Vec::from(["ls-tree", "-r", "-z", "--name-only", tree, "--"].map(OsString::from));
        let wanted = Vec::from_iter(paths.iter().map(|path| pathspec("literal", path)));
        // Unless the paths are named, git lists the whole tree.
        if wanted.iter().map(|path| path.len()).sum::<usize>() <= MOST_ARGUMENT_BYTES {
            question.extend(wanted);
        }
        let listed = self.ask(question, &[])?;
        let present: Vec<_> = records(&listed).filter(|path| paths.contains(path)).collect();
        // git would neither write out nor take in a file that the person has told it to pass over.
        let hidden: HashSet<_> = self.git.tracked()?.hidden_from_status().collect();
        let marked: Vec<_> = present.iter().filter(|path| hidden.contains(*path)).cloned().collect();
        if !marked.is_empty() {
            for unmark in ["--no-assume-unchanged", "--no-skip-worktree"] {
                self.ask(["update-index", unmark, "-z", "--stdin"], &marked)?;
            }
        }
        self.ask(["checkout-index", "--force", "-z", "--stdin"], &present).map(drop)
    }

    /// Takes these paths into the index as they now are, in order.
    pub fn add(&self, paths: &[String]) -> Result<()> {
        self.ask(["update-index", "--add", "--remove", "-z", "--stdin"], paths).map(drop)
    }

    /// The id of the tree that it holds.
    pub fn tree(&self) -> Result<String> {
        Ok(word(&self.ask(["write-tree"], &[])?))
    }

    fn ask<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>, paths: &[String]) -> Result<Vec<u8>> {
        let mut git = self.git.command();
        git.current_dir(self.top()).arg("--git-dir").arg(self.git.own_folder()?).arg("--work-tree").arg(self.top());
        git.env("GIT_INDEX_FILE", self.index()).args(args).stdin(list_of(paths)?);
        answer_of(git.output().doing("run", "git")?)
    }
}

/// A standard input that has the paths, each ended by a NUL.
pub(super) fn list_of(paths: &[String]) -> Result<fs::File> {
    let write = || {
        let mut file = tempfile::tempfile()?;
        let names = paths.iter().flat_map(|path| [sys::unescape(path).into_encoded_bytes(), vec![0]]);
        file.write_all(&Vec::from_iter(names).concat())?;
        file.rewind().map(|()| file)
    };
    write().doing("write", "a temporary file")
}
