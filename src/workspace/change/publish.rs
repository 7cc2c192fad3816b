//! Writing a change into the project without losing anything. Doing it again finishes it after a kill.
//!
//! 1. Every path is compared with what the worker began from. A conflict stops it before anything is written.
//! 2. The contents that will be replaced are stored.
//! 3. The new files are staged in the project under other names, so a full disk changes nothing.
//! 4. Each staged file is exchanged with the project's, and what came out is examined. If someone saved
//!    the file at the last moment, the exchange is undone.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::plan::{Found, Write, version_at};
use super::replaced::Replaced;
use super::store::StoreWriter;
use super::work::{DELIVERY, Delivery};
use super::{Change, Conflict, ConflictKind, FileChange, Plan, ReplacedFile, Version, Work};
use crate::error::{Doing, Result};
use crate::ledger::Kind;
use crate::plan::{Digest, enclosing};
use crate::sys::{self, Disk, flock};
use crate::workspace::source::{OPEN_FOLDER, STAGED_PREFIX, below, is_folder, names_in};

/// The ending of a staged file's name while it is still being written.
const PARTIAL: &str = ".partial";
/// The ending of a new folder's name until it has its mode.
const PARTIAL_FOLDER: &str = ".folder";

/// Whether to replace files that someone else has changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Overwrite {
    Never,
    /// What they wrote is kept in the store.
    Conflicts,
}

#[derive(Debug)]
#[must_use]
pub enum Published {
    /// The project has the change, durably.
    Done { overwritten: Vec<ReplacedFile> },
    /// Nothing was written, unless the conflict arose during the writing. Publishing again goes on from there.
    Conflicts(Vec<Conflict>),
}

impl Work<'_> {
    /// A lock for a caller that must read the ledger, publish, and record that, with no other such caller between.
    pub fn turn_to_publish(&self) -> Result<flock::Held> {
        self.lock(&self.store.writer()?, "turn.lock")
    }

    /// Writes `change`, which is this work's or a part of it, into the project.
    /// After an error or a kill, the same call finishes the job.
    pub fn publish(&self, change: &Change, overwrite: Overwrite) -> Result<Published> {
        self.forget_removal()?;
        let published = self.write_into_project(change, overwrite, Some(Delivery::Published))?;
        if matches!(published, Published::Done { .. }) && change.files.values().any(FileChange::is_bulky) {
            // The work is in the project whether or not its space can be freed now.
            let _ = self.workspace.collect_garbage();
        }
        Ok(published)
    }

    fn staged_prefix(&self) -> String {
        format!("{STAGED_PREFIX}{:.8}-", self.id.simple().to_string())
    }

    /// The name says which path the file is for, and is the same after a kill.
    pub(super) fn staged_name(&self, path: &str) -> String {
        format!("{}{:.16}", self.staged_prefix(), Digest::of(path).hex().as_str())
    }

    /// Once all is written, `then` is recorded as the state of the work.
    pub(super) fn write_into_project(
        &self,
        change: &Change,
        overwrite: Overwrite,
        then: Option<Delivery>,
    ) -> Result<Published> {
        let writer = self.store.writer()?;
        let _turn = self.lock(&writer, "publish.lock")?;
        let publisher =
            Publisher { work: self, writer: &writer, disk: self.workspace.disk(), root: &self.workspace.root, change };
        let published = publisher.publish(overwrite)?;
        if matches!(published, Published::Done { .. }) {
            writer.save(self.id, DELIVERY, &then)?;
        }
        Ok(published)
    }
}

struct Publisher<'a> {
    work: &'a Work<'a>,
    writer: &'a StoreWriter<'a>,
    disk: &'a (dyn Disk + 'static),
    root: &'a Path,
    change: &'a Change,
}

