//! The writer lock: a kernel lock among ourselves, shown to the original as `writer.lock`.
//!
//! `writer.lock` is a second name for the file that we lock. So whoever holds the kernel lock and
//! finds that name still there knows that its last owner died, perhaps with a change not yet synced.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Disk;
use super::store::RUNS;
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::Time;
use crate::plan::Digest;
use crate::plan::json::{compact, is_default};
use crate::sys::{self, Stamp, flock};

const KERNEL: &str = "writer.kernel";
pub(super) const WRITER: &str = "writer.lock";
pub(super) const RECOVERY: &str = "recovery.lock";
const TURN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// Up to 30 seconds.
    Usual,
    /// As long as it takes: the caller holds a result that must not be dropped.
    Endless,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockOwner {
    pub token: String,
    pub pid: u32,
    pub hostname: String,
    pub created_at: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kernel_lock: bool,
}

/// A `writer.lock` or `recovery.lock`, as `inspect` shows it.
#[derive(Clone, Serialize)]
pub struct LockFile {
    pub hash: Digest,
    pub owner: Option<LockOwner>,
    pub recovery: &'static str,
    #[serde(skip)]
    age: Duration,
}

impl LockFile {
    pub(super) fn read(path: &Path) -> Option<Self> {
        let metadata = fs::symlink_metadata(path).ok()?;
        let bytes = sys::read_regular(path, false, 1 << 20).unwrap_or_default();
        let owner: Option<LockOwner> = serde_json::from_slice(&bytes).ok();
        let ours = owner.as_ref().is_some_and(|owner| owner.kernel_lock && owner.hostname == sys::hostname());
        let recovery = match ours {
            true => "None is needed: this lock ends with its process.",
            false => "Inspect the owner; recover only after its process has stopped.",
        };
        let age = metadata.modified().ok().and_then(|at| at.elapsed().ok()).unwrap_or_default();
        Some(Self { hash: Digest::of(bytes), owner, recovery, age })
    }

    fn local_owner(&self) -> Option<&LockOwner> {
        self.owner.as_ref().filter(|owner| owner.hostname == sys::hostname())
    }

    /// A writer of the original's is done in moments, if it is still there at all.
    fn may_clear_soon(&self) -> bool {
        self.age < TURN && self.local_owner().is_none_or(|owner| sys::process_exists(owner.pid))
    }
}

pub(super) struct WriterLock {
    shown: Option<PathBuf>,
    _held: flock::Held,
}

impl Drop for WriterLock {
    fn drop(&mut self) {
        let _ = self.shown.take().map(fs::remove_file);
    }
}

fn locked() -> Error {
    Error::from(ErrorKind::Locked)
        .hint("Wait, or run nexus inspect to see the owner and nexus recover-lock once it has stopped.")
}

fn kernel_lock(folder: &Path, patience: Duration) -> Result<Option<flock::Held>> {
    let path = folder.join(KERNEL);
    flock::acquire(&path, patience).doing("lock", &path)
}

/// Whether the run file with this stamp was put in place in a turn that has not ended in good order.
pub(super) fn may_be_unsynced(folder: &Path, run_file: &Stamp) -> bool {
    fs::symlink_metadata(folder.join(WRITER)).is_ok_and(|lock| Stamp::of(&lock).modified <= run_file.changed)
}

impl WriterLock {
    /// Leaves `writer.lock` as a killed writer would, so that the next command syncs what this one could not.
    pub fn leave_shown(&mut self) {
        self.shown = None;
    }

