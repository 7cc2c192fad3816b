//! Which task a file is evidence for, where several have changed it: the last.

use std::collections::{BTreeSet, HashMap};

use super::{Attempt, Blob, Listing, Phase, Run, TaskFacts, Tick};
use crate::plan::{RelPath, enclosing};

/// `None` for a path that no task has taken over.
type Ticks = HashMap<String, Option<Tick>>;

/// When a task last took each path over, in any run of the project.
#[derive(Default)]
pub struct LastChanges {
    /// The files that private work has changed outside its scope.
    merged: Ticks,
    /// Scopes, and the shared paths that tasks took turns with.
    owned: Ticks,
}

impl LastChanges {
    /// It can answer for the differences in `found` alone. `read` gives a stored listing. One that cannot be read
    /// takes nothing over.
    pub fn of<'a>(
        runs: impl IntoIterator<Item = &'a Run>,
        found: impl IntoIterator<Item = &'a TaskFacts>,
        mut read: impl FnMut(&Run, &Blob) -> Option<Listing>,
    ) -> Self {
        let mut last = Self::default();
        for facts in found {
            for path in facts.comparisons().flat_map(|files| &files.differences) {
                last.merged.insert(path.clone(), None);
            }
            for path in facts.changed.iter().flat_map(|changed| &changed.differences) {
                last.owned.extend(enclosing(path).map(|outer| (outer.to_owned(), None)));
            }
        }
        // A closed run goes stale no more, so an edit to a file that it answered for would stale nobody.
        for run in runs.into_iter().filter(|run| run.closed.is_none()) {
            for (task, record) in run.plan.tasks.iter().zip(&run.tasks).filter(|(_, record)| record.undone.is_none()) {
                for attempt in &record.attempts {
                    let Some(verification) = attempt.verifications().next_back() else { continue };
                    let basis = &verification.basis;
                    if basis.changed.is_none() && last.owned.is_empty() {
                        continue;
                    }
                    // Work that has been sent back is still in the project, so its files are still not an earlier task's.
                    let Some(tick) = attempt.landing().or(attempt.landed) else { continue };
                    if let Some(listing) = basis.changed.as_ref().and_then(|blob| read(run, blob)) {
                        for path in listing.paths() {
                            keep_latest(&mut last.merged, path, tick);
                        }
                    }
                    for path in task.scope.iter().chain(basis.shared.keys()).map(RelPath::as_str) {
                        keep_latest(&mut last.owned, path, tick);
                    }
                }
            }
        }
        last
    }

    /// Those of the differences in `found` that a later task answers for.
    pub fn superseded(&self, attempt: &Attempt, found: &TaskFacts) -> BTreeSet<String> {
        let mut superseded = BTreeSet::new();
        let (Some(pass), Some(landed)) = (attempt.evidence(), attempt.landing()) else { return superseded };
        let is_after = |ticks: &Ticks, path: &str, tick| ticks.get(path).is_some_and(|it| *it > Some(tick));
        for path in found.shared.values().chain(&found.scope).flat_map(|files| &files.differences) {
            if is_after(&self.merged, path, pass.tick) {
                superseded.insert(path.clone());
            }
        }
        for path in found.changed.iter().flat_map(|changed| &changed.differences) {
            if is_after(&self.merged, path, landed) || enclosing(path).any(|outer| is_after(&self.owned, outer, landed))
            {
                superseded.insert(path.clone());
            }
        }
        superseded
    }
}

fn keep_latest(ticks: &mut Ticks, path: &str, tick: Tick) {
    if let Some(latest) = ticks.get_mut(path) {
        *latest = Some(tick).max(*latest);
    }
}

impl Attempt {
    /// When its work became part of the project, if it still is. Work that is being published is the latest of all.
    pub fn landing(&self) -> Option<Tick> {
        if self.phase() == Phase::Publishing {
            return Some(Tick::STILL);
        }
        if !self.has_landed() {
            return None;
        }
        // Earlier formats did not note it.
        self.landed.or_else(|| self.verifications().next_back().map(|verification| verification.tick))
    }
}
