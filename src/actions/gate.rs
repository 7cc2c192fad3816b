//! `gate`: the verdict on a whole run. The checks run again, because one task can break another without touching its files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::advice::Advice;
use super::check::{CheckReport, TaskChecks, check_project};
use super::culprit::{Blamed, blame_failures};
use super::facts;
use super::gate_strays;
use super::private::{finish_claimed_work, finish_publishing};
use super::reader::RunReader;
use super::run_state::{RunState, complete_inspection, inspect_fully};
use super::status::{advice_on, gate_output};
use super::strays::renew_restored_files;
use super::transaction::change_run;
use crate::error::{ErrorKind, Result};
use crate::ledger::TaskFacts;
use crate::ledger::{Attendance, Facts, GateFinding, GateResult, Listing, OtherFiles, Reads, Run, Situation, Verdict};
use crate::plan::{Digest, RunId, TaskId};
use crate::state::NewBlobs;
use crate::sys;
use crate::workspace::Stamps;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub run_id: RunId,
    pub status: Verdict,
    /// The accepted tasks' checks have been run on the files as they are now, by this command or an earlier one.
    pub final_tree: bool,
    pub tasks: Vec<TaskVerdict>,
    /// The checks that this command ran.
    pub checks: Option<CheckReport>,
    /// The tasks that were found to have broken others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub culprits: Vec<Blamed>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskVerdict {
    pub task_id: TaskId,
    pub status: Verdict,
    #[serde(flatten)]
    pub advice: Advice,
    /// The end of what its failing check printed at the gate.
    #[serde(skip)]
    pub output: String,
}

/// All that the gate judges, as it was at one moment.
struct Subject {
    run: Arc<Run>,
    facts: Facts,
    other_files: Listing,
    stamps: Stamps,
}

impl Subject {
    fn read(reader: &RunReader) -> Result<Self> {
        let run = reader.load()?;
        let scanner = reader.project.workspace.scanner().noting_stamps();
        let tasks = facts::gather(reader, &run, &scanner, run.plan.graph().order(), None)?;
        let other_files = facts::other_files(&run, &scanner)?;
        let facts = Facts { tasks, other_files: Some(OtherFiles::of(other_files.as_ref())), ..Facts::default() };
        let stamps = scanner.into_stamps(run.plan.tasks.iter().flat_map(|task| task.resource_hashes.keys()));
        Ok(Self { run, facts, other_files: other_files.unwrap_or_default(), stamps })
    }

    fn digest(&self) -> Digest {
        self.facts.gate_subject(&self.run).expect("every task and the other files were read")
    }

    /// The files that are known to differ in `later`.
    fn changed_files(&self, later: &Self) -> BTreeSet<String> {
        let mut changed = BTreeSet::from_iter(self.other_files.differences(&later.other_files));
        changed.extend(self.stale_files().symmetric_difference(&later.stale_files()).cloned());
        changed
    }

    fn stale_files(&self) -> BTreeSet<String> {
        let comparisons = self.facts.tasks.values().flat_map(TaskFacts::comparisons);
        comparisons.flat_map(|comparison| comparison.differences.iter().cloned()).collect()
    }
}

/// Judges what is recorded, the last gate included, and runs nothing.
pub fn recorded_gate(reader: &RunReader) -> Result<Gate> {
    finish_publishing(reader)?;
    Ok(verdicts(reader, &inspect_fully(reader)?, None))
}

/// Runs the accepted tasks' checks on the final tree, records the result, and gives the verdict.
pub fn gate(reader: &RunReader, jobs: usize) -> Result<Gate> {
    run_gate(reader, jobs, Attendance::Attended)
}

/// The gate that ends `nexus run`.
pub fn closing_gate(reader: &RunReader, jobs: usize) -> Result<Gate> {
    run_gate(reader, jobs, Attendance::Unattended)
}

/// One round of checks, and the run with its result on record.
struct Round {
    checks: Option<CheckReport>,
    result: GateResult,
    state: RunState,
}

fn run_gate(reader: &RunReader, jobs: usize, attendance: Attendance) -> Result<Gate> {
    if reader.load()?.closed.is_some() {
        return recorded_gate(reader);
    }
    finish_publishing(reader)?;
    finish_claimed_work(reader, &*reader.load()?);
    renew_restored_files(reader, &*reader.load()?);
    let mut round = run_round(reader, jobs, None)?;
    let RunState { run, situation, .. } = &round.state;
    if run.repeats_gate(&round.result, attendance, situation) && reader.project.runner.interrupted().is_none() {
        reader.project.note("Files were written while the gate ran, so it runs once more.");
        round = run_round(reader, jobs, Some(&round.result))?;
    }
    let mut culprits = Vec::new();
    if attendance == Attendance::Unattended && round.state.situation.gate_is_current() {
        culprits = blame_failures(reader, &round.state.run)?;
    }
    if !culprits.is_empty() {
        round.state = inspect_fully(reader)?;
    }
    Ok(Gate { culprits, ..verdicts(reader, &round.state, round.checks) })
}

