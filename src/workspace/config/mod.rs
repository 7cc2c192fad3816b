//! The settings in `_bmad/config.yaml`, which BMAD+ installs. The file is optional, and most of it is not ours.
//!
//! Each group of settings is read by itself, so that a mistake stops only the commands that need that group.
//! BMAD's names for its checkpoints are known here, and a plan pins what they mean.

mod file;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::error::Result;
use crate::plan::{Checkpoint, CheckpointName, Policy, RelPath, UatMode, is_misspelling};
use file::{Key, mistake, read};

const STORY: &str = "story";
const DELIVERY: &str = "delivery";
const BMAD_CHECKPOINTS: [&str; 4] = ["discovery", "architecture", STORY, DELIVERY];

const DEFAULT_OUTPUT_FOLDER: &str = "_bmad-output";
const PROJECT_ROOT: &str = "{project-root}";
const DEFAULT_SWARM_BUDGET: u32 = 26;
const DEFAULT_SWARM_WAVE: u32 = 10;
const MAX_SWARM_SIZE: u32 = 1000;

/// Reads the groups of settings from the project at a given path.
pub struct Config;

/// What happens at checkpoints.
#[derive(Default, Deserialize)]
pub struct CheckpointSettings {
    execution_mode: Option<ExecutionMode>,
    checkpoints: Option<BTreeMap<CheckpointName, Policy>>,
    uat: Option<UatSection>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ExecutionMode {
    Manual,
    Hybrid,
    Autopilot,
}

#[derive(Deserialize)]
struct UatSection {
    mode: Option<UatMode>,
}

/// How `nexus autopilot` writes its plan.
#[derive(Default, Deserialize)]
pub struct AutopilotSettings {
    pub parallel_execution: Option<bool>,
    pub communication_language: Option<String>,
    pub document_output_language: Option<String>,
}

/// How large a swarm may be.
pub struct SwarmSettings {
    /// The most units that need no approval.
    pub budget: u32,
    /// How many units are worked on at once.
    pub wave: u32,
}

impl Config {
    pub fn checkpoints(project: &Path) -> Result<CheckpointSettings> {
        // The keys of `uat` other than `mode` are for `bmad-plus uat`.
        let uat = Key::section("uat", &["mode", "granularity", "environment", "page_budget", "dir"]);
        read(project, &[Key::value("execution_mode"), Key::value("checkpoints"), uat])
    }

    pub fn autopilot(project: &Path) -> Result<AutopilotSettings> {
        let keys = ["parallel_execution", "communication_language", "document_output_language"];
        let settings: AutopilotSettings = read(project, &keys.map(Key::value))?;
        if let Some(language) = &settings.communication_language {
            refuse_placeholders("communication_language", language)?;
        }
        if let Some(language) = &settings.document_output_language {
            refuse_placeholders("document_output_language", language)?;
        }
        Ok(settings)
    }

    /// Where documents for people go.
    pub fn output_folder(project: &Path) -> Result<RelPath> {
        #[derive(Default, Deserialize)]
        struct File {
            output_folder: Option<String>,
        }
        const KEY: &str = "output_folder";
        let file: File = read(project, &[Key::value(KEY)])?;
        let mut folder = file.output_folder.as_deref().unwrap_or(DEFAULT_OUTPUT_FOLDER);
        if let Some(rest) = folder.strip_prefix(PROJECT_ROOT)
            && (rest.is_empty() || rest.starts_with('/'))
        {
            folder = rest.trim_start_matches('/');
            if folder.is_empty() {
                return Ok(RelPath::root());
            }
        }
        refuse_placeholders(KEY, folder)?;
        if folder.starts_with(['~', '$', '%']) {
            return Err(mistake(KEY, format!("no shell expands \"{folder:.80}\"; give a path from the project")));
        }
        folder.parse().map_err(|why: String| mistake(KEY, why))
    }

    pub fn swarm(project: &Path) -> Result<SwarmSettings> {
        #[derive(Default, Deserialize)]
        struct File {
            swarm: Option<Section>,
        }
        #[derive(Default, Deserialize)]
        struct Section {
            budget: Option<u32>,
            wave: Option<u32>,
            media_credits: Option<String>,
        }
        let file: File = read(project, &[Key::section("swarm", &["budget", "wave", "media_credits"])])?;
        let section = file.swarm.unwrap_or_default();
        let budget = section.budget.unwrap_or(DEFAULT_SWARM_BUDGET);
        let wave = section.wave.unwrap_or(DEFAULT_SWARM_WAVE);
        for (key, size) in [("swarm.budget", budget), ("swarm.wave", wave)] {
            if !(1..=MAX_SWARM_SIZE).contains(&size) {
                return Err(mistake(key, format!("must be from 1 to {MAX_SWARM_SIZE}")));
            }
        }
        if section.media_credits.is_some_and(|credits| credits != "ask") {
            return Err(mistake("swarm.media_credits", "must be ask"));
        }
        Ok(SwarmSettings { budget, wave })
    }
}

impl CheckpointSettings {
    /// What the checkpoint of this name does.
    pub fn resolve(&self, name: &CheckpointName) -> Result<Checkpoint> {
        let policy = match self.checkpoints.as_ref().and_then(|policies| policies.get(name)) {
            Some(&policy) => policy,
            None => self.default_policy(name.as_str())?,
        };
        Ok(Checkpoint { name: name.clone(), policy, human_trial: name.as_str() == DELIVERY })
    }

    pub fn uat_mode(&self) -> UatMode {
        self.uat.as_ref().and_then(|uat| uat.mode).unwrap_or_default()
    }

    /// The policy of a checkpoint that the file does not name.
    fn default_policy(&self, name: &str) -> Result<Policy> {
        // A plan may invent names that differ by one letter, so only those of BMAD can be told to be misspelt.
        if BMAD_CHECKPOINTS.contains(&name) {
            for key in self.checkpoints.iter().flat_map(BTreeMap::keys) {
                if is_misspelling(key.as_str(), name) {
                    let advice = format!("did you mean \"{name}\"? If not, set checkpoints.{name} as well");
                    return Err(mistake(&format!("checkpoints.{key}"), advice));
                }
            }
        }
        if name == STORY && self.execution_mode == Some(ExecutionMode::Autopilot) {
            return Ok(Policy::NotifyOnly);
        }
        Ok(Policy::RequireApproval)
    }
}

/// BMAD's own files are full of `{placeholders}` that an assistant fills in. Taken literally, one would name a folder.
fn refuse_placeholders(key: &str, value: &str) -> Result<()> {
    if let Some(start) = value.find('{')
        && let Some(length) = value[start..].find('}')
    {
        let placeholder = &value[start..=start + length];
        let message = format!(
            "cannot resolve the placeholder {placeholder:.80}; only {PROJECT_ROOT} at the start of a path is known"
        );
        return Err(mistake(key, message));
    }
    Ok(())
}
