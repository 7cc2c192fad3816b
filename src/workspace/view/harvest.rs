//! Turning a worker's upper layer into a set of changes.
//!
//! The lower layer is the live project, so a difference between the layers may be someone else's
//! doing. Only a difference from the [`Start`] is the worker's.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::changes::{Change, Changes, Dropped, Node};
use super::seed::Start;
use super::{CHANGES, OBJECTS, Stage, Work, below, is_closed, names_in};
use crate::error::{Doing, Result};
use crate::ledger::{Entry, Kind};
use crate::plan::{RelPath, STATE_FOLDER, Task, enclosing};
use crate::sys::{self, Stamp, flock};
use crate::workspace::Scanner;
use crate::workspace::hashing::{kind_of, read_entry};

impl Work<'_> {
    /// The changes that the task may still make, since its plan may have been amended.
    pub(super) fn changes(&self, task: &Task) -> Result<Changes> {
        Ok(self.harvested()?.within(task.writable()))
    }

    pub fn dropped(&self, task: &Task) -> Result<Dropped> {
        self.changes(task).map(|changes| changes.dropped)
    }

    /// The first call takes the view apart, so the worker must have stopped.
    pub(super) fn harvested(&self) -> Result<Changes> {
        if let Some(changes) = self.load(CHANGES)? {
            return Ok(changes);
        }
        let _lock = self.turn_to_harvest()?;
        let changes = self.changes_so_far()?;
        let files = changes.paths.values().filter_map(|change| change.new.entry()).map(|entry| self.object(&entry));
        let folders = self.folder.ancestors().skip(1).take(3).map(Path::to_owned).chain([self.folder.join(OBJECTS)]);
        sys::sync_all_of(&Vec::from_iter(files.chain(folders)), &self.folder).doing("sync", &self.folder)?;
        self.save(CHANGES, &changes)?;
        self.clear(Stage::Worker)?;
        Ok(changes)
    }

    pub(super) fn turn_to_harvest(&self) -> Result<flock::Held> {
        self.lock("harvest.lock")
    }

    /// Leaves the view whole. The caller has the turn to harvest.
    pub(super) fn changes_so_far(&self) -> Result<Changes> {
        if let Some(changes) = self.load(CHANGES)? {
            return Ok(changes);
        }
        let (start, scanner, objects) = (self.start()?, self.workspace.scanner(), self.folder.join(OBJECTS));
        // Objects are second names for the view's files, which may have been written since an earlier look.
        sys::remove_tree(&objects).and_then(|()| fs::create_dir(&objects)).doing("create", &objects)?;
        let in_layer = |path: &RelPath| scanner.below_top(path.as_str()).into_owned();
        let own: HashSet<_> = start.scope.iter().chain(&start.shared).map(in_layer).collect();
        let ignored_scopes = start.scope.iter().map(in_layer).filter(|path| scanner.ignores(path, true));
        let mut harvest = Harvest {
            work: self,
            lower: self.workspace.covered_folders()?.swap_remove(0),
            upper: self.upper(Stage::Worker),
            above: own.iter().flat_map(|path| enclosing(path).skip(1)).map(str::to_owned).collect(),
            never_ignored: ignored_scopes.chain(start.artifacts.iter().map(in_layer)).collect(),
            own,
            start,
            scanner,
            changes: Changes::default(),
        };
        let root = Folder { in_upper: true, in_lower: true, hides_lower: false, own: false, arrived: false };
        harvest.folder("", root).doing("collect the work in", &harvest.upper)?;
        Ok(harvest.changes)
    }
}

/// Paths here are relative to the layers' root, which is git's top level if there is one.
struct Harvest<'a> {
    work: &'a Work<'a>,
    scanner: Scanner<'a>,
    start: Start,
    lower: PathBuf,
    upper: PathBuf,
    /// The task's paths.
    own: HashSet<String>,
    /// The folders on the way to them.
    above: HashSet<String>,
    /// Evidence, whatever `.gitignore` says.
    never_ignored: HashSet<String>,
    changes: Changes,
}

