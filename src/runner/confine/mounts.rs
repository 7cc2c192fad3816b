//! Confinement by mount namespaces.
//!
//! The guard enters one namespace, in which the tree is shown as [`TreeAccess`] asks. Each job then gets a
//! copy of that namespace in which all that it may not write is read-only. The guard's own stays writable.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::sched::{CloneFlags, unshare};
use procfs::FromRead;
use procfs::process::MountInfos;
use rustix::fs::{CWD, Mode, OFlags, StatVfsMountFlags};
use rustix::io::Errno;
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};
use rustix::process::{getegid, geteuid};
use rustix::thread::CapabilitySet;

use super::rules::{Rule, WriteRules};
use crate::error::in_words;
use crate::sys::{self, Layer, TreeAccess};

/// What is to be seen at a path. Sources are held open, because other mounts may cover their paths.
enum Source {
    Bind(File),
    Overlay { lower: File, upper: File, work: File },
    Empty,
}

/// The calling process must have a single thread.
pub fn enter(access: &TreeAccess) -> io::Result<()> {
    enter_own_namespace().map_err(|error| failed("creating a namespace", error))?;
    mount::mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::DOWNSTREAM)
        .map_err(|error| failed("making mounts private", error))?;
    for (target, source) in plan_mounts(access)? {
        mount_at(&target, &source).map_err(|error| failed(&format!("mounting {}", target.display()), error))?;
    }
    Ok(())
}

fn failed(what: &str, error: impl Into<io::Error>) -> io::Error {
    io::Error::other(format!("{what} failed: {}", in_words(&error.into())))
}

fn enter_own_namespace() -> io::Result<()> {
    // Root keeps its powers over other users' files only outside a user namespace.
    if unshare(CloneFlags::CLONE_NEWNS).is_ok() {
        return Ok(());
    }
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// Every mount and its target, each after those that it lies inside.
fn plan_mounts(access: &TreeAccess) -> io::Result<Vec<(PathBuf, Source)>> {
    let mut mounts = Vec::new();
    if access.bind {
        mounts.push((access.project.clone(), Source::Bind(open(&access.tree)?)));
        for layer in &access.overlays {
            mounts.push((layer.lower.clone(), open_layer(layer)?));
        }
        for path in access.visible.iter().filter(|path| path.exists()) {
            mounts.push((path.clone(), Source::Bind(open(path)?)));
        }
        for (folder, shown_at) in &access.aliases {
            mounts.push((shown_at.clone(), Source::Bind(open(folder)?)));
        }
    }
    for folder in &access.hidden {
        mounts.push((folder.clone(), Source::Empty));
    }
    mounts.push((access.tree.clone(), Source::Bind(open(&access.tree)?)));
    mounts.sort_by_key(|(target, _)| target.components().count());
    Ok(mounts)
}

fn open_layer(layer: &Layer) -> io::Result<Source> {
    // A volatile mount leaves a mark here, and the kernel refuses the folder until that is gone.
    sys::remove_tree(&layer.work.join("work"))?;
    Ok(Source::Overlay { lower: open(&layer.lower)?, upper: open(&layer.upper)?, work: open(&layer.work)? })
}

/// Opens only the name, which works for a socket too.
fn open(path: &Path) -> io::Result<File> {
    let handle = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    handle.map(File::from).map_err(|error| failed(&format!("opening {}", path.display()), error))
}

/// A path that leads to an open file. It has no comma or colon, which overlayfs would take for separators.
fn path_of(handle: &File) -> String {
    format!("/proc/self/fd/{}", handle.as_raw_fd())
}

fn mount_at(target: &Path, source: &Source) -> io::Result<()> {
    match source {
        Source::Bind(handle) => {
            create_mount_point(target, handle.metadata()?.is_dir())?;
            mount::mount_bind_recursive(path_of(handle), target)?;
        }
        Source::Overlay { lower, upper, work } => {
            create_mount_point(target, true)?;
            let [lower, upper, work] = [lower, upper, work].map(path_of);
            // Without `volatile`, leaving the namespace would sync the whole disk.
            let options = CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"))?;
            mount::mount("overlay", target, "overlay", MountFlags::empty(), &*options)?;
        }
        Source::Empty if target.is_dir() => mount::mount("tmpfs", target, "tmpfs", MountFlags::empty(), c"mode=700")?,
        Source::Empty => {}
    }
    Ok(())
}

fn create_mount_point(target: &Path, is_folder: bool) -> io::Result<()> {
    if target.exists() {
        return Ok(());
    }
    if is_folder {
        return fs::create_dir_all(target);
    }
    if let Some(parent) = target.parent() {
        fs::create_dir_all(parent)?;
    }
    File::create_new(target).map(drop)
}

/// Gives the calling thread a namespace of its own, in which only what the rules allow is writable.
pub fn restrict_this_thread(rules: &WriteRules) -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS).map_err(|error| failed("creating a namespace", error))?;
    for path in boundaries(rules) {
        match mount_on_itself(path) {
            Ok(()) | Err(Errno::NOENT) => {}
            Err(error) => return Err(failed(&format!("mounting {}", path.display()), error)),
        }
    }
    for point in writable_mount_points()? {
        if rules.allows(&point) {
            continue;
        }
        match make_read_only(&point) {
            // A mount that is covered, broken or closed to us is out of the job's reach as well.
            Ok(())
            | Err(Errno::NOENT | Errno::NOTDIR | Errno::INVAL | Errno::ACCESS | Errno::NOTCONN | Errno::STALE) => {}
            Err(error) => return Err(failed(&format!("making {} read-only", point.display()), error)),
        }
    }
    // Root keeps its capabilities in the programs that it starts, and these would lead around the mounts.
    for capability in [CapabilitySet::SYS_ADMIN, CapabilitySet::SYS_PTRACE, CapabilitySet::DAC_READ_SEARCH] {
        rustix::thread::remove_capability_from_bounding_set(capability)?;
    }
    Ok(())
}

