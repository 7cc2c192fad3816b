//! `start` and `retry`, and the part of `launch` that opens the attempt.

use std::sync::Arc;

use uuid::Uuid;

use super::private::finish_publishing;
use super::reader::RunReader;
use super::transaction::{Preparation, SharedPaths, Transaction};
use crate::error::Result;
use crate::ledger::{Backend, Opening, Owner, Run};
use crate::plan::TaskId;
use crate::workspace::{Depth, Snapshot};

/// The attempt that a caller asks for.
pub(super) struct NewAttempt {
    pub id: Uuid,
    pub backend: Backend,
    pub owner: Option<Owner>,
    pub retry: bool,
    pub private: bool,
}

/// Opens a host's attempt.
pub fn start(reader: &RunReader, task: &TaskId, backend: &Backend, retry: bool) -> Result<Arc<Run>> {
    finish_publishing(reader)?;
    let attempt = NewAttempt { id: Uuid::new_v4(), backend: backend.clone(), owner: None, retry, private: false };
    let (run, _) = Transaction::new(reader, task).prepare_and_apply(
        |preparation| prepare_opening(preparation, &attempt),
        |run, (opening, _), context| run.open(context.task, opening.clone(), context.situation(), context.now),
    )?;
    Ok(run)
}

/// Also gives the task's scope as the attempt finds it.
pub(super) fn prepare_opening(preparation: &mut Preparation, attempt: &NewAttempt) -> Result<(Opening, Snapshot)> {
    let Preparation { run, task, reader, .. } = *preparation;
    // The rules come first, so that a refusal does not wait for git.
    let situation = preparation.observe(Depth::Cached, SharedPaths::Taking)?;
    run.may_open(task, attempt.backend.kind, attempt.retry, situation)?;

    let scope = preparation.scanner.scope(run.task(task), Depth::Cached)?;
    let opening = Opening {
        id: attempt.id,
        backend: attempt.backend.clone(),
        owner: attempt.owner.clone(),
        retry: attempt.retry,
        private: attempt.private,
        baseline: preparation.blobs.text(scope.listing.0.clone()),
        revision: reader.project.workspace.git().and_then(|git| git.head()),
        watch: if attempt.private { None } else { preparation.new_watch()? },
    };
    Ok((opening, scope))
}
