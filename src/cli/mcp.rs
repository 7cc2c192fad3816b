//! `mcp`: hands standard input and output to the server.

use super::context::{Context, Exit};
use crate::error::Result;
use crate::mcp::Server;

pub fn serve(context: &Context) -> Result<Exit> {
    // A project that is not there is better reported now than at every call.
    context.project()?;
    let server = Server { directory: context.directory.clone() };
    server.serve()?;
    Ok(Exit::SUCCESS)
}
