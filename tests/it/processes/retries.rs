//! Restarting with feedback, and the free repeat.

use serde_json::json;

use super::assert_contains;
use crate::support::*;

/// Runs a task whose first attempt does `mistake`, and gives the second attempt's brief.
fn brief_after(mistake: &str, flags: &str) -> serde_json::Value {
    let scratch = Scratch::new();
    scratch
        .create([scratch.scripted("a", &format!("cat >$O/brief; [ $NEXUS_ATTEMPT = 2 ] || {{ {mistake}; exit; }}"))]);
    assert_eq!(scratch.supervise(flags).exits(0).tasks("launched"), ["a", "a"]);
    scratch.marked("brief").into()
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn each_kind_of_failure_is_retried_with_its_cause_in_the_brief() {
    for flags in ["", "--no-isolate"] {
        assert_contains(&brief_after("echo out of ideas >&2; exit 3", flags), "    out of ideas");
        assert_contains(&brief_after("echo wrong >$W/result.txt", flags), "    a is not done");
        assert_contains(&brief_after("kill -9 $$", flags), "killed by SIGKILL");
        let brief = brief_after("true", flags);
        assert_contains(&brief.as_str().unwrap().split_once("did not pass").unwrap().1.into(), "work/a/result.txt");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn deadlines_and_timeouts_are_retried_until_no_attempt_is_left_and_free_their_slot() {
    let scratch = Scratch::new();
    let late = with(worker("late", "sleep 600"), json!({ "deadlineMs": 100 }));
    let checks = json!([with(check("sleep 600")[0].clone(), json!({ "timeoutMs": 100 }))]);
    let tasks = [late, with(worker("slow", DONE), json!({ "checks": checks })), worker("fine", DONE)];
    scratch.piped("create --plan -", &with(plan(tasks), json!({ "maxParallel": 1 }))).ok();
    let events = scratch.run_in_place(1);
    assert_eq!(events.tasks("launched"), ["late", "late", "slow", "slow", "fine"]);
    assert_eq!(events.tasks("accepted"), ["fine"]);
    for name in ["escalated late", "escalated slow"] {
        assert_contains(&events.one(name)["why"], "timed out");
    }
}

#[test]
fn a_check_that_fails_among_editing_workers_is_repeated_free_once_they_have_stopped() {
    let scratch = Scratch::new();
    let fragile = json!({ "checks": check("test ! -e work/b/half-written"), "maxAttempts": 1 });
    scratch.create([
        with(scratch.scripted("a", "await editing"), fragile),
        scratch.scripted("b", "touch $W/half-written; mark editing; await go; rm $W/half-written"),
        worker("c", DONE),
    ]);
    let mut running = scratch.supervise("--no-isolate --jobs 2");
    assert_eq!(running.reaches("verified a")["repeat"], true);
    scratch.set_mark("go");
    let names = running.exits(0).names();
    let position = |name| names.iter().position(|it| it == name).unwrap();
    assert!(position("worker-ended b") < position("accepted a") && position("accepted a") < position("launched c"));
    assert_eq!(scratch.attempts("a").len(), 1);
}

#[test]
fn there_is_only_one_free_repeat() {
    let scratch = Scratch::new();
    let broken = with(scratch.scripted("a", "await editing"), json!({ "checks": check("exit 1"), "maxAttempts": 1 }));
    scratch.create([broken, scratch.scripted("b", "mark editing; await go")]);
    let mut running = scratch.supervise("--no-isolate");
    running.reaches("verified a");
    scratch.set_mark("go");
    assert_eq!(running.exits(1).all("verified a").len(), 2);
}

#[test]
fn checks_that_keep_changing_each_others_files_do_not_go_round_for_ever() {
    let scratch = Scratch::new();
    let meddling = |id: &str, other: &str| {
        with(worker(id, DONE), json!({ "checks": check(&format!("mkdir -p work/{other}; echo x >>work/{other}/x")) }))
    };
    scratch.create([meddling("a", "b"), meddling("b", "a")]);
    assert!(!scratch.supervise("--no-isolate --jobs 1").exits(3).tasks("escalated").is_empty());
}
