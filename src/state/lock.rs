//! The writer lock: a kernel lock among ourselves, shown to the original as `writer.lock`.
//!
//! `writer.lock` is a second name for the file that we lock. So whoever holds the kernel lock and
//! finds that name still there knows that its last owner died, perhaps with a change not yet synced.

use std::fs;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::folder::StateFolder;
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::plan::Digest;
use crate::plan::json::{compact, is_default};
use crate::sys::{self, Disk, Stamp, flock};

const KERNEL: &str = "writer.kernel";
pub(super) const WRITER: &str = "writer.lock";
pub(super) const RECOVERY: &str = "recovery.lock";
const USUAL_WAIT: Duration = Duration::from_secs(30);
/// No real lock file is longer.
const MOST_BYTES: u64 = 1 << 20;

/// How long to wait for the writer lock.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// Up to 30 seconds.
    Usual,
    /// As long as it takes: the caller holds a result that must not be dropped.
    Endless,
}

/// What a lock file says of the process that made it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockOwner {
    pub token: String,
    pub pid: u32,
    pub hostname: String,
    pub created_at: String,
    /// The owner also holds the kernel lock while it lives, which the original does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kernel_lock: bool,
}

impl LockOwner {
    fn this_process() -> Self {
        Self {
            token: uuid::Uuid::new_v4().to_string(),
            pid: std::process::id(),
            hostname: sys::hostname(),
            created_at: sys::now().to_string(),
            kernel_lock: true,
        }
    }

    fn is_local(&self) -> bool {
        self.hostname == sys::hostname()
    }

    fn is_local_nexus(&self) -> bool {
        self.kernel_lock && self.is_local()
    }

    /// Whether this is the original, and still running on this machine.
    pub(super) fn is_running_original(&self) -> bool {
        !self.kernel_lock && self.is_local() && sys::process_exists(self.pid)
    }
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
        let bytes = sys::read_regular(path, false, MOST_BYTES).unwrap_or_default();
        let owner: Option<LockOwner> = serde_json::from_slice(&bytes).ok();
        let recovery = if owner.as_ref().is_some_and(LockOwner::is_local_nexus) {
            "None is needed: this lock ends with its process."
        } else {
            "Inspect the owner; recover only after its process has stopped."
        };
        let age = metadata.modified().ok().and_then(|at| at.elapsed().ok()).unwrap_or_default();
        Some(Self { hash: Digest::of(bytes), owner, recovery, age })
    }

    /// Whether waiting is worth while. A writer of the original's is done in moments, if it is still there at all.
    fn may_clear_soon(&self) -> bool {
        let owner_is_dead =
            self.owner.as_ref().is_some_and(|owner| owner.is_local() && !sys::process_exists(owner.pid));
        self.age < USUAL_WAIT && !owner_is_dead
    }
}

pub(super) fn kernel_lock(folder: &StateFolder, patience: Duration) -> Result<Option<flock::Held>> {
    let path = folder.path().join(KERNEL);
    flock::acquire(&path, patience).doing("lock", &path)
}

/// Whether a writer is at work, or has died at work.
pub(super) fn is_shown(folder: &StateFolder) -> bool {
    fs::symlink_metadata(folder.path().join(WRITER)).is_ok()
}

/// Whether the run file with this checksum comes from a commit that is under way or was cut short.
pub(super) fn is_committing(folder: &StateFolder, checksum: Digest) -> bool {
    if !is_shown(folder) {
        return false;
    }
    match sys::read_regular(&folder.path().join(KERNEL), false, MOST_BYTES) {
        Ok(text) => memchr::memmem::find(&text, checksum.hex().as_str().as_bytes()).is_some(),
        // It cannot be ruled out.
        Err(_) => true,
    }
}

/// The writer lock, held until this is dropped.
pub(super) struct WriterLock {
    folder: StateFolder,
    owner: LockOwner,
    remove_shown_file: bool,
    held: flock::Held,
}

impl Drop for WriterLock {
    fn drop(&mut self) {
        if self.remove_shown_file {
            let _ = sys::remove_file(self.folder.path().join(WRITER));
        }
    }
}

