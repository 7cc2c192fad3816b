//! A run as it stands against the files at one moment. The functions here differ in how much they read.

use std::sync::Arc;

use super::lineage::{self, Occasion};
use super::reader::{RunReader, position};
use super::{facts, strays};
use crate::error::Result;
use crate::ledger::{Attempt, Facts, Liveness, OtherFiles, Run, Situation, State, Step, Time};
use crate::plan::TaskId;
use crate::sys;
use crate::workspace::Scanner;

pub struct RunState {
    pub run: Arc<Run>,
    pub situation: Situation,
    /// By task.
    pub liveness: Vec<Liveness>,
    pub at: Time,
}

impl RunState {
    pub fn step(&self, task: usize) -> Step {
        self.run.next_step(task, self.liveness[task], &self.situation)
    }

    pub fn state(&self, task: usize) -> State {
        State::of(self.run.verdict(task, &self.situation), &self.step(task))
    }

    pub fn is_overdue(&self, task: usize) -> bool {
        let Some(attempt) = self.run.attempt(task) else { return false };
        attempt.ended_at.is_none() && attempt.phase().is_active() && attempt.deadline < self.at
    }
}

/// Reads no project files, and takes them to be as recorded. That is enough to choose what to try.
pub fn inspect_ledger(reader: &RunReader) -> Result<RunState> {
    let (run, liveness) = load_with_liveness(reader)?;
    let situation = Situation::as_recorded(&run, &reader.other_runs(false)?);
    Ok(RunState { run, situation, liveness, at: sys::now() })
}

/// Compares every task's evidence with the files.
pub fn inspect(reader: &RunReader) -> Result<RunState> {
    let (run, liveness) = load_with_liveness(reader)?;
    let tasks = facts::gather(reader, &run, &reader.project.workspace.scanner(), run.plan.graph().order(), None)?;
    judge(reader, run, liveness, &Facts { tasks, ..Facts::default() }, None)
}

/// Reads all that a verdict or advice for a person can depend on: the evidence, strays, and what the gate judged.
pub fn inspect_fully(reader: &RunReader) -> Result<RunState> {
    let (run, liveness) = load_with_liveness(reader)?;
    let scanner = reader.project.workspace.scanner();
    let everyone = run.plan.graph().order();
    let mut found = Facts { tasks: facts::gather(reader, &run, &scanner, everyone, None)?, ..Facts::default() };
    add_strays_if_they_matter(reader, &run, &scanner, everyone, &mut found);
    if run.gate.is_some() {
        match facts::other_files(&run, &scanner) {
            Ok(listing) => found.other_files = Some(OtherFiles::of(listing.as_ref())),
            // Without them the last gate counts as out of date.
            Err(error) => reader.project.note(format_args!("Could not compare the files with the last gate. {error}")),
        }
    }
    judge(reader, run, liveness, &found, None)
}

/// The same, from the facts that a gate has just read for `run`.
pub(super) fn complete_inspection(reader: &RunReader, run: Arc<Run>, mut found: Facts) -> Result<RunState> {
    let liveness = (0..run.tasks.len()).map(|task| reader.liveness(&run, task)).collect();
    add_strays_if_they_matter(reader, &run, &reader.project.workspace.scanner(), run.plan.graph().order(), &mut found);
    judge(reader, run, liveness, &found, None)
}

/// The same for one task, whose position it also gives. Tasks that are not upstream of it count as stale.
pub(super) fn inspect_task(reader: &RunReader, task: &TaskId) -> Result<(RunState, usize)> {
    let (run, liveness) = load_with_liveness(reader)?;
    let index = position(&run.plan, task)?;
    if run.gate_finding(index).is_some() {
        let state = inspect_fully(reader)?;
        let index = position(&state.run.plan, task)?;
        return Ok((state, index));
    }
    let scanner = reader.project.workspace.scanner();
    let mut found = lineage_facts(reader, &run, &scanner, index)?;
    add_strays_if_they_matter(reader, &run, &scanner, &[index], &mut found);
    Ok((judge(reader, run, liveness, &found, None)?, index))
}

/// One task as its own next action would see it. The action looks for strays itself.
pub(super) fn inspect_for_action(reader: &RunReader, task: &TaskId) -> Result<(RunState, usize)> {
    let (run, liveness) = load_with_liveness(reader)?;
    let index = position(&run.plan, task)?;
    let found = lineage_facts(reader, &run, &reader.project.workspace.scanner(), index)?;
    // Work without a pass takes its shared paths back, and then its own edits to them make nobody stale.
    let taker = if run.attempt(index).and_then(Attempt::evidence).is_none() { Some(index) } else { None };
    Ok((judge(reader, run, liveness, &found, taker)?, index))
}

fn lineage_facts(reader: &RunReader, run: &Run, scanner: &Scanner, task: usize) -> Result<Facts> {
    lineage::facts_of(reader, run, scanner, task, &run.plan.graph().lineage(task), Occasion::Routine)
}

/// Asking git takes a while, so it is asked only if one of `tasks` could be verified next.
fn add_strays_if_they_matter(reader: &RunReader, run: &Run, scanner: &Scanner, tasks: &[usize], found: &mut Facts) {
    let could_be_verified = |attempt: &Attempt| {
        let phase = attempt.phase();
        (phase.is_complete() || attempt.is_taken_over()) && !phase.is_active()
    };
    let matter = tasks.iter().any(|&task| run.minds_strays(task) && run.attempt(task).is_some_and(could_be_verified));
    if matter && let Some(watch) = &run.watch {
        found.strays = Some(strays::search(reader, &run.id, watch, scanner).strays);
    }
}

fn judge(
    reader: &RunReader,
    run: Arc<Run>,
    liveness: Vec<Liveness>,
    found: &Facts,
    taker: Option<usize>,
) -> Result<RunState> {
    let situation = Situation::new(&run, found, &reader.other_runs(false)?, taker);
    Ok(RunState { run, situation, liveness, at: sys::now() })
}

fn load_with_liveness(reader: &RunReader) -> Result<(Arc<Run>, Vec<Liveness>)> {
    let mut run = reader.load()?;
    loop {
        let liveness: Vec<_> = (0..run.tasks.len()).map(|task| reader.liveness(&run, task)).collect();
        let is_gone = |task: usize| {
            liveness[task] != Liveness::Alive && run.attempt(task).and_then(Attempt::unfinished).is_some()
        };
        if !run.under_way().any(|(task, _)| is_gone(task)) {
            return Ok((run, liveness));
        }
        // A process that has ended in good order may have written its result since the run was read.
        let later = reader.load()?;
        if later.sequence == run.sequence {
            return Ok((run, liveness));
        }
        run = later;
    }
}
