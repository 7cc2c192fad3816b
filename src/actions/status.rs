//! `status`: how many tasks are in each state, and which need attention.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Advice, OpenRun, Project, RunState};
use crate::error::Result;
use crate::ledger::{GateRecord, Need, Verdict};
use crate::plan::{RunId, TaskId};

/// A task's state in one word, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Failed,
    Stale,
    /// It cannot go on without a person.
    Blocked,
    /// It waits for a person's approval.
    Approval,
    Running,
    Ready,
    /// It waits for another task.
    Waiting,
    Accepted,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskStatus {
    pub task_id: TaskId,
    pub state: State,
    #[serde(flatten)]
    pub advice: Advice,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    pub run_id: RunId,
    pub total: usize,
    pub counts: BTreeMap<State, usize>,
    pub gate: Option<GateRecord>,
    /// The most pressing first.
    pub tasks: Vec<TaskStatus>,
    /// How many unaccepted tasks `tasks` leaves out.
    pub omitted: usize,
    pub next: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub run_id: RunId,
    pub counts: BTreeMap<State, usize>,
    pub error: Option<String>,
}

/// A short report keeps to this many tasks, and to about this many bytes about them.
const SHOWN: usize = 12;
const SHOWN_BYTES: usize = 1400;
const LONGEST_REASON: usize = 400;

impl RunState {
    pub fn state(&self, task: usize, need: &Need) -> State {
        match (self.run.verdict(task, &self.situation), need) {
            (Verdict::Passed, _) => State::Accepted,
            (Verdict::Failed, _) => State::Failed,
            (Verdict::Stale, _) => State::Stale,
            (_, Need::Approve) => State::Approval,
            (_, Need::Report | Need::Finish) => State::Running,
            (_, Need::Wait(_)) => State::Waiting,
            (
                _,
                Need::Reconcile | Need::Unblock | Need::Resolve(_) | Need::Vouch | Need::MoreAttempts | Need::Repin(_),
            ) => State::Blocked,
            _ => State::Ready,
        }
    }
}

impl OpenRun<'_> {
    pub fn status(&self, all: bool) -> Result<StatusReport> {
        let report = self.status_of(&self.inspect()?, all);
        self.project.workspace.save_hashes();
        Ok(report)
    }

    /// Where one task stands now.
    pub fn standing_of(&self, task: &TaskId) -> Result<TaskStatus> {
        self.inspect_task(task).map(|(seen, index)| self.standing(&seen, index))
    }

    pub fn standing(&self, seen: &RunState, task: usize) -> TaskStatus {
        let need = seen.need(task);
        let mut advice = self.advice(&seen.run, task, &need);
        if seen.is_overdue(task) {
            advice.why.push_str(" Its deadline has passed.");
        }
        TaskStatus { task_id: seen.run.task(task).id.clone(), state: seen.state(task, &need), advice }
    }

    pub fn status_of(&self, seen: &RunState, all: bool) -> StatusReport {
        let run = &seen.run;
        // Within a state, what can be acted on comes before what merely follows from it.
        let rank = |task: usize| {
            let need = seen.need(task);
            (seen.state(task, &need), matches!(need, Need::Wait(_)), task)
        };
        let mut ranked: Vec<_> = (0..run.tasks.len()).map(rank).collect();
        ranked.sort_unstable();
        let mut counts = BTreeMap::new();
        ranked.iter().for_each(|(state, ..)| *counts.entry(*state).or_default() += 1);
        ranked.retain(|(state, ..)| all || *state != State::Accepted);

        let mut bytes = 0;
        let standings = ranked.iter().map(|&(.., task)| self.standing(seen, task));
        let tasks: Vec<_> = match all {
            true => standings.collect(),
            false => (standings.take(SHOWN).map(shortened))
                .take_while(|standing| {
                    let fits = bytes < SHOWN_BYTES;
                    bytes += 60 + standing.task_id.as_str().len() + standing.advice.sentence().len();
                    fits
                })
                .collect(),
        };
        let gate = run.current_gate().filter(|_| !counts.contains_key(&State::Stale)).cloned();
        let actionable = |(state, waits, _): &&(State, bool, usize)| !waits && *state != State::Accepted;
        let first = ranked.iter().filter(actionable).min_by_key(|(state, ..)| *state == State::Running);
        let next = match (first, &gate) {
            (Some(&(.., task)), _) => self.standing(seen, task).advice.next,
            (None, Some(gate)) if gate.verdict == Verdict::Passed => None,
            (None, _) => (counts.get(&State::Accepted) == Some(&run.tasks.len()))
                .then(|| self.project.command(format_args!("gate {}", self.id))),
        };
        StatusReport {
            run_id: self.id.clone(),
            total: run.tasks.len(),
            counts,
            gate,
            omitted: ranked.len() - tasks.len(),
            tasks,
            next,
        }
    }
}

fn shortened(mut standing: TaskStatus) -> TaskStatus {
    let why = &mut standing.advice.why;
    if why.len() > LONGEST_REASON {
        why.replace_range(why.floor_char_boundary(LONGEST_REASON).., "...");
    }
    standing
}

impl Project {
    /// Every run's counts. One that cannot be read says why.
    pub fn overview(&self) -> Result<Vec<RunSummary>> {
        let summary = |run_id: RunId| match self.run(run_id.clone()).status(false) {
            Ok(report) => RunSummary { run_id, counts: report.counts, error: None },
            Err(error) => RunSummary { run_id, counts: BTreeMap::new(), error: Some(error.to_string()) },
        };
        Ok(self.store.run_ids()?.into_iter().map(summary).collect())
    }
}
