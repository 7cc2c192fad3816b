//! `gate` and `refresh`: the verdict on a whole run.

use std::collections::HashMap;

use serde::Serialize;

use super::{Advice, CheckOptions, CheckReport, OpenRun, RunState, VerifyOptions};
use crate::error::Result;
use crate::ledger::{Need, Refusal, Verdict};
use crate::plan::{RunId, TaskId};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub run_id: RunId,
    pub status: Verdict,
    pub tasks: Vec<TaskVerdict>,
    /// The accepted tasks' checks on the final tree, unless they were skipped.
    pub checks: Option<CheckReport>,
    /// [`Run::revisions`](crate::ledger::Run::revisions) of the run that was judged.
    #[serde(skip)]
    revisions: u64,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskVerdict {
    pub task_id: TaskId,
    pub status: Verdict,
    #[serde(flatten)]
    pub advice: Advice,
}

const TRIES_PER_REFRESH: u32 = 2;

impl OpenRun<'_> {
    /// With `jobs`, the checks run again, because one task can break another without touching its files.
    pub fn gate(&self, jobs: Option<usize>) -> Result<Gate> {
        self.finish_publishing()?;
        let before = self.inspect()?;
        let run = &before.run;
        // A changed verifier makes its task stale, and says nothing if it is run.
        let checkable = (0..run.tasks.len())
            .filter(|&task| run.is_accepted(task) && before.situation.changed_resources(task).is_empty());
        let checkable: Vec<_> = checkable.map(|task| run.task(task).id.clone()).collect();
        let Some(jobs) = jobs.filter(|_| !checkable.is_empty()) else { return Ok(self.judge(&before, None)) };
        let checks = self.project.check(&run.plan, &checkable, CheckOptions { jobs, shard: None })?;
        // The checks may have changed files, and so may anyone else while they ran.
        let facts = self.observe(run, &self.project.workspace.scanner(), run.plan.graph().order(), None)?;
        let situation = crate::ledger::Situation::new(run, &facts, &self.others(false)?, None);
        let gates = [before.situation, situation].map(|situation| {
            let seen =
                RunState { run: before.run.clone(), situation, liveness: before.liveness.clone(), at: before.at };
            self.judge(&seen, Some(&checks))
        });
        Ok(gates.into_iter().max_by_key(|gate| gate.status).expect("there are two"))
    }

    fn judge(&self, seen: &RunState, checks: Option<&CheckReport>) -> Gate {
        let run = &seen.run;
        let checked = checks.iter().flat_map(|report| &report.tasks);
        let unpassed: HashMap<_, _> = checked.filter(|task| !task.passed).map(|task| (&task.task_id, task)).collect();
        let verdict = |task: usize| {
            let (task_id, recorded) = (run.task(task).id.clone(), run.verdict(task, &seen.situation));
            let again = |why| (Verdict::Unfinished, why, self.project.command(format_args!("gate {}", self.id)));
            let objection = unpassed.get(&task_id).map(|task| match task.checks.iter().find(|check| !check.passed) {
                Some(check) => {
                    let why = format!("Check {} {} on the final tree.", check.id, check.ending);
                    let reject = self.command("reject", &task_id, "--note 'The gate failed.'");
                    if check.blameless { again(why) } else { (Verdict::Failed, why, reject) }
                }
                None => again(task.problem.clone().unwrap_or_else(|| "Its checks were not run.".into())),
            });
            let (status, advice) = match objection.filter(|(status, ..)| *status >= recorded) {
                Some((status, why, next)) => (status, Advice { why, next: Some(next) }),
                None => (recorded, self.standing(seen, task).advice),
            };
            TaskVerdict { task_id, status, advice }
        };
        let tasks: Vec<_> = (0..run.tasks.len()).map(verdict).collect();
        let status = tasks.iter().map(|task| task.status).max().unwrap_or(Verdict::Passed);
        self.project.workspace.save_hashes();
        Gate { run_id: self.id.clone(), status, tasks, checks: checks.cloned(), revisions: run.revisions() }
    }

    /// Keeps a gate's result for `status`.
    pub fn record_gate(&self, gate: &Gate) -> Result<()> {
        let checks = gate.checks.iter().flat_map(|report| &report.tasks);
        let failed = checks.filter(|task| !task.passed).map(|task| task.task_id.clone()).collect();
        let record = self.change_run(|run, _, now| {
            run.record_gate(gate.status, failed, gate.revisions, now);
            Ok(())
        });
        record.map(drop)
    }

    /// Verifies stale tasks again, dependencies first, and accepts again those that had been accepted.
    /// `tried` hears of each.
    pub fn refresh(&self, mut tried: impl FnMut(&super::Verified)) -> Result<Gate> {
        self.finish_publishing()?;
        let mut tries: HashMap<TaskId, u32> = HashMap::new();
        loop {
            let (seen, mut moved) = (self.inspect()?, false);
            for &task in seen.run.plan.graph().order() {
                let (id, need) = (&seen.run.task(task).id, seen.need(task));
                let Some(attempt) = seen.run.attempt(task).filter(|attempt| attempt.verifications().next().is_some())
                else {
                    continue;
                };
                let count = tries.entry(id.clone()).or_default();
                // What waits on a stale dependency now may be free to go by the time its turn comes.
                let waits = matches!(need, Need::Wait(_))
                    && attempt.is_complete()
                    && (attempt.passed_before() || seen.run.amended_since_verified(task));
                let result = match need {
                    _ if *count >= TRIES_PER_REFRESH || self.project.runner.interrupted().is_some() => continue,
                    Need::Repair if *count > 0 => continue,
                    Need::Accept if attempt.once_accepted => self.accept(id).map(drop),
                    Need::Settle if attempt.once_accepted && !attempt.cancelling() => self.settle(id).map(drop),
                    Need::Wait(_) if !waits => continue,
                    Need::VerifyAgain(_) | Need::Verify | Need::Repair | Need::Wait(_) => {
                        let options = VerifyOptions { accept: attempt.once_accepted, ..VerifyOptions::default() };
                        self.verify(id, options).map(|verified| tried(&verified))
                    }
                    _ => continue,
                };
                match result {
                    Ok(()) => (moved, *count) = (true, *count + 1),
                    Err(error) => match error.refusal() {
                        Some(Refusal::MissingArtifacts(_) | Refusal::Unreadable(_) | Refusal::Strays(_)) => {
                            self.project.note(format_args!("{id}: {error}"))
                        }
                        Some(_) => {}
                        None => return Err(error),
                    },
                }
            }
            if !moved {
                return Ok(self.judge(&seen, None));
            }
        }
    }
}
