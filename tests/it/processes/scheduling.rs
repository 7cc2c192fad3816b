//! What `nexus run` starts and when, alone and among other commands.

use serde_json::json;

use super::Running;
use crate::support::*;

#[test]
fn the_longest_chain_goes_first() {
    let scratch = Scratch::new();
    let [alone, c, b, a] = ["alone", "c", "b", "a"].map(|id| worker(id, DONE));
    scratch.create([alone, after(c, &["b"]), after(b, &["a"]), a]);
    assert_eq!(scratch.supervise("--jobs 1").exits(0).tasks("launched")[..2], ["a", "b"]);
}

#[test]
fn a_freed_slot_is_filled_while_others_work_and_none_is_overfilled() {
    let scratch = Scratch::new();
    let quick = ["a", "b", "c"].map(|id| scratch.scripted(id, "mark $NEXUS_TASK"));
    scratch.create([scratch.scripted("slow", "await c")].into_iter().chain(quick));
    let events = scratch.supervise("--jobs 2").exits(0);
    let busy = events.0.iter().scan(0, |busy, event| {
        *busy += i32::from(event["event"] == "launched") - i32::from(event["event"] == "accepted");
        Some(*busy)
    });
    assert_eq!(busy.max(), Some(2));
}

#[test]
fn tasks_take_turns_with_a_shared_path() {
    let scratch = Scratch::new();
    // Each worker notes how many attempts are running, so an overlap shows however quickly it passes.
    let script = format!(
        "{} inspect r | grep -c ': running;' >>$O/running; echo $NEXUS_TASK >>lock.txt",
        nexus_path().display()
    );
    scratch.create(["a", "b", "c"].map(|id| with(scratch.scripted(id, &script), json!({ "shared": ["lock.txt"] }))));
    assert_eq!(scratch.supervise("--no-isolate").exits(0).tasks("launched"), ["a", "b", "c"]);
    assert_eq!(scratch.read("lock.txt"), "a\nb\nc\n");
    assert_eq!(scratch.marked("running"), "1\n1\n1\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_path_that_a_host_holds_keeps_a_worker_from_starting() {
    for other_run in [false, true] {
        let scratch = Scratch::new();
        let sharing = |task| with(task, json!({ "shared": ["lock.txt"] }));
        let holder = if other_run { "other" } else { "r" };
        if other_run {
            scratch.piped("create --plan -", &json!({ "id": "other", "tasks": [sharing(task("host"))] })).ok();
            scratch.create([sharing(worker("a", DONE))]);
        } else {
            scratch.create([sharing(worker("a", DONE)), sharing(task("host"))]);
        }
        let attempt = scratch.claim(holder, "host");
        assert_eq!(scratch.run_in_place(2).tasks("launched"), [""; 0]);

        scratch.write("work/host/result.txt", "done");
        scratch.nexus(&format!("done {holder} host --attempt {attempt}")).ok();
        assert_eq!(scratch.run_in_place(0).tasks("launched"), ["a"]);
    }
}

#[test]
fn a_run_waits_for_a_path_that_another_runs_worker_holds() {
    let scratch = Scratch::new();
    // The first task of our run shows that the supervisor has had a look, and has passed over the second.
    scratch.create([worker("a", "echo done again > $W/result.txt"), worker("free", DONE)]);
    scratch.piped("create --plan -", &json!({ "id": "other", "tasks": [scratch.scripted("a", "await go")] })).ok();
    let mut other = Running::start(&mut scratch.command("run other --json --no-isolate"));
    other.reaches("launched a");
    let mut ours = scratch.supervise("--no-isolate");
    ours.reaches("accepted free");
    assert!(scratch.attempts("a").is_empty());
    scratch.set_mark("go");
    ours.exits(0);
}

#[test]
fn stale_evidence_is_refreshed_without_redoing_the_work() {
    let scratch = Scratch::new();
    scratch.create([worker("a", DONE), after(worker("b", DONE), &["a"])]);
    scratch.run_in_place(0);
    scratch.write("work/a/result.txt", "done again");
    let events = scratch.run_in_place(0);
    assert_eq!((events.tasks("accepted"), events.tasks("launched")), (vec!["a", "b"], vec![]));
}

#[test]
fn a_dependency_edited_during_the_run_is_refreshed_before_its_dependents_start() {
    let scratch = Scratch::new();
    let dependents = ["x", "y", "z"].map(|id| after(worker(id, DONE), &["a", "slow"]));
    scratch.create([worker("a", DONE), scratch.scripted("slow", "await go")].into_iter().chain(dependents));
    let mut running = scratch.supervise("--no-isolate");
    running.reaches("accepted a");
    scratch.write("work/a/result.txt", "done again");
    scratch.set_mark("go");
    let events = running.exits(0);
    assert_eq!((events.all("accepted a").len(), events.tasks("escalated")), (2, vec![]));
}

#[test]
fn the_gate_catches_one_task_breaking_another() {
    let scratch = Scratch::new();
    let fragile = with(worker("a", DONE), json!({ "checks": check("test ! -e work/b") }));
    scratch.create([fragile, after(worker("b", DONE), &["a"])]);
    assert_eq!(scratch.run_in_place(1).one("finished")["status"], "failed");
    assert!(scratch.nexus("status r").stdout.to_lowercase().contains("gate"));
}

#[test]
fn a_second_run_waits_for_the_first_and_redoes_nothing() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", "await go")]);
    let mut first = scratch.supervise("");
    first.reaches("launched a");
    let mut second = scratch.supervise("");
    second.reaches("queued");
    scratch.set_mark("go");
    first.exits(0);
    assert_eq!(second.exits(0).names(), ["queued", "started", "gate-started", "finished"]);
}

