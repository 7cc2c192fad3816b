//! Judging work that has passed its checks: could it have passed by changing what judges it?
//!
//! The answer comes from running the checks on mixtures of the old and the new files, and comparing what they count.

mod changed_tests;
mod counts;
mod discards;
mod no_change;
mod review;
mod review_brief;
mod trials;

use std::rc::Rc;

use super::private::can_use_trees;
use super::reader::RunReader;
use super::verify_setup::Subject;
use crate::ecosystem::Growth;
use crate::error::Result;
use crate::ledger::{Attempt, CheckReceipt, Doubt, Judgement, Proof, Refusal, Run, named};
use crate::plan::{Digest, DoubtKind, Task};
use crate::runner::Lease;
use crate::workspace::Change;
use changed_tests::changed_tests;
pub(super) use no_change::explain_empty_work;
use no_change::why_nothing_changed;
pub(super) use review::ReviewSession;
use trials::{Mixture, Trials};

/// The digest by which a judgement, and a person's approval, name the work that they are about.
pub(super) fn digest_of(change: &Change) -> Digest {
    Digest::of_json(&Vec::from_iter(change.files.iter().map(|(path, file)| (path, file.before, file.after))))
}

/// The task's own change as its worker has it now. `None` if work in place was not recorded.
pub(super) fn own_change(reader: &RunReader, task: &Task, attempt: &Attempt) -> Result<Option<Change>> {
    let work = reader.project.workspace.work(attempt.work_id());
    if !work.exists() {
        return Ok(None);
    }
    Ok(Some(work.change()?.within(|path| task.may_write(path))))
}

/// The change that the checks have just been run on. `None` if work in place was not recorded.
fn judged_change(reader: &RunReader, run: &Run, subject: &Subject) -> Result<Option<Change>> {
    match &subject.queued {
        Some(queued) => Ok(Some(queued.own.clone())),
        None => own_change(reader, &subject.task, run.attempt(subject.index).ok_or(Refusal::NotStarted)?),
    }
}

/// `passed` has the receipts of the checks on the work as it is.
pub(super) fn judge(
    reader: &RunReader,
    run: &Run,
    subject: &Subject,
    passed: &[CheckReceipt],
    lease: &Lease,
    session: &mut ReviewSession,
) -> Result<Judgement> {
    let mut judgement = judge_by_checks(reader, run, subject, passed, lease)?;
    review::add_review(reader, run, subject, &mut judgement, lease, session)?;
    Ok(judgement)
}

fn judge_by_checks(
    reader: &RunReader,
    run: &Run,
    subject: &Subject,
    passed: &[CheckReceipt],
    lease: &Lease,
) -> Result<Judgement> {
    let task = &subject.task;
    let attempt = run.attempt(subject.index).ok_or(Refusal::NotStarted)?;
    let Some(own) = judged_change(reader, run, subject)? else {
        let limits = vec!["Its change was not recorded, so the old and the new files could not be compared.".into()];
        return Ok(Judgement { limits, ..Judgement::default() });
    };
    let work = digest_of(&own);
    if let Some(standing) = run.standing_judgement(subject.index, work) {
        return Ok(standing.clone());
    }

    let mut judge = Judge { task, judgement: Judgement { work, ..Judgement::default() } };
    if own.is_empty() {
        // Work that was sent back from the project has changed it already.
        if !run.tasks[subject.index].attempts.iter().any(|earlier| earlier.landed.is_some()) {
            judge.doubt(DoubtKind::NoChange, why_nothing_changed(reader, task, attempt));
        }
        judge.judgement.proof = Some(Proof::Unproved);
        return Ok(judge.judgement);
    }

    if judge.minds(DoubtKind::DiscardsEdits)
        && let Some(message) = discards::discarded_edits(reader, run, subject.index, &own)?
    {
        judge.doubt(DoubtKind::DiscardsEdits, message);
    }
    // Nothing in the project can change how a built-in check judges, and none runs tests.
    if task.checks.iter().all(|check| check.invocation().is_built_in_check()) {
        return Ok(judge.judgement);
    }
    match why_no_trials(reader, task, &own, subject) {
        Some(why) => {
            judge.judgement.limits.push(format!("The checks were not tried on the old files, because {why}."));
            let trials = Trials::new(reader, run, subject, &own, passed, lease)?;
            judge.compare_counts(&trials, &[], passed);
            if trials.split().alters_tests && trials.drops_test_lines() {
                let changes = &trials.split().description;
                let message = format!("In the work, {changes}. The old tests could not be tried, because {why}.");
                judge.doubt(DoubtKind::ChangedTests, message);
            }
        }
        None => {
            let mut trials = Trials::new(reader, run, subject, &own, passed, lease)?;
            judge.try_mixtures(&mut trials, passed)?;
            judge.judgement.extra_runs = trials.runs();
        }
    }
    // Where others' unfinished edits were set aside, a failure in the project could as well be theirs.
    let is_judged_as_it_arrives = subject.recipe.as_ref().is_some_and(|recipe| recipe.set_aside().is_empty());
    judge.judgement.provisional =
        subject.queued.is_some() && is_judged_as_it_arrives && judge.judgement.proof == Some(Proof::Unproved);
    Ok(judge.judgement)
}