impl Publisher<'_> {
    fn publish(&self, overwrite: Overwrite) -> Result<Published> {
        self.clear_staged_files()?;
        let plan = Plan::new(self.root, self.change)?;
        if !plan.conflicts.is_empty() && (overwrite == Overwrite::Never || !self.can_overrule(&plan)) {
            return Ok(Published::Conflicts(plan.conflicts));
        }
        let overwritten = self.work.keep_replaced(self.writer, self.change, &plan)?;
        let written = self.write(&plan);
        let tidied = self.clear_staged_files().and_then(|()| self.set_folder_modes(&plan));
        let late_conflict = written?;
        tidied?;
        self.sync(&plan)?;
        Ok(match late_conflict {
            Some(conflict) => Published::Conflicts(vec![conflict]),
            None => Published::Done { overwritten },
        })
    }

    /// Not even force removes what lies outside the task's paths, or what cannot be read and so cannot be kept.
    fn can_overrule(&self, plan: &Plan) -> bool {
        let mut going = plan.removed_files.values().chain(plan.writes.values().flat_map(|write| &write.present));
        going.all(|version| version.entry.kind != Kind::Unreadable)
            && plan.removed_files.keys().all(|path| !self.change.foreign_folders.contains(path))
    }

    /// Stops at a file that has changed since the plan was made.
    fn write(&self, plan: &Plan) -> Result<Option<Conflict>> {
        for (path, mode) in &plan.opened_folders {
            self.set_folder_mode(path, mode | OPEN_FOLDER)?;
        }
        let staged = self.stage_all(plan)?;
        let conflict = |path: &str, kind| Ok(Some(Conflict { path: path.to_owned(), kind }));
        for (path, expected) in &plan.removed_files {
            if !self.remove(path, expected).doing("remove", path)? {
                return conflict(path, ConflictKind::Edited);
            }
        }
        for path in plan.removed_folders.iter().rev() {
            // A folder that has gained a file meanwhile stays.
            match sys::if_present(self.disk.remove_folder(&self.at(path))) {
                Err(error) if error.kind() != io::ErrorKind::DirectoryNotEmpty => {
                    return Err(error).doing("remove", path);
                }
                _ => {}
            }
        }
        for path in &plan.new_folders {
            match self.create_folder(path, plan.folder_modes.get(path).copied()) {
                Ok(()) => {}
                Err(_) if is_folder(&self.at(path)) => {}
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    return conflict(path, ConflictKind::InTheWay);
                }
                Err(error) => return Err(error).doing("create", path),
            }
        }
        for ((path, write), staged) in plan.writes.iter().zip(&staged) {
            if let Some(kind) = self.put_in_place(path, write, staged).doing("write", path)? {
                return conflict(path, kind);
            }
        }
        Ok(None)
    }

    /// The folder gets its name only once it has its mode. After a kill, any other mode would pass for a person's.
    fn create_folder(&self, path: &str, mode: Option<u32>) -> io::Result<()> {
        let staged = self.nearest_folder(path).join(format!("{}{PARTIAL_FOLDER}", self.work.staged_name(path)));
        self.disk.create_folder(&staged)?;
        self.copy_owner(path, &staged);
        let present = sys::mode(&fs::symlink_metadata(&staged)?);
        let wanted = mode.map_or(present, |mode| present & !0o777 | mode | OPEN_FOLDER);
        if wanted != present {
            self.disk.set_mode(&staged, wanted)?;
            self.disk.sync_folder(&staged)?;
        }
        self.disk.rename_to_new(&staged, &self.at(path))
    }

    fn at(&self, path: &str) -> PathBuf {
        below(self.root, path)
    }

    /// The innermost folder above `path` that exists and is reached through no link.
    fn nearest_folder(&self, path: &str) -> PathBuf {
        let mut folder = self.root.to_owned();
        for name in path.rsplit_once('/').into_iter().flat_map(|(parent, _)| parent.split('/')) {
            let inner = below(&folder, name);
            if !is_folder(&inner) {
                break;
            }
            folder = inner;
        }
        folder
    }

    fn stage_all(&self, plan: &Plan) -> Result<Vec<PathBuf>> {
        let mut staged = Vec::new();
        let mut partial = Vec::new();
        for (path, write) in &plan.writes {
            let folder = self.nearest_folder(path);
            let name = self.work.staged_name(path);
            let file = folder.join(format!("{name}{PARTIAL}"));
            let object = self.writer.store.intact_object(&write.version.entry.digest, path)?;
            self.stage(path, write, &object, &file).doing("write", path)?;
            partial.push(file);
            staged.push(folder.join(name));
        }
        self.disk.sync_files(&partial, self.root).doing("sync", self.root)?;
        for (partial, staged) in partial.iter().zip(&staged) {
            self.disk.rename(partial, staged).doing("write", staged)?;
        }
        Ok(staged)
    }

    fn stage(&self, path: &str, write: &Write, object: &Path, file: &Path) -> io::Result<()> {
        if write.version.is_link() {
            let target = sys::unescape(&sys::escape(&fs::read(object)?));
            self.disk.create_link(Path::new(&target), file)?;
            self.copy_owner(path, file);
            return Ok(());
        }
        self.disk.copy_file(object, file)?;
        // A clone has the time of its original.
        sys::set_modified(file, write.modified.unwrap_or_else(|| sys::nanoseconds(SystemTime::now())))?;
        self.copy_owner(path, file);
        self.disk.set_mode(file, write.version.mode)
    }

    /// Gives `file` the owner of what it replaces, or else of the folder that it goes into.
    fn copy_owner(&self, path: &str, file: &Path) {
        match fs::symlink_metadata(self.at(path)) {
            Ok(replaced) => sys::copy_owner(&replaced, file),
            Err(_) => _ = fs::metadata(self.nearest_folder(path)).map(|folder| sys::copy_owner(&folder, file)),
        }
    }

    /// Says whether the file was the expected one. Any other is put back.
    fn remove(&self, path: &str, expected: &Version) -> io::Result<bool> {
        if Some(self.nearest_folder(path).as_path()) != self.at(path).parent() {
            return Ok(true);
        }
        let aside = self.at(path).with_file_name(self.work.staged_name(path));
        if sys::if_present(self.disk.rename(&self.at(path), &aside))?.is_none() {
            return Ok(true);
        }
        if version_at(&aside)? != Some(*expected) {
            self.disk.rename_to_new(&aside, &self.at(path))?;
            return Ok(false);
        }
        self.disk.remove_file(&aside)?;
        Ok(true)
    }

    fn put_in_place(&self, path: &str, write: &Write, staged: &Path) -> io::Result<Option<ConflictKind>> {
        let place = self.at(path);
        if Some(self.nearest_folder(path).as_path()) != place.parent() {
            return Ok(Some(ConflictKind::InTheWay));
        }
        if write.present.is_none() {
            match self.disk.rename_to_new(staged, &place) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(Some(ConflictKind::Added)),
                renamed => renamed?,
            }
        } else {
            if sys::if_present(self.disk.exchange(staged, &place))?.is_none() {
                return Ok(Some(ConflictKind::Deleted));
            }
            if version_at(staged)? != write.present {
                self.disk.exchange(staged, &place)?;
                return Ok(Some(ConflictKind::Edited));
            }
        }
        self.renew(path);
        if write.present.is_some() {
            self.disk.remove_file(staged)?;
        }
        Ok(None)
    }

    /// Gives a source file the present time, because something may have been built while the path had other content.
    fn renew(&self, path: &str) {
        let is_ignored = self.change.files.get(path).is_some_and(|file| file.ignored.is_some());
        let place = self.at(path);
        let is_reached_directly = Some(self.nearest_folder(path).as_path()) == place.parent();
        if !is_ignored && is_reached_directly && fs::symlink_metadata(&place).is_ok_and(|found| found.is_file()) {
            let _ = sys::set_modified(&place, sys::nanoseconds(SystemTime::now()));
        }
    }

    /// Deals with the staged files that a kill or a conflict has left. One may be a person's, taken out by an exchange.
    fn clear_staged_files(&self) -> Result<()> {
        let replaced = self.work.replaced()?;
        let paths = self.change.files.keys().chain(replaced.iter().map(|file| &file.path));
        let with_folders = paths.clone().chain(self.change.folders.keys());
        let folders: BTreeSet<&str> = with_folders.flat_map(|path| enclosing(path).skip(1)).chain([""]).collect();
        let prefix = self.work.staged_prefix();
        let mut paths_by_name = None;
        for folder in folders {
            for name in names_in(&self.at(folder)).unwrap_or_default().iter().filter(|name| name.starts_with(&prefix)) {
                let file = self.at(folder).join(name);
                if name.ends_with(PARTIAL) {
                    self.disk.remove_file(&file).doing("remove", &file)?;
                    continue;
                }
                if name.ends_with(PARTIAL_FOLDER) {
                    self.disk.remove_folder(&file).doing("remove", &file)?;
                    continue;
                }
                let paths_by_name: &HashMap<_, _> = paths_by_name
                    .get_or_insert_with(|| paths.clone().map(|path| (self.work.staged_name(path), path)).collect());
                match paths_by_name.get(name.trim_end_matches(sys::SET_ASIDE)) {
                    Some(path) => self.clear_staged_file(&file, path)?,
                    None => self.keep_and_remove(&file, &sys::child(folder, name))?,
                }
            }
        }
        Ok(())
    }

    fn clear_staged_file(&self, file: &Path, path: &str) -> Result<()> {
        let Some(staged) = version_at(file).doing("read", file)? else { return Ok(()) };
        let record = self.change.files.get(path);
        let is_the_workers =
            |version: &Version| record.and_then(|it| it.after).is_some_and(|it| it.same_content(version));
        let is_the_base = record.is_some_and(|record| record.before == Some(staged));
        if is_the_workers(&staged) && !is_the_base {
            return self.disk.remove_file(file).doing("remove", file);
        }
        // An exchange that is made of several renames may have left nothing at the path.
        let is_set_aside = file.to_string_lossy().ends_with(sys::SET_ASIDE);
        if is_the_base && !is_set_aside {
            // It was rightly taken out. Putting it back would undo whatever a person has done at the path since.
            self.renew(path);
            return self.keep_and_remove(file, path);
        }
        // It came out of the project, and nobody has judged it. Putting it back lets the next plan do so.
        match Found::at(self.root, path).doing("read", path)? {
            Found::Nothing if self.at(path).parent() == file.parent() => {
                self.disk.rename_to_new(file, &self.at(path)).doing("restore", path)?;
                self.renew(path);
                Ok(())
            }
            Found::File(present) if is_the_workers(&present) => {
                self.disk.exchange(file, &self.at(path)).doing("restore", path)?;
                self.renew(path);
                match version_at(file).doing("read", file)? {
                    Some(out) if is_the_workers(&out) => self.disk.remove_file(file).doing("remove", file),
                    _ => self.keep_and_remove(file, path),
                }
            }
            Found::Nothing | Found::File(_) | Found::Folder | Found::Obstacle(_) => self.keep_and_remove(file, path),
        }
    }

    fn keep_and_remove(&self, file: &Path, path: &str) -> Result<()> {
        match version_at(file).doing("read", file)? {
            Some(version) if version.entry.kind != Kind::Unreadable => {
                self.work.keep_files(self.writer, vec![(Replaced::new(path, version), file.to_owned())])?;
                self.disk.remove_file(file).doing("remove", file)
            }
            _ => Ok(()),
        }
    }

    fn set_folder_modes(&self, plan: &Plan) -> Result<()> {
        plan.final_modes().try_for_each(|(path, mode)| self.set_folder_mode(path, mode))
    }

    /// The set-group-id and sticky bits stay as they are.
    fn set_folder_mode(&self, path: &str, mode: u32) -> Result<()> {
        if !matches!(Found::at(self.root, path), Ok(Found::Folder)) {
            return Ok(());
        }
        let present = sys::mode(&fs::symlink_metadata(self.at(path)).doing("read", path)?);
        if present & 0o777 == mode {
            return Ok(());
        }
        self.disk.set_mode(&self.at(path), present & !0o777 | mode).doing("set the mode of", path)
    }

    /// The whole change is synced, because an earlier try may have written a part of it and been killed.
    fn sync(&self, plan: &Plan) -> Result<()> {
        let files = self.change.files.keys().chain(plan.removed_files.keys());
        let above_files = files.flat_map(|path| enclosing(path).skip(1));
        let folders = self.change.folders.keys().flat_map(|path| enclosing(path));
        let folders: BTreeSet<&str> = above_files.chain(folders).chain([""]).collect();
        let folders = folders.into_iter().map(|folder| self.at(folder).components().collect::<PathBuf>());
        self.disk.sync_files(&Vec::from_iter(folders.filter(|it| is_folder(it))), self.root).doing("sync", self.root)
    }
}
