//! Work that someone takes out of the project by hand, with checks that pass without it.

use serde_json::{Value, json};

use super::{feature, git, repository};
use crate::support::{Scratch, after, check, with};

/// Its checks notice nothing, as when its tests come and go with it.
fn unnoticed(id: &str, script: &str) -> Value {
    with(feature(id, script), json!({ "checks": check("true") }))
}

fn deliver(tasks: &[Value]) -> Scratch {
    let scratch = repository();
    scratch.piped("create --plan -", &json!({ "id": "r", "tasks": tasks })).ok();
    scratch.nexus("run r").ok();
    scratch
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn stashed_work_passes_no_gate_until_it_is_back() {
    let scratch = deliver(&[unnoticed("a", ""), unnoticed("b", "")]);
    git(&scratch, "stash -qu");
    for command in ["refresh r", "run r", "gate r", "commit r"] {
        scratch.nexus(command).exits(3);
    }
    scratch.nexus("status r").says("no longer in CHANGES, a.").says("no longer in CHANGES, b.");
    git(&scratch, "stash pop -q");
    scratch.nexus("commit r").ok().says("Made 2 commits");
}

#[test]
fn work_in_place_that_is_gone_is_not_accepted_again() {
    let scratch = repository();
    let task = json!({ "id": "a", "objective": "Edit the notes.", "scope": ["notes"], "checks": check("true") });
    scratch.piped("create --plan -", &json!({ "id": "r", "tasks": [task] })).ok();
    let attempt = scratch.claim("r", "a");
    scratch.write("notes", "new\n");
    let done = format!("done r a --attempt {attempt}");
    scratch.nexus(&done).ok();
    git(&scratch, "checkout -q notes");
    scratch.nexus(&done).refused("no longer in notes");
    scratch.nexus("refresh r").exits(3).says("no longer in notes");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_that_is_gone_can_be_given_up_or_done_again() {
    let scratch = deliver(&[unnoticed("a", ""), unnoticed("b", "")]);
    git(&scratch, "stash -qu");
    scratch.nexus("undo r b").ok();
    scratch.nexus("reject r a --note again").ok();
    scratch.nexus("run r").ok();
    scratch.nexus("commit r").ok().says("Made 1 commit");
    assert_eq!(git(&scratch, "show HEAD:CHANGES HEAD:a"), "Changes\n- a\na\n");
}

#[test]
fn work_that_is_only_edited_or_that_a_later_task_takes_out_is_checked_again() {
    let tidy = after(unnoticed("b", "rm a; sed -i '/- a/d' CHANGES"), &["a"]);
    let scratch = deliver(&[unnoticed("first", ""), after(unnoticed("a", ""), &["first"]), tidy]);
    scratch.write("first", "edited\n");
    scratch.nexus("refresh r").ok().says("a: passed, and accepted again");
}
