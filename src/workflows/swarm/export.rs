//! `swarm plan`: a nexus plan with one task for each unit.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::Swarm;
use super::folder::{CARDS, DEFINITION, NewFile, PLAN, bad_input};
use super::record::Status;
use super::template::Contexts;
use super::units::Unit;
use super::values::to_json;
use crate::actions::PlanSource;
use crate::error::Result;
use crate::plan::{Adapter, BUILT_IN, Plan, RelPath, RunId, TaskId};
use crate::workflows::draft::{self, Agent, CHECK_TIMEOUT_MS, CommandWords, Draft};

/// The most that a plan's `maxParallel` may be.
const MAX_PARALLEL: u32 = 32;
// These are the values that `bmad-plus swarm plan` writes.
const MAX_ATTEMPTS: u32 = 2;
const DEADLINE_MS: u32 = 3_600_000;
const ANSWER_CHECK_TIMEOUT_MS: u32 = 30_000;

#[derive(Clone, Copy)]
pub struct ExportOptions<'a> {
    pub out: Option<&'a Path>,
    /// Commands that test a unit's work, split into words that may hold placeholders.
    pub checks: &'a [Vec<String>],
    pub agent: Option<Adapter>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exported {
    pub run: RunId,
    pub plan: PathBuf,
    pub tasks: usize,
    pub max_parallel: u32,
}

/// A task as the plan file has it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskJson {
    id: TaskId,
    objective: String,
    acceptance: [String; 1],
    depends_on: [TaskId; 0],
    scope: Vec<String>,
    artifacts: Vec<String>,
    resources: Vec<String>,
    checks: Vec<Value>,
    max_attempts: u32,
    deadline_ms: u32,
    idempotent: bool,
    authorizations: [String; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    execution: Option<Value>,
}

impl Swarm<'_> {
    /// Writes every unit's brief, and the plan.
    pub fn export(&mut self, options: ExportOptions) -> Result<Exported> {
        let path = self.destination(options.out, PLAN)?;
        self.write_briefs(&Vec::from_iter(&self.units))?;

        let run = self.record.id.clone();
        let begun = self.project.store.peek(&run).ok();
        let mut tasks = Vec::new();
        for unit in &self.units {
            let commands = options.checks.iter().map(|words| self.command_for(unit, words));
            let commands = commands.collect::<Result<Vec<_>>>()?;
            let mut task = self.task(unit);
            self.add_checks(&mut task, unit, &commands, begun.as_ref().map(|run| &*run.plan));
            if let Some(adapter) = options.agent {
                let mut execution = draft::execution(&Agent { adapter, model: None }, &commands);
                execution["input"] = json!(self.brief_file(unit));
                task.execution = Some(execution);
            }
            tasks.push(json!(task));
        }
        let max_parallel = self.record.wave.min(MAX_PARALLEL);
        let config = json!({ "swarm": run, "definition": self.definition.id });
        let text = to_json(&Draft { max_parallel, config, ..Draft::new(run.clone(), tasks) });
        if !options.checks.is_empty() {
            self.project.pin_for_checks(PlanSource::Text(&text)).map_err(|error| error.hint("Correct --check."))?;
        }

        let exported = Exported { run, plan: self.absolute(&path), tasks: self.units.len(), max_parallel };
        self.advance(Status::Briefed, &[NewFile { path, text }])?;
        Ok(exported)
    }

    /// A unit's task, with only the check of its answer.
    fn task(&self, unit: &Unit) -> TaskJson {
        let answer = self.answer_file(unit);
        let brief = self.brief_file(unit);
        let definition = self.file(DEFINITION);
        let mut scope: Vec<String> = unit.scope.iter().map(RelPath::to_string).collect();
        scope.push(answer.clone());
        let answer_check = json!({
            "id": "answer",
            "command": BUILT_IN,
            "args": ["swarm", "answer", definition, answer, format!("--unit={}", unit.id)],
            "cwd": ".",
            "timeoutMs": ANSWER_CHECK_TIMEOUT_MS,
        });
        TaskJson {
            id: unit.id.clone(),
            objective: format!(
                "Do what {brief} says, and read no other unit's brief. This is unit {} of \"{}\".",
                unit.id, self.definition.title
            ),
            acceptance: [format!("{answer} holds a valid answer for unit {}.", unit.id)],
            depends_on: [],
            authorizations: [format!("Write {}.", scope.join(", "))],
            scope,
            artifacts: vec![answer],
            resources: vec![brief, self.file(CARDS), definition],
            checks: vec![answer_check],
            max_attempts: MAX_ATTEMPTS,
            deadline_ms: DEADLINE_MS,
            idempotent: true,
            execution: None,
        }
    }

    /// Adds the operator's checks, and declares the files that they name.
    /// `begun` is the plan of the swarm's run, if there is one already.
    fn add_checks(&self, task: &mut TaskJson, unit: &Unit, commands: &[CommandWords], begun: Option<&Plan>) {
        for file in draft::file_arguments(self.project, commands) {
            if task.artifacts.contains(&file) || task.resources.contains(&file) {
                continue;
            }
            // Declaring what a worker has written since would make this another plan than the run's.
            if begun.is_some_and(|plan| is_new_work(plan, unit, &file)) {
                continue;
            }
            // The worker may change what is in its scope, and must leave alone whatever else the check reads.
            if unit.scope.iter().any(|path| path.covers(&file)) {
                task.artifacts.push(file);
            } else {
                task.resources.push(file);
            }
        }
        task.checks.extend(draft::checks("work", commands, CHECK_TIMEOUT_MS));
    }

    /// Fills in the placeholders of a command. It is split into words already, so a value is never split again.
    fn command_for(&self, unit: &Unit, words: &[String]) -> Result<Vec<String>> {
        let mut filled = Vec::new();
        for word in words {
            if word == "{{card.scope}}" {
                filled.extend(unit.scope.iter().map(RelPath::to_string));
            } else {
                filled.push(self.fill(word, &Contexts::new(), unit).map_err(|why| bad_input("--check", why))?);
            }
        }
        Ok(filled)
    }
}

/// Whether a task of `plan` may have written `file`, and the unit's own task does not declare it there.
fn is_new_work(plan: &Plan, unit: &Unit, file: &str) -> bool {
    let artifacts = plan.task(&unit.id).map_or(&[][..], |task| &task.artifacts);
    plan.may_write(file) && !artifacts.iter().any(|artifact| artifact.as_str() == file)
}
