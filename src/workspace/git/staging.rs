//! Making commits without touching what a person has staged. This is the one place that writes to the repository.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Git, HOOK_VARIABLES, answer_of, records, word};
use crate::error::{Doing, Error, Result};
use crate::ledger::named;
use crate::sys;

/// While one of these files exists, git would make the next commit a part of that operation.
const OPERATIONS: [(&str, &str); 3] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

pub enum Made {
    Nothing,
    Commit(String),
    /// A hook changed what was committed, so the later commits must be planned again.
    AlteredCommit(String),
}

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

    fn own_folder(&self) -> Result<&Path> {
        Ok(&self.folders().ok_or_else(|| Error::unavailable("The git repository cannot be found."))?.own)
    }

    /// `None` before the first commit.
    pub(in crate::workspace) fn head_tree(&self) -> Result<Option<String>> {
        Ok(self.ask_optional(["rev-parse", "--quiet", "--verify", "HEAD^{tree}"])?.map(|id| word(&id)))
    }

    /// Fails while git is in the middle of something.
    pub fn require_idle(&self) -> Result<()> {
        let folder = self.own_folder()?;
        match OPERATIONS.into_iter().find(|(file, _)| folder.join(file).exists()) {
            Some((_, name)) => {
                Err(Error::unavailable(format!("git is in the middle of a {name}."))
                    .hint("Finish or abort that first."))
            }
            None => Ok(()),
        }
    }

    /// Creates the branch at HEAD and switches to it, unless it is the current one. No file changes.
    pub fn switch_to_new_branch(&self, name: &str) -> Result<()> {
        let current = self.ask_optional(["symbolic-ref", "--quiet", "--short", "HEAD"])?;
        if current.is_some_and(|current| word(&current) == name) {
            return Ok(());
        }
        answer_of(
            self.as_the_person()
                .args(["switch", "--quiet", &format!("--create={name}")])
                .output()
                .doing("run", "git")?,
        )?;
        Ok(())
    }

    /// Commits exactly `tree`, by `git commit`, so that identity, hooks and signing apply.
    pub(in crate::workspace) fn commit_tree(&self, tree: &str, message: &str, edit: bool) -> Result<Made> {
        let staging = self.staging()?;
        staging.read_tree(Some(tree))?;
        let parent = self.head();
        let mut differing = self.command();
        differing.env("GIT_INDEX_FILE", staging.index()).current_dir(&self.top);
        differing.args(["ls-files", "-z", "--modified", "--others", "--exclude-standard"]);
        let differing: HashSet<_> = records(&answer_of(differing.output().doing("run", "git")?)?).collect();
        let file = staging.folder.path().join("message");
        fs::write(&file, message).doing("write", &file)?;

        let mut commit = self.as_the_person();
        commit.env("GIT_INDEX_FILE", staging.index()).args(["commit", "--quiet", "--file"]).arg(&file);
        if edit {
            // The editor needs the terminal. With scissors, a line of the message may begin with `#`.
            commit.args(["--edit", "--cleanup=scissors"]);
            commit.stdin(Stdio::inherit()).stdout(Stdio::inherit()).stderr(Stdio::inherit());
        } else {
            commit.arg("--cleanup=whitespace");
        }
        let output = commit.output().doing("run", "git")?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().replace('\n', "\n  ");
            return Err(Error::unavailable(format!("git did not make the commit.\n  {said}").trim_end()));
        }
        let ids = word(&self.ask(["rev-parse", "HEAD", "HEAD^{tree}"])?);
        let (commit, committed_tree) = ids.split_once('\n').ok_or_else(|| super::unexpected(&ids))?;
        if committed_tree == tree {
            return Ok(Made::Commit(commit.to_owned()));
        }

        // A hook that formats a file and adds it has also added whatever else the work tree's copy holds.
        let altered = self.ask(["diff-tree", "-r", "-z", "--name-only", tree, committed_tree])?;
        let swept_in: Vec<_> = records(&altered).filter(|path| differing.contains(path)).collect();
        if swept_in.is_empty() {
            return Ok(Made::AlteredCommit(commit.to_owned()));
        }
        match &parent {
            Some(parent) => self.ask(["update-ref", "-m", "nexus commit: taken back", "HEAD", parent, commit])?,
            None => self.ask(["update-ref", "-d", "HEAD", commit])?,
        };
        Err(Error::unavailable(format!(
            "A hook added {} from the work tree, with changes that do not belong in this commit, so it was taken back. \
             Commit your own edits there first. For other tasks' changes, use --squash.",
            named(&swept_in)
        )))
    }

    /// A commit of `tree` on top of HEAD, only to be read. Nothing refers to it, so git clears it away in time.
    pub(in crate::workspace) fn loose_commit(&self, tree: &str) -> Result<String> {
        let identity = ["-c", "user.name=nexus", "-c", "user.email=nexus@localhost"];
        let commit = ["commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Preview", tree];
        Ok(word(&self.ask(identity.into_iter().chain(commit))?))
    }

    /// Gives the person's index the versions that `tree` has of these paths, which are from the top.
    pub(in crate::workspace) fn stage_from(&self, tree: &str, paths: &[String]) -> Result<()> {
        // With no paths, git would take all of them.
        if paths.is_empty() {
            return Ok(());
        }
        let mut assumed: HashSet<_> = self.tracked()?.assumed_unchanged().collect();
        let mut reset = self.command();
        reset.args(["--literal-pathspecs", "reset", "--quiet", tree, "--pathspec-from-file=-", "--pathspec-file-nul"]);
        answer_of(reset.stdin(list_of(paths)?).output().doing("run", "git")?)?;

        // The reset has dropped this mark, which keeps a person's own edits out of `git commit -a`.
        let unmarked: Vec<_> = paths.iter().filter(|path| assumed.remove(*path)).collect();
        if unmarked.is_empty() {
            return Ok(());
        }
        let tracked = self.tracked()?;
        let remaining: Vec<_> = unmarked.into_iter().filter(|path| tracked.has(path, false)).cloned().collect();
        let mut mark = self.command();
        mark.current_dir(&self.top).args(["update-index", "--assume-unchanged", "-z", "--stdin"]);
        answer_of(mark.stdin(list_of(&remaining)?).output().doing("run", "git")?).map(drop)
    }

    /// git with none of our settings, which hooks would inherit, and with the terminal, on which a signer may ask.
    fn as_the_person(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.top).stdin(Stdio::null());
        for name in HOOK_VARIABLES {
            git.env_remove(name);
        }
        git
    }
}

impl Staging<'_> {
    pub fn top(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    fn index(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    /// Makes the index hold a commit or a tree, or else nothing.
    pub fn read_tree(&self, tree: Option<&str>) -> Result<()> {
        match tree {
            Some(tree) => self.ask(["read-tree", "--reset", tree], &[]).map(drop),
            None => self.ask(["read-tree", "--empty"], &[]).map(drop),
        }
    }

    /// Writes out those of `paths` that the index has.
    pub fn check_out(&self, paths: &HashSet<String>) -> Result<()> {
        // The index itself also lists the files of `git add --intent-to-add`, of which it has no content.
        let listed = self.ask(["ls-tree", "-r", "-z", "--name-only", &self.tree()?], &[])?;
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
fn list_of(paths: &[String]) -> Result<fs::File> {
    let write = || {
        let mut file = tempfile::tempfile()?;
        let names = paths.iter().flat_map(|path| [sys::unescape(path).into_encoded_bytes(), vec![0]]);
        file.write_all(&Vec::from_iter(names).concat())?;
        file.rewind().map(|()| file)
    };
    write().doing("write", "a temporary file")
}
