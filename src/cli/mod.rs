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
mod parse;
mod people;
mod report;
mod run;
mod swarm;
mod uat;
mod validate;

use std::ffi::OsString;

use args::Command;
use context::{Context, Exit};
pub use help::command;

use crate::error::{ErrorKind, Result};

/// Returns the exit code.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let given = |word: &str| arguments.iter().take_while(|argument| *argument != "--").any(|argument| argument == word);
    let mut context = Context { directory: None, json: given("--json"), prefix: "Nexus" };
    if arguments.get(1).is_some_and(|first| first == "swarm") {
        context.prefix = "Swarm";
    }
    let exit = parse::parse(arguments).and_then(|cli| {
        let Some(cli) = cli else { return Ok(Exit::SUCCESS) };
        (context.directory, context.json) = (cli.directory, cli.json);
        dispatch(cli.command, cli.early, &mut context)
    });
    exit.unwrap_or_else(|error| context.fail(&error)).0
}

fn dispatch(command: Command, early: args::Files, context: &mut Context) -> Result<Exit> {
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
        Command::Validate(args) => validate::perform(&args, context),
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
