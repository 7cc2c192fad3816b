//! Loading runs without a lock, and remembering those that have been parsed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::folder::{Part, StateFolder};
use super::lock;
use super::pieces::PieceFolder;
use super::run_file::{Format, Identity, OpenFile, RunFile};
use crate::error::{Doing, Result};
use crate::plan::RunId;
use crate::sys::Disk;

pub(super) struct Reader {
    folder: StateFolder,
    disk: Arc<dyn Disk>,
    /// Each run as last read or written. It is used only while the file on disk is still that one.
    remembered: Mutex<HashMap<RunId, Arc<RunFile>>>,
}

impl Reader {
    pub fn new(folder: StateFolder, disk: Arc<dyn Disk>) -> Self {
        Self { folder, disk, remembered: Mutex::default() }
    }

    /// The run as it is now, or `None` if there is no such run.
    pub fn load(&self, id: &RunId) -> Result<Option<Arc<RunFile>>> {
        let earlier = self.remembered(id);
        let Some(file) = self.read(id, earlier.as_ref())? else { return Ok(None) };
        let mut remembered = self.remembered.lock().unwrap();
        // If another thread has loaded or committed the run meanwhile, its copy may be the newer one.
        if remembered.get(id).map(Arc::as_ptr) == earlier.as_ref().map(Arc::as_ptr) {
            remembered.insert(id.clone(), Arc::clone(&file));
        }
        Ok(Some(file))
    }

    /// Like [`load`](Self::load), for a run that is looked at once and should not stay in memory.
    pub fn peek(&self, id: &RunId) -> Result<Option<Arc<RunFile>>> {
        self.read(id, self.remembered(id).as_ref())
    }

    /// Which state of the run is on disk now.
    pub fn identity(&self, id: &RunId) -> Result<Option<Identity>> {
        Ok(self.open(id)?.map(|file| file.identity))
    }

    pub fn remembered(&self, id: &RunId) -> Option<Arc<RunFile>> {
        self.remembered.lock().unwrap().get(id).cloned()
    }

    /// Spares the next load from parsing what has just been written.
    pub fn remember(&self, file: RunFile) {
        self.remembered.lock().unwrap().insert(file.run.id.clone(), Arc::new(file));
    }

    pub fn forget(&self, id: &RunId) {
        self.remembered.lock().unwrap().remove(id);
    }

    fn open(&self, id: &RunId) -> Result<Option<OpenFile>> {
        let path = self.folder.part(id, Part::RunFile);
        OpenFile::open(&path).doing("read", &path)
    }

    fn read(&self, id: &RunId, earlier: Option<&Arc<RunFile>>) -> Result<Option<Arc<RunFile>>> {
        if earlier.is_none() {
            self.folder.refuse_links()?;
            self.folder.refuse_links_of(id)?;
        }
        loop {
            let Some(opened) = self.open(id)? else { return Ok(None) };
            let identity = opened.identity;
            if let Some(earlier) = earlier
                && earlier.identity == identity
            {
                return Ok(Some(Arc::clone(earlier)));
            }
            let bytes = opened.read_all().doing("read", self.folder.part(id, Part::RunFile))?;
            let pieces = PieceFolder(self.folder.part(id, Part::Pieces));
            match RunFile::parse(id, identity, bytes, &pieces, earlier.map(Arc::as_ref)) {
                Ok(file) => {
                    self.make_durable(&file);
                    return Ok(Some(Arc::new(file)));
                }
                // A commit may have replaced the run file and deleted a piece that the old one named.
                Err(_) if self.identity(id)? != Some(identity) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// A command may acknowledge what it has seen without a commit of its own, as a repeated `done` does.
    /// So it must not see a run that a power cut could still undo.
    fn make_durable(&self, file: &RunFile) {
        let may_be_unsynced = match file.format {
            Format::Version3(_) => lock::is_committing(&self.folder, file.checksum),
            // The writers of older versions do not say what they are committing.
            Format::Version1(_) | Format::Version2 => lock::is_shown(&self.folder),
        };
        if may_be_unsynced {
            // A disk that cannot be synced can still be looked at.
            let _ = self.disk.sync_folder(&self.folder.runs());
        }
    }
}
