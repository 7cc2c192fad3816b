//! `nexus undo`.

use std::fs::File;

use serde_json::json;

use super::{NOTES, chain, deliver_three, feature, git, repository};
use crate::support::{check, task, until, with};

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn one_task_is_taken_out_later_edits_stay_and_the_rest_is_committed() {
    let scratch = repository();
    deliver_three(&scratch, "sed -i s/two/by-b/ notes");
    scratch.sh("sed -i s/six/mine/ notes");
    scratch.nexus("undo r b").ok().says("Taken out of CHANGES, b, notes").says("nexus refresh r");
    assert_eq!(
        (scratch.read("CHANGES"), scratch.read("notes")),
        ("Changes\n- a\n- c\n".into(), NOTES.replace("six", "mine"))
    );
    scratch.nexus("undo r b").ok().says("already");
    scratch.nexus("verify r b").exits(1);

    scratch.nexus("run r").ok().says("2 of 2 tasks");
    scratch.nexus("status r").ok().says("1 undone");
    scratch.nexus("commit r").ok().says("Made 2 commits");
    assert_eq!(git(&scratch, "show HEAD:CHANGES; git status --porcelain"), "Changes\n- a\n- c\n M notes\n");
}

#[test]
fn it_refuses_on_an_accepted_dependent_or_a_conflict_and_changes_nothing() {
    let scratch = repository();
    scratch.create(chain());
    scratch.nexus("run r").ok();
    scratch.nexus("undo r a").refused("task b depends on it").says("nexus undo r b");
    scratch.write("b", "edited");
    scratch.nexus("undo r").refused("later change: b");
    assert_eq!(scratch.read("CHANGES"), "Changes\n- a\n- b\n");

    scratch.write("b", "b\n");
    scratch.nexus("undo r").ok().says("Undone: a, b");
    assert_eq!(git(&scratch, "status --porcelain"), "");
}

#[test]
fn tasks_that_waited_for_it_go_too_and_reject_has_it_all_done_again() {
    let scratch = repository();
    let [a, b] = chain();
    scratch.create([with(a, json!({ "checkpoint": "delivery" })), b]);
    scratch.nexus("run r").exits(2);
    scratch.nexus("undo r a").ok().says("Undone: a, b");
    scratch.nexus("reject r a --note again").ok();
    scratch.nexus("run r").exits(2);
    scratch.nexus("approve r a").ok();
    scratch.nexus("run r").ok();
    assert_eq!(scratch.read("CHANGES"), "Changes\n- a\n- b\n");
}

#[test]
fn reject_points_to_it_and_both_arrivals_of_a_task_make_one_commit() {
    let scratch = repository();
    scratch.create([feature("a", "")]);
    scratch.nexus("run r").ok();
    scratch.nexus("reject r a --note more").ok().says("stays in the project").says("nexus undo r a");
    scratch.nexus("run r").ok();
    scratch.nexus("commit r").ok().says("Made 1 commit");
    assert_eq!(git(&scratch, "show HEAD:CHANGES"), "Changes\n- a\n- a\n");
}

#[test]
fn failed_work_in_place_is_taken_out_too() {
    let scratch = repository();
    scratch.create([with(task("a"), json!({ "checks": check("false"), "maxAttempts": 1 }))]);
    let attempt = scratch.claim("r", "a");
    scratch.write("work/a/result.txt", "wrong");
    scratch.nexus("undo r a").refused("active attempt");
    scratch.nexus(&format!("done r a --attempt {attempt}")).exits(1);
    scratch.nexus("undo r a").ok();
    assert_eq!(git(&scratch, "status --porcelain"), "");
}

#[test]
fn a_deleted_file_is_not_joined_with_a_new_one_of_its_name() {
    let scratch = repository();
    deliver_three(&scratch, "rm notes");
    scratch.write("notes", "mine\n");
    scratch.nexus("undo r b").refused("later change: notes");
    assert_eq!(scratch.read("notes"), "mine\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn an_undo_that_was_killed_counts_for_nothing_but_being_finished() {
    let scratch = repository();
    deliver_three(&scratch, "");
    // With this lock held, `undo` stops between noting that it has begun and writing.
    let attempt = scratch.attempt("b")["id"].as_str().unwrap().to_owned();
    let lock = File::open(scratch.path(&format!(".git/nexus/attempts/{attempt}/publish.lock"))).unwrap();
    lock.lock().unwrap();
    let mut undo = scratch.spawn("undo r b");
    let removal = scratch.path(&format!(".git/nexus/attempts/{attempt}/removal.json"));
    until("it has begun", || removal.exists());
    undo.kill().unwrap();
    undo.wait().unwrap();
    drop(lock);
    scratch.sh("sed -i /b/d CHANGES");

    scratch.nexus("status r b").says("Taking its work out was not finished").says("nexus undo r b");
    scratch.nexus("verify r b").refused("was not finished");
    scratch.nexus("commit r").says("nexus undo r b");
    assert_eq!(git(&scratch, "log --format=%s"), "start\n");

    scratch.nexus("undo r b").ok().says("Undone: b");
    scratch.nexus("commit r").ok().says("Made 2 commits");
    assert_eq!(git(&scratch, "show HEAD:CHANGES; git status --porcelain"), "Changes\n- a\n- c\n");
}
