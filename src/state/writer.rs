//! The one way to change a run: lock, load, commit.

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, MutexGuard};

use super::envelope::Encoder;
use super::lock::WriterLock;
use super::{NewBlobs, Patience, Store};
use crate::error::{Doing, Result};
use crate::ledger::Run;
use crate::plan::RunId;
use crate::sys;

/// The extension of a run that is being deleted.
const REMOVED: &str = "removed";

impl Store {
    /// Takes the project's writer lock. `waiting` is called once if an endless wait gets long.
    pub fn lock(&self, patience: Patience, waiting: impl Fn()) -> Result<Writer<'_>> {
        let encoders = self.writing.lock().unwrap();
        Ok(Writer {
            store: self,
            lock: WriterLock::acquire(&*self.disk, &self.folder, patience, waiting)?,
            encoders,
            replaced: None,
        })
    }
}

/// The writer lock, held. Committing needs it and gives it up.
pub struct Writer<'a> {
    store: &'a Store,
    lock: WriterLock,
    encoders: MutexGuard<'a, HashMap<RunId, Encoder>>,
    /// Last, so that it is closed after both locks are released.
    replaced: Option<File>,
}

impl Writer<'_> {
    /// When this returns, the run and all in `keep` survive a power cut.
    pub fn commit(mut self, mut run: Run, keep: &NewBlobs) -> Result<Arc<Run>> {
        let (store, disk) = (self.store, &*self.store.disk);
        self.prepare_folders(&run)?;
        run.sequence += 1;
        run.updated_at = sys::now().max(run.updated_at);
        let mut encoder = self.encoders.remove(&run.id).unwrap_or_default();
        let added = keep.absent_from(&store.path(&run.id, "evidence"));
        let stored = self.store_evidence(&run.id, keep, encoder.last());
        let (path, bytes) = (store.path(&run.id, "json"), encoder.encode(&run));
        // Freeing the old file takes a while, and while it is open that waits until the lock is given up.
        self.replaced = sys::open_unblocked(&path, false).ok().filter(|_| cfg!(unix));
        if let Err(error) = stored.and_then(|()| disk.place_under_lock(&path, bytes)) {
            // Otherwise each try on a full disk would use up more of the room that is being made for it.
            // Over a network, a rename that reports an error may have been made.
            if sys::read_regular(&path, false, u64::MAX).is_ok_and(|present| present != bytes) {
                added.iter().for_each(|file| _ = disk.remove_file(file));
            }
            return Err(error);
        }
        // Before the sync, during which our other threads would each parse what we have just written.
        let run = Arc::new(run);
        store.remember(&run, bytes);
        if let Err(error) = disk.sync_parent(&path) {
            store.forget(&run.id);
            self.lock.leave_shown();
            return Err(error);
        }
        self.encoders.insert(run.id.clone(), encoder);
        Ok(run)
    }

    fn prepare_folders(&self, run: &Run) -> Result<()> {
        let (store, disk, is_new) = (self.store, &*self.store.disk, run.sequence == 0);
        if is_new {
            store.forget(&run.id);
            self.finish_removals()?;
        }
        let ignore = store.folder.join(".gitignore");
        let ignored = ignore.exists();
        if !ignored {
            disk.place_under_lock(&ignore, b"*\n")?;
        }
        // The folders are durable before the first run is put in them.
        if !ignored || (is_new && store.run_ids()?.is_empty()) {
            ignore.ancestors().take(3).try_for_each(|entry| disk.sync_parent(entry))?;
        }
        Ok(())
    }

    /// Also keeps a run file of the original's, and the evidence that was inside it.
    /// `committed` is an envelope that this process has made durable, if there is one.
    fn store_evidence(&self, id: &RunId, keep: &NewBlobs, committed: Option<&[u8]>) -> Result<()> {
        let (store, disk, folder) = (self.store, &*self.store.disk, self.store.path(id, "evidence"));
        match store.original(id).as_deref() {
            Some((bytes, inside)) => {
                disk.place_under_lock(&store.path(id, "json.v1"), bytes)?;
                let mut all = inside.clone();
                all.absorb(keep);
                // With no envelope of ours to go by, this syncs the folder of runs too.
                all.write(disk, &folder, b"")
            }
            None if keep.is_empty() => Ok(()),
            None if let Some(envelope) = committed => keep.write(disk, &folder, envelope),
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
        self.store.forget(id);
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
