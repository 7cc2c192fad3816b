//! What a project's files say about how it is set up and tested, and where its code is.

use std::path::Path;

use crate::ecosystem::{self, ProjectFiles, Setup};
use crate::plan::{enclosing, json};
use crate::sys;

/// The project at this root, as it is on disk.
pub struct OnDisk<'a>(pub &'a Path);

impl ProjectFiles for OnDisk<'_> {
    fn has(&self, file: &str) -> bool {
        self.0.join(file).is_file()
    }

    fn text(&self, file: &str) -> Option<String> {
        let bytes = sys::read_regular(&self.0.join(file), true, 1 << 20).ok()?;
        Some(json::decode(&bytes)?.into_owned())
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten();
        entries.map(|entry| format!("{folder}/{}", entry.file_name().display())).collect()
    }
}

/// It is `None` if the installer is not on this machine, since a plan that named it would be refused.
pub fn setup(root: &Path) -> Option<Setup> {
    let setup = ecosystem::setup_for(|file| OnDisk(root).has(file))?;
    which::which_in(&setup.command[0], std::env::var_os("PATH"), root).ok()?;
    Some(setup)
}

/// A first scope: a usual folder for code, which holds none of the `protected` files.
pub fn source_folder(root: &Path, protected: &[String]) -> &'static str {
    let found = |folder: &str| root.join(folder).symlink_metadata().ok();
    let free = |folder: &&str| !protected.iter().flat_map(|file| enclosing(file)).any(|above| above == *folder);
    let usual = ["src", "lib", "app", "internal", "pkg", "crates", "packages"].into_iter().filter(free);
    let present = usual.clone().find(|folder| found(folder).is_some_and(|found| found.is_dir()));
    present.or_else(|| usual.clone().find(|folder| found(folder).is_none())).unwrap_or("work")
}
