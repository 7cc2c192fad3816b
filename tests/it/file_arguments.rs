//! A plan that was valid stays so when its tasks write the files that its arguments name.

use serde_json::{Value, json};

use crate::support::{Scratch, plan, task, with};

fn checking(id: &str, files: &[&str]) -> Value {
    with(task(id), json!({ "checks": [{ "id": "present", "command": "ls", "args": files }] }))
}

#[test]
fn the_work_of_any_task_may_be_named_once_a_run_has_the_plan() {
    let project = Scratch::new();
    let writer = with(checking("a", &["work/a/page", "lock"]), json!({ "shared": ["lock"] }));
    let tasks = [writer, checking("b", &["work/a/page"])];
    project.create(tasks.clone());
    for file in ["work/a/page", "lock", "work/b/result.txt"] {
        project.write(file, "x");
    }
    project.deliver("a");

    let same = plan(tasks);
    project.piped("amend r --plan - --reason Same.", &same).ok();
    project.piped("check --plan -", &same).ok();
    project.nexus("amend r --reason Pins.").ok();
    project.piped("create --plan -", &with(same, json!({ "id": "new" }))).refused("the file argument work/a/page");
}

#[test]
fn an_amendment_must_still_declare_a_file_that_no_task_writes() {
    let project = Scratch::new();
    project.create([task("a")]);
    project.write("checks/new.sh", "true");
    let amended = plan([checking("a", &["checks/new.sh"])]);
    project.piped("amend r --plan - --reason New.", &amended).refused("the file argument checks/new.sh");
}

#[test]
fn the_work_of_a_generated_task_may_be_named_too() {
    let project = Scratch::new();
    let generates =
        json!({ "from": "work/a/result.txt", "checks": [{ "id": "page", "command": "ls", "args": ["site/page"] }] });
    let checks = json!([{ "id": "listed", "command": "true" }]);
    let tasks = [with(task("a"), json!({ "checks": checks, "generates": generates }))];
    project.create(tasks.clone());
    project.start("a").ok();
    project.complete("a", r#"[{ "id": "site", "objective": "Write it.", "acceptance": "Reads.", "scope": ["site"] }]"#);
    project.nexus("verify r a").ok();
    project.nexus("accept r a").ok();
    project.write("site/page", "x");
    project.piped("amend r --plan - --reason Same.", &plan(tasks)).ok();
    project.nexus("amend r --reason Pins.").ok();
}

#[test]
fn the_same_autopilot_command_resumes_after_the_work_has_begun() {
    let project = Scratch::new();
    let command = "autopilot 'A page' --quick --scope site --check 'test -s site/page'";
    project.nexus(command).ok();
    project.write("site/page", "x");
    project.nexus(command).ok().says("nexus claim page implement");
}
