//! Commands for a person at a terminal: looking at a run, and deciding about it.

use std::path::PathBuf;

use clap::Subcommand;

use super::context::{Context, Exit};
use super::diff;
use super::options::{OptionalRun, RunAndTask};
use crate::actions::{self, PlanSource, Project, RunReader};
use crate::error::Result;
use crate::plan::{RunId, TaskId};
use crate::render::json::object;
use crate::render::{replies, safe, status};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show where a run or a task stands, and what to type next
    #[command(after_help = "Example: nexus status release api")]
    Status {
        #[command(flatten)]
        target: RunAndTask,
        /// List every task
        #[arg(long)]
        all: bool,
    },
    /// Show what a task's worker and checks printed
    #[command(after_help = "Example: nexus logs release api --follow")]
    #[command(override_usage = "nexus logs [OPTIONS] [RUN] <TASK>")]
    Logs {
        #[command(flatten)]
        target: RunAndTask,
        /// The attempt, counted from 1 [default: the last]
        #[arg(long, value_name = "N")]
        attempt: Option<usize>,
        /// Print output as it comes, until the task's processes have ended
        #[arg(short, long, conflicts_with = "attempt")]
        follow: bool,
    },
    /// Show what a task or a whole run changed, as a patch
    #[command(after_help = "Example: nexus diff release api")]
    Diff(diff::Args),
    /// Put a task's private work into the project, to finish by hand
    #[command(after_help = "Example: nexus apply release api")]
    #[command(override_usage = "nexus apply [OPTIONS] [RUN] <TASK>")]
    Apply {
        #[command(flatten)]
        target: RunAndTask,
        /// Write over files that have changed meanwhile. Their bytes are kept
        #[arg(long)]
        force: bool,
    },
    /// Approve doubted work, or work that waits at a checkpoint
    #[command(after_help = "Example: nexus approve release prd --note \"Scope agreed\"")]
    #[command(override_usage = "nexus approve [OPTIONS] [RUN] <TASK>")]
    Approve {
        #[command(flatten)]
        target: RunAndTask,
        /// A remark to keep with the approval
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// Send work back to be done again, with a note
    #[command(after_help = "Example: nexus reject release api --note \"Keep the old route working\"")]
    #[command(override_usage = "nexus reject [OPTIONS] --note <TEXT> [RUN] <TASK>")]
    Reject {
        #[command(flatten)]
        target: RunAndTask,
        /// What the next worker should know
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: String,
    },
    /// Answer a task's question, or guide its next attempt
    #[command(after_help = "Example: nexus tell release api \"Use port 8080\"")]
    #[command(override_usage = "nexus tell [OPTIONS] [RUN] <TASK> <TEXT>")]
    Tell {
        /// The run [default: the only open one that has the task], the task, and what to tell it
        #[arg(value_name = "WORD", num_args = 2..=3, required = true)]
        words: Vec<String>,
    },
    /// Change a run's plan, or accept changed programs and resources
    #[command(after_help = "Example: nexus amend release --reason \"Node was upgraded\"")]
    Amend {
        #[command(flatten)]
        run: OptionalRun,
        /// The new plan, or - for standard input [default: the present one]
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
        /// Grant this task the other files that its private work changed, and verify that work again
        #[arg(long, value_name = "TASK", conflicts_with = "plan")]
        widen: Option<TaskId>,
        /// Why
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true, required_unless_present = "widen")]
        reason: Option<String>,
        /// Print what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Delete an inactive run and its evidence
    #[command(after_help = "Example: nexus remove release")]
    Remove {
        /// The run [default: the only open one]
        run: Option<RunId>,
        /// Also give up private work that never reached the project
        #[arg(long)]
        discard: bool,
    },
}

