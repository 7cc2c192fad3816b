//! The one place where an [`Action`] is carried out. The ledger's [`Driver`] chooses which.

use std::sync::Arc;

use super::accept::accept;
use super::agents::outage_if_gone;
use super::launch::{LaunchOptions, launch};
use super::open::open_for_host;
use super::private::{publish, withdraw};
use super::reader::RunReader;
use super::reporting::{collect, settle};
use super::run_state::inspect_for_action;
use super::transaction::Transaction;
use super::verify::{Verified, verify};
use super::verify_setup::VerifyOptions;
use crate::error::{Error, Result};
use crate::ledger::{Action, Attempt, Backend, Conflict, Driver, Refusal, Run};
use crate::plan::TaskId;

pub struct Executor<'a> {
    reader: &'a RunReader<'a>,
    /// The host for whom attempts are opened. Without one, opening an attempt launches the task's worker.
    host: Option<Backend>,
    allow_stray: bool,
    waits_for_agents: bool,
}

/// An action for one task, and how to take it.
#[derive(Clone)]
pub struct Order {
    pub task: TaskId,
    pub action: Action,
    /// The work is in a private tree, or a new attempt gets one.
    pub isolate: bool,
    /// Work that passes its checks is accepted too.
    pub accept: bool,
    /// Which of the task's workers is to be started, if not the one whose turn it is.
    pub worker: Option<usize>,
}

impl Order {
    pub fn new(driver: &Driver, run: &Run, task: usize, action: Action) -> Self {
        Self {
            task: run.task(task).id.clone(),
            action,
            isolate: false,
            worker: None,
            accept: driver.accepts(run, task),
        }
    }
}

/// What came of an order, with the run as it left it.
pub enum Performed {
    /// A host's attempt is open.
    Opened(Arc<Run>),
    /// A worker has been run to its end.
    Worked(Arc<Run>),
    Collected,
    Settled(Arc<Run>),
    Verified(Verified),
    /// The worker left files that cannot be verified, so its attempt has failed.
    Unverifiable(Refusal),
    /// The work could not be merged.
    Conflicted(Conflict),
    Published,
    Withdrawn,
    Accepted(Arc<Run>),
}

impl Performed {
    fn ended_in_acceptance(&self) -> bool {
        match self {
            Self::Accepted(_) => true,
            Self::Verified(verified) => verified.run.is_accepted(verified.task),
            Self::Opened(_)
            | Self::Worked(_)
            | Self::Collected
            | Self::Settled(_)
            | Self::Unverifiable(_)
            | Self::Conflicted(_)
            | Self::Published
            | Self::Withdrawn => false,
        }
    }
}

impl<'a> Executor<'a> {
    pub fn new(reader: &'a RunReader<'a>) -> Self {
        Self { reader, host: None, allow_stray: false, waits_for_agents: false }
    }

    pub(super) fn for_host(self, host: Backend) -> Self {
        Self { host: Some(host), ..self }
    }

    pub fn waiting_for_agents(self, waits_for_agents: bool) -> Self {
        Self { waits_for_agents, ..self }
    }

    pub fn allowing_strays(self, allow_stray: bool) -> Self {
        Self { allow_stray, ..self }
    }

