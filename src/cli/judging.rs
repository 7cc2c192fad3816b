//! `check`, `gate` and `refresh`: verdicts, with exit codes for CI.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Subcommand;

use super::{Context, Exit, report};
use crate::actions::{self, CheckOptions, PlanSource, Shard};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{RunId, TaskId};
use crate::render::{replies, word};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run checks on the files as they are, and record nothing
    #[command(after_help = "Exit 0 passed, 1 failed.\nExample: nexus check --plan nexus-plan.json")]
    #[command(
        override_usage = "nexus check [OPTIONS] RUN [TASK]...\n       nexus check [OPTIONS] --plan FILE [TASK]..."
    )]
    Check {
        /// The run, unless --plan is given; then the tasks [default: all]
        #[arg(value_name = "ID", required_unless_present = "plan")]
        ids: Vec<String>,
        /// Take the checks from this plan, which needs no run; - for standard input
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
        /// Run only the I-th of N equal parts of the checks
        #[arg(long, value_name = "I/N")]
        shard: Option<Shard>,
        #[command(flatten)]
        common: Common,
    },
    /// Pass only if every task is accepted and current, and every check passes on the final tree
    #[command(
        after_help = "Exit 0 passed, 1 failed, 3 stale, 2 unfinished.\nExample: nexus gate release --junit gate.xml"
    )]
    Gate {
        /// The run
        run: RunId,
        /// Trust the recorded evidence, and run no checks
        #[arg(long)]
        recorded: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Verify stale tasks again, and accept again those that still pass
    #[command(after_help = "Exit codes are those of gate.\nExample: nexus refresh release")]
    Refresh {
        /// The run
        run: RunId,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// How many checks to run at once
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

fn id<T: std::str::FromStr<Err = String>>(text: &str) -> Result<T> {
    text.parse().map_err(|why| Error::from(ErrorKind::Usage(why)))
}

pub fn perform(command: Command, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    let gate = match command {
        Command::Check { ids, plan, shard, common } => {
            let mut ids = ids.iter();
            let plan = match plan {
                Some(file) => project.pin_for_checks(PlanSource::File(&file))?.into(),
                None => project.run(id(ids.next().map_or("", String::as_str))?).load()?.plan.clone(),
            };
            let tasks: Vec<TaskId> = ids.map(|task| id(task)).collect::<Result<_>>()?;
            let checks = actions::check(&project, &plan, &tasks, CheckOptions { jobs: common.jobs.get(), shard })?;
            common.junit.map(|file| report::write_check_junit(&file, &checks)).transpose()?;
            context.reply(&checks, replies::checks)?;
            return Ok(Exit::success_if(checks.passed));
        }
        Command::Gate { run, recorded, common } => {
            let reader = project.run(run);
            let gate =
                if recorded { actions::recorded_gate(&reader)? } else { actions::gate(&reader, common.jobs.get())? };
            common.junit.map(|file| report::write_gate_junit(&file, &gate)).transpose()?;
            gate
        }
        Command::Refresh { run } => {
            let reader = project.run(run);
            project.runner.catch_signals();
            actions::refresh(&reader, |verified| {
                let Some(verification) = verified.run.verification(verified.task).filter(|_| !context.json) else {
                    return;
                };
                let accepted = if verified.run.is_accepted(verified.task) { ", and accepted again" } else { "" };
                let failure = verified.failure.as_ref().map(replies::failure).unwrap_or_default();
                let _ = context.print(&format!(
                    "{}: {}{accepted}\n{failure}",
                    verified.run.task(verified.task).id,
                    word(verification.status)
                ));
            })?
        }
    };
    context.reply(&gate, replies::gate)?;
    Ok(gate.status.into())
}