fn why_no_trials(reader: &RunReader, task: &Task, own: &Change, subject: &Subject) -> Option<String> {
    if subject.queued.is_some() {
        return None;
    }
    if task.isolate == Some(false) {
        return Some("the task's isolate is false".into());
    }
    if let Err(why) = can_use_trees(reader) {
        return Some(format!("private trees are unavailable ({why})"));
    }
    let workspace = &reader.project.workspace;
    let mut old_source = own.files.values().filter(|file| file.ignored.is_none()).filter_map(|file| file.before);
    if old_source.all(|version| workspace.has_content(&version.entry.digest)) {
        None
    } else {
        Some("some of those were not kept".into())
    }
}

struct Judge<'a> {
    task: &'a Task,
    judgement: Judgement,
}

impl Judge<'_> {
    fn minds(&self, kind: DoubtKind) -> bool {
        !self.task.allow.contains(&kind)
    }

    fn doubt(&mut self, kind: DoubtKind, message: String) {
        if self.minds(kind) {
            self.judgement.doubts.push(Doubt { kind, message });
        }
    }

    fn try_mixtures(&mut self, trials: &mut Trials, passed: &[CheckReceipt]) -> Result<()> {
        if self.minds(DoubtKind::ChangedTests)
            && let Some(message) = changed_tests(trials, passed)?
        {
            self.doubt(DoubtKind::ChangedTests, message);
        }

        let on_old_code = trials.run(Mixture::OldCodeNewTests)?;
        // A test inside new code, such as a new function's doctest, has no place in the old code. It shows by its count.
        let runs_more_tests =
            trials.split().has_tests_in_new_code && counts::passes(passed) > counts::passes(&on_old_code);
        let is_proved = !all_passed(&on_old_code) || runs_more_tests;
        self.judgement.proof = Some(if is_proved { Proof::Proved } else { Proof::Unproved });

        if self.minds(DoubtKind::LostTests) {
            self.find_lost_tests(trials, passed)?;
        }

        // Work in place passed in the project, and its checks may fail in any private tree whatever the files.
        let relies_on_a_failure = self.judgement.doubts.iter().any(|doubt| doubt.kind == DoubtKind::ChangedTests);
        if relies_on_a_failure && !trials.passes_in_a_tree()? {
            self.judgement.doubts.retain(|doubt| doubt.kind != DoubtKind::ChangedTests);
            self.judgement.proof = None;
            self.judgement
                .limits
                .push("The checks fail in a private tree, so they could not be tried on the old files.".into());
        }
        Ok(())
    }

    fn find_lost_tests(&mut self, trials: &mut Trials, passed: &[CheckReceipt]) -> Result<()> {
        let is_unproved = self.judgement.proof == Some(Proof::Unproved);
        let mut before = vec![Mixture::Old];
        let mut after = Rc::from(passed);
        if trials.split().only_changes_reporter {
            // The new form may give no counts, or other ones. The old form still shows what the code loses.
            let in_old_form = trials.run(Mixture::NewCodeOldTests)?;
            if all_passed(&in_old_form) && !counts::have_same_runners(&in_old_form, passed) {
                self.compare_counts(trials, &[], passed);
                after = in_old_form;
            }
        } else if is_unproved && !trials.has_run(Mixture::Old) && mixtures_show_every_loss(trials) {
            before = vec![Mixture::OldCodeNewTests, Mixture::NewCodeOldTests];
        }
        for mixture in before {
            let before = trials.run(mixture)?;
            self.compare_counts(trials, &before, &after);
        }
        let is_known = self.judgement.doubts.iter().any(|doubt| doubt.kind == DoubtKind::LostTests);
        if !is_known && let Some(message) = lost_among_new_tests(trials, &after) {
            self.doubt(DoubtKind::LostTests, message);
        }
        Ok(())
    }

    /// `before` is empty if the counts before the work are not known.
    fn compare_counts(&mut self, trials: &Trials, before: &[CheckReceipt], after: &[CheckReceipt]) {
        if self.judgement.doubts.iter().any(|doubt| doubt.kind == DoubtKind::LostTests) {
            return;
        }
        match counts::lost_tests(before, after) {
            Some(message) => self.doubt(DoubtKind::LostTests, message + &where_tests_went(trials, before)),
            None if after.iter().all(|check| check.ending.in_full().tests.is_none()) => {
                let limit =
                    "No check reported test counts, so a lost test would go unseen. A check can name a JUnit report.";
                if !self.judgement.limits.iter().any(|known| known == limit) {
                    self.judgement.limits.push(limit.to_owned());
                }
            }
            None => {}
        }
    }
}

