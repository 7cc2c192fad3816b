//! Naming a run after what was asked for, and finding it again when the same is asked once more.

use std::sync::Arc;

use super::draft::{Agent, CommandWords, command_line};
use crate::actions::Project;
use crate::error::{Error, Result};
use crate::ledger::Run;
use crate::plan::{Plan, RelPath, RunId, Setting, Task};

const WORDS_IN_ID: usize = 4;
const MAX_ID_LENGTH: usize = 40;

/// What a run is to be called.
pub struct Naming<'a> {
    /// The id that the user gave.
    pub id: Option<&'a RunId>,
    /// Without one, the run is named after the first of these words, and numbered if another run has them.
    pub words: &'a str,
    /// The name if those words give none.
    pub fallback: &'static str,
}

impl Naming<'_> {
    /// The runs of this name, numbered or not, that `is_for` recognises.
    pub fn earlier_runs(&self, project: &Project, is_for: impl Fn(&Plan) -> bool) -> Result<Vec<Arc<Run>>> {
        let stem = self.stem();
        let mut runs = Vec::new();
        for id in project.store.run_ids()? {
            let number = id.as_str().strip_prefix(&stem).and_then(|rest| rest.strip_prefix('-'));
            let has_name = match self.id {
                Some(given) => *given == id,
                None => id.as_str() == stem || number.is_some_and(|number| number.parse::<u32>().is_ok()),
            };
            if has_name
                && let Ok(run) = project.store.peek(&id)
                && is_for(&run.plan)
            {
                runs.push(run);
            }
        }
        Ok(runs)
    }

    /// The id of a new run.
    pub fn new_id(&self, project: &Project) -> Result<RunId> {
        if let Some(id) = self.id {
            return if project.store.exists(id) { Err(another_plan(project, id, "")) } else { Ok(id.clone()) };
        }
        let stem = self.stem();
        let mut name = stem.clone();
        for number in 2.. {
            let id: RunId = name.parse().expect("a stem is short, and has only letters, digits and inner dashes");
            if !project.store.exists(&id) {
                return Ok(id);
            }
            name = format!("{stem}-{number}");
        }
        unreachable!("a project has fewer runs than there are numbers")
    }

    fn stem(&self) -> String {
        let text = self.words.to_lowercase();
        let words = text.split(|letter: char| !letter.is_alphanumeric());
        let usable = words.filter(|word| word.is_ascii() && !matches!(*word, "" | "a" | "an" | "the"));
        let mut stem = usable.take(WORDS_IN_ID).collect::<Vec<_>>().join("-");
        stem.truncate(MAX_ID_LENGTH);
        // The id names a folder, so it has to be a portable name too.
        if stem.parse::<RelPath>().is_ok() { stem } else { self.fallback.to_owned() }
    }
}

/// Whether the plan's `config` has this text under this key.
pub fn has_setting(plan: &Plan, key: &str, text: &str) -> bool {
    matches!(plan.config.get(key), Some(Setting::Text(known)) if known == text)
}

/// The first task, or template of tasks, that the user's own checks judge.
pub fn coding_task(plan: &Plan) -> Option<&Task> {
    let mut tasks = plan.tasks.iter().flat_map(|task| task.template().into_iter().chain([task]));
    tasks.find(|task| task.checks.iter().any(|check| !check.invocation().is_built_in_check()))
}

pub fn commands_of(task: &Task) -> Vec<CommandWords> {
    let words = task.checks.iter().map(|check| [&check.command].into_iter().chain(&check.args).cloned().collect());
    words.collect()
}

pub fn agent_of(task: &Task) -> Option<Agent> {
    task.execution.as_ref().map(|worker| Agent { adapter: worker.adapter, model: worker.model.clone() })
}

/// A run keeps the checks and the agent that it began with. Going on as if others had been taken would mislead.
pub fn require_same(project: &Project, plan: &Plan, checks: &[CommandWords], agent: Option<&Agent>) -> Result<()> {
    let Some(task) = coding_task(plan) else { return Ok(()) };
    let commands = commands_of(task);
    if commands != checks {
        let lines: Vec<_> = commands.iter().map(|command| command_line(command)).collect();
        return Err(another_plan(project, &plan.id, &format!(" Its checks are: {}", lines.join("; "))));
    }
    if agent_of(task).as_ref() != agent {
        return Err(another_plan(project, &plan.id, " Its agent or model is another."));
    }
    Ok(())
}

pub fn another_plan(project: &Project, id: &RunId, difference: &str) -> Error {
    let resume = project.command(format_args!("run {id}"));
    let amend = project.command(format_args!("amend {id} --plan FILE --reason TEXT"));
    Error::input(format!("Run {id} exists with another plan.{difference}")).hint(format!(
        "Name a new run with --id, resume that one with {resume}, or save what --print-plan prints and use {amend}"
    ))
}
