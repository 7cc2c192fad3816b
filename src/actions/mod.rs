//! The use cases. Each is a function that gathers facts outside the lock, then makes a transition through the state.
//!
//! They take a [`RunReader`], which can only look. Every change goes through `transaction.rs`.

// What every use case is built from.
mod advice;
mod agent_settings;
mod agents;
mod blame;
mod check_locks;
mod checks;
mod culprit;
mod dependencies;
mod examination;
mod executor;
mod facts;
mod given;
mod hidden;
mod history;
mod implied;
mod input;
mod judge;
mod merging;
mod missing_work;
mod project;
mod prompt_patches;
mod queue;
mod reader;
mod recent_passes;
mod run_state;
mod secrets;
mod site;
mod strays;
mod transaction;
mod written_reviews;

// The use cases that change a run.
mod accept;
mod claim;
mod commit;
mod commit_checks;
mod commit_message;
mod create;
mod done;
mod gate;
mod gate_strays;
mod later_edits;
mod launch;
mod onto_head;
mod open;
mod private;
mod refresh;
mod remove;
mod reporting;
mod telling;
pub mod uat;
mod undo;
mod verify;
mod verify_setup;
mod widen;

// Those that only read.
mod brief;
mod check;
mod detail;
mod diff;
mod export;
mod logs;
mod preflight;
mod report;
mod status;

pub use accept::{accept, accept_on_a_persons_word, approve, reject, validate_listed_tasks};
pub use advice::Advice;
pub use agents::describe_refusal;
pub use check::{CheckOptions, CheckReport, Shard, check, check_run};
pub use claim::{Claimed, claim};
pub use commit::{CommitOptions, CommitOutcome, Committed, commit, suggest_commit};
pub use commit_message::subject_of;
pub use create::{Amended, PlanSource, amend};
pub use culprit::Blamed;
pub use detail::{AttemptDetail, RunDetails, TaskDetail, run_details, task_detail};
pub use diff::{Diff, DiffRemarks, diff};
pub use done::{Done, DoneOutcome, done};
pub use executor::{Executor, Order, Performed};
pub use export::{RunExport, export};
pub use gate::{Gate, closing_gate, gate, recorded_gate};
pub use gate_strays::allow_strays_at_gate;
pub use input::Input;
pub use launch::{LaunchOptions, launch};
pub use logs::{Logs, follow_logs, logs};
pub use open::start;
pub use preflight::{FailedProgram, Preflight};
pub use private::{apply, can_use_trees, rescue_if_gone, sweep_private_work};
pub use project::{Inventory, Project, Setup};
pub use reader::{FailureText, RunReader};
pub use refresh::refresh;
pub use remove::remove;
pub use report::{FileChanges, RunReport, Standing, Statement, TaskChanges, TaskReport, run_report};
pub use reporting::{cancel, collect, reconcile, record, release, release_claim, require_identity};
pub use run_state::{RunState, inspect, inspect_fully, inspect_ledger};
pub use status::{GateSummary, RunSummary, StatusReport, TaskStatus, all_left_out, overview, status, task_status};
pub use status::{WorkerActivity, activity};
pub use telling::{grant_retries, tell};
pub use transaction::rewrite;
pub use undo::{Undone, undo};
pub use verify::{Verified, verify};
pub use verify_setup::VerifyOptions;
pub use widen::{Widened, widen};
