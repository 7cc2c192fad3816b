//! `run`, and the three ways in which its events are shown.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;

use super::args::words;
use super::{Context, Exit};
use crate::actions::{Project, RunReader, Setup};
use crate::error::Result;
use crate::plan::RunId;
use crate::render::events;
use crate::render::live::Live;
use crate::supervisor::{self, Ended, Event, Isolation, Options};

pub const AFTER_HELP: &str = "\
Exit 0 passed, 1 failed, 3 stale, 2 when what is left waits on a person or a host, 130 or 143 when interrupted.
Run it again to resume.
Example: nexus run --plan nexus-plan.json";

#[derive(clap::Args)]
pub struct Args {
    /// The run
    #[arg(required_unless_present = "plan", conflicts_with = "plan")]
    run: Option<RunId>,
    /// Create this plan's run, or resume it if the plan is the same; - for standard input
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// How many tasks to work on at once [default and most: the plan's maxParallel]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Refuse to run where workers cannot have private views
    #[arg(long, conflicts_with_all = ["no_isolate", "via"])]
    isolate: bool,
    /// Let workers edit the project itself
    #[arg(long)]
    no_isolate: bool,
    /// Allow tracked files that have changed outside every scope, and record that
    #[arg(long)]
    allow_stray: bool,
    /// Start each worker and check through this launcher, such as "srun -N1 -n1"
    #[arg(long, value_name = "COMMAND")]
    via: Option<String>,
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let launcher = args.via.as_deref().map(|via| words("--via", via)).transpose()?.unwrap_or_default();
    let setup = Setup { launcher, ..context.setup()? };
    let isolation = match (args.isolate, args.no_isolate) {
        (true, _) => Isolation::Required,
        (_, true) => Isolation::Off,
        _ => Isolation::WherePossible,
    };
    let options = Options { jobs: args.jobs.map(NonZeroUsize::get), isolation, allow_stray: args.allow_stray };
    match (&args.run, &args.plan) {
        (Some(run), _) => {
            supervise(&Project::find(context.directory.as_deref(), setup)?.run(run.clone()), options, context)
        }
        (None, plan) => {
            let project = context.project_here(setup)?;
            let plan = plan.as_deref().expect("clap requires one of the two");
            supervise(&project.create_or_resume_file(plan)?, options, context)
        }
    }
}

pub fn supervise(reader: &RunReader, options: Options, context: &Context) -> Result<Exit> {
    let on_terminal =
        !context.json && std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let live = Mutex::new(on_terminal.then(Live::default));
    // Losing the reader must not stop the work, so what cannot be printed is dropped.
    let show = |event: Event| match &mut *live.lock().unwrap() {
        Some(live) => live.show(&event, |text| _ = context.print(text)),
        None => _ = context.reply(&event, events::text),
    };
    Ok(match supervisor::run(reader, options, &show)? {
        Ended::Gate(verdict) => verdict.into(),
        Ended::Signal(signal) => Exit::by_signal(signal),
    })
}
