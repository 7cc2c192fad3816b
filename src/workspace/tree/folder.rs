//! Looking at the files in a tree's folders with as few system calls as possible.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::Path;

use crate::sys::{Stamp, cache};

/// A folder that is held open, so that the system need not walk its path again for each file.
#[cfg(unix)]
pub struct OpenFolder(fs::File);

#[cfg(unix)]
impl OpenFolder {
    pub fn at(place: &Path) -> io::Result<Self> {
        // Opening anything else could wait for ever, as it would for a FIFO.
        let flags = rustix::fs::OFlags::DIRECTORY | rustix::fs::OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(place, flags, rustix::fs::Mode::empty())?.into()))
    }

    pub fn stamp(&self) -> io::Result<Stamp> {
        Ok(Stamp::of(&self.0.metadata()?))
    }

    /// The stamp of an entry, and whether it is a folder. `name` is portable. A link is not followed.
    // The types of the fields differ between systems.
    #[allow(clippy::unnecessary_cast)]
    pub fn entry(&self, name: &str) -> io::Result<(Stamp, bool)> {
        use rustix::fs::{AtFlags, FileType, statat};
        let found = if name.contains('\\') {
            statat(&self.0, crate::sys::unescape(name), AtFlags::SYMLINK_NOFOLLOW)?
        } else {
            statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?
        };
        let nanoseconds = |seconds: i64, part: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(part);
        let stamp = Stamp {
            inode: found.st_ino as u64,
            device: found.st_dev as u64,
            size: found.st_size as u64,
            modified: nanoseconds(found.st_mtime as i64, found.st_mtime_nsec as i64),
            changed: nanoseconds(found.st_ctime as i64, found.st_ctime_nsec as i64),
        };
        Ok((stamp, FileType::from_raw_mode(found.st_mode).is_dir()))
    }
}

/// Here a file's stamp comes with the folder's listing, and asking for it by name would mean opening the file.
#[cfg(not(unix))]
pub struct OpenFolder {
    stamp: Stamp,
    files: std::collections::HashMap<String, (Stamp, bool)>,
}

#[cfg(not(unix))]
impl OpenFolder {
    pub fn at(place: &Path) -> io::Result<Self> {
        let stamp = Stamp::of(&fs::metadata(place)?);
        let mut files = std::collections::HashMap::new();
        for entry in fs::read_dir(place)? {
            let entry = entry?;
            if let Ok(found) = entry.metadata() {
                files.insert(crate::sys::escape_os(entry.file_name()), (Stamp::of(&found), found.is_dir()));
            }
        }
        Ok(Self { stamp, files })
    }

    pub fn stamp(&self) -> io::Result<Stamp> {
        Ok(self.stamp)
    }

    pub fn entry(&self, name: &str) -> io::Result<(Stamp, bool)> {
        self.files.get(name).copied().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

/// How many entries a folder has for as long as it keeps a settled stamp.
///
/// If that many of the wanted entries are found in it, it has no others, and need not be listed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct EntryCount {
    pub folder: Stamp,
    pub entries: u64,
}

impl EntryCount {
    /// The file is a cache: without it, folders are listed again.
    pub fn load(file: &Path) -> HashSet<Self> {
        let bytes = cache::read(file);
        let (words, _) = bytes.as_chunks::<8>();
        let (records, _) = words.as_chunks::<6>();
        let decode = |&[entries, stamp @ ..]: &[[u8; 8]; 6]| Self {
            folder: Stamp::from_bytes(stamp),
            entries: u64::from_le_bytes(entries),
        };
        records.iter().map(decode).collect()
    }

    pub fn save(file: &Path, counts: &HashSet<Self>) {
        let mut bytes = Vec::new();
        for count in counts {
            bytes.extend(count.entries.to_le_bytes());
            bytes.extend(count.folder.to_bytes().as_flattened());
        }
        cache::write(file, bytes);
    }
}
