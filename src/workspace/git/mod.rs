//! Asking git about the repository around the project. Only `staging.rs` and `committing.rs` write to the repository.
//!
//! git runs at the top of the work tree and names files from there. The rest of nexus names them from the
//! project, which may be a subfolder, so a file above the project has a path that begins with `../`.
//! All paths are escaped as [`sys::escape`] does.

mod commits;
mod committing;
mod folders;
mod index;
mod index_lock;
mod object_ids;
mod objects;
mod pulls;
mod settings;
mod staging;
mod status;

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Mutex, OnceLock};

use tempfile::{NamedTempFile, TempPath};

pub(super) use commits::BlobReader;
pub use committing::Made;
pub(super) use folders::GitFolders;
pub(super) use index::TrackedFiles;
pub(super) use object_ids::{ObjectFormat, ObjectId};
pub(super) use objects::{Tree, Version};
pub(super) use staging::Staging;
pub use status::TreeStatus;

use crate::error::{Doing, Error, Result};
use crate::plan::STATE_FOLDER;
use crate::sys;

/// The git work tree that holds the project.
pub struct Git {
    project: PathBuf,
    top: PathBuf,
    /// The project's path from `top`, which is empty when they are the same folder.
    prefix: String,
    folders: OnceLock<Option<GitFolders>>,
    object_format: OnceLock<ObjectFormat>,
    index: Mutex<Option<index::CachedIndex>>,
    settings: Mutex<Option<settings::CachedSettings>>,
}

/// These override the settings with which git would overlook a change.
/// Filters stay on, because files cannot be compared without them.
const STRICT_SETTINGS: [&str; 4] =
    ["core.fsmonitor=false", "core.trustctime=true", "core.checkStat=default", "core.ignoreStat=false"];

/// A git hook that calls nexus inherits these, and they may describe another repository or another way to read paths.
const HOOK_VARIABLES: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

impl Git {
    /// Finds the work tree without running git, which most commands then never need.
    pub(super) fn around(project: &Path) -> Option<Self> {
        let top = sys::work_tree_around(project)?;
        Some(Self {
            project: project.to_owned(),
            top: top.to_owned(),
            prefix: sys::portable(project.strip_prefix(top).ok()?),
            folders: OnceLock::new(),
            object_format: OnceLock::new(),
            index: Mutex::default(),
            settings: Mutex::default(),
        })
    }

    pub(super) fn top(&self) -> &Path {
        &self.top
    }

    pub(super) fn prefix(&self) -> &str {
        &self.prefix
    }

    /// Turns a path from the top of the work tree into a path from the project.
    pub(super) fn project_path(&self, from_top: &str) -> String {
        project_path(&self.prefix, from_top)
    }

    /// Runs git and returns what it printed. Any exit code but 0 is an error.
    pub(super) fn ask<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Vec<u8>> {
        answer_of(self.run(args)?)
    }

    /// Like [`ask`](Self::ask), for an answer that may not fit in memory. It goes into a new file in `folder`.
    pub(super) fn ask_into_file<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
        folder: &Path,
    ) -> Result<TempPath> {
        let (file, path) = NamedTempFile::new_in(folder).doing("write in", folder)?.into_parts();
        answer_of(self.command().args(args).stdout(file).output().doing("run", "git")?)?;
        Ok(path)
    }

    /// Runs a git command that exits with 1, silently, when there is no such thing as was asked for.
    fn ask_optional<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Option<Vec<u8>>> {
        let output = self.run(args)?;
        if output.status.code() == Some(1) && output.stderr.is_empty() {
            return Ok(None);
        }
        answer_of(output).map(Some)
    }

    fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Output> {
        self.command().args(args).output().doing("run", "git")
    }

    /// git, ready for its arguments.
    pub(super) fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.top).stdin(Stdio::null());
        git.args(["--no-optional-locks", "--no-replace-objects", "--work-tree"]).arg(&self.top);
        for setting in STRICT_SETTINGS {
            git.args(["-c", setting]);
        }
        for name in HOOK_VARIABLES {
            git.env_remove(name);
        }
        // Ctrl-C goes to our process group. git has its own, so that the question in hand is still answered.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut git, 0);
        git
    }

    /// Saves git's answers, so that the next command need not ask again.
    pub(super) fn save_caches(&self) {
        self.save_index();
        self.save_settings();
    }

    fn cache_file(&self, name: &str) -> PathBuf {
        self.project.join(STATE_FOLDER).join("cache").join(name)
    }
}

/// Turns a path from the top of the work tree into a path from the project, to which `prefix` leads.
pub(super) fn project_path(prefix: &str, from_top: &str) -> String {
    let mut rest = from_top;
    let mut parents = 0;
    for folder in prefix.split_terminator('/') {
        match rest.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')) {
            Some(inside) if parents == 0 => rest = inside,
            _ => parents += 1,
        }
    }
    "../".repeat(parents) + rest
}

/// Turns a path from the project into a path from the top of the work tree, where `prefix` leads to the project.
pub(super) fn top_path<'p>(prefix: &str, from_project: &'p str) -> Cow<'p, str> {
    let mut folder = prefix;
    let mut rest = from_project;
    while let Some(above) = rest.strip_prefix("../") {
        folder = sys::parent(folder);
        rest = above;
    }
    if folder.is_empty() { rest.into() } else { sys::child(folder, rest).into() }
}

/// A pathspec that names exactly this path. `magic` is `literal`, perhaps with further words.
pub(super) fn pathspec(magic: &str, from_top: &str) -> OsString {
    sys::unescape(&format!(":({magic}){from_top}"))
}

fn answer_of(output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(Error::unavailable(format!("git said: {}", complaint.lines().next().unwrap_or("nothing, and failed"))))
}

/// The error for output that does not have the form which git documents.
fn unexpected(record: &str) -> Error {
    Error::unavailable(format!("git said something unexpected: {record}"))
}

/// An answer that is a single word, such as the id of a commit.
fn word(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim().to_owned()
}

/// The NUL-separated records of git's `-z` output, escaped.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = String> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty()).map(sys::escape)
}
