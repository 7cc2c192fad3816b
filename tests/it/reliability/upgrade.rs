//! Upgrading from nexus 0.1.0 in the middle of work, in a git work tree.
//!
//! In `fixtures/version-2-git-project`, `committed/` is the repository's only commit, `work-tree/` is what 0.1.0 and its
//! workers wrote over that, and `printed/` is what 0.1.0 then printed for `inspect --json` and `status --all --json`.
//!
//! In the run `gated`, both tasks were accepted, and then `first` failed the closing gate. The run `watched` has an open
//! watch, an amendment that removed an accepted task, and these tasks:
//!
//! | Task | What became of it |
//! |---|---|
//! | `released` | A host did half of it in place, and released it |
//! | `parked` | Its worker did half of it in place, and exited as blocked |
//! | `refunded` | Its worker did half of it in place, and was interrupted. It has `maxAttempts` 1 |
//! | `delivered` | Accepted while the watch was open |
//! | `strayed` | Accepted after a person allowed a change to `notes.txt` |
//! | `blind` | Accepted after a person allowed that git could not look for strays |
//! | `shipped` | It changed its shared `deps.lock`, was tried at its delivery checkpoint, and was approved |
//! | `later` | Not begun |

use std::fs;

use serde_json::{Value, json};

use super::stored::{StoredRun, assert_evidence_is_whole};
use super::{change, copy_into, copy_of, fixture_path, load, quick_store};
use crate::support::{Ran, Scratch, check};

/// The commit that the watch's baseline names.
const COMMIT: &str = "32073885168decc34d87526ebe567ced391d6bfb";
/// The position of `shipped` in its plan.
const SHIPPED: usize = 6;

/// The project as 0.1.0 left it.
fn old_project() -> Scratch {
    let scratch = copy_of("version-2-git-project/committed");
    // With the same files, author, time and message, git makes the same commit.
    scratch.sh("chmod +x checks/* workers/*
        export GIT_AUTHOR_DATE=2026-01-01T00:00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00:00Z
        git init -q --object-format=sha1
        git add -A
        git -c user.name=test -c user.email=test@example.com commit -qm start");
    scratch.sh("git rev-parse HEAD").says(COMMIT);
    copy_into(&scratch, "version-2-git-project/work-tree");
    scratch
}

/// Has both runs written in the present format, by a commit that changes nothing in them.
fn convert(scratch: &Scratch) {
    for run in ["watched", "gated"] {
        assert_eq!(StoredRun::read(&scratch.root, run).file["schemaVersion"], 2);
        change(&quick_store(&scratch.root), run, |_| {}).unwrap();
        assert_eq!(StoredRun::read(&scratch.root, run).file["schemaVersion"], 3);
        assert_evidence_is_whole(&scratch.root, run);
    }
}

/// The project twice: with its runs as 0.1.0 stored them, and with its runs converted.
fn before_and_after_conversion() -> [Scratch; 2] {
    let converted = old_project();
    convert(&converted);
    [old_project(), converted]
}

fn printed_by_old_release(run: &str, command: &str) -> Value {
    let file = fixture_path(&format!("version-2-git-project/printed/{run}-{command}.json"));
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// Adds the path of each value in `old` that `new` lacks or has changed. Fields that only `new` has break no script.
fn find_changes(old: &Value, new: &Value, path: &str, changes: &mut Vec<String>) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old_value) in old {
                match new.get(key) {
                    Some(new_value) => find_changes(old_value, new_value, &format!("{path}/{key}"), changes),
                    None => changes.push(format!("{path}/{key}")),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for index in 0..old.len() {
                find_changes(&old[index], &new[index], &format!("{path}/{index}"), changes);
            }
        }
        _ if old == new => {}
        _ => changes.push(path.to_owned()),
    }
}

/// Runs the command, and requires that it prints what 0.1.0 did, except at the `intended` paths.
#[track_caller]
fn assert_prints_as_before(scratch: &Scratch, command: &str, run: &str, intended: &[&str]) -> Value {
    let options = if command == "status" { "--all --json" } else { "--json" };
    let new = scratch.nexus(&format!("{command} {run} {options}")).ok().json();
    let mut changes = Vec::new();
    find_changes(&printed_by_old_release(run, command), &new, "", &mut changes);
    // These tell where the project is, which release this is, and when the run was last written.
    changes.retain(|path| !["/project", "/frameworkVersion", "/updatedAt", "/sequence"].contains(&path.as_str()));
    assert_eq!(changes, intended, "{command} {run}");
    new
}

/// Claims a host task of `watched`, does its work, and hands it in.
fn finish(scratch: &Scratch, task: &str) -> Ran {
    let attempt = scratch.claim("watched", task);
    scratch.write(&format!("work/{task}/result.txt"), "done\n");
    scratch.nexus(&format!("done watched {task} --attempt {attempt}"))
}

