use super::{Context, Exit};
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn perform(_: &Args, _: &Context) -> Result<Exit> {
    Err(Error::unavailable("This command is not built yet."))
}

pub fn write_check_junit(_: &std::path::Path, _: &crate::actions::CheckReport) -> Result<()> {
    Err(Error::unavailable("This command is not built yet."))
}

pub fn write_gate_junit(_: &std::path::Path, _: &crate::actions::Gate) -> Result<()> {
    Err(Error::unavailable("This command is not built yet."))
}
