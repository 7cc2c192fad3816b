//! A swarm's folder, `.bmad-plus/swarm/runs/RUN`: what is in it, and how it is read and written.
//!
//! A path that is a string here is from the project, with `/` between its parts.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::{fs, io};

use super::MAX_BYTES;
use super::definition::{Definition, parse_definition};
use super::record::{Record, Status};
use super::units::{Unit, parse_cards};
use super::values::to_json;
use crate::actions::Project;
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::named;
use crate::plan::{RelPath, RunId};
use crate::sys::{self, map_in_parallel};

pub(super) const RUNS: &str = ".bmad-plus/swarm/runs";
const REPORTS: &str = ".bmad-plus/swarm/reports";

const RECORD: &str = "run.json";
pub(super) const DEFINITION: &str = "definition.json";
pub(super) const CARDS: &str = "cards.json";
pub(super) const TEMPLATE: &str = "template.md";
pub(super) const PLAN: &str = "nexus-plan.json";
pub(super) const TALLY: &str = "tally.json";
pub(super) const REPORT: &str = "tally.md";
pub(super) const ANSWERS: &str = "answers";
const BRIEFS: &str = "briefs";
const CONTEXT: &str = "context";
/// The entries that `--out` may neither replace nor enter. `bmad-plus` keeps its own check in `checks`.
const RESERVED: [&str; 11] =
    [RECORD, DEFINITION, CARDS, TEMPLATE, PLAN, TALLY, REPORT, ANSWERS, BRIEFS, CONTEXT, "checks"];

/// An open swarm. The other files of this module add a method for each `nexus swarm` command.
pub struct Swarm<'p> {
    pub project: &'p Project,
    pub record: Record,
    pub definition: Definition,
    pub units: Vec<Unit>,
}

/// A file that is to be written.
pub(super) struct NewFile {
    pub path: String,
    pub text: String,
}

impl<'p> Swarm<'p> {
    pub fn exists(root: &Path, run: &RunId) -> bool {
        root.join(RUNS).join(run.as_str()).join(RECORD).exists()
    }

    pub fn open(project: &'p Project, run: &RunId) -> Result<Self> {
        let root = project.workspace.root();
        if !Self::exists(root, run) {
            return Err(not_found(root, run));
        }
        let file = |name: &str| format!("{RUNS}/{run}/{name}");
        Ok(Self {
            project,
            record: read_parsed(root, &file(RECORD), |text| Record::parse(text, run))?,
            definition: read_parsed(root, &file(DEFINITION), parse_definition)?,
            units: read_parsed(root, &file(CARDS), parse_cards)?,
        })
    }

    /// The path of an entry in this swarm's folder.
    pub(super) fn file(&self, name: &str) -> String {
        format!("{RUNS}/{}/{name}", self.record.id)
    }

    pub(super) fn answer_file(&self, unit: &Unit) -> String {
        self.file(&format!("{ANSWERS}/{}.json", unit.id))
    }

    pub(super) fn brief_file(&self, unit: &Unit) -> String {
        self.file(&format!("{BRIEFS}/{}.md", unit.id))
    }

    pub(super) fn context_file(&self, name: &str) -> String {
        self.file(&format!("{CONTEXT}/{name}.md"))
    }

    /// The whole path, with the platform's own separators because users see it.
    pub(super) fn absolute(&self, path: &str) -> PathBuf {
        let mut absolute = self.project.workspace.root().to_owned();
        absolute.extend(path.split('/'));
        absolute
    }

    /// Where a plan or a report goes: to `out` if that is given and allowed, or else to the swarm's `default` file.
    pub(super) fn destination(&self, out: Option<&Path>, default: &str) -> Result<String> {
        let Some(out) = out else { return Ok(self.file(default)) };
        let out: RelPath = from_project(self.project, out).parse().map_err(|why| bad_input("--out", why))?;
        let reports = format!("{REPORTS}/{}/", self.record.id);
        let own_folder = self.file("");
        let is_inside = out.as_str().starts_with(&reports) || out.as_str().starts_with(&own_folder);
        let is_reserved = RESERVED.iter().any(|name| out.overlaps(&RelPath::root().join(&self.file(name))));
        if !is_inside || is_reserved {
            return Err(Error::input(format!(
                "--out must name a file in {reports}, or one in {own_folder} that is not the swarm's own."
            )));
        }
        Ok(out.to_string())
    }

