//! OpenCode. It is told not to load the project's settings, with their tools and MCP servers.
//! It imports the project's plugins all the same, even with `--pure`.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Map, Value, json};

use super::super::restrictions::{Permission, ProjectFile, Restriction, parse_settings};
use super::{GENERIC, Launch, Preset, pass_keys_of, read_user_file};
use crate::error::{Error, Result};
use crate::runner::Job;
use crate::runner::confine::Place;
use crate::runner::mask::Mask;

const CONTENT_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
const FILE_VARIABLE: &str = "OPENCODE_CONFIG";
const PERMISSION_VARIABLE: &str = "OPENCODE_PERMISSION";
/// These hold names, and no address or key.
const CHOICES: [&str; 4] = ["model", "small_model", "enabled_providers", "disabled_providers"];
/// It uses these without asking unless it is told to ask.
const ACTING_TOOLS: [&str; 3] = ["edit", "bash", "webfetch"];

const fn place(variables: &'static [&'static str], default: &'static str) -> Place {
    Place {
        program: None,
        variables,
        default: Some(default),
        writable: &["opencode/"],
        settings: &[],
        renewed_login: None,
    }
}

pub const OPENCODE: Preset = Preset {
    args: &["acp"],
    key_variable: "its provider's API key",
    variables: &[
        "OPENCODE_*",
        "XDG_*_HOME",
        "ANTHROPIC_*",
        "OPENAI_*",
        "GEMINI_API_KEY",
        "GOOGLE_GENERATIVE_AI_API_KEY",
        "OPENROUTER_API_KEY",
        "DEEPSEEK_API_KEY",
        "GROQ_API_KEY",
        "MISTRAL_API_KEY",
        "XAI_API_KEY",
    ],
    clouds: &[("AZURE_RESOURCE_NAME", &["AZURE_*"]), ("AWS_BEARER_TOKEN_BEDROCK", &["AWS_*"])],
    state: &[place(&["XDG_DATA_HOME"], ".local/share"), place(&["XDG_STATE_HOME"], ".local/state")],
    project_files: &["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"],
    restrictions,
    user_restrictions,
    always_loaded: Some(&[".opencode", "opencode.json", "opencode.jsonc"]),
    unread_notes: &["AGENTS.md", "CLAUDE.md"],
    prepare,
    configure,
    ..GENERIC
};

fn restrictions(file: &ProjectFile) -> Result<Vec<Restriction>> {
    let has_own_file = file.execution.env.contains_key(FILE_VARIABLE) || std::env::var_os(FILE_VARIABLE).is_some();
    if file.settings["provider"].as_object().is_some_and(|providers| !providers.is_empty()) && !has_own_file {
        // It is not copied, because a project file would then decide where the user's key goes.
        let message = format!("{} sets up a provider, and the worker would run without that.", file.path.display());
        return Err(Error::input(message).hint(format!("If you trust the file, export {FILE_VARIABLE} with its path.")));
    }
    let mut restrictions = Vec::new();
    for key in CHOICES {
        if let Some(value) = file.settings.get(key) {
            restrictions.push(Restriction::Choice { key: key.to_owned(), value: value.clone() });
        }
    }
    let mut denied_tools = Vec::new();
    let default_agent = &file.settings["agent"]["build"];
    for mut permission in [&file.settings, default_agent].into_iter().flat_map(permissions_in) {
        if permission.action == "deny" {
            denied_tools.push(permission.tool.clone());
        } else if permission.action == "allow" {
            // Only an exception to a denial is kept, and what it lets the agent do is still for us to decide.
            if !denied_tools.iter().any(|tool| tool == "*" || *tool == permission.tool) {
                continue;
            }
            if permission.tool.contains('*') || ACTING_TOOLS.contains(&permission.tool.as_str()) {
                permission.action = "ask".to_owned();
            }
        }
        restrictions.push(Restriction::Permission(permission));
    }
    Ok(restrictions)
}

fn user_restrictions(job: &Job) -> io::Result<Vec<Restriction>> {
    let mut permissions = Vec::new();
    for text in UserSettings::read(|name| job.variable(name))?.texts {
        let settings = parse_settings(&text)?;
        permissions.extend([&settings, &settings["agent"]["build"]].into_iter().flat_map(permissions_in));
    }
    let given = parse_settings(&job.variable(PERMISSION_VARIABLE).unwrap_or_default().to_string_lossy())?;
    permissions.extend(permissions_in(&json!({ "permission": given })));
    Ok(permissions.into_iter().map(Restriction::Permission).collect())
}

