//! `check`, `gate` and `reject`.

use serde_json::json;

use super::{accepted_chain, assert_attempts, assert_stale, retry};
use crate::support::{Scratch, check, plan, task, with};

#[test]
fn check_needs_no_state_reports_every_task_and_runs_identical_checks_once() {
    let project = Scratch::new();
    let counted = |id| with(task(id), json!({ "artifacts": [], "checks": check("echo ran >>../runs") }));
    project.write("plan.json", plan([task("a"), counted("b"), counted("c")]).to_string());
    project.nexus("check --plan plan.json").exits(1).says("a: failed").says("c: passed").says("2 of 3");
    assert_eq!(project.read("../runs"), "ran\n");
    project.nexus("check --plan plan.json b").ok();
    project.write("work/a/result.txt", "done");
    project.nexus("check --plan plan.json --jobs 3").ok();
    assert!(!project.path(".bmad-plus").exists());
}

#[test]
fn check_costs_no_attempt_and_will_not_run_a_changed_verifier() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.start("a").ok();
    project.write("work/a/result.txt", "wrong");
    let before = project.inspect();
    project.nexus("check r a").exits(1).says("a is not done");
    assert_eq!(project.inspect(), before);
    project.write("checks/done.sh", "true");
    project.nexus("check r").exits(1).says("checks/done.sh");
}

#[test]
fn the_gate_exits_with_the_gravest_verdict() {
    let project = Scratch::new();
    project.nexus("gate r").refused("No run");
    project.create([task("a"), task("b"), task("c")]);
    project.deliver("a");
    project.nexus("gate r").exits(2).says("b: unfinished");
    project.write("work/a/result.txt", "done again");
    project.nexus("gate r").exits(3).says("a: stale").says("work/a/result.txt");
    project.start("b").ok();
    project.complete("b", "wrong");
    project.nexus("verify r b").exits(1);
    let gate = project.nexus("gate r --json").exits(1).json();
    let verdicts: Vec<_> = gate["tasks"].as_array().unwrap().iter().map(|task| &task["status"]).collect();
    assert_eq!(verdicts, ["stale", "failed", "unfinished"]);
}

#[test]
fn the_gate_catches_one_task_breaking_another_and_reject_sends_it_back() {
    let project = Scratch::new();
    let fragile =
        json!({ "maxAttempts": 1, "idempotent": false, "checks": check("test ! -e work/b || test -e work/a/fix") });
    project.create([with(task("a"), fragile), task("b")]);
    ["a", "b"].iter().for_each(|id| project.deliver(id));
    project.nexus("gate r --recorded").ok();
    project.nexus("gate r").exits(1).says("a: failed").says("nexus reject r a");

    project.nexus("reject r a --note 'Cope with b.'").ok();
    project.nexus("gate r").exits(2);
    project.nexus("accept r a").exits(1);
    project.nexus("claim r a --as tester").ok().says("Cope with b.");
    project.write("work/a/fix", "");
    project.complete("a", "done");
    project.nexus("verify r a").ok();
    project.nexus("accept r a").ok();
    project.nexus("gate r").ok();
    assert_attempts(&project, "a", 2);
}

#[test]
fn the_gate_does_not_pass_files_that_its_own_checks_changed() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "checks": check("test ! -e ../later || echo >>work/a/result.txt") }))]);
    project.deliver("a");
    project.sh("touch ../later");
    assert_ne!(project.nexus("gate r").code, 0);
}

#[test]
fn rejecting_a_task_stales_its_dependents_and_refresh_does_not_undo_it() {
    let project = accepted_chain();
    project.nexus("reject r a --note Again.").ok();
    assert_stale(&project, "c", "upstream task a");
    project.nexus("refresh r").exits(3);
    assert_eq!(project.task("a")["integration"], "rejected");
    retry(&project, "a").ok();
    project.nexus("reject r a --note Again.").refused("can be rejected");
    project.complete("a", "done, and better");
    project.nexus("verify r a").ok();
    project.nexus("accept r a").ok();
    project.nexus("refresh r").ok();
}

#[test]
fn a_mistaken_argument_is_answered_in_plain_words() {
    let project = Scratch::new();
    project.nexus("gate r --jobs 0").refused("--jobs <N> must be at least 1.");
    project.nexus("run plan.json").refused("use nexus run --plan plan.json");

    project.create([task("a")]);
    let release = format!("release r a --attempt {} --reason x", project.claim("r", "a"));
    project.nexus(&release).ok().says("x. It can be retried.");
}
