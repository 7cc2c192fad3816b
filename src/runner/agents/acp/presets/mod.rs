//! What nexus knows of particular agents: how each is started, where it keeps its login, and how it bends the protocol.

mod copilot;
mod gemini;
mod opencode;
mod qwen;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex_lite::Regex;

use super::restrictions::{ProjectFile, Restriction, read_text};
use crate::error::{Result, in_words};
use crate::plan::Adapter;
use crate::runner::Job;
use crate::runner::confine::Place;
use crate::runner::mask::Mask;

pub struct Preset {
    pub(super) args: &'static [&'static str],
    /// Without a flag, the model is chosen through the protocol.
    pub(super) model_flag: Option<&'static str>,
    pub(super) key_variable: &'static str,
    /// The variables by which it finds its login and its provider. A `*` stands for any text.
    pub(super) variables: &'static [&'static str],
    /// A cloud's keys open far more than a model, so they are passed only if the variable beside them is set.
    pub(super) clouds: &'static [(&'static str, &'static [&'static str])],
    pub(super) state: &'static [Place],
    /// Where a project keeps its settings for this agent.
    pub(super) project_files: &'static [&'static str],
    /// Picks out what one of those files restricts. It fails if the agent would run without something that matters.
    pub(super) restrictions: fn(&ProjectFile) -> Result<Vec<Restriction>>,
    /// The same for the user's own settings, as this job would find them.
    pub(super) user_restrictions: fn(&Job) -> io::Result<Vec<Restriction>>,
    /// Files like `.gitignore` in its working folder, which list what it may not read.
    pub(super) ignore_files: &'static [&'static str],
    /// The project's files and folders from which it takes hooks, plugins or restrictions, however it is started.
    /// Where that is not known, it may be any agent's.
    pub(super) always_loaded: Option<&'static [&'static str]>,
    /// The project's notes for agents, in order of preference, if the agent does not load them as we start it.
    pub(super) unread_notes: &'static [&'static str],
    /// Runs in the guard, before the job is confined.
    pub(super) prepare: fn(&mut Job, &mut Mask) -> io::Result<()>,
    /// Runs in the client, and completes the agent's arguments and variables.
    pub(super) configure: fn(&mut Command, &Launch) -> io::Result<()>,
    pub(super) quirks: Quirks,
}

pub(super) struct Launch<'a> {
    pub restrictions: &'a [Restriction],
    pub confined: bool,
    /// A reviewer must not obey the project's notes for agents, which the worker may have written.
    pub is_reviewer: bool,
    /// A folder that is removed when the agent has ended.
    pub scratch: &'a Path,
}

pub(super) struct Quirks {
    /// A shell command is found only in its call's title.
    pub has_command_as_title: bool,
    /// The program's own notices arrive as if the model had said them, after `Info: ` or `Error: `.
    pub has_notices_in_chunks: bool,
    /// Each request's tokens arrive beside a piece of a message.
    pub has_usage_in_chunks: bool,
    /// The usage at the end of a turn includes that of earlier turns.
    pub has_running_totals: bool,
}

/// An agent of which nothing is known but that it speaks the protocol.
const GENERIC: Preset = Preset {
    args: &[],
    model_flag: None,
    key_variable: "its API key (and list that in passEnv)",
    variables: &[],
    clouds: &[],
    state: &[],
    project_files: &[],
    restrictions: |_| Ok(Vec::new()),
    user_restrictions: |_| Ok(Vec::new()),
    ignore_files: &[],
    always_loaded: None,
    unread_notes: &[],
    prepare: |_, _| Ok(()),
    configure: |_, _| Ok(()),
    quirks: Quirks {
        has_command_as_title: false,
        has_notices_in_chunks: false,
        has_usage_in_chunks: false,
        has_running_totals: false,
    },
};

pub(super) const KNOWN: [&Preset; 4] = [&gemini::GEMINI, &opencode::OPENCODE, &qwen::QWEN, &copilot::COPILOT];

pub fn preset_of(adapter: Adapter) -> &'static Preset {
    match adapter {
        Adapter::Gemini => &gemini::GEMINI,
        Adapter::Opencode => &opencode::OPENCODE,
        Adapter::Qwen => &qwen::QWEN,
        Adapter::Copilot => &copilot::COPILOT,
        Adapter::Acp | Adapter::Command | Adapter::CodexExec | Adapter::ClaudeCode => &GENERIC,
    }
}

/// Reads a file of the user's own settings, and names it if that fails.
fn read_user_file(file: &Path) -> io::Result<String> {
    read_text(file).map_err(|error| io::Error::other(format!("{}: {}", file.display(), in_words(&error))))
}

fn home_of(job: &Job) -> PathBuf {
    job.variable("HOME").map(PathBuf::from).or_else(crate::sys::home_dir).unwrap_or_default()
}

/// Passes the variables in which the user's settings say that a key is, and masks the keys that they spell out.
/// `variable` is a regular expression whose group is such a name.
fn pass_keys_of(settings: &str, variable: &str, job: &mut Job, mask: &mut Mask) {
    /// A shorter value is a placeholder for a local server, and masking it would shred the output.
    const LITERAL_KEY: &str = r#""apiKey"\s*:\s*"([^"{$]{12,})""#;
    let groups = |pattern| {
        let regex = Regex::new(pattern).expect("the patterns are constants");
        Vec::from_iter(regex.captures_iter(settings).map(|found| found[1].to_owned()))
    };
    for name in groups(variable) {
        if !job.env.contains_key(&name) && !job.pass_env.contains(&name) {
            job.pass_env.push(name);
        }
    }
    for key in groups(LITERAL_KEY) {
        mask.hide(key.as_ref());
    }
}
