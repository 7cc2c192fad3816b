//! Gathering the facts that freshness is judged on.

use super::OpenRun;
use crate::error::Result;
use crate::ledger::{Blob, Comparison, Facts, Footprint, Listing, Run, TaskFacts, named};
use crate::plan::Task;
use crate::workspace::{Depth, Scanner, map_in_parallel};

/// With fewer tasks than this, threads cost more than they save.
const MANY_TASKS: usize = 64;

impl OpenRun<'_> {
    /// `thoroughly` is a task of which every byte is to be read, whatever the cache says.
    pub(super) fn observe(
        &self,
        run: &Run,
        scanner: &Scanner,
        tasks: &[usize],
        thoroughly: Option<usize>,
    ) -> Result<Facts> {
        let with_evidence = tasks.iter().filter(|&&task| run.verification(task).is_some()).count();
        let tasks = map_in_parallel(tasks, with_evidence >= MANY_TASKS, |&task| {
            let depth = if thoroughly == Some(task) { Depth::EveryByte } else { Depth::Cached };
            self.sight(run, scanner, task, depth).map(|sight| (task, sight))
        });
        Ok(Facts { plan_hash: run.plan_hash, tasks: tasks.into_iter().collect::<Result<_>>()? })
    }

    fn sight(&self, run: &Run, scanner: &Scanner, index: usize, depth: Depth) -> Result<TaskFacts> {
        let task = run.task(index);
        let changed_resources = scanner.changed_resources(task, depth);
        let mut sight = TaskFacts { revision: run.tasks[index].revision, changed_resources, ..TaskFacts::default() };
        let Some(pass) = run.attempt(index).and_then(|attempt| attempt.evidence()) else { return Ok(sight) };
        sight.scope = Some(self.scope_against(scanner, task, &pass.basis.scope, pass.basis.original, depth)?);
        for (path, recorded) in &pass.basis.shared {
            let listing = scanner.shared(path, depth)?.unwrap_or_default().listing;
            sight.shared.insert(path.clone(), self.against(scanner, recorded, &listing)?);
        }
        sight.damaged = !pass.blobs().all(|blob| self.project.store.is_whole(&self.id, blob));
        Ok(sight)
    }

    pub(super) fn scope_against(
        &self,
        scanner: &Scanner,
        task: &Task,
        recorded: &Blob,
        original: bool,
        depth: Depth,
    ) -> Result<Comparison> {
        match scanner.scope_unless(task, recorded, original, depth)? {
            Some(present) => self.against(scanner, recorded, &present),
            None => Ok(Comparison { listing: recorded.clone(), differences: Vec::new() }),
        }
    }

    fn against(&self, scanner: &Scanner, recorded: &Blob, present: &Listing) -> Result<Comparison> {
        if present.blob() == *recorded {
            return Ok(Comparison { listing: recorded.clone(), differences: Vec::new() });
        }
        let before = self.project.store.listing(&self.id, recorded).unwrap_or_default();
        let present = scanner.with_newly_ignored(present, &before)?;
        Ok(Comparison { listing: present.blob(), differences: before.differences(&present) })
    }

    /// The project's other runs. One that cannot be read blocks only itself.
    pub fn others(&self, may_write: bool) -> Result<Vec<Footprint>> {
        let (footprints, unreadable) = self.project.store.other_footprints(&self.id, may_write)?;
        if !unreadable.is_empty() {
            self.project
                .note(format_args!("Could not check scopes against the unreadable run {}.", named(&unreadable)));
        }
        Ok(footprints)
    }
}
