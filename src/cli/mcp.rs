use super::{Context, Exit};
use crate::error::{Error, Result};

pub fn serve(_: &Context) -> Result<Exit> {
    Err(Error::unavailable("This command is not built yet."))
}
