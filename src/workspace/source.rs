//! Listing a whole work tree: its source, and as much of what is ignored as the caller asks for.
//!
//! Paths here are portable, and relative to the top of the work tree. Nothing is read but `.gitignore` files.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::Workspace;
use super::git::project_path;
use super::hashing::kind_of;
use super::ignores::Rules;
use crate::error::{Doing, Result};
use crate::ledger::Kind;
use crate::plan::{STATE_FOLDER, enclosing};
use crate::sys::{self, Stamp, map_in_parallel};

/// How the names of the files that publishing is about to put in place begin.
pub(super) const STAGED_PREFIX: &str = ".nexus-staged-";
/// What a folder's owner needs in order to list it and change what is in it.
pub(super) const OPEN_FOLDER: u32 = 0o700;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Source,
    /// Ignored, but named by the task, so that it is part of the task's change.
    Named,
    Ignored,
}

pub(super) struct ListedFile {
    pub path: String,
    pub class: Class,
    pub kind: Kind,
    pub mode: u32,
    pub stamp: Stamp,
}

impl ListedFile {
    /// Whether it is as it was when it was listed.
    pub fn is_still_at(&self, top: &Path) -> bool {
        fs::symlink_metadata(below(top, &self.path)).is_ok_and(|found| Stamp::of(&found) == self.stamp)
    }
}

pub(super) struct ListedFolder {
    pub path: String,
    pub class: Class,
    pub mode: u32,
    pub files: Vec<ListedFile>,
}

#[derive(Default)]
pub(super) struct TreeListing {
    /// A folder comes before the folders in it. The first is the top.
    pub folders: Vec<ListedFolder>,
    /// The ignored folders that were not entered.
    pub passed_over: Vec<String>,
    /// The folders that have a `.git`.
    pub repositories: Vec<String>,
    pub sockets: Vec<String>,
    /// Nothing is known of what lies at or below these paths.
    pub unreadable: Vec<String>,
}

impl TreeListing {
    pub fn files(&self) -> impl Iterator<Item = &ListedFile> {
        self.folders.iter().flat_map(|folder| &folder.files)
    }

    fn absorb(&mut self, other: Self) {
        self.folders.extend(other.folders);
        self.passed_over.extend(other.passed_over);
        self.repositories.extend(other.repositories);
        self.sockets.extend(other.sockets);
        self.unreadable.extend(other.unreadable);
    }
}

type PathTest<'a> = &'a (dyn Fn(&str) -> bool + Sync);

pub(super) struct Lister<'a> {
    pub workspace: &'a Workspace,
    /// The top of the project's work tree, or of a copy of it.
    pub top: &'a Path,
    /// If given, only what lies at or below these paths is listed, with the folders on the way to them.
    pub only: Option<&'a HashSet<String>>,
    /// Whether this file (`false`), or anything in this folder (`true`), is source whatever the ignore rules say.
    pub tracked: &'a (dyn Fn(&str, bool) -> bool + Sync),
    /// The task's artifacts, shared paths and scopes.
    pub named: &'a HashSet<String>,
    /// Which ignored folders to enter. With `None`, ignored files are not listed either.
    pub enter_ignored: Option<PathTest<'a>>,
    /// For a worker's tree, which `.gitignore` files the worker may write. The project's own version of each
    /// other one still applies, so that deleting it does not turn build output into source.
    pub worker_may_write: Option<PathTest<'a>>,
}

/// A folder that is still to be listed.
struct Pending {
    path: String,
    mode: u32,
    class: Class,
    /// What the files in it are, unless they are tracked or the rules ignore them.
    inherited: Class,
    rules: Rules,
}

/// Something in a folder.
struct Child {
    path: String,
    /// It is `None` if the folder was not read, and then the child may not exist.
    entry: Option<DirEntry>,
}

