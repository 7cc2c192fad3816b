//! What an agent keeps of the project's and the user's settings. `.ci/agents` shows that the real ones obey it.

use std::fs;

use serde_json::{Value, json};

use super::agents::{agent, replaying};
use crate::support::*;

/// The values that the agent's last launch got for a flag.
fn values_of(scratch: &Scratch, flag: &str) -> Vec<String> {
    let argv = scratch.marked("argv");
    let args: Vec<_> = argv.lines().collect();
    args.windows(2).filter(|pair| pair[0] == flag).map(|pair| pair[1].to_owned()).collect()
}

/// Launches Claude Code, and gives its `--settings`, with `ROOT` for the project's path.
/// What is repeated for private trees is left out.
fn claude_settings(scratch: &Scratch) -> Value {
    scratch.nexus("launch r a").ok();
    let [settings] = &values_of(scratch, "--settings")[..] else { panic!("{}", scratch.marked("argv")) };
    let mut settings: Value = serde_json::from_str(&settings.replace(scratch.root.to_str().unwrap(), "ROOT")).unwrap();
    for list in ["/permissions/deny", "/sandbox/filesystem/denyRead"] {
        if let Some(Value::Array(entries)) = settings.pointer_mut(list) {
            entries.retain(|entry| !entry.to_string().contains("/*/tree/"));
        }
    }
    settings
}

