//! `check`, `gate` and `refresh`: verdicts, with exit codes for CI.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::Subcommand;

use super::context::{Context, Exit};
use super::options::OptionalRun;
use super::report::write_file;
use crate::actions::{self, CheckOptions, Gate, PlanSource, Shard, Verified};
use crate::error::{Error, Result};
use crate::plan::{RunId, TaskId};
use crate::render::replies;
use crate::render::report::junit;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run checks on the files as they are, and record nothing
    #[command(after_help = "Exit 0 passed, 1 failed.\nExample: nexus check --plan nexus-plan.json")]
    #[command(
        override_usage = "nexus check [OPTIONS] [RUN] [TASK]...\n       nexus check [OPTIONS] --plan FILE [TASK]..."
    )]
    Check {
        /// The run [default: the only open one], unless --plan is given; then the tasks [default: all]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        /// Take the checks from this plan, which needs no run; - for standard input
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
        /// Run only the I-th of N parts of the tasks. A task's checks stay together
        #[arg(long, value_name = "I/N")]
        shard: Option<Shard>,
        #[command(flatten)]
        common: Common,
    },
    /// Pass only if all tasks are accepted and their checks still pass
    #[command(
        after_help = "Exit 0 passed, 1 failed, 3 stale, 2 unfinished.\nExample: nexus gate release --junit gate.xml"
    )]
    Gate {
        #[command(flatten)]
        run: OptionalRun,
        /// Run no checks: judge by the recorded evidence, the last gate's included
        #[arg(long)]
        recorded: bool,
        /// Allow the tracked files that changed outside every scope while the work was done, and record that
        #[arg(long, conflicts_with = "recorded")]
        allow_stray: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Check stale tasks again, and accept those that still pass
    #[command(after_help = "Exit codes are those of gate.\nExample: nexus refresh release")]
    Refresh {
        #[command(flatten)]
        run: OptionalRun,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// How many tasks to check at once. A task's own checks run in order
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn perform(command: Command, context: &Context) -> Result<Exit> {
    match command {
        Command::Check { ids, plan, shard, common } => check(ids, plan, shard, &common, context),
        Command::Gate { run, recorded, allow_stray, common } => gate(&run, recorded, allow_stray, &common, context),
        Command::Refresh { run } => refresh(&run, context),
    }
}

fn check(
    mut ids: Vec<String>,
    plan_file: Option<PathBuf>,
    shard: Option<Shard>,
    common: &Common,
    context: &Context,
) -> Result<Exit> {
    let project = context.project()?;
    let options = CheckOptions { jobs: common.jobs.get(), shard };
    let report = match plan_file {
        Some(file) => {
            let plan = project.pin_for_checks(PlanSource::File(&file))?;
            actions::check(&project, &plan, &parse_ids(&ids)?, options)?
        }
        None => {
            let mut run = None;
            if let Some(first) = ids.first().map(|word| parse_id::<RunId>(word)).transpose()?
                && (project.store.exists(&first) || !project.names_task(&first)?)
            {
                ids.remove(0);
                run = Some(first);
            }
            let tasks = parse_ids(&ids)?;
            actions::check_run(&project.run_or_implied(run, tasks.first())?, &tasks, options)?
        }
    };
    if let Some(file) = &common.junit {
        write_file(file, &junit::checks(&report))?;
    }
    context.reply(&report, replies::checks)?;
    Ok(Exit::success_if(report.passed))
}

fn parse_ids(ids: &[String]) -> Result<Vec<TaskId>> {
    ids.iter().map(|task| parse_id(task)).collect()
}

fn parse_id<T: FromStr<Err = String>>(text: &str) -> Result<T> {
    text.parse().map_err(Error::usage)
}

fn gate(run: &OptionalRun, recorded: bool, allow_stray: bool, common: &Common, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    let reader = run.reader(&project)?;
    if allow_stray {
        actions::allow_strays_at_gate(&reader)?;
    }
    let gate = if recorded { actions::recorded_gate(&reader)? } else { actions::gate(&reader, common.jobs.get())? };
    if let Some(file) = &common.junit {
        write_file(file, &junit::gate(&gate))?;
    }
    show_gate(&gate, context)
}

fn refresh(run: &OptionalRun, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    project.runner.catch_signals();
    let show_progress = |verified: &Verified| {
        if !context.json {
            // The work goes on even if its progress cannot be printed.
            context.print(&replies::refreshed(verified)).ok();
        }
    };
    let gate = actions::refresh(&run.reader(&project)?, show_progress)?;
    show_gate(&gate, context)
}

fn show_gate(gate: &Gate, context: &Context) -> Result<Exit> {
    context.reply(gate, replies::gate)?;
    Ok(Exit::from(gate.status))
}