    pub fn acquire(disk: &dyn Disk, folder: &Path, patience: Patience, waiting: impl Fn()) -> Result<Self> {
        let started = Instant::now();
        let mut waiting = Some(waiting);
        loop {
            let left = TURN.saturating_sub(started.elapsed()).max(Duration::from_secs(1));
            // Each wait that times out leaves a thread behind, so an endless one is made in one piece.
            let held = kernel_lock(folder, if waiting.is_some() { left } else { Duration::MAX })?;
            let worth_waiting = match held {
                None => false,
                Some(held) => match show(disk, folder, &held).doing("create", folder.join(WRITER))? {
                    Shown::Yes => return Ok(Self { shown: Some(folder.join(WRITER)), _held: held }),
                    Shown::Blocked(foreign) => foreign.is_none_or(|foreign| foreign.may_clear_soon()),
                },
            };
            if !worth_waiting || started.elapsed() >= TURN {
                match patience {
                    Patience::Usual => return Err(locked()),
                    Patience::Endless => waiting.take().into_iter().for_each(|say| say()),
                }
            }
            // The original's lock is a plain file, so there is nothing to wait on.
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

enum Shown {
    Yes,
    Blocked(Option<LockFile>),
}

fn show(disk: &dyn Disk, folder: &Path, held: &flock::Held) -> io::Result<Shown> {
    if let Some(recovering) = LockFile::read(&folder.join(RECOVERY)) {
        return Ok(Shown::Blocked(Some(recovering)));
    }
    let shown = folder.join(WRITER);
    if let Some(left) = LockFile::read(&shown) {
        let ours = Stamp::of(&held.0.metadata()?);
        let same_file = fs::symlink_metadata(&shown).is_ok_and(|theirs| Stamp::of(&theirs).same_file(&ours));
        // A copy of the project has two files where there were two names for one.
        if !same_file && !left.local_owner().is_some_and(|owner| owner.kernel_lock) {
            return Ok(Shown::Blocked(Some(left)));
        }
        sys::if_present(disk.sync_folder(&folder.join(RUNS)))?;
        fs::remove_file(&shown)?;
    }
    let (token, created_at) = (uuid::Uuid::new_v4().to_string(), sys::now().to_string());
    let owner = LockOwner { token, pid: std::process::id(), hostname: sys::hostname(), created_at, kernel_lock: true };
    // Padded, so that it covers the last owner's without a truncation.
    let text = format!("{:<511}\n", compact(&owner));
    (&held.0).write_all(text.as_bytes())?;
    let created = fs::hard_link(folder.join(KERNEL), &shown).or_else(|_| {
        // Some file systems have no hard links.
        let written = fs::File::create_new(&shown)?.write_all(text.as_bytes());
        // On a full disk. Left empty, it would block everyone.
        written.inspect_err(|_| _ = fs::remove_file(&shown))
    });
    match created {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(Shown::Blocked(None)),
        created => created.map(|()| Shown::Yes),
    }
}

/// What `recover-lock` did. It is archived in `lock-recovery/`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    schema_version: u32,
    pub observed: LockFile,
    note: String,
    owner_stopped: bool,
    recovered_at: Time,
    evidence_class: &'static str,
}

pub(super) fn recover(disk: &(dyn Disk + 'static), folder: &Path, expected: Digest, note: String) -> Result<Recovery> {
    let find = || {
        let mut locks =
            [WRITER, RECOVERY].into_iter().filter_map(|name| Some((name, LockFile::read(&folder.join(name))?)));
        locks.find(|(_, lock)| lock.hash == expected).ok_or_else(|| {
            Error::input("No lock has this expectedHash; it was released or replaced.").hint("nexus inspect --json")
        })
    };
    let alive =
        || Error::unavailable("The lock's owner is still running on this machine.").hint("Wait for it, or stop it.");
    find()?;
    let _held = kernel_lock(folder, Duration::from_secs(2))?.ok_or_else(alive)?;
    let (name, observed) = find()?;
    if observed.local_owner().is_some_and(|owner| !owner.kernel_lock && sys::process_exists(owner.pid)) {
        return Err(alive());
    }
    let recovery = Recovery {
        schema_version: 1,
        observed,
        note,
        owner_stopped: true,
        recovered_at: sys::now(),
        evidence_class: "operator-observation",
    };
    let (archive, lock) = (folder.join("lock-recovery"), folder.join(name));
    disk.ensure_folder(&archive)?;
    let record = archive.join(format!("{}.json", uuid::Uuid::new_v4()));
    disk.place_under_lock(&record, compact(&recovery).as_bytes())?;
    disk.sync_parent(&record)?;
    disk.sync_parent(&archive)?;
    // The lock's owner may have left its last change unsynced.
    let runs = folder.join(RUNS);
    sys::if_present(disk.sync_folder(&runs)).doing("sync", &runs)?;
    disk.remove_file(&lock).doing("remove", &lock)?;
    disk.sync_parent(&lock)?;
    Ok(recovery)
}
