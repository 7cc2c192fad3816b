//! A person and a worker in the same scope: neither loses anything.

use rustix::process::Signal;
use serde_json::json;

use super::{once, repository};
use crate::support::{DONE, Ran, Scratch, until, with};

/// The worker does `work`, and then a person does `meanwhile`.
fn race(scratch: &Scratch, work: &str, meanwhile: &str) -> Ran {
    scratch.create([once("a", &format!("{DONE}; (cd $W; {work}); {}", scratch.pausing()))]);
    scratch.run_around(&format!("cd work/a; {meanwhile}"))
}

#[test]
fn a_file_that_changed_meanwhile_pauses_the_task_until_a_person_decides() {
    needs_views!();
    let scratch = repository();
    race(&scratch, "echo worker > notes.txt", "echo person > notes.txt")
        .exits(2)
        .says("paused")
        .says("work/a/notes.txt");
    assert!(scratch.lacks("work/a/result.txt"));
    scratch.nexus("accept r a").exits(1);
    scratch.nexus("diff r a").ok().says("-person").says("+worker").says("since the work began: work/a/notes.txt");
    scratch.nexus("apply r a").refused("work/a/notes.txt").says("--force");
    assert_eq!(scratch.read("work/a/notes.txt"), "person\n");

    let forced = scratch.nexus("apply r a --force").ok();
    let kept = forced.stderr.split_once("work/a/notes.txt is kept as ").unwrap().1.trim();
    assert_eq!((scratch.read(kept), scratch.read("work/a/notes.txt")), ("person\n".into(), "worker\n".into()));
    scratch.nexus("run r").ok();
}

#[test]
fn undoing_the_conflicting_edit_lets_the_run_go_on() {
    needs_views!();
    let scratch = repository();
    race(&scratch, "echo worker > notes.txt", "echo person > notes.txt").exits(2);
    scratch.sh("git checkout -q work/a/notes.txt");
    scratch.nexus("run r").ok();
    assert_eq!(scratch.read("work/a/notes.txt"), "worker\n");
}

#[test]
fn every_kind_of_clash_overwrites_nothing_and_force_keeps_what_it_replaces() {
    needs_views!();
    // The worker's edit, the person's, the person's file, and what shows that the worker's arrived.
    let clashes = [
        ("rm old.txt", "echo person > old.txt", "old.txt", "! [ -e old.txt ]"),
        ("echo worker > new", "echo person > new", "new", "grep worker new"),
        ("echo worker > new", "mkdir new; echo person > new/x", "new/x", "grep worker new"),
        ("mkdir new; echo worker > new/x", "echo person > new", "new", "grep worker new/x"),
        ("echo worker > src/x", "rm -r src; echo person > src", "src", "grep worker src/x"),
        ("rm -r src; echo worker > src", "echo person > src/y", "src/y", "grep worker src"),
        ("echo worker > cache/x", "echo person > cache/x", "cache/x", "grep worker cache/x"),
        ("echo worker > cache/x", "mv cache cache2; mv ../../cache .", "cache/x", "grep worker cache/x"),
    ];
    for (work, meanwhile, persons, arrived) in clashes {
        let (scratch, persons) = (repository(), format!("work/a/{persons}"));
        scratch.sh("mkdir cache; echo person > cache/x; cd work/a; mkdir src cache; echo old | tee src/x > cache/x");
        race(&scratch, work, meanwhile).exits(2).says("changed in the project");
        assert_eq!(scratch.read(&persons), "person\n", "{work}");
        scratch.nexus("apply r a --force").ok().says(&format!("{persons} is kept as"));
        scratch.sh(&format!("cd work/a; {arrived}"));
        assert_eq!(scratch.replaced_bytes(&persons), "person\n", "{work}");
    }
}

#[test]
fn publishing_never_writes_through_a_link_that_appeared_meanwhile() {
    needs_views!();
    let scratch = repository();
    scratch.sh("mkdir work/a/src elsewhere; echo old | tee work/a/src/x work/a/src/y elsewhere/x > elsewhere/y");
    race(&scratch, "echo worker > src/x; rm src/y", "rm -r src; ln -s ../../elsewhere src").exits(2);
    scratch.nexus("apply r a --force").ok();
    assert_eq!(scratch.sh("cat elsewhere/x elsewhere/y work/a/src/x").stdout, "old\nold\nworker\n");
}

#[test]
fn a_persons_other_edits_in_the_scope_stand() {
    needs_views!();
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
    needs_views!();
    let edit = "echo same > notes.txt; rm old.txt";
    race(&repository(), edit, edit).ok();
}

#[test]
fn uncommitted_bytes_that_publishing_replaces_are_kept_until_the_run_is_removed() {
    needs_views!();
    let scratch = repository();
    scratch.sh("cd work/a; echo edited > notes.txt; echo untracked > draft; mkdir cache; echo ignored > cache/x");
    scratch.create([once("a", &format!("rm -r $W/*; echo worker > $W/notes.txt; {DONE}"))]);
    scratch.nexus("run r").ok();
    scratch.nexus("diff r a").ok().says("-edited").says("-untracked").says("1 ignored file");
    let kept = ["notes.txt", "draft", "cache/x"].map(|name| scratch.replaced_bytes(&format!("work/a/{name}")));
    assert_eq!(kept, ["edited\n", "untracked\n", "ignored\n"]);
    scratch.nexus("remove r").ok();
    assert_eq!(scratch.sh("ls .git/nexus").stdout, "");
}

/// Kills `nexus run` when it has added `a-new` and is about to replace `notes.txt`.
fn killed_while_publishing() -> Scratch {
    let scratch = repository();
    let work = format!("for f in a-new notes.txt z-new; do echo worker > $W/$f; done; {DONE}; {}", scratch.pausing());
    scratch.create([with(once("a", &work), json!({ "idempotent": false }))]);
    let run = scratch.run_until_paused();
    // Publishing will block where it notes the first file that it replaces.
    let replaced = scratch.private_folder().join("replaced");
    scratch.sh(&format!("mkdir '{0}'; mkfifo '{0}/index'", replaced.display()));
    scratch.mark("resume");
    until("publishing is under way", || std::fs::read_dir(&replaced).unwrap().count() > 1);
    scratch.stop(run, Signal::KILL);
    std::fs::remove_file(replaced.join("index")).unwrap();
    assert_eq!(scratch.sh("cat work/a/a-new work/a/notes.txt").stdout, "worker\ncommitted\n");
    scratch
}

#[test]
fn publishing_that_was_killed_is_finished_by_the_next_command() {
    needs_views!();
    for command in ["run r", "accept r a", "verify r a", "remove r"] {
        let scratch = killed_while_publishing();
        scratch.nexus(command).ok();
        assert_eq!(scratch.sh("cd work/a; cat notes.txt z-new").stdout, "worker\nworker\n", "{command}");
        assert_eq!(scratch.sh("ls -A work/a").stdout, "a-new\nnotes.txt\nold.txt\nresult.txt\nz-new\n");
    }
}

#[test]
fn an_edit_made_after_publishing_was_killed_is_a_conflict() {
    needs_views!();
    let scratch = killed_while_publishing();
    scratch.write("work/a/notes.txt", "person\n");
    scratch.nexus("run r").exits(2).says("work/a/notes.txt");
    assert_eq!(scratch.read("work/a/notes.txt"), "person\n");
    assert_eq!(scratch.sh("ls -A work/a").stdout, "a-new\nnotes.txt\nold.txt\n");
}
