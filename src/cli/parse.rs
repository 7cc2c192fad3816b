//! From the program's arguments to a command, or to a usage error.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::FromArgMatches;
use clap::error::{ContextKind, ErrorKind as Usage};

use super::args::Cli;
use super::help::command;
use crate::error::{Error, ErrorKind, Result};

const SYNOPSIS: &str = "Use nexus create --plan FILE, inspect RUN, or start|launch|collect|record|reconcile|verify|retry|cancel|accept RUN TASK.";

/// `None` if help or the version was all that was wanted.
pub fn parse(mut arguments: Vec<OsString>) -> Result<Option<Cli>> {
    if arguments.first().is_some_and(|program| is_bmad_plus(program)) {
        match arguments.get(1).map(|first| first.to_string_lossy()).as_deref() {
            Some("nexus") => _ = arguments.remove(1),
            Some("swarm" | "-h" | "--help" | "-V" | "--version") => {}
            other => {
                let message = format!(
                    "bmad-plus {} is not provided here; only bmad-plus nexus and bmad-plus swarm are.",
                    other.unwrap_or("alone")
                );
                return Err(Error::from(ErrorKind::Usage(message)).hint("Use npx bmad-plus for the others."));
            }
        }
    }
    let error =
        match command().try_get_matches_from(arguments).and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches))
        {
            Ok(cli) => return Ok(Some(cli)),
            Err(error) => error,
        };
    if !error.use_stderr() {
        let _ = error.print();
        return Ok(None);
    }
    Err(usage_error(&error))
}

/// Whether we were called by the original's name.
pub fn is_bmad_plus(program: &OsStr) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == "bmad-plus")
}

/// clap's complaint, in the original's words where it has some.
fn usage_error(error: &clap::Error) -> Error {
    let rendered = error.render().to_string();
    let lines =
        rendered.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("For more information"));
    let detail = lines.collect::<Vec<_>>().join("\n  ");
    let detail = detail.strip_prefix("error: ").unwrap_or(&detail);
    let missing_id = error.get(ContextKind::InvalidArg).is_some_and(|what| what.to_string().contains("<TASK>"));
    let message = match error.kind() {
        Usage::MissingSubcommand | Usage::DisplayHelpOnMissingArgumentOrSubcommand
            if !detail.contains("Usage: nexus s") =>
        {
            SYNOPSIS.into()
        }
        Usage::InvalidSubcommand => format!("{SYNOPSIS}\n  {detail}"),
        Usage::MissingRequiredArgument if missing_id => format!("{SYNOPSIS}\n  {detail}"),
        Usage::ValueValidation => std::error::Error::source(error)
            .map(ToString::to_string)
            .filter(|why| why.contains(" ID must"))
            .unwrap_or(detail.into()),
        _ => detail.into(),
    };
    Error::from(ErrorKind::Usage(message)).hint("nexus --help lists the commands.")
}
