//! `swarm`: fan one brief out over many units.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use clap::Subcommand;

use super::alias::is_bmad_plus;
use super::context::{Context, Exit, print_to_stderr};
use super::options::{agent, checks};
use crate::actions::Project;
use crate::error::{Error, Result};
use crate::plan::{Adapter, RunId, TaskId};
use crate::render::json::{Joined, Layout, object};
use crate::render::{safe, swarm as text};
use crate::workflows::swarm::{self, Approval, ExportOptions, Sources, Swarm};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Make a swarm from a definition and a list of units
    #[command(after_help = "Exit 2 if there are more units than the budget, without --approved.\n\
                            Example: nexus swarm init --definition pages.json --units units.json")]
    Init(Init),
    #[command(flatten)]
    OnSwarm(Action),
    /// Judge one answer, as the check in an exported plan does
    #[command(hide = true)]
    Answer {
        definition: String,
        answer: PathBuf,
        #[arg(long)]
        unit: TaskId,
    },
}

#[derive(clap::Args)]
struct Init {
    /// The definition: the brief's template, the answer's fields, and what to count
    #[arg(long, value_name = "FILE")]
    definition: PathBuf,
    /// The units, each with its id and scope
    #[arg(long, value_name = "FILE")]
    units: PathBuf,
    /// A file for a name in the definition's brief.context
    #[arg(long, value_name = "NAME=FILE", value_parser = named_file)]
    context: Vec<(String, PathBuf)>,
    /// A person has agreed to this many units, whatever the budget
    #[arg(long)]
    approved: bool,
    // `bmad-plus swarm` has these options for other kinds of swarm. They are parsed in order to be refused clearly.
    #[arg(long, hide = true, aliases = ["n", "seed"])]
    profile: Vec<String>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Action {
    /// Write a brief for each unit that lacks a valid answer
    #[command(after_help = "Example: nexus swarm briefs RUN --wave 5")]
    Briefs {
        /// The swarm
        run: RunId,
        /// How many units to list in each wave [default: swarm.wave in _bmad/config.yaml, or 10]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
        wave: Option<u32>,
    },
    /// Write a nexus plan with a task for each unit
    #[command(after_help = "Example: nexus swarm plan RUN --agent codex --check \"npm test -- {{card.scope}}\"")]
    Plan {
        /// The swarm
        run: RunId,
        /// Where to write it, in .bmad-plus/swarm/reports/RUN/
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Also test each unit's work with this command, which may use the brief's placeholders; repeatable
        #[arg(long, value_name = "COMMAND")]
        check: Vec<String>,
        /// Have nexus run start this agent for each unit
        #[arg(long, value_parser = agent())]
        agent: Option<Adapter>,
    },
    /// File the answer in an agent's reply
    #[command(after_help = "Example: nexus swarm save RUN about --input reply.txt")]
    Save {
        /// The swarm
        run: RunId,
        /// The unit
        unit: TaskId,
        /// The reply, with a JSON object somewhere in it; - for standard input
        #[arg(long, value_name = "FILE")]
        input: PathBuf,
    },
    /// Say which units lack a valid answer
    #[command(after_help = "Exit 1 unless every answer is valid.\nExample: nexus swarm check RUN")]
    Check {
        /// The swarm
        run: RunId,
    },
    /// Count the valid answers, as JSON and as Markdown
    #[command(after_help = "Example: nexus swarm tally RUN")]
    Tally {
        /// The swarm
        run: RunId,
        /// Where to write the Markdown, in .bmad-plus/swarm/reports/RUN/
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Show how far a swarm has come
    #[command(after_help = "Example: nexus swarm inspect RUN")]
    Inspect {
        /// The swarm
        run: RunId,
    },
}

impl Action {
    fn run(&self) -> &RunId {
        match self {
            Self::Briefs { run, .. }
            | Self::Plan { run, .. }
            | Self::Save { run, .. }
            | Self::Check { run }
            | Self::Tally { run, .. }
            | Self::Inspect { run } => run,
        }
    }

    fn only_reads(&self) -> bool {
        matches!(self, Self::Check { .. } | Self::Inspect { .. })
    }
}

fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, file) = text.split_once('=').ok_or("expected NAME=FILE")?;
    Ok((name.into(), file.into()))
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    match &args.command {
        Command::Init(args) => init(args, context),
        Command::OnSwarm(action) => act(action, context),
        Command::Answer { definition, answer, unit } => check_answer(definition, answer, unit, context),
    }
}

fn check_answer(definition: &str, answer: &Path, unit: &TaskId, context: &Context) -> Result<Exit> {
    let validity = swarm::check_answer(definition, answer, unit)?;
    if let Err(why) = validity {
        print_to_stderr(&format!("swarm answer check: {unit}: {}\n", safe::line(&why)));
        return Ok(Exit::FAILED);
    }
    context.print(&format!("swarm answer check: {unit} is valid.\n"))?;
    Ok(Exit::SUCCESS)
}

