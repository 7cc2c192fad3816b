//! From the program's arguments to a command, or to a usage error that leads with its cause.

use std::error::Error as _;
use std::ffi::OsString;
use std::io::Write;
use std::num::{IntErrorKind, ParseIntError};

use clap::error::{ContextKind, ErrorKind as Mistake};
use clap::parser::ValueSource;
use clap::{ArgMatches, FromArgMatches};

use super::alias::{is_bmad_plus, translate_bmad_plus};
use super::args::Cli;
use super::context::refuse_workers;
use super::help::{all_commands, command};
use crate::command::is_for_people;
use crate::error::{Error, Result};
use crate::plan::did_you_mean;

/// What `bmad-plus nexus` says to an unknown action, and to one that lacks its run or task.
pub const SYNOPSIS: &str = "Use nexus create --plan FILE, inspect RUN, or start|launch|collect|record|reconcile|verify|retry|cancel|accept RUN TASK.";

/// The actions of `bmad-plus nexus` that take a run and a task.
const TASK_ACTIONS: [&str; 9] =
    ["start", "launch", "collect", "record", "reconcile", "verify", "retry", "cancel", "accept"];

/// Returns `None` if help or the version was all that was wanted, and has been printed.
pub fn parse(mut arguments: Vec<OsString>) -> Result<Option<Cli>> {
    let as_bmad_plus = arguments.first().is_some_and(|program| is_bmad_plus(program));
    if as_bmad_plus {
        translate_bmad_plus(&mut arguments)?;
    }
    // clap's own `help` command takes no options.
    if matches!(&arguments[..], [_, help, all] if (help == "help" || help == "--help") && all == "--all") {
        std::io::stdout().write_all(all_commands().as_bytes()).ok();
        return Ok(None);
    }
    let matches = command().try_get_matches_from(&arguments);
    if matches.as_ref().is_ok_and(asks_what_is_for_people) {
        refuse_workers()?;
    }
    match matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)) {
        Ok(cli) => Ok(Some(cli)),
        Err(error) if error.use_stderr() => Err(usage_error(&error, &arguments, as_bmad_plus)),
        Err(help) => {
            // A reader who closes the pipe early has seen enough.
            help.print().ok();
            Ok(None)
        }
    }
}

fn asks_what_is_for_people(mut matches: &ArgMatches) -> bool {
    let mut names = Vec::new();
    while let Some((name, inner)) = matches.subcommand() {
        names.push(name);
        matches = inner;
    }
    let given = matches.ids().filter(|id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine));
    let options: Vec<_> = given.map(|id| id.as_str().replace('_', "-")).collect();
    is_for_people(&names.join(" "), options.iter().map(String::as_str))
}

fn usage_error(error: &clap::Error, arguments: &[OsString], as_bmad_plus: bool) -> Error {
    let reached = Reached::by(arguments);
    let is_top_level = reached.words.is_empty();
    let mut message = cause_of(error, &reached);

    // Where `bmad-plus nexus` documents a sentence, it comes first, because scripts may look for it.
    let is_unknown_action = matches!(
        error.kind(),
        Mistake::InvalidSubcommand | Mistake::MissingSubcommand | Mistake::DisplayHelpOnMissingArgumentOrSubcommand
    );
    let is_task_action = reached.words.first().is_some_and(|action| TASK_ACTIONS.contains(&action.as_str()));
    let lacks_ids = is_task_action && error.kind() == Mistake::MissingRequiredArgument;
    if lacks_ids || (as_bmad_plus && is_top_level && is_unknown_action) {
        message = format!("{SYNOPSIS}\n  {message}");
    }

    let hint = if reached.subcommands().next().is_some() {
        format!("{} --help lists the commands.", reached.name())
    } else {
        format!("{} --help says what it takes.", reached.name())
    };
    Error::usage(message).hint(hint)
}

