//! How private work reaches the project.

use super::refusal::ensure;
use super::{
    Acceptance, Attempt, Liveness, Outcome, Phase, Place, Reconciliation, Refusal, Run, Situation, Time, Witness,
};

/// How the writing of passed work into the project ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Publication {
    Published,
    /// Someone else has changed these files since the work began.
    Conflict(Vec<String>),
    /// Writing failed with this error, as on a full disk.
    WriteFailed(String),
}

impl Attempt {
    /// Why finished work is not in the project, if merging or publishing it did not succeed.
    pub fn why_unpublished(&self) -> Option<Refusal> {
        if let Some(conflict) = &self.conflict
            && !conflict.paths.is_empty()
        {
            return Some(Refusal::Conflict(conflict.paths.clone()));
        }
        match &self.place {
            Place::Conflict(paths) => Some(Refusal::Conflict(paths.clone())),
            Place::WriteFailed(error) => Some(Refusal::WriteFailed(error.clone())),
            Place::InPlace | Place::Private | Place::Publishing | Place::Published | Place::Applied => None,
        }
    }
}

impl Run {
    pub fn finish_publishing(&mut self, task: usize, publication: Publication) -> Result<(), Refusal> {
        ensure(self.phase(task) == Some(Phase::Publishing), Refusal::NothingPrivate)?;
        match publication {
            Publication::Published => {
                let tick = self.clock;
                let attempt = self.attempt_mut(task);
                attempt.place = Place::Published;
                attempt.landed = Some(tick);
                self.note_verified_files(task);
                if self.attempt(task).is_some_and(Attempt::is_provisional) {
                    // The next verification is in the project, and only that one counts as evidence.
                    self.attempt_mut(task).shelve_verification();
                }
            }
            Publication::Conflict(paths) => self.attempt_mut(task).place = Place::Conflict(paths),
            Publication::WriteFailed(error) => self.attempt_mut(task).place = Place::WriteFailed(error),
        }
        Ok(())
    }

    /// Whether a person may put the current attempt's private work into the project.
    pub fn may_apply(&self, task: usize, liveness: Liveness, situation: &Situation) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        let phase = attempt.phase();
        ensure(!attempt.place.in_project(), Refusal::NothingPrivate)?;
        ensure(liveness != Liveness::Alive && phase != Phase::Publishing, Refusal::Alive)?;
        ensure(!phase.is_active() || attempt.proved_stopped(liveness), Refusal::NotProvedStopped)?;
        situation.require_turn_to_write(self, task)
    }

    /// Notes that a person has done so. It is now complete work in place, waiting to be verified.
    pub fn apply(&mut self, task: usize, liveness: Liveness, situation: &Situation, now: Time) -> Result<(), Refusal> {
        self.may_apply(task, liveness, situation)?;
        let reconciliation = Reconciliation {
            at: now,
            outcome: Outcome::Completed,
            summary: "The private work was applied to the project.".into(),
            retry_safe: false,
            witness: Witness::Operator,
        };
        let tick = self.clock;
        let attempt = self.attempt_mut(task);
        attempt.forget_conflict();
        attempt.landed = Some(tick);
        attempt.reconcile(reconciliation, None);
        attempt.shelve_verification();
        attempt.place = Place::Applied;
        self.record_mut(task).withdraw_acceptance(Acceptance::Pending);
        Ok(())
    }
}
