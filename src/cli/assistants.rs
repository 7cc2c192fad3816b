//! `claim`, `done` and `release`: a host task in two commands, with no files.

use clap::Subcommand;

use super::context::{Context, Exit};
use super::options::RunAndTask;
use super::people::show_task_status;
use crate::actions::{self, Claimed, DoneOutcome};
use crate::error::Result;

use crate::render::replies;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Take a task to do yourself, and print its brief
    #[command(after_help = "Exit 0 claimed, 2 nothing is ready.\nExample: nexus claim release --as alice")]
    Claim {
        #[command(flatten)]
        target: RunAndTask,
        /// Who is claiming
        #[arg(long = "as", value_name = "NAME")]
        name: String,
        /// Work in a private tree, which reaches the project only when its checks pass
        #[arg(long)]
        private: bool,
    },
    /// Hand in claimed work, to be checked and accepted
    #[command(
        after_help = "Exit 0 accepted, 1 failed, 2 waiting for a person.\nExample: nexus done release api --attempt 3f2a"
    )]
    #[command(override_usage = "nexus done [OPTIONS] --attempt <ID> [RUN] <TASK>")]
    Done {
        #[command(flatten)]
        target: RunAndTask,
        /// The attempt's id, or a unique start of it
        #[arg(long, value_name = "ID")]
        attempt: String,
        /// What was done. A last line "BLOCKED: why" asks a person instead, and keeps the work
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        summary: Option<String>,
        /// Allow tracked files that have changed outside every scope, and record that
        #[arg(long)]
        allow_stray: bool,
    },
    /// Give up a claim, or close an abandoned attempt
    #[command(after_help = "Example: nexus release release api --attempt 3f2a --reason \"Out of context\"")]
    #[command(override_usage = "nexus release [OPTIONS] --attempt <ID> --reason <TEXT> [RUN] <TASK>")]
    Release {
        #[command(flatten)]
        target: RunAndTask,
        /// The attempt's id, or a unique start of it
        #[arg(long, value_name = "ID")]
        attempt: String,
        /// Why
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
        /// You have checked that a task which is not idempotent can be tried again
        #[arg(long)]
        retry_safe: bool,
    },
}

pub fn perform(command: Command, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    match command {
        Command::Claim { target, name, private } => {
            let (reader, task) = target.resolve(&project)?;
            let claimed = actions::claim(&reader, task.as_ref(), &name, private)?;
            context.reply(&claimed, replies::claimed)?;
            match claimed {
                Claimed::Task(_) => Ok(Exit::SUCCESS),
                Claimed::Nothing(_) | Claimed::Finished(_) => Ok(Exit::WAITING),
            }
        }
        Command::Done { target, attempt, summary, allow_stray } => {
            project.runner.catch_signals();
            let (reader, task) = target.resolve_task(&project)?;
            let done = actions::done(&reader, &task, &attempt, summary.as_deref(), allow_stray)?;
            context.reply(&done, replies::done)?;
            Ok(match done.status {
                DoneOutcome::Accepted => Exit::SUCCESS,
                DoneOutcome::Failed | DoneOutcome::Doubted => Exit::FAILED,
                DoneOutcome::AwaitingApproval | DoneOutcome::Blocked => Exit::WAITING,
            })
        }
        Command::Release { target, attempt, reason, retry_safe } => {
            let (reader, task) = target.resolve_task(&project)?;
            actions::release(&reader, &task, &attempt, &reason, retry_safe)?;
            show_task_status(&reader, &task, context)?;
            Ok(Exit::SUCCESS)
        }
    }
}
