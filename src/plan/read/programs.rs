//! Reading and pinning a task's checks and its worker.

use std::collections::{BTreeSet, HashSet};

use super::Reader;
use crate::plan::json::{Field, List, Object};
use crate::plan::problems::At;
use crate::plan::source::{CheckSource, ExecutionSource};
use crate::plan::{
    Adapter, Check, Digest, Execution, Invocation, MAX_CHECKS, RelPath, Sandbox, Task, Variables, looks_secret,
};
use crate::plan::{BUILT_IN, VALIDATE};

impl Reader<'_> {
    pub(super) fn checks(&mut self, at: At, sources: List<Object<CheckSource>>) -> Vec<Check> {
        let Some(sources) = self.problems.required(at, sources) else { return Vec::new() };
        if !(1..=MAX_CHECKS).contains(&sources.len()) {
            self.problems.add(at, format_args!("must list 1 to {MAX_CHECKS} checks"));
            return Vec::new();
        }
        let mut checks: Vec<Check> = Vec::new();
        for (index, source) in sources.into_iter().enumerate() {
            let at = At::Item(&at, index);
            let Some(check) = self.problems.required(at, source).and_then(|source| self.check(at, source)) else {
                continue;
            };
            if checks.iter().any(|earlier| earlier.id == check.id) {
                self.problems.add(at.key("id"), "is used by another check of this task too");
            }
            checks.push(check);
        }
        checks
    }

    fn check(&mut self, at: At, source: Object<CheckSource>) -> Option<Check> {
        let problems = &mut self.problems;
        let source = problems.fields(at, source, false);
        let id = problems.required(at.key("id"), source.id);
        let command = problems.required(at.key("command"), source.command);
        let check = Check {
            command_hash: Digest::default(),
            args: problems.list(at.key("args"), source.args),
            cwd: problems.optional(at.key("cwd"), source.cwd).unwrap_or_else(RelPath::root),
            timeout_ms: problems.optional(at.key("timeoutMs"), source.timeout_ms).map_or(30_000, |n| n.0),
            resources: problems.set(at.key("resources"), source.resources),
            env: problems.optional(at.key("env"), source.env).unwrap_or_default(),
            pass_env: problems.set(at.key("passEnv"), source.pass_env),
            id: id?,
            command: command?,
        };
        self.vet(at, check.invocation());
        Some(check)
    }

    pub(super) fn execution(&mut self, at: At, source: Object<ExecutionSource>) -> Option<Execution> {
        use Adapter::{ClaudeCode, CodexExec, Command};
        let problems = &mut self.problems;
        let source = problems.fields(at, source, true);
        let adapter = problems.required(at.key("adapter"), source.adapter)?;
        let command = match (source.command, adapter) {
            (Field::Absent, CodexExec) => Some("codex".to_owned()),
            (Field::Absent, ClaudeCode) => Some("claude".to_owned()),
            (command, _) => problems.required(at.key("command"), command),
        };
        let input = problems.optional(at.key("input"), source.input);
        let instructions = problems.set(at.key("instructions"), source.instructions);
        let mut resources: BTreeSet<_> = problems.list(at.key("resources"), source.resources).into_iter().collect();
        resources.extend(instructions.iter().chain(&input).cloned());
        let limit = problems.optional(at.key("outputLimitBytes"), source.output_limit_bytes);
        let blocked = problems.list(at.key("blockedExitCodes"), source.blocked_exit_codes);
        let sandbox = problems.optional(at.key("sandbox"), source.sandbox);
        let execution = Execution {
            adapter,
            command_hash: Digest::default(),
            args: problems.list(at.key("args"), source.args),
            cwd: problems.optional(at.key("cwd"), source.cwd).unwrap_or_else(RelPath::root),
            input,
            instructions,
            resources: resources.into_iter().collect(),
            blocked_exit_codes: blocked.iter().map(|code| code.0.cast_signed()).collect(),
            output_limit_bytes: limit.map_or(262_144, |n| n.0),
            stop_at_output_limit: limit.is_some(),
            env: problems.optional(at.key("env"), source.env).unwrap_or_default(),
            pass_env: problems.set(at.key("passEnv"), source.pass_env),
            sandbox: sandbox.or((adapter == CodexExec).then_some(Sandbox::ReadOnly)),
            model: problems.optional(at.key("model"), source.model),
            allowed_tools: problems.list(at.key("allowedTools"), source.allowed_tools),
            max_turns: problems.optional(at.key("maxTurns"), source.max_turns).map(|n| n.0),
            max_budget_usd: problems.optional(at.key("maxBudgetUsd"), source.max_budget_usd),
            command: command?,
        };
        let particular: [(_, _, &[Adapter]); 7] = [
            ("args", !execution.args.is_empty(), &[Command]),
            ("blockedExitCodes", !blocked.is_empty(), &[Command]),
            ("sandbox", sandbox.is_some(), &[CodexExec]),
            ("model", execution.model.is_some(), &[CodexExec, ClaudeCode]),
            ("allowedTools", !execution.allowed_tools.is_empty(), &[ClaudeCode]),
            ("maxTurns", execution.max_turns.is_some(), &[ClaudeCode]),
            ("maxBudgetUsd", execution.max_budget_usd.is_some(), &[ClaudeCode]),
        ];
        for (field, _, _) in particular.iter().filter(|(_, given, takers)| *given && !takers.contains(&adapter)) {
            problems.add(at.key(field), "is not a field of this adapter");
        }
        // These become arguments of the agent, where a leading dash would be a flag of the plan's choosing.
        let unfit = |word: &String| word.trim().is_empty() || word.starts_with('-') || word.contains(char::is_control);
        for (field, words) in [("model", execution.model.as_slice()), ("allowedTools", &execution.allowed_tools)] {
            if words.iter().any(unfit) {
                problems.add(at.key(field), "must be a name, not blank and not an option");
            }
        }
        if execution.max_budget_usd.is_some_and(|dollars| dollars <= 0.0) {
            problems.add(at.key("maxBudgetUsd"), "must be more than 0");
        }
        self.vet(at, execution.invocation());
        Some(execution)
    }

    fn vet(&mut self, at: At, invocation: Invocation) {
        if invocation.args.iter().chain(invocation.env.values()).any(|text| text.contains('\0')) {
            self.problems.add(at, "an argument or variable contains a NUL character");
        }
        let names = invocation.env.keys().map(|name| ("env", name));
        for (field, name) in names.chain(invocation.pass_env.iter().map(|name| ("passEnv", name))) {
            if name.is_empty() || name.contains(['=', '\0']) {
                self.problems.add(at.key(field), format_args!("\"{name}\" is not a variable's name"));
            }
        }
        self.vet_literals(at.key("env"), invocation.env);
    }

    fn vet_literals(&mut self, at: At, env: &Variables) {
        for (name, _) in env.iter().filter(|(name, value)| looks_secret(name, value)) {
            self.problems.add(at.key(name), "looks like a secret, and env is stored; list the name in passEnv");
        }
    }

    pub(super) fn pin_programs(&mut self, at: At, task: &mut Task) {
        let declared: HashSet<&str> = task.resources.iter().chain(&task.artifacts).map(RelPath::as_str).collect();
        for (index, check) in task.checks.iter_mut().enumerate() {
            check.command_hash = self.pin_program(At::Item(&at.key("checks"), index), check.invocation(), &declared);
        }
        if let Some(worker) = task.execution.as_mut().filter(|_| self.files.pins_workers()) {
            let at = at.key("execution");
            worker.command_hash = self.pin_program(at, worker.invocation(), &declared);
            self.problems.unless(at.key("input"), self.files.sendable(&worker.packet().collect::<Vec<_>>()));
        }
    }

    fn pin_program(&mut self, at: At, invocation: Invocation, declared: &HashSet<&str>) -> Digest {
        self.problems.unless(at.key("cwd"), self.files.plain(invocation.cwd));
        // The built-in checks run no file, and their words may well be the names of some.
        let harmless = invocation.command == BUILT_IN && invocation.args.first().is_some_and(|first| first == VALIDATE);
        let arguments = if harmless || self.arguments_vetted { &[] } else { invocation.args };
        let files = arguments.iter().filter_map(|argument| self.files.named_file(invocation.cwd, argument));
        for file in files.filter(|file| !declared.contains(file.as_str())) {
            let message = format!("the file argument {file} must be one of the task's resources or artifacts");
            self.problems.add(at.key("args"), message);
        }
        self.problems.unless(at.key("command"), self.files.executable(invocation)).unwrap_or_default()
    }
}
