//! Reading a task's checks and its worker, and the plan's setup.

use std::collections::BTreeSet;

use super::codex_config::require_valid_setting;
use super::{Reader, lacks_items};
use crate::plan::json::{Field, List, Object};
use crate::plan::problems::{Location, UnknownKeys};
use crate::plan::source::{CheckSource, ExecutionSource, SetupSource};
use crate::plan::{Adapter, Check, Digest, Execution, Invocation, MAX_CHECKS, RelPath, Sandbox, looks_secret};
use crate::plan::{SETUP_ID, Setup, ToolRule};

pub(super) const DEFAULT_TIMEOUT_MS: u32 = 30_000;
const MAX_FALLBACKS: usize = 9;
const DEFAULT_SETUP_TIMEOUT_MS: u32 = 600_000;
const DEFAULT_OUTPUT_LIMIT_BYTES: u32 = 256 << 10;

impl Reader<'_> {
    pub(super) fn checks(&mut self, at: Location, sources: List<Object<CheckSource>>) -> Vec<Check> {
        let mut checks: Vec<Check> = Vec::new();
        let Some(sources) = self.problems.required(at, sources) else { return checks };
        if !(1..=MAX_CHECKS).contains(&sources.len()) {
            self.problems.add(at, format_args!("must list 1 to {MAX_CHECKS} checks"));
            return checks;
        }
        for (index, source) in sources.into_iter().enumerate() {
            let at = at.item(index);
            let Some(source) = self.problems.required(at, source) else { continue };
            let Some(check) = self.check(at, source) else { continue };
            if checks.iter().any(|earlier| earlier.id == check.id) {
                self.problems.add(at.key("id"), "is used by another check of this task too");
            }
            if !check.hidden && checks.iter().any(|earlier| earlier.hidden) {
                self.problems.add(at, "must come before the hidden checks, or its output could show their files");
            }
            checks.push(check);
        }
        checks
    }

    fn check(&mut self, at: Location, object: Object<CheckSource>) -> Option<Check> {
        let problems = &mut self.problems;
        let source = problems.fields(at, object, UnknownKeys::Note);
        let id = problems.required(at.key("id"), source.id);
        let command = problems.required(at.key("command"), source.command);
        let check = Check {
            hidden: problems.optional(at.key("hidden"), source.hidden).unwrap_or(false),
            command_hash: Digest::default(),
            args: problems.list(at.key("args"), source.args),
            cwd: problems.optional(at.key("cwd"), source.cwd).unwrap_or_else(RelPath::root),
            timeout_ms: problems.optional(at.key("timeoutMs"), source.timeout_ms).map_or(DEFAULT_TIMEOUT_MS, u32::from),
            resources: problems.set(at.key("resources"), source.resources),
            env: problems.optional(at.key("env"), source.env).unwrap_or_default(),
            pass_env: problems.set(at.key("passEnv"), source.pass_env),
            inherit_env: problems.optional(at.key("inheritEnv"), source.inherit_env).unwrap_or(false),
            lock: problems.optional(at.key("lock"), source.lock),
            report: problems.optional(at.key("report"), source.report),
            // These two may return early, so they come after every other field has been examined.
            id: id?,
            command: command?,
        };
        self.validate_invocation(at, check.invocation());
        Some(check)
    }

    pub(super) fn setup(&mut self, at: Location, object: Object<SetupSource>) -> Option<Setup> {
        let problems = &mut self.problems;
        let source = problems.fields(at, object, UnknownKeys::Refuse);
        if lacks_items(&source.when) {
            problems.add(at.key("when"), "must list the manifests and lock files whose change calls for the command");
        }
        let when = problems.set(at.key("when"), source.when);
        let timeout_ms = problems.optional(at.key("timeoutMs"), source.timeout_ms);
        let program = Check {
            id: SETUP_ID.parse().expect("it is a valid id"),
            hidden: false,
            command_hash: Digest::default(),
            args: problems.list(at.key("args"), source.args),
            cwd: problems.optional(at.key("cwd"), source.cwd).unwrap_or_else(RelPath::root),
            timeout_ms: timeout_ms.map_or(DEFAULT_SETUP_TIMEOUT_MS, u32::from),
            resources: problems.set(at.key("resources"), source.resources),
            env: problems.optional(at.key("env"), source.env).unwrap_or_default(),
            pass_env: problems.set(at.key("passEnv"), source.pass_env),
            inherit_env: problems.optional(at.key("inheritEnv"), source.inherit_env).unwrap_or(false),
            lock: None,
            report: None,
            // This may return early, so it comes after every other field has been examined.
            command: problems.required(at.key("command"), source.command)?,
        };
        self.validate_invocation(at, program.invocation());
        Some(Setup { program, when })
    }

    pub(super) fn execution(&mut self, at: Location, object: Object<ExecutionSource>) -> Option<Execution> {
        let problems = &mut self.problems;
        let source = problems.fields(at, object, UnknownKeys::Refuse);
        let adapter = problems.required(at.key("adapter"), source.adapter)?;
        let command = match (source.command, adapter.default_command()) {
            (Field::Absent, Some(default)) => Some(default.to_owned()),
            (command, _) => problems.required(at.key("command"), command),
        };
        let input = problems.optional(at.key("input"), source.input);
        let instructions = problems.set(at.key("instructions"), source.instructions);
        let mut resources = BTreeSet::from_iter(problems.list(at.key("resources"), source.resources));
        resources.extend(instructions.iter().chain(&input).cloned());
        let output_limit = problems.optional(at.key("outputLimitBytes"), source.output_limit_bytes);
        let blocked_exit_codes = problems.list(at.key("blockedExitCodes"), source.blocked_exit_codes);

        let mut execution = Execution {
            adapter,
            command_hash: Digest::default(),
            sandbox: problems.optional(at.key("sandbox"), source.sandbox),
            args: problems.list(at.key("args"), source.args),
            cwd: problems.optional(at.key("cwd"), source.cwd).unwrap_or_else(RelPath::root),
            input,
            instructions,
            resources: resources.into_iter().collect(),
            blocked_exit_codes: blocked_exit_codes.into_iter().map(|code| u32::from(code).cast_signed()).collect(),
            output_limit_bytes: output_limit.map_or(DEFAULT_OUTPUT_LIMIT_BYTES, u32::from),
            stop_at_output_limit: output_limit.is_some(),
            idle_ms: problems.optional(at.key("idleMs"), source.idle_ms).map(u32::from),
            env: problems.optional(at.key("env"), source.env).unwrap_or_default(),
            pass_env: problems.set(at.key("passEnv"), source.pass_env),
            inherit_env: problems.optional(at.key("inheritEnv"), source.inherit_env).unwrap_or(false),
            model: problems.optional(at.key("model"), source.model),
            allowed_tools: problems.list(at.key("allowedTools"), source.allowed_tools),
            max_turns: problems.optional(at.key("maxTurns"), source.max_turns).map(u32::from),
            max_budget_usd: problems.optional(at.key("maxBudgetUsd"), source.max_budget_usd),
            config: problems.optional(at.key("config"), source.config).unwrap_or_default(),
            // This may return early, so it comes after every other field has been examined.
            command: command?,
        };
        if adapter == Adapter::CodexExec && execution.sandbox.is_none() {
            execution.sandbox = Some(Sandbox::ReadOnly);
        }
        self.validate_adapter_fields(at, &execution);
        self.validate_invocation(at, execution.invocation());
        Some(execution)
    }

    pub(super) fn fallback(&mut self, at: Location, sources: List<Object<ExecutionSource>>) -> Vec<Execution> {
        let sources = self.problems.optional(at, sources).unwrap_or_default();
        if sources.len() > MAX_FALLBACKS {
            self.problems.add(at, format_args!("must list at most {MAX_FALLBACKS} executions"));
            return Vec::new();
        }
        let mut executions = Vec::new();
        for (index, source) in sources.into_iter().enumerate() {
            if let Some(source) = self.problems.required(at.item(index), source) {
                executions.extend(self.execution(at.item(index), source));
            }
        }
        executions
    }

    /// Examines the fields that only some adapters take.
    fn validate_adapter_fields(&mut self, at: Location, execution: &Execution) {
        let is_given = [
            ("args", !execution.args.is_empty()),
            ("blockedExitCodes", !execution.blocked_exit_codes.is_empty()),
            ("sandbox", execution.sandbox.is_some()),
            ("config", !execution.config.is_empty()),
            ("model", execution.model.is_some()),
            ("allowedTools", !execution.allowed_tools.is_empty()),
            ("maxTurns", execution.max_turns.is_some()),
            ("maxBudgetUsd", execution.max_budget_usd.is_some()),
        ];
        for (field, given) in is_given {
            if given && !own_fields(execution.adapter).contains(&field) {
                self.problems.add(at.key(field), "is not a field of this adapter");
            }
        }
        for (field, words) in [("model", execution.model.as_slice()), ("allowedTools", &execution.allowed_tools)] {
            if !words.iter().all(|word| is_plain_argument(word)) {
                self.problems.add(at.key(field), "must be a name, not blank and not an option");
            }
        }
        if execution.adapter.speaks_acp() {
            for rule in &execution.allowed_tools {
                self.problems.check(at.key("allowedTools"), rule.parse::<ToolRule>());
            }
        }
        if execution.max_budget_usd.is_some_and(|dollars| dollars <= 0.0) {
            self.problems.add(at.key("maxBudgetUsd"), "must be more than 0");
        }
        for (key, value) in execution.flat_config() {
            self.problems.check(at.key("config").key(&key), require_valid_setting(&key, value));
        }
    }

    /// Examines the arguments and variables of a check or a worker.
    fn validate_invocation(&mut self, at: Location, invocation: Invocation) {
        if invocation.args.iter().chain(invocation.env.values()).any(|text| text.contains('\0')) {
            self.problems.add(at, "an argument or variable contains a NUL character");
        }
        for name in invocation.env.keys() {
            self.problems.check(at.key("env"), require_variable_name(name));
        }
        for name in invocation.pass_env {
            self.problems.check(at.key("passEnv"), require_variable_name(name));
        }
        for (name, value) in invocation.env {
            if looks_secret(name, value) {
                let message = "looks like a secret, and env is stored; list the name in passEnv";
                self.problems.add(at.key("env").key(name), message);
            }
        }
    }
}

/// The fields that an adapter takes besides those that all of them do.
fn own_fields(adapter: Adapter) -> &'static [&'static str] {
    match adapter {
        Adapter::Command => &["args", "blockedExitCodes"],
        Adapter::CodexExec => &["sandbox", "model", "config"],
        Adapter::ClaudeCode => &["model", "allowedTools", "maxTurns", "maxBudgetUsd"],
        Adapter::Acp | Adapter::Gemini | Adapter::Opencode | Adapter::Qwen | Adapter::Copilot => {
            &["args", "model", "allowedTools"]
        }
    }
}

/// Whether a word is safe to hand to an agent as an argument. With a leading dash it would be taken for an option.
fn is_plain_argument(word: &str) -> bool {
    !word.trim().is_empty() && !word.starts_with('-') && !word.contains(char::is_control)
}

fn require_variable_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return Err(format!("\"{name}\" is not a variable's name"));
    }
    Ok(())
}
