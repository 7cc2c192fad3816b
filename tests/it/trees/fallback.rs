//! Working in place: by choice, or because private trees cannot be had.

use serde_json::json;

use super::{Events, once, repository};
use crate::support::{DONE, Scratch, with};

fn isolated(scratch: &Scratch, task: &str) -> bool {
    let attempt = scratch.attempt(task);
    attempt["process"]["receipt"]["isolated"].as_bool().unwrap_or_else(|| panic!("{attempt:#}"))
}

fn leaving_a_trace(id: &str) -> serde_json::Value {
    once(id, &format!("mkdir -p cache; touch cache/{id}; {DONE}"))
}

#[test]
fn a_work_tree_inside_gits_own_folder_gets_private_trees() {
    let mut scratch = repository();
    scratch.sh("git worktree add -q .git/inner");
    scratch.root.push(".git/inner");
    scratch.create([once("a", &format!("git status -s && git log --format=%s > $W/log.txt && {DONE}"))]);
    scratch.nexus("run r --isolate").ok();
    assert!(isolated(&scratch, "a"));
    assert_eq!(scratch.read("work/a/log.txt"), "start\n");
}

#[test]
fn with_no_place_for_trees_tasks_work_in_place() {
    let mut scratch = repository();
    scratch.variables.extend([("XDG_STATE_HOME", "/dev/null/state"), ("TMPDIR", "/dev/null/tmp")]);
    scratch.create([leaving_a_trace("a")]);
    scratch.nexus("run r --isolate").refused("/dev/null/state");
    scratch.nexus("run r").ok().says("/dev/null/state");
    assert!(!scratch.lacks("cache/a") && !isolated(&scratch, "a"));
}

#[test]
fn no_isolate_turns_trees_off_without_a_word() {
    let scratch = repository();
    scratch.create([leaving_a_trace("a")]);
    assert!(!scratch.nexus("run r --no-isolate").ok().stdout.contains("private"));
    assert!(!scratch.lacks("cache/a") && !isolated(&scratch, "a"));
    scratch.nexus("diff r a").ok().says("+++ b/work/a/result.txt");
}

#[test]
fn one_task_can_work_in_place_beside_a_private_one() {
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
