//! What a person or another run does to the project meanwhile is not held against a task.

use std::io::Write;

use super::*;

const SUITE: &str = "for test in tests/*.sh; do sh $test || exit 1; done";

fn tested_project() -> Scratch {
    project_with("mkdir tests; echo 'grep -q one notes.txt' > tests/one.sh")
}

#[test]
fn a_persons_unfinished_test_pauses_the_work_and_costs_no_attempt() {
    for test in ["tests/one.sh", "tests/new.sh"] {
        let scratch = tested_project();
        let task = checked_by(worker("a", &scratch.pausing_if("true")), SUITE);
        scratch.create([with(task, json!({ "maxAttempts": 1 }))]);
        let run = scratch.wait_for("paused", scratch.spawn("run r"));
        scratch.sh(&format!("echo 'grep -q wish notes.txt' >> {test}"));
        scratch.announce("resume");
        finished(run).says(&format!("the checks fail on the project's edits to {test}"));

        scratch.sh("echo wish >> notes.txt");
        scratch.nexus("run r").ok();
        assert_attempts(&scratch, &[("a", 1)]);
    }
}

#[test]
fn work_that_fails_only_together_with_a_persons_edit_is_a_free_conflict() {
    let scratch = tested_project();
    scratch.create([with(checked_by(job("a"), SUITE), json!({ "maxAttempts": 1 }))]);
    let host = Host::begin(&scratch, "a", &replace("two", "2"));
    scratch.write("tests/two.sh", "grep -q two notes.txt\n");
    let reply = host.done_as_json().exits(1).says("not together with the work of someone in the project").json();
    assert!(reply["nextAttemptId"].is_string(), "{reply}");
}

#[test]
fn a_feature_that_a_person_adds_while_the_checks_run_raises_no_doubt() {
    let scratch = tested_project();
    let script = "echo added >> notes.txt; echo 'grep -q added notes.txt' > tests/added.sh";
    scratch.create([checked_by(worker("a", script), &format!("{}; {SUITE}", scratch.pausing_if("true")))]);
    let run = scratch.wait_for("paused", scratch.spawn("run r"));
    scratch.sh(&format!("{}; echo 'grep -q mine notes.txt' > tests/mine.sh", replace("two", "mine")));
    scratch.announce("resume");
    finished(run).ok();
    assert_attempts(&scratch, &[("a", 1)]);
}

#[test]
fn a_conflict_says_that_a_file_has_been_moved_away() {
    let scratch = project();
    scratch.create([with(job("a"), json!({ "shared": ["log.md", "made/a"] }))]);
    let host = Host::begin(&scratch, "a", "echo '- a' >> log.md");
    scratch.sh("git mv log.md changes.md");
    host.done().exits(1).says("Moved or deleted since: log.md.");
}

#[test]
fn a_later_runs_change_stales_no_scope_until_that_run_is_closed() {
    let scratch = project();
    scratch.create([with(worker("a", "echo a >> log.md"), json!({ "scope": ["log.md", "made/a"] }))]);
    scratch.nexus("run r").ok();
    scratch.sh("git add -A; git commit -qm a");
    create_with(&scratch, json!({ "id": "q" }), [worker("b", "echo b >> log.md")]);
    scratch.nexus("run q").ok();
    assert_eq!(scratch.nexus("status r a --json").json()["state"], "accepted");

    scratch.nexus("commit q").ok();
    assert_eq!(scratch.nexus("status r a --json").json()["state"], "stale");
}

/// A check that always passes. In the project it also edits `log.md` the first `saves` times, as a person might meanwhile.
fn saving_check(scratch: &Scratch, saves: u32) -> String {
    let count = scratch.outside("saves");
    let count = count.display();
    format!(
        "[ -d .git/nexus ] || exit 0; echo >> '{count}'; \
         [ $(wc -l < '{count}') -gt {saves} ] || sed -i '1s/$/!/' log.md"
    )
}

#[test]
fn saves_while_unproved_work_is_checked_in_the_project_cost_no_attempt() {
    for saves in [1, 3] {
        let scratch = project();
        let task = checked_by(worker("a", "echo '- a' >> log.md"), &saving_check(&scratch, saves));
        scratch.create([task]);
        let first = scratch.nexus("run r");
        if saves == 1 {
            first.ok();
        } else {
            first.says("Changed while the checks ran: log.md. Repeat the command");
            scratch.nexus("run r").ok();
        }
        assert_attempts(&scratch, &[("a", 1)]);
        let log = scratch.read("log.md");
        assert_eq!((log.matches("- a").count(), log.matches('!').count()), (1, saves as usize), "{log}");
    }
}

#[test]
fn a_save_while_accepted_work_is_checked_again_does_not_fail_it() {
    let scratch = project();
    let script =
        format!("grep -q -e '- a' log.md || exit 1; grep -q mine log.md || exit 0; {}", saving_check(&scratch, 1));
    scratch.create([checked_by(worker("a", "echo '- a' >> log.md"), &script)]);
    scratch.nexus("run r").ok();
    scratch.sh("echo mine >> log.md");
    scratch.nexus("refresh r").ok();
    assert!(scratch.read("log.md").contains('!'));
}

#[test]
fn saves_that_never_let_up_are_no_conflict() {
    let scratch = project();
    scratch.create([worker("a", "echo added >> notes.txt")]);
    let mut run = scratch.spawn("run r");
    let mut saves = 0;
    until("the run has ended", || {
        saves += 1;
        let mut notes = fs::OpenOptions::new().write(true).open(scratch.path("notes.txt")).unwrap();
        notes.write_all(format!("{:03}", saves % 1000).as_bytes()).unwrap();
        run.try_wait().unwrap().is_some()
    });
    scratch.nexus("run r").ok();
    assert_attempts(&scratch, &[("a", 1)]);
    assert_eq!(scratch.read("notes.txt").matches("added").count(), 1);
}
