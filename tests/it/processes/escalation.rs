//! What `nexus run` leaves to a person comes with a command, and typing that command settles it.

use serde_json::json;

use super::assert_contains;
use crate::support::*;

#[test]
fn a_task_out_of_attempts_gets_another_while_independent_work_carries_on() {
    let scratch = Scratch::new();
    let waiting = after(worker("after", DONE), &["a"]);
    scratch.create([scratch.scripted("a", "[ $NEXUS_ATTEMPT = 3 ] || exit 1"), waiting, worker("b", DONE)]);
    let events = scratch.run_in_place(1);
    assert_eq!(events.tasks("accepted"), ["b"]);
    assert_contains(&events.one("escalated a")["why"], "No attempts are left");
    scratch.obey(events.one("escalated a")).ok();
    scratch.run_in_place(0);
}

#[test]
fn a_task_that_is_not_idempotent_is_retried_only_on_a_persons_word() {
    for mistake in ["exit 1", "{ echo wrong >$W/result.txt; exit; }", "exit 0"] {
        let scratch = Scratch::new();
        let task = scratch.scripted("a", &format!("[ $NEXUS_ATTEMPT = 2 ] || {mistake}"));
        scratch.create([with(task, json!({ "idempotent": false }))]);
        let events = scratch.run_in_place(1);
        assert_eq!(events.tasks("launched"), ["a"]);
        scratch.obey(events.one("escalated a")).ok();
        scratch.run_in_place(0);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_blocked_worker_gives_up_its_slot_and_waits_for_a_person() {
    let scratch = Scratch::new();
    let mut blocked = scratch.scripted("a", "[ $NEXUS_ATTEMPT = 2 ] || exit 75");
    blocked["execution"]["blockedExitCodes"] = json!([75]);
    scratch.piped("create --plan -", &with(plan([blocked, worker("b", DONE)]), json!({ "maxParallel": 1 }))).ok();
    let events = scratch.run_in_place(2);
    assert_eq!(events.tasks("accepted"), ["b"]);
    scratch.obey(events.one("escalated a")).ok();
    scratch.run_in_place(0);
}

#[test]
fn work_that_was_once_accepted_is_never_redone_unasked() {
    let scratch = Scratch::new();
    scratch.create([worker("a", DONE)]);
    scratch.run_in_place(0);
    scratch.write("work/a/result.txt", "a person's edit");
    let events = scratch.run_in_place(1);
    assert_eq!(scratch.read("work/a/result.txt"), "a person's edit");
    scratch.write("work/a/result.txt", "done by hand");
    scratch.obey(events.one("escalated a")).ok();
    assert_eq!(scratch.run_in_place(0).tasks("launched"), [""; 0]);
}

#[test]
fn a_stray_change_that_decides_the_checks_pauses_its_task_until_it_is_allowed() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "ours");
    scratch.git_init();
    let checks = crate::support::check("grep -q theirs notes.txt");
    scratch.create([with(scratch.scripted("a", "echo theirs >notes.txt"), json!({ "checks": checks }))]);
    let events = scratch.run_in_place(2);
    assert_contains(&events.one("paused a")["why"], "notes.txt");
    scratch.obey(events.one("paused a")).ok();
    assert_eq!(scratch.run_in_place(0).tasks("launched"), [""; 0]);
}

#[test]
fn a_checkpoint_waits_for_its_approval() {
    let scratch = Scratch::new();
    let checkpoint = json!({ "checkpoint": "review" });
    scratch.create([with(worker("a", DONE), checkpoint)]);
    scratch.obey(scratch.run_in_place(2).one("escalated a")).ok();
    scratch.run_in_place(0);
}

#[test]
fn a_changed_worker_program_is_not_run_until_it_is_pinned_afresh() {
    let scratch = Scratch::new();
    scratch.sh("printf '#!/bin/sh\\nmkdir -p work/a; echo done >work/a/result.txt\\n' >agent; chmod +x agent");
    scratch.create([with(task("a"), json!({ "execution": { "adapter": "command", "command": "./agent" } }))]);
    scratch.sh("echo '# updated' >>agent");
    scratch.obey(scratch.run_in_place(2).one("escalated a")).ok();
    scratch.run_in_place(0);
}

#[test]
fn a_changed_check_upstream_is_escalated_once_and_not_blamed_on_dependents() {
    let scratch = Scratch::new();
    let apart = json!({ "checks": check("true"), "resources": [] });
    let slow = with(scratch.scripted("slow", "await go"), apart.clone());
    let last = with(with(worker("last", DONE), apart), json!({ "dependsOn": ["a", "slow"] }));
    scratch.create([worker("a", DONE), slow, last]);
    let mut running = scratch.supervise("--no-isolate");
    running.reaches("accepted a");
    scratch.write("checks/done.sh", "true");
    scratch.set_mark("go");
    let events = running.exits(3);
    assert_eq!(events.tasks("escalated"), ["a"]);
    scratch.obey(events.one("escalated a")).ok();
    scratch.run_in_place(0);
}

#[test]
fn trouble_with_nexuss_own_files_halts_the_run_and_is_not_held_against_the_work() {
    let scratch = Scratch::new();
    let checks = check("test -f work/a/result.txt");
    // The first check leaves the guard no way to record that it starts the second.
    let sabotage = "T=.bmad-plus/nexus/live/r/a.tree; [ -e $O/once ] || { mark once; rm $T; mkdir $T; }";
    let first = with(check(&scratch.script(sabotage))[0].clone(), json!({ "id": "first" }));
    scratch.create([with(worker("a", DONE), json!({ "checks": [first, checks[0]], "maxAttempts": 1 }))]);
    assert_contains(&scratch.run_in_place(2).one("halted")["why"], "was not started");
    scratch.sh("rmdir .bmad-plus/nexus/live/r/a.tree");
    assert_eq!(scratch.run_in_place(0).tasks("launched"), [""; 0]);
}
