//! Writing an attempt's changes into a view or into the project. Doing it again is harmless,
//! which is how publishing survives a kill.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::changes::{Change, Changes, Node};
use super::conflict::{Found, obstacle};
use super::{OPEN_FOLDER, Work, below, is_closed, is_folder, names_in};
use crate::error::{Doing, Result};
use crate::ledger::Entry;
use crate::plan::{RelPath, Task, enclosing};
use crate::sys;
use crate::workspace::Scanner;

impl Work<'_> {
    /// Writes the changes into a mounted view. A retry's view gets the scope's only: shared paths start afresh.
    pub fn write_into_view(&self, task: &Task, view: &Scanner, with_shared: bool) -> Result<()> {
        let own = if with_shared { task.writable().collect() } else { Vec::from_iter(&task.scope) };
        let changes = self.harvested()?.within(own.iter().copied());
        Writer { work: self, root: &view.root, own, target: Target::Copy }.write(&changes).map(drop)
    }

    /// Writes the changed files, durably, into a folder that holds nothing else.
    pub(super) fn write_out(&self, changes: &Changes, root: &Path) -> Result<()> {
        let writer = Writer { work: self, root, own: Vec::new(), target: Target::Copy };
        writer.remove_temporaries(changes);
        writer.write(changes)?;
        sync(changes, root)
    }

    /// Writes the changes into the project, durably. Returns the files that someone else changed
    /// meanwhile; unless `force`, nothing is written over them or after they are found.
    pub fn publish(&self, task: &Task, force: bool) -> Result<Vec<String>> {
        let (changes, root) = (self.changes(task)?, &self.workspace.root);
        let target = if force { Target::ProjectByForce } else { Target::Project };
        let writer = Writer { work: self, root, own: task.writable().collect(), target };
        writer.remove_temporaries(&changes);
        self.require_intact(&changes)?;
        let mut conflicts = if force { Vec::new() } else { changes.conflicts(root)? };
        if conflicts.is_empty() {
            conflicts.extend(writer.write(&changes)?);
            self.sync_replaced()?;
            sync(&changes, root)?;
        }
        if conflicts.is_empty() {
            self.mark_delivered()?;
        }
        Ok(conflicts)
    }

    fn require_intact(&self, changes: &Changes) -> Result<()> {
        let is_intact = |change: &Change| match &change.new {
            Node::File { entry, .. } if change.ignored => self.object(entry).exists(),
            Node::File { entry, .. } => sys::hash_file(&self.object(entry), false, u64::MAX).ok() == Some(entry.digest),
            _ => true,
        };
        if changes.paths.values().all(is_intact) { Ok(()) } else { Err(self.lost()) }
    }
}

fn sync(changes: &Changes, root: &Path) -> Result<()> {
    let touched: BTreeSet<_> = changes.paths.keys().flat_map(|path| enclosing(path)).collect();
    sys::sync_all_of(&Vec::from_iter(touched.into_iter().map(|path| below(root, path))), root).doing("sync", root)
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    /// Nothing in it is worth keeping.
    Copy,
    Project,
    ProjectByForce,
}

/// Whether a change was made.
#[derive(PartialEq)]
enum Made {
    Yes,
    Conflict,
}

struct Writer<'a> {
    work: &'a Work<'a>,
    root: &'a Path,
    /// Nothing outside these paths is removed to make way.
    own: Vec<&'a RelPath>,
    target: Target,
}

