//! Preparing a worker's view: noting the base, and making the scope's folders renamable.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::{BASE, Stage, Work};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{RelPath, Task, enclosing};
use crate::sys::{self, Overlay};
use crate::workspace::{Depth, Snapshot};

/// A larger scope is not copied. Renaming its folders then fails with EXDEV, which `mv` gets round.
const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 256 << 20;

/// What the project had at each path that is evidence. `None` is noted where a retry's work adds a file.
pub(super) type Base = BTreeMap<String, Option<Entry>>;

impl Work<'_> {
    /// Lays out the worker's view. `scope` is the project's scope now, and `earlier` the work being retried.
    pub fn begin(&self, task: &Task, scope: &Snapshot, earlier: Option<&Work>) -> Result<Overlay> {
        let overlay = self.lay_out(Stage::Worker)?;
        let survey = self.workspace.survey();
        let shared = task.shared.iter().filter_map(|path| survey.shared(path, Depth::Cached).transpose());
        let shared: Vec<Snapshot> = shared.collect::<Result<_>>()?;
        let listed = shared.iter().chain([scope]).flat_map(|snapshot| snapshot.listing.entries());
        let mut base: Base = listed.map(|(path, entry)| (path.to_owned(), Some(entry))).collect();
        let small = base.len() <= MOST_FILES && scope.bytes <= MOST_BYTES;
        if let Some(earlier) = earlier {
            // Carried changes keep their old base, or an edit made between the attempts would be overwritten.
            let carried = earlier.changes(task)?.paths.into_iter();
            let carried =
                carried.filter(|(path, change)| !change.ignored && task.scope.iter().any(|own| own.covers(path)));
            base.extend(carried.map(|(path, change)| (path, change.base)));
        }
        self.save(BASE, &base)?;
        if small {
            let unreadable =
                scope.listing.entries().filter(|(_, entry)| entry.kind == Kind::Unreadable).map(|(path, _)| path);
            let mixed = scope.skipped.iter().map(String::as_str).chain(unreadable).flat_map(enclosing).collect();
            let outermost =
                |path: &&RelPath| !task.scope.iter().any(|other| other != *path && other.covers(path.as_str()));
            for root in task.scope.iter().filter(outermost) {
                self.seed(root.as_str(), &mixed, &scope.skipped).doing("copy", root)?;
            }
        }
        Ok(overlay)
    }

    /// overlayfs cannot rename a folder that has a lower layer, so whole folders are copied up and
    /// marked opaque. That would hide whatever is not copied, so `mixed` folders are only descended.
    fn seed(&self, path: &str, mixed: &HashSet<&str>, skipped: &[String]) -> io::Result<()> {
        let lower = self.workspace.root.join(sys::unescape(path));
        if !fs::symlink_metadata(&lower).is_ok_and(|found| found.is_dir()) || skipped.iter().any(|it| it == path) {
            return Ok(());
        }
        if mixed.contains(path) {
            let folders = fs::read_dir(&lower)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|e| e.file_type().is_ok_and(|kind| kind.is_dir()));
            return folders
                .map(|entry| sys::child(path, &sys::escape_os(entry.file_name())))
                .try_for_each(|below| self.seed(&below, mixed, skipped));
        }
        let top = self.workspace.git.as_ref().map_or(&*self.workspace.root, |git| git.top());
        let (mut from, mut to) = (top.to_owned(), self.upper(Stage::Worker));
        for part in lower.strip_prefix(top).map_err(io::Error::other)? {
            from.push(part);
            to.push(part);
            if !to.exists() {
                copy_folder(&from, &to)?;
            }
        }
        copy_contents(&from, &to)?;
        sys::mark_opaque(&to)
    }
}

/// The folder itself, without what is in it.
pub(super) fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = fs::metadata(from)?;
    fs::create_dir(to)?;
    sys::copy_owner(&metadata, to);
    sys::set_mode(to, sys::mode(&metadata) | 0o700)
}

fn copy_contents(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to, metadata) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        if metadata.is_dir() {
            copy_folder(&from, &to)?;
            copy_contents(&from, &to)?;
        } else if metadata.is_symlink() {
            sys::symlink(fs::read_link(&from)?, &to)?;
        } else if metadata.is_file() {
            fs::copy(&from, &to)?;
            sys::copy_owner(&metadata, &to);
            // Build tools would take a new time for a change.
            File::open(&to)?.set_modified(metadata.modified()?)?;
        }
    }
    Ok(())
}
