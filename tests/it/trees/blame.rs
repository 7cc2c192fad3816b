//! A task is judged by its own work, whatever else has changed in the project.

use serde_json::{Value, json};

use super::{Events, once, repository};
use crate::support::{Scratch, check, task, with};

fn judged_by(id: &str, script: &str) -> Value {
    with(task(id), json!({ "checks": check(script) }))
}

/// Claims `a` and writes its result. Gives the command that hands it in.
fn work_on_a(scratch: &Scratch) -> String {
    let attempt = scratch.claim("r", "a");
    scratch.write("work/a/result.txt", "done");
    format!("done r a --attempt {attempt}")
}

#[test]
fn a_persons_edit_that_does_not_decide_the_checks_blocks_nobody_and_is_noted() {
    let scratch = repository();
    scratch.create([task("a")]);
    let done = work_on_a(&scratch);
    scratch.write("README.md", "mine\n");

    assert!(scratch.nexus(&done).ok().stderr.contains("README.md"));
    scratch.nexus("status r a").says("Judged without others' changes to README.md");
    assert_eq!(scratch.read("README.md"), "mine\n");
    scratch.nexus("gate r").ok();
}

#[test]
fn a_persons_edit_that_would_fail_the_checks_costs_the_task_nothing() {
    let scratch = repository();
    scratch.create([judged_by("a", "grep -q committed README.md")]);
    let done = work_on_a(&scratch);
    scratch.write("README.md", "half written\n");

    scratch.nexus(&done).ok();
    assert_eq!(scratch.attempts("a").len(), 1);
    scratch.nexus("gate r").exits(1);
}

#[test]
fn a_stray_that_decides_the_checks_refuses_and_spends_no_attempt() {
    let scratch = repository();
    scratch.create([judged_by("a", "grep -q eased README.md")]);
    let done = work_on_a(&scratch);
    scratch.write("README.md", "eased\n");

    for _ in 0..2 {
        scratch.nexus(&done).refused("README.md");
    }
    assert_eq!(scratch.attempts("a").len(), 1);
    scratch.nexus(&format!("{done} --allow-stray")).ok();
}

#[test]
fn edits_from_before_the_task_began_are_part_of_what_is_judged() {
    let scratch = repository();
    scratch.write("README.md", "uncommitted\n");
    scratch.create([judged_by("a", "grep -q uncommitted README.md")]);
    let done = work_on_a(&scratch);
    scratch.write("README.md", "later\n");
    scratch.nexus(&done).ok();
}

#[test]
fn a_neighbours_unfinished_files_do_not_fail_a_task() {
    let scratch = repository();
    scratch.create([judged_by("a", "! grep -rq broken work"), task("b")]);
    scratch.claim("r", "b");
    scratch.write("work/b/result.txt", "broken");

    scratch.nexus(&work_on_a(&scratch)).ok();
    assert_eq!(scratch.attempts("a").len(), 1);
    assert_eq!(scratch.read("work/b/result.txt"), "broken");
}

#[test]
fn a_task_that_fails_without_its_neighbours_files_has_failed() {
    let scratch = repository();
    scratch.create([judged_by("a", "! grep -rq broken work"), task("b")]);
    scratch.claim("r", "b");
    scratch.write("work/b/result.txt", "broken");
    let done = work_on_a(&scratch);
    scratch.write("work/a/result.txt", "broken too");

    scratch.nexus(&done).exits(1).says("A new attempt is open");
}

#[test]
fn private_work_is_not_passed_by_a_hosts_stray() {
    let scratch = repository();
    let script = format!("echo done > $W/result.txt; {}", scratch.pausing());
    scratch.create([with(once("a", &script), json!({ "checks": check("grep -q eased README.md") })), task("b")]);
    scratch.claim("r", "b");

    scratch.run_around("echo eased > README.md");
    assert_ne!(scratch.task("a")["integration"], "accepted");
    assert!(scratch.lacks("work/a/result.txt"));
}

