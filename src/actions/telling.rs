//! `tell`, and `retry` without an input: a person's word that lets a task go on.

use super::input::statement;
use super::private::finish_publishing;
use super::reader::{RunReader, position};
use super::transaction::Transaction;
use crate::command::Command;
use crate::error::Result;
use crate::ledger::{Phase, Refusal};
use crate::plan::TaskId;

pub fn tell(reader: &RunReader, task: &TaskId, text: &str) -> Result<()> {
    let text = statement("TEXT", Some(text))?;
    let told = Transaction::new(reader, task).apply(|run, context| run.tell(context.task, text.clone(), context.now));
    let run = told.map_err(|error| match error.refusal() {
        Some(Refusal::AlreadyAccepted) => {
            let reject = reader.suggest(Command::Reject { task: task.clone(), note: "WHAT TO CHANGE" });
            error.hint("To have it changed, send it back.").next(reject)
        }
        _ => error,
    })?;
    if run.phase(position(&run.plan, task)?).is_some_and(Phase::is_active) {
        reader.project.note("The attempt that is under way does not hear this. Its reviewer and any later attempt do.");
    }
    Ok(())
}

/// Gives `task`, or else every failed task, another attempt. Returns those tasks.
pub fn grant_retries(reader: &RunReader, task: Option<&TaskId>) -> Result<Vec<TaskId>> {
    finish_publishing(reader)?;
    let run = reader.load()?;
    run.require_open()?;
    let failed = (0..run.tasks.len()).filter(|&task| run.has_failed(task)).map(|task| run.task(task).id.clone());
    let tasks = task.map_or_else(|| failed.collect(), |task| vec![task.clone()]);
    for task in &tasks {
        Transaction::new(reader, task).apply(|run, context| run.grant_retry(context.task))?;
    }
    Ok(tasks)
}
