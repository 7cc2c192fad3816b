//! The files of a project that agents obey.

use std::path::{Path, PathBuf};

use super::presets::KNOWN;

/// These are settings too, although nexus starts their agents without them.
const UNLOADED_SETTINGS: [&str; 4] = [".agents", ".claude", ".codex", ".gemini"];

/// An agent takes these as instructions.
const NOTES: [&str; 6] =
    ["agents.md", "claude.md", "gemini.md", "qwen.md", ".github/copilot-instructions.md", ".github/instructions"];

/// Whether an agent may load this file of the project by itself, as a setting or as instructions.
pub fn steers_agents(path: &str) -> bool {
    is_setting(Path::new(path)) || lies_in(Path::new(path), &NOTES)
}

/// Whether an edit to this file could make some agent run a command without asking, or read what it may not.
pub fn is_setting(path: &Path) -> bool {
    lies_in(path, &UNLOADED_SETTINGS)
        || KNOWN
            .iter()
            .filter_map(|preset| preset.always_loaded)
            .any(|names| lies_in(path, names) || stands_for_folder_of(path, names))
}

/// The files and folders, from a project's top, in which agents look for settings.
pub fn setting_names() -> impl Iterator<Item = &'static str> {
    let always_loaded = KNOWN.iter().filter_map(|preset| preset.always_loaded).flatten();
    UNLOADED_SETTINGS.iter().chain(always_loaded).copied()
}

/// Whether the file takes the place of a folder that holds one of these, as a link to any other folder could.
pub(super) fn stands_for_folder_of(file: &Path, names: &[&str]) -> bool {
    let file = PathBuf::from(file.to_string_lossy().to_lowercase());
    names.iter().filter_map(|name| name.split_once('/')).any(|(folder, _)| file.ends_with(folder))
}

/// Whether the path is or lies in one of these, at any depth. Case is ignored, as it is by some file systems.
pub(super) fn lies_in(path: &Path, names: &[&str]) -> bool {
    let path = PathBuf::from(path.to_string_lossy().to_lowercase());
    path.ancestors().any(|folder| names.iter().any(|name| folder.ends_with(name)))
}
