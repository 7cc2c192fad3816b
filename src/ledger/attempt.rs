//! One try at a task, and what was said about it.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Blob, Conflict, Note, Phase, Receipt, Status, Stop, Tick, Time, Verification, Waiver};
use crate::plan::RelPath;
use crate::plan::json::is_default;

/// The history of one try. Rules ask for its [`phase`](Attempt::phase) rather than reading these fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: Uuid,
    pub backend: Backend,
    /// Which of the task's [workers](crate::plan::Task::workers) made it, if a process did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker: usize,
    /// The latest word on the work itself, apart from its checks.
    pub execution: Outcome,
    pub started_at: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub opened: Tick,
    /// When its work was published or applied, or first passed in place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub landed: Option<Tick>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Time>,
    pub deadline: Time,
    /// The [edition](super::Run::edition) of the plan at the start.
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
    /// The earlier attempt whose recorded change this one adds to. See [`Self::work_id`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub work: Option<Uuid>,
    /// The work tree when a private worker began. It is confined, so it needs no older baseline than that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<super::Watch>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub process: Option<Process>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reports: Vec<Report>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancellation: Option<Cancellation>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reconciliations: Vec<Reconciliation>,
    /// The verification that speaks for the work now. `None` is shown as `pending`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verification: Option<Verification>,
    /// The verifications before it, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: Vec<Verification>,
    /// What people said when they sent the work back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejections: Vec<Note>,
    /// A person has answered its question, or has allowed a retry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_go_again: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_accepted_at: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub refund: Option<Refund>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiver: Option<Waiver>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub conflict: Option<Conflict>,
    /// Paths that it does not list, but has changed files in while another attempt held them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub collisions: Vec<RelPath>,
    /// The files whose changes by the attempt before could not be carried into its tree, one a line.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unmerged: Blob,
    /// What was used by agents that left neither a receipt nor a review, as when nexus was killed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub also_used: Vec<super::Spent>,
}

/// Why an attempt does not count against `maxAttempts`: it ended through no fault of the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refund {
    /// nexus was stopped, or could not start the worker.
    Interrupted,
    /// The agent's provider would not serve it.
    TurnedAway,
    /// Someone else's change arrived first.
    Conflict,
    /// The worker stopped to ask a person.
    Asked,
    /// The worker went silent, and was stopped.
    Stalled,
}

/// How the work itself went, in the words of the twelve actions.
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

impl Outcome {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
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
    /// In a private tree, and nowhere in the project.
    Private,
    /// It passed, and is on its way into the project.
    Publishing,
    /// It passed, but these files changed in the project meanwhile.
    Conflict(Vec<String>),
    /// It passed, but writing it into the project ended with this error.
    WriteFailed(String),
    Published,
    /// A person put it into the project.
    Applied,
}

impl Place {
    pub fn in_project(&self) -> bool {
        matches!(self, Self::InPlace | Self::Published | Self::Applied)
    }

    /// Whether the work reached the project's files before any check had passed it.
    pub fn was_edited_in_place(&self) -> bool {
        matches!(self, Self::InPlace | Self::Applied)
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
    #[serde(default)]
    pub tick: Tick,
    pub reason: String,
    /// Someone has since confirmed that the attempt stopped.
    pub reconciled: bool,
}

/// A statement that the attempt has stopped, and how.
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

/// Why an attempt did not pass.
pub struct Failure<'a> {
    pub reason: String,
    /// What the failing program printed on each stream that is worth reading.
    pub output: Vec<&'a Blob>,
}

impl Attempt {
    /// The status of the current verification.
    pub fn status(&self) -> Option<Status> {
        self.verification.as_ref().map(|verification| verification.status)
    }

    pub fn receipt(&self) -> Option<&Receipt> {
        self.process.as_ref()?.receipt.as_deref()
    }

    /// The id under which its change is recorded. Attempts that edit the same files in a row share one.
    pub fn work_id(&self) -> Uuid {
        self.work.unwrap_or(self.id)
    }

    /// The paths outside its scope that it changed in a private tree, one a line.
    pub fn left_out(&self) -> Option<&Blob> {
        match self.receipt() {
            Some(receipt) => Some(&receipt.dropped),
            None => self.verifications().rfind(|it| it.left_out != Blob::default()).map(|it| &it.left_out),
        }
    }

