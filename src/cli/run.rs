//! `run`, and the three ways in which its events are shown.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;

use super::context::{Context, Exit};
use super::options::words;
use crate::actions::{Project, RunReader};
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
    /// The run [default: the only open one]
    #[arg(conflicts_with = "plan")]
    run: Option<RunId>,
    /// Create this plan's run, or resume it if the plan is the same; - for standard input
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// How many tasks to work on at once [default and most: the plan's maxParallel]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Refuse to run where workers cannot have private trees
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

impl Args {
    fn isolation(&self) -> Isolation {
        if self.isolate {
            Isolation::Required
        } else if self.no_isolate {
            Isolation::Off
        } else {
            Isolation::WherePossible
        }
    }
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    let mut setup = context.setup()?;
    if let Some(launcher) = &args.via {
        setup.launcher = words("--via", launcher)?;
    }
    let jobs = args.jobs.map(NonZeroUsize::get);
    let options = Options { jobs, isolation: args.isolation(), allow_stray: args.allow_stray };

    let Some(plan_file) = &args.plan else {
        let project = Project::find(context.directory.as_deref(), setup)?;
        return supervise(&project.run_or_implied(args.run.clone(), None)?, options, context);
    };
    let project = context.project_here(setup)?;
    let reader = project.create_or_resume_file(plan_file)?;
    supervise(&reader, options, context)
}

/// Drives a run, and shows its events: live on a terminal, and otherwise as lines of text or of JSON.
pub fn supervise(reader: &RunReader, options: Options, context: &Context) -> Result<Exit> {
    let live = if !context.json && can_redraw() { Some(Live::default()) } else { None };
    // Events come from several threads. The lock also keeps their lines apart.
    let live = Mutex::new(live);
    // The work must go on when nobody reads the output any more, so what cannot be printed is dropped.
    let print = |text: &str| {
        context.print(text).ok();
    };
    let show = |event: Event| match &mut *live.lock().unwrap() {
        Some(live) => live.show(&event, print),
        None => {
            context.reply(&event, events::text).ok();
        }
    };
    match supervisor::run(reader, options, &show)? {
        Ended::Gate(verdict) => Ok(Exit::from(verdict)),
        Ended::Signal(signal) => Ok(Exit::by_signal(signal)),
    }
}

fn can_redraw() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    std::io::stdout().is_terminal() && !is_dumb
}
