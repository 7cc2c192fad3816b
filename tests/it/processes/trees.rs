//! No process outlives its attempt, and nexus claims that only where it can prove it.
#![cfg(target_os = "linux")]

use rustix::process::{Signal, kill_process};
use serde_json::json;

use super::{assert_contains, is_alive};
use crate::support::*;

/// Leaves an orphan that is in a session of its own, ignores SIGTERM and holds the output pipes.
const ESCAPE: &str =
    "(setsid sh -c 'trap \"\" TERM; echo $$ >$0.new; mv $0.new $0; exec sleep 600' $O/orphan &); await orphan";

fn completed_with_check(scratch: &Scratch, script: &str, timeout_ms: u32) {
    let checks = json!([with(check(&scratch.script(script))[0].clone(), json!({ "timeoutMs": timeout_ms }))]);
    scratch.create([with(task("a"), json!({ "checks": checks }))]);
    scratch.start("a").ok();
    scratch.complete("a", "done");
}

#[test]
fn a_timed_out_check_takes_its_setsid_grandchild_with_it() {
    // On a busy machine a short timeout can come before the grandchild does.
    let escaped = [500, 5000, 60_000].into_iter().find_map(|timeout_ms| {
        let scratch = Scratch::new();
        completed_with_check(&scratch, &format!("{ESCAPE}; await never"), timeout_ms);
        scratch.nexus("verify r a").exits(1);
        scratch.is_marked("orphan").then_some(scratch)
    });
    let scratch = escaped.unwrap();
    assert!(!is_alive(scratch.marked_pid("orphan")));
    let verification = &scratch.attempt("a")["verification"];
    assert_eq!(verification["status"], "ambiguous");
    assert_eq!(verification["checks"][0]["timedOut"], true);
}

#[test]
fn a_leftover_child_that_holds_the_pipe_is_ended_and_does_not_fail_the_check() {
    let scratch = Scratch::new();
    completed_with_check(&scratch, &format!("{ESCAPE}; echo fine"), 120_000);
    scratch.nexus("verify r a").ok();
    assert!(!is_alive(scratch.marked_pid("orphan")));
    assert_eq!(scratch.attempt("a")["verification"]["checks"][0]["stdout"], "fine\n");
}

#[test]
fn a_worker_and_its_descendants_end_when_their_supervisor_is_killed() {
    let scratch = Scratch::new();
    let script = format!("[ $NEXUS_ATTEMPT = 2 ] || {{ {ESCAPE}; mark worker $$; await never; }}");
    scratch.create([with(scratch.scripted("a", &script), json!({ "maxAttempts": 1 }))]);
    let mut launch = scratch.spawn("launch r a");
    let pids = ["worker", "orphan"].map(|name| scratch.marked_pid(name));
    signal(&launch, Signal::KILL);
    launch.wait().unwrap();
    until("both are gone", || !pids.into_iter().any(is_alive));
    assert_contains(&scratch.run_in_place(0).one("settled a")["summary"], "supervisor died");
}

#[test]
fn cancel_stops_a_running_worker_with_sigterm_first() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", "trap 'echo tidied; exit' TERM; mark worker $$; await never")]);
    let launch = scratch.spawn("launch r a");
    let worker = scratch.marked_pid("worker");
    scratch.act("cancel", "a", json!({ "reason": "Not needed." })).ok();
    finished(launch).exits(1);
    assert!(!is_alive(worker));
    let attempt = scratch.attempt("a");
    assert_eq!(attempt["execution"], "ambiguous");
    assert_eq!(attempt["process"]["receipt"]["output"]["stdout"]["text"], "tidied\n");
}

#[test]
fn cancel_stops_a_running_check() {
    let scratch = Scratch::new();
    completed_with_check(&scratch, "mark check $$; await never", 600_000);
    let verify = scratch.spawn("verify r a");
    let check = scratch.marked_pid("check");
    scratch.act("cancel", "a", json!({ "reason": "Not needed." })).ok();
    finished(verify).exits(1);
    assert!(!is_alive(check));
    assert_eq!(scratch.attempt("a")["verification"]["status"], "ambiguous");
}

