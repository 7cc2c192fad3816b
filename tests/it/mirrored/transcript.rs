//! The session that the original's manual prints, and the name it runs under.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Ran, Scratch, finished, nexus_path, task, with};

const SESSION: &str = "\
$ nexus create --plan nexus-plan.json
Nexus run example — durable task coordination
result: not started; verification=pending; acceptance=pending
Use inspect --json for recorded evidence and reconciliation observations.
$ nexus start example result --input host.json
Nexus run example — durable task coordination
result: running; verification=pending; acceptance=pending
  Attempt: ATTEMPT; host: my-assistant/session-1
Use inspect --json for recorded evidence and reconciliation observations.
$ nexus record example result --input rec.json
Nexus run example — durable task coordination
result: completed; verification=pending; acceptance=pending
  Attempt: ATTEMPT; host: my-assistant/session-1
Use inspect --json for recorded evidence and reconciliation observations.
$ nexus verify example result
Nexus run example — durable task coordination
result: completed; verification=passed; acceptance=pending
  Attempt: ATTEMPT; host: my-assistant/session-1
Use inspect --json for recorded evidence and reconciliation observations.
$ nexus accept example result
Nexus run example — durable task coordination
result: completed; verification=passed; acceptance=accepted
  Attempt: ATTEMPT; host: my-assistant/session-1
Use inspect --json for recorded evidence and reconciliation observations.
$ nexus inspect example
Nexus run example — durable task coordination
result: completed; verification=passed; acceptance=accepted
  Attempt: ATTEMPT; host: my-assistant/session-1
  Accept only after rechecking current artifacts and resources.
Use inspect --json for recorded evidence and reconciliation observations.
";

fn with_link() -> Scratch {
    let project = Scratch::new();
    symlink(nexus_path(), project.outside("bmad-plus")).unwrap();
    project
}

fn bmad_plus(project: &Scratch, line: &str) -> Ran {
    project.program(project.outside("bmad-plus")).args(line.split_whitespace()).output().unwrap().into()
}

#[test]
fn the_documented_session_replays_line_for_line_under_the_name_bmad_plus() {
    let project = with_link();
    let backend = json!({ "kind": "host", "id": "my-assistant", "sessionId": "session-1" });
    let plan = json!({
        "id": "example",
        "maxParallel": 1,
        "config": { "language": "English" },
        "tasks": [{
            "id": "result",
            "objective": "Produce the requested result in work/result.txt.",
            "acceptance": ["The result satisfies the independent check."],
            "dependsOn": [],
            "scope": ["work"],
            "artifacts": ["work/result.txt"],
            "resources": ["checks/check-result.sh"],
            "checks": [{
                "id": "result-content", "command": "sh", "args": ["checks/check-result.sh"], "cwd": ".", "timeoutMs": 30000
            }],
            "maxAttempts": 2,
            "deadlineMs": 3_600_000,
            "idempotent": true,
            "authorizations": ["Edit work/ and run the listed local check."]
        }]
    });
    project.write("checks/check-result.sh", "grep -q done work/result.txt\n");
    project.write("nexus-plan.json", plan.to_string());
    project.write("host.json", json!({ "backend": backend }).to_string());
    project.write("rec.json", "{}");
    project.git_init();

    let mut attempt = String::new();
    for step in SESSION.split("$ ").skip(1) {
        let (line, expected) = step.split_once('\n').unwrap();
        let ran = bmad_plus(&project, line).ok();
        if line.contains(" start ") {
            attempt = ran.stdout.split_once("Attempt: ").unwrap().1[..36].to_owned();
            let report =
                json!({ "attemptId": attempt, "backend": backend, "outcome": "completed", "summary": "Wrote it." });
            project.write("rec.json", report.to_string());
            project.write("work/result.txt", "done\n");
        }
        assert_eq!((ran.stdout, ran.stderr), (expected.replace("ATTEMPT", &attempt), String::new()), "{line}");
    }
    assert_eq!(project.sh("git status --porcelain").stdout, " M rec.json\n?? work/\n", "the state ignores itself");
}

#[test]
fn the_other_commands_of_bmad_plus_are_refused_by_name() {
    let project = with_link();
    for other in ["install", "doctor", "inspect"] {
        bmad_plus(&project, other).refused(&format!("bmad-plus {other} is not provided here"));
    }
    assert_eq!(bmad_plus(&project, "install --json").exits(1).json()["status"], "error");
    bmad_plus(&project, "nexus").refused("Use nexus create --plan FILE");
    bmad_plus(&project, "nexus verfy").refused("Nexus: Use nexus create --plan FILE").says("did you mean \"verify\"?");
}

#[test]
fn options_may_come_before_the_action() {
    let project = with_link();
    project.create([task("a")]);
    project.write("host.json", crate::support::host().to_string());
    let run = bmad_plus(&project, "nexus --json -d . --input host.json start r a").ok().json();
    assert_eq!(run["tasks"][0]["attempts"][0]["execution"], "running");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "objective": "long ".repeat(1000) }))]);
    for line in ["inspect r", "inspect r --json", "inspect", "status r", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = finished(project.command(line).stdout(writer).spawn().unwrap());
        assert_eq!((ran.code, ran.stderr.as_str()), (0, ""), "{line}");
    }
}
