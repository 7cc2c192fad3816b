//! What `allowedTools` means for an agent that speaks the Agent Client Protocol.

use std::str::FromStr;

/// The protocol's kinds of tool, less `think`, which needs no rule.
const KINDS: [&str; 9] = ["read", "search", "edit", "delete", "move", "execute", "fetch", "switch_mode", "other"];

#[derive(Clone)]
pub enum ToolRule {
    /// Allows every call of this kind.
    Kind(String),
    /// Allows this command line, alone or with further arguments.
    Command(String),
}

impl FromStr for ToolRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if KINDS.contains(&text) {
            return Ok(Self::Kind(text.to_owned()));
        }
        match text.strip_prefix("execute(").and_then(|rest| rest.strip_suffix(')')).map(str::trim) {
            Some(command) if !command.is_empty() => Ok(Self::Command(command.to_owned())),
            Some(_) | None => Err(format!("\"{text}\" is neither execute(COMMAND) nor one of {}", KINDS.join(", "))),
        }
    }
}