/// Marks the worker, its guard, and the guard's keeper, which is the fourth field of the guard's `stat`.
const FAMILY: &str = "mark worker $$; mark keeper $(cut -d ' ' -f 4 /proc/$PPID/stat); mark guard $PPID";

fn waits_in_its_first_attempt(scratch: &Scratch) {
    let script = format!("[ $NEXUS_ATTEMPT = 2 ] || {{ {ESCAPE}; {FAMILY}; await go; }}");
    scratch.create([scratch.scripted("a", &script)]);
}

#[test]
fn a_killed_guard_takes_its_worker_and_descendants_with_it_and_the_task_is_retried() {
    let scratch = Scratch::new();
    waits_in_its_first_attempt(&scratch);
    let running = scratch.supervise("--no-isolate");
    kill_process(scratch.marked_pid("guard"), Signal::KILL).unwrap();
    let events = running.exits(0);
    assert_contains(&events.all("worker-ended a")[0]["failure"]["reason"], "killed by SIGKILL");
    assert!(!is_alive(scratch.marked_pid("worker")));
    assert!(!is_alive(scratch.marked_pid("orphan")));
}

#[test]
fn a_check_whose_guard_is_killed_fails_and_is_gone() {
    let scratch = Scratch::new();
    let checks = check(&scratch.script(&format!("{FAMILY}; await never")));
    scratch.create([with(task("a"), json!({ "checks": checks }))]);
    let checking = scratch.spawn("check r");
    kill_process(scratch.marked_pid("guard"), Signal::KILL).unwrap();
    finished(checking).exits(1).says("killed by SIGKILL");
    assert!(!is_alive(scratch.marked_pid("worker")));
}

#[test]
fn a_worker_ends_when_its_guard_is_killed_while_its_supervisor_cannot_act() {
    let scratch = Scratch::new();
    waits_in_its_first_attempt(&scratch);
    let mut launch = scratch.spawn("launch r a");
    let guard = scratch.marked_pid("guard");
    signal(&launch, Signal::STOP);
    kill_process(guard, Signal::KILL).unwrap();
    launch.kill().unwrap();
    launch.wait().unwrap();
    until("both are gone", || !is_alive(scratch.marked_pid("worker")) && !is_alive(scratch.marked_pid("orphan")));
}

#[test]
fn a_guard_goes_on_without_its_keeper() {
    let scratch = Scratch::new();
    waits_in_its_first_attempt(&scratch);
    let running = scratch.supervise("--no-isolate");
    kill_process(scratch.marked_pid("keeper"), Signal::KILL).unwrap();
    scratch.set_mark("go");
    assert_eq!(running.exits(0).tasks("launched"), ["a"]);
}

#[test]
fn killing_both_guard_and_keeper_leaves_the_attempt_to_a_person_since_its_worker_may_live() {
    let scratch = Scratch::new();
    let script = format!("[ $NEXUS_ATTEMPT = 2 ] || {{ {FAMILY}; await go; }}; {DONE}");
    scratch.create([worker("a", &scratch.script(&script))]);
    let running = scratch.supervise("--no-isolate");
    let guard = scratch.marked_pid("guard");
    kill_process(scratch.marked_pid("keeper"), Signal::KILL).unwrap();
    kill_process(guard, Signal::KILL).unwrap();
    let events = running.exits(2);
    assert_contains(&events.one("worker-ended a")["failure"]["reason"], "not proved stopped");
    assert!(is_alive(scratch.marked_pid("worker")));
    assert_eq!(scratch.run_in_place(2).tasks("launched"), [""; 0]);

    kill_process(scratch.marked_pid("worker"), Signal::KILL).unwrap();
    scratch.obey(events.one("escalated a")).ok();
    scratch.run_in_place(0);
}

#[test]
fn a_descendant_whose_name_is_not_text_is_ended_too() {
    let scratch = Scratch::new();
    let orphan = "(setsid sh -c 'printf \"a) \\377\" >/proc/$$/comm; echo $$ >$0.new; mv $0.new $0; \
                  while [ -e $0 ]; do sleep 1; done' $O/orphan &); await orphan";
    completed_with_check(&scratch, orphan, 120_000);
    scratch.nexus("verify r a").ok();
    assert!(!is_alive(scratch.marked_pid("orphan")));
}
