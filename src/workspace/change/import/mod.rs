//! Reading the private work that release 0.1.0 stored. Its folder is left as it is until the run is removed.
//!
//! That release kept each attempt in `nexus/RUN.HASH/ATTEMPT/`, in the work tree's own git folder:
//!
//! ```text
//! start.json       what the work began from
//! worker/upper0/   overlayfs's upper layer, until the worker had stopped
//! changes.json     the change, from then on, with its contents in objects/
//! replaced/        what publishing replaced, listed in its file `index`
//! delivered        the work is in the project, or was rescued
//! ```

mod layer;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::plan::version_at;
use super::replaced::Replaced;
use super::store::{Content, StoreWriter, damaged};
use super::work::{ATTEMPT, CHANGE, DELIVERY, Delivery};
use super::{Change, FileChange, FolderChange, IgnoredFile, Version, Work, WorkRecord};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind, Refusal};
use crate::plan::{Digest, RelPath, RunId, STATE_FOLDER, TaskId};
use crate::sys::{self, flock};
use crate::workspace::Workspace;
use crate::workspace::source::{below, names_in, permissions};

#[derive(Deserialize)]
struct Start {
    task: TaskId,
    scope: Vec<RelPath>,
    shared: Vec<RelPath>,
    artifacts: Vec<RelPath>,
    began: i64,
    /// The task's source files.
    listed: BTreeMap<String, Entry>,
    /// Its ignored files and folders, which were not read.
    unlisted: BTreeSet<String>,
    /// The bases of changes that were taken over from an earlier attempt.
    carried: BTreeMap<String, Option<Entry>>,
}

#[derive(Default, Deserialize)]
struct OldChanges {
    paths: BTreeMap<String, OldChange>,
    /// Where the contents are, if not in `objects/`.
    #[serde(skip)]
    contents: BTreeMap<Digest, PathBuf>,
}

#[derive(Deserialize)]
struct OldChange {
    new: Node,
    base: Option<Entry>,
    ignored: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Node {
    File { entry: Entry, mode: u32, modified: i64 },
    Link { entry: Entry, target: String },
    Folder { mode: u32 },
    NoFile,
    NoFolder,
}

impl Workspace {
    /// The folders named `RUN.HASH`, where the hash is of the project's path in its repository.
    fn old_run_folders(&self) -> Vec<PathBuf> {
        let in_git = self.git.as_ref().and_then(|git| git.folders()).map(|repository| repository.own.join("nexus"));
        let mut folders = Vec::new();
        for root in in_git.into_iter().chain([self.root.join(STATE_FOLDER).join("private")]) {
            let names = names_in(&root).unwrap_or_default();
            folders.extend(names.iter().filter(|name| name.contains('.')).map(|name| root.join(name)));
        }
        folders
    }

    pub(super) fn old_attempts(&self, run: &RunId) -> Vec<Uuid> {
        let name = |prefix: &str| format!("{run}.{:.8}", Digest::of(prefix).hex().as_str());
        let is_ours = |folder: &PathBuf| {
            // The state folder has work from before there was a repository.
            folder.ends_with(name(self.prefix())) || folder.ends_with(format!("private/{}", name("")))
        };
        let folders = self.old_run_folders().into_iter().filter(is_ours);
        folders.flat_map(|folder| names_in(&folder).unwrap_or_default()).filter_map(|id| id.parse().ok()).collect()
    }
}

impl Work<'_> {
    pub(super) fn old_folder(&self) -> Option<PathBuf> {
        let runs = self.workspace.old_run_folders();
        runs.into_iter().map(|run| run.join(self.id.to_string())).find(|folder| folder.is_dir())
    }

    /// Whether it is a view that never had a worker, or one that release 0.1.0 is still using.
    pub(super) fn is_unusable_old_work(&self) -> bool {
        self.old_folder().is_some_and(|folder| !folder.join("start.json").exists() || is_mounted(&folder))
    }

