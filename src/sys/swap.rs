//! Renames that destroy nothing, and setting a file's time.

use std::fs;
use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

/// Where no single call exchanges two files, the second has the first one's name with this ending for a moment.
pub const SET_ASIDE: &str = ".aside";

/// Gives each of two files the other's name.
pub fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    if let Some(result) = rename_atomically(first, second, Rename::Exchange) {
        return result;
    }
    let mut aside = first.as_os_str().to_owned();
    aside.push(SET_ASIDE);
    super::rename(second, &aside)?;
    rename_to_new(first, second)?;
    super::rename(&aside, first)
}

/// Renames a file, but fails with `AlreadyExists` rather than replace one.
pub fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    if let Some(result) = rename_atomically(from, to, Rename::ToNew) {
        return result;
    }
    match fs::hard_link(from, to) {
        Ok(()) => super::remove_file(from),
        Err(_) if fs::symlink_metadata(to).is_ok() => Err(io::ErrorKind::AlreadyExists.into()),
        // This file system has no hard links either.
        Err(_) => super::rename(from, to),
    }
}

enum Rename {
    Exchange,
    ToNew,
}

/// `None` where the system or the file system has no such call.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn rename_atomically(from: &Path, to: &Path, how: Rename) -> Option<io::Result<()>> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;
    let flags = match how {
        Rename::Exchange => RenameFlags::EXCHANGE,
        Rename::ToNew => RenameFlags::NOREPLACE,
    };
    match renameat_with(CWD, from, CWD, to, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => None,
        result => Some(result.map_err(Into::into)),
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn rename_atomically(_: &Path, _: &Path, _: Rename) -> Option<io::Result<()>> {
    None
}

/// `modified` is in nanoseconds. The file may be read-only.
pub fn set_modified(path: &Path, modified: i64) -> io::Result<()> {
    let time = UNIX_EPOCH + Duration::from_nanos(modified.max(0).cast_unsigned());
    super::platform::open_attributes(path)?.set_modified(time)
}
