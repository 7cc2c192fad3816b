//! Making the paths in a project's restrictions hold in the project and in every private copy of it.

use std::path::{Component, Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;
use serde_json::Value;

use super::restrictions::{RULE_LISTS, Restrictions};
use crate::error::Result;

/// The tools whose rules hold a path pattern.
const FILE_TOOLS: [&str; 8] = ["Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Glob", "Grep", "Cd"];
/// The lists of what the sandbox keeps from being read. An entry is a path, or an object that has a `path`.
const UNREADABLE_LISTS: [&str; 2] = ["sandbox/filesystem/denyRead", "sandbox/credentials/files"];

/// Where the folder that holds the settings is found.
pub struct Folder<'a> {
    /// In the user's project, which stays readable from a private tree.
    pub in_project: &'a Path,
    /// Where the agent works. Without a private tree, this is the same path.
    pub in_tree: &'a Path,
    /// In all private trees, which may be readable too. In these paths, a `*` is any one name.
    pub in_any_tree: Vec<PathBuf>,
}

impl Folder<'_> {
    fn places_to_write(&self) -> Vec<&Path> {
        let mut places = vec![self.in_tree, self.in_project];
        places.dedup();
        places
    }

    fn places_to_read(&self) -> Vec<&Path> {
        let mut places = self.places_to_write();
        places.extend(self.in_any_tree.iter().map(PathBuf::as_path));
        places
    }
}

impl Restrictions {
    /// Makes relative paths absolute. Outside their own file, Claude Code would take them from another folder.
    pub fn anchor(&mut self, folder: &Folder, agent_cwd: &Path) {
        for list in RULE_LISTS {
            let has_exceptions = self.rules(list).any(|rule| rule.contains("(!"));
            let anchored: Vec<_> =
                self.rules(list).flat_map(|rule| anchor_rule(rule, folder, agent_cwd, has_exceptions)).collect();
            if let Some(rules) = self.at(&format!("permissions/{list}")) {
                *rules = anchored.into();
            }
        }
        for list in UNREADABLE_LISTS {
            self.anchor_paths(list, folder.in_project, &folder.places_to_read());
        }
        self.anchor_paths("sandbox/filesystem/denyWrite", folder.in_project, &folder.places_to_write());
        for list in ["allowRead", "allowWrite"] {
            self.anchor_paths(&format!("sandbox/filesystem/{list}"), folder.in_project, &[folder.in_tree]);
        }
    }

    /// What the absolute paths among these deny in `folder`, as that folder's own settings would say it.
    pub fn reaching_into(&mut self, folder: &Path) -> Self {
        let mut found = Self::default();
        for list in RULE_LISTS {
            for (tool, pattern) in self.rules(list).filter_map(parts_of) {
                // After a single slash, a rule's path starts from the folder of its settings.
                if !pattern.starts_with("//") && !pattern.starts_with('~') {
                    continue;
                }
                for rest in remainders(pattern, folder) {
                    found.add(Self::of_list(&format!("permissions/{list}"), vec![format!("{tool}(/{rest})").into()]));
                }
            }
        }
        for list in UNREADABLE_LISTS {
            let Some(Value::Array(entries)) = self.at(list) else { continue };
            for entry in entries {
                let pointer = pointer_to_path(entry);
                for rest in remainders(entry.pointer(pointer).and_then(Value::as_str).unwrap_or_default(), folder) {
                    let mut entry = entry.clone();
                    if let Some(slot) = entry.pointer_mut(pointer) {
                        *slot = format!("./{rest}").into();
                    }
                    found.add(Self::of_list(list, vec![entry]));
                }
            }
        }
        found
    }

    /// Repeats each entry that names something in `project` for each of `roots`.
    fn anchor_paths(&mut self, list: &str, project: &Path, roots: &[&Path]) {
        let Some(Value::Array(entries)) = self.at(list) else { return };
        for mut entry in std::mem::take(entries) {
            let Some(path) = entry_below(&entry, project) else {
                entries.push(entry);
                continue;
            };
            let pointer = pointer_to_path(&entry);
            for root in roots {
                if let Some(slot) = entry.pointer_mut(pointer) {
                    *slot = root.join(&path).display().to_string().into();
                }
                entries.push(entry.clone());
            }
        }
    }
}

fn pointer_to_path(entry: &Value) -> &'static str {
    if entry.is_object() { "/path" } else { "" }
}

