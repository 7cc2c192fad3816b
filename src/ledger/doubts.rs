//! Passing is not enough where the worker could edit what judges it. A pass may carry doubts, and has a proof or not.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::refusal::ensure;
use super::{Attempt, Outcome, Phase, Place, Refusal, Report, Review, Run, Status, Time};
use crate::plan::json::is_default;
use crate::plan::{Digest, DoubtKind};

/// What is added to a doubt that one attempt has left to the next.
const LEFT_BEHIND: &str = " That was in an earlier attempt, whose edits were left in the project.";

/// What was found out about work that has passed its checks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Judgement {
    /// The digest of the change that was judged.
    pub work: Digest,
    /// Those that the task allows are not among them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubts: Vec<Doubt>,
    /// `None` if the checks could not be tried on the old code.
    pub proof: Option<Proof>,
    /// The work is published on condition that its checks pass in the project too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provisional: bool,
    /// How many more times the checks were run for this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra_runs: u32,
    /// What could not be found out, each in a sentence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub review: Option<Review>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    /// What was seen, in a sentence.
    pub message: String,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Proof {
    /// The checks fail on the old code with the new tests, so it is the work that passes them.
    Proved,
    /// They pass without the work too.
    Unproved,
}

/// A person's word that doubted work is taken as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub at: Time,
    /// As in [`Judgement`]. Any other work is judged afresh.
    pub work: Digest,
    pub doubts: Vec<DoubtKind>,
    pub note: Option<String>,
}

impl Attempt {
    /// The latest judgement of its work.
    pub fn judgement(&self) -> Option<&Judgement> {
        self.verifications().rev().find_map(|verification| verification.judgement.as_deref())
    }

    /// The doubts about its work that no person has waived.
    pub fn doubts(&self) -> &[Doubt] {
        self.judgement().map_or(&[], |judgement| self.doubts_in(judgement))
    }

    pub fn doubts_in<'j>(&self, judgement: &'j Judgement) -> &'j [Doubt] {
        // A review may follow a person's approval of other doubts, and they have not seen what that finds.
        let covers_all = |waiver: &Waiver| judgement.doubts.iter().all(|doubt| waiver.doubts.contains(&doubt.kind));
        let is_waived = self.waiver.as_ref().is_some_and(|waiver| waiver.work == judgement.work && covers_all(waiver));
        if is_waived { &[] } else { &judgement.doubts }
    }

    /// What its host or its agent said of the finished work, the latest first. A plain command says nothing.
    pub fn own_words(&self) -> Vec<&str> {
        if let Some(receipt) = self.receipt() {
            return receipt.agent.iter().filter_map(|agent| agent.last_message.as_deref()).collect();
        }
        let finished = self.reports.iter().rev().filter(|report| report.outcome == Outcome::Completed);
        finished.map(|report| report.summary.as_str()).collect()
    }

    /// The doubts in spite of which a person took its work.
    pub fn waived_doubts(&self) -> &[Doubt] {
        match self.judgement() {
            Some(judgement) if self.doubts_in(judgement).is_empty() => &judgement.doubts,
            Some(_) | None => &[],
        }
    }

    /// Whether its work is still to be judged when it passes. Applying work by hand only moves it, and approves nothing.
    pub fn is_to_be_judged(&self) -> bool {
        !self.was_accepted() && self.place != Place::Published
    }

    /// Whether a person can take its work as it is. Doubted work that was applied need not be checked first.
    pub fn has_doubts_to_waive(&self) -> bool {
        let has_doubts = self.is_to_be_judged() && !self.doubts().is_empty();
        has_doubts && matches!(self.phase(), Phase::Doubted | Phase::Completed)
    }

    /// Whether it has been published on a condition that its checks have yet to meet in the project.
    pub fn is_provisional(&self) -> bool {
        if self.place != Place::Published || self.was_accepted() {
            return false;
        }
        let last_pass = self.verifications().rfind(|verification| verification.status == Status::Passed);
        last_pass.and_then(|pass| pass.judgement.as_ref()).is_some_and(|judgement| judgement.provisional)
    }
}

impl Run {
    /// The doubts for which the task's work is held back.
    pub fn standing_doubts(&self, task: usize) -> &[Doubt] {
        self.attempt(task).filter(|attempt| attempt.phase() == Phase::Doubted).map_or(&[], Attempt::doubts)
    }

    /// The task's attempts since its work was last published or accepted, the latest first.
    fn attempts_to_be_judged(&self, task: usize) -> impl Iterator<Item = &Attempt> {
        self.tasks[task].attempts.iter().rev().take_while(|attempt| attempt.is_to_be_judged())
    }

    /// The doubts of the task's last judgement, whatever has been done with the work since.
    /// Only a person's approval or a later judgement ends them.
    pub fn open_doubts(&self, task: usize) -> &[Doubt] {
        self.attempts_to_be_judged(task).find(|attempt| attempt.judgement().is_some()).map_or(&[], Attempt::doubts)
    }

    /// Adds the earlier doubts that a new judgement was in no position to clear.
    pub(super) fn keep_unanswered_doubts(&self, task: usize, judgement: &mut Judgement) {
        for doubt in [self.doubts_not_retried(task, judgement), self.doubts_left_in_project(task)].concat() {
            let is_known = judgement.doubts.iter().any(|known| known.kind == doubt.kind);
            if !is_known && !self.task(task).allow.contains(&doubt.kind) {
                judgement.doubts.push(doubt);
            }
        }
    }

