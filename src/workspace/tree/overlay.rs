//! Showing large ignored folders through overlayfs, so that they need not be copied.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::Slot;
use crate::error::{Doing, Result};
use crate::sys::{self, Layer, Stamp};
use crate::workspace::source::{OPEN_FOLDER, below, is_folder, permissions};

/// A smaller folder is copied. A copy is frozen, and unlike a mount point it can be deleted and renamed.
const MANY_ENTRIES: usize = 500;
const MANY_BYTES: u64 = 16 << 20;

/// Decides which of the project's ignored folders get an overlay.
pub(super) struct Candidates<'a> {
    top: &'a Path,
    /// overlayfs shows no mount below its lower folder.
    inner_mounts: Vec<PathBuf>,
}

impl<'a> Candidates<'a> {
    pub fn new(top: &'a Path, will_be_asked: bool) -> Self {
        let mut inner_mounts = if will_be_asked { mount_points() } else { Vec::new() };
        inner_mounts.retain(|point| point.starts_with(top));
        Self { top, inner_mounts }
    }

    pub fn accepts(&self, folder: &str) -> bool {
        let place = below(self.top, folder);
        let has_mount = self.inner_mounts.iter().any(|point| point.starts_with(&place) && *point != place);
        !has_mount && fs::metadata(&place).is_ok_and(|found| can_copy_up(&found)) && is_large(&place)
    }
}

fn is_large(folder: &Path) -> bool {
    let mut entries = 0;
    let mut bytes = 0;
    any_below(folder, |metadata| {
        entries += 1;
        bytes += metadata.len();
        entries > MANY_ENTRIES || bytes > MANY_BYTES
    })
}

/// Whether anything in the folder was written, added or removed after `time`, in nanoseconds.
pub(super) fn changed_since(folder: &Path, time: i64) -> bool {
    let is_newer = |metadata: &Metadata| Stamp::of(metadata).modified > time && Stamp::of(metadata).changed > time;
    fs::metadata(folder).is_ok_and(|found| is_newer(&found)) || any_below(folder, is_newer)
}

fn any_below(folder: &Path, mut test: impl FnMut(&Metadata) -> bool) -> bool {
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            if test(&metadata) {
                return true;
            }
            if metadata.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    false
}

/// Makes an empty upper layer for each folder, so that nothing built in the tree's last use is seen.
pub(super) fn layers(top: &Path, slot: &Slot, folders: &[String]) -> Result<Vec<Layer>> {
    let root = slot.layers();
    sys::remove_tree(&root).doing("remove", &root)?;
    let mut layers = Vec::new();
    // A change may have replaced the folder above one with a file.
    for folder in folders.iter().filter(|folder| is_folder(&below(&slot.top(), folder))) {
        let upper = slot.upper_layer(folder);
        let layer = Layer { lower: below(top, folder), work: upper.with_extension("work"), upper };
        let mode = fs::metadata(&layer.lower).map_or(0o755, |found| permissions(&found));
        fs::create_dir_all(&layer.work).doing("create", &layer.work)?;
        fs::create_dir(&layer.upper).doing("create", &layer.upper)?;
        sys::set_mode(&layer.upper, mode | OPEN_FOLDER).doing("create", &layer.upper)?;
        layers.push(layer);
    }
    Ok(layers)
}

fn mount_points() -> Vec<PathBuf> {
    let mounts = fs::read("/proc/self/mountinfo").unwrap_or_default();
    let mut points = Vec::new();
    for line in String::from_utf8_lossy(&mounts).lines() {
        points.push(sys::mount_point(line.split(' ').nth(4).unwrap_or_default()));
    }
    points
}

/// A user namespace knows one user and one group, and overlayfs cannot write to anyone else's files in it.
#[cfg(unix)]
fn can_copy_up(folder: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    let user = rustix::process::geteuid();
    user.is_root() || (folder.uid() == user.as_raw() && folder.gid() == rustix::process::getegid().as_raw())
}

#[cfg(not(unix))]
fn can_copy_up(_: &Metadata) -> bool {
    false
}
