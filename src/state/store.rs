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
pub(super) const RUNS: &str = "runs";
/// The extension of a run that is being deleted.
const REMOVED: &str = "removed";

pub struct Store {
    pub(super) folder: PathBuf,
    disk: Arc<dyn Disk>,
    loaded: Mutex<HashMap<RunId, Loaded>>,
    /// Also queues this process's own threads, ahead of the kernel lock.
    writing: Mutex<HashMap<RunId, Encoder>>,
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

    fn ids_with(&self, extension: &str) -> Result<Vec<RunId>> {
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
        let runs = self.folder.join(RUNS);
        let folders: Vec<_> = runs.ancestors().take(3).collect();
        folders.iter().rev().try_for_each(|folder| self.disk.ensure_folder(folder))
    }

    /// Takes the project's writer lock. `waiting` is called once if an endless wait gets long.
    pub fn lock(&self, patience: Patience, waiting: impl Fn()) -> Result<Writer<'_>> {
        let encoders = self.writing.lock().unwrap();
        Ok(Writer { store: self, lock: WriterLock::acquire(&*self.disk, &self.folder, patience, waiting)?, encoders })
    }
}

/// The writer lock, held. Committing needs it and gives it up.
pub struct Writer<'a> {
    store: &'a Store,
    lock: WriterLock,
    encoders: MutexGuard<'a, HashMap<RunId, Encoder>>,
}

impl Writer<'_> {
    /// When this returns, the run and all in `keep` survive a power cut.
    pub fn commit(mut self, mut run: Run, keep: &Keep) -> Result<Arc<Run>> {
        let (store, disk) = (self.store, &*self.store.disk);
        self.prepare_folders(&run)?;
        run.sequence += 1;
        run.updated_at = sys::now().max(run.updated_at);
        let mut encoder = self.encoders.remove(&run.id).unwrap_or_default();
        let (path, bytes) = (store.path(&run.id, "json"), encoder.encode(&run));
        let added = keep.absent_from(&store.path(&run.id, "evidence"));
        if let Err(error) = self.store_evidence(&run.id, keep).and_then(|()| disk.place(&path, bytes)) {
            // Otherwise each try on a full disk would use up more of the room that is being made for it.
            // Over a network, a rename that reports an error may have been made.
            if sys::read_regular(&path, false, u64::MAX).is_ok_and(|present| present != bytes) {
                added.iter().for_each(|file| _ = disk.remove_file(file));
            }
            return Err(error);
        }
        disk.sync_parent(&path).inspect_err(|_| self.lock.leave_shown())?;
        let (run, stamp) = (Arc::new(run), Stamp::of(&fs::metadata(&path).doing("read", &path)?));
        let loaded = Loaded { stamp, head: bytes[..HEAD].to_vec(), run: run.clone(), original: None };
        store.loaded.lock().unwrap().insert(run.id.clone(), loaded);
        self.encoders.insert(run.id.clone(), encoder);
        Ok(run)
    }

    fn prepare_folders(&self, run: &Run) -> Result<()> {
        let (store, disk, is_new) = (self.store, &*self.store.disk, run.sequence == 0);
        if is_new {
            store.loaded.lock().unwrap().remove(&run.id);
            self.finish_removals()?;
        }
        let ignore = store.folder.join(".gitignore");
        let ignored = ignore.exists();
        if !ignored {
            disk.place(&ignore, b"*\n")?;
        }
        // The folders are durable before the first run is put in them.
        if !ignored || (is_new && store.run_ids()?.is_empty()) {
            ignore.ancestors().take(3).try_for_each(|entry| disk.sync_parent(entry))?;
        }
        Ok(())
    }

    /// Also keeps a run file of the original's, and the evidence that was inside it.
    fn store_evidence(&self, id: &RunId, keep: &Keep) -> Result<()> {
        let (store, disk, folder) = (self.store, &*self.store.disk, self.store.path(id, "evidence"));
        match store.original(id).as_deref() {
            Some((bytes, inside)) => {
                disk.place(&store.path(id, "json.v1"), bytes)?;
                let mut all = inside.clone();
                all.absorb(keep);
                // With no envelope of ours to go by, this syncs the folder of runs too.
                all.write(disk, &folder, b"")
            }
            None if keep.is_empty() => Ok(()),
            None => {
                let present = sys::read_regular(&store.path(id, "json"), false, u64::MAX);
                keep.write(disk, &folder, &present.unwrap_or_default())
            }
        }
    }

    /// Deletes a run. The envelope goes first, so that it never names evidence that is gone,
    /// and it goes by a rename, so that a removal which is cut short can be told from a lost file.
    pub fn remove(mut self, id: &RunId) -> Result<()> {
        let path = self.store.path(id, "json");
        self.encoders.remove(id);
        self.store.loaded.lock().unwrap().remove(id);
        self.store.disk.rename(&path, &self.store.path(id, REMOVED)).doing("remove", &path)?;
        self.finish_removals()
    }

    fn finish_removals(&self) -> Result<()> {
        let (store, disk) = (self.store, &*self.store.disk);
        for id in store.ids_with(REMOVED)? {
            let [marker, evidence, original] = [REMOVED, "evidence", "json.v1"].map(|part| store.path(&id, part));
            disk.sync_parent(&marker)?;
            // A power cut can bring back a marker after the name has been given to a new run.
            if !store.exists(&id) {
                disk.remove_tree(&evidence).doing("remove", &evidence)?;
                sys::if_present(disk.remove_file(&original)).doing("remove", &original)?;
            }
            disk.remove_file(&marker).doing("remove", &marker)?;
        }
        Ok(())
    }
}
