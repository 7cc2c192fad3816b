//! `mcp`: hands standard input and output to the server.

use super::{Context, Exit};
use crate::error::Result;
use crate::mcp::Server;

pub fn serve(context: &Context) -> Result<Exit> {
    // A project that is not there is better reported now than at every call.
    context.project()?;
    Server { directory: context.directory.clone() }.serve().map(|()| Exit::SUCCESS)
}
