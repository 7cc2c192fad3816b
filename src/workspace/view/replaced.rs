//! The bytes that publishing replaces or deletes, which may be the user's uncommitted work.
//!
//! Their files have meaningless names, so that no tool takes them for source. Each line of `index`
//! has such a name, a space, and the path that the file had.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::PathBuf;

use super::{Work, below};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::Digest;
use crate::sys;

impl Work<'_> {
    fn replaced_folder(&self) -> PathBuf {
        self.folder.join("replaced")
    }

    fn replaced_index(&self) -> PathBuf {
        self.replaced_folder().join("index")
    }

    pub(super) fn replaced(&self, path: &str, entry: &Entry) -> PathBuf {
        let name = Digest::of(format!("{} {path}", entry.digest)).hex();
        self.replaced_folder().join(&name.as_str()[..24])
    }

    /// Keeps the project's file, which is about to go. A link is kept as its target's name.
    pub(super) fn keep_replaced(&self, path: &str, entry: &Entry) -> io::Result<()> {
        let (place, kept) = (below(&self.workspace.root, path), self.replaced(path, entry));
        fs::create_dir_all(self.replaced_folder())?;
        sys::if_present(fs::remove_file(&kept))?;
        if entry.kind == Kind::Link {
            fs::write(&kept, fs::read_link(place)?.as_os_str().as_encoded_bytes())?;
        // A second name also catches what a program that has the file open writes later.
        } else if fs::hard_link(&place, &kept).is_err() {
            // A linked work tree may be on another file system than git's folder.
            let mut copy = File::create(&kept)?;
            let (mut original, metadata) = sys::open_regular(&place, false)?;
            copy.set_permissions(metadata.permissions())?;
            io::copy(&mut original, &mut copy)?;
            copy.sync_all()?;
        }
        let line = format!("{} {path}\n", kept.file_name().unwrap_or_default().display());
        File::options().create(true).append(true).open(self.replaced_index())?.write_all(line.as_bytes())
    }

    pub(super) fn sync_replaced(&self) -> Result<()> {
        sys::sync_all_of(&[self.replaced_index(), self.replaced_folder()], &self.folder).doing("sync", &self.folder)
    }

    /// Each path that was replaced, and the file that holds its bytes.
    pub fn replaced_files(&self) -> Vec<(String, PathBuf)> {
        let index = fs::read_to_string(self.replaced_index()).unwrap_or_default();
        let lines = index.lines().filter_map(|line| line.split_once(' '));
        lines.map(|(name, path)| (path.to_owned(), self.replaced_folder().join(name))).collect()
    }
}
