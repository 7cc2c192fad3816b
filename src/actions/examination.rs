//! The middle of a verification: running the checks, judging a pass, waiting in the queue and explaining a failure.

use std::time::SystemTime;

use super::blame::{Variation, unfinished_files};
use super::checks::CheckRun;
use super::dependencies::{explain_missing_dependencies, set_up};
use super::judge::{ReviewSession, explain_empty_work, judge};
use super::later_edits::{EditConflict, find_conflicting_edits, may_explain_doubts};
use super::reader::RunReader;
use super::site::Site;
use super::verify_setup::Subject;
use crate::error::{Error, Result};
use crate::ledger::{Attempt, Cause, CheckReceipt, Findings, Run, Spent, named};
use crate::runner::Lease;
use crate::sys;

/// One examination of a task's work. It writes nothing to the ledger.
pub(super) struct Examination<'e, 'a> {
    pub reader: &'e RunReader<'a>,
    pub run: &'e Run,
    pub subject: &'e Subject<'a>,
    pub lease: &'e Lease,
    /// As in [`VerifyOptions`](super::VerifyOptions).
    pub extra_runs: bool,
    /// As in [`VerifyOptions`](super::VerifyOptions).
    pub waits_for_agents: bool,
    /// A time before any tree for the checks was made.
    pub began: SystemTime,
    /// Whether there will be another, if someone's edits get in the way of this one.
    pub may_be_repeated: bool,
}

pub(super) struct Examined {
    pub findings: Findings,
    /// Why the work could not be judged. It has then neither passed nor failed.
    pub unjudged: Option<Error>,
    /// Someone's edits got in the way, so that it must be examined again.
    pub met_edits: bool,
    /// It failed, and a neighbour's unfinished files may have been in the way.
    pub has_unfinished_neighbour: bool,
}

impl Examined {
    fn leave_unjudged(&mut self, error: Error) {
        self.findings.overtaken = Some(format!("The work could not be judged. {error}"));
        self.unjudged = Some(error);
    }
}

impl Examination<'_, '_> {
    pub fn perform(&self, site: Site, failed_setup: Option<CheckReceipt>) -> Examined {
        let findings = self.check(site, failed_setup);
        let mut examined = Examined { findings, unjudged: None, met_edits: false, has_unfinished_neighbour: false };
        self.allow_for_edits(&mut examined);
        if examined.findings.is_pass() && self.extra_runs && self.attempt().is_some_and(Attempt::is_to_be_judged) {
            self.look_for_doubts(&mut examined);
        }
        self.wait_in_queue(&mut examined.findings);
        self.explain_failure(&mut examined);

        let findings = &mut examined.findings;
        if findings.is_plain_failure() && findings.remark.is_none() {
            findings.remark = explain_empty_work(self.reader, self.run, self.subject);
        }
        let failed_beside_others = |it: &Attempt| !it.passed_before() && it.verifications().any(|it| it.overlapped);
        if findings.is_pass() && self.attempt().is_some_and(failed_beside_others) {
            self.subject.checks.note_clash();
        }
        examined
    }

    pub fn is_clear_pass(&self, findings: &Findings) -> bool {
        let judged = self.attempt().zip(findings.judgement.as_ref());
        findings.is_pass() && judged.is_none_or(|(attempt, judgement)| attempt.doubts_in(judgement).is_empty())
    }

    fn attempt(&self) -> Option<&Attempt> {
        self.run.attempt(self.subject.index)
    }

    fn check(&self, mut site: Site, failed_setup: Option<CheckReceipt>) -> Findings {
        let Self { reader, run, subject, lease, .. } = *self;
        let Some(recipe) = &subject.recipe else {
            let check = |site: &mut Site| Ok(self.run_checks(site, None));
            let findings = site.run_without_claimed_trees(reader.project, &subject.task, check);
            return findings.unwrap_or_else(|error| Findings { error: Some(error.to_string()), ..Findings::default() });
        };
        let findings = self.run_checks(&mut site, failed_setup);
        if findings.was_cut_short() {
            return findings;
        }
        if !site.saw_foreign_build() {
            if findings.is_pass() {
                reader.project.recent_passes.note(run, &subject.task, &site, &findings.checks);
            }
            return findings;
        }
        // The checks may have used something that was built from other source, so their result says nothing.
        drop(site);
        let with_copies = || -> Result<Findings> {
            let mut site =
                recipe.make(reader, &subject.task, Variation { without_overlays: true, ..Variation::default() })?;
            let failed_setup = set_up(reader, &run.plan, &recipe.change(), &mut site, Some(lease))?;
            Ok(self.run_checks(&mut site, failed_setup))
        };
        with_copies().unwrap_or_else(|error| Findings { error: Some(error.to_string()), ..findings })
    }