/// What holds for everything directly inside a folder.
#[derive(Clone, Copy)]
struct Folder {
    in_upper: bool,
    in_lower: bool,
    /// The view shows nothing of the lower folder, so what the upper one lacks is absent.
    hides_lower: bool,
    own: bool,
    /// It was moved here after the work began, with files that look older.
    arrived: bool,
}

/// One path in both layers.
struct Pair<'a> {
    path: &'a str,
    upper: Option<Metadata>,
    lower: Option<Metadata>,
    /// The lower one is as it was when the work began.
    undisturbed: bool,
}

fn is_folder(found: &Option<Metadata>) -> bool {
    found.as_ref().is_some_and(Metadata::is_dir)
}

/// `None` for a folder.
fn entry_of(layer: &Path, path: &str, found: &Option<Metadata>) -> io::Result<Option<Entry>> {
    let file = found.as_ref().filter(|found| !found.is_dir());
    file.map_or(Ok(None), |file| read_entry(&below(layer, path), kind_of(file), file.len()))
}

impl Harvest<'_> {
    fn folder(&mut self, path: &str, folder: Folder) -> io::Result<()> {
        let mut names = BTreeSet::new();
        if folder.in_upper {
            names.extend(names_in(&below(&self.upper, path))?);
        }
        if folder.in_lower && folder.hides_lower {
            // What cannot be read in the project is left alone.
            names.extend(names_in(&below(&self.lower, path)).unwrap_or_default());
        }
        names.iter().try_for_each(|name| self.entry(&sys::child(path, name), folder))
    }

    fn entry(&mut self, path: &str, outer: Folder) -> io::Result<()> {
        let upper = if outer.in_upper { self.open_upper(path)? } else { None };
        let lower = outer.in_lower.then(|| fs::symlink_metadata(below(&self.lower, path)).ok()).flatten();
        // Git's files are never the task's. Every use of git writes some, so only a new repository is news.
        if path.rsplit('/').next() == Some(".git") {
            self.changes.dropped.paths.extend((upper.is_some() && lower.is_none()).then(|| self.in_project(path)));
            return Ok(());
        }
        let touched = lower.as_ref().map(Stamp::of).filter(|stamp| stamp.changed > self.start.began);
        let inner = Folder {
            in_upper: is_folder(&upper),
            in_lower: is_folder(&lower),
            hides_lower: outer.hides_lower || !is_folder(&upper) || sys::is_opaque(&below(&self.upper, path)),
            own: outer.own || self.own.contains(path),
            // A change inside a folder sets both of its times, and moving it only one.
            arrived: outer.arrived || touched.is_some_and(|stamp| stamp.changed != stamp.modified),
        };
        let pair = Pair { path, upper, lower, undisturbed: touched.is_none() && !outer.arrived };
        if inner.own {
            let before = self.changes.paths.len();
            if inner.in_upper || inner.in_lower {
                self.folder(path, inner)?;
            }
            return self.keep(&pair, self.changes.paths.len() > before);
        }
        let descend = inner.in_upper || (inner.in_lower && self.above.contains(path));
        if descend && self.in_project(path) != STATE_FOLDER {
            self.folder(path, Folder { arrived: false, ..inner })?;
        }
        if inner.in_upper { Ok(()) } else { self.note_dropped(&pair) }
    }

    /// What the view has at `path`, made readable if the worker left it otherwise.
    fn open_upper(&self, path: &str) -> io::Result<Option<Metadata>> {
        let place = below(&self.upper, path);
        // Whiteouts are devices, and other special files cannot be kept, so all count as absent.
        let found = sys::if_present(fs::symlink_metadata(&place))?;
        let found = found.filter(|found| found.is_dir() || kind_of(found) != Kind::Unreadable);
        if let Some(found) = found.as_ref().filter(|found| !found.is_symlink()) {
            let needed = if found.is_dir() { 0o500 } else { 0o400 };
            if sys::mode(found) & needed != needed {
                sys::set_mode(&place, sys::mode(found) | needed)?;
            }
        }
        Ok(found)
    }

    fn in_project(&self, path: &str) -> String {
        let (mut inside, mut ups) = (path, String::new());
        let mut parts = self.scanner.prefix.split_terminator('/').peekable();
        while let Some(rest) = parts.peek().and_then(|part| inside.strip_prefix(part)?.strip_prefix('/')) {
            (inside, _) = (rest, parts.next());
        }
        ups.extend(parts.map(|_| "../"));
        ups + inside
    }

    fn note_dropped(&mut self, &Pair { path, ref upper, ref lower, .. }: &Pair) -> io::Result<()> {
        if self.scanner.ignores(path, upper.is_none() && is_folder(lower)) {
            self.changes.dropped.ignored += 1;
        } else if is_folder(lower) || entry_of(&self.upper, path, upper)? != entry_of(&self.lower, path, lower)? {
            self.changes.dropped.paths.push(self.in_project(path));
        }
        Ok(())
    }

    /// Records the change, if any, at one of the task's paths.
    fn keep(&mut self, pair: &Pair, changed_inside: bool) -> io::Result<()> {
        let name = self.in_project(pair.path);
        let base = self.base(&name, pair)?;
        let lower_mode = pair.lower.as_ref().map(sys::mode);
        let mode_changed = |upper| pair.undisturbed && lower_mode.is_some_and(|mode| mode != sys::mode(upper));
        let new = match &pair.upper {
            Some(folder) if folder.is_dir() => {
                let differs = if is_folder(&pair.lower) {
                    // Publishing must open a read-only folder to write in it, and close it again.
                    mode_changed(folder) || (changed_inside && lower_mode.is_some_and(is_closed))
                } else {
                    changed_inside || !self.was_folder(&name)
                };
                differs.then_some(Node::Folder { mode: sys::mode(folder) })
            }
            Some(file) => {
                let entry = entry_of(&self.upper, pair.path, &pair.upper)?.ok_or(io::ErrorKind::NotFound)?;
                (base != Some(entry) || mode_changed(file)).then(|| self.store(pair.path, entry, file)).transpose()?
            }
            None if is_folder(&pair.lower) => pair.undisturbed.then_some(Node::NoFolder),
            None => base.map(|_| Node::NoFile),
        };
        if let Some(new) = new {
            let ignored = !self.start.listed.contains_key(&name) && self.is_ignored(pair);
            self.changes.paths.insert(name, Change { new, base, ignored });
        }
        Ok(())
    }

    /// An ignored file was not read at the start, but can be read now if nothing has touched it since.
    fn base(&self, name: &str, pair: &Pair) -> io::Result<Option<Entry>> {
        let Start { carried, listed, unlisted, .. } = &self.start;
        match carried.get(name).copied().or(listed.get(name).copied().map(Some)) {
            Some(known) => Ok(known),
            None if pair.undisturbed && enclosing(name).any(|folder| unlisted.contains(folder)) => {
                entry_of(&self.lower, pair.path, &pair.lower)
            }
            None => Ok(None),
        }
    }

    fn was_folder(&self, name: &str) -> bool {
        let inside = sys::child(name, "");
        self.start.listed.range(inside.clone()..).next().is_some_and(|(path, _)| path.starts_with(&inside))
    }

    fn is_ignored(&self, pair: &Pair) -> bool {
        let folder = pair.upper.as_ref().or(pair.lower.as_ref()).is_some_and(Metadata::is_dir);
        let named = (!folder && self.own.contains(pair.path))
            || enclosing(pair.path).any(|outer| self.never_ignored.contains(outer));
        !named && self.scanner.ignores(pair.path, folder)
    }

    fn store(&self, path: &str, entry: Entry, metadata: &Metadata) -> io::Result<Node> {
        let source = below(&self.upper, path);
        if entry.kind == Kind::Link {
            return Ok(Node::Link { entry, target: sys::escape_os(fs::read_link(source)?) });
        }
        // A link and not a move, so that the upper layer stays whole until the changes are saved.
        let object = self.work.object(&entry);
        if !object.exists() {
            fs::hard_link(source, &object)?;
        }
        Ok(Node::File { entry, mode: sys::mode(metadata), modified: Stamp::of(metadata).modified })
    }
}
