//! The run: a plan, and what has happened to each of its tasks.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AgentUpdate, Guidance};
use super::{
    Allowance, Attempt, Blob, Commit, GateFinding, GateRecord, LeftFiles, Phase, Tick, Time, Trial, Verification, Watch,
};
use crate::plan::json::is_default;
use crate::plan::{Digest, Plan, Policy, RunId, Task, TaskId};

/// Tasks are addressed by position, which is the same in `plan.tasks` and `tasks`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: RunId,
    pub created_at: Time,
    pub updated_at: Time,
    /// How many times the run has been written.
    pub sequence: u64,
    /// The tick of the first commit.
    #[serde(default)]
    pub created: Tick,
    /// The tick of the latest commit, or of the one that is being made.
    #[serde(default)]
    pub clock: Tick,
    pub plan_hash: Digest,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub amendments: Vec<Amendment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<Watch>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_strays: Vec<Allowance>,
    /// Project files that were given as `--plan` or `--input`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub given: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agent_updates: Vec<AgentUpdate>,
    /// When its work was committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed: Option<Time>,
    /// Human acceptance, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<Trial>,
    // The two bulky fields are written apart, so that what has not changed is not serialized again.
    #[serde(skip_serializing)]
    pub plan: Arc<Plan>,
    #[serde(skip_serializing)]
    pub tasks: Vec<Arc<Record>>,
}

/// What has happened to one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub id: TaskId,
    /// Grows with every change, so that facts gathered outside the lock can be checked against it.
    pub revision: u64,
    /// When it last changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed: Tick,
    pub acceptance: Acceptance,
    #[serde(default, skip_serializing_if = "is_default")]
    pub accepted_at: Option<Time>,
    #[serde(deserialize_with = "crate::plan::json::without_spare_capacity")]
    pub attempts: Vec<Attempt>,
    /// Attempts that a person added to `maxAttempts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub granted: u32,
    /// What its work has left in the project's own files, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left: Vec<LeftFiles>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub gate_finding: Option<GateFinding>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: Vec<Approval>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub guidance: Vec<Guidance>,
    /// When a person took its work out of the project, or gave it up with work that it was waiting for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undone: Option<Time>,
    /// Taking its work out has begun, so the project may have only a part of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub half_undone: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit: Option<Commit>,
    /// The commits before that one, where its work arrived more than once with others' in between.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_commits: Vec<Commit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Acceptance {
    Pending,
    Rejected,
    Accepted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub at: Time,
    pub text: String,
}

/// A checkpoint that was passed: by a person under `require_approval`, else by its policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub at: Time,
    pub policy: Policy,
    pub attempt_id: uuid::Uuid,
    /// The [full fingerprint](Verification::full_fingerprint) of the work.
    pub fingerprint: Digest,
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Amendment {
    pub at: Time,
    pub reason: String,
    /// The plan until then, as JSON.
    pub previous_plan: Blob,
    /// The records of the tasks that it removed.
    pub removed: Vec<Arc<Record>>,
}

impl Run {
    pub fn new(plan: Plan, now: Time) -> Self {
        Self {
            id: plan.id.clone(),
            created_at: now,
            updated_at: now,
            sequence: 0,
            created: Tick::default(),
            clock: Tick::default(),
            plan_hash: Digest::of_json(&plan),
            amendments: Vec::new(),
            watch: None,
            allowed_strays: Vec::new(),
            given: BTreeSet::new(),
            gate: None,
            agent_updates: Vec::new(),
            closed: None,
            trials: Vec::new(),
            tasks: plan.tasks.iter().map(|task| Arc::new(Record::new(task.id.clone()))).collect(),
            plan: Arc::new(plan),
        }
    }

    pub fn task(&self, task: usize) -> &Task {
        &self.plan.tasks[task]
    }

    /// The task's current attempt.
    pub fn attempt(&self, task: usize) -> Option<&Attempt> {
        self.tasks[task].attempts.last()
    }

    /// `None` before the task's first attempt.
    pub fn phase(&self, task: usize) -> Option<Phase> {
        self.attempt(task).map(Attempt::phase)
    }

    /// The tasks that have been started and are not accepted, each with its phase. A large run has few of them.
    pub fn under_way(&self) -> impl Iterator<Item = (usize, Phase)> {
        let unaccepted = (0..self.tasks.len()).filter(|&task| !self.is_accepted(task));
        unaccepted.filter_map(|task| Some((task, self.phase(task)?)))
    }

    /// The records of the plan's tasks, and of those that amendments removed.
    pub fn every_record(&self) -> impl Iterator<Item = &Record> {
        let removed = self.amendments.iter().flat_map(|amendment| &amendment.removed);
        self.tasks.iter().chain(removed).map(|record| &**record)
    }

    pub fn verification(&self, task: usize) -> Option<&Verification> {
        self.attempt(task)?.verification.as_ref()
    }

    pub fn is_accepted(&self, task: usize) -> bool {
        self.tasks[task].acceptance == Acceptance::Accepted
    }

    pub fn accepted_count(&self) -> usize {
        (0..self.tasks.len()).filter(|&task| self.is_accepted(task)).count()
    }

    /// How many amendments came before the present plan. Attempts and verifications note it.
    pub fn edition(&self) -> usize {
        self.amendments.len()
    }

    pub fn attempts_left(&self, task: usize) -> u32 {
        let record = &self.tasks[task];
        (self.task(task).max_attempts + record.granted).saturating_sub(record.attempts_spent())
    }

    /// What the rest of the ledger takes for granted of a run read from disk.
    pub fn is_coherent(&self) -> bool {
        let planned_ids = self.plan.tasks.iter().map(|task| &task.id);
        if self.id != self.plan.id || !self.tasks.iter().map(|record| &record.id).eq(planned_ids) {
            return false;
        }
        let has_no_cycle = self.plan.graph().order().len() == self.tasks.len();
        let rests_on_a_pass = |task| !self.is_accepted(task) || self.phase(task) == Some(Phase::Passed);
        has_no_cycle && (0..self.tasks.len()).all(rests_on_a_pass)
    }

    /// Every change to a record goes through here, so that its revision always grows.
    pub(super) fn record_mut(&mut self, task: usize) -> &mut Record {
        let record = Arc::make_mut(&mut self.tasks[task]);
        record.revision += 1;
        record.changed = self.clock;
        record
    }

    /// Only after a rule has found that there is a current attempt.
    pub(super) fn attempt_mut(&mut self, task: usize) -> &mut Attempt {
        self.record_mut(task).attempts.last_mut().expect("the transition checked for an attempt")
    }
}

impl Record {
    pub fn new(id: TaskId) -> Self {
        Self {
            id,
            revision: 0,
            changed: Tick::default(),
            acceptance: Acceptance::Pending,
            accepted_at: None,
            attempts: Vec::new(),
            granted: 0,
            left: Vec::new(),
            gate_finding: None,
            approvals: Vec::new(),
            guidance: Vec::new(),
            undone: None,
            half_undone: false,
            commit: None,
            earlier_commits: Vec::new(),
        }
    }

    /// Oldest first.
    pub fn commits(&self) -> impl Iterator<Item = &Commit> {
        self.earlier_commits.iter().chain(&self.commit)
    }

    pub fn attempts_spent(&self) -> u32 {
        self.attempts.iter().filter(|attempt| attempt.refund.is_none()).count() as u32
    }

    pub(super) fn withdraw_acceptance(&mut self, acceptance: Acceptance) {
        self.acceptance = acceptance;
        self.accepted_at = None;
    }
}
