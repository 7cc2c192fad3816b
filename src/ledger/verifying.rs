//! Beginning and ending a verification.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::refusal::ensure;
use super::{Acceptance, Attempt, Basis, Blob, CheckReceipt, Liveness, Owner, Place, Refusal, Run, Situation};
use super::{Status, Time, Verification, named};
use crate::plan::RelPath;

/// The work as it was found just before its checks.
#[derive(Clone)]
pub struct VerificationStart {
    pub id: Uuid,
    pub owner: Owner,
    pub revision: Option<String>,
    pub environment: Blob,
    pub scope: Blob,
    pub shared: BTreeMap<RelPath, Blob>,
    pub missing_artifacts: Vec<RelPath>,
    pub unreadable: Vec<String>,
    /// Looked for only if the task [`minds_strays`](Run::minds_strays).
    pub strays: Vec<String>,
    pub new_files: Blob,
}

impl VerificationStart {
    pub fn require_sound(&self) -> Result<(), Refusal> {
        ensure(self.unreadable.is_empty(), Refusal::Unreadable(self.unreadable.clone()))?;
        ensure(self.missing_artifacts.is_empty(), Refusal::MissingArtifacts(self.missing_artifacts.clone()))?;
        ensure(self.strays.is_empty(), Refusal::Strays(self.strays.clone()))
    }
}

/// What the checks did.
#[derive(Clone, Default)]
pub struct Findings {
    pub checks: Vec<CheckReceipt>,
    /// Scope files and resources that are not as they were before the checks.
    pub changed: Vec<String>,
    /// Other tasks were changing the tree meanwhile.
    pub disturbed: bool,
}

impl Attempt {
    pub fn passed_before(&self) -> bool {
        self.verifications().any(|verification| verification.status == Status::Passed)
    }
}

impl Run {
    /// Whether the checks may run now, and if so whether that counts against `maxAttempts`.
    pub fn may_verify(&self, task: usize, liveness: Liveness, situation: &Situation) -> Result<bool, Refusal> {
        let attempt = self.attempt(task).filter(|attempt| attempt.is_complete()).ok_or(Refusal::NotVerifiable)?;
        let free = attempt.passed_before() || attempt.place == Place::Applied || self.amended_since_verified(task);
        let mut rounds = attempt.rounds;
        match &attempt.verification {
            None => {}
            Some(last) => match last.status {
                Status::Running if liveness == Liveness::Stopped => rounds -= u32::from(last.counted),
                Status::Running | Status::Ambiguous => return Err(Refusal::NotVerifiable),
                Status::Passed if situation.stale(task).is_some() || matches!(attempt.place, Place::Conflict(_)) => {}
                Status::Passed if self.is_accepted(task) => return Err(Refusal::NotVerifiable),
                Status::Passed => return Err(Refusal::AlreadyPassed),
                Status::Failed => ensure(free || last.disturbed, Refusal::AlreadyFailed)?,
            },
        }
        ensure(free || rounds < self.task(task).max_attempts, Refusal::NoRoundsLeft)?;
        situation.require_resources(task)?;
        situation.require_dependencies(self, task)?;
        situation.require_calm(self, task)?;
        Ok(!free)
    }

    pub fn amended_since_verified(&self, task: usize) -> bool {
        let last = self.attempt(task).and_then(|attempt| attempt.verifications().next_back());
        last.is_some_and(|last| {
            last.edition < self.edition()
                && (last.basis.contract, last.basis.upstream) != (self.task(task).contract(), self.upstream(task))
        })
    }

    /// Strays stand in the way only of work in place that has never been accepted.
    pub fn minds_strays(&self, task: usize) -> bool {
        self.tasks[task].open_in_place
    }

    pub fn begin_verification(
        &mut self,
        task: usize,
        found: VerificationStart,
        liveness: Liveness,
        situation: &Situation,
        now: Time,
    ) -> Result<(), Refusal> {
        let counted = self.may_verify(task, liveness, situation)?;
        found.require_sound()?;
        let (contract, upstream) = (self.task(task).contract(), self.upstream(task));
        let basis = Basis { contract, scope: found.scope, upstream, shared: found.shared, original: false };
        let edition = self.edition();
        self.record_mut(task).withdraw(Acceptance::Pending);
        let attempt = self.attempt_mut(task);
        attempt.abandon_verification(now);
        attempt.rounds += u32::from(counted);
        if let Place::Conflict(_) = attempt.place {
            attempt.place = Place::Private;
        }
        attempt.verification = Some(Verification {
            id: found.id,
            status: Status::Running,
            started_at: now,
            ended_at: None,
            owner: found.owner,
            edition,
            revision: found.revision,
            environment: found.environment,
            fingerprint: basis.fingerprint(),
            basis,
            checks: Vec::new(),
            problem: None,
            cause: situation.stale(task).map(|stale| match stale.root() {
                super::Stale::Reverified(Some(cause)) => cause.clone(),
                _ => stale.to_string(),
            }),
            new_files: found.new_files,
            isolated: !attempt.place.in_project(),
            counted,
            disturbed: false,
        });
        Ok(())
    }

    /// `planned` is how many checks the task had when the verification began.
    pub fn end_verification(
        &mut self,
        task: usize,
        id: Uuid,
        planned: usize,
        findings: Findings,
        now: Time,
    ) -> Result<(), Refusal> {
        let running = self.verification(task).is_some_and(|v| v.id == id && v.status == Status::Running);
        ensure(running, Refusal::WrongAttempt)?;
        let attempt = self.attempt_mut(task);
        let endings = || findings.checks.iter().map(|check| &check.ending);
        let (status, problem) = if attempt.cancelling() {
            (Status::Ambiguous, Some("The attempt was cancelled while its checks ran.".to_owned()))
        } else if endings().any(|ending| ending.stop.is_some()) {
            (Status::Ambiguous, None)
        } else if !findings.changed.is_empty() {
            (Status::Failed, Some(format!("Changed while the checks ran: {}", named(&findings.changed))))
        } else if findings.checks.len() == planned && endings().all(super::Ending::succeeded) {
            (Status::Passed, None)
        } else {
            (Status::Failed, None)
        };
        let first_disturbance = !attempt.history.iter().any(|earlier| earlier.disturbed);
        let disturbed = status == Status::Failed && findings.disturbed && first_disturbance;
        let blameless = disturbed || endings().any(super::Ending::blameless);
        if let Some(verification) = &mut attempt.verification {
            attempt.rounds -= u32::from(blameless && std::mem::take(&mut verification.counted));
            verification.status = status;
            verification.problem = problem;
            verification.disturbed = disturbed;
            verification.ended_at = Some(now);
            verification.checks = findings.checks;
        }
        if status != Status::Passed {
            self.record_mut(task).withdraw(Acceptance::Rejected);
        } else if attempt.place == Place::Private {
            attempt.place = Place::Publishing;
        }
        Ok(())
    }
}
