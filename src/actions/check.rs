//! `check`: run checks on the files as they are, and record nothing.

use std::str::FromStr;

use serde::Serialize;
use uuid::Uuid;

use super::blame::{TreeRecipe, Variation, unfinished_files};
use super::checks::{CheckList, group_by_checks, run_jobs};

use super::done::require_tree;
use super::merging::{describe_conflict, merge};
use super::project::Project;
use super::reader::{RunReader, position, quote_inline};
use super::strays;
use crate::error::Result;
use crate::ledger::{BackendKind, CheckReceipt, Ending, Refusal, Run, Stale, named};
use crate::plan::{CONCEALED_COMMAND, Check, CheckId, Plan, RelPath, RunId, Task, TaskId};
use crate::workspace::{Depth, Scanner};

#[derive(Clone, Copy)]
pub struct CheckOptions {
    pub jobs: usize,
    pub shard: Option<Shard>,
}

/// `I/N`: the I-th of N equal parts, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected I/N with I from 1 to N, such as 2/4";
        let (index, count) = text.split_once('/').ok_or(EXPECTED)?;
        let index = index.parse().map_err(|_| EXPECTED)?;
        let count = count.parse().map_err(|_| EXPECTED)?;
        if (1..=count).contains(&index) { Ok(Self { index, count }) } else { Err(EXPECTED) }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckReport {
    pub run_id: RunId,
    pub passed: bool,
    pub tasks: Vec<TaskChecks>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskChecks {
    pub task_id: TaskId,
    pub passed: bool,
    /// What `verify` would refuse, such as a changed resource or a missing artifact.
    pub problem: Option<String>,
    /// In order, up to the first that failed.
    pub checks: Vec<CheckResult>,
    /// The hidden checks, which were not run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<CheckId>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    pub id: CheckId,
    pub command: String,
    pub passed: bool,
    pub exit_code: Option<i32>,
    /// Completes "The check ...".
    pub ending: String,
    pub duration_ms: u64,
    /// The end of what it printed, if it failed.
    pub output: String,
    /// The same for the record, which has it even if the check is hidden.
    #[serde(skip)]
    pub(super) recorded_output: String,
    /// It has no result, because nexus was interrupted or the launcher failed.
    #[serde(skip)]
    pub blameless: bool,
}

/// Like [`check`], but a task that a host has claimed in private is checked as `done` would check it.
/// With no `tasks`, a command that is given in such a tree means that tree's task.
pub fn check_run(reader: &RunReader, tasks: &[TaskId], options: CheckOptions) -> Result<CheckReport> {
    if let Some(plan) = reader.plan_in_place_of_ledger() {
        return check(reader.project, &plan, tasks, options);
    }
    let run = reader.load()?;
    let mut wanted = tasks.iter().map(|task| position(&run.plan, task)).collect::<Result<Vec<_>>>()?;
    if tasks.is_empty()
        && let Some(here) = reader.project.current_work()
    {
        wanted.extend((0..run.tasks.len()).find(|&task| claimed_work(&run, task) == Some(here)));
    }
    note_unfinished_neighbours(reader, &run, &wanted);
    let (claimed, others): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|&task| claimed_work(&run, task).is_some());
    let others: Vec<_> = others.into_iter().map(|task| run.task(task).id.clone()).collect();
    if claimed.is_empty() {
        return check(reader.project, &run.plan, &others, options);
    }

    let mut results =
        if others.is_empty() { Vec::new() } else { check(reader.project, &run.plan, &others, options)?.tasks };
    for task in claimed {
        results.push(check_claimed(reader, &run, task)?);
    }
    Ok(CheckReport::new(&run.plan, results).noting_hidden_checks(reader.project, &run.plan))
}

/// Someone who tries one task in place should not chase a failure that `done` would not hold against it.
fn note_unfinished_neighbours(reader: &RunReader, run: &Run, wanted: &[usize]) {
    let &[task] = wanted else { return };
    if !run.tasks[task].has_unaccepted_work_in_place() {
        return;
    }
    let is_neighbour = |other: &usize| *other != task && run.tasks[*other].has_unaccepted_work_in_place();
    let neighbours: Vec<_> = (0..run.tasks.len()).filter(is_neighbour).map(|other| &run.task(other).id).collect();
    if !neighbours.is_empty() {
        let neighbours = named(&neighbours);
        reader.project.note(format_args!("The checks also see the unfinished files of {neighbours}. A failure that those cause does not count in nexus done."));
    }
}

