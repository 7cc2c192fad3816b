//! Checks that run in the project while hosts have trees inside it.
//!
//! A file named `result.txt` stands for a test: `find` discovers it wherever it lies, as jest would.

use serde_json::{Value, json};

use super::claimed::Claim;
use super::{Events, repository};
use crate::support::{Scratch, check, finished, task, with};

const NO_RESULT_IS_BROKEN: &str = "! find . -name result.txt -exec cat {} + | grep broken";

/// Hands in work for task `a` in place, and gives the command that has it judged.
fn work_in_place(scratch: &Scratch) -> String {
    let reply = scratch.nexus("claim r a --as bob --json").ok().json();
    scratch.write("work/a/result.txt", "sound");
    reply["done"].as_str().unwrap().replacen("nexus ", "", 1)
}

fn project_with_claim(settings: Value, unfinished: &str) -> Scratch {
    let scratch = repository();
    scratch.create([with(task("a"), settings), task("b")]);
    Claim::take(&scratch, "b").write("work/b/result.txt", unfinished);
    scratch
}

#[test]
fn a_claimed_tree_fails_no_check_in_place_and_no_gate() {
    for isolate in [true, false] {
        let scratch = project_with_claim(json!({ "checks": check(NO_RESULT_IS_BROKEN), "isolate": isolate }), "broken");
        let done = work_in_place(&scratch);
        scratch.nexus("check r a").ok();
        scratch.nexus(&done).ok().says("a: accepted");
        assert_eq!(scratch.nexus("gate r --json").json()["checks"]["passed"], true);

        scratch.write("work/a/result.txt", "broken");
        scratch.nexus("check r a").exits(1).says("broken");
    }
}

#[test]
fn a_claimed_tree_passes_no_check_in_place() {
    let scratch = project_with_claim(json!({ "checks": check("grep -r needle --include=result.txt .") }), "needle");
    let done = work_in_place(&scratch);
    scratch.nexus("check r a").exits(1);
    scratch.nexus(&done).exits(1);
}

#[test]
fn a_tree_that_comes_and_goes_while_checks_run_decides_nothing() {
    let scratch = repository();
    let crawl = format!("found=$(find . -name result.txt -exec cat {{}} +); {}", scratch.announcing("crawled"));
    let script = format!("{}; {crawl}; {}; [ $found = sound ]", scratch.pausing(), scratch.awaiting("deleted"));
    scratch.create([with(task("a"), json!({ "checks": check(&script) })), task("b")]);
    let done = scratch.command(&work_in_place(&scratch)).spawn().unwrap();
    scratch.sh(&scratch.awaiting("paused")).ok();
    Claim::take(&scratch, "b").write("work/b/result.txt", "broken");
    scratch.announce("resume");
    scratch.sh(&format!("{}; rm -rf .bmad-plus/nexus/trees/*", scratch.awaiting("crawled"))).ok();
    scratch.announce("deleted");
    finished(done).ok().says("a: accepted");
}

#[test]
fn checks_of_a_javascript_project_never_touch_a_claimed_tree() {
    let scratch = repository();
    scratch.write("package.json", "{}");
    let rewrite = check("find . -name result.txt -exec sh -c 'echo formatted > $0' {} ';'");
    scratch.create([with(task("a"), json!({ "checks": rewrite })), task("b")]);
    let claim = Claim::take(&scratch, "b");
    claim.write("work/b/result.txt", "unfinished");
    // A check that rewrites the work fails, as it does in place.
    scratch.nexus(&work_in_place(&scratch)).exits(1).says("work/a/result.txt");
    assert_eq!(std::fs::read_to_string(claim.directory.join("work/b/result.txt")).unwrap(), "unfinished");
}
