//! Beginning and ending a verification.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::refusal::ensure;
use super::{Acceptance, Attempt, Basis, Blob, CheckReceipt, Liveness, Owner, Phase, Place, Refusal, Run, Situation};
use super::{Conflict, Judgement};
use super::{Outcome, Stale, Status, Strays, Time, Verification, named};
use crate::plan::{CheckId, RelPath};

/// The work as it was found just before its checks.
#[derive(Clone)]
pub struct VerificationStart {
    pub id: Uuid,
    pub owner: Owner,
    pub revision: Option<String>,
    pub environment: Blob,
    pub scope: Blob,
    pub shared: BTreeMap<RelPath, Blob>,
    pub changed: Option<Blob>,
    pub missing_artifacts: Vec<RelPath>,
    pub unreadable: Vec<String>,
    /// Every one of those was unreadable before the task's first attempt, too.
    pub unreadable_before: bool,
    /// `None` if they were not looked for, which will do only unless the task [`minds_strays`](Run::minds_strays).
    pub strays: Option<Strays>,
    pub stray_policy: StrayPolicy,
    /// A pass is going to be given a [`Judgement`].
    pub judges: bool,
    pub new_files: Blob,
    /// These three are as in [`Verification`].
    pub isolated: bool,
    pub set_aside: Blob,
    pub left_out: Blob,
}

/// What becomes of the strays that stand when a verification begins.
#[derive(Clone, Copy, PartialEq)]
pub enum StrayPolicy {
    Refuse,
    /// A person allows them as they are.
    Allow,
    /// The checks run in a tree that has the files as they were before.
    SetAside,
}

/// What makes the difference between checks that fail and checks that pass.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Strays(Strays),
    /// Edits of the task's own, outside its paths.
    EditsLeftOut(Vec<RelPath>),
    /// The work of other tasks, which reached the project after this work began.
    LaterWork(Conflict),
}

/// What the checks did.
#[derive(Clone, Default)]
pub struct Findings {
    pub checks: Vec<CheckReceipt>,
    /// Scope files and resources that are not as they were before the checks.
    pub changed: Vec<String>,
    /// The error that kept the checks from being run, or the files from being compared afterwards.
    pub error: Option<String>,
    pub cause: Option<Cause>,
    pub judgement: Option<Judgement>,
    /// As in [`Verification`].
    pub remark: Option<String>,
    /// Other tasks were using the project meanwhile, and the command will repeat a failure.
    pub disturbed: bool,
    /// Other checks were running meanwhile, and the command will repeat a failure.
    pub overlapped: bool,
    /// Why the project will never be as the checks saw it, so that their result says nothing.
    pub overtaken: Option<String>,
    /// What was used by reviewers whose review is not in the judgement.
    pub also_used: Vec<super::Spent>,
}

impl Findings {
    pub fn was_cut_short(&self) -> bool {
        self.checks.iter().any(|check| check.ending.stop.is_some())
    }

    /// Whether the checks were ended for a reason that has nothing to do with the files.
    pub fn was_stopped_by_nexus(&self) -> bool {
        self.checks.iter().any(|check| check.ending.was_stopped_by_nexus())
    }

    pub fn is_pass(&self) -> bool {
        !self.checks.is_empty() && self.checks.iter().all(|check| check.ending.succeeded()) && self.has_nothing_amiss()
    }

    fn has_nothing_amiss(&self) -> bool {
        self.error.is_none() && self.changed.is_empty() && self.overtaken.is_none()
    }

    /// Whether a check ran to its end and failed, with nothing else amiss.
    pub fn is_plain_failure(&self) -> bool {
        let a_check_failed = self.checks.iter().any(|check| !check.ending.succeeded());
        a_check_failed && !self.was_cut_short() && self.has_nothing_amiss()
    }
}

