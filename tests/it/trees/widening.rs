//! Edits outside a scope are kept, and can be granted.

use serde_json::json;

use super::{Events, repository};
use crate::support::{Scratch, check, with, worker};

/// Its worker also writes `extra`, and its check needs that.
fn needing(extra: &str) -> Scratch {
    let scratch = repository();
    let script = format!("echo done > $W/result.txt; mkdir -p $(dirname {extra}); echo needed > {extra}");
    scratch.create([with(worker("a", &script), json!({ "checks": check(&format!("grep -q needed {extra}")) }))]);
    scratch
}

#[test]
fn work_that_fails_without_its_outside_edits_stops_at_once_and_can_be_granted_them() {
    let scratch = needing("README.md");
    scratch.nexus("run r").says("nexus amend r --widen a");
    assert_eq!(scratch.attempts("a").len(), 1);
    assert_eq!(scratch.read("README.md"), "committed\n");
    for command in ["status r", "status r a", "diff r a", "report r --format markdown", "report r --format html"] {
        scratch.nexus(command).says("README.md");
    }

    scratch.nexus("amend r --widen a --dry-run").ok().says("Would grant README.md");
    assert!(scratch.lacks("work/a/result.txt"));
    scratch.nexus("amend r --widen a").ok().says("accepted");
    assert_eq!(scratch.attempts("a").len(), 1);
    assert_eq!(scratch.read("README.md"), "needed\n");
    assert!(!scratch.nexus("run r").ok().stdout.contains("kept out of the project"));
    scratch.nexus("remove r").ok();
}

#[test]
fn a_test_file_is_never_suggested_or_granted() {
    for test in ["tests/all.sh", "src/lib.test.js", "pkg/test_all.py", "conftest.py"] {
        let scratch = needing(test);
        assert!(!scratch.nexus("run r").exits(1).stdout.contains("--widen"));
        scratch.nexus("amend r --widen a").refused(test);
        assert!(scratch.lacks(test));
    }
}

#[test]
fn outside_edits_that_the_checks_do_not_need_stay_on_show_after_acceptance() {
    let scratch = repository();
    scratch.create([worker("a", "echo done > $W/result.txt; echo tidied > README.md")]);
    scratch.nexus("run r").ok();
    assert_eq!(scratch.read("README.md"), "committed\n");
    scratch.nexus("status r").says("kept out of the project: README.md");
    scratch.nexus("diff r a").says("+tidied");
}

#[test]
fn granting_a_file_does_not_overwrite_a_persons_later_edit() {
    let scratch = needing("README.md");
    scratch.nexus("run r");
    scratch.write("README.md", "mine\n");
    scratch.nexus("amend r --widen a").refused("README.md");
    assert_eq!(scratch.read("README.md"), "mine\n");
}

#[test]
fn a_build_file_is_suggested_only_if_it_does_not_pass_the_checks_by_itself() {
    assert!(!needing("package.json").nexus("run r").exits(1).stdout.contains("--widen"));

    let scratch = repository();
    let script = "echo done > $W/result.txt; echo needed > package.json";
    let checks = check("grep -q needed package.json && grep -q done work/a/result.txt");
    scratch.create([with(worker("a", script), json!({ "checks": checks }))]);
    scratch.nexus("run r").says("nexus amend r --widen a");
}
