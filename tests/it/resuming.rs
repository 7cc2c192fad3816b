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
