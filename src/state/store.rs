//! A project's stored runs, as the rest of nexus sees them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::evidence::EvidenceFolder;
use super::folder::{Part, StateFolder};
use super::footprints::Footprints;
use super::lock::{self, LockFile, Patience, WriterLock};
use super::reader::Reader;
use super::recovery::{self, Recovery};
use super::run_file::Format;
use super::writer::Writer;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Blob, Footprint, Listing, Run};
use crate::plan::{Digest, RunId, closest};
use crate::sys::Disk;

pub struct Store {
    folder: StateFolder,
    disk: Arc<dyn Disk>,
    reader: Reader,
    footprints: Footprints,
    /// Queues this process's own threads, ahead of the kernel lock.
    thread_lock: Mutex<()>,
}

impl Store {
    /// Touches nothing on disk.
    pub fn new(project: &Path, disk: Arc<dyn Disk>) -> Self {
        let folder = StateFolder::of(project);
        let reader = Reader::new(folder.clone(), Arc::clone(&disk));
        Self { folder, disk, reader, footprints: Footprints::default(), thread_lock: Mutex::default() }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Fails if `.bmad-plus`, the state folder or a folder directly in it is a symbolic link.
    /// The store checks this itself. Whoever writes there before using the store calls this first.
    pub fn refuse_links(&self) -> Result<()> {
        self.folder.refuse_links()
    }

    /// Makes the state folder, for a new run.
    pub fn initialize(&self) -> Result<()> {
        self.refuse_links()?;
        self.disk.ensure_folder(self.folder.parent())?;
        self.disk.ensure_folder(self.folder.path())?;
        self.folder.hide_from_prettier();
        self.disk.ensure_folder(&self.folder.runs())
    }

    /// For a command that uses the state folder before any run is stored there.
    pub fn hide_from_git(&self) -> Result<()> {
        self.folder.hide_from_git(|file, text| self.disk.replace(file, text)).map(drop)
    }

    pub fn exists(&self, id: &RunId) -> bool {
        self.folder.has_run(id)
    }

    pub fn run_ids(&self) -> Result<Vec<RunId>> {
        self.folder.ids_with(Part::RunFile)
    }

    /// The run as it is now. This takes no lock, and parses only what has changed since the last call.
    pub fn load(&self, id: &RunId) -> Result<Arc<Run>> {
        let file = self.reader.load(id)?.ok_or_else(|| self.no_such_run(id))?;
        Ok(Arc::clone(&file.run))
    }

    /// Like [`load`](Self::load), for a run that is looked at once and should not stay in memory.
    pub fn peek(&self, id: &RunId) -> Result<Arc<Run>> {
        let file = self.reader.peek(id)?.ok_or_else(|| self.no_such_run(id))?;
        Ok(Arc::clone(&file.run))
    }

    fn no_such_run(&self, id: &RunId) -> Error {
        let ids = self.run_ids().unwrap_or_default();
        let hint = match closest(id.as_str(), ids.iter().map(RunId::as_str)) {
            Some(meant) => format!("Did you mean {meant}?"),
            None if ids.is_empty() => "Create one with nexus create --plan FILE, or name the project with -d.".into(),
            None => format!("The runs here are {}.", crate::ledger::named(&ids)),
        };
        Error::from(ErrorKind::NotFound(format!("No run is named {id} in {}.", self.folder().display()))).hint(hint)
    }

    /// The footprints of every run but `own`, and the ids of those that cannot be read.
    /// `may_write` allows the cache of footprints to be saved.
    pub fn other_footprints(&self, own: &RunId, may_write: bool) -> Result<(Vec<Footprint>, Vec<RunId>)> {
        self.footprints.of_others(&self.folder, &self.reader, own, may_write)
    }

    /// A blob's text, checked against its digest.
    pub fn text(&self, id: &RunId, blob: &Blob) -> Result<String> {
        match blob {
            Blob::Text(text) => Ok(text.clone()),
            Blob::Sha256(digest) => match self.evidence_in_run_file(id, digest) {
                Some(text) => Ok(text),
                None => self.evidence_of(id).read(*digest),
            },
        }
    }

    /// Whether [`text`](Self::text) would succeed, without reading a file into memory.
    pub fn is_whole(&self, id: &RunId, blob: &Blob) -> bool {
        match blob {
            Blob::Text(_) => true,
            Blob::Sha256(digest) => {
                self.evidence_in_run_file(id, digest).is_some() || self.evidence_of(id).is_whole(*digest)
            }
        }
    }

    /// Where a blob is kept, unless it is short enough to be in the run itself.
    pub fn file_of(&self, id: &RunId, blob: &Blob) -> Option<PathBuf> {
        match blob {
            Blob::Text(_) => None,
            Blob::Sha256(digest) => Some(self.evidence_of(id).file(*digest)),
        }
    }

    pub fn listing(&self, id: &RunId, blob: &Blob) -> Result<Listing> {
        self.text(id, blob).map(Listing)
    }

    fn evidence_of(&self, id: &RunId) -> EvidenceFolder {
        EvidenceFolder(self.folder.part(id, Part::Evidence))
    }

    /// Until a version 1 run is converted, its evidence is inside its run file.
    fn evidence_in_run_file(&self, id: &RunId, digest: &Digest) -> Option<String> {
        match &self.reader.remembered(id)?.format {
            Format::Version1(evidence) => evidence.get(digest).cloned(),
            Format::Version2 | Format::Version3(_) => None,
        }
    }

    /// Takes the project's writer lock. `waiting` is called once if an endless wait gets long.
    pub fn lock(&self, patience: Patience, waiting: impl Fn()) -> Result<Writer<'_>> {
        self.refuse_links()?;
        let thread_lock = self.thread_lock.lock().unwrap();
        let lock = WriterLock::acquire(&*self.disk, &self.folder, patience, waiting)?;
        Ok(Writer {
            folder: &self.folder,
            disk: &*self.disk,
            reader: &self.reader,
            lock,
            _thread_lock: thread_lock,
            replaced: None,
        })
    }

    pub fn writer_lock(&self) -> Option<LockFile> {
        LockFile::read(&self.folder().join(lock::WRITER))
    }

    pub fn recovery_lock(&self) -> Option<LockFile> {
        LockFile::read(&self.folder().join(lock::RECOVERY))
    }

    /// Removes the lock file whose hash is `expected`, and keeps a record of that with the note.
    pub fn recover_lock(&self, expected: Digest, note: String) -> Result<Recovery> {
        recovery::recover(&*self.disk, &self.folder, expected, note)
    }
}
