//! The files of a project that agents obey.

use std::path::{Path, PathBuf};

/// An edit to one of these could make an agent run a command without asking, or read what it may not.
pub(super) const SETTINGS: [&str; 18] = [
    ".agentignore",
    ".aiignore",
    ".claude",
    ".codex",
    ".gemini",
    ".geminiignore",
    ".github/allowed_models.txt",
    ".github/copilot",
    ".github/extensions",
    ".github/hooks",
    ".github/lsp.json",
    ".github/mcp.json",
    ".mcp.json",
    ".opencode",
    ".qwen",
    ".qwenignore",
    "opencode.json",
    "opencode.jsonc",
];

/// An agent takes these as instructions.
const NOTES: [&str; 6] =
    ["agents.md", "claude.md", "gemini.md", "qwen.md", ".github/copilot-instructions.md", ".github/instructions"];

/// Whether an agent may load this file of the project by itself, as a setting or as instructions.
pub fn steers_agents(path: &str) -> bool {
    lies_in(Path::new(path), &SETTINGS) || lies_in(Path::new(path), &NOTES)
}

/// Whether the path is or lies in one of these, at any depth. Case is ignored, as it is by some file systems.
pub(super) fn lies_in(path: &Path, names: &[&str]) -> bool {
    let path = PathBuf::from(path.to_string_lossy().to_lowercase());
    path.ancestors().any(|folder| names.iter().any(|name| folder.ends_with(name)))
}
