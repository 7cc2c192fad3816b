//! A doubt stands, and can be seen, until a person approves the work, whatever else is done with it.

use serde_json::json;

use super::{WEAKEN, doing_once, doubts, hosted, project, status};
use crate::support::{Ran, Scratch, plan, with};

/// An edit in the project to the very line that [`WEAKEN`] changes.
const CLASH: &str = "sed -i 's/echo 1; }/echo 1; } # mine/' src/lib.sh";

fn done(scratch: &Scratch, options: &str) -> Ran {
    scratch.nexus(&format!("done r a --attempt {} {options}", scratch.attempt("a")["id"]))
}

fn doubted_worker() -> Scratch {
    let scratch = project();
    scratch.create([doing_once(WEAKEN)]);
    scratch.nexus("run r").exits(2);
    scratch
}

fn doubted_host(attempts: u32) -> Scratch {
    let scratch = project();
    scratch.create([with(hosted(), json!({ "maxAttempts": attempts }))]);
    scratch.claim("r", "a");
    scratch.sh(WEAKEN);
    done(&scratch, "").says("changed-tests");
    scratch
}

fn assert_only_approval_ends_it(scratch: &Scratch) {
    scratch.nexus("run r").exits(2);
    scratch.nexus("refresh r").exits(2);
    scratch.nexus("gate r").exits(2);
    assert_eq!(doubts(scratch), ["changed-tests"]);
    scratch.nexus("approve r a").ok().says("accepted");
    scratch.nexus("gate r").ok();
}

#[test]
fn applying_doubted_work_approves_nothing() {
    let scratch = doubted_worker();
    scratch.nexus("apply r a").ok().says("changed-tests").says("Next: nexus run r");
    scratch.nexus("verify r a").refused("only a person can waive");
    assert_only_approval_ends_it(&scratch);
    for format in ["markdown", "junit", "html"] {
        let report = scratch.nexus(&format!("report r --format {format}")).ok();
        report.says("Approved in spite of doubts").says("changed-tests: Check test fails");
    }
}

#[test]
fn applied_work_can_be_approved_straight_away() {
    let scratch = doubted_worker();
    scratch.nexus("apply r a").ok();
    scratch.nexus("approve r a").ok().says("accepted");
}

#[test]
fn work_that_is_forced_in_before_it_was_judged_is_judged_in_the_project() {
    let scratch = project();
    scratch.create([hosted()]);
    let claimed = scratch.nexus("claim r a --as me --private --json").ok().json();
    scratch.sh(&format!("cd {}; {WEAKEN}", claimed["directory"]));
    scratch.act("record", "a", json!({ "outcome": "completed", "summary": "Done." })).ok();
    scratch.sh(CLASH);
    scratch.nexus("apply r a --force").ok();
    assert_only_approval_ends_it(&scratch);
    assert_eq!(scratch.attempts("a").len(), 1);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_new_attempt_that_starts_from_doubted_edits_inherits_the_doubt() {
    let scratch = doubted_worker();
    scratch.nexus("apply r a").ok();
    scratch.nexus("reject r a --note again").ok();
    assert_only_approval_ends_it(&scratch);
}

#[test]
fn an_amendment_that_keeps_the_old_files_from_being_tried_clears_nothing() {
    let scratch = doubted_host(1);
    let amended = plan([with(hosted(), json!({ "maxAttempts": 1, "isolate": false, "objective": "Another." }))]);
    scratch.piped("amend r --plan - --reason other", &amended).ok();
    assert_only_approval_ends_it(&scratch);
}

#[test]
fn releasing_and_reconciling_clear_nothing() {
    let scratch = doubted_host(1);
    scratch.nexus(&format!("release r a --attempt {} --reason away", scratch.attempt("a")["id"])).ok();
    assert_eq!(doubts(&scratch), ["changed-tests"]);
    scratch.act("reconcile", "a", json!({ "outcome": "completed", "summary": "Fine.", "ownerStopped": true })).ok();
    assert_only_approval_ends_it(&scratch);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_next_attempt_cannot_pass_without_being_judged() {
    let scratch = doubted_host(3);
    scratch.act("record", "a", json!({ "outcome": "completed", "summary": "Done." })).ok();
    scratch.nexus("verify r a").refused("only a person can waive").says("nexus done r a");
    assert_only_approval_ends_it(&scratch);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_person_sees_the_doubt_while_the_host_has_it_and_then_the_explanation() {
    let scratch = doubted_host(3);
    scratch.nexus("status r").says("changed-tests: Check test fails");
    scratch.nexus("approve r a").refused("handed in again").says("nexus approve r a").says("Next: nexus done r a");
    let release = format!("release r a --attempt {} --reason away", scratch.attempts("a")[0]["id"]);
    let refused = scratch.nexus(&release).refused("Its current attempt is");
    assert!(!refused.stderr.contains('{'), "{}", refused.stderr);

    for summary in ["One is nine now", "The issue asks for nine"] {
        done(&scratch, &format!("--summary '{summary}'")).exits(2).says("allow field");
        scratch.nexus("status r").says(&format!("Its worker says: {summary}"));
    }
    scratch.nexus("approve r a").ok().says("accepted");
    assert_eq!(status(&scratch)["explanation"], json!(null));
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn approve_and_status_agree_on_the_step_after_a_conflict_and_it_overwrites_nothing() {
    for (idempotent, next) in [(true, "nexus run r"), (false, "nexus reject r a")] {
        let scratch = project();
        scratch.create([with(doing_once(WEAKEN), json!({ "idempotent": idempotent }))]);
        scratch.nexus("run r").exits(2);
        scratch.sh(CLASH);
        let refused = scratch.nexus("approve r a").refused("src/lib.sh");
        let status = status(&scratch);
        let suggested = status["next"].as_str().unwrap();
        assert!(suggested.starts_with(next), "{suggested}");
        assert!(refused.stderr.trim_end().ends_with(suggested), "{}", refused.stderr);
    }
}

#[test]
fn done_and_status_agree_on_how_to_allow_a_stray() {
    let scratch = project();
    scratch.create([with(hosted(), json!({ "scope": ["src"] }))]);
    scratch.claim("r", "a");
    scratch.sh(WEAKEN);
    let done = format!("done r a --attempt {:.8}", scratch.attempt("a")["id"].as_str().unwrap());
    let allow = format!("nexus {done} --allow-stray");
    scratch.nexus(&done).refused(&allow);
    assert_eq!(status(&scratch)["next"], allow);
}
