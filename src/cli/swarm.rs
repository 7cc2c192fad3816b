//! `swarm`: fan one brief out over many units.

use std::path::{Path, PathBuf};

use clap::Subcommand;

use super::args::{Agent, checks};
use super::context::detail;
use super::parse::is_bmad_plus;
use super::{Context, Exit};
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
        #[arg(long)]
        agent: Option<Agent>,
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

fn named_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, file)| (name.into(), file.into())).ok_or("expected NAME=FILE")
}

pub fn perform(args: &Args, context: &Context) -> Result<Exit> {
    match &args.command {
        Command::Init(args) => init(args, context),
        Command::OnSwarm(action) => act(action, context),
        Command::Answer { definition, answer, unit } => {
            let judged = swarm::check_answer(definition, answer, unit)?;
            match &judged {
                Ok(()) => context.print(&format!("swarm answer check: {unit} is valid.\n"))?,
                Err(why) => detail(&format!("swarm answer check: {unit}: {}\n", safe::line(why))),
            }
            Ok(Exit::success_if(judged.is_ok()))
        }
    }
}

fn init(args: &Init, context: &Context) -> Result<Exit> {
    if !args.profile.is_empty() {
        return Err(Error::input("A fanout takes its units from --units, so it has no --profile, --n or --seed."));
    }
    let project = context.project_here(context.setup()?)?;
    let sources = Sources { definition: &args.definition, units: &args.units, contexts: &args.context };
    let swarm = Swarm::init(&project, sources, args.approved)?;
    if swarm.record.approval == Approval::Pending {
        return ask_for_approval(&swarm, context);
    }
    let (record, next) = (&swarm.record, next(&project, &format!("swarm briefs {}", swarm.record.id)));
    match context.json {
        true => context.print_json(&Joined { first: record, second: object! { "run": &record.id } }, Layout::OneLine),
        false => context.print(&format!("{}Next: {next}\n", text::initialized(record))),
    }?;
    Ok(Exit::SUCCESS)
}

fn act(action: &Action, context: &Context) -> Result<Exit> {
    use Action::{Briefs, Check, Inspect, Plan, Save, Tally};
    let (Briefs { run, .. }
    | Plan { run, .. }
    | Save { run, .. }
    | Check { run }
    | Tally { run, .. }
    | Inspect { run }) = action;
    // A project may have swarms before it has the runs by which it is found.
    let project = if Swarm::exists(Path::new(""), run) {
        context.project_here(context.setup()?).map(std::mem::ManuallyDrop::new)
    } else {
        context.project()
    }?;
    let mut swarm = Swarm::open(&project, run)?;
    match action {
        Check { .. } => {
            let review = swarm.review();
            context.reply(&review, text::review)?;
            return Ok(Exit::success_if(review.valid == review.total));
        }
        Inspect { .. } => {
            let (record, progress, disclosure) = (&swarm.record, swarm.progress(), &swarm.definition.disclosure);
            let reply = object! {
                "run": run,
                "kind": &record.kind,
                "status": record.status,
                "budget": record.budget,
                "approval": record.approval,
                "progress": &progress,
                "disclosure": disclosure,
            };
            context.reply(&reply, |_| text::inspected(record, &progress, disclosure))
        }
        _ if swarm.record.approval == Approval::Pending => return ask_for_approval(&swarm, context),
        Briefs { wave, .. } => context.reply(&swarm.briefs(*wave)?, text::briefs),
        Save { unit, input, .. } => {
            let path = swarm.save(unit, input)?;
            let line = format!("{run}: answer of {unit} filed at {}\n", text::shown(&path));
            context.reply(&object! { "run": run, "unit": unit, "answer": path }, |_| line)
        }
        Tally { out, .. } => {
            let (tally, report) = swarm.tally(out.as_deref(), text::markdown)?;
            let reply = Joined { first: &tally, second: object! { "report": &report } };
            context.reply(&reply, |_| text::tallied(&tally, &report))
        }
        Plan { out, check, agent, .. } => {
            let checks = checks(check)?;
            let agent = agent.map(Adapter::from);
            let exported = swarm.export(ExportOptions { out: out.as_deref(), checks: &checks, agent })?;
            let (path, verb) = (text::shown(&exported.plan), if agent.is_some() { "run" } else { "create" });
            let next = next(&project, &format!("{verb} --plan {}", shlex::try_quote(&path).unwrap_or_default()));
            context.reply(&exported, |it| {
                format!("{path}: {} tasks, {} in parallel.\nNext: {next}\n", it.tasks, it.max_parallel)
            })
        }
    }?;
    Ok(Exit::SUCCESS)
}

fn ask_for_approval(swarm: &Swarm, context: &Context) -> Result<Exit> {
    let (record, hint) = (&swarm.record, text::approval_hint(&swarm.record));
    let reply = object! {
        "run": &record.id,
        "status": record.status,
        "n": record.n,
        "budget": record.budget,
        "approval": record.approval,
        "hint": &hint,
    };
    context.reply(&reply, |_| format!("{}: needs approval. {hint}\n", record.id))?;
    Ok(Exit::WAITING)
}

/// A command to suggest, under the name by which we were called.
fn next(project: &Project, arguments: &str) -> String {
    let command = safe::line(&project.command(arguments));
    match std::env::args_os().next().is_some_and(|program| is_bmad_plus(&program)) {
        true => format!("bmad-plus {command}").replacen("nexus swarm", "swarm", 1),
        false => command,
    }
}
