//! Entering a private view: a mount namespace with overlayfs over the project.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::sched::{CloneFlags, unshare};
use rustix::fs::StatVfsMountFlags as Found;
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{getegid, geteuid};

use crate::error::in_words;
use crate::sys::{Layer, Overlay};

/// The calling process must have a single thread.
pub fn enter(view: &Overlay) -> io::Result<()> {
    step("creating a namespace", own_namespace(view))?;
    step(
        "making mounts private",
        mount::mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::DOWNSTREAM),
    )?;
    // Handles keep commas and colons out of the options, and still reach what the mounts will cover.
    let read_only = File::open(&view.read_only)?;
    let layers = view
        .layers
        .iter()
        .map(|layer| Ok([File::open(&layer.lower)?, File::open(&layer.upper)?, File::open(&layer.work)?]));
    for (layer, handles) in view.layers.iter().zip(layers.collect::<io::Result<Vec<_>>>()?) {
        let [lower, upper, work] = handles.each_ref().map(|handle| path_of(handle).display().to_string());
        // Without `volatile`, leaving the view would sync the whole disk. What is kept is synced later.
        let options = CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"))?;
        step("mounting overlayfs", mount::mount("overlay", &layer.lower, "overlay", MountFlags::empty(), &*options))?;
        // Held until this process ends, it shows that the view is in use even if the ledger has been deleted.
        let [.., work] = handles;
        fs2::FileExt::lock_exclusive(&work)?;
        std::mem::forget(work);
    }
    step("binding the state folder", bind_read_only(&path_of(&read_only), &view.read_only))?;
    step("hiding the private copies", mount::mount("tmpfs", &view.hidden, "tmpfs", MountFlags::RDONLY, None))
}

fn step<E: Into<io::Error>>(what: &str, result: Result<(), E>) -> io::Result<()> {
    result.map_err(|error| io::Error::other(format!("{what} failed: {}", in_words(&error.into()))))
}

fn own_namespace(view: &Overlay) -> io::Result<()> {
    // Root keeps its powers over other users' files only outside a user namespace.
    if unshare(CloneFlags::CLONE_NEWNS).is_ok() {
        return Ok(());
    }
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // A user namespace knows one user and one group, and overlayfs cannot copy up anyone else's files.
    for Layer { lower, .. } in &view.layers {
        if fs::metadata(lower).is_ok_and(|found| (found.uid(), found.gid()) != (user, group)) {
            return Err(io::Error::other(format!("another user or group owns {}", lower.display())));
        }
    }
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn bind_read_only(source: &Path, target: &Path) -> io::Result<()> {
    mount::mount_bind(source, target)?;
    // In a user namespace, a remount that leaves out one of these is refused.
    let found = rustix::fs::statvfs(target)?.f_flag;
    let locked =
        [(Found::NOSUID, MountFlags::NOSUID), (Found::NODEV, MountFlags::NODEV), (Found::NOEXEC, MountFlags::NOEXEC)];
    let kept: MountFlags = locked.into_iter().filter(|(flag, _)| found.contains(*flag)).map(|(_, flag)| flag).collect();
    Ok(mount::mount_remount(target, MountFlags::BIND | MountFlags::RDONLY | kept, "")?)
}

pub fn path_of(handle: &File) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}
