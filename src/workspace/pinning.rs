//! The project's answers to the questions that reading a plan raises.

use std::collections::HashSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use super::config::CheckpointSettings;
use super::pins::MAX_INPUT_BYTES;
use super::{Config, Depth, Scanner};
use crate::plan::{Checkpoint, CheckpointName, Digest, Files, Invocation, Plan, RelPath, Task, UatMode, enclosing};
use crate::sys;

/// The size of all the files that are sent to one worker.
const MAX_PACKET_BYTES: u64 = 1 << 20;

/// Pins a plan to the project as it is now. By default the plan is held to the rules for a new run.
pub struct Pinning<'a> {
    scanner: Scanner<'a>,
    pins_workers: bool,
    waiver: Waiver<'a>,
    checkpoints: OnceLock<Result<CheckpointSettings, String>>,
}

/// The files that an argument may name without being declared.
///
/// A plan must declare the files that its arguments name, so that no verifier goes unprotected. But once work has
/// begun, an argument may name a file only because a worker has written it, and that must not make the plan invalid.
enum Waiver<'a> {
    NoFile,
    /// The files at or below these paths.
    FilesIn(HashSet<&'a str>),
    EveryFile,
}

impl<'a> Pinning<'a> {
    pub fn new(scanner: Scanner<'a>) -> Self {
        Self { scanner, pins_workers: true, waiver: Waiver::NoFile, checkpoints: OnceLock::new() }
    }

    /// For a plan of which only the checks will run.
    pub fn without_workers(self) -> Self {
        Self { pins_workers: false, ..self }
    }

    /// For a plan that gives no run a new argument: one that is resumed, pinned afresh or only checked.
    pub fn without_file_arguments(self) -> Self {
        Self { waiver: Waiver::EveryFile, ..self }
    }

    /// For a plan that is to replace a run's `current` one, whose tasks may have written files by now.
    pub fn amending(self, current: &'a Plan) -> Self {
        if current.tasks.iter().any(|task| task.scopeless) {
            return self.without_file_arguments();
        }
        let writable = current.tasks.iter().flat_map(Task::writable).map(RelPath::as_str);
        Self { waiver: Waiver::FilesIn(writable.collect()), ..self }
    }

    fn checkpoints(&self) -> Result<&CheckpointSettings, String> {
        let read = || Config::checkpoints(&self.scanner.root).map_err(|error| error.to_string());
        self.checkpoints.get_or_init(read).as_ref().map_err(String::clone)
    }
}

impl Files for Pinning<'_> {
    fn plain(&self, path: &RelPath) -> Result<(), String> {
        self.scanner.require_no_link(path)
    }

    fn is_ignored(&self, path: &RelPath) -> bool {
        let is_folder = !self.scanner.at(path.as_str()).is_file();
        self.scanner.ignores(&self.scanner.below_top(path.as_str()), is_folder)
    }

    fn resource(&self, path: &RelPath) -> Result<Digest, String> {
        self.scanner.resource(path, Depth::EveryByte)
    }

    fn unknown_to_git(&self, path: &RelPath) -> Result<(), String> {
        self.scanner.workspace.require_unknown_to_git(path)
    }

    fn executable(&self, invocation: Invocation) -> Result<Digest, String> {
        let (_, digest) = self.scanner.program(invocation)?;
        Ok(digest)
    }

    fn named_file(&self, cwd: &RelPath, argument: &str) -> Option<String> {
        let file = self.scanner.root.join(cwd).join(argument);
        if !file.is_file() {
            return None;
        }
        let path = match without_dots(&file).strip_prefix(&self.scanner.root) {
            Ok(inside) => sys::portable(inside),
            Err(_) => argument.to_owned(),
        };
        let is_waived = match &self.waiver {
            Waiver::NoFile => false,
            Waiver::FilesIn(paths) => enclosing(&path).any(|folder| paths.contains(folder)),
            Waiver::EveryFile => true,
        };
        if is_waived { None } else { Some(path) }
    }

    fn sendable(&self, packet: &[&RelPath]) -> Result<(), String> {
        let mut total = 0;
        for path in packet {
            // A missing file has been reported as a resource that cannot be pinned.
            let size = fs::metadata(self.scanner.at(path.as_str())).map_or(0, |metadata| metadata.len());
            if size > MAX_INPUT_BYTES {
                return Err(format!("{path} is larger than 256 KiB"));
            }
            total += size;
        }
        if total > MAX_PACKET_BYTES {
            return Err("the instructions and the input together are larger than 1 MiB".into());
        }
        Ok(())
    }

    fn checkpoint(&self, name: &CheckpointName) -> Result<Checkpoint, String> {
        self.checkpoints()?.resolve(name).map_err(|error| error.to_string())
    }

    fn uat_mode(&self) -> Result<UatMode, String> {
        Ok(self.checkpoints()?.uat_mode())
    }

    fn pins_workers(&self) -> bool {
        self.pins_workers
    }
}

/// An absolute path with its `.` and `..` worked out by the text alone, so that no link is followed.
fn without_dots(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            result.pop();
        } else {
            result.push(part);
        }
    }
    result
}
