use super::{Context, Exit};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

#[derive(clap::Args)]
pub struct ValidateArgs {}

pub fn perform(_: &Args, _: &Context) -> Result<Exit> {
    Err(Error::unavailable("This command is not built yet."))
}

pub fn validate(_: &ValidateArgs, _: &Context) -> Result<Exit> {
    Err(Error::unavailable("This command is not built yet."))
}
