//! `init`: what nexus writes for a project that has no plan yet.

mod launcher;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::draft::{self, ATTEMPTS, CHECK_TIMEOUT_MS, Draft};
use super::{detect, layout};
use crate::actions::Project;
use crate::error::{Doing, Result};
use crate::plan;

pub(super) const PLAN: &str = "nexus-plan.json";
const SCHEMA: &str = "nexus-plan.schema.json";
const SKILL: &str = include_str!("SKILL.md");

/// Stands in for tests that were not found. It fails, because a check that proves nothing must not pass.
const NO_TESTS: [&str; 3] = if cfg!(windows) {
    ["cmd", "/c", "echo Replace this check with a real one.& exit 1"]
} else {
    ["sh", "-c", "echo Replace this check with a real one.; exit 1"]
};

#[derive(Serialize)]
pub struct Started {
    pub written: Vec<&'static str>,
    /// Files that were there already.
    pub kept: Vec<&'static str>,
    /// What became of the plan's check, if the plan was written.
    pub check: Option<StarterCheck>,
    /// The command line with which an assistant can start nexus.
    pub launcher: &'static str,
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
    let check = check.or_else(|| detect::test_command(root));
    let plan = starter_plan(project, check.as_deref().unwrap_or(&NO_TESTS.map(String::from)));
    let launcher = launcher::find();
    let skill = launcher::adapt_skill(SKILL, launcher);
    let files = [
        (PLAN, plan.text()),
        (SCHEMA, layout::text(plan::schema().as_value())),
        (".agents/skills/nexus/SKILL.md", skill.clone()),
        (".claude/skills/nexus/SKILL.md", skill),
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
    Ok(Started { written, kept, check, launcher, next: project.command(format_args!("create --plan {PLAN}")) })
}

fn starter_plan(project: &Project, check: &[String]) -> Draft {
    let task = json!({
        "id": "first",
        "objective": "Say here what this task must produce.",
        "acceptance": ["Say here what a reviewer should be able to see."],
        "dependsOn": [],
    });
    let mut plan = Draft::new("work".parse().expect("it is a valid id"), vec![task]).with_setup_of(project);
    plan.schema = Some(format!("./{SCHEMA}"));
    plan.defaults = json!({
        "idempotent": true,
        "maxAttempts": ATTEMPTS,
        "resources": draft::file_arguments(project, &[check.to_vec()]),
        "checks": [draft::check("test", check, CHECK_TIMEOUT_MS)],
    });
    plan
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
