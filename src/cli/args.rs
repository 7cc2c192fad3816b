//! The commands. Each group's own arguments are beside the code that performs it.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::options::EarlyFiles;
use super::{
    assistants, autopilot, demo, doctor, finishing, goal, init, judging, mirrored, people, report, run, swarm, uat,
    validate,
};

/// Runs coding agents side by side, and checks their work before it counts
#[derive(Parser)]
#[command(name = "nexus", bin_name = "nexus", version)]
pub struct Cli {
    /// The project [default: the one that the current folder is in]
    #[arg(short, long, global = true, value_name = "PATH", display_order = 100)]
    pub directory: Option<PathBuf>,
    /// Print JSON, errors too
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(flatten)]
    pub early: EarlyFiles,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Have agents plan and do a goal, or a list that you have
    #[command(after_help = goal::AFTER_HELP)]
    Do(goal::Args),
    /// Write a sample project, and run scripted workers on it
    #[command(after_help = "Example: nexus demo")]
    Demo(demo::Args),
    /// Check this machine, and that the checks pass in a private tree
    #[command(after_help = "Exit 1 if it finds a problem that would make work fail.\nExample: nexus doctor")]
    Doctor(doctor::Args),
    /// Write a starter plan, and a skill for assistants
    #[command(after_help = "Example: nexus init")]
    Init(init::Args),
    /// Print the JSON Schema of a plan
    #[command(after_help = "Example: nexus schema > nexus-plan.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(after_help = "Example: nexus completions bash > ~/.local/share/bash-completion/completions/nexus")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Start each task's worker, check its work, and then run the gate
    #[command(after_help = run::AFTER_HELP)]
    Run(run::Args),
    /// Take an idea to delivery, with checkpoints
    #[command(after_help = "Example: nexus autopilot \"An invoice API\" --check \"npm test\" --agent codex")]
    Autopilot(autopilot::Args),
    #[command(hide = true)]
    Validate(validate::Args),
    /// Have a person test the acceptance statements
    #[command(after_help = "Example: nexus uat page release")]
    Uat(uat::Args),
    /// Give one brief to many agents, and count their answers
    #[command(after_help = "Example: nexus swarm init --definition pages.json --units units.json")]
    Swarm(swarm::Args),
    /// Serve the assistants' commands over MCP
    #[command(after_help = "Example: claude mcp add nexus -- nexus mcp")]
    Mcp {
        /// Let checks write this path too, which must exist. A task's own `writable` does not count here
        #[arg(long, value_name = "PATH")]
        writable: Vec<std::path::PathBuf>,
    },
    /// Write a run's report as HTML, Markdown or JUnit
    #[command(after_help = "Example: nexus report release --format html --out report.html")]
    Report(report::Args),
    #[command(flatten)]
    Assistants(assistants::Command),
    #[command(flatten)]
    People(people::Command),
    #[command(flatten)]
    Judging(judging::Command),
    #[command(flatten)]
    Finishing(finishing::Command),
    #[command(flatten)]
    Mirrored(mirrored::Action),
}
