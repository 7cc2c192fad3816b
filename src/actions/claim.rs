//! `claim`: take the next host task that is ready.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Serialize, Serializer};
use uuid::Uuid;

use super::brief::{Workplace, brief};
use super::executor::Performed;
use super::executor::{Executor, Order};
use super::input::host;
use super::private::finish_claimed_work;
use super::reader::{RunReader, position};
use super::run_state::{RunState, inspect, inspect_fully, inspect_ledger};
use super::status::{StatusReport, status_of_run, status_of_task};
use crate::command::{Command, Suggestion};
use crate::error::Result;
use crate::ledger::{Action, Driver, Goal, Refusal, Run, State};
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
    /// Where the work is to be done: the project, or a private tree.
    pub directory: PathBuf,
    /// The command to run when the work is finished.
    #[serde(serialize_with = "as_command_line")]
    pub done: Suggestion,
}

fn as_command_line<S: Serializer>(command: &Suggestion, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(command)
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

struct Claimant<'a> {
    reader: &'a RunReader<'a>,
    name: &'a str,
    private: bool,
    driver: Driver,
    executor: Executor<'a>,
}

/// Without a `wanted` task, takes the most urgent one. With `private`, the host gets a tree of its own.
pub fn claim(reader: &RunReader, wanted: Option<&TaskId>, name: &str, private: bool) -> Result<Claimed> {
    let backend = host(name, &Uuid::new_v4().to_string())?;
    let run = reader.load()?;
    if let Some(task) = wanted {
        position(&run.plan, task)?;
    }
    let driver = Driver::new(Goal::Claim, &run);
    let claimant = Claimant { reader, name, private, driver, executor: Executor::new(reader).for_host(backend) };
    claimant.accept_approved_work(&run)?;
    finish_claimed_work(reader, &run);
    match wanted {
        Some(task) => claimant.claim_named(task),
        None => claimant.claim_next(),
    }
}

/// What the host of the task's current attempt is to do, and where.
pub(super) fn assignment(reader: &RunReader, run: &Run, index: usize) -> Result<Assignment> {
    let attempts = &run.tasks[index].attempts;
    let attempt = attempts.last().ok_or(Refusal::NotStarted)?;
    let task_id = run.task(index).id.clone();
    let workspace = &reader.project.workspace;
    let tree = if attempt.place.in_project() { None } else { workspace.work(attempt.work_id()).directory()? };
    let workplace = tree.as_deref().map_or(Workplace::Project, Workplace::TreeAt);
    let done = Command::Done { task: task_id.clone(), attempt: attempt.id.to_string(), allow_stray: false };
    Ok(Assignment {
        run_id: run.id.clone(),
        task_id,
        attempt_id: attempt.id,
        brief: brief(reader, run, index, attempts.len(), workplace, &reader.lines(&attempt.unmerged)),
        directory: tree.unwrap_or_else(|| workspace.root().to_owned()),
        done: reader.suggest(done),
    })
}

impl Claimant<'_> {
    fn accept_approved_work(&self, run: &Run) -> Result<()> {
        if (0..run.tasks.len()).all(|task| run.is_accepted(task) || !run.is_approved(task)) {
            return Ok(());
        }
        let state = inspect_ledger(self.reader)?;
        for &task in state.run.plan.graph().order() {
            if self.driver.choose(&state.run, task, &state.step(task)) != Some(Action::Accept) {
                continue;
            }
            // Work that has gone stale since it was approved is no reason to refuse a claim.
            if let Err(error) =
                self.executor.perform(&Order::new(&self.driver, &state.run, task, Action::Accept), |_| {})
                && error.refusal().is_none()
            {
                return Err(error);
            }
        }
        Ok(())
    }

    fn claim_named(&self, task: &TaskId) -> Result<Claimed> {
        let (run, index) = self.reader.load_task(task)?;
        let action = if run.attempt(index).is_some() { Action::Retry } else { Action::Start };
        match self.open(&run, index, action) {
            Err(error) if error.refusal().is_some_and(|refusal| *refusal != Refusal::NeedsLaunch) => {
                let state = inspect_fully(self.reader)?;
                let task = status_of_task(self.reader, &state, position(&state.run.plan, task)?);
                let next = task.advice.next.clone();
                let whole = status_of_run(self.reader, &state, false);
                Ok(self.nothing(&state.run, StatusReport { tasks: vec![task], omitted: 0, next, ..whole }))
            }
            claimed => claimed,
        }
    }

    fn claim_next(&self) -> Result<Claimed> {
        // Each is a task, and the version of the run in which it was refused.
        let mut refused = HashSet::new();
        // The ledger alone is enough to choose by, until it leads nowhere.
        let mut read_files = false;
        loop {
            let state = if read_files { inspect(self.reader)? } else { inspect_ledger(self.reader)? };
            let Some((task, action)) = self.pick(&state, &refused) else {
                if read_files {
                    let state = inspect_fully(self.reader)?;
                    return Ok(self.nothing(&state.run, status_of_run(self.reader, &state, false)));
                }
                read_files = true;
                continue;
            };
            match self.open(&state.run, task, action) {
                // Another claimant came first, or the files are not as recorded.
                Err(error) if error.refusal().is_some() => {
                    read_files |= matches!(error.refusal(), Some(Refusal::Stale(_)));
                    refused.insert((task, state.run.sequence));
                }
                claimed => return claimed,
            }
        }
    }

    fn pick(&self, state: &RunState, refused: &HashSet<(usize, u64)>) -> Option<(usize, Action)> {
        // Claimants who lost a race spread out, or they would all meet again at the next task.
        let wanted = if refused.is_empty() { 1 } else { SPREAD };
        let mut ready = Vec::new();
        for &task in state.run.plan.graph().by_urgency() {
            if let Some(action @ (Action::Start | Action::Retry)) =
                self.driver.choose(&state.run, task, &state.step(task))
                && !refused.contains(&(task, state.run.sequence))
            {
                ready.push((task, action));
            }
            if ready.len() == wanted {
                break;
            }
        }
        let random = Uuid::new_v4().as_u128() as usize;
        ready.get(random.checked_rem(ready.len())?).copied()
    }

    fn open(&self, run: &Run, task: usize, action: Action) -> Result<Claimed> {
        let planned = run.task(task);
        let isolate = (self.private || planned.scope.is_empty()) && planned.isolate != Some(false);
        let order = Order { isolate, ..Order::new(&self.driver, run, task, action) };
        let Performed::Opened(run) = self.executor.perform(&order, |_| {})? else {
            unreachable!("an executor for a host opens attempts, and launches nothing");
        };
        Ok(Claimed::Task(assignment(self.reader, &run, position(&run.plan, &order.task)?)?))
    }

    /// An assistant runs whatever comes after "Next", so the command that hands in someone else's work is left out.
    fn nothing(&self, run: &Run, mut report: StatusReport) -> Claimed {
        if report.counts.keys().all(|&state| state >= State::Undone) {
            return Claimed::Finished(report);
        }
        for task in report.tasks.iter_mut().filter(|task| task.state == State::Running) {
            let attempt = run.plan.graph().index_of(&task.task_id).and_then(|index| run.attempt(index));
            if attempt.is_some_and(|attempt| attempt.backend.id != self.name) {
                let theirs = task.advice.next.take();
                if report.next == theirs {
                    report.next = None;
                }
            }
        }
        Claimed::Nothing(report)
    }
}
