//! `nexus autopilot`: from an idea to an ordinary plan. Everything after that is the ledger's doing.

mod document;
mod pipeline;
mod scope;

use std::sync::Arc;

pub use document::check_document;
use pipeline::{Draft, IDEA_SETTING, Pipeline};

use crate::actions::{PlanSource, Project, RunReader, file_arguments, starter};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Adapter, Plan, RelPath, RunId, Setting};
use crate::workspace::{Config, Pinning};

/// The idea is repeated in every task's brief, so it is kept short.
const MAX_IDEA_BYTES: usize = 16 << 10;
const WORDS_IN_ID: usize = 4;
const MAX_ID_LENGTH: usize = 40;

/// What the operator asked for on the command line.
pub struct Request {
    pub idea: String,
    /// The operator's commands, each as its words.
    pub checks: Vec<Vec<String>>,
    pub agent: Option<Adapter>,
    pub model: Option<String>,
    pub id: Option<RunId>,
    pub quick: bool,
    /// What Quick Flow may write. If it is empty, a default is worked out.
    pub scope: Vec<RelPath>,
}

/// The text of the request's plan.
pub fn plan(project: &Project, request: &Request) -> Result<String> {
    if request.idea.trim().is_empty() || request.idea.len() > MAX_IDEA_BYTES {
        return Err(Error::input("The idea must not be blank, and at most 16 KiB.")
            .hint("Put a long description in a file of the project, and name that file in the idea."));
    }
    let root = project.workspace.root();
    let pipeline = if request.quick { Pipeline::quick() } else { Pipeline::full() };
    // Pinning would find a mistake in these settings too, but would repeat it for each checkpoint.
    let checkpoints = Config::checkpoints(root)?;
    for name in pipeline.checkpoints() {
        checkpoints.resolve(name)?;
    }
    let settings = Config::autopilot(root)?;
    let output_folder = Config::output_folder(root)?;
    let id = run_id(project, request);
    let docs = output_folder.join(id.as_str());

    // The same command must give the same plan again, although the work has added files since the first time.
    let earlier = earlier_plan(project, &id, &request.idea);
    let mut resources: Vec<String> = request.checks.iter().flat_map(|words| file_arguments(project, words)).collect();
    if let Some(earlier) = &earlier {
        resources.retain(|file| !earlier.may_write(file));
    }
    let scope = if !request.quick || !request.scope.is_empty() {
        request.scope.clone()
    } else if let Some(earlier) = &earlier {
        earlier.tasks[0].scope.clone()
    } else {
        let mut protected = verifiers(request, &resources);
        protected.extend([output_folder, docs.clone()]);
        scope::default_scope(root, &protected)?
    };
    Ok(Draft { id, request, settings: &settings, docs, resources, scope }.plan(&pipeline))
}

/// Creates the request's run, or finds it if the same request made it before.
pub fn start<'a>(project: &'a Project, request: &Request) -> Result<RunReader<'a>> {
    let text = plan(project, request)?;
    let source = PlanSource::Text(&text);
    let pinned = match earlier_plan(project, &run_id(project, request), &request.idea) {
        Some(earlier) => project.pin_with(source, Pinning::new(project.workspace.scanner()).amending(&earlier)),
        None => project.pin(source),
    };
    let plan = pinned.map_err(|error| {
        if matches!(*error.kind, ErrorKind::Plan(_)) {
            return error.hint("Correct --check, --agent or --scope; --print-plan shows the plan.");
        }
        error
    })?;
    let resume = project.command(format_args!("run {}", plan.id));
    project.create_or_resume(plan).map_err(|error| {
        if matches!(*error.kind, ErrorKind::Input(_)) {
            return error.hint(format!("Name a new run with --id, or resume that one: {resume}"));
        }
        error
    })
}

/// The project's files that judge the work: the checks' programs, the `resources` that they read, and the starter plan.
fn verifiers(request: &Request, resources: &[String]) -> Vec<RelPath> {
    let mut files = vec![starter::PLAN, starter::SCHEMA];
    files.extend(resources.iter().map(String::as_str));
    for words in &request.checks {
        if let Some(program) = words.first()
            && program.contains('/')
        {
            files.push(program);
        }
    }
    // A path that does not parse lies outside the project.
    files.into_iter().filter_map(|file| file.parse().ok()).collect()
}

/// The id that the operator gave, or else the idea's first words, numbered if another idea's run has them.
fn run_id(project: &Project, request: &Request) -> RunId {
    if let Some(id) = &request.id {
        return id.clone();
    }
    let stem = id_stem(&request.idea);
    let mut name = stem.clone();
    let mut number = 1;
    loop {
        let id: RunId = name.parse().expect("a stem is short, and has only letters, digits and inner dashes");
        if !project.store.exists(&id) || earlier_plan(project, &id, &request.idea).is_some() {
            return id;
        }
        number += 1;
        name = format!("{stem}-{number}");
    }
}

fn id_stem(idea: &str) -> String {
    let idea = idea.to_lowercase();
    let words = idea.split(|letter: char| !letter.is_alphanumeric());
    let usable = words.filter(|word| word.is_ascii() && !matches!(*word, "" | "a" | "an" | "the"));
    let mut stem = usable.take(WORDS_IN_ID).collect::<Vec<_>>().join("-");
    stem.truncate(MAX_ID_LENGTH);
    // The id names a folder, so it has to be a portable name too.
    if stem.parse::<RelPath>().is_ok() { stem } else { "autopilot".to_owned() }
}

/// The plan of the run `id`, if there is such a run and it was made for this idea.
fn earlier_plan(project: &Project, id: &RunId, idea: &str) -> Option<Arc<Plan>> {
    let plan = project.store.peek(id).ok()?.plan.clone();
    let is_for_idea = matches!(plan.config.get(IDEA_SETTING), Some(Setting::Text(known)) if known == idea);
    if is_for_idea { Some(plan) } else { None }
}
