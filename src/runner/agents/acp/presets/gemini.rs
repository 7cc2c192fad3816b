//! Gemini CLI. It is told that the folder is not trusted, and so loads none of the project's settings.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::super::restrictions::{ProjectFile, Restriction, denials_in, ignored_by, parse_settings, read_text};
use super::{GENERIC, Launch, Preset, Quirks};
use crate::error::{Error, Result};
use crate::runner::confine::Place;

const SETTINGS: &str = ".gemini/settings.json";
/// These restrict it or choose its provider, and there is no way to give them but a settings file.
const CANNOT_BE_CARRIED: [&str; 4] =
    ["/tools/core", "/tools/sandbox", "/security/auth/selectedType", "/context/fileFiltering/customIgnoreFilePaths"];
const ADMINISTRATORS_POLICIES: &str = if cfg!(windows) {
    r"C:\ProgramData\gemini-cli\policies"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/policies"
} else {
    "/etc/gemini-cli/policies"
};
const IGNORE_FILES: &[&str] = &[".geminiignore"];
const VERTEX: &[&str] = &["GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"];

pub const GEMINI: Preset = Preset {
    args: &["--acp", "--approval-mode=default"],
    model_flag: Some("--model"),
    key_variable: "GEMINI_API_KEY",
    variables: &["GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GENAI_*", "GOOGLE_*_BASE_URL", "GOOGLE_CLOUD_*"],
    clouds: &[("GOOGLE_CLOUD_PROJECT", VERTEX)],
    state: &[Place {
        program: None,
        variables: &["GEMINI_CLI_HOME"],
        default: Some(""),
        writable: &[".gemini/", ".gemini/history/", ".gemini/tmp/"],
        renewed_login: None,
        settings: &[
            SETTINGS,
            ".gemini/trustedFolders.json",
            ".gemini/.env",
            ".gemini/GEMINI.md",
            ".gemini/agents",
            ".gemini/commands",
            ".gemini/extensions",
            ".gemini/hooks",
            ".gemini/policies",
            ".gemini/skills",
        ],
    }],
    project_files: &[SETTINGS],
    restrictions,
    user_restrictions: |job| {
        Ok(ignored_by(&user_settings()["context"]["fileFiltering"]["customIgnoreFilePaths"], &job.cwd))
    },
    ignore_files: IGNORE_FILES,
    always_loaded: Some(IGNORE_FILES),
    unread_notes: &["GEMINI.md", "AGENTS.md"],
    configure,
    quirks: Quirks { has_command_as_title: true, ..GENERIC.quirks },
    ..GENERIC
};

fn restrictions(file: &ProjectFile) -> Result<Vec<Restriction>> {
    for pointer in cannot_be_carried(Path::new(ADMINISTRATORS_POLICIES)) {
        let Some(value) = file.settings.pointer(pointer) else { continue };
        if *value != false && user_settings().pointer(pointer) != Some(value) {
            let setting = pointer[1..].replace('/', ".");
            let message = format!("{} sets {setting}, and the worker would run without that.", file.path.display());
            return Err(Error::input(message).hint(format!("Give it the same value in ~/{SETTINGS}.")));
        }
    }
    Ok(denials_in(&file.settings["tools"]["exclude"]))
}

/// Excluded tools are carried by `--admin-policy`, which Gemini CLI ignores if the machine has policies of its own.
fn cannot_be_carried(policies: &Path) -> Vec<&'static str> {
    let mut pointers = CANNOT_BE_CARRIED.to_vec();
    let mut files = fs::read_dir(policies).into_iter().flatten().flatten();
    if files.any(|file| file.path().extension().is_some_and(|extension| extension == "toml")) {
        pointers.push("/tools/exclude");
    }
    pointers
}

/// Gemini CLI itself reports settings that cannot be read.
fn user_settings() -> Value {
    let home = std::env::var_os("GEMINI_CLI_HOME").map(PathBuf::from).or_else(crate::sys::home_dir);
    let text = read_text(&home.unwrap_or_default().join(SETTINGS));
    text.and_then(|text| parse_settings(&text)).unwrap_or_default()
}

fn configure(command: &mut Command, launch: &Launch) -> io::Result<()> {
    command.env("GEMINI_CLI_TRUST_WORKSPACE", "false");
    let mut rules = Vec::new();
    for restriction in launch.restrictions {
        if let Restriction::Deny(tool) = restriction {
            rules.push(deny_rule(tool));
        }
    }
    if !rules.is_empty() {
        let policy = launch.scratch.join("project.toml");
        fs::write(&policy, toml::to_string(&json!({ "rule": rules })).map_err(io::Error::other)?)?;
        // `--policy` would take the place of the user's own policies.
        command.arg("--admin-policy").arg(policy);
    }
    Ok(())
}

/// An entry of `tools.exclude` is a tool's name, or the shell's with the start of a command in brackets.
fn deny_rule(excluded: &str) -> Value {
    let mut rule = json!({ "toolName": excluded, "decision": "deny", "priority": 999 });
    if let Some((tool, command)) = excluded.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        rule["toolName"] = json!(tool);
        if ["run_shell_command", "ShellTool"].contains(&tool) {
            rule["toolName"] = json!("run_shell_command");
            rule["commandPrefix"] = json!(command);
        }
    }
    rule
}

#[cfg(test)]
mod tests {
    #[test]
    fn excluded_tools_cannot_be_carried_past_an_administrators_policy() {
        let policies = tempfile::tempdir().unwrap();
        assert!(!super::cannot_be_carried(policies.path()).contains(&"/tools/exclude"));
        std::fs::write(policies.path().join("company.toml"), "").unwrap();
        assert!(super::cannot_be_carried(policies.path()).contains(&"/tools/exclude"));
    }
}