#[test]
fn a_stray_that_hides_the_breaking_of_accepted_work_holds_up_the_gate() {
    let scratch = repository();
    scratch.write("tests/b.sh", "! grep -rq broken work\n");
    scratch.sh("git add tests; git -c user.name=t -c user.email=t@example.invalid commit -qm tests");
    scratch.create([judged_by("a", "true"), judged_by("b", ". tests/b.sh")]);
    scratch.deliver("b");
    let done = work_on_a(&scratch);
    scratch.write("work/a/result.txt", "broken");
    scratch.write("tests/b.sh", "true\n");
    scratch.nexus(&done).ok();

    for gate in ["gate r", "gate r --recorded", "refresh r"] {
        scratch.nexus(gate).exits(2).says("tests/b.sh").says("for a person: nexus gate r --allow-stray");
    }
    scratch.sh("git stash -q");
    scratch.nexus("gate r").exits(1);
    scratch.sh("git stash pop -q");
    scratch.nexus("gate r --allow-stray").ok();
    scratch.nexus("gate r").ok();
}

#[test]
fn a_private_worker_is_neither_failed_nor_passed_by_a_persons_edit() {
    let working = |scratch: &Scratch, expected: &str| {
        let script = format!("echo done > $W/result.txt; {}", scratch.pausing());
        scratch
            .create([with(once("a", &script), json!({ "checks": check(&format!("grep -q {expected} README.md")) }))]);
    };
    let scratch = repository();
    scratch.write("README.md", "uncommitted\n");
    working(&scratch, "uncommitted");
    scratch.run_around("echo half written > README.md");
    assert_eq!(scratch.task("a")["integration"], "accepted");

    let scratch = repository();
    working(&scratch, "eased");
    scratch.run_around("echo eased > README.md").exits(2).says("README.md");
    assert!(scratch.lacks("work/a/result.txt"));
    scratch.nexus("status r").says("--allow-stray");
    scratch.nexus("run r --allow-stray").ok();
    assert_eq!(scratch.attempts("a").len(), 1);
}

#[test]
fn a_host_with_a_private_tree_is_not_passed_by_its_edit_of_the_project() {
    let scratch = repository();
    scratch.create([with(judged_by("a", "grep -q eased README.md"), json!({ "artifacts": [] }))]);
    let claim = scratch.nexus("claim r --as ann --private --json").ok().json();
    scratch.write("README.md", "eased\n");
    scratch.nexus(&format!("done r a --attempt {}", claim["attemptId"])).refused("README.md");
}

#[test]
fn a_test_that_a_failed_neighbour_has_weakened_passes_nothing() {
    for private in ["", "--private"] {
        let scratch = repository();
        let once_only = json!({ "artifacts": [], "maxAttempts": 1 });
        let owner = with(judged_by("b", "false"), json!({ "scope": ["README.md"] }));
        scratch.create([with(judged_by("a", "grep -q eased README.md"), once_only.clone()), with(owner, once_only)]);
        let attempt = scratch.claim("r", "b");
        scratch.write("README.md", "eased\n");
        scratch.nexus(&format!("done r b --attempt {attempt}")).exits(1);

        let claim = scratch.nexus(&format!("claim r a --as ann --json {private}")).ok().json();
        scratch.nexus(&format!("done r a --attempt {}", claim["attemptId"])).exits(1).says("a: failed");
    }
}

#[test]
fn a_persons_edit_of_published_work_spends_no_attempt() {
    let scratch = repository();
    let fields = json!({ "checkpoint": "review", "maxAttempts": 2 });
    scratch.create([with(once("a", "echo done > $W/result.txt"), fields)]);
    scratch.nexus("run r").exits(2);
    scratch.write("work/a/result.txt", "mine");
    scratch.nexus("run r").exits(1);
    assert_eq!((scratch.attempts("a").len(), scratch.read("work/a/result.txt")), (1, "mine".into()));
}
