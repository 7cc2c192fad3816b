//! The first screen of `--help`, the list of all commands, and shell completions.

use clap::CommandFactory;

use super::args::Cli;
use super::context::{Context, Exit};
use crate::error::Result;

/// The everyday commands. It is a constant, since every command builds the parser that holds it.
const OVERVIEW: &str = "\
{about}

{usage-heading} nexus COMMAND [-d PATH] [--json]

  demo      Watch it work on a sample project, with no agent
  do        Have agents do a goal: nexus do \"Add CSV export\"
  run       Carry on with a run, or start one from a plan file
  status    See where the work stands, and what to type next
  diff      Read what the work changed
  tell      Answer an agent's question
  approve   Accept work that waits for you
  reject    Send work back, with a note
  commit    Make a git commit of each task's work
  undo      Take work out of the project again
  doctor    Find out why work fails on this machine

nexus help --all lists every command. nexus COMMAND --help explains one.

Options:
{options}";

/// Every command, under a heading. A test keeps this complete.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Every day", &["do", "run", "status", "diff", "tell", "approve", "reject", "commit", "undo"]),
    ("Getting started", &["demo", "doctor", "init", "schema", "completions"]),
    ("Looking closer, and putting things right", &["logs", "report", "refresh", "retry", "apply", "amend", "remove"]),
    ("For an assistant that does the work itself", &["create", "claim", "done", "release", "mcp"]),
    ("For CI", &["check", "gate"]),
    ("Larger workflows", &["autopilot", "uat", "swarm"]),
    (
        "Step by step, as bmad-plus nexus does it",
        &["inspect", "start", "launch", "collect", "record", "verify", "accept", "cancel", "reconcile", "recover-lock"],
    ),
];

/// clap's description of the whole command line.
pub fn command() -> clap::Command {
    Cli::command().help_template(OVERVIEW)
}

/// What `nexus help --all` prints.
pub(super) fn all_commands() -> String {
    let nexus = command();
    let mut sections = Vec::new();
    for (heading, names) in GROUPS {
        let mut section = format!("{heading}:\n");
        for name in names {
            let about = nexus.find_subcommand(name).and_then(clap::Command::get_about);
            section += &format!("  {name:<13} {}\n", about.map(ToString::to_string).unwrap_or_default());
        }
        sections.push(section);
    }
    sections.join("\n")
}

pub(super) fn completions(shell: clap_complete::Shell, context: &Context) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "nexus", &mut script);
    context.print(&String::from_utf8_lossy(&script))?;
    Ok(Exit::SUCCESS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_command_is_listed_and_has_an_example_and_the_overview_fits_a_screen() {
        let mut nexus = super::command();
        let listed = super::all_commands();
        nexus.clone().debug_assert();
        for command in nexus.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = command.get_name();
            let line = format!("  {name:<13} {}\n", command.get_about().unwrap());
            assert_eq!(listed.matches(&line).count(), 1, "{name} is not listed once");
            assert!(
                command.get_after_help().is_some_and(|help| help.to_string().contains("Example: ")),
                "{name} has no example"
            );
        }
        assert!(nexus.render_help().to_string().lines().count() <= 24);
    }
}
