//! `accept`, `approve` and `reject`.

use std::sync::Arc;

use super::OpenRun;
use super::input::statement;
use super::transact::{Look, Prelude};
use crate::error::Result;
use crate::ledger::Run;
use crate::plan::TaskId;
use crate::state::Keep;
use crate::workspace::Depth;

impl OpenRun<'_> {
    pub fn accept(&self, task: &TaskId) -> Result<Arc<Run>> {
        self.finish_publishing()?;
        self.accept_after(task, None, &Keep::default())
    }

    /// `prelude` is recorded with the acceptance, or not at all.
    pub(super) fn accept_after(&self, task: &TaskId, prelude: Option<Prelude>, keep: &Keep) -> Result<Arc<Run>> {
        let prepare = |look: &mut Look| {
            let (run, task) = (look.run, look.task);
            run.may_accept(task, look.observe(Depth::EveryByte, false)?)?;
            Ok(run.is_last_watched(task) && !self.strays(run, &look.survey).files.is_empty())
        };
        let accepted = self.change(task).after(prelude, keep).prepare_and_apply(prepare, |run, strays_stand, at| {
            run.accept(at.task, at.situation(), at.now)?;
            run.release_watch(*strays_stand);
            Ok(())
        });
        Ok(accepted?.0)
    }

    pub fn approve(&self, task: &TaskId, note: Option<&str>) -> Result<Arc<Run>> {
        let note = note.map(|note| statement("note", Some(note))).transpose()?;
        self.finish_publishing()?;
        let approved = self.change(task).prepare_and_apply(
            |look| look.observe(Depth::EveryByte, false).map(drop),
            |run, (), at| run.approve(at.task, note.clone(), at.situation(), at.now),
        );
        Ok(approved?.0)
    }

    pub fn reject(&self, task: &TaskId, note: &str) -> Result<Arc<Run>> {
        let note = statement("note", Some(note))?;
        self.finish_publishing()?;
        self.change(task).apply(|run, at| run.reject(at.task, note.clone(), at.now))
    }
}
