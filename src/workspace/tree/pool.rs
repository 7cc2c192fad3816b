//! Where a project's private trees are kept between uses: `nexus/trees/KEY/slots/` in the user's state folder.
//!
//! That is outside the project, where no tool that crawls it meets them, and outside the cache folder,
//! which workers may write and cleaners may empty.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Slot;
use crate::error::{Doing, Error, Result};
use crate::plan::Digest;
use crate::sys::{self, flock};
use crate::workspace::Workspace;
use crate::workspace::source::{below, names_in};

/// The tree of work whose records have vanished may be its only copy, so it is kept for this long.
const KEEP_ORPHANS: Duration = Duration::from_secs(30 * 24 * 3600);
/// How long the idle trees of other projects are kept, since nexus may never be run in those again.
const KEEP_OTHERS: Duration = Duration::from_secs(7 * 24 * 3600);

/// Workers and checks never share a tree.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Worker,
    Checks,
    /// In place of the project itself. Its layout may differ from that of other checks, and a change of layout is slow.
    StandIn,
}

impl Workspace {
    /// Keeps private trees in this folder, instead of the user's state folder.
    pub fn with_trees_in(self, folder: PathBuf) -> Self {
        Self { trees: Some(folder), ..self }
    }

    /// Takes the first free slot, or makes one.
    pub(super) fn take_slot(&self, role: Role) -> Result<(Slot, flock::Held)> {
        let slots = self.pools()?.join(self.pool_name()).join("slots");
        let role = match role {
            Role::Worker => "worker",
            Role::Checks => "checks",
            Role::StandIn => "stand-in",
        };
        for number in 0.. {
            let slot = Slot::new(slots.join(format!("{role}-{number}")), self.tree_name(), true);
            if let Some(lock) = slot.lock()?
                && !self.is_reserved(&slot)
            {
                return Ok((slot, lock));
            }
        }
        unreachable!("only so many slots can be in use")
    }

    /// Every folder in which this project has slots. A sandbox may have made nexus use another one than it does now.
    pub(super) fn folders_of_slots(&self) -> Vec<PathBuf> {
        let pools = self.places_for_pools().into_iter().map(|place| dunce::canonicalize(&place).unwrap_or(place));
        pools.map(|pools| pools.join(self.pool_name()).join("slots")).collect()
    }

    /// Fails, saying why, where there is no place for private trees.
    pub fn require_tree_pool(&self) -> Result<()> {
        self.pools().map(drop)
    }

    /// Deletes this project's trees that hold no work and have been idle for `idle`,
    /// and those of other projects that have been idle for a week.
    pub fn clear_idle_trees(&self, idle: Duration) {
        for pools in self.places_for_pools().iter().filter(|pools| is_ours(pools)) {
            for name in names_in(pools).unwrap_or_default() {
                let slots = pools.join(&name).join("slots");
                let is_own = name == self.pool_name();
                for slot in names_in(&slots).unwrap_or_default() {
                    let slot = Slot::new(slots.join(slot), OsString::new(), true);
                    if is_own {
                        clear_slot(&slot, idle, || self.is_reserved(&slot));
                    } else {
                        clear_slot(&slot, KEEP_OTHERS, || is_reserved_elsewhere(&slot));
                    }
                }
            }
        }
    }

    fn is_reserved(&self, slot: &Slot) -> bool {
        let Some(holder) = slot.marker().and_then(|marker| marker.holder) else { return false };
        let work = self.work(holder.attempt);
        if work.exists() { !work.is_finished() } else { slot.idle_time() < KEEP_ORPHANS }
    }

    /// Tools name things after the folder that they are run in, so a tree has the name of its original.
    pub(super) fn tree_name(&self) -> OsString {
        self.top().file_name().unwrap_or("project".as_ref()).to_owned()
    }

    fn pool_name(&self) -> String {
        Digest::of(sys::escape_os(&self.root)).hex().as_str()[..12].to_owned()
    }

    /// The folder of every project's pool.
    fn pools(&self) -> Result<PathBuf> {
        let mut failure = None;
        for place in self.places_for_pools() {
            match open_pools(&place).doing("keep private trees in", &place) {
                Ok(place) if !place.starts_with(self.top()) => return Ok(place),
                Ok(_) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let failure = failure.unwrap_or_else(|| Error::unavailable("there is no folder outside the project for them"));
        Err(failure.hint("Set XDG_STATE_HOME to a folder outside the project."))
    }

    /// The temporary folder serves where there is no home, or a sandbox closes it.
    fn places_for_pools(&self) -> Vec<PathBuf> {
        if let Some(folder) = &self.trees {
            return vec![folder.clone()];
        }
        let named = |variable: &str| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let usual =
            if cfg!(windows) { named("LOCALAPPDATA") } else { named("HOME").map(|home| home.join(".local/state")) };
        let mut places = Vec::from_iter(named("XDG_STATE_HOME").or(usual).map(|state| state.join("nexus/trees")));
        places.push(std::env::temp_dir().join(format!("nexus-trees-{}", user_id())));
        places.retain(|place| !place.starts_with(self.top()));
        places
    }
}

fn open_pools(place: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(place)?;
    if !is_ours(place) {
        return Err(io::Error::other("it belongs to another user"));
    }
    sys::set_mode(place, 0o700)?;
    // Only a write shows whether a sandbox lets us write.
    tempfile::tempfile_in(place)?;
    dunce::canonicalize(place)
}

fn clear_slot(slot: &Slot, idle: Duration, is_reserved: impl Fn() -> bool) {
    if slot.idle_time() >= idle
        && let Ok(Some(_lock)) = slot.lock()
        && !is_reserved()
    {
        let _ = slot.empty();
    }
}

/// Only its own project can tell whether the work in a slot has been collected.
fn is_reserved_elsewhere(slot: &Slot) -> bool {
    let Some(marker) = slot.marker() else { return false };
    let project_exists = below(&slot.folder, &marker.project).exists();
    marker.holder.is_some() && (project_exists || slot.idle_time() < KEEP_ORPHANS)
}

#[cfg(unix)]
fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Anyone can make a folder, or a link, of any name in the temporary folder.
#[cfg(unix)]
fn is_ours(place: &Path) -> bool {
    fs::symlink_metadata(place).is_ok_and(|found| std::os::unix::fs::MetadataExt::uid(&found) == user_id())
}

#[cfg(not(unix))]
fn user_id() -> u32 {
    0
}

/// Each user has a temporary folder of their own here.
#[cfg(not(unix))]
fn is_ours(place: &Path) -> bool {
    place.is_dir()
}
