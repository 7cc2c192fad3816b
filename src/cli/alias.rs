//! Standing in for `bmad-plus`, when nexus is linked or copied to that name.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::error::{Error, Result};

/// Whether we were started under the name of the program that nexus replaces.
pub fn is_bmad_plus(program: &OsStr) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == "bmad-plus")
}

/// Turns `bmad-plus nexus ACTION` into `nexus ACTION`, and refuses the parts of `bmad-plus` that nexus lacks.
pub fn translate_bmad_plus(arguments: &mut Vec<OsString>) -> Result<()> {
    let first = arguments.get(1).map(|first| first.to_string_lossy().into_owned());
    match first.as_deref() {
        Some("nexus") => {
            arguments.remove(1);
            Ok(())
        }
        Some("swarm" | "-h" | "--help" | "-V" | "--version") => Ok(()),
        other => {
            let name = other.unwrap_or("alone");
            let message =
                format!("bmad-plus {name} is not provided here; only bmad-plus nexus and bmad-plus swarm are.");
            Err(Error::usage(message).hint("Use npx bmad-plus for the others."))
        }
    }
}
