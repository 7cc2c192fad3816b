//! The programs that a plan names: checks and workers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::is_default;
use super::{CheckId, Digest, LockName, RelPath};

/// The command that means this very binary. Its pin is fixed, so an upgrade stales nothing.
pub const BUILT_IN: &str = "@nexus";

/// The subcommand that holds the built-in checks.
pub const VALIDATE: &str = "validate";

pub type Variables = BTreeMap<String, String>;

/// A command that judges a task's work. `source.rs` describes the fields that a plan file gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub id: CheckId,
    pub command: String,
    /// The digest of the executable when the plan was pinned.
    pub command_hash: Digest,
    pub args: Vec<String>,
    pub cwd: RelPath,
    pub timeout_ms: u32,
    pub resources: Vec<RelPath>,
    /// Workers see neither its command, its resources nor its output.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Variables,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_env: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherit_env: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock: Option<LockName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub report: Option<RelPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Adapter {
    Command,
    CodexExec,
    ClaudeCode,
    Acp,
    // The rest are `Acp` with what nexus knows of one agent.
    Gemini,
    Opencode,
    Qwen,
    Copilot,
}

impl Adapter {
    /// Those that `--agent` takes, by the names of their programs. `do` looks for them in this order.
    pub const AGENTS: [Self; 6] =
        [Self::ClaudeCode, Self::CodexExec, Self::Gemini, Self::Opencode, Self::Qwen, Self::Copilot];

    pub fn agent_names() -> impl Iterator<Item = &'static str> {
        Self::AGENTS.into_iter().filter_map(Self::default_command)
    }

    /// Whether it speaks the Agent Client Protocol.
    pub fn speaks_acp(self) -> bool {
        matches!(self, Self::Acp | Self::Gemini | Self::Opencode | Self::Qwen | Self::Copilot)
    }

    /// The entry of `allowedTools` that lets it run a command line, if it needs leave to.
    pub fn rule_to_allow(self, command_line: &str) -> Option<String> {
        let line = command_line.replace(char::is_control, " ");
        match self {
            Self::Command | Self::CodexExec => None,
            Self::ClaudeCode => Some(format!("Bash({line}:*)")),
            Self::Acp | Self::Gemini | Self::Opencode | Self::Qwen | Self::Copilot => Some(format!("execute({line})")),
        }
    }

    /// The program that it starts unless the plan names one.
    pub fn default_command(self) -> Option<&'static str> {
        match self {
            Self::Command | Self::Acp => None,
            Self::CodexExec => Some("codex"),
            Self::ClaudeCode => Some("claude"),
            Self::Gemini => Some("gemini"),
            Self::Opencode => Some("opencode"),
            Self::Qwen => Some("qwen"),
            Self::Copilot => Some("copilot"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    ReadOnly,
    WorkspaceWrite,
}

/// How a process task's worker is started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    pub adapter: Adapter,
    pub command: String,
    /// The digest of the executable when the plan was pinned.
    pub command_hash: Digest,
    #[serde(default)]
    pub args: Vec<String>,
    pub cwd: RelPath,
    pub input: Option<RelPath>,
    pub instructions: Vec<RelPath>,
    pub resources: Vec<RelPath>,
    #[serde(default)]
    pub blocked_exit_codes: Vec<i32>,
    pub output_limit_bytes: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub idle_ms: Option<u32>,
    /// Whether the plan set `outputLimitBytes`. The default only bounds the capture.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop_at_output_limit: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Variables,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pass_env: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherit_env: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sandbox: Option<Sandbox>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_tools: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_turns: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_budget_usd: Option<f64>,
    /// Codex's own settings, as in its `config.toml`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config: BTreeMap<String, Value>,
}

/// Whoever serves an agent its model. Executions that have the same one are turned away together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Provider(Digest);

/// What checks and workers have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Invocation<'a> {
    pub command: &'a str,
    pub args: &'a [String],
    pub cwd: &'a RelPath,
    pub env: &'a Variables,
    pub pass_env: &'a [String],
    pub inherit_env: bool,
}

impl Invocation<'_> {
    /// Whether this is one of the checks that nexus itself provides.
    pub fn is_built_in_check(&self) -> bool {
        self.command == BUILT_IN && self.args.first().is_some_and(|first| first == VALIDATE)
    }

    /// The command as a person would type it at a shell.
    pub fn command_line(&self) -> String {
        let command = if self.command == BUILT_IN { "nexus" } else { self.command };
        let words = std::iter::once(command).chain(self.args.iter().map(String::as_str));
        shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
    }
}

