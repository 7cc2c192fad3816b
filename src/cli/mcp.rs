//! `mcp`: hands standard input and output to the server.

use clap::Parser;

use super::args::Cli;
use super::{Context, Exit};
use crate::error::Result;
use crate::mcp::Server;

pub fn serve(context: &Context) -> Result<Exit> {
    // A project that is not there is better reported now than at every call.
    context.project()?;
    let is_for_people = |words: &[String]| Cli::try_parse_from(words).is_ok_and(|cli| cli.command.is_for_people());
    Server { directory: context.directory.clone(), is_for_people }.serve().map(|()| Exit::SUCCESS)
}