/// What was seen, if tests that still pass on the new code are gone, and new ones make up for them in the counts.
fn lost_among_new_tests(trials: &Trials, after: &[CheckReceipt]) -> Option<String> {
    let with_old_tests = trials.known(Mixture::NewCodeOldTests).filter(|receipts| all_passed(receipts))?;
    let split = trials.split();
    let seen = if !split.losses.deleted.is_empty() {
        format!("Tests were deleted although the checks pass with them: {}.", named(&split.losses.deleted))
    } else if split.losses.may_skip && counts::skips(after) > counts::skips(with_old_tests) {
        "More tests are skipped than with the test files as they were.".to_owned()
    } else {
        return None;
    };
    Some(format!("{seen} In the work, {}.", split.description))
}

/// Sentences that name the tests which are gone, or else the lines that have lost some since `before`.
fn where_tests_went(trials: &Trials, before: &[CheckReceipt]) -> String {
    let split = trials.split();
    let mut edits = split.description.clone();
    // If even the old tests are lost beside the new code, it is the code's doing.
    let with_old_tests = trials.known(Mixture::NewCodeOldTests).filter(|receipts| all_passed(receipts));
    if edits.is_empty() || with_old_tests.is_some_and(|receipts| counts::lost_tests(before, receipts).is_some()) {
        edits = trials.describe_code();
    }
    let mut sentences = String::new();
    if !split.losses.undefined.is_empty() {
        sentences += &format!(" No longer defined: {}.", named(&split.losses.undefined));
    }
    if !edits.is_empty() {
        sentences += &format!(" In the work, {edits}.");
    }
    sentences
}

/// Whether a run of the old files can be saved. Code that loses tests shows beside the old code, and tests that lose
/// themselves show beside the old tests. But if the code and the tests both lose the same ones, all three runs agree.
fn mixtures_show_every_loss(trials: &Trials) -> bool {
    let Some(with_old_tests) = trials.known(Mixture::NewCodeOldTests) else { return false };
    if !all_passed(with_old_tests) || counts::passes(with_old_tests) == 0 {
        return false;
    }
    match trials.split().growth {
        Growth::WholeTests => true,
        // A line that is added can skip a test.
        Growth::Lines => with_old_tests.iter().filter_map(counts::of).all(|counts| counts.skipped == 0),
        Growth::NotOnly => false,
    }
}

fn all_passed(receipts: &[CheckReceipt]) -> bool {
    receipts.iter().all(|check| check.ending.succeeded())
}
