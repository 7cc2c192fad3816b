//! `do`: from a goal, or from work that is written down, to a run.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::context::{Context, Exit, print_to_stderr};
use super::options::{agent_or_none, checks};
use super::run::{Notify, USUAL_WAIT, hours, supervise};
use crate::actions::{self, Project, RunReader};
use crate::command::{Command, Locator};
use crate::error::{Doing, Result};
use crate::plan::RunId;
use crate::render::json::object;
use crate::render::{self, status};
use crate::supervisor::Options;
use crate::workflows::goal::{self, AgentChoice, Outcome, Progress, Request, WorkSource};

pub const AFTER_HELP: &str = "\
It finds the project's checks and an agent, tries the checks, shows a plan, and asks before it runs that.
The same command resumes. Exit codes are those of run; 2 also means that nobody said yes.
Example: nexus do \"Add CSV export, a --quiet flag and a man page\"";

#[derive(clap::Args)]
pub struct Args {
    /// What is to be done, in a sentence or a few
    #[arg(required_unless_present = "from", conflicts_with = "from")]
    goal: Option<String>,
    /// Take the work from a checklist, a spec-kit tasks.md, BMAD stories or the JSON of gh issue list; - for standard input
    #[arg(long, value_name = "PATH")]
    from: Option<PathBuf>,
    /// Who does the work. With none, the tasks wait for claim [default: the first that is installed]
    #[arg(long, value_parser = agent_or_none())]
    agent: Option<AgentChoice>,
    /// The model to ask the agent for
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A command that every task must pass. There is no shell. May be repeated [default: the project's test command]
    #[arg(long, value_name = "COMMAND")]
    check: Vec<String>,
    /// The checks fail now, and the goal is to make them pass
    #[arg(long, conflicts_with = "from")]
    failing: bool,
    /// The run's name [default: the goal's first words]
    #[arg(long, value_name = "RUN")]
    id: Option<RunId>,
    /// How many tasks to work on at once, 1 to 32 [default: 4]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=32))]
    jobs: Option<u32>,
    /// Run the plan without asking
    #[arg(short, long)]
    yes: bool,
    /// Do not have the agent review each task's work
    #[arg(long)]
    no_review: bool,
    /// Print the plan, and create no run
    #[arg(long)]
    print_plan: bool,
    /// How long to sleep until a provider's usage limit resets, or its outage ends
    #[arg(long, value_name = "HOURS", default_value = USUAL_WAIT, value_parser = hours)]
    wait: Duration,
    #[command(flatten)]
    notify: Notify,
}

impl Args {
    fn request(&self) -> Result<Request> {
        Ok(Request {
            work_source: match &self.from {
                Some(path) => WorkSource::From(path.clone()),
                None => WorkSource::Goal(self.goal.clone().unwrap_or_default()),
            },
            checks: checks(&self.check)?,
            agent: self.agent.unwrap_or(AgentChoice::FirstInstalled),
            model: self.model.clone(),
            id: self.id.clone(),
            jobs: self.jobs,
            without_review: self.no_review,
            failing: self.failing,
        })
    }
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let request = args.request()?;
    let notify = args.notify.command()?;
    let here = std::env::current_dir().doing("read", "the current folder")?;
    let root: &Path = match &context.directory {
        Some(directory) => directory,
        // A check that the user has typed is meant for the folder that they are in.
        None if !args.check.is_empty() => &here,
        None => goal::project_around(&here),
    };
    let mut project = Project::open(root, context.setup()?)?;
    if context.directory.is_none() {
        // Once the project has a run, later commands find it from here.
        project.locator = Locator::default();
    }
    let report = |step: Progress| print_to_stderr(&render::goal::progress(&step));
    if args.print_plan {
        context.print(&goal::plan(&project, &request, &report)?)?;
        return Ok(Exit::SUCCESS);
    }

    let (reader, is_new) = match goal::start(&project, &request, &report)? {
        Outcome::NothingLeft(finished) => {
            let text = format!("Nothing is left to do: {} finished.\n", render::words::counted(finished, "item"));
            context.reply_with_text(&object! { "event": "nothing-left", "finished": finished }, text)?;
            return Ok(Exit::SUCCESS);
        }
        Outcome::Resumed(reader) => (reader, false),
        Outcome::Proposed(reader, proposal) => {
            context.reply(&proposal, render::goal::proposal)?;
            (reader, true)
        }
    };
    if reader.load()?.plan.tasks.iter().all(|task| task.execution.is_none()) {
        let show = if is_new { status::next_step } else { status::report };
        context.reply(&actions::status(&reader, false)?, show)?;
        return Ok(Exit::SUCCESS);
    }
    if is_new && !args.yes && !is_agreed(&reader, context)? {
        return Ok(Exit::WAITING);
    }
    let jobs = args.jobs.map(|jobs| jobs as usize);
    supervise(&reader, Options { jobs, wait: Some(args.wait), ..Options::default() }, notify, context)
}

/// A plan that is turned down is deleted. Where nobody answers it is kept, since it has been paid for.
fn is_agreed(reader: &RunReader, context: &Context) -> Result<bool> {
    while !context.json && io::stdin().is_terminal() {
        print_to_stderr("Run this plan? [Y/n] ");
        let Some(answer) = io::stdin().lines().next() else { break };
        match answer.doing("read", "standard input")?.trim().to_lowercase().as_str() {
            "" | "y" | "yes" => return Ok(true),
            "n" | "no" => {
                actions::remove(reader, false)?;
                context.print("The plan was dropped.\n")?;
                return Ok(false);
            }
            _ => {}
        }
    }
    let next = reader.suggest(Command::Run).for_a_person();
    let text = format!("Nothing has been started, since nobody said yes. --yes does.\n{}\n", next.labelled());
    context.reply_with_text(&object! { "event": "not-started", "next": next.to_string() }, text)?;
    Ok(false)
}
