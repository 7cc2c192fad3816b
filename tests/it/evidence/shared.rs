//! Paths that tasks take turns with.

use serde_json::{Value, json};

use super::{assert_current, assert_stale, retry};
use crate::support::{Scratch, host, plan, task, with};

fn sharing(id: &str) -> Value {
    with(task(id), json!({ "shared": ["lock", "node_modules"] }))
}

fn project_of(tasks: impl IntoIterator<Item = Value>) -> Scratch {
    let project = Scratch::new();
    project.write(".gitignore", "node_modules/\n");
    project.write("lock", "");
    project.git_init();
    project.create(tasks);
    project
}

fn work(project: &Scratch, id: &str, result: &str) {
    project.start(id).ok();
    project.sh(&format!("echo {id} >>lock; mkdir -p node_modules/{id}; touch node_modules/{id}/index.js"));
    project.complete(id, result);
}

fn deliver(project: &Scratch, id: &str) {
    work(project, id, "done");
    project.nexus(&format!("verify r {id}")).ok();
    project.nexus(&format!("accept r {id}")).ok();
}

#[test]
fn an_attempt_holds_the_path_in_every_run_until_it_is_verified() {
    let project = project_of([sharing("a"), sharing("b")]);
    project.piped("create --plan -", &with(plan([sharing("c")]), json!({ "id": "other" }))).ok();
    work(&project, "a", "done");
    project.start("b").refused("lock is held by task a of run r");
    project.piped("start other c --input -", &host()).refused("lock is held by task a of run r");
    project.nexus("verify r a").ok();
    project.piped("start other c --input -", &host()).ok();
    project.write("lock", "c");
    project.nexus("accept r a").ok();
}

#[test]
fn the_path_is_evidence_for_the_last_task_that_passed_with_it() {
    let project = project_of([sharing("a"), with(sharing("b"), json!({ "dependsOn": ["a"] }))]);
    deliver(&project, "a");
    work(&project, "b", "done");
    assert_current(&project, "a");
    project.nexus("verify r b").ok();
    project.nexus("accept r b").ok();
    project.sh("rm -r node_modules");
    project.nexus("gate r").ok();

    project.write("lock", "by hand");
    assert_current(&project, "a");
    assert_stale(&project, "b", "changed: lock");
    project.nexus("refresh r").ok();
}

#[test]
fn a_failed_turn_leaves_the_last_pass_stale_and_refresh_settles_it() {
    let project = project_of([sharing("a"), with(sharing("b"), json!({ "dependsOn": ["a"] }))]);
    deliver(&project, "a");
    work(&project, "b", "wrong");
    project.nexus("verify r b").exits(1);
    assert_stale(&project, "a", "changed: lock");
    project.nexus("refresh r").exits(1);
    assert_current(&project, "a");
    retry(&project, "b").ok();
    project.complete("b", "done");
    project.nexus("verify r b").ok();
}

#[test]
fn a_shared_path_overlaps_no_scope() {
    let owner = with(task("b"), json!({ "scope": ["work/b", "lock"] }));
    Scratch::new().piped("create --plan -", &plan([sharing("a"), owner])).refused("lock");
}

#[test]
fn a_stale_dependency_and_the_task_that_holds_its_path_do_not_wait_for_each_other() {
    let project = project_of([sharing("a"), with(sharing("b"), json!({ "dependsOn": ["a"] }))]);
    deliver(&project, "a");
    work(&project, "b", "done");
    project.write("work/a/result.txt", "done, and formatted");
    project.nexus("verify r b").refused("upstream task a");
    project.nexus("refresh r").exits(2);
    project.nexus("verify r b").ok();
}
