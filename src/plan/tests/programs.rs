use super::*;

fn command(fields: Value) -> Value {
    json!({"execution": with(json!({"adapter": "command", "command": "work"}), fields)})
}

fn worker(fields: Value) -> Execution {
    good(alone(command(fields))).tasks.remove(0).execution.unwrap()
}

#[test]
fn each_adapter_has_its_defaults() {
    for (adapter, program, sandbox) in
        [("codex-exec", "codex", Some(Sandbox::ReadOnly)), ("claude-code", "claude", None)]
    {
        let worker = worker(json!({"adapter": adapter, "command": null}));
        assert_eq!((&*worker.command, worker.sandbox), (program, sandbox));
    }
    let limit = |worker: Execution| (worker.output_limit_bytes, worker.stop_at_output_limit);
    assert_eq!(limit(worker(json!({}))), (262_144, false));
    assert_eq!(limit(worker(json!({"outputLimitBytes": 262_144}))), (262_144, true));
    assert_task_problem(command(json!({"command": null})), "execution.command: is required");
    assert_task_problem(command(json!({"adapter": null})), "execution.adapter: is required");
    assert_task_problem(command(json!({"owner": "ann"})), "execution.owner: is not a field");
}

#[test]
fn a_field_is_refused_by_the_adapters_that_would_ignore_it() {
    let cases: [(_, _, &[_]); 8] = [
        ("args", json!(["-v"]), &["command"]),
        ("blockedExitCodes", json!([75]), &["command"]),
        ("sandbox", json!("workspace-write"), &["codex-exec"]),
        ("config", json!({"model_reasoning_effort": "high"}), &["codex-exec"]),
        ("model", json!("large"), &["codex-exec", "claude-code"]),
        ("allowedTools", json!(["Bash(npm test:*)"]), &["claude-code"]),
        ("maxTurns", json!(5), &["claude-code"]),
        ("maxBudgetUsd", json!(0.5), &["claude-code"]),
    ];
    for (field, value, takers) in cases {
        for adapter in ["command", "codex-exec", "claude-code"] {
            let fields = json!({"adapter": adapter, field: value});
            if takers.contains(&adapter) {
                assert_eq!(json!(worker(fields))[field], value);
            } else {
                assert_task_problem(command(fields), &format!("execution.{field}: is not a field of this adapter"));
            }
        }
    }
}

#[test]
fn a_plan_cannot_slip_an_option_to_an_agent() {
    let claude = |fields| command(with(json!({"adapter": "claude-code"}), fields));
    for word in ["--yolo", " ", "a\nb"] {
        assert_task_problem(claude(json!({"model": word})), "execution.model: must be a name");
        assert_task_problem(claude(json!({"allowedTools": ["Read", word]})), "execution.allowedTools: must be a name");
    }
    assert_task_problem(claude(json!({"maxBudgetUsd": 0})), "execution.maxBudgetUsd: must be more than 0");
}

#[test]
fn variables_and_arguments_must_be_passable_and_no_secret_is_stored() {
    let cases = [
        (json!({"args": ["a\0b"]}), ": an argument or variable contains a NUL character"),
        (json!({"env": {"MODE": "a\0b"}}), ": an argument or variable contains a NUL character"),
        (json!({"env": {"": "x"}}), ".env: \"\" is not a variable's name"),
        (json!({"passEnv": ["A=b"]}), ".passEnv: \"A=b\" is not a variable's name"),
        (json!({"env": {"NPM_TOKEN": "x"}}), ".env.NPM_TOKEN: looks like a secret"),
    ];
    for (fields, expected) in cases {
        assert_task_problem(json!({"checks": [check(fields.clone())]}), &format!("checks[0]{expected}"));
        assert_task_problem(command(fields), &format!("execution{expected}"));
    }
    assert_eq!(worker(json!({"env": {"MODE": "ci"}, "passEnv": ["NPM_TOKEN"]})).pass_env, ["NPM_TOKEN"]);
}

#[test]
fn a_secret_is_told_from_a_setting_by_its_name_and_its_value() {
    for name in ["MY_SECRET", "Tokens", "dbPassword", "CREDENTIALS", "apiKey", "SSH_KEY", "TOKENIZER_API_KEY"] {
        assert!(looks_secret(name, "x"), "{name}");
    }
    for name in ["KEY", "MONKEY", "SSH_KEY_FILE", "PATH", "TOKENIZER_MODEL", "TOKEN_FILE", "CREDENTIAL_HELPER"] {
        assert!(!looks_secret(name, "x"), "{name}");
    }
    for (name, value) in [("MAX_TOKENS", "32000"), ("TOKEN_TTL", "3600"), ("USE_SECRETS", "True"), ("NO_TOKEN", "1")] {
        assert!(!looks_secret(name, value), "{name}");
    }
    for (name, value) in [("DB_PASSWORD", "1234"), ("ACCOUNT_TOKEN", "123456"), ("MAX_TOKEN", "a1b2")] {
        assert!(looks_secret(name, value), "{name}");
    }
}

#[test]
fn the_input_is_sent_after_the_instructions() {
    let worker = worker(json!({"input": "a.md", "instructions": ["z.md", "m.md"]}));
    assert_eq!(names(worker.packet()), ["z.md", "m.md", "a.md"]);
}

#[test]
fn a_command_line_can_be_pasted_into_a_shell() {
    let line = |fields| worker(fields).invocation().command_line();
    assert_eq!(line(json!({"args": ["-c", "a b", ""]})), "work -c 'a b' ''");
    assert_eq!(line(json!({"command": BUILT_IN, "args": [VALIDATE]})), "nexus validate");
}