fn run_round(reader: &RunReader, jobs: usize, first_round: Option<&GateResult>) -> Result<Round> {
    let before = Subject::read(reader)?;
    let checks = run_checks(reader, &before, jobs)?;
    let mut blobs = NewBlobs::default();
    let mut tasks = BTreeMap::new();
    for checked in checks.iter().flat_map(|report| &report.tasks) {
        tasks.insert(checked.task_id.clone(), finding(checked, &mut blobs));
    }
    let would_pass = before.run.is_finished() && tasks.values().all(Option::is_none);
    if would_pass {
        for (task, finding) in gate_strays::findings(reader, &before.run, jobs)? {
            tasks.insert(task, Some(finding));
        }
    }

    loop {
        let after = Subject::read(reader)?;
        let mut result = GateResult {
            tasks: tasks.clone(),
            before: before.digest(),
            after: after.digest(),
            changed: before.changed_files(&after),
            written: before.stamps.written_before(&after.stamps),
        };
        if let Some(first_round) = first_round {
            result.excuse_files_written_in(first_round);
        }
        if let Some(run) = record(reader, &result, &after, &blobs)? {
            return Ok(Round { checks, result, state: complete_inspection(reader, run, after.facts)? });
        }
    }
}

/// `None` if no task is accepted.
fn run_checks(reader: &RunReader, subject: &Subject, jobs: usize) -> Result<Option<CheckReport>> {
    let Subject { run, facts, .. } = subject;
    let situation = Situation::new(run, facts, &[], None);
    let tasks: Vec<_> = run.tasks_for_gate(&situation).into_iter().map(|task| run.task(task).id.clone()).collect();
    if tasks.is_empty() {
        return Ok(None);
    }
    let mut report = check_project(reader.project, &run.plan, &tasks, jobs)?;
    if jobs == 1 || report.passed || reader.project.runner.interrupted().is_some() {
        return Ok(Some(report));
    }

    // Checks that run side by side in one tree can trip over each other's output, so a failure is confirmed alone.
    let failed: Vec<_> = report.tasks.iter().filter(|task| !task.passed).map(|task| task.task_id.clone()).collect();
    let repeated = check_project(reader.project, &run.plan, &failed, 1)?;
    report.passed = repeated.passed;
    for (first, second) in report.tasks.iter_mut().filter(|task| !task.passed).zip(repeated.tasks) {
        if second.passed
            && let Some(check) = first.failed_check()
        {
            let check = &check.id;
            let task = &first.task_id;
            reader.project.note(format_args!(
                "Check {check} of task {task} is flaky: it failed beside other checks, and passed alone."
            ));
        }
        *first = second;
    }
    Ok(Some(report))
}

/// Gives the run with the result in it, or `None` if the run has changed since `after` was read.
fn record(reader: &RunReader, result: &GateResult, after: &Subject, blobs: &NewBlobs) -> Result<Option<Arc<Run>>> {
    let mut reads = Reads::of_plan(&after.run);
    reads.records(&after.run, 0..after.run.tasks.len());
    let recorded = change_run(reader, &reads, blobs, |run, others| {
        run.record_gate(result, &after.facts, others, sys::now());
        Ok(())
    });
    match recorded {
        // A project that cannot be written, such as a read-only checkout, still gets its verdict.
        Err(error) if is_read_only(&error.kind) => {
            reader.project.note(format_args!("The gate's result was not recorded. {error}"));
            let mut run = Run::clone(&after.run);
            run.record_gate(result, &after.facts, &reader.other_runs(false)?, sys::now());
            Ok(Some(Arc::new(run)))
        }
        recorded => recorded,
    }
}

fn is_read_only(error: &ErrorKind) -> bool {
    use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
    matches!(error, ErrorKind::Io { cause, .. } if matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem))
}

fn finding(checked: &TaskChecks, blobs: &mut NewBlobs) -> Option<GateFinding> {
    let Some(check) = checked.failed_check() else { return checked.problem.clone().map(GateFinding::NotRun) };
    if check.blameless {
        return Some(GateFinding::NotRun(format!("Check {} {}.", check.id, check.ending)));
    }
    let output = blobs.text(check.recorded_output.clone());
    Some(GateFinding::Failed { check: check.id.clone(), ending: check.ending.clone(), output, culprit: None })
}

fn verdicts(reader: &RunReader, state: &RunState, checks: Option<CheckReport>) -> Gate {
    let run = &state.run;
    let checked = checks.iter().flat_map(|report| &report.tasks);
    let fresh_output: HashMap<_, _> =
        checked.filter_map(|task| Some((&task.task_id, &task.failed_check()?.output))).collect();

    let mut tasks = Vec::new();
    for (index, task) in run.plan.tasks.iter().enumerate().filter(|(index, _)| !run.is_undone(*index)) {
        let output = match fresh_output.get(&task.id) {
            Some(&output) => output.clone(),
            None => gate_output(reader, run, index).unwrap_or_default(),
        };
        tasks.push(TaskVerdict {
            task_id: task.id.clone(),
            status: run.verdict(index, &state.situation),
            advice: advice_on(reader, state, index),
            output,
        });
    }
    reader.project.workspace.save_hashes();
    // Outside git, only the command that ran the checks knows that no other file has changed since.
    let no_change_goes_unseen = checks.is_some() || state.situation.covers_other_files();
    Gate {
        run_id: reader.id.clone(),
        status: run.overall_verdict(&state.situation),
        final_tree: no_change_goes_unseen && run.gate_is_conclusive(&state.situation),
        tasks,
        checks,
        culprits: Vec::new(),
    }
}
