//! Writing a change into a private tree, where nothing that it replaces is worth keeping.

use std::fs;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::Relocation;
use super::mirror::write_new;
use crate::error::{Doing, Result};
use crate::sys;
use crate::workspace::change::{Change, Plan, Store, Write};
use crate::workspace::source::{OPEN_FOLDER, below, is_folder};

/// The paths of `change` and `plan` are from `top`.
pub(super) fn write(
    store: &Store,
    top: &Path,
    change: &Change,
    plan: &Plan,
    relocation: Option<&Relocation>,
) -> Result<()> {
    for (path, mode) in &plan.opened_folders {
        sys::set_mode(&below(top, path), mode | OPEN_FOLDER).doing("write", path)?;
    }
    for path in plan.removed_files.keys() {
        sys::remove_file(below(top, path)).doing("remove", path)?;
    }
    for path in plan.removed_folders.iter().rev() {
        // One that still has files stays, as it will in the project.
        let _ = fs::remove_dir(below(top, path));
    }
    for path in &plan.new_folders {
        fs::create_dir(below(top, path)).doing("create", path)?;
    }
    for (path, file) in &plan.writes {
        let object = store.intact_object(&file.version.entry.digest, path)?;
        let is_ignored = change.files[path].ignored.is_some();
        write_file(&object, top, path, file, is_ignored, relocation).doing("write", path)?;
    }
    // A build cache outside the tree may have been filled from the edits that were left out.
    for place in change.left_out.iter().map(|path| below(top, path)) {
        let is_in_tree = dunce::canonicalize(&place).is_ok_and(|real| real == place);
        if is_in_tree && place.is_file() {
            sys::set_modified(&place, sys::nanoseconds(SystemTime::now())).doing("write", &place)?;
        }
    }
    for (path, mode) in plan.final_modes().filter(|(path, _)| is_folder(&below(top, path))) {
        sys::set_mode(&below(top, path), mode).doing("write", path)?;
    }
    Ok(())
}

fn write_file(
    object: &Path,
    top: &Path,
    path: &str,
    file: &Write,
    is_ignored: bool,
    relocation: Option<&Relocation>,
) -> io::Result<()> {
    let place = below(top, path);
    let modified = file.modified.unwrap_or_else(|| sys::nanoseconds(SystemTime::now()));
    sys::if_present(sys::remove_file(&place))?;
    if file.version.is_link() {
        let target = sys::unescape(&sys::escape(&fs::read(object)?));
        return match relocation {
            Some(relocation) => sys::symlink(relocation.in_path(target.as_ref()), &place),
            None => sys::symlink(target, &place),
        };
    }
    if let Some(relocation) = relocation
        && is_ignored
        && Relocation::applies_to(path, fs::metadata(object)?.len())
    {
        return write_new(&place, &relocation.in_bytes(&fs::read(object)?), file.version.mode, modified).map(drop);
    }
    fs::copy(object, &place)?;
    sys::set_modified(&place, modified)?;
    sys::set_mode(&place, file.version.mode)
}
