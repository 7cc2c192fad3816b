//! A task's attempts and evidence: in short for `status RUN TASK`, and with their output for `report`.

use std::sync::Arc;

use serde::Serialize;
use uuid::Uuid;

use super::hidden;
use super::reader::{FailureText, RunReader};
use super::run_state::{RunState, inspect_fully, inspect_task};
use super::status::{StatusReport, TaskStatus, gate_output, status_of_run, status_of_task};
use crate::ecosystem::TestCounts;
use crate::error::Result;
use crate::ledger::{Approval, Attempt, Doubt, Ending, Outcome, Place, State, Status, Time, Verification};
use crate::ledger::{Judgement, Waiver};
use crate::plan::{CheckId, Digest, Plan, RelPath, RunId, Task, TaskId};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskDetail {
    pub run_id: RunId,
    #[serde(flatten)]
    pub status: TaskStatus,
    pub objective: String,
    /// It is empty for a task that may write any source.
    pub scope: Vec<RelPath>,
    /// A check that failed on the very work that it then passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaky: Option<CheckId>,
    pub attempts: Vec<AttemptDetail>,
    pub approvals: Vec<Approval>,
    /// The doubts in spite of which a person let work of the task into the project.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approved_doubts: Vec<Doubt>,
    /// Why its last attempt, or the gate, did not pass.
    pub failure: Option<FailureText>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptDetail {
    pub id: Uuid,
    pub execution: Outcome,
    pub by: String,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// When the worker or the host was done. `ended_at` is later if a check timed out, since that ends the attempt.
    #[serde(skip)]
    pub work_ended_at: Option<Time>,
    pub summary: Option<String>,
    /// What people said when they sent it back.
    pub rejections: Vec<String>,
    /// Why its work did not fit with that of others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<String>,
    /// A person took its work in spite of doubts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<Waiver>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judgement: Option<Judgement>,
    /// Others' changes to the project that the checks did not see.
    pub set_aside: Vec<String>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
    /// The command as the plan had it then. Only reports have this, and `output`.
    #[serde(skip)]
    pub command: String,
    /// The end of what it printed.
    #[serde(skip)]
    pub output: String,
}

/// A whole run at one moment, for a report.
pub struct RunDetails {
    pub plan: Arc<Plan>,
    pub status: StatusReport,
    /// In the plan's order.
    pub tasks: Vec<TaskDetail>,
}

pub fn task_detail(reader: &RunReader, task: &TaskId) -> Result<TaskDetail> {
    let (state, index) = inspect_task(reader, task)?;
    Ok(Describer { reader, task, editions: None }.task(&state, index))
}

pub fn run_details(reader: &RunReader) -> Result<RunDetails> {
    Ok(details_of(reader, &inspect_fully(reader)?))
}

pub(super) fn details_of(reader: &RunReader, state: &RunState) -> RunDetails {
    let editions = reader.editions(&state.run);
    let mut tasks = Vec::new();
    for (index, task) in state.run.plan.tasks.iter().enumerate() {
        let mut detail = Describer { reader, task: &task.id, editions: Some(&editions) }.task(state, index);
        if let Some(failure) = &mut detail.failure
            && let Some(output) = hidden::failure_output(reader, &state.run, index)
            && failure.output.is_empty()
        {
            failure.output = output;
        }
        tasks.push(detail);
    }
    RunDetails {
        plan: reader.project.plan_to_show(state.run.plan.clone()),
        status: status_of_run(reader, state, false),
        tasks,
    }
}

struct Describer<'a> {
    reader: &'a RunReader<'a>,
    task: &'a TaskId,
    /// Every plan that the run has had. Without them, programs are described without their command and output.
    editions: Option<&'a [Arc<Plan>]>,
}

