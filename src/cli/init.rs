//! `init` and `schema`.

use super::context::{Context, Exit};
use super::options::words;
use crate::error::Result;
use crate::plan;
use crate::render::json::Layout;
use crate::render::replies;
use crate::workflows::starter;

#[derive(clap::Args)]
pub struct Args {
    /// The plan's check, split into words with no shell [default: the project's test command]
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
}

pub fn init(args: &Args, context: &Context) -> Result<Exit> {
    let check = match &args.check {
        Some(command) => Some(words("--check", command)?),
        None => None,
    };
    let project = context.project_here(context.setup()?)?;
    let started = starter::init(&project, check)?;
    context.reply(&started, replies::started)?;
    Ok(Exit::SUCCESS)
}

pub fn schema(context: &Context) -> Result<Exit> {
    context.print_json(&plan::schema(), Layout::Indented)?;
    Ok(Exit::SUCCESS)
}
