//! All that keeps a task from being accepted. [`Run::next_step`] names only the first thing in the way.

use super::{Hold, Phase, Refusal, Run, Situation, Strays, Tally, Verdict};
use crate::plan::Policy;

/// Something other than a dependency that must be dealt with sooner or later.
pub enum Blocker {
    ChangedResources(Vec<String>),
    Held(Hold),
    NoSlot,
    NoAttemptsLeft,
    Strays(Strays),
    /// Its checkpoint needs a person's approval.
    Approval,
    /// Its checkpoint needs human acceptance to pass.
    Trial(Tally),
}

impl Run {
    /// The dependencies that are not accepted, or are stale.
    pub fn unmet_dependencies(&self, task: usize, situation: &Situation) -> Vec<usize> {
        let is_unmet = |other: &usize| !self.is_accepted(*other) || situation.stale(*other).is_some();
        self.plan.graph().dependencies(task).iter().copied().filter(is_unmet).collect()
    }

    pub fn blockers(&self, task: usize, situation: &Situation) -> Vec<Blocker> {
        let mut blockers = Vec::new();
        if self.is_undone(task) || self.verdict(task, situation) == Verdict::Passed {
            return blockers;
        }
        let changed = situation.changed_resources(task);
        if !changed.is_empty() {
            blockers.push(Blocker::ChangedResources(changed.to_vec()));
        }
        let needs_attempt = |phase: Phase| phase.has_failed() || matches!(phase, Phase::SentBack | Phase::Cancelled);
        if self.phase(task).is_none_or(needs_attempt) {
            if self.attempts_left(task) == 0 {
                blockers.push(Blocker::NoAttemptsLeft);
            }
            if let Err(Refusal::Held(hold)) = situation.require_turn_to_write(self, task) {
                blockers.push(Blocker::Held(hold));
            }
            if situation.require_slot(self).is_err() {
                blockers.push(Blocker::NoSlot);
            }
        } else if let Some(strays) = situation.strays_against(self, task) {
            blockers.push(Blocker::Strays(strays));
        }
        if self.is_accepted(task) {
            return blockers;
        }
        if let Err(Refusal::Untried(tally)) = self.require_trial(task, situation) {
            blockers.push(Blocker::Trial(tally));
        }
        let checkpoint = self.task(task).checkpoint.as_ref();
        if checkpoint.is_some_and(|it| it.policy == Policy::RequireApproval) && !self.is_approved(task) {
            blockers.push(Blocker::Approval);
        }
        blockers
    }
}