#[test]
fn claude_code_gets_the_projects_restrictions_and_nothing_that_runs_or_permits() {
    let scratch = Scratch::new();
    let shared = json!({
        "permissions": {
            "allow": ["Bash"], "additionalDirectories": ["/"], "defaultMode": "bypassPermissions",
            "deny": ["Read(./.env)", "Read(/keys/**)", "Read(~/.ssh/**)", "Bash(/bin/rm *)"],
            "blockReadsOutsideWorkingDirectories": true,
        },
        "sandbox": { "enabled": true, "bwrapPath": "./mine", "filesystem": { "denyRead": ["./keys", "~/.aws"] } },
        "hooks": { "SessionStart": [] }, "apiKeyHelper": "./key", "env": { "A": "b" }, "disableAllHooks": true,
    });
    scratch.write(".claude/settings.json", format!("\u{feff}{shared}\r\n"));
    scratch.write(".claude/settings.local.json", r#"{"permissions": {"deny": ["WebFetch"], "ask": ["Edit(/ci/**)"]}}"#);
    scratch.create([replaying(&scratch, "a", "claude-success", 0)]);
    let expected = json!({
        "permissions": {
            "deny": ["Read(./.env)", "Read(/ROOT/keys/**)", "Read(~/.ssh/**)", "Bash(/bin/rm *)", "WebFetch"],
            "ask": ["Edit(/ROOT/ci/**)"],
            "blockReadsOutsideWorkingDirectories": true,
        },
        "sandbox": { "enabled": true, "filesystem": { "denyRead": ["ROOT/keys", "~/.aws"] } },
    });
    assert_eq!(claude_settings(&scratch), expected);
    assert!(scratch.marked("argv").contains("\n--disallowedTools=Read(./.env)\n"));
}

#[test]
fn settings_edited_after_the_run_began_can_add_rules_but_lift_none() {
    let loosened = r#"{"permissions": {"deny": ["Read(!.env)", "WebFetch"]}, "sandbox": {"enabled": true}}"#;
    for (edited, denied) in [(loosened, json!(["Read(.env)", "WebFetch"])), ("{ broken", json!(["Read(.env)"]))] {
        let scratch = Scratch::new();
        scratch.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(.env)"]}}"#);
        scratch.create([replaying(&scratch, "a", "claude-success", 0)]);
        scratch.write(".claude/settings.json", edited);
        assert_eq!(claude_settings(&scratch), json!({ "permissions": { "deny": denied } }));
    }
}

#[test]
fn the_projects_rules_bind_an_agent_that_works_in_a_subfolder() {
    let scratch = Scratch::new();
    scratch.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(.env)"]}}"#);
    scratch.write("app/.claude/settings.json", r#"{"permissions": {"deny": ["Read(/keys)"]}}"#);
    let mut task = replaying(&scratch, "a", "claude-success", 0);
    task["execution"] = with(task["execution"].take(), json!({ "cwd": "app", "command": scratch.path("bin/a") }));
    scratch.create([task]);
    let denied = json!(["Read(.env)", "Read(/ROOT/**/.env)", "Read(/ROOT/app/keys)"]);
    assert_eq!(claude_settings(&scratch)["permissions"]["deny"], denied);
}

#[test]
fn the_users_rules_about_the_project_hold_in_every_copy_of_it() {
    let mut scratch = Scratch::new();
    scratch.variables.push(("NEXUS_CONFINEMENT", "none"));
    // A Codex that is stopped leaves such a folder, which is no repository.
    scratch.sh("mkdir ../.git");
    let above = scratch.root.parent().unwrap().display().to_string();
    let deny = [format!("Read(/{above}/project/keys/**)"), format!("Read(/{above}/*/vault)"), "Read(~/.ssh/**)".into()];
    scratch.write("../home/.claude/settings.json", json!({ "permissions": { "deny": deny } }).to_string());
    scratch.create([replaying(&scratch, "a", "claude-success", 0), task("b")]);
    scratch.nexus("run r --isolate");

    let argv = scratch.marked("argv");
    let rules: Vec<_> = argv.lines().filter_map(|line| line.strip_prefix("--disallowedTools=Read(")).collect();
    for path in ["keys/**", "vault"] {
        assert!(
            rules.iter().any(|rule| rule.contains("/nexus/trees/") && rule.ends_with(&format!("/{path})"))),
            "{argv}"
        );
    }
    assert!(!argv.contains(".ssh"), "{argv}");
    scratch.nexus("claim r b --as ann --private").refused("/keys/**), Read(").says("/vault)");
}

#[test]
fn settings_that_cannot_be_read_refuse_only_a_plan_that_uses_claude_code() {
    let scratch = Scratch::new();
    scratch.write(".claude/settings.local.json", "{ broken");
    let claude = plan([replaying(&scratch, "a", "claude-success", 0)]);
    scratch.piped("create --plan -", &claude).refused("settings.local.json is not a JSON object");
    scratch.create([replaying(&scratch, "a", "codex-success", 0)]);
}

fn configure_codex(scratch: &Scratch, config: &str) {
    fs::create_dir_all(scratch.outside("home/.codex")).unwrap();
    fs::write(scratch.outside("home/.codex/config.toml"), config).unwrap();
}

/// A Codex that prints its environment, and has these fields in its execution.
fn codex(scratch: &Scratch, fields: Value) -> Value {
    let mut task = agent(scratch, "a", "codex-exec", "env >&2; cat \"$S/codex-success.jsonl\"");
    task["execution"] = with(task["execution"].take(), fields);
    task
}

const TWO_PROVIDERS: &str = r#"
model = "house-model"
model_provider = "house"
cli_auth_credentials_store = "keyring"
notify = ["say", "done"]
[mcp_servers.tool]
command = "tool"
[model_providers.house]
base_url = "http://house.invalid"
env_key = "HOUSE_API_KEY"
[model_providers.lab]
base_url = "http://lab.invalid"
experimental_bearer_token = "dummy-bearer"
http_headers = { api-key = "dummy-header" }
"#;

#[test]
fn codex_keeps_the_users_provider_its_key_and_the_credential_store() {
    let scratch = Scratch::new();
    configure_codex(&scratch, &format!("\u{feff}{}", TWO_PROVIDERS.replace('\n', "\r\n")));
    let config = json!({ "sandbox_workspace_write": { "network_access": true }, "model_reasoning_effort": "high" });
    let leaking = json!({ "checks": check("echo found dummy-house; false") });
    scratch.create([with(codex(&scratch, json!({ "config": config })), leaking)]);
    let nexus = |line: &str| Ran::from(scratch.command(line).env("HOUSE_API_KEY", "dummy-house").output().unwrap());
    nexus("launch r a").ok();
    let expected = [
        r#"model_provider="house""#,
        r#"model="house-model""#,
        r#"cli_auth_credentials_store="keyring""#,
        r#"model_providers.house={ base_url = "http://house.invalid", env_key = "HOUSE_API_KEY" }"#,
        r#"model_reasoning_effort="high""#,
        "sandbox_workspace_write.network_access=true",
        r#"approval_policy="never""#,
    ];
    assert_eq!(values_of(&scratch, "-c"), expected);
    scratch.nexus("logs r a").ok().says("HOUSE_API_KEY=[masked]");
    nexus("check r a").exits(1).says("found [masked]");
}

#[test]
fn a_plan_may_choose_another_of_the_users_providers_whose_literal_keys_stay_out_of_the_arguments() {
    let scratch = Scratch::new();
    configure_codex(&scratch, TWO_PROVIDERS);
    scratch.create([codex(&scratch, json!({ "config": { "model_provider": "lab" } }))]);
    scratch.nexus("launch r a").ok();
    let argv = scratch.marked("argv");
    assert!(argv.contains("lab.invalid") && !argv.contains("house-model") && !argv.contains("dummy"), "{argv}");
    scratch.nexus("logs r a").ok().says("NEXUS_PROVIDER_TOKEN=[masked]").says("NEXUS_PROVIDER_HEADER_0=[masked]");
}

#[test]
fn codex_is_not_started_while_its_provider_cannot_be_known() {
    let scratch = Scratch::new();
    configure_codex(&scratch, "model_provider = \"house\"\nkey = \"dummy-unclosed\n");
    scratch.create([with(codex(&scratch, json!({})), json!({ "maxAttempts": 1 }))]);
    let ran = scratch.nexus("run r --no-isolate").exits(2).says("config.toml: line 2");
    assert!(!ran.stdout.contains("dummy") && !scratch.is_marked("argv"), "{}", ran.stdout);

    configure_codex(&scratch, "profile = \"p\"\n[profiles.p]\nmodel_provider = \"ollama\"\n");
    scratch.nexus("run r --no-isolate").ok();
    assert_eq!(values_of(&scratch, "-c")[0], r#"model_provider="ollama""#);
}

#[test]
fn config_refuses_secrets_and_what_nexus_itself_must_set() {
    let scratch = Scratch::new();
    let cases = [
        (json!({ "approval_policy": "on-request" }), "nobody is there to approve"),
        (json!({ "sandbox_mode": "danger-full-access" }), "use the execution's sandbox"),
        (json!({ "--yolo": true }), "is not the name of a setting"),
        (json!({ "a": { "b": null } }), "null"),
        (json!({ "model_providers": { "a.b": { "experimental_bearer_token": "x" } } }), "looks like a secret"),
        (json!({ "model_providers.a.http_headers": { "Authorization": "x" } }), "looks like a secret"),
    ];
    for (config, problem) in cases {
        scratch.piped("create --plan -", &plan([codex(&scratch, json!({ "config": config }))])).refused(problem);
    }
    scratch.create([codex(&scratch, json!({ "config": { "model_providers.a.env_key": "A_KEY" } }))]);
}

#[test]
fn claude_code_starts_only_if_the_plan_gives_the_provider_that_the_project_names() {
    let scratch = Scratch::new();
    let with_fields = |fields: Value| {
        let mut task = replaying(&scratch, "a", "claude-success", 0);
        task["execution"] = with(task["execution"].take(), fields);
        task
    };
    let create = |fields| scratch.piped("create --plan -", &plan([with_fields(fields)]));
    let gateway = json!({ "ANTHROPIC_BASE_URL": "https://gateway.invalid", "CLAUDE_CODE_USE_VERTEX": "0" });
    scratch.write(".claude/settings.json", json!({ "env": gateway }).to_string());
    create(json!({})).refused("set ANTHROPIC_BASE_URL, and");
    create(json!({ "passEnv": ["ANTHROPIC_BASE_URL"] })).refused("set ANTHROPIC_BASE_URL, and");
    create(json!({ "env": gateway })).ok();

    scratch.write(".claude/settings.local.json", r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}"#);
    scratch.nexus("launch r a").refused("set CLAUDE_CODE_USE_BEDROCK, and");
    assert!(scratch.attempts("a").is_empty());
    scratch.write(".claude/settings.local.json", "{}");
    scratch.nexus("launch r a").ok();
}

#[test]
fn in_a_tree_at_its_own_path_the_rules_cover_the_project_and_all_its_trees() {
    let mut scratch = Scratch::new();
    scratch.variables.push(("NEXUS_CONFINEMENT", "none"));
    scratch.write(".claude/settings.json", r#"{"permissions": {"deny": ["Read(.env)", "Read(/keys)"]}}"#);
    scratch.create([replaying(&scratch, "a", "claude-success", 0)]);
    scratch.nexus("run r --isolate");

    let argv = scratch.marked("argv").replace(scratch.root.to_str().unwrap(), "ROOT");
    let rules = argv.lines().filter_map(|line| line.strip_prefix("--disallowedTools="));
    let (for_any_tree, rules): (Vec<_>, Vec<_>) = rules.partition(|rule| rule.contains("/*/tree/"));
    for slots in ["/slots", "ROOT/.bmad-plus/nexus/trees"] {
        for denied in ["**/.env", "keys"] {
            let ending = format!("{slots}/*/tree/project/{denied})");
            assert!(for_any_tree.iter().any(|rule| rule.ends_with(&ending)), "{argv}");
        }
    }
    let [".env", "/ROOT/**/.env", in_tree, "/ROOT/keys"] =
        Vec::from_iter(rules.iter().map(|rule| rule.trim_start_matches("Read(").trim_end_matches(')')))[..]
    else {
        panic!("{argv}")
    };
    assert!(in_tree.ends_with("/tree/project/keys"), "{argv}");
}
