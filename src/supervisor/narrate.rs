//! Having the executor carry out one order, and telling what came of it as events.

use super::event::{Emit, Event};
use crate::actions::{Executor, Order, Performed, RunReader, Verified, describe_refusal};
use crate::error::Result;
use crate::ledger::{Action, Attempt, Outcome, Phase, Receipt, Run, Stop, TurnedAway};
use crate::plan::{Execution, Policy, Provider, TaskId};

/// What an order has shown that matters to other orders.
pub(super) enum News {
    /// Programs cannot be started, for this reason.
    LauncherFailed(String),
    TurnedAway {
        refusal: TurnedAway,
        why: String,
    },
    /// This provider has served a worker to its end.
    Served(Provider),
}

pub(super) fn perform(reader: &RunReader, executor: &Executor, order: &Order, emit: Emit) -> Result<Option<News>> {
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
        let Some(task) = run.plan.graph().index_of(self.task) else { return };
        let fallback = match run.attempt(task) {
            Some(attempt) if attempt.worker > 0 => run.worker_of(task, attempt).map(Execution::name),
            Some(_) | None => None,
        };
        let attempt = run.tasks[task].attempts.len();
        (self.emit)(Event::Launched { task_id: self.task.clone(), attempt, isolated, fallback });
    }

    fn worker_ended(&self, run: &Run) -> Option<News> {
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
            return Some(News::LauncherFailed(receipt.describe()));
        }
        let worker = run.worker_of(run.plan.graph().index_of(self.task)?, attempt)?;
        if receipt.turned_away().is_some()
            && let Some(refusal) = receipt.agent.as_ref()?.turned_away(worker)
        {
            return Some(News::TurnedAway { why: describe_refusal(&refusal, worker), refusal });
        }
        self.note_unreported_usage(run, worker, receipt);
        if receipt.outcome != Outcome::Completed {
            return None;
        }

        Some(News::Served(worker.provider()))
    }

    fn note_unreported_usage(&self, run: &Run, worker: &Execution, receipt: &Receipt) {
        let Some(budget) = run.plan.budget else { return };
        let report = receipt.agent.clone().unwrap_or_default();
        let lacks_cost = budget.usd.is_some() && report.cost_usd.is_none();
        let lacks_tokens = budget.tokens.is_some() && report.input_tokens == 0 && report.output_tokens == 0;
        for (is_lacking, what, field) in [(lacks_cost, "cost", "usd"), (lacks_tokens, "tokens", "tokens")] {
            if is_lacking {
                let mut agent = worker.name();
                if receipt.outcome != Outcome::Completed {
                    agent += ", when it does not finish,";
                }

                self.reader
                    .project
                    .note(format_args!("{agent} reports no {what}, so budget.{field} does not count it."));
            }
        }
    }

    fn verified(&self, verified: Verified) -> Option<News> {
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
        if launcher_failed { verification.failure().map(News::LauncherFailed) } else { None }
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