pub fn perform(command: Command, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    match command {
        Command::Status { target, all } => show_status(&project, &target, all, context)?,
        Command::Logs { target, attempt, follow } => {
            let (reader, task) = target.resolve_task(&project)?;
            let logs = if follow {
                let print = |lines: &str| context.reply(&object! { "output": lines }, |_| safe::text(lines));
                actions::follow_logs(&reader, &task, print)?
            } else {
                actions::logs(&reader, &task, attempt)?
            };
            context.reply(&logs, replies::logs)?;
        }
        Command::Diff(args) => diff::perform(&args, &project, context)?,
        Command::Apply { target, force } => {
            let (reader, task) = target.resolve_task(&project)?;
            actions::apply(&reader, &task, force)?;
            show_task_status(&reader, &task, context)?;
        }
        Command::Approve { target, note } => {
            let (reader, task) = target.resolve_task(&project)?;
            project.runner.catch_signals();
            actions::approve(&reader, &task, note.as_deref())?;
            show_task_status(&reader, &task, context)?;
        }
        Command::Reject { target, note } => {
            let (reader, task) = target.resolve_task(&project)?;
            actions::reject(&reader, &task, &note)?;
            show_task_status(&reader, &task, context)?;
        }
        Command::Tell { words } => {
            let (text, names) = words.split_last().expect("clap requires at least two words");
            let (reader, task) = RunAndTask::parse(names)?.resolve_task(&project)?;
            actions::tell(&reader, &task, text)?;
            show_task_status(&reader, &task, context)?;
        }
        Command::Amend { run, widen: Some(task), reason, dry_run, .. } => {
            project.runner.catch_signals();
            let widened = actions::widen(&run.reader(&project)?, &task, reason.as_deref(), dry_run)?;
            context.reply(&widened, replies::widened)?;
            return Ok(Exit::success_if(widened.failure.is_none()));
        }
        Command::Amend { run, widen: None, plan, reason, dry_run } => {
            // Without --widen, clap has made sure that there is a reason.
            let reason = reason.unwrap_or_default();
            let source = plan.as_deref().map(PlanSource::File);
            let amended = actions::amend(&run.reader(&project)?, source, &reason, dry_run)?;
            context.reply(&amended, replies::amended)?;
        }
        Command::Remove { run, discard } => {
            let run = match run {
                Some(run) => run,
                None => project.run_to_remove()?,
            };
            actions::remove(&project.run(run.clone()), discard)?;
            context.reply_with_text(&object! { "removed": &run }, format!("Removed run {run}.\n"))?;
        }
    }
    Ok(Exit::SUCCESS)
}

/// Prints the state that a command has left a task in, and what to do next.
pub fn show_task_status(reader: &RunReader, task: &TaskId, context: &Context) -> Result<()> {
    let status = actions::task_status(reader, task)?;
    context.reply(&status, replies::task_status)
}

fn show_status(project: &Project, target: &RunAndTask, all: bool, context: &Context) -> Result<()> {
    // JSON keeps one shape however many runs there are.
    if target.is_empty() && (context.json || project.open_runs()?.len() != 1) {
        return show_overview(project, context);
    }
    match target.resolve(project)? {
        (reader, Some(task)) => context.reply(&actions::task_detail(&reader, &task)?, status::task),
        (reader, None) => context.reply(&actions::status(&reader, all)?, status::report),
    }
}

fn show_overview(project: &Project, context: &Context) -> Result<()> {
    let runs = actions::overview(project)?;
    if runs.is_empty()
        && let Some(last) = project.last_closed_run()?
    {
        let text = format!("No run is open. The last, {last}, has been committed.\nNext: nexus do GOAL\n");
        return context.reply_with_text(&object! { "runs": &runs, "lastClosed": &last }, text);
    }
    if runs.is_empty()
        && let Some(elsewhere) = project.runs_elsewhere()
    {
        let text = format!("There are no runs here.\n{}\n", safe::line(&elsewhere));
        return context.reply_with_text(&object! { "runs": &runs, "hint": &elsewhere }, text);
    }
    context.reply_with_text(&object! { "runs": &runs }, status::overview(&runs))
}
