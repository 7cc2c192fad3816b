//! Agents: what they may do, what they may use, and who stands in for them.

use std::path::Path;

use super::*;

fn agent(fields: Value) -> Execution {
    good(alone(json!({"execution": fields}))).tasks[0].execution.clone().unwrap()
}

fn codex(config: Value) -> Value {
    json!({"adapter": "codex-exec", "config": config})
}

#[test]
fn a_budget_needs_an_amount_above_nothing() {
    let budgeted = |budget| with(alone(json!({})), json!({"budget": budget}));
    assert_eq!(good(budgeted(json!({"usd": 0.5}))).budget, Some(Budget { usd: Some(0.5), tokens: None }));
    assert_problem(budgeted(json!({})), "budget: needs usd, tokens or both");
    assert_problem(budgeted(json!({"usd": 0})), "budget: must be more than 0");
    assert_problem(budgeted(json!({"tokens": 0})), "budget: must be more than 0");
}

#[test]
fn there_are_up_to_nine_fallbacks_and_an_execution_before_them() {
    let gemini = json!({"adapter": "gemini"});
    let fields = |count| json!({"execution": gemini, "fallback": vec![&gemini; count]});
    assert_eq!(good(alone(fields(9))).tasks[0].workers().count(), 10);
    assert_task_problem(fields(10), "fallback: must list at most 9");
    assert_task_problem(json!({"fallback": [gemini]}), "fallback: needs an execution");
}

#[test]
fn a_task_is_reviewed_by_its_own_agent_without_the_instructions_for_the_work() {
    let execution = json!({"adapter": "claude-code", "input": "how.md", "instructions": ["style.md"]});
    let reviewer = good(alone(json!({"execution": execution, "review": true}))).tasks[0].review.clone().unwrap();
    assert_eq!((reviewer.adapter, reviewer.packet().count()), (Adapter::ClaudeCode, 0));
    let program = json!({"adapter": "command", "command": "work"});
    assert_task_problem(json!({"execution": program, "review": true}), "review: true means the task's own agent");
}

#[test]
fn codex_settings_become_dotted_keys_wherever_a_name_allows_it() {
    let execution = agent(codex(json!({"a": {"b": {"c": 1}}, "empty": {}, "hosts": {"x.org": true}})));
    assert_eq!(json!(execution.flat_config()), json!({"a.b.c": 1, "empty": {}, "hosts": {"x.org": true}}));
}

#[test]
fn a_codex_setting_may_name_a_secrets_variable_but_not_hold_the_secret() {
    agent(codex(json!({"env_key": "MY_KEY", "token_env_var": "MY_KEY", "env_http_headers": {"X-Api-Key": "MY_KEY"}})));
    for (config, problem) in [
        (json!({"api_key": "abcdef"}), "looks like a secret"),
        (json!({"list": [{"api_key": "abcdef"}]}), "looks like a secret"),
        (json!({"": 1}), "is not the name"),
        (json!({"-c": 1}), "is not the name"),
        (json!({"a=b": 1}), "is not the name"),
        (json!({"approval_policy": "never"}), "nobody is there"),
        (json!({"sandbox_mode": "read-only"}), "use the execution's sandbox"),
        (json!({"model": null}), "a value that TOML has"),
    ] {
        let said = refusal(alone(json!({"execution": codex(config)})));
        assert!(said.contains(problem), "{said}");
    }
}

#[test]
fn an_agent_may_run_each_check_by_a_rule_in_its_own_language() {
    let plan = good(alone(json!({"checks": [check(json!({"args": ["-q"]}))]})));
    let twice = plan.tasks[0].checks.iter().chain(&plan.tasks[0].checks);
    let rules = |adapter| agent(json!({"adapter": adapter})).allowed_to_run(twice.clone()).allowed_tools;
    assert_eq!(rules("claude-code"), ["Bash(test -q:*)"]);
    assert_eq!(rules("qwen"), ["execute(test -q)"]);
    assert!(rules("codex-exec").is_empty());
}

#[test]
fn an_acp_rule_is_a_kind_of_tool_or_a_command() {
    assert!(matches!("edit".parse(), Ok(ToolRule::Kind(kind)) if kind == "edit"));
    assert!(matches!("execute( make test )".parse(), Ok(ToolRule::Command(line)) if line == "make test"));
    for rule in ["execute( )", "Bash(make:*)"] {
        let execution = json!({"adapter": "gemini", "allowedTools": [rule]});
        assert_task_problem(json!({"execution": execution}), "execution.allowedTools");
    }
}

#[test]
fn each_agent_is_found_by_the_name_of_its_program() {
    assert_eq!(names(Adapter::agent_names()), ["claude", "codex", "gemini", "opencode", "qwen", "copilot"]);
}

#[test]
fn another_model_is_another_provider_and_another_copy_of_the_agent_is_not() {
    let usual = agent(json!({"adapter": "claude-code"}));
    let copy = agent(json!({"adapter": "claude-code", "command": "claude-beta"}));
    let stronger = agent(json!({"adapter": "claude-code", "model": "large"}));
    assert!(usual.provider() == copy.provider() && usual.provider() != stronger.provider());
    assert_eq!([usual.name(), stronger.name()], ["claude", "claude (large)"]);
}

#[test]
fn only_an_agent_has_a_longest_silence_unless_the_plan_sets_one() {
    let silence = |fields| agent(fields).longest_silence_ms();
    assert_eq!(silence(json!({"adapter": "command", "command": "work"})), None);
    assert_eq!(silence(json!({"adapter": "gemini"})), Some(1_200_000));
    assert_eq!(silence(json!({"adapter": "gemini", "idleMs": 500})), Some(500));
}

#[test]
fn a_working_folder_has_no_dot_at_its_end() {
    assert_eq!(agent(json!({"adapter": "gemini"})).cwd_in(Path::new("tree")).as_os_str(), "tree");
}
