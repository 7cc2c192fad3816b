//! One task of a pinned plan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::json::is_default;
use super::{Check, CheckpointName, Digest, Execution, Generation, RelPath, TaskId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub objective: String,
    pub acceptance: Vec<String>,
    pub depends_on: Vec<TaskId>,
    pub scope: Vec<RelPath>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: Vec<RelPath>,
    pub artifacts: Vec<RelPath>,
    /// The task's own resources, its checks' and its worker's.
    pub resources: Vec<RelPath>,
    pub resource_hashes: BTreeMap<RelPath, Digest>,
    #[serde(deserialize_with = "crate::plan::json::without_spare_capacity")]
    pub checks: Vec<Check>,
    pub max_attempts: u32,
    pub deadline_ms: u32,
    pub idempotent: bool,
    pub authorizations: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub execution: Option<Execution>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub isolate: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkpoint: Option<Checkpoint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub generates: Option<Box<Generation>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated_by: Option<TaskId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub name: CheckpointName,
    pub policy: Policy,
}

/// What happens when work reaches a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    RequireApproval,
    NotifyOnly,
    Auto,
}

/// What the delivery checkpoint does about human acceptance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UatMode {
    #[default]
    Advisory,
    Gate,
    Off,
}

impl Task {
    /// Every path that the task may write.
    pub fn writable(&self) -> impl Iterator<Item = &RelPath> + Clone {
        self.scope.iter().chain(&self.shared)
    }

    pub fn may_write(&self, path: &str) -> bool {
        self.writable().any(|own| own.covers(path))
    }

    pub fn needs_approval(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.policy == Policy::RequireApproval)
    }

    pub fn is_delivery(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.name.as_str() == "delivery")
    }

    /// The plan's part of a fingerprint: what is judged, and by what.
    /// Stored evidence is compared with this, so its form is part of the stored format.
    pub fn contract(&self) -> Digest {
        Digest::of_json(&(&self.checks, &self.artifacts, &self.scope, &self.shared, &self.resource_hashes))
    }
}
