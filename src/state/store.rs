//! Loading runs, and the one way to change one: lock, load, commit.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use super::envelope::{self, Encoder};
use super::lock::{self, WriterLock};
use super::{Disk, Keep, LockFile, Patience, Recovery, evidence, footprints};
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::{Blob, Listing, Run};
use crate::plan::{Digest, RunId, STATE_FOLDER, closest};
use crate::sys::{self, Stamp};

/// Enough of a run file to include its checksum.
const HEAD: usize = 128;

pub struct Store {
    pub(super) folder: PathBuf,
    disk: Arc<dyn Disk>,
    loaded: Mutex<HashMap<RunId, Loaded>>,
    /// Also queues this process's own threads, ahead of the kernel lock.
    writing: Mutex<HashMap<RunId, Written>>,
    pub(super) footprints: Mutex<Option<footprints::Index>>,
}

/// A run as last read or written. It is parsed again only if the file is no longer that one.
#[derive(Clone)]
struct Loaded {
    stamp: Stamp,
    head: Vec<u8>,
    run: Arc<Run>,
    /// For a run that the original wrote: the file, and the evidence taken out of it.
    original: Option<Arc<(Vec<u8>, Keep)>>,
}

#[derive(Default)]
struct Written {
    encoder: Encoder,
    durable: Vec<Digest>,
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
        self.folder.join(format!("runs/{id}.{extension}"))
    }

    pub fn exists(&self, id: &RunId) -> bool {
        fs::symlink_metadata(self.path(id, "json")).is_ok()
    }

    pub fn run_ids(&self) -> Result<Vec<RunId>> {
        let folder = self.folder.join("runs");
        let entries = sys::if_present(fs::read_dir(&folder)).doing("list", &folder)?.into_iter().flatten().flatten();
        let mut ids: Vec<RunId> =
            entries.filter_map(|e| e.file_name().to_str()?.strip_suffix(".json")?.parse().ok()).collect();
        ids.sort();
        Ok(ids)
    }

    pub fn load(&self, id: &RunId) -> Result<Arc<Run>> {
        let loaded = self.read(id)?;
        let run = loaded.run.clone();
        self.loaded.lock().unwrap().insert(id.clone(), loaded);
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

    fn original(&self, id: &RunId) -> Option<Arc<(Vec<u8>, Keep)>> {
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
        let runs = self.folder.join("runs");
        let folders: Vec<_> = runs.ancestors().take(3).collect();
        folders.iter().rev().try_for_each(|folder| self.disk.ensure_folder(folder))
    }

    /// Takes the project's writer lock. `waiting` is called once if an endless wait gets long.
    pub fn lock(&self, patience: Patience, waiting: impl Fn()) -> Result<Writer<'_>> {
        let written = self.writing.lock().unwrap();
        Ok(Writer { store: self, _lock: WriterLock::acquire(&self.folder, patience, waiting)?, written })
    }
}

/// The writer lock, held. Committing needs it and gives it up.
pub struct Writer<'a> {
    store: &'a Store,
    _lock: WriterLock,
    written: MutexGuard<'a, HashMap<RunId, Written>>,
}

impl Writer<'_> {
    /// When this returns, the run and all in `keep` survive a power cut.
    pub fn commit(mut self, mut run: Run, keep: &Keep) -> Result<Arc<Run>> {
        let (store, disk) = (self.store, &*self.store.disk);
        let ignore = store.folder.join(".gitignore");
        if !ignore.exists() {
            // It is written last, so its presence says that the folders above are durable.
            store.folder.ancestors().take(2).try_for_each(|folder| disk.sync_parent(folder))?;
            disk.sync_parent(&ignore)?;
            disk.place(&ignore, b"*\n")?;
        }
        if run.sequence == 0 {
            self.written.remove(&run.id);
            store.loaded.lock().unwrap().remove(&run.id);
        }
        let written = self.written.entry(run.id.clone()).or_default();
        let evidence = store.path(&run.id, "evidence");
        if let Some((bytes, inside)) = store.original(&run.id).as_deref() {
            disk.replace(&store.path(&run.id, "json.v1"), bytes)?;
            inside.write(disk, &evidence, &mut written.durable)?;
        }
        keep.write(disk, &evidence, &mut written.durable)?;

        run.sequence += 1;
        run.updated_at = sys::now().max(run.updated_at);
        let (path, bytes) = (store.path(&run.id, "json"), written.encoder.encode(&run));
        disk.replace(&path, &bytes)?;
        let (run, stamp) = (Arc::new(run), Stamp::of(&fs::metadata(&path).doing("read", &path)?));
        let loaded = Loaded { stamp, head: bytes[..HEAD].to_vec(), run: run.clone(), original: None };
        store.loaded.lock().unwrap().insert(run.id.clone(), loaded);
        Ok(run)
    }

    /// Deletes a run. The envelope goes first, so that it never names evidence that is gone.
    pub fn remove(mut self, id: &RunId) -> Result<()> {
        let (store, disk) = (self.store, &*self.store.disk);
        self.written.remove(id);
        for path in [store.path(id, "json"), store.path(id, "json.v1")] {
            sys::if_present(disk.remove_file(&path)).doing("remove", &path)?;
        }
        let evidence = store.path(id, "evidence");
        disk.sync_parent(&evidence)?;
        sys::remove_tree(&evidence).doing("remove", &evidence)
    }
}
