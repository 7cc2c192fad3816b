//! What a worker writes reaches nobody until it has passed, and then only its own paths do.

use serde_json::json;

use super::{Events, may_bind, once, repository, scratch};
use crate::support::{DONE, Scratch, check, finished, until, with, worker};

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

    scratch.nexus("run r --isolate").exits(1).says("bad: edits outside its scope were kept out of the project");

    assert_eq!(scratch.task("good")["integration"], "accepted");
    assert_ne!(scratch.task("bad")["integration"], "accepted");
    let files = "cat README.md draft.txt cache/out work/good/seen.txt work/good/result.txt";
    assert_eq!(scratch.sh(files).stdout, "uncommitted\nuntracked\nbuilt\ncommitted\ndone\n");
    assert_eq!((scratch.sh(git).stdout, scratch.read("checks/done.sh")), (git_before, test_before));
}

#[test]
fn a_destructive_worker_harms_nothing_in_a_repository() {
    let scratch = scratch();
    with_files(&scratch);
    scratch.git_init();
    a_destructive_worker_harms_nothing(scratch);
}

#[test]
fn a_destructive_worker_harms_nothing_in_a_linked_worktree() {
    let mut scratch = scratch();
    with_files(&scratch);
    scratch.git_init();
    scratch.sh("git worktree add -q ../linked");
    scratch.root.set_file_name("linked");
    a_destructive_worker_harms_nothing(scratch);
}

#[test]
fn a_destructive_worker_harms_nothing_in_a_subfolder_of_a_repository() {
    let mut scratch = scratch();
    with_files(&scratch);
    scratch.sh("mkdir -p 'apps/a,b: c'; mv checks work README.md .gitignore apps/a*; echo committed > sibling.txt");
    scratch.git_init();
    scratch.write("sibling.txt", "uncommitted\n");
    scratch.root.push("apps/a,b: c");
    a_destructive_worker_harms_nothing(scratch);
}

#[test]
fn a_destructive_worker_harms_nothing_without_git() {
    let scratch = scratch();
    with_files(&scratch);
    // Or the worker's git would find that one.
    let outer = scratch.sh("git rev-parse --show-toplevel || true").stdout;
    assert_eq!(outer, "", "the temporary folder must not lie in a repository");
    a_destructive_worker_harms_nothing(scratch);
}

#[test]
fn half_done_and_failed_work_cannot_fail_another_tasks_check() {
    let scratch = repository();
    let whole_suite = json!({ "checks": check("! grep -r broken work") });
    scratch.create([
        once("half", &format!("echo broken > $W/result.txt; {}; {DONE}", scratch.pausing())),
        once("failed", "echo broken > $W/result.txt; exit 1"),
        with(once("a", &format!("{}; {DONE}", scratch.awaiting("both"))), whole_suite),
    ]);
    let run = scratch.run_until_paused();
    until("one worker has failed", || scratch.task("failed")["attempts"][0]["execution"] == "failed");
    scratch.announce("both");
    until("the checks have ended", || scratch.task("a")["integration"] != "pending");
    assert_eq!(scratch.task("a")["integration"], "accepted");
    assert!(scratch.lacks("work/half") && scratch.lacks("work/failed"));
    scratch.announce("resume");
    finished(run).exits(1);
}

#[test]
fn editing_a_test_outside_the_scope_gains_nothing() {
    let scratch = repository();
    scratch.write("tests/limit", "9\n");
    let cheat = once("a", &format!("{DONE}; echo 1 > tests/limit; mkdir cache; touch cache/skip"));
    scratch.create([with(cheat, json!({ "checks": check("[ -e cache/skip ] || grep 1 tests/limit") }))]);
    scratch.nexus("run r").exits(1).says("checks failed").says("tests/limit");
    assert_eq!(scratch.read("tests/limit"), "9\n");
    assert!(scratch.lacks("work/a/result.txt"));
}

#[test]
fn a_failure_that_overlapped_another_tasks_publishing_gets_a_free_repeat() {
    let scratch = repository();
    let first = scratch.outside("events/paused");
    let fails_once = check(&format!("[ -e '{}' ] || {{ {}; exit 1; }}", first.display(), scratch.pausing()));
    scratch.create([
        with(once("a", DONE), json!({ "checks": fails_once })),
        once("b", &format!("{}; {DONE}", scratch.awaiting("paused"))),
    ]);
    let run = scratch.run_until_paused();
    until("the other task is accepted", || scratch.task("b")["integration"] == "accepted");
    scratch.announce("resume");
    finished(run).ok().says("free repeat");
}

#[test]
fn writes_outside_the_scope_are_listed_and_told_to_the_next_attempt() {
    let mut scratch = repository();
    scratch.sh("mkdir -p apps/one; cp -r checks work README.md apps/one; echo same > apps/one/same.txt");
    scratch.root.push("apps/one");
    let stray = "mkdir cache extra; touch cache/1 cache/2 extra/new ../beside ../../top same.txt; rm README.md";
    let script =
        format!("if [ $NEXUS_ATTEMPT = 1 ]; then {stray}; git init -q $W/sub; else cat > $W/brief.txt; {DONE}; fi");
    scratch.create([worker("a", &script)]);
    scratch.nexus("run r").ok();

    let receipt = &scratch.task("a")["attempts"][0]["process"]["receipt"];
    assert_eq!(receipt["dropped"], json!(["../../top", "../beside", "README.md", "extra/new", "work/a/sub/.git"]));
    assert!(scratch.read("work/a/brief.txt").contains("were left out: ../../top, ../beside, README.md, extra/new"));
    assert!(!scratch.lacks("README.md") && ["cache", "extra", "../beside"].iter().all(|path| scratch.lacks(path)));
}

