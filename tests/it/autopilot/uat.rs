//! Human acceptance, under each `uat.mode`.

use serde_json::{Value, json};

use super::{CONFIG, at_checkpoint};
use crate::support::{Ran, Scratch, after, check, task, with};

const PAGE: &str = "_bmad-output/uat/uat-r.html";

/// A finished task with two statements, and then `ship`, which is at the delivery checkpoint.
fn built(config: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(CONFIG, config);
    let statements = json!({ "acceptance": ["It adds.", "It shows </script><b>totals</b>."] });
    scratch.create([with(task("a"), statements), at_checkpoint(after(task("ship"), &["a"]), "delivery")]);
    scratch.finish("a").ok();
    scratch
}

impl Scratch {
    /// Records a pass for the first statement, and `second` for the other.
    fn answer(&self, second: Value) -> Ran {
        let mut results = self.all_passed("r");
        results["answers"][1] = with(results["answers"][1].clone(), second);
        self.piped("uat record r --input -", &results)
    }
}

fn failure() -> Value {
    json!({ "result": "failed", "class": "product", "note": "No totals." })
}

#[test]
fn the_gate_says_awaiting_failed_passed_or_stale() {
    let scratch = built("");
    let gate = || scratch.nexus("uat gate r");
    gate().exits(2).says("r: awaiting; 0 of 2 passed");
    let mut partial = scratch.all_passed("r");
    partial["answers"].as_array_mut().unwrap().pop();
    scratch.piped("uat record r --input -", &partial).ok();
    gate().exits(2).says("1 unanswered");
    scratch.answer(failure()).ok();
    gate().exits(1).says("failed (product): No totals.").says("nexus reject r a");
    scratch.answer(json!({ "result": "blocked", "note": "No login." })).ok();
    gate().exits(1).says("blocked: No login.");
    let passed = scratch.all_passed("r");
    scratch.piped("uat record r --input -", &passed).ok();
    gate().ok().says("r: passed; 2 of 2 passed (tested by QA)");

    scratch.write("work/a/result.txt", "done differently\n");
    gate().exits(3);
    scratch.nexus("refresh r").exits(2);
    scratch.piped("uat record r --input -", &passed).ok();
    gate().exits(3).says("the work has changed since");
}

#[test]
fn unsound_results_are_refused_whole() {
    let scratch = built("");
    scratch.answer(json!({ "result": "failed", "note": "Wrong." })).refused("answers[1], for task a, needs a class");
    scratch.answer(json!({ "result": "failed", "class": "data", "note": " " })).refused("needs a note");
    scratch.answer(json!({ "result": "skipped" })).refused("answers[1].result");
    scratch.answer(json!({ "statement": "It flies." })).refused("not about one of the run's statements");
    scratch.answer(json!({ "statement": "It adds." })).refused("for the second time");
    let other = with(scratch.all_passed("r"), json!({ "runId": "other" }));
    scratch.piped("uat record r --input -", &other).refused("for run other, not r");
    Ran::from(scratch.command("uat record r --input -").env("NEXUS_ATTEMPT", "1").output().unwrap())
        .refused("for people");
    scratch.nexus("uat gate r").exits(2).says("2 unanswered");
}

#[test]
fn advisory_offers_the_page_and_never_holds_delivery() {
    let scratch = built("");
    scratch.finish("ship").exits(2).says("Human acceptance: awaiting").says("nexus uat page r").says("nexus approve");
    scratch.sh(&format!("mkdir -p _bmad-output/uat; ln -s ../../work/a/result.txt {PAGE}"));
    scratch.nexus("uat page r").ok().says(PAGE);
    assert_eq!(scratch.read("work/a/result.txt"), "done\n");
    let page = scratch.read(PAGE);
    assert!(page.contains("It adds.") && !page.contains("<b>totals"), "{page}");
    scratch.answer(failure()).ok();
    scratch.nexus("status r").says("Human acceptance: failed (1 of 2 passed, 1 failed or blocked, tested by QA)");
    scratch.nexus("approve r ship").ok();
    scratch.nexus("run r").ok().says("Human acceptance: failed");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn gate_holds_delivery_whatever_its_policy() {
    for policy in ["require_approval", "auto"] {
        let scratch = built(&format!("uat: {{mode: gate}}\ncheckpoints: {{delivery: {policy}}}"));
        scratch.write(CONFIG, "uat: {mode: advisory}");
        scratch.finish("ship").exits(2).says("waits for a person to try the work");
        scratch.answer(failure()).ok();
        scratch.nexus("accept r ship").refused("Delivery waits for human acceptance to pass.");
        scratch.nexus("approve r ship").exits(1);
        scratch.answer(json!({})).ok();
        if policy == "require_approval" {
            scratch.nexus("approve r ship").ok();
        }
        scratch.nexus("run r").ok().says("Human acceptance: passed");

        scratch.answer(failure()).ok();
        scratch.nexus("gate r").exits(2).says("Human acceptance: failed");
    }
}

#[test]
fn off_builds_no_page_and_says_so() {
    let scratch = built("uat:\n  mode: off\ncheckpoints: {delivery: auto}");
    scratch.nexus("uat page r").refused("Human acceptance is off");
    assert!(!scratch.path(PAGE).exists());
    scratch.finish("ship").ok();
    scratch.nexus("run r").ok().says("Human acceptance is off");
}

#[test]
fn a_partial_file_leaves_an_earlier_failure_standing() {
    let scratch = built("");
    scratch.answer(failure()).ok();
    let mut partial = with(scratch.all_passed("r"), json!({ "tester": "Bob" }));
    partial["answers"].as_array_mut().unwrap().pop();
    scratch.piped("uat record --input -", &partial).ok().says("(tested by Bob, QA)").says("No totals. (QA)");
    let sheet = scratch.nexus("uat gate --json").exits(1).json();
    assert_eq!([&sheet["statements"][0]["tester"], &sheet["statements"][1]["tester"]], ["Bob", "QA"]);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_without_scopes_can_be_tried_before_and_after_it_is_committed() {
    let scratch = Scratch::new();
    scratch.write("notes", "Notes\n");
    scratch.git_init();
    let feature = |id: &str| {
        json!({
            "id": id,
            "objective": format!("Add {id}."),
            "acceptance": ["It adds.", "It totals."],
            "checks": check(&format!("test -e {id}")),
            "execution": { "adapter": "command", "command": "touch", "args": [id] },
        })
    };
    scratch.piped("create --plan -", &json!({ "id": "r", "tasks": [feature("a"), feature("b")] })).ok();
    scratch.nexus("run r").ok();
    scratch.nexus("undo r b").ok();
    scratch.nexus("uat page").ok().says(PAGE);
    let passed = scratch.all_passed("r");
    scratch.nexus("commit").ok();
    assert_eq!(scratch.sh("git status --porcelain").stdout, "");

    scratch.piped("uat record r --input -", &passed).ok().says("r: passed; 2 of 2 passed");
    scratch.write("a", "A later edit.\n");
    let failed = scratch.answer(failure()).ok().says("takes a new run");
    assert!(!failed.stdout.contains("nexus reject"), "{}", failed.stdout);
    scratch.nexus("uat gate r").exits(1);
    scratch.nexus("uat page r").ok();
    scratch.nexus("reject r a --note No").refused("The run is closed");
}
