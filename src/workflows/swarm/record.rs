//! A swarm's `run.json`: where its files came from, and how far it has come.

use serde::{Deserialize, Serialize};

use super::definition::require_fanout;
use super::rules::require;
use super::values::{UniqueMap, from_json};
use crate::ledger::Time;
use crate::plan::{Digest, RelPath, RunId};

pub(super) const SCHEMA_VERSION: u32 = 1;

/// The fields are those that `bmad-plus swarm` writes, so that either program can open the other's swarms.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub schema_version: u32,
    pub id: RunId,
    pub kind: String,
    pub pack: Option<String>,
    pub title: String,
    pub definition: Origin,
    pub template: Origin,
    pub units: Origin,
    pub contexts: UniqueMap<Origin>,
    /// `profile` and `seed` belong to kinds of swarm that generate their units, and are always null here.
    pub profile: (),
    pub seed: (),
    /// The number of units.
    pub n: usize,
    pub wave: u32,
    pub budget: u32,
    pub media_credits: String,
    pub approval: Approval,
    pub status: Status,
    pub created_at: Time,
    pub updated_at: Time,
}

impl Record {
    /// Reads the record that was found in the folder of the swarm `run`.
    pub(super) fn parse(text: &str, run: &RunId) -> Result<Self, String> {
        require_fanout(text)?;
        let record: Self = from_json(text)?;
        require(record.schema_version == SCHEMA_VERSION, "schemaVersion must be 1")?;
        require(record.id == *run, format_args!("it belongs to the swarm {}", record.id))?;
        require(record.wave > 0, "wave must be at least 1")?;
        Ok(record)
    }
}

/// A file as `init` found it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub path: RelPath,
    pub sha256: Digest,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    NotNeeded,
    /// There are more units than the budget, and nobody has agreed to that.
    Pending,
    User,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    NeedsApproval,
    Ready,
    Briefed,
    Tallied,
}