    /// The paths outside its scope without which its checks have just failed.
    pub fn needed_paths(&self) -> &[RelPath] {
        self.verification.as_ref().map_or(&[], |verification| &verification.needed)
    }

    /// Whether it has ever been accepted, even if it has gone stale or failed since.
    pub fn was_accepted(&self) -> bool {
        self.first_accepted_at.is_some()
    }

    /// The pass that speaks for the project's own files.
    pub fn evidence(&self) -> Option<&Verification> {
        if self.phase() == Phase::Passed { self.verification.as_ref() } else { None }
    }

    /// Every verification, oldest first.
    pub fn verifications(&self) -> impl DoubleEndedIterator<Item = &Verification> {
        self.history.iter().chain(&self.verification)
    }

    pub fn passed_before(&self) -> bool {
        let is_doubted =
            |it: &Verification| it.judgement.as_ref().is_some_and(|judgement| !judgement.doubts.is_empty());
        self.waiver.is_some() || self.verifications().any(|it| it.status == Status::Passed && !is_doubted(it))
    }

    /// How many verifications count against `maxAttempts`.
    pub fn rounds(&self) -> usize {
        self.verifications().filter(|verification| verification.counted).count()
    }

    /// The worker or verifier that has started and not reported, and the id of what it does.
    pub fn unfinished(&self) -> Option<(&Owner, Uuid)> {
        if let Some(verification) = &self.verification
            && verification.status == Status::Running
        {
            return Some((&verification.owner, verification.id));
        }
        let process = self.process.as_ref()?;
        if process.receipt.is_none() && self.reconciliations.is_empty() {
            Some((&process.owner, self.id))
        } else {
            None
        }
    }

    /// The latest word on the attempt from its host, its process or a person.
    pub fn last_summary(&self) -> Option<&str> {
        match self.reconciliations.last() {
            Some(reconciliation) => Some(&reconciliation.summary),
            None => self.reports.last().map(|report| report.summary.as_str()),
        }
    }

    /// What a worker asked for when it last said that it was blocked.
    pub fn blocked_request(&self) -> Option<&str> {
        self.reports.iter().rfind(|report| report.outcome == Outcome::Blocked).map(|report| report.summary.as_str())
    }

    pub fn failure(&self) -> Option<Failure<'_>> {
        let own = self.own_failure();
        let Some(conflict) = &self.conflict else { return own };
        if conflict.paths.is_empty()
            && let Some(own) = own
        {
            return Some(Failure { reason: format!("{} {conflict}", own.reason), ..own });
        }
        Some(Failure { reason: conflict.to_string(), output: Vec::new() })
    }

    /// Whether its checks have failed beside others, so that only a run by themselves can judge it.
    pub fn needs_checks_alone(&self) -> bool {
        !self.passed_before() && self.verifications().any(|verification| verification.disturbed)
    }

    fn own_failure(&self) -> Option<Failure<'_>> {
        if let Some(verification) = self.deciding_verification()
            && let Some(reason) = verification.failure()
        {
            let output = verification.failed_check().map(|check| check.ending.streams()).unwrap_or_default();
            return Some(Failure { reason, output });
        }
        if let Some(receipt) = self.receipt()
            && receipt.outcome != Outcome::Completed
        {
            // An agent's standard output is its event stream, which has been read already. Its standard error is
            // full of notices, which would only bury a question or the provider's own words.
            let is_explained = receipt.question.is_some()
                || receipt.turned_away().is_some()
                || receipt.ending.stop == Some(Stop::Interrupted);
            let output = match &receipt.agent {
                Some(_) if is_explained => Vec::new(),
                Some(_) => vec![&receipt.ending.stderr.text],
                None => receipt.ending.streams(),
            };
            return Some(Failure { reason: receipt.describe(), output });
        }
        if matches!(self.execution, Outcome::Failed | Outcome::Cancelled) {
            return Some(Failure { reason: self.last_summary()?.to_owned(), output: Vec::new() });
        }
        None
    }

    /// The current verification, or else one in the history that ended the attempt by timing out.
    fn deciding_verification(&self) -> Option<&Verification> {
        if self.verification.is_some() || self.phase().is_complete() {
            return self.verification.as_ref();
        }
        let last = self.history.last()?;
        let was_interrupted = last.failed_check().is_some_and(|check| check.ending.blameless());
        if was_interrupted { None } else { Some(last) }
    }

    pub(super) fn shelve_verification(&mut self) {
        self.history.extend(self.verification.take());
    }
}
