//! What the plans that nexus writes have in common: those of `do`, `autopilot`, `swarm plan` and `init`.

use serde::Serialize;
use serde_json::{Value, json};

use super::{detect, layout};
use crate::actions::Project;
use crate::plan::{Adapter, Files, RelPath, RunId, Sandbox};
use crate::runner::withheld_variables;
use crate::workspace::Pinning;

/// Long enough for a first build.
pub const CHECK_TIMEOUT_MS: u32 = 600_000;
pub const ATTEMPTS: u32 = 3;
pub const AGENTS_AT_ONCE: u32 = 4;

/// Proxies and registries, whose addresses may hold a login.
const REGISTRY_VARIABLES: &str = "HTTP_PROXY HTTPS_PROXY http_proxy https_proxy \
    NPM_CONFIG_REGISTRY npm_config_registry YARN_NPM_REGISTRY_SERVER \
    PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX GOPROXY";

/// A command, as its words.
pub type CommandWords = Vec<String>;

/// The agent that does a plan's work.
#[derive(Clone, PartialEq)]
pub struct Agent {
    pub adapter: Adapter,
    pub model: Option<String>,
}

/// A plan, as its file will have it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Draft {
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    pub id: RunId,
    pub max_parallel: u32,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub config: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub setup: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub defaults: Value,
    pub tasks: Vec<Value>,
}

impl Draft {
    pub fn new(id: RunId, tasks: Vec<Value>) -> Self {
        let nothing = || Value::Null;
        let max_parallel = AGENTS_AT_ONCE;
        Self { schema: None, id, max_parallel, config: nothing(), setup: nothing(), defaults: nothing(), tasks }
    }

    /// Adds the command that installs the project's dependencies, if it has one.
    pub fn with_setup_of(mut self, project: &Project) -> Self {
        if let Some(setup) = detect::setup(project.workspace.root()) {
            // An installer must reach its registry, even if the address is a secret.
            let mut logins = withheld_variables();
            logins.retain(|name| REGISTRY_VARIABLES.split_whitespace().any(|known| known == name));
            self.setup = json!({
                "command": setup.command[0],
                "args": setup.command[1..],
                "when": setup.when,
                "inheritEnv": true,
                "passEnv": unless_empty(&logins),
            });
        }
        self
    }

    pub fn text(&self) -> String {
        layout::text(&json!(self))
    }
}

/// A check that runs as it would in the user's shell.
pub fn check(id: &str, command: &[String], timeout_ms: u32) -> Value {
    json!({
        "id": id,
        "command": command.first(),
        "args": command.get(1..).unwrap_or_default(),
        "timeoutMs": timeout_ms,
        "inheritEnv": true,
    })
}

/// One check for each command. Their ids are `name`, `name-2` and so on.
pub fn checks(name: &str, commands: &[CommandWords], timeout_ms: u32) -> Vec<Value> {
    let mut checks = Vec::new();
    for (command, number) in commands.iter().zip(1..) {
        let id = if number == 1 { name.to_owned() } else { format!("{name}-{number}") };
        checks.push(check(&id, command, timeout_ms));
    }
    checks
}

/// The execution of an agent that may write files and run these commands.
pub fn execution(agent: &Agent, commands: &[CommandWords]) -> Value {
    let mut execution = json!({ "adapter": agent.adapter, "inheritEnv": true });
    if let Some(model) = &agent.model {
        execution["model"] = json!(model);
    }
    if agent.adapter == Adapter::CodexExec {
        execution["sandbox"] = json!(Sandbox::WorkspaceWrite);
    }
    let allowed: Vec<_> =
        commands.iter().filter_map(|command| agent.adapter.rule_to_allow(&command_line(command))).collect();
    if !allowed.is_empty() {
        execution["allowedTools"] = json!(allowed);
    }
    execution
}

/// A command as it would be typed at a shell.
pub fn command_line(command: &[String]) -> String {
    shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default()
}

/// The files that the commands' arguments name, which a plan must declare as resources.
/// The programs themselves are pinned as executables instead.
pub fn file_arguments(project: &Project, commands: &[CommandWords]) -> Vec<String> {
    let files = Pinning::new(project.workspace.scanner());
    let arguments = commands.iter().flat_map(|command| command.iter().skip(1));
    let mut named: Vec<_> = arguments.filter_map(|word| files.named_file(&RelPath::root(), word)).collect();
    named.sort();
    named.dedup();
    named
}

/// A list, or else nothing, which leaves its field out of the plan.
pub fn unless_empty(items: &[impl Serialize]) -> Value {
    if items.is_empty() { Value::Null } else { json!(items) }
}
