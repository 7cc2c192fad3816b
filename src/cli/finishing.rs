//! `commit` and `undo`: what becomes of a run's work in the end.

use clap::Subcommand;

use super::context::{Context, Exit};
use super::options::{OptionalRun, RunAndTask};
use crate::actions::{self, CommitOptions, CommitOutcome};
use crate::error::Result;

use crate::render::replies;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make a git commit of each task's work, and close the run
    #[command(
        after_help = "Your own uncommitted and staged edits stay as they are, but for those made in a task's paths while it worked in place. \
        Nothing is pushed.\n\
        If the gate does not pass, the exit code is the gate's.\nExample: nexus commit release --branch release"
    )]
    Commit {
        #[command(flatten)]
        run: OptionalRun,
        /// Create this branch, switch to it, and commit there
        #[arg(long, value_name = "NAME")]
        branch: Option<String>,
        /// Make one commit of all the work
        #[arg(long)]
        squash: bool,
        /// Open each message in git's editor first
        #[arg(short, long)]
        edit: bool,
        /// Commit even if the checks pass only with your uncommitted edits
        #[arg(long)]
        force: bool,
    },
    /// Take work out of the project again, keeping later edits
    #[command(after_help = "Example: nexus undo release api")]
    Undo(RunAndTask),
}

pub fn perform(command: Command, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    match command {
        Command::Commit { run, branch, squash, edit, force } => {
            let reader = run.reader(&project)?;
            // git's index must not be left locked, or behind a commit.
            project.runner.catch_signals();
            match actions::commit(&reader, CommitOptions { branch: branch.as_deref(), squash, edit, force })? {
                CommitOutcome::Committed(committed) => context.reply(&committed, replies::committed)?,
                CommitOutcome::GateNotPassed(gate) => {
                    let undo = project.command(format_args!("undo {} TASK", reader.id));
                    project.note(format_args!(
                        "Nothing was committed, because the gate does not pass. {undo} leaves a task out."
                    ));
                    context.reply(&gate, replies::gate)?;
                    return Ok(Exit::from(gate.status));
                }
            }
        }
        Command::Undo(target) => {
            let (reader, task) = target.resolve(&project)?;
            context.reply(&actions::undo(&reader, task.as_ref())?, replies::undone)?;
        }
    }
    Ok(Exit::SUCCESS)
}
