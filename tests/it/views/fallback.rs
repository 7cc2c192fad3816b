//! Working in place: by choice, or because views cannot be had.

use serde_json::json;

use super::{once, repository};
use crate::support::{DONE, Ran, Scratch, nexus_path, with};

fn isolated(scratch: &Scratch, task: &str) -> bool {
    let attempt = scratch.attempt(task);
    attempt["process"]["receipt"]["isolated"].as_bool().unwrap_or_else(|| panic!("{attempt:#}"))
}

fn leaving_a_trace(id: &str) -> serde_json::Value {
    once(id, &format!("mkdir -p cache; touch cache/{id}; {DONE}"))
}

/// `nexus` runs a command line where there are no views, for the reason `why`.
fn falls_back(scratch: &Scratch, why: &str, nexus: impl Fn(&str) -> Ran) {
    scratch.create([leaving_a_trace("a"), leaving_a_trace("b")]);
    nexus("run r --isolate").refused("Private views are unavailable").says(why);
    assert!(scratch.lacks("cache"));
    let ran = nexus("run r").ok().says(why);
    assert_eq!(ran.stdout.matches("Private views are unavailable").count(), 1);
    assert!(!scratch.lacks("cache/a") && !isolated(scratch, "a") && !isolated(scratch, "b"));
}

fn inside_gits_folder() -> Scratch {
    let mut scratch = repository();
    scratch.sh("git worktree add -q .git/inner");
    scratch.root.push(".git/inner");
    scratch
}

#[test]
fn a_work_tree_that_no_view_can_cover_is_worked_in_place() {
    let scratch = inside_gits_folder();
    let why = if cfg!(target_os = "linux") { "inside git's own folder" } else { "need Linux" };
    falls_back(&scratch, why, |line| scratch.nexus(line));
}

#[test]
fn the_fallback_is_under_the_stray_rule() {
    let scratch = inside_gits_folder();
    scratch.create([once("a", &format!("echo stray > README.md; {DONE}"))]);
    scratch.nexus("run r").exits(2).says("README.md");
    assert_ne!(scratch.task("a")["integration"], "accepted");
}

/// Falls back in a user namespace that `setup` has prepared, if this machine lets the test make one.
fn falls_back_after(setup: &str, why: &str) {
    let scratch = repository();
    let inside = |command: &str| {
        let script = format!("{setup} && {command}");
        scratch.program("unshare").args(["-rm", "sh", "-c", &script]).arg(nexus_path()).output().map(Ran::from)
    };
    if inside("true").is_ok_and(|ran| ran.code == 0) {
        falls_back(&scratch, why, |line| inside(&format!("exec \"$0\" {line}")).unwrap());
    } else {
        assert!(std::env::var_os("NEXUS_REQUIRE_VIEWS").is_none(), "unshare cannot make a user namespace");
    }
}

#[test]
fn a_kernel_that_forbids_namespaces_means_working_in_place() {
    let forbid = "echo 0 | tee /proc/sys/user/max_user_namespaces > /proc/sys/user/max_mnt_namespaces";
    falls_back_after(forbid, "creating a namespace failed");
}

#[test]
fn a_mount_inside_the_project_means_working_in_place() {
    falls_back_after("mkdir -p 'a b' && mount -t tmpfs tmpfs 'a b'", "project/a b");
}

#[test]
fn no_isolate_turns_views_off_without_a_word() {
    let scratch = repository();
    scratch.create([leaving_a_trace("a")]);
    assert!(!scratch.nexus("run r --no-isolate").ok().stdout.contains("view"));
    assert!(!scratch.lacks("cache/a") && !isolated(&scratch, "a"));
    scratch.nexus("diff r a").exits(1);
}

#[test]
fn one_task_can_work_in_place_beside_a_private_one() {
    needs_views!();
    let scratch = repository();
    let waits = format!("{}; until [ -e work/a/result.txt ]; do sleep 0.02; done", scratch.announcing("begun"));
    let in_place = once("b", &format!("{waits}; mkdir cache; touch cache/b; {DONE}"));
    let private =
        format!("{}; echo worker > $W/notes.txt; mkdir cache; touch cache/a; {DONE}", scratch.awaiting("begun"));
    scratch.create([once("a", &private), with(in_place, json!({ "isolate": false, "deadlineMs": 120_000 }))]);
    // What was published is no stray to the task that works in place.
    scratch.nexus("run r --isolate").ok();
    assert_eq!(scratch.sh("ls cache").stdout, "b\n");
    assert!(isolated(&scratch, "a") && !isolated(&scratch, "b"));
}

#[test]
fn launch_works_in_place() {
    let scratch = repository();
    scratch.create([leaving_a_trace("a")]);
    scratch.nexus("launch r a").ok();
    assert!(!scratch.lacks("cache/a") && !scratch.lacks("work/a/result.txt") && !isolated(&scratch, "a"));
}