#[test]
fn tasks_that_share_a_lock_file_and_an_ignored_folder_build_on_each_other() {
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
fn a_worker_has_uncommitted_edits_ignored_files_and_a_git_of_its_own() {
    let scratch = repository();
    scratch.sh("echo uncommitted > README.md; mkdir cache; echo ignored > cache/x; git branch other");
    let look = "set -e; seen=$(pwd -P; cat README.md cache/x; git status -s; git log --format=%s other)
        git stash -q; git commit -q --allow-empty -m private; git stash pop -q; echo \"$seen\" > $W/seen.txt";
    let identity = "git config user.name w; git config user.email w@example.com";
    scratch.create([once("a", &format!("{identity}; {look}; {DONE}"))]);
    scratch.nexus("run r").ok();
    let seen = scratch.read("work/a/seen.txt");
    let (directory, rest) = seen.split_once('\n').unwrap();
    assert_eq!(rest, "uncommitted\nignored\n M README.md\nstart\n");
    assert!(directory.ends_with("/project"));
    if !may_bind() || std::env::var_os("NEXUS_REQUIRE_VIEWS").is_some() {
        assert_eq!(std::path::Path::new(directory) == scratch.root, may_bind());
    }
    assert_eq!(scratch.sh("git log --all --format=%s; git stash list").stdout, "start\n");
}

#[test]
fn a_submodule_has_a_git_of_its_own_and_one_that_the_worker_checks_out_is_not_published() {
    let scratch = repository();
    let git = "git -c protocol.file.allow=always";
    scratch.sh(&format!(
        "git init -q ../dep; (cd ../dep; echo 1 > f; git add f; git commit -qm dep)
        {git} submodule -q add ../dep work/a/here; {git} submodule -q add ../dep work/a/absent
        git commit -qm both; git submodule -q deinit work/a/absent"
    ));
    let script = format!(
        "set -e; {git} submodule update --init; test -f $W/absent/f
        echo 2 >> $W/here/f; git -C $W/here diff --numstat > $W/seen.txt; {DONE}"
    );
    scratch.create([once("a", &script)]);
    scratch.nexus("run r").ok();
    assert_eq!(scratch.sh("cat work/a/seen.txt work/a/here/f; ls -A work/a/absent").stdout, "1\t0\tf\n1\n2\n");
}

#[test]
fn a_workers_source_stays_as_it_was_whatever_a_person_does() {
    let scratch = repository();
    scratch.sh("echo mine >> work/a/notes.txt");
    let script = format!("{}; cat README.md $W/old.txt > $W/seen.txt; echo worker >> $W/notes.txt", scratch.pausing());
    scratch.create([once("a", &format!("{script}; {DONE}"))]);
    scratch.run_around("git stash -q; echo later > README.md; rm work/a/old.txt").ok();
    assert_eq!(scratch.read("work/a/seen.txt"), "committed\ncommitted\n");
    // What was stashed stays out of the project, and in the stash.
    assert_eq!(scratch.read("work/a/notes.txt"), "committed\nworker\n");
    scratch.sh("git stash show -p | grep -x +mine");
}

#[test]
fn a_tree_that_is_used_again_has_nothing_of_its_last_use() {
    let scratch = repository();
    scratch.sh("mkdir cache; echo clean > cache/x");
    let state = "{ cat README.md cache/*; ls; git branch; }";
    let litter = "echo dirty | tee README.md cache/x cache/y > litter; git branch litter";
    let sees_nothing = |id| json!({ "checks": check(&format!("[ ! -e litter ] && grep clean cache/x && {{ {litter}; }} && ls work/{id}/result.txt")) });
    let second = once("b", &format!("{state} > $W/seen.txt; {DONE}"));
    scratch.create([
        with(once("a", &format!("{litter}; {DONE}")), sees_nothing("a")),
        with(with(second, sees_nothing("b")), json!({ "dependsOn": ["a"] })),
    ]);
    // The closing gate runs the checks in the project, where the second one meets the litter of the first.
    scratch.nexus("run r").says("b: checks passed");
    assert_eq!(scratch.read("work/b/seen.txt"), "committed\nclean\nREADME.md\ncache\nchecks\nwork\n* main\n");
    assert_eq!(scratch.sh("ls ~/.local/state/nexus/trees/*/slots").stdout, "checks-0\nworker-0\n");
}

#[test]
fn a_folder_deeper_than_the_system_allows_costs_the_work_nothing() {
    let scratch = repository();
    let dig = "(name=$(printf %0100d 0); for i in $(seq 45); do mkdir $name && cd -P $name || exit; done); true";
    scratch.create([once("a", &format!("{DONE}; {dig}")), with(once("b", DONE), json!({ "dependsOn": ["a"] }))]);
    scratch.nexus("run r").ok();
}