/// The rules in `tools` and `permission`, in the order in which OpenCode applies them.
fn permissions_in(settings: &Value) -> Vec<Permission> {
    let mut permissions = Vec::new();
    for (tool, is_enabled) in settings["tools"].as_object().into_iter().flatten() {
        if *is_enabled == false {
            let tool = if ["write", "patch"].contains(&tool.as_str()) { "edit" } else { tool };
            permissions.push(for_every_use(tool, "deny"));
        }
    }
    for (tool, rules) in as_table(&settings["permission"]) {
        for (pattern, action) in as_table(&rules) {
            if let Value::String(action) = action {
                permissions.push(Permission { tool: tool.clone(), pattern, action });
            }
        }
    }
    permissions
}

fn for_every_use(tool: &str, action: &str) -> Permission {
    Permission { tool: tool.to_owned(), pattern: "*".to_owned(), action: action.to_owned() }
}

/// A lone action stands for a table that gives it to everything.
fn as_table(value: &Value) -> Map<String, Value> {
    match value {
        Value::Object(table) => table.clone(),
        Value::String(_) => Map::from_iter([("*".to_owned(), value.clone())]),
        _ => Map::new(),
    }
}

/// The user's own settings, as a program with these variables finds them.
struct UserSettings {
    folder: PathBuf,
    /// Each overrules those before it.
    texts: Vec<String>,
}

impl UserSettings {
    fn read(variable: impl Fn(&str) -> Option<OsString>) -> io::Result<Self> {
        let path = |name| variable(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = path("HOME").or_else(crate::sys::home_dir).unwrap_or_default();
        let folder = path("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("opencode");
        let mut files = Vec::from(["config.json", "opencode.json", "opencode.jsonc"].map(|name| folder.join(name)));
        files.extend(path(FILE_VARIABLE));
        for other in [home.join(".opencode")].into_iter().chain(path("OPENCODE_CONFIG_DIR")) {
            files.extend(["opencode.json", "opencode.jsonc"].map(|name| other.join(name)));
        }
        let mut texts = files.iter().map(|file| read_user_file(file)).collect::<io::Result<Vec<_>>>()?;
        texts.extend(variable(CONTENT_VARIABLE).map(|text| text.to_string_lossy().into_owned()));
        Ok(Self { folder, texts })
    }
}

fn prepare(job: &mut Job, mask: &mut Mask) -> io::Result<()> {
    let settings = UserSettings::read(|name| job.variable(name))?;
    for text in &settings.texts {
        pass_keys_of(text, r"\{env:(\w+)\}", job, mask);
    }
    // It does not start unless it finds or can create these, and a confined agent may not write its settings.
    let _ = fs::create_dir_all(&settings.folder);
    let ignores = settings.folder.join(".gitignore");
    if !ignores.exists() {
        let _ = fs::write(ignores, "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n");
    }
    Ok(())
}

fn configure(command: &mut Command, launch: &Launch) -> io::Result<()> {
    command.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1").env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    let from_variable = |name| parse_settings(&std::env::var(name).unwrap_or_default());
    let mut permissions = Vec::new();
    if !launch.confined {
        for tool in ACTING_TOOLS {
            permissions.push(for_every_use(tool, "ask"));
        }
        // Those rules come after the user's own and would overrule them, so the user's are given again.
        for text in UserSettings::read(|name| std::env::var_os(name))?.texts {
            permissions.extend(permissions_in(&parse_settings(&text)?));
        }
    }
    permissions.extend(permissions_in(&json!({ "permission": from_variable(PERMISSION_VARIABLE)? })));
    let mut content = from_variable(CONTENT_VARIABLE)?;
    for restriction in launch.restrictions {
        match restriction {
            Restriction::Permission(permission) => permissions.push(permission.clone()),
            Restriction::Choice { key, value } => content[key] = value.clone(),
            Restriction::Deny(_) | Restriction::Ignore(_) => {}
        }
    }
    // A subagent's request for permission never reaches the client, so it would wait for ever.
    permissions.push(for_every_use("task", "deny"));
    command.env(CONTENT_VARIABLE, content.to_string());
    command.env(PERMISSION_VARIABLE, in_order(&permissions).to_string());
    Ok(())
}

/// OpenCode merges tables of the same name, which would move a rule before others that it must overrule.
/// So each run of rules for a tool gets a name of its own, with stars that change nothing of what it matches.
fn in_order(permissions: &[Permission]) -> Value {
    let mut tables = Map::new();
    for run in permissions.chunk_by(|one, next| one.tool == next.tool) {
        let mut name = format!("{}**", run[0].tool);
        while tables.contains_key(&name) {
            name.push('*');
        }
        let mut table = Map::new();
        for permission in run {
            table.shift_remove(&permission.pattern);
            table.insert(permission.pattern.clone(), json!(permission.action));
        }
        tables.insert(name, Value::Object(table));
    }
    Value::Object(tables)
}
