//! `nexus autopilot`: from an idea to an ordinary plan. Everything after that is the ledger's doing.

mod document;
mod pipeline;
mod scope;

use serde::Deserialize;

pub use document::check_document;
use pipeline::{Draft, IDEA_SETTING};

use crate::actions::{OpenRun, PlanSource, Project, file_arguments, starter};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Adapter, Plan, RelPath, RunId, Setting};
use crate::workspace::Config;

/// It is repeated in every task's brief.
const LONGEST_IDEA: usize = 16 << 10;
const WORDS_IN_ID: usize = 4;
const LONGEST_ID: usize = 40;

pub struct Request {
    pub idea: String,
    /// The operator's commands, each as its words.
    pub checks: Vec<Vec<String>>,
    pub agent: Option<Adapter>,
    pub model: Option<String>,
    pub id: Option<RunId>,
    pub quick: bool,
    /// For Quick Flow. Empty for the default.
    pub scope: Vec<RelPath>,
}

/// Our keys of `_bmad/config.yaml`, apart from those that every plan pins.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    parallel_execution: Option<bool>,
    communication_language: Option<String>,
    document_output_language: Option<String>,
}

/// The text of the request's plan.
pub fn plan(project: &Project, request: &Request) -> Result<String> {
    if request.idea.trim().is_empty() || request.idea.len() > LONGEST_IDEA {
        return Err(Error::input("The idea must not be blank, and at most 16 KiB.")
            .hint("Put a long description in a file of the project, and name that file in the idea."));
    }
    let root = project.workspace.root();
    // Pinning would find a mistake in it too, but once for each checkpoint.
    Config::read(root)?;
    let (settings, output) = (Config::read_as(root)?, Config::output_folder(root)?);
    let id = request.id.clone().unwrap_or_else(|| id_for(project, &request.idea));
    let docs = output.join(id.as_str());
    let resources: Vec<_> = request.checks.iter().flat_map(|words| file_arguments(project, words)).collect();
    let scope = match request.quick && request.scope.is_empty() {
        true => {
            let programs = request.checks.iter().filter_map(|words| words.first().filter(|it| it.contains('/')));
            let plans = [starter::PLAN, starter::SCHEMA];
            let verifiers =
                programs.chain(&resources).map(String::as_str).chain(plans).filter_map(|file| file.parse().ok());
            let kept: Vec<_> = verifiers.chain([output, docs.clone()]).collect();
            let earlier = project.store.load(&id).ok().filter(|run| is_for(&run.plan, &request.idea));
            // The work itself may have added entries since, and the same command must mean the same plan.
            earlier.map_or_else(|| scope::default(root, &kept), |run| Ok(run.task(0).scope.clone()))?
        }
        false => request.scope.clone(),
    };
    Ok(Draft { id, request, settings: &settings, docs: docs.to_string(), resources, scope }.plan())
}

/// Creates the request's run, or finds it if the same request made it before.
pub fn start<'a>(project: &'a Project, request: &Request) -> Result<OpenRun<'a>> {
    let plan = project.pin(PlanSource::Text(&plan(project, request)?)).map_err(|error| match *error.kind {
        ErrorKind::Plan(_) => error.hint("Correct --check, --agent or --scope; --print-plan shows the plan."),
        _ => error,
    })?;
    let resume = project.command(format_args!("run {}", plan.id));
    project.create_or_resume(plan).map_err(|error| match *error.kind {
        ErrorKind::Input(_) => error.hint(format!("Name a new run with --id, or resume that one: {resume}")),
        _ => error,
    })
}

/// The idea's first words, numbered if another idea's run has them.
fn id_for(project: &Project, idea: &str) -> RunId {
    let idea_in_lower_case = idea.to_lowercase();
    let words = idea_in_lower_case.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| word.is_ascii() && !matches!(*word, "" | "a" | "an" | "the"));
    let stem = words.take(WORDS_IN_ID).collect::<Vec<_>>().join("-");
    // The id names a folder, so it has to be a portable name too.
    let stem = Some(&stem[..stem.len().min(LONGEST_ID)]).filter(|stem| stem.parse::<RelPath>().is_ok());
    let stem = stem.unwrap_or("autopilot");
    let names = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}-{number}")));
    let free =
        |id: &RunId| !project.store.exists(id) || project.store.peek(id).is_ok_and(|run| is_for(&run.plan, idea));
    names.filter_map(|name| name.parse().ok()).find(free).expect("there are more numbers than runs")
}

fn is_for(plan: &Plan, idea: &str) -> bool {
    matches!(plan.config.get(IDEA_SETTING), Some(Setting::Text(known)) if known == idea)
}
