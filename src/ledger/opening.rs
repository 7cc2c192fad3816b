//! Opening an attempt: `start`, `retry` and `launch`.

use uuid::Uuid;

use super::refusal::ensure;
use super::{Acceptance, Attempt, Backend, BackendKind, Blob, Outcome, Owner, Phase, Place, Process, Refusal};
use super::{Refund, Run, Situation, Time, Watch};

/// Everything about a new attempt that the ledger cannot know.
#[derive(Clone)]
pub struct Opening {
    pub id: Uuid,
    pub backend: Backend,
    /// The nexus that runs the worker. A host's attempt has none.
    pub owner: Option<Owner>,
    /// As in [`Attempt`].
    pub worker: usize,
    pub retry: bool,
    pub private: bool,
    /// The [work to continue](Run::work_to_continue), if that is still there.
    pub work: Option<Uuid>,
    /// As in [`Attempt`].
    pub unmerged: Blob,
    pub baseline: Blob,
    pub revision: Option<String>,
    /// The watch to open, in a git work tree: a private worker's own, or else the run's if it has none.
    pub watch: Option<Watch>,
}

impl Run {
    /// The rules for a new attempt, in the order that the original applies them.
    pub fn may_open(&self, task: usize, kind: BackendKind, retry: bool, situation: &Situation) -> Result<(), Refusal> {
        self.require_kind(task, kind)?;
        ensure(!self.is_accepted(task), Refusal::AlreadyAccepted)?;
        match self.attempt(task) {
            None => ensure(!retry, Refusal::NotStarted)?,
            Some(last) => {
                ensure(retry, Refusal::AlreadyStarted)?;
                self.require_retryable(task, last)?;
            }
        }
        ensure(self.attempts_left(task) > 0, Refusal::NoAttemptsLeft)?;
        situation.require_dependencies(self, task)?;
        situation.require_slot(self)?;
        situation.require_turn_to_write(self, task)?;
        situation.require_resources(task)?;
        if kind == BackendKind::Process { situation.require_budget() } else { Ok(()) }
    }

    fn require_retryable(&self, task: usize, last: &Attempt) -> Result<(), Refusal> {
        let phase = last.phase();
        if phase == Phase::SentBack {
            // The person who sent it back has asked for the retry.
            return Ok(());
        }
        if phase == Phase::Conflicted && last.backend.kind == BackendKind::Host {
            // Nothing is run again. The host is only given a tree in which to fit its work in.
            return Ok(());
        }
        ensure(phase.has_failed() || phase == Phase::Doubted || phase == Phase::Cancelled, Refusal::NotRetryable)?;
        let vouched_for = last.reconciliations.last().is_some_and(|reconciliation| reconciliation.retry_safe);
        // An agent that was turned away before it used a tool has done nothing that a retry could repeat.
        let agent = last.receipt().and_then(|receipt| receipt.agent.as_ref());
        let did_nothing = last.refund == Some(Refund::TurnedAway) && agent.is_some_and(|it| it.tool_calls == Some(0));
        ensure(self.task(task).idempotent || vouched_for || did_nothing, Refusal::RetryUnsafe)
    }

    /// Whether private work can leave no stray in the project: its worker is confined, or may write anything.
    pub fn has_own_watch(&self, task: usize, kind: BackendKind) -> bool {
        kind == BackendKind::Process || self.task(task).may_write_everything()
    }

    pub fn open(&mut self, task: usize, opening: Opening, situation: &Situation, now: Time) -> Result<(), Refusal> {
        self.may_open(task, opening.backend.kind, opening.retry, situation)?;
        ensure(opening.private || !self.task(task).needs_tree(), Refusal::NeedsTree)?;
        let mut own_watch = None;
        if opening.private && self.has_own_watch(task, opening.backend.kind) {
            own_watch = opening.watch;
        } else {
            self.keep_watch(opening.watch.as_ref());
        }
        let attempt = Attempt {
            id: opening.id,
            backend: opening.backend,
            worker: opening.worker,
            may_go_again: false,
            execution: Outcome::Running,
            started_at: now,
            opened: self.clock,
            landed: None,
            ended_at: None,
            deadline: now.plus(self.task(task).deadline_ms),
            edition: self.edition(),
            revision: opening.revision,
            baseline: opening.baseline,
            result: None,
            place: if opening.private { Place::Private } else { Place::InPlace },
            work: opening.work,
            watch: own_watch,
            process: opening.owner.map(|owner| Process { owner, receipt: None, collected_at: None }),
            reports: Vec::new(),
            cancellation: None,
            reconciliations: Vec::new(),
            verification: None,
            history: Vec::new(),
            rejections: Vec::new(),
            first_accepted_at: None,
            refund: None,
            waiver: None,
            conflict: None,
            collisions: Vec::new(),
            unmerged: opening.unmerged,
            also_used: Vec::new(),
        };
        let record = self.record_mut(task);
        record.withdraw_acceptance(Acceptance::Pending);
        record.attempts.push(attempt);
        Ok(())
    }

    /// The recorded change that a new attempt would add to, because it goes on in the very same files:
    /// in the project after unaccepted work there, or in the tree that the same host has claimed.
    pub fn work_to_continue(&self, task: usize, backend: &Backend, private: bool) -> Option<Uuid> {
        let last = self.attempt(task)?;
        let same_files = if private {
            // After a conflict, the old tree lacks the very changes that the work must fit with.
            !last.place.in_project() && last.backend == *backend && last.conflict.is_none()
        } else {
            last.place == Place::InPlace && !last.was_accepted()
        };
        if same_files { Some(last.work_id()) } else { None }
    }

    /// Who would do the task's next attempt.
    pub fn backend_kind(&self, task: usize) -> BackendKind {
        if self.task(task).execution.is_some() { BackendKind::Process } else { BackendKind::Host }
    }

    fn require_kind(&self, task: usize, kind: BackendKind) -> Result<(), Refusal> {
        match self.backend_kind(task) {
            BackendKind::Process => ensure(kind == BackendKind::Process, Refusal::NeedsLaunch),
            BackendKind::Host => ensure(kind == BackendKind::Host, Refusal::NeedsHost),
        }
    }
}
