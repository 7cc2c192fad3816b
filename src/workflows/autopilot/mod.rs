//! `nexus autopilot`: from an idea to an ordinary plan. Everything after that is the ledger's doing.

mod document;
mod pipeline;

use std::sync::Arc;

pub use document::check_document;
use pipeline::{Filling, IDEA_SETTING, Pipeline};

use super::draft::{self, Agent, CommandWords};
use super::resuming::{self, Naming};
use crate::actions::{PlanSource, Project, RunReader};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::Run;
use crate::plan::{RelPath, RunId};
use crate::workspace::Config;

/// The idea is repeated in every task's brief, so it is kept short.
const MAX_IDEA_BYTES: usize = 16 << 10;

/// What the operator asked for on the command line.
pub struct Request {
    pub idea: String,
    pub checks: Vec<CommandWords>,
    pub agent: Option<Agent>,
    pub id: Option<RunId>,
    pub quick: bool,
    /// What Quick Flow may write. If it is empty, that is any source.
    pub scope: Vec<RelPath>,
}

impl Request {
    fn naming(&self) -> Naming<'_> {
        Naming { id: self.id.as_ref(), words: &self.idea, fallback: "autopilot" }
    }

    /// The open run that was made for this idea.
    fn earlier_run(&self, project: &Project) -> Result<Option<Arc<Run>>> {
        let runs = self.naming().earlier_runs(project, |plan| resuming::has_setting(plan, IDEA_SETTING, &self.idea))?;
        Ok(runs.into_iter().find(|run| run.closed.is_none()))
    }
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

    let mut resources = draft::file_arguments(project, &request.checks);
    let earlier = request.earlier_run(project)?;
    let id = match (&earlier, &request.id) {
        (Some(run), _) => run.id.clone(),
        (None, Some(id)) => id.clone(),
        (None, None) => request.naming().new_id(project)?,
    };
    // The same command must give the same plan again, although the work has added files since the first time.
    if let Some(run) = &earlier {
        resources.retain(|file| !run.plan.may_write(file));
    }
    let docs = Config::output_folder(root)?.join(id.as_str());
    Ok(Filling { request, settings: &settings, docs, resources }.draft(id, &pipeline).with_setup_of(project).text())
}

/// Creates the request's run, or finds it if the same request made it before.
pub fn start<'a>(project: &'a Project, request: &Request) -> Result<RunReader<'a>> {
    let text = plan(project, request)?;
    if let Some(run) = request.earlier_run(project)? {
        resuming::require_same(project, &run.plan, &request.checks, request.agent.as_ref())?;
        let is_quick = run.plan.tasks.iter().all(|task| task.generates.is_none());
        let has_scope = request.scope.iter().all(|path| run.plan.tasks[0].scope.contains(path));
        if is_quick != request.quick || !has_scope {
            return Err(resuming::another_plan(project, &run.id, " It differs in --quick or --scope."));
        }
        return Ok(project.run(run.id.clone()));
    }
    request.naming().new_id(project)?;
    let plan = project.pin(PlanSource::Text(&text)).map_err(|error| {
        if matches!(*error.kind, ErrorKind::Plan(_)) {
            return error.hint("Correct --check, --agent or --scope; --print-plan shows the plan.");
        }
        error
    })?;
    project.create_or_resume(plan)
}
