//! One thing done for one task, through the same actions that a person would use.

use super::Event;
use crate::actions::{LaunchOptions, OpenRun, VerifyOptions};
use crate::error::Result;
use crate::ledger::{Attempt, Obstacle, Outcome, Refusal, Run, Stop};
use crate::plan::{Policy, TaskId};
use crate::runner::key_variable;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Launch {
        retry: bool,
        isolate: bool,
    },
    Collect,
    Settle,
    /// `repeat` is the free one, for which the tree is kept quiet.
    Verify {
        repeat: bool,
    },
    Publish,
    Accept,
}

pub(super) struct Performer<'a> {
    pub open: &'a OpenRun<'a>,
    pub task: &'a TaskId,
    pub allow_stray: bool,
    pub emit: &'a (dyn Fn(Event) + Sync),
}

impl Performer<'_> {
    /// Returns why nothing more should be launched, if the step found a reason.
    pub fn perform(&self, step: Step) -> Result<Option<String>> {
        let (open, task) = (self.open, self.task);
        match step {
            Step::Launch { retry, isolate } => return self.launch(retry, isolate),
            Step::Collect => {
                let (run, index) = open.load_task(task)?;
                open.collect(task, &run.attempt(index).map(Attempt::identity).unwrap_or_default())?;
            }
            Step::Settle => {
                let run = open.settle(task)?;
                let attempt = self.attempt(&run).filter(|attempt| !attempt.is_complete() && !attempt.parked);
                attempt.and_then(Attempt::last_summary).into_iter().for_each(|summary| self.settled(summary));
            }
            Step::Verify { .. } => return self.verify(),
            Step::Publish => open.publish(task)?,
            Step::Accept => self.accepted(&*open.accept(task)?),
        }
        Ok(None)
    }

    fn attempt<'r>(&self, run: &'r Run) -> Option<&'r Attempt> {
        run.attempt(run.plan.graph().index_of(self.task)?)
    }

    fn settled(&self, summary: &str) {
        (self.emit)(Event::Settled { task_id: self.task.clone(), summary: summary.to_owned() });
    }

    fn launch(&self, retry: bool, isolate: bool) -> Result<Option<String>> {
        let run = self.open.launch(self.task, LaunchOptions { retry, isolate, collect: true }, |run| {
            let attempt = run.plan.graph().index_of(self.task).map_or(0, |task| run.tasks[task].attempts.len());
            (self.emit)(Event::Launched { task_id: self.task.clone(), attempt, isolated: isolate });
        })?;
        let Some((attempt, receipt)) = self.attempt(&run).and_then(|attempt| Some((attempt, attempt.receipt()?)))
        else {
            return Ok(None);
        };
        (self.emit)(Event::WorkerEnded {
            task_id: self.task.clone(),
            outcome: receipt.outcome,
            failure: (receipt.outcome != Outcome::Completed).then(|| self.open.failure(attempt)).flatten(),
            dropped: self.open.lines(&receipt.dropped),
            dropped_ignored: receipt.dropped_ignored,
            denied_tools: receipt.agent.iter().flat_map(|agent| agent.denied_tools.clone()).collect(),
        });
        let adapter = run.plan.task(self.task).and_then(|task| task.execution.as_ref()).map(|worker| worker.adapter);
        Ok(match receipt.turned_away() {
            Some(Obstacle::Authentication) => Some(format!(
                "The agent could not authenticate. Set {0} and list it in the execution's passEnv, or log the agent in.",
                adapter.and_then(key_variable).unwrap_or("its API key")
            )),
            Some(Obstacle::Quota) => Some("The agent's quota is used up. Run this again when it is renewed.".into()),
            Some(_) => Some("The agent is being rate-limited. Run this again later, perhaps with fewer --jobs.".into()),
            None => (receipt.ending.stop == Some(Stop::LauncherFailed)).then(|| receipt.describe()),
        })
    }

    fn verify(&self) -> Result<Option<String>> {
        (self.emit)(Event::Verifying { task_id: self.task.clone() });
        let options = VerifyOptions { allow_stray: self.allow_stray, accept: true, free_repeat: true };
        let verified = match self.open.verify(self.task, options) {
            Ok(verified) => verified,
            Err(error) => {
                let run = self.open.load()?;
                let by_worker = self
                    .attempt(&run)
                    .is_some_and(|it| it.process.is_some() && it.awaits_verification() && !it.once_accepted);
                // What was seen after Ctrl-C, which also ends git, is not held against the work.
                let judged = by_worker && self.open.project.runner.interrupted().is_none();
                let Some(refusal) = error.refusal().filter(|refusal| judged && refusal.blames_work()) else {
                    return Err(error);
                };
                self.open.fail_unverifiable(self.task, refusal)?;
                self.settled(&refusal.to_string());
                return Ok(None);
            }
        };
        let verification = verified.run.verification(verified.task).ok_or(Refusal::NotVerifiable)?;
        let (failure, new_files) = self.open.findings(&verified);
        (self.emit)(Event::Verified {
            task_id: self.task.clone(),
            status: verification.status,
            failure,
            repeat: verification.disturbed,
            new_files,
        });
        if verified.run.is_accepted(verified.task) {
            self.accepted(&verified.run);
        }
        let unlaunched =
            verification.failed_check().is_some_and(|check| check.ending.stop == Some(Stop::LauncherFailed));
        Ok(verification.failure().filter(|_| unlaunched))
    }

    fn accepted(&self, run: &Run) {
        let checkpoint = run.plan.task(self.task).and_then(|task| task.checkpoint.clone());
        if let Some(passed) = checkpoint.filter(|checkpoint| checkpoint.policy != Policy::RequireApproval) {
            (self.emit)(Event::Checkpoint { task_id: self.task.clone(), name: passed.name, policy: passed.policy });
        }
        (self.emit)(Event::Accepted {
            task_id: self.task.clone(),
            accepted: run.accepted_count(),
            tasks: run.tasks.len(),
        });
    }
}
