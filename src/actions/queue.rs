//! The queue of private work that is being checked, shared by every nexus process in the project.
//!
//! [`Ticket`] has its rules. It lives in files and kernel locks, not in the ledger, because a place in it means
//! nothing once its process has died. Each ticket has these files:
//!
//! - `ID.lock` is locked by its owner for as long as the ticket exists.
//! - `ID.json` has the ticket and its merged change.
//! - `ID.published` or `ID.dropped` says what has become of it. A ticket whose lock is free without either was dropped.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::project::Project;
use crate::error::{Doing, Error, Result};
use crate::ledger::{Fate, Ticket};
use crate::plan::json::compact;
use crate::plan::{Digest, TaskId};
use crate::runner::Lease;
use crate::sys::{self, flock};
use crate::workspace::Change;

const PUBLISHED: &str = "published";
const DROPPED: &str = "dropped";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub ticket: Ticket,
    pub task: TaskId,
    pub change: Change,
    /// The plan's setup may still add a lock file to the change, so nothing can be merged with it yet.
    pub provisional: bool,
}

#[derive(Clone)]
struct Folder(PathBuf);

impl Folder {
    fn file(&self, id: Uuid, extension: &str) -> PathBuf {
        self.0.join(format!("{id}.{extension}"))
    }

    fn is_held(&self, id: Uuid) -> bool {
        flock::is_held(&self.file(id, "lock")).unwrap_or(false)
    }

    fn fate(&self, id: Uuid) -> Fate {
        // The lock is looked at first, because an owner writes its word before it lets go.
        let is_held = self.is_held(id);
        if self.file(id, PUBLISHED).exists() {
            Fate::Published
        } else if !is_held || self.file(id, DROPPED).exists() {
            Fate::Dropped
        } else {
            Fate::Pending
        }
    }

    fn read(&self, id: Uuid) -> Result<Option<Entry>> {
        let file = self.file(id, "json");
        let Some(bytes) = sys::if_present(fs::read(&file)).doing("read", &file)? else { return Ok(None) };
        serde_json::from_slice(&bytes).map(Some).map_err(std::io::Error::from).doing("read", &file)
    }

    fn write(&self, entry: &Entry) -> Result<()> {
        let partial = self.file(entry.ticket.id, "partial");
        let file = self.file(entry.ticket.id, "json");
        fs::write(&partial, compact(entry)).and_then(|()| sys::rename(&partial, &file)).doing("write", &file)
    }
}

/// The queue, which nobody else can join while this exists.
pub(super) struct Queue {
    folder: Folder,
    entries: Vec<Entry>,
    _lock: flock::Held,
}

impl Queue {
    pub fn lock(project: &Project) -> Result<Self> {
        let folder = Folder(project.live_folder(".queue")?);
        let file = folder.0.join("lock");
        let lock = flock::acquire(&file, Duration::MAX).doing("lock", &file)?;
        let lock = lock.ok_or_else(|| Error::unavailable("The queue could not be locked."))?;

        let mut files = Vec::new();
        for found in fs::read_dir(&folder.0).doing("list", &folder.0)?.flatten() {
            let id = found.path().file_stem().and_then(|stem| stem.to_str()?.parse::<Uuid>().ok());
            files.extend(id.map(|id| (id, found.path())));
        }
        let mut entries = Vec::new();
        for id in BTreeSet::from_iter(files.iter().map(|(id, _)| *id)) {
            if folder.is_held(id) {
                entries.extend(folder.read(id)?);
            }
        }
        // What has become of a ticket is kept for as long as another stands behind it.
        let tickets = entries.iter().map(|entry| &entry.ticket);
        let needed: HashSet<_> = tickets.flat_map(|ticket| ticket.ahead.iter().chain([&ticket.id])).collect();
        for (_, file) in files.iter().filter(|(id, _)| !needed.contains(id)) {
            let _ = fs::remove_file(file);
        }
        Ok(Self { folder, entries, _lock: lock })
    }

    /// The ticket that work would get now, and the entries that are ahead of it.
    pub fn next_ticket(&self, checks: Digest, paths: BTreeSet<String>) -> (Ticket, Vec<Entry>) {
        let tickets: Vec<_> = self.entries.iter().map(|entry| entry.ticket.clone()).collect();
        let ticket = Ticket::join(Uuid::new_v4(), checks, paths, &tickets, |id| self.folder.fate(id));
        let entry = |id: &Uuid| self.entries.iter().find(|entry| entry.ticket.id == *id).cloned();
        let ahead = ticket.ahead.iter().filter_map(entry).collect();
        (ticket, ahead)
    }

    pub fn join(self, entry: Entry, ahead: &[Entry]) -> Result<QueuePlace> {
        let file = self.folder.file(entry.ticket.id, "lock");
        let lock = flock::acquire(&file, Duration::MAX).doing("lock", &file)?;
        self.folder.write(&entry)?;
        let ahead = ahead.iter().map(|other| (other.ticket.id, other.task.clone())).collect();
        Ok(QueuePlace { folder: self.folder, entry, ahead, _lock: lock })
    }

    /// Lets others join, and waits until `other` has left the queue or, if it is provisional, no longer is.
    pub fn wait_for(self, project: &Project, other: &Entry) -> Result<()> {
        let Self { folder, _lock: lock, .. } = self;
        drop(lock);
        let id = other.ticket.id;
        let is_settled = || other.provisional && !matches!(folder.read(id), Ok(Some(Entry { provisional: true, .. })));
        project.wait_until(|| folder.fate(id) != Fate::Pending || is_settled())
    }
}

/// A place in the queue. Giving it up without [`Self::mark_published`] sends those behind it to be checked again.
pub(super) struct QueuePlace {
    folder: Folder,
    entry: Entry,
    ahead: Vec<(Uuid, TaskId)>,
    _lock: Option<flock::Held>,
}

impl QueuePlace {
    /// Gives the change its final form.
    pub fn settle(&mut self, change: &Change) -> Result<()> {
        if !self.entry.provisional {
            return Ok(());
        }
        self.entry.change = change.clone();
        self.entry.provisional = false;
        self.folder.write(&self.entry)
    }

    /// Waits for the work ahead. If any of it is not published, this says why the checks' result does not count.
    pub fn wait_for_turn(&self, project: &Project, lease: &Lease) -> Option<String> {
        let outlook = || self.entry.ticket.outlook(|id| self.folder.fate(id));
        if let Err(interrupted) = project.wait_until(|| outlook() != Fate::Pending || lease.is_cancelled()) {
            return Some(interrupted.to_string());
        }
        if lease.is_cancelled() {
            return Some("It was cancelled while it waited for the work ahead of it.".to_owned());
        }
        let (_, task) = self.ahead.iter().find(|(id, _)| self.folder.fate(*id) == Fate::Dropped)?;
        Some(format!("It was checked on top of task {task}, whose work then did not reach the project."))
    }

    /// Tells those behind it at once that this work will not be published.
    pub fn mark_dropped(&self) {
        self.mark(DROPPED);
    }

    pub fn mark_published(&self) {
        self.mark(PUBLISHED);
    }

    /// If the word cannot be written, the ticket counts as dropped when it ends, which is always safe.
    fn mark(&self, word: &str) {
        let _ = fs::write(self.folder.file(self.entry.ticket.id, word), "");
    }
}

impl Drop for QueuePlace {
    fn drop(&mut self) {
        // This is the one large file. Whoever joins next clears the others away.
        let _ = fs::remove_file(self.folder.file(self.entry.ticket.id, "json"));
    }
}
