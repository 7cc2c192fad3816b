//! Tasks that have no scope.

use super::*;

#[test]
fn a_task_needs_only_an_id_an_objective_and_checks() {
    let scratch = project();
    scratch.piped("create --plan -", &json!({ "id": "r", "tasks": [job("a")] })).ok();
    let host = Host::begin(&scratch, "a", "echo more >> log.md; rm notes.txt");
    assert_ne!(host.directory, scratch.root);
    assert_eq!(scratch.sh("git status --short").stdout, "");
    host.done().ok();
    assert_eq!(scratch.sh("git status --short").stdout, " M log.md\n D notes.txt\n?? made/a\n");
    scratch.nexus("gate r").ok();
}

#[test]
fn it_cannot_change_another_tasks_scope_or_a_protected_file() {
    let scratch = project_with("mkdir theirs; echo theirs > theirs/file");
    let scoped = with(job("b"), json!({ "scope": ["theirs"], "resources": ["checks/done.sh"] }));
    scratch.create([job("a"), scoped]);
    let host = Host::begin(&scratch, "a", "echo mine | tee theirs/file theirs/new > checks/done.sh");
    let reply = host.done_as_json().ok().json();
    assert_eq!(reply["leftOut"], json!(["checks/done.sh", "theirs/file", "theirs/new"]));
    assert_eq!(scratch.sh("git status --short").stdout, "?? made/a\n");
    scratch.nexus("remove r").refused("theirs/new");
}

#[test]
fn a_task_with_shared_paths_alone_writes_only_those() {
    let scratch = project();
    scratch
        .create([with(worker("a", "echo more | tee -a log.md > notes.txt"), json!({ "shared": ["log.md", "made"] }))]);
    scratch.nexus("run r").ok().says("notes.txt");
    assert_eq!(scratch.sh("git status --short").stdout, " M log.md\n?? made/a\n");
}

#[test]
fn start_and_launch_give_it_a_private_tree() {
    let scratch = project();
    scratch.create([job("a"), worker("b", "")]);
    let started = scratch.start("a").ok();
    let directory = started.stderr.split_once("its work is done in ").unwrap().1.trim_end();
    fs::write(format!("{directory}/made/a"), "a").unwrap();
    scratch.act("record", "a", json!({ "outcome": "completed", "summary": "Written." })).ok();
    scratch.nexus("launch r b").ok();
    scratch.act("collect", "b", json!({})).ok();
    assert_eq!(scratch.sh("git status --short").stdout, "");

    for id in ["a", "b"] {
        scratch.nexus(&format!("verify r {id}")).ok();
        scratch.nexus(&format!("accept r {id}")).ok();
        assert!(scratch.path(&format!("made/{id}")).exists());
    }
    scratch.nexus("gate r").ok();
}

#[test]
fn its_work_is_no_stray_to_a_task_in_place_and_waits_for_a_path_that_one_holds() {
    let scratch = project();
    scratch.create([job("a"), job("b"), with(job("c"), json!({ "scope": ["made/c"], "shared": ["log.md"] }))]);
    let free = Host::begin(&scratch, "a", &replace("one", "first"));
    let colliding = Host::begin(&scratch, "b", "echo '- b' >> log.md");
    let in_place = Host::begin(&scratch, "c", "echo '- c' >> log.md");
    assert_eq!(in_place.directory, scratch.root);

    free.done().ok();
    colliding.done().refused("log.md is held by task c");
    let reply = in_place.done().ok();
    assert!(!reply.stderr.contains("notes.txt"), "{reply:?}");
    colliding.done().ok();
    assert_eq!(scratch.read("log.md"), "# Changes\n- c\n- b\n");
    scratch.nexus("gate r").ok();
}

#[test]
fn it_works_outside_git_too() {
    let scratch = project();
    scratch.sh("rm -rf .git");
    scratch.create([job("a"), job("b")]);
    let hosts = [Host::begin(&scratch, "a", &replace("one", "1")), Host::begin(&scratch, "b", &replace("two", "2"))];
    for host in hosts {
        host.done().ok();
    }
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "1"), ("two", "2")]));
    scratch.nexus("gate r").ok();
}