/// The unpublished work of a host in a private tree.
fn claimed_work(run: &Run, task: usize) -> Option<Uuid> {
    let attempt = run.attempt(task)?;
    if attempt.backend.kind == BackendKind::Host && !attempt.place.in_project() {
        Some(attempt.work_id())
    } else {
        None
    }
}

fn check_claimed(reader: &RunReader, run: &Run, index: usize) -> Result<TaskChecks> {
    let project = reader.project;
    let task = &run.task(index).without_hidden_checks();
    let scanner = project.workspace.scanner();
    let changed = scanner.changed_resources(task, Depth::Cached);
    if !changed.is_empty() {
        return Ok(TaskChecks::new(task, &[], Some(Refusal::Stale(Stale::Resources(changed)).to_string())));
    }
    let attempt = run.attempt(index).ok_or(Refusal::NothingPrivate)?;
    require_tree(reader, run, index, attempt)?;
    let work = project.workspace.work(attempt.work_id());
    let whole = work.change()?;
    let left_out = whole.edits_outside(task);
    if !left_out.is_empty() {
        project.note(format_args!("Outside the paths of task {}, and so left out: {}", task.id, named(&left_out)));
    }
    let merged = merge(&work, task, run.plan.setup.as_ref(), &whole.within(|path| task.may_write(path)), &[])?;
    if !merged.conflicts.is_empty() {
        let conflict = describe_conflict(reader, run, index, merged.conflicts.into_iter().collect())?;
        let problem = format!("{conflict} nexus done gives you a tree that has those, to make yours again in.");
        return Ok(TaskChecks::new(task, &[], Some(problem)));
    }

    let search = run.watch.as_ref().map(|watch| strays::search(reader, &run.id, watch, &scanner));
    let recipe = TreeRecipe {
        strays: search.and_then(|search| search.earlier_versions(reader, run, task)),
        neighbours: unfinished_files(reader, run, task)?,
        work: whole,
        merged: merged.change,
        ..TreeRecipe::default()
    };
    let is_missing = |artifact: &&RelPath| match recipe.merged.files.get(artifact.as_str()) {
        Some(file) => file.after.is_none_or(|version| version.is_link()),
        None => scanner.missing_artifacts(task).contains(artifact),
    };
    let missing: Vec<_> = task.artifacts.iter().filter(is_missing).cloned().collect();
    let problem = if missing.is_empty() { None } else { Some(Refusal::MissingArtifacts(missing).to_string()) };
    let receipts = recipe.try_checks(reader, run, task, None, Variation::default())?.receipts;
    if let (Some(setup), [only]) = (&run.plan.setup, receipts.as_slice())
        && task.checks.first().is_none_or(|first| first.id != only.id)
    {
        let checks = vec![CheckResult::new(&setup.program, &only.ending)];
        return Ok(TaskChecks { task_id: task.id.clone(), passed: false, problem, checks, skipped: Vec::new() });
    }
    Ok(TaskChecks::new(task, &receipts, problem))
}

fn missing_artifacts(scanner: &Scanner, task: &Task) -> Option<String> {
    let missing = scanner.missing_artifacts(task);
    if missing.is_empty() { None } else { Some(Refusal::MissingArtifacts(missing).to_string()) }
}

/// Checks the files as the caller sees them. With no `tasks`, it checks them all.
/// Hidden checks are skipped: a worker that could try them at will could fit its answers to them.
pub fn check(project: &Project, plan: &Plan, tasks: &[TaskId], options: CheckOptions) -> Result<CheckReport> {
    let mut chosen = choose(plan, tasks)?;
    let mut visible = Vec::new();
    if plan.has_hidden_checks() {
        visible.extend(chosen.iter().map(|task| task.without_hidden_checks()));
        chosen = visible.iter().collect();
    }
    Ok(check_tasks(project, plan, chosen, options, true)?.noting_hidden_checks(project, plan))
}

/// Checks the project's own files, even for a caller in a private tree.
pub(super) fn check_project(project: &Project, plan: &Plan, tasks: &[TaskId], jobs: usize) -> Result<CheckReport> {
    check_tasks(project, plan, choose(plan, tasks)?, CheckOptions { jobs, shard: None }, false)
}

