//! The last word on work: accepting it, approving it, or sending it back.

use super::refusal::ensure;
use super::{Acceptance, Approval, Note, Refusal, Run, Situation, Time, Verification};
use crate::plan::Policy;

impl Run {
    /// The pass that acceptance or approval would rest on.
    fn current_pass(&self, task: usize, situation: &Situation) -> Result<&Verification, Refusal> {
        let pass = self.attempt(task).and_then(super::Attempt::evidence).ok_or(Refusal::NoPass)?;
        situation.stale(task).map_or(Ok(pass), |stale| Err(Refusal::Stale(stale.clone())))
    }

    /// Whether a person approved exactly the work that was last verified.
    pub fn is_approved(&self, task: usize) -> bool {
        let (Some(attempt), Some(pass)) = (self.attempt(task), self.verification(task)) else { return false };
        let wanted = (Policy::RequireApproval, attempt.id, pass.fingerprint);
        self.tasks[task].approvals.iter().any(|given| (given.policy, given.attempt_id, given.fingerprint) == wanted)
    }

    pub fn may_accept(&self, task: usize, situation: &Situation) -> Result<(), Refusal> {
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        self.current_pass(task, situation)?;
        self.require_checkpoint(task, situation)
    }

    fn require_checkpoint(&self, task: usize, situation: &Situation) -> Result<(), Refusal> {
        self.require_trial(task, situation)?;
        match &self.task(task).checkpoint {
            Some(checkpoint) if self.task(task).needs_approval() && !self.is_approved(task) => {
                Err(Refusal::Unapproved(checkpoint.name.clone()))
            }
            _ => Ok(()),
        }
    }

    /// A checkpoint added now, or a trial that failed now, holds for work that was accepted without it.
    pub(super) fn reopen_checkpoints(&mut self) {
        let situation = Situation::as_recorded(self, &[]);
        for task in 0..self.tasks.len() {
            if self.is_accepted(task) && self.require_checkpoint(task, &situation).is_err() {
                self.record_mut(task).withdraw(Acceptance::Pending);
            }
        }
    }

    pub fn accept(&mut self, task: usize, situation: &Situation, now: Time) -> Result<(), Refusal> {
        self.may_accept(task, situation)?;
        if !self.task(task).needs_approval() {
            self.pass_checkpoint(task, None, now);
        }
        // Only the first acceptance delivers: bytes that came later are not this task's work.
        if self.tasks[task].open_in_place {
            self.deliver(task, now);
        }
        self.attempt_mut(task).once_accepted = true;
        let record = self.record_mut(task);
        record.acceptance = Acceptance::Accepted;
        record.accepted_at = Some(now);
        record.open_in_place = false;
        Ok(())
    }

    pub fn approve(
        &mut self,
        task: usize,
        note: Option<String>,
        situation: &Situation,
        now: Time,
    ) -> Result<(), Refusal> {
        ensure(self.task(task).needs_approval(), Refusal::NoCheckpoint)?;
        self.current_pass(task, situation)?;
        self.require_trial(task, situation)?;
        if !self.is_approved(task) {
            self.pass_checkpoint(task, note, now);
        }
        Ok(())
    }

    fn pass_checkpoint(&mut self, task: usize, note: Option<String>, now: Time) {
        let (Some(checkpoint), Some(attempt)) = (&self.task(task).checkpoint, self.attempt(task)) else { return };
        let Some(pass) = &attempt.verification else { return };
        let approval = Approval {
            at: now,
            policy: checkpoint.policy,
            attempt_id: attempt.id,
            fingerprint: pass.fingerprint,
            note,
        };
        self.record_mut(task).approvals.push(approval);
    }

    /// Sends work back for another attempt. It is also the way on for a task that has none left.
    pub fn reject(&mut self, task: usize, note: String, now: Time) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        let spent = self.attempts_left(task) == 0;
        let was_good = attempt.is_complete() && attempt.passed_before();
        ensure(
            !attempt.is_active() && (was_good || (spent && !attempt.awaits_verification())),
            Refusal::NotRejectable,
        )?;
        self.attempt_mut(task).rejections.push(Note { at: now, text: note });
        let planned = self.task(task).max_attempts;
        let record = self.record_mut(task);
        record.withdraw(Acceptance::Rejected);
        if spent {
            record.granted = record.attempts_spent() + 1 - planned;
        }
        Ok(())
    }
}
