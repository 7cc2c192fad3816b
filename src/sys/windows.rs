//! The Windows side of [`super`]. `unix.rs` has the same functions, and says what they are for.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Stamp;

/// How long another program may keep a file from being renamed or removed.
const PATIENCE: Duration = Duration::from_secs(5);
const ERROR_ACCESS_DENIED: i32 = 5;
const ERROR_SHARING_VIOLATION: i32 = 32;

/// `std` gives no file id or change time here, so no stamp is ever settled and nothing is cached.
pub fn stamp(metadata: &Metadata) -> Stamp {
    let modified = metadata.modified().map_or(0, super::nanoseconds);
    Stamp { inode: 0, device: 0, size: metadata.len(), modified, changed: modified }
}

pub fn mode(metadata: &Metadata) -> u32 {
    // On a folder the read-only attribute forbids nothing: Explorer sets it on those that have an icon.
    if metadata.is_dir() {
        return 0o755;
    }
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

/// A link must say whether it leads to a folder. Few users may make links, but anyone may make a junction, which
/// is what npm and pnpm put in `node_modules`.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    let link = link.as_ref();
    // A target with forward slashes, as git stores it, would lead nowhere.
    let target = PathBuf::from_iter(target.as_ref().components());
    let place = link.parent().unwrap_or(link).join(&target);
    if !place.is_dir() {
        return symlink_file(target, link);
    }
    symlink_dir(target, link).or_else(|_| junction::create(place, link))
}

pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    when_free(|| fs::rename(&from, &to))
}

/// As on Unix, this also removes a read-only file, or a link to a folder.
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    let found = fs::symlink_metadata(path)?;
    if found.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if found.file_type().is_symlink_dir() {
        return when_free(|| fs::remove_dir(path));
    }
    if found.is_symlink() || !found.permissions().readonly() {
        return when_free(|| fs::remove_file(path));
    }
    // The file may have another name, under which it must stay read-only.
    let file = open_attributes(path)?;
    set_mode(path, 0o644)?;
    let removed = when_free(|| fs::remove_file(path));
    let _ = file.set_permissions(found.permissions());
    removed
}

/// Opens a file to set its times or permissions, even if it is read-only.
pub fn open_attributes(path: &Path) -> io::Result<File> {
    const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
    File::options().access_mode(FILE_WRITE_ATTRIBUTES).open(path)
}

/// A file that is open often cannot be renamed, replaced or removed, and virus scanners open every new one.
/// Windows has no way to wait for that to end, and its error may be the same as for a lack of permission.
fn when_free(operation: impl Fn() -> io::Result<()>) -> io::Result<()> {
    let began = Instant::now();
    loop {
        let result = operation();
        let code = result.as_ref().err().and_then(io::Error::raw_os_error);
        if !matches!(code, Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)) || began.elapsed() > PATIENCE {
            return result;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn sync_file(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// NTFS journals renames, and `std` cannot open a folder to flush it.
pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn sync_all_of(paths: &[PathBuf], _: &Path) -> io::Result<()> {
    for path in paths {
        // Only a file needs a flush, for which it must be opened to write, and so be writable for a moment.
        let Some(found) = fs::symlink_metadata(path).ok().filter(Metadata::is_file) else { continue };
        let is_read_only = found.permissions().readonly();
        if is_read_only {
            set_mode(path, 0o644)?;
        }
        let opened = File::options().write(true).open(path);
        if is_read_only {
            fs::set_permissions(path, found.permissions())?;
        }
        // One that another program has to itself cannot be flushed by us.
        if let Ok(file) = opened {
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
