//! Work that failed or was interrupted is never lost, and never published by itself.

use rustix::process::Signal;
use serde_json::json;

use super::{Events, once, repository, scratch};
use crate::support::{DONE, Ran, finished, plan, with, worker};

const HALF: &str = "echo precious > $W/half.txt; rm -f $W/old.txt";

/// The folder that a command said it had put rescued work in.
fn rescued(ran: &Ran) -> &str {
    let (_, rest) = ran.stderr.split_once("Its files are in ").unwrap_or_else(|| panic!("{ran:?}"));
    rest.lines().next().unwrap()
}

#[test]
fn interrupted_work_is_kept_unpublished_and_resumed() {
    for signal in [Signal::INT, Signal::KILL] {
        let scratch = repository();
        let script = format!("[ -e $W/half.txt ] || {{ {HALF}; {DONE}; {}; }}", scratch.pausing());
        scratch.create([worker("a", &script)]);
        scratch.stop(scratch.run_until_paused(), signal);
        for command in ["verify r a", "accept r a", "gate r"] {
            assert_ne!(scratch.nexus(command).code, 0, "{command}");
        }
        assert_eq!(scratch.sh("git status -s; git clean -qfdx -e .bmad-plus").stdout, "");
        scratch.nexus("diff r a").ok().says("+precious");
        scratch.nexus("run r").ok().says("attempt 2");
        assert_eq!(scratch.read("work/a/half.txt"), "precious\n");
    }
}

#[test]
fn killed_work_can_be_applied() {
    let scratch = repository();
    scratch.create([worker("a", &format!("{HALF}; {}", scratch.pausing()))]);
    scratch.stop(scratch.run_until_paused(), Signal::KILL);
    scratch.nexus("apply r a").ok();
    assert_eq!(scratch.read("work/a/half.txt"), "precious\n");
}

#[test]
fn work_outlives_a_git_clean_that_takes_the_ledger_and_a_new_run_of_the_same_name() {
    for signal in [None, Some(Signal::INT), Some(Signal::KILL)] {
        let scratch = repository();
        scratch.create([once("a", &format!("{HALF}; {}; exit 1", scratch.pausing()))]);
        match signal {
            Some(signal) => scratch.stop(scratch.run_until_paused(), signal),
            None => scratch.run_around(":").exits(1),
        };
        scratch.sh("git clean -qfdx");
        assert!(scratch.lacks(".bmad-plus"));

        let again = scratch.piped("run --plan -", &plan([once("a", DONE)])).ok();
        assert!(scratch.lacks("work/a/half.txt"));
        scratch.nexus("remove r").ok();
        let folder = rescued(&again);
        assert_eq!(scratch.read(&format!("{folder}/work/a/half.txt")), "precious\n");
        assert_eq!(scratch.read(&format!("{folder}.deleted")), "work/a/old.txt\n");
    }
}

#[test]
fn asking_for_the_work_of_a_run_that_is_gone_says_where_it_is() {
    let scratch = repository();
    scratch.create([once("a", &format!("{HALF}; exit 1")), once("published", DONE)]);
    scratch.nexus("run r").exits(1);
    scratch.sh("git clean -qfdx");
    let asked = scratch.nexus("diff r a").exits(1);
    assert_eq!(scratch.read(&format!("{}/work/a/half.txt", rescued(&asked))), "precious\n");
    assert!(!asked.stderr.contains("Task published"));
}

#[test]
fn a_worker_whose_ledger_is_deleted_under_it_keeps_its_tree() {
    let scratch = repository();
    scratch.create([once("a", &format!("{}; {HALF}; {DONE}", scratch.pausing()))]);
    let run = scratch.run_until_paused();
    scratch.sh("git clean -qfdx");
    scratch.nexus("diff r a").exits(1);
    scratch.announce("resume");
    assert_ne!(finished(run).code, 0);
    let asked = scratch.nexus("diff r a");
    assert_eq!(scratch.read(&format!("{}/work/a/half.txt", rescued(&asked))), "precious\n");
}

#[test]
fn work_is_still_found_after_git_init_and_after_the_project_has_moved() {
    let mut scratch = scratch();
    scratch.create([once("a", &format!("{HALF}; exit 1"))]);
    scratch.nexus("run r").exits(1);
    assert_eq!(scratch.sh("find . -name half.txt").stdout, "", "a crawler would meet the private copy");
    scratch.git_init();
    scratch.sh("mv ../project ../moved");
    scratch.root.set_file_name("moved");
    scratch.nexus("apply r a").ok();
    assert_eq!(scratch.read("work/a/half.txt"), "precious\n");
}

#[test]
fn remove_refuses_unpublished_work_until_it_is_given_up() {
    let in_ignored_scope = json!({ "scope": ["cache"], "artifacts": [] });
    let tasks = [
        once("a", &format!("{HALF}; exit 1")),
        with(once("a", "mkdir cache; touch cache/x; exit 1"), in_ignored_scope),
    ];
    for task in tasks {
        let scratch = repository();
        scratch.create([task]);
        scratch.nexus("run r").exits(1);
        scratch.nexus("remove r").refused("not in the project: a").says("nexus apply r a");
        scratch.piped("amend r --plan - --reason dropped", &plan([once("b", DONE)])).ok();
        scratch.nexus("remove r").refused("not in the project: a");
        scratch.nexus("remove r --discard").ok();
        assert_eq!(scratch.sh("find .git/nexus -type f ! -name lock; git status -s").stdout, "");
    }
}

#[test]
fn remove_does_not_mind_a_failed_attempt_that_left_only_build_output() {
    let scratch = repository();
    scratch.create([once("b", "mkdir $W/cache; touch $W/cache/x; exit 1")]);
    scratch.nexus("run r").exits(1);
    scratch.nexus("remove r").ok();
}

#[test]
fn work_is_still_found_after_the_project_has_moved_within_its_repository() {
    let mut scratch = repository();
    scratch.sh("mkdir one; git mv checks work one; git commit -qm moved");
    scratch.root.push("one");
    scratch.create([once("a", &format!("{HALF}; exit 1"))]);
    scratch.nexus("run r").exits(1);
    scratch.sh("cd ..; git mv one two");
    scratch.root.set_file_name("two");
    scratch.nexus("apply r a").ok();
    assert_eq!(scratch.read("work/a/half.txt"), "precious\n");
    assert!(scratch.lacks("work/a/old.txt"));
}

#[test]
fn work_outlives_its_worktree_and_is_no_business_of_another_while_that_exists() {
    let mut scratch = repository();
    scratch.sh("git worktree add -q ../linked");
    scratch.root.set_file_name("linked");
    scratch.create([once("a", &format!("{HALF}; exit 1"))]);
    scratch.nexus("run r").exits(1);
    scratch.root.set_file_name("project");
    assert_eq!(scratch.piped("run --plan -", &plan([once("b", DONE)])).ok().stderr, "");
    scratch.nexus("remove r").ok();
    scratch.sh("git worktree remove ../linked");
    let asked = scratch.nexus("diff r a").exits(1);
    assert_eq!(scratch.read(&format!("{}/work/a/half.txt", rescued(&asked))), "precious\n");
}

#[test]
fn only_its_owner_can_enter_the_store_and_the_trees() {
    let scratch = repository();
    scratch.create([once("a", DONE)]);
    scratch.nexus("run r").ok();
    let modes = scratch.sh("ls -ld .git/nexus ~/.local/state/nexus/trees | cut -c1-10").stdout;
    assert_eq!(modes, "drwx------\ndrwx------\n");
}
