//! `remove`: delete a run, its evidence and its private copies.

use super::OpenRun;
use super::private::{attempt_ids, every_record};
use crate::error::{Doing, Error, Result};
use crate::ledger::{Place, Run, named};
use crate::state::Patience;
use crate::sys::{self, flock};

impl OpenRun<'_> {
    /// The file that a `nexus run` keeps locked.
    pub fn supervisor_lock(&self) -> std::path::PathBuf {
        self.lease_folder().join("run.lock")
    }

    /// `discard` gives up work that never reached the project.
    pub fn remove(&self, discard: bool) -> Result<()> {
        self.finish_publishing()?;
        let seen = self.load()?;
        self.require_inactive(&seen)?;
        if !discard {
            self.require_published(&seen)?;
            self.require_no_only_copies(&seen)?;
            self.sweep_private_work(Some(&seen));
        }
        let writer = self.lock(Patience::Usual)?;
        if self.load()?.sequence != seen.sequence {
            return Err(
                Error::unavailable(format!("Run {} changed just now.", self.id)).hint("Look at it, and try again.")
            );
        }
        writer.remove(&self.id)?;
        self.project.workspace.remove_work(&self.id, &attempt_ids(&seen))?;
        sys::remove_tree(&self.lease_folder()).doing("remove", self.lease_folder())
    }

    fn require_published(&self, run: &Run) -> Result<()> {
        let mut unpublished = Vec::new();
        for record in every_record(run).filter(|record| record.accepted_at.is_none()) {
            // A private retry carries the work on, so only the last of such a series can hold any.
            let series = record.attempts.split(|attempt| attempt.place == Place::InPlace);
            for last in series.filter_map(<[_]>::last).filter(|last| !last.place.in_project()) {
                let work = self.project.workspace.work(last.id);
                if work.exists() && !work.change()?.is_empty() {
                    unpublished.push(&record.id);
                    break;
                }
            }
        }
        let Some(first) = unpublished.first() else { return Ok(()) };
        let (apply, discard) =
            (self.command("apply", first, ""), self.project.command(format_args!("remove {} --discard", self.id)));
        let refusal = format!("Run {} holds work that is not in the project: {}", self.id, named(&unpublished));
        Err(Error::unavailable(refusal).hint(format!("Keep it with {apply}, or give it up with {discard}")))
    }

    fn require_no_only_copies(&self, run: &Run) -> Result<()> {
        let mut files = Vec::new();
        for work in self.project.workspace.works_of(&self.id, &attempt_ids(run)) {
            files.extend(work.only_copies()?.iter().map(|file| format!("{} as {}", file.path, file.kept.display())));
        }
        if files.is_empty() {
            return Ok(());
        }
        let discard = self.project.command(format_args!("remove {} --discard", self.id));
        Err(Error::unavailable(format!("Run {} holds the only copy of your {}", self.id, named(&files)))
            .hint(format!("Copy what you want to keep, and then use {discard}")))
    }

    fn require_inactive(&self, run: &Run) -> Result<()> {
        let active =
            run.tasks.iter().filter(|record| record.attempts.last().is_some_and(|attempt| attempt.is_active()));
        let active: Vec<_> = active.map(|record| &record.id).collect();
        let why = match active.is_empty() {
            false => format!("has active attempts: {}", named(&active)),
            true if flock::is_held(&self.supervisor_lock()).unwrap_or(false) => "is being run.".into(),
            true => return Ok(()),
        };
        Err(Error::unavailable(format!("Run {} {why}", self.id))
            .hint(self.project.command(format_args!("status {}", self.id))))
    }
}
