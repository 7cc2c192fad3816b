//! Verifying again, one task or a whole run.

use serde_json::json;

use super::{accepted_chain, assert_attempts, assert_current, assert_stale};
use crate::support::{Scratch, check, task, with};

#[test]
fn one_refresh_settles_a_formatter_run_over_three_chained_tasks() {
    let project = accepted_chain();
    project.git_init();
    project.sh("for file in work/*/result.txt; do echo >>$file; done");
    project.nexus("gate r").exits(3);
    let ran = project.nexus("refresh r").ok();
    let order = ["a", "b", "c"].map(|id| format!("{id}: passed, and accepted again\n")).concat();
    assert!(ran.stdout.starts_with(&order), "{}", ran.stdout);
    for id in ["a", "b", "c"] {
        assert_attempts(&project, id, 1);
        assert_eq!(project.attempt(id)["verificationHistory"].as_array().unwrap().len(), 1);
    }
    let settled = project.inspect();
    project.nexus("refresh r").ok();
    assert_eq!(project.inspect(), settled);
}

#[test]
fn a_change_upstream_stales_every_dependent_until_each_is_verified_or_it_is_undone() {
    let project = accepted_chain();
    project.write("work/a/result.txt", "done again");
    assert_stale(&project, "c", "upstream task a: changed: work/a/result.txt");
    project.nexus("verify r b").refused("upstream task a");
    project.nexus("verify r a").ok().says("a: completed; verification=passed; acceptance=pending");
    project.nexus("accept r a").ok();
    assert_stale(&project, "c", "work/a/result.txt");
    project.write("work/a/result.txt", "done\n");
    project.nexus("verify r a").ok();
    project.nexus("accept r a").ok();
    assert_current(&project, "c");
}

#[test]
fn verifying_again_spends_nothing_even_after_failing() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "maxAttempts": 1 }))]);
    project.deliver("a");
    project.nexus("verify r a").refused("Verification requires");
    for round in 0..3 {
        project.write("work/a/result.txt", "broken");
        project.nexus("refresh r").exits(1).says("a is not done");
        project.write("work/a/result.txt", format!("done {round}"));
        project.nexus("refresh r").ok();
    }
    assert_attempts(&project, "a", 1);
}

#[test]
fn work_that_never_passed_needs_a_retry() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.start("a").ok();
    project.complete("a", "wrong");
    project.nexus("verify r a").exits(1);
    project.write("work/a/result.txt", "done");
    project.nexus("verify r a").refused("retry");
    project.nexus("refresh r").exits(1);
}

#[test]
fn refresh_does_not_accept_what_was_never_accepted() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.start("a").ok();
    project.complete("a", "done");
    project.nexus("verify r a").ok();
    project.write("work/a/result.txt", "done again");
    project.nexus("refresh r").exits(2);
    assert_current(&project, "a");
    assert_eq!(project.task("a")["integration"], "pending");
}

#[test]
fn tasks_that_keep_staling_each_other_are_tried_twice() {
    let project = Scratch::new();
    let meddling = |id: &str, other: &str| {
        let script = format!("echo {id} >>../tries; mkdir -p work/{other}; echo more >>work/{other}/log");
        with(task(id), json!({ "checks": check(&script) }))
    };
    project.create([meddling("a", "b"), meddling("b", "a")]);
    ["a", "b"].iter().for_each(|id| project.deliver(id));
    project.sh("rm ../tries");
    project.nexus("refresh r").exits(3);
    assert_eq!(project.read("../tries"), "a\nb\na\nb\n");
}

#[test]
fn refresh_says_why_it_could_not_verify_a_task() {
    let project = accepted_chain();
    project.sh("rm work/b/result.txt");
    project.nexus("refresh r").exits(3).says("missing").says("work/b/result.txt");
}
