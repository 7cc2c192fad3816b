//! `swarm init`: judge the inputs, weigh them against the budget, and keep a copy of each.

use std::path::{Path, PathBuf};

use uuid::Uuid;

use super::folder::{CARDS, DEFINITION, TEMPLATE, faulty, from_root, pretty, require_plain};
use super::record::Origin;
use super::units::project_path;
use super::values::{repeated, require};
use super::{Approval, Entries, MAX_BYTES, Record, Status, Swarm, parse_definition, parse_units};
use crate::actions::Project;
use crate::error::{Doing, Error, Result};
use crate::ledger::Time;
use crate::plan::{Digest, RunId};
use crate::sys;
use crate::workspace::Config;

pub struct Sources<'a> {
    pub definition: &'a Path,
    pub units: &'a Path,
    pub contexts: &'a [(String, PathBuf)],
}

impl<'p> Swarm<'p> {
    /// A swarm that needs approval is written too, so that a person can look at what they would approve.
    pub fn init(project: &'p Project, sources: Sources, approved: bool) -> Result<Self> {
        let settings = Config::swarm(project.workspace.root())?;
        let (budget, wave) = (settings.budget, settings.wave);
        let (definition_origin, text) = read(project, "--definition", sources.definition)?;
        let definition = parse_definition(&text).map_err(|why| faulty(&definition_origin.path, why))?;
        let (units_origin, text) = read(project, "--units", sources.units)?;
        let units = parse_units(&text).map_err(|why| faulty(&units_origin.path, why))?;
        let template = Path::new(definition_origin.path.as_str()).with_file_name(definition.brief.template.as_str());
        let (template_origin, template) = read(project, "brief.template", &template)?;
        require_contexts(&definition.brief.context, sources.contexts)?;
        let (mut context_origins, mut contexts) = (Entries::default(), Entries::default());
        for (name, file) in sources.contexts {
            let (origin, text) = read(project, "--context", file)?;
            context_origins.0.push((name.clone(), origin));
            contexts.0.push((name.clone(), text));
        }

        let (approval, status) = match approved {
            true => (Approval::User, Status::Ready),
            false if units.len() > budget as usize => (Approval::Pending, Status::NeedsApproval),
            false => (Approval::NotNeeded, Status::Ready),
        };
        let now = sys::now();
        let id = loop {
            let id = new_id(&definition.id, now);
            if !Self::exists(project.workspace.root(), &id) {
                break id;
            }
        };
        let record = Record {
            schema_version: 1,
            id,
            kind: definition.kind.clone(),
            pack: definition.pack.clone(),
            title: definition.title.clone(),
            definition: definition_origin,
            template: template_origin,
            units: units_origin,
            contexts: context_origins,
            profile: (),
            seed: (),
            n: units.len(),
            wave,
            budget,
            media_credits: "ask".into(),
            approval,
            status,
            created_at: now,
            updated_at: now,
        };
        let mut swarm = Self { project, record, definition, units };
        swarm.vet_units(&template, &contexts)?;
        let copies = [(DEFINITION, pretty(&swarm.definition)), (CARDS, pretty(&swarm.units)), (TEMPLATE, template)];
        let mut files = Vec::from(copies.map(|(name, text)| (swarm.file(name), text)));
        files.extend(contexts.0.into_iter().map(|(name, text)| (swarm.context_file(&name), text)));
        swarm.advance(status, files).map(|()| swarm)
    }

    /// Whatever could stop a unit later, when others have already been paid for.
    fn vet_units(&self, template: &str, contexts: &Entries<String>) -> Result<()> {
        require(!template.trim().is_empty(), "it is empty").map_err(|why| faulty(&self.record.template.path, why))?;
        for unit in &self.units {
            self.fill(template, contexts, unit).map_err(|why| faulty(&self.record.template.path, why))?;
            unit.scope.iter().try_for_each(|path| require_plain(self.project, path))?;
            if let Some(field) = self.definition.tally.group_by.iter().find(|field| unit.field(field).is_none()) {
                let why = format!("tally.groupBy names \"{field:.80}\", a field that unit {} lacks", unit.id);
                return Err(faulty(&self.record.definition.path, why));
            }
        }
        Ok(())
    }
}

fn read(project: &Project, named_by: &str, given: &Path) -> Result<(Origin, String)> {
    let path = project_path(&from_root(project, given)).map_err(|why| faulty(named_by, why))?;
    require_plain(project, &path)?;
    let bytes = sys::read_regular(&project.workspace.root().join(&path), false, MAX_BYTES).doing("read", &path)?;
    let text = sys::text_of(&bytes).doing("read", &path)?;
    Ok((Origin { path, sha256: Digest::of(bytes) }, text))
}

fn require_contexts(declared: &[String], given: &[(String, PathBuf)]) -> Result<()> {
    let names = || given.iter().map(|(name, _)| name);
    let twice = repeated(names().map(String::as_str)).map(|name| format!("--context {name} is given twice."));
    let extra = names().find(|name| !declared.contains(name));
    let missing = declared.iter().find(|name| !names().any(|given| given == *name));
    let problem = twice
        .or(extra.map(|name| format!("--context {name} is not listed in the definition's brief.context.")))
        .or(missing.map(|name| format!("The definition needs --context {name}=FILE.")));
    problem.map(Error::input).map_or(Ok(()), Err)
}

/// `DEFINITION-YYYYMMDD-XXXX`.
fn new_id(definition: &str, now: Time) -> RunId {
    let day = now.to_string()[..10].replace('-', "");
    let random = Uuid::new_v4().into_bytes().map(|byte| char::from_digit(u32::from(byte) % 36, 36));
    let random: String = random.into_iter().flatten().take(4).collect();
    format!("{definition}-{day}-{random}").parse().expect("a definition's id leaves room for the rest")
}
