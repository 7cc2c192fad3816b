//! `nexus commit` while someone else uses git.

use std::process::Child;

use rustix::process::Signal;
use serde_json::json;

use super::{deliver_three, feature, git, hook, repository};
use crate::support::{Scratch, check, finished, signal, until, with};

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
#[ignore = "It is long, so .ci/run runs it apart."]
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
#[ignore = "It is long, so .ci/run runs it apart."]
fn nothing_is_committed_while_the_index_stays_locked() {
    let scratch = repository();
    deliver_three(&scratch, "");
    scratch.write(".git/index.lock", "");
    scratch.nexus("commit r").refused("git's index is locked");
    assert_eq!(git(&scratch, "log --format=%s"), "start\n");
}

/// Begins to commit three tasks, and waits until the first commit is in this hook. The mark `go` lets it go on.
fn commit_paused_in(scratch: &Scratch, name: &str, options: &str) -> Child {
    deliver_three(scratch, "");
    hook(scratch, name, "touch ../paused; until [ -e ../go ]; do sleep 0.02; done");
    let commit = scratch.spawn(&format!("commit r {options}"));
    until("the hook has begun", || scratch.outside("paused").exists());
    commit
}

const ALL_THREE: &str = "Changes\n- a\n- b\n- c\n";

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn nobody_can_stage_or_commit_until_the_index_has_followed_a_commit() {
    for name in ["pre-commit", "post-commit"] {
        let scratch = repository();
        let commit = commit_paused_in(&scratch, name, "");
        scratch.sh("echo mine > mine; ! git add mine; ! git -c core.hooksPath=none commit --allow-empty -m Mine");
        scratch.mark("go");
        finished(commit).ok().says("Made 3 commits");
        scratch.sh("git add mine; git commit -qm Mine");
        assert_nothing_is_lost(&scratch, ALL_THREE);
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_commit_that_is_taken_off_the_branch_meanwhile_is_made_again() {
    let scratch = repository();
    let start = git(&scratch, "rev-parse HEAD");
    deliver_three(&scratch, "");
    hook(&scratch, "pre-commit", "[ -e ../go ] || ! git diff --cached --name-only | grep -x c");
    scratch.nexus("commit r").refused("task c");
    scratch.sh(&format!("git reset -q {start}"));
    scratch.mark("go");
    scratch.nexus("commit r").ok().says("Made 3 commits");
    assert_eq!(git(&scratch, "show HEAD:CHANGES; git status --porcelain"), ALL_THREE);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn it_stops_when_someone_switches_to_another_branch() {
    let scratch = repository();
    let commit = commit_paused_in(&scratch, "post-commit", "--branch topic");
    scratch.sh("git branch other; git symbolic-ref HEAD refs/heads/other");
    scratch.mark("go");
    finished(commit).refused("no longer on topic");
    assert_eq!(git(&scratch, "log --format=%s"), "Add a\nstart\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_signal_stops_it_between_commits_and_a_kill_is_mended_by_repeating_it() {
    for sent in [Signal::TERM, Signal::KILL] {
        let scratch = repository();
        let commit = commit_paused_in(&scratch, "post-commit", "");
        signal(&commit, sent);
        scratch.mark("go");
        let _ = commit.wait_with_output();
        assert_eq!(scratch.path(".git/index.lock").exists(), sent == Signal::KILL);
        scratch.nexus("commit r").ok();
        assert_eq!(git(&scratch, "log --format=%s; git status --porcelain"), "Add c\nAdd b\nAdd a\nstart\n");
    }
}
