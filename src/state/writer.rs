//! The one way to change a run: lock, load, commit.

use std::collections::HashSet;
use std::fs::{self, File};
use std::sync::{Arc, MutexGuard};

use super::envelope;
use super::evidence::{self, EvidenceFolder, NewBlobs};
use super::folder::{Part, StateFolder};
use super::lock::WriterLock;
use super::pieces::{NewPieces, PieceFolder};
use super::reader::Reader;
use super::run_file::{Format, Identity, RunFile, layout_of};
use crate::error::{Doing, Result};
use crate::ledger::Run;
use crate::plan::json::compact;
use crate::plan::{Digest, RunId};
use crate::sys::{self, Disk, Stamp};

/// The writer lock, held. Committing needs it and gives it up.
pub struct Writer<'a> {
    pub(super) folder: &'a StateFolder,
    pub(super) disk: &'a (dyn Disk + 'static),
    pub(super) reader: &'a Reader,
    pub(super) lock: WriterLock,
    /// Keeps this process's other threads waiting.
    pub(super) _thread_lock: MutexGuard<'a, ()>,
    /// The run file that a commit has replaced. Freeing a file takes a while, and is put off while it is open.
    /// This field is last, so that it is closed after both locks are released.
    pub(super) replaced: Option<File>,
}

/// All that one commit writes.
struct Commit<'a> {
    run: &'a Run,
    /// What is on disk now, unless the run is new.
    previous: Option<&'a RunFile>,
    blobs: &'a NewBlobs,
    pieces: &'a NewPieces,
    run_file: &'a [u8],
}

