//! What `nexus do` says before its run starts.

use super::safe;
use super::style::BOLD;
use super::words::{counted, usage};
use crate::ledger::named;
use crate::workflows::command_line;
use crate::workflows::goal::{Progress, Proposal, ProposedTask};

/// A longer plan is shown by its tasks' titles alone, and then only the first of those.
const MOST_IN_FULL: usize = 12;
const MOST_LISTED: usize = 40;
const MOST_LINES_IN_FULL: usize = 8;

pub fn progress(step: &Progress) -> String {
    let line = match step {
        Progress::Checking(checks) => {
            format!("Trying the checks: {}", Vec::from_iter(checks.iter().map(|it| command_line(it))).join("; "))
        }
        Progress::SettingUp(command) => format!("They fail, so installing the project's dependencies: {command}"),
        Progress::CheckingInTree => "Trying them in a private copy of the project.".to_owned(),
        Progress::Planning(agent) => format!("Asking {agent} for a plan."),
        Progress::PlanningAgain(problem) => format!("Asking again. {problem}"),
    };
    safe::line(&line) + "\n"
}

pub fn proposal(proposal: &Proposal) -> String {
    let Proposal { run_id, tasks, checks, agent, review, jobs, finished, planning } = proposal;
    let mut text = format!("{BOLD}{run_id}{BOLD:#}: {}", counted(tasks.len(), "task"));
    if *finished > 0 {
        text += &format!(", and {finished} finished already");
    }
    text += "\n";
    for task in tasks.iter().take(MOST_LISTED) {
        text += &proposed_task(task, tasks.len() <= MOST_IN_FULL);
    }
    if tasks.len() > MOST_LISTED {
        text += &format!("  and {} more; --print-plan shows them all\n", tasks.len() - MOST_LISTED);
    }
    text += &format!("Each must pass: {}\n", safe::line(&checks.join("; ")));
    if let Some(agent) = agent {
        let reviewed = if *review { ", and reviews each in a new session" } else { "" };
        text += &format!("{} does them, up to {jobs} at once{reviewed}.\n", safe::line(agent));
    }
    if let Some(cost) = planning {
        let parts = usage(cost);
        if !parts.is_empty() {
            text += &format!("Planning took {}.\n", parts.join("; "));
        }
    }
    text
}

fn proposed_task(task: &ProposedTask, in_full: bool) -> String {
    let objective = safe::text(&task.objective);
    let mut lines = objective.lines().filter(|line| !line.trim().is_empty());
    let mut text = format!("  {BOLD}{}{BOLD:#}  {}", task.task_id, lines.next().unwrap_or_default());
    if !task.depends_on.is_empty() {
        text += &format!(" (after {})", named(&task.depends_on));
    }
    text += "\n";
    if in_full {
        let mut details: Vec<_> = lines.map(str::to_owned).collect();
        details.extend(task.acceptance.iter().map(|statement| format!("- {}", safe::line(statement))));
        for line in details.iter().take(MOST_LINES_IN_FULL) {
            text += &format!("      {line}\n");
        }
        if details.len() > MOST_LINES_IN_FULL {
            text += &format!("      ({} more)\n", counted(details.len() - MOST_LINES_IN_FULL, "line"));
        }
    }
    text
}
