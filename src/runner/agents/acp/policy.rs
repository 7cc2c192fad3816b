//! How requests for permission are answered. `docs/agents.md` states the same policy for users.

use std::path::{Component, Path, PathBuf};

use agent_client_protocol_schema::v1::{ToolCallContent, ToolCallUpdateFields, ToolKind};
use serde_json::Value;

use super::steering::{is_setting, lies_in};
use crate::plan::{STATE_FOLDER, ToolRule};

/// With one of these, the rest of a command line could start another command or write a file.
const SHELL_SYNTAX: &str = ";&|<>`$(){}\\\n\r";
const SHELLS: [&str; 3] = ["sh", "bash", "zsh"];

/// What a tool call would do, as far as the agent has said.
#[derive(Default)]
pub struct Action {
    kind: ToolKind,
    title: String,
    command: Option<String>,
    paths: Vec<PathBuf>,
}

impl Action {
    /// Agents describe a call in several messages, each of which may leave out what an earlier one said.
    pub fn update(&mut self, fields: ToolCallUpdateFields) {
        self.kind = fields.kind.unwrap_or(self.kind);
        if let Some(title) = fields.title {
            self.title = title;
        }
        if let Some(input) = &fields.raw_input
            && let Some(command) = command_in(&input["command"])
        {
            self.command = Some(command);
        }
        let mut paths = Vec::from_iter(fields.locations.into_iter().flatten().map(|location| location.path));
        for content in fields.content.into_iter().flatten() {
            if let ToolCallContent::Diff(diff) = content {
                paths.push(diff.path);
            }
        }
        if !paths.is_empty() {
            self.paths = paths;
        }
    }

    /// Only for an agent that is known never to take a title from the model, which could make one up.
    pub fn take_title_as_command(&mut self) {
        if self.kind == ToolKind::Execute {
            self.command = Some(self.title.clone());
        }
    }

    /// Its kind and its object, spelt as in `allowedTools`.
    pub fn describe(&self, folder: &Path) -> String {
        let object = match (&self.command, self.paths.first()) {
            (Some(command), _) => command.clone(),
            (None, Some(path)) => path.strip_prefix(folder).unwrap_or(path).display().to_string(),
            (None, None) => self.title.clone(),
        };
        format!("{}({object})", self.kind_name())
    }

    fn kind_name(&self) -> String {
        serde_json::json!(self.kind).as_str().unwrap_or_default().to_owned()
    }
}

/// A command is given as a line, or as words that may be a shell and its script.
fn command_in(value: &Value) -> Option<String> {
    if let Some(line) = value.as_str() {
        return Some(line.to_owned());
    }
    let words: Vec<_> = value.as_array()?.iter().map(Value::as_str).collect::<Option<_>>()?;
    if let [shell, "-c" | "-lc", script] = words[..] {
        let name = shell.strip_prefix("/usr").unwrap_or(shell);
        if SHELLS.contains(&name.strip_prefix("/bin/").unwrap_or(name)) {
            return Some(script.to_owned());
        }
    }
    shlex::try_join(words).ok()
}

pub struct Policy {
    /// Whether the system keeps the agent from writing outside its private tree.
    pub confined: bool,
    /// Where the agent works, with no links in the path.
    pub folder: PathBuf,
    pub rules: Vec<ToolRule>,
}

impl Policy {
    pub fn allows(&self, action: &Action) -> bool {
        if self.rules.iter().any(|rule| is_covered(action, rule)) {
            return true;
        }
        match action.kind {
            ToolKind::Think => true,
            // Agents read freely, and ask only about what they have been told to guard, such as `.env`.
            ToolKind::Read | ToolKind::Search => false,
            // In another mode the agent might stop asking.
            ToolKind::SwitchMode => false,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move => self.confined || self.stays_in_folder(action),
            // Commands, fetches and whatever else the protocol gains have no bounds but the confinement.
            _ => self.confined,
        }
    }

    fn stays_in_folder(&self, action: &Action) -> bool {
        !action.paths.is_empty() && action.paths.iter().all(|path| self.is_editable(path))
    }

    fn is_editable(&self, path: &Path) -> bool {
        let Some(path) = resolve(&self.folder.join(path)) else { return false };
        let Ok(inside) = path.strip_prefix(&self.folder) else { return false };
        // An edit there could make git or an agent run a command without asking.
        !lies_in(inside, &[".git", STATE_FOLDER]) && !is_setting(inside)
    }
}

fn is_covered(action: &Action, rule: &ToolRule) -> bool {
    match rule {
        ToolRule::Kind(kind) => *kind == action.kind_name(),
        ToolRule::Command(allowed) => {
            let rest = action.command.as_deref().and_then(|command| command.trim().strip_prefix(allowed.as_str()));
            let Some(rest) = rest else { return false };
            let rest = rest.strip_suffix(" 2>&1").unwrap_or(rest);
            let only_adds_arguments = rest.starts_with(' ') && !rest.contains(|letter| SHELL_SYNTAX.contains(letter));
            action.kind == ToolKind::Execute && (rest.is_empty() || only_adds_arguments)
        }
    }
}

/// Where a write to the path would land, though its end may not exist yet. `None` if that cannot be told.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|above| above.symlink_metadata().is_ok())?;
    let missing = path.strip_prefix(existing).ok()?;
    if missing.components().any(|step| step == Component::ParentDir) {
        return None;
    }
    Some(dunce::canonicalize(existing).ok()?.join(missing))
}
