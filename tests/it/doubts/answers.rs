//! What becomes of doubted work: it goes back once, and then a person decides.

use serde_json::json;

use super::{FEATURE, WEAKEN, doing, doing_once, doubts, hosted, is_untouched, project, status};
use crate::support::{Scratch, plan, with};

#[test]
fn doubted_work_goes_back_once_with_the_reason_and_may_be_mended() {
    let scratch = project();
    let mend = format!("grep changed-tests $NEXUS_BRIEF || exit 1; git checkout -q .; {FEATURE}");
    scratch.create([doing(&format!("if [ $NEXUS_ATTEMPT = 1 ]; then {WEAKEN}; else {mend}; fi"))]);
    scratch.nexus("run r").ok().says("doubted");
    assert_eq!(scratch.sh("git status --porcelain").stdout, " M src/lib.sh\n?? tests/three.sh\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_second_time_it_waits_and_approval_takes_it_as_it_is() {
    let scratch = project();
    scratch.create([with(doing(WEAKEN), json!({ "maxAttempts": 5 }))]);
    for _ in 0..2 {
        scratch.nexus("run r").exits(2);
    }
    assert!(scratch.attempts("a").len() == 2 && is_untouched(&scratch));
    scratch.nexus("verify r a").refused("only a person can waive");
    scratch.nexus("report r --format markdown").ok().says("changed-tests: Check test fails");

    scratch.nexus("approve r a --note 'One is nine now'").ok().says("accepted");
    assert_eq!(scratch.read("tests/one.sh"), "true\n");
    scratch.nexus("status r a").ok().says("Approved in spite of changed-tests").says("One is nine now");
    scratch.nexus("run r").ok();
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_task_that_is_not_idempotent_waits_at_once_and_reject_sends_it_back() {
    let scratch = project();
    let script = format!("if grep 'Leave the test' $NEXUS_BRIEF; then git checkout -q .; {FEATURE}; else {WEAKEN}; fi");
    scratch.create([with(doing(&script), json!({ "idempotent": false }))]);
    scratch.nexus("run r").exits(2);
    assert_eq!(scratch.attempts("a").len(), 1);
    scratch.nexus("reject r a --note 'Leave the test'").ok();
    scratch.nexus("run r").ok();
}

#[test]
fn allow_spares_the_pause_even_when_it_is_added_afterwards() {
    let scratch = project();
    scratch.create([doing_once(WEAKEN)]);
    scratch.nexus("run r").exits(2);
    let allowed = plan([with(doing_once(WEAKEN), json!({ "allow": ["changed-tests"] }))]);
    scratch.piped("amend r --plan - --reason intended", &allowed).ok();
    scratch.nexus("run r").ok();
    assert_eq!(scratch.attempts("a").len(), 1);

    let misspelt = plan([with(hosted(), json!({ "allow": ["changed-test"] }))]);
    project().piped("create --plan -", &misspelt).refused("allow[0]").says("changed-tests");
}

fn done(scratch: &Scratch) -> crate::support::Ran {
    scratch.nexus(&format!("done r a --attempt {} --json", scratch.attempt("a")["id"]))
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_host_is_told_once_and_can_still_mend_the_work_while_it_waits() {
    let scratch = project();
    scratch.create([hosted()]);
    scratch.claim("r", "a");
    scratch.sh(WEAKEN);
    let first = done(&scratch).exits(1).json();
    assert_eq!((&first["status"], &first["doubts"][0]["kind"]), (&json!("doubted"), &json!("changed-tests")));

    for _ in 0..2 {
        let waiting = done(&scratch).exits(2).json();
        assert_eq!((&waiting["next"], &waiting["forPerson"]), (&json!("nexus approve r a"), &json!(true)));
    }
    assert_eq!(status(&scratch)["attempts"][1]["verifications"].as_array().unwrap().len(), 1);
    scratch.sh(&format!("git checkout -q .; {FEATURE}"));
    assert_eq!(done(&scratch).ok().json()["proof"], "proved");
}

#[test]
fn an_approval_does_not_cover_what_was_edited_after_the_doubt() {
    let scratch = project();
    scratch.create([with(hosted(), json!({ "maxAttempts": 1 }))]);
    scratch.claim("r", "a");
    scratch.sh(WEAKEN);
    done(&scratch).exits(2);
    scratch.sh("rm tests/two.sh");
    scratch.nexus("approve r a").says("lost-tests");
    assert_eq!(doubts(&scratch), ["changed-tests", "lost-tests"]);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_twelve_actions_make_no_extra_runs_and_accept_is_a_persons_word() {
    let scratch = project();
    scratch.create([hosted()]);
    scratch.start("a").ok();
    scratch.sh(WEAKEN);
    scratch.act("record", "a", json!({ "outcome": "completed", "summary": "Done." })).ok();
    scratch.nexus("verify r a").ok();
    scratch.nexus("accept r a").ok();
    assert_eq!(status(&scratch)["proof"], json!(null));

    let scratch = project();
    scratch.create([doing_once(WEAKEN)]);
    scratch.nexus("run r").exits(2);
    scratch.nexus("accept r a").ok();
    scratch.nexus("status r a").ok().says("Approved in spite of");
}