fn init(args: &Init, context: &Context) -> Result<Exit> {
    if !args.profile.is_empty() {
        return Err(Error::input("A fanout takes its units from --units, so it has no --profile, --n or --seed."));
    }
    let project = context.project_here(context.setup()?)?;
    let sources = Sources { definition: &args.definition, units: &args.units, contexts: &args.context };
    let swarm = Swarm::init(&project, sources, args.approved)?;
    let record = &swarm.record;
    if record.approval == Approval::Pending {
        return ask_for_approval(&swarm, context);
    }
    if context.json {
        context.print_json(&Joined { first: record, second: object! { "run": &record.id } }, Layout::OneLine)?;
    } else {
        let next = next_command(&project, &format!("swarm briefs {}", record.id));
        context.print(&format!("{}Next: {next}\n", text::initialized(record)))?;
    }
    Ok(Exit::SUCCESS)
}

fn act(action: &Action, context: &Context) -> Result<Exit> {
    // A project is found by its runs, and may have swarms before it has any. So the current folder is tried first.
    let project = if Swarm::exists(Path::new(""), action.run()) {
        ManuallyDrop::new(context.project_here(context.setup()?)?)
    } else {
        context.project()?
    };
    let mut swarm = Swarm::open(&project, action.run())?;
    if swarm.record.approval == Approval::Pending && !action.only_reads() {
        return ask_for_approval(&swarm, context);
    }
    match action {
        Action::Check { .. } => {
            let review = swarm.review();
            context.reply(&review, text::review)?;
            return Ok(Exit::success_if(review.valid == review.total));
        }
        Action::Inspect { run } => inspect(run, &swarm, context)?,
        Action::Briefs { wave, .. } => context.reply(&swarm.briefs(*wave)?, text::briefs)?,
        Action::Save { run, unit, input } => {
            let path = swarm.save(unit, input)?;
            let line = format!("{run}: answer of {unit} filed at {}\n", text::shown(&path));
            context.reply_with_text(&object! { "run": run, "unit": unit, "answer": path }, line)?;
        }
        Action::Tally { out, .. } => {
            let (tally, report) = swarm.tally(out.as_deref(), text::markdown)?;
            let reply = Joined { first: &tally, second: object! { "report": &report } };
            context.reply_with_text(&reply, text::tallied(&tally, &report))?;
        }
        Action::Plan { out, check, agent, .. } => {
            let checks = checks(check)?;
            let options = ExportOptions { out: out.as_deref(), checks: &checks, agent: *agent };
            export_plan(&project, &mut swarm, options, context)?;
        }
    }
    Ok(Exit::SUCCESS)
}

fn inspect(run: &RunId, swarm: &Swarm, context: &Context) -> Result<()> {
    let record = &swarm.record;
    let progress = swarm.progress();
    let disclosure = &swarm.definition.disclosure;
    let reply = object! {
        "run": run,
        "kind": &record.kind,
        "status": record.status,
        "budget": record.budget,
        "approval": record.approval,
        "progress": &progress,
        "disclosure": disclosure,
    };
    context.reply_with_text(&reply, text::inspected(record, &progress, disclosure))
}

fn export_plan(project: &Project, swarm: &mut Swarm, options: ExportOptions, context: &Context) -> Result<()> {
    // Without an agent the tasks wait to be claimed, so `run` would have nothing to start.
    let verb = if options.agent.is_some() { "run" } else { "create" };
    let exported = swarm.export(options)?;
    let path = text::shown(&exported.plan);
    let quoted_path = crate::sys::quoted(&path);
    let next = next_command(project, &format!("{verb} --plan {quoted_path}"));
    let text = format!("{path}: {} tasks, {} in parallel.\nNext: {next}\n", exported.tasks, exported.max_parallel);
    context.reply_with_text(&exported, text)
}

fn ask_for_approval(swarm: &Swarm, context: &Context) -> Result<Exit> {
    let record = &swarm.record;
    let hint = text::approval_hint(record);
    let reply = object! {
        "run": &record.id,
        "status": record.status,
        "n": record.n,
        "budget": record.budget,
        "approval": record.approval,
        "hint": &hint,
    };
    context.reply_with_text(&reply, format!("{}: needs approval. {hint}\n", record.id))?;
    Ok(Exit::WAITING)
}

/// A command to suggest, under the name by which this program was called.
fn next_command(project: &Project, arguments: &str) -> String {
    let command = safe::line(&project.command(arguments));
    let as_bmad_plus = std::env::args_os().next().is_some_and(|program| is_bmad_plus(&program));
    if !as_bmad_plus {
        return command;
    }
    // There, `swarm` stands beside `nexus` and not under it.
    format!("bmad-plus {command}").replacen("nexus swarm", "swarm", 1)
}
