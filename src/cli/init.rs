//! `init` and `schema`.

use super::args::words;
use super::{Context, Exit};
use crate::actions::starter;
use crate::error::Result;
use crate::plan;
use crate::render::json::Layout;
use crate::render::replies;

#[derive(clap::Args)]
pub struct Args {
    /// The plan's check, split into words with no shell [default: the project's test command]
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
}

pub fn init(args: &Args, context: &Context) -> Result<Exit> {
    let check = args.check.as_deref().map(|command| words("--check", command)).transpose()?;
    let started = starter::init(&context.project_here(context.setup()?)?, check)?;
    context.reply(&started, replies::started).map(|()| Exit::SUCCESS)
}

pub fn schema(context: &Context) -> Result<Exit> {
    context.print_json(&plan::schema(), Layout::Indented).map(|()| Exit::SUCCESS)
}
