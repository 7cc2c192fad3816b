//! What one run needs to know about the others in its project.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Run, Time, Watch};
use crate::plan::{RelPath, RunId, TaskId};

/// A path that one attempt has to itself for now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub run: RunId,
    pub task: TaskId,
    pub path: RelPath,
    pub kind: HoldKind,
}

/// Whom a hold keeps waiting. Were it everyone, a holder could wait for a task that waits for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HoldKind {
    /// Finished work that cannot be verified until a task upstream is accepted: nobody.
    Stalled,
    /// Finished work that awaits its checks: whoever would write the path.
    Resting,
    /// An active attempt: whoever would write the path, or check it.
    Active,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub run: RunId,
    pub updated_at: Time,
    pub holds: Vec<Hold>,
    /// For each shared path, when a task last passed with it, and which.
    pub passes: BTreeMap<RelPath, (Time, TaskId)>,
    pub watch: Option<Watch>,
    /// Some work in place is still under way, or waits for its verdict.
    pub at_work: bool,
}

impl Run {
    pub fn footprint(&self) -> Footprint {
        let mut footprint = Footprint {
            run: self.id.clone(),
            updated_at: self.updated_at,
            holds: Vec::new(),
            passes: BTreeMap::new(),
            watch: self.watch.clone(),
            at_work: false,
        };
        for ((task, record), stalled) in self.plan.tasks.iter().zip(&self.tasks).zip(self.stalled()) {
            let Some(attempt) = record.attempts.last() else { continue };
            let kind = match (attempt.is_active(), stalled) {
                (true, _) => HoldKind::Active,
                (_, true) => HoldKind::Stalled,
                _ => HoldKind::Resting,
            };
            let scope = task.scope.iter().filter(|_| attempt.is_active());
            let shared = task.shared.iter().filter(|_| attempt.is_active() || attempt.awaits_verification());
            let hold = |path: &RelPath| Hold { run: self.id.clone(), task: task.id.clone(), path: path.clone(), kind };
            footprint.holds.extend(scope.chain(shared).map(hold));
            footprint.at_work |=
                record.open_in_place && (attempt.is_active() || (attempt.is_complete() && !attempt.has_failed()));
            let Some(pass) = attempt.evidence() else { continue };
            for path in pass.basis.shared.keys() {
                let this = (pass.ended_at.unwrap_or(pass.started_at), task.id.clone());
                if footprint.passes.get(path).is_none_or(|latest| *latest < this) {
                    footprint.passes.insert(path.clone(), this);
                }
            }
        }
        footprint
    }

    /// For each task, whether any task upstream of it is unaccepted.
    fn stalled(&self) -> Vec<bool> {
        let (graph, mut stalled) = (self.plan.graph(), vec![false; self.tasks.len()]);
        for &task in graph.order() {
            stalled[task] = graph.dependencies(task).iter().any(|&other| stalled[other] || !self.is_accepted(other));
        }
        stalled
    }
}
