//! `swarm init`: validating the input files, weighing the units against the budget, and keeping a copy of each file.

use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::definition::parse_definition;
use super::folder::{CARDS, DEFINITION, NewFile, TEMPLATE, bad_input, from_project, require_no_link};
use super::record::{Approval, Origin, Record, SCHEMA_VERSION, Status};
use super::rules::first_repeated;
use super::template::Contexts;
use super::units::{parse_units, project_path};
use super::values::{UniqueMap, to_json};
use super::{MAX_BYTES, Swarm};
use crate::actions::Project;
use crate::error::{Doing, Error, Result};
use crate::ledger::Time;
use crate::plan::{Digest, RunId};
use crate::sys;
use crate::workspace::Config;

/// The characters that the random end of a swarm's id is drawn from.
const ID_ALPHABET: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyz";
const RANDOM_ID_LENGTH: usize = 4;

/// The files that a swarm is made from, as the command line names them.
pub struct Sources<'a> {
    pub definition: &'a Path,
    pub units: &'a Path,
    /// Each context's name and file.
    pub contexts: &'a [(String, PathBuf)],
}

struct InputFile {
    origin: Origin,
    text: String,
}

impl InputFile {
    /// `named_by` is the option or key that gave the path.
    fn read(project: &Project, named_by: &str, given: &Path) -> Result<Self> {
        let path = project_path(&from_project(project, given)).map_err(|why| bad_input(named_by, why))?;
        require_no_link(project, &path)?;
        let bytes = sys::read_regular(&project.workspace.root().join(&path), false, MAX_BYTES).doing("read", &path)?;
        let text = sys::text_of(&bytes).doing("read", &path)?;
        Ok(Self { origin: Origin { path, sha256: Digest::of(bytes) }, text })
    }

    fn parse<T>(&self, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T> {
        parse(&self.text).map_err(|why| bad_input(&self.origin.path, why))
    }
}

impl<'p> Swarm<'p> {
    /// Makes a new swarm. One that needs approval is written too, so that a person can see what they would approve.
    pub fn init(project: &'p Project, sources: Sources, approved: bool) -> Result<Self> {
        let settings = Config::swarm(project.workspace.root())?;
        let definition_file = InputFile::read(project, "--definition", sources.definition)?;
        let definition = definition_file.parse(parse_definition)?;
        let units_file = InputFile::read(project, "--units", sources.units)?;
        let units = units_file.parse(parse_units)?;
        let template_path =
            Path::new(definition_file.origin.path.as_str()).with_file_name(definition.brief.template.as_str());
        let template_file = InputFile::read(project, "brief.template", &template_path)?;

        require_contexts(&definition.brief.context, sources.contexts)?;
        let mut context_origins = UniqueMap::default();
        let mut contexts = Contexts::new();
        for (name, path) in sources.contexts {
            let file = InputFile::read(project, "--context", path)?;
            context_origins.0.insert(name.clone(), file.origin);
            contexts.insert(name.clone(), file.text);
        }

        let approval = if approved {
            Approval::User
        } else if units.len() > settings.budget as usize {
            Approval::Pending
        } else {
            Approval::NotNeeded
        };
        let status = if approval == Approval::Pending { Status::NeedsApproval } else { Status::Ready };
        let now = sys::now();
        let record = Record {
            schema_version: SCHEMA_VERSION,
            id: unused_id(project, &definition.id, now),
            kind: definition.kind.clone(),
            pack: definition.pack.clone(),
            title: definition.title.clone(),
            definition: definition_file.origin,
            template: template_file.origin,
            units: units_file.origin,
            contexts: context_origins,
            profile: (),
            seed: (),
            n: units.len(),
            wave: settings.wave,
            budget: settings.budget,
            media_credits: "ask".into(),
            approval,
            status,
            created_at: now,
            updated_at: now,
        };
        let mut swarm = Self { project, record, definition, units };
        swarm.validate_units(&template_file.text, &contexts)?;

        let mut copies = vec![
            NewFile { path: swarm.file(DEFINITION), text: to_json(&swarm.definition) },
            NewFile { path: swarm.file(CARDS), text: to_json(&swarm.units) },
            NewFile { path: swarm.file(TEMPLATE), text: template_file.text },
        ];
        for (name, text) in contexts {
            copies.push(NewFile { path: swarm.context_file(&name), text });
        }
        swarm.advance(status, &copies)?;
        Ok(swarm)
    }

    /// Finds now whatever could stop a unit later, when other units have already been paid for.
    fn validate_units(&self, template: &str, contexts: &Contexts) -> Result<()> {
        let template_path = &self.record.template.path;
        if template.trim().is_empty() {
            return Err(bad_input(template_path, "it is empty"));
        }
        for unit in &self.units {
            self.fill(template, contexts, unit).map_err(|why| bad_input(template_path, why))?;
            for path in &unit.scope {
                require_no_link(self.project, path)?;
            }
            for field in &self.definition.tally.group_by {
                if unit.field(field).is_none() {
                    let why = format!("tally.groupBy names \"{field:.80}\", a field that unit {} lacks", unit.id);
                    return Err(bad_input(&self.record.definition.path, why));
                }
            }
        }
        Ok(())
    }
}

/// Requires that the command line gives each declared context once, and no other.
fn require_contexts(declared: &[String], given: &[(String, PathBuf)]) -> Result<()> {
    let given: Vec<&String> = given.iter().map(|(name, _)| name).collect();
    if let Some(name) = first_repeated(given.iter().map(|name| name.as_str())) {
        return Err(Error::input(format!("--context {name} is given twice.")));
    }
    if let Some(name) = given.iter().find(|name| !declared.contains(name)) {
        return Err(Error::input(format!("--context {name} is not listed in the definition's brief.context.")));
    }
    if let Some(name) = declared.iter().find(|name| !given.contains(name)) {
        return Err(Error::input(format!("The definition needs --context {name}=FILE.")));
    }
    Ok(())
}

/// An id of the form `DEFINITION-YYYYMMDD-XXXX` that no swarm of the project has.
fn unused_id(project: &Project, definition: &str, now: Time) -> RunId {
    let day = now.to_string()[.."YYYY-MM-DD".len()].replace('-', "");
    loop {
        let mut name = format!("{definition}-{day}-");
        for &byte in &Uuid::new_v4().as_bytes()[..RANDOM_ID_LENGTH] {
            name.push(ID_ALPHABET[usize::from(byte) % ID_ALPHABET.len()].into());
        }
        let id = name.parse().expect("a definition's id leaves room for the rest");
        if !Swarm::exists(project.workspace.root(), &id) {
            return id;
        }
    }
}
