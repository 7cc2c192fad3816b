//! Finding and hashing the files that a plan pins: its resources and its executables.
//!
//! An `Err` here is a message for the plan's author.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, io};

use super::{Depth, Scanner};
use crate::error::in_words;
use crate::plan::{BUILT_IN, Digest, Invocation, RelPath, Task};
use crate::sys::{self, Stamp, hash_file};

/// The name of the hash cache for pinned files.
const CACHE_NAME: &str = "pins";
/// A smaller resource is read sooner than it is looked up.
const MIN_CACHED_BYTES: u64 = 64 << 10;
/// The size of the largest file that may be sent to a worker.
pub(super) const MAX_INPUT_BYTES: u64 = 256 << 10;

/// What a scanner has already found out, because many tasks name the same files.
#[derive(Default)]
pub(super) struct Memo {
    resources: Mutex<HashMap<(RelPath, Depth), Result<Digest, String>>>,
    programs: Mutex<HashMap<ProgramName, Result<Program, String>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct ProgramName {
    command: String,
    /// The `PATH` to search, if the plan sets one.
    search_path: Option<String>,
}

/// The path to run, and the digest of the file that it leads to.
type Program = (PathBuf, Digest);

impl Scanner<'_> {
    /// The task's resources and check executables that are no longer as they were pinned.
    pub fn changed_resources(&self, task: &Task, depth: Depth) -> Vec<String> {
        let mut changed = Vec::new();
        for (path, pinned) in &task.resource_hashes {
            if self.resource(path, depth) != Ok(*pinned) {
                changed.push(path.to_string());
            }
        }
        for check in &task.checks {
            match self.program(check.invocation()) {
                Ok((_, digest)) if digest == check.command_hash => {}
                Ok(_) if is_path(&check.command) => changed.push(check.command.clone()),
                // Often no file has changed, and the caller merely has another PATH.
                Ok((path, _)) => changed.push(format!("{} (this PATH gives {})", check.command, path.display())),
                Err(_) => changed.push(format!("{} (not found)", check.command)),
            }
        }
        changed.dedup();
        changed
    }

    /// A resource's bytes, if they are still the pinned ones.
    pub fn pinned_bytes(&self, task: &Task, path: &RelPath) -> Option<Vec<u8>> {
        let pinned = task.resource_hashes.get(path)?;
        let bytes = sys::read_regular(&self.at(path.as_str()), false, MAX_INPUT_BYTES).ok()?;
        if Digest::of(&bytes) == *pinned { Some(bytes) } else { None }
    }

    /// The task's artifacts that are not regular files.
    pub fn missing_artifacts(&self, task: &Task) -> Vec<RelPath> {
        let is_present = |path: &RelPath| self.require_no_link(path).is_ok() && self.at(path.as_str()).is_file();
        task.artifacts.iter().filter(|path| !is_present(path)).cloned().collect()
    }

    /// Fails if the path, or a folder on the way to it, is a symbolic link.
    pub fn require_no_link(&self, path: &RelPath) -> Result<(), String> {
        if !path.is_root() && (self.is_behind_link(path.as_str()) || self.at(path.as_str()).is_symlink()) {
            return Err(format!("{path} passes through a symbolic link"));
        }
        Ok(())
    }

    /// Finds the program of a check or a worker. Links in its path are kept, so that proxies and virtualenvs work.
    pub fn program(&self, invocation: Invocation) -> Result<Program, String> {
        if invocation.command == BUILT_IN {
            return Ok((self.workspace.nexus.clone(), Digest::of(BUILT_IN)));
        }
        let search_path = sys::variables::get(invocation.env, "PATH").cloned();
        let name = ProgramName { command: invocation.command.into(), search_path };
        // The lock is held throughout, so that threads which want the same executable hash it once.
        let mut programs = self.memo.programs.lock().unwrap();
        programs.entry(name).or_insert_with_key(|name| self.find_program(name)).clone()
    }

    pub(super) fn resource(&self, path: &RelPath, depth: Depth) -> Result<Digest, String> {
        let mut resources = self.memo.resources.lock().unwrap();
        resources.entry((path.clone(), depth)).or_insert_with(|| self.hash_resource(path, depth)).clone()
    }

    fn hash_resource(&self, path: &RelPath, depth: Depth) -> Result<Digest, String> {
        self.require_no_link(path)?;
        let file = self.at(path.as_str());
        let use_cache = depth == Depth::Cached && fs::metadata(&file).is_ok_and(|it| it.len() >= MIN_CACHED_BYTES);
        let depth = if use_cache { Depth::Cached } else { Depth::EveryByte };
        self.hash_pinned(&file, depth).map_err(|error| format!("cannot pin {path}: {}", in_words(&error)))
    }

    fn find_program(&self, name: &ProgramName) -> Result<Program, String> {
        let project = &self.workspace.root;
        let command = &name.command;
        let search_path = match &name.search_path {
            Some(path) => Some(OsString::from(path)),
            None => env::var_os("PATH"),
        };
        let Some(found) = sys::find_program(command, search_path, project) else {
            return Err(why_not_found(command));
        };
        let program = project.join(found);
        // A program in the project is hashed as this scanner sees it, which may be through a private tree.
        let file = match program.strip_prefix(project) {
            Ok(inside) => self.root.join(inside),
            Err(_) => program.clone(),
        };
        match self.hash_pinned(&file, Depth::Cached) {
            Ok(digest) => Ok((program, digest)),
            Err(error) => Err(format!("cannot pin {command}: {}", in_words(&error))),
        }
    }

    fn hash_pinned(&self, file: &Path, depth: Depth) -> io::Result<Digest> {
        let metadata = fs::metadata(file)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let stamp = Stamp::of(&metadata);
        if depth == Depth::EveryByte {
            return hash_file(file, true, stamp.size);
        }
        let caches = &self.workspace.hashes;
        if let Some(digest) = caches.get(CACHE_NAME).get(&stamp) {
            return Ok(digest);
        }
        let digest = hash_file(file, true, stamp.size)?;
        // The files of a private tree have stamps of their own, which are never seen again.
        let is_copy = self.in_tree && file.starts_with(&self.root);
        if !is_copy && stamp.is_settled(self.began) {
            caches.set(CACHE_NAME, caches.get(CACHE_NAME).with(stamp, digest));
        }
        Ok(digest)
    }
}

/// Whether a command is a path, as opposed to a name to look up on `PATH`.
fn is_path(command: &str) -> bool {
    command.contains(['/', '\\'])
}

fn why_not_found(command: &str) -> String {
    if is_path(command) {
        format!("{command} is not an executable file")
    } else if sys::comes_with_git(command) {
        format!("\"{command}\" is not on PATH; install Git for Windows, which has it")
    } else if command.contains(' ') {
        format!("\"{command}\" is not on PATH; there is no shell, so put arguments in args")
    } else {
        format!("\"{command}\" is not on PATH")
    }
}
