//! The first screen of `--help`, and shell completions.

use clap::CommandFactory;

use super::args::Cli;
use super::context::{Context, Exit};
use crate::error::Result;

/// Forty commands, one a line, would not fit a screen. A test keeps this complete.
const OVERVIEW: &str = "\
{about}

{usage-heading} nexus COMMAND [-d PATH] [--json]

Every day   do, commit, undo                     nexus do \"Add CSV export\"
Start       demo, doctor, init, completions      nexus demo
Run         run, autopilot, swarm                nexus run --plan nexus-plan.json
Assistants  claim, done, release, mcp            nexus claim RUN --as NAME
Look        status, logs, diff, report           nexus status
Decide      approve, reject, amend, refresh,     nexus approve RUN TASK
            tell, apply, uat, remove
CI          check, gate, schema                  nexus check --plan nexus-plan.json
Step by step, as bmad-plus nexus does it
            create, inspect, start, launch,      nexus create --plan nexus-plan.json
            collect, record, reconcile, verify,
            retry, cancel, accept, recover-lock

nexus COMMAND --help explains one, with an example.

Options:
{options}";

/// clap's description of the whole command line.
pub fn command() -> clap::Command {
    Cli::command().help_template(OVERVIEW)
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
    fn the_overview_names_every_command_and_each_has_an_example() {
        let mut nexus = super::command();
        nexus.clone().debug_assert();
        for command in nexus.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = command.get_name();
            assert!(super::OVERVIEW.split([' ', ',', '\n']).any(|word| word == name), "{name} is not in the overview");
            assert!(
                command.get_after_help().is_some_and(|help| help.to_string().contains("Example: ")),
                "{name} has no example"
            );
        }
        assert!(nexus.render_help().to_string().lines().count() <= 24);
    }
}