/// The path from `folder` that an entry of the sandbox's lists names, unless it lies elsewhere.
fn entry_below(entry: &Value, folder: &Path) -> Option<String> {
    let path = entry.pointer(pointer_to_path(entry))?.as_str()?;
    if path.starts_with(['/', '~']) {
        return absolute_below(path, folder);
    }
    Some(path.trim_start_matches("./").to_owned())
}

/// What follows `folder` in a path or pattern that starts from the file system's root or the home folder.
fn absolute_below(path: &str, folder: &Path) -> Option<String> {
    from_root(path)?.strip_prefix(&format!("{}/", pattern_for(folder))).map(str::to_owned)
}

/// A path or pattern that starts from the file system's root or the home folder, in the form `//home/ann/keys`.
fn from_root(path: &str) -> Option<String> {
    match path.strip_prefix("~/") {
        Some(rest) => Some(format!("{}/{rest}", pattern_for(&crate::sys::home_dir()?))),
        None if path.starts_with('/') => Some(format!("//{}", path.trim_start_matches('/'))),
        None => None,
    }
}

/// The patterns from `folder` that match what an absolute pattern does there. Its wildcards may cover `folder` itself.
fn remainders(pattern: &str, folder: &Path) -> Vec<String> {
    fn follow(parts: &[&str], names: &[&str]) -> Vec<String> {
        match (parts, names) {
            ([], _) => vec!["**".to_owned()],
            (_, []) => vec![parts.join("/")],
            (["**", later_parts @ ..], [_, later_names @ ..]) => {
                [follow(later_parts, names), follow(parts, later_names)].concat()
            }
            ([part, later_parts @ ..], [name, later_names @ ..]) if matches_name(part, name) => {
                follow(later_parts, later_names)
            }
            _ => Vec::new(),
        }
    }
    let (Some(pattern), folder) = (from_root(pattern), pattern_for(folder)) else { return Vec::new() };
    let parts: Vec<_> = pattern.split('/').filter(|part| !part.is_empty()).collect();
    let names: Vec<_> = folder.split('/').filter(|name| !name.is_empty()).collect();
    follow(&parts, &names)
}

fn matches_name(pattern: &str, name: &str) -> bool {
    let mut builder = GitignoreBuilder::new("");
    let matcher = builder.add_line(None, &format!("/{pattern}")).and_then(|builder| builder.build());
    matcher.is_ok_and(|matcher| matcher.matched(name, true).is_ignore())
}

/// The pattern from `folder` that matches what a rule's pattern does there, unless the rule is about somewhere else.
///
/// A pattern is as in `.gitignore`. It starts from the file system's root after `//`, from the home folder
/// after `~`, from the settings' folder after `/`, and otherwise from the agent's working folder.
fn pattern_below(pattern: &str, folder: &Path) -> Option<String> {
    if pattern.starts_with('!') {
        return None;
    }
    if pattern.starts_with("//") || pattern.starts_with('~') {
        return absolute_below(pattern, folder);
    }
    if let Some(rest) = pattern.strip_prefix('/') {
        return Some(rest.to_owned());
    }
    let pattern = pattern.trim_start_matches("./");
    let matches_at_any_depth = !pattern.trim_end_matches("/**").trim_end_matches('/').contains('/');
    Some(if matches_at_any_depth { format!("**/{pattern}") } else { pattern.to_owned() })
}

/// The tool and the pattern of a rule about files.
fn parts_of(rule: &str) -> Option<(&str, &str)> {
    let (tool, pattern) = rule.strip_suffix(')')?.split_once('(')?;
    if FILE_TOOLS.contains(&tool) { Some((tool, pattern)) } else { None }
}

/// If the rule is about reading files, its pattern as in a `.gitignore` at the file system's root.
pub fn unreadable_pattern(rule: &str, agent_cwd: &Path) -> Option<String> {
    let ("Read", pattern) = parts_of(rule)? else { return None };
    let folder = if pattern.starts_with("//") || pattern.starts_with('~') { Path::new("/") } else { agent_cwd };
    let whole = format!("{}/{}", pattern_for(folder), pattern_below(pattern, folder)?);
    Some(format!("/{}", whole.trim_start_matches('/')))
}

