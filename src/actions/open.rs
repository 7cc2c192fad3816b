//! `start` and `retry`, and the part of `launch` and `claim` that opens the attempt.

use std::sync::Arc;

use uuid::Uuid;

use super::dependencies::hold_setup_back;
use super::hidden::prepare_for_agent;
use super::lineage::Occasion;
use super::merging::{Merge, merge};
use super::private::{can_use_trees, finish_publishing, later_edits};
use super::reader::{RunReader, position};
use super::transaction::{Preparation, SharedPaths, Transaction};
use crate::error::{Error, Result};
use crate::ledger::{Backend, Opening, Owner, Place, Run};
use crate::plan::{Task, TaskId};
use crate::runner::rules_missing_for_copies;
use crate::workspace::{Aside, Change, Depth, NewAttempt};

/// The attempt that a caller asks for.
pub(super) struct Request {
    pub id: Uuid,
    pub backend: Backend,
    pub owner: Option<Owner>,
    /// Which of the task's workers is to be started.
    pub worker: usize,
    pub retry: bool,
    pub private: bool,
}

/// An attempt that is ready to be recorded.
pub(super) struct ReadyToOpen {
    pub opening: Opening,
    /// The earlier work that a new private tree starts with.
    pub carried: Option<Merge>,
}

/// Opens a host's attempt in the project itself, unless the task can only work in a private tree.
pub fn start(reader: &RunReader, task: &TaskId, backend: &Backend, retry: bool) -> Result<Arc<Run>> {
    let run = open_for_host(reader, task, backend, retry, false)?;
    if let Some(attempt) = run.attempt(position(&run.plan, task)?)
        && !attempt.place.in_project()
        && let Some(directory) = reader.project.workspace.work(attempt.work_id()).directory()?
    {
        let why = why_it_needs_tree(run.task(position(&run.plan, task)?));
        reader.project.note(format_args!("Task {task} {why}, so its work is done in {}", directory.display()));
    }
    Ok(run)
}

pub(super) fn open_for_host(
    reader: &RunReader,
    task: &TaskId,
    backend: &Backend,
    retry: bool,
    private: bool,
) -> Result<Arc<Run>> {
    finish_publishing(reader)?;
    let private = private || needs_tree(reader, task)?;
    let request = Request { id: Uuid::new_v4(), backend: backend.clone(), owner: None, worker: 0, retry, private };
    let prepare = |preparation: &mut Preparation| {
        let ReadyToOpen { opening, carried } = prepare_opening(preparation, &request)?;
        if private && opening.work.is_none() {
            let earlier = carried.as_ref().map(|carried| &carried.change);
            make_claimed_tree(reader, preparation.run, preparation.task, request.id, earlier)?;
        }
        Ok(opening)
    };
    let opened = Transaction::new(reader, task).prepare_and_apply(prepare, |run, opening, context| {
        run.open(context.task, opening.clone(), context.situation(), context.now)
    });
    let (run, _) = opened.inspect_err(|error| discard_if_refused(reader, &request, error))?;
    Ok(run)
}

/// Whether the task works in a private tree whatever was asked for. It fails if it must and cannot.
pub(super) fn needs_tree(reader: &RunReader, id: &TaskId) -> Result<bool> {
    let (run, index) = reader.load_task(id)?;
    let task = run.task(index);
    if !task.needs_tree() {
        return Ok(false);
    }
    let why = why_it_needs_tree(task);
    let remedy = if task.scopeless { " Give it a scope." } else { "" };
    can_use_trees(reader).map_err(|obstacle| {
        Error::unavailable(format!("Task {id} {why}, so it needs a private tree, but {obstacle}.{remedy}"))
    })?;
    Ok(true)
}

fn why_it_needs_tree(task: &Task) -> &'static str {
    if task.scopeless { "has no scope" } else { "is in a run with hidden checks" }
}

/// After any other error the attempt may be on record, and then its work is needed.
pub(super) fn discard_if_refused(reader: &RunReader, request: &Request, error: &Error) {
    if error.refusal().is_some() {
        // What cannot be discarded now is swept up later.
        let _ = reader.project.workspace.work(request.id).discard();
    }
}

