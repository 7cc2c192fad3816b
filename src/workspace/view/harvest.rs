//! Turning a stopped worker's upper layer into a set of changes.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::seed::Base;
use super::{BASE, CHANGES, Change, Changes, Dropped, Node, Stage, Work};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{STATE_FOLDER, Task, enclosing};
use crate::sys::{self, Stamp};
use crate::workspace::Survey;
use crate::workspace::hashing::{entry_at, kind_of, read_entry};

impl Work<'_> {
    /// The attempt's changes to the task's paths. The first call harvests them, so the worker must have stopped.
    pub(super) fn changes(&self, task: &Task) -> Result<Changes> {
        let mut changes = match self.load::<Changes>(CHANGES)? {
            Some(changes) => changes,
            None => self.harvest(task)?,
        };
        // The plan may have been amended since.
        changes.paths.retain(|path, _| task.may_write(path));
        Ok(changes)
    }

    pub fn dropped(&self, task: &Task) -> Result<Dropped> {
        self.changes(task).map(|changes| changes.dropped)
    }

    /// Whether the worker changed anything that is evidence.
    pub fn is_empty(&self, task: &Task) -> Result<bool> {
        Ok(!self.folder.exists() || self.changes(task)?.paths.values().all(|change| change.ignored))
    }

    fn harvest(&self, task: &Task) -> Result<Changes> {
        let _lock = self.lock("harvest.lock")?;
        if let Some(changes) = self.load(CHANGES)? {
            return Ok(changes);
        }
        let survey = self.workspace.survey();
        let own: HashSet<_> = task.writable().map(|path| survey.below_top(path.as_str()).into_owned()).collect();
        let objects = self.folder.join("objects");
        let mut harvest = Harvest {
            work: self,
            base: self.load(BASE)?.ok_or_else(|| self.lost())?,
            began: Stamp::of(&fs::metadata(self.folder.join(BASE)).doing("read", BASE)?).changed,
            lower: self.workspace.covered_folders()?.swap_remove(0),
            upper: self.upper(Stage::Worker),
            above: own.iter().flat_map(|path| enclosing(path).skip(1)).map(str::to_owned).collect(),
            own,
            survey,
            changes: Changes::default(),
            stored: vec![objects.clone()],
        };
        fs::create_dir_all(&objects).doing("create", &objects)?;
        harvest.folder("", false, true).doing("collect the work in", &harvest.upper)?;
        let above = self.folder.ancestors().skip(1).take(3).map(Path::to_owned);
        harvest.stored.extend(above);
        sys::sync_all_of(&harvest.stored, &self.folder).doing("sync", &self.folder)?;
        self.save(CHANGES, &harvest.changes)?;
        self.clear(Stage::Worker)?;
        Ok(harvest.changes)
    }
}

/// Paths here are relative to the layers' root, which is git's top level if there is one.
struct Harvest<'a> {
    work: &'a Work<'a>,
    survey: Survey<'a>,
    base: Base,
    /// When the view was made, by the file system's clock.
    began: i64,
    lower: PathBuf,
    upper: PathBuf,
    own: HashSet<String>,
    /// The folders on the way to the task's paths.
    above: HashSet<String>,
    changes: Changes,
    stored: Vec<PathBuf>,
}

fn names_in(folder: &Path) -> io::Result<BTreeSet<String>> {
    let entries = sys::if_present(fs::read_dir(folder))?.into_iter().flatten();
    entries.map(|entry| Ok(sys::escape_os(entry?.file_name()))).collect()
}

