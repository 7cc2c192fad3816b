//! The pipelines, which are data, and the plan that one of them becomes.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Request, Settings};
use crate::actions::uat::RECIPE_SETTING;
use crate::actions::{agent_sandbox, generated_check};
use crate::plan::{Adapter, BUILT_IN, CheckpointName, RelPath, RunId, TaskId, VALIDATE};
use crate::runner::key_variable;

/// The key in a plan's `config` by which a run is known to be for an idea.
pub(super) const IDEA_SETTING: &str = "idea";
const STORIES_AT_ONCE: u32 = 4;
const ATTEMPTS: u32 = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pipeline {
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

/// All that a pipeline is filled in with.
pub(super) struct Draft<'a> {
    pub id: RunId,
    pub request: &'a Request,
    pub settings: &'a Settings,
    /// The run's folder of documents.
    pub docs: String,
    /// Files that the operator's checks name.
    pub resources: Vec<String>,
    /// For a step that writes code.
    pub scope: Vec<RelPath>,
}

impl Draft<'_> {
    /// The text of an ordinary plan.
    pub fn plan(&self) -> String {
        let data = if self.request.quick { include_str!("quick.yaml") } else { include_str!("full.yaml") };
        let pipeline: Pipeline = serde_saphyr::from_str(data).expect("the embedded pipelines are valid");
        let recipe = pipeline.recipe.map(|recipe| self.path(&recipe));
        let plan = json!({
            "id": self.id,
            "maxParallel": if self.settings.parallel_execution == Some(false) { 1 } else { STORIES_AT_ONCE },
            "config": { IDEA_SETTING: self.request.idea, RECIPE_SETTING: recipe },
            "defaults": { "maxAttempts": ATTEMPTS, "idempotent": true, "execution": self.execution() },
            "tasks": Vec::from_iter(pipeline.steps.iter().map(|step| self.task(step))),
        });
        format!("{:#}\n", without_nulls(plan))
    }

    fn path(&self, document: &str) -> String {
        format!("{}/{document}", self.docs)
    }

    fn task(&self, step: &Step) -> Value {
        let Some(document) = step.document.as_deref().map(|document| self.path(document)) else {
            return json!({
                "id": step.id,
                "objective": self.objective(&step.brief, None),
                "acceptance": [self.request.idea],
                "dependsOn": step.depends_on,
                "scope": self.scope,
                "resources": self.resources,
                "checks": self.checks(),
                "checkpoint": step.checkpoint,
            });
        };
        let list = step.stories.as_ref().map(|stories| self.path(&stories.list));
        let files: Vec<_> = [&document].into_iter().chain(&list).collect();
        let mut args = vec![VALIDATE.to_owned(), "document".to_owned(), format!("--file={document}")];
        args.extend_from_slice(&step.sections);
        json!({
            "id": step.id,
            "objective": self.objective(&step.brief, Some((&document, &step.sections))),
            "dependsOn": step.depends_on,
            "scope": files,
            "artifacts": files,
            "checks": [{ "id": "structure", "command": BUILT_IN, "args": args }],
            "checkpoint": step.checkpoint,
            "generates": step.stories.as_ref().map(|stories| json!({
                "from": list,
                "objective": self.objective(&stories.brief, None),
                "resources": self.resources,
                "checks": self.checks(),
                "checkpoint": stories.checkpoint,
            })),
        })
    }

    fn objective(&self, brief: &str, document: Option<(&str, &[String])>) -> String {
        let mut parts = vec![brief.trim_end().replace("{docs}", &self.docs)];
        if let Some((document, sections)) = document {
            let headings: Vec<_> = sections.iter().map(|section| format!("\"## {section}\"")).collect();
            parts.push(format!(
                "Write {document} in Markdown. It needs text under each of these headings, spelt just so: {}.",
                headings.join(", ")
            ));
            let language = self.settings.document_output_language.iter();
            parts.extend(language.map(|language| format!("Apart from those headings, write it in {language}.")));
            let checks: Vec<_> = self.command_lines().map(|line| format!("`{line}`")).collect();
            parts.push(format!("The operator's checks, which all code must pass: {}.", checks.join(", ")));
        }
        let language = self.settings.communication_language.iter();
        parts.extend(language.map(|language| format!("Write your messages to the operator in {language}.")));
        parts.push(format!("## The idea\n\n{}", self.request.idea));
        parts.join("\n\n")
    }

    fn checks(&self) -> Value {
        let checks = self.request.checks.iter().zip(1..);
        checks.map(|(words, number)| generated_check(&format!("check-{number}"), words)).collect()
    }

    fn command_lines(&self) -> impl Iterator<Item = String> {
        self.request.checks.iter().filter_map(|words| shlex::try_join(words.iter().map(String::as_str)).ok())
    }

    /// An agent that may write files and run the checks.
    fn execution(&self) -> Option<Value> {
        let adapter = self.request.agent?;
        let commands = self.command_lines().chain([format!("nexus {VALIDATE}")]);
        let tools: Vec<_> =
            commands.map(|command| format!("Bash({}:*)", command.replace(char::is_control, " "))).collect();
        let mut variables = self.checks()[0]["passEnv"].take();
        variables.as_array_mut()?.extend(key_variable(adapter).map(Value::from));
        Some(json!({
            "adapter": adapter,
            "model": self.request.model,
            "passEnv": variables,
            "sandbox": agent_sandbox(adapter),
            "allowedTools": (adapter == Adapter::ClaudeCode).then_some(tools),
        }))
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        other => other,
    }
}
