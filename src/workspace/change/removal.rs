//! Taking work out of the project again: all of it or none, whoever saves a file meanwhile.
//!
//! What is to be written is recorded first. Merging the reverse of the work a second time, with files that have lost
//! it already, could conflict or take out too much.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Change, Conflict, Overwrite, Plan, Published, Work};
use crate::error::Result;
use crate::plan::enclosing;
use crate::workspace::source::below;

/// A [`Removal`], from just before it is written.
const REMOVAL: &str = "removal.json";
/// How often the writing goes on after someone has saved one of the files.
const MOST_SAVES_MET: usize = 10;

#[derive(Serialize, Deserialize)]
pub(super) struct Removal {
    pub change: Change,
    is_written: bool,
}

impl Work<'_> {
    /// Takes a published change out of the project again, and keeps the edits that have been made since.
    /// The work then counts as unpublished. After a kill, the same call finishes the job.
    pub fn unpublish(&self, change: &Change) -> Result<Published> {
        if let Some(removal) = self.begun_removal()? {
            return self.write_back(removal);
        }
        let merged = self.merge(&change.reversed(), &[], &|_| true)?;
        if !merged.conflicts.is_empty() {
            return Ok(Published::Conflicts(merged.conflicts));
        }
        self.write_back(merged.change)
    }

    pub(super) fn recorded_removal(&self) -> Result<Option<Removal>> {
        self.store.load(self.id, REMOVAL)
    }

    /// What [`write_back`](Self::write_back) has set out to write since the work was last published.
    /// It lacks the files that were written and have been edited since, which must not lose the work twice.
    pub fn begun_removal(&self) -> Result<Option<Change>> {
        let Some(Removal { mut change, is_written }) = self.recorded_removal()? else { return Ok(None) };
        let root = &self.workspace.root;
        // Every file is staged before the first is changed, and its staged copy goes once it has been written.
        let has_begun = self.unwritten(&change)?.files.len() < change.files.len();
        let is_staged = |path: &str| {
            enclosing(path).skip(1).chain([""]).any(|folder| below(root, folder).join(self.staged_name(path)).exists())
        };
        for Conflict { path, .. } in Plan::new(root, &change)?.conflicts {
            let is_rewritten = change.files.get(&path).is_some_and(|file| file.after.is_some());
            if is_written || (has_begun && is_rewritten && !is_staged(&path)) {
                change.files.remove(&path);
            }
        }
        Ok(Some(change))
    }

    fn record_removal(&self, change: &Change, is_written: bool) -> Result<()> {
        self.store.writer()?.save(self.id, REMOVAL, &Removal { change: change.clone(), is_written })
    }

    pub(super) fn forget_removal(&self) -> Result<()> {
        if self.recorded_removal()?.is_none() {
            return Ok(());
        }
        self.store.writer()?.save(self.id, REMOVAL, &None::<Removal>)
    }

    /// Writes a change that takes this work out of the project, perhaps with other work.
    /// If it meets a conflict, what it has written is put back.
    pub fn write_back(&self, mut removal: Change) -> Result<Published> {
        let mut next = removal.clone();
        let mut saves_met = 0;
        loop {
            self.record_removal(&removal, false)?;
            let conflicts = match self.write_into_project(&next, Overwrite::Never, None)? {
                Published::Conflicts(conflicts) => conflicts,
                done @ Published::Done { .. } => {
                    self.record_removal(&removal, true)?;
                    return Ok(done);
                }
            };
            let merged = self.merge(&self.unwritten(&removal)?, &[], &|_| true)?;
            saves_met += 1;
            if merged.conflicts.is_empty() && saves_met < MOST_SAVES_MET {
                removal.files.extend(merged.change.files.clone());
                next = merged.change;
                continue;
            }

            let in_conflict: HashSet<_> = merged.conflicts.iter().map(|conflict| &conflict.path).collect();
            removal.files.retain(|path, _| !merged.change.files.contains_key(path) && !in_conflict.contains(path));
            self.put_back(&removal)?;
            return Ok(Published::Conflicts(if in_conflict.is_empty() { conflicts } else { merged.conflicts }));
        }
    }

    /// The change, without the files that the project has as it wants them.
    fn unwritten(&self, change: &Change) -> Result<Change> {
        let plan = Plan::new(&self.workspace.root, change)?;
        let mut unwritten = change.clone();
        unwritten.files.retain(|path, _| plan.writes.contains_key(path) || plan.removed_files.contains_key(path));
        Ok(unwritten)
    }

    /// Reverses what has been `written` of a removal. A file that someone has rewritten since stays as it is.
    fn put_back(&self, written: &Change) -> Result<()> {
        let delivery = self.delivery()?;
        let mut reversed = written.reversed();
        for _ in 0..MOST_SAVES_MET {
            let merged = self.merge(&reversed, &[], &|_| true)?;
            if matches!(self.write_into_project(&merged.change, Overwrite::Never, delivery)?, Published::Done { .. }) {
                break;
            }
            reversed = self.unwritten(&merged.change)?;
        }
        self.forget_removal()
    }
}
