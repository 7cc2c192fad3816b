//! `gate`: the verdict on a whole run. The checks run again, because one task can break another without touching its files.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::advice::Advice;
use super::check::{CheckReport, TaskChecks, check_project};
use super::facts;
use super::private::{finish_claimed_work, finish_publishing};
use super::reader::RunReader;
use super::run_state::{RunState, complete_inspection, inspect_fully};
use super::status::{gate_output, status_of_task};
use super::transaction::change_run;
use crate::error::{ErrorKind, Result};
use crate::ledger::{Facts, GateFinding, GateResult, Listing, Reads, Run, Situation, Verdict};
use crate::plan::{Digest, RunId, TaskId};
use crate::state::NewBlobs;
use crate::sys;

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
}

impl Subject {
    fn read(reader: &RunReader) -> Result<Self> {
        let run = reader.load()?;
        let scanner = reader.project.workspace.scanner();
        let tasks = facts::gather(reader, &run, &scanner, run.plan.graph().order(), None)?;
        let other_files = facts::other_files(&run, &scanner)?;
        let facts = Facts { tasks, strays: None, other_files: Some(Digest::of(&other_files.0)) };
        Ok(Self { run, facts, other_files })
    }

    fn digest(&self) -> Digest {
        self.facts.gate_subject(&self.run).expect("every task and the other files were read")
    }

    /// The files that are known to differ in `later`.
    fn changed_files(&self, later: &Self) -> Vec<String> {
        let mut changed = BTreeSet::from_iter(self.other_files.differences(&later.other_files));
        changed.extend(self.stale_files().symmetric_difference(&later.stale_files()).cloned());
        changed.into_iter().collect()
    }

    fn stale_files(&self) -> BTreeSet<String> {
        let comparisons = self.facts.tasks.values().flat_map(|task| task.scope.iter().chain(task.shared.values()));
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
    finish_publishing(reader)?;
    finish_claimed_work(reader, &*reader.load()?);
    let before = Subject::read(reader)?;
    let checks = run_checks(reader, &before, jobs)?;
    let (run, facts) = record(reader, &before, checks.as_ref())?;
    Ok(verdicts(reader, &complete_inspection(reader, run, facts)?, checks))
}

/// The gate that ends `nexus run`. A check may refresh a tracked file, such as a lock file, the first time that it
/// runs in the project. Nobody is there to run the gate again then, so this does, once.
pub fn closing_gate(reader: &RunReader, jobs: usize) -> Result<Gate> {
    let first = gate(reader, jobs)?;
    let run = reader.load()?;
    let saw_changes =
        (0..run.tasks.len()).any(|task| matches!(run.gate_finding(task), Some(GateFinding::FilesChanged(_))));
    if saw_changes && first.status != Verdict::Failed { gate(reader, jobs) } else { Ok(first) }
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
        *first = second;
    }
    Ok(Some(report))
}

/// Gives the run with the gate's result in it, and the facts as they were after the checks.
fn record(reader: &RunReader, before: &Subject, checks: Option<&CheckReport>) -> Result<(Arc<Run>, Facts)> {
    let mut blobs = NewBlobs::default();
    let mut tasks = Vec::new();
    for checked in checks.iter().flat_map(|report| &report.tasks) {
        let index = before.run.plan.graph().index_of(&checked.task_id);
        if let Some(pass) = index.and_then(|index| before.run.verification(index)) {
            tasks.push((checked.task_id.clone(), pass.id, finding(checked, &mut blobs)));
        }
    }
    loop {
        let after = Subject::read(reader)?;
        let result = GateResult {
            tasks: tasks.clone(),
            before: before.digest(),
            after: after.digest(),
            changed: before.changed_files(&after),
        };
        let mut reads = Reads::of_plan(&after.run);
        reads.records(&after.run, 0..after.run.tasks.len());
        let recorded = change_run(reader, &reads, &blobs, |run, others| {
            run.record_gate(&result, &Situation::new(run, &after.facts, others, None), sys::now());
            Ok(())
        });
        match recorded {
            Ok(Some(run)) => return Ok((run, after.facts)),
            Ok(None) => {}
            // A project that cannot be written, such as a read-only checkout, still gets its verdict.
            Err(error) if is_read_only(&error.kind) => {
                reader.project.note(format_args!("The gate's result was not recorded. {error}"));
                let mut run = Run::clone(&after.run);
                let situation = Situation::new(&run, &after.facts, &reader.other_runs(false)?, None);
                run.record_gate(&result, &situation, sys::now());
                return Ok((Arc::new(run), after.facts));
            }
            Err(error) => return Err(error),
        }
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
    let output = blobs.text(check.output.clone());
    Some(GateFinding::Failed { check: check.id.clone(), ending: check.ending.clone(), output })
}

fn verdicts(reader: &RunReader, state: &RunState, checks: Option<CheckReport>) -> Gate {
    let run = &state.run;
    let checked = checks.iter().flat_map(|report| &report.tasks);
    let fresh_output: HashMap<_, _> =
        checked.filter_map(|task| Some((&task.task_id, &task.failed_check()?.output))).collect();

    let mut tasks = Vec::new();
    for (index, task) in run.plan.tasks.iter().enumerate() {
        let output = match fresh_output.get(&task.id) {
            Some(&output) => output.clone(),
            None => gate_output(reader, run, index).unwrap_or_default(),
        };
        tasks.push(TaskVerdict {
            task_id: task.id.clone(),
            status: run.verdict(index, &state.situation),
            advice: status_of_task(reader, state, index).advice,
            output,
        });
    }
    reader.project.workspace.save_hashes();
    Gate {
        run_id: reader.id.clone(),
        status: run.overall_verdict(&state.situation),
        final_tree: state.situation.gate_is_current(),
        tasks,
        checks,
    }
}