fn cause_of(error: &clap::Error, reached: &Reached) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    match error.kind() {
        Mistake::InvalidSubcommand => unknown_command(&context(ContextKind::InvalidSubcommand), reached),
        Mistake::MissingSubcommand | Mistake::DisplayHelpOnMissingArgumentOrSubcommand => {
            if reached.words.is_empty() {
                return "A command is required, such as nexus status or nexus demo.".into();
            }
            format!("{} needs a command: {}.", reached.name(), Vec::from_iter(reached.subcommands()).join(", "))
        }
        Mistake::MissingRequiredArgument => {
            let usage = context(ContextKind::Usage);
            let mut missing = context(ContextKind::InvalidArg);
            // clap names only the first of two alternatives.
            if reached.words == ["do"] && missing == "<GOAL>" {
                missing += " or --from <PATH>";
            }
            format!("{} needs {missing}.\n  {usage}", reached.name())
        }
        Mistake::UnknownArgument if reached.words == ["do"] && !context(ContextKind::InvalidArg).starts_with('-') => {
            "Put the goal in quotes, as in nexus do \"Add CSV export\".".to_owned()
        }
        Mistake::ValueValidation => match error.source().map(ToString::to_string) {
            // The sentence about a bad id is a documented one, and names the id itself.
            Some(sentence) if sentence.contains(" ID must") => {
                let word = context(ContextKind::InvalidValue);
                if reached.words == ["run"] && word.ends_with(".json") {
                    format!("{sentence}\n  To run a plan, use nexus run --plan {word}")
                } else {
                    sentence
                }
            }
            Some(_) if is_zero(error) => format!("{} must be at least 1.", context(ContextKind::InvalidArg)),
            _ => in_claps_words(error),
        },
        _ => in_claps_words(error),
    }
}

/// Whether the value was refused only for being 0, which the standard library says in words about types.
fn is_zero(error: &clap::Error) -> bool {
    let cause = error.source().and_then(|source| source.downcast_ref::<ParseIntError>());
    cause.is_some_and(|cause| *cause.kind() == IntErrorKind::Zero)
}

fn unknown_command(word: &str, reached: &Reached) -> String {
    let advice = if word.ends_with(".json") && reached.words.is_empty() {
        format!("; to run a plan, use nexus run --plan {word}")
    } else if word == "version" {
        "; did you mean \"--version\"?".to_owned()
    } else {
        did_you_mean(word, reached.subcommands())
    };
    let ending = if advice.is_empty() { "." } else { &advice };
    format!("\"{word}\" is not a command of {}{ending}", reached.name())
}

/// clap's own message, with its later lines indented, and without the last one, which our hint replaces.
fn in_claps_words(error: &clap::Error) -> String {
    let rendered = error.render().to_string();
    let mut lines = Vec::new();
    for line in rendered.lines().map(str::trim) {
        if !line.is_empty() && !line.starts_with("For more information") {
            lines.push(line.strip_prefix("error: ").unwrap_or(line));
        }
    }
    lines.join("\n  ")
}

/// The innermost command that the arguments name correctly, such as `swarm init`.
struct Reached {
    words: Vec<String>,
    command: clap::Command,
}

impl Reached {
    fn by(arguments: &[OsString]) -> Self {
        let mut reached = Self { words: Vec::new(), command: command() };
        reached.command.build();
        let lenient = command().ignore_errors(true).try_get_matches_from(arguments).unwrap_or_default();
        let mut matches = &lenient;
        while let Some((name, inner_matches)) = matches.subcommand()
            && let Some(inner) = reached.command.find_subcommand(name)
        {
            reached.command = inner.clone();
            reached.words.push(name.to_owned());
            matches = inner_matches;
        }
        reached
    }

    fn name(&self) -> String {
        format!("nexus {}", self.words.join(" ")).trim_end().to_owned()
    }

    fn subcommands(&self) -> impl Iterator<Item = &str> {
        let visible = self.command.get_subcommands().filter(|command| !command.is_hide_set());
        visible.map(clap::Command::get_name).filter(|name| *name != "help")
    }
}
