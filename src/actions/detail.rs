//! A task's attempts and evidence: in short for `status RUN TASK`, and with their output for `report`.

use std::sync::Arc;

use serde::Serialize;
use uuid::Uuid;

use super::brief::output_of;
use super::{Failure, OpenRun, RunState, State, StatusReport, TaskStatus};
use crate::error::Result;
use crate::ledger::{Approval, Attempt, Blob, CheckReceipt, Ending, Outcome, Place, Status, Time, Verification};
use crate::plan::{CheckId, Digest, Plan, RelPath, RunId, TaskId};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskDetail {
    pub run_id: RunId,
    #[serde(flatten)]
    pub standing: TaskStatus,
    pub objective: String,
    pub scope: Vec<RelPath>,
    pub attempts: Vec<AttemptDetail>,
    pub approvals: Vec<Approval>,
    /// Of the last attempt.
    pub failure: Option<Failure>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptDetail {
    pub id: Uuid,
    pub execution: Outcome,
    pub by: String,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub summary: Option<String>,
    /// What people said when they sent it back.
    pub rejections: Vec<String>,
    pub worker: Option<ProgramDetail>,
    pub verifications: Vec<VerificationDetail>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VerificationDetail {
    pub status: Status,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub fingerprint: Digest,
    pub checks: Vec<CheckDetail>,
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct CheckDetail {
    pub id: CheckId,
    #[serde(flatten)]
    pub program: ProgramDetail,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProgramDetail {
    pub passed: bool,
    pub ending: String,
    pub duration_ms: u64,
    /// As the plan had it then. For reports only, like `output`.
    #[serde(skip)]
    pub command: String,
    /// The end of what it printed.
    #[serde(skip)]
    pub output: String,
}

/// Where the commands and the output of a task's programs are found.
struct Sources<'a> {
    task: &'a TaskId,
    editions: &'a [Arc<Plan>],
    text: &'a dyn Fn(&Blob) -> String,
}

impl OpenRun<'_> {
    pub fn detail(&self, task: &TaskId) -> Result<TaskDetail> {
        let (seen, index) = self.inspect_task(task)?;
        Ok(self.detail_of(&seen, index, &Sources { task, editions: &[], text: &|_| String::new() }))
    }

    /// The whole run at one moment, with its tasks in the plan's order.
    pub fn details(&self) -> Result<(Arc<Plan>, StatusReport, Vec<TaskDetail>)> {
        let seen = self.inspect()?;
        let (editions, text) = (&self.editions(&seen.run), &|blob: &Blob| self.text(blob));
        let tasks = seen.run.plan.tasks.iter().enumerate();
        let tasks =
            tasks.map(|(index, task)| self.detail_of(&seen, index, &Sources { task: &task.id, editions, text }));
        Ok((seen.run.plan.clone(), self.status_of(&seen, false), tasks.collect()))
    }

    fn detail_of(&self, seen: &RunState, index: usize, sources: &Sources) -> TaskDetail {
        let (task, record, standing) = (seen.run.task(index), &seen.run.tasks[index], self.standing(seen, index));
        let last = record.attempts.last().filter(|_| standing.state != State::Accepted);
        TaskDetail {
            run_id: self.id.clone(),
            standing,
            objective: task.objective.clone(),
            scope: task.writable().cloned().collect(),
            attempts: record.attempts.iter().map(|attempt| sources.attempt(attempt)).collect(),
            approvals: record.approvals.clone(),
            failure: last.and_then(|attempt| self.failure(attempt)),
        }
    }
}

impl Sources<'_> {
    fn attempt(&self, attempt: &Attempt) -> AttemptDetail {
        let said = attempt.receipt().and_then(|receipt| receipt.agent.as_ref()?.last_message.as_deref());
        let command = || Some(self.planned(attempt.edition)?.execution.as_ref()?.invocation().command_line());
        AttemptDetail {
            id: attempt.id,
            execution: attempt.execution,
            by: match (&attempt.process, &attempt.place) {
                (None, _) => attempt.backend.id.clone(),
                (_, Place::InPlace) => "a worker in place".into(),
                _ => "a worker in a private view".into(),
            },
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            summary: said.or(attempt.last_summary()).map(str::to_owned),
            rejections: attempt.rejections.iter().map(|note| note.text.clone()).collect(),
            worker: attempt.receipt().map(|receipt| self.program(&receipt.ending, command())),
            verifications: attempt.verifications().map(|verification| self.verification(verification)).collect(),
        }
    }

    fn verification(&self, verification: &Verification) -> VerificationDetail {
        let planned = self.planned(verification.edition);
        let check = |CheckReceipt { id, ending }: &CheckReceipt| {
            let check = planned.and_then(|task| task.checks.iter().find(|check| check.id == *id));
            let command = check.map(|check| check.invocation().command_line());
            CheckDetail { id: id.clone(), program: self.program(ending, command) }
        };
        VerificationDetail {
            status: verification.status,
            started_at: verification.started_at,
            ended_at: verification.ended_at,
            fingerprint: verification.fingerprint,
            checks: verification.checks.iter().map(check).collect(),
            problem: verification.problem.clone(),
        }
    }

    fn program(&self, ending: &Ending, command: Option<String>) -> ProgramDetail {
        ProgramDetail {
            passed: ending.succeeded(),
            ending: ending.describe(),
            duration_ms: ending.duration_ms(),
            command: command.unwrap_or_default(),
            output: output_of(ending, self.text),
        }
    }

    fn planned(&self, edition: usize) -> Option<&crate::plan::Task> {
        self.editions.get(edition)?.task(self.task)
    }
}
