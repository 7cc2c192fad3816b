//! Examining the `config` of a Codex worker, which becomes its `-c KEY=VALUE` arguments.

use serde_json::Value;

use crate::plan::looks_secret;

/// `key` is dotted, as in `sandbox_workspace_write.network_access`.
pub(super) fn require_valid_setting(key: &str, value: &Value) -> Result<(), String> {
    let is_name = |name: &str| !name.is_empty() && !name.starts_with('-') && !name.contains(['=', '\0']);
    let problem = if !key.split('.').all(is_name) {
        "is not the name of a setting"
    } else if key == "approval_policy" {
        "cannot be set, because nobody is there to approve"
    } else if key == "sandbox_mode" {
        "cannot be set here; use the execution's sandbox"
    } else if toml::Value::try_from(value).is_err() {
        "must be a value that TOML has, which null is not"
    } else if holds_secret(key, value) {
        "looks like a secret, and config is stored; name a variable in env_key, and list it in passEnv"
    } else {
        return Ok(());
    };
    Err(problem.to_owned())
}

fn holds_secret(key: &str, value: &Value) -> bool {
    let name = key.rsplit('.').next().unwrap_or(key);
    // These hold the names of variables, and not their values.
    if name == "env_key" || name.ends_with("_env_var") || key.contains("env_http_headers") {
        return false;
    }
    match value {
        Value::String(text) => looks_secret(name, text),
        Value::Array(items) => items.iter().any(|item| holds_secret(key, item)),
        Value::Object(table) => table.iter().any(|(name, value)| holds_secret(&format!("{key}.{name}"), value)),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
