//! The restrictions in a project's Claude Code settings.
//!
//! Claude Code is told not to load those files, because their hooks would run unprompted. That alone would drop
//! their deny rules too, so what restricts the agent is picked out here and passed as `--settings`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Doing, Error, Result};
use crate::plan::Execution;
use crate::plan::json::compact;
use crate::sys;

/// Lists are joined, and otherwise the second file overrules the first, as in Claude Code.
const FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const LARGEST_FILE: u64 = 16 << 20;
pub(super) const RULE_LISTS: [&str; 2] = ["deny", "ask"];

/// Claude Code keeps gaining restrictions, and names them so. They are carried over when they are switched on.
const RESTRICTING_PREFIXES: [&str; 4] = ["block", "deny", "denied", "disable"];
/// This would switch off the hooks with which the user guards every project.
const NO_RESTRICTION: &str = "disableAllHooks";
const OTHER_RESTRICTIONS: [&str; 5] =
    ["ask", "availableModels", "claudeMdExcludes", "forceLoginMethod", "forceLoginOrgUUID"];
/// The rest of `sandbox` is carried over whole, since its exceptions say what the restriction is.
const SANDBOX_PROGRAMS: [&str; 3] = ["ripgrep", "bwrapPath", "socatPath"];

/// What the settings of one folder restrict, in the form of a settings file.
#[derive(Default, Serialize, Deserialize)]
pub struct Restrictions(Map<String, Value>);

impl Restrictions {
    /// A file that cannot be read is an error, because the agent would otherwise run without its rules.
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(Self::among(settings_of(folder)?))
    }

    /// Those in the user's own settings, which Claude Code loads by itself.
    pub fn of_user(execution: Option<&Execution>) -> Result<Self> {
        let variable = |name: &str| match execution.and_then(|execution| execution.env.get(name)) {
            Some(value) => Some(PathBuf::from(value)),
            None => std::env::var_os(name).map(PathBuf::from),
        };
        let in_home = || Some(variable("HOME").or_else(sys::home_dir)?.join(".claude"));
        let Some(folder) = variable("CLAUDE_CONFIG_DIR").or_else(in_home) else { return Ok(Self::default()) };
        Ok(Self::among(read_settings(&folder.join("settings.json"))?))
    }

    fn among(mut settings: Map<String, Value>) -> Self {
        let mut kept = only_restrictions(&settings);
        if let Some(Value::Object(permissions)) = settings.get("permissions") {
            insert_unless_empty(&mut kept, "permissions", only_restrictions(permissions));
        }
        if let Some(Value::Object(mut sandbox)) = settings.remove("sandbox") {
            sandbox.retain(|key, _| !SANDBOX_PROGRAMS.contains(&key.as_str()));
            // A project that switches the sandbox off must not overrule a user who has it on.
            sandbox.retain(|key, value| key != "enabled" || *value == true);
            insert_unless_empty(&mut kept, "sandbox", sandbox);
        }
        Self(kept)
    }

    /// Adds the deny and ask rules of later settings. A worker may have written those, so nothing else is taken.
    pub fn tighten(&mut self, later: &Self) {
        for list in RULE_LISTS {
            // A rule such as `Read(!.env)` makes an exception to the rules before it.
            let rules: Vec<_> = later.rules(list).filter(|rule| !rule.contains("(!")).map(Value::from).collect();
            if !rules.is_empty() {
                self.add(Self::of_list(&format!("permissions/{list}"), rules));
            }
        }
    }

    pub fn add(&mut self, other: Self) {
        merge(&mut self.0, other.0);
    }

    /// The arguments that bind Claude Code by these restrictions.
    pub fn arguments(&self) -> Vec<String> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let mut args = vec!["--settings".to_owned(), compact(self)];
        // One value of the wrong type makes Claude Code drop all these settings without a word, so the rules are
        // given again. With nobody there to ask, an ask rule denies too. After `=`, no rule can pass for an option.
        for list in RULE_LISTS {
            args.extend(self.rules(list).map(|rule| format!("--disallowedTools={rule}")));
        }
        args
    }

    /// These entries as the list at a path of keys, such as `sandbox/filesystem/denyRead`.
    pub(super) fn of_list(keys: &str, entries: Vec<Value>) -> Self {
        let nested = keys.rsplit('/').fold(Value::from(entries), |inner, key| json!({ key: inner }));
        Self(nested.as_object().cloned().unwrap_or_default())
    }

    pub(super) fn rules(&self, list: &str) -> impl Iterator<Item = &str> {
        let rules = self.0.get("permissions").and_then(|permissions| permissions[list].as_array());
        rules.into_iter().flatten().filter_map(Value::as_str)
    }

    /// The value at a path of keys, such as `permissions/deny`.
    pub(super) fn at(&mut self, keys: &str) -> Option<&mut Value> {
        let (first, rest) = keys.split_once('/')?;
        self.0.get_mut(first)?.pointer_mut(&format!("/{rest}"))
    }
}

/// All the settings of one folder.
pub fn settings_of(folder: &Path) -> Result<Map<String, Value>> {
    let mut settings = Map::new();
    for name in FILES {
        merge(&mut settings, read_settings(&folder.join(name))?);
    }
    Ok(settings)
}

fn read_settings(file: &Path) -> Result<Map<String, Value>> {
    let bytes = sys::if_present(sys::read_regular(file, true, LARGEST_FILE)).doing("read", file)?;
    let text = sys::text_of(&bytes.unwrap_or_default()).doing("read", file)?;
    if text.trim().is_empty() {
        return Ok(Map::new());
    }
    serde_json::from_str(&text).map_err(|error| {
        Error::input(format!("{} is not a JSON object: {error}.", file.display()))
            .hint("Correct it. Claude Code would otherwise run without its restrictions.")
    })
}

fn only_restrictions(settings: &Map<String, Value>) -> Map<String, Value> {
    let mut kept = Map::new();
    for (key, value) in settings {
        let has_prefix = RESTRICTING_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
        let restricts = (has_prefix && key != NO_RESTRICTION) || OTHER_RESTRICTIONS.contains(&key.as_str());
        if restricts && !matches!(value, Value::Null | Value::Bool(false)) {
            kept.insert(key.clone(), value.clone());
        }
    }
    kept
}

fn insert_unless_empty(settings: &mut Map<String, Value>, key: &str, section: Map<String, Value>) {
    if !section.is_empty() {
        settings.insert(key.to_owned(), section.into());
    }
}

fn merge(settings: &mut Map<String, Value>, later: Map<String, Value>) {
    for (key, value) in later {
        match (settings.entry(key).or_insert(Value::Null), value) {
            (Value::Object(section), Value::Object(later)) => merge(section, later),
            (Value::Array(list), Value::Array(later)) => {
                let known: HashSet<_> = list.iter().cloned().collect();
                list.extend(later.into_iter().filter(|item| !known.contains(item)));
            }
            (slot, value) => *slot = value,
        }
    }
}
