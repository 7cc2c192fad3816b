//! Where private work is kept, and what becomes of work that no ledger records.

use std::fs;
use std::path::PathBuf;

use uuid::Uuid;

use super::changes::Node;
use super::{DELIVERED, START, Work};
use crate::error::{Doing, Result};
use crate::plan::{Digest, RunId, STATE_FOLDER, TaskId};
use crate::sys;
use crate::workspace::Workspace;

impl Workspace {
    /// In git's own folder if there is one, where neither `git clean` nor any crawler goes.
    pub(super) fn private_root(&self) -> PathBuf {
        match self.git.as_ref().and_then(|git| git.folders()) {
            Some(folders) => folders.own.join("nexus"),
            None => self.private_root_without_git(),
        }
    }

    fn private_root_without_git(&self) -> PathBuf {
        self.root.join(STATE_FOLDER).join("private")
    }

    /// Where a run's new work goes, and where work from before a `git init` is.
    fn private_folders(&self, run: &RunId) -> [PathBuf; 2] {
        // One repository may hold several projects.
        let name = |prefix: &str| format!("{run}.{:.8}", Digest::of(prefix).hex().as_str());
        let prefix = self.git.as_ref().map_or("", |git| git.prefix());
        [self.private_root().join(name(prefix)), self.private_root_without_git().join(name(""))]
    }

    pub fn work(&self, run: &RunId, attempt: Uuid) -> Work<'_> {
        let [usual, older] = self.private_folders(run).map(|folder| folder.join(attempt.to_string()));
        Work { workspace: self, folder: if older.exists() { older } else { usual } }
    }

    /// Deals with attempts that are not on record: a kill came first, or `git clean -fdx` took the ledger.
    /// Says for which tasks it found work, and in which folders it has put that.
    pub fn sweep_private_work(&self, run: &RunId, recorded: impl Fn(Uuid) -> bool) -> Vec<Result<(TaskId, PathBuf)>> {
        let [folder, _] = self.private_folders(run);
        let attempts = super::names_in(&folder).into_iter().flatten().filter_map(|name| name.parse().ok());
        let unrecorded = attempts.filter(|&attempt| !recorded(attempt));
        unrecorded.filter_map(|attempt| self.work(run, attempt).rescue(run, attempt).transpose()).collect()
    }

    pub fn remove_private_work(&self, run: &RunId) -> Result<()> {
        self.private_folders(run).iter().try_for_each(|folder| sys::remove_tree(folder).doing("remove", folder))
    }
}

impl Work<'_> {
    /// Whether the worker changed anything that is evidence.
    pub fn matters(&self) -> Result<bool> {
        Ok(self.has(START) && self.harvested()?.matter())
    }

    /// Without a ledger no command can reach the work, so it is written out as plain files, once.
    fn rescue(&self, run: &RunId, attempt: Uuid) -> Result<Option<(TaskId, PathBuf)>> {
        // Delivered work stays until its run is removed, for the sake of the bytes that it replaced.
        if self.is_mounted() || self.has(DELIVERED) {
            return Ok(None);
        }
        if !self.matters()? {
            self.discard();
            return Ok(None);
        }
        let (task, changes) = (self.start()?.task, self.harvested()?);
        let name = format!("{run}.{task}.{:.8}", attempt.to_string());
        let folder = self.workspace.private_root().join("rescued").join(name);
        fs::create_dir_all(&folder).doing("create", &folder)?;
        self.write_out(&changes, &folder)?;
        let deleted = changes.paths.iter().filter(|(_, change)| change.new == Node::NoFile && !change.ignored);
        let deleted: String = deleted.flat_map(|(path, _)| [path.as_str(), "\n"]).collect();
        if !deleted.is_empty() {
            fs::write(folder.with_added_extension("deleted"), deleted).doing("write beside", &folder)?;
        }
        self.mark_delivered()?;
        Ok(Some((task, folder)))
    }
}