    /// `launched` is called once a worker's attempt is on record, before the worker starts.
    pub fn perform(&self, order: &Order, launched: impl FnOnce(&Run)) -> Result<Performed> {
        let reader = self.reader;
        let task = &order.task;
        match order.action {
            Action::Start | Action::Retry => {
                let retry = order.action == Action::Retry;
                if let Some(host) = &self.host {
                    return Ok(Performed::Opened(open_for_host(reader, task, host, retry, order.isolate)?));
                }
                let options = LaunchOptions { retry, isolate: order.isolate, collect: true, worker: order.worker };
                Ok(Performed::Worked(
                    launch(reader, task, options, launched).map_err(|error| self.after_failed_launch(order, error))?,
                ))
            }
            Action::Collect => {
                let (run, index) = reader.load_task(task)?;
                collect(reader, task, &run.attempt(index).map(Attempt::identity).unwrap_or_default())?;
                Ok(Performed::Collected)
            }
            Action::Settle => Ok(Performed::Settled(settle(reader, task)?)),
            Action::Verify | Action::Repeat | Action::VerifyAgain => {
                match verify(reader, task, self.verify_options(order.accept)) {
                    Ok(verified) => Ok(Performed::Verified(verified)),
                    Err(error) => self.after_refusal(task, error),
                }
            }
            Action::Publish => {
                publish(reader, task)?;
                Ok(Performed::Published)
            }
            Action::Withdraw => {
                withdraw(reader, task)?;
                Ok(Performed::Withdrawn)
            }
            Action::Accept => Ok(Performed::Accepted(accept(reader, task)?)),
        }
    }

    fn after_failed_launch(&self, order: &Order, error: Error) -> Error {
        if self.waits_for_agents
            && let Ok((run, index)) = self.reader.load_task(&order.task)
            && let Some(worker) = order.worker.and_then(|worker| run.task(index).workers().nth(worker))
            && let Some(outage) = outage_if_gone(self.reader, worker)
        {
            return outage;
        }
        error
    }

    /// Whoever drives a task is there to repeat its checks, so a failure that others may have caused is free.
    pub(super) fn verify_options(&self, accept: bool) -> VerifyOptions {
        VerifyOptions {
            allow_stray: self.allow_stray,
            accept,
            extra_runs: true,
            waits_for_agents: self.waits_for_agents,
        }
    }

    /// A worker that has ended cannot mend its files, so where it is to blame for a refusal, its attempt fails.
    fn after_refusal(&self, task: &TaskId, error: Error) -> Result<Performed> {
        let Some(refusal) = error.refusal() else { return Err(error) };
        let (run, index) = self.reader.load_task(task)?;
        if matches!(refusal, Refusal::Conflict(_))
            && let Some(conflict) = run.attempt(index).and_then(|attempt| attempt.conflict.clone())
        {
            return Ok(Performed::Conflicted(conflict));
        }
        // What was seen after Ctrl-C is not held against the work.
        if !run.is_to_blame(index, refusal) || self.reader.project.runner.interrupted().is_some() {
            return Err(error);
        }
        Transaction::new(self.reader, task)
            .apply(|run, context| run.fail_unverifiable(context.task, refusal, context.now))?;
        Ok(Performed::Unverifiable(refusal.clone()))
    }

    /// Takes one task through every action that `driver` chooses for it, and tells `report` of each.
    pub(super) fn drive(&self, driver: &mut Driver, task: &TaskId, mut report: impl FnMut(&Performed)) -> Result<()> {
        loop {
            if self.reader.project.runner.interrupted().is_some() {
                driver.wind_down();
            }
            let (state, index) = inspect_for_action(self.reader, task)?;
            let Some(action) = driver.choose(&state.run, index, &state.step(index)) else { return Ok(()) };
            driver.count(task, action);
            // A repair goes on where the work was done.
            let isolate = state.run.attempt(index).is_some_and(|attempt| !attempt.place.in_project());
            match self.perform(&Order { isolate, ..Order::new(driver, &state.run, index, action) }, |_| {}) {
                Ok(performed) => {
                    report(&performed);
                    if performed.ended_in_acceptance() {
                        return Ok(());
                    }
                }
                Err(error) if self.was_overtaken(&error, &state.run, index)? => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether an action that was chosen for `run` was refused because the task has moved on since.
    pub fn was_overtaken(&self, error: &Error, run: &Run, task: usize) -> Result<bool> {
        // Strays are found to decide the checks only by running them, so that refusal itself moves the task.
        if matches!(error.refusal(), None | Some(Refusal::Strays(_))) {
            return Ok(false);
        }
        let current = self.reader.load()?;
        Ok(current.plan_hash != run.plan_hash || current.tasks[task].revision != run.tasks[task].revision)
    }
}
