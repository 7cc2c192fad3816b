//! Gathering the facts that freshness is judged on.

use super::OpenRun;
use crate::error::Result;
use crate::ledger::{Blob, Facts, Footprint, Listing, Run, Seen, Sight, named};
use crate::plan::Task;
use crate::workspace::{Depth, Survey, map_in_parallel};

/// With fewer tasks than this, threads cost more than they save.
const MANY_TASKS: usize = 64;

impl OpenRun<'_> {
    /// `thoroughly` is a task of which every byte is to be read, whatever the cache says.
    pub(super) fn observe(
        &self,
        run: &Run,
        survey: &Survey,
        tasks: &[usize],
        thoroughly: Option<usize>,
    ) -> Result<Facts> {
        let with_evidence = tasks.iter().filter(|&&task| run.verification(task).is_some()).count();
        let sights = map_in_parallel(tasks, with_evidence >= MANY_TASKS, |&task| {
            let depth = if thoroughly == Some(task) { Depth::EveryByte } else { Depth::Cached };
            self.sight(run, survey, task, depth).map(|sight| (task, sight))
        });
        Ok(Facts { plan_hash: run.plan_hash, sights: sights.into_iter().collect::<Result<_>>()? })
    }

    fn sight(&self, run: &Run, survey: &Survey, index: usize, depth: Depth) -> Result<Sight> {
        let task = run.task(index);
        let changed_resources = survey.changed_resources(task, depth);
        let mut sight = Sight { revision: run.tasks[index].revision, changed_resources, ..Sight::default() };
        let Some(pass) = run.attempt(index).and_then(|attempt| attempt.evidence()) else { return Ok(sight) };
        sight.scope = Some(self.scope_against(survey, task, &pass.basis.scope, pass.basis.original, depth)?);
        for (path, recorded) in &pass.basis.shared {
            let listing = survey.shared(path, depth)?.unwrap_or_default().listing;
            sight.shared.insert(path.clone(), self.against(recorded, &listing));
        }
        sight.damaged = !pass.blobs().all(|blob| self.project.store.is_whole(&self.id, blob));
        Ok(sight)
    }

    pub(super) fn scope_against(
        &self,
        survey: &Survey,
        task: &Task,
        recorded: &Blob,
        original: bool,
        depth: Depth,
    ) -> Result<Seen> {
        let unchanged = || Seen { listing: recorded.clone(), differences: Vec::new() };
        Ok(survey
            .scope_unless(task, recorded, original, depth)?
            .map_or_else(unchanged, |other| self.against(recorded, &other)))
    }

    fn against(&self, recorded: &Blob, present: &Listing) -> Seen {
        let listing = present.blob();
        let before = (listing != *recorded).then(|| self.project.store.listing(&self.id, recorded).unwrap_or_default());
        Seen { listing, differences: before.map(|before| before.differences(present)).unwrap_or_default() }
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
