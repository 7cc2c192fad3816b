//! `nexus commit` while someone else uses git.

use std::fs;

use serde_json::json;

use super::{deliver_three, feature, git, repository};
use crate::support::{Scratch, check, finished, until, with};

/// A script that commits the file `mine` as a person would, the first time that it runs once `commit` has begun.
fn persons_commit(scratch: &Scratch) -> String {
    let flag = scratch.outside("committing");
    let commit = "unset GIT_INDEX_FILE; git add mine; git -c core.hooksPath=none commit -qm Mine";
    format!("if rm '{}' 2>/dev/null; then cd '{}'; {commit}; fi", flag.display(), scratch.root.display())
}

fn hook(scratch: &Scratch, name: &str, script: &str) {
    scratch.write(&format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    scratch.chmod(&format!(".git/hooks/{name}"), 0o755);
}

#[track_caller]
fn assert_nothing_is_lost(scratch: &Scratch, changes: &str) {
    assert_eq!(git(scratch, "show HEAD:mine HEAD:CHANGES"), format!("mine\n{changes}"));
    assert_eq!(git(scratch, "status --porcelain"), "");
}

#[test]
fn a_commit_that_a_person_makes_during_the_checks_stands() {
    let scratch = repository();
    let [waiting, committed] = ["waiting", "committed"].map(|name| scratch.outside(name));
    // Only the tree of what is to be committed lacks the person's file.
    let script = format!(
        "[ -e mine ] || {{ touch '{}'; until [ -e '{}' ]; do sleep 0.02; done; }}; test -e a",
        waiting.display(),
        committed.display()
    );
    scratch.write("mine", "mine\n");
    scratch.create([with(feature("a", ""), json!({ "checks": check(&script), "writable": [scratch.outside("")] }))]);
    scratch.nexus("run r").ok();

    let commit = scratch.spawn("commit r");
    until("the checks have begun", || waiting.exists());
    scratch.sh("git add mine; git commit -qm Mine");
    scratch.mark("committed");
    finished(commit).ok().says("Made 1 commit");
    assert_eq!(git(&scratch, "log --format=%s"), "Add a\nMine\nstart\n");
    assert_nothing_is_lost(&scratch, "Changes\n- a\n");
}

#[test]
fn a_commit_that_a_person_makes_during_a_hook_stands_and_so_does_the_work() {
    for name in ["pre-commit", "post-commit"] {
        let scratch = repository();
        deliver_three(&scratch, "");
        scratch.write("mine", "mine\n");
        hook(&scratch, name, &persons_commit(&scratch));
        scratch.mark("committing");
        scratch.nexus("commit r").ok().says("Made 3 commits");
        assert_eq!(git(&scratch, "log --format=%s --grep Mine"), "Mine\n", "{name}");
        assert_nothing_is_lost(&scratch, "Changes\n- a\n- b\n- c\n");
    }
}

#[test]
fn two_runs_that_are_committed_at_once_keep_each_others_work() {
    let scratch = repository();
    for id in ["a", "b"] {
        scratch.piped("create --plan -", &json!({ "id": id, "tasks": [feature(id, "")] })).ok();
        scratch.nexus(&format!("run {id}")).ok();
    }
    let commits = ["commit a", "commit b"].map(|line| scratch.spawn(line));
    for commit in commits {
        finished(commit).ok();
    }
    assert_eq!(git(&scratch, "show HEAD:a HEAD:b; git diff --cached"), "a\nb\n");
    assert_eq!(git(&scratch, "show HEAD:CHANGES | sort"), "- a\n- b\nChanges\n");
}

#[test]
fn it_waits_for_a_git_that_holds_the_index() {
    let scratch = repository();
    deliver_three(&scratch, "");
    hook(&scratch, "post-commit", "[ -e ../locked ] || touch ../locked .git/index.lock");
    let commit = scratch.spawn("commit r");
    until("the index is locked", || scratch.path(".git/index.lock").exists());
    fs::remove_file(scratch.path(".git/index.lock")).unwrap();
    finished(commit).ok().says("Made 3 commits");
    assert_eq!(git(&scratch, "status --porcelain"), "");
}

#[test]
fn nothing_is_committed_while_the_index_stays_locked() {
    let scratch = repository();
    deliver_three(&scratch, "");
    scratch.write(".git/index.lock", "");
    scratch.nexus("commit r").refused("git's index is locked");
    assert_eq!(git(&scratch, "log --format=%s"), "start\n");
}