impl Harvest<'_> {
    /// `hidden`: the view shows nothing of the lower folder. `has_upper`: the upper layer has this folder.
    fn folder(&mut self, path: &str, hidden: bool, has_upper: bool) -> io::Result<()> {
        let name = sys::unescape(path);
        let mut names = if has_upper { names_in(&self.upper.join(&name))? } else { BTreeSet::new() };
        let lower = self.lower.join(&name);
        if hidden && fs::symlink_metadata(&lower).is_ok_and(|found| found.is_dir()) {
            names.extend(names_in(&lower)?);
        }
        // What a worker does to a repository is its own affair, and git's files are never the task's.
        names
            .iter()
            .filter(|name| *name != ".git")
            .try_for_each(|name| self.entry(&sys::child(path, name), hidden, has_upper))
    }

    fn entry(&mut self, path: &str, hidden: bool, has_upper: bool) -> io::Result<()> {
        let name = sys::unescape(path);
        let (upper_path, lower_path) = (self.upper.join(&name), self.lower.join(&name));
        let upper = if has_upper { sys::if_present(fs::symlink_metadata(&upper_path))? } else { None };
        // Whiteouts are devices, and other special files cannot be kept, so all count as absent.
        let upper = upper.filter(|found| found.is_dir() || kind_of(found) != Kind::Unreadable);
        let reachable = !self.survey.folder_of(path).linked;
        let lower = sys::if_present(fs::symlink_metadata(&lower_path))?.filter(|_| reachable);
        let (upper_is_folder, lower_is_folder) =
            (upper.as_ref().is_some_and(Metadata::is_dir), lower.as_ref().is_some_and(Metadata::is_dir));
        if let Some(found) = upper.as_ref().filter(|found| !found.is_symlink()) {
            let needed = if found.is_dir() { 0o700 } else { 0o400 };
            if sys::mode(found) & needed != needed {
                sys::set_mode(&upper_path, sys::mode(found) | needed)?;
            }
        }
        let is_own = enclosing(path).any(|folder| self.own.contains(folder));
        let descend = if is_own {
            self.keep(path, upper.as_ref(), lower.as_ref())?;
            upper_is_folder || lower_is_folder
        } else if upper_is_folder || (lower_is_folder && self.above.contains(path)) {
            self.in_project(path) != STATE_FOLDER
        } else {
            let unchanged = entry_at(&upper_path)?.filter(|_| upper.is_some()) == entry_at(&lower_path)?;
            if self.survey.ignores(path, lower_is_folder) {
                self.changes.dropped.ignored += 1;
            } else if !unchanged {
                self.changes.dropped.paths.push(self.in_project(path));
            }
            false
        };
        let hides = hidden || !upper_is_folder || sys::is_opaque(&upper_path);
        if descend { self.folder(path, hides, upper_is_folder) } else { Ok(()) }
    }

    fn in_project(&self, path: &str) -> String {
        let prefix = self.survey.prefix;
        let inside = path.strip_prefix(&sys::child(prefix, ""));
        inside.map_or_else(|| "../".repeat(prefix.split('/').count()) + path, str::to_owned)
    }

    fn keep(&mut self, path: &str, upper: Option<&Metadata>, lower: Option<&Metadata>) -> io::Result<()> {
        let name = self.in_project(path);
        let listed = self.base.get(&name).copied();
        let base = listed.flatten();
        let ignored = listed.is_none() && self.survey.ignores(path, upper.or(lower).is_some_and(Metadata::is_dir));
        // Whatever reached the project after the view was made is not the worker's to undo.
        let was_there = lower.is_some_and(|found| Stamp::of(found).changed <= self.began);
        let mode_changed = |upper| was_there && lower.is_some_and(|lower| sys::mode(lower) != sys::mode(upper));
        let new = match upper {
            Some(folder) if folder.is_dir() => {
                let is_new = !lower.is_some_and(Metadata::is_dir);
                // A copied folder is writable by its owner even where the project's is not.
                let is_copy = lower.is_some_and(|lower| sys::mode(lower) | 0o700 == sys::mode(folder));
                (is_new || (mode_changed(folder) && !is_copy)).then_some(Node::Folder { mode: sys::mode(folder) })
            }
            Some(file) => {
                let source = self.upper.join(sys::unescape(path));
                let entry = read_entry(&source, kind_of(file), file.len())?.ok_or(io::ErrorKind::NotFound)?;
                (base != Some(entry) || mode_changed(file)).then(|| self.store(&source, entry, file)).transpose()?
            }
            None if lower.is_some_and(Metadata::is_dir) => was_there.then_some(Node::NoFolder),
            None => (base.is_some() || (ignored && was_there)).then_some(Node::NoFile),
        };
        self.changes.paths.extend(new.map(|new| (name, Change { new, base, ignored })));
        Ok(())
    }

    fn store(&mut self, source: &Path, entry: Entry, metadata: &Metadata) -> io::Result<Node> {
        if entry.kind == Kind::Link {
            return Ok(Node::Link { entry, target: sys::escape_os(fs::read_link(source)?) });
        }
        // A link and not a move, so that the upper layer stays whole until the changes are saved.
        let object = self.work.object(&entry);
        if !object.exists() {
            fs::hard_link(source, &object)?;
        }
        self.stored.push(object);
        Ok(Node::File { entry, mode: sys::mode(metadata), modified: Stamp::of(metadata).modified })
    }
}
