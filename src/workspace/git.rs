//! Asking git, read-only. Paths in and out are relative to the project and escaped.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::error::{Doing, Error, Result};
use crate::sys;

pub struct Git {
    project: PathBuf,
    top: PathBuf,
    prefix: String,
    folders: OnceLock<Option<GitFolders>>,
}

pub(super) struct GitFolders {
    /// This work tree's own.
    pub own: PathBuf,
    /// Shared by all the repository's work trees.
    pub common: PathBuf,
}

/// A file in a commit: its mode and object id, as git prints them.
pub(super) type Version = (String, String);

/// A repository's settings must not be able to hide a change, or run a program of their own.
const DISTRUST: [&str; 4] =
    ["core.fsmonitor=false", "core.trustctime=true", "core.checkStat=default", "core.ignoreStat=false"];

impl Git {
    /// Found without running git, which most commands then never need.
    pub(super) fn around(project: &Path) -> Option<Self> {
        // Codex leaves empty `.git` folders behind.
        let is_top = |folder: &&Path| folder.join(".git/HEAD").exists() || folder.join(".git").is_file();
        let top = project.ancestors().find(is_top)?;
        let prefix = sys::portable(project.strip_prefix(top).ok()?);
        Some(Self { project: project.to_owned(), top: top.to_owned(), prefix, folders: OnceLock::new() })
    }

    pub(super) fn top(&self) -> &Path {
        &self.top
    }

    pub(super) fn prefix(&self) -> &str {
        &self.prefix
    }

    pub(super) fn ask<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.current_dir(&self.project).stdin(Stdio::null()).args(["--no-optional-locks", "--no-replace-objects"]);
        git.args(DISTRUST.into_iter().flat_map(|setting| ["-c", setting])).args(args);
        // A git hook that calls us has these set for a repository that may not be the project's.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
            git.env_remove(name);
        }
        let output = git.output().doing("run", "git")?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::unavailable(format!("git said: {}", said.lines().next().unwrap_or("nothing, and failed"))))
    }

    pub fn head(&self) -> Option<String> {
        let id = self.ask(["rev-parse", "--quiet", "--verify", "HEAD"]).ok()?;
        Some(String::from_utf8_lossy(&id).trim().to_owned())
    }

    /// Sorted.
    pub(super) fn tracked(&self) -> Result<Vec<String>> {
        let mut files: Vec<_> = records(&self.ask(["ls-files", "-z"])?).collect();
        files.sort();
        Ok(files)
    }

    pub(super) fn tree(&self, commit: &str) -> Result<BTreeMap<String, Version>> {
        let entry = |record: String| {
            // `records` has escaped the tab before the name.
            let (about, path) = record.split_once("\\x09")?;
            let mut about = about.split(' ');
            Some((path.to_owned(), (about.next()?.to_owned(), about.nth(1)?.to_owned())))
        };
        Ok(records(&self.ask(["ls-tree", "-r", "-z", commit])?).filter_map(entry).collect())
    }

    pub(super) fn folders(&self) -> Option<&GitFolders> {
        let ask = || {
            let answer = self.ask(["rev-parse", "--git-dir", "--git-common-dir"]).ok()?;
            let mut lines = answer.split(|&byte| byte == b'\n').map(|line| sys::unescape(&sys::escape(line)));
            let mut next = || dunce::canonicalize(self.project.join(lines.next()?)).ok();
            Some(GitFolders { own: next()?, common: next()? })
        };
        self.folders.get_or_init(ask).as_ref()
    }
}

/// The NUL-separated records of git's `-z` output, escaped.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = String> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty()).map(sys::escape)
}
