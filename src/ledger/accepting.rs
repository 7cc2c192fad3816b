//! The last word on work: accepting it, approving it, or sending it back.

use super::refusal::ensure;
use super::{Acceptance, Approval, Attempt, Note, Phase, Refusal, Run, Situation, Time};
use crate::plan::Policy;

impl Run {
    /// Acceptance and approval both rest on a pass that still holds.
    fn require_current_pass(&self, task: usize, situation: &Situation) -> Result<(), Refusal> {
        ensure(self.attempt(task).and_then(Attempt::evidence).is_some(), Refusal::NoPass)?;
        match situation.stale(task) {
            Some(stale) => Err(Refusal::Stale(stale.clone())),
            None => Ok(()),
        }
    }

    /// Whether a person approved exactly the work that was last verified.
    pub fn is_approved(&self, task: usize) -> bool {
        let Some(attempt) = self.attempt(task) else { return false };
        let Some(pass) = &attempt.verification else { return false };
        self.tasks[task].approvals.iter().any(|approval| {
            approval.policy == Policy::RequireApproval
                && approval.attempt_id == attempt.id
                && approval.fingerprint == pass.full_fingerprint()
        })
    }

    pub fn may_accept(&self, task: usize, situation: &Situation) -> Result<(), Refusal> {
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        self.require_current_pass(task, situation)?;
        self.require_checkpoint(task, situation)
    }

    fn require_checkpoint(&self, task: usize, situation: &Situation) -> Result<(), Refusal> {
        self.require_trial(task, situation)?;
        let Some(checkpoint) = &self.task(task).checkpoint else { return Ok(()) };
        if self.task(task).needs_approval() && !self.is_approved(task) {
            return Err(Refusal::Unapproved(checkpoint.name.clone()));
        }
        Ok(())
    }

    /// A checkpoint added now, or a trial that failed now, holds for work that was accepted without it.
    pub(super) fn reopen_checkpoints(&mut self) {
        let situation = Situation::as_recorded(self, &[]);
        for task in 0..self.tasks.len() {
            if self.is_accepted(task) && self.require_checkpoint(task, &situation).is_err() {
                self.record_mut(task).withdraw_acceptance(Acceptance::Pending);
            }
        }
    }

    pub fn accept(&mut self, task: usize, situation: &Situation, now: Time) -> Result<(), Refusal> {
        self.may_accept(task, situation)?;
        if !self.task(task).needs_approval() {
            self.pass_checkpoint(task, None, now);
        }
        // Bytes that come after the first acceptance are not this task's work.
        if self.tasks[task].has_unaccepted_work_in_place() {
            self.note_verified_files(task);
        }
        self.attempt_mut(task).first_accepted_at.get_or_insert(now);
        let record = self.record_mut(task);
        record.acceptance = Acceptance::Accepted;
        record.accepted_at = Some(now);
        self.end_watch_if_clear(task, situation.strays());
        Ok(())
    }

    pub fn approve(
        &mut self,
        task: usize,
        note: Option<String>,
        situation: &Situation,
        now: Time,
    ) -> Result<(), Refusal> {
        ensure(self.open_doubts(task).is_empty(), Refusal::NotHandedInAgain)?;
        ensure(self.task(task).needs_approval(), Refusal::NoCheckpoint)?;
        self.require_current_pass(task, situation)?;
        self.require_trial(task, situation)?;
        if !self.is_approved(task) {
            self.pass_checkpoint(task, note, now);
        }
        Ok(())
    }

    fn pass_checkpoint(&mut self, task: usize, note: Option<String>, now: Time) {
        let Some(checkpoint) = &self.task(task).checkpoint else { return };
        let Some(attempt) = self.attempt(task) else { return };
        let Some(pass) = &attempt.verification else { return };
        let approval = Approval {
            at: now,
            policy: checkpoint.policy,
            attempt_id: attempt.id,
            fingerprint: pass.full_fingerprint(),
            note,
        };
        self.record_mut(task).approvals.push(approval);
    }

    /// Sends work back for another attempt. It is also the way on for a task that has none left.
    pub fn reject(&mut self, task: usize, note: String, now: Time) -> Result<(), Refusal> {
        let was_undone = self.is_undone(task);
        if was_undone {
            self.take_up_again(task);
        }
        if was_undone && self.attempt(task).is_none() {
            return Ok(());
        }
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        let phase = attempt.phase();
        let none_left = self.attempts_left(task) == 0;
        let has_passed = phase.is_complete() && attempt.passed_before();
        let is_taken_over = attempt.is_taken_over() && phase != Phase::SentBack;
        let is_stuck = (none_left && !phase.awaits_checks())
            || !attempt.needed_paths().is_empty()
            || matches!(phase, Phase::Conflicted | Phase::Doubted);
        ensure(!phase.is_active() && (was_undone || has_passed || is_taken_over || is_stuck), Refusal::NotRejectable)?;

        self.attempt_mut(task).rejections.push(Note { at: now, text: note });
        self.record_mut(task).withdraw_acceptance(Acceptance::Rejected);
        self.grant_attempt_if_none_left(task);
        Ok(())
    }
}
