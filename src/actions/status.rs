//! `status`: how many tasks are in each state, and which need attention.

use std::collections::BTreeMap;

use serde::Serialize;

use super::advice::Advice;
use super::commit::suggest_commit;
use super::done::NO_SUMMARY;
use super::hidden::is_visible;
use super::project::Project;
use super::reader::RunReader;
use super::run_state::{RunState, inspect_fully, inspect_task};
use crate::command::{Command, Suggestion, as_command_line, next_fields};
use crate::error::Result;
use crate::ledger::{Action, Refund};
use crate::ledger::{Doubt, GateFinding, Phase, Proof, Run, State, Step, Tally, Time, Usage, Verdict, Wait};
use crate::plan::{RunId, TaskId};
use crate::runner::Activity;
use crate::sys;

/// A short report keeps to this many tasks, and to about this many bytes about them.
const SHOWN: usize = 12;
const SHOWN_BYTES: usize = 1400;
/// What a task's field names and state add to a short report.
const BYTES_PER_TASK: usize = 60;
const MOST_LEFT_OUT: usize = 10;
const MUCH_HELD_BYTES: u64 = 500_000_000;
const LONGEST_REASON: usize = 400;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskStatus {
    pub task_id: TaskId,
    pub state: State,
    #[serde(flatten)]
    pub advice: Advice,
    /// The first few of its edits that lie outside its paths. They are kept, but not published.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// Why its pass does not count until a person approves it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// What its worker said of the doubted work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    /// Whether its checks fail without its work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// What its worker is doing, while it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<WorkerActivity>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerActivity {
    pub last_action: Option<String>,
    /// How long it has printed nothing.
    pub quiet_ms: u64,
    /// What it has reported of this attempt so far.
    pub tokens: u64,
}

impl TaskStatus {
    pub fn needs_person(&self) -> bool {
        self.advice.next.as_ref().is_some_and(|next| next.for_person)
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    pub run_id: RunId,
    pub total: usize,
    pub counts: BTreeMap<State, usize>,
    /// The last gate, while the files and the accepted tasks are those that it judged.
    pub gate: Option<GateSummary>,
    /// The most pressing first.
    pub tasks: Vec<TaskStatus>,
    /// How many unaccepted tasks `tasks` leaves out.
    pub omitted: usize,
    /// The accepted tasks that `tasks` leaves out although they have edits which were not published.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub left_out: BTreeMap<TaskId, Vec<String>>,
    /// The accepted tasks whose checks pass without their work too. Only the first few are listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unproved: Vec<TaskId>,
    /// The size of the project's stored changes, if it is large.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_bytes: Option<u64>,
    /// What its agents have used, if they have reported any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// How human acceptance stands, if a statement has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_trial: Option<Tally>,
    /// When its work was committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closed_at: Option<Time>,
    /// The command that commits it, once the gate has passed. The run needs nothing more, so this is not `next`.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_command_line")]
    pub commit: Option<Suggestion>,
    #[serde(flatten, serialize_with = "next_fields")]
    pub next: Option<Suggestion>,
}

#[derive(Clone, Serialize)]
pub struct GateSummary {
    pub at: Time,
    pub verdict: Verdict,
    /// The tasks whose checks failed on the final tree.
    pub failed: Vec<TaskId>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    pub run_id: RunId,
    pub counts: BTreeMap<State, usize>,
    pub error: Option<String>,
}

/// The fields are in the order by which tasks are listed.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    state: State,
    /// Within a state, what can be acted on comes before what merely follows from it.
    waits: bool,
    task: usize,
}

/// Without `all`, the report is short, and leaves out accepted tasks.
pub fn status(reader: &RunReader, all: bool) -> Result<StatusReport> {
    let mut report = status_of_run(reader, &inspect_fully(reader)?, all);
    let held = reader.project.workspace.stored_bytes();
    if held >= MUCH_HELD_BYTES {
        report.held_bytes = Some(held);
    }
    reader.project.workspace.save_hashes();
    Ok(report)
}

pub fn task_status(reader: &RunReader, task: &TaskId) -> Result<TaskStatus> {
    let (state, index) = inspect_task(reader, task)?;
    Ok(status_of_task(reader, &state, index))
}

