//! Failed work goes on in the next attempt, or in a person's hands.

use serde_json::json;

use super::{Events, once, repository};
use crate::support::{DONE, check, plan, with, worker};

fn first_then(first: &str, then: &str) -> String {
    format!("if [ $NEXUS_ATTEMPT = 1 ]; then {first}; exit 1; else {then}; {DONE}; fi")
}

#[test]
fn a_retry_has_the_earlier_changes_but_fresh_lock_files_and_ignored_folders() {
    let scratch = repository();
    scratch.write("Cargo.lock", "clean\n");
    let first =
        "echo first > $W/notes.txt; rm $W/old.txt; mkdir cache; echo dirty | tee Cargo.lock log cache/x > stray";
    let then = "cat $W/notes.txt Cargo.lock log > $W/seen.txt; ls -d $W/old.txt cache stray >> $W/seen.txt";
    scratch.create([with(worker("a", &first_then(first, then)), json!({ "shared": ["Cargo.lock", "log", "cache"] }))]);
    scratch.nexus("run r").ok();
    assert_eq!(
        scratch.sh("cat work/a/seen.txt work/a/notes.txt Cargo.lock").stdout,
        "first\nclean\ndirty\nfirst\nclean\n"
    );
    assert!(scratch.lacks("work/a/old.txt") && scratch.lacks("cache"));
}

#[test]
fn an_edit_made_between_attempts_stands_and_the_brief_has_the_patch_to_redo() {
    let clashes = [
        ("echo worker > notes.txt", "echo person > notes.txt", "notes.txt"),
        ("echo worker > new", "mkdir new; echo person > new/x", "new/x"),
        ("echo worker > src/x", "rm -r src; echo person > src", "src"),
    ];
    for (work, between, persons) in clashes {
        let scratch = repository();
        scratch.sh("cd work/a; mkdir src cache; echo old | tee src/x > cache/x");
        scratch.create([once("a", &first_then(&format!("cd $W; {work}"), "cp $NEXUS_BRIEF $W/brief"))]);
        scratch.nexus("run r").exits(1);
        scratch.sh(&format!("cd work/a; {between}"));
        scratch.nexus("reject r a --note again").ok();
        scratch.nexus("run r").ok();
        scratch.sh("grep -A12 'Make these changes again' work/a/brief | grep -x '    +worker'");
        assert_eq!(scratch.read(&format!("work/a/{persons}")), "person\n");
    }
}

#[test]
fn a_person_applies_failed_work_finishes_it_and_verifies() {
    let scratch = repository();
    scratch.create([once("a", "echo nearly > $W/result.txt; rm $W/old.txt")]);
    scratch.nexus("run r").exits(1);
    scratch.nexus("diff r a").ok().says("+nearly").says("-committed");
    assert!(scratch.lacks("work/a/result.txt"));

    scratch.nexus("apply r a").ok();
    assert!(scratch.lacks("work/a/old.txt"));
    scratch.nexus("accept r a").exits(1);
    scratch.nexus("verify r a").exits(1);
    scratch.write("work/a/result.txt", "done\n");
    scratch.nexus("verify r a").ok();
    scratch.nexus("accept r a").ok();
    scratch.nexus("apply r a --force").exits(1);
    assert_eq!(scratch.read("work/a/result.txt"), "done\n");
}

#[test]
fn verify_judges_the_tree_until_the_work_is_in_the_project() {
    let scratch = repository();
    let judged_by = |script: &str| {
        with(once("a", "echo worker > $W/notes.txt; touch $W/result.txt"), json!({ "checks": check(script) }))
    };
    let amend = |script| scratch.piped("amend r --plan - --reason other", &plan([judged_by(script)])).ok();
    scratch.create([judged_by("false")]);
    scratch.nexus("run r").exits(1);

    amend("grep committed work/a/notes.txt");
    scratch.nexus("verify r a").exits(1);
    amend("grep worker work/a/notes.txt");
    scratch.nexus("verify r a").ok();
    assert_eq!(scratch.read("work/a/notes.txt"), "worker\n");

    scratch.write("work/a/notes.txt", "person\n");
    scratch.nexus("accept r a").exits(1);
    scratch.nexus("verify r a").exits(1);
    assert_eq!(scratch.read("work/a/notes.txt"), "person\n");
}

#[test]
fn a_running_workers_files_are_neither_shown_nor_applied() {
    let scratch = repository();
    scratch.create([once("a", &format!("{}; {DONE}", scratch.pausing()))]);
    let run = scratch.run_until_paused();
    for command in ["diff r a", "apply r a --force", "verify r a", "remove r --discard"] {
        scratch.nexus(command).exits(1);
    }
    scratch.announce("resume");
    crate::support::finished(run).ok();
}

#[test]
fn damaged_work_is_not_put_into_the_project() {
    let scratch = repository();
    scratch.create([once("a", "echo worker > $W/notes.txt; exit 1")]);
    scratch.nexus("run r").exits(1);
    scratch.sh("for file in .git/nexus/objects/*; do echo rot > $file; done");
    scratch.nexus("apply r a").refused("damaged");
    assert_eq!(scratch.read("work/a/notes.txt"), "committed\n");
}

#[test]
fn work_that_was_deleted_is_reported_and_the_task_can_start_afresh() {
    let scratch = repository();
    scratch.create([super::never_again("a", &format!("{DONE}; echo worker > $W/notes.txt; {}", scratch.pausing()))]);
    scratch.run_around("echo person > work/a/notes.txt").exits(2);
    scratch.sh("rm -r .git/nexus");
    for command in ["verify r a", "diff r a", "apply r a"] {
        scratch.nexus(command).refused("damaged or missing");
    }
    scratch.nexus("reject r a --note afresh").ok();
    scratch.nexus("run r").ok();
}

#[test]
fn a_retry_builds_on_a_change_that_a_person_has_made_too() {
    let scratch = repository();
    scratch.create([once("a", &first_then("echo first > $W/notes.txt", "echo second >> $W/notes.txt"))]);
    scratch.nexus("run r").exits(1);
    scratch.write("work/a/notes.txt", "first\n");
    scratch.nexus("reject r a --note again").ok();
    scratch.nexus("run r").ok();
    assert_eq!(scratch.read("work/a/notes.txt"), "first\nsecond\n");
}
