//! `done`: record, verify and accept in one call, which can be repeated.

use serde::Serialize;
use uuid::Uuid;

use super::input::statement;
use super::project::position;
use super::{Failure, OpenRun, VerifyOptions};
use crate::error::{Error, Result};
use crate::ledger::{Attempt, BackendKind, Need, Outcome, OutcomeReport, Refusal, Run};
use crate::plan::{RunId, TaskId};
use crate::state::NewBlobs;
use crate::sys;
use crate::workspace::Depth;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DoneOutcome {
    Accepted,
    Failed,
    AwaitingApproval,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Done {
    pub run_id: RunId,
    pub task_id: TaskId,
    pub attempt_id: Uuid,
    pub status: DoneOutcome,
    pub failure: Option<Failure>,
    /// Untracked files that appeared outside every scope. The first few.
    pub new_files: Vec<String>,
    /// The attempt that was opened for the repair.
    pub next_attempt_id: Option<Uuid>,
    /// Why the work cannot simply go on.
    pub why: Option<String>,
    pub next: Option<String>,
}

impl OpenRun<'_> {
    pub fn done(&self, task: &TaskId, attempt: &str, summary: Option<&str>) -> Result<Done> {
        self.done_with(task, attempt, summary, false)
    }

    /// `allow_stray` is for a person to give.
    pub fn done_with(&self, task: &TaskId, attempt: &str, summary: Option<&str>, allow_stray: bool) -> Result<Done> {
        let options = VerifyOptions { allow_stray, accept: true, ..VerifyOptions::default() };
        // The usual hints would lead to `verify`, which refuses unrecorded work, and to the attempt of someone else.
        self.hand_in(task, attempt, summary, options).map_err(|error| match error.refusal() {
            Some(Refusal::Strays(_)) => {
                let allow = self.command("done", task, format_args!("--attempt {attempt} --allow-stray"));
                error.hint(format!("Restore them and repeat this command. Only a person may allow them, with: {allow}"))
            }
            Some(Refusal::WrongAttempt) => {
                let status = self.command("status", task, "");
                error.hint(format!("The id is wrong, or a later attempt has replaced yours. Next: {status}"))
            }
            _ => error,
        })
    }

    fn hand_in(&self, task: &TaskId, attempt: &str, summary: Option<&str>, options: VerifyOptions) -> Result<Done> {
        let summary = statement("summary", Some(summary.unwrap_or("Done.")))?;
        let (run, index) = self.load_task(task)?;
        let attempt = self.attempt_by_prefix(&run, index, attempt)?.clone();
        let refuse = |refusal: Refusal| self.explain(refusal.into(), &run, index, None);
        if attempt.backend.kind == BackendKind::Process {
            return Err(refuse(Refusal::NeedsLaunch));
        }
        match run.tasks[index].attempts.as_slice() {
            [.., last] if last.id == attempt.id => {}
            // An earlier call opened the repair under the same claim, and this one repeats it.
            [.., failed, repair]
                if failed.id == attempt.id
                    && failed.backend == repair.backend
                    && repair.execution == Outcome::Running =>
            {
                return Ok(self.outcome(&run, index, attempt.id, &Need::Report));
            }
            _ => return Err(refuse(Refusal::WrongAttempt)),
        }
        let mut verified = false;
        if matches!(attempt.execution, Outcome::Running | Outcome::Blocked) {
            let mut keep = NewBlobs::default();
            let result = keep.text(self.project.workspace.scanner().scope(run.task(index), Depth::Cached)?.listing.0);
            let (claim, now) =
                (OutcomeReport { identity: attempt.identity(), outcome: Outcome::Completed, summary }, sys::now());
            let record = |run: &mut Run, index| run.record(index, claim.clone(), None, Some(result.clone()), now);
            let ended = self.verify_after(task, options, Some(&record), &keep)?;
            if ended.run.is_accepted(ended.task) {
                return Ok(self.outcome(&ended.run, ended.task, attempt.id, &Need::Nothing));
            }
            verified = true;
        }
        self.carry_on(task, &attempt, options, verified)
    }

    /// Takes a reported attempt as far as it goes.
    fn carry_on(&self, task: &TaskId, attempt: &Attempt, options: VerifyOptions, mut verified: bool) -> Result<Done> {
        loop {
            let (seen, index) = self.inspect_task(task)?;
            let run = &seen.run;
            let refuse = |refusal: Refusal| self.explain(Error::from(refusal), run, index, Some(&seen.situation));
            let current = run.identified(index, &attempt.identity()).map_err(refuse)?;
            let judged = current.rejections.is_empty()
                && current.cancellation.is_none()
                && current.execution != Outcome::Cancelled;
            match seen.need(index) {
                _ if !judged => return Err(refuse(Refusal::NotRecordable)),
                Need::Verify | Need::VerifyAgain(_) | Need::Repair if !verified => {
                    verified = self.verify(task, options).map(|_| true)?
                }
                Need::Settle => _ = self.settle(task)?,
                Need::Accept => _ = self.accept(task)?,
                need @ (Need::Nothing | Need::Approve) => return Ok(self.outcome(run, index, attempt.id, &need)),
                need if current.has_failed() => {
                    // Not only when `need` says so: the retry takes back the shared paths that make others look stale.
                    let repairable = run.task(index).idempotent
                        && !current.once_accepted
                        && current.verifications().next().is_some();
                    return Ok(match repairable.then(|| self.start(task, &attempt.backend, true)) {
                        Some(Ok(run)) => self.outcome(&run, position(&run.plan, task)?, attempt.id, &Need::Report),
                        _ => self.outcome(run, index, attempt.id, &need),
                    });
                }
                Need::VerifyAgain(stale) => return Err(refuse(Refusal::Stale(stale))),
                Need::Wait(refusal) => return Err(refuse(refusal)),
                Need::Finish => return Err(refuse(Refusal::Alive)),
                _ => return Err(refuse(Refusal::NotVerifiable)),
            }
        }
    }

    fn outcome(&self, run: &Run, index: usize, attempt_id: Uuid, need: &Need) -> Done {
        let attempt = run.tasks[index].attempts.iter().rfind(|attempt| attempt.id == attempt_id);
        let status = match need {
            Need::Nothing => DoneOutcome::Accepted,
            Need::Approve => DoneOutcome::AwaitingApproval,
            _ => DoneOutcome::Failed,
        };
        let repair = (*need == Need::Report).then(|| self.assignment(run, index));
        let (why, next) = match (&repair, status) {
            (Some(repair), _) => (None, Some(repair.done.clone())),
            (_, DoneOutcome::Accepted) if run.accepted_count() == run.tasks.len() => {
                (None, Some(self.project.command(format_args!("gate {}", self.id))))
            }
            (_, DoneOutcome::Accepted) => {
                let name = attempt.and_then(|attempt| shlex::try_quote(&attempt.backend.id).ok()).unwrap_or_default();
                (None, Some(self.project.command(format_args!("claim {} --as {name}", self.id))))
            }
            _ => {
                let advice = self.advice(run, index, need);
                (Some(advice.why), advice.next)
            }
        };
        let verification = attempt.and_then(|attempt| attempt.verifications().next_back());
        Done {
            run_id: self.id.clone(),
            task_id: run.task(index).id.clone(),
            attempt_id,
            status,
            failure: attempt.filter(|_| status == DoneOutcome::Failed).and_then(|attempt| self.failure(attempt)),
            new_files: verification.iter().flat_map(|it| self.lines(&it.new_files)).take(10).collect(),
            next_attempt_id: repair.map(|repair| repair.attempt_id),
            why,
            next,
        }
    }
}
