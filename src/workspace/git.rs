//! Asking git, read-only. Paths in and out are relative to the project and escaped.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use crate::error::{Doing, Error, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{Digest, STATE_FOLDER};
use crate::sys::{self, Stamp, cache};

pub struct Git {
    project: PathBuf,
    top: PathBuf,
    prefix: String,
    folders: OnceLock<Option<GitFolders>>,
    tracked: Mutex<Option<KnownIndex>>,
}

/// What git's index listed while it had this stamp.
struct KnownIndex {
    stamp: Stamp,
    tracked: Arc<Tracked>,
    saved: bool,
}

/// The files in git's index, as git prints them: in byte order, each ended by a NUL.
#[derive(Default)]
pub(super) struct Tracked {
    names: Vec<u8>,
    starts: Vec<usize>,
}

impl Tracked {
    fn new(names: Vec<u8>) -> Self {
        Self { starts: std::iter::once(0).chain(memchr::memchr_iter(0, &names).map(|end| end + 1)).collect(), names }
    }

    /// Whether it has this file, or anything below this folder.
    pub fn has(&self, path: &str, is_folder: bool) -> bool {
        let key = [sys::unescape(path).as_encoded_bytes(), if is_folder { b"/" } else { b"\0" }].concat();
        let files = &self.starts[..self.starts.len().saturating_sub(1)];
        let next = files.get(files.partition_point(|&start| self.names[start..] < *key));
        next.is_some_and(|&start| self.names[start..].starts_with(&key))
    }
}

pub(super) struct GitFolders {
    /// This work tree's own.
    pub own: PathBuf,
    /// Shared by all the repository's work trees.
    pub common: PathBuf,
}

/// A file in a commit.
#[derive(Clone, PartialEq)]
pub(super) struct Version {
    pub kind: Kind,
    pub object: String,
}

impl Version {
    fn new(mode: &str, object: &str) -> Self {
        let kind = match mode {
            "100644" => Kind::File,
            "100755" => Kind::Executable,
            "120000" => Kind::Link,
            // A submodule, which is a folder on disk.
            _ => Kind::Unreadable,
        };
        Self { kind, object: object.to_owned() }
    }
}

/// Settings with which git would overlook a change. Filters stay on, since files cannot be compared without them.
const DISTRUST: [&str; 4] =
    ["core.fsmonitor=false", "core.trustctime=true", "core.checkStat=default", "core.ignoreStat=false"];

impl Git {
    /// Found without running git, which most commands then never need.
    pub(super) fn around(project: &Path) -> Option<Self> {
        let top = project.ancestors().find(|folder| Self::is_top(folder))?;
        let prefix = sys::portable(project.strip_prefix(top).ok()?);
        Some(Self {
            project: project.to_owned(),
            top: top.to_owned(),
            prefix,
            folders: OnceLock::new(),
            tracked: Mutex::default(),
        })
    }

