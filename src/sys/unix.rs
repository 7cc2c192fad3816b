//! The Unix side of [`super`]. `windows.rs` has the same functions.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
pub use std::fs::{remove_file, rename};
use std::io;
use std::os::unix::ffi::OsStringExt;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::Pid;

use super::Stamp;

pub fn stamp(metadata: &Metadata) -> Stamp {
    let nanoseconds = |seconds: i64, part: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(part);
    Stamp {
        inode: metadata.ino(),
        device: metadata.dev(),
        size: metadata.len(),
        modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
        changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
    }
}

/// The permission bits.
pub fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Tests the owner's execute bit, which is the one that git keeps.
pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

pub fn is_socket_or_fifo(metadata: &Metadata) -> bool {
    metadata.file_type().is_socket() || metadata.file_type().is_fifo()
}

/// Opens for reading without waiting for the other end of a FIFO.
pub fn open_unblocked(path: &Path, follow_links: bool) -> io::Result<File> {
    open(path, OFlags::RDONLY, follow_links)
}

/// Opens for reading and writing, never through a link.
pub fn open_or_create(path: &Path) -> io::Result<File> {
    open(path, OFlags::RDWR | OFlags::CREATE, false)
}

/// Opens a file to set its times or permissions, even if it is read-only.
pub fn open_attributes(path: &Path) -> io::Result<File> {
    File::open(path)
}

fn open(path: &Path, access: OFlags, follow_links: bool) -> io::Result<File> {
    let mut flags = access | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    flags.set(OFlags::NOFOLLOW, !follow_links);
    match rustix::fs::open(path, flags, Mode::from_raw_mode(0o666)) {
        Err(Errno::LOOP) if !follow_links => Err(io::Error::other("it is a symbolic link")),
        opened => Ok(opened?.into()),
    }
}

pub fn sync_file(file: &File) -> io::Result<()> {
    sync_or_fall_back(file, File::sync_all)
}

/// On macOS `sync_all` asks for `F_FULLFSYNC`, which SMB and other file systems refuse. They do have `fsync`.
fn sync_or_fall_back(file: &File, sync_fully: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    match sync_fully(file) {
        Err(error) if is_unsupported(&error) => Ok(rustix::fs::fsync(file)?),
        synced => synced,
    }
}

/// Any other failure to sync may have lost the data, and a second try would hide that.
fn is_unsupported(error: &io::Error) -> bool {
    let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY, Errno::INVAL];
    Errno::from_io_error(error).is_some_and(|errno| refusals.contains(&errno))
}

pub fn sync_folder(folder: &Path) -> io::Result<()> {
    match sync_file(&open_unblocked(folder, true)?) {
        // Some network and shared-folder file systems have no such operation.
        Err(error) if is_unsupported(&error) => Ok(()),
        synced => synced,
    }
}

/// Makes files and folders durable. They must all lie on the same file system as the folder `near`.
pub fn sync_all_of(paths: &[PathBuf], near: &Path) -> io::Result<()> {
    // One flush of the whole file system is cheaper than thousands of small ones.
    #[cfg(target_os = "linux")]
    if paths.len() > 64 {
        return Ok(rustix::fs::syncfs(File::open(near)?)?);
    }
    for path in paths {
        // What cannot be opened is a link or is gone, and the caller has listed its folder too.
        if let Ok(file) = open_unblocked(path, false) {
            sync_file(&file)?;
        }
    }
    sync_folder(near)
}

pub fn process_exists(pid: u32) -> bool {
    let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return false };
    rustix::process::getpgid(Some(pid)) != Err(Errno::SRCH)
}

/// An id that changes with every reboot. Only Linux has one.
pub fn boot_id() -> Option<String> {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    // Every attempt stores this, so it is cut to its first 48 bits, which are enough to tell two boots apart.
    id.get(..13).map(str::to_owned)
}

pub fn os_string(bytes: Vec<u8>) -> OsString {
    OsString::from_vec(bytes)
}

/// Gives `to` the owner of another file. This matters only to root, who would otherwise leave files
/// that their user cannot edit.
pub fn copy_owner(from: &Metadata, to: &Path) {
    if rustix::process::geteuid().is_root() && from.uid() != 0 {
        let _ = std::os::unix::fs::lchown(to, Some(from.uid()), Some(from.gid()));
    }
}

/// The attribute by which a folder in the upper layer of an overlay hides the lower folder of the same name.
const OPAQUE: &str = "user.overlay.opaque";

pub fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::getxattr(folder, OPAQUE, &mut value).is_ok() && value == *b"y"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_sync_that_is_refused_gives_way_to_fsync_and_one_that_fails_does_not() {
        let after = |file: &File, errno: Errno| sync_or_fall_back(file, |_| Err(errno.into()));
        let file = tempfile::tempfile().unwrap();
        for refusal in [Errno::NOTSUP, Errno::NOTTY, Errno::INVAL] {
            after(&file, refusal).unwrap();
        }
        assert_eq!(Errno::from_io_error(&after(&file, Errno::IO).unwrap_err()), Some(Errno::IO));

        // A pipe cannot be synced at all, which shows that `fsync` is really called.
        let pipe = File::from(std::os::fd::OwnedFd::from(io::pipe().unwrap().1));
        assert!(after(&pipe, Errno::NOTTY).is_err());
    }
}