/// Every open run's counts. One that cannot be read says why.
pub fn overview(project: &Project) -> Result<Vec<RunSummary>> {
    let summarize = |run_id: RunId| match status(&project.run(run_id.clone()), false) {
        Ok(report) => RunSummary { run_id, counts: report.counts, error: None },
        Err(error) => RunSummary { run_id, counts: BTreeMap::new(), error: Some(error.to_string()) },
    };
    Ok(project.open_runs()?.into_iter().map(summarize).collect())
}

/// What the task needs next, apart from whether a `nexus run` is seeing to that.
pub(super) fn advice_on(reader: &RunReader, state: &RunState, task: usize) -> Advice {
    let mut advice = reader.advisor(&state.run).on_step(task, &state.step(task), &state.situation);
    if state.is_overdue(task) {
        advice.why.push_str(" Its deadline has passed.");
    }
    advice
}

pub(super) fn status_of_task(reader: &RunReader, state: &RunState, task: usize) -> TaskStatus {
    let step = state.step(task);
    let is_paused = waits_for_provider(reader, &state.run, task, &step);
    let advice =
        if is_paused { reader.advisor(&state.run).while_turned_away(task) } else { advice_on(reader, state, task) };
    TaskStatus {
        task_id: state.run.task(task).id.clone(),
        state: if is_paused { State::Waiting } else { state.state(task) },
        advice,
        left_out: left_out(reader, &state.run, task),
        doubts: state.run.open_doubts(task).to_vec(),
        explanation: explanation(&state.run, task),
        proof: state.run.proof(task),
        activity: if step == Step::Wait(Wait::Process) { activity(reader, &state.run, task) } else { None },
    }
}

/// Whether the task was turned away, and a `nexus run` is there to try it again.
fn waits_for_provider(reader: &RunReader, run: &Run, task: usize, step: &Step) -> bool {
    *step == Step::Act(Action::Retry)
        && run.attempt(task).is_some_and(|attempt| attempt.refund == Some(Refund::TurnedAway))
        && reader.is_supervised().is_ok_and(|supervised| supervised)
}

/// `None` unless the task's worker is at work.
pub fn activity(reader: &RunReader, run: &Run, task: usize) -> Option<WorkerActivity> {
    let attempt = run.attempt(task)?;
    if attempt.phase() != Phase::Working || attempt.process.is_none() {
        return None;
    }
    let unheard = Activity::quiet_since(attempt.started_at);
    let seen = reader.lease(&run.task(task).id, attempt.id).activity(attempt.started_at).unwrap_or(unheard);
    let quiet_ms = sys::now().milliseconds_since(seen.last_output_at);
    Some(WorkerActivity { last_action: seen.last_action, quiet_ms, tokens: seen.spent.tokens() })
}

fn explanation(run: &Run, task: usize) -> Option<String> {
    if run.open_doubts(task).is_empty() {
        return None;
    }
    run.summaries(task).find(|&summary| summary != NO_SUMMARY).map(str::to_owned)
}

/// The first few of [`all_left_out`].
pub(super) fn left_out(reader: &RunReader, run: &Run, task: usize) -> Vec<String> {
    let mut paths = all_left_out(reader, run, task);
    paths.truncate(MOST_LEFT_OUT);
    paths
}

/// The edits of the task's latest private work that lie outside the paths that it has now.
pub fn all_left_out(reader: &RunReader, run: &Run, task: usize) -> Vec<String> {
    // A repair that has just been opened has not been looked at yet, and goes on from the attempt before.
    let Some(attempt) = run.attempt(task) else { return Vec::new() };
    let mut same_work = run.tasks[task].attempts.iter().rev().filter(|other| other.work_id() == attempt.work_id());
    let Some(paths) = same_work.find_map(|attempt| attempt.left_out()) else { return Vec::new() };
    reader.lines(paths).into_iter().filter(|path| !run.task(task).may_write(path)).collect()
}

