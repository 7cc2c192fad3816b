//! Writing an attempt's changes into a view or into the project. Doing it again is harmless,
//! which is how publishing survives a kill.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::{Change, Changes, Node, Work};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{Task, enclosing};
use crate::sys;
use crate::workspace::Survey;
use crate::workspace::hashing::{entry_at, hash_file};

#[derive(Clone, Copy, PartialEq)]
enum Target {
    View,
    Project { force: bool },
}

impl Work<'_> {
    /// Writes the changes into a mounted view. A retry's view gets the scope's only: shared paths start afresh.
    pub fn write_into_view(&self, task: &Task, view: &Survey, with_shared: bool) -> Result<()> {
        let mut changes = self.changes(task)?;
        changes.paths.retain(|path, _| with_shared || task.scope.iter().any(|own| own.covers(path)));
        self.write(&changes, view, Target::View).map(drop)
    }

    /// Writes the changes into the project, durably. Returns the files that someone else changed
    /// meanwhile; unless `force`, nothing is written over them or after they are found.
    pub fn publish(&self, task: &Task, force: bool) -> Result<Vec<String>> {
        let (changes, project) = (self.changes(task)?, self.workspace.survey());
        let mut conflicts = Vec::new();
        for (path, change) in &changes.paths {
            if !force && conflicts_at(&project, &changes, path, change).doing("read", path)? {
                conflicts.push(path.clone());
            }
            if let (Node::File { entry, .. }, false) = (&change.new, change.ignored) {
                hash_file(&self.object(entry), false, u64::MAX)
                    .ok()
                    .filter(|digest| *digest == entry.digest)
                    .ok_or_else(|| self.lost())?;
            }
        }
        if conflicts.is_empty() { self.write(&changes, &project, Target::Project { force }) } else { Ok(conflicts) }
    }

    fn write(&self, changes: &Changes, tree: &Survey, target: Target) -> Result<Vec<String>> {
        let is_removal = |change: &Change| matches!(change.new, Node::NoFile | Node::NoFolder);
        let removals = changes.paths.iter().rev().filter(|(_, change)| is_removal(change));
        let mut touched = BTreeSet::new();
        for (path, change) in removals.chain(changes.paths.iter().filter(|(_, change)| !is_removal(change))) {
            if target == (Target::Project { force: false })
                && conflicts_at(tree, changes, path, change).doing("read", path)?
            {
                return Ok(vec![path.clone()]);
            }
            self.write_one(tree, path, change, target, &mut touched).doing("write", path)?;
        }
        // Last, because a folder's mode may forbid writing in it.
        for (path, change) in changes.paths.iter().rev() {
            if let Node::Folder { mode } = change.new {
                sys::set_mode(&tree.at(path), mode).doing("write", path)?;
            }
        }
        if target != Target::View {
            touched.extend(changes.paths.keys().flat_map(|path| enclosing(path)).map(|path| tree.at(path)));
            sys::sync_all_of(&Vec::from_iter(touched), &tree.root).doing("sync", &tree.root)?;
        }
        Ok(Vec::new())
    }

    fn write_one(
        &self,
        tree: &Survey,
        path: &str,
        change: &Change,
        target: Target,
        touched: &mut BTreeSet<PathBuf>,
    ) -> io::Result<()> {
        let place = tree.at(path);
        if passes_link(tree, path) {
            let nothing_to_do = matches!(change.new, Node::NoFile | Node::NoFolder);
            return if nothing_to_do { Ok(()) } else { Err(io::Error::other("it would pass through a symbolic link")) };
        }
        let is_folder = fs::symlink_metadata(&place).is_ok_and(|found| found.is_dir());
        let present = if is_folder { None } else { entry_at(&place)? };
        let stays = present == change.new.entry() || change.new == Node::NoFolder;
        if let Some(entry) = present.filter(|_| !stays && target != Target::View) {
            self.keep_replaced(&place, path, &entry, touched)?;
        }
        match &change.new {
            // A folder that has gained a file meanwhile stays.
            Node::NoFolder => return fs::remove_dir(&place).or(Ok(())),
            Node::NoFile | Node::Folder { .. } if present.is_some() => fs::remove_file(&place)?,
            Node::File { mode, .. } if stays => return sys::set_mode(&place, *mode),
            Node::File { .. } | Node::Link { .. } if is_folder => remove_empty_folders(&place)?,
            _ => {}
        }
        let folder = place.parent().unwrap_or(&tree.root);
        let temporary = folder.join(format!(".nexus-{}", self.folder.file_name().unwrap_or_default().display()));
        match &change.new {
            Node::Folder { .. } => return fs::create_dir_all(&place),
            _ if stays || change.new.entry().is_none() => return Ok(()),
            _ => fs::create_dir_all(folder).and_then(|()| sys::if_present(fs::remove_file(&temporary)))?,
        };
        if let Node::Link { target, .. } = &change.new {
            sys::symlink(sys::unescape(target), &temporary)?;
        } else if let Node::File { entry, mode, modified } = &change.new {
            fs::copy(self.object(entry), &temporary)?;
            // Sources get the present time, so that no build cache outlasts them. Caches keep their own.
            if change.ignored {
                File::open(&temporary)?
                    .set_modified(UNIX_EPOCH + Duration::from_nanos((*modified).max(0).cast_unsigned()))?;
            }
            sys::copy_owner(&fs::symlink_metadata(&place).or_else(|_| fs::metadata(folder))?, &temporary);
            sys::set_mode(&temporary, *mode)?;
        }
        fs::rename(&temporary, &place)
    }

    /// The bytes may be the user's uncommitted work. `replaced/index` says which path each came from.
    fn keep_replaced(
        &self,
        place: &Path,
        path: &str,
        entry: &Entry,
        touched: &mut BTreeSet<PathBuf>,
    ) -> io::Result<()> {
        let kept = self.replaced(entry);
        let (folder, index) = (self.folder.join("replaced"), kept.with_file_name("index"));
        fs::create_dir_all(&folder)?;
        match entry.kind {
            Kind::Link => fs::write(&kept, fs::read_link(place)?.as_os_str().as_encoded_bytes())?,
            _ if kept.exists() => {}
            // A second name also catches what a program that has the file open writes later.
            _ => fs::hard_link(place, &kept).or_else(|_| {
                let partial = kept.with_file_name("incoming");
                fs::copy(place, &partial).and_then(|_| fs::rename(&partial, &kept))
            })?,
        }
        File::options()
            .create(true)
            .append(true)
            .open(&index)?
            .write_all(format!("{} {path}\n", entry.digest).as_bytes())?;
        touched.extend([kept, index, folder, self.folder.clone()]);
        Ok(())
    }
}

