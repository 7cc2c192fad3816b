//! The parts of the original's run file that have a place in ours.

use std::collections::BTreeMap;

use serde::Deserialize;
use uuid::Uuid;

use crate::ledger::{Acceptance, Backend, Outcome, Report, Status, Time};
use crate::plan::{CheckId, Digest, Plan, TaskId};

pub type Hashes = BTreeMap<String, Option<Digest>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: crate::plan::RunId,
    pub created_at: Time,
    pub updated_at: Time,
    pub sequence: u64,
    pub plan_hash: Digest,
    pub plan: Plan,
    pub tasks: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: TaskId,
    pub integration: Acceptance,
    pub accepted_at: Option<Time>,
    pub attempts: Vec<Attempt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: Uuid,
    pub backend: Backend,
    pub execution: Outcome,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub deadline: Time,
    pub baseline: Baseline,
    pub result_hashes: Option<Hashes>,
    pub observations: Vec<Report>,
    pub cancellation: Cancellation,
    pub reconciliations: Vec<Reconciliation>,
    pub verification: Verification,

    pub verification_history: Vec<Verification>,
    pub process: Option<Process>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    pub revision: Option<String>,
    pub scope_hashes: Hashes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cancellation {
    pub status: String,
    pub requested_at: Option<Time>,
    pub reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reconciliation {
    pub at: Time,
    pub outcome: Outcome,
    pub summary: String,
    pub retry_safe: Option<bool>,
}

/// A pending one has nothing but its status.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Verification {
    pub id: Uuid,
    pub status: Progress,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub environment: Environment,
    pub owner: Owner,
    pub revision: Option<String>,
    pub scope_hashes: Hashes,
    pub checks: Vec<Check>,
    pub problem: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    #[default]
    Pending,
    #[serde(untagged)]
    Begun(Status),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Environment {
    pub values: BTreeMap<String, String>,
    pub inherited_keys: Vec<String>,
}

#[derive(Default, Deserialize)]
pub struct Owner {
    pub pid: u32,
    pub hostname: String,
}

/// What the receipts of checks and of workers share.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Exit {
    pub started_at: Time,
    pub ended_at: Time,
    pub exit_code: Option<i32>,
    pub signal: Option<String>,
    pub error: Option<Remark>,
}

/// Text, or an object that explains itself.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Remark(serde_json::Value);

impl Remark {
    pub fn text(self) -> String {
        self.0.as_str().map_or_else(|| self.0.to_string(), str::to_owned)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub id: CheckId,
    #[serde(flatten)]
    pub exit: Exit,
    #[serde(default)]
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
    #[serde(default)]
    pub output_truncated: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub child_pid: Option<u32>,
    pub collected_at: Option<Time>,
    pub receipt: Option<Receipt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    #[serde(flatten)]
    pub exit: Exit,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub provider: Option<Provider>,
    #[serde(default)]
    pub output: Output,
    #[serde(default)]
    pub input_sha256: Digest,
    #[serde(default)]
    pub environment: Environment,
    pub result_hashes: Option<Hashes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    pub thread_id: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Output {
    pub stdout: Stream,
    pub stderr: Stream,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stream {
    pub text: String,
    pub captured_bytes: u64,
    pub observed_bytes: u64,
}
