//! `autopilot`: from an idea to a run.

use super::context::{Context, Exit};
use super::options::{agent, checks};
use super::run::supervise;
use crate::actions;
use crate::error::Result;
use crate::plan::{Adapter, RelPath, RunId};
use crate::render::status;
use crate::supervisor::Options;
use crate::workflows;
use crate::workflows::autopilot::{self, Request};

#[derive(clap::Args)]
pub struct Args {
    /// What to build
    idea: String,
    /// A command that all code must pass. There is no shell. May be repeated
    #[arg(long, value_name = "COMMAND", required = true)]
    check: Vec<String>,
    /// Have this agent do the work, starting now [default: tasks wait for claim and done]
    #[arg(long, value_parser = agent())]
    agent: Option<Adapter>,
    /// The model to ask the agent for
    #[arg(long, value_name = "NAME", requires = "agent")]
    model: Option<String>,
    /// The run's name [default: the idea's first words]
    #[arg(long, value_name = "RUN")]
    id: Option<RunId>,
    /// Quick Flow: implement, then review
    #[arg(long)]
    quick: bool,
    /// A path that Quick Flow may write. May be repeated [default: any source]
    #[arg(long, value_name = "PATH", requires = "quick")]
    scope: Vec<RelPath>,
    /// Print the plan, and create nothing
    #[arg(long)]
    print_plan: bool,
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let request = Request {
        idea: args.idea.clone(),
        checks: checks(&args.check)?,
        agent: args.agent.map(|adapter| workflows::Agent { adapter, model: args.model.clone() }),
        id: args.id.clone(),
        quick: args.quick,
        scope: args.scope.clone(),
    };
    let project = context.project_here(context.setup()?)?;
    if args.print_plan {
        context.print(&autopilot::plan(&project, &request)?)?;
        return Ok(Exit::SUCCESS);
    }
    let reader = autopilot::start(&project, &request)?;
    if args.agent.is_some() {
        return supervise(&reader, Options::default(), None, context);
    }
    context.reply(&actions::status(&reader, false)?, status::report)?;
    Ok(Exit::SUCCESS)
}
