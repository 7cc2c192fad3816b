//! `nexus doctor`.

use serde_json::json;

use super::Machine;
use crate::support::{Ran, check, plan, task, with};

#[test]
fn it_names_the_agents_and_tries_the_projects_tests() {
    let machine = Machine::new();
    machine.install("codex", "#!/bin/sh\necho codex-cli 9.9\n");
    machine.install("claude", "#!/bin/sh\nexit 3\n");
    let found = machine.nexus("doctor").ok().says("codex is codex-cli 9.9").says("claude --version exited with code 3");
    found.says("They pass in your shell and in a private tree: npm test");
    let unconfined = Ran::from(machine.command("doctor --json").env("NEXUS_CONFINEMENT", "none").output().unwrap());
    let finding = &unconfined.ok().json()["findings"][2];
    assert_eq!((&finding["subject"], &finding["health"]), (&json!("confinement"), &json!("lacking")));
    assert_eq!(machine.0.sh("git status --porcelain; ls .bmad-plus/nexus/live").stdout, "");
}

#[test]
fn a_check_that_passes_only_in_the_shell_gets_the_remedy_for_its_cause() {
    let machine = Machine::new();
    let inode = machine.0.sh("ls -i src/first.txt").stdout;
    let cases = [
        ("test -n \"$FLAVOUR\"".to_owned(), 1, "\"inheritEnv\": true"),
        ("test -n \"$MY_TOKEN\"".to_owned(), 1, "It needs one of MY_TOKEN"),
        (format!("test \"$(ls -i src/first.txt)\" = '{}'", inode.trim_end()), 1, "something that a tree lacks"),
        ("echo $MY_TOKEN; false".to_owned(), 0, "In your shell too"),
    ];
    machine.install("codex", "#!/bin/sh\necho 1\n");
    for (script, code, remedy) in cases {
        machine.0.write("../plan.json", plan([with(task("a"), json!({ "checks": check(&script) }))]).to_string());
        let mut command = machine.command("doctor --plan ../plan.json");
        let ran = Ran::from(command.env("FLAVOUR", "mint").env("MY_TOKEN", "hunter2").output().unwrap());
        assert!(!ran.exits(code).says(remedy).stdout.contains("hunter2"));
    }
}
