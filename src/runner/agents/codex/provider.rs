//! The provider and the credential store in the user's `config.toml`.
//!
//! Codex is told to ignore that file, whose MCP servers and hooks are not for unattended work. That alone would
//! send the user's code to the default provider, so these settings are passed again as `-c KEY=VALUE`.

use std::io;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::error::in_words;
use crate::plan::looks_secret;
use crate::runner::Job;
use crate::runner::mask::Mask;
use crate::sys;

const LARGEST_FILE: u64 = 16 << 20;
/// These say where requests go.
const PROVIDER: [&str; 4] = ["model_provider", "openai_base_url", "chatgpt_base_url", "oss_provider"];
/// These say where the login is kept, and which logins may be used.
const LOGIN: [&str; 3] = ["cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id"];
/// These come along with another provider, which is unlikely to have Codex's default model.
const MODEL: [&str; 2] = ["model", "model_context_window"];

/// Puts the user's settings before the job's arguments, so that the plan's `config` overrules them.
pub fn carry_over(job: &mut Job, mask: &mut Mask) -> io::Result<()> {
    let Some(home) = codex_home(job) else { return Ok(()) };
    let file = home.join("config.toml");
    let config = read_config(&file)
        .map_err(|error| io::Error::other(format!("cannot read {}: {}", file.display(), in_words(&error))))?;

    let mut settings = Vec::new();
    copy(&config, &PROVIDER, &mut settings);
    let configured = config.get("model_provider").and_then(Value::as_str);
    let chosen = provider_in_arguments(&job.args);
    let is_users_choice = chosen.is_none() || chosen.as_deref() == configured;
    if !settings.is_empty() && is_users_choice {
        copy(&config, &MODEL, &mut settings);
        if let Some(catalog) = config.get("model_catalog_json").and_then(Value::as_str) {
            let catalog = if catalog.starts_with('~') { catalog.into() } else { home.join(catalog) };
            settings.push(format!("model_catalog_json={}", Value::from(catalog.display().to_string())));
        }
    }
    copy(&config, &LOGIN, &mut settings);
    // This chooses between two ways of using the system's keyring.
    if let Some(value) = config.get("features").and_then(|features| features.get("secret_auth_storage")) {
        settings.push(format!("features.secret_auth_storage={value}"));
    }

    if let Some(id) = chosen.as_deref().or(configured)
        && let Some(Value::Table(definition)) = config.get("model_providers").and_then(|providers| providers.get(id))
    {
        let mut definition = definition.clone();
        pass_variables(&definition, job, mask);
        move_secrets_to_environment(&mut definition, job, mask);
        // The key of a `-c` is split at every dot, even one in quotes.
        let definition = Value::Table(definition);
        if id.contains('.') {
            settings.push(format!("model_providers={{ {} = {definition} }}", Value::from(id)));
        } else {
            settings.push(format!("model_providers.{id}={definition}"));
        }
    }
    job.args.splice(..0, settings.into_iter().flat_map(|setting| ["-c".to_owned(), setting]));
    Ok(())
}

fn codex_home(job: &Job) -> Option<PathBuf> {
    let set = |name| job.variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    match set("CODEX_HOME") {
        Some(folder) => Some(job.cwd.join(folder)),
        None => Some(set("HOME").or_else(sys::home_dir)?.join(".codex")),
    }
}

/// The file's settings, under those of the profile that it selects. A missing file has none.
fn read_config(file: &Path) -> io::Result<Table> {
    let bytes = sys::if_present(sys::read_regular(file, true, LARGEST_FILE))?;
    let text = sys::text_of(&bytes.unwrap_or_default())?;
    let mut config: Table = text.parse().map_err(|error: toml::de::Error| {
        // The error's own text quotes the line, which may hold a key.
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        io::Error::other(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
    })?;
    if let Some(name) = config.get("profile").and_then(Value::as_str)
        && let Some(Value::Table(profile)) = config.get("profiles").and_then(|profiles| profiles.get(name))
    {
        config.extend(profile.clone());
    }
    Ok(config)
}

fn copy(config: &Table, keys: &[&str], settings: &mut Vec<String>) {
    for &key in keys {
        if let Some(value) = config.get(key) {
            settings.push(format!("{key}={value}"));
        }
    }
}

/// The provider that the plan's `config` names, if it names one.
fn provider_in_arguments(args: &[String]) -> Option<String> {
    let value = args.iter().find_map(|argument| argument.strip_prefix("model_provider="))?;
    value.parse::<Value>().ok()?.as_str().map(str::to_owned)
}

/// Passes the variables from which the provider takes its key and its headers.
fn pass_variables(definition: &Table, job: &mut Job, mask: &mut Mask) {
    let key = definition.get("env_key").and_then(Value::as_str);
    // The key is secret whatever its variable is called.
    if let Some(value) = key.and_then(std::env::var_os) {
        mask.hide(&value);
    }
    let headers = definition.get("env_http_headers").and_then(Value::as_table);
    let for_headers = headers.into_iter().flat_map(Table::values).filter_map(Value::as_str);
    for name in key.into_iter().chain(for_headers) {
        if !job.env.contains_key(name) {
            job.pass_env.push(name.to_owned());
        }
    }
}

/// Every user of the machine can read a program's arguments, so a literal key or header goes in a variable.
fn move_secrets_to_environment(definition: &mut Table, job: &mut Job, mask: &mut Mask) {
    if let Some(Value::String(token)) = definition.remove("experimental_bearer_token")
        && !definition.contains_key("env_key")
    {
        const NAME: &str = "NEXUS_PROVIDER_TOKEN";
        mask.hide(token.as_ref());
        job.env.insert(NAME.to_owned(), token);
        definition.insert("env_key".to_owned(), NAME.into());
    }
    let Some(Value::Table(literal)) = definition.remove("http_headers") else { return };
    let from_variables = definition.entry("env_http_headers").or_insert_with(|| Table::new().into());
    let Value::Table(from_variables) = from_variables else { return };
    for (index, (header, value)) in literal.into_iter().enumerate() {
        let Value::String(value) = value else { continue };
        // As in Codex, a variable that is set overrules the literal value.
        if from_variables.get(&header).and_then(Value::as_str).is_some_and(|name| job.variable(name).is_some()) {
            continue;
        }
        if looks_secret(&header, &value) {
            mask.hide(value.as_ref());
        }
        let name = format!("NEXUS_PROVIDER_HEADER_{index}");
        job.env.insert(name.clone(), value);
        from_variables.insert(header, name.into());
    }
}
