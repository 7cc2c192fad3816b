//! The restrictions in a project's Claude Code settings.
//!
//! Claude Code is told not to load those files, because their hooks would run unprompted. That alone would drop
//! their deny rules too, so what restricts the agent is picked out here and passed as `--settings`.

use std::collections::HashSet;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Doing, Error, Result};
use crate::plan::json::compact;
use crate::sys;

/// Lists are joined, and otherwise the second file overrules the first, as in Claude Code.
const FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const LARGEST_FILE: u64 = 16 << 20;
const RULE_LISTS: [&str; 2] = ["deny", "ask"];
/// The tools whose rules hold a path pattern.
const FILE_TOOLS: [&str; 8] = ["Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep", "Cd"];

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

/// Where the folder that holds the settings is found.
pub struct Folder<'a> {
    /// In the user's project, which stays readable from a private tree.
    pub in_project: &'a Path,
    /// Where the agent works. Without a private tree, this is the same path.
    pub in_tree: &'a Path,
}

impl Restrictions {
    /// A file that cannot be read is an error, because the agent would otherwise run without its rules.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut settings = settings_of(folder)?;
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
        Ok(Self(kept))
    }

    /// Adds the deny and ask rules of later settings. A worker may have written those, so nothing else is taken.
    pub fn tighten(&mut self, later: &Self) {
        for list in RULE_LISTS {
            // A rule such as `Read(!.env)` makes an exception to the rules before it.
            let rules: Vec<_> = later.rules(list).filter(|rule| !rule.contains("(!")).collect();
            if !rules.is_empty() {
                self.add(Self::of_rules(list, rules.into()));
            }
        }
    }

    /// Makes relative paths absolute. Outside their own file, Claude Code would take them from another folder.
    pub fn anchor(&mut self, folder: &Folder, agent_cwd: &Path) {
        let mut roots = vec![folder.in_tree, folder.in_project];
        roots.dedup();
        for list in RULE_LISTS {
            let anchored: Vec<_> = self.rules(list).flat_map(|rule| anchor_rule(rule, &roots, agent_cwd)).collect();
            if let Some(rules) = self.at(&format!("permissions/{list}")) {
                *rules = anchored.into();
            }
        }
        for list in ["denyRead", "denyWrite"] {
            self.anchor_paths(&format!("sandbox/filesystem/{list}"), &roots);
        }
        self.anchor_paths("sandbox/credentials/files", &roots);
        for list in ["allowRead", "allowWrite"] {
            self.anchor_paths(&format!("sandbox/filesystem/{list}"), &[folder.in_tree]);
        }
    }

    /// An entry of the list is a path, or an object that has a `path`.
    fn anchor_paths(&mut self, list: &str, roots: &[&Path]) {
        let Some(Value::Array(entries)) = self.at(list) else { return };
        for mut entry in std::mem::take(entries) {
            let pointer = if entry.is_object() { "/path" } else { "" };
            let path = entry.pointer(pointer).and_then(Value::as_str).unwrap_or("/").to_owned();
            if path.starts_with(['/', '~']) {
                entries.push(entry);
                continue;
            }
            for root in roots {
                if let Some(slot) = entry.pointer_mut(pointer) {
                    *slot = root.join(path.trim_start_matches("./")).display().to_string().into();
                }
                entries.push(entry.clone());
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

    fn of_rules(list: &str, rules: Value) -> Self {
        Self(Map::from_iter([("permissions".to_owned(), json!({ list: rules }))]))
    }

    fn rules(&self, list: &str) -> impl Iterator<Item = &str> {
        let rules = self.0.get("permissions").and_then(|permissions| permissions[list].as_array());
        rules.into_iter().flatten().filter_map(Value::as_str)
    }

    /// The value at a path of keys, such as `permissions/deny`.
    fn at(&mut self, keys: &str) -> Option<&mut Value> {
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

/// The rules that deny under every root what this one denies in its own folder.
///
/// A pattern is as in `.gitignore`. It starts from the file system's root after `//`, from the home folder
/// after `~`, from the settings' folder after `/`, and otherwise from the agent's working folder.
fn anchor_rule(rule: &str, roots: &[&Path], agent_cwd: &Path) -> Vec<String> {
    let parts = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
    let Some((tool, pattern)) = parts else { return vec![rule.to_owned()] };
    if !FILE_TOOLS.contains(&tool) || pattern.starts_with("//") || pattern.starts_with(['~', '!']) {
        return vec![rule.to_owned()];
    }
    let under = |root: &Path, pattern: &str| format!("{tool}({}/{pattern})", pattern_for(root));
    if let Some(pattern) = pattern.strip_prefix('/') {
        return roots.iter().map(|root| under(root, pattern)).collect();
    }
    let pattern = pattern.trim_start_matches("./");
    let pattern = if is_bare_name(pattern) { format!("**/{pattern}") } else { pattern.to_owned() };
    let mut rules = vec![rule.to_owned()];
    rules.extend(roots.iter().filter(|root| **root != agent_cwd).map(|root| under(root, &pattern)));
    rules
}

/// Such a pattern matches at any depth.
fn is_bare_name(pattern: &str) -> bool {
    !pattern.trim_end_matches("/**").trim_end_matches('/').contains('/')
}

/// The rules that the project lacks, for what it denies reading to be denied in a copy of it at `copies/NAME` too.
pub fn rules_missing_for_copies(project: &Path, copies: &str) -> Result<Vec<String>> {
    let restrictions = Restrictions::read(project)?;
    let rules: Vec<_> = RULE_LISTS.iter().flat_map(|list| restrictions.rules(list)).collect();
    let absolute_prefix = format!("{}/", pattern_for(project));
    let mut missing = Vec::new();
    for &rule in &rules {
        let Some(pattern) = rule.strip_prefix("Read(").and_then(|rest| rest.strip_suffix(')')) else { continue };
        let in_project = if let Some(rest) = pattern.strip_prefix(&absolute_prefix) {
            rest
        } else if pattern.starts_with("//") || pattern.starts_with(['~', '!']) {
            continue;
        } else if let Some(rest) = pattern.strip_prefix('/') {
            rest
        } else if is_bare_name(pattern.trim_start_matches("./")) {
            continue;
        } else {
            pattern.trim_start_matches("./")
        };
        let for_copies = format!("Read(/{copies}/*/{in_project})");
        let covers_copies = in_project.starts_with("**/") || in_project.starts_with(copies);
        if !covers_copies && !rules.contains(&for_copies.as_str()) {
            missing.push(for_copies);
        }
    }
    Ok(missing)
}

/// An absolute pattern for a folder, such as `//home/ann`. Claude Code writes `C:\` as `//c`.
fn pattern_for(folder: &Path) -> String {
    let mut pattern = String::from("/");
    for component in folder.components() {
        let name = component.as_os_str().to_string_lossy();
        match component {
            Component::RootDir => {}
            Component::Prefix(_) => pattern.push_str(&format!("/{}", name.trim_end_matches(':').to_lowercase())),
            // `?` matches a special character whichever way this version would have it escaped.
            _ => pattern.push_str(&format!("/{}", name.replace(['*', '[', ']', '(', ')', '\\'], "?"))),
        }
    }
    pattern
}
