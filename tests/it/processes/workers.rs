//! What a worker is given, and what is kept of its output.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::assert_contains;
use crate::support::*;

/// Launches one worker, whose execution has `fields` besides, and gives its receipt.
fn receipt(scratch: &Scratch, script: &str, fields: Value) -> Value {
    let mut task = worker("a", script);
    task["execution"] = with(task["execution"].take(), fields);
    scratch.create([task]);
    let passed = [("MY_TOKEN", "hunter2"), ("REGION", "north"), ("UNLISTED", "x")];
    scratch.command("launch r a").envs(passed).output().unwrap();
    scratch.attempt("a")["process"]["receipt"].take()
}

fn stdout(receipt: &Value) -> &str {
    receipt["output"]["stdout"]["text"].as_str().unwrap()
}

#[test]
fn the_environment_is_scrubbed_and_a_passed_secret_is_stored_nowhere() {
    let scratch = Scratch::new();
    let receipt = receipt(&scratch, "env", json!({ "env": { "MODE": "fast" }, "passEnv": ["MY_TOKEN", "REGION"] }));
    let env: BTreeMap<_, _> = stdout(&receipt).lines().filter_map(|line| line.split_once('=')).collect();
    let given = [("MODE", "fast"), ("REGION", "north"), ("MY_TOKEN", "[masked]"), ("LANG", "C"), ("TZ", "UTC")];
    for (name, value) in given.into_iter().chain([("NEXUS_RUN", "r"), ("NEXUS_TASK", "a"), ("NEXUS_ATTEMPT", "1")]) {
        assert_eq!(env[name], value);
    }
    assert!(!env.contains_key("HOME") && !env.contains_key("UNLISTED"));
    scratch.sh("if grep -r hunter2 .bmad-plus; then exit 1; fi");
}

#[test]
fn an_input_alone_arrives_as_its_exact_bytes() {
    let scratch = Scratch::new();
    scratch.write("input.bin", b"\xef\xbb\xbf\xff\0\r\n".repeat(30_000));
    assert_eq!(stdout(&receipt(&scratch, "cmp - ./input.bin && echo same", json!({ "input": "input.bin" }))), "same\n");
}

#[test]
fn instructions_come_before_the_input_each_under_its_name() {
    let scratch = Scratch::new();
    scratch.write("rules.md", "Be brief.");
    scratch.write("input.md", "Go.");
    let receipt = receipt(&scratch, "cat", json!({ "input": "input.md", "instructions": ["rules.md"] }));
    assert_eq!(stdout(&receipt), "\n--- rules.md ---\nBe brief.\n--- input.md ---\nGo.");
}

#[test]
fn a_worker_need_not_read_its_input() {
    let scratch = Scratch::new();
    scratch.write("input.md", "x".repeat(200_000));
    assert_eq!(receipt(&scratch, "true", json!({ "input": "input.md" }))["outcome"], "completed");
}

#[test]
fn the_brief_states_the_whole_task_on_standard_input_and_in_a_file() {
    let scratch = Scratch::new();
    let task = scratch.scripted("a", "cat >$O/stdin; cp \"$NEXUS_BRIEF\" $O/file");
    scratch.create([with(task, json!({ "acceptance": "It says done.", "authorizations": ["Use the network."] }))]);
    scratch.supervise("").exits(0);
    assert_eq!(scratch.marked("stdin"), scratch.marked("file"));
    let parts = [
        "attempt 1",
        "Write work/a/result.txt.",
        "- It says done.",
        "- work/a\n",
        "- work/a/result.txt",
        "- done: sh checks/done.sh a",
        "- Use the network.",
    ];
    parts.into_iter().for_each(|part| assert_contains(&scratch.marked("stdin").into(), part));
}

#[test]
fn by_default_a_flood_is_cut_in_the_middle_and_the_worker_goes_on() {
    let receipt = receipt(&Scratch::new(), "echo first; yes 東京 | head -n 1000000; echo last", json!({}));
    assert_eq!(receipt["outcome"], "completed");
    assert_eq!(receipt["output"]["stdout"]["observedBytes"], 7_000_011);
    let text = stdout(&receipt);
    assert!(text.starts_with("first\n") && text.ends_with("last\n") && text.contains("bytes omitted"));
    assert!(text.len() < 262_144 + 50 && !text.contains('\u{fffd}'));
}

#[test]
fn a_limit_set_in_the_plan_stops_the_worker() {
    let receipt = receipt(&Scratch::new(), "yes", json!({ "outputLimitBytes": 1024 }));
    assert_eq!(receipt["outcome"], "ambiguous");
    assert!(receipt["output"]["stdout"]["capturedBytes"].as_u64().unwrap() <= 1024);
}

#[test]
fn a_failing_check_shows_the_end_of_its_output() {
    let scratch = Scratch::new();
    let checks = check("cat; yes noise | head -n 100000; echo the real cause; exit 1");
    scratch.create([with(task("a"), json!({ "checks": checks }))]);
    scratch.start("a").ok();
    scratch.complete("a", "done");
    let ran = scratch.nexus("verify r a").exits(1).says("the real cause");
    assert!(ran.stdout.len() + ran.stderr.len() < 20_000);
}
