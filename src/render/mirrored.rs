//! The text of the twelve actions, line for line as `bmad-plus nexus` prints it.

use super::safe;
use super::words::word;
use crate::actions::{Inventory, RunState};
use crate::ledger::{Decision, Phase, Run, Stale, Step};

/// The run's tasks. `inspect` passes the run's `state` too, and then each task gets its hint.
pub fn run(run: &Run, state: Option<&RunState>) -> String {
    let mut text = format!("Nexus run {} — durable task coordination\n", run.id);
    for (task, record) in run.tasks.iter().enumerate() {
        let attempt = run.attempt(task);
        let execution = attempt.map_or("not started".into(), |attempt| word(attempt.execution));
        let verification = attempt.and_then(|attempt| attempt.status()).map_or("pending".into(), word);
        let acceptance = word(record.acceptance);
        text += &format!("{}: {execution}; verification={verification}; acceptance={acceptance}\n", record.id);
        if let Some(attempt) = attempt {
            let owner = safe::line(&format!("{}/{}", attempt.backend.id, attempt.backend.session_id));
            text += &format!("  Attempt: {}; {}: {owner}\n", attempt.id, word(attempt.backend.kind));
        }
        if let Some(state) = state {
            let mut line = hint(state, task);
            if let Some(stale) = state.situation.stale(task) {
                line += &format!(" STALE: {}", stale_reason(stale));
            }
            text += &format!("  {}\n", safe::line(&line));
        }
    }
    text + "Use inspect --json for recorded evidence and reconciliation observations.\n"
}

pub fn stale_reason(stale: &Stale) -> String {
    format!("Nexus: {} ({stale})", stale.sentence())
}

pub fn hint(state: &RunState, task: usize) -> String {
    let Some(attempt) = state.run.attempt(task) else {
        return "Start when dependencies have current accepted evidence.".into();
    };
    if let Some(stale) = state.situation.stale(task) {
        return format!("Recorded state is historical; current inputs/evidence are stale: {}", stale_reason(stale));
    }
    let hint = match attempt.phase() {
        Phase::Exited => {
            "An owned process receipt is ready. Collect this exact attempt, then verify its current artifacts."
        }
        Phase::Passed if state.step(task) == Step::Ask(Decision::Approve) => {
            "A person must approve this checkpoint before it is accepted."
        }
        Phase::Passed | Phase::Publishing => "Accept only after rechecking current artifacts and resources.",
        Phase::Conflicted => "The private work does not fit with later changes to the project; see nexus status.",
        Phase::Doubted => "The checks passed, with doubts; see nexus status.",
        Phase::Unpublished => {
            "The work passed in private, and could not be written into the project; see nexus status."
        }
        Phase::Working
        | Phase::Blocked
        | Phase::Parked
        | Phase::Unclear
        | Phase::Cancelling
        | Phase::Checking
        | Phase::ChecksCutShort => {
            "Inspect this exact backend and attempt. Reconcile ambiguous or stopped work before retry; no automatic relaunch or termination."
        }
        Phase::Completed | Phase::AwaitingRepeat => "Run the configured verification checks.",
        Phase::ChecksFailed if state.run.amended_since_verified(task) => "Run the configured verification checks.",
        Phase::ChecksFailed | Phase::SentBack | Phase::Failed | Phase::Cancelled => {
            "Repair the work in a new attempt; nexus status gives the command."
        }
    };
    hint.into()
}

pub const INVENTORY_HINT: &str =
    "Run IDs are an inventory, not validated outcomes; inspect an individual run for current evidence.";

pub fn inventory(inventory: &Inventory) -> String {
    let runs: Vec<_> = inventory.runs.iter().map(|id| id.as_str()).collect();
    let runs = if runs.is_empty() { "none".into() } else { runs.join(", ") };
    let mut text = format!("Nexus runs: {runs}\n");
    for (name, lock) in [("writer.lock", &inventory.lock), ("recovery.lock", &inventory.recovery_lock)] {
        let Some(lock) = lock else { continue };
        let owner = match &lock.owner {
            Some(owner) => format!("pid {} on {} since {}", owner.pid, owner.hostname, owner.created_at),
            None => "unknown".into(),
        };
        text += &format!("{name}: {}\n  Owner: {}\n  {}\n", lock.hash, safe::line(&owner), lock.recovery);
    }
    text + INVENTORY_HINT + "\n"
}
