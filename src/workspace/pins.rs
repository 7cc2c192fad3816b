//! Finding and hashing the resources and executables that a plan pins.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use super::{Config, Depth, Scanner};
use crate::error::in_words;
use crate::plan::{BUILT_IN, CheckpointName, Digest, Files, Invocation, Policy, RelPath, Task, UatMode};
use crate::sys::{self, Stamp, hash_file};

const CACHE: &str = "pins";
/// A smaller resource is read sooner than it is looked up.
const WORTH_CACHING: u64 = 64 << 10;
const MAX_INPUT_BYTES: u64 = 256 << 10;
const MAX_PACKET_BYTES: u64 = 1 << 20;

type Pin<T> = Result<T, String>;

/// A command, and the PATH to find it on if the plan sets one.
type Lookup = (String, Option<String>);

/// Many tasks name the same files.
#[derive(Default)]
pub(super) struct Memo {
    resources: Mutex<HashMap<(RelPath, bool), Pin<Digest>>>,
    programs: Mutex<HashMap<Lookup, Pin<(PathBuf, Digest)>>>,
}

impl Scanner<'_> {
    /// The task's resources and check executables that are no longer as they were pinned.
    pub fn changed_resources(&self, task: &Task, depth: Depth) -> Vec<String> {
        let resources = task.resource_hashes.iter().filter(|(path, pin)| self.resource(path, depth) != Ok(**pin));
        let mut changed: Vec<_> = resources.map(|(path, _)| path.to_string()).collect();
        for check in &task.checks {
            match self.program(check.invocation()) {
                Ok((_, digest)) if digest == check.command_hash => {}
                Ok(_) if check.command.contains(['/', '\\']) => changed.push(check.command.clone()),
                // Often no file has changed, and the caller's PATH is another.
                Ok((path, _)) => changed.push(format!("{} (this PATH gives {})", check.command, path.display())),
                Err(_) => changed.push(format!("{} (not found)", check.command)),
            }
        }
        changed.dedup();
        changed
    }

    /// A resource's bytes, if they are the pinned ones.
    pub fn pinned_bytes(&self, task: &Task, path: &RelPath) -> Option<Vec<u8>> {
        let bytes = sys::read_regular(&self.at(path.as_str()), false, MAX_INPUT_BYTES).ok()?;
        (task.resource_hashes.get(path) == Some(&Digest::of(&bytes))).then_some(bytes)
    }

    pub fn resource(&self, path: &RelPath, depth: Depth) -> Pin<Digest> {
        let mut memo = self.memo.resources.lock().unwrap();
        let hash = || {
            self.plain(path)?;
            let file = self.at(path.as_str());
            let large = depth == Depth::Cached && fs::metadata(&file).is_ok_and(|found| found.len() >= WORTH_CACHING);
            self.hash_pinned(&file, large).map_err(|error| format!("cannot pin {path}: {}", in_words(&error)))
        };
        memo.entry((path.clone(), depth == Depth::Cached)).or_insert_with(hash).clone()
    }

    /// The path to run, as named, so that proxies and virtualenvs work; and the digest of the file it leads to.
    pub fn program(&self, invocation: Invocation) -> Pin<(PathBuf, Digest)> {
        let (command, search) = (invocation.command, invocation.env.get("PATH"));
        if command == BUILT_IN {
            return Ok((self.workspace.nexus.clone(), Digest::of(BUILT_IN)));
        }
        let locate = || {
            let project = &self.workspace.root;
            let search = search.map(Into::into).or_else(|| std::env::var_os("PATH"));
            let program =
                which::which_in(command, search, project).map_err(|_| match command.contains(['/', '\\']) {
                    true => format!("{command} is not an executable file"),
                    false if command.contains(' ') => {
                        format!("\"{command}\" is not on PATH; there is no shell, so put arguments in args")
                    }
                    false => format!("\"{command}\" is not on PATH"),
                })?;
            let program = project.join(program);
            let seen = program.strip_prefix(project).map_or(program.clone(), |inside| self.root.join(inside));
            let digest =
                self.hash_pinned(&seen, true).map_err(|error| format!("cannot pin {command}: {}", in_words(&error)))?;
            Ok((program, digest))
        };
        // Held throughout, so that threads which want the same executable hash it once.
        self.memo.programs.lock().unwrap().entry((command.to_owned(), search.cloned())).or_insert_with(locate).clone()
    }

    fn hash_pinned(&self, file: &Path, cached: bool) -> io::Result<Digest> {
        let metadata = fs::metadata(file)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let (stamp, caches) = (Stamp::of(&metadata), &self.workspace.hashes);
        if let Some(digest) = cached.then(|| caches.get(CACHE).get(&stamp)).flatten() {
            return Ok(digest);
        }
        let digest = hash_file(file, true, stamp.size)?;
        let in_overlay = self.in_view && file.starts_with(&self.root);
        if cached && !in_overlay && stamp.is_settled(self.began) {
            caches.set(CACHE, caches.get(CACHE).with(stamp, digest));
        }
        Ok(digest)
    }

    fn plain(&self, path: &RelPath) -> Pin<()> {
        let is_link = || fs::symlink_metadata(self.at(path.as_str())).is_ok_and(|found| found.is_symlink());
        if !path.is_root() && (self.is_behind_link(path.as_str()) || is_link()) {
            return Err(format!("{path} passes through a symbolic link"));
        }
        Ok(())
    }

    /// The task's artifacts that are not regular files.
    pub fn missing_artifacts(&self, task: &Task) -> Vec<RelPath> {
        let present = |path: &RelPath| self.plain(path).is_ok() && self.at(path.as_str()).is_file();
        task.artifacts.iter().filter(|path| !present(path)).cloned().collect()
    }
}

