//! The little that nexus needs from the operating system beyond `std`, under one name on every platform.

pub mod cache;
mod disk;
pub mod flock;
mod hash;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::ffi::{OsStr, OsString};
use std::fmt::Write as _;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

pub use disk::{Disk, RealDisk, TEMPORARY};
pub use hash::hash_file;
pub use platform::{
    boot_id, copy_owner, is_executable, is_opaque, is_socket_or_fifo, mark_opaque, mode, open_unblocked,
    process_exists, set_mode, symlink, sync_all_of, sync_folder,
};

use crate::ledger::Time;
use crate::plan::json;

pub fn now() -> Time {
    Time(nanoseconds(SystemTime::now()) / 1_000_000)
}

pub fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos().try_into().unwrap_or(i64::MAX))
}

pub fn hostname() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// What the file system says of a file. While it stays the same, so does the content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub device: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        platform::stamp(metadata)
    }

    /// Whether any write after `now` must give another stamp. Within one tick of the file
    /// system's clock it need not, which is git's "racy" case.
    pub fn is_settled(&self, now: Time) -> bool {
        let whole_seconds = self.changed % 1_000_000_000 == 0;
        let tick = if whole_seconds { 2000 } else { 20 };
        // Without inode numbers, two files could share a stamp.
        self.inode != 0 && self.changed / 1_000_000 + tick < now.0
    }

    pub fn to_bytes(self) -> [[u8; 8]; 5] {
        [self.inode, self.device, self.size, self.modified.cast_unsigned(), self.changed.cast_unsigned()]
            .map(u64::to_le_bytes)
    }

    pub fn from_bytes(words: [[u8; 8]; 5]) -> Self {
        let [inode, device, size, modified, changed] = words.map(u64::from_le_bytes);
        Self { inode, device, size, modified: modified.cast_signed(), changed: changed.cast_signed() }
    }

    pub fn same_file(&self, other: &Self) -> bool {
        self.inode != 0 && (self.inode, self.device) == (other.inode, other.device)
    }
}

/// The mounts that make a private view. The workspace lays them out, and the runner's guard makes them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Overlay {
    pub layers: Vec<Layer>,
    /// Seen as it really is, and not writable.
    pub read_only: PathBuf,
    /// Seen as empty.
    pub hidden: PathBuf,
}

/// Writes under `lower` go to `upper`. `work` is the kernel's scratch folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layer {
    pub lower: PathBuf,
    pub upper: PathBuf,
    pub work: PathBuf,
}

/// Opens a regular file. A FIFO or a device is refused rather than waited for.
pub fn open_regular(path: &Path, follow_links: bool) -> io::Result<(File, Metadata)> {
    regular(open_unblocked(path, follow_links)?)
}

fn regular(file: File) -> io::Result<(File, Metadata)> {
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata)) } else { Err(io::Error::other("it is not a regular file")) }
}

/// All of `source`, unless that is more than `limit` bytes.
pub fn read_limited(source: impl Read, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {limit} bytes"));
    if expected > limit {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(expected.saturating_add(1).try_into().unwrap_or(usize::MAX))?;
    let read = source.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if read as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

pub fn read_regular(path: &Path, follow_links: bool, limit: u64) -> io::Result<Vec<u8>> {
    let (file, metadata) = open_regular(path, follow_links)?;
    read_limited(file, metadata.len(), limit)
}

/// Text that reads alike however it was saved.
pub fn text_of(bytes: &[u8]) -> io::Result<String> {
    let text = json::decode(bytes).filter(|text| !text.contains('\0')).map(|text| text.replace("\r\n", "\n"));
    text.ok_or_else(|| io::Error::other("it is not UTF-8, nor UTF-16 with a byte-order mark"))
}

/// `None` where the file is not there.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// Removes a folder, even if a worker or the kernel left parts of it without permissions.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    if if_present(fs::remove_dir_all(folder)).is_ok() {
        return Ok(());
    }
    let mut locked = vec![folder.to_owned()];
    while let Some(folder) = locked.pop() {
        set_mode(&folder, 0o700)?;
        let entries = fs::read_dir(&folder)?.flatten();
        locked.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
    fs::remove_dir_all(folder)
}

/// A file name as text, without loss: a backslash, a control character or a byte that is not UTF-8 becomes `\xNN`.
pub fn escape(name: &[u8]) -> String {
    let special = |byte: &u8| *byte == b'\\' || byte.is_ascii_control();
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some(at) = rest.as_bytes().iter().position(special) {
            let _ = write!(text, "{}\\x{:02x}", &rest[..at], rest.as_bytes()[at]);
            rest = &rest[at + 1..];
        }
        text.push_str(rest);
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

pub fn escape_os(name: impl AsRef<OsStr>) -> String {
    escape(name.as_ref().as_encoded_bytes())
}

pub fn unescape(text: &str) -> OsString {
    let mut pieces = text.split("\\x");
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for (code, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(code, 16));
        bytes.extend(rest.as_bytes());
    }
    platform::os_string(bytes)
}

/// A relative path, escaped, with `/` between its parts.
pub fn portable(path: &Path) -> String {
    path.iter().map(escape_os).collect::<Vec<_>>().join("/")
}

/// `folder/name` for portable paths, where the empty folder is the project.
pub fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { [folder, "/", name].concat() }
}

/// The folder that holds a portable path, where the empty folder is the project.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
