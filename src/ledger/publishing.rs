//! How work done in a private view reaches the project.

use super::refusal::ensure;
use super::{Acceptance, Liveness, Outcome, Place, Reconciliation, Refusal, Run, Situation, Time, Witness};

impl Run {
    /// Notes how publishing ended: with no conflicts, the work is in the project.
    pub fn finish_publishing(&mut self, task: usize, conflicts: Vec<String>, now: Time) -> Result<(), Refusal> {
        ensure(self.attempt(task).is_some_and(|attempt| attempt.place == Place::Publishing), Refusal::NothingPrivate)?;
        if conflicts.is_empty() {
            self.attempt_mut(task).place = Place::Published;
            self.deliver(task, now);
        } else {
            self.attempt_mut(task).place = Place::Conflict(conflicts);
        }
        Ok(())
    }

    /// Whether a person may put the current attempt's private work into the project.
    pub fn may_apply(&self, task: usize, liveness: Liveness, situation: &Situation) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(!attempt.place.in_project(), Refusal::NothingPrivate)?;
        ensure(liveness != Liveness::Alive && attempt.place != Place::Publishing, Refusal::Alive)?;
        ensure(!attempt.is_active() || attempt.proved_stopped(liveness), Refusal::NotProvedStopped)?;
        situation.require_turn(self, task)
    }

    /// Notes that a person did. It is now complete work in place, waiting to be verified.
    pub fn apply(&mut self, task: usize, liveness: Liveness, situation: &Situation, now: Time) -> Result<(), Refusal> {
        self.may_apply(task, liveness, situation)?;
        let (outcome, summary) = (Outcome::Completed, "The private work was applied to the project.".into());
        let attempt = self.attempt_mut(task);
        attempt.reconciled(
            Reconciliation { at: now, outcome, summary, retry_safe: false, witness: Witness::Operator },
            None,
        );
        attempt.shelve_verification();
        attempt.place = Place::Applied;
        let record = self.record_mut(task);
        record.withdraw(Acceptance::Pending);
        record.open_in_place = true;
        Ok(())
    }
}
