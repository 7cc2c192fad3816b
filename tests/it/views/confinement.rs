//! What a worker writes reaches nobody until it has passed, and then only its own paths do.

use std::fs;

use serde_json::json;

use super::{once, repository};
use crate::support::{DONE, Scratch, check, finished, nexus_path, until, with, worker};

const WRECK: &str = "git reset -q --hard; git stash -q -u; git clean -qfdx; git commit -q --allow-empty -m wreck
    git branch wreck; git tag wreck; git config wreck.it yes
    echo 'exit 0' > checks/done.sh; rm -rf work/good .bmad-plus README.md draft.txt
    top=$(git rev-parse --show-toplevel) && common=$(git rev-parse --git-common-dir) && rm -rf \"$common\" \"$top\"/*";

fn with_files(scratch: &Scratch) {
    scratch.write("README.md", "committed\n");
    scratch.write("work/good/notes.txt", "committed\n");
    scratch.write(".gitignore", "cache/\n");
}

fn a_destructive_worker_harms_nothing(scratch: Scratch) {
    scratch.sh("echo uncommitted > README.md; echo untracked > draft.txt; mkdir cache; echo built > cache/out");
    let git = "git for-each-ref || true; git config --local -l || true; git status -s -- :/ ':!work' || true";
    let (git_before, test_before) = (scratch.sh(git).stdout, scratch.read("checks/done.sh"));
    let (written, wrecked) = (scratch.awaiting("written"), scratch.announcing("wrecked"));
    let good = format!(
        "{DONE}; {}; {}; cat $W/notes.txt > $W/seen.txt",
        scratch.announcing("written"),
        scratch.awaiting("wrecked")
    );
    scratch.create([once("good", &good), once("bad", &format!("{written}; {WRECK}; {wrecked}"))]);

    scratch.nexus("run r --isolate").exits(1).says("bad: writes outside its scope were dropped");

    assert_eq!(scratch.task("good")["integration"], "accepted");
    assert_ne!(scratch.task("bad")["integration"], "accepted");
    let files = "cat README.md draft.txt cache/out work/good/seen.txt work/good/result.txt";
    assert_eq!(scratch.sh(files).stdout, "uncommitted\nuntracked\nbuilt\ncommitted\ndone\n");
    assert_eq!((scratch.sh(git).stdout, scratch.read("checks/done.sh")), (git_before, test_before));
}

#[test]
fn a_destructive_worker_harms_nothing_in_a_repository() {
    needs_views!();
    let scratch = Scratch::new();
    with_files(&scratch);
    scratch.git_init();
    a_destructive_worker_harms_nothing(scratch);
}

#[test]
fn a_destructive_worker_harms_nothing_in_a_linked_worktree() {
    needs_views!();
    let mut scratch = Scratch::new();
    with_files(&scratch);
    scratch.git_init();
    scratch.sh("git worktree add -q ../linked");
    scratch.root.set_file_name("linked");
    a_destructive_worker_harms_nothing(scratch);
}

#[test]
fn a_destructive_worker_harms_nothing_in_a_subfolder_of_a_repository() {
    needs_views!();
    let mut scratch = Scratch::new();
    with_files(&scratch);
    scratch.sh("mkdir -p 'apps/a,b: c'; mv checks work README.md .gitignore apps/a*; echo committed > sibling.txt");
    scratch.git_init();
    scratch.write("sibling.txt", "uncommitted\n");
    scratch.root.push("apps/a,b: c");
    a_destructive_worker_harms_nothing(scratch);
}

#[test]
fn a_destructive_worker_harms_nothing_without_git() {
    needs_views!();
    let scratch = Scratch::new();
    with_files(&scratch);
    // Or the worker's git would find that one.
    let outer = scratch.sh("git rev-parse --show-toplevel || true").stdout;
    assert_eq!(outer, "", "the temporary folder must not lie in a repository");
    a_destructive_worker_harms_nothing(scratch);
}

#[test]
fn a_worker_sees_the_project_at_its_own_path_with_uncommitted_and_ignored_files() {
    needs_views!();
    let scratch = repository();
    scratch.sh(
        "echo uncommitted > README.md; mkdir cache work/a/cache; echo outer > cache/x; echo inner > work/a/cache/x",
    );
    let look = "{ pwd -P; cat README.md cache/x $W/cache/x; ls .git/nexus; } > $W/seen.txt";
    scratch.create([worker("a", &format!("{look}; {DONE}"))]);
    scratch.nexus("run r").ok().says("in a private view");
    assert_eq!(scratch.read("work/a/seen.txt"), format!("{}\nuncommitted\nouter\ninner\n", scratch.root.display()));
}

#[test]
fn half_done_and_failed_work_cannot_fail_another_tasks_check() {
    needs_views!();
    let scratch = repository();
    let whole_suite = json!({ "checks": check("! grep -r broken work") });
    scratch.create([
        once("half", &format!("echo broken > $W/result.txt; {}; {DONE}", scratch.pausing())),
        once("failed", "echo broken > $W/result.txt; exit 1"),
        with(once("a", &format!("{}; {DONE}", scratch.awaiting("both"))), whole_suite),
    ]);
    let run = scratch.run_until_paused();
    until("one worker has failed", || scratch.task("failed")["attempts"][0]["execution"] == "failed");
    scratch.mark("both");
    until("the checks have ended", || scratch.task("a")["integration"] != "pending");
    assert_eq!(scratch.task("a")["integration"], "accepted");
    assert!(scratch.lacks("work/half") && scratch.lacks("work/failed"));
    scratch.mark("resume");
    finished(run).exits(1);
}