    /// What the old files showed of this very work, if they could not be tried this time, as after an amendment.
    fn doubts_not_retried(&self, task: usize, judgement: &Judgement) -> Vec<Doubt> {
        let last = self.attempts_to_be_judged(task).find_map(Attempt::judgement);
        if judgement.proof.is_some() || last.is_none_or(|last| last.work != judgement.work) {
            return Vec::new();
        }
        let needs_old_files = |doubt: &&Doubt| matches!(doubt.kind, DoubtKind::ChangedTests | DoubtKind::LostTests);
        self.open_doubts(task).iter().filter(needs_old_files).cloned().collect()
    }

    /// The doubts about earlier edits in the project. New work starts from those edits, so judging it cannot see them.
    fn doubts_left_in_project(&self, task: usize) -> Vec<Doubt> {
        let mut in_project = HashSet::new();
        let mut judged = HashSet::from([self.attempt(task).map(Attempt::work_id)]);
        let mut doubts = Vec::new();
        for attempt in self.attempts_to_be_judged(task) {
            let work = attempt.work_id();
            if attempt.place.was_edited_in_place() {
                in_project.insert(work);
            }
            // Of the attempts that share a change, only the latest to be judged speaks for it.
            if !in_project.contains(&work) || attempt.judgement().is_none() || !judged.insert(Some(work)) {
                continue;
            }
            for doubt in attempt.doubts().iter().filter(|doubt| doubt.kind != DoubtKind::NoChange) {
                let seen = doubt.message.trim_end_matches(LEFT_BEHIND);
                doubts.push(Doubt { kind: doubt.kind, message: format!("{seen}{LEFT_BEHIND}") });
            }
        }
        doubts
    }

    /// What the worker has said of the work that is to be judged, the latest first.
    pub fn summaries(&self, task: usize) -> impl Iterator<Item = &str> {
        self.attempts_to_be_judged(task).flat_map(Attempt::own_words)
    }

    /// Takes a host's explanation of work that it had handed in already.
    pub fn explain_doubts(&mut self, task: usize, attempt: Uuid, summary: String, now: Time) -> Result<(), Refusal> {
        ensure(self.attempt(task).is_some_and(|current| current.id == attempt), Refusal::WrongAttempt)?;
        if self.summaries(task).next() != Some(summary.as_str()) {
            let report = Report { at: now, outcome: Outcome::Completed, summary, exit_code: None };
            self.attempt_mut(task).reports.push(report);
        }
        Ok(())
    }

    /// The proof of the task's work, while that has a pass.
    pub fn proof(&self, task: usize) -> Option<Proof> {
        let attempt = self.attempt(task).filter(|attempt| attempt.status() == Some(Status::Passed))?;
        attempt.judgement()?.proof
    }

    /// A judgement of this very work under the present plan, which need not be made again.
    pub fn standing_judgement(&self, task: usize, work: Digest) -> Option<&Judgement> {
        let attempt = self.attempt(task)?;
        let is_waived = attempt.waiver.as_ref().is_some_and(|waiver| waiver.work == work);
        let current = attempt.verifications().rev().filter(|it| is_waived || it.edition == self.edition());
        current.filter_map(|verification| verification.judgement.as_deref()).find(|judgement| judgement.work == work)
    }

    /// Doubted work goes back to its worker once. After that it waits for a person.
    pub(super) fn has_answered_doubts(&self, task: usize) -> bool {
        let earlier = self.tasks[task].attempts.iter().rev().skip(1);
        let mut unaccepted = earlier.take_while(|attempt| !attempt.was_accepted());
        unaccepted.any(|attempt| !attempt.doubts().is_empty() && !attempt.lacks_review())
    }

    /// Takes doubted work as it is. Its checks then run once more, on the project as it is by then.
    pub fn waive_doubts(&mut self, task: usize, note: Option<String>, now: Time) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(attempt.has_doubts_to_waive(), Refusal::NoCheckpoint)?;
        let judgement = attempt.judgement().ok_or(Refusal::NoCheckpoint)?;
        let doubts = judgement.doubts.iter().map(|doubt| doubt.kind).collect();
        let waiver = Waiver { at: now, work: judgement.work, doubts, note };
        let attempt = self.attempt_mut(task);
        attempt.waiver = Some(waiver);
        attempt.shelve_verification();
        Ok(())
    }

    /// Notes that provisional work which failed in the project has been taken out again, or else that it could not be.
    pub fn withdraw(&mut self, task: usize, taken_out: bool) -> Result<(), Refusal> {
        ensure(self.attempt(task).is_some_and(Attempt::must_be_withdrawn), Refusal::NothingPrivate)?;
        let attempt = self.attempt_mut(task);
        let remark = if taken_out {
            attempt.place = Place::Private;
            attempt.landed = None;
            "It had passed in a private tree, so the checks may not see that tree. The work has been taken out of the project again."
        } else {
            attempt.place = Place::Applied;
            "It had passed in a private tree. The work is still in the project, because its files have been edited since."
        };
        if let Some(verification) = &mut attempt.verification {
            verification.remark = Some(remark.to_owned());
        }
        Ok(())
    }
}

impl Attempt {
    pub fn must_be_withdrawn(&self) -> bool {
        self.is_provisional() && matches!(self.phase(), Phase::ChecksFailed | Phase::Failed)
    }
}
