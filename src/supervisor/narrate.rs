//! Having the executor carry out one order, and telling what came of it as events.

use super::event::{Emit, Event};
use crate::actions::{Executor, Order, Performed, RunReader, Verified};
use crate::error::Result;
use crate::ledger::{Action, Attempt, Obstacle, Outcome, Phase, Run, Stop};
use crate::plan::{Policy, TaskId};
use crate::runner::key_variable;

/// Why no more workers should be launched, because they would fare no better than the last.
pub(super) struct Halt(pub String);

pub(super) fn perform(reader: &RunReader, executor: &Executor, order: &Order, emit: Emit) -> Result<Option<Halt>> {
    let narrator = Narrator { reader, task: &order.task, emit };
    if matches!(order.action, Action::Verify | Action::Repeat | Action::VerifyAgain) {
        emit(Event::Verifying { task_id: order.task.clone() });
    }
    match executor.perform(order, |run| narrator.launched(run, order.isolate))? {
        Performed::Worked(run) => return Ok(narrator.worker_ended(&run)),
        Performed::Verified(verified) => return Ok(narrator.verified(verified)),
        Performed::Settled(run) => narrator.settled(&run),
        Performed::Unverifiable(refusal) => {
            emit(Event::Settled { task_id: order.task.clone(), summary: refusal.to_string() });
        }
        Performed::Conflicted(conflict) => emit(Event::Conflicted { task_id: order.task.clone(), conflict }),
        Performed::Accepted(run) => narrator.accepted(&run),
        Performed::Opened(_) | Performed::Collected | Performed::Published | Performed::Withdrawn => {}
    }
    Ok(None)
}

struct Narrator<'a> {
    reader: &'a RunReader<'a>,
    task: &'a TaskId,
    emit: Emit<'a>,
}

impl Narrator<'_> {
    fn attempt<'r>(&self, run: &'r Run) -> Option<&'r Attempt> {
        run.attempt(run.plan.graph().index_of(self.task)?)
    }

    fn launched(&self, run: &Run, isolated: bool) {
        let attempt = run.plan.graph().index_of(self.task).map_or(0, |task| run.tasks[task].attempts.len());
        (self.emit)(Event::Launched { task_id: self.task.clone(), attempt, isolated });
    }

    fn worker_ended(&self, run: &Run) -> Option<Halt> {
        let attempt = self.attempt(run)?;
        let receipt = attempt.receipt()?;
        (self.emit)(Event::WorkerEnded {
            task_id: self.task.clone(),
            outcome: receipt.outcome,
            failure: if receipt.outcome == Outcome::Completed { None } else { self.reader.failure(attempt) },
            dropped: self.reader.lines(&receipt.dropped),
            dropped_ignored: receipt.dropped_ignored,
            denied_tools: receipt.agent.iter().flat_map(|agent| agent.denied_tools.clone()).collect(),
        });

        if receipt.ending.stop == Some(Stop::LauncherFailed) {
            return Some(Halt(receipt.describe()));
        }
        let why = match receipt.turned_away()? {
            Obstacle::Authentication => {
                let worker = run.plan.task(self.task).and_then(|task| task.execution.as_ref());
                let key = worker.and_then(|worker| key_variable(worker.adapter)).unwrap_or("its API key");
                format!("The agent could not authenticate. Set {key}, or log the agent in.")
            }
            Obstacle::Quota => "The agent's quota is used up. Run this again when it is renewed.".into(),
            Obstacle::RateLimit | Obstacle::Approval => {
                "The agent is being rate-limited. Run this again later, perhaps with fewer --jobs.".into()
            }
        };
        Some(Halt(why))
    }

    fn verified(&self, verified: Verified) -> Option<Halt> {
        let verification = verified.verification()?;
        (self.emit)(Event::Verified {
            task_id: self.task.clone(),
            status: verification.status,
            failure: verified.failure.clone(),
            repeat: verification.disturbed,
            new_files: verified.new_files.clone(),
            doubts: verified.run.standing_doubts(verified.task).to_vec(),
            proof: verified.run.proof(verified.task),
            flaky: verified.run.flaky_check(verified.task).cloned(),
        });
        if verified.run.is_accepted(verified.task) {
            self.accepted(&verified.run);
        }
        let launcher_failed = verification.failed_check()?.ending.stop == Some(Stop::LauncherFailed);
        if launcher_failed { verification.failure().map(Halt) } else { None }
    }

    /// Work that is still complete, or that waits for a person, has an event of its own coming.
    fn settled(&self, run: &Run) {
        let Some(attempt) = self.attempt(run) else { return };
        if matches!(attempt.phase(), Phase::Failed | Phase::Cancelled)
            && let Some(summary) = attempt.last_summary()
        {
            (self.emit)(Event::Settled { task_id: self.task.clone(), summary: summary.to_owned() });
        }
    }

    fn accepted(&self, run: &Run) {
        let task_id = self.task.clone();
        if let Some(checkpoint) = run.plan.task(self.task).and_then(|task| task.checkpoint.clone())
            && checkpoint.policy != Policy::RequireApproval
        {
            (self.emit)(Event::Checkpoint {
                task_id: task_id.clone(),
                name: checkpoint.name,
                policy: checkpoint.policy,
            });
        }
        (self.emit)(Event::Accepted { task_id, accepted: run.accepted_count(), tasks: run.tasks.len() });
    }
}
