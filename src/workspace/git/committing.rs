//! Making a commit beside a person who may be using git too. This is the one place that moves HEAD or writes their index.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::index_lock::IndexLock;
use super::staging::{Staging, list_of};
use super::{Git, HOOK_VARIABLES, answer_of, records, word};
use crate::error::{Doing, Error, Result};
use crate::ledger::named;
use crate::sys;
use crate::workspace::source::{below, names_in};

/// While one of these files exists, git would make the next commit a part of that operation.
const OPERATIONS: [(&str, &str); 3] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

pub enum Made {
    Nothing,
    Commit(String),
    /// A hook changed what was committed, so the later commits must be planned again.
    AlteredCommit(String),
    /// Someone has moved HEAD, or staged one of its files, since the commit was planned. It would undo what they did.
    Overtaken,
}

struct NewCommit {
    id: String,
    tree: String,
    parent: Option<String>,
}

impl Git {
    /// The file whose lock lets one nexus command at a time commit in this work tree.
    pub fn turn_to_commit(&self) -> Result<PathBuf> {
        Ok(self.own_folder()?.join("nexus-turn"))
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

    /// `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.ask_optional(["symbolic-ref", "--quiet", "HEAD"])?.map(|name| word(&name));
        Ok(name.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).to_owned()))
    }

    /// Those of these commits that do not lead to HEAD, among others.
    pub fn not_in_history(&self, commits: &[&str]) -> Result<HashSet<String>> {
        // Windows limits the length of a command line.
        const AT_ONCE: usize = 400;
        let mut kept = HashSet::new();
        let mut dropped = HashSet::new();
        for commits in commits.chunks(AT_ONCE) {
            let listing = ["rev-list", "--ignore-missing"].into_iter().chain(commits.iter().copied());
            kept.extend(word(&self.ask(listing.clone().chain(["--no-walk", "--"]))?).lines().map(str::to_owned));
            dropped.extend(word(&self.ask(listing.chain(["^HEAD", "--"]))?).lines().map(str::to_owned));
        }
        dropped.extend(commits.iter().filter(|id| !kept.contains(**id)).map(|id| id.to_string()));
        Ok(dropped)
    }

    /// Whether the person's index has any of these paths, which are from the top, otherwise than `tree`.
    pub(in crate::workspace) fn has_staged(&self, tree: &str, paths: &[String]) -> Result<bool> {
        let listed =
            self.ask(["diff-index", "--cached", "--ita-invisible-in-index", "-z", "--name-only", tree, "--"])?;
        let staged: HashSet<_> = records(&listed).collect();
        Ok(paths.iter().any(|path| staged.contains(path)))
    }

    /// Creates the branch at HEAD and switches to it, unless it is the current one. No file changes.
    pub fn switch_to_new_branch(&self, name: &str) -> Result<()> {
        if self.branch()?.as_deref() == Some(name) {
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

    /// Commits exactly `tree` on top of `parent`, by `git commit`, so that identity, hooks and signing apply.
    pub(in crate::workspace) fn commit_tree(
        &self,
        parent: Option<&str>,
        tree: &str,
        message: &str,
        edit: bool,
    ) -> Result<Made> {
        let staging = self.staging()?;
        staging.read_tree(Some(tree))?;
        let differing = if self.has_hooks()? { Some(self.differing_from(&staging)?) } else { None };
        let file = staging.index().with_file_name("message");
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
            // git refuses if HEAD moves while its hooks or the editor run.
            if self.head().as_deref() != parent {
                return Ok(Made::Overtaken);
            }
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().replace('\n', "\n  ");
            return Err(Error::unavailable(format!("git did not make the commit.\n  {said}").trim_end()));
        }

        let commit = self.find_new_commit(parent, tree)?;
        if commit.parent.as_deref() != parent {
            self.take_back(&commit)?;
            return Ok(Made::Overtaken);
        }
        if commit.tree == tree {
            return Ok(Made::Commit(commit.id));
        }

        // A hook that formats a file and adds it has also added whatever else the work tree's copy holds.
        let altered = self.ask(["diff-tree", "-r", "-z", "--name-only", tree, &commit.tree])?;
        let may_have_differed = |path: &String| differing.as_ref().is_none_or(|differing| differing.contains(path));
        let swept_in: Vec<_> = records(&altered).filter(may_have_differed).collect();
        if swept_in.is_empty() {
            return Ok(Made::AlteredCommit(commit.id));
        }
        self.take_back(&commit)?;
        Err(Error::unavailable(format!(
            "A hook added {} from the work tree, with changes that do not belong in this commit, so it was taken back. \
             Commit your own edits there first. For other tasks' changes, use --squash.",
            named(&swept_in)
        )))
    }

    /// Any hook can alter a commit, if only by amending it. A newer git also takes hooks from its settings.
    fn has_hooks(&self) -> Result<bool> {
        let ask = |args: &[&str]| self.as_the_person().args(args).output().doing("run", "git");
        let folder = answer_of(ask(&["rev-parse", "--git-path", "hooks"])?)?;
        let folder = below(&self.top, &sys::escape(folder.strip_suffix(b"\n").unwrap_or(&folder)));
        let has_files = match sys::if_present(names_in(&folder)) {
            Ok(names) => names.into_iter().flatten().any(|name| !name.ends_with(".sample")),
            // git may still be able to run them.
            Err(_) => true,
        };
        Ok(has_files || ask(&["config", "--get-regexp", r"^hook\."])?.status.success())
    }

    /// The files that the work tree has otherwise than this index.
    fn differing_from(&self, staging: &Staging) -> Result<HashSet<String>> {
        let mut git = self.command();
        git.env("GIT_INDEX_FILE", staging.index());
        git.args(["ls-files", "-z", "--modified", "--others", "--exclude-standard"]);
        Ok(records(&answer_of(git.output().doing("run", "git")?)?).collect())
    }

    /// The commit of `tree` that was just made after `parent`. Someone else's may have come just before or after it.
    fn find_new_commit(&self, parent: Option<&str>, tree: &str) -> Result<NewCommit> {
        let range = parent.map_or("HEAD".to_owned(), |parent| format!("{parent}..HEAD"));
        let log = ["log", "--no-show-signature", "--first-parent", "--reverse", "--format=%H %T %P", &range, "--"];
        let log = word(&self.ask(log)?);
        // If none has the tree, a hook has altered it.
        let line = log.lines().find(|line| line.split(' ').nth(1) == Some(tree)).or(log.lines().next());
        let mut ids = line.unwrap_or_default().split_whitespace().map(str::to_owned);
        match (ids.next(), ids.next()) {
            (Some(id), Some(tree)) => Ok(NewCommit { id, tree, parent: ids.next() }),
            _ => Err(Error::unavailable("HEAD was moved back just after git had made the commit.")),
        }
    }

    /// git refuses this unless the commit is still the last.
    fn take_back(&self, commit: &NewCommit) -> Result<()> {
        match &commit.parent {
            Some(parent) => self.ask(["update-ref", "-m", "nexus commit: taken back", "HEAD", parent, &commit.id])?,
            None => self.ask(["update-ref", "-d", "HEAD", &commit.id])?,
        };
        Ok(())
    }

    /// Gives the person's index the versions that `tree` has of these paths, which are from the top.
    pub(in crate::workspace) fn stage_from(&self, index: &IndexLock, tree: &str, paths: &[String]) -> Result<()> {
        // With no paths, git would take all of them.
        if paths.is_empty() {
            return Ok(());
        }
        let mut assumed: HashSet<_> = self.tracked()?.assumed_unchanged().collect();
        let mut reset = self.command();
        reset.args(["--literal-pathspecs", "reset", "--quiet", tree, "--pathspec-from-file=-", "--pathspec-file-nul"]);
        index.change(reset.stdin(list_of(paths)?))?;

        // The reset has dropped this mark, which keeps a person's own edits out of `git commit -a`.
        let unmarked: Vec<_> = paths.iter().filter(|path| assumed.remove(*path)).collect();
        if unmarked.is_empty() {
            return Ok(());
        }
        let tracked = self.tracked()?;
        let remaining: Vec<_> = unmarked.into_iter().filter(|path| tracked.has(path, false)).cloned().collect();
        let mut mark = self.command();
        mark.current_dir(&self.top).args(["update-index", "--assume-unchanged", "-z", "--stdin"]);
        index.change(mark.stdin(list_of(&remaining)?))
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
