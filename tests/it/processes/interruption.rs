//! Signals, and resuming after them.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use super::{Running, assert_contains, is_alive};
use crate::support::*;

const FIRST_HANGS: &str = "[ $NEXUS_ATTEMPT = 2 ] || { mark worker $$; await never; }";

#[test]
fn ctrl_c_and_sigterm_stop_the_workers_and_cost_nothing() {
    for (sent, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let scratch = Scratch::new();
        let hanging = with(scratch.scripted("b", FIRST_HANGS), json!({ "maxAttempts": 1, "dependsOn": ["a"] }));
        scratch.create([worker("a", DONE), hanging]);
        let running = Running::start(scratch.command("run r --json").process_group(0));
        let worker = scratch.marked_pid("worker");
        // As a terminal sends it.
        kill_process_group(Pid::from_child(&running.child), sent).unwrap();
        let events = running.exits(code);
        assert!(!is_alive(worker));
        assert_eq!(events.one("interrupted")["next"], "nexus run r");
        assert_eq!(scratch.attempt("b")["execution"], "cancelled");
        assert_eq!(scratch.supervise("").exits(0).tasks("launched"), ["b"]);
    }
}

#[test]
fn an_interrupted_check_is_run_again_without_its_worker() {
    for sent in [Signal::TERM, Signal::KILL] {
        let scratch = Scratch::new();
        let checks = check(&scratch.script("[ -e $O/check ] || { mark check; await never; }"));
        scratch.create([with(worker("a", DONE), json!({ "checks": checks, "maxAttempts": 1, "idempotent": false }))]);
        let mut running = scratch.supervise("");
        scratch.marked("check");
        signal(&running.child, sent);
        running.child.wait().unwrap();
        assert_eq!(scratch.supervise("").exits(0).tasks("launched"), [""; 0]);
    }
}

#[test]
fn an_interrupted_check_is_not_blamed_for_a_later_failure() {
    let scratch = Scratch::new();
    let checks = check(&scratch.script("mark check; await never"));
    scratch.create([with(worker("a", DONE), json!({ "checks": checks, "maxAttempts": 1 }))]);
    let running = scratch.supervise("--no-isolate");
    scratch.marked("check");
    signal(&running.child, Signal::TERM);
    running.exits(143);
    fs::remove_file(scratch.path("work/a/result.txt")).unwrap();
    assert_contains(&scratch.run_in_place(1).one("escalated a")["why"], "artifact is missing");
}

#[test]
fn a_task_that_is_not_idempotent_still_needs_a_person_after_a_kill() {
    let scratch = Scratch::new();
    scratch.create([with(scratch.scripted("a", FIRST_HANGS), json!({ "idempotent": false, "maxAttempts": 1 }))]);
    let running = scratch.supervise("--no-isolate");
    scratch.marked("worker");
    drop(running);
    let events = scratch.run_in_place(2);
    assert_eq!(events.tasks("launched"), [""; 0]);
    scratch.obey(events.one("escalated a")).ok();
    scratch.run_in_place(0);
}

#[test]
fn a_run_that_was_told_to_ignore_hangups_survives_one() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", "mark worker; await go")]);
    let running =
        Running::start(scratch.program("sh").args(["-c", "trap '' HUP; exec \"$0\" run r --json"]).arg(nexus_path()));
    scratch.marked("worker");
    signal(&running.child, Signal::HUP);
    scratch.set_mark("go");
    running.exits(0);
}

#[test]
fn a_run_whose_file_is_damaged_meanwhile_stops_its_workers_and_says_so() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", FIRST_HANGS)]);
    let run = scratch.spawn("run r");
    let worker = scratch.marked_pid("worker");
    scratch.write(".bmad-plus/nexus/runs/r.json", "{");
    finished(run).refused("r.json");
    assert!(!is_alive(worker));
}

/// xorshift, so that a failure can be had again.
fn random(state: &mut u64, below: u64) -> u64 {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    *state % below
}

fn survives_twenty_kills(count: u64, flags: &str, mut seed: u64) {
    let scratch = Scratch::new();
    // Each worker looks for its predecessor, and leaves a child behind. Both are known by the script's own text.
    let script = "for old in $(cat $O/$NEXUS_TASK 2>/dev/null); do \
                    grep -qs \"W=$W;.*$O\" /proc/$old/cmdline && mark twice $NEXUS_TASK; \
                  done; (await never; :) & echo $$ $! >>$O/$NEXUS_TASK";
    let tasks = (0..count).map(|n| {
        let dependencies: Vec<_> = (n >= 20).then(|| format!("t{}", random(&mut seed, n))).into_iter().collect();
        with(scratch.scripted(&format!("t{n}"), script), json!({ "dependsOn": dependencies, "maxAttempts": 1 }))
    });
    scratch.piped("create --plan -", &with(plan(tasks), json!({ "maxParallel": 8 }))).ok();

    let mut accepted = Vec::new();
    for _ in 0..20 {
        let mut running = scratch.supervise(flags);
        // Events come from every stage of eight tasks at once, so a count of them picks any kind of moment.
        (0..=random(&mut seed, count * 3 / 10)).for_each(|_| assert!(running.next().is_some()));
        signal(&running.child, Signal::KILL);
        accepted.extend(running.seen.iter().filter(|it| it["event"] == "accepted").map(|it| it["taskId"].clone()));
    }
    let events = scratch.supervise(flags).exits(0);
    assert_eq!(events.one("finished")["tasks"].as_array().unwrap().len() as u64, count);
    assert!(events.tasks("launched").iter().all(|task| !accepted.contains(&json!(task))));
    assert!(!scratch.is_marked("twice"));
    // Workers, their children and their guards all have the project as their folder.
    let in_project = |entry: fs::DirEntry| fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd == scratch.root);
    until("no process is left", || !fs::read_dir("/proc").unwrap().flatten().any(in_project));
}

#[test]
#[ignore = "long"]
fn sixty_tasks_in_place_survive_twenty_kills() {
    survives_twenty_kills(60, "--no-isolate", 0x9e37_79b9_7f4a_7c15);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn two_hundred_tasks_in_private_views_survive_twenty_kills() {
    survives_twenty_kills(200, "", 0x2545_f491_4f6c_dd1d);
}
