//! Commands for a person at a terminal: looking at a run, and deciding about it.

use std::path::PathBuf;

use clap::Subcommand;

use super::context::{Context, Exit};
use super::diff;
use super::options::Target;
use crate::actions::{self, PlanSource, Project, RunReader};
use crate::error::Result;
use crate::plan::{RunId, TaskId};
use crate::render::json::object;
use crate::render::{replies, safe, status};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what needs attention, and the next command to type
    #[command(after_help = "Example: nexus status release api")]
    Status {
        /// The run [default: the only open one, or a line for each]
        run: Option<RunId>,
        /// Show this task's attempts and evidence
        task: Option<TaskId>,
        /// List every task
        #[arg(long)]
        all: bool,
    },
    /// Show what a task's worker and checks printed
    #[command(after_help = "Example: nexus logs release api --follow")]
    Logs {
        #[command(flatten)]
        target: Target,
        /// The attempt, counted from 1 [default: the last]
        #[arg(long, value_name = "N")]
        attempt: Option<usize>,
        /// Print output as it comes, until the task's processes have ended
        #[arg(short, long, conflicts_with = "attempt")]
        follow: bool,
    },
    /// Show what a task or a whole run changed, as a patch that git apply takes
    #[command(after_help = "Example: nexus diff release api")]
    Diff(diff::Args),
    /// Put a task's private work into the project, to be finished by hand
    #[command(after_help = "Example: nexus apply release api")]
    Apply {
        #[command(flatten)]
        target: Target,
        /// Write over files that have changed meanwhile. Their bytes are kept
        #[arg(long)]
        force: bool,
    },
    /// Approve work that waits at a checkpoint, or take doubted work as it is
    #[command(after_help = "Example: nexus approve release prd --note \"Scope agreed\"")]
    Approve {
        #[command(flatten)]
        target: Target,
        /// A remark to keep with the approval
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// Send passed or accepted work back, or give a task one more attempt
    #[command(after_help = "Example: nexus reject release api --note \"Keep the old route working\"")]
    Reject {
        #[command(flatten)]
        target: Target,
        /// What the next worker should know
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: String,
    },
    /// Replace a run's plan, and pin its resources and executables afresh
    #[command(after_help = "Example: nexus amend release --reason \"Node was upgraded\"")]
    Amend {
        /// The run
        run: RunId,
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
        /// The run
        run: RunId,
        /// Also give up private work that never reached the project
        #[arg(long)]
        discard: bool,
    },
}

pub fn perform(command: Command, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    match command {
        Command::Status { run: Some(run), task: Some(task), .. } => {
            let detail = actions::task_detail(&project.run(run), &task)?;
            context.reply(&detail, status::task)?;
        }
        Command::Status { run, all, .. } => show_status(&project, run, all, context)?,
        Command::Logs { target, attempt, follow } => {
            let reader = project.run(target.run);
            let logs = if follow {
                let print = |lines: &str| context.reply(&object! { "output": lines }, |_| safe::text(lines));
                actions::follow_logs(&reader, &target.task, print)?
            } else {
                actions::logs(&reader, &target.task, attempt)?
            };
            context.reply(&logs, replies::logs)?;
        }
        Command::Diff(args) => diff::perform(&args, &project, context)?,
        Command::Apply { target, force } => {
            let reader = project.run(target.run);
            actions::apply(&reader, &target.task, force)?;
            show_task_status(&reader, &target.task, context)?;
        }
        Command::Approve { target, note } => {
            let reader = project.run(target.run);
            project.runner.catch_signals();
            actions::approve(&reader, &target.task, note.as_deref())?;
            show_task_status(&reader, &target.task, context)?;
        }
        Command::Reject { target, note } => {
            let reader = project.run(target.run);
            actions::reject(&reader, &target.task, &note)?;
            show_task_status(&reader, &target.task, context)?;
        }
        Command::Amend { run, widen: Some(task), reason, dry_run, .. } => {
            project.runner.catch_signals();
            let widened = actions::widen(&project.run(run), &task, reason.as_deref(), dry_run)?;
            context.reply(&widened, replies::widened)?;
            return Ok(Exit::success_if(widened.failure.is_none()));
        }
        Command::Amend { run, widen: None, plan, reason, dry_run } => {
            // Without --widen, clap has made sure that there is a reason.
            let reason = reason.unwrap_or_default();
            let source = plan.as_deref().map(PlanSource::File);
            let amended = actions::amend(&project.run(run), source, &reason, dry_run)?;
            context.reply(&amended, replies::amended)?;
        }
        Command::Remove { run, discard } => {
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

fn show_status(project: &Project, mut run: Option<RunId>, all: bool, context: &Context) -> Result<()> {
    // A project's only run need not be named. JSON keeps one shape however many runs there are.
    if run.is_none()
        && !context.json
        && let [only] = project.open_runs()?.as_slice()
    {
        run = Some(only.clone());
    }
    let Some(run) = run else {
        return show_overview(project, context);
    };
    let report = actions::status(&project.run(run), all)?;
    context.reply(&report, status::report)
}

fn show_overview(project: &Project, context: &Context) -> Result<()> {
    let runs = actions::overview(project)?;
    if runs.is_empty()
        && let Some(elsewhere) = project.runs_elsewhere()
    {
        let text = format!("There are no runs here.\n{}\n", safe::line(&elsewhere));
        return context.reply_with_text(&object! { "runs": &runs, "hint": &elsewhere }, text);
    }
    context.reply_with_text(&object! { "runs": &runs }, status::overview(&runs))
}