impl WriterLock {
    /// `waiting` is called once if an endless wait gets long.
    pub fn acquire(disk: &dyn Disk, folder: &StateFolder, patience: Patience, waiting: impl Fn()) -> Result<Self> {
        let started = Instant::now();
        let mut said_waiting = false;
        loop {
            // Each wait that times out leaves a thread behind, so an endless one is made in one piece.
            let time_left = USUAL_WAIT.saturating_sub(started.elapsed()).max(Duration::from_secs(1));
            let wait = if said_waiting { Duration::MAX } else { time_left };
            let mut may_clear_soon = false;
            if let Some(held) = kernel_lock(folder, wait)? {
                let owner = LockOwner::this_process();
                match show(disk, folder, &held, &owner).doing("create", folder.path().join(WRITER))? {
                    Showing::Shown => return Ok(Self { folder: folder.clone(), owner, remove_shown_file: true, held }),
                    Showing::BlockedBy(other) => may_clear_soon = other.may_clear_soon(),
                    Showing::LostRace => may_clear_soon = true,
                }
            }
            if !may_clear_soon || started.elapsed() >= USUAL_WAIT {
                if patience == Patience::Usual {
                    let hint =
                        "Wait, or run nexus inspect to see the owner and nexus recover-lock once it has stopped.";
                    return Err(Error::from(ErrorKind::Locked).hint(hint));
                }
                if !said_waiting {
                    waiting();
                    said_waiting = true;
                }
            }
            // The original's lock is a plain file, so there is nothing to wait on.
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Tells readers, through [`is_committing`], which run file is about to appear before it has been synced.
    pub fn announce_commit(&self, checksum: Digest) -> Result<()> {
        write_owner(self.held.file(), &self.owner, Some(checksum)).doing("write", self.folder.path().join(KERNEL))
    }

    /// Leaves `writer.lock` as a killed writer would, so that the next command syncs what this one could not.
    pub fn leave_shown(&mut self) {
        self.remove_shown_file = false;
    }
}

enum Showing {
    Shown,
    BlockedBy(LockFile),
    /// The original made its own `writer.lock` just before we could.
    LostRace,
}

/// Makes `writer.lock`, for the holder of the kernel lock.
fn show(disk: &dyn Disk, folder: &StateFolder, held: &flock::Held, owner: &LockOwner) -> io::Result<Showing> {
    if let Some(recovering) = LockFile::read(&folder.path().join(RECOVERY)) {
        return Ok(Showing::BlockedBy(recovering));
    }
    let shown = folder.path().join(WRITER);
    if let Some(found) = LockFile::read(&shown) {
        let kernel_file = Stamp::of(&held.file().metadata()?);
        let is_same_file = fs::symlink_metadata(&shown).is_ok_and(|file| Stamp::of(&file).same_file(&kernel_file));
        // A copy of the project has two files where there were two names for one.
        let is_ours = is_same_file || found.owner.as_ref().is_some_and(LockOwner::is_local_nexus);
        if !is_ours {
            return Ok(Showing::BlockedBy(found));
        }
        // Its owner died, perhaps between a rename and the sync that follows.
        sys::if_present(disk.sync_folder(&folder.runs()))?;
        sys::remove_file(&shown)?;
    }
    write_owner(held.file(), owner, None)?;
    let created = fs::hard_link(folder.path().join(KERNEL), &shown).or_else(|_| show_without_link(&shown, owner));
    match created {
        Ok(()) => Ok(Showing::Shown),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(Showing::LostRace),
        Err(error) => Err(error),
    }
}

/// For file systems that have no hard links.
fn show_without_link(shown: &Path, owner: &LockOwner) -> io::Result<()> {
    let written = write_owner(&fs::File::create_new(shown)?, owner, None);
    if written.is_err() {
        // The disk may be full. Left empty, the file would block everyone.
        let _ = sys::remove_file(shown);
    }
    written
}

fn write_owner(mut file: &fs::File, owner: &LockOwner, committing: Option<Digest>) -> io::Result<()> {
    #[derive(Serialize)]
    struct Content<'a> {
        #[serde(flatten)]
        owner: &'a LockOwner,
        #[serde(skip_serializing_if = "Option::is_none")]
        committing: Option<Digest>,
    }

    // The padding covers whatever was there before, so the file never needs to be truncated.
    let text = format!("{:<511}\n", compact(&Content { owner, committing }));
    file.rewind()?;
    file.write_all(text.as_bytes())
}