    fn run_checks(&self, site: &mut Site, failed_setup: Option<CheckReceipt>) -> Findings {
        let Self { reader, run, subject, lease, .. } = *self;
        let mut findings = Findings { checks: failed_setup.into_iter().collect(), ..Findings::default() };
        if !findings.checks.is_empty() {
            return findings;
        }
        let mut try_checks = || -> Result<()> {
            let workspace = &reader.project.workspace;
            // Work in place that is judged in a tree must stay the same in both.
            let mut copy = None;
            if site.is_tree() {
                copy = Some(subject.files.listed_again(&site.scanner(workspace), &subject.task)?);
            }
            let CheckRun { receipts, overlapped, .. } = subject.checks.redirected(site)?.run(site, Some(lease));
            findings.checks = receipts;
            findings.overlapped = overlapped;
            if findings.was_cut_short() {
                return Ok(());
            }
            // A pass would say nothing if the files that it is about changed while the checks ran.
            if let Some(before) = copy {
                findings.changed = before.differences(&before.listed_again(&site.scanner(workspace), &subject.task)?);
            }
            findings.changed.extend(subject.edited_since(reader, run)?);
            findings.changed.extend(site.changed_resources(workspace, &subject.task));
            Ok(())
        };
        if let Err(error) = try_checks() {
            findings.error = Some(error.to_string());
        }
        findings
    }

    /// Work that has passed and reached the project is a person's to edit, so a save during its checks is no failure.
    fn allow_for_edits(&self, examined: &mut Examined) {
        let Some(attempt) = self.attempt().filter(|attempt| attempt.is_taken_over()) else { return };
        if examined.findings.changed.is_empty() || !(self.extra_runs || attempt.is_provisional()) {
            return;
        }
        let changed = format!("Changed while the checks ran: {}", named(&examined.findings.changed));
        if self.may_be_repeated {
            examined.met_edits = true;
            examined.findings.overtaken = Some(changed);
        } else if attempt.is_provisional() {
            // A failure would take the work out and send it back. `run` shows no hints, so the remedy is in the message.
            examined.leave_unjudged(Error::unavailable(format!(
                "{changed}. Repeat the command when nothing is writing there; the work is kept."
            )));
        }
    }

    fn look_for_doubts(&self, examined: &mut Examined) {
        let Self { reader, run, subject, lease, .. } = *self;
        // Checks in the project itself have seen every edit so far, and may have written files of their own.
        let since = sys::nanoseconds(if subject.recipe.is_some() { self.began } else { SystemTime::now() });
        let mut session = ReviewSession { waits_for_agents: self.waits_for_agents, ..ReviewSession::default() };
        match judge(reader, run, subject, &examined.findings.checks, lease, &mut session) {
            Ok(judgement) if self.may_be_repeated && may_explain_doubts(reader, subject, &judgement, since) => {
                if let Some(review) = judgement.review
                    && !self.attempt().is_some_and(|attempt| attempt.reviews().contains(&&review))
                {
                    session.unfinished.extend(review.agent);
                }
                examined.met_edits = true;
                examined.findings.overtaken = Some("The project changed while the work was being judged.".to_owned());
            }
            Ok(judgement) => examined.findings.judgement = Some(judgement),
            Err(error) => examined.leave_unjudged(error),
        }
        examined.findings.also_used = session.unfinished.iter().map(Spent::of).collect();
    }

    /// Private work's result counts only once the work ahead of it is in the project. A pass is then ready to follow.
    fn wait_in_queue(&self, findings: &mut Findings) {
        let (Some(queued), Some(recipe)) = (&self.subject.queued, &self.subject.recipe) else { return };
        let is_to_be_published = self.is_clear_pass(findings);
        if !is_to_be_published {
            queued.place.mark_dropped();
        }
        if findings.was_stopped_by_nexus() || findings.overtaken.is_some() {
            return;
        }
        findings.overtaken = queued.place.wait_for_turn(self.reader.project, self.lease);
        let was_tried = self.attempt().is_some_and(Attempt::passed_before);
        if is_to_be_published
            && findings.overtaken.is_none()
            && let Err(error) = queued.work.choose_landing(&queued.own, &recipe.merged, was_tried)
        {
            findings.error = Some(error.to_string());
        }
    }

    /// Finds out whose doing a failure was.
    fn explain_failure(&self, examined: &mut Examined) {
        let Self { reader, run, subject, lease, extra_runs, .. } = *self;
        let findings = &mut examined.findings;
        let is_private = subject.queued.is_some();
        findings.overlapped &= extra_runs && self.attempt().is_some_and(|attempt| !attempt.was_repeated());
        if !(extra_runs || is_private) || !findings.is_plain_failure() || findings.overlapped {
            return;
        }
        // Private work has been judged without its neighbours' files already.
        examined.has_unfinished_neighbour =
            !is_private && unfinished_files(reader, run, &subject.task).is_ok_and(|found| !found.is_empty());

        let Some(recipe) = &subject.recipe else { return };
        findings.remark = explain_missing_dependencies(reader, &run.plan, recipe);
        findings.cause = recipe.find_cause(reader, run, subject.index, lease);
        if findings.cause.is_none() {
            match find_conflicting_edits(reader, run, subject, recipe, lease) {
                Some(EditConflict::Together(conflict)) => findings.cause = Some(Cause::LaterWork(conflict)),
                Some(EditConflict::Alone(error)) => examined.leave_unjudged(error),
                None => {}
            }
        }
    }
}
