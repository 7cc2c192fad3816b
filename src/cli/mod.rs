//! The command line: parse, call an action, render its result. No rule lives here.

mod alias;
mod args;
mod assistants;
mod autopilot;
mod context;
mod demo;
mod diff;
mod doctor;
mod finishing;
mod goal;
mod help;
mod init;
mod judging;
mod mcp;
mod mirrored;
mod notify;
mod options;
mod parse;
mod people;
mod report;
mod run;
mod swarm;
mod uat;
mod validate;

use std::ffi::OsString;

use args::{Cli, Command};
use context::{Context, Exit};
pub use help::command;

use crate::error::{Error, Result};

/// Runs the command that `arguments` name, and returns the exit code.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let mut context = Context::before_parsing(&arguments);
    let result = match parse::parse(arguments) {
        Ok(Some(cli)) => dispatch(cli, &mut context),
        Ok(None) => Ok(Exit::SUCCESS),
        Err(error) => Err(error),
    };
    match result {
        Ok(exit) => exit.0,
        Err(error) => {
            context.print_error(&error);
            Exit::FAILED.0
        }
    }
}

fn dispatch(cli: Cli, context: &mut Context) -> Result<Exit> {
    context.directory = cli.directory;
    context.json = cli.json;

    let has_early_file = cli.early.plan.is_some() || cli.early.input.is_some();
    if has_early_file && !matches!(cli.command, Command::Mirrored(_)) {
        return Err(Error::usage("Put --plan and --input after the command that takes them."));
    }
    match cli.command {
        Command::Mirrored(action) => mirrored::perform(action, cli.early, context),
        Command::Do(args) => goal::perform(&args, context),
        Command::Demo(args) => demo::perform(&args, context),
        Command::Doctor(args) => doctor::perform(&args, context),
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
        Command::Mcp { writable } => mcp::serve(context, &writable),
        Command::Report(args) => report::perform(&args, context),
        Command::Assistants(command) => assistants::perform(command, context),
        Command::People(command) => people::perform(command, context),
        Command::Finishing(command) => finishing::perform(command, context),
        Command::Judging(command) => judging::perform(command, context),
    }
}
