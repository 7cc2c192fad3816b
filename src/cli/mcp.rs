//! `mcp`: hands standard input and output to the server.

use std::path::PathBuf;

use super::context::{Context, Exit};
use crate::error::{Doing, Result};
use crate::mcp::Server;

pub fn serve(context: &Context, writable: &[PathBuf]) -> Result<Exit> {
    // A project that is not there is better reported now than at every call.
    context.project()?;
    let writable = writable.iter().map(|path| dunce::canonicalize(path).doing("find", path));
    let server = Server { directory: context.directory.clone(), writable: writable.collect::<Result<_>>()? };
    server.serve()?;
    Ok(Exit::SUCCESS)
}