pub(super) fn status_of_run(reader: &RunReader, state: &RunState, all: bool) -> StatusReport {
    let run = &state.run;
    let mut counts = BTreeMap::new();
    let mut ranked = Vec::new();
    let mut unpublished_edits = BTreeMap::new();
    for task in 0..run.tasks.len() {
        let step = state.step(task);
        let mut word = State::of(run.verdict(task, &state.situation), &step);
        if waits_for_provider(reader, run, task, &step) {
            word = State::Waiting;
        }
        *counts.entry(word).or_default() += 1;
        if all || word != State::Accepted {
            ranked.push(Rank { state: word, waits: step.waits_for_another_task(), task });
        } else if unpublished_edits.len() < SHOWN {
            let paths = left_out(reader, run, task);
            if !paths.is_empty() {
                unpublished_edits.insert(run.task(task).id.clone(), paths);
            }
        }
    }
    ranked.sort_unstable();

    let statuses = ranked.iter().map(|rank| status_of_task(reader, state, rank.task));
    let tasks = if all { statuses.collect() } else { shortened(statuses) };
    let gate = gate_summary(state);

    // Work that is running needs nobody, so its command is suggested only if there is no other.
    let actionable = ranked.iter().filter(|rank| !rank.waits && rank.state < State::Undone);
    let next = match actionable.min_by_key(|rank| rank.state == State::Running) {
        Some(first) => status_of_task(reader, state, first.task).advice.next,
        None if run.closed.is_some() => None,
        None if gate.is_none() && run.accepted_count() > 0 && counts.keys().all(|&state| state >= State::Undone) => {
            Some(reader.suggest(Command::Gate))
        }
        None => None,
    };
    let is_unproved = |task: &usize| run.is_accepted(*task) && run.proof(*task) == Some(Proof::Unproved);
    let omitted = ranked.len() - tasks.len();
    StatusReport {
        run_id: run.id.clone(),
        total: run.tasks.len(),
        counts,
        usage: Some(run.usage()).filter(|usage| usage.tokens() > 0 || usage.cost_usd.is_some()),
        failed_trial: run.failed_trial(),
        closed_at: run.closed,
        commit: gate.as_ref().and_then(|gate| suggest_commit(reader, run, gate.verdict)),
        gate,
        tasks,
        omitted,
        left_out: unpublished_edits,
        unproved: (0..run.tasks.len()).filter(is_unproved).take(SHOWN).map(|task| run.task(task).id.clone()).collect(),
        held_bytes: None,
        next,
    }
}

fn gate_summary(state: &RunState) -> Option<GateSummary> {
    let gate = state.run.gate.as_ref()?;
    if !state.situation.gate_is_current() {
        return None;
    }
    Some(GateSummary { at: gate.at, verdict: gate.verdict, failed: state.run.failed_at_gate() })
}

/// The end of what the task's failing check printed at the last gate. It is empty for a hidden check.
pub(super) fn gate_output(reader: &RunReader, run: &Run, task: usize) -> Option<String> {
    match run.gate_finding(task)? {
        GateFinding::Failed { check, .. } if !is_visible(run.task(task), check) => Some(String::new()),
        GateFinding::Failed { output, .. } => Some(reader.text(output)),
        GateFinding::FilesChanged(_) | GateFinding::NeedsStrays(_) | GateFinding::NotRun(_) => None,
    }
}

/// As many as suit an assistant's context.
fn shortened(statuses: impl Iterator<Item = TaskStatus>) -> Vec<TaskStatus> {
    let mut shown = Vec::new();
    let mut bytes = 0;
    for mut status in statuses.take(SHOWN) {
        if bytes >= SHOWN_BYTES {
            break;
        }
        shorten(&mut status.advice.why);
        if let Some(explanation) = &mut status.explanation {
            shorten(explanation);
            bytes += explanation.len();
        }
        bytes += status.doubts.iter().map(|doubt| doubt.message.len()).sum::<usize>();
        bytes += BYTES_PER_TASK + status.task_id.as_str().len() + status.advice.sentence().len();
        shown.push(status);
    }
    shown
}

fn shorten(text: &mut String) {
    if text.len() > LONGEST_REASON {
        text.replace_range(text.floor_char_boundary(LONGEST_REASON).., "...");
    }
}
