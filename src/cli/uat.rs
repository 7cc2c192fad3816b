use super::{Context, Exit};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn is_for_people(&self) -> bool {
        false
    }
}

pub fn perform(_: &Args, _: &Context) -> Result<Exit> {
    Err(Error::unavailable("This command is not built yet."))
}
