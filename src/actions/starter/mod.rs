//! `init`: what nexus writes for a project that has no plan yet.

mod detect;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::generated::{file_arguments, generated_check};
use super::project::Project;
use crate::error::{Doing, Result};
use crate::{ecosystem, plan};

pub const PLAN: &str = "nexus-plan.json";
pub const SCHEMA: &str = "nexus-plan.schema.json";
const SKILL: &str = include_str!("SKILL.md");

/// Stands in for tests that were not found. It fails, because a check that proves nothing must not pass.
const NO_TESTS: [&str; 3] = if cfg!(windows) {
    ["cmd", "/c", "echo Replace this check with a real one.& exit 1"]
} else {
    ["sh", "-c", "echo Replace this check with a real one.; exit 1"]
};

/// Proxies, certificates and mirrors.
const REGISTRY_VARIABLES: &str = "HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy \
    SSL_CERT_FILE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO \
    NPM_CONFIG_REGISTRY npm_config_registry YARN_NPM_REGISTRY_SERVER \
    PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX GOPROXY GOPRIVATE";

#[derive(Serialize)]
pub struct Started {
    pub written: Vec<&'static str>,
    /// Files that were there already.
    pub kept: Vec<&'static str>,
    /// What became of the plan's check, if the plan was written.
    pub check: Option<StarterCheck>,
    pub next: String,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StarterCheck {
    Command(Vec<String>),
    Placeholder,
}

/// Without a `check`, the plan gets the project's own test command.
pub fn init(project: &Project, check: Option<Vec<String>>) -> Result<Started> {
    let root = project.workspace.root();
    if check.is_some() && root.join(PLAN).exists() {
        project.note(format_args!("--check was not used, because {PLAN} exists. Edit its checks, or delete it first."));
    }
    let check = check.or_else(|| ecosystem::test_command(&detect::OnDisk(root)));
    let plan = starter_plan(project, check.as_deref().unwrap_or(&NO_TESTS.map(String::from)));
    let files = [
        (PLAN, format!("{plan:#}\n")),
        (SCHEMA, format!("{:#}\n", plan::schema().as_value())),
        (".agents/skills/nexus/SKILL.md", SKILL.into()),
        (".claude/skills/nexus/SKILL.md", SKILL.into()),
    ];
    let mut written = Vec::new();
    let mut kept = Vec::new();
    for (name, text) in files {
        if write_new(&root.join(name), &text)? {
            written.push(name);
        } else {
            kept.push(name);
        }
    }
    let check = if written.contains(&PLAN) {
        Some(check.map_or(StarterCheck::Placeholder, StarterCheck::Command))
    } else {
        None
    };
    Ok(Started { written, kept, check, next: project.command(format_args!("create --plan {PLAN}")) })
}

fn starter_plan(project: &Project, check: &[String]) -> Value {
    let resources = file_arguments(project, check);
    let mut plan = json!({
        "$schema": format!("./{SCHEMA}"),
        "id": "work",
        "maxParallel": 4,
        "tasks": [{
            "id": "first",
            "objective": "Say here what this task must produce.",
            "acceptance": ["Say here what a reviewer should be able to see."],
            "dependsOn": [],

        }],
        "defaults": {
            "idempotent": true,
            "maxAttempts": 3,
            "resources": resources,
            "checks": [generated_check("test", check)],
        },
    });
    if let Some(setup) = detect::setup(project.workspace.root()) {
        plan["setup"] = setup_field(setup);
    }
    plan
}

/// An installer runs as a check does, and must also reach its registry.
fn setup_field(setup: ecosystem::Setup) -> Value {
    let check = generated_check("setup", &setup.command);
    let mut variables = check["passEnv"].as_array().cloned().unwrap_or_default();
    variables.extend(REGISTRY_VARIABLES.split_whitespace().map(Value::from));
    json!({ "command": check["command"], "args": check["args"], "when": setup.when, "passEnv": variables })
}

/// False if something has that name already.
fn write_new(path: &Path, text: &str) -> Result<bool> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).doing("create", folder)?;
    }
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
        opened => opened.doing("create", path)?,
    };
    if let Err(error) = file.write_all(text.as_bytes()) {
        // The next `init` would keep half a file.
        let _ = fs::remove_file(path);
        return Err(error).doing("write", path);
    }
    Ok(true)
}