/// The named tasks in the plan's order, or all of them if none is named.
fn choose<'p>(plan: &'p Plan, tasks: &[TaskId]) -> Result<Vec<&'p Task>> {
    let mut chosen = tasks.iter().map(|task| position(plan, task)).collect::<Result<Vec<_>>>()?;
    if tasks.is_empty() {
        chosen.extend(0..plan.tasks.len());
    }
    chosen.sort_unstable();
    chosen.dedup();
    Ok(chosen.into_iter().map(|task| &plan.tasks[task]).collect())
}

fn check_tasks(
    project: &Project,
    plan: &Plan,
    tasks: Vec<&Task>,
    options: CheckOptions,
    follow_caller: bool,
) -> Result<CheckReport> {
    let mut groups = group_by_checks(tasks);
    if let Some(shard) = options.shard {
        groups = groups.into_iter().skip(shard.index - 1).step_by(shard.count).collect();
    }
    let scanner = project.workspace.scanner();
    // Locks are files in the state folder, which a fresh clone does not have.
    let has_lock = |task: &Task| task.lock.is_some() || task.checks.iter().any(|check| check.lock.is_some());
    let cannot_lock = plan.tasks.iter().any(has_lock) && !project.store.folder().exists();
    let jobs = if cannot_lock { 1 } else { options.jobs };
    let results = run_jobs(&groups, jobs, |group| check_group(project, plan, &scanner, group, follow_caller))?;

    Ok(CheckReport::new(plan, results.into_iter().flatten().collect()))
}

/// Runs the list of checks that these tasks share once, and gives each of them its result.
fn check_group(
    project: &Project,
    plan: &Plan,
    scanner: &Scanner,
    group: &[&Task],
    follow_caller: bool,
) -> Vec<TaskChecks> {
    let mut shared_run: Option<Result<Vec<CheckReceipt>>> = None;
    let mut results = Vec::new();
    for &task in group {
        // A verifier that has changed says nothing, so it is not run.
        let changed = scanner.changed_resources(task, Depth::Cached);
        if !changed.is_empty() {
            let problem = Refusal::Stale(Stale::Resources(changed)).to_string();
            results.push(TaskChecks::new(task, &[], Some(problem)));
            continue;
        }
        let problem = match &project.tree {
            Some(tree) if follow_caller => missing_artifacts(&project.workspace.scanner_of_copy(tree), task),
            _ => missing_artifacts(scanner, task),
        };
        let run_list = || CheckList::new(project, plan, scanner, task)?.run_in_project(&plan.id, task, follow_caller);
        results.push(match shared_run.get_or_insert_with(run_list) {
            Ok(receipts) => TaskChecks::new(task, receipts, problem),
            Err(error) => TaskChecks::new(task, &[], Some(error.to_string())),
        });
    }
    results
}

impl CheckReport {
    fn noting_hidden_checks(mut self, project: &Project, plan: &Plan) -> Self {
        for result in &mut self.tasks {
            let hidden = plan.task(&result.task_id).into_iter().flat_map(Task::hidden_checks);
            result.skipped = hidden.map(|check| check.id.clone()).collect();
        }
        if self.tasks.iter().any(|task| !task.skipped.is_empty()) {
            project.note("Hidden checks were skipped. They run when the work is handed in, and at the gate.");
        }
        self
    }

    fn new(plan: &Plan, mut tasks: Vec<TaskChecks>) -> Self {
        tasks.sort_by_key(|task| plan.graph().index_of(&task.task_id));
        Self { run_id: plan.id.clone(), passed: tasks.iter().all(|task| task.passed), tasks }
    }
}

impl TaskChecks {
    fn new(task: &Task, receipts: &[CheckReceipt], problem: Option<String>) -> Self {
        let results = task.checks.iter().zip(receipts).map(|(check, receipt)| CheckResult::new(check, &receipt.ending));
        let checks: Vec<_> = results.collect();
        let passed = problem.is_none() && checks.iter().all(|check| check.passed);
        Self { task_id: task.id.clone(), passed, problem, checks, skipped: Vec::new() }
    }

    pub fn failed_check(&self) -> Option<&CheckResult> {
        self.checks.iter().find(|check| !check.passed)
    }
}

impl CheckResult {
    fn new(check: &Check, ending: &Ending) -> Self {
        Self {
            id: check.id.clone(),
            command: if check.hidden { CONCEALED_COMMAND.to_owned() } else { check.invocation().command_line() },
            passed: ending.succeeded(),
            exit_code: ending.exit_code,
            ending: ending.describe(),
            duration_ms: ending.duration_ms(),
            output: quote_inline(ending),
            recorded_output: quote_inline(ending.in_full()),
            blameless: ending.blameless(),
        }
    }
}
