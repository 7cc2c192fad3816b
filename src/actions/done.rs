//! `done`: record, verify and accept a host's work in one call, which can be repeated.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::claim::{Assignment, assignment};
use super::executor::Executor;
use super::input::statement;
use super::judge;
use super::private::{later_edits, rescue_if_gone, save_claimed_work};
use super::reader::{FailureText, RunReader};
use super::run_state::{RunState, inspect_for_action, inspect_ledger};
use super::status::left_out;
use super::transaction::{FirstTransition, Transaction};
use super::verify::verify_after;
use crate::command::{Command, Suggestion, next_fields};
use crate::error::{Error, Result};
use crate::ledger::{Action, Attempt, BackendKind, Decision, Driver, Goal, Outcome, OutcomeReport, Phase, Refusal};
use crate::ledger::{Doubt, Place, Proof, Run, Step, Wait, question_in};
use crate::plan::{CheckId, RunId, TaskId};
use crate::state::NewBlobs;
use crate::sys;
use crate::workspace::Depth;

/// How often a call looks whether an earlier one is still running the checks.
const POLL: Duration = Duration::from_millis(25);
/// What is recorded of work that is handed in without a summary.
pub(super) const NO_SUMMARY: &str = "Done.";
const MOST_LATER_EDITS: usize = 10;
const MOST_NEW_FILES: usize = 10;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DoneOutcome {
    Accepted,
    Failed,
    /// It passed with doubts, and goes back to be mended or explained.
    Doubted,
    AwaitingApproval,
    /// Its summary ends with a question for a person.
    Blocked,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Done {
    pub run_id: RunId,
    pub task_id: TaskId,
    pub attempt_id: Uuid,
    pub status: DoneOutcome,
    pub failure: Option<FailureText>,
    /// The first few untracked files that appeared outside every scope.
    pub new_files: Vec<String>,
    /// The first few edits in a private tree that lie outside the task's paths, and so were not judged.
    pub left_out: Vec<String>,
    /// The first few edits that were made in that tree after the published work was handed in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub later_edits: Vec<String>,
    /// The attempt that was opened for the repair.
    pub next_attempt_id: Option<Uuid>,
    /// Where the repair is to be made, if it has a new tree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<PathBuf>,
    /// What is to be done there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief: Option<String>,
    /// A check that failed on this very work before it passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaky: Option<CheckId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// Why the work cannot simply go on.
    pub why: Option<String>,
    #[serde(flatten, serialize_with = "next_fields")]
    pub next: Option<Suggestion>,
}

/// `attempt` is the start of the attempt's id. `allow_stray` is for a person to give.
pub fn done(
    reader: &RunReader,
    task: &TaskId,
    attempt: &str,
    summary: Option<&str>,
    allow_stray: bool,
) -> Result<Done> {
    rescue_if_gone(reader);
    let outcome = hand_in(reader, task, attempt, summary, allow_stray);
    if outcome.is_err() {
        save_claimed_work(reader, task);
    }
    let again =
        |allow_stray| reader.suggest(Command::Done { task: task.clone(), attempt: attempt.into(), allow_stray });
    // The usual advice would lead to `verify`, which refuses unrecorded work, or to someone else's attempt.
    outcome.map_err(|error| match error.refusal() {
        Some(Refusal::NoPass | Refusal::Alive) if reader.project.runner.interrupted().is_some() => {
            Error::unavailable(format!("Interrupted before the checks of task {task} had ended."))
                .hint("The work is kept, and no attempt was spent.")
                .next(again(allow_stray))
        }
        Some(Refusal::Strays(_)) => error.next(again(true)),
        Some(Refusal::WrongAttempt) => error
            .hint("The id is wrong, or a later attempt has replaced yours.")
            .next(reader.suggest(Command::Status(Some(task.clone())))),
        _ => error,
    })
}

fn hand_in(reader: &RunReader, task: &TaskId, prefix: &str, summary: Option<&str>, allow_stray: bool) -> Result<Done> {
    let summary = statement("summary", Some(summary.unwrap_or(NO_SUMMARY)))?;
    let (run, index) = reader.load_task(task)?;
    let attempt = reader.attempt_by_prefix(&run, index, prefix)?;
    if attempt.backend.kind == BackendKind::Process {
        return Err(reader.refuse(Refusal::NeedsLaunch, &run, index));
    }
    if let Some(question) = question_in(&summary) {
        return ask(reader, task, attempt, question);
    }
    let executor = Executor::new(reader).for_host(attempt.backend.clone()).allowing_strays(allow_stray);
    let mut driver = Driver::new(Goal::Done, &run);

    if is_current(&run, index, attempt) && attempt.phase() == Phase::Doubted && summary != NO_SUMMARY {
        Transaction::new(reader, task)
            .apply(|run, context| run.explain_doubts(context.task, attempt.id, summary.clone(), context.now))?;
    }

    if is_current(&run, index, attempt) && matches!(attempt.phase(), Phase::Working | Phase::Blocked) {
        require_tree(reader, &run, index, attempt)?;
        driver.count(task, Action::Verify);
        // The report and the start of the checks are one commit, so a refusal records nothing.
        let mut blobs = NewBlobs::default();
        let mut result = None;
        if attempt.place == Place::InPlace {
            result =
                Some(blobs.text(reader.project.workspace.scanner().scope(run.task(index), Depth::Cached)?.listing.0));
        }
        let report = OutcomeReport { identity: attempt.identity(), outcome: Outcome::Completed, summary };
        let now = sys::now();
        let record = |run: &mut Run, index| run.record(index, report.clone(), None, result.clone(), now);
        let first = FirstTransition { apply: &record, blobs: &blobs };
        match verify_after(reader, task, executor.verify_options(true), Some(first)) {
            Ok(verified) if verified.run.is_accepted(verified.task) => {
                return Ok(accepted(reader, &verified.run, verified.task, attempt.id));
            }
            Ok(_) => {}
            Err(error) if executor.was_overtaken(&error, &run, index)? => {}
            Err(error) => return Err(error),
        }
    }
    if is_current(&run, index, attempt) && has_mended_doubted_work(reader, &run, index, attempt)? {
        driver.count(task, Action::Verify);
        match verify_after(reader, task, executor.verify_options(true), None) {
            Err(error) if !executor.was_overtaken(&error, &run, index)? => return Err(error),
            Ok(_) | Err(_) => {}
        }
    }
    finish(reader, &executor, &mut driver, task, attempt)
}

fn ask(reader: &RunReader, task: &TaskId, attempt: &Attempt, question: String) -> Result<Done> {
    // The call may be repeated.
    if attempt.phase() != Phase::Parked {
        save_claimed_work(reader, task);
        Transaction::new(reader, task)
            .apply(|run, context| run.ask(context.task, attempt.identity(), question.clone(), context.now))?;
    }
    let (state, index) = inspect_for_action(reader, task)?;
    let advice = reader.advisor(&state.run).on_step(index, &state.step(index), &state.situation);
    let blocked = reply(reader, &state.run, index, attempt.id, DoneOutcome::Blocked);
    Ok(Done { why: Some(advice.why), next: advice.next, ..blocked })
}

/// The same work would only meet the same doubts.
fn has_mended_doubted_work(reader: &RunReader, run: &Run, index: usize, attempt: &Attempt) -> Result<bool> {
    if attempt.phase() != Phase::Doubted {
        return Ok(false);
    }
    let work = judge::own_change(reader, run.task(index), attempt)?.map(|change| judge::digest_of(&change));
    Ok(work != attempt.judgement().map(|judgement| judgement.work))
}

/// What was last stored of a deleted tree may lack the host's latest edits, so it is not judged in their place.
pub(super) fn require_tree(reader: &RunReader, run: &Run, index: usize, attempt: &Attempt) -> Result<()> {
    let work = reader.project.workspace.work(attempt.work_id());
    if attempt.place.in_project() || work.is_open() || work.is_finished() {
        return Ok(());
    }
    Err(Error::unavailable(format!("The private tree of task {} is gone.", run.task(index).id))
        .hint("Release the attempt, and claim again. The new tree will have the edits that nexus had stored.")
        .next(reader.advisor(run).suggest_release(index)))
}

fn is_current(run: &Run, task: usize, attempt: &Attempt) -> bool {
    run.attempt(task).is_some_and(|current| current.id == attempt.id)
}

/// Takes a reported attempt as far as it goes.
fn finish(
    reader: &RunReader,
    executor: &Executor,
    driver: &mut Driver,
    task: &TaskId,
    attempt: &Attempt,
) -> Result<Done> {
    loop {
        if wait_for_checks(reader, task, attempt)? {
            // Another call has just run the checks, and this one gives that outcome.
            driver.count(task, Action::Verify);
        }
        let (run, index) = reader.load_task(task)?;
        let mut refused = None;
        if is_current(&run, index, attempt) && run.phase(index).is_some_and(is_for_checks_to_judge) {
            refused = executor.drive(driver, task, |_| {}).err();
        }

        let (state, index) = inspect_for_action(reader, task)?;
        if is_current(&state.run, index, attempt) && state.step(index) == Step::Wait(Wait::Process) {
            continue;
        }
        // If only the repair could not be opened, the failure is still the outcome.
        let could_not_retry = state.step(index) == Step::Act(Action::Retry);
        return match refused {
            Some(error) if error.refusal().is_none() || !could_not_retry => Err(error),
            _ => outcome(reader, &state, index, attempt),
        };
    }
}

/// Work that was cancelled or sent back cannot be handed in.
fn is_for_checks_to_judge(phase: Phase) -> bool {
    phase.is_complete() || phase == Phase::Failed
}

/// Waits while another command runs this attempt's checks, and says whether it had to.
fn wait_for_checks(reader: &RunReader, task: &TaskId, attempt: &Attempt) -> Result<bool> {
    let mut waited = false;
    loop {
        let state = inspect_ledger(reader)?;
        let Some(index) = state.run.plan.graph().index_of(task) else { return Ok(waited) };
        if !is_current(&state.run, index, attempt) || state.step(index) != Step::Wait(Wait::Process) {
            return Ok(waited);
        }
        if reader.project.runner.interrupted().is_some() {
            return Err(reader.refuse(Refusal::Alive, &state.run, index));
        }
        reader.project.note("Another command is running this task's checks; waiting for it.");
        waited = true;
        std::thread::sleep(POLL);
    }
}

fn outcome(reader: &RunReader, state: &RunState, index: usize, handed_in: &Attempt) -> Result<Done> {
    let run = &state.run;
    let refuse = |refusal: Refusal| reader.explain(Error::from(refusal), run, index, Some(&state.situation));
    let reply = |status| reply(reader, run, index, handed_in.id, status);
    let attempt = match run.tasks[index].attempts.as_slice() {
        [.., current] if current.id == handed_in.id => current,
        // This call or an earlier one has opened the repair, under the same claim.
        [.., failed, repair]
            if failed.id == handed_in.id && repair.backend == failed.backend && repair.phase() == Phase::Working =>
        {
            let again =
                Command::Done { task: run.task(index).id.clone(), attempt: repair.id.to_string(), allow_stray: false };
            let next = Some(reader.suggest(again));
            let mut done = Done {
                next_attempt_id: Some(repair.id),
                next,
                ..reply(if failed.phase() == Phase::Doubted { DoneOutcome::Doubted } else { DoneOutcome::Failed })
            };
            if !repair.place.in_project() && repair.work_id() != failed.work_id() {
                let Assignment { directory, brief, .. } = assignment(reader, run, index)?;
                done.directory = Some(directory);
                done.brief = Some(brief);
            }
            return Ok(done);
        }
        _ => return Err(refuse(Refusal::WrongAttempt)),
    };

    let later_edits = later_edits(reader, attempt)?.files.into_keys().take(MOST_LATER_EDITS).collect();
    let step = state.step(index);
    let status = if !is_for_checks_to_judge(attempt.phase()) {
        return Err(refuse(Refusal::NotRecordable));
    } else if attempt.phase().has_failed() {
        DoneOutcome::Failed
    } else if step == Step::Ask(Decision::Approve) || attempt.phase() == Phase::Doubted {
        DoneOutcome::AwaitingApproval
    } else if step == Step::Done {
        return Ok(Done { later_edits, ..accepted(reader, run, index, attempt.id) });
    } else if step == Step::Wait(Wait::Gate) {
        return Err(refuse(Refusal::NotCleared));
    } else if let Step::Ask(Decision::Restore(refusal)) = step {
        return Err(refuse(refusal));
    } else {
        return Err(refuse(why_stuck(state, index)));
    };
    let advice = reader.advisor(run).on_step(index, &step, &state.situation);
    Ok(Done { later_edits, why: Some(advice.why), next: advice.next, ..reply(status) })
}

/// What keeps finished work from its verdict.
fn why_stuck(state: &RunState, index: usize) -> Refusal {
    if let Some(refusal) = state.run.attempt(index).and_then(Attempt::why_unpublished) {
        return refusal;
    }
    if let Err(refusal) = state.run.may_verify(index, state.liveness[index], &state.situation) {
        return refusal;
    }
    match state.situation.stale(index) {
        Some(stale) => Refusal::Stale(stale.clone()),
        None => Refusal::NoPass,
    }
}

fn accepted(reader: &RunReader, run: &Run, index: usize, attempt_id: Uuid) -> Done {
    let attempt = run.attempt(index);
    let next = if run.is_finished() {
        Command::Gate
    } else {
        Command::Claim {
            task: None,
            name: attempt.map(|attempt| attempt.backend.id.clone()),
            private: attempt.is_some_and(|attempt| attempt.place != Place::InPlace)
                && !run.task(index).scope.is_empty(),
        }
    };
    Done { next: Some(reader.suggest(next)), ..reply(reader, run, index, attempt_id, DoneOutcome::Accepted) }
}

fn reply(reader: &RunReader, run: &Run, index: usize, attempt_id: Uuid, status: DoneOutcome) -> Done {
    let attempt = run.tasks[index].attempts.iter().rfind(|attempt| attempt.id == attempt_id);
    let verification = attempt.and_then(|attempt| attempt.verifications().next_back());
    let mut new_files = verification.map(|verification| reader.lines(&verification.new_files)).unwrap_or_default();
    new_files.truncate(MOST_NEW_FILES);
    let failure = if status == DoneOutcome::Failed { attempt.and_then(|it| reader.failure(it)) } else { None };
    Done {
        run_id: reader.id.clone(),
        task_id: run.task(index).id.clone(),
        attempt_id,
        status,
        failure,
        new_files,
        left_out: left_out(reader, run, index),
        later_edits: Vec::new(),
        next_attempt_id: None,
        directory: None,
        doubts: attempt.filter(|it| it.phase() == Phase::Doubted).map(|it| it.doubts().to_vec()).unwrap_or_default(),
        proof: attempt.and_then(Attempt::judgement).and_then(|judgement| judgement.proof),
        brief: None,
        flaky: run.flaky_check(index).cloned(),
        why: None,
        next: None,
    }
}