#[test]
fn unfinished_work_is_shown_as_0_1_0_showed_it() {
    for scratch in before_and_after_conversion() {
        assert_prints_as_before(&scratch, "status", "watched", &[]);

        // An approval now covers the shared paths too, and a failure of git no longer poses as a file.
        let intended = ["/tasks/6/approvals/0/fingerprint", "/allowedStrays/1/files"];
        let inspected = assert_prints_as_before(&scratch, "inspect", "watched", &intended);
        let pass = load(&scratch.root, "watched").verification(SHIPPED).unwrap().full_fingerprint();
        assert_eq!(inspected["tasks"][SHIPPED]["approvals"][0]["fingerprint"], json!(pass));
        assert_eq!(inspected["allowedStrays"][1]["files"], json!([]));
        assert_eq!(
            inspected["allowedStrays"][1]["unknown"],
            "git said: fatal: .git/index: index file smaller than expected"
        );
        assert_eq!(inspected["plan"]["tasks"][SHIPPED]["checkpoint"]["humanTrial"], true);
    }
}

#[test]
fn a_gate_that_failed_under_0_1_0_stands_until_it_is_run_again() {
    for scratch in before_and_after_conversion() {
        assert_prints_as_before(&scratch, "inspect", "gated", &[]);

        // 0.1.0 showed the task as accepted. It did not note which files its gate had judged, so the task is stale.
        let intended = ["/counts/accepted", "/gate", "/tasks/0/state", "/tasks/0/why", "/tasks/0/next"];
        let status = assert_prints_as_before(&scratch, "status", "gated", &intended);
        assert_eq!(status["tasks"][0]["state"], "stale");
        assert_eq!(status["next"], "nexus gate gated");
        scratch
            .nexus("gate gated --recorded")
            .exits(3)
            .says("Check alone failed at the last gate, and it is not known on");

        scratch.nexus("gate gated").exits(1).says("second is in the way");
        scratch.nexus("gate gated --recorded").exits(1);
    }
}

#[test]
fn work_that_0_1_0_began_can_be_finished() {
    for scratch in before_and_after_conversion() {
        // The approval and the trial still hold.
        scratch.nexus("uat gate watched").ok().says("1 of 1 passed");
        scratch.nexus("accept watched shipped").ok();

        // Nothing that the other tasks left, nor the change that was allowed, counts as a stray.
        finish(&scratch, "released").ok();
        finish(&scratch, "later").ok();

        // The interrupted attempt was free, so `refunded` has its one attempt left.
        let parked = load(&scratch.root, "watched").attempt(1).unwrap().id;
        scratch.nexus(&format!("release watched parked --attempt {parked} --reason Allowed.")).ok();
        scratch.write("go", "");
        scratch.nexus("run watched --no-isolate").ok().says("8 of 8 tasks accepted and current");
    }
}

#[test]
fn what_was_released_under_0_1_0_is_no_stray_for_other_tasks() {
    for scratch in before_and_after_conversion() {
        // A new file is a stray only once git tracks it.
        scratch.sh("git add work/released; git -c user.name=test -c user.email=test@example.com commit -qm half");
        finish(&scratch, "later").ok();

        // Once it is known what the task has left, its paths may hold only that.
        finish(&scratch, "released").ok();
        assert!(load(&scratch.root, "watched").tasks[0].left.iter().all(|left| !left.listings.is_empty()));
    }
}

#[test]
fn the_watch_that_0_1_0_opened_still_finds_strays() {
    for scratch in before_and_after_conversion() {
        scratch.write("notes.txt", "Not what was allowed.\n");
        scratch.write("work/delivered/result.txt", "Not what was delivered.\n");
        finish(&scratch, "released").refused("have changed: notes.txt, work/delivered/result.txt\n");
    }
}

#[test]
fn an_approval_and_a_trial_of_0_1_0_lapse_when_a_shared_path_changes() {
    for scratch in before_and_after_conversion() {
        finish(&scratch, "released").ok();
        scratch.write("deps.lock", "version 3\n");
        scratch.nexus("verify watched shipped").ok();
        scratch.nexus("uat gate watched").exits(3);
        assert_eq!(scratch.nexus("status watched shipped --json").ok().json()["state"], "approval");
    }
}

#[test]
fn tasks_of_0_1_0_still_take_turns_with_a_shared_path() {
    for scratch in before_and_after_conversion() {
        let run = load(&scratch.root, "watched");
        let shipped = run.task(SHIPPED);
        assert_eq!(shipped.turns(true), shipped.shared);

        // The same path in a new plan is merged, but not while the old task has its turn.
        finish(&scratch, "released").ok();
        let new = json!({ "id": "new", "objective": "Add.", "shared": ["deps.lock"], "checks": check("true") });
        scratch.create([new]);
        scratch.nexus("reject watched shipped --note Again.").ok();
        scratch.nexus("claim watched shipped --as ann --private").ok();
        scratch.nexus("status r").says("Waits for deps.lock, which task shipped of run watched holds.");
    }
}
