use std::io::{BufRead, BufReader};

use serde_json::json;

use super::{follow, hand_in, held_check};
use crate::support::{Scratch, finished, task, until, with};

#[test]
fn a_repair_takes_one_more_command() {
    let project = Scratch::new();
    project.create([task("a")]);
    let failed = hand_in(&project, "a", "half").exits(1).says("a is not done").says("exited with code 7");
    project.write("work/a/result.txt", "done");
    follow(&project, &failed).ok().says("accepted");
    assert_eq!(project.attempts("a").len(), 2);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn repeating_done_prints_the_same_outcome_and_spends_nothing() {
    let project = Scratch::new();
    let once = with(task("once"), json!({ "idempotent": false }));
    let last = with(task("last"), json!({ "maxAttempts": 1 }));
    let asks = with(task("asks"), json!({ "checkpoint": "design" }));
    project.create([task("good"), task("bad"), once, last, asks]);
    let cases =
        [("good", "done", 0, 1), ("bad", "", 1, 2), ("once", "", 1, 1), ("last", "", 1, 1), ("asks", "done", 2, 1)];
    for (id, result, code, count) in cases {
        let done = format!("done r {id} --attempt {}", &project.claim("r", id)[..6]);
        project.write(&format!("work/{id}/result.txt"), result);
        let first = project.nexus(&done).exits(code);
        assert_eq!(project.nexus(&done).exits(code).stdout, first.stdout);
        assert_eq!(project.attempts(id).len(), count, "{id}");
    }
}

#[test]
fn a_superseded_or_unknown_attempt_is_refused() {
    let project = Scratch::new();
    project.create([task("a")]);
    let first = project.claim("r", "a");
    project.nexus(&format!("release r a --attempt {first} --reason Gone")).ok();
    project.claim("r", "a");
    project.write("work/a/result.txt", "done");
    for attempt in [first.as_str(), "zz", "''"] {
        project.nexus(&format!("done r a --attempt {attempt}")).exits(1).says("Nexus: ");
    }
    assert_eq!(project.attempt("a")["execution"], "running");
}

#[test]
fn a_missing_artifact_is_reported_before_anything_is_recorded() {
    let project = Scratch::new();
    project.create([task("a")]);
    let done = format!("done r a --attempt {}", project.claim("r", "a"));
    let before = project.read(".bmad-plus/nexus/runs/r.json");
    project.nexus(&done).refused("work/a/result.txt");
    assert_eq!(project.read(".bmad-plus/nexus/runs/r.json"), before);
    project.write("work/a/result.txt", "done");
    project.nexus(&done).ok();
}

#[test]
fn the_hint_for_a_stray_lets_a_person_allow_it() {
    let project = Scratch::new();
    project.write("README", "before");
    project.git_init();
    project.create([with(task("a"), json!({ "checks": crate::support::check("grep -q after README") }))]);
    let done = format!("done r a --attempt {}", project.claim("r", "a"));
    project.write("work/a/result.txt", "done");
    project.write("README", "after");
    let allow = format!("{done} --allow-stray");
    project.nexus(&done).refused(&allow);
    project.nexus(&allow).ok().says("accepted");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn an_interrupted_done_is_finished_by_repeating_it() {
    for signal in ["TERM", "KILL"] {
        let project = Scratch::new();
        project.create([with(task("a"), json!({ "checks": held_check(&project), "maxAttempts": 1 }))]);
        let done = format!("done r a --attempt {}", project.claim("r", "a"));
        project.write("work/a/result.txt", "done");
        let first = project.spawn(&done);
        until("the check begins", || project.outside("begun").exists());

        project.sh(&format!("kill -{signal} {}", first.id()));
        assert_ne!(finished(first).code, 0);
        until("the check has stopped", || project.nexus("status r a --json").json()["state"] != "running");
        std::fs::write(project.outside("go"), "").unwrap();
        project.nexus(&done).ok().says("accepted");
    }
}

#[test]
fn an_approved_task_is_finished_by_repeating_done() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "checkpoint": "design" }))]);
    let waiting = hand_in(&project, "a", "done").exits(2).says("work/a/result.txt");
    follow(&project, &waiting).ok();
    project.nexus(&format!("done r a --attempt {}", project.attempt("a")["id"])).ok().says("accepted");
}

#[test]
fn a_second_done_waits_for_the_first_and_gives_its_outcome() {
    for (verdict, code) in [("true", 0), ("false", 1)] {
        let project = Scratch::new();
        let mut checks = held_check(&project);
        let script = format!("echo ran >>../runs; {}; {verdict}", checks[0]["args"][1].as_str().unwrap());
        checks[0]["args"][1] = json!(script);
        project.create([with(task("a"), json!({ "checks": checks, "isolate": false }))]);
        let done = format!("done r a --attempt {}", project.claim("r", "a"));
        project.write("work/a/result.txt", "done");

        let first = project.spawn(&done);
        until("the check begins", || project.outside("begun").exists());
        let mut second = project.spawn(&done);
        let note = BufReader::new(second.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(note.contains("waiting for it"), "{note}");
        project.mark("go");
        assert_eq!(finished(first).exits(code).stdout, finished(second).exits(code).stdout);
        assert_eq!(project.read("../runs"), "ran\n");
    }
}