    pub(super) fn read(&self, path: &str) -> Result<String> {
        read_text(&self.absolute(path)).doing("read", path)
    }

    /// Writes the files and then the new status, so that the record never speaks of what is not there.
    pub(super) fn advance(&mut self, status: Status, files: &[NewFile]) -> Result<()> {
        self.write(files)?;
        self.record.status = status;
        self.record.updated_at = sys::now();
        self.write(&[NewFile { path: self.file(RECORD), text: to_json(&self.record) }])
    }

    /// Replaces each file whole, with one that only its owner may read. All are durable on return.
    pub(super) fn write(&self, files: &[NewFile]) -> Result<()> {
        // A brief may be pinned and in use, so a file that is right already is left alone.
        let changed: Vec<&NewFile> = files.iter().filter(|file| !self.is_on_disk(file)).collect();
        let folders: BTreeSet<&str> = changed.iter().map(|file| sys::parent(&file.path)).collect();
        for folder in &folders {
            self.create_folder(folder)?;
        }
        // Most of the time goes in waiting for each file's flush, and a disk can do several at once.
        let disk = self.project.workspace.disk();
        let place = |file: &&NewFile| disk.place_private(&self.absolute(&file.path), file.text.as_bytes());
        for placed in map_in_parallel(&changed, true, place) {
            placed?;
        }
        for folder in folders {
            disk.sync_folder(&self.absolute(folder)).doing("sync", folder)?;
        }
        Ok(())
    }

    /// Durably creates a folder and any that are missing above it.
    pub(super) fn create_folder(&self, folder: &str) -> Result<()> {
        require_no_link(self.project, &folder.parse().map_err(Error::input)?)?;
        let disk = self.project.workspace.disk();
        let mut path = self.project.workspace.root().to_owned();
        for name in folder.split('/') {
            path.push(name);
            if !path.is_dir() {
                disk.ensure_folder(&path)?;
                disk.sync_parent(&path)?;
            }
        }
        Ok(())
    }

    fn is_on_disk(&self, file: &NewFile) -> bool {
        let present = sys::read_regular(&self.absolute(&file.path), false, file.text.len() as u64);
        present.is_ok_and(|bytes| bytes == file.text.as_bytes())
    }
}

fn not_found(root: &Path, run: &RunId) -> Error {
    let mut known = Vec::new();
    if let Ok(entries) = fs::read_dir(root.join(RUNS)) {
        known.extend(entries.flatten().map(|entry| sys::escape_os(entry.file_name())));
    }
    known.sort();
    let error = Error::from(ErrorKind::NotFound(format!("There is no swarm named {run}.")));
    if known.is_empty() {
        error.hint("nexus swarm init makes one.")
    } else {
        error.hint(format!("This project has {}.", named(&known)))
    }
}

pub(super) fn require_no_link(project: &Project, path: &RelPath) -> Result<()> {
    project.workspace.scanner().require_no_link(path).map_err(|why| Error::input(format!("{why}.")))
}

/// A path from the command line as one from the project, even if it was given as an absolute one.
pub(super) fn from_project(project: &Project, given: &Path) -> String {
    let inside = given.strip_prefix(project.workspace.root()).unwrap_or(given);
    inside.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

pub(super) fn read_text(file: &Path) -> io::Result<String> {
    sys::text_of(&sys::read_regular(file, false, MAX_BYTES)?)
}

/// Reads and parses a file. An error of either step names it.
pub(super) fn read_parsed<T>(root: &Path, path: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T> {
    let text = read_text(&root.join(path)).doing("read", path)?;
    parse(&text).map_err(|why| bad_input(path, why))
}

/// The error for a mistake in a file or an option.
pub(super) fn bad_input(source: impl Display, why: impl Display) -> Error {
    Error::input(format!("{source}: {why}."))
}
