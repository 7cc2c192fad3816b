//! The agent adapters, on streams captured from the real programs.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Running, assert_contains};
use crate::support::*;

const STREAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/streams");

/// A task whose agent notes its arguments and prompt, does the work, and then runs `script`.
pub(super) fn agent(scratch: &Scratch, id: &str, adapter: &str, script: &str) -> Value {
    let notes = "printf '%s\\n' \"$@\" >$O/argv; cat >$O/prompt";
    let work = format!("S='{STREAMS}'; {notes}; mkdir -p work/{id}; echo done >work/{id}/result.txt; {script}");
    // Written by another process, so that no thread of ours can hold it open while it is run.
    scratch.write("agent.txt", format!("#!/bin/sh\n{}\n", scratch.script(&work)));
    scratch.sh(&format!("mkdir -p bin; cp agent.txt bin/{id}; chmod +x bin/{id}"));
    with(task(id), json!({ "execution": { "adapter": adapter, "command": format!("bin/{id}") } }))
}

pub(super) fn replaying(scratch: &Scratch, id: &str, stream: &str, exit: u8) -> Value {
    let adapter = if stream.starts_with("codex") { "codex-exec" } else { "claude-code" };
    agent(scratch, id, adapter, &format!("cat \"$S/{stream}.jsonl\"; exit {exit}"))
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn every_captured_stream_is_judged_by_its_events_even_with_exit_code_0() {
    let expected = |stream: &str| {
        let ends = |endings: &[&str]| endings.iter().any(|ending| stream.ends_with(ending));
        match () {
            () if ends(&["401", "no-key"]) => ("failed", json!("authentication")),
            () if ends(&["429"]) => ("failed", json!("rate-limit")),
            () if ends(&["quota", "usage-limit"]) => ("failed", json!("quota")),
            () if ends(&["budget", "max-turns", "sigint", "sigterm"]) => ("failed", Value::Null),
            () if ends(&["server-down"]) => ("failed", json!("overloaded")),
            () => ("completed", Value::Null),
        }
    };
    let scratch = Scratch::new();
    let files = fs::read_dir(STREAMS).unwrap().map(|entry| entry.unwrap().file_name());
    let streams: Vec<_> = files.map(|file| Path::new(&file).file_stem().unwrap().display().to_string()).collect();
    assert_eq!(streams.len(), 29);
    scratch.create(streams.iter().enumerate().map(|(n, stream)| replaying(&scratch, &format!("t{n}"), stream, 0)));
    (0..streams.len()).for_each(|n| drop(scratch.nexus(&format!("launch r t{n}"))));
    for (stream, task) in streams.iter().zip(scratch.inspect()["tasks"].as_array().unwrap()) {
        let (receipt, (outcome, obstacle)) = (&task["attempts"][0]["process"]["receipt"], expected(stream));
        assert_eq!((&receipt["outcome"], &receipt["provider"]["obstacle"]), (&json!(outcome), &obstacle), "{stream}");
        assert!(receipt["provider"]["threadId"].is_string(), "{stream}");
    }
}

#[test]
fn a_stream_that_says_success_does_not_outweigh_a_failing_exit_code() {
    let scratch = Scratch::new();
    scratch.create([replaying(&scratch, "a", "codex-success", 1)]);
    assert_eq!(scratch.run_in_place(1).tasks("accepted"), [""; 0]);
}

fn arguments(stream: &str, fields: Value) -> String {
    let scratch = Scratch::new();
    scratch.write("rules.md", b"\xff\xfeB\0e\0.\0");
    let mut task = replaying(&scratch, "a", stream, 0);
    task["execution"] = with(with(task["execution"].take(), fields), json!({ "instructions": ["rules.md"] }));
    scratch.create([task]);
    scratch.nexus("launch r a").ok();
    let prompt = scratch.marked("prompt");
    assert!(prompt.starts_with("# Task a of run r") && prompt.ends_with("\n--- rules.md ---\nBe."), "{prompt}");
    scratch.marked("argv").trim_end().replace('\n', " | ")
}

#[test]
fn codex_is_started_without_approvals_and_reads_its_prompt() {
    assert_eq!(
        arguments("codex-success", json!({ "sandbox": "workspace-write", "model": "m" })),
        "-a | never | -c | approval_policy=\"never\" | exec | --json | --color | never | --sandbox | workspace-write \
         | --skip-git-repo-check | --ignore-user-config | --model | m | -"
    );
}

#[test]
fn claude_code_may_edit_and_does_not_load_the_projects_settings() {
    let fields = json!({ "model": "m", "maxTurns": 9, "maxBudgetUsd": 1.5, "allowedTools": ["Bash(make *)", "Read"] });
    assert_eq!(
        arguments("claude-success", fields),
        "-p | --output-format | stream-json | --verbose | --permission-mode | acceptEdits | --setting-sources | user \
         | --strict-mcp-config | --model | m | --max-turns | 9 | --max-budget-usd | 1.5 \
         | --allowedTools | Bash(make *) | Read | Bash(sh checks/done.sh a:*)"
    );
}

#[test]
fn a_plan_cannot_slip_a_permission_bypass_into_the_arguments() {
    let scratch = Scratch::new();
    let flag = "--dangerously-skip-permissions";
    for (field, value) in [("args", json!([flag])), ("allowedTools", json!([flag])), ("model", json!(flag))] {
        let mut task = replaying(&scratch, "a", "claude-success", 0);
        task["execution"][field] = value;
        scratch.piped("create --plan -", &plan([task])).refused(field);
    }
}

#[test]
fn very_long_streams_and_lines_are_read_to_their_end() {
    let scratch = Scratch::new();
    let long = |stream: &str| {
        format!(
            "F=\"$S/{stream}.jsonl\"; sed '$d' \"$F\"; yes '{{\"type\":\"noise\"}}' | head -n 30000; \
             head -c 5000000 /dev/zero; echo; printf %s \"$(tail -n 1 \"$F\")\""
        )
    };
    let codex = agent(&scratch, "a", "codex-exec", &long("codex-success"));
    scratch.create([codex, agent(&scratch, "b", "claude-code", &long("claude-success"))]);
    assert_eq!(scratch.run_in_place(0).tasks("launched").len(), 2);
}

#[test]
fn the_summary_totals_tokens_and_cost_and_denied_tools_are_named() {
    let scratch = Scratch::new();
    scratch.create([replaying(&scratch, "a", "codex-success", 0), replaying(&scratch, "b", "claude-denied", 0)]);
    let ran = scratch.nexus("run r").ok();
    ran.says("2 attempts in all; 400 tokens in, 80 out; $0.0016.").says("Denied, as not in allowedTools: Write");
    assert_eq!(scratch.attempt("b")["process"]["receipt"]["provider"]["lastMessage"], "Done.");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn being_turned_away_stops_launches_and_costs_no_attempt() {
    let cases = [("codex-401", "CODEX_API_KEY"), ("claude-no-key", "ANTHROPIC_API_KEY"), ("codex-quota", "quota")];
    for (stream, told) in cases {
        let scratch = Scratch::new();
        let (name, adapter) =
            if stream.starts_with("codex") { ("codex", "codex-exec") } else { ("claude", "claude-code") };
        let script =
            format!("[ -e $O/mended ] || {{ cat \"$S/{stream}.jsonl\"; exit 1; }}; cat \"$S/{name}-success.jsonl\"");
        scratch.create(["a", "b"].map(|id| with(agent(&scratch, id, adapter, &script), json!({ "maxAttempts": 1 }))));
        let events = Running::start(&mut scratch.command("run r --json --jobs 1")).exits(1);
        assert_eq!(events.tasks("launched"), ["a"]);
        assert_contains(&events.one("halted")["why"], told);
        scratch.set_mark("mended");
        scratch.nexus("run r").ok();
    }
}

#[test]
fn claude_code_is_not_left_to_retry_a_refused_key_for_minutes() {
    let scratch = Scratch::new();
    let retries = "for n in 1 2 3; do grep -m 1 api_retry \"$S/claude-401.jsonl\" | sed \"s/attempt\\\":1/attempt\\\":$n/\"; done";
    scratch.create([agent(&scratch, "a", "claude-code", &format!("{retries}; await never"))]);
    assert_contains(&scratch.run_in_place(1).one("halted")["why"], "ANTHROPIC_API_KEY");
    assert_eq!(scratch.attempt("a")["counted"], false);
}
