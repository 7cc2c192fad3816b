//! What `do` makes sure of before it spends anything.

use serde_json::json;

use super::{Machine, item};
use crate::support::Ran;

#[test]
fn failing_checks_stop_it_unless_they_are_the_goal() {
    let machine = Machine::new();
    machine.0.sh("echo broken >src/first.txt && git commit -qam break");
    let refusal =
        machine.nexus("do Mend --yes").refused("The checks fail before any work: npm test exited with code 1");
    refusal.says("src/first.txt is bad").says("--failing");
    assert_eq!(machine.log("plan.1"), None);

    machine.0.write("../log/also.work", "echo done >src/first.txt");
    machine.nexus("do Mend --yes --failing").ok().says("work: checks passed (proved)");
}

#[test]
fn a_fresh_clone_gets_its_dependencies() {
    let machine = Machine::new();
    machine.0.write("test.sh", "test -d node_modules\n");
    machine.nexus("do Something --agent none").ok().says("installing the project's dependencies: npm install");
}

#[test]
fn checks_that_would_fail_in_every_tree_are_found_first() {
    let machine = Machine::new();
    // A copy of a file has another inode.
    let inode = machine.0.sh("ls -i src/first.txt").stdout;
    machine.0.write("test.sh", format!("test \"$(ls -i src/first.txt)\" = '{}'\n", inode.trim_end()));
    machine.nexus("do Something --yes").refused("pass in the project, but not in a private copy");
    assert_eq!(machine.log("plan.1"), None);
}

#[test]
fn programs_get_the_shells_environment_less_its_secrets() {
    let machine = Machine::new();
    machine.plans(json!([item("a")]));
    let seen = machine.0.outside("log/by-check");
    machine.0.write("test.sh", format!("env >{}; echo $CODEX_API_KEY; test \"$FLAVOUR\" = mint\n", seen.display()));
    let secrets = [("GITHUB_TOKEN", "hunter2"), ("DATABASE_URL", "db://me:hunter2@host"), ("CODEX_API_KEY", "its-own")];

    let refusal = Ran::from(machine.command("do Something --yes").envs(secrets).output().unwrap());
    refusal.refused("It ran without CODEX_API_KEY, DATABASE_URL, GITHUB_TOKEN");

    let mut command = machine.command("do Something --yes");
    Ran::from(command.envs(secrets).env("FLAVOUR", "mint").env("TZ", "Asia/Tokyo").output().unwrap()).ok();
    let (by_check, by_agent) = (machine.log("by-check").unwrap(), machine.log("environment").unwrap());
    for environment in [&by_check, &by_agent] {
        assert!(environment.contains("TZ=Asia/Tokyo") && environment.contains("FLAVOUR=mint"), "{environment}");
        assert!(!environment.contains("hunter2") && !environment.contains("LC_ALL"), "{environment}");
    }
    assert!(by_agent.contains("its-own") && !by_check.contains("its-own"));
    assert_eq!(machine.0.sh("grep -rl -e hunter2 -e its-own -e Tokyo .bmad-plus || true").stdout, "");
}
