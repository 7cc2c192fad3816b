//! `fixtures/version-2-project` was written by nexus 0.1.0, and is never made again: users have runs like it.

use serde_json::Value;

use super::{STATE, assert_evidence_is_whole, copy_of};

const ACCEPTED: [&str; 5] = ["accepted", "retried", "approved", "collected", "isolated"];

#[test]
fn a_stored_run_opens_whole_and_current() {
    let scratch = copy_of("version-2-project");
    assert!(assert_evidence_is_whole(&scratch.root, "mixed") >= 10);
    let gate = scratch.nexus("gate mixed --json").exits(1).json();
    let with_verdict = |verdict: &str| {
        let tasks = gate["tasks"].as_array().unwrap().iter().filter(|task| task["status"] == verdict);
        tasks.map(|task| task["taskId"].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(with_verdict("passed"), ACCEPTED);
    assert_eq!(with_verdict("failed"), ["crashed", "failed"]);
    assert_eq!(with_verdict("unfinished"), ["cancelled", "running", "waiting", "added"]);
    assert_eq!(scratch.nexus("inspect mixed --json").ok().stderr, "");
    scratch.nexus("logs mixed collected").ok().says("line 12 of the work on collected");
    scratch.nexus("logs mixed retried --attempt 1").ok().says("retried is not done");

    scratch.chmod("work/accepted/run.sh", 0o644);
    scratch.nexus("status mixed").ok().says("work/accepted/run.sh");
}

/// Whether every field of `old` is in `new` with the same value.
fn is_kept(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(key, value)| is_kept(value, &new[key])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_kept(old, new))
        }
        _ => old == new,
    }
}

#[test]
fn a_stored_run_can_be_carried_on_and_loses_nothing() {
    let scratch = copy_of("version-2-project");
    let stored = || serde_json::from_str::<Value>(&scratch.read(&format!("{STATE}/runs/mixed.json"))).unwrap();
    let before = stored()["run"].take();
    let running = before["tasks"].as_array().unwrap().iter().position(|task| task["id"] == "running").unwrap();
    scratch.write("work/running/result.txt", "done\n");
    scratch.nexus(&format!("done mixed running --attempt {}", before["tasks"][running]["attempts"][0]["id"])).ok();

    let after = stored()["run"].take();
    let untouched = (0..11).filter(|&task| task != running).map(|task| format!("/tasks/{task}"));
    for part in untouched.chain(["/plan", "/planHash", "/amendments", "/createdAt", "/gate"].map(String::from)) {
        assert!(is_kept(before.pointer(&part).unwrap(), after.pointer(&part).unwrap()), "{part} has changed");
    }
}