impl Lister<'_> {
    pub fn list(&self) -> Result<TreeListing> {
        let top = fs::metadata(self.top).doing("list", self.top)?;
        let above_named: HashSet<_> = self.named.iter().flat_map(|path| enclosing(path)).collect();
        let rules = match &self.workspace.git {
            Some(git) => Rules::of_repository(git, &self.workspace.matchers)?,
            None => Rules::default(),
        };
        let mut listing = TreeListing::default();
        let mut level = vec![Pending {
            path: String::new(),
            mode: permissions(&top),
            class: Class::Source,
            inherited: Class::Source,
            rules,
        }];
        while !level.is_empty() {
            let visits = map_in_parallel(&level, level.len() >= 8, |folder| self.visit(folder, &above_named));
            let mut next = Vec::new();
            for (folder, visit) in level.iter().zip(visits) {
                match visit {
                    Ok((found, inner)) => {
                        listing.absorb(found);
                        next.extend(inner);
                    }
                    Err(error) if folder.path.is_empty() => return Err(error).doing("list", self.top),
                    Err(error) if is_gone(&error) => {}
                    Err(error) if is_out_of_reach(&error) => listing.unreadable.push(folder.path.clone()),
                    Err(error) => return Err(error).doing("list", below(self.top, &folder.path)),
                }
            }
            level = next;
        }
        Ok(listing)
    }

    fn visit(&self, folder: &Pending, above_named: &HashSet<&str>) -> io::Result<(TreeListing, Vec<Pending>)> {
        let place = below(self.top, &folder.path);
        if self.worker_may_write.is_some() && folder.mode & 0o500 != 0o500 {
            // What a worker has locked away is still its work.
            sys::set_mode(&place, folder.mode | 0o500)?;
        }
        let entries = self.children(&folder.path, &place)?;
        let rules = self.rules_in(folder, &place, &entries);
        let mut inherited = folder.inherited;
        // `build/*`, and the `*` that a virtualenv writes into itself, ignore a folder in all but name.
        if self.named.contains(&folder.path) && rules.exclude(&sys::child(&folder.path, "any name"), false) {
            inherited = Class::Named;
        }

        // Most folders can spare their files these two searches.
        let may_have_named = folder.path.is_empty() || above_named.contains(folder.path.as_str());
        let may_have_tracked = folder.class == Class::Source;

        let mut found = TreeListing::default();
        let mut files = Vec::with_capacity(entries.len());
        let mut inner = Vec::new();
        for Child { path, entry } in entries {
            let name = name_of(&path);
            if name == ".git" {
                found.repositories.push(folder.path.clone());
                continue;
            }
            if name.starts_with(STAGED_PREFIX) || is_state_folder(&path) {
                continue;
            }
            let is_folder = match &entry {
                Some(entry) => entry.file_type().is_ok_and(|kind| kind.is_dir()),
                None => is_folder(&below(&place, name)),
            };
            if !is_folder && !self.wants_all_of(&path) {
                continue;
            }
            let by_rules = match inherited {
                Class::Source if !rules.exclude(&path, is_folder) => Class::Source,
                Class::Named => Class::Named,
                Class::Source | Class::Ignored if may_have_named && self.named.contains(&path) => Class::Named,
                Class::Source | Class::Ignored => Class::Ignored,
            };
            let is_source = by_rules == Class::Source || (may_have_tracked && (self.tracked)(&path, is_folder));
            let class = if is_source { Class::Source } else { by_rules };
            if class == Class::Ignored && !is_folder && self.enter_ignored.is_none() {
                continue;
            }
            if class == Class::Ignored && is_folder && !above_named.contains(path.as_str()) && !self.enters(&path) {
                found.passed_over.push(path);
                continue;
            }
            let metadata = match &entry {
                Some(entry) => entry.metadata(),
                None => fs::symlink_metadata(below(&place, name)),
            };
            let metadata = match metadata {
                Ok(metadata) => metadata,
                Err(error) if is_gone(&error) => continue,
                Err(error) if is_out_of_reach(&error) => {
                    found.unreadable.push(path);
                    continue;
                }
                Err(error) => return Err(error),
            };
            let mode = permissions(&metadata);
            let kind = kind_of(&metadata);
            if metadata.is_dir() {
                inner.push(Pending { path, mode, class, inherited: by_rules, rules: rules.clone() });
            } else if kind != Kind::Unreadable {
                files.push(ListedFile { path, class, kind, mode, stamp: Stamp::of(&metadata) });
            } else if is_socket(&metadata) {
                found.sockets.push(path);
            }
        }
        found.folders.push(ListedFolder { path: folder.path.clone(), class: folder.class, mode: folder.mode, files });
        Ok((found, inner))
    }

    fn wants_all_of(&self, path: &str) -> bool {
        self.only.is_none_or(|only| enclosing(path).any(|outer| only.contains(outer)))
    }

    /// A folder that is merely on the way to the wanted paths may be huge, so it is not read.
    fn children(&self, folder: &str, place: &Path) -> io::Result<Vec<Child>> {
        if self.wants_all_of(folder) {
            let child = |entry: DirEntry| Child { path: child_path(folder, &entry.file_name()), entry: Some(entry) };
            return fs::read_dir(place)?.map(|entry| entry.map(child)).collect();
        }
        let on_the_way = self.only.into_iter().flatten().flat_map(|path| enclosing(path));
        let inside = on_the_way.filter(|path| !path.is_empty() && sys::parent(path) == folder);
        Ok(BTreeSet::from_iter(inside).into_iter().map(|path| Child { path: path.to_owned(), entry: None }).collect())
    }

    fn enters(&self, ignored_folder: &str) -> bool {
        self.enter_ignored.is_some_and(|enter| enter(ignored_folder))
    }

    fn rules_in(&self, folder: &Pending, place: &Path, children: &[Child]) -> Rules {
        let mut rules = folder.rules.clone();
        if folder.inherited != Class::Source {
            return rules;
        }
        let matchers = &self.workspace.matchers;
        if !self.wants_all_of(&folder.path) || children.iter().any(|child| name_of(&child.path) == ".gitignore") {
            rules = rules.entering(place, &folder.path, matchers);
        }
        if self.worker_may_write.is_some_and(|may_write| !may_write(&sys::child(&folder.path, ".gitignore"))) {
            rules = rules.entering(&below(self.workspace.top(), &folder.path), &folder.path, matchers);
        }
        rules
    }
}

