//! The pipelines, which are data, and the plan that one of them becomes.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Request;
use crate::actions::uat::RECIPE_SETTING;
use crate::actions::{agent_sandbox, generated_check};
use crate::plan::{Adapter, BUILT_IN, CheckpointName, RelPath, RunId, TaskId, VALIDATE};
use crate::runner::key_variable;
use crate::workspace::AutopilotSettings;

/// The key in a plan's `config` by which a run is known to be for an idea.
pub(super) const IDEA_SETTING: &str = "idea";
const STORIES_AT_ONCE: u32 = 4;
const ATTEMPTS: u32 = 3;

/// The steps from an idea to its delivery, as one of the YAML files beside this one gives them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pipeline {
    /// The document that tells a tester what to do.
    recipe: Option<String>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Step {
    id: TaskId,
    #[serde(default)]
    depends_on: Vec<TaskId>,
    brief: String,
    /// What it writes, in the run's folder. A step without one writes code, and gets the operator's checks.
    document: Option<String>,
    /// The headings that the document must have.
    #[serde(default)]
    sections: Vec<String>,
    checkpoint: Option<CheckpointName>,
    stories: Option<Stories>,
}

/// The tasks that a step generates.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stories {
    list: String,
    checkpoint: CheckpointName,
    brief: String,
}

impl Pipeline {
    pub fn full() -> Self {
        Self::parse(include_str!("full.yaml"))
    }

    pub fn quick() -> Self {
        Self::parse(include_str!("quick.yaml"))
    }

    fn parse(yaml: &str) -> Self {
        serde_saphyr::from_str(yaml).expect("the embedded pipelines are valid")
    }

    /// Every checkpoint that the pipeline passes.
    pub fn checkpoints(&self) -> Vec<&CheckpointName> {
        let mut names = Vec::new();
        for step in &self.steps {
            names.extend(&step.checkpoint);
            names.extend(step.stories.as_ref().map(|stories| &stories.checkpoint));
        }
        names
    }
}

/// All that a pipeline is filled in with.
pub(super) struct Draft<'a> {
    pub id: RunId,
    pub request: &'a Request,
    pub settings: &'a AutopilotSettings,
    /// The folder of the run's documents.
    pub docs: RelPath,
    /// The files that the operator's checks name.
    pub resources: Vec<String>,
    /// The scope of a step that writes code.
    pub scope: Vec<RelPath>,
}

impl Draft<'_> {
    /// The text of an ordinary plan.
    pub fn plan(&self, pipeline: &Pipeline) -> String {
        let max_parallel = if self.settings.parallel_execution == Some(false) { 1 } else { STORIES_AT_ONCE };
        let recipe = pipeline.recipe.as_ref().map(|recipe| self.docs.join(recipe));
        let mut tasks = Vec::new();
        for step in &pipeline.steps {
            tasks.push(match &step.document {
                Some(document) => self.document_task(step, &self.docs.join(document)),
                None => self.code_task(step),
            });
        }
        let mut plan = json!({
            "id": self.id,
            "maxParallel": max_parallel,
            "config": { IDEA_SETTING: self.request.idea, RECIPE_SETTING: recipe },
            "defaults": {
                "maxAttempts": ATTEMPTS,
                "idempotent": true,
                "execution": self.request.agent.map(|agent| self.execution(agent)),
            },
            "tasks": tasks,
        });
        remove_nulls(&mut plan);
        format!("{plan:#}\n")
    }

    fn code_task(&self, step: &Step) -> Value {
        json!({
            "id": step.id,
            "objective": self.objective(&step.brief, Vec::new()),
            "acceptance": [self.request.idea],
            "dependsOn": step.depends_on,
            "scope": self.scope,
            "resources": self.resources,
            "checks": self.checks(),
            "checkpoint": step.checkpoint,
        })
    }

    fn document_task(&self, step: &Step, document: &RelPath) -> Value {
        let mut files = vec![document.clone()];
        let mut generates = Value::Null;
        if let Some(stories) = &step.stories {
            let list = self.docs.join(&stories.list);
            generates = json!({
                "from": list,
                "objective": self.objective(&stories.brief, Vec::new()),
                "resources": self.resources,
                "checks": self.checks(),
                "checkpoint": stories.checkpoint,
            });
            files.push(list);
        }
        let mut args = vec![VALIDATE.to_owned(), "document".to_owned(), format!("--file={document}")];
        args.extend_from_slice(&step.sections);
        json!({
            "id": step.id,
            "objective": self.objective(&step.brief, self.document_instructions(document, &step.sections)),
            "dependsOn": step.depends_on,
            "scope": files,
            "artifacts": files,
            "checks": [{ "id": "structure", "command": BUILT_IN, "args": args }],
            "checkpoint": step.checkpoint,
            "generates": generates,
        })
    }

    /// The step's brief, any further paragraphs of `instructions`, and the idea.
    fn objective(&self, brief: &str, instructions: Vec<String>) -> String {
        let mut paragraphs = vec![brief.trim_end().replace("{docs}", self.docs.as_str())];
        paragraphs.extend(instructions);
        if let Some(language) = &self.settings.communication_language {
            paragraphs.push(format!("Write your messages to the operator in {language}."));
        }
        paragraphs.push(format!("## The idea\n\n{}", self.request.idea));
        paragraphs.join("\n\n")
    }

    fn document_instructions(&self, document: &RelPath, sections: &[String]) -> Vec<String> {
        let headings: Vec<String> = sections.iter().map(|section| format!("\"## {section}\"")).collect();
        let mut paragraphs = vec![format!(
            "Write {document} in Markdown. It needs text under each of these headings, spelt just so: {}.",
            headings.join(", ")
        )];
        if let Some(language) = &self.settings.document_output_language {
            paragraphs.push(format!("Apart from those headings, write it in {language}."));
        }
        let checks: Vec<String> = self.command_lines().map(|line| format!("`{line}`")).collect();
        paragraphs.push(format!("The operator's checks, which all code must pass: {}.", checks.join(", ")));
        paragraphs
    }

    fn checks(&self) -> Vec<Value> {
        let numbered = self.request.checks.iter().zip(1..);
        numbered.map(|(words, number)| generated_check(&format!("check-{number}"), words)).collect()
    }

    /// The operator's checks, as they would be typed at a shell.
    fn command_lines(&self) -> impl Iterator<Item = String> {
        self.request.checks.iter().filter_map(|words| shlex::try_join(words.iter().map(String::as_str)).ok())
    }

    /// The execution of an agent that may write files and run the checks.
    fn execution(&self, agent: Adapter) -> Value {
        // To run the checks, the agent needs the variables that they get.
        let mut variables = Vec::new();
        if let Some(check) = self.checks().first()
            && let Some(names) = check["passEnv"].as_array()
        {
            variables.clone_from(names);
        }
        variables.extend(key_variable(agent).map(Value::from));

        let mut execution = json!({
            "adapter": agent,
            "model": self.request.model,
            "passEnv": variables,
            "sandbox": agent_sandbox(agent),
        });
        if agent == Adapter::ClaudeCode {
            let commands = self.command_lines().chain([format!("nexus {VALIDATE}")]);
            let tools = commands.map(|command| format!("Bash({}:*)", command.replace(char::is_control, " ")));
            execution["allowedTools"] = tools.collect();
        }
        execution
    }
}

/// Drops the fields that have no value, so that the plan reads as a person would have written it.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                remove_nulls(item);
            }
        }
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                remove_nulls(field);
            }
        }
        _ => {}
    }
}