impl Describer<'_> {
    fn task(&self, state: &RunState, index: usize) -> TaskDetail {
        let run = &state.run;
        let record = &run.tasks[index];
        let status = status_of_task(self.reader, state, index);
        let failure = if let Some(output) = gate_output(self.reader, run, index) {
            Some(FailureText { reason: "Its checks failed at the last gate.".into(), output })
        } else if status.state == State::Accepted {
            None
        } else {
            record.attempts.last().and_then(|attempt| self.reader.failure(attempt))
        };
        let in_project = record.attempts.iter().filter(|attempt| attempt.place.in_project());
        TaskDetail {
            run_id: run.id.clone(),
            status,
            objective: run.task(index).objective.clone(),
            scope: if run.task(index).scopeless { Vec::new() } else { run.task(index).writable().cloned().collect() },
            flaky: run.flaky_check(index).cloned(),
            attempts: record.attempts.iter().map(|attempt| self.attempt(attempt)).collect(),
            approvals: record.approvals.clone(),
            approved_doubts: in_project.flat_map(Attempt::waived_doubts).cloned().collect(),
            failure,
        }
    }

    fn attempt(&self, attempt: &Attempt) -> AttemptDetail {
        let by = if attempt.process.is_none() {
            attempt.backend.id.clone()
        } else if attempt.place == Place::InPlace {
            "a worker in place".into()
        } else {
            "a worker in a private tree".into()
        };
        let last_message = attempt.receipt().and_then(|receipt| receipt.agent.as_ref()?.last_message.as_deref());
        let worker = self.planned(attempt.edition).and_then(|task| task.workers().nth(attempt.worker));
        let command = worker.map(|worker| worker.invocation().command_line());
        AttemptDetail {
            id: attempt.id,
            execution: attempt.execution,
            by,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            work_ended_at: work_ended_at(attempt),
            summary: last_message.or(attempt.last_summary()).map(str::to_owned),
            rejections: attempt.rejections.iter().map(|note| note.text.clone()).collect(),
            conflict: attempt.conflict.as_ref().map(ToString::to_string),
            waiver: attempt.waiver.clone(),
            worker: attempt.receipt().map(|receipt| self.program(&receipt.ending, command)),
            verifications: attempt.verifications().map(|verification| self.verification(verification)).collect(),
        }
    }

    fn verification(&self, verification: &Verification) -> VerificationDetail {
        let task = self.planned(verification.edition);
        let mut checks = Vec::new();
        for receipt in &verification.checks {
            let planned = task.and_then(|task| task.checks.iter().find(|check| check.id == receipt.id));
            let command = planned.map(|check| check.invocation().command_line());
            checks.push(CheckDetail { id: receipt.id.clone(), program: self.program(&receipt.ending, command) });
        }
        VerificationDetail {
            status: verification.status,
            started_at: verification.started_at,
            ended_at: verification.ended_at,
            fingerprint: verification.fingerprint,
            checks,
            problem: verification.problem.clone(),
            judgement: verification.judgement.as_deref().map(without_output),
            set_aside: self.reader.lines(&verification.set_aside),
        }
    }

    fn program(&self, ending: &Ending, command: Option<String>) -> ProgramDetail {
        // Hosts ask for a task's status too, so only a report may have more of a hidden check.
        let ending = if self.editions.is_some() { self.reader.project.ending_to_show(ending) } else { ending };
        ProgramDetail {
            passed: ending.succeeded(),
            ending: ending.describe(),
            duration_ms: ending.duration_ms(),
            tests: ending.tests.clone(),
            command: command.unwrap_or_default(),
            output: if self.editions.is_some() { self.reader.quote(&ending.streams()) } else { String::new() },
        }
    }

    fn planned(&self, edition: usize) -> Option<&Task> {
        self.editions?.get(edition)?.task(self.task)
    }
}

fn work_ended_at(attempt: &Attempt) -> Option<Time> {
    if let Some(receipt) = attempt.receipt() {
        return Some(receipt.ending.ended_at);
    }
    let handed_in = attempt.reports.iter().find(|report| report.outcome.is_final()).map(|report| report.at);
    let first_checked = attempt.verifications().next().map(|verification| verification.started_at);
    [handed_in, first_checked, attempt.ended_at].into_iter().flatten().min()
}

/// A reviewer's output is for `logs` to show. Its answer stays.
fn without_output(judgement: &Judgement) -> Judgement {
    let mut judgement = judgement.clone();
    if let Some(review) = &mut judgement.review {
        review.ending.stdout = Default::default();
        review.ending.stderr = Default::default();
    }
    judgement
}