    /// Does nothing if that release has no such attempt.
    pub(super) fn import(&self) -> Result<()> {
        let Some(folder) = self.old_folder() else { return Ok(()) };
        if is_mounted(&folder) {
            return Err(Refusal::Alive.into());
        }
        let writer = self.store.writer()?;
        let _turn = self.lock(&writer, "import.lock")?;
        if self.store.record_file(self.id, ATTEMPT).is_some() {
            return Ok(());
        }
        let run_folder = folder.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let (run, prefix_hash) = run_folder.rsplit_once('.').unwrap_or_default();
        let start: Start = read_json(&folder.join("start.json"))?.ok_or_else(|| damaged(folder.display()))?;
        let old = match read_json(&folder.join("changes.json"))? {
            Some(old) => old,
            None => layer::read(self.workspace, &folder.join("worker/upper0"), prefix_hash, &start)?,
        };
        self.import_replaced(&writer, &folder)?;
        let change = self.convert(&writer, &folder, old)?;
        writer.save(self.id, CHANGE, &change)?;
        if folder.join("delivered").exists() {
            writer.save(self.id, DELIVERY, &Delivery::Published)?;
        }
        let attempt = WorkRecord {
            run: run.parse().map_err(|_| damaged(folder.display()))?,
            task: start.task,
            project: sys::escape_os(&self.workspace.root),
            prefix: self.workspace.prefix().to_owned(),
            began: start.began,
            writable: [start.scope, start.shared].concat(),
            reserved: None,
            artifacts: start.artifacts,
            private: true,
            tree: None,
        };
        writer.save(self.id, ATTEMPT, &attempt)
    }

    fn import_replaced(&self, writer: &StoreWriter, folder: &Path) -> Result<()> {
        let index = folder.join("replaced/index");
        let index = sys::if_present(fs::read_to_string(&index)).doing("read", &index)?.unwrap_or_default();
        let mut files = Vec::new();
        for (name, path) in index.lines().filter_map(|line| line.split_once(' ')) {
            let place = folder.join("replaced").join(name);
            if let Some(version) = version_at(&place).doing("read", &place)? {
                files.push((Replaced::new(path, version), place));
            }
        }
        self.keep_files(writer, files).map(drop)
    }

    fn convert(&self, writer: &StoreWriter, folder: &Path, old: OldChanges) -> Result<Change> {
        let mut change = Change::default();
        let mut contents = Vec::new();
        for (path, OldChange { new, base, ignored }) in old.paths {
            let place = below(&self.workspace.root, &path);
            let present_folder = fs::symlink_metadata(&place).ok().filter(fs::Metadata::is_dir);
            let present_folder = present_folder.as_ref().map(permissions);
            let mut after = None;
            let mut modified = 0;
            match new {
                Node::File { entry, mode, modified: time } => {
                    let object = folder.join("objects").join(entry.digest.hex().as_str());
                    contents.push(Content::File(old.contents.get(&entry.digest).cloned().unwrap_or(object)));
                    after = Some(Version { entry, mode: mode & 0o777 });
                    modified = time;
                }
                Node::Link { entry, target } => {
                    contents.push(Content::Bytes(sys::unescape(&target).into_encoded_bytes()));
                    after = Some(Version::plain(entry));
                }
                Node::Folder { mode } => {
                    change
                        .folders
                        .insert(path.clone(), FolderChange { before: present_folder, after: Some(mode & 0o777) });
                }
                Node::NoFolder => {
                    change
                        .folders
                        .insert(path.clone(), FolderChange { before: present_folder.or(Some(0o755)), after: None });
                }
                Node::NoFile => {}
            }
            let before = base.map(|base| self.old_base(&path, base, ignored, &mut contents));
            if before != after {
                let mut file = FileChange::new(before, after);
                if ignored {
                    file.ignored = Some(IgnoredFile { modified, bulky: false });
                }
                change.files.insert(path, file);
            }
        }
        writer.put(&contents)?;
        Ok(change)
    }

    /// That release kept only the digest of a base. Its mode and bytes come from the project, or else from git.
    fn old_base(&self, path: &str, entry: Entry, ignored: bool, contents: &mut Vec<Content>) -> Version {
        let place = below(&self.workspace.root, path);
        if let Ok(Some(present)) = version_at(&place)
            && present.entry == entry
        {
            if !ignored && entry.kind != Kind::Unreadable {
                contents.extend(Content::at(place, present.is_link()));
            }
            return present;
        }
        let committed = self.workspace.git.as_ref().and_then(|git| git.stored(Some("HEAD"), path).ok()?);
        contents.extend(committed.filter(|bytes| Digest::of(bytes) == entry.digest).map(Content::Bytes));
        Version::plain(entry)
    }
}

/// The process that has a view mounted keeps overlayfs's scratch folder locked.
fn is_mounted(folder: &Path) -> bool {
    flock::is_held(&folder.join("worker/work0")).unwrap_or(false)
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let Some(bytes) = sys::if_present(fs::read(file)).doing("read", file)? else { return Ok(None) };
    serde_json::from_slice(&bytes).map_err(|_| damaged(file.display()))
}
