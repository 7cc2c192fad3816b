//! What a project's files say about how it is set up and tested.

use std::path::Path;

use crate::ecosystem::{self, ProjectFiles, Setup};
use crate::plan::json;
use crate::sys;

/// The project at this root, as it is on disk.
struct OnDisk<'a>(&'a Path);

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

pub fn test_command(root: &Path) -> Option<Vec<String>> {
    ecosystem::test_command(&OnDisk(root))
}

/// It is `None` if the installer is not on this machine, since a plan that named it would be refused.
pub fn setup(root: &Path) -> Option<Setup> {
    let setup = ecosystem::setup_for(|file| OnDisk(root).has(file))?;
    if is_installed(&setup.command[0], root) { Some(setup) } else { None }
}

pub fn is_installed(program: &str, root: &Path) -> bool {
    crate::sys::find_program(program, std::env::var_os("PATH"), root).is_some()
}
