//! `start` and `retry`, and the part of `launch` that opens the attempt.

use std::sync::Arc;

use uuid::Uuid;

use super::OpenRun;
use super::transact::{Look, Moment};
use crate::error::Result;
use crate::ledger::{Backend, Opening, Owner, Refusal, Run, Watch};
use crate::plan::TaskId;
use crate::workspace::Depth;

pub(super) struct ReadyToOpen {
    pub opening: Opening,
    watch: Option<Watch>,
}

impl ReadyToOpen {
    pub fn open(&self, run: &mut Run, moment: &Moment) -> Result<(), Refusal> {
        run.open(moment.task, self.opening.clone(), moment.situation(), moment.now)?;
        run.keep_watch(self.watch.as_ref());
        Ok(())
    }
}

pub(super) struct Opener {
    pub id: Uuid,
    pub backend: Backend,
    pub owner: Option<Owner>,
    pub retry: bool,
    pub private: bool,
}

impl OpenRun<'_> {
    /// Opens a host's attempt.
    pub fn start(&self, task: &TaskId, backend: &Backend, retry: bool) -> Result<Arc<Run>> {
        self.finish_publishing()?;
        let opener = Opener { id: Uuid::new_v4(), backend: backend.clone(), owner: None, retry, private: false };
        let prepare = |look: &mut Look| self.prepare_opening(look, &opener);
        Ok(self.change(task).prepare_and_apply(prepare, |run, ready, moment| ready.open(run, moment))?.0)
    }

    pub(super) fn prepare_opening(&self, look: &mut Look, opener: &Opener) -> Result<ReadyToOpen> {
        let (run, task) = (look.run, look.task);
        run.may_open(task, opener.backend.kind, opener.retry, look.observe(Depth::Cached, true)?)?;
        let scope = look.scanner.scope(run.task(task), Depth::Cached)?;
        let (watch, revision) = if opener.private { (None, None) } else { self.new_watch(look)? };
        let opening = Opening {
            id: opener.id,
            backend: opener.backend.clone(),
            owner: opener.owner.clone(),
            retry: opener.retry,
            private: opener.private,
            baseline: look.keep.text(scope.listing.0.clone()),
            revision: revision.or_else(|| self.project.workspace.git()?.head()),
        };
        Ok(ReadyToOpen { opening, watch })
    }
}
