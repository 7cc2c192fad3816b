//! The command line: parse, call an action, render its result. No rule lives here.

mod args;
mod assistants;
mod autopilot;
mod context;
mod demo;
mod help;
mod init;
mod judging;
mod mcp;
mod mirrored;
mod people;
mod report;
mod run;
mod swarm;
mod uat;

use std::ffi::OsString;
use std::path::Path;

use clap::FromArgMatches;
use clap::error::{ContextKind, ErrorKind as Usage};

use args::{Cli, Command};
use context::{Context, Exit};
pub use help::command;

use crate::error::{Error, ErrorKind, Result};

const SYNOPSIS: &str = "Use nexus create --plan FILE, inspect RUN, or start|launch|collect|record|reconcile|verify|retry|cancel|accept RUN TASK.";

/// Returns the exit code.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let given = |word: &str| arguments.iter().take_while(|argument| *argument != "--").any(|argument| argument == word);
    let mut context = Context { directory: None, json: given("--json"), prefix: "Nexus" };
    if arguments.get(1).is_some_and(|first| first == "swarm") {
        context.prefix = "Swarm";
    }
    let exit = parse(arguments).and_then(|cli| {
        let Some(cli) = cli else { return Ok(Exit::SUCCESS) };
        (context.directory, context.json) = (cli.directory, cli.json);
        dispatch(cli.command, cli.early, &mut context)
    });
    exit.unwrap_or_else(|error| context.fail(&error)).0
}

/// `None` if help or the version was all that was wanted.
fn parse(mut arguments: Vec<OsString>) -> Result<Option<Cli>> {
    if arguments.first().is_some_and(|program| Path::new(program).file_stem().is_some_and(|name| name == "bmad-plus")) {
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
        Usage::ValueValidation => std::error::Error::source(&error)
            .map(ToString::to_string)
            .filter(|why| why.contains(" ID must"))
            .unwrap_or(detail.into()),
        _ => detail.into(),
    };
    Err(Error::from(ErrorKind::Usage(message)).hint("nexus --help lists the commands."))
}

fn dispatch(command: Command, early: args::Files, context: &mut Context) -> Result<Exit> {
    if command.is_for_people() && std::env::var_os("NEXUS_ATTEMPT").is_some() {
        let refusal =
            Error::unavailable("This command is for people, and NEXUS_ATTEMPT says that a worker is calling it.");
        return Err(refusal.hint("Say in your last message what you need a person to do."));
    }
    match command {
        Command::Mirrored(action) => mirrored::perform(action, early, context),
        _ if early.plan.is_some() || early.input.is_some() => {
            Err(ErrorKind::Usage("Put --plan and --input after the command that takes them.".into()).into())
        }
        Command::Demo(args) => demo::perform(&args, context),
        Command::Init(args) => init::init(&args, context),
        Command::Schema => init::schema(context),
        Command::Completions { shell } => help::completions(shell, context),
        Command::Run(args) => run::perform(&args, context),
        Command::Autopilot(args) => autopilot::perform(&args, context),
        Command::Validate(args) => autopilot::validate(&args, context),
        Command::Uat(args) => uat::perform(&args, context),
        Command::Swarm(args) => {
            context.prefix = "Swarm";
            swarm::perform(&args, context)
        }
        Command::Mcp => mcp::serve(context),
        Command::Report(args) => report::perform(&args, context),
        Command::Assistants(command) => assistants::perform(command, context),
        Command::People(command) => people::perform(command, context),
        Command::Judging(command) => judging::perform(command, context),
    }
}
