//! `report`: all that a reviewer needs to know of a run, cut to a size that a browser can show.

mod changes;
mod excerpt;

use std::sync::Arc;

pub use changes::{FileChanges, TaskChanges};
pub use excerpt::Excerpt;

use super::commit_message;
use super::detail::{RunDetails, TaskDetail, details_of};
use super::diff::DiffFinder;
use super::reader::RunReader;
use super::run_state::{RunState, inspect_fully};
use super::status::{StatusReport, all_left_out};
use crate::command::Suggestion;
use crate::error::Result;
use crate::ledger::{Answer, Blocker, GateFinding, Question, Run, State, Tally, Time, Verdict};
use crate::plan::{Plan, UatMode};

/// The tasks share this much of their programs' output. The most pressing are served first.
const OUTPUT_BYTES: usize = 2 << 20;
/// Further upstream, only this many of the tasks that hold one up are named.
const MOST_CAUSES: usize = 10;

pub struct RunReport {
    pub plan: Arc<Plan>,
    pub status: StatusReport,
    pub standing: Standing,
    pub next: Option<Suggestion>,
    /// Where human acceptance stands, unless it is off or no task has a statement.
    pub acceptance: Option<Tally>,
    /// In the plan's order.
    pub tasks: Vec<TaskReport>,
    /// The positions of the tasks, the most pressing first.
    pub ranking: Vec<usize>,
    pub at: Time,
}

/// The verdict on a run, by the gate's rules, and how far it has come after a pass.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Failed,
    Stale,
    Unfinished,
    /// Every task is accepted, but no gate has passed on the files as they are.
    Ungated,
    Passed,
    /// Nothing is left of its work.
    Undone,
    Closed,
}

pub struct TaskReport {
    pub detail: TaskDetail,
    /// What its worker said of the work.
    pub summary: Option<String>,
    /// The dependencies that keep it from going on, by position.
    pub waits_for: Vec<usize>,
    /// The tasks further upstream at which that wait begins.
    pub held_up_by: Vec<usize>,
    pub blockers: Vec<Blocker>,
    /// When the last gate ran, if the task's checks failed there.
    pub failed_gate: Option<Time>,
    /// What matters most in the output of [`TaskDetail::failure`].
    pub failing_lines: Excerpt,
    /// The report had no room for some of what its programs printed.
    pub lacks_output: bool,
    /// All its edits that lie outside its paths.
    pub left_out: Vec<String>,
    pub statements: Vec<Statement>,
    /// `None` before its first attempt. An error says why there is no diff.
    pub changes: Option<Result<TaskChanges, String>>,
    /// Oldest first.
    pub commits: Vec<String>,
}

/// An acceptance statement, with what a person found on trying it.
pub struct Statement {
    pub text: String,
    pub verdict: Verdict,
    pub answer: Option<Answer>,
    pub tester: Option<String>,
}

impl TaskReport {
    pub fn state(&self) -> State {
        self.detail.status.state
    }

    /// The statements that a person has found not to hold of the work as it is.
    pub fn failed_statements(&self) -> Vec<&Statement> {
        self.statements.iter().filter(|statement| statement.verdict == Verdict::Failed).collect()
    }

    pub fn needs_person(&self) -> bool {
        self.detail.status.needs_person() || !self.failed_statements().is_empty()
    }
}

pub fn run_report(reader: &RunReader) -> Result<RunReport> {
    let state = inspect_fully(reader)?;
    let run = &*state.run;
    let RunDetails { plan, status, tasks } = details_of(reader, &state);
    let mut tasks = Vec::from_iter(tasks.into_iter().enumerate().map(|(task, it)| describe(reader, &state, task, it)));
    find_causes(run, &mut tasks);

    let mut questions = run.questions(0..tasks.len(), &state.situation);
    for question in &questions {
        tasks[question.task].statements.push(Statement::of(question));
    }
    if run.plan.uat == Some(UatMode::Off) {
        questions.clear();
    }
    let acceptance = if questions.is_empty() { None } else { Some(Tally::of(&questions)) };

    let mut ranking = Vec::from_iter(0..tasks.len());
    ranking.sort_by_cached_key(|&task| (!tasks[task].needs_person(), tasks[task].state()));
    let mut output_room = OUTPUT_BYTES;
    let mut changes = changes::Reader::new(DiffFinder::new(reader, run), reader.project.mask_secrets_of(&run.plan));
    for &task in &ranking {
        fit_output(&mut tasks[task], &mut output_room);
        if run.attempt(task).is_some() {
            tasks[task].changes = Some(changes.of_task(task).map_err(|error| error.to_string()));
        }
    }

    let standing = standing(&state);
    let has_failed_trial = acceptance.is_some_and(|tally| tally.verdict() == Verdict::Failed);
    let next = if has_failed_trial && matches!(standing, Standing::Passed | Standing::Ungated) {
        reader.advisor(run).after_trial(&questions)
    } else {
        status.next.clone().or_else(|| status.commit.clone())
    };
    Ok(RunReport { plan, status, standing, next, acceptance, tasks, ranking, at: state.at })
}

