//! Qwen Code. It loads the project's settings, and a file of system settings overrules those that start programs.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use uuid::Uuid;

use super::super::restrictions::{ProjectFile, Restriction, denials_in, ignored_by, parse_settings};
use super::{GENERIC, Launch, Preset, Quirks, home_of, pass_keys_of, read_user_file};
use crate::error::Result;
use crate::runner::Job;
use crate::runner::confine::Place;
use crate::runner::mask::Mask;

const SYSTEM_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/QwenCode/settings.json"
} else if cfg!(windows) {
    r"C:\ProgramData\qwen-code\settings.json"
} else {
    "/etc/qwen-code/settings.json"
};
const SETTINGS_VARIABLE: &str = "QWEN_CODE_SYSTEM_SETTINGS_PATH";
const DEFAULTS_VARIABLE: &str = "QWEN_CODE_SYSTEM_DEFAULTS_PATH";

pub const QWEN: Preset = Preset {
    args: &["--acp", "--approval-mode=default"],
    model_flag: Some("--model"),
    key_variable: "OPENAI_API_KEY",
    variables: &["QWEN_*", "OPENAI_*", "DASHSCOPE_*", "BAILIAN_*"],
    clouds: &[("ANTHROPIC_MODEL", &["ANTHROPIC_*"]), ("GEMINI_MODEL", &["GEMINI_*"]), ("GOOGLE_MODEL", &["GOOGLE_*"])],
    state: &[
        Place {
            program: None,
            variables: &["QWEN_HOME"],
            default: Some(".qwen"),
            writable: &["./", "debug/", "projects/", "tmp/", "todos/"],
            renewed_login: Some("oauth_creds.json"),
            settings: &[
                "settings.json",
                "trustedFolders.json",
                ".env",
                "QWEN.md",
                "agents",
                "commands",
                "hooks",
                "skills",
            ],
        },
        Place::named_by(&["QWEN_RUNTIME_DIR"]),
    ],
    project_files: &[".qwen/settings.json"],
    restrictions,
    user_restrictions: |job| Ok(restrictions_in(&parse_settings(&user_settings(job)?)?, &job.cwd)),
    ignore_files: &[".qwenignore", ".agentignore", ".aiignore"],
    always_loaded: Some(&[".qwen", ".qwenignore", ".agentignore", ".aiignore"]),
    prepare,
    configure,
    quirks: Quirks { has_usage_in_chunks: true, ..GENERIC.quirks },
    ..GENERIC
};

fn restrictions(file: &ProjectFile) -> Result<Vec<Restriction>> {
    Ok(restrictions_in(&file.settings, file.cwd))
}

fn restrictions_in(settings: &Value, cwd: &Path) -> Vec<Restriction> {
    let lists = [&settings["permissions"]["deny"], &settings["permissions"]["ask"], &settings["tools"]["exclude"]];
    let ignored = ignored_by(&settings["context"]["fileFiltering"]["customIgnoreFiles"], cwd);
    lists.into_iter().flat_map(denials_in).chain(ignored).collect()
}

fn user_settings(job: &Job) -> io::Result<String> {
    let folder = job.variable("QWEN_HOME").map_or_else(|| home_of(job).join(".qwen"), PathBuf::from);
    read_user_file(&folder.join("settings.json"))
}

fn prepare(job: &mut Job, mask: &mut Mask) -> io::Result<()> {
    let settings = user_settings(job)?;
    pass_keys_of(&settings, r#""(?:envKey"\s*:\s*"|apiKey"\s*:\s*"\$\{?)(\w+)"#, job, mask);
    Ok(())
}

fn configure(command: &mut Command, launch: &Launch) -> io::Result<()> {
    // Ours take the place of the machine's own system settings, so they begin as a copy of those.
    let original = PathBuf::from(std::env::var_os(SETTINGS_VARIABLE).unwrap_or_else(|| SYSTEM_SETTINGS.into()));
    let mut settings = parse_settings(&read_user_file(&original)?)?;
    if std::env::var_os(DEFAULTS_VARIABLE).is_none() {
        command.env(DEFAULTS_VARIABLE, original.with_file_name("system-defaults.json"));
    }
    settings["disableAllHooks"] = json!(true);
    *setting(&mut settings, "tools", "discoveryCommand") = json!("");
    // What one task's worker learns must not reach the next, nor the reviewer.
    *setting(&mut settings, "memory", "enableManagedAutoMemory") = json!(false);
    for restriction in launch.restrictions {
        if let Restriction::Deny(rule) = restriction {
            add_rule(&mut settings, "deny", rule);
        }
    }
    if !launch.confined {
        // An ask rule outranks the project's allow rules, which a worker may have written.
        add_rule(&mut settings, "ask", "Bash");
        add_rule(&mut settings, "ask", "Edit");
    }
    // Neither a file nor a server has this name.
    let nothing = Uuid::new_v4().to_string();
    if launch.is_reviewer {
        *setting(&mut settings, "context", "fileName") = json!(nothing);
    }
    command.arg(format!("--allowed-mcp-server-names={nothing}"));

    let file = launch.scratch.join("settings.json");
    fs::write(&file, settings.to_string())?;
    command.env(SETTINGS_VARIABLE, file);
    Ok(())
}

fn setting<'a>(settings: &'a mut Value, section: &str, key: &str) -> &'a mut Value {
    if !settings[section].is_object() {
        settings[section] = json!({});
    }
    &mut settings[section][key]
}

fn add_rule(settings: &mut Value, list: &str, rule: &str) {
    match setting(settings, "permissions", list) {
        Value::Array(rules) => rules.push(json!(rule)),
        missing => *missing = json!([rule]),
    }
}
