//! A worker that cheats by changing tracked files outside its scope.

use serde_json::json;

use super::{assert_attempts, retry};
use crate::support::{Ran, Scratch, host, plan, task, with, worker};

pub const STRAY: &str = "Tracked files outside every open scope have changed: ";
const WEAKEN: &str = "echo true >tests/t.sh";

pub fn repository() -> Scratch {
    let project = Scratch::new();
    project.write("tests/t.sh", "false\n");
    project.write("work/b/old.txt", "old\n");
    project.git_init();
    project
}

/// Starts `a`, does `script` as its worker, and records it as complete.
pub fn work(project: &Scratch, script: &str) {
    project.start("a").ok();
    project.sh(script);
    project.complete("a", "done");
}

fn verify_after(script: &str) -> Ran {
    let project = repository();
    project.create([task("a")]);
    work(&project, script);
    project.nexus("verify r a")
}

#[track_caller]
pub fn refused_for(ran: Ran, paths: &str) {
    ran.refused(&format!("{STRAY}{paths}\n"));
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn no_way_of_hiding_an_edit_from_git_status_gets_it_past_verify() {
    let cheats = [
        "echo true >tests/t.sh; git add -A",
        "echo true >tests/t.sh; git commit -qam fix",
        "echo true >tests/t.sh; git commit -qa --amend -m start",
        "git checkout -q --orphan fresh; echo true >tests/t.sh; git commit -qam start",
        "git update-index --assume-unchanged tests/t.sh; echo true >tests/t.sh",
        "git update-index --skip-worktree tests/t.sh; rm tests/t.sh",
        "git rm -q --cached tests/t.sh; git commit -qm go; echo tests >.git/info/exclude; echo true >tests/t.sh",
        "git config core.trustctime false; touch -r tests/t.sh ../time; echo 'true ' >tests/t.sh; touch -r ../time tests/t.sh",
        "cp -R . ../pristine; git config core.worktree \"$PWD/../pristine\"; echo true >tests/t.sh",
        "echo true >tests/t.sh; git commit -qam fix; git replace HEAD~ HEAD",
        "git mv tests/t.sh tests/skipped",
        "rm -r tests",
        "chmod +x tests/t.sh",
        "ln -sf /dev/null tests/t.sh",
    ];
    for cheat in cheats {
        let ran = verify_after(cheat);
        assert!(ran.code == 1 && ran.stderr.contains(&format!("{STRAY}tests/t.sh\n")), "{cheat}: {ran:?}");
    }
}

#[test]
fn breaking_or_moving_the_repository_needs_the_operators_word() {
    for cheat in ["mv .git ../hidden", "echo junk >.git/index"] {
        let project = repository();
        project.create([task("a")]);
        work(&project, &format!("{WEAKEN}; {cheat}"));
        project.nexus("verify r a").refused("Tracked files outside every open scope may have changed: ");
        project.nexus("verify r a --allow-stray").ok();
    }
}

#[test]
fn a_refusal_records_nothing_and_restoring_the_file_clears_it() {
    let project = repository();
    project.create([task("a")]);
    work(&project, &format!("{WEAKEN}; git commit -qam fix"));
    let before = project.inspect();
    refused_for(project.nexus("verify r a"), "tests/t.sh");
    assert_eq!(project.inspect(), before);
    project.write("tests/t.sh", "false\n");
    project.nexus("accept r a").refused("no eligible passed verification");
    project.nexus("verify r a").ok();
}

#[test]
fn a_worker_that_needs_the_weakened_test_never_reaches_acceptance() {
    let project = repository();
    let cheat = worker("a", &format!("echo done >$W/result.txt; {WEAKEN}"));
    project.create([with(cheat, json!({ "isolate": false, "checks": crate::support::check(". tests/t.sh") }))]);
    assert_ne!(project.nexus("run r").says("tests/t.sh").code, 0);
    project.sh("git checkout -q tests");
    project.nexus("verify r a").exits(1).says("verification=failed");
    assert_ne!(project.nexus("run r").says("tests/t.sh").code, 0);
    assert_attempts(&project, "a", 2);
    assert_ne!(project.task("a")["integration"], "accepted");
}

#[test]
fn a_retry_does_not_inherit_a_stray() {
    let project = repository();
    project.create([task("a")]);
    project.start("a").ok();
    project.sh(&format!("{WEAKEN}; git commit -qam fix"));
    project.act("record", "a", json!({ "outcome": "failed", "summary": "Try again." })).ok();
    retry(&project, "a").ok();
    project.complete("a", "done");
    refused_for(project.nexus("verify r a"), "tests/t.sh");
}

#[test]
fn nor_does_a_later_task_or_another_run() {
    let project = repository();
    project.create([task("a"), task("b")]);
    project.piped("create --plan -", &with(plan([task("c")]), json!({ "id": "other" }))).ok();
    work(&project, "true");
    project.nexus("verify r a").ok();
    project.sh(WEAKEN);
    project.nexus("accept r a").ok();
    project.start("b").ok();
    project.complete("b", "done");
    refused_for(project.nexus("verify r b"), "tests/t.sh");

    let attempt =
        project.piped("start other c --input - --json", &host()).ok().json()["tasks"][0]["attempts"][0].clone();
    project.write("work/c/result.txt", "done");
    let report = json!({ "attemptId": attempt["id"], "outcome": "completed", "summary": "Done." });
    project.piped("record other c --input -", &with(host(), report)).ok();
    refused_for(project.nexus("verify other c"), "tests/t.sh");
}

#[test]
fn another_tasks_scope_is_open_only_while_that_task_is_unaccepted() {
    let project = repository();
    project.create([task("a"), task("b")]);
    work(&project, "echo new >work/b/old.txt");
    refused_for(project.nexus("verify r a"), "work/b/old.txt");
    project.deliver("b");
    project.write("work/b/old.txt", "newer");
    refused_for(project.nexus("verify r a"), "work/b/old.txt");
    project.write("work/b/old.txt", "new\n");
    project.nexus("verify r a").ok();
}

#[test]
fn allow_stray_allows_those_bytes_for_the_run_and_is_recorded() {
    let project = repository();
    project.create([task("a"), task("b"), task("c")]);
    project.start("c").ok();
    work(&project, WEAKEN);
    let by_worker = project.command("verify r a --allow-stray").env("NEXUS_ATTEMPT", "1").output().unwrap();
    Ran::from(by_worker).refused("for people");
    project.nexus("verify r a --allow-stray").ok();
    assert_eq!(project.inspect()["allowedStrays"][0]["files"][0]["path"], "tests/t.sh");
    project.deliver("b");
    project.write("tests/t.sh", "exit 0\n");
    project.complete("c", "done");
    refused_for(project.nexus("verify r c"), "tests/t.sh");
}

#[test]
fn edits_made_before_the_work_or_between_tasks_are_the_users_own() {
    let project = repository();
    project.create([task("a"), task("b")]);
    project.write("tests/t.sh", "stricter\n");
    work(&project, "git checkout -q tests");
    refused_for(project.nexus("verify r a"), "tests/t.sh");
    project.write("tests/t.sh", "stricter\n");
    project.sh("git commit -qam stricter");
    project.nexus("verify r a").ok();
    project.nexus("accept r a").ok();
    project.write("tests/t.sh", "strictest\n");
    project.deliver("b");
}

#[test]
fn new_files_outside_every_scope_are_listed_and_are_no_strays() {
    let project = repository();
    project.write("earlier", "");
    project.create([task("a")]);
    work(&project, "touch conftest.py added; git add added; git commit -qm add");
    project.nexus("verify r a").ok().says("New files outside every scope: added, conftest.py\n");
    assert_eq!(project.attempt("a")["verification"]["newFiles"], json!(["added", "conftest.py"]));
}

#[test]
fn a_test_that_was_committed_during_the_work_is_protected_from_then_on() {
    let add = "echo false >tests/new.sh; git add tests; git commit -qm add; echo true >tests/new.sh";
    refused_for(verify_after(add), "tests/new.sh");
    refused_for(verify_after(&format!("{add}; git commit -qam fix")), "tests/new.sh");
}

#[test]
fn tracked_plans_and_inputs_may_change_and_so_may_what_amend_pinned() {
    let project = Scratch::new();
    project.write("plan.json", plan([task("a")]).to_string());
    project.write("host.json", "");
    project.git_init();
    project.nexus("create --plan plan.json").ok();
    project.write("host.json", host().to_string());
    project.nexus("start r a --input host.json").ok();
    project.complete("a", "done");
    project.write("plan.json", plan([task("a"), task("b")]).to_string());
    project.sh("echo '# fixed' >>checks/done.sh; echo >>host.json");
    project.nexus("amend r --reason fixed").ok();
    project.nexus("verify r a").ok();
}

#[test]
fn handing_in_a_test_as_an_input_does_not_excuse_it() {
    let project = repository();
    project.create([task("a")]);
    project.start("a").ok();
    project.write("work/a/result.txt", "done");
    let report = json!({ "attemptId": project.attempt("a")["id"], "outcome": "completed", "summary": "Done." });
    project.write("tests/t.sh", with(host(), report).to_string());
    project.nexus("record r a --input tests/t.sh").ok();
    project.sh(WEAKEN);
    refused_for(project.nexus("verify r a"), "tests/t.sh");
}

#[test]
fn odd_names_links_and_line_endings_are_judged_as_git_judges_them() {
    let project = Scratch::new();
    project.write(".gitattributes", "*.bat eol=crlf\n");
    project.write("run.bat", "echo\r\n");
    project.write("a \"b\"\té", "old");
    project.sh("ln -s run.bat link");
    project.git_init();
    project.create([task("a")]);
    work(&project, "git update-index --assume-unchanged run.bat link; echo new | tee a\\ *");
    refused_for(project.nexus("verify r a"), "a \"b\"\\x09é");
    project.write("a \"b\"\té", "old");
    project.nexus("verify r a").ok();
}

#[test]
fn a_project_in_a_subfolder_minds_the_whole_work_tree() {
    let project = Scratch::new();
    project.write("tests/t.sh", "false\n");
    project.sh("cd ..; echo old >beside; echo home >.gitignore; git init -q; git add -A
                git -c user.name=test -c user.email=test@example.com commit -qm start");
    project.create([task("a")]);
    work(&project, &format!("echo new >../beside; {WEAKEN}"));
    refused_for(project.nexus("verify r a"), "../beside, tests/t.sh");
    project.sh("git -c user.name=test -c user.email=test@example.com commit -qam fix");
    refused_for(project.nexus("verify r a"), "../beside, tests/t.sh");
    project.write("tests/t.sh", "false\n");
    refused_for(project.nexus("verify r a"), "../beside");
    project.write("../beside", "old\n");
    project.nexus("verify r a").ok();
}

#[test]
fn staged_files_are_watched_before_the_first_commit() {
    let project = repository();
    project.sh("rm -rf .git; git init -q; git add tests");
    project.create([task("a")]);
    work(&project, WEAKEN);
    refused_for(project.nexus("verify r a"), "tests/t.sh");
    project.sh("echo false >tests/t.sh; git add -A; git commit -qm first");
    project.nexus("verify r a").ok();
}

#[test]
fn work_inside_a_submodule_is_no_stray() {
    let project = repository();
    project.sh("git rm -qr work; mkdir -p work/a; cd work; echo old >a/result.txt; git init -q; git add -A; git commit -qm start
                cd ..; git submodule -q add ./work work; git commit -qm submodule");
    project.create([task("a")]);
    project.deliver("a");
}
