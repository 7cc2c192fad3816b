//! The Windows side of [`super`]. `unix.rs` has the same functions, and says what they are for.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
pub use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};

use super::Stamp;

/// `std` gives no file id or change time here, so no stamp is ever settled and nothing is cached.
pub fn stamp(metadata: &Metadata) -> Stamp {
    let modified = metadata.modified().map_or(0, super::nanoseconds);
    Stamp { inode: 0, device: 0, size: metadata.len(), modified, changed: modified }
}

pub fn mode(metadata: &Metadata) -> u32 {
    if metadata.permissions().readonly() { 0o444 } else { 0o644 }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = fs::metadata(path)?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

pub fn is_executable(_: &Metadata) -> bool {
    false
}

pub fn is_socket_or_fifo(_: &Metadata) -> bool {
    false
}

pub fn open_unblocked(path: &Path, follow_links: bool) -> io::Result<File> {
    if !follow_links {
        refuse_link(path)?;
    }
    File::open(path)
}

pub fn open_or_create(path: &Path) -> io::Result<File> {
    refuse_link(path)?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

fn refuse_link(path: &Path) -> io::Result<()> {
    if path.is_symlink() { Err(io::Error::other("it is a symbolic link")) } else { Ok(()) }
}

/// NTFS journals renames, and `std` cannot open a folder to flush it.
pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn sync_all_of(paths: &[PathBuf], _: &Path) -> io::Result<()> {
    for path in paths {
        // A folder cannot be opened, and needs no flush.
        if let Ok(file) = File::options().write(true).open(path) {
            file.sync_all()?;
        }
    }
    Ok(())
}

/// `std` cannot ask this here, so the operator's word that a process has ended is believed.
pub fn process_exists(_: u32) -> bool {
    false
}

pub fn boot_id() -> Option<String> {
    None
}

pub fn os_string(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

pub fn copy_owner(_: &Metadata, _: &Path) {}

pub fn is_opaque(_: &Path) -> bool {
    false
}