fn passes_link(tree: &Survey, path: &str) -> bool {
    enclosing(path).skip(1).any(|folder| fs::symlink_metadata(tree.at(folder)).is_ok_and(|found| found.is_symlink()))
}

/// Whether the project has something at `path` that is neither the base nor what we would write.
fn conflicts_at(project: &Survey, changes: &Changes, path: &str, change: &Change) -> io::Result<bool> {
    let in_the_way = |folder: &str| fs::symlink_metadata(project.at(folder)).is_ok_and(|found| !found.is_dir());
    if let Some(obstacle) = enclosing(path).skip(1).filter(|folder| in_the_way(folder)).last() {
        // If the work itself deals with the obstacle, that is judged under its own name.
        return Ok(!changes.paths.contains_key(obstacle) && !matches!(change.new, Node::NoFile | Node::NoFolder));
    }
    let place = project.at(path);
    if fs::symlink_metadata(&place).is_ok_and(|found| found.is_dir()) {
        return Ok(change.new.entry().is_some() && holds_others(&place, path, changes)?);
    }
    if change.ignored || change.new == Node::NoFolder {
        return Ok(false);
    }
    let present = entry_at(&place)?;
    Ok(present != change.base && present != change.new.entry())
}

/// Whether a folder that is to make way for a file holds files that the work does not delete.
fn holds_others(folder: &Path, path: &str, changes: &Changes) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let below = sys::child(path, &sys::escape_os(entry.file_name()));
        if if entry.file_type()?.is_dir() {
            holds_others(&entry.path(), &below, changes)?
        } else {
            !changes.paths.contains_key(&below)
        } {
            return Ok(true);
        }
    }
    Ok(false)
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        remove_empty_folders(&entry.path())?;
    }
    fs::remove_dir(folder)
}
