//! `accept`, `approve` and `reject`, and the tasks that an accepted list adds to the plan.

use std::path::Path;
use std::sync::Arc;

use super::executor::Executor;
use super::input::statement;
use super::lineage::Occasion;
use super::private::{finish_publishing, finish_work, save_claimed_work};
use super::project::Project;
use super::reader::{RunReader, position};
use super::transaction::{FirstTransition, Preparation, SharedPaths, Transaction};
use super::verify::verify;
use crate::command::Command;
use crate::error::{Doing, Error, Result};
use crate::ledger::{Attempt, Blob, Phase, Refusal, Run, Stale};
use crate::plan::json::compact;
use crate::plan::{Digest, MAX_LIST_BYTES, Plan, RelPath, TaskId};
use crate::sys;
use crate::workspace::{Pinning, Scanner};

/// The plan with the tasks that a list has added.
#[derive(Clone)]
struct GrownPlan {
    plan: Plan,
    /// The plan without them, as JSON.
    previous: Blob,
}

pub fn accept(reader: &RunReader, task: &TaskId) -> Result<Arc<Run>> {
    finish_publishing(reader)?;
    accept_after(reader, task, None)
}

/// The mirrored `accept`, which also takes doubted work as it is.
pub fn accept_on_a_persons_word(reader: &RunReader, task: &TaskId) -> Result<Arc<Run>> {
    let (run, index) = reader.load_task(task)?;
    if run.phase(index) == Some(Phase::Doubted) {
        let run = approve(reader, task, None)?;
        if run.is_accepted(position(&run.plan, task)?) {
            return Ok(run);
        }
    }
    accept(reader, task)
}

pub(super) fn accept_after(reader: &RunReader, task: &TaskId, first: Option<FirstTransition>) -> Result<Arc<Run>> {
    let prepare = |preparation: &mut Preparation| {
        let Preparation { run, task, .. } = *preparation;
        run.may_accept(task, preparation.observe(Occasion::Acceptance, SharedPaths::Leaving)?)?;
        preparation.observe_strays_if_last();
        grow_plan(preparation)
    };
    let (run, _) = Transaction::new(reader, task).after(first).prepare_and_apply(prepare, |run, grown, context| {
        run.accept(context.task, context.situation(), context.now)?;
        match grown.clone() {
            Some(GrownPlan { plan, previous }) => run.grow(task, plan, previous, context.now),
            None => Ok(()),
        }
    })?;
    finish_work(reader, &run, position(&run.plan, task)?);
    Ok(run)
}

/// `None` unless the task's work is a list that has new tasks.
fn grow_plan(preparation: &mut Preparation) -> Result<Option<GrownPlan>> {
    let Preparation { run, task, reader, .. } = *preparation;
    let Some(generation) = &run.task(task).generates else { return Ok(None) };
    let Some(pass) = run.verification(task) else { return Ok(None) };

    // The plan must grow from the very bytes that were verified.
    let bytes = read_list(reader.project.workspace.root(), &generation.from)?;
    let mut verified = None;
    for listing in pass.basis.changed.iter().chain([&pass.basis.scope]) {
        verified = verified.or(reader.project.store.listing(&reader.id, listing)?.get(generation.from.as_str()));
    }
    if verified.is_none_or(|entry| entry.digest != Digest::of(&bytes)) {
        return Err(Refusal::Stale(Stale::Files(vec![generation.from.to_string()])).into());
    }

    let plan = add_tasks(reader.project.workspace.scanner(), &run.plan, &run.task(task).id, &generation.from, &bytes)?;
    if plan.tasks.len() == run.tasks.len() {
        return Ok(None);
    }
    Ok(Some(GrownPlan { plan, previous: preparation.blobs.text(compact(&run.plan)) }))
}

/// `plan` with the tasks that the file `list` has now.
pub(super) fn with_listed_tasks(project: &Project, plan: &Plan, generator: &TaskId, list: &RelPath) -> Result<Plan> {
    add_tasks(project.workspace.scanner(), plan, generator, list, &read_list(project.workspace.root(), list)?)
}

/// Fails unless the tasks in `list` could join the plan. As a check in a private tree, it judges that tree's files.
pub fn validate_listed_tasks(project: &Project, plan: &Plan, generator: &TaskId, list: &RelPath) -> Result<()> {
    let (folder, scanner) = match &project.tree {
        Some(tree) => (tree.directory.as_path(), project.workspace.scanner_of_copy(tree)),
        None => (project.workspace.root(), project.workspace.scanner()),
    };
    add_tasks(scanner, plan, generator, list, &read_list(folder, list)?).map(drop)
}

fn read_list(folder: &Path, list: &RelPath) -> Result<Vec<u8>> {
    sys::read_regular(&folder.join(list), false, MAX_LIST_BYTES).doing("read", list)
}

fn add_tasks(scanner: Scanner, plan: &Plan, generator: &TaskId, list: &RelPath, bytes: &[u8]) -> Result<Plan> {
    let text = sys::text_of(bytes).doing("read", list)?;
    let grown = plan.grown(generator, &text, &Pinning::new(scanner));
    grown.map_err(|problems| Error::from(problems).hint(format!("Correct {list}.")))
}

pub fn approve(reader: &RunReader, task: &TaskId, note: Option<&str>) -> Result<Arc<Run>> {
    let note = note.map(|note| statement("note", Some(note))).transpose()?;
    finish_publishing(reader)?;
    let (run, index) = reader.load_task(task)?;
    if run.attempt(index).is_some_and(Attempt::has_doubts_to_waive) {
        Transaction::new(reader, task)
            .apply(|run, context| run.waive_doubts(context.task, note.clone(), context.now))?;
        return Ok(verify(reader, task, Executor::new(reader).verify_options(true))?.run);
    }
    let (run, ()) = Transaction::new(reader, task).prepare_and_apply(
        |preparation| preparation.observe(Occasion::Acceptance, SharedPaths::Leaving).map(|_| ()),
        |run, (), context| run.approve(context.task, note.clone(), context.situation(), context.now),
    )?;
    Ok(run)
}

pub fn reject(reader: &RunReader, task: &TaskId, note: &str) -> Result<Arc<Run>> {
    let note = statement("note", Some(note))?;
    finish_publishing(reader)?;
    save_claimed_work(reader, task);
    let run =
        Transaction::new(reader, task).apply(|run, context| run.reject(context.task, note.clone(), context.now))?;
    if run.tasks[position(&run.plan, task)?].attempts.iter().any(|attempt| attempt.landed.is_some()) {
        let undo = reader.suggest(Command::Undo(task.clone()));
        reader.project.note(format_args!(
            "Its work stays in the project, for the next attempt to go on from. {undo} takes it out."
        ));
    }
    Ok(run)
}
