//! What `nexus run` has to tell. Every kind of output is made from this one stream.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::actions::{Advice, Blamed, FailureText, Gate, WorkerActivity};
use crate::command::{Suggestion, as_command_line, next_fields};
use crate::ledger::{Conflict, Doubt, Outcome, Proof, Status, Time, Usage};
use crate::plan::{CheckId, CheckpointName, Policy, RunId, TaskId};

/// Whoever shows the events. It is called from several threads.
pub(super) type Emit<'a> = &'a (dyn Fn(Event) + Sync);

#[derive(Clone, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Event {
    /// Another `nexus run` has this run.
    Queued,
    Started {
        run_id: RunId,
        tasks: usize,
        accepted: usize,
        jobs: usize,
    },
    /// Workers will edit the project itself.
    NotIsolated {
        why: String,
    },
    Launched {
        task_id: TaskId,
        attempt: usize,
        isolated: bool,
        /// The agent or command, if it is not the task's first.
        #[serde(skip_serializing_if = "Option::is_none")]
        fallback: Option<String>,
    },
    /// What the workers are doing. Only a caller that asks for it gets this.
    Working {
        workers: BTreeMap<TaskId, WorkerActivity>,
        usage: Usage,
    },
    WorkerEnded {
        task_id: TaskId,
        outcome: Outcome,
        failure: Option<FailureText>,
        dropped: Vec<String>,
        dropped_ignored: u64,
        /// Tools that an agent asked for and was not allowed.
        denied_tools: Vec<String>,
    },
    Verifying {
        task_id: TaskId,
    },

    Verified {
        task_id: TaskId,
        status: Status,
        failure: Option<FailureText>,
        /// It failed while other tasks were using the project, and gets another go.
        repeat: bool,
        new_files: Vec<String>,
        /// A check that failed on this very work before it passed.
        #[serde(skip_serializing_if = "Option::is_none")]
        flaky: Option<CheckId>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        doubts: Vec<Doubt>,
        #[serde(skip_serializing_if = "Option::is_none")]
        proof: Option<Proof>,
    },
    /// Its work could not be merged.
    Conflicted {
        task_id: TaskId,
        #[serde(flatten)]
        conflict: Conflict,
    },
    /// The gate has failed, and this task's work is why.
    Blamed(Blamed),
    Settled {
        task_id: TaskId,
        summary: String,
    },
    Accepted {
        task_id: TaskId,
        accepted: usize,
        tasks: usize,
    },
    /// A checkpoint that needs no approval was passed.
    Checkpoint {
        task_id: TaskId,
        name: CheckpointName,
        policy: Policy,
    },
    /// The project's files stand in the task's way.
    Paused {
        task_id: TaskId,
        #[serde(flatten)]
        advice: Advice,
    },
    Escalated {
        task_id: TaskId,
        #[serde(flatten)]
        advice: Advice,
    },
    /// A provider has said no. Its agent is tried again at `until`, or else not by this command, while others go on.
    TurnedAway {
        why: String,
        until: Option<Time>,
    },
    /// The command ends with this error.
    Stopped {
        error: String,
    },
    /// Nothing more will be launched.
    Halted {
        why: String,
    },
    Interrupted {
        signal: u8,
        #[serde(flatten, serialize_with = "next_fields")]
        next: Option<Suggestion>,
    },
    GateStarted,
    Finished(Box<Summary>),
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(flatten)]
    pub gate: Gate,
    pub duration_ms: u64,
    pub usage: Usage,
    /// The result to quote, once work has reached the delivery checkpoint.
    pub human_acceptance: Option<String>,
    /// Edits outside their scope, which were kept but not published, by task.
    pub dropped: BTreeMap<TaskId, Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_command_line")]
    pub commit: Option<Suggestion>,
}