/// A link is mounted as the link that it is, so that it cannot be replaced.
fn mount_on_itself(path: &Path) -> Result<(), Errno> {
    if !path.is_symlink() {
        return mount::mount_bind_recursive(path, path);
    }
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    let link = mount::open_tree(CWD, path, flags)?;
    mount::move_mount(&link, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
}

/// The paths that must be mounts of their own, because only a whole mount can be read-only.
fn boundaries(rules: &WriteRules) -> BTreeSet<&Path> {
    let mut boundaries = BTreeSet::new();
    for (path, rule) in rules.iter() {
        let Some(parent) = path.parent() else { continue };
        // A device is writable even on a read-only mount, and `/proc` is a mount already.
        let is_special = path == Path::new("/proc") || !(path.is_dir() || path.is_file());
        if is_special || rules.allows(parent) == (rule == Rule::Allow) {
            continue;
        }
        boundaries.insert(path);
        if rule == Rule::Deny {
            // A mount point cannot be renamed, so the denied folder cannot be moved away with one above it.
            boundaries.extend(parent.ancestors().take_while(|above| rules.allows(above)));
        }
    }
    boundaries
}

fn writable_mount_points() -> io::Result<BTreeSet<PathBuf>> {
    let mounts = MountInfos::from_file("/proc/thread-self/mountinfo").map_err(io::Error::other)?;
    let mut points = BTreeSet::new();
    for mount in mounts {
        // Touching an automounter's folder would mount it, and might wait for a server.
        if mount.mount_options.contains_key("rw") && mount.fs_type != "autofs" {
            points.insert(sys::mount_point(&mount.mount_point.to_string_lossy()));
        }
    }
    Ok(points)
}

fn make_read_only(point: &Path) -> Result<(), Errno> {
    // In a user namespace, a remount that leaves out one of these is refused.
    let locked = [
        (StatVfsMountFlags::NOSUID, MountFlags::NOSUID),
        (StatVfsMountFlags::NODEV, MountFlags::NODEV),
        (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
    ];
    let found = rustix::fs::statvfs(point)?.f_flag;
    let mut flags = MountFlags::BIND | MountFlags::RDONLY;
    for (reported, flag) in locked {
        flags.set(flag, found.contains(reported));
    }
    mount::mount_remount(point, flags, "")
}