impl Run {
    pub fn may_verify(&self, task: usize, liveness: Liveness, situation: &Situation) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotVerifiable)?;
        let free = self.is_verified_for_free(task, attempt);
        match attempt.phase() {
            Phase::Completed | Phase::AwaitingRepeat | Phase::Unpublished => {}
            // A person may have undone the other change.
            Phase::Conflicted => {}
            // Its host may have mended it.
            Phase::Doubted => {}
            // A verifier that was killed is simply replaced.
            Phase::Checking => ensure(liveness == Liveness::Stopped, Refusal::NotVerifiable)?,
            Phase::ChecksFailed => ensure(free, Refusal::AlreadyFailed)?,
            Phase::Failed | Phase::Cancelled if attempt.is_taken_over() => {}
            Phase::Passed if situation.stale(task).is_some() => {}
            Phase::Passed if self.is_accepted(task) => return Err(Refusal::NotVerifiable),
            Phase::Passed | Phase::Publishing => return Err(Refusal::AlreadyPassed),
            Phase::Working
            | Phase::Exited
            | Phase::Blocked
            | Phase::Parked
            | Phase::Unclear
            | Phase::Cancelling
            | Phase::ChecksCutShort
            | Phase::SentBack
            | Phase::Failed
            | Phase::Cancelled => return Err(Refusal::NotVerifiable),
        }
        let rounds = attempt.verifications().filter(|it| it.counted && it.status != Status::Running).count();
        ensure(free || rounds < self.task(task).max_attempts as usize, Refusal::NoRoundsLeft)?;
        situation.require_resources(task)?;
        situation.require_dependencies(self, task)?;
        situation.require_turn_to_check(self, task)
    }

    /// Once work has passed, or a person has changed it or its checks, verifying it no longer counts as a try.
    fn is_verified_for_free(&self, task: usize, attempt: &Attempt) -> bool {
        attempt.passed_before()
            || attempt.phase() == Phase::Doubted
            || attempt.place == Place::Applied
            || self.amended_since_verified(task)
    }

    pub fn amended_since_verified(&self, task: usize) -> bool {
        let Some(last) = self.attempt(task).and_then(|attempt| attempt.verifications().next_back()) else {
            return false;
        };
        if last.edition == self.edition() {
            return false;
        }
        last.basis.contract != self.task(task).contract() || last.basis.upstream != self.upstream(task)
    }

    /// Whether the task has work that has never been accepted, in the project or in private.
    /// Strays matter only to that: accepted work has been judged without them once.
    pub fn has_unjudged_work(&self, task: usize) -> bool {
        let is_private = self.attempt(task).is_some_and(|attempt| !attempt.place.in_project());
        is_private || self.tasks[task].has_unaccepted_work_in_place()
    }

    pub fn minds_strays(&self, task: usize) -> bool {
        self.watch.is_some() && self.has_unjudged_work(task)
    }

    /// Only private work that is finished can be judged again with a wider scope.
    pub fn may_widen(&self, task: usize) -> Result<(), Refusal> {
        let attempt = self.attempt(task).ok_or(Refusal::NotStarted)?;
        ensure(!attempt.place.in_project(), Refusal::NothingPrivate)?;
        let phase = attempt.phase();
        ensure(phase.is_complete() && !phase.is_active(), Refusal::NotVerifiable)
    }

    /// Whether the files, as they were found, can be judged at all.
    pub fn require_sound(&self, task: usize, start: &VerificationStart) -> Result<(), Refusal> {
        if !start.unreadable.is_empty() {
            return Err(Refusal::Unreadable { paths: start.unreadable.clone(), before: start.unreadable_before });
        }
        ensure(start.missing_artifacts.is_empty(), Refusal::MissingArtifacts(start.missing_artifacts.clone()))?;
        match self.strays_in_the_way(task, start)? {
            Some(strays) if start.stray_policy == StrayPolicy::Refuse => Err(Refusal::Strays(strays)),
            _ => Ok(()),
        }
    }

    fn strays_in_the_way(&self, task: usize, start: &VerificationStart) -> Result<Option<Strays>, Refusal> {
        match &start.strays {
            Some(found) if self.has_unjudged_work(task) => Ok(found.against(self.task(task), self)),
            None if self.minds_strays(task) => Err(Refusal::Stale(Stale::Unobserved)),
            Some(_) | None => Ok(None),
        }
    }

    pub fn begin_verification(
        &mut self,
        task: usize,
        start: VerificationStart,
        liveness: Liveness,
        situation: &Situation,
        now: Time,
    ) -> Result<(), Refusal> {
        self.may_verify(task, liveness, situation)?;
        self.require_sound(task, &start)?;
        if start.stray_policy == StrayPolicy::Allow
            && let Some(strays) = self.strays_in_the_way(task, &start)?
        {
            self.allow_strays(strays, now);
        }

        let attempt = self.attempt(task).ok_or(Refusal::NotVerifiable)?;
        // A pass that nobody judges must not wipe out the doubts of the last.
        ensure(start.judges || self.open_doubts(task).is_empty(), Refusal::Doubted)?;
        let basis = Basis {
            contract: self.task(task).contract(),
            scope: start.scope,
            upstream: self.upstream(task),
            shared: start.shared,
            changed: start.changed,
            original: false,
        };
        let verification = Verification {
            id: start.id,
            status: Status::Running,
            started_at: now,
            ended_at: None,
            tick: self.clock,
            owner: start.owner,
            edition: self.edition(),
            revision: start.revision,
            environment: start.environment,
            fingerprint: basis.fingerprint(),
            basis,
            checks: Vec::new(),
            problem: None,
            judgement: None,
            remark: None,
            cause: situation.stale(task).map(Stale::first_cause),
            new_files: start.new_files,
            set_aside: start.set_aside,
            left_out: start.left_out,
            needed: Vec::new(),
            isolated: start.isolated,
            counted: !self.is_verified_for_free(task, attempt),
            disturbed: false,
            overlapped: false,
        };

        let record = self.record_mut(task);
        record.withdraw_acceptance(Acceptance::Pending);
        record.gate_finding = None;
        let attempt = self.attempt_mut(task);
        attempt.abandon_verification(now);
        attempt.forget_conflict();
        attempt.verification = Some(verification);
        // Work that a person has taken over is judged as it stands, however its last checks ended.
        attempt.execution = Outcome::Completed;
        if !attempt.place.in_project() {
            // Whatever kept it from being published is tried again after this pass.
            attempt.place = Place::Private;
        }
        Ok(())
    }

    /// `planned` is how many checks the task had when the verification began.
    pub fn end_verification(
        &mut self,
        task: usize,
        id: Uuid,
        planned: usize,
        mut findings: Findings,
        now: Time,
    ) -> Result<(), Refusal> {
        let running = self.verification(task).is_some_and(|it| it.id == id && it.status == Status::Running);
        ensure(running, Refusal::WrongAttempt)?;
        if let Some(judgement) = &mut findings.judgement {
            self.keep_unanswered_doubts(task, judgement);
        }
        for &spent in &findings.also_used {
            self.note_use(task, spent);
        }

        let tick = self.clock;
        let attempt = self.attempt_mut(task);
        let was_cancelled = attempt.phase() == Phase::Cancelling;
        let (status, problem) = judge(&findings, planned, attempt.phase());
        let files_unchanged = status != Status::Ambiguous && problem.is_none();
        let may_be_repeated = status == Status::Failed && findings.cause.is_none() && !attempt.was_repeated();
        let disturbed = may_be_repeated && (findings.disturbed || findings.overlapped);
        let strays_decide = matches!(findings.cause, Some(Cause::Strays(_)));
        let interrupted = findings.checks.iter().any(|check| check.ending.blameless());
        let all_stopped = findings.checks.iter().all(|check| check.ending.is_over());
        let overtaken = findings.overtaken.is_some() && all_stopped && !was_cancelled;
        if let Some(verification) = &mut attempt.verification {
            verification.status = status;
            verification.problem = problem;
            verification.judgement = findings.judgement.map(Box::new);
            verification.remark = findings.remark;
            verification.disturbed = disturbed;
            verification.overlapped = disturbed && findings.overlapped;
            verification.ended_at = Some(now);
            verification.tick = tick;
            verification.checks = findings.checks;
            if let Some(Cause::EditsLeftOut(paths)) = &findings.cause {
                verification.needed.clone_from(paths);
            }
            if disturbed || interrupted || strays_decide || overtaken {
                verification.counted = false;
            }
        }
        if overtaken {
            attempt.shelve_verification();
            return Ok(());
        }
        if strays_decide {
            // Nobody can tell whether the work is right until a person has dealt with the strays.
            attempt.shelve_verification();
            // They are the whole run's concern now, so that every command sees them.
            let own_watch = attempt.watch.clone();
            self.keep_watch(own_watch.as_ref());
            return Ok(());
        }

        let has_passed = status == Status::Passed && attempt.phase() != Phase::Doubted;
        if has_passed && attempt.place == Place::Private {
            attempt.place = Place::Publishing;
        }
        if has_passed && attempt.place.in_project() {
            attempt.landed.get_or_insert(tick);
        }
        // Only unaccepted work in place leaves files that are put down to the task.
        let leaves_files = attempt.place.was_edited_in_place() && !attempt.was_accepted();
        if leaves_files && files_unchanged {
            self.note_verified_files(task);
        }
        if status != Status::Passed {
            self.record_mut(task).withdraw_acceptance(Acceptance::Rejected);
        }
        if let Some(Cause::LaterWork(conflict)) = findings.cause
            && status == Status::Failed
        {
            self.note_conflict(task, conflict);
        }
        Ok(())
    }

    /// A check that failed on the very work that it has now passed.
    pub fn flaky_check(&self, task: usize) -> Option<&CheckId> {
        let pass = self.verification(task).filter(|it| it.status == Status::Passed)?;
        let earlier = self.tasks[task].attempts.iter().flat_map(|attempt| attempt.verifications());
        let mut failures = earlier.filter(|it| it.status == Status::Failed && it.needed.is_empty());
        let same = failures
            .rfind(|it| it.basis == pass.basis && it.set_aside == pass.set_aside && it.isolated == pass.isolated)?;
        // In the project itself, a neighbour or a person may have changed any other file in between.
        if same.isolated || same.overlapped { same.failed_check().map(|check| &check.id) } else { None }
    }
}

