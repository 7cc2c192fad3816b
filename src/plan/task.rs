//! One task of a pinned plan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::json::is_default;
use super::{
    Check, CheckpointName, Digest, DoubtKind, Execution, Generation, Hidden, LockName, OutsidePath, RelPath, Reserved,
    STATE_FOLDER, TaskId,
};

/// A piece of work, with its defaults filled in. `source.rs` describes the fields that a plan file gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub objective: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub context: String,
    pub acceptance: Vec<String>,
    pub depends_on: Vec<TaskId>,
    pub scope: Vec<RelPath>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: Vec<RelPath>,
    /// The paths in `shared` at which private work is merged. Tasks take turns with the others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub merged: Vec<RelPath>,
    /// It may write any source that is not `reserved`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scopeless: bool,
    #[serde(skip)]
    pub reserved: Reserved,
    #[serde(skip)]
    pub hidden: Hidden,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: Option<LockName>,
    /// The paths in `scope` that `amend --widen` added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub widened: Vec<RelPath>,
    /// What its confined programs may write besides their tree.
    #[serde(default, rename = "writable", skip_serializing_if = "is_default")]
    pub writable_outside: Vec<OutsidePath>,
    pub artifacts: Vec<RelPath>,
    /// The artifact that says whether to ship the work before this task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Option<RelPath>,
    /// The task's own resources, its checks' and its worker's.
    pub resources: Vec<RelPath>,
    /// The digest of each resource when the plan was pinned.
    pub resource_hashes: BTreeMap<RelPath, Digest>,
    #[serde(deserialize_with = "crate::plan::json::without_spare_capacity")]
    pub checks: Vec<Check>,
    /// Patterns for test files that the conventions would not find.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tests: Vec<String>,
    /// The doubts that are intended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow: Vec<DoubtKind>,
    pub max_attempts: u32,
    pub deadline_ms: u32,
    pub idempotent: bool,
    pub authorizations: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub execution: Option<Execution>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback: Vec<Execution>,
    /// The reviewer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<Box<Execution>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub isolate: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub checkpoint: Option<Checkpoint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub generates: Option<Box<Generation>>,
    /// The task from whose list this one joined the plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated_by: Option<TaskId>,
}

/// A point at which a task's work may have to wait for a person. The project's configuration decides what its
/// name means, and that is pinned here with the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub name: CheckpointName,
    pub policy: Policy,
    /// Whether a person is asked to try the work here, as the plan's [`UatMode`] says.
    #[serde(default)]
    pub human_trial: bool,
}

/// What happens when work reaches a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    RequireApproval,
    NotifyOnly,
    Auto,
}

/// What a checkpoint with a human trial does about its result (user acceptance testing).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UatMode {
    /// The result is shown, and nothing waits for it.
    #[default]
    Advisory,
    /// The work waits until the trial has passed.
    Gate,
    /// There is no trial.
    Off,
}

impl Task {
    /// The paths that the task lists as those it writes. A scopeless task may write others too.
    pub fn writable(&self) -> impl Iterator<Item = &RelPath> + Clone {
        self.scope.iter().chain(&self.shared)
    }

    /// Its execution, and then those that it falls back on.
    pub fn workers(&self) -> impl Iterator<Item = &Execution> {
        self.execution.iter().chain(&self.fallback)
    }

    /// Its workers and its reviewer.
    pub fn executions(&self) -> impl Iterator<Item = &Execution> {
        self.workers().chain(self.review.as_deref())
    }

    pub fn lists(&self, path: &str) -> bool {
        self.writable().any(|own| own.covers(path))
    }

    pub fn may_write(&self, path: &str) -> bool {
        self.lists(path) || (self.scopeless && !self.reserved.covers(path) && !path.starts_with("../"))
    }

    /// Whether no file of the project could be a stray to this task.
    pub fn may_write_everything(&self) -> bool {
        self.scopeless && self.reserved.paths().next().is_none()
    }

    /// The shared paths that are never merged: ignored ones, and lock files that nothing regenerates.
    pub fn unmerged(&self) -> impl Iterator<Item = &RelPath> {
        self.shared.iter().filter(|path| !self.merged.contains(path))
    }

    /// Whether private work answers for this file only if it has changed it.
    pub fn merges(&self, path: &str) -> bool {
        !self.scope.iter().chain(self.unmerged()).any(|own| own.covers(path))
    }

    /// What an attempt must have to itself, besides its scope.
    pub fn turns(&self, private: bool) -> Vec<RelPath> {
        let mut turns = if private { self.unmerged().cloned().collect() } else { self.shared.clone() };
        turns.extend(self.lock.iter().map(LockName::as_path));
        turns
    }

    pub fn needs_approval(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.policy == Policy::RequireApproval)
    }

    /// Whether a person is asked to try the work at this task's checkpoint.
    pub fn needs_human_trial(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.human_trial)
    }

    /// The plan's part of a fingerprint: what is judged, and by what.
    /// Stored evidence is compared with this, so its form is part of the stored format.
    pub fn contract(&self) -> Digest {
        Digest::of_json(&(&self.checks, &self.artifacts, &self.scope, &self.shared, &self.resource_hashes))
    }

    /// Two tasks have the same digest if they pin the same files and programs.
    pub fn pins_digest(&self) -> Digest {
        let programs = self.checks.iter().map(|check| (&check.command, &check.env, check.command_hash));
        Digest::of_json(&(&self.resource_hashes, Vec::from_iter(programs)))
    }

    /// Two tasks have the same digest if running one's checks is running the other's.
    pub fn checks_digest(&self) -> Digest {
        let programs = self.checks.iter().map(|check| (&check.command, &check.args, &check.cwd, &check.env));
        Digest::of_json(&Vec::from_iter(programs))
    }
}

impl LockName {
    /// A lock is held like a path. No task can list this one.
    pub fn as_path(&self) -> RelPath {
        RelPath::root().join(&format!("{STATE_FOLDER}/locks/{self}"))
    }
}

impl RelPath {
    /// A path that stands for the right to redo work that conflicted on this one.
    pub fn as_conflict(&self) -> Self {
        Self::root().join(&format!("{STATE_FOLDER}/conflicts/{self}"))
    }

    /// What a task waits its turn for, in words.
    pub fn as_turn(&self) -> String {
        let special = self.as_str().strip_prefix(STATE_FOLDER).unwrap_or_default();
        match special.strip_prefix("/locks/") {
            Some(lock) => format!("the lock {lock}"),
            None => special.strip_prefix("/conflicts/").unwrap_or(self.as_str()).to_owned(),
        }
    }
}