impl Check {
    pub fn invocation(&self) -> Invocation<'_> {
        let Self { command, args, cwd, env, pass_env, .. } = self;
        Invocation { command, args, cwd, env, pass_env, inherit_env: self.inherit_env }
    }
}

impl Execution {
    pub fn invocation(&self) -> Invocation<'_> {
        let Self { command, args, cwd, env, pass_env, .. } = self;
        Invocation { command, args, cwd, env, pass_env, inherit_env: self.inherit_env }
    }

    pub fn provider(&self) -> Provider {
        // Where the adapter is for one agent, another command is only another copy of it.
        let agent = self.adapter.default_command().unwrap_or(&self.command);
        Provider(Digest::of_json(&(agent, &self.args, &self.model, &self.env, &self.config)))
    }

    /// Its command, and the model that it asks for.
    pub fn name(&self) -> String {
        match &self.model {
            Some(model) => format!("{} ({model})", self.command),
            None => self.command.clone(),
        }
    }

    /// How long it may print nothing. An agent is silent during a long command, and Claude Code allows one ten minutes.
    pub fn longest_silence_ms(&self) -> Option<u32> {
        const FOR_AGENTS: u32 = 1_200_000;
        if self.adapter == Adapter::Command { self.idle_ms } else { self.idle_ms.or(Some(FOR_AGENTS)) }
    }

    /// Its working folder in the project or in a copy of it, with no `.` at the end.
    pub fn cwd_in(&self, project: &Path) -> PathBuf {
        project.join(&self.cwd).components().collect()
    }

    /// The same execution, whose agent may also run these checks.
    pub fn allowed_to_run<'a>(&self, checks: impl Iterator<Item = &'a Check>) -> Self {
        let mut execution = self.clone();
        for rule in checks.filter_map(|check| self.adapter.rule_to_allow(&check.invocation().command_line())) {
            if !execution.allowed_tools.contains(&rule) {
                execution.allowed_tools.push(rule);
            }
        }
        execution
    }

    /// Its input and instructions say how to do the work, which is not what a reviewer is asked for.
    pub fn as_reviewer(&self) -> Self {
        Self { input: None, instructions: Vec::new(), ..self.clone() }
    }

    /// `config` with its tables spelt as dotted keys, so that setting one key leaves the rest of its table alone.
    pub fn flat_config(&self) -> BTreeMap<String, &Value> {
        let mut flat = BTreeMap::new();
        let mut unvisited: Vec<_> = self.config.iter().map(|(key, value)| (key.clone(), value)).collect();
        while let Some((key, value)) = unvisited.pop() {
            match value {
                // A name with a dot in it cannot be part of a dotted key.
                Value::Object(table) if !table.is_empty() && !table.keys().any(|name| name.contains('.')) => {
                    unvisited.extend(table.iter().map(|(name, value)| (format!("{key}.{name}"), value)));
                }
                _ => _ = flat.insert(key, value),
            }
        }
        flat
    }

    /// The files sent on standard input, in order.
    pub fn packet(&self) -> impl Iterator<Item = &RelPath> {
        self.instructions.iter().chain(&self.input)
    }
}

/// Whether a variable or a setting is likely to hold a secret. One that is may not be stored, and is masked in output.
///
/// The name raises the suspicion. It is dropped only where the name or the value shows an ordinary setting.
pub fn looks_secret(name: &str, value: &str) -> bool {
    const SIGNS: [&str; 5] = ["secret", "token", "password", "credential", "apikey"];
    /// A name that ends so says where or how a secret is kept.
    const ABOUT_A_SECRET: [&str; 6] = ["_file", "_dir", "_helper", "_store", "_backend", "_type"];
    const SWITCHES: [&str; 7] = ["", "true", "false", "yes", "no", "on", "off"];
    /// With one of these in the name, a number is an amount and not a PIN.
    const AMOUNTS: [&str; 10] =
        ["tokens", "max", "limit", "length", "count", "budget", "ttl", "timeout", "expir", "lifetime"];
    /// A number this short keeps nothing secret, and masking it would shred the output.
    const SHORT_NUMBER: usize = 3;

    let name = name.to_ascii_lowercase().replace('-', "_").replace("tokeniz", "").replace("tokenis", "");
    let is_suspect = name.ends_with("_key") || name == "authorization" || SIGNS.iter().any(|sign| name.contains(sign));
    if !is_suspect || ABOUT_A_SECRET.iter().any(|ending| name.ends_with(ending)) {
        return false;
    }
    let value = value.trim().to_ascii_lowercase();
    if SWITCHES.contains(&value.as_str()) {
        return false;
    }
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_amount = AMOUNTS.iter().any(|word| name.replace("account", "").contains(word));
    !(is_number && (is_amount || value.len() <= SHORT_NUMBER))
}
