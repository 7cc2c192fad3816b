//! The plan's `setup`, with a script in the place of a package manager.

use super::interruptions::kill;
use super::*;

/// Its manifest names one package a line. They are installed into the ignored `deps`, and locked with a checksum.
const INSTALL: &str =
    "mkdir -p deps; for name in $(cat manifest); do touch deps/$name; done; cksum < manifest > Cargo.lock";

fn packaged_project() -> Scratch {
    project_with(&format!("echo deps/ > .gitignore; echo core > manifest; {INSTALL}"))
}

/// `first` is run before each installation.
fn setup(first: &str) -> Value {
    let script = format!("{first}; {INSTALL}");
    json!({ "setup": { "command": "sh", "args": ["-ec", script], "when": ["manifest", "Cargo.lock"] } })
}

/// A condition that holds where the setup runs in the project, because only there has the work arrived.
fn in_project(scratch: &Scratch) -> String {
    let inode = scratch.sh("ls -i log.md").stdout;
    format!(r#"[ "$(ls -i log.md)" = '{}' ]"#, inode.trim_end())
}

fn needing_package(id: &str) -> Value {
    checked_by(job(id), &format!("test -e deps/{id} && cksum < manifest | cmp - Cargo.lock"))
}

fn add_package<'a>(scratch: &'a Scratch, id: &str) -> Host<'a> {
    Host::begin(scratch, id, &format!("echo {id} >> manifest; {INSTALL}"))
}

#[test]
fn two_tasks_add_a_dependency_each_and_the_lock_file_is_regenerated() {
    let scratch = packaged_project();
    create_with(&scratch, setup("true"), ["a", "b"].map(needing_package));
    let hosts = ["a", "b"].map(|id| add_package(&scratch, id));
    for call in hosts.each_ref().map(Host::spawn_done) {
        finished(call).ok();
    }
    assert_eq!(scratch.sh("sort manifest; ls deps").stdout, "a\nb\ncore\n".repeat(2));
    scratch.nexus("gate r").ok();
    scratch.nexus("remove r").ok();
}

#[test]
fn a_task_need_not_list_the_lock_file() {
    let scratch = packaged_project();
    let task = with(worker("a", &format!("echo a >> manifest; {INSTALL}")), needing_package("a"));
    create_with(&scratch, setup("true"), [with(task, json!({ "scope": ["made/a", "manifest"] }))]);
    scratch.nexus("run r").ok();
    scratch.sh("cksum < manifest | cmp - Cargo.lock");
}

#[test]
fn it_does_not_run_for_other_changes() {
    let scratch = packaged_project();
    create_with(&scratch, setup("false"), [worker("a", "")]);
    scratch.nexus("run r").ok();
}

#[test]
fn a_failure_in_the_tree_is_the_tasks_and_nothing_arrives() {
    let scratch = packaged_project();
    create_with(&scratch, setup("if grep -qx a manifest; then echo 'no such package'; exit 4; fi"), [job("a")]);
    let host = add_package(&scratch, "a");
    scratch.nexus("check r a").exits(1).says("no such package");
    host.done().exits(1).says("setup").says("no such package");
    assert_eq!(scratch.sh("git status --short; ls deps").stdout, "core\n");
}

#[test]
fn a_failure_in_the_project_is_told_and_can_be_tried_again() {
    let scratch = packaged_project();
    let offline = format!("if {} && {}; then echo offline; exit 4; fi", in_project(&scratch), scratch.first_time("x"));
    create_with(&scratch, setup(&offline), [needing_package("a")]);
    let host = add_package(&scratch, "a");
    host.done().exits(1).says("Its files have arrived, but there the setup").says("offline");
    host.done().ok();
    assert_eq!(scratch.sh("cat manifest; ls deps").stdout, "core\na\na\ncore\n");
    assert_attempts(&scratch, &[("a", 1)]);
    scratch.nexus("gate r").ok();
    // The manifest is this task's evidence, although it had arrived before the checks that count.
    scratch.sh("echo b >> manifest");
    scratch.nexus("status r a").says("changed: manifest");
}

#[test]
fn a_kill_in_either_place_is_resumed() {
    for is_in_project in [false, true] {
        let scratch = packaged_project();
        let condition = if is_in_project { in_project(&scratch) } else { "true".into() };
        create_with(&scratch, setup(&scratch.pausing_if(&condition)), [needing_package("a")]);
        let host = add_package(&scratch, "a");
        kill(&scratch, "a", scratch.wait_for("paused", host.spawn_done()));
        assert_eq!(scratch.path("made/a").exists(), is_in_project);
        host.done().ok();
        assert_eq!(scratch.sh("cat manifest; ls deps").stdout, "core\na\na\ncore\n");
        assert_attempts(&scratch, &[("a", 1)]);
    }
}

#[test]
fn a_second_call_waits_for_one_that_is_setting_up() {
    let scratch = packaged_project();
    create_with(&scratch, setup(&scratch.pausing_if("true")), [needing_package("a")]);
    let host = add_package(&scratch, "a");
    let first = scratch.wait_for("paused", host.spawn_done());
    let second = host.spawn_done();
    scratch.announce("resume");
    finished(first).ok();
    finished(second).ok();
    assert_eq!(scratch.read("manifest"), "core\na\n");
}
