//! What a project's settings for an agent restrict, as they were before the work.
//!
//! The switches that keep an agent from running a project's hooks also drop the project's deny rules, and a worker may
//! edit the files that hold them. So they are recorded when the run is created, and given to the agent another way.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::presets::Preset;
use crate::error::{Doing, Result};
use crate::plan::json::compact;
use crate::plan::{Digest, Execution};
use crate::runner::Job;
use crate::runner::agents::{Denial, RunFolders};
use crate::sys::{self, Disk, RealDisk};

const LARGEST_FILE: u64 = 16 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Restriction {
    /// A tool or a use of one that is denied, in the agent's own words.
    Deny(String),
    Permission(Permission),
    /// A line of one of its ignore files.
    Ignore(String),
    /// A setting that chooses among the user's own providers and models.
    Choice {
        key: String,
        value: Value,
    },
}

/// One of OpenCode's rules. The last that matches decides.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Permission {
    pub tool: String,
    pub pattern: String,
    /// `allow`, `ask` or `deny`.
    pub action: String,
}

impl Restriction {
    /// Whether it is harmless even if a worker wrote it.
    fn only_denies(&self) -> bool {
        match self {
            Self::Deny(_) | Self::Ignore(_) => true,
            Self::Permission(permission) => permission.action == "deny",
            Self::Choice { .. } => false,
        }
    }

    /// `None` if it cannot be about reading a file.
    pub(super) fn into_denial(self) -> Option<Denial> {
        /// Qwen Code takes each of these for `Read`.
        const READERS: [&str; 4] = ["Read", "ReadFile", "ReadFileTool", "read_file"];
        match self {
            Self::Deny(rule) => match rule.split_once('(') {
                Some((tool, rest)) if READERS.contains(&tool) => Some(Denial::Rule(format!("Read({rest}"))),
                Some(_) | None => None,
            },
            Self::Ignore(line) => Some(Denial::IgnoreLine(line)),
            Self::Permission(rule) if rule.tool == "read" && rule.action != "allow" => {
                Some(Denial::Wildcard(rule.pattern))
            }
            Self::Permission(_) | Self::Choice { .. } => None,
        }
    }
}

/// One of the project's settings files, as a preset examines it.
pub struct ProjectFile<'a> {
    pub path: &'a Path,
    pub settings: Value,
    pub execution: &'a Execution,
    /// The agent's working folder in the project.
    pub cwd: &'a Path,
}

/// What was recorded, which is done now if it has not been, and any denial that has been added since.
pub fn of_project(preset: &Preset, execution: &Execution, folders: &RunFolders) -> Result<Vec<Restriction>> {
    if preset.project_files.is_empty() {
        return Ok(Vec::new());
    }
    let name = Digest::of(compact(&(execution.adapter, &execution.cwd)).as_bytes());
    let folder = folders.leases.join("acp-settings");
    let record = folder.join(format!("{name}.json"));
    let present = read(preset, execution, folders.project);
    let Some(bytes) = sys::if_present(fs::read(&record)).doing("read", &record)? else {
        let present = present?;
        fs::create_dir_all(&folder).doing("create", &folder)?;
        let disk: &dyn Disk = &RealDisk;
        disk.replace(&record, compact(&present).as_bytes())?;
        return Ok(present);
    };
    let mut restrictions: Vec<Restriction> = serde_json::from_slice(&bytes).doing("read", &record)?;
    // A worker that breaks a file must not stop the run, and the recorded rules still hold.
    for restriction in present.unwrap_or_default() {
        if restriction.only_denies() && !restrictions.contains(&restriction) {
            restrictions.push(restriction);
        }
    }
    Ok(restrictions)
}

/// What the user's own settings restrict. The agent itself reports settings that cannot be read.
pub fn of_user(preset: &Preset, execution: &Execution, project: &Path) -> Vec<Restriction> {
    let job = Job::worker(execution, PathBuf::new(), project, 0);
    (preset.user_restrictions)(&job).unwrap_or_default()
}

/// Reads every folder from the top of the repository, or without one the project, down to the agent's own.
fn read(preset: &Preset, execution: &Execution, project: &Path) -> Result<Vec<Restriction>> {
    let top = sys::work_tree_around(project).unwrap_or(project);
    let cwd = execution.cwd_in(project);
    let folders = Vec::from_iter(cwd.ancestors().take_while(|folder| folder.starts_with(top)));
    let mut restrictions = Vec::new();
    for folder in folders.iter().rev() {
        for name in preset.project_files {
            let path = folder.join(name);
            let settings = parse_settings(&read_text(&path).doing("read", &path)?).doing("read", &path)?;
            restrictions.extend((preset.restrictions)(&ProjectFile { path: &path, settings, execution, cwd: &cwd })?);
        }
    }
    for name in preset.ignore_files {
        let path = cwd.join(name);
        restrictions.extend(lines_of_ignore_file(&path).doing("read", &path)?);
    }
    Ok(restrictions)
}

fn lines_of_ignore_file(file: &Path) -> io::Result<Vec<Restriction>> {
    let text = read_text(file)?;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    Ok(lines.map(|line| Restriction::Ignore(line.to_owned())).collect())
}

/// The lines of the further ignore files that a setting lists, from the agent's working folder.
pub fn ignored_by(list: &Value, cwd: &Path) -> Vec<Restriction> {
    let names = list.as_array().into_iter().flatten().filter_map(Value::as_str);
    names.flat_map(|name| lines_of_ignore_file(&cwd.join(name)).unwrap_or_default()).collect()
}

/// A file that is missing has no text.
pub fn read_text(file: &Path) -> io::Result<String> {
    let bytes = sys::if_present(sys::read_regular(file, true, LARGEST_FILE))?;
    sys::text_of(&bytes.unwrap_or_default())
}

/// All of these agents take JSON with comments. The result is always an object.
pub fn parse_settings(text: &str) -> io::Result<Value> {
    let settings: Option<Map<String, Value>> =
        jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(io::Error::other)?;
    Ok(Value::Object(settings.unwrap_or_default()))
}

/// A denial for each text in the list.
pub fn denials_in(list: &Value) -> Vec<Restriction> {
    let rules = list.as_array().into_iter().flatten().filter_map(Value::as_str);
    rules.map(|rule| Restriction::Deny(rule.to_owned())).collect()
}
