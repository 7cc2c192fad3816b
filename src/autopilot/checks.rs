//! An operator's command as a plan's check.

use std::path::Path;

use serde_json::{Value, json};

use crate::plan::RelPath;

pub(super) fn generated_check(id: &str, words: &[String]) -> Value {
    json!({ "id": id, "command": words[0], "args": words[1..], "timeoutMs": 600_000, "passEnv": ["HOME"] })
}

pub(super) fn file_arguments(project: &Path, words: &[String]) -> Vec<RelPath> {
    words[1..].iter().filter_map(|word| word.parse().ok()).filter(|path| project.join(path).is_file()).collect()
}
