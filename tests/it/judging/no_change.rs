//! An agent that changes nothing because it could not write. Recorded streams stand in for the agents.

use serde_json::{Value, json};

use crate::support::{Scratch, check, task, with};

/// Runs an agent that prints `stream`, for a task that then passes, one that fails and one that lacks its artifact.
#[track_caller]
fn names_the_cause(flag: &str, execution: Value, stream: &str, cause: &str) {
    let cases = [
        (json!({}), "no-change"),
        (json!({ "checks": check("false") }), "Check script exited with code 1"),
        (json!({ "artifacts": ["work/a/result.txt"] }), "work/a/result.txt"),
    ];
    for (difference, outcome) in cases {
        let scratch = Scratch::new();
        scratch.write("stream", stream);
        scratch.write("agent", "#!/bin/sh\ncat stream\n");
        scratch.chmod("agent", 0o755);
        scratch.git_init();
        let execution = with(execution.clone(), json!({ "command": "./agent" }));
        let fields = json!({ "execution": execution, "artifacts": [], "checks": check("true"), "maxAttempts": 1 });
        scratch.create([with(with(task("a"), fields), difference)]);
        scratch.nexus(&format!("run r {flag}")).says(outcome).says(cause);
    }
}

#[test]
fn a_read_only_sandbox() {
    let stream = include_str!("../../../fixtures/streams/codex-read-only.jsonl");
    names_the_cause(
        "--isolate",
        json!({ "adapter": "codex-exec" }),
        stream,
        "Set execution.sandbox to workspace-write",
    );
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_sandbox_that_does_not_start() {
    // Where the stream says nothing of it, a trial does. This agent fails that, since it runs no command.
    let silent = include_str!("../../../fixtures/streams/codex-escalation.jsonl");
    let outspoken = silent.replace(r#""aggregated_output":"""#, r#""aggregated_output":"bwrap: No permissions\n""#);
    let execution = json!({ "adapter": "codex-exec", "sandbox": "workspace-write" });
    names_the_cause("--isolate", execution.clone(), &outspoken, "own sandbox did not start");
    names_the_cause("--no-isolate", execution, silent, "own sandbox did not start");
}

#[test]
fn a_denied_tool() {
    let stream = include_str!("../../../fixtures/streams/claude-denied.jsonl");
    names_the_cause("--isolate", json!({ "adapter": "claude-code" }), stream, "execution.allowedTools");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_write_outside_the_tree() {
    let refusal = "sh: 1: cannot create /opt/out: Read-only file system\n";
    let cause = "could not write /opt/out, outside its tree. If it should, list that in the task's writable";
    names_the_cause("--isolate", json!({ "adapter": "command" }), refusal, cause);
    let result = json!({ "type": "result", "subtype": "success", "is_error": false, "result": refusal });
    names_the_cause("--isolate", json!({ "adapter": "claude-code" }), &result.to_string(), cause);
}
