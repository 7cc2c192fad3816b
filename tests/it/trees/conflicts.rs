//! A person and a worker in the same scope: neither loses anything.

use serde_json::json;

use super::{Events, kept_as, never_again, once, repository};
use crate::support::{DONE, Ran, Scratch, with};

/// The worker does `work`, and then a person does `meanwhile`.
fn race(scratch: &Scratch, work: &str, meanwhile: &str) -> Ran {
    let task = never_again("a", &format!("{DONE}; (cd $W; {work}); {}", scratch.pausing()));
    // An ignored file is part of a change only if the task names it.
    let named = if work.contains("cache/x") { vec!["work/a/cache/x"] } else { Vec::new() };
    scratch.create([with(task, json!({ "artifacts": named, "allow": ["discards-edits"] }))]);
    scratch.run_around(&format!("cd work/a; {meanwhile}"))
}

#[test]
fn a_file_that_changed_meanwhile_pauses_the_task_until_a_person_decides() {
    let scratch = repository();
    race(&scratch, "echo worker > notes.txt", "echo person > notes.txt")
        .exits(2)
        .says("paused")
        .says("work/a/notes.txt");
    assert!(scratch.lacks("work/a/result.txt"));
    scratch.nexus("accept r a").exits(1);
    scratch.nexus("diff r a").ok().says("-committed").says("+worker").says("since the work began: work/a/notes.txt");
    scratch.nexus("apply r a").refused("work/a/notes.txt").says("--force");
    assert_eq!(scratch.read("work/a/notes.txt"), "person\n");

    let forced = scratch.nexus("apply r a --force").ok();
    let kept = forced.stderr.split_once("work/a/notes.txt is kept as ").unwrap().1.trim();
    assert_eq!((scratch.read(kept), scratch.read("work/a/notes.txt")), ("person\n".into(), "worker\n".into()));
    scratch.nexus("run r").ok();
}

#[test]
fn undoing_the_conflicting_edit_lets_the_run_go_on() {
    let scratch = repository();
    race(&scratch, "echo worker > notes.txt", "echo person > notes.txt").exits(2);
    scratch.sh("git checkout -q work/a/notes.txt");
    scratch.nexus("run r").ok();
    assert_eq!(scratch.read("work/a/notes.txt"), "worker\n");
}

#[test]
fn every_kind_of_clash_overwrites_nothing_and_force_keeps_what_it_replaces() {
    // The worker's edit, the person's, the person's file, and what shows that the worker's arrived.
    let clashes = [
        ("rm old.txt", "echo person > old.txt", "old.txt", "! [ -e old.txt ]"),
        ("echo worker > new", "echo person > new", "new", "grep worker new"),
        ("echo worker > new", "mkdir new; echo person > new/x", "new/x", "grep worker new"),
        ("mkdir new; echo worker > new/x", "echo person > new", "new", "grep worker new/x"),
        ("echo worker > src/x", "rm -r src; echo person > src", "src", "grep worker src/x"),
        ("rm -r src; echo worker > src", "echo person > src/y", "src/y", "grep worker src"),
        ("echo worker > cache/x", "echo person > cache/x", "cache/x", "grep worker cache/x"),
    ];
    for (work, meanwhile, persons, arrived) in clashes {
        let (scratch, persons) = (repository(), format!("work/a/{persons}"));
        scratch.sh("mkdir cache; echo person > cache/x; cd work/a; mkdir src cache; echo old | tee src/x > cache/x");
        race(&scratch, work, meanwhile).exits(2).says("changed in the project");
        assert_eq!(scratch.read(&persons), "person\n", "{work}");
        let forced = scratch.nexus("apply r a --force").ok();
        scratch.sh(&format!("cd work/a; {arrived}"));
        assert_eq!(scratch.read(kept_as(&forced, &format!("{persons} is kept as "))), "person\n", "{work}");
    }
}

#[test]
fn publishing_never_writes_through_a_link_that_appeared_meanwhile() {
    let scratch = repository();
    scratch.sh("mkdir work/a/src elsewhere; echo old | tee work/a/src/x work/a/src/y elsewhere/x > elsewhere/y");
    race(&scratch, "echo worker > src/x; rm src/y", "rm -r src; ln -s ../../elsewhere src").exits(2);
    scratch.nexus("apply r a --force").ok();
    assert_eq!(scratch.sh("cat elsewhere/x elsewhere/y work/a/src/x").stdout, "old\nold\nworker\n");
}

#[test]
fn a_persons_other_edits_in_the_scope_stand() {
    let scratch = repository();
    scratch.sh("mkdir -p data/cache data/empty work/a/moved work/a/gone; echo data > data/cache/x; touch work/a/moved/x work/a/gone/x");
    let meanwhile = "echo person | tee notes.txt gone/new > new; rm old.txt; mv moved there; mv ../../data .";
    race(&scratch, "rm -r gone", meanwhile).ok();
    assert_eq!(scratch.sh("cd work/a; cat notes.txt new gone/* data/cache/x").stdout, "person\nperson\nperson\ndata\n");
    assert!(scratch.lacks("work/a/old.txt") && scratch.lacks("work/a/moved") && scratch.lacks("work/a/gone/x"));
    assert!(!scratch.lacks("work/a/data/empty") && !scratch.lacks("work/a/there/x"));
}

#[test]
fn the_same_edit_by_both_is_no_conflict() {
    let edit = "echo same > notes.txt; rm old.txt";
    race(&repository(), edit, edit).ok();
}

#[test]
fn a_persons_change_of_mode_survives_the_workers_edit() {
    let scratch = repository();
    race(&scratch, "echo worker > notes.txt", "chmod 600 notes.txt").ok();
    assert_eq!(scratch.sh("cat work/a/notes.txt; ls -l work/a/notes.txt | cut -c1-10").stdout, "worker\n-rw-------\n");
    race(&repository(), "chmod 755 notes.txt", "chmod 600 notes.txt").exits(2).says("work/a/notes.txt");
}

#[test]
fn remove_keeps_the_only_copy_of_uncommitted_bytes_that_publishing_replaced() {
    let scratch = repository();
    scratch.sh("cd work/a; echo edited > notes.txt; echo untracked > draft; echo begun > grown");
    let work = format!("cd $W; rm draft old.txt; echo worker > notes.txt; echo more >> grown; cd -; {DONE}");
    scratch.create([with(once("a", &work), json!({ "allow": ["discards-edits"] }))]);
    scratch.nexus("run r").ok();
    scratch.nexus("diff r a").ok().says("-edited").says("-untracked");
    let refused = scratch.nexus("remove r").refused("only copy");
    assert_eq!(scratch.read(kept_as(&refused, "work/a/draft as ")), "untracked\n");
    assert_eq!(scratch.read(kept_as(&refused, "work/a/notes.txt as ")), "edited\n");
    assert!(!refused.stderr.contains("grown") && !refused.stderr.contains("old.txt"), "{refused:?}");
    scratch.nexus("remove r --discard").ok();
    assert_eq!(scratch.sh("find .git/nexus ~/.local/state/nexus -type f ! -name lock").stdout, "");
}
