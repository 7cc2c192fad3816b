//! `claim`: take the next host task that is ready.

use std::collections::HashSet;

use serde::Serialize;
use uuid::Uuid;

use super::input::host;
use super::project::position;
use super::{OpenRun, State, StatusReport};
use crate::error::{Error, Result};
use crate::ledger::{BackendKind, Need, Refusal, Run};
use crate::plan::{RunId, TaskId};

/// How many of the most urgent tasks a claimant chooses among, once it has lost a race.
const SPREAD: usize = 32;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    pub run_id: RunId,
    pub task_id: TaskId,
    pub attempt_id: Uuid,
    pub brief: String,
    /// The command to run when the work is finished.
    pub done: String,
}

#[derive(Serialize)]
#[serde(tag = "status")]
pub enum Claimed {
    #[serde(rename = "claimed")]
    Task(Assignment),
    #[serde(rename = "waiting")]
    Nothing(StatusReport),
    /// Every task is accepted, so there is nothing to wait for.
    #[serde(rename = "finished")]
    Finished(StatusReport),
}

impl OpenRun<'_> {
    pub fn claim(&self, wanted: Option<&TaskId>, name: &str) -> Result<Claimed> {
        let backend = host(name, &Uuid::new_v4().to_string())?;
        let take = |task: &TaskId, retry| {
            let run = self.start(task, &backend, retry)?;
            Ok::<_, Error>(Claimed::Task(self.assignment(&run, position(&run.plan, task)?)))
        };
        self.accept_approved()?;
        if let Some(task) = wanted {
            let (run, index) = self.load_task(task)?;
            return match take(task, run.attempt(index).is_some()) {
                Err(error) if error.refusal().is_some_and(|refusal| *refusal != Refusal::NeedsLaunch) => {
                    let seen = self.inspect()?;
                    let standing = self.standing(&seen, position(&seen.run.plan, task)?);
                    let next = standing.advice.next.clone();
                    let report =
                        StatusReport { tasks: vec![standing], omitted: 0, next, ..self.status_of(&seen, false) };
                    Ok(nothing_for(name, &seen.run, report))
                }
                claimed => claimed,
            };
        }
        // A refusal means that another claimant came first, or that the files are not as recorded.
        let (mut refused, mut out_of_date) = (HashSet::new(), false);
        loop {
            let seen = if out_of_date { self.inspect() } else { self.glance() }?;
            let run = &seen.run;
            let hosted =
                run.plan.graph().by_urgency().into_iter().filter(|&task| run.backend_kind(task) == BackendKind::Host);
            let ready = |&task: &usize| {
                matches!(seen.need(task), Need::Start | Need::Retry) && !refused.contains(&(task, run.sequence))
            };
            // Claimants who lost a race spread out, or they would all meet again at the next task.
            let ready: Vec<_> = hosted.filter(ready).take(if refused.is_empty() { 1 } else { SPREAD }).collect();
            let Some(&task) = ready.get(Uuid::new_v4().as_u128() as usize % ready.len().max(1)) else {
                if out_of_date {
                    return Ok(nothing_for(name, run, self.status_of(&seen, false)));
                }
                out_of_date = true;
                continue;
            };
            match take(&run.task(task).id, run.attempt(task).is_some()) {
                Err(error) if error.refusal().is_some() => {
                    out_of_date |= matches!(error.refusal(), Some(Refusal::Stale(_)));
                    refused.insert((task, run.sequence));
                }
                claimed => return claimed,
            }
        }
    }

    /// Whoever did the work has moved on by the time a person approves it, so the next claimant finishes the job.
    fn accept_approved(&self) -> Result<()> {
        let run = self.load()?;
        for task in (0..run.tasks.len()).filter(|&task| !run.is_accepted(task) && run.is_approved(task)) {
            match self.accept(&run.task(task).id) {
                Err(error) if error.refusal().is_none() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// For a task that has an attempt.
    pub(super) fn assignment(&self, run: &Run, index: usize) -> Assignment {
        let (record, attempt_id) =
            (&run.tasks[index], run.attempt(index).map(|attempt| attempt.id).unwrap_or_default());
        Assignment {
            run_id: self.id.clone(),
            task_id: record.id.clone(),
            attempt_id,
            brief: self.brief(run, index, record.attempts.len(), false),
            done: self.command("done", &record.id, format_args!("--attempt {attempt_id}")),
        }
    }
}

/// An assistant runs whatever comes after "Next", so the command that hands in someone else's work is left out.
fn nothing_for(name: &str, run: &Run, mut report: StatusReport) -> Claimed {
    if report.counts.get(&State::Accepted) == Some(&report.total) {
        return Claimed::Finished(report);
    }
    for task in report.tasks.iter_mut().filter(|task| task.state == State::Running) {
        let attempt = run.plan.graph().index_of(&task.task_id).and_then(|task| run.attempt(task));
        if attempt.is_some_and(|attempt| attempt.backend.id != name) {
            let theirs = task.advice.next.take();
            report.next.take_if(|next| theirs.as_ref() == Some(next));
        }
    }
    Claimed::Nothing(report)
}