impl Attempt {
    /// Whether it has had its one free repeat.
    pub fn was_repeated(&self) -> bool {
        self.history.iter().any(|earlier| earlier.disturbed)
    }
}

/// The verification's status, and the reason for it where no check gives one.
fn judge(findings: &Findings, planned: usize, phase: Phase) -> (Status, Option<String>) {
    if phase == Phase::Cancelling {
        return (Status::Ambiguous, Some("The attempt was cancelled while its checks ran.".to_owned()));
    }
    if let Some(why) = &findings.overtaken {
        return (Status::Ambiguous, Some(why.clone()));
    }
    if findings.was_cut_short() {
        return (Status::Ambiguous, None);
    }
    if let Some(Cause::Strays(strays)) = &findings.cause {
        return (Status::Ambiguous, Some(format!("The checks pass only with strays. {strays}")));
    }
    if let Some(error) = &findings.error {
        return (Status::Failed, Some(format!("The work could not be judged. {error}")));
    }
    if !findings.changed.is_empty() {
        return (Status::Failed, Some(format!("Changed while the checks ran: {}", named(&findings.changed))));
    }
    let all_passed = findings.checks.len() == planned && findings.checks.iter().all(|check| check.ending.succeeded());
    (if all_passed { Status::Passed } else { Status::Failed }, None)
}
