//! Changing a run's plan and pins.

use serde_json::{Value, json};

use super::{accepted_chain, assert_attempts, assert_current, assert_stale, retry};
use crate::support::{Ran, Scratch, after, check, plan, task, with};

fn amend(project: &Scratch, tasks: impl IntoIterator<Item = Value>) -> Ran {
    project.piped("amend r --reason 'Needs changed.' --plan -", &plan(tasks))
}

#[test]
fn unaffected_tasks_keep_their_evidence_and_the_old_plan_is_kept() {
    let project = accepted_chain();
    let before = project.inspect()["plan"].clone();
    let a = with(task("a"), json!({ "maxAttempts": 5, "objective": "Reworded." }));
    let b = with(after(task("b"), &["a"]), json!({ "checks": check("true") }));
    let ran = amend(&project, [task("new"), after(task("c"), &["b"]), b, a]).ok();
    ran.says("added task new").says("b: changed checks").says("a: changed objective, maxAttempts").says("again: c, b");
    assert_current(&project, "a");
    assert_stale(&project, "b", "amended");
    assert_stale(&project, "c", "upstream task b");
    let amendment = &project.inspect()["amendments"][0];
    assert_eq!((&amendment["previousPlan"], &amendment["reason"]), (&before, &json!("Needs changed.")));
    project.nexus("refresh r").exits(2);
    assert_current(&project, "c");
}

#[test]
fn a_fixed_verifier_lets_failed_work_be_verified_without_an_attempt() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "maxAttempts": 1 }))]);
    project.start("a").ok();
    project.complete("a", "DONE");
    project.nexus("verify r a").exits(1);
    project.write("checks/done.sh", "grep -qi done work/$1/result.txt\n");
    let before = project.inspect();
    project.nexus("amend r --reason case --dry-run").ok().says("Would amend").says("checks/done.sh");
    assert_eq!(project.inspect(), before);
    project.nexus("amend r --reason case").ok().says("pinned again checks/done.sh");
    project.nexus("verify r a").ok();
    project.nexus("accept r a").ok();
    assert_attempts(&project, "a", 1);
}

#[test]
fn a_higher_limit_allows_another_attempt_but_not_another_verification() {
    let project = Scratch::new();
    project.create([with(task("a"), json!({ "maxAttempts": 1 }))]);
    project.start("a").ok();
    project.complete("a", "wrong");
    project.nexus("verify r a").exits(1);
    retry(&project, "a").refused("Attempt limit");
    amend(&project, [task("a")]).ok();
    project.nexus("verify r a").refused("retry");
    retry(&project, "a").ok();
}

#[test]
fn an_active_task_keeps_its_place_its_scope_and_its_execution() {
    let project = Scratch::new();
    project.create([task("a"), task("b")]);
    project.start("a").ok();
    let wider = with(task("a"), json!({ "scope": ["work/a", "more"] }));
    for changed in [task("b"), wider, crate::support::worker("a", "true")] {
        amend(&project, [changed]).refused("Task a has an active attempt");
    }
    project.piped("amend r --reason why --plan -", &with(plan([task("a")]), json!({ "id": "other" }))).refused("id");
    project.nexus("amend r --reason ' '").refused("reason");
    amend(&project, [with(task("a"), json!({ "checks": check("true") }))]).ok().says("removed task b");
}

#[test]
fn a_new_dependency_is_part_of_the_fingerprint() {
    let project = Scratch::new();
    project.create([task("a"), task("b")]);
    ["a", "b"].iter().for_each(|id| project.deliver(id));
    amend(&project, [task("a"), after(task("b"), &["a"])]).ok();
    assert_stale(&project, "b", "amended");
    amend(&project, [task("a"), task("b")]).ok();
    assert_current(&project, "b");
}
