//! Leaving out the run.

use serde_json::json;

use crate::support::{DONE, Scratch, plan, task, with, worker};

#[test]
fn the_only_open_run_need_not_be_named() {
    let scratch = Scratch::new();
    scratch.git_init();
    scratch.nexus("gate").refused("There is no open run here");
    scratch.create([worker("a", DONE), worker("r", DONE)]);
    for line in ["run", "check", "check a", "gate", "refresh", "logs a", "logs r", "amend --reason Why"] {
        scratch.nexus(line).ok();
    }
    scratch.nexus("status a").ok().says("Objective: Write work/a/result.txt");
    scratch.nexus("status r").ok().says("r: 2 tasks");
    scratch.nexus("logs").refused("needs <TASK>");
    scratch.nexus("logs b").refused("Run r has no task named b");
    scratch.nexus("undo typo").refused("typo");
    scratch.nexus("verify a").refused("Use nexus create --plan FILE");
    scratch.nexus("remove").refused("name it: nexus remove r");
    scratch.nexus("undo a").ok().says("Undone: a");

    scratch.nexus("commit").ok();
    scratch.nexus("report").ok().says("work/r/result.txt");
    scratch.nexus("remove").refused("There is no open run here");
}

#[test]
fn among_several_runs_a_task_or_a_tree_tells_which() {
    let scratch = Scratch::new();
    scratch.git_init();
    scratch.create([task("a"), task("both")]);
    scratch.piped("create --plan -", &with(plan([task("b"), task("both")]), json!({ "id": "s" }))).ok();
    for line in ["gate", "claim --as me", "claim both --as me", "remove"] {
        scratch.nexus(line).refused("Name one of the open runs: r, s.");
    }
    let claimed = scratch.nexus("claim b --as me --private --json").ok().json();
    assert_eq!(claimed["runId"], "s");
    let mut inside = scratch.command("check --json");
    let checked =
        crate::support::Ran::from(inside.current_dir(claimed["directory"].as_str().unwrap()).output().unwrap());
    assert_eq!(checked.json()["runId"], "s");
}
