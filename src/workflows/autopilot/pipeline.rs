//! The pipelines, which are data, and the plan that one of them becomes.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Request;
use crate::actions::uat::RECIPE_SETTING;
use crate::plan::{ABOUT_THE_VERDICT, BUILT_IN, CheckpointName, RelPath, RunId, TaskId, VALIDATE};
use crate::workflows::draft::{self, ATTEMPTS, CHECK_TIMEOUT_MS, Draft, unless_empty};
use crate::workspace::AutopilotSettings;

/// The key in a plan's `config` by which a run is known to be for an idea.
pub(super) const IDEA_SETTING: &str = "idea";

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
    /// It is the subject of the step's commit. Without one, the idea itself is the objective.
    objective: Option<String>,
    brief: String,
    /// What it writes, in the run's folder. A step without one writes code, and gets the operator's checks.
    document: Option<String>,
    /// The headings that the document must have.
    #[serde(default)]
    sections: Vec<String>,
    /// Its document reviews the code before it, and says whether to ship that.
    #[serde(default)]
    reviews: bool,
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
pub(super) struct Filling<'a> {
    pub request: &'a Request,
    pub settings: &'a AutopilotSettings,
    /// The folder of the run's documents.
    pub docs: RelPath,
    /// The files that the operator's checks name.
    pub resources: Vec<String>,
}

impl Filling<'_> {
    pub fn draft(&self, id: RunId, pipeline: &Pipeline) -> Draft {
        let mut tasks = Vec::new();
        for step in &pipeline.steps {
            tasks.push(match &step.document {
                Some(document) => self.document_task(step, &self.docs.join(document)),
                None => self.code_task(step),
            });
        }
        let mut commands = self.request.checks.clone();
        for name in [VALIDATE, "diff"] {
            commands.push(vec!["nexus".to_owned(), name.to_owned()]);
        }
        let recipe = pipeline.recipe.as_ref().map(|recipe| self.docs.join(recipe));

        let mut draft = Draft::new(id, tasks);
        if self.settings.parallel_execution == Some(false) {
            draft.max_parallel = 1;
        }
        draft.config = json!({ IDEA_SETTING: self.request.idea, RECIPE_SETTING: recipe });
        draft.defaults = json!({
            "maxAttempts": ATTEMPTS,
            "idempotent": true,
            "execution": self.request.agent.as_ref().map(|agent| draft::execution(agent, &commands)),
        });
        draft
    }

    fn code_task(&self, step: &Step) -> Value {
        let is_the_idea = step.objective.is_none();
        json!({
            "id": step.id,
            "objective": self.objective(step),
            "context": self.context(&step.brief, Vec::new()),
            "acceptance": if is_the_idea { json!([self.request.idea]) } else { Value::Null },
            "dependsOn": unless_empty(&step.depends_on),
            "scope": unless_empty(&self.request.scope),
            "resources": unless_empty(&self.resources),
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
                "context": self.context(&stories.brief, Vec::new()),
                "resources": unless_empty(&self.resources),
                "checks": self.checks(),
                "checkpoint": stories.checkpoint,
            });
            files.push(list);
        }
        let mut args = vec![VALIDATE.to_owned(), "document".to_owned(), format!("--file={document}")];
        if step.reviews {
            args.push("--verdict".to_owned());
        }
        args.extend_from_slice(&step.sections);
        json!({
            "id": step.id,
            "objective": self.objective(step),
            "context": self.context(&step.brief, self.document_instructions(step, document)),
            "dependsOn": unless_empty(&step.depends_on),
            "scope": files,
            "artifacts": files,
            "verdict": if step.reviews { json!(document) } else { Value::Null },
            "checks": [{ "id": "structure", "command": BUILT_IN, "args": args }],
            "checkpoint": step.checkpoint,
            "generates": generates,
        })
    }

    fn objective<'s>(&'s self, step: &'s Step) -> &'s str {
        step.objective.as_ref().unwrap_or(&self.request.idea)
    }

    /// The step's brief, any further paragraphs of `instructions`, and the idea.
    fn context(&self, brief: &str, instructions: Vec<String>) -> String {
        let mut paragraphs = vec![brief.trim_end().replace("{docs}", self.docs.as_str())];
        paragraphs.extend(instructions);
        if let Some(language) = &self.settings.communication_language {
            paragraphs.push(format!("Write your messages to the operator in {language}."));
        }
        paragraphs.push(format!("## The idea\n\n{}", self.request.idea));
        paragraphs.join("\n\n")
    }

    fn document_instructions(&self, step: &Step, document: &RelPath) -> Vec<String> {
        let headings: Vec<String> = step.sections.iter().map(|section| format!("\"## {section}\"")).collect();
        let mut paragraphs = vec![format!(
            "Write {document} in Markdown. It needs text under each of these headings, spelt just so: {}.",
            headings.join(", ")
        )];
        if step.reviews {
            paragraphs.push(format!("Under the first, put {ABOUT_THE_VERDICT}, in English."));
        }
        if let Some(language) = &self.settings.document_output_language {
            paragraphs.push(format!("Apart from those headings, write it in {language}."));
        }
        let checks = self.request.checks.iter().map(|command| format!("`{}`", draft::command_line(command)));
        paragraphs
            .push(format!("The operator's checks, which all code must pass: {}.", Vec::from_iter(checks).join(", ")));
        paragraphs
    }

    fn checks(&self) -> Vec<Value> {
        draft::checks("check", &self.request.checks, CHECK_TIMEOUT_MS)
    }
}
