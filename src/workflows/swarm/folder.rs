//! A swarm's folder, `.bmad-plus/swarm/runs/RUN`: what is in it, and how it is read and written.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::definition::require_fanout;
use super::units::parse_cards;
use super::values::{Entries, from_json, require};
use super::{Definition, Filling, MAX_BYTES, Record, Status, Unit, parse_definition, render_template};
use crate::actions::Project;
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::named;
use crate::plan::{Files, RelPath, RunId};
use crate::sys;
use crate::workspace::Pinning;

pub(super) const RUNS: &str = ".bmad-plus/swarm/runs";
const REPORTS: &str = ".bmad-plus/swarm/reports";

pub(super) const RECORD: &str = "run.json";
pub(super) const DEFINITION: &str = "definition.json";
pub(super) const CARDS: &str = "cards.json";
pub(super) const TEMPLATE: &str = "template.md";
pub(super) const PLAN: &str = "nexus-plan.json";
pub(super) const TALLY: &str = "tally.json";
pub(super) const REPORT: &str = "tally.md";
/// What `--out` may not replace or enter.
const OWN: [&str; 11] =
    [RECORD, DEFINITION, CARDS, TEMPLATE, PLAN, TALLY, REPORT, "answers", "briefs", "checks", "context"];

pub struct Swarm<'p> {
    pub project: &'p Project,
    pub record: Record,
    pub definition: Definition,
    pub units: Vec<Unit>,
}

/// A file's new content. Paths are from the project.
pub(super) type Output = (String, String);

impl<'p> Swarm<'p> {
    pub fn exists(root: &Path, run: &RunId) -> bool {
        root.join(RUNS).join(run.as_str()).join(RECORD).exists()
    }

    pub fn open(project: &'p Project, run: &RunId) -> Result<Self> {
        let root = project.workspace.root();
        if !Self::exists(root, run) {
            let entries = fs::read_dir(root.join(RUNS)).into_iter().flatten().flatten();
            let mut known: Vec<_> = entries.map(|entry| sys::escape_os(entry.file_name())).collect();
            known.sort();
            let hint = match known.is_empty() {
                true => "nexus swarm init makes one.".to_owned(),
                false => format!("This project has {}.", named(&known)),
            };
            return Err(Error::from(ErrorKind::NotFound(format!("There is no swarm named {run}."))).hint(hint));
        }
        let file = |name: &str| format!("{RUNS}/{run}/{name}");
        let record = read_as(root, &file(RECORD), |text| {
            require_fanout(text)?;
            let record: Record = from_json(text)?;
            require(record.schema_version == 1, "schemaVersion must be 1")?;
            require(record.id == *run, format_args!("it belongs to the swarm {}", record.id))?;
            require(record.wave > 0, "wave must be at least 1").map(|()| record)
        })?;
        let definition = read_as(root, &file(DEFINITION), parse_definition)?;
        Ok(Self { project, record, definition, units: read_as(root, &file(CARDS), parse_cards)? })
    }

    /// A file of this swarm, from the project.
    pub(super) fn file(&self, name: impl std::fmt::Display) -> String {
        format!("{RUNS}/{}/{name}", self.record.id)
    }

    pub(super) fn answer_file(&self, unit: &Unit) -> String {
        self.file(format_args!("answers/{}.json", unit.id))
    }

    pub(super) fn brief_file(&self, unit: &Unit) -> String {
        self.file(format_args!("briefs/{}.md", unit.id))
    }

    pub(super) fn context_file(&self, name: &str) -> String {
        self.file(format_args!("context/{name}.md"))
    }

    pub(super) fn absolute(&self, file: &str) -> PathBuf {
        file.split('/').fold(self.project.workspace.root().to_owned(), |path, part| path.join(part))
    }

    /// Where a plan or a report goes: `out` if that is a place for one, else the swarm's own file.
    pub(super) fn destination(&self, out: Option<&Path>, own: &str) -> Result<String> {
        let Some(out) = out else { return Ok(self.file(own)) };
        let out: RelPath =
            from_root(self.project, out).parse().map_err(|why| Error::input(format!("--out: {why}.")))?;
        let (reports, home) = (format!("{REPORTS}/{}/", self.record.id), self.file(""));
        let is_own = OWN.iter().flat_map(|name| self.file(name).parse()).any(|own| out.overlaps(&own));
        if is_own || !(out.as_str().starts_with(&reports) || out.as_str().starts_with(&home)) {
            let rule = format!("--out must name a file in {reports}, or one in {home} that is not the swarm's own.");
            return Err(Error::input(rule));
        }
        Ok(out.to_string())
    }