#[test]
fn run_with_a_plan_creates_then_resumes_and_refuses_another_plan() {
    let scratch = Scratch::new();
    scratch.write("plan.json", plan([worker("a", DONE)]).to_string());
    scratch.nexus("run --plan plan.json").ok();
    scratch.nexus("run --plan plan.json").ok().says("1 task, 1 accepted").says("1 attempt in all");
    scratch.write("plan.json", plan([worker("b", DONE)]).to_string());
    scratch.nexus("run --plan plan.json").refused("exists with another plan");
}

#[test]
fn a_host_delivers_its_task_meanwhile_and_the_run_takes_it_from_there() {
    let scratch = Scratch::new();
    let last = after(scratch.scripted("last", "mark go"), &["host"]);
    scratch.create([scratch.scripted("slow", "await go"), task("host"), last]);
    let mut running = scratch.supervise("--no-isolate");
    running.reaches("launched slow");
    scratch.start("host").ok();
    scratch.complete("host", "done");
    running.exits(0);
}

#[test]
fn a_worker_that_was_launched_by_hand_is_waited_for_and_collected() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", "mark started; await go")]);
    let launch = scratch.spawn("launch r a");
    scratch.marked("started");
    let mut running = scratch.supervise("");
    running.reaches("started");
    scratch.set_mark("go");
    finished(launch).ok();
    assert_eq!(running.exits(0).tasks("launched"), [""; 0]);
}

#[test]
fn a_task_cancelled_meanwhile_is_not_started_again_until_the_next_run() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", "[ $NEXUS_ATTEMPT = 2 ] || { mark started; await never; }")]);
    let running = scratch.supervise("");
    scratch.marked("started");
    scratch.act("cancel", "a", json!({ "reason": "Not now." })).ok();
    let events = running.exits(2);
    assert_eq!(events.tasks("launched"), ["a"]);
    scratch.obey(events.one("escalated a")).ok();
}

#[test]
fn what_waits_on_a_host_ends_the_run_with_exit_code_2() {
    let scratch = Scratch::new();
    scratch.create([task("host"), after(worker("a", DONE), &["host"]), worker("b", DONE)]);
    scratch.nexus("run r").exits(2).says("b: accepted").says("nexus claim r host");
}