pub(super) fn prepare_opening(preparation: &mut Preparation, request: &Request) -> Result<ReadyToOpen> {
    let Preparation { run, task, reader, .. } = *preparation;
    let workspace = &reader.project.workspace;
    // The rules come first, so that a refusal does not wait for git.
    let situation = preparation.observe(Occasion::Routine, SharedPaths::Taking)?;
    run.may_open(task, request.backend.kind, request.retry, situation)?;

    // This may be a second try, after the run changed under the first.
    workspace.work(request.id).discard()?;
    let continued = run.work_to_continue(task, &request.backend, request.private);
    let continued = continued.filter(|&id| workspace.work(id).is_open());
    if let Some((id, last)) = continued.zip(run.attempt(task)) {
        // Only `diff --attempt` needs this, and that says so if it is missing.
        let _ = workspace.work(id).keep_stage(last.id);
    }
    if !request.private
        && let Err(error) = workspace.work(continued.unwrap_or(request.id)).begin_in_place(&run.id, run.task(task))
    {
        reader.project.note(format_args!("The change of task {} will not be recorded. {error}", run.task(task).id));
    }

    let carried = if request.private && continued.is_none() { earlier_change(reader, run, task)? } else { None };
    let scope = preparation.scanner.scope(run.task(task), Depth::Cached)?;
    let opening = Opening {
        unmerged: carried.as_ref().map(|carried| preparation.blobs.lines(&carried.conflicts)).unwrap_or_default(),
        id: request.id,
        backend: request.backend.clone(),
        owner: request.owner.clone(),
        worker: request.worker,
        retry: request.retry,
        private: request.private,
        work: continued,
        baseline: preparation.blobs.text(scope.listing.0),
        revision: workspace.git().and_then(|git| git.head()),
        watch: if request.private && run.has_own_watch(task, request.backend.kind) {
            preparation.fresh_watch()?
        } else {
            preparation.new_watch()?
        },
    };
    Ok(ReadyToOpen { opening, carried })
}

/// What a private retry goes on from: the last attempt's unpublished changes, merged with the project as it is now.
/// The shared paths that tasks take turns with start afresh.
fn earlier_change(reader: &RunReader, run: &Run, index: usize) -> Result<Option<Merge>> {
    let Some(last) = run.attempt(index) else { return Ok(None) };
    let work = reader.project.workspace.work(last.work_id());
    if last.place.was_edited_in_place() || !work.exists() {
        return Ok(None);
    }
    // Finishing deletes a claimed tree, which must not happen under the caller's feet.
    let stands_in_it = reader.project.current_work() == Some(last.work_id());
    let mut unpublished = if stands_in_it { work.change()? } else { work.finish()? };
    if last.place == Place::Published {
        unpublished = later_edits(reader, last)?;
    }
    let task = run.task(index);
    let own = unpublished.within(|path| task.may_write(path) && !task.unmerged().any(|turn| turn.covers(path)));
    merge(&work, task, run.plan.setup.as_ref(), &own, &[]).map(Some)
}

/// The tree lies inside the project's folder, because that is where assistants may write by default.
fn make_claimed_tree(reader: &RunReader, run: &Run, index: usize, id: Uuid, earlier: Option<&Change>) -> Result<()> {
    let workspace = &reader.project.workspace;
    let missing = rules_missing_for_copies(workspace.root(), &workspace.claimed_directories())?;
    if !missing.is_empty() {
        let rules = missing.join(", ");
        let remedy = if run.task(index).scopeless { "Have" } else { "Claim without --private, or have" };
        return Err(Error::input(
            "A private tree would hold copies of files that Claude Code's settings keep from being read.",
        )
        .hint(format!("{remedy} a person add these deny rules to .claude/settings.json: {rules}")));
    }
    let task = &prepare_for_agent(reader, run, run.task(index))?;
    let _no_setup = hold_setup_back(reader.project)?;
    workspace.claimed_tree(&NewAttempt { run: &run.id, task, id, earlier, undone: None, aside: &Aside::new() })?;
    Ok(())
}
