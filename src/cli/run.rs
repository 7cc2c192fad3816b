//! `run`, and the three ways in which its events are shown.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use super::context::{Context, Exit};
use super::notify;
use super::options::words;
use crate::actions::{Project, RunReader};
use crate::error::{Error, Result};
use crate::plan::RunId;
use crate::render::events;
use crate::render::live::Live;
use crate::supervisor::{self, Ended, Event, Isolation, Options};

pub const AFTER_HELP: &str = "\
Exit 0 passed, 1 failed, 3 stale, 2 when what is left waits for a person or for claim, 130 or 143 when interrupted.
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
    /// Start each worker and check through this launcher, such as "srun --exact -N1 -n1"
    #[arg(long, value_name = "COMMAND")]
    via: Option<String>,
    /// Sleep until a provider's usage limit resets, or its outage ends, for at most this long [default: 12]
    #[arg(long, value_name = "HOURS", num_args = 0..=1, require_equals = true, default_missing_value = USUAL_WAIT, value_parser = hours)]
    wait: Option<Duration>,
    #[command(flatten)]
    notify: Notify,
}

#[derive(clap::Args, Default)]
pub struct Notify {
    /// Run this when a person is needed and at the end, with the event as JSON on its standard input
    #[arg(long, value_name = "COMMAND")]
    notify: Option<String>,
}

impl Notify {
    pub fn command(&self) -> Result<Option<Vec<String>>> {
        let Some(command) = &self.notify else { return Ok(None) };
        let command = words("--notify", command)?;
        // Nobody may be there to see it fail.
        crate::sys::find_callers_program(&command[0])
            .ok_or_else(|| Error::usage(format!("--notify: {} was not found.", command[0])))?;
        Ok(Some(command))
    }
}

pub const USUAL_WAIT: &str = "12";

pub fn hours(text: &str) -> Result<Duration, &'static str> {
    const A_WEEK: f64 = 168.0;
    match text.parse::<f64>() {
        Ok(hours) if (0.0..=A_WEEK).contains(&hours) => Ok(Duration::from_secs_f64(hours * 3600.0)),
        Ok(_) | Err(_) => Err("expected 0 to 168 hours"),
    }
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
    let options = Options {
        jobs,
        isolation: args.isolation(),
        allow_stray: args.allow_stray,
        wait: args.wait,
        ..Options::default()
    };
    let notify = args.notify.command()?;

    let Some(plan_file) = &args.plan else {
        let project = Project::find(context.directory.as_deref(), setup)?;
        return supervise(&project.run_or_implied(args.run.clone(), None)?, options, notify, context);
    };
    let project = context.project_here(setup)?;
    let reader = project.create_or_resume_file(plan_file)?;
    supervise(&reader, options, notify, context)
}

/// Drives a run, and shows its events: live on a terminal, and otherwise as lines of text or of JSON.
pub fn supervise(reader: &RunReader, options: Options, notify: Option<Vec<String>>, context: &Context) -> Result<Exit> {
    let live = if !context.json && can_redraw() { Some(Live::default()) } else { None };
    let options = Options { shows_activity: live.is_some(), ..options };
    // Events come from several threads. The lock also keeps their lines apart.
    let live = Mutex::new(live);
    // The work must go on when nobody reads the output any more, so what cannot be printed is dropped.
    let print = |text: &str| {
        context.print(text).ok();
    };
    let show = |event: &Event| match &mut *live.lock().unwrap() {
        Some(live) => live.show(event, print),
        None => {
            context.reply(event, events::text).ok();
        }
    };
    let ended = std::thread::scope(|scope| {
        // The command runs beside the work, one event at a time. All are sent before this returns.
        let (news, to_tell) = std::sync::mpsc::channel();
        if let Some(command) = &notify {
            scope.spawn(move || {
                for event in to_tell {
                    notify::send(reader, command, &event);
                }
            });
        }
        let ended = supervisor::run(reader, options, &|event| {
            show(&event);
            if notify.is_some() && notify::is_worth_telling(&event) {
                news.send(event).ok();
            }
        });
        if let Err(error) = &ended {
            news.send(Event::Stopped { error: error.to_string() }).ok();
        }
        ended
    });
    match ended? {
        Ended::Gate(verdict) => Ok(Exit::from(verdict)),
        Ended::Signal(signal) => Ok(Exit::by_signal(signal)),
    }
}

fn can_redraw() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    std::io::stdout().is_terminal() && !is_dumb
}