fn standing(state: &RunState) -> Standing {
    let run = &state.run;
    match run.overall_verdict(&state.situation) {
        Verdict::Failed => Standing::Failed,
        Verdict::Stale => Standing::Stale,
        Verdict::Unfinished => Standing::Unfinished,
        Verdict::Passed if run.accepted_count() == 0 => Standing::Undone,
        Verdict::Passed if run.closed.is_some() => Standing::Closed,
        Verdict::Passed if run.gate_is_conclusive(&state.situation) => Standing::Passed,
        Verdict::Passed => Standing::Ungated,
    }
}

fn describe(reader: &RunReader, state: &RunState, task: usize, detail: TaskDetail) -> TaskReport {
    let run = &*state.run;
    let failed_gate = match (run.gate_finding(task), &run.gate) {
        (Some(GateFinding::Failed { .. }), Some(gate)) => Some(gate.at),
        _ => None,
    };
    let mut failing_lines = Excerpt::default();
    if let Some(failure) = &detail.failure {
        // Only the end of the output is quoted in a failure, and a test may have failed long before that.
        let streams = run.attempt(task).and_then(|attempt| attempt.failure()).map(|it| it.output).unwrap_or_default();
        let whole = Vec::from_iter(streams.iter().map(|stream| reader.text(stream))).join("\n");
        failing_lines = Excerpt::of(if whole.trim().is_empty() { &failure.output } else { &whole });
    }
    TaskReport {
        detail,
        summary: run.attempt(task).and_then(commit_message::summary).map(str::to_owned),
        waits_for: if run.is_undone(task) { Vec::new() } else { run.unmet_dependencies(task, &state.situation) },
        held_up_by: Vec::new(),
        blockers: run.blockers(task, &state.situation),
        failed_gate,
        failing_lines,
        lacks_output: false,
        left_out: all_left_out(reader, run, task),
        statements: Vec::new(),
        changes: None,
        commits: run.tasks[task].commits().filter_map(|commit| commit.id.clone()).collect(),
    }
}

/// Follows each wait upstream, to the tasks that wait for no other.
fn find_causes(run: &Run, tasks: &mut [TaskReport]) {
    let mut causes = vec![Vec::new(); tasks.len()];
    for &task in run.plan.graph().order() {
        let waits_for = &tasks[task].waits_for;
        if waits_for.is_empty() {
            causes[task] = vec![task];
            continue;
        }
        let mut found = Vec::from_iter(waits_for.iter().flat_map(|&other| &causes[other]).copied());
        found.sort_by_key(|&cause| (tasks[cause].state(), cause));
        found.dedup();
        found.truncate(MOST_CAUSES);
        tasks[task].held_up_by = found.iter().copied().filter(|cause| !waits_for.contains(cause)).collect();
        causes[task] = found;
    }
}

/// Drops whatever output `room` is too small for. The failing lines come first, and then the latest attempt.
fn fit_output(task: &mut TaskReport, room: &mut usize) {
    let mut fits = |bytes: usize| {
        let Some(left) = room.checked_sub(bytes) else {
            task.lacks_output = true;
            return false;
        };
        *room = left;
        true
    };
    if !fits(task.failing_lines.text().len()) {
        task.failing_lines = Excerpt::default();
    }
    for attempt in task.detail.attempts.iter_mut().rev() {
        let checks = attempt.verifications.iter_mut().rev().flat_map(|verification| &mut verification.checks);
        for program in checks.map(|check| &mut check.program).chain(&mut attempt.worker) {
            if !fits(program.output.len()) {
                program.output = String::new();
            }
        }
    }
}

impl Statement {
    fn of(question: &Question) -> Self {
        Self {
            text: question.statement.to_owned(),
            verdict: question.verdict(),
            answer: question.answer.cloned(),
            tester: question.trial.map(|trial| trial.tester.clone()),
        }
    }
}
