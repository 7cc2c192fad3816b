//! `doctor`.

use std::path::PathBuf;

use super::context::{Context, Exit};
use crate::actions::PlanSource;
use crate::error::Result;
use crate::plan::{Plan, RunId};
use crate::render;
use crate::workflows::doctor;

#[derive(clap::Args)]
pub struct Args {
    /// Try this run's checks [default: the only open run's, or those of nexus-plan.json, or the project's tests]
    #[arg(conflicts_with = "plan")]
    run: Option<RunId>,
    /// Try this plan's checks; - for standard input
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let project = context.project()?;
    let plan = match (&args.run, &args.plan) {
        (Some(run), _) => Ok(Some(Plan::clone(&project.run(run.clone()).load()?.plan))),
        (None, Some(file)) => project.pin(PlanSource::File(file)).map(Some),
        (None, None) => doctor::usual_plan(&project),
    };
    let diagnosis = doctor::examine(&project, plan, |finding| {
        if !context.json {
            // The examination goes on even if its findings cannot be printed.
            context.print(&render::doctor::finding(finding)).ok();
        }
    });
    context.reply_with_text(&diagnosis, String::new())?;
    Ok(Exit::success_if(diagnosis.healthy))
}
