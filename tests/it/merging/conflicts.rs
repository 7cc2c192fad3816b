//! Work that does not fit with what arrived before it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::*;
use crate::support::after;

/// `a` has replaced the first line of the notes, and so has `b`, whose work is still to be handed in.
fn rivals(scratch: &Scratch) -> Host<'_> {
    scratch.create([job("a"), with(job("b"), json!({ "maxAttempts": 2 }))]);
    let first = Host::begin(scratch, "a", &replace("one", "from a"));
    let second = Host::begin(scratch, "b", &format!("{}; echo '- b' >> log.md", replace("one", "from b")));
    first.done().ok();
    second
}

/// A worker that ends its first attempt only after the task `other` has arrived, and keeps its last brief.
fn slow_worker(scratch: &Scratch, id: &str, other: &str, first: &str, again: &str) -> Value {
    let script = format!(
        r#"cp "$NEXUS_BRIEF" {}; if [ $NEXUS_ATTEMPT = 1 ]; then {}; {}; {first}; else {again}; fi"#,
        scratch.event("brief").display(),
        scratch.announcing("began"),
        scratch.awaiting(other),
    );
    with(worker(id, &script), json!({ "maxAttempts": 1 }))
}

/// A task that changes nothing that matters, and announces that those before it have arrived.
fn herald(scratch: &Scratch, dependencies: &[&str]) -> Value {
    after(worker("herald", &scratch.announcing("arrived")), dependencies)
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_worker_gets_its_patch_back_for_free_and_is_told_whose_lines_it_met() {
    let scratch = project();
    let began = scratch.awaiting("began");
    let first = format!("{}; echo '- b' >> log.md", replace("one", "from b"));
    let again = format!("if grep -r '<<<<<<<' notes.txt; then exit 1; fi; {}", replace("from a", "from both"));
    scratch.create([
        worker("a", &format!("{began}; {}", replace("one", "from a"))),
        worker("bystander", &format!("{began}; {}", replace("three", "3"))),
        herald(&scratch, &["a", "bystander"]),
        slow_worker(&scratch, "b", "arrived", &first, &again),
    ]);
    scratch.nexus("run r").ok().says("cannot be merged with those that task a made");

    let brief = fs::read_to_string(scratch.event("brief")).unwrap();
    assert!(brief.contains("those that task a made") && brief.contains("    -one\n    +from b\n"), "{brief}");
    assert!(!brief.contains("log.md"), "{brief}");
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "from both"), ("three", "3")]));
    assert_eq!(scratch.read("log.md"), "# Changes\n- b\n");
    scratch.nexus("remove r").ok();
}

#[test]
fn work_that_passes_only_without_later_work_goes_back_for_free() {
    let scratch = project_with("echo old > name");
    let caller = slow_worker(&scratch, "b", "arrived", "cp name call", "cp name call");
    scratch.create([
        worker("a", &format!("{}; echo new > name", scratch.awaiting("began"))),
        herald(&scratch, &["a"]),
        checked_by(caller, "cmp name call"),
    ]);
    scratch.nexus("run r").ok();
    let brief = fs::read_to_string(scratch.event("brief")).unwrap();
    assert!(brief.contains("It passes by itself, but not together with the work of task"), "{brief}");
    assert_eq!(scratch.read("call"), "new\n");
}

#[test]
fn a_conflict_with_the_user_names_no_task() {
    let scratch = project();
    scratch.create([job("a"), job("b")]);
    let first = Host::begin(&scratch, "a", &replace("three", "3"));
    let second = Host::begin(&scratch, "b", &replace("one", "from b"));
    scratch.sh(&replace("one", "mine"));
    first.done().ok();
    second.done().exits(1).says("those that someone in the project made");
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "mine"), ("three", "3")]));
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_host_that_stands_in_its_tree_is_given_a_new_one() {
    let scratch = project();
    let host = rivals(&scratch);
    scratch.nexus("check r b").exits(1).says("cannot be merged with those that task a made");
    let reply = host.done_from_inside().exits(1).json();
    assert!(reply["brief"].as_str().unwrap().contains("+from b"), "{reply}");
    assert_eq!(host.done_from_inside().exits(1).json()["directory"], reply["directory"]);

    let repair = host.repairing(&reply);
    assert_eq!(repair.sh("head -1 notes.txt; tail -1 log.md").stdout, "from a\n- b\n");
    repair.sh(&replace("from a", "from both"));
    repair.done_from_inside().ok();
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "from both")]));
    scratch.nexus("gate r").ok();
    assert!(!host.directory.exists() && !repair.directory.exists());
    scratch.nexus("remove r").ok();
}

#[test]
fn a_host_is_given_the_new_tree_and_its_patch_over_mcp() {
    let scratch = project();
    let host = rivals(&scratch);
    let mut server = scratch.command("mcp").stdin(Stdio::piped()).spawn().unwrap();
    let mut requests = server.stdin.take().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| -> Value {
        writeln!(requests, "{}", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })).unwrap();
        serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap()
    };
    let client = json!({ "name": "test", "version": "1" });
    ask("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }));
    let mut call = |tool: &Value, arguments: &Value| -> Value {
        let reply = ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        serde_json::from_str(reply["result"]["content"][0]["text"].as_str().unwrap()).unwrap()
    };

    let arguments = json!({ "run": "r", "task": "b", "attempt": scratch.attempt("b")["id"] });
    let reply = call(&json!("done"), &arguments);
    assert!(reply["brief"].as_str().is_some_and(|brief| brief.contains("+from b")), "{reply}");
    host.repairing(&reply).sh(&replace("from a", "from both"));
    assert_eq!(call(&reply["next"]["tool"], &reply["next"]["arguments"])["status"], "accepted");
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "from both")]));
    drop(requests);
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_patch_that_has_not_been_redone_is_kept_and_handed_on() {
    let scratch = project();
    scratch.create([job("a"), checked_by(job("b"), "grep -q 'from b' notes.txt")]);
    let first = Host::begin(&scratch, "a", &replace("one", "from a"));
    let second = Host::begin(&scratch, "b", &format!("rm made/b; {}", replace("one", "from b")));
    first.done().ok();
    let repair = second.repairing(&second.done_as_json().exits(1).json());
    scratch.nexus(&format!("{} --reason Enough.", repair.done.replacen("done", "release", 1))).ok();

    scratch.nexus("remove r").refused("notes.txt");
    scratch.nexus("claim r b --as bob").ok().says("+from b");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_tree_that_is_edited_after_its_conflict_is_not_removed_with_the_run() {
    let scratch = project();
    let host = rivals(&scratch);
    let repair = host.repairing(&host.done_from_inside().exits(1).json());
    host.sh("echo 'in the old tree' > late.txt");
    repair.sh(&replace("from a", "from both"));
    repair.done().ok();
    scratch.nexus("remove r").refused("late.txt");
}

#[test]
fn workers_that_all_replace_one_line_take_turns_and_conflict_once() {
    let scratch = project();
    let ids = ["a", "b", "c"];
    let all_began = ids.map(|id| scratch.awaiting(id)).join("; ");
    scratch.create(ids.map(|id| {
        let script = format!(
            "{}; {all_began}; sed '1s/.*/{id}{id}&/' notes.txt > new; mv new notes.txt",
            scratch.announcing(id)
        );
        with(worker(id, &script), json!({ "maxAttempts": 1 }))
    }));
    let ran = scratch.nexus("run r").ok();
    assert_eq!(ran.stdout.matches("cannot be merged").count(), 2, "{ran:?}");
    assert!(ids.iter().all(|id| scratch.read("notes.txt").contains(&id.repeat(2))));
}
