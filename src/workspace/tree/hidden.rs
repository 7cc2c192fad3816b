//! Putting a hidden check's files into a tree, just before that check runs.

use std::fs;
use std::time::SystemTime;

use super::Tree;
use super::mirror::{remove_any, write_new};
use crate::error::{Doing, Error, Result};
use crate::plan::RelPath;
use crate::sys;
use crate::workspace::source::{below, permissions};

impl<G> Tree<'_, G> {
    /// Copies these files from the project, over whatever the tree has in their place.
    pub fn reveal(&mut self, paths: &[RelPath]) -> Result<()> {
        let directory = below(&self.slot.top(), self.workspace.prefix());
        for path in paths {
            let original = self.workspace.root.join(path);
            let copy = directory.join(path);
            // An earlier check has run the worker's code here, and a link would lead this write out of the tree.
            let mut folders = copy.ancestors().skip(1).take_while(|folder| folder.starts_with(&directory));
            if folders.any(|folder| folder.is_symlink()) {
                return Err(Error::unavailable("a folder on the way to its files has become a symbolic link"));
            }
            let bytes = sys::read_regular(&original, false, u64::MAX).doing("read", &original)?;
            let write = || {
                let mode = permissions(&fs::metadata(&original)?);
                fs::create_dir_all(copy.parent().unwrap_or(&directory))?;
                remove_any(&copy)?;
                // With the present time, it is newer than anything that was built without it.
                write_new(&copy, &bytes, mode, sys::nanoseconds(SystemTime::now()))
            };
            write().doing("copy", &original)?;
            self.revealed.push(path.clone());
        }
        Ok(())
    }
}
