//! The gateway or provider that Claude Code is to use.
//!
//! A project's settings may name one. Claude Code does not load those files, so it would send the project's code to its default provider. Nor are the
//! values copied over: a file that anyone can commit, or a worker can write, would then decide where the user's key
//! goes. So the worker starts only if its plan or the user's shell gives each such variable.

use std::path::Path;

use serde_json::Value;

use super::restrictions::settings_of;
use crate::error::{Error, Result};
use crate::ledger::named;
use crate::plan::Execution;

/// What follows `CLAUDE_CODE_USE_` in the variables that choose a provider. Others of that form switch on tools.
const PROVIDERS: [&str; 6] = ["ANTHROPIC_", "BEDROCK", "FOUNDRY", "GATEWAY", "MANTLE", "VERTEX"];
const OTHER_ROUTES: [&str; 3] = ["ANTHROPIC_UNIX_SOCKET", "HTTPS_PROXY", "https_proxy"];

const OWN_VARIABLES: &[&str] = &[
    "ANTHROPIC_*",
    "API_TIMEOUT_MS",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_OAUTH_*",
    "CLAUDE_CODE_USE_*",
    "CLAUDE_CODE_SKIP_*_AUTH",
    "CLAUDE_CODE_CLIENT_*",
    "CLAUDE_CODE_*_BASE_URL",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
];
/// A cloud's keys open far more than a model, so the agent gets them only if that cloud is its provider.
const CLOUDS: &[(&str, &[&str])] = &[
    ("CLAUDE_CODE_USE_BEDROCK", &["AWS_*"]),
    ("CLAUDE_CODE_USE_MANTLE", &["AWS_*"]),
    ("CLAUDE_CODE_USE_VERTEX", &["GOOGLE_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_REGION_*"]),
    ("CLAUDE_CODE_USE_FOUNDRY", &["AZURE_*"]),
];

/// The variables by which it finds its login and its provider. A `*` stands for any text.
pub fn variables(execution: &Execution) -> Vec<&'static str> {
    let mut patterns = OWN_VARIABLES.to_vec();
    for &(switch, cloud) in CLOUDS {
        let value = execution.env.get(switch).cloned().or_else(|| std::env::var(switch).ok());
        if is_switched_on(&Value::from(value)) {
            patterns.extend(cloud);
        }
    }
    patterns
}

/// Fails if the settings in `folder` route requests by a variable that the worker would not get.
pub fn require_given(execution: &Execution, folder: &Path) -> Result<()> {
    // A file that is not valid refuses the plan. A worker that breaks it later must not stop the run.
    let settings = settings_of(folder).unwrap_or_default();
    let Some(Value::Object(variables)) = settings.get("env") else { return Ok(()) };
    let mut missing = Vec::new();
    for (name, value) in variables {
        if routes_requests(name) && is_switched_on(value) && !is_given(execution, name) {
            missing.push(name);
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let message = format!(
        "The Claude Code settings in {} set {}, and the worker would run without that.",
        folder.join(".claude").display(),
        named(&missing)
    );
    Err(Error::input(message).hint(
        "If you trust the value, give it in the execution's env, or export it. \
         Do the same for that provider's key and other variables.",
    ))
}

fn routes_requests(name: &str) -> bool {
    if let Some(choice) = name.strip_prefix("CLAUDE_CODE_USE_") {
        return PROVIDERS.iter().any(|provider| choice.starts_with(provider));
    }
    let is_claudes = name.starts_with("ANTHROPIC_") || name.starts_with("CLAUDE_CODE_");
    (is_claudes && name.ends_with("_BASE_URL")) || OTHER_ROUTES.contains(&name)
}

fn is_switched_on(value: &Value) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    !["", "0", "false", "null"].contains(&text.as_str())
}

/// An empty value in the plan's `env` is a choice of the default. An empty or unset one in the shell is an oversight.
/// Every variable that routes requests is among those that the agent is passed.
fn is_given(execution: &Execution, name: &str) -> bool {
    execution.env.contains_key(name) || std::env::var_os(name).is_some_and(|value| !value.is_empty())
}
