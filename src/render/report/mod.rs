//! A run as a page, a Markdown summary or JUnit XML.

mod graph;
pub mod html;
pub mod junit;
pub mod markdown;
mod timeline;

use crate::actions::{StatusReport, TaskDetail};
use crate::ledger::State;
use crate::plan::Plan;

pub struct Report<'a> {
    pub plan: &'a Plan,
    pub status: &'a StatusReport,
    /// In the plan's order.
    pub tasks: &'a [TaskDetail],
}

/// A mark for each state, so that none is told by colour alone.
fn mark(state: State) -> char {
    match state {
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
fn milliseconds(task: &TaskDetail) -> u64 {
    let spans = task.attempts.iter().flat_map(|attempt| {
        let checks = attempt.verifications.iter().map(|it| (it.started_at, it.ended_at));
        checks.chain([(attempt.started_at, attempt.ended_at)])
    });
    spans.filter_map(|(start, end)| Some(end?.milliseconds_since(start))).sum()
}
