//! Arguments and options that several commands take.

use std::convert::Infallible;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::actions::{Project, RunReader};
use crate::error::{Error, Result};
use crate::plan::{Adapter, RunId, TaskId};
use crate::workflows::goal::AgentChoice;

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

#[derive(Args)]
pub struct OptionalRun {
    /// The run [default: the only open one]
    run: Option<RunId>,
}

impl OptionalRun {
    pub fn reader<'a>(&self, project: &'a Project) -> Result<RunReader<'a>> {
        project.run_or_implied(self.run.clone(), None)
    }
}

// clap cannot tell which of the two was left out, so it takes a lone word for the run and `resolve` decides.
#[derive(Args)]
pub struct RunAndTask {
    /// The run [default: the only open one that has the task]
    run: Option<RunId>,
    /// The task
    task: Option<TaskId>,
}

impl RunAndTask {
    pub fn parse(words: &[String]) -> Result<Self> {
        let run = words.first().map(|word| word.parse()).transpose().map_err(Error::usage)?;
        let task = words.get(1).map(|word| word.parse()).transpose().map_err(Error::usage)?;
        Ok(Self { run, task })
    }

    pub fn is_empty(&self) -> bool {
        self.run.is_none()
    }

    /// For a command about a run or one of its tasks. A word that could be either is the run.
    pub fn resolve<'a>(&self, project: &'a Project) -> Result<(RunReader<'a>, Option<TaskId>)> {
        if let (Some(word), None) = (&self.run, &self.task)
            && !project.store.exists(word)
            && project.names_task(word)?
        {
            let (reader, task) = self.resolve_task(project)?;
            return Ok((reader, Some(task)));
        }
        Ok((project.run_or_implied(self.run.clone(), None)?, self.task.clone()))
    }

    /// For a command that needs a task.
    pub fn resolve_task<'a>(&self, project: &'a Project) -> Result<(RunReader<'a>, TaskId)> {
        match (&self.run, &self.task) {
            (Some(run), Some(task)) => Ok((project.run(run.clone()), task.clone())),
            (Some(word), None) if !project.store.exists(word) || project.names_task(word)? => {
                let task = word.as_str().parse().map_err(Error::usage)?;
                Ok((project.run_or_implied(None, Some(&task))?, task))
            }
            (run, _) => {
                let run = run.as_ref().map(|run| format!(" {run}")).unwrap_or_default();
                let status = project.command(format_args!("status{run} --all"));
                Err(Error::usage("This command needs <TASK>.").hint(format!("{status} lists the tasks.")))
            }
        }
    }
}

/// Parses `--agent`.
pub fn agent() -> impl TypedValueParser<Value = Adapter> {
    PossibleValuesParser::new(Adapter::agent_names()).try_map(|name| agent_named(&name).ok_or("it is no agent"))
}

/// Parses an `--agent` that may also be `none`.
pub fn agent_or_none() -> impl TypedValueParser<Value = AgentChoice> {
    let names = PossibleValuesParser::new(Adapter::agent_names().chain(["none"]));
    names.map(|name| agent_named(&name).map_or(AgentChoice::Nobody, AgentChoice::Named))
}

fn agent_named(name: &str) -> Option<Adapter> {
    Adapter::AGENTS.into_iter().find(|agent| agent.default_command() == Some(name))
}

/// Splits the command that was given to `flag` into words, by a shell's quoting rules. Nothing is expanded.
pub fn words(flag: &str, command: &str) -> Result<Vec<String>> {
    match crate::sys::split_words(command) {
        Some(words) if !words.is_empty() => Ok(words),
        _ => Err(Error::usage(format!("{flag} needs a command, with its quotes closed."))),
    }
}

/// Splits every `--check` into its [`words`].
pub fn checks(commands: &[String]) -> Result<Vec<Vec<String>>> {
    commands.iter().map(|command| words("--check", command)).collect()
}
