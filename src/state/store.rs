//! Finding and loading runs, and remembering those that have been parsed.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::envelope::{self, Encoder};
use super::{Disk, LockFile, NewBlobs, Recovery, evidence, footprints, lock};
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::{Blob, Listing, Run};
use crate::plan::{Digest, RunId, STATE_FOLDER, closest};
use crate::sys::{self, Stamp};

/// Enough of a run file to include its checksum.
const HEAD: usize = 128;
pub(super) const RUNS: &str = "runs";

pub struct Store {
    pub(super) folder: PathBuf,
    pub(super) disk: Arc<dyn Disk>,
    loaded: Mutex<HashMap<RunId, Loaded>>,
    /// Also queues this process's own threads, ahead of the kernel lock.
    pub(super) writing: Mutex<HashMap<RunId, Encoder>>,
    pub(super) footprints: Mutex<Option<footprints::Index>>,
}

/// A run as last read or written. It is parsed again only if the file is no longer that one.
#[derive(Clone)]
struct Loaded {
    stamp: Stamp,
    head: Vec<u8>,
    run: Arc<Run>,
    /// For a run that the original wrote: the file, and the evidence taken out of it.
    original: Option<Arc<(Vec<u8>, NewBlobs)>>,
}

impl Store {
    pub fn new(project: &Path, disk: Arc<dyn Disk>) -> Self {
        let folder = project.join(STATE_FOLDER);
        Self { folder, disk, loaded: Mutex::default(), writing: Mutex::default(), footprints: Mutex::default() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A file or folder of the run's, named `<id>.<extension>`.
    pub(super) fn path(&self, id: &RunId, extension: &str) -> PathBuf {
        self.folder.join(format!("{RUNS}/{id}.{extension}"))
    }

    pub fn exists(&self, id: &RunId) -> bool {
        fs::symlink_metadata(self.path(id, "json")).is_ok()
    }

    pub fn run_ids(&self) -> Result<Vec<RunId>> {
        self.ids_with("json")
    }

    pub(super) fn ids_with(&self, extension: &str) -> Result<Vec<RunId>> {
        let folder = self.folder.join(RUNS);
        let entries = sys::if_present(fs::read_dir(&folder)).doing("list", &folder)?.into_iter().flatten().flatten();
        let id = |name: &str| name.strip_suffix(extension)?.strip_suffix('.')?.parse().ok();
        let mut ids: Vec<RunId> = entries.filter_map(|entry| id(entry.file_name().to_str()?)).collect();
        ids.sort();
        Ok(ids)
    }

    pub fn load(&self, id: &RunId) -> Result<Arc<Run>> {
        let loaded = self.read(id)?;
        let run = loaded.run.clone();
        let mut known = self.loaded.lock().unwrap();
        // While this thread was parsing, another may have committed. A conversion needs the original to be kept.
        let age = |it: &Loaded| (it.stamp.changed, it.run.sequence);
        if loaded.original.is_some() || known.get(id).is_none_or(|known| age(known) <= age(&loaded)) {
            known.insert(id.clone(), loaded);
        }
        Ok(run)
    }

    /// Like `load`, for a run that is looked at once and should not stay in memory.
    pub fn peek(&self, id: &RunId) -> Result<Arc<Run>> {
        self.read(id).map(|loaded| loaded.run)
    }

    fn read(&self, id: &RunId) -> Result<Loaded> {
        let path = self.path(id, "json");
        let opened = sys::if_present(sys::open_regular(&path, false)).doing("read", &path)?;
        let (mut file, metadata) = opened.ok_or_else(|| self.unknown(id))?;
        let stamp = Stamp::of(&metadata);
        let known = self.loaded.lock().unwrap().get(id).filter(|known| known.stamp == stamp).cloned();
        if let Some(known) = known {
            let mut head = [0; HEAD];
            if file.read_exact(&mut head).is_ok() && known.head == head {
                return Ok(known);
            }
            file.rewind().doing("read", &path)?;
        }
        // What a command has seen it may acknowledge, as a repeated `done` does, without a commit of its own.
        if self.writing.try_lock().is_ok() && lock::may_be_unsynced(&self.folder, &stamp) {
            // A disk that cannot be synced can still be looked at.
            let _ = self.disk.sync_parent(&path);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).doing("read", &path)?;
        let (run, keep) = envelope::decode(id, &bytes)?;
        let head = bytes.get(..HEAD).unwrap_or_default().to_vec();
        Ok(Loaded { stamp, head, run: Arc::new(run), original: keep.map(|keep| Arc::new((bytes, keep))) })
    }

    fn unknown(&self, id: &RunId) -> Error {
        let ids = self.run_ids().unwrap_or_default();
        let hint = match closest(id.as_str(), ids.iter().map(RunId::as_str)) {
            Some(meant) => format!("Did you mean {meant}?"),
            None if ids.is_empty() => "Create one with nexus create --plan FILE, or name the project with -d.".into(),
            None => format!("The runs here are {}.", crate::ledger::named(&ids)),
        };
        Error::from(ErrorKind::NotFound(format!("No run is named {id} in {}.", self.folder.display()))).hint(hint)
    }

    /// Spares the next `load` from parsing what has just been written.
    pub(super) fn remember(&self, run: &Arc<Run>, bytes: &[u8]) {
        if let Ok(stamp) = fs::metadata(self.path(&run.id, "json")).map(|found| Stamp::of(&found)) {
            let loaded = Loaded { stamp, head: bytes[..HEAD].to_vec(), run: run.clone(), original: None };
            self.loaded.lock().unwrap().insert(run.id.clone(), loaded);
        }
    }

    pub(super) fn forget(&self, id: &RunId) {
        self.loaded.lock().unwrap().remove(id);
    }

    pub(super) fn original(&self, id: &RunId) -> Option<Arc<(Vec<u8>, NewBlobs)>> {
        self.loaded.lock().unwrap().get(id)?.original.clone()
    }

    /// A blob's text, checked against its digest.
    pub fn text(&self, id: &RunId, blob: &Blob) -> Result<String> {
        match blob {
            Blob::Text(text) => Ok(text.clone()),
            Blob::Sha256(digest) => match self.original(id).and_then(|original| original.1.get(digest).cloned()) {
                Some(text) => Ok(text),
                None => evidence::read(&self.path(id, "evidence"), digest),
            },
        }
    }

    /// Whether [`text`](Self::text) would succeed, without holding the text in memory.
    pub fn is_whole(&self, id: &RunId, blob: &Blob) -> bool {
        let Blob::Sha256(digest) = blob else { return true };
        self.original(id).is_some_and(|original| original.1.get(digest).is_some())
            || evidence::is_whole(&self.path(id, "evidence"), *digest)
    }

    pub fn listing(&self, id: &RunId, blob: &Blob) -> Result<Listing> {
        self.text(id, blob).map(Listing)
    }

    pub fn writer_lock(&self) -> Option<LockFile> {
        LockFile::read(&self.folder.join(lock::WRITER))
    }

    pub fn recovery_lock(&self) -> Option<LockFile> {
        LockFile::read(&self.folder.join(lock::RECOVERY))
    }

    pub fn recover_lock(&self, expected: Digest, note: String) -> Result<Recovery> {
        lock::recover(&*self.disk, &self.folder, expected, note)
    }

    /// Makes the state folder, for a new run.
    pub fn initialize(&self) -> Result<()> {
        let runs = self.folder.join(RUNS);
        let folders: Vec<_> = runs.ancestors().take(3).collect();
        folders.iter().rev().try_for_each(|folder| self.disk.ensure_folder(folder))
    }
}
