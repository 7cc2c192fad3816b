//! Noticing that a worker has installed dependencies, which stay behind in its tree.
//!
//! This only serves to explain a failure, so it looks at each package's folder and at none of its files.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::Slot;
use crate::ecosystem::is_dependency_folder;
use crate::sys::{self, Stamp};
use crate::workspace::source::below;

impl Slot {
    /// The dependency folders in which a package has been written since the tree was made ready.
    /// `ignored` has the tree's outermost ignored folders.
    pub fn folders_installed_into(&self, ignored: &[String]) -> Vec<String> {
        let Ok(clock) = fs::metadata(self.clock()) else { return Vec::new() };
        let ready_at = Stamp::of(&clock).changed;
        let mut found = BTreeSet::new();
        for folder in ignored {
            // A virtualenv may ignore its contents from within, and is then not ignored itself.
            let candidates = [folder.as_str(), sys::parent(folder)];
            let Some(dependencies) = candidates.into_iter().find(|path| is_dependency_folder(path)) else { continue };
            if has_new_package(&below(&self.top(), folder), ready_at)
                || has_new_package(&self.upper_layer(folder), ready_at)
            {
                found.insert(dependencies.to_owned());
            }
        }
        found.into_iter().collect()
    }
}

fn has_new_package(folder: &Path, since: i64) -> bool {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Ok(metadata) = entry.metadata() else { continue };
        // Merely running tests writes caches under such names.
        if name.starts_with('.') || name == "__pycache__" {
            continue;
        }
        let is_new = if metadata.is_dir() && holds_packages(&name) {
            has_new_package(&entry.path(), since)
        } else {
            Stamp::of(&metadata).changed > since
        };
        if is_new {
            return true;
        }
    }
    false
}

/// Whether a folder of this name is one of npm's scopes, or lies on the way to a virtualenv's packages.
fn holds_packages(name: &str) -> bool {
    name.starts_with('@') || name.starts_with("python3") || matches!(name, "lib" | "Lib" | "site-packages")
}
