//! `nexus run`: drives every process task to acceptance, in the foreground, and ends with the gate.
//!
//! It keeps no state that matters: each step is an ordinary action, so a killed `run` is resumed
//! by starting it again, and other commands can work on the same run meanwhile.

mod event;
mod narrate;
mod providers;
mod schedule;
mod setbacks;
mod threads;

use std::collections::BTreeMap;
use std::time::Duration;

pub use event::{Event, Summary};
pub use schedule::Isolation;

use crate::actions::{self, Executor, Gate, RunReader};
use crate::command::Command;
use crate::error::{Error, Result};
use crate::ledger::{Time, Verdict};
use crate::sys::{self, flock};
use event::Emit;
use schedule::Schedule;

/// A command that only asks whether a `nexus run` is at work holds its lock for an instant.
const LOCK_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// It is at most the plan's `maxParallel`, which is the default.
    pub jobs: Option<usize>,
    pub isolation: Isolation,
    pub allow_stray: bool,
    /// How long a provider's limit or outage is waited for.
    pub wait: Option<Duration>,
    /// Whether to emit [`Event::Working`].
    pub shows_activity: bool,
}

pub enum Ended {
    Gate(Verdict),
    Signal(u8),
}

pub fn run(reader: &RunReader, options: Options, emit: Emit) -> Result<Ended> {
    actions::rescue_if_gone(reader);
    // A run that does not exist is reported before any folder is made for it.
    reader.load()?;
    let _turn = take_turn(reader, emit)?;
    let run = reader.load()?;
    let began = sys::now();
    reader.project.runner.catch_signals();
    reader.project.remember_lineages(&run);

    if options.isolation == Isolation::Required {
        actions::can_use_trees(reader).map_err(|why| {
            Error::unavailable(format!("Private trees are unavailable: {why}."))
                .hint("Leave out --isolate to work in place.")
        })?;
    }
    actions::sweep_private_work(reader, Some(&run));

    let jobs = options.jobs.unwrap_or(usize::MAX).clamp(1, run.plan.max_parallel as usize);
    emit(Event::Started { run_id: run.id.clone(), tasks: run.tasks.len(), accepted: run.accepted_count(), jobs });
    if !run.is_finished() && run.plan.tasks.iter().all(|task| task.execution.is_none()) {
        let note = "No task has an execution, so there is no worker to start. Hosts take tasks with nexus claim.";
        reader.project.note(note);
    }

    let executor =
        Executor::new(reader).allowing_strays(options.allow_stray).waiting_for_agents(options.wait.is_some());
    let mut schedule = Schedule::new(reader, &run, emit, jobs, options);
    let mut gate = loop {
        threads::drive(reader, &executor, &mut schedule, emit)?;
        if let Some(ended) = report_interruption(reader, emit) {
            return Ok(ended);
        }

        emit(Event::GateStarted);
        if options.allow_stray {
            actions::allow_strays_at_gate(reader)?;
        }
        let gate = actions::closing_gate(reader, jobs)?;
        if let Some(ended) = report_interruption(reader, emit) {
            return Ok(ended);
        }
        for culprit in &gate.culprits {
            emit(Event::Blamed(culprit.clone()));
        }
        // Each time that a task is sent back it spends an attempt, so this ends.
        if !gate.culprits.iter().any(|culprit| culprit.sent_back) {
            break gate;
        }
    };
    // Some errors show only when an order is tried, such as a worker that cannot be started. No step tells of those.
    for task in gate.tasks.iter_mut().filter(|task| task.status != Verdict::Passed) {
        if let Some(advice) = schedule.unforeseen_error_of(&task.task_id) {
            task.advice = advice.clone();
        }
    }
    let verdict = gate.status;
    emit(Event::Finished(Box::new(summarize(reader, gate, began)?)));
    Ok(Ended::Gate(verdict))
}

/// Only one `nexus run` works on a run at a time. A second waits for the first to end.
fn take_turn(reader: &RunReader, emit: Emit) -> Result<Option<flock::Held>> {
    let at_once = reader.lock_for_supervising(LOCK_PATIENCE)?;
    if at_once.is_some() {
        return Ok(at_once);
    }
    emit(Event::Queued);
    reader.lock_for_supervising(Duration::MAX)
}

fn report_interruption(reader: &RunReader, emit: Emit) -> Option<Ended> {
    let signal = reader.project.runner.interrupted()?;
    emit(Event::Interrupted { signal, next: Some(reader.suggest(Command::Run)) });
    Some(Ended::Signal(signal))
}

fn summarize(reader: &RunReader, gate: Gate, began: Time) -> Result<Summary> {
    let run = reader.load()?;
    let mut dropped = BTreeMap::new();
    for (task, record) in run.tasks.iter().enumerate() {
        let paths = actions::all_left_out(reader, &run, task);
        if !paths.is_empty() {
            dropped.insert(record.id.clone(), paths);
        }
    }
    Ok(Summary {
        commit: actions::suggest_commit(reader, &run, gate.status),
        gate,
        duration_ms: sys::now().milliseconds_since(began),
        usage: run.usage(),
        dropped,
        human_acceptance: actions::uat::summary(reader, &run),
    })
}
