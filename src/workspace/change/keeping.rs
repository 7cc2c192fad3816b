//! Freeing the store's space, and what becomes of work that belongs to no run.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::landing::{CANDIDATE, LANDING, Landing};
use super::record::is_outside_project;
use super::work::{BASE, CHANGE, Delivery, SUBMITTED};
use super::{Base, Change, Work, WorkRecord};
use crate::error::{Doing, Result};
use crate::plan::{Digest, RunId, STATE_FOLDER, TaskId};
use crate::sys;
use crate::workspace::Workspace;
use crate::workspace::source::below;

/// An attempt is begun here before the ledger records it. So one that is younger than this is not cleared away,
/// even if it has changed nothing.
const TIME_TO_RECORD: Duration = Duration::from_secs(3600);

/// A [`LastRescue`].
const RESCUED: &str = "rescued.json";

/// A host may go on editing its tree after a rescue, so the same work can need another.
#[derive(Default, Serialize, Deserialize)]
struct LastRescue {
    /// Counted from 1.
    number: u32,
    change: Change,
}

/// Work that has been written out as plain files.
#[derive(Debug)]
pub struct Rescued {
    pub task: TaskId,
    pub folder: PathBuf,
}

impl Workspace {
    /// The size of the contents in the store.
    pub fn stored_bytes(&self) -> u64 {
        self.store().bytes(&self.root.join(STATE_FOLDER).join("cache/stored-bytes"))
    }

    /// Deletes the contents that no attempt needs. A record that cannot be read stops it, with nothing deleted.
    pub fn collect_garbage(&self) -> Result<()> {
        let store = self.store();
        store.delete_unless(|| {
            let mut needed = HashSet::new();
            for id in store.attempts() {
                self.work(id).add_needed_contents(&mut needed)?;
            }
            Ok(needed)
        })
    }

    /// This project's attempts for runs of this name, and `recorded`, which may date from before it was moved.
    pub fn works_of(&self, run: &RunId, recorded: &[Uuid]) -> Vec<Work<'_>> {
        let mut ids = BTreeSet::from_iter(recorded.iter().copied());
        ids.extend(self.old_attempts(run));
        ids.extend(self.attempts_named(run).filter(|(_, attempt)| self.is_home_of(attempt)).map(|(id, _)| id));
        ids.into_iter().map(|id| self.work(id)).collect()
    }

    /// Deletes all of a run's work, whether published or not, and frees its space.
    pub fn discard_work(&self, run: &RunId, recorded: &[Uuid]) -> Result<()> {
        for work in self.works_of(run, recorded) {
            // The worker of a deleted ledger may still be running. Its work is rescued once it has stopped.
            if recorded.contains(&work.id) || !work.is_in_use() {
                work.discard()?;
            }
        }
        self.collect_garbage()
    }

    /// The same, and after the project's last run its idle trees go too.
    pub fn remove_work(&self, run: &RunId, recorded: &[Uuid]) -> Result<()> {
        self.discard_work(run, recorded)?;
        let has_other_runs = self
            .store()
            .attempts()
            .into_iter()
            .any(|id| self.work(id).recorded_attempt().is_some_and(|attempt| self.is_home_of(&attempt)));
        if !has_other_runs {
            self.clear_idle_trees(Duration::ZERO);
        }
        Ok(())
    }

    /// Deals with the run's attempts that its ledger lacks: a kill came first, or the ledger was deleted with
    /// `git clean -fdx` or its whole work tree. No command can reach such work, so it is written out.
    pub fn rescue_unrecorded(&self, run: &RunId, recorded: &[Uuid]) -> Vec<Result<Rescued>> {
        let mut ids = BTreeSet::from_iter(self.old_attempts(run));
        for (id, attempt) in self.attempts_named(run) {
            let has_no_home = !Path::new(&sys::unescape(&attempt.project)).join(STATE_FOLDER).exists();
            if self.is_home_of(&attempt) || has_no_home {
                ids.insert(id);
            }
        }
        for id in recorded {
            ids.remove(id);
        }
        ids.into_iter().filter_map(|id| self.work(id).rescue().transpose()).collect()
    }

    fn attempts_named(&self, run: &RunId) -> impl Iterator<Item = (Uuid, WorkRecord)> {
        let attempts = self.store().attempts().into_iter();
        let attempts = attempts.filter_map(move |id| Some((id, self.work(id).recorded_attempt()?)));
        attempts.filter(move |(_, attempt)| attempt.run == *run)
    }

    fn is_home_of(&self, attempt: &WorkRecord) -> bool {
        attempt.project == sys::escape_os(&self.root)
    }
}

