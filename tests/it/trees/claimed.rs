//! `claim --private`: a host works in a tree of its own.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::{Events, repository};
use crate::support::{Ran, Scratch, check, finished, task, with};

struct Claim {
    directory: PathBuf,
    done: String,
}

impl Claim {
    fn take(scratch: &Scratch, id: &str) -> Self {
        let reply = scratch.nexus(&format!("claim r {id} --as ann --private --json")).ok().json();
        let directory = reply["directory"].as_str().unwrap();
        assert!(reply["brief"].as_str().unwrap().contains(directory));
        Self { directory: directory.into(), done: reply["done"].as_str().unwrap().replacen("nexus ", "", 1) }
    }

    fn write(&self, path: &str, text: &str) {
        let file = self.directory.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    /// Runs nexus from inside the tree.
    fn nexus(&self, scratch: &Scratch, line: &str) -> Ran {
        finished(scratch.command(line).current_dir(self.directory.join("work")).spawn().unwrap())
    }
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
    claim.nexus(&scratch, &claim.done).exits(1).says("kept but not published: checks/done.sh");
}

#[test]
fn a_persons_edit_of_the_same_file_is_never_overwritten() {
    let scratch = repository();
    scratch.create([task("a")]);
    let claim = Claim::take(&scratch, "a");
    claim.write("work/a/result.txt", "done");
    claim.write("work/a/notes.txt", "theirs\n");
    scratch.write("work/a/notes.txt", "mine\n");

    scratch.nexus(&claim.done).refused("work/a/notes.txt");
    assert_eq!(scratch.read("work/a/notes.txt"), "mine\n");
    scratch.nexus("diff r a").ok().says("+theirs");
}

#[test]
fn released_work_goes_to_the_next_claimant_and_is_not_removed_unasked() {
    let scratch = repository();
    scratch.create([task("a")]);
    let first = Claim::take(&scratch, "a");
    first.write("work/a/notes.txt", "half\n");
    scratch.nexus(&format!("{} --reason Enough.", first.done.replacen("done", "release", 1))).ok();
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