/// The rules that deny in every copy of the folder what this one denies in the folder itself.
fn anchor_rule(rule: &str, folder: &Folder, agent_cwd: &Path, has_exceptions: bool) -> Vec<String> {
    let Some((tool, pattern)) = parts_of(rule) else { return vec![rule.to_owned()] };
    let Some(below) = pattern_below(pattern, folder.in_project) else { return vec![rule.to_owned()] };
    let mut roots = if tool == "Read" { folder.places_to_read() } else { folder.places_to_write() };
    let mut rules = Vec::new();
    if pattern.starts_with('~') {
        // The agent may have been given another home folder than ours.
        rules.push(rule.to_owned());
    }
    let is_relative = !pattern.starts_with(['/', '~']);
    if is_relative {
        // Only in its relative form does a rule keep the exceptions that follow it, so no other may cover the same files.
        rules.push(rule.to_owned());
        roots.retain(|root| *root != agent_cwd);
    }
    for root in roots {
        let root = pattern_for(root);
        let roots = if is_relative && has_exceptions { all_but(&root, &pattern_for(agent_cwd)) } else { vec![root] };
        rules.extend(roots.iter().map(|root| format!("{tool}({root}/{below})")));
    }
    rules
}

/// Patterns for all the trees that `trees` matches with its `*`, except for `own`.
fn all_but(trees: &str, own: &str) -> Vec<String> {
    // The hyphen comes last, where it does not make a range.
    const IN_NAMES: &str = "abcdefghijklmnopqrstuvwxyz0123456789-";
    let Some((before, after)) = trees.split_once('*') else { return vec![trees.to_owned()] };
    let Some(name) = own.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)) else {
        return vec![trees.to_owned()];
    };
    // Any other name is longer, stops short, or has another character somewhere.
    let mut others = vec![format!("{name}?*")];
    for (index, character) in name.char_indices() {
        let start = &name[..index];
        others.push(format!("{start}[{}]*", IN_NAMES.replace(character, "")));
        if start.ends_with(|last: char| last.is_ascii_digit()) {
            others.push(start.to_owned());
        }
    }
    others.iter().map(|other| format!("{before}{other}{after}")).collect()
}

/// What the project's settings lack, for all that they or the user's keep from being read to be so in the project's copies too.
/// `copies` is a pattern for those, from the project.
pub fn rules_missing_for_copies(project: &Path, copies: &str) -> Result<Vec<String>> {
    let mut restrictions = Restrictions::read(project)?;
    restrictions.add(Restrictions::of_user(None).unwrap_or_default().reaching_into(project));
    let patterns = RULE_LISTS.iter().flat_map(|list| restrictions.rules(list)).filter_map(parts_of);
    let unreadable = patterns.filter(|(tool, _)| *tool == "Read");
    let denied: Vec<_> = unreadable.filter_map(|(_, pattern)| pattern_below(pattern, project)).collect();
    let mut missing: Vec<_> = uncovered(&denied, copies).iter().map(|path| format!("Read(/{path})")).collect();

    for list in UNREADABLE_LISTS {
        let Some(Value::Array(entries)) = restrictions.at(list) else { continue };
        let denied: Vec<_> = entries.iter().filter_map(|entry| entry_below(entry, project)).collect();
        let list = list.replace('/', ".");
        missing.extend(uncovered(&denied, copies).iter().map(|path| format!("./{path} in {list}")));
    }
    Ok(missing)
}

/// The patterns that would deny in `copies` what `denied` does in the project, and that are not among those.
fn uncovered(denied: &[String], copies: &str) -> Vec<String> {
    let state_folder = copies.split('/').next().unwrap_or(copies);
    let mut missing = Vec::new();
    for pattern in denied {
        let in_copies = format!("{copies}/{pattern}");
        let reaches_copies = pattern == "**" || pattern.starts_with("**/") || pattern.starts_with(state_folder);
        if !reaches_copies && !pattern.starts_with("..") && !denied.contains(&in_copies) {
            missing.push(in_copies);
        }
    }
    missing
}

/// An absolute pattern for a folder, such as `//home/ann`. Claude Code writes `C:\` as `//c`.
pub fn pattern_for(folder: &Path) -> String {
    let mut pattern = String::from("/");
    for component in folder.components() {
        let name = component.as_os_str().to_string_lossy();
        match component {
            Component::RootDir => {}
            Component::Prefix(_) => pattern.push_str(&format!("/{}", name.trim_end_matches(':').to_lowercase())),
            _ if name == "*" => pattern.push_str("/*"),
            // `?` matches a special character whichever way this version would have it escaped.
            _ => pattern.push_str(&format!("/{}", name.replace(['*', '[', ']', '(', ')', '\\'], "?"))),
        }
    }
    pattern
}