    /// `text` with this unit's placeholders filled in. A private view has the project at its usual path.
    pub(super) fn fill(&self, text: &str, contexts: &Entries<String>, unit: &Unit) -> Result<String, String> {
        let answer_path = &self.absolute(&self.answer_file(unit)).display().to_string();
        let (run, disclosure) = (self.record.id.as_str(), &self.definition.disclosure);
        render_template(text, Filling { run, disclosure, answer_path, unit, contexts })
    }

    pub(super) fn write_briefs<'u>(&self, units: impl IntoIterator<Item = &'u Unit>) -> Result<()> {
        let read = |file: &str| read_as(self.project.workspace.root(), file, |text| Ok(text.to_owned()));
        let contexts = self.definition.brief.context.iter().map(|name| Ok((name, read(&self.context_file(name))?)));
        let (template, contexts) = (read(&self.file(TEMPLATE))?, contexts.collect::<Result<_>>()?);
        self.make_folder(&self.file("answers"))?;
        self.write_each(units.into_iter().map(|unit| {
            let brief = self.fill(&template, &contexts, unit).map_err(|why| faulty(self.file(TEMPLATE), why))?;
            Ok((self.brief_file(unit), brief))
        }))
    }

    /// Writes the files and then the record, so that the record never speaks of what is not there.
    pub(super) fn advance(&mut self, status: Status, files: impl IntoIterator<Item = Output>) -> Result<()> {
        self.write_each(files.into_iter().map(Ok))?;
        (self.record.status, self.record.updated_at) = (status, sys::now());
        self.write_each([Ok((self.file(RECORD), pretty(&self.record)))])
    }

    /// Each file is replaced whole, by one that only its owner may read. All are durable on return.
    pub(super) fn write_each(&self, files: impl IntoIterator<Item = Result<Output>>) -> Result<()> {
        let (mut staged, mut folders) = (Vec::new(), Vec::new());
        for output in files {
            let (file, text) = output?;
            let path = self.absolute(&file);
            // A brief may be pinned and in use, so one that is right already is left alone.
            if sys::read_regular(&path, false, text.len() as u64).is_ok_and(|present| present == text.as_bytes()) {
                continue;
            }
            let folder = self.make_folder(file.rsplit_once('/').map_or("", |(folder, _)| folder))?;
            let mut temporary = tempfile::NamedTempFile::new_in(&folder).doing("write", &file)?;
            temporary.write_all(text.as_bytes()).doing("write", &file)?;
            staged.push((temporary.into_temp_path(), path));
            let root = self.project.workspace.root();
            folders.extend(folder.ancestors().take_while(|above| above.starts_with(root)).map(Path::to_owned));
        }
        let Some(near) = folders.first().cloned() else { return Ok(()) };
        let temporaries: Vec<_> = staged.iter().map(|(temporary, _)| temporary.to_path_buf()).collect();
        sys::sync_all_of(&temporaries, &near).doing("sync", &near)?;
        staged.into_iter().try_for_each(|(temporary, path)| temporary.persist(&path).doing("write", &path))?;
        folders.sort();
        folders.dedup();
        sys::sync_all_of(&folders, &near).doing("sync", &near)
    }

    fn make_folder(&self, folder: &str) -> Result<PathBuf> {
        require_plain(self.project, &folder.parse().map_err(Error::input)?)?;
        let path = self.absolute(folder);
        fs::create_dir_all(&path).doing("create", folder).map(|()| path)
    }
}

pub(super) fn require_plain(project: &Project, path: &RelPath) -> Result<()> {
    Pinning::new(project.workspace.scanner()).plain(path).map_err(|why| Error::input(format!("{why}.")))
}

/// A path from the command line, from the project even if it was given whole.
pub(super) fn from_root(project: &Project, given: &Path) -> String {
    let inside = given.strip_prefix(project.workspace.root()).unwrap_or(given);
    inside.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

pub(super) fn read_text(file: &Path) -> io::Result<String> {
    sys::text_of(&sys::read_regular(file, false, MAX_BYTES)?)
}

pub(super) fn read_as<T>(root: &Path, file: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T> {
    parse(&read_text(&root.join(file)).doing("read", file)?).map_err(|why| faulty(file, why))
}

pub(super) fn faulty(file: impl std::fmt::Display, why: String) -> Error {
    Error::input(format!("{file}: {why}."))
}

pub(super) fn pretty(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("our types have string keys and cannot fail to serialize") + "\n"
}
