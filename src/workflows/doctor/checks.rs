//! Trying a plan's checks in the shell and in a private tree, and telling why they differ.

use std::collections::HashSet;

use serde_json::json;
use uuid::Uuid;

use super::Finding;
use crate::actions::{FailedProgram, PlanSource, Preflight, Project};
use crate::error::Result;
use crate::ledger::named;
use crate::plan::{Plan, RunId, Task};
use crate::runner::withheld_variables;
use crate::workflows::draft::{self, CHECK_TIMEOUT_MS, Draft};
use crate::workflows::{detect, starter};

const SUBJECT: &str = "checks";
/// A large plan has a list of checks for each task, and they would tell the same.
const MOST_LISTS: usize = 5;

/// The plan of the only open run, or else the starter plan, or else one with the checks that `nexus do` would find.
pub fn usual_plan(project: &Project) -> Result<Option<Plan>> {
    let root = project.workspace.root();
    if !project.open_runs()?.is_empty() {
        return Ok(Some(Plan::clone(&project.run_or_implied(None, None)?.load()?.plan)));
    }
    if root.join(starter::PLAN).exists() {
        return project.pin(PlanSource::File(&root.join(starter::PLAN))).map(Some);
    }
    let Some(command) = detect::test_command(root) else { return Ok(None) };
    let checks = [draft::check("test", &command, CHECK_TIMEOUT_MS)];
    let task = json!({ "id": "work", "objective": "Pass the tests.", "checks": checks });
    project.pin(PlanSource::Text(&Draft::new(unused_id(), vec![task]).text())).map(Some)
}

/// Under the plan's own id, a trial would have to wait for its run.
fn unused_id() -> RunId {
    format!("doctor-{}", Uuid::new_v4()).parse().expect("it is a valid id")
}

pub(super) fn examine(project: &Project, plan: &Plan, add: &mut dyn FnMut(Finding)) {
    let mut missing = HashSet::new();
    for worker in plan.tasks.iter().flat_map(Task::executions) {
        if let Err(why) = project.workspace.scanner().program(worker.invocation())
            && missing.insert(&worker.command)
        {
            add(Finding::problem("agent", format!("The plan's worker cannot be started: {why}."), "Install it."));
        }
    }

    let mut seen = HashSet::new();
    let mut tasks = Vec::new();
    for task in plan.tasks.iter().flat_map(|task| task.template().into_iter().chain([task])) {
        let mut task = task.without_hidden_checks();
        task.checks.retain(|check| !check.invocation().is_built_in_check());
        if !task.checks.is_empty() && seen.insert(task.checks_digest()) {
            tasks.push(task);
        }
    }
    for task in tasks.iter().take(MOST_LISTS) {
        add(compare(project, plan, task).unwrap_or_else(|error| {
            let remedy = error.guidance().unwrap_or("Fix that. nexus amend pins a changed program again.".into());
            Finding::problem(SUBJECT, format!("Those of task {} cannot be tried. {error}", task.id), remedy)
        }));
    }
    if tasks.len() > MOST_LISTS {
        let found = format!("{} more lists of checks were not tried.", tasks.len() - MOST_LISTS);
        add(Finding::lacking(SUBJECT, found, "Give --plan a plan with just those tasks."));
    }
}

fn compare(project: &Project, plan: &Plan, task: &Task) -> Result<Finding> {
    let commands = Vec::from_iter(task.checks.iter().map(|check| check.invocation().command_line())).join("; ");
    let in_project = |task: &Task| Preflight::begin(project, &plan.alone(task, unused_id()))?.check_in_project();
    let failing = |finding: Finding, failed: FailedProgram| Finding { output: failed.output, ..finding };

    if let Some(failed) = in_project(&as_in_shell(task, true))? {
        let found = format!("In your shell too, {} {}.", failed.command, failed.ending);
        let remedy = "Fix that, unless the work is to. Until then, nexus cannot tell whether it would pass in a tree.";
        return Ok(failing(Finding::lacking(SUBJECT, found, remedy), failed));
    }
    let Some(failed) = Preflight::begin(project, &plan.alone(task, unused_id()))?.check_in_tree()? else {
        return Ok(Finding::ok(SUBJECT, format!("They pass in your shell and in a private tree: {commands}")));
    };
    let remedy = if in_project(task)?.is_none() {
        "It needs something that a tree lacks. If it writes outside the project, list that path in the task's writable. \
         Otherwise give the task a scope and \"isolate\": false."
            .to_owned()
    } else if in_project(&as_in_shell(task, false))?.is_none() {
        "It needs a variable of your shell. Give the check \"inheritEnv\": true.".to_owned()
    } else {
        format!(
            "It needs one of {}, which may be secrets. Name that in the check's passEnv.",
            named(&withheld_variables())
        )
    };
    let found = format!("{} passes in your shell, but in a private tree it {}.", failed.command, failed.ending);
    Ok(failing(Finding::problem(SUBJECT, found, remedy), failed))
}

fn as_in_shell(task: &Task, with_secrets: bool) -> Task {
    let mut task = task.clone();
    for check in &mut task.checks {
        check.inherit_env = true;
        if with_secrets {
            check.pass_env.extend(withheld_variables());
        }
    }
    task
}