impl Writer<'_> {
    /// When this returns, the run and all of `blobs` survive a power cut.
    pub fn commit(mut self, mut run: Run, blobs: &NewBlobs) -> Result<Arc<Run>> {
        self.folder.refuse_links_of(&run.id)?;
        let previous = self.reader.load(&run.id)?;
        let previous = previous.as_deref();
        if previous.is_none() {
            self.finish_removals()?;
        }
        self.prepare_state_folder(previous.is_none())?;

        run.sequence += 1;
        run.updated_at = sys::now().max(run.updated_at);
        let encoded = layout_of(previous).encode(&run);
        let (text, checksum) = envelope::seal(&encoded.text);
        let bytes = text.into_bytes();
        let path = self.folder.part(&run.id, Part::RunFile);
        if cfg!(unix) {
            self.replaced = sys::open_unblocked(&path, false).ok();
        }
        self.lock.announce_commit(checksum)?;
        self.write_or_undo(&Commit { run: &run, previous, blobs, pieces: &encoded.new_pieces, run_file: &bytes })?;

        // This comes before the sync, during which our other threads would each parse what we have just written.
        let run = Arc::new(run);
        let pieces_in_use = encoded.layout.pieces();
        if let Ok(metadata) = fs::metadata(&path) {
            let identity = Identity::new(Stamp::of(&metadata), &bytes);
            let format = Format::Version3(Box::new(encoded.layout));
            self.reader.remember(RunFile { identity, checksum, bytes, run: Arc::clone(&run), format });
        }
        if let Err(error) = self.disk.sync_parent(&path) {
            self.reader.forget(&run.id);
            self.lock.leave_shown();
            return Err(error);
        }
        // Only now can no power cut bring back the run file that named the other pieces.
        self.pieces_of(&run.id).delete_unused(self.disk, &pieces_in_use);
        Ok(run)
    }

    /// Deletes a run. The run file goes first, so that it never names anything that is gone.
    /// It goes by a rename, so that a removal which is cut short can be told from a lost file.
    pub fn remove(self, id: &RunId) -> Result<()> {
        let path = self.folder.part(id, Part::RunFile);
        self.reader.forget(id);
        self.disk.rename(&path, &self.folder.part(id, Part::Removed)).doing("remove", &path)?;
        self.finish_removals()
    }

    fn pieces_of(&self, id: &RunId) -> PieceFolder {
        PieceFolder(self.folder.part(id, Part::Pieces))
    }

    fn evidence_of(&self, id: &RunId) -> EvidenceFolder {
        EvidenceFolder(self.folder.part(id, Part::Evidence))
    }

    /// Hides the state folder from git, and makes its folders durable before the first run is put in them.
    fn prepare_state_folder(&self, run_is_new: bool) -> Result<()> {
        let gitignore_is_new = self.folder.hide_from_git(|file, text| self.disk.place_under_lock(file, text))?;
        let is_first_run = run_is_new && self.folder.ids_with(Part::RunFile)?.is_empty();
        if gitignore_is_new || is_first_run {
            self.disk.sync_parent(&self.folder.runs())?;
            self.disk.sync_parent(self.folder.path())?;
            self.disk.sync_parent(self.folder.parent())?;
        }
        Ok(())
    }

    /// If the commit fails, what it added is deleted again.
    /// Otherwise each try on a full disk would use up more of the room that is being made for it.
    fn write_or_undo(&self, commit: &Commit) -> Result<()> {
        let id = &commit.run.id;
        let added_evidence = self.evidence_of(id).missing_files(commit.blobs);
        let written = self.write(commit);
        if written.is_err() && self.is_surely_uncommitted(commit) {
            for file in added_evidence {
                let _ = self.disk.remove_file(&file);
            }
            self.pieces_of(id).delete_unused(self.disk, &layout_of(commit.previous).pieces());
        }
        written
    }

    /// Over a network, a rename that reports an error may still have been made.
    fn is_surely_uncommitted(&self, commit: &Commit) -> bool {
        match self.reader.identity(&commit.run.id) {
            Ok(on_disk) => on_disk == commit.previous.map(|previous| previous.identity),
            Err(_) => false,
        }
    }

    /// The run file goes last, when all that it names is durable.
    fn write(&self, commit: &Commit) -> Result<()> {
        let id = &commit.run.id;
        if let Some(previous) = commit.previous {
            self.preserve_older_version(previous)?;
        }
        if !commit.blobs.is_empty() {
            self.evidence_of(id).write(self.disk, commit.blobs, &committed_evidence(commit))?;
        }
        self.pieces_of(id).write(self.disk, commit.pieces)?;
        self.disk.place_under_lock(&self.folder.part(id, Part::RunFile), commit.run_file)
    }

    /// Keeps the bytes of a run file that is about to be converted, and stores the evidence that was inside it.
    fn preserve_older_version(&self, file: &RunFile) -> Result<()> {
        let id = &file.run.id;
        let copy = match &file.format {
            Format::Version1(evidence) => {
                self.evidence_of(id).write(self.disk, evidence, &HashSet::new())?;
                self.folder.part(id, Part::Version1)
            }
            Format::Version2 => self.folder.part(id, Part::Version2),
            Format::Version3(_) => return Ok(()),
        };
        self.disk.place_under_lock(&copy, &file.bytes)?;
        self.disk.sync_parent(&copy)
    }

    /// Deletes what is left of every run whose removal has begun.
    fn finish_removals(&self) -> Result<()> {
        for id in self.folder.ids_with(Part::Removed)? {
            let marker = self.folder.part(&id, Part::Removed);
            self.disk.sync_parent(&marker)?;
            // A power cut can bring back a marker after the name has been given to a new run.
            if !self.folder.has_run(&id) {
                for part in [Part::Evidence, Part::Pieces] {
                    let folder = self.folder.part(&id, part);
                    self.disk.remove_tree(&folder).doing("remove", &folder)?;
                }
                for part in [Part::Version1, Part::Version2] {
                    let file = self.folder.part(&id, part);
                    sys::if_present(self.disk.remove_file(&file)).doing("remove", &file)?;
                }
            }
            self.disk.remove_file(&marker).doing("remove", &marker)?;
        }
        Ok(())
    }
}

/// Evidence that the stored run names. To keep the cost bounded, only the run file and the records that are
/// being changed are searched. Evidence that this misses is taken for unsynced, which costs a sync and risks nothing.
fn committed_evidence(commit: &Commit) -> HashSet<Digest> {
    let mut named = HashSet::new();
    let Some(previous) = commit.previous else { return named };
    if !matches!(previous.format, Format::Version3(_)) {
        return named;
    }
    named.extend(evidence::named_in(&previous.bytes));
    for (old, new) in previous.run.tasks.iter().zip(&commit.run.tasks) {
        if !Arc::ptr_eq(old, new) {
            named.extend(evidence::named_in(compact(old).as_bytes()));
        }
    }
    named
}
