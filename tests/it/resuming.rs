//! Commands that take up what an earlier one left.

use serde_json::json;

use crate::support::{Scratch, finished, plan, task, until, with, worker};

#[test]
fn a_plan_resumes_although_its_check_now_names_a_file_that_the_worker_made() {
    let project = Scratch::new();
    let checks = json!([{ "id": "page", "command": "test", "args": ["-s", "work/a/page"] }]);
    let mut plan = plan([with(worker("a", "echo x > $W/page"), json!({ "artifacts": [], "checks": checks }))]);
    project.piped("run --plan -", &plan).ok();
    project.piped("run --plan -", &plan).ok().says("1 accepted");
    // A new run is still held to the rule.
    plan["id"] = "other".into();
    project.piped("run --plan -", &plan).refused("the file argument work/a/page");
}

#[test]
fn repeating_a_cancel_that_never_reached_the_worker_stops_it() {
    let project = Scratch::new();
    project.create([worker("a", "touch started; sleep 600")]);
    let launch = project.spawn("launch r a");
    until("the worker starts", || project.path("started").exists());
    // A folder in the request's place lets the first cancel commit and then fail.
    project.sh("mkdir .bmad-plus/nexus/live/r/a.stop");
    project.act("cancel", "a", json!({ "reason": "Stop." })).refused("Cannot write");
    project.sh("rmdir .bmad-plus/nexus/live/r/a.stop");
    project.act("cancel", "a", json!({ "reason": "Stop." })).refused("already been requested");
    finished(launch).exits(1).says("was cancelled");
}

#[test]
fn a_remembered_list_of_tracked_files_lasts_only_until_the_index_changes() {
    let project = Scratch::new();
    project.write(".gitignore", "*.log\n");
    project.write("work/a/build.log", "one");
    project.git_init();
    project.create([task("a")]);
    project.deliver("a");
    until("the list is remembered", || {
        project.nexus("status r").says("1 accepted");
        project.path(".bmad-plus/nexus/cache/tracked").exists()
    });
    project.nexus("status r").says("1 accepted");
    project.sh("git add -f work/a/build.log");
    project.nexus("status r").says("changed: work/a/build.log");
}

#[test]
fn checking_and_pinning_afresh_allow_arguments_that_name_the_work() {
    let project = Scratch::new();
    let checks = json!([{ "id": "page", "command": "test", "args": ["-s", "work/a/page"] }]);
    let tasks = [with(task("a"), json!({ "artifacts": [], "checks": checks }))];
    project.create(tasks.clone());
    project.write("work/a/page", "x");
    project.piped("check --plan -", &plan(tasks)).ok();
    project.nexus("amend r --reason Pins.").ok();
}

#[test]
fn the_next_claim_accepts_work_that_a_person_has_approved() {
    let project = Scratch::new();
    project
        .create([with(task("a"), json!({ "checkpoint": "review" })), with(task("b"), json!({ "dependsOn": ["a"] }))]);
    project.start("a").ok();
    project.complete("a", "done");
    project.nexus("verify r a").ok();
    project.nexus("claim r --as next").exits(2);
    project.nexus("approve r a").ok().says("It is approved.");
    project.nexus("claim r --as next").ok().says("# Task b");
}

#[test]
fn a_sealed_scope_still_goes_stale_when_an_edit_restores_its_size_and_time() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.deliver("a");
    until("the scope is sealed", || {
        project.nexus("status r").says("1 accepted");
        project.path(".bmad-plus/nexus/cache/seals").exists()
    });
    project.sh("cp -p work/a/result.txt ../was; echo undo > work/a/result.txt; touch -r ../was work/a/result.txt");
    project.nexus("status r").says("changed: work/a/result.txt");
    project.write("work/a/result.txt", "done\n");
    project.nexus("status r").says("1 accepted");
}
