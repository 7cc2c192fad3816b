//! `swarm plan`: a nexus plan with one task for each unit.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::folder::{CARDS, DEFINITION, PLAN, faulty, pretty};
use super::{Entries, Status, Swarm, Unit};
use crate::actions::{PlanSource, agent_sandbox, file_arguments, generated_check};
use crate::error::Result;
use crate::plan::{Adapter, BUILT_IN, RelPath, RunId, Sandbox, TaskId};
use crate::runner::key_variable;

const MAX_PARALLEL: u32 = 32;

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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PlanFile<'a> {
    id: &'a RunId,
    max_parallel: u32,
    config: Entries<&'a str>,
    tasks: Vec<Task>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Task {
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
    execution: Option<Outcome>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    adapter: Adapter,
    input: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    sandbox: Option<Sandbox>,
    pass_env: Vec<&'static str>,
}

impl Swarm<'_> {
    pub fn export(&mut self, options: ExportOptions) -> Result<Exported> {
        let file = self.destination(options.out, PLAN)?;
        self.write_briefs(&self.units)?;
        let (run, max_parallel) = (self.record.id.clone(), self.record.wave.min(MAX_PARALLEL));
        let plan = pretty(&PlanFile {
            id: &run,
            max_parallel,
            config: [("swarm", run.as_str()), ("definition", &self.definition.id)].into_iter().collect(),
            tasks: self.units.iter().map(|unit| self.task(unit, options)).collect::<Result<_>>()?,
        });
        if !options.checks.is_empty() {
            self.project.pin_for_checks(PlanSource::Text(&plan)).map_err(|error| error.hint("Correct --check."))?;
        }
        self.advance(Status::Briefed, [(file.clone(), plan)])?;
        Ok(Exported { run, plan: self.absolute(&file), tasks: self.units.len(), max_parallel })
    }

    fn task(&self, unit: &Unit, options: ExportOptions) -> Result<Task> {
        let (answer, brief, definition) = (self.answer_file(unit), self.brief_file(unit), self.file(DEFINITION));
        let scope: Vec<_> = unit.scope.iter().map(RelPath::to_string).chain([answer.clone()]).collect();
        let answer_check = json!({
            "id": "answer",
            "command": BUILT_IN,
            "args": ["swarm", "answer", definition, answer, format!("--unit={}", unit.id)],
            "cwd": ".",
            "timeoutMs": 30_000,
        });
        let mut task = Task {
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
            resources: vec![brief.clone(), self.file(CARDS), definition],
            checks: vec![answer_check],
            max_attempts: 2,
            deadline_ms: 3_600_000,
            idempotent: true,
            execution: options.agent.map(|adapter| Outcome {
                adapter,
                input: brief,
                sandbox: agent_sandbox(adapter),
                pass_env: key_variable(adapter).into_iter().collect(),
            }),
        };
        for (index, words) in options.checks.iter().enumerate() {
            let words = self.command_for(unit, words)?;
            for file in file_arguments(self.project, &words) {
                // The worker may change what is in its scope, and must leave alone whatever else the check reads.
                let in_scope = unit.scope.iter().any(|path| path.covers(&file)) || task.artifacts.contains(&file);
                let declared = if in_scope { &mut task.artifacts } else { &mut task.resources };
                if !declared.contains(&file) {
                    declared.push(file);
                }
            }
            let id = if index == 0 { "work".into() } else { format!("work-{}", index + 1) };
            task.checks.push(generated_check(&id, &words));
        }
        Ok(task)
    }

    /// Placeholders are filled after the command was split, so a value is never split or read by a shell.
    fn command_for(&self, unit: &Unit, words: &[String]) -> Result<Vec<String>> {
        let mut filled = Vec::new();
        for word in words {
            match word.as_str() {
                "{{card.scope}}" => filled.extend(unit.scope.iter().map(RelPath::to_string)),
                _ => filled.push(self.fill(word, &Entries::default(), unit).map_err(|why| faulty("--check", why))?),
            }
        }
        Ok(filled)
    }
}
