//! `amend --widen`: grant a task the paths that its private work needed, and verify that work again.

use serde::Serialize;

use super::create::{Amended, commit_amendment};
use super::executor::Executor;
use super::reader::{FailureText, RunReader};
use super::status::{TaskStatus, task_status};
use super::verify::verify;
use crate::error::{Error, Result};
use crate::ledger::{Refusal, Run, named};
use crate::plan::{RelPath, TaskId};

#[derive(Serialize)]
pub struct Widened {
    #[serde(flatten)]
    pub amended: Amended,
    pub granted: Vec<RelPath>,
    /// Where the task stands afterwards. A dry run has none.
    pub task: Option<TaskStatus>,
    /// Why its checks still fail.
    pub failure: Option<FailureText>,
}

pub fn widen(reader: &RunReader, id: &TaskId, reason: Option<&str>, dry_run: bool) -> Result<Widened> {
    let (run, index) = reader.load_task(id)?;
    let granted = paths_to_grant(reader, &run, index)?;
    let plan = run.plan.widened(index, &granted)?;
    let reason = reason.map_or_else(|| format!("Task {id} needed {}.", named(&granted)), str::to_owned);
    let mut amended = commit_amendment(reader, &run, plan, &reason, dry_run)?;
    if dry_run {
        return Ok(Widened { amended, granted, task: None, failure: None });
    }

    let verified = verify(reader, id, Executor::new(reader).verify_options(true))?;
    amended.to_verify_again = reader.load()?.outdated_by_plan();
    let task = task_status(reader, id)?;
    amended.next.clone_from(&task.advice.next);
    Ok(Widened { amended, granted, task: Some(task), failure: verified.failure })
}

fn paths_to_grant(reader: &RunReader, run: &Run, index: usize) -> Result<Vec<RelPath>> {
    let task = run.task(index);
    let attempt = run.attempt(index).ok_or_else(|| reader.refuse(Refusal::NotStarted, run, index))?;
    run.may_widen(index).map_err(|refusal| reader.refuse(refusal, run, index))?;

    // These are what the person was shown. A host may have edited more of its tree since.
    if !attempt.needed_paths().is_empty() {
        let needed: Vec<_> = attempt
            .needed_paths()
            .iter()
            .filter(|path| !task.may_write(path.as_str()))
            .map(ToString::to_string)
            .collect();
        let granted = run.plan.grantable(&needed);
        if !granted.is_empty() {
            return Ok(granted);
        }
    }
    let change = reader.project.workspace.work(attempt.work_id()).change()?;
    let outside = change.edits_outside(task);
    if outside.is_empty() {
        return Err(Error::input(format!("Task {} has changed nothing outside its paths.", task.id)));
    }
    let granted = run.plan.grantable(&outside);
    if granted.is_empty() {
        let message = format!(
            "Task {} has changed only tests, protected files or other tasks' paths: {}",
            task.id,
            named(&outside)
        );
        return Err(Error::input(message)
            .hint("If it should write those, change the plan and give that to nexus amend --plan."));
    }
    Ok(granted)
}