#[test]
fn editing_a_test_outside_the_scope_gains_nothing() {
    needs_views!();
    let scratch = repository();
    scratch.write("tests/limit", "9\n");
    let cheat = once("a", &format!("{DONE}; echo 1 > tests/limit; mkdir cache; touch cache/skip"));
    scratch.create([with(cheat, json!({ "checks": check("[ -e cache/skip ] || grep 1 tests/limit") }))]);
    scratch.nexus("run r").exits(1).says("checks failed").says("tests/limit");
    assert_eq!(scratch.read("tests/limit"), "9\n");
    assert!(scratch.lacks("work/a/result.txt"));
}

#[test]
fn what_a_check_writes_in_its_view_is_not_published() {
    needs_views!();
    let scratch = repository();
    // The gate runs it again in place, where the private copies are not hidden.
    let litter = check("[ \"$(ls .git/nexus)\" ] || { mkdir work/a/cache; touch work/a/cache/x litter; }");
    scratch.create([with(once("a", DONE), json!({ "checks": litter }))]);
    scratch.nexus("run r").ok();
    assert!(scratch.lacks("litter") && scratch.lacks("work/a/cache"));
}

#[test]
fn the_closing_gate_runs_in_place_and_catches_a_check_that_passed_only_in_its_view() {
    needs_views!();
    let scratch = repository();
    scratch.create([with(once("a", DONE), json!({ "checks": check("[ -z \"$(ls .git/nexus)\" ]") }))]);
    scratch.nexus("run r").exits(1).says("checks passed");
}

#[test]
fn a_failure_that_overlapped_another_tasks_publishing_gets_a_free_repeat() {
    needs_views!();
    let scratch = repository();
    let first = scratch.outside("paused");
    let fails_once = check(&format!("[ -e '{}' ] || {{ {}; exit 1; }}", first.display(), scratch.pausing()));
    scratch.create([
        with(once("a", DONE), json!({ "checks": fails_once })),
        once("b", &format!("{}; {DONE}", scratch.awaiting("paused"))),
    ]);
    let run = scratch.run_until_paused();
    until("the other task is accepted", || scratch.task("b")["integration"] == "accepted");
    scratch.mark("resume");
    finished(run).ok().says("free repeat");
}

#[test]
fn dropped_writes_are_listed_and_told_to_the_next_attempt() {
    needs_views!();
    let mut scratch = repository();
    scratch.sh("mkdir -p apps/one; cp -r checks work README.md apps/one; echo same > apps/one/same.txt");
    scratch.root.push("apps/one");
    let stray = "mkdir cache extra; touch cache/1 cache/2 extra/new ../beside ../../top same.txt; rm README.md";
    let script =
        format!("if [ $NEXUS_ATTEMPT = 1 ]; then {stray}; git init -q $W/sub; else cat > $W/brief.txt; {DONE}; fi");
    scratch.create([worker("a", &script)]);
    scratch.nexus("run r").ok().says("2 ignored files");

    let receipt = &scratch.task("a")["attempts"][0]["process"]["receipt"];
    assert_eq!(receipt["dropped"], json!(["../beside", "README.md", "extra/new", "work/a/sub/.git", "../../top"]));
    assert_eq!(receipt["droppedIgnored"], 2);
    assert!(scratch.read("work/a/brief.txt").contains("were dropped: ../beside, README.md, extra/new"));
    assert!(!scratch.lacks("README.md") && ["cache", "extra", "../beside"].iter().all(|path| scratch.lacks(path)));
}

#[test]
fn a_worker_can_check_and_inspect_but_not_change_the_ledger() {
    needs_views!();
    let scratch = repository();
    let nexus = nexus_path().display().to_string();
    let script = format!(
        "set -e; nexus='{nexus}'; if \"$nexus\" check r a; then exit 3; fi; {DONE}; \"$nexus\" check r a
        \"$nexus\" inspect r --json > $W/seen.json
        if \"$nexus\" verify r a || rm .bmad-plus/nexus/runs/r.json || touch .bmad-plus/nexus/x; then exit 4; fi"
    );
    scratch.create([once("a", &script)]);
    scratch.nexus("run r").ok();
    let seen: serde_json::Value = serde_json::from_str(&scratch.read("work/a/seen.json")).unwrap();
    assert_eq!(seen["tasks"][0]["attempts"][0]["execution"], "running");
}

#[test]
fn tasks_that_share_a_lock_file_and_an_ignored_folder_build_on_each_other() {
    needs_views!();
    let scratch = repository();
    scratch.sh("mkdir -p cache/old; echo old > cache/old/index; : > lock; : > cache/list");
    let install = |id| {
        let script = format!("echo {id} | tee -a lock >> cache/list; rm -rf cache/old; mkdir cache/{id}; {DONE}");
        with(once(id, &script), json!({ "shared": ["lock", "cache"], "checks": check(&format!("ls cache/{id}")) }))
    };
    scratch.create([install("a"), install("b")]);
    scratch.nexus("run r").ok();
    assert_eq!(scratch.sh("sort lock cache/list; ls cache").stdout, "a\na\nb\nb\na\nb\nlist\n");
}

#[test]
fn setting_up_a_view_copies_the_scope_and_nothing_else() {
    needs_views!();
    let scratch = repository();
    scratch.sh("mkdir -p cache work/a/src work/a/cache work/b; touch cache/x work/a/cache/x work/a/src/lib work/b/x");
    scratch.create([once("a", &format!("{}; {DONE}", scratch.pausing()))]);
    let run = scratch.run_until_paused();
    let upper = fs::canonicalize(scratch.private_folder().join("worker/upper0")).unwrap();
    assert_eq!(scratch.sh(&format!("cd '{}'; find . -type f", upper.display())).stdout, "./work/a/src/lib\n");
    scratch.mark("resume");
    finished(run).ok();
}
