//! Dependencies that a worker installs, which only the plan's `setup` can give to its checks and to the project.

use serde_json::{Value, json};

use super::{Events, once, repository};
use crate::support::{DONE, Ran, check, finished, with};

/// Runs a worker whose check needs the package `pad`, after the project has been given its dependencies.
fn run_worker(dependencies: &str, script: &str, setup: Option<Value>) -> Ran {
    let scratch = repository();
    scratch.sh(&format!("echo node_modules/ > .gitignore; echo {{}} > package.json; {dependencies}"));
    let task = with(once("a", &format!("{script} && {DONE}")), json!({ "checks": check("[ -d node_modules/pad ]") }));
    let mut plan = json!({ "id": "r", "tasks": [task] });
    if let Some(setup) = setup {
        plan["setup"] = setup;
    }
    scratch.write("plan.json", plan.to_string());
    scratch.nexus("run --plan plan.json").exits(1).says("exited with code 1")
}

const NONE: &str = ":";
const FEW: &str = "mkdir -p node_modules/old; touch node_modules/old/index.js";
/// Enough for the folder to get an overlay, where there are overlays.
const MANY: &str = "mkdir -p node_modules/old; (cd node_modules/old; touch $(seq 600))";

#[test]
fn the_failure_names_the_folder_and_the_setup_to_add() {
    for dependencies in [NONE, FEW, MANY] {
        run_worker(dependencies, "mkdir -p node_modules/pad", None)
            .says("without what the worker installed into node_modules")
            .says(r#"Add this to the plan: "setup": {"#)
            .says(r#""command":"npm""#);
    }
}

#[test]
fn another_languages_installer_is_not_suggested() {
    let install = "mkdir -p .venv/lib/python3.13/site-packages/pad; echo '*' > .venv/.gitignore";
    run_worker(NONE, install, None).says("installed into .venv,").says(r#"Add a "setup" to the plan"#);
}

#[test]
fn a_setup_that_was_not_called_for_says_what_would_call_for_it() {
    let setup = json!({ "command": "true", "when": ["package.json"] });
    run_worker(FEW, "mkdir node_modules/pad", Some(setup)).says("installs only after a change to package.json");
}

#[test]
fn a_cache_among_the_dependencies_is_no_install() {
    for dependencies in [FEW, MANY] {
        let ran = run_worker(dependencies, "mkdir node_modules/.cache", None);
        assert!(!ran.stdout.contains("installed"), "{ran:?}");
    }
}

#[test]
fn a_setup_that_failed_in_the_project_is_made_up_for_at_no_cost_to_the_worker() {
    let scratch = repository();
    scratch.sh("echo node_modules/ > .gitignore");
    // The registry answers the checks' tree, and then fails once.
    let calls = scratch.outside("events/calls");
    let install = format!("echo >> '{0}'; [ $(wc -l < '{0}') != 2 ] && mkdir -p node_modules/pad", calls.display());
    let setup = json!({ "command": "sh", "args": ["-c", install], "when": ["**/package.json"] });
    let task = once("a", &format!("echo {{}} > $W/package.json; {DONE}"));
    let task = with(task, json!({ "checks": check("[ -d node_modules/pad ]") }));
    scratch.write("plan.json", json!({ "id": "r", "setup": setup, "tasks": [task] }).to_string());

    scratch.nexus("run --plan plan.json").exits(2).says("there the setup exited with code 1");
    scratch.nexus("run r").ok();
    assert!(scratch.path("node_modules/pad").is_dir());
    assert_eq!(scratch.attempts("a").len(), 1);
}

#[test]
fn no_tree_is_copied_between_a_manifests_arrival_and_its_setup() {
    let scratch = repository();
    scratch.sh("echo node_modules/ > .gitignore");
    // The second call is the one in the project, and the registry is slow to answer it.
    let calls = scratch.outside("events/calls");
    let paused = scratch.announcing("paused");
    let delay = format!("echo >> '{0}'; if [ $(wc -l < '{0}') = 2 ]; then {paused}; sleep 1; fi", calls.display());
    let install = format!("{delay}; mkdir -p node_modules/pad");
    let setup = json!({ "command": "sh", "args": ["-c", install], "when": ["**/package.json"] });
    let adder = once("a", &format!("echo {{}} > $W/package.json; {DONE}"));
    let bystander = json!({ "id": "b", "objective": "Wait.", "checks": check("[ -d node_modules/pad ]") });
    let plan = json!({ "id": "r", "maxParallel": 2, "setup": setup, "tasks": [adder, bystander] });
    scratch.piped("create --plan -", &plan).ok();
    scratch.nexus("claim r b --as ann").ok();

    let run = scratch.run_until_paused();
    scratch.nexus("check r b").ok();
    finished(run).exits(2);
}
