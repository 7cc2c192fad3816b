//! `check`: run checks on the files as they are, and record nothing.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;
use uuid::Uuid;

use super::brief::output_of;
use super::project::position;
use super::{PlanSource, Project};
use crate::error::{Error, Result};
use crate::ledger::{Blob, Ending, Refusal, Stale};
use crate::plan::{Check, CheckId, Invocation, Plan, RunId, Task, TaskId};
use crate::runner::Job;
use crate::workspace::{Depth, Pinning, Scanner};

#[derive(Clone, Copy)]
pub struct CheckOptions {
    pub jobs: usize,
    pub shard: Option<Shard>,
}

/// `I/N`: the I-th of N equal parts, from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("expected I/N with I from 1 to N, such as 2/4")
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
    /// What `verify` would refuse: a changed resource or a missing artifact.
    pub problem: Option<String>,
    /// In order, up to the first that failed.
    pub checks: Vec<CheckResult>,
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
    /// It has no result, because nexus was interrupted or the launcher failed.
    #[serde(skip)]
    pub blameless: bool,
}

/// Identical checks share one entry: its number among the distinct ones, and its one result.
type Distinct<'p> = HashMap<(Invocation<'p>, u32), (usize, OnceLock<Ending>)>;

impl Project {
    /// A plan file pinned for its checks alone, so that a fresh clone needs none of the workers.
    pub fn pin_for_checks(&self, source: PlanSource) -> Result<Plan> {
        self.pin_with(source, Pinning::new(self.workspace.scanner()).without_workers().without_file_arguments())
    }

    /// With no `tasks`, checks them all.
    pub fn check(&self, plan: &Plan, tasks: &[TaskId], options: CheckOptions) -> Result<CheckReport> {
        self.runner.mask_secrets_of(plan);
        let mut chosen = tasks.iter().map(|task| position(plan, task)).collect::<Result<Vec<_>>>()?;
        chosen.extend((0..plan.tasks.len()).filter(|_| tasks.is_empty()));
        chosen.sort_unstable();
        chosen.dedup();
        let mut distinct = Distinct::new();
        for check in chosen.iter().flat_map(|&task| &plan.tasks[task].checks) {
            let number = distinct.len();
            distinct.entry((check.invocation(), check.timeout_ms)).or_insert((number, OnceLock::new()));
        }
        let (scanner, next) = (self.workspace.scanner(), AtomicUsize::new(0));
        let results: Vec<OnceLock<_>> = chosen.iter().map(|_| OnceLock::new()).collect();
        let work = || {
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for turn in turns.take_while(|&turn| turn < chosen.len()) {
                results[turn].get_or_init(|| {
                    self.check_task(&plan.id, &plan.tasks[chosen[turn]], &scanner, &distinct, options.shard)
                });
            }
        };
        std::thread::scope(|scope| {
            (1..options.jobs.min(chosen.len())).for_each(|_| _ = scope.spawn(work));
            work();
        });
        let tasks: Vec<_> = results.into_iter().filter_map(|result| result.into_inner().flatten()).collect();
        Ok(CheckReport { run_id: plan.id.clone(), passed: tasks.iter().all(|task| task.passed), tasks })
    }

    /// `None` if all the task's checks belong to other shards.
    fn check_task<'p>(
        &self,
        run: &RunId,
        task: &'p Task,
        scanner: &Scanner,
        distinct: &Distinct<'p>,
        shard: Option<Shard>,
    ) -> Option<TaskChecks> {
        let ours = |number: usize| shard.is_none_or(|shard| number % shard.count + 1 == shard.index);
        let checks = task.checks.iter().map(|check| (check, &distinct[&(check.invocation(), check.timeout_ms)]));
        let mut checks = checks.filter(|(_, (number, _))| ours(*number)).peekable();
        checks.peek()?;
        let (changed, missing) = (scanner.changed_resources(task, Depth::Cached), scanner.missing_artifacts(task));
        let trusted = changed.is_empty();
        let problem = match trusted {
            true => (!missing.is_empty()).then_some(Refusal::MissingArtifacts(missing)),
            false => Some(Refusal::Stale(Stale::Resources(changed))),
        };
        let mut results: Vec<CheckResult> = Vec::new();
        for (check, (_, once)) in checks.filter(|_| trusted) {
            let unstarted = |error: Error| Ending { error: Some(error.to_string()), ..Ending::default() };
            let ending = once.get_or_init(|| self.run_check(run, task, check, scanner).unwrap_or_else(unstarted));
            results.push(CheckResult::of(check, ending));
            if !ending.succeeded() {
                break;
            }
        }
        let passed = problem.is_none() && results.iter().all(|result| result.passed);
        Some(TaskChecks {
            task_id: task.id.clone(),
            passed,
            problem: problem.map(|why| why.to_string()),
            checks: results,
        })
    }

    fn run_check(&self, run: &RunId, task: &Task, check: &Check, scanner: &Scanner) -> Result<Ending> {
        let (program, _) = scanner.program(check.invocation()).map_err(Error::unavailable)?;
        // A guard on another machine has only a lease to tell it whether we live.
        let hold = || self.run(run.clone()).lease(&task.id, Uuid::new_v4()).hold()?.ok_or(Error::from(Refusal::Alive));
        let held = self.runner.is_remote().then(hold).transpose()?;
        let job = Job {
            lease: held.as_ref().map(|held| held.lease.clone()),
            ..Job::check(check, program, self.workspace.root())
        };
        let ending = self.runner.guard()?.run(job).ending;
        // Thousands of passing checks' output is of no use to anyone.
        Ok(if ending.succeeded() {
            Ending { stdout: Default::default(), stderr: Default::default(), ..ending }
        } else {
            ending
        })
    }
}

impl CheckResult {
    fn of(check: &Check, ending: &Ending) -> Self {
        Self {
            id: check.id.clone(),
            command: check.invocation().command_line(),
            passed: ending.succeeded(),
            exit_code: ending.exit_code,
            ending: ending.describe(),
            duration_ms: ending.duration_ms(),
            blameless: ending.blameless(),
            output: output_of(ending, |blob| if let Blob::Text(text) = blob { text.clone() } else { String::new() }),
        }
    }
}
