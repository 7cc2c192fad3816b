//! `status RUN TASK`: one task's attempts and evidence, in short.

use serde::Serialize;
use uuid::Uuid;

use super::{OpenRun, Standing};
use crate::error::Result;
use crate::ledger::{Attempt, Execution, Place, Status, Time, Verification};
use crate::plan::{CheckId, Digest, RelPath, RunId, TaskId};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskDetail {
    pub run_id: RunId,
    #[serde(flatten)]
    pub standing: Standing,
    pub objective: String,
    pub scope: Vec<RelPath>,
    pub attempts: Vec<AttemptDetail>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptDetail {
    pub id: Uuid,
    pub execution: Execution,
    pub by: String,
    pub started_at: Time,
    pub summary: Option<String>,
    pub verifications: Vec<VerificationDetail>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VerificationDetail {
    pub status: Status,
    pub started_at: Time,
    pub fingerprint: Digest,
    pub checks: Vec<CheckDetail>,
    pub problem: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckDetail {
    pub id: CheckId,
    pub ending: String,
    pub duration_ms: u64,
}

impl OpenRun<'_> {
    pub fn detail(&self, task: &TaskId) -> Result<TaskDetail> {
        let (seen, index) = self.inspect_task(task)?;
        Ok(TaskDetail {
            run_id: self.id.clone(),
            standing: self.standing(&seen, index),
            objective: seen.run.task(index).objective.clone(),
            scope: seen.run.task(index).writable().cloned().collect(),
            attempts: seen.run.tasks[index].attempts.iter().map(attempt).collect(),
        })
    }
}

fn attempt(attempt: &Attempt) -> AttemptDetail {
    let said = attempt.receipt().and_then(|receipt| receipt.agent.as_ref()?.last_message.as_deref());
    AttemptDetail {
        id: attempt.id,
        execution: attempt.execution,
        by: match (&attempt.process, &attempt.place) {
            (None, _) => attempt.backend.id.clone(),
            (_, Place::InPlace) => "a worker in place".into(),
            _ => "a worker in a private view".into(),
        },
        started_at: attempt.started_at,
        summary: said.or(attempt.last_summary()).map(str::to_owned),
        verifications: attempt.verifications().map(verification).collect(),
    }
}

fn verification(verification: &Verification) -> VerificationDetail {
    let checks = verification.checks.iter().map(|check| CheckDetail {
        id: check.id.clone(),
        ending: check.ending.describe(),
        duration_ms: check.ending.duration_ms(),
    });
    VerificationDetail {
        status: verification.status,
        started_at: verification.started_at,
        fingerprint: verification.fingerprint,
        checks: checks.collect(),
        problem: verification.problem.clone(),
    }
}
