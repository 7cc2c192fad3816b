//! The text of the twelve actions, line for line as the original prints it.

use std::fmt::Write;

use super::{safe, word};
use crate::actions::{Inventory, RunState};
use crate::ledger::{Need, Outcome, Run, Stale, Status};

/// With an inspection, each task also gets its hint.
pub fn run(run: &Run, seen: Option<&RunState>) -> String {
    let mut text = format!("Nexus run {} — durable task coordination\n", run.id);
    for (task, record) in run.tasks.iter().enumerate() {
        let attempt = run.attempt(task);
        let execution = attempt.map_or("not started".into(), |attempt| word(attempt.execution));
        let verification = attempt.and_then(|attempt| attempt.status()).map_or("pending".into(), word);
        let _ = writeln!(
            text,
            "{}: {execution}; verification={verification}; acceptance={}",
            record.id,
            word(record.acceptance)
        );
        if let Some(attempt) = attempt {
            let owner = safe::line(&format!("{}/{}", attempt.backend.id, attempt.backend.session_id));
            let _ = writeln!(text, "  Attempt: {}; {}: {owner}", attempt.id, word(attempt.backend.kind));
        }
        if let Some(seen) = seen {
            let _ = writeln!(text, "  {}", safe::line(&hint(seen, task)));
        }
    }
    text + "Use inspect --json for recorded evidence and reconciliation observations.\n"
}

pub fn stale_reason(stale: &Stale) -> String {
    format!("Nexus: {} ({stale})", stale.sentence())
}

pub fn hint(seen: &RunState, task: usize) -> String {
    let Some(attempt) = seen.run.attempt(task) else {
        return "Start when dependencies have current accepted evidence.".into();
    };
    if let Some(stale) = seen.situation.stale(task) {
        return format!("Recorded state is historical; current inputs/evidence are stale: {}", stale_reason(stale));
    }
    match seen.need(task) {
        Need::Collect => "An owned process receipt is ready. Collect this exact attempt, then verify its current artifacts.",
        Need::Approve => "A person must approve this checkpoint before it is accepted.",
        Need::Resolve(_) => "The work passed in a private view, and conflicts with the project; see nexus status.",
        _ if attempt.has_pass() => "Accept only after rechecking current artifacts and resources.",
        _ if attempt.is_active() || attempt.parked => {
            "Inspect this exact backend and attempt. Reconcile ambiguous or stopped work before retry; no automatic relaunch or termination."
        }
        Need::Verify => "Run the configured verification checks.",
        _ if attempt.execution == Outcome::Completed && attempt.status() != Some(Status::Failed) && attempt.rejections.is_empty() => {
            "Run the configured verification checks."
        }
        _ => "Repair the work in a new attempt; nexus status gives the command.",
    }
    .into()
}

pub const INVENTORY_HINT: &str =
    "Run IDs are an inventory, not validated outcomes; inspect an individual run for current evidence.";

pub fn inventory(inventory: &Inventory) -> String {
    let runs: Vec<_> = inventory.runs.iter().map(|id| id.as_str()).collect();
    let mut text = format!("Nexus runs: {}\n", if runs.is_empty() { "none".into() } else { runs.join(", ") });
    for (name, lock) in [("writer.lock", &inventory.lock), ("recovery.lock", &inventory.recovery_lock)] {
        let Some(lock) = lock else { continue };
        let owner = lock
            .owner
            .as_ref()
            .map_or("unknown".into(), |it| format!("pid {} on {} since {}", it.pid, it.hostname, it.created_at));
        let _ = writeln!(text, "{name}: {}\n  Owner: {}\n  {}", lock.hash, safe::line(&owner), lock.recovery);
    }
    text + INVENTORY_HINT + "\n"
}
