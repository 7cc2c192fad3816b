//! A plan file as it is written. The doc comments here are the JSON Schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::value::RawValue;

use super::json::{Field, List, Object, Within};
use super::{Adapter, CheckId, CheckpointName, LockName, OutsidePath, RelPath, RunId, Sandbox, Setting, TaskId};
use super::{DoubtKind, Trigger, Variables};

/// The JSON Schema of a plan file.
pub fn schema() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<PlanSource>()
}

/// Tasks for parallel work, each with checks that nexus runs.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "nexus plan", extend("required" = ["id", "tasks"]))]
pub struct PlanSource {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    pub _schema: Field<String>,
    /// The name of the run.
    pub id: Field<RunId>,
    /// How many attempts may be active at once. Default 1.
    pub max_parallel: Field<Within<1, 32>>,
    /// Settings for workers to read. No secrets.
    pub config: Field<BTreeMap<String, Field<Setting>>>,
    /// The command that rebuilds ignored dependencies from the manifests, such as npm install.
    pub setup: Field<Object<SetupSource>>,
    /// No more workers are started once the agents have used this much.
    pub budget: Field<Object<BudgetSource>>,
    /// Task fields, used by each task that omits them.
    pub defaults: Field<Object<TaskSource>>,
    /// 1 to 2000 tasks.
    #[schemars(extend("minItems" = 1, "maxItems" = super::MAX_TASKS))]
    pub tasks: List<Object<TaskSource>>,
}

/// It covers every worker and reviewer of the run, as far as they report what they use.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Budget", extend("additionalProperties" = false))]
pub struct BudgetSource {
    /// US dollars.
    pub usd: Field<f64>,
    /// Tokens, input and output together.
    pub tokens: Field<u64>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "must be a string or a list of strings")]
pub enum Statements {
    One(String),
    Many(Vec<String>),
}

impl From<Statements> for Vec<String> {
    fn from(statements: Statements) -> Self {
        match statements {
            Statements::One(statement) => vec![statement],
            Statements::Many(statements) => statements,
        }
    }
}

#[derive(Clone, JsonSchema)]
#[schemars(untagged, inline)]
pub enum ReviewSource {
    Switch(bool),
    Execution(Box<Object<ExecutionSource>>),
}

/// An untagged enum would lose the raw text from which an [`Object`] is read.
impl<'de> Deserialize<'de> for ReviewSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        if let Ok(switch) = serde_json::from_str(raw.get()) {
            return Ok(Self::Switch(switch));
        }
        serde_json::from_str(raw.get())
            .map(Self::Execution)
            .map_err(|_| de::Error::custom("must be true, false or an execution"))
    }
}

