//! Knowing from the kernel whether a task's processes live.
//!
//! Each task has a few small files. The nexus that runs a worker or checks locks `TASK.owner`.
//! The guard locks `TASK.tree` while a program runs, and writes there when it starts and when no
//! descendant is left. Locks end with their holder, so a free lock and the guard's word are proof.

use std::fs;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Doing, Result};
use crate::ledger::{Liveness, Owner, Stop};
use crate::plan::{RunId, TaskId};
use crate::sys::{self, flock};

/// Long enough for someone's glance at a lock, or for its holder to finish letting go.
const MOMENT: Duration = Duration::from_secs(2);

/// A task's files, as used by one worker or one verification.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lease {
    pub(super) folder: PathBuf,
    task: TaskId,
    /// The id of the attempt or the verification.
    operation: Uuid,
}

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

    /// `None` if another process of this task lives.
    pub fn hold(self) -> Result<Option<HeldLease>> {
        fs::create_dir_all(&self.folder).doing("create", &self.folder)?;
        let owner = self.file("owner");
        let held = flock::acquire(&owner, MOMENT).doing("lock", &owner)?;
        if let Some(held) = &held {
            (&held.0).write_all(self.line("owner").as_bytes()).doing("write", &owner)?;
        }
        let held = held.filter(|_| !flock::is_held(&self.file("tree")).unwrap_or(true));
        Ok(held.map(|held| HeldLease { lease: self, _owner: held }))
    }

    /// Whether any worker or verification of this task is under way.
    pub fn is_busy(&self) -> bool {
        flock::is_held(&self.file("owner")).unwrap_or(false)
    }

    pub fn liveness(&self, owner: &Owner) -> Liveness {
        let here = owner.hostname == sys::hostname();
        if owner.original {
            return if here && sys::process_exists(owner.pid) { Liveness::Alive } else { Liveness::Unproved };
        }
        // In this order: a guard starts nothing unless it sees the owner alive after taking its own lock.
        let locks = self.is_owned().and_then(|held| Ok(held || flock::is_held(&self.file("tree"))?));
        let rebooted = here && owner.boot.is_some() && owner.boot != sys::boot_id();
        match locks {
            Ok(true) => Liveness::Alive,
            Ok(false) if rebooted => Liveness::Stopped,
            Ok(false) if self.is_vacant() => Liveness::Stopped,
            _ => Liveness::Unproved,
        }
    }

    /// Once its guard is gone: whether that guard left no program running.
    pub(super) fn is_vacant(&self) -> bool {
        self.file("owner").exists() && !self.says("tree", "started")
    }

    fn line(&self, word: &str) -> String {
        format!("{word} {}\n", self.operation)
    }

    fn says(&self, extension: &str, word: &str) -> bool {
        fs::read(self.file(extension)).is_ok_and(|text| text == self.line(word).as_bytes())
    }

    /// Asks the guard, wherever it runs, to end the program.
    pub fn request_stop(&self, stop: Stop) -> io::Result<()> {
        fs::write(self.file("stop"), self.line(if stop == Stop::Cancelled { "cancel" } else { "interrupt" }))
    }

    pub(super) fn stop_requested(&self) -> Option<Stop> {
        let request = fs::read_to_string(self.file("stop")).ok()?;
        let words = [("cancel", Stop::Cancelled), ("interrupt", Stop::Interrupted)];
        words.into_iter().find(|(word, _)| request == self.line(word)).map(|(_, stop)| stop)
    }

    pub(super) fn is_abandoned(&self) -> bool {
        !self.is_owned().unwrap_or(true)
    }

    /// Whether the owner of this operation lives, and not just the owner of a later one.
    fn is_owned(&self) -> io::Result<bool> {
        let owner = self.file("owner");
        // Windows lets nobody read a locked file.
        Ok(flock::is_held(&owner)? && fs::read(&owner).ok().is_none_or(|text| text == self.line("owner").as_bytes()))
    }

    /// The guard's side. `None` if the owner has died, in which case nothing may be started.
    pub(super) fn occupy(&self) -> io::Result<Option<Occupied>> {
        let held = flock::acquire(&self.file("tree"), MOMENT)?.filter(|_| !self.is_abandoned());
        Ok(held.map(|held| Occupied { held, lease: self.clone() }))
    }

    /// Whether a guard has started a program since [`Self::clear_word`].
    pub(super) fn was_occupied(&self) -> bool {
        self.says("tree", "started") || self.says("tree", "stopped")
    }

    /// Only the owner calls this, between two programs.
    pub(super) fn clear_word(&self) -> io::Result<()> {
        fs::File::options().write(true).open(self.file("tree"))?.set_len(0)
    }

    /// Takes the guard's lock if no guard has started yet.
    pub(super) fn bar_start(&self) -> Option<flock::Held> {
        flock::acquire(&self.file("tree"), Duration::ZERO).ok()?.filter(|_| !self.was_occupied())
    }
}

pub(super) struct Occupied {
    held: flock::Held,
    lease: Lease,
}

impl Occupied {
    /// Both words are equally long, so one write replaces the other.
    pub fn say(&mut self, stopped: bool) -> io::Result<()> {
        self.held.0.rewind()?;
        self.held.0.write_all(self.lease.line(if stopped { "stopped" } else { "started" }).as_bytes())
    }

    /// For a reader on another machine, to whom this one's reboot proves nothing.
    pub fn flush(&self) -> io::Result<()> {
        self.held.0.sync_data()
    }
}