impl Writer<'_> {
    /// Stops at a conflict, and returns its path.
    fn write(&self, changes: &Changes) -> Result<Option<String>> {
        changes.paths.keys().try_for_each(|path| self.open_folder(path).doing("write", path))?;
        let removals = changes.paths.iter().rev().filter(|(_, change)| change.new.is_removal());
        for (path, change) in removals.chain(changes.paths.iter().filter(|(_, change)| !change.new.is_removal())) {
            let made = match &change.new {
                Node::NoFolder => self.remove_folder(path),
                Node::NoFile => self.remove_file(path, change),
                Node::Folder { .. } => self.add_folder(path, change),
                Node::File { .. } | Node::Link { .. } => self.add_file(path, change),
            };
            if made.doing("write", path)? == Made::Conflict {
                return Ok(Some(path.clone()));
            }
        }
        // Last, because a folder's mode may forbid writing in it.
        for (path, change) in changes.paths.iter().rev() {
            if let Node::Folder { mode } = change.new {
                sys::set_mode(&self.at(path), mode).doing("write", path)?;
            }
        }
        Ok(None)
    }

    fn at(&self, path: &str) -> PathBuf {
        below(self.root, path)
    }

    /// Where a file is written before it takes its place. The name is the same after a kill.
    fn temporary_beside(&self, path: &str) -> PathBuf {
        self.at(path).with_file_name(format!(".nexus-{}", self.work.folder.file_name().unwrap_or_default().display()))
    }

    fn remove_temporaries(&self, changes: &Changes) {
        let temporaries: BTreeSet<_> = changes.paths.keys().map(|path| self.temporary_beside(path)).collect();
        temporaries.iter().for_each(|file| _ = fs::remove_file(file));
    }

    /// Makes a read-only folder writable, if the change is to it or replaces it.
    fn open_folder(&self, path: &str) -> io::Result<()> {
        match fs::symlink_metadata(self.at(path)).ok().filter(|found| found.is_dir()).as_ref().map(sys::mode) {
            Some(mode) if is_closed(mode) && obstacle(self.root, path).is_none() => {
                sys::set_mode(&self.at(path), mode | OPEN_FOLDER)
            }
            _ => Ok(()),
        }
    }

    fn remove_folder(&self, path: &str) -> io::Result<Made> {
        if obstacle(self.root, path).is_none() {
            // A folder that has gained a file meanwhile stays.
            let _ = fs::remove_dir(self.at(path));
        }
        Ok(Made::Yes)
    }

    fn remove_file(&self, path: &str, change: &Change) -> io::Result<Made> {
        match Found::at(self.root, path)? {
            found @ Found::File(_) if self.must_spare(found, change) => Ok(Made::Conflict),
            Found::File(entry) => {
                self.keep(path, &entry)?;
                fs::remove_file(self.at(path)).map(|()| Made::Yes)
            }
            _ => Ok(Made::Yes),
        }
    }

    fn add_folder(&self, path: &str, change: &Change) -> io::Result<Made> {
        if self.add_folders_above(path)? == Made::Conflict || self.remove_file(path, change)? == Made::Conflict {
            return Ok(Made::Conflict);
        }
        self.create_folder(&self.at(path)).map(|()| Made::Yes)
    }

    fn add_folders_above(&self, path: &str) -> io::Result<Made> {
        match obstacle(self.root, path) {
            None => {}
            Some(_) if self.target == Target::Project => return Ok(Made::Conflict),
            Some(obstacle) if self.own.iter().any(|own| own.covers(obstacle)) => self.clear(obstacle)?,
            Some(obstacle) => return Err(io::Error::other(format!("{obstacle} is not a folder"))),
        }
        self.create_folder(self.at(path).parent().unwrap_or(self.root)).map(|()| Made::Yes)
    }

    fn create_folder(&self, folder: &Path) -> io::Result<()> {
        let Some(outer) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
        self.create_folder(outer)?;
        // Another task's publishing may be making the same folder above both scopes.
        fs::create_dir_all(folder)?;
        sys::copy_owner(&fs::metadata(outer)?, folder);
        Ok(())
    }

    fn add_file(&self, path: &str, change: &Change) -> io::Result<Made> {
        if self.add_folders_above(path)? == Made::Conflict {
            return Ok(Made::Conflict);
        }
        // The copy comes first, so that nothing slow lies between the last look and the rename.
        let temporary = self.temporary_beside(path);
        let made = self.prepare(&temporary, path, change).and_then(|()| self.put_in_place(&temporary, path, change));
        let _ = fs::remove_file(temporary);
        made
    }

    fn prepare(&self, temporary: &Path, path: &str, change: &Change) -> io::Result<()> {
        let owner =
            fs::symlink_metadata(self.at(path)).or_else(|_| fs::metadata(temporary.parent().unwrap_or(self.root)))?;
        if let Node::Link { target, .. } = &change.new {
            sys::symlink(sys::unescape(target), temporary)?;
            sys::copy_owner(&owner, temporary);
        } else if let Node::File { entry, mode, modified } = &change.new {
            fs::copy(self.work.object(entry), temporary)?;
            // Sources get the present time, so that no build cache outlasts them. Caches keep their own.
            if change.ignored {
                let time = UNIX_EPOCH + Duration::from_nanos((*modified).max(0).cast_unsigned());
                File::open(temporary)?.set_modified(time)?;
            }
            sys::copy_owner(&owner, temporary);
            sys::set_mode(temporary, *mode)?;
        }
        Ok(())
    }

    fn put_in_place(&self, temporary: &Path, path: &str, change: &Change) -> io::Result<Made> {
        match Found::at(self.root, path)? {
            // The work's own removals have been made, so any file that is still in it is someone else's.
            Found::Folder if self.target == Target::Project => {
                let Ok(()) = remove_empty_folders(&self.at(path)) else { return Ok(Made::Conflict) };
            }
            Found::Folder => self.clear(path)?,
            found if self.must_spare(found, change) => return Ok(Made::Conflict),
            Found::File(entry) if Some(entry) != change.new.entry() => self.keep(path, &entry)?,
            _ => {}
        }
        fs::rename(temporary, self.at(path)).map(|()| Made::Yes)
    }

    fn must_spare(&self, found: Found, change: &Change) -> bool {
        self.target == Target::Project && change.is_overtaken_by(found.entry())
    }

    fn keep(&self, path: &str, entry: &Entry) -> io::Result<()> {
        if self.target == Target::Copy { Ok(()) } else { self.work.keep_replaced(path, entry) }
    }

    /// Removes whatever is at `path`, keeping the project's bytes.
    fn clear(&self, path: &str) -> io::Result<()> {
        let place = self.at(path);
        if is_folder(&place) {
            names_in(&place)?.iter().try_for_each(|name| self.clear(&sys::child(path, name)))?;
            return fs::remove_dir(place);
        }
        if let Found::File(entry) = Found::at(self.root, path)? {
            self.keep(path, &entry)?;
        }
        fs::remove_file(place)
    }
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        remove_empty_folders(&entry.path())?;
    }
    fs::remove_dir(folder)
}
