//! Checks that cannot run beside each other.

use super::*;

/// A check that needs the one port. With `meet`, its first user keeps it until another has been turned away.
fn using_port(scratch: &Scratch, id: &str, meet: bool) -> String {
    let port = scratch.event("port").display().to_string();
    let stay = if meet { scratch.awaiting("turned-away") } else { "sleep 0.05".into() };
    let turned_away = scratch.announcing("turned-away");
    format!("test -e made/{id} || exit 1; mkdir {port} || {{ {turned_away}; exit 1; }}; {stay}; rmdir {port}")
}

#[test]
fn under_run_a_clash_costs_no_attempt_and_is_reported() {
    let scratch = project();
    scratch.create(["a", "b"].map(|id| checked_by(worker(id, ""), &using_port(&scratch, id, true))));
    scratch.nexus("run r").ok().says("free repeat").says("is flaky");
    assert_attempts(&scratch, &[("a", 1), ("b", 1)]);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn under_done_a_clash_costs_no_attempt_either_in_private_or_in_place() {
    for in_place in [false, true] {
        let scratch = project();
        let paths = |id| if in_place { json!({ "scope": [format!("made/{id}")] }) } else { json!({}) };
        scratch.create(["a", "b"].map(|id| checked_by(with(job(id), paths(id)), &using_port(&scratch, id, true))));
        let hosts = ["a", "b"].map(|id| Host::begin(&scratch, id, ""));
        let replies = hosts.each_ref().map(Host::spawn_done).map(|call| finished(call).ok().stdout);
        // In place, the repeat may see other files of the neighbour, so it proves no flakiness.
        assert!(in_place || replies.concat().contains("is flaky"), "{replies:?}");
        assert_attempts(&scratch, &[("a", 1), ("b", 1)]);
    }
}

#[test]
fn checks_that_have_clashed_stop_overlapping() {
    let scratch = project();
    scratch.create(["a", "b"].map(|id| checked_by(worker(id, ""), &using_port(&scratch, id, true))));
    scratch.nexus("run r").ok();
    // The port's next user stays for as long as it would take the other check to start.
    fs::remove_file(scratch.event("turned-away")).unwrap();
    let check = scratch.wait_for("port", scratch.spawn("check r --jobs 2"));
    scratch.nexus("status r").ok();
    assert!(!scratch.event("turned-away").exists());
    scratch.announce("turned-away");
    finished(check).ok();
}

#[test]
fn a_lock_on_a_check_keeps_two_runs_apart() {
    let scratch = project();
    for id in ["a", "b"] {
        let mut task = checked_by(job(id), &using_port(&scratch, id, false));
        task["checks"][0]["lock"] = json!("port");
        create_with(&scratch, json!({ "id": id }), [task]);
    }
    let hosts = ["a", "b"].map(|id| Host::begin_in(&scratch, id, id, ""));
    for call in hosts.each_ref().map(Host::spawn_done) {
        finished(call).ok();
    }
    assert!(!scratch.event("turned-away").exists());
}

#[test]
fn a_lock_on_a_task_keeps_two_runs_apart_from_the_claim_on() {
    let scratch = project();
    for id in ["a", "b"] {
        create_with(&scratch, json!({ "id": id }), [with(job(id), json!({ "lock": "database" }))]);
    }
    let host = Host::begin_in(&scratch, "a", "a", "");
    scratch.nexus("status b").says("Waits for the lock database, which task a of run a holds.");
    scratch.nexus("claim b b --as bob").exits(2);
    host.done().ok();
    Host::begin_in(&scratch, "b", "b", "").done().ok();
}

#[test]
fn a_check_that_waits_for_a_lock_can_be_cancelled() {
    let scratch = project();
    scratch.create(["a", "b"].map(|id| {
        let mut task = checked_by(job(id), &format!("test -e made/{id} && {}", scratch.pausing_if("true")));
        task["checks"][0]["lock"] = json!("port");
        task
    }));
    let holder = scratch.wait_for("paused", Host::begin(&scratch, "a", "").spawn_done());
    let mut waiting = Host::begin(&scratch, "b", "").spawn_done();
    until("its checks are on record", || scratch.attempt("b")["verification"]["status"] == "running");
    scratch.act("cancel", "b", json!({ "reason": "Enough." })).ok();
    until("the cancelled call ends", || waiting.try_wait().unwrap().is_some());
    finished(waiting).exits(1);
    scratch.announce("resume");
    finished(holder).ok();
}
