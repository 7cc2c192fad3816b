//! Arguments and options that several commands take.

use std::convert::Infallible;
use std::path::PathBuf;

use clap::Args;

use crate::error::{Error, Result};
use crate::plan::{Adapter, RunId, TaskId};

// `bmad-plus nexus` takes `--plan` and `--input` anywhere, even before the action.
// This is no doc comment, because clap would print that as the program's description.
#[derive(Args)]
pub struct EarlyFiles {
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "", value_parser = file)]
    pub plan: Option<PathBuf>,
    #[arg(long, hide = true, num_args = 0..=1, default_missing_value = "", value_parser = file)]
    pub input: Option<PathBuf>,
}

/// Parses a file's name. Unlike clap's own parser it lets an empty name through, since that has a documented error.
pub fn file(name: &str) -> Result<PathBuf, Infallible> {
    Ok(name.into())
}

#[derive(Args)]
pub struct Target {
    /// The run
    pub run: RunId,
    /// The task
    pub task: TaskId,
}

/// What `--agent` takes.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Agent {
    Codex,
    Claude,
}

impl From<Agent> for Adapter {
    fn from(agent: Agent) -> Self {
        match agent {
            Agent::Codex => Self::CodexExec,
            Agent::Claude => Self::ClaudeCode,
        }
    }
}

/// Splits the command that was given to `flag` into words, by a shell's quoting rules. Nothing is expanded.
pub fn words(flag: &str, command: &str) -> Result<Vec<String>> {
    match shlex::split(command) {
        Some(words) if !words.is_empty() => Ok(words),
        _ => Err(Error::usage(format!("{flag} needs a command, with its quotes closed."))),
    }
}

/// Splits every `--check` into its [`words`].
pub fn checks(commands: &[String]) -> Result<Vec<Vec<String>>> {
    commands.iter().map(|command| words("--check", command)).collect()
}
