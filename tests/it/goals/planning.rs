//! From a goal to commits.

use std::fs::File;
use std::io::Write;

use serde_json::json;

use super::{Machine, item};
use crate::support::{Ran, after, finished, with};

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_goal_becomes_one_commit_for_each_task() {
    let machine = Machine::new();
    let long = with(item("man"), json!({ "acceptance": ["It says so. ".repeat(500)] }));
    machine.plans(json!([item("csv"), item("quiet"), after(long, &["csv", "quiet"])]));
    let command = "do 'Add CSV, a quiet flag and a man page' --yes";
    let ran = machine.command(command).current_dir(machine.0.path("src")).output().unwrap();
    let ran =
        Ran::from(ran).ok().says("add-csv-quiet-flag: 3 tasks").says("man  Add man. It is small. (after csv, quiet)");
    assert!(ran.stdout.ends_with("Next, for a person: nexus commit add-csv-quiet-flag\n"), "{}", ran.stdout);
    assert!(machine.log("plan.1").unwrap().contains("- npm test\n\n## The goal\n\nAdd CSV, a quiet flag"));
    assert!(machine.log("csv.1").unwrap().contains("a quiet flag and a man page"));
    assert!(machine.log("review.man").unwrap().contains("+++ b/src/man.txt"));

    machine.nexus(command).ok().says("3 accepted");
    assert_eq!((machine.log("plan.2"), machine.log("csv.2")), (None, None));
    machine.nexus("status").ok().says("Next, for a person: nexus commit");
    machine.nexus("commit").ok().says("Made 3 commits");
    assert_eq!(machine.0.sh("git log -1 --format=%B").stdout, "Add man\n\nIt is small.\n\nWrote man.\n\n");
    assert_eq!(machine.0.sh("git status --porcelain").stdout, "", "nothing of the planner's is left");
    assert_eq!(machine.0.read("CHANGELOG.md").lines().count(), 5);
    machine.nexus("status").ok().says("The last, add-csv-quiet-flag, has been committed");
    machine.nexus("status add-csv-quiet-flag").ok().says("Committed and closed at");
}

#[test]
fn the_planner_hears_what_was_wrong_and_can_supply_no_command() {
    let machine = Machine::new();
    let check = json!({ "checks": [{ "id": "c", "command": "touch", "args": [machine.0.outside("ran")] }] });
    machine.plans(json!([with(item("a"), check)]));
    machine.answer(2, &json!([after(item("a"), &["b"])]).to_string());
    machine.answer(3, "What do you mean?");
    machine.nexus("do Something --yes").refused("no plan that can be used").says("It said: What do you mean?");
    assert!(machine.log("plan.2").unwrap().contains("unknown field `checks`"));
    assert!(machine.log("plan.3").unwrap().contains("no task is named \"b\""));
    assert!(!machine.0.outside("ran").exists());
    machine.nexus("status").ok().says("There are no runs here");
    assert_eq!(machine.0.sh("git status --porcelain").stdout, "");
}

#[test]
fn nothing_starts_until_someone_says_yes() {
    let machine = Machine::new();
    machine.plans(json!([item("a")]));
    let answer = |typed: &str| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let child = machine.command("do Something --no-review").stdin(terminal.slave).spawn().unwrap();
        let mut keyboard = File::from(terminal.master);
        keyboard.write_all(typed.as_bytes()).unwrap();
        finished(child).says("Run this plan?")
    };
    machine.nexus("do Something --no-review").exits(2).says("a works.").says("nexus run something");
    answer("maybe\nn\n").exits(2).says("The plan was dropped");
    assert_eq!((machine.log("plan.2"), machine.log("a.1")), (None, None));

    machine.answer(2, &json!([item("b")]).to_string());
    answer("\n").ok().says("b: accepted");
    assert_eq!(machine.log("review.b"), None);
    machine.nexus("do Something --check true").refused("Its checks are: npm test");
    machine.nexus("do Something --model other").refused("Its agent or model is another");
}