    /// An empty `.git` folder, such as Codex leaves behind, makes no repository.
    pub(super) fn is_top(folder: &Path) -> bool {
        folder.join(".git/HEAD").exists() || folder.join(".git").is_file()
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
        git.arg("--work-tree").arg(&self.top);
        git.args(DISTRUST.into_iter().flat_map(|setting| ["-c", setting])).args(args);
        // A git hook that calls us has these set for a repository that may not be the project's.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
            git.env_remove(name);
        }
        // Ctrl-C must not kill it, or its silence would be taken for an answer.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut git, 0);
        let output = git.output().doing("run", "git")?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::unavailable(format!("git said: {}", said.lines().next().unwrap_or("nothing, and failed"))))
    }

    pub fn head(&self) -> Option<String> {
        let ask = || self.ask(["rev-parse", "--quiet", "--verify", "HEAD"]).ok();
        self.loose_head().or_else(|| Some(String::from_utf8_lossy(&ask()?).trim().to_owned()))
    }

    /// Every attempt and verification notes HEAD, and where it is in plain files that takes no process.
    fn loose_head(&self) -> Option<String> {
        let read = |name: &str| {
            let bytes = sys::read_regular(&self.top.join(".git").join(name), false, 4096).ok()?;
            Some(String::from_utf8(bytes).ok()?.trim_end().to_owned())
        };
        let head = read("HEAD")?;
        let id = if let Some(branch) = head.strip_prefix("ref: ") { read(branch)? } else { head };
        (matches!(id.len(), 40 | 64) && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
    }

    /// A file's bytes in `commit`, or else in the index.
    pub fn stored(&self, commit: Option<&str>, path: &str) -> Option<Vec<u8>> {
        commit.into_iter().chain([""]).find_map(|commit| {
            self.ask(["cat-file".into(), "blob".into(), sys::unescape(&format!("{commit}:./{path}"))]).ok()
        })
    }

    /// git is asked again only when its index has changed.
    pub(super) fn tracked(&self) -> Result<Arc<Tracked>> {
        let stamp_in = |folder: &Path| fs::metadata(folder.join("index")).ok().map(|found| Stamp::of(&found));
        let stamp = stamp_in(&self.top.join(".git")).or_else(|| stamp_in(&self.folders()?.own));
        let stamp = stamp.filter(|stamp| stamp.is_settled(sys::now()));
        let mut known = self.tracked.lock().unwrap();
        if let Some(known) = known.as_ref().filter(|known| Some(known.stamp) == stamp) {
            return Ok(known.tracked.clone());
        }
        let recall = |stamp| Some(cache::read(&self.tracked_cache()).strip_prefix(&self.index_key(stamp).0)?.to_vec());
        let recalled = stamp.and_then(recall);
        let saved = recalled.is_some();
        let tracked = Arc::new(Tracked::new(recalled.map_or_else(|| self.ask(["ls-files", "-z"]), Ok)?));
        *known = stamp.map(|stamp| KnownIndex { stamp, tracked: tracked.clone(), saved });
        Ok(tracked)
    }

    pub(super) fn save_tracked(&self) {
        if let Some(known) = self.tracked.lock().unwrap().as_mut().filter(|known| !known.saved) {
            cache::write(&self.tracked_cache(), [&self.index_key(known.stamp).0[..], &known.tracked.names].concat());
            known.saved = true;
        }
    }

    fn tracked_cache(&self) -> PathBuf {
        self.project.join(STATE_FOLDER).join("cache/tracked")
    }

    /// The listing is relative to the project, which may be moved within its repository.
    fn index_key(&self, stamp: Stamp) -> Digest {
        Digest::of_json(&(stamp, &self.prefix))
    }

    pub(super) fn tree(&self, commit: &str) -> Result<BTreeMap<String, Version>> {
        let entry = |record: String| {
            // `records` has escaped the tab before the name.
            let (about, path) = record.split_once("\\x09")?;
            let mut about = about.split(' ');
            Some((path.to_owned(), Version::new(about.next()?, about.nth(1)?)))
        };
        Ok(records(&self.ask(["ls-tree", "-r", "-z", commit])?).filter_map(entry).collect())
    }

    /// Each file that a commit after `base` added, as it was first committed.
    pub(super) fn added(&self, base: Option<&str>, head: &str) -> Result<BTreeMap<String, Version>> {
        let range = base.map_or(head.to_owned(), |base| format!("{base}..{head}"));
        let shape = ["-z", "--raw", "--root", "--no-abbrev", "--no-renames", "--no-show-signature", "--format="];
        let log = self.ask(["log", "--diff-filter=A", "--relative"].into_iter().chain(shape).chain([&*range, "--"]))?;
        let records: Vec<_> = records(&log).collect();
        let entry = |[about, path]: &[String; 2]| {
            let mut about = about.split(' ');
            Some((path.clone(), Version::new(about.nth(1)?, about.nth(1)?)))
        };
        // Newest first, so the oldest is the one that stays.
        Ok(records.as_chunks().0.iter().filter_map(entry).collect())
    }

    /// What a version would be on disk.
    pub(super) fn entry(&self, version: &Version) -> Option<Entry> {
        let bytes = self.ask(["cat-file", "blob", &version.object]).ok()?;
        Some(Entry { kind: version.kind, digest: Digest::of(bytes) })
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
