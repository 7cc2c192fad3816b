//! Commands for a person at a terminal: looking at a run, and deciding about it.

use std::path::PathBuf;

use clap::Subcommand;

use super::args::Target;
use super::{Context, Exit};
use crate::actions::{self, PlanSource, Project, RunReader};
use crate::error::Result;
use crate::ledger::named;
use crate::plan::{RunId, TaskId};
use crate::render::json::object;
use crate::render::{self, counted, replies, safe, status};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what needs attention, and the next command to type
    #[command(after_help = "Example: nexus status release api")]
    Status {
        /// The run [default: the only one, or a line for each]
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
    /// Show the work that a task did in its private view
    #[command(after_help = "Example: nexus diff release api")]
    Diff(Target),
    /// Put a task's private work into the project, to be finished by hand
    #[command(after_help = "Example: nexus apply release api")]
    Apply {
        #[command(flatten)]
        target: Target,
        /// Write over files that have changed meanwhile. Their bytes are kept
        #[arg(long)]
        force: bool,
    },
    /// Approve work that waits at a checkpoint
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
        /// Why
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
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
    let decide = |target: Target, decision: &dyn Fn(&RunReader, &TaskId) -> Result<()>| {
        let reader = project.run(target.run);
        decision(&reader, &target.task)?;
        context.reply(&actions::task_status(&reader, &target.task)?, replies::standing)
    };
    match command {
        Command::Status { run: Some(run), task: Some(task), .. } => {
            context.reply(&actions::task_detail(&project.run(run), &task)?, status::task)
        }
        Command::Status { run, all, .. } => show_status(&project, run, all, context),
        Command::Logs { target, attempt, follow } => {
            let reader = project.run(target.run);
            let print = |lines: &str| context.reply(&object! { "output": lines }, |_| safe::text(lines));
            let logs = if follow {
                actions::follow_logs(&reader, &target.task, print)
            } else {
                actions::logs(&reader, &target.task, attempt)
            };
            context.reply(&logs?, replies::logs)
        }
        Command::Diff(target) => {
            let diff = actions::diff(&project.run(target.run), &target.task)?;
            let moved: Vec<_> = diff.files.iter().filter(|file| file.base_moved).map(|file| &file.path).collect();
            (!moved.is_empty())
                .then(|| project.note(format_args!("Changed in the project since the work began: {}", named(&moved))));
            (diff.ignored > 0)
                .then(|| project.note(format_args!("Not shown: {}.", counted(diff.ignored, "ignored file"))));
            context.reply(&diff, render::diff::text)
        }
        Command::Apply { target, force } => {
            decide(target, &|reader, task| actions::apply(reader, task, force).map(drop))
        }
        Command::Approve { target, note } => {
            decide(target, &|reader, task| actions::approve(reader, task, note.as_deref()).map(drop))
        }
        Command::Reject { target, note } => {
            decide(target, &|reader, task| actions::reject(reader, task, &note).map(drop))
        }
        Command::Amend { run, plan, reason, dry_run } => context.reply(
            &actions::amend(&project.run(run), plan.as_deref().map(PlanSource::File), &reason, dry_run)?,
            replies::amended,
        ),
        Command::Remove { run, discard } => {
            actions::remove(&project.run(run.clone()), discard)?;
            context.reply(&object! { "removed": &run }, |_| format!("Removed run {run}.\n"))
        }
    }
    .map(|()| Exit::SUCCESS)
}

fn show_status(project: &Project, run: Option<RunId>, all: bool, context: &Context) -> Result<()> {
    let run = match run {
        None => match project.store.run_ids()?.as_slice() {
            // JSON keeps one shape however many runs there are.
            [only] if !context.json => Some(only.clone()),
            _ => None,
        },
        named => named,
    };
    match run {
        Some(run) => context.reply(&actions::status(&project.run(run), all)?, status::report),
        None => {
            let runs = actions::overview(project)?;
            if runs.is_empty()
                && let Some(elsewhere) = project.runs_elsewhere()
            {
                let text = format!("There are no runs here.\n{}\n", safe::line(&elsewhere));
                return context.reply(&object! { "runs": &runs, "hint": &elsewhere }, |_| text);
            }
            context.reply(&object! { "runs": &runs }, |_| status::overview(&runs))
        }
    }
}
