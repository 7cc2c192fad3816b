//! The little that nexus needs from the operating system beyond `std`, under one name on every platform.

mod access;
pub mod cache;
mod disk;
pub mod flock;
mod hash;
mod names;
mod parallel;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
mod programs;
mod read;
mod stamp;
mod swap;
mod user;
pub mod variables;
mod watcher;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

pub use access::{Confinement, TreeAccess};
pub use disk::{Disk, RealDisk, TEMPORARY};
pub use hash::hash_file;
pub use names::{child, escape, escape_os, mount_point, parent, portable, unescape};
pub use parallel::map_in_parallel;
pub use platform::{
    boot_id, copy_owner, is_executable, is_opaque, is_socket_or_fifo, mode, open_unblocked, process_exists,
    remove_file, rename, set_mode, symlink, sync_all_of, sync_file, sync_folder,
};
pub use programs::{comes_with_git, command, find_callers_program, find_program, quoted, split_words};
use read::regular;
pub use read::{if_present, is_work_tree, open_regular, read_limited, read_regular, text_of, work_tree_around};
pub use stamp::Stamp;
pub use swap::{SET_ASIDE, set_modified};
pub use user::{avoid_user_database_modules, home_dir, registered_home};
pub use watcher::{Alarm, Watcher};

use crate::ledger::Time;

pub fn now() -> Time {
    Time(nanoseconds(SystemTime::now()) / 1_000_000)
}

/// The nanoseconds since 1970, or 0 for an earlier time.
pub fn nanoseconds(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    i64::try_from(since.as_nanos()).unwrap_or(i64::MAX)
}

/// Whether the path ends in a separator, which the methods of `Path` overlook.
pub fn is_spelt_as_folder(path: &Path) -> bool {
    path.to_string_lossy().ends_with(std::path::is_separator)
}

pub fn hostname() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// Writes under `lower` go to `upper`. `work` is the kernel's scratch folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    pub lower: PathBuf,
    pub upper: PathBuf,
    pub work: PathBuf,
}

/// Removes a folder, even if a worker or the kernel left parts of it without permissions.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    if if_present(fs::remove_dir_all(folder)).is_ok() {
        return Ok(());
    }
    let mut to_unlock = vec![folder.to_owned()];
    while let Some(locked) = to_unlock.pop() {
        set_mode(&locked, 0o700)?;
        for entry in fs::read_dir(&locked)?.flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                to_unlock.push(entry.path());
            } else {
                if_present(remove_file(entry.path()))?;
            }
        }
    }
    fs::remove_dir_all(folder)
}

/// A moment as the user's clock shows it. The date is left out if it is today.
pub fn local_time(time: Time) -> String {
    let now = jiff::ZonedDateTime::now();
    let instant = jiff::Timestamp::from_millisecond(time.0).unwrap_or(jiff::Timestamp::MAX);
    let local = instant.to_zoned_datetime(now.time_zone().clone());
    local.strftime(if local.date() == now.date() { "%H:%M:%S %Z" } else { "%a %F %H:%M %Z" }).to_string()
}