impl Work<'_> {
    fn add_needed_contents(&self, needed: &mut HashSet<Digest>) -> Result<()> {
        if let Some(record) = self.in_place() {
            needed.extend(record.contents());
        }
        let base: Base = self.store.load(self.id, BASE)?.unwrap_or_default();
        let change: Change = self.store.load(self.id, CHANGE)?.unwrap_or_default();
        let is_published = self.delivery()? == Some(Delivery::Published);
        let submitted: Change = self.store.load(self.id, SUBMITTED)?.unwrap_or_default();
        let candidate: Change = self.store.load(self.id, CANDIDATE)?.unwrap_or_default();
        let landing = self.store.load::<Landing>(self.id, LANDING)?.map(|landing| landing.merged).unwrap_or_default();
        let stages = self.stages()?;
        let removal = self.recorded_removal()?.map(|removal| removal.change).unwrap_or_default();
        let changes = [&change, &submitted, &candidate, &landing, &removal].into_iter().chain(stages.values());
        let files = changes.flat_map(|change| change.files.values());
        let files = files.filter(|file| !(is_published && file.is_bulky()));
        let mut versions = Vec::from_iter(files.flat_map(|file| [file.before, file.after]).flatten());
        versions.extend(base.stored_versions());
        versions.extend(self.replaced()?.iter().map(|file| file.version));
        needed.extend(versions.iter().map(|version| version.entry.digest));
        Ok(())
    }

    /// Whether a nexus process is preparing its tree, or running a worker there.
    fn is_in_use(&self) -> bool {
        let slot = self.recorded_attempt().and_then(|attempt| self.slot(&attempt));
        slot.is_some_and(|slot| slot.is_locked())
    }

    fn rescue(&self) -> Result<Option<Rescued>> {
        if self.is_unusable_old_work() || self.is_in_use() {
            return Ok(None);
        }
        let attempt = self.attempt()?;
        let is_published = self.delivery()? == Some(Delivery::Published);
        let change = if !attempt.private {
            Change::default()
        } else if is_published {
            self.missing_from_project(&self.leftovers()?)
        } else if self.slot(&attempt).is_some_and(|slot| slot.pooled) {
            self.finish()?
        } else {
            // A host may still be at work in its tree, so that is only read.
            self.change()?
        };
        if change.is_empty() {
            // Published work stays until its run is removed, for the sake of the bytes that it replaced.
            if !is_published && self.is_abandoned(&attempt) {
                self.discard()?;
            }
            return Ok(None);
        }

        let last: LastRescue = self.store.load(self.id, RESCUED)?.unwrap_or_default();
        if last.change.files == change.files {
            return Ok(None);
        }
        let number = last.number + 1;
        let writer = self.store.writer()?;
        let name = format!("{}.{}.{:.8}.{number}", attempt.run, attempt.task, self.id.to_string());
        let folder = writer.root.join("rescued").join(name);
        self.write_out(&change, &folder)?;
        writer.save(self.id, RESCUED, &LastRescue { number, change })?;
        Ok(Some(Rescued { task: attempt.task, folder }))
    }

    /// Whether no ledger can still come to record this attempt.
    fn is_abandoned(&self, attempt: &WorkRecord) -> bool {
        let age = sys::nanoseconds(SystemTime::now()) - attempt.began;
        let is_over = self.is_finished() || age >= TIME_TO_RECORD.as_nanos() as i64;
        // A project that has been moved may still have it in its ledger.
        is_over && self.workspace.is_home_of(attempt)
    }

    /// Writes the new files below `folder`, durably, and lists the deleted ones beside it.
    fn write_out(&self, change: &Change, folder: &Path) -> Result<()> {
        sys::remove_tree(folder).and_then(|()| fs::create_dir_all(folder)).doing("create", folder)?;
        let mut deleted = String::new();
        let mut written = Vec::new();
        for (path, file) in &change.files {
            let Some(version) = file.after else {
                deleted.extend([path, "\n"]);
                continue;
            };
            let inside = if is_outside_project(path) { path.replace("../", "_parent/") } else { path.clone() };
            let place = below(folder, &inside);
            let object = self.store.intact_object(&version.entry.digest, path)?;
            let write = || {
                fs::create_dir_all(place.parent().unwrap_or(folder))?;
                if version.is_link() {
                    return sys::symlink(sys::unescape(&sys::escape(&fs::read(&object)?)), &place);
                }
                fs::copy(&object, &place)?;
                sys::set_mode(&place, version.mode)
            };
            write().doing("write", &place)?;
            written.extend(place.ancestors().take_while(|outer| outer.starts_with(folder)).map(Path::to_owned));
        }
        if !deleted.is_empty() {
            let list = folder.with_added_extension("deleted");
            fs::write(&list, deleted).doing("write", &list)?;
            written.push(list);
        }
        written.extend(folder.ancestors().skip(1).take(2).map(Path::to_owned));
        sys::sync_all_of(&written, folder).doing("sync", folder)
    }
}
