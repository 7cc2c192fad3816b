//! Knowing from the kernel whether a task's processes live.
//!
//! Each task has a few small files:
//!
//! - `TASK.owner` is locked by the nexus that runs a worker or checks.
//! - `TASK.tree` is locked by the guard while a program runs. It says `started`, and then `stopped`
//!   once no descendant is left. Locks end with their holder, so a free lock and that word are proof.
//! - `TASK.stop` asks the guard to end the program.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Doing, Result};
use crate::ledger::{Liveness, Owner, Stop};
use crate::plan::{RunId, TaskId};
use crate::sys::{self, flock};

/// Long enough for someone else to test a lock, or for its holder to finish letting go.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// The two are equally long, so one write replaces the other.
const STARTED: &str = "started";
const STOPPED: &str = "stopped";

/// A task's files, as used by one worker or one verification.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub(super) folder: PathBuf,
    task: TaskId,
    /// The id of the attempt or the verification. Every line carries it, so an old line is never believed.
    operation: Uuid,
}

/// A lease whose owner is this process, until it is dropped.
pub struct HeldLease {
    pub lease: Lease,
    _owner: flock::Held,
}

impl Lease {
    pub fn folder_of(state: &Path, run: &RunId) -> PathBuf {
        state.join("live").join(run.as_str())
    }

    pub fn new(state: &Path, run: &RunId, task: &TaskId, operation: Uuid) -> Self {
        Self { folder: Self::folder_of(state, run), task: task.clone(), operation }
    }

    pub fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.task))
    }

    /// Where the guard copies output while the program runs.
    pub fn log(&self) -> PathBuf {
        self.file("log")
    }

    /// Makes this process the owner. `None` if another process of this task lives.
    pub fn hold(self) -> Result<Option<HeldLease>> {
        fs::create_dir_all(&self.folder).doing("create", &self.folder)?;
        let file = self.file("owner");
        let Some(lock) = flock::acquire(&file, LOCK_PATIENCE).doing("lock", &file)? else { return Ok(None) };
        lock.file().write_all(self.line("owner").as_bytes()).doing("write", &file)?;
        if self.is_guarded().unwrap_or(true) {
            return Ok(None);
        }
        Ok(Some(HeldLease { lease: self, _owner: lock }))
    }

    /// Whether any worker or verification of this task is under way.
    pub fn is_busy(&self) -> bool {
        flock::is_held(&self.file("owner")).unwrap_or(false)
    }

    /// The same, or the program of one that was killed has yet to stop.
    pub fn is_taken(&self) -> bool {
        self.is_busy() || self.is_guarded().unwrap_or(false)
    }

    pub fn liveness(&self, owner: &Owner) -> Liveness {
        let is_here = owner.hostname == sys::hostname();
        // The original kept no lease, so its process id is all that there is to go by.
        if owner.original {
            return if is_here && sys::process_exists(owner.pid) { Liveness::Alive } else { Liveness::Unproved };
        }
        let rebooted = is_here && owner.boot.is_some() && owner.boot != sys::boot_id();
        match self.is_owned_or_guarded() {
            Ok(true) => Liveness::Alive,
            Ok(false) if rebooted || self.is_vacant() => Liveness::Stopped,
            Ok(false) | Err(_) => Liveness::Unproved,
        }
    }

    fn is_owned_or_guarded(&self) -> io::Result<bool> {
        // The order matters: a guard starts nothing unless it sees the owner alive after taking its own lock.
        Ok(self.is_owned()? || self.is_guarded()?)
    }

    /// Whether the owner of this operation lives, and not just the owner of a later one.
    fn is_owned(&self) -> io::Result<bool> {
        let file = self.file("owner");
        if !flock::is_held(&file)? {
            return Ok(false);
        }
        match fs::read(&file) {
            Ok(text) => Ok(text == self.line("owner").as_bytes()),
            // It cannot be ruled out.
            Err(_) => Ok(true),
        }
    }

    pub(super) fn is_abandoned(&self) -> bool {
        !self.is_owned().unwrap_or(true)
    }

    /// Whether a guard is watching over a program of this task.
    pub(super) fn is_guarded(&self) -> io::Result<bool> {
        flock::is_held(&self.file("tree"))
    }

    /// Whether the guard, which must be gone, left no program running.
    pub(super) fn is_vacant(&self) -> bool {
        self.file("owner").exists() && !self.progress_is(STARTED)
    }

    /// Asks the guard, wherever it runs, to end the program.
    pub fn request_stop(&self, stop: Stop) -> io::Result<()> {
        let word = if stop == Stop::Cancelled { "cancel" } else { "interrupt" };
        fs::write(self.file("stop"), self.line(word))
    }

    /// Whether someone has cancelled the attempt while this operation was under way.
    pub fn is_cancelled(&self) -> bool {
        self.stop_requested() == Some(Stop::Cancelled)
    }

    pub(super) fn stop_requested(&self) -> Option<Stop> {
        let request = fs::read_to_string(self.file("stop")).ok()?;
        if request == self.line("cancel") {
            Some(Stop::Cancelled)
        } else if request == self.line("interrupt") {
            Some(Stop::Interrupted)
        } else {
            None
        }
    }

    /// Takes the guard's lock. `None` if it is busy or the owner has died, in which case nothing may be started.
    pub(super) fn occupy(&self) -> io::Result<Option<Occupied>> {
        let Some(lock) = flock::acquire(&self.file("tree"), LOCK_PATIENCE)? else { return Ok(None) };
        if self.is_abandoned() {
            return Ok(None);
        }
        Ok(Some(Occupied { lock, lease: self.clone() }))
    }

    /// The owner calls this in place of a guard that died, once it knows that no program is left.
    pub(super) fn record_stopped(&self) -> io::Result<()> {
        self.occupy()?.ok_or(io::ErrorKind::WouldBlock)?.record_stopped()
    }

    /// Forgets the last program. Only the owner calls this, before it launches the next.
    pub(super) fn clear_progress(&self) -> io::Result<()> {
        File::options().write(true).open(self.file("tree"))?.set_len(0)
    }

    /// Takes the guard's lock, if no guard has started a program since [`Self::clear_progress`].
    pub(super) fn prevent_start(&self) -> Option<flock::Held> {
        let lock = flock::acquire(&self.file("tree"), Duration::ZERO).ok()??;
        if self.progress_is(STARTED) || self.progress_is(STOPPED) {
            return None;
        }
        Some(lock)
    }

    fn progress_is(&self, word: &str) -> bool {
        fs::read(self.file("tree")).is_ok_and(|text| text == self.line(word).as_bytes())
    }

    fn line(&self, word: &str) -> String {
        format!("{word} {}\n", self.operation)
    }
}

/// The guard's lock on a lease, through which it records the program's progress.
pub(super) struct Occupied {
    lock: flock::Held,
    lease: Lease,
}

impl Occupied {
    pub fn record_started(&mut self) -> io::Result<()> {
        self.record(STARTED)
    }

    pub fn record_stopped(&mut self) -> io::Result<()> {
        self.record(STOPPED)
    }

    fn record(&mut self, word: &str) -> io::Result<()> {
        self.lock.file().rewind()?;
        self.lock.file().write_all(self.lease.line(word).as_bytes())
    }

    /// Makes the record durable for a reader on another machine, to whom this one's reboot proves nothing.
    pub fn flush(&self) -> io::Result<()> {
        sys::sync_file(self.lock.file())
    }
}
