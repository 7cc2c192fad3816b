//! The only way that durable files reach the disk. Tests put a failing disk in its place.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::error::{Doing, Result};
use crate::sys;

pub trait Disk: Send + Sync {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        // Creating it anew never writes through a link that something left at the name.
        let create = || File::create_new(path);
        let mut file = create().or_else(|error| fs::remove_file(path).map_err(|_| error).and_then(|()| create()))?;
        file.write_all(bytes).map(|()| file)
    }

    fn sync_file(&self, _path: &Path, file: &File) -> io::Result<()> {
        file.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        sys::remove_tree(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        sys::sync_folder(path)
    }
}

pub struct RealDisk;

impl Disk for RealDisk {}

impl dyn Disk {
    /// Gives `path` these bytes or leaves it as it was, through a flushed temporary file and a rename.
    /// The change survives a power cut once the folder is synced, if the disk honours its flushes.
    /// Only the holder of the writer lock calls this, so one temporary name serves and none pile up.
    pub fn place(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let temporary = path.with_file_name(".incoming");
        let written = self.write(&temporary, bytes).and_then(|file| self.sync_file(&temporary, &file));
        let placed = written.and_then(|()| self.rename(&temporary, path));
        if placed.is_err() {
            let _ = self.remove_file(&temporary);
        }
        placed.doing("write", path)
    }

    /// [`place`](Self::place), durably.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.place(path, bytes)?;
        self.sync_parent(path)
    }

    pub fn sync_parent(&self, path: &Path) -> Result<()> {
        path.parent().map_or(Ok(()), |folder| self.sync_folder(folder).doing("sync", folder))
    }

    /// Creates the folder if it is missing. It is durable once its parent is synced.
    pub fn ensure_folder(&self, path: &Path) -> Result<()> {
        if path.is_dir() {
            return Ok(());
        }
        self.create_folder(path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) }).doing("create", path)
    }
}
