//! `nexus do`: from a goal, or from work that is written down, to an ordinary run.

mod planner;
mod readiness;
mod settings;
mod work;

use std::path::{Path, PathBuf};

use serde::Serialize;

use settings::Settings;
use work::{HOW_TO_WORK, Work};

use super::detect;
use super::draft::{self, CommandWords};
use super::resuming::{self, Naming};
use super::written::Item;
use crate::actions::{PlanSource, Preflight, Project, RunReader};
use crate::ecosystem::is_test_file;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Run, Usage, named};
use crate::plan::{Adapter, Plan, RunId, STATE_FOLDER, TaskId};
use crate::sys;

/// What the user asked for on the command line.
pub struct Request {
    pub work_source: WorkSource,
    /// If there are none, the project's own test command is used.
    pub checks: Vec<CommandWords>,
    pub agent: AgentChoice,
    pub model: Option<String>,
    pub id: Option<RunId>,
    pub jobs: Option<u32>,
    pub without_review: bool,
    /// The checks fail now, and the goal is to make them pass.
    pub failing: bool,
}

pub enum WorkSource {
    Goal(String),
    /// A file or folder in which the work is written down, or `-` for standard input.
    From(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
pub enum AgentChoice {
    FirstInstalled,
    Named(Adapter),
    /// The tasks wait for hosts.
    Nobody,
}

/// A step that may take a while.
pub enum Progress<'a> {
    Checking(&'a [CommandWords]),
    SettingUp(&'a str),
    CheckingInTree,
    Planning(&'a str),
    /// The planner's answer could not be used, for this reason.
    PlanningAgain(&'a str),
}

type Report<'a> = &'a dyn Fn(Progress);

pub enum Outcome<'a> {
    /// Nobody has worked on the run yet.
    Proposed(RunReader<'a>, Proposal),
    Resumed(RunReader<'a>),
    /// All of this many items are finished.
    NothingLeft(usize),
}

/// What the user is shown before anything is spent on the work.
#[derive(Serialize)]
#[serde(tag = "event", rename = "planned", rename_all = "camelCase")]
pub struct Proposal {
    pub run_id: RunId,
    pub tasks: Vec<ProposedTask>,
    pub checks: Vec<String>,
    /// The agent's command.
    pub agent: Option<String>,
    pub review: bool,
    pub jobs: u32,
    /// How many written items were skipped.
    pub finished: usize,
    pub planning: Option<Usage>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProposedTask {
    pub task_id: TaskId,
    pub objective: String,
    pub acceptance: Vec<String>,
    pub depends_on: Vec<TaskId>,
}

/// The project that someone in the folder `here` means: the nearest one with runs or with tests, within the repository.
pub fn project_around(here: &Path) -> &Path {
    let Some(top) = sys::work_tree_around(here) else { return here };
    let mut inside = here.ancestors().take_while(|folder| folder.starts_with(top));
    inside.find(|folder| folder.join(STATE_FOLDER).is_dir() || detect::test_command(folder).is_some()).unwrap_or(top)
}

/// Creates the request's run, or finds it if the same request made it before.
pub fn start<'a>(project: &'a Project, request: &Request, report: Report) -> Result<Outcome<'a>> {
    let work = Work::read(project, request)?;
    if let Some(run) = &work.open_run {
        let settings = Settings::of(project, request, Some(&run.plan))?;
        settings.require_same(project, &run.plan)?;
        let reader = project.run(run.id.clone());
        if run.tasks.iter().any(|record| !record.attempts.is_empty()) {
            return Ok(Outcome::Resumed(reader));
        }
        return Ok(Outcome::Proposed(reader, Proposal::of(&run.plan, work.finished, None)));
    }
    if work.items.is_empty() {
        return Ok(Outcome::NothingLeft(work.finished));
    }
    match project.workspace.git() {
        None => project.note("The project is not in a git repository, so nexus commit will not work here."),
        Some(git) if git.head().is_none() => {
            project
                .note("The repository has no commit yet. nexus commit needs one with the files that the work changes.");
        }
        Some(_) => {}
    }

    let settings = Settings::of(project, request, None)?;
    let mut drafting = Drafting { project, id: work.naming(request).new_id(project)?, work: &work, settings };
    let first_plan = drafting.pin(&work.items)?;
    note_protected_tests(project, &first_plan);
    let preflight = Preflight::begin(project, &first_plan)?;
    let longest_check = readiness::require(&preflight, &first_plan, &drafting.settings, request.failing, report)?;
    drafting.settings.allow_for(longest_check);
    let (items, cost) = drafting.items(&preflight, request, report)?;
    let reader = project.create_or_resume(drafting.pin(&items)?)?;
    let proposal = Proposal::of(&reader.load()?.plan, work.finished, cost);
    Ok(Outcome::Proposed(reader, proposal))
}

/// A file that a check names is protected, which nobody expects of a test file that the work should add to.
fn note_protected_tests(project: &Project, plan: &Plan) {
    let Some(task) = plan.tasks.first() else { return };
    let tests: Vec<_> = task.resources.iter().filter(|path| is_test_file(path.as_str())).collect();
    if !tests.is_empty() {
        project.note(format_args!(
            "A check names {}, so no task may change that. To let tasks add tests there, name the folder instead.",
            named(&tests)
        ));
    }
}

/// The text of the request's plan. It creates no run, and runs no check.
pub fn plan(project: &Project, request: &Request, report: Report) -> Result<String> {
    let work = Work::read(project, request)?;
    if let Some(run) = &work.open_run {
        let settings = Settings::of(project, request, Some(&run.plan))?;
        return Ok(Drafting { project, id: run.id.clone(), work: &work, settings }.text(&items_of(run)));
    }
    if work.items.is_empty() {
        return Err(Error::input("Every item is finished, so there is no plan to print."));
    }
    let settings = Settings::of(project, request, None)?;
    let drafting = Drafting { project, id: work.naming(request).new_id(project)?, work: &work, settings };
    if !drafting.needs_planner(request) {
        return Ok(drafting.text(&work.items));
    }
    let first_plan = drafting.pin(&work.items)?;
    let (items, _) = drafting.items(&Preflight::begin(project, &first_plan)?, request, report)?;
    Ok(drafting.text(&items))
}

/// All that makes a list of items into a plan.
struct Drafting<'a> {
    project: &'a Project,
    id: RunId,
    work: &'a Work,
    settings: Settings,
}

impl Drafting<'_> {
    /// Every task must pass the checks by itself, so work on checks that fail cannot be divided.
    fn needs_planner(&self, request: &Request) -> bool {
        matches!(request.work_source, WorkSource::Goal(_)) && self.settings.agent.is_some() && !request.failing
    }

    fn items(&self, preflight: &Preflight, request: &Request, report: Report) -> Result<(Vec<Item>, Option<Usage>)> {
        if !self.needs_planner(request) {
            return Ok((self.work.items.clone(), None));
        }
        let (items, cost) = planner::divide(preflight, self, report)?;
        Ok((items, Some(cost)))
    }

    fn text(&self, items: &[Item]) -> String {
        let context = self.work.context(items);
        let mut draft = self.settings.draft(self.project, self.id.clone(), items, context);
        draft.config = self.work.config();
        draft.text()
    }

    fn pin(&self, items: &[Item]) -> Result<Plan> {
        self.project.pin(PlanSource::Text(&self.text(items))).map_err(|error| {
            if matches!(*error.kind, ErrorKind::Plan(_)) {
                return error.hint("Install that program, or name others with --check and --agent.");
            }
            error
        })
    }
}

fn items_of(run: &Run) -> Vec<Item> {
    let items = run.plan.tasks.iter().map(|task| Item {
        id: task.id.clone(),
        objective: task.objective.clone(),
        // The rest of the task's context is that of the whole run.
        context: task.context.rsplit_once(HOW_TO_WORK).map_or("", |(own, _)| own.trim_end()).to_owned(),
        acceptance: task.acceptance.clone(),
        depends_on: task.depends_on.clone(),
    });
    items.collect()
}

impl Proposal {
    fn of(plan: &Plan, finished: usize, planning: Option<Usage>) -> Self {
        let first = &plan.tasks[0];
        let tasks = plan.tasks.iter().map(|task| ProposedTask {
            task_id: task.id.clone(),
            objective: task.objective.clone(),
            acceptance: task.acceptance.clone(),
            depends_on: task.depends_on.clone(),
        });
        Self {
            run_id: plan.id.clone(),
            tasks: tasks.collect(),
            checks: resuming::commands_of(first).iter().map(|command| draft::command_line(command)).collect(),
            agent: first.execution.as_ref().map(|worker| worker.command.clone()),
            review: first.review.is_some(),
            jobs: plan.max_parallel,
            finished,
            planning,
        }
    }
}

impl Work {
    fn naming<'a>(&'a self, request: &'a Request) -> Naming<'a> {
        Naming { id: request.id.as_ref(), words: &self.name, fallback: "work" }
    }
}
