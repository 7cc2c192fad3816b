//! One try at a task, and what was said about it.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Blob, Note, Receipt, Status, Time, Verification};
use crate::plan::json::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: Uuid,
    pub backend: Backend,
    pub execution: Outcome,
    pub started_at: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Time>,
    pub deadline: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub edition: usize,
    /// git's HEAD at the start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// The scope at the start.
    pub baseline: Blob,
    /// The scope when the work was reported complete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Option<Blob>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: Place,
    #[serde(default, skip_serializing_if = "is_default")]
    pub process: Option<Process>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reports: Vec<Report>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancellation: Option<Cancellation>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reconciliations: Vec<Reconciliation>,
    /// `None` is shown as `pending`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verification: Option<Verification>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: Vec<Verification>,
    /// Verifications that count against `maxAttempts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rounds: u32,
    /// What people said when they sent the work back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejections: Vec<Note>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub once_accepted: bool,
    /// It ended through no fault of the worker, and does not count against `maxAttempts`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refunded: bool,
    /// Its worker asked for a person and is proved stopped, so it holds no slot while it waits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Running,
    Blocked,
    Ambiguous,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    Host,
    Process,
}

/// Who does the work: a host's handle and session, or one launch of a process.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    pub kind: BackendKind,
    pub id: String,
    pub session_id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hostname: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner_pid: Option<u32>,
}

/// The nexus process that ran a worker or checks. The PID is for people: it is never signalled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub hostname: String,
    pub pid: u32,
    /// The kernel's boot id, if the children ran on this machine. Another one proves them dead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub boot: Option<String>,
    /// The original ran them, so no lease tells whether they live.
    #[serde(default, skip_serializing_if = "is_default")]
    pub original: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub owner: Owner,
    #[serde(default, skip_serializing_if = "is_default")]
    pub receipt: Option<Box<Receipt>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub collected_at: Option<Time>,
}

/// Where an attempt's work is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    #[default]
    InPlace,
    /// In a private view, and nowhere in the project.
    Private,
    /// It passed, and is on its way into the project.
    Publishing,
    /// It passed, but these files changed in the project meanwhile.
    Conflict(Vec<String>),
    Published,
    /// A person put it into the project.
    Applied,
}

impl Place {
    pub fn in_project(&self) -> bool {
        matches!(self, Self::InPlace | Self::Published | Self::Applied)
    }
}

/// An outcome that a host reported or that was collected from a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub at: Time,
    pub outcome: Outcome,
    pub summary: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cancellation {
    pub requested_at: Time,
    pub reason: String,
    pub reconciled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reconciliation {
    pub at: Time,
    pub outcome: Outcome,
    pub summary: String,
    pub retry_safe: bool,
    pub witness: Witness,
}

/// Who says that the attempt has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Witness {
    #[serde(rename = "operator-observation")]
    Operator,
    #[serde(rename = "runtime-observation")]
    Runtime,
}

impl Attempt {
    pub fn status(&self) -> Option<Status> {
        self.verification.as_ref().map(|verification| verification.status)
    }

    pub fn receipt(&self) -> Option<&Receipt> {
        self.process.as_ref()?.receipt.as_deref()
    }

    pub fn cancelling(&self) -> bool {
        self.cancellation.as_ref().is_some_and(|cancellation| !cancellation.reconciled)
    }

    /// An active attempt holds a slot in its run, and its scope against every run.
    pub fn is_active(&self) -> bool {
        let working = matches!(self.execution, Outcome::Running | Outcome::Blocked | Outcome::Ambiguous);
        (working && !self.parked)
            || matches!(self.status(), Some(Status::Running | Status::Ambiguous))
            || self.cancelling()
            || self.place == Place::Publishing
    }

    /// Complete, and nobody has called that into question.
    pub fn is_complete(&self) -> bool {
        self.execution == Outcome::Completed && !self.cancelling() && self.rejections.is_empty()
    }

    /// Complete, and its checks have yet to decide.
    pub fn awaits_verification(&self) -> bool {
        self.is_complete() && self.verification.as_ref().is_none_or(|verification| verification.disturbed)
    }

    /// Complete and passed. Whether that still holds is the [`Situation`](super::Situation)'s to say.
    pub fn has_pass(&self) -> bool {
        self.is_complete() && self.status() == Some(Status::Passed)
    }

    /// The pass that speaks for the project's own files.
    pub fn evidence(&self) -> Option<&Verification> {
        self.verification.as_ref().filter(|_| self.has_pass() && self.place.in_project())
    }

    pub fn has_failed(&self) -> bool {
        self.execution == Outcome::Failed || self.status() == Some(Status::Failed)
    }

    /// Oldest first.
    pub fn verifications(&self) -> impl DoubleEndedIterator<Item = &Verification> {
        self.history.iter().chain(&self.verification)
    }

    /// The worker or verifier that has started and not reported, and the id of what it does.
    pub fn unfinished(&self) -> Option<(&Owner, Uuid)> {
        match (&self.verification, &self.process) {
            (Some(running), _) if running.status == Status::Running => Some((&running.owner, running.id)),
            (_, Some(Process { owner, receipt: None, .. })) if self.reconciliations.is_empty() => {
                Some((owner, self.id))
            }
            _ => None,
        }
    }

    /// The latest word on the attempt from its host, its process or a person.
    pub fn last_summary(&self) -> Option<&str> {
        let reconciled = self.reconciliations.last().map(|r| r.summary.as_str());
        reconciled.or(self.reports.last().map(|report| report.summary.as_str()))
    }

    /// What a worker asked for when it last said that it was blocked.
    pub fn blocked_request(&self) -> Option<&str> {
        self.reports.iter().rfind(|report| report.outcome == Outcome::Blocked).map(|report| report.summary.as_str())
    }

    pub(super) fn shelve_verification(&mut self) {
        self.history.extend(self.verification.take());
    }
}
