//! Opening an attempt: `start`, `retry` and `launch`.

use uuid::Uuid;

use super::refusal::ensure;
use super::{Acceptance, Attempt, Backend, BackendKind, Blob, Outcome, Owner, Place, Process, Refusal};
use super::{Run, Situation, Time};

/// Everything about a new attempt that the ledger cannot know.
#[derive(Clone)]
pub struct Opening {
    pub id: Uuid,
    pub backend: Backend,
    /// Present for a process attempt.
    pub owner: Option<Owner>,
    pub retry: bool,
    pub private: bool,
    pub baseline: Blob,
    pub revision: Option<String>,
}

impl Run {
    /// The rules for a new attempt, in the order that the original applies them.
    pub fn may_open(&self, task: usize, kind: BackendKind, retry: bool, situation: &Situation) -> Result<(), Refusal> {
        self.require_kind(task, kind)?;
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        match (self.attempt(task), retry) {
            (None, false) => {}
            (None, true) => return Err(Refusal::NotStarted),
            (Some(_), false) => return Err(Refusal::AlreadyStarted),
            (Some(last), true) => {
                let rejected = !last.rejections.is_empty();
                let over = last.has_failed() || last.execution == Outcome::Cancelled || rejected;
                ensure(over && !last.is_active(), Refusal::NotRetryable)?;
                let vouched = rejected || last.reconciliations.last().is_some_and(|r| r.retry_safe);
                ensure(self.task(task).idempotent || vouched, Refusal::RetryUnsafe)?;
            }
        }
        ensure(self.attempts_left(task) > 0, Refusal::NoAttemptsLeft)?;
        situation.require_dependencies(self, task)?;
        situation.require_slot(self)?;
        situation.require_turn(self, task)?;
        situation.require_resources(task)
    }

    pub fn open(&mut self, task: usize, opening: Opening, situation: &Situation, now: Time) -> Result<(), Refusal> {
        self.may_open(task, opening.backend.kind, opening.retry, situation)?;
        let attempt = Attempt {
            id: opening.id,
            backend: opening.backend,
            execution: Outcome::Running,
            started_at: now,
            ended_at: None,
            deadline: now.plus(self.task(task).deadline_ms),
            edition: self.edition(),
            revision: opening.revision,
            baseline: opening.baseline,
            result: None,
            place: if opening.private { Place::Private } else { Place::InPlace },
            process: opening.owner.map(|owner| Process { owner, receipt: None, collected_at: None }),
            reports: Vec::new(),
            cancellation: None,
            reconciliations: Vec::new(),
            verification: None,
            history: Vec::new(),
            rounds: 0,
            rejections: Vec::new(),
            once_accepted: false,
            refunded: false,
            parked: false,
        };
        let record = self.record_mut(task);
        record.withdraw(Acceptance::Pending);
        record.open_in_place |= !opening.private;
        record.attempts.push(attempt);
        Ok(())
    }

    pub fn backend_kind(&self, task: usize) -> BackendKind {
        if self.task(task).execution.is_some() { BackendKind::Process } else { BackendKind::Host }
    }

    fn require_kind(&self, task: usize, kind: BackendKind) -> Result<(), Refusal> {
        match (self.backend_kind(task), kind) {
            (BackendKind::Process, BackendKind::Host) => Err(Refusal::NeedsLaunch),
            (BackendKind::Host, BackendKind::Process) => Err(Refusal::NeedsHost),
            _ => Ok(()),
        }
    }
}
