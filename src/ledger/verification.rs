//! One run of a task's checks, and what it was a judgement of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Blob, Ending, Judgement, Owner, Tick, Time};
use crate::plan::json::is_default;
use crate::plan::{CheckId, Digest, RelPath};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Passed,
    Failed,
    Ambiguous,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub id: Uuid,
    pub status: Status,
    pub started_at: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Time>,
    /// When it began, and once it has ended, when it did that.
    #[serde(default)]
    pub tick: Tick,
    pub owner: Owner,
    #[serde(default, skip_serializing_if = "is_default")]
    pub edition: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// The variables that every check got, as JSON.
    pub environment: Blob,
    pub basis: Basis,
    /// [`Basis::fingerprint`], kept because every dependent asks for it.
    pub fingerprint: Digest,
    pub checks: Vec<CheckReceipt>,
    /// It is made when `run` or `done` passes work that nobody has taken over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judgement: Option<Box<Judgement>>,
    /// Why it did not pass, if no check says so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub problem: Option<String>,
    /// What may explain a check's failure, and what to do about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remark: Option<String>,
    /// Why an earlier pass had gone stale.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<String>,
    /// Untracked files that appeared outside every scope, one a line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new_files: Blob,
    /// Strays and other tasks' unfinished files that the checks did not see, one a line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set_aside: Blob,
    /// Edits of private work that the checks did not see, because they lie outside the task's paths. One a line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_out: Blob,
    /// It failed, but the checks pass with the edits to these paths put in.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needed: Vec<RelPath>,
    /// The checks ran in a private tree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub isolated: bool,
    /// It counts against `maxAttempts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: bool,
    /// It failed while other tasks were using the project, and may be repeated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disturbed: bool,
    /// It failed while other checks were running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlapped: bool,
}

/// Everything that a verification's result depends on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    /// [`Task::contract`](crate::plan::Task::contract).
    pub contract: Digest,
    pub scope: Blob,
    /// One digest of the dependencies' fingerprints.
    pub upstream: Digest,
    /// Outside the fingerprint, because other tasks take their turn with these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared: BTreeMap<RelPath, Blob>,
    /// The files that private work has changed outside its scope and those paths, with any that it deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed: Option<Blob>,
    /// `scope` was listed by the original's rules: no modes, and ignored files too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub original: bool,
}

impl Basis {
    pub fn fingerprint(&self) -> Digest {
        match &self.changed {
            Some(changed) => Digest::of_json(&(self.contract, &self.scope, self.upstream, changed)),
            None => Digest::of_json(&(self.contract, &self.scope, self.upstream)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckReceipt {
    pub id: CheckId,
    pub ending: Ending,
}

impl Verification {
    /// One digest of the fingerprint and the shared paths: all that a person approves or tries.
    pub fn full_fingerprint(&self) -> Digest {
        if self.basis.shared.is_empty() {
            return self.fingerprint;
        }
        Digest::of_json(&(self.fingerprint, &self.basis.shared))
    }

    pub fn failed_check(&self) -> Option<&CheckReceipt> {
        self.checks.iter().find(|check| !check.ending.succeeded())
    }

    /// Why it did not pass, in a sentence.
    pub fn failure(&self) -> Option<String> {
        let Some(check) = self.failed_check() else { return self.problem.clone() };
        let failure = format!("Check {} {}.", check.id, check.ending.describe());
        Some(match &self.remark {
            Some(remark) => format!("{failure} {remark}"),
            None => failure,
        })
    }

    /// The blobs that must be whole for this to count as evidence.
    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        let output = self.checks.iter().flat_map(|check| check.ending.in_full().streams());
        output.chain([&self.basis.scope]).chain(self.basis.shared.values()).chain(&self.basis.changed)
    }
}
