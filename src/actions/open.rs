//! `start` and `retry`, and the part of `launch` and `claim` that opens the attempt.

use std::sync::Arc;

use uuid::Uuid;

use super::private::{finish_publishing, later_edits};
use super::reader::RunReader;
use super::transaction::{Preparation, SharedPaths, Transaction};
use crate::error::{Error, Result};
use crate::ledger::{Backend, Opening, Owner, Place, Run};
use crate::plan::TaskId;
use crate::runner::rules_missing_for_copies;
use crate::workspace::{Change, Depth, NewAttempt};

/// The attempt that a caller asks for.
pub(super) struct Request {
    pub id: Uuid,
    pub backend: Backend,
    pub owner: Option<Owner>,
    pub retry: bool,
    pub private: bool,
}

/// Opens a host's attempt in the project itself.
pub fn start(reader: &RunReader, task: &TaskId, backend: &Backend, retry: bool) -> Result<Arc<Run>> {
    open_for_host(reader, task, backend, retry, false)
}

pub(super) fn open_for_host(
    reader: &RunReader,
    task: &TaskId,
    backend: &Backend,
    retry: bool,
    private: bool,
) -> Result<Arc<Run>> {
    finish_publishing(reader)?;
    let request = Request { id: Uuid::new_v4(), backend: backend.clone(), owner: None, retry, private };
    let prepare = |preparation: &mut Preparation| {
        let opening = prepare_opening(preparation, &request)?;
        if private && opening.work.is_none() {
            make_claimed_tree(reader, preparation.run, preparation.task, request.id)?;
        }
        Ok(opening)
    };
    let opened = Transaction::new(reader, task).prepare_and_apply(prepare, |run, opening, context| {
        run.open(context.task, opening.clone(), context.situation(), context.now)
    });
    let (run, _) = opened.inspect_err(|error| discard_if_refused(reader, &request, error))?;
    Ok(run)
}

/// After any other error the attempt may be on record, and then its work is needed.
pub(super) fn discard_if_refused(reader: &RunReader, request: &Request, error: &Error) {
    if error.refusal().is_some() {
        // What cannot be discarded now is swept up later.
        let _ = reader.project.workspace.work(request.id).discard();
    }
}

pub(super) fn prepare_opening(preparation: &mut Preparation, request: &Request) -> Result<Opening> {
    let Preparation { run, task, reader, .. } = *preparation;
    let workspace = &reader.project.workspace;
    // The rules come first, so that a refusal does not wait for git.
    let situation = preparation.observe(Depth::Cached, SharedPaths::Taking)?;
    run.may_open(task, request.backend.kind, request.retry, situation)?;

    // This may be a second try, after the run changed under the first.
    workspace.work(request.id).discard()?;
    let continued = run.work_to_continue(task, &request.backend, request.private);
    let continued = continued.filter(|&id| workspace.work(id).is_open());
    if !request.private
        && let Err(error) = workspace.work(continued.unwrap_or(request.id)).begin_in_place(&run.id, run.task(task))
    {
        reader.project.note(format_args!("The change of task {} will not be recorded. {error}", run.task(task).id));
    }

    let scope = preparation.scanner.scope(run.task(task), Depth::Cached)?;
    Ok(Opening {
        id: request.id,
        backend: request.backend.clone(),
        owner: request.owner.clone(),
        retry: request.retry,
        private: request.private,
        work: continued,
        baseline: preparation.blobs.text(scope.listing.0),
        revision: workspace.git().and_then(|git| git.head()),
        watch: if request.private && request.owner.is_some() {
            preparation.fresh_watch()?
        } else {
            preparation.new_watch()?
        },
    })
}

/// What a private retry goes on from: the last attempt's unpublished changes to the scope. Shared paths start afresh.
pub(super) fn earlier_change(reader: &RunReader, run: &Run, task: usize) -> Result<Option<Change>> {
    let Some(last) = run.attempt(task) else { return Ok(None) };
    let work = reader.project.workspace.work(last.work_id());
    if last.place.was_edited_in_place() || !work.exists() {
        return Ok(None);
    }
    let mut unpublished = work.finish()?;
    if last.place == Place::Published {
        unpublished = later_edits(reader, last)?;
    }
    let scope = &run.task(task).scope;
    Ok(Some(unpublished.within(|path| scope.iter().any(|own| own.covers(path)))))
}

/// The tree lies inside the project's folder, because that is where assistants may write by default.
fn make_claimed_tree(reader: &RunReader, run: &Run, index: usize, id: Uuid) -> Result<()> {
    let workspace = &reader.project.workspace;
    let missing = rules_missing_for_copies(workspace.root(), &workspace.claimed_directories())?;
    if !missing.is_empty() {
        let rules = missing.join(", ");
        return Err(Error::input(
            "A private tree would hold copies of files that .claude/settings.json keeps from being read.",
        )
        .hint(format!("Claim without --private, or have a person add these deny rules: {rules}")));
    }
    let task = run.task(index);
    let earlier = earlier_change(reader, run, index)?;
    workspace.claimed_tree(&NewAttempt { run: &run.id, task, id, earlier: earlier.as_ref() })?;
    Ok(())
}
