//! Dependencies and build output: trees have them, and what is built in a tree stays there.

use serde_json::json;

use super::{Events, once, repository};
use crate::support::{DONE, after, check, with};

/// Enough files for the folder to get an overlay, where there are overlays.
const LARGE_CACHE: &str = "mkdir -p cache/many; (cd cache/many; touch $(seq 600)); echo project > cache/x";

#[test]
fn what_a_worker_builds_neither_decides_a_check_nor_reaches_the_project() {
    for cache in [LARGE_CACHE, "mkdir cache; echo project > cache/x"] {
        let scratch = repository();
        scratch.sh(&format!("{cache}; echo cache/ > work/a/.gitignore"));
        let build =
            "grep project cache/x && echo worker > cache/x && mkdir $W/cache && touch $W/cache/x && rm .gitignore";
        let is_clean = check("grep project cache/x && [ ! -e work/a/cache ]");
        scratch.create([with(once("a", &format!("{build} && {DONE}")), json!({ "checks": is_clean }))]);
        scratch.nexus("run r").ok();
        assert_eq!(scratch.read("cache/x"), "project\n");
    }
}

#[test]
fn a_tree_gets_the_projects_newer_dependencies() {
    let scratch = repository();
    scratch.sh(LARGE_CACHE);
    let second = once("b", &format!("cat cache/x > $W/seen.txt; [ ! -e cache/many/1 ] && {DONE}"));
    scratch.create([once("a", &format!("{}; {DONE}", scratch.pausing())), after(second, &["a"])]);
    scratch.run_around("echo updated > cache/x; rm cache/many/1").ok();
    assert_eq!(scratch.read("work/b/seen.txt"), "updated\n");
}

#[test]
fn shared_build_output_is_older_than_the_file_whose_edit_was_left_out() {
    let scratch = repository();
    let build = "echo weakened > README.md; mkdir cache; cp README.md cache/built";
    let would_rebuild = check("[ README.md -nt cache/built ]");
    let task = once("a", &format!("{build}; {DONE}"));
    scratch.create([with(task, json!({ "shared": ["cache"], "checks": would_rebuild }))]);
    scratch.nexus("run r").ok();
    assert_eq!(scratch.read("cache/built"), "weakened\n");
}

#[test]
fn bulky_build_output_is_freed_once_it_is_published() {
    let scratch = repository();
    let build = |id| {
        let script = format!("mkdir -p cache; head -c 2000000 /dev/urandom > cache/app; {DONE}");
        with(once(id, &script), json!({ "shared": ["cache"] }))
    };
    scratch.create([build("a"), build("b")]);
    scratch.nexus("run r").ok();
    assert_eq!(scratch.sh("find . -size +1000k").stdout, "./cache/app\n");
    scratch.nexus("remove r").ok();
}

#[test]
fn absolute_paths_in_dependencies_lead_to_the_tree_and_are_published_as_the_projects() {
    let scratch = repository();
    scratch.sh(r#"mkdir -p cache/bin; echo "$PWD/work" > cache/project.pth; ln -s "$PWD/work" cache/link
        printf '#!/bin/sh\ncat "%s/work/a/notes.txt"\n' "$PWD" > cache/bin/tool; chmod +x cache/bin/tool"#);
    let sees_the_work = r#"cache/bin/tool | grep worker && grep worker cache/link/a/notes.txt &&
        grep worker "$(cat cache/project.pth)/a/notes.txt" && grep worker "$(cat cache/new.pth)/a/notes.txt""#;
    let work = format!(r#"echo worker > $W/notes.txt; echo "$PWD/work" > cache/new.pth; {sees_the_work} && {DONE}"#);
    scratch.create([with(once("a", &work), json!({ "shared": ["cache"], "checks": check(sees_the_work) }))]);
    scratch.nexus("run r").ok();
    let expected = format!("{}\n", scratch.path("work").display());
    assert_eq!([scratch.read("cache/new.pth"), scratch.read("cache/project.pth")], [expected.as_str(); 2]);
}

#[test]
fn a_socket_in_the_project_can_be_reached_from_a_tree() {
    let scratch = repository();
    scratch.sh("mkdir cache");
    let _server = std::os::unix::net::UnixListener::bind(scratch.path("cache/db")).unwrap();
    let task = once("a", &format!("[ -S cache/db ] && {DONE}"));
    scratch.create([with(task, json!({ "checks": check("[ -S cache/db ]") }))]);
    scratch.nexus("run r").ok();
}

#[test]
fn workers_and_checks_do_not_share_a_cargo_target_outside_the_project() {
    let scratch = repository();
    let target = scratch.outside("events");
    let env = json!({ "CARGO_TARGET_DIR": target });
    let mut task = once("a", &format!("touch \"$CARGO_TARGET_DIR/built\" && {DONE}"));
    task["execution"]["env"] = env.clone();
    task["checks"] = check("[ ! -e \"$CARGO_TARGET_DIR/built\" ]");
    task["checks"][0]["env"] = env;
    scratch.create([task]);
    scratch.nexus("run r").ok();
}
