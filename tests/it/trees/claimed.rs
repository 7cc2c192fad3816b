//! `claim --private`: a host works in a tree of its own.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::json;

use super::{Events, kept_as, repository};
use crate::support::{Ran, Scratch, check, finished, signal, task, until, with};

pub(super) struct Claim {
    pub directory: PathBuf,
    done: String,
}

impl Claim {
    pub fn take(scratch: &Scratch, id: &str) -> Self {
        let reply = scratch.nexus(&format!("claim r {id} --as ann --private --json")).ok().json();
        let directory = reply["directory"].as_str().unwrap();
        assert!(reply["brief"].as_str().unwrap().contains(directory));
        Self { directory: directory.into(), done: reply["done"].as_str().unwrap().replacen("nexus ", "", 1) }
    }

    pub fn write(&self, path: &str, text: &str) {
        let file = self.directory.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    fn release(&self, scratch: &Scratch) {
        scratch.nexus(&format!("{} --reason Enough.", self.done.replacen("done", "release", 1))).ok();
    }

    /// Runs nexus from inside the tree.
    fn nexus(&self, scratch: &Scratch, line: &str) -> Ran {
        finished(scratch.command(line).current_dir(self.directory.join("work")).spawn().unwrap())
    }
}

/// Reads the file whose path is what follows `words` in a message, and then `more`.
fn read_after(ran: &Ran, words: &str, more: &str) -> String {
    fs::read_to_string(format!("{}{more}", kept_as(ran, words))).unwrap()
}

#[test]
fn work_in_a_claimed_tree_reaches_the_project_only_when_it_has_passed() {
    let scratch = repository();
    scratch.write("README.md", "uncommitted\n");
    scratch.create([task("a"), task("b")]);
    let claim = Claim::take(&scratch, "a");
    assert!(claim.directory.starts_with(&scratch.root));
    assert_eq!(fs::read_to_string(claim.directory.join("README.md")).unwrap(), "uncommitted\n");

    claim.write("work/a/result.txt", "wrong");
    claim.nexus(&scratch, "check r").exits(1).says("0 of 1");
    let failed = claim.nexus(&scratch, &claim.done).exits(1).says("a is not done");
    assert!(scratch.lacks("work/a/result.txt"));

    claim.write("work/a/result.txt", "done");
    claim.nexus(&scratch, "check r").ok();
    scratch.nexus("check r a").ok();
    let again = failed.stdout.lines().last().unwrap().split_once(": nexus ").unwrap().1;
    claim.nexus(&scratch, again).ok().says("--private");
    assert_eq!(scratch.read("work/a/result.txt"), "done");
    assert_eq!(scratch.sh("git status --short").stdout, " M README.md\n?? work/a/result.txt\n");

    scratch.nexus("claim r --as ann").ok();
    assert!(!claim.directory.exists());
}

#[test]
fn a_test_that_was_edited_in_a_claimed_tree_does_not_judge_the_work() {
    let scratch = repository();
    scratch.create([with(
        task("a"),
        json!({ "checks": check("grep -q eased checks/done.sh"), "resources": ["README.md"] }),
    )]);
    let claim = Claim::take(&scratch, "a");
    claim.write("work/a/result.txt", "done");
    claim.write("checks/done.sh", "eased");

    claim.nexus(&scratch, "check r").exits(1);
    claim.nexus(&scratch, &claim.done).exits(1).says("kept out of the project: checks/done.sh");
}

#[test]
fn a_persons_edit_of_the_same_file_is_never_overwritten() {
    let scratch = repository();
    scratch.create([task("a")]);
    let claim = Claim::take(&scratch, "a");
    claim.write("work/a/result.txt", "done");
    claim.write("work/a/notes.txt", "theirs\n");
    scratch.write("work/a/notes.txt", "mine\n");

    scratch.nexus(&claim.done).exits(1).says("work/a/notes.txt cannot be merged").says("+theirs");
    assert_eq!(scratch.read("work/a/notes.txt"), "mine\n");
}

#[test]
fn released_work_goes_to_the_next_claimant_and_is_not_removed_unasked() {
    let scratch = repository();
    scratch.create([task("a")]);
    let first = Claim::take(&scratch, "a");
    first.write("work/a/notes.txt", "half\n");
    first.release(&scratch);
    scratch.nexus("remove r").refused("--discard");

    let second = Claim::take(&scratch, "a");
    second.write("work/a/result.txt", "done");
    scratch.nexus(&second.done).ok();
    assert_eq!(scratch.read("work/a/notes.txt"), "half\n");
}

#[test]
fn checks_that_crawl_the_project_meet_no_claimed_tree() {
    let scratch = repository();
    let crawl = check("[ \"$(find . -name notes.txt)\" = ./work/a/notes.txt ]");
    scratch.create([with(task("a"), json!({ "checks": crawl })), task("b")]);
    Claim::take(&scratch, "b");
    let claim = Claim::take(&scratch, "a");
    claim.write("work/a/result.txt", "done");
    claim.nexus(&scratch, &claim.done).ok().says("a: accepted");
}

#[test]
fn work_that_was_ended_in_any_way_outlives_its_worktree() {
    let report = |outcome| json!({ "outcome": outcome, "summary": "Enough." });
    let endings = [
        ("release", json!(null)),
        ("cancel", json!({ "reason": "Enough." })),
        ("record", report("failed")),
        ("reconcile", with(report("cancelled"), json!({ "ownerStopped": true }))),
    ];
    for (ending, fields) in endings {
        let mut scratch = repository();
        scratch.sh("git worktree add -q ../linked");
        scratch.root.set_file_name("linked");
        scratch.create([task("a")]);
        let claim = Claim::take(&scratch, "a");
        claim.write("work/a/half.txt", "precious\n");
        if ending == "release" {
            claim.release(&scratch);
        } else {
            scratch.act(ending, "a", fields).ok();
        }
        scratch.root.set_file_name("project");
        scratch.sh("git worktree remove ../linked");

        let asked = scratch.nexus("diff r a").exits(1);
        assert_eq!(read_after(&asked, "Its files are in ", "/work/a/half.txt"), "precious\n", "{ending}");
    }
}

#[test]
fn a_claimed_tree_whose_ledger_was_cleaned_away_is_rescued_at_once_and_again_after_more_edits() {
    let scratch = repository();
    scratch.create([task("a")]);
    let claim = Claim::take(&scratch, "a");
    claim.write("work/a/half.txt", "first\n");
    scratch.sh("git clean -qfdx");
    let asked = scratch.nexus("run r").exits(1);

    claim.write("work/a/half.txt", "second\n");
    scratch.create([task("a")]);
    let removed = scratch.nexus("remove r").ok();
    assert_eq!(read_after(&asked, "Its files are in ", "/work/a/half.txt"), "first\n");
    assert_eq!(read_after(&removed, "Its files are in ", "/work/a/half.txt"), "second\n");
}

#[test]
fn edits_after_acceptance_are_named_and_outlive_the_tree() {
    let scratch = repository();
    scratch.create([task("a")]);
    let claim = Claim::take(&scratch, "a");
    claim.write("work/a/result.txt", "done");
    claim.nexus(&scratch, &claim.done).ok();
    claim.write("work/a/late.txt", "precious\n");
    claim.nexus(&scratch, &claim.done).ok().says("neither checked nor merged: work/a/late.txt");
    scratch.nexus("remove r").refused("never reached the project: work/a/late.txt");

    scratch.nexus("gate r").ok().says("edited after its work was handed in");
    assert!(!claim.directory.exists());
    scratch.nexus("remove r").refused("never reached the project: work/a/late.txt");
    assert_eq!(read_after(&scratch.nexus("diff r a"), "is kept as ", ""), "precious\n");

    scratch.sh("git clean -qfdx");
    assert_eq!(read_after(&scratch.nexus("diff r a"), "Its files are in ", "/work/a/late.txt"), "precious\n");
}

#[test]
fn an_approver_sees_what_was_published_and_a_rejection_carries_later_edits_on() {
    let scratch = repository();
    scratch.create([with(task("a"), json!({ "checkpoint": "review" }))]);
    let first = Claim::take(&scratch, "a");
    first.write("work/a/result.txt", "done");
    first.write("work/a/notes.txt", "checked\n");
    first.write("work/a/undone.txt", "checked\n");
    scratch.nexus(&first.done).says("approve");
    first.write("work/a/notes.txt", "unchecked\n");
    fs::remove_file(first.directory.join("work/a/undone.txt")).unwrap();

    let diff = scratch.nexus("diff r a").ok().says("+checked").says("nor merged: work/a/notes.txt, work/a/undone.txt");
    assert!(!diff.stdout.contains("unchecked"));
    scratch.nexus("reject r a --note No.").ok().says("--private");

    let second = Claim::take(&scratch, "a");
    scratch.nexus(&second.done).says("approve");
    assert_eq!(scratch.read("work/a/notes.txt"), "unchecked\n");
    assert!(scratch.lacks("work/a/undone.txt"));
    scratch.nexus("remove r").ok();
}

#[test]
fn remove_keeps_edits_outside_the_scope_until_the_project_has_them() {
    let scratch = repository();
    scratch.create([task("a")]);
    let first = Claim::take(&scratch, "a");
    first.write("README.md", "tidied\n");
    first.release(&scratch);
    let second = Claim::take(&scratch, "a");
    second.write("work/a/result.txt", "done");
    scratch.nexus(&second.done).ok();

    scratch.nexus("remove r").refused("never reached the project: README.md");
    scratch.write("README.md", "tidied\n");
    scratch.nexus("remove r").ok();
}

#[test]
fn remove_keeps_private_work_that_an_attempt_in_place_did_not_get() {
    let scratch = repository();
    scratch.create([task("a")]);
    let first = Claim::take(&scratch, "a");
    first.write("work/a/half.txt", "precious\n");
    first.release(&scratch);
    let attempt = scratch.claim("r", "a");
    scratch.write("work/a/result.txt", "done");
    scratch.nexus(&format!("done r a --attempt {attempt}")).ok();

    scratch.nexus("remove r").refused("never reached the project: work/a/half.txt");
    scratch.nexus("remove r --discard").ok();
}

#[test]
fn a_deleted_tree_is_released_and_leaves_what_was_stored() {
    let scratch = repository();
    scratch.create([with(task("a"), json!({ "maxAttempts": 3 }))]);
    let unseen = Claim::take(&scratch, "a");
    fs::remove_dir_all(&unseen.directory).unwrap();
    scratch.nexus(&unseen.done).refused("is gone").says("nexus release r a");
    unseen.release(&scratch);

    let seen = Claim::take(&scratch, "a");
    seen.write("work/a/result.txt", "done");
    scratch.nexus("check r a").ok();
    fs::remove_dir_all(&seen.directory).unwrap();
    scratch.nexus(&seen.done).refused("is gone");
    seen.release(&scratch);

    scratch.nexus(&Claim::take(&scratch, "a").done).ok();
    scratch.nexus("remove r").ok();
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn an_interrupted_done_says_so() {
    let scratch = repository();
    scratch.create([with(task("a"), json!({ "checks": check(&scratch.pausing()) }))]);
    let claim = Claim::take(&scratch, "a");
    claim.write("work/a/result.txt", "done");
    let done = scratch.spawn(&claim.done);
    until("the check pauses", || scratch.outside("events/paused").exists());
    signal(&done, Signal::TERM);
    finished(done).refused("Interrupted").says("nexus done r a");
}

#[test]
fn git_works_in_a_claimed_tree_after_the_project_has_moved() {
    let mut scratch = repository();
    scratch.create([task("a")]);
    let claim = Claim::take(&scratch, "a");
    let tree = claim.directory.strip_prefix(&scratch.root).unwrap().display().to_string();
    scratch.sh("mv ../project ../moved");
    scratch.root.set_file_name("moved");
    assert_eq!(scratch.sh(&format!("git -C {tree} show HEAD:README.md")).stdout, "committed\n");
}

#[test]
fn no_copy_is_made_of_files_that_an_assistant_could_then_read_against_its_rules() {
    let scratch = repository();
    scratch.create([task("a")]);
    let deny = |rules: &[&str]| {
        scratch.write(".claude/settings.json", json!({ "permissions": { "deny": rules } }).to_string());
    };
    let for_copies = "Read(/.bmad-plus/nexus/trees/*/tree/*/config/keys/**)";
    let absolute = format!("Read(/{}/config/keys/**)", scratch.root.display());
    for rule in ["Read(/config/keys/**)", "Read(./config/keys/**)", &absolute] {
        deny(&[rule]);
        scratch.nexus("claim r a --as ann --private").refused(for_copies);
    }
    deny(&["Read(/config/keys/**)", for_copies, "Read(./.env)", "Read(**/*.pem)", "Read(~/.ssh/**)"]);
    let deny_in_sandbox = |paths: &[&str]| {
        let settings = json!({ "sandbox": { "filesystem": { "denyRead": paths } } });
        scratch.write(".claude/settings.local.json", settings.to_string());
    };
    let path_for_copies = "./.bmad-plus/nexus/trees/*/tree/*/keys";
    deny_in_sandbox(&["./keys"]);
    scratch.nexus("claim r a --as ann --private").refused(&format!("{path_for_copies} in sandbox.filesystem.denyRead"));
    deny_in_sandbox(&["./keys", path_for_copies, "~/.aws"]);
    Claim::take(&scratch, "a");
}
