//! What every form of the report shows about a task.

use crate::actions::TaskDetail;
use crate::ledger::State;

/// A mark for each state, so that none is told by colour alone.
pub fn mark(state: State) -> char {
    match state {
        State::Undone => '↶',
        State::Accepted => '✓',
        State::Failed => '✗',
        State::Stale => '↻',
        State::Blocked => '!',
        State::Approval => '?',
        State::Running => '●',
        State::Ready => '○',
        State::Waiting => '·',
    }
}

/// The time that a task's workers and checks took, over all its attempts.
pub fn milliseconds(task: &TaskDetail) -> u64 {
    let mut total = 0;
    for attempt in &task.attempts {
        if let Some(end) = attempt.ended_at {
            total += end.milliseconds_since(attempt.started_at);
        }
        for verification in &attempt.verifications {
            if let Some(end) = verification.ended_at {
                total += end.milliseconds_since(verification.started_at);
            }
        }
    }
    total
}
