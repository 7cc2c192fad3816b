//! A swarm's `run.json`: where its files came from, and how far it has come.

use serde::{Deserialize, Serialize};

use super::Entries;
use crate::ledger::Time;
use crate::plan::{Digest, RelPath, RunId};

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
    pub contexts: Entries<Origin>,
    /// These two belong to kinds that generate their units.
    pub profile: (),
    pub seed: (),
    pub n: usize,
    pub wave: u32,
    pub budget: u32,
    pub media_credits: String,
    pub approval: Approval,
    pub status: Status,
    pub created_at: Time,
    pub updated_at: Time,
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
