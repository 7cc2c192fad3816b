//! GitHub Copilot CLI. It has no switch for a project's hooks, and starts MCP servers only in folders that it trusts.

use std::io;
use std::process::Command;

use super::{GENERIC, Launch, Preset, Quirks};
use crate::runner::confine::Place;

pub const COPILOT: Preset = Preset {
    // GitHub's own MCP server acts on the user's account, which no confinement covers.
    args: &["--acp", "--no-auto-update", "--no-ask-user", "--disable-builtin-mcps"],
    model_flag: Some("--model"),
    key_variable: "COPILOT_GITHUB_TOKEN",
    variables: &["COPILOT_*", "GH_TOKEN", "GITHUB_TOKEN", "GH_HOST", "GH_CONFIG_DIR", "DBUS_SESSION_BUS_ADDRESS"],
    state: &[Place {
        program: None,
        variables: &["COPILOT_HOME"],
        default: Some(".copilot"),
        writable: &["./", "logs/", "session-state/"],
        renewed_login: None,
        settings: &[
            "settings.json",
            "mcp-config.json",
            "lsp-config.json",
            "permissions-config.json",
            "copilot-instructions.md",
            "agents",
            "extensions",
            "hooks",
            "skills",
        ],
    }],
    always_loaded: Some(&[
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".github/allowed_models.txt",
        ".github/copilot",
        ".github/extensions",
        ".github/hooks",
        ".github/lsp.json",
        ".github/mcp.json",
        ".mcp.json",
    ]),
    configure,
    quirks: Quirks { has_notices_in_chunks: true, has_running_totals: true, ..GENERIC.quirks },
    ..GENERIC
};

fn configure(command: &mut Command, launch: &Launch) -> io::Result<()> {
    // With this it would ask for nothing, and trust the project's MCP servers.
    command.env_remove("COPILOT_ALLOW_ALL");
    if launch.confined {
        command.arg("--allow-all-paths");
    }
    if launch.is_reviewer {
        // Version 1.0.102 takes this flag, but ignores it beside `--acp`.
        command.arg("--no-custom-instructions");
    }
    Ok(())
}