/// Defines `TaskSource` and `fill_from` from one list of fields, so that a new field cannot miss its default.
macro_rules! task_source {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)*) => {
        /// One piece of work. It needs id, objective and checks, here or in defaults.
        #[derive(Clone, Default, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        #[schemars(rename = "Task")]
        pub struct TaskSource {
            $($(#[$doc])* pub $field: $type,)*
        }

        impl TaskSource {
            /// Gives each absent field its value from `defaults`.
            pub fn fill_from(&mut self, defaults: &Self) {
                $(if let Field::Absent = self.$field {
                    self.$field = defaults.$field.clone();
                })*
            }
        }
    };
}

task_source! {
    /// The name of the task.
    id: Field<TaskId>,
    /// What the task must produce.
    objective: Field<String>,
    /// Background for the worker and the reviewer. Unlike the objective, it is not part of the commit message.
    context: Field<String>,
    /// Statements that the result must satisfy.
    acceptance: Field<Statements>,
    /// Tasks that must be accepted first.
    depends_on: List<TaskId>,
    /// Files and folders that this task alone may write. Without scope or shared, it may write any source that no task reserves.
    scope: List<RelPath>,
    /// Paths, such as a changelog, that other tasks may write too. Their changes are merged.
    shared: List<RelPath>,
    /// Files inside the scope that must exist when the task is verified.
    artifacts: List<RelPath>,
    /// The artifact in which it reviews the tasks before it, with a line "Verdict: ship" or "Verdict: do not ship". Its brief has their diff.
    verdict: Field<RelPath>,
    /// Protected files, such as the verifier. They are hashed and lie outside every scope.
    resources: List<RelPath>,
    /// 1 to 30 commands that nexus runs, in order, to judge the work.
    #[schemars(extend("minItems" = 1, "maxItems" = super::MAX_CHECKS))]
    checks: List<Object<CheckSource>>,
    /// Patterns, as in .gitignore, for test files that the usual conventions would not find.
    tests: List<String>,
    /// The doubts that are intended, and so need no approval.
    allow: List<DoubtKind>,
    /// How many attempts the task gets. Default 2.
    max_attempts: Field<Within<1, 10>>,
    /// How long an attempt may take. Default one hour.
    deadline_ms: Field<Within<100, 86_400_000>>,
    /// Whether a retry is safe without a person confirming it. Default false, or true for a task without a scope.
    idempotent: Field<bool>,
    /// Statements of what the worker has been allowed to do.
    authorizations: List<String>,
    /// The program that does the work. Without it, a person or an assistant claims the task.
    execution: Field<Object<ExecutionSource>>,
    /// Executions for the later attempts, in order, and for when a provider says no.
    fallback: List<Object<ExecutionSource>>,
    /// A second agent that reads the work once it passes: true for the task's own, or an execution.
    review: Field<ReviewSource>,
    /// false keeps this task, and its checks, out of private trees.
    isolate: Field<bool>,
    /// Absolute paths, or paths that begin with ~/, that the task may write from a private tree.
    writable: List<OutsidePath>,
    /// No two tasks or checks with the same lock run at once, in any run of the project.
    lock: Field<LockName>,
    /// The checkpoint that this task must pass. Its policy comes from _bmad/config.yaml.
    checkpoint: Field<CheckpointName>,
    /// Adds the tasks that one of the artifacts lists to the run, when this task is accepted.
    generates: Field<Object<GeneratesSource>>,
}

/// Defines `GeneratesSource` and `split` from the list of task fields that a template may set.
macro_rules! generates_source {
    ($($field:ident: $type:ty,)*) => {
        /// A list of tasks, and the task fields that each of them gets, from here or from defaults.
        #[derive(Clone, Default, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        #[schemars(rename = "Generates", extend("required" = ["from"], "additionalProperties" = false))]
        pub struct GeneratesSource {
            /// The artifact: a JSON list of objects with id, objective, acceptance, scope, shared and dependsOn.
            from: Field<RelPath>,
            $(#[doc = "As in a task."] $field: $type,)*
        }

        impl GeneratesSource {
            /// Returns `from`, and the other fields as those of a task.
            pub fn split(self) -> (Field<RelPath>, TaskSource) {
                (self.from, TaskSource { $($field: self.$field,)* ..TaskSource::default() })
            }
        }
    };
}

generates_source! {
    objective: Field<String>,
    context: Field<String>,
    acceptance: Field<Statements>,
    shared: List<RelPath>,
    resources: List<RelPath>,
    checks: List<Object<CheckSource>>,
    tests: List<String>,
    allow: List<DoubtKind>,
    max_attempts: Field<Within<1, 10>>,
    deadline_ms: Field<Within<100, 86_400_000>>,
    idempotent: Field<bool>,
    authorizations: List<String>,
    execution: Field<Object<ExecutionSource>>,
    fallback: List<Object<ExecutionSource>>,
    review: Field<ReviewSource>,
    isolate: Field<bool>,
    writable: List<OutsidePath>,
    lock: Field<LockName>,
    checkpoint: Field<CheckpointName>,
}

/// All that a worker may say about a task that it lists. No command is among it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ListedSource {
    pub id: Field<TaskId>,
    pub objective: Field<String>,
    pub acceptance: Field<Statements>,
    pub scope: List<RelPath>,
    pub shared: List<RelPath>,
    pub depends_on: List<TaskId>,
}

/// A command that judges the work. Exit 0 passes.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "Check", extend("required" = ["id", "command"]))]
pub struct CheckSource {
    /// The name of the check.
    pub id: Field<CheckId>,
    /// A name on PATH, a path in the project, or an absolute path. There is no shell.
    pub command: Field<String>,
    /// Literal arguments. One that names a file must be a resource or an artifact.
    pub args: List<String>,
    /// The folder to run in. Default: the project.
    pub cwd: Field<RelPath>,
    /// How long the check may take. Default 30 seconds.
    pub timeout_ms: Field<Within<10, 86_400_000>>,
    /// Protected files that this check uses.
    pub resources: List<RelPath>,
    /// true keeps its command, resources and output from workers. git must not have the resources. List it last.
    pub hidden: Field<bool>,
    /// Variables with literal values. No secrets.
    pub env: Field<Variables>,
    /// Names of variables to copy from the caller. Their values are never stored.
    pub pass_env: List<String>,
    /// true gives it the caller's environment, less what may be a secret.
    pub inherit_env: Field<bool>,
    /// A JUnit file that it writes, or a folder of them, from its cwd. It is for runners whose output nexus cannot count.
    pub report: Field<RelPath>,
    /// No two checks or tasks with the same lock run at once, in any run of the project.
    pub lock: Field<LockName>,
}

/// A command that rebuilds ignored dependencies, and brings lock files up to date.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "Setup", extend("required" = ["command", "when"], "additionalProperties" = false))]
pub struct SetupSource {
    /// A name on PATH, a path in the project, or an absolute path. There is no shell.
    pub command: Field<String>,
    /// Literal arguments. One that names a file must be in resources or in when.
    pub args: List<String>,
    /// The manifests and lock files whose change calls for it. **/NAME is a file of that name in any folder.
    pub when: List<Trigger>,
    /// The folder to run in. Default: the project.
    pub cwd: Field<RelPath>,
    /// How long it may take. Default ten minutes.
    pub timeout_ms: Field<Within<10, 86_400_000>>,
    /// Protected files that it uses, such as its script.
    pub resources: List<RelPath>,
    /// Variables with literal values. No secrets.
    pub env: Field<Variables>,
    /// Names of variables to copy from the caller. Their values are never stored.
    pub pass_env: List<String>,
    /// true gives it the caller's environment, less what may be a secret.
    pub inherit_env: Field<bool>,
}

/// The program that does a task's work.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "Execution", extend("required" = ["adapter"], "additionalProperties" = false))]
pub struct ExecutionSource {
    /// How nexus starts the worker and reads its result.
    pub adapter: Field<Adapter>,
    /// The executable. Default for a known agent: its usual name, on PATH.
    pub command: Field<String>,
    /// Literal arguments (command and ACP adapters).
    pub args: List<String>,
    /// The folder to run in. Default: the project.
    pub cwd: Field<RelPath>,
    /// A protected file sent on standard input.
    pub input: Field<RelPath>,
    /// Protected files sent on standard input before the input.
    pub instructions: List<RelPath>,
    /// Other protected files that the worker uses.
    pub resources: List<RelPath>,
    /// Exit codes that mean the worker waits on a person (command adapter).
    pub blocked_exit_codes: List<Within<1, 255>>,
    /// A worker that prints nothing for this long is stopped and tried again. Default 20 minutes for agents, and none for a command.
    pub idle_ms: Field<Within<100, 86_400_000>>,
    /// Stops a worker that prints more. Without it, 262144 bytes are kept and nothing is stopped.
    pub output_limit_bytes: Field<Within<1024, 2_097_152>>,
    /// Variables with literal values. No secrets.
    pub env: Field<Variables>,
    /// Names of variables, such as an API key, to copy from the caller. Their values are never stored.
    pub pass_env: List<String>,
    /// true gives it the caller's environment, less what may be a secret.
    pub inherit_env: Field<bool>,
    /// What Codex may write. Default read-only (codex-exec adapter).
    pub sandbox: Field<Sandbox>,
    /// The model to ask for (agent adapters).
    pub model: Field<String>,
    /// Tools allowed beyond editing files, such as "Bash(npm test:*)" (claude-code adapter) or "execute(npm test)" (ACP adapters).
    pub allowed_tools: List<String>,
    /// The most turns the agent may take (claude-code adapter).
    pub max_turns: Field<Within<1, 10_000>>,
    /// The most the agent may spend on one attempt (claude-code adapter).
    pub max_budget_usd: Field<f64>,
    /// Settings as in Codex's config.toml, such as "sandbox_workspace_write.network_access". No secrets (codex-exec adapter).
    pub config: Field<BTreeMap<String, serde_json::Value>>,
}