impl Workspace {
    /// The top of git's work tree, or else the project.
    pub(super) fn top(&self) -> &Path {
        self.git.as_ref().map_or(&self.root, |git| git.top())
    }

    /// The project's path below [`top`](Self::top).
    pub(super) fn prefix(&self) -> &str {
        self.git.as_ref().map_or("", |git| git.prefix())
    }

    /// The source files that have been written at or after a time in nanoseconds, by their paths from the project.
    pub fn source_written_since(&self, since: i64) -> Result<Vec<String>> {
        let listing = self.list_source(&HashSet::new(), None)?;
        let written = listing.files().filter(|file| file.stamp.changed >= since);
        Ok(written.map(|file| project_path(self.prefix(), &file.path)).collect())
    }

    /// Lists the project's own work tree.
    pub(super) fn list_source(&self, named: &HashSet<String>, enter_ignored: Option<PathTest>) -> Result<TreeListing> {
        let index = self.git.as_ref().map(|git| git.tracked()).transpose()?;
        let tracked = |path: &str, is_folder: bool| index.as_ref().is_some_and(|index| index.has(path, is_folder));
        Lister {
            workspace: self,
            top: self.top(),
            only: None,
            tracked: &tracked,
            named,
            enter_ignored,
            worker_may_write: None,
        }
        .list()
    }
}

/// Where the file with this portable name is.
pub(super) fn below(root: &Path, path: &str) -> PathBuf {
    if path.contains('\\') { root.join(sys::unescape(path)) } else { root.join(path) }
}

/// The last part of a portable path.
pub(super) fn name_of(path: &str) -> &str {
    &path[memchr::memrchr(b'/', path.as_bytes()).map_or(0, |slash| slash + 1)..]
}

/// The portable path of something in a folder. Nearly every name is portable as it is, which saves a copy.
fn child_path(folder: &str, name: &OsStr) -> String {
    match name.to_str() {
        Some(name) if !name.bytes().any(|byte| byte == b'\\' || byte.is_ascii_control()) => sys::child(folder, name),
        _ => sys::child(folder, &sys::escape_os(name)),
    }
}

/// The portable names of what is in a folder.
pub(super) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|entry| Ok(sys::escape_os(entry?.file_name()))).collect()
}

/// A link to a folder is not a folder.
pub(super) fn is_folder(place: &Path) -> bool {
    fs::symlink_metadata(place).is_ok_and(|found| found.is_dir())
}

/// The nine permission bits. Those of a link mean nothing, and differ between systems.
pub(super) fn permissions(metadata: &Metadata) -> u32 {
    if metadata.is_symlink() { 0o777 } else { sys::mode(metadata) & 0o777 }
}

pub(super) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// We may not read it, or its path is longer than the system allows.
pub(super) fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidFilename)
}

/// One repository may hold several projects, each with its state.
fn is_state_folder(path: &str) -> bool {
    path.strip_suffix(STATE_FOLDER).is_some_and(|project| project.is_empty() || project.ends_with('/'))
}

#[cfg(unix)]
fn is_socket(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_socket(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_socket(_: &Metadata) -> bool {
    false
}