/// The project's answers to the plan reader's questions.
pub struct Pinning<'a> {
    scanner: Scanner<'a>,
    workers: bool,
    file_arguments: bool,
    config: OnceLock<Pin<Config>>,
}

impl<'a> Pinning<'a> {
    pub fn new(scanner: Scanner<'a>) -> Self {
        Self { scanner, workers: true, file_arguments: true, config: OnceLock::new() }
    }

    pub fn without_workers(self) -> Self {
        Self { workers: false, ..self }
    }

    /// For a plan that no new run will rest on, whose arguments may by now name files that its workers made.
    pub fn without_file_arguments(self) -> Self {
        Self { file_arguments: false, ..self }
    }

    fn config(&self) -> Pin<&Config> {
        let config = self.config.get_or_init(|| Config::read(&self.scanner.root).map_err(|error| error.to_string()));
        config.as_ref().map_err(String::clone)
    }
}

impl Files for Pinning<'_> {
    fn plain(&self, path: &RelPath) -> Pin<()> {
        self.scanner.plain(path)
    }

    fn resource(&self, path: &RelPath) -> Pin<Digest> {
        self.scanner.resource(path, Depth::EveryByte)
    }

    fn executable(&self, invocation: Invocation) -> Pin<Digest> {
        self.scanner.program(invocation).map(|(_, digest)| digest)
    }

    fn named_file(&self, cwd: &RelPath, argument: &str) -> Option<String> {
        let file =
            Some(self.scanner.root.join(cwd).join(argument)).filter(|file| self.file_arguments && file.is_file())?;
        let mut plain = PathBuf::new();
        for part in file.components() {
            match part {
                Component::ParentDir => _ = plain.pop(),
                part => plain.push(part),
            }
        }
        Some(plain.strip_prefix(&self.scanner.root).map_or_else(|_| argument.to_owned(), sys::portable))
    }

    fn sendable(&self, packet: &[&RelPath]) -> Pin<()> {
        let size = |path: &&RelPath| fs::metadata(self.scanner.at(path.as_str())).map_or(0, |found| found.len());
        match packet.iter().find(|path| size(path) > MAX_INPUT_BYTES) {
            Some(path) => Err(format!("{path} is larger than 256 KiB")),
            None if packet.iter().map(size).sum::<u64>() > MAX_PACKET_BYTES => {
                Err("the instructions and the input together are larger than 1 MiB".into())
            }
            None => Ok(()),
        }
    }

    fn policy(&self, checkpoint: &CheckpointName) -> Pin<Policy> {
        self.config().map(|config| config.policy(checkpoint))
    }

    fn uat_mode(&self) -> Pin<UatMode> {
        self.config().map(Config::uat_mode)
    }

    fn pins_workers(&self) -> bool {
        self.workers
    }
}
