//! `_bmad/config.yaml`, which BMAD+ installs. It is optional, and most of it is not ours.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Doing, Error, Result};
use crate::plan::{CheckpointName, Policy, RelPath, UatMode};
use crate::sys;

const FILE: &str = "_bmad/config.yaml";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    execution_mode: Option<Mode>,
    checkpoints: Option<BTreeMap<String, Policy>>,
    uat: Option<Uat>,
}

#[derive(Deserialize)]
struct Uat {
    mode: Option<UatMode>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Manual,
    Hybrid,
    Autopilot,
}

impl Config {
    pub fn read(project: &Path) -> Result<Self> {
        Self::read_as(project)
    }

    /// The keys that `T` has. A mistake in another key does not stand in the way.
    pub fn read_as<T: DeserializeOwned + Default>(project: &Path) -> Result<T> {
        let bytes = sys::if_present(sys::read_regular(&project.join(FILE), true, 1 << 20)).doing("read", FILE)?;
        let text = sys::text_of(&bytes.unwrap_or_default()).doing("read", FILE)?;
        let config: Option<T> = serde_saphyr::from_str(&text)
            .map_err(|error| Error::input(format!("{FILE}: {}", error.without_snippet())))?;
        Ok(config.unwrap_or_default())
    }

    /// Where documents for people go.
    pub fn output_folder(project: &Path) -> Result<RelPath> {
        #[derive(Default, Deserialize)]
        struct Output {
            output_folder: Option<String>,
        }
        let folder = Self::read_as::<Output>(project)?.output_folder.unwrap_or_else(|| "_bmad-output".into());
        // BMAD's own spelling of a path in the project.
        let folder = folder.strip_prefix("{project-root}/").unwrap_or(&folder);
        folder.parse().map_err(|why| Error::input(format!("{FILE}: output_folder: {why}")))
    }

    pub fn uat_mode(&self) -> UatMode {
        self.uat.as_ref().and_then(|uat| uat.mode).unwrap_or_default()
    }

    pub fn policy(&self, checkpoint: &CheckpointName) -> Policy {
        let set = self.checkpoints.as_ref().and_then(|policies| policies.get(checkpoint.as_str()));
        let unattended = checkpoint.as_str() == "story" && self.execution_mode == Some(Mode::Autopilot);
        set.copied().unwrap_or(if unattended { Policy::NotifyOnly } else { Policy::RequireApproval })
    }
}
