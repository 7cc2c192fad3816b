//! Why work changes nothing. An agent that could not write still ends its turn as a success, so only nexus can say.

use std::cell::RefCell;

use super::super::reader::RunReader;
use super::super::verify_setup::Subject;
use super::judged_change;
use crate::ledger::{Attempt, Receipt, Run, named};
use crate::plan::{Execution, Sandbox, Task};
use crate::runner::{Job, refused_write};

/// How bubblewrap and `sandbox-exec` begin to complain, when Codex cannot start them.
const SANDBOX_FAILURES: [&str; 2] = ["bwrap: ", "sandbox_apply: "];

/// The sentences of a `no-change` doubt.
pub(super) fn why_nothing_changed(reader: &RunReader, task: &Task, attempt: &Attempt) -> String {
    let left_out = attempt.left_out().map(|paths| reader.lines(paths)).unwrap_or_default();
    if !left_out.is_empty() {
        return format!("The work changes only files that the task may not write: {}.", named(&left_out));
    }
    let seen = "The work changes no file, so the checks passed without it.";
    if attempt.receipt().is_none()
        && let Some(tree) = reader.tree_of(attempt)
    {
        return format!("{seen} Only edits in {} count, and not those in the project's own folder.", tree.display());
    }
    match why_it_could_not_write(reader, task, attempt) {
        Some(cause) => format!("{seen} {cause}"),
        None => seen.to_owned(),
    }
}

/// What to add to a failure, if the worker changed nothing because it could not write.
pub(in crate::actions) fn explain_empty_work(reader: &RunReader, run: &Run, subject: &Subject) -> Option<String> {
    let attempt = run.attempt(subject.index)?;
    if attempt.receipt().is_none() || !judged_change(reader, run, subject).ok()??.is_empty() {
        return None;
    }
    let cause = why_it_could_not_write(reader, &subject.task, attempt)?;
    Some(format!("The work changes no file. {cause}"))
}

/// The cause and its remedy, in sentences.
fn why_it_could_not_write(reader: &RunReader, task: &Task, attempt: &Attempt) -> Option<String> {
    let receipt = attempt.receipt()?;
    let worker = task.workers().nth(attempt.worker)?;
    if worker.sandbox == Some(Sandbox::ReadOnly) {
        return Some(
            "Codex's sandbox is read-only, as it is by default. Set execution.sandbox to workspace-write.".into(),
        );
    }
    if let Some(agent) = &receipt.agent
        && !agent.denied_tools.is_empty()
    {
        let tools = named(&agent.denied_tools);
        return Some(format!(
            "The agent was denied {tools}. List what it needs in execution.allowedTools, and see that no deny rule covers it."
        ));
    }
    let output = output_of(reader, receipt);
    let is_in_place = attempt.place.was_edited_in_place();
    let says_so = receipt.agent.is_some() && SANDBOX_FAILURES.iter().any(|sign| output.contains(sign));
    if says_so || (is_in_place && has_broken_sandbox(reader, worker)) {
        return Some(
            "The agent's own sandbox did not start. Allow user namespaces on this machine, or leave isolate on \
             and use nexus run --isolate, where nexus confines the agent instead."
                .into(),
        );
    }
    // nexus confines no worker in place.
    if is_in_place {
        return None;
    }
    let path = refused_write(&output)?.path.map_or("a path".to_owned(), |path| path.display().to_string());
    Some(format!(
        "The worker could not write {path}, outside its tree. If it should, list that in the task's writable."
    ))
}

/// Some versions of Codex print nothing of that, so it is tried. For a private tree, that was done before the launch.
fn has_broken_sandbox(reader: &RunReader, worker: &Execution) -> bool {
    let project = reader.project;
    if worker.sandbox.is_none() || project.runner.is_remote() {
        return false;
    }
    let Ok((program, digest)) = project.workspace.scanner().program(worker.invocation()) else { return false };
    let Ok(guard) = project.runner.guard() else { return false };
    let guard = RefCell::new(guard);
    let job = Job::worker(worker, program, project.workspace.root(), 0);
    digest == worker.command_hash && job.has_broken_sandbox(|trial| guard.borrow_mut().run(trial))
}

fn output_of(reader: &RunReader, receipt: &Receipt) -> String {
    let streams: Vec<_> = receipt.ending.streams().into_iter().map(|stream| reader.text(stream)).collect();
    let output = streams.join("\n");
    // An agent's events are JSON, in which the output of its commands is quoted.
    if receipt.agent.is_some() { output.replace("\\n", "\n").replace("\\\"", "'").replace('"', "\n") } else { output }
}
