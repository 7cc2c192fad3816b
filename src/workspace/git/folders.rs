//! Where the repository keeps its own files, found as `gitrepository-layout` describes and without running git.

use std::path::{Path, PathBuf};

use super::{Git, word};
use crate::sys;

/// The files that are read here hold one path or one id.
const MAX_LINE_BYTES: u64 = 8192;

pub struct GitFolders {
    /// The folder with this work tree's index and HEAD.
    pub own: PathBuf,
    /// The folder that all the work trees of the repository share. It is `own` except in a linked worktree.
    pub common: PathBuf,
}

impl GitFolders {
    pub(in crate::workspace) fn find(top: &Path) -> Option<Self> {
        let mut own = top.join(".git");
        if own.is_file() {
            let pointer = read_line(&own)?;
            own = top.join(sys::unescape(pointer.strip_prefix("gitdir: ")?));
        }
        let own = dunce::canonicalize(own).ok()?;
        let common = match read_line(&own.join("commondir")) {
            Some(path) => dunce::canonicalize(own.join(sys::unescape(&path))).ok()?,
            None => own.clone(),
        };
        Some(Self { own, common })
    }
}

impl Git {
    /// Returns `None` if `.git` is a file that leads nowhere.
    pub(in crate::workspace) fn folders(&self) -> Option<&GitFolders> {
        self.folders.get_or_init(|| GitFolders::find(&self.top)).as_ref()
    }

    /// In a linked worktree, the folder of the main checkout that corresponds to the project.
    pub(in crate::workspace) fn project_in_main_checkout(&self) -> Option<PathBuf> {
        let folders = self.folders()?;
        // A bare repository has worktrees but no main checkout.
        if folders.own == folders.common || !folders.common.ends_with(".git") {
            return None;
        }
        let mut project = folders.common.parent()?.to_owned();
        project.extend(self.project.strip_prefix(&self.top).ok()?);
        Some(project)
    }

    /// The commit that is checked out, if there is one and git can name it.
    /// This only labels a record. A verdict rests on [`Git::status`], which reports a failure.
    pub fn head(&self) -> Option<String> {
        if let Some(id) = self.loose_head() {
            return Some(id);
        }
        let answer = self.ask(["rev-parse", "--quiet", "--verify", "HEAD"]).ok()?;
        Some(word(&answer))
    }

    /// Every attempt and verification notes HEAD. Unless the branch is packed, that takes no process.
    fn loose_head(&self) -> Option<String> {
        let folders = self.folders()?;
        let head = read_line(&folders.own.join("HEAD"))?;
        let id = match head.strip_prefix("ref: ") {
            Some(branch) => read_line(&folders.common.join(sys::unescape(branch)))?,
            None => head,
        };
        let is_id = matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_id { Some(id) } else { None }
    }
}

/// The content of a file of one line, escaped.
fn read_line(file: &Path) -> Option<String> {
    let bytes = sys::read_regular(file, true, MAX_LINE_BYTES).ok()?;
    let line = bytes.split(|byte| matches!(byte, b'\r' | b'\n')).next()?;
    Some(sys::escape(line))
}
