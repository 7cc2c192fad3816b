//! The only way that durable files reach the disk. Tests put a failing disk in its place.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use uuid::Uuid;

use crate::error::{Doing, Result};
use crate::sys;

/// How the name of a file that is still being written begins.
pub const TEMPORARY: &str = ".incoming";

/// The single operations. Callers use [`place`](#method.place) and its companions, which put them in order.
pub trait Disk: Send + Sync {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        // Creating it anew never writes through a link that something left at the name.
        let mut file = match File::create_new(path) {
            Err(_) if sys::remove_file(path).is_ok() => File::create_new(path)?,
            created => created?,
        };
        file.write_all(bytes)?;
        Ok(file)
    }

    /// Writes a new file that only its owner may read.
    fn write_private(&self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.write(true).create_new(true).open(path)?;
        file.write_all(bytes)?;
        Ok(file)
    }

    fn sync_file(&self, _path: &Path, file: &File) -> io::Result<()> {
        sys::sync_file(file)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        sys::rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        sys::remove_file(path)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        sys::remove_tree(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        sys::sync_folder(path)
    }

    /// Creates `to`, as a clone where the file system can.
    fn copy_file(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::copy(from, to).map(drop)
    }

    fn create_link(&self, target: &Path, path: &Path) -> io::Result<()> {
        sys::symlink(target, path)
    }

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        sys::set_mode(path, mode)
    }

    /// Gives each of two files the other's name.
    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()> {
        sys::swap::exchange(first, second)
    }

    /// Fails with `AlreadyExists` rather than replace anything.
    fn rename_to_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        sys::swap::rename_to_new(from, to)
    }

    /// Fails unless the folder is empty.
    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    /// Syncs files and folders, which all lie on the file system of the folder `near`.
    fn sync_files(&self, paths: &[PathBuf], near: &Path) -> io::Result<()> {
        sys::sync_all_of(paths, near)
    }
}

pub struct RealDisk;

impl Disk for RealDisk {}

impl dyn Disk {
    /// Gives `path` these bytes or leaves it as it was, through a flushed temporary file and a rename.
    /// The change survives a power cut once the folder is synced, if the disk honours its flushes.
    ///
    /// Any number of processes may call this at once, even for one path: the last rename wins.
    /// One that is killed leaves a file whose name starts with `.incoming`.
    pub fn place(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let temporary = unique_temporary(path);
        self.move_into_place(self.write(&temporary, bytes), &temporary, path)
    }

    /// [`place`](Self::place), for a file that only its owner may read.
    pub fn place_private(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let temporary = unique_temporary(path);
        self.move_into_place(self.write_private(&temporary, bytes), &temporary, path)
    }

    /// [`place`](Self::place), for a caller whose lock keeps every other writer out of the folder.
    /// It always uses the same temporary name, so the files of killed writers do not pile up.
    pub fn place_under_lock(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let temporary = path.with_file_name(TEMPORARY);
        self.move_into_place(self.write(&temporary, bytes), &temporary, path)
    }

    /// Flushes and renames the temporary file that was `written`. If any step has failed, it is removed.
    fn move_into_place(&self, written: io::Result<File>, temporary: &Path, path: &Path) -> Result<()> {
        let placed =
            written.and_then(|file| self.sync_file(temporary, &file)).and_then(|()| self.rename(temporary, path));
        if placed.is_err() {
            let _ = self.remove_file(temporary);
        }
        placed.doing("write", path)
    }

    /// [`place`](Self::place), and then the sync of the folder that makes it survive a power cut.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.place(path, bytes)?;
        self.sync_parent(path)
    }

    pub fn sync_parent(&self, path: &Path) -> Result<()> {
        match path.parent() {
            Some(folder) => self.sync_folder(folder).doing("sync", folder),
            None => Ok(()),
        }
    }

    /// Creates the folder if it is missing. It is durable once its parent is synced.
    pub fn ensure_folder(&self, path: &Path) -> Result<()> {
        if path.is_dir() {
            return Ok(());
        }
        match self.create_folder(path) {
            // Another process has made it meanwhile.
            Err(_) if path.is_dir() => Ok(()),
            created => created.doing("create", path),
        }
    }
}

fn unique_temporary(path: &Path) -> PathBuf {
    path.with_file_name(format!("{TEMPORARY}-{}", Uuid::new_v4().simple()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writers_that_share_a_folder_never_mix_their_bytes() {
        let folder = tempfile::tempdir().unwrap();
        let disk: &dyn Disk = &RealDisk;
        let shared = folder.path().join("shared");
        std::thread::scope(|scope| {
            for writer in 0..4_u8 {
                let own = folder.path().join(writer.to_string());
                let shared = &shared;
                scope.spawn(move || {
                    for _ in 0..5 {
                        disk.place(&own, &[writer; 5000]).unwrap();
                        assert_eq!(fs::read(&own).unwrap(), [writer; 5000]);
                        disk.place(shared, &[writer; 5000]).unwrap();
                        let found = fs::read(shared).unwrap();
                        assert_eq!(found, [found[0]; 5000]);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 5, "no temporary file is left");
    }
}