#[test]
fn a_printed_plan_is_short_and_can_be_run() {
    let machine = Machine::new();
    machine.plans(json!([item("a")]));
    let printed = machine.nexus("do Something --print-plan --model small --jobs 2 --id r").ok();
    let plan = printed.json();
    assert!(printed.stdout.lines().count() < 50, "{}", printed.stdout);
    assert!(plan["defaults"]["checks"][0]["timeoutMs"].as_u64().unwrap() >= 600_000);
    assert_eq!((&plan["maxParallel"], &plan["defaults"]["execution"]["model"]), (&json!(2), &json!("small")));
    assert_eq!(plan["setup"]["args"][0], "install");
    machine.nexus("status").ok().says("There are no runs here");
    machine.0.write("../plan.json", &printed.stdout);
    machine.nexus("run --plan ../plan.json").ok();
}

#[test]
fn without_an_agent_the_goal_waits_for_a_claim() {
    let machine = Machine::new();
    std::fs::remove_file(machine.0.outside("bin/codex")).unwrap();
    machine.nexus("do 'Add a thing'").ok().says("No agent is on PATH").says("Next: nexus claim add-thing work");
    machine.nexus("do Other --agent codex").refused("codex is not on PATH");
    machine.nexus("do Add a thing").refused("Put the goal in quotes");
    let claimed = machine.nexus("claim --as me --json").ok().json();
    std::fs::write(format!("{}/src/thing.txt", claimed["directory"].as_str().unwrap()), "done\n").unwrap();
    machine.nexus(&format!("done work --attempt {}", claimed["attemptId"].as_str().unwrap())).ok();
    machine.0.write("src/thing.txt", "broken\n");
    machine.nexus("commit").exits(1).says("checked again").says("Nothing was committed");
    machine.0.write("src/thing.txt", "done\nmine\n");
    machine.nexus("commit").ok();
    assert_eq!(machine.subjects(), "start\nAdd a thing\n");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_that_has_been_stashed_is_not_committed_and_a_squash_is_named_after_the_goal() {
    let machine = Machine::new();
    machine.plans(json!([item("a"), item("b")]));
    machine.nexus("do 'Add a and b' --yes --no-review").ok();
    machine.0.sh("git stash -qu");
    machine.nexus("commit").exits(3).says("Its work is no longer in CHANGELOG.md, src/a.txt");
    machine.0.sh("git stash apply -q; git checkout -q CHANGELOG.md");
    machine.nexus("commit").refused("is no longer in CHANGELOG.md, so the gate has not judged it");
    machine.0.sh("rm src/a.txt src/b.txt");
    machine.0.sh("git stash pop -q");

    machine.0.write(".git/hooks/commit-msg", "#!/bin/sh\ngrep -q ^feat: $1\n");
    machine.0.chmod(".git/hooks/commit-msg", 0o755);
    machine.nexus("commit --squash").refused("With --edit you can change the message");
    let editor = "f() { { printf 'feat: '; cat $1; } >$1.new; mv $1.new $1; }; f";
    let edited = machine.command("commit --squash --edit").env("GIT_EDITOR", editor).output().unwrap();
    Ran::from(edited).ok().says(" feat: Add a and b\n");
}

#[test]
fn a_section_that_the_user_began_too_is_shown_and_committed_without_the_users_line() {
    let machine = Machine::new();
    let scratch = &machine.0;
    scratch.write("CHANGELOG.md", "# Changes\n\n## 1.0\n");
    scratch.sh("git commit -qam release");
    let with_line = |line: &str| format!("# Changes\n\n## Unreleased\n\n- {line}\n\n## 1.0\n");
    machine.nexus("do Thing --agent none").ok();
    let claimed = machine.nexus("claim --as me --json").ok().json();
    scratch.write(&format!("{}/CHANGELOG.md", claimed["directory"].as_str().unwrap()), with_line("Thing"));
    scratch.write("CHANGELOG.md", with_line("Mine"));
    machine.nexus(&format!("done work --attempt {}", claimed["attemptId"].as_str().unwrap())).ok();
    let reworded = scratch.read("CHANGELOG.md").replace("Mine", "My own");
    scratch.write("CHANGELOG.md", &reworded);

    scratch.write("../patch", machine.nexus("diff").ok().stdout);
    scratch.sh("git apply --cached --check ../patch");
    let committed = machine.nexus("commit").ok().says("Made 1 commit");
    assert!(!committed.stderr.contains("only copy"), "{}", committed.stderr);
    assert_eq!(scratch.sh("git show HEAD:CHANGELOG.md").stdout, with_line("Thing"));
    assert_eq!(scratch.read("CHANGELOG.md"), reworded);
}
