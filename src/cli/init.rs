use super::{Context, Exit};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn init(_: &Args, _: &Context) -> Result<Exit> {
    Err(Error::unavailable("This command is not built yet."))
}

pub fn schema(_: &Context) -> Result<Exit> {
    Err(Error::unavailable("This command is not built yet."))
}
