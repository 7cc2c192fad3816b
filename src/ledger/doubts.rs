//! Passing is not enough where the worker could edit what judges it. A pass may carry doubts, and has a proof or not.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::refusal::ensure;
use super::{Attempt, Phase, Place, Refusal, Review, Run, Status, Time};
use crate::plan::json::is_default;
use crate::plan::{Digest, DoubtKind};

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

    /// Whether its work is still to be judged when it passes. What a person has taken over is theirs.
    pub fn is_to_be_judged(&self) -> bool {
        !self.is_taken_over()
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
        earlier.take_while(|attempt| !attempt.was_accepted()).any(|attempt| !attempt.doubts().is_empty())
    }

    /// Takes doubted work as it is. Its checks then run once more, on the project as it is by then.
    pub fn waive_doubts(&mut self, task: usize, note: Option<String>, now: Time) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(attempt.phase() == Phase::Doubted, Refusal::NoCheckpoint)?;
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
