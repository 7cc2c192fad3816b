//! Commands as people type them, and the environment that they get.

use serde_json::{Value, json};

use super::{assert_current, assert_stale};
use crate::support::{Ran, Scratch, plan, task, with, worker};

fn checked_by(check: Value) -> Value {
    with(task("a"), json!({ "checks": [with(json!({ "id": "it" }), check)] }))
}

#[test]
fn a_program_runs_through_the_path_as_named_and_the_file_behind_it_is_pinned() {
    let project = Scratch::new();
    project.write("bin/proxy", "#!/bin/sh\ntest \"${0##*/}\" = tool\n");
    project.sh("chmod +x bin/proxy; ln -s proxy bin/tool");
    project.create([checked_by(json!({ "command": "bin/tool" }))]);
    project.deliver("a");
    project.sh("echo '# upgraded' >>bin/proxy");
    assert_stale(&project, "a", "bin/tool");
    project.nexus("amend r --reason upgraded").ok().says("pinned again bin/tool");
    project.nexus("refresh r").ok();
}

#[test]
fn a_workers_program_matters_only_at_launch() {
    let project = Scratch::new();
    project.write("agent", "#!/bin/sh\nmkdir -p work/$1; echo done >work/$1/result.txt; echo '# updated' >>agent\n");
    project.chmod("agent", 0o755);
    let by_agent =
        |id| with(task(id), json!({ "execution": { "adapter": "command", "command": "./agent", "args": [id] } }));
    project.create([by_agent("a"), by_agent("b")]);
    project.nexus("launch r a").ok();
    project.act("collect", "a", json!({})).ok();
    project.nexus("verify r a").ok();
    assert_current(&project, "a");
    project.nexus("launch r b").refused("agent");
}

#[test]
fn a_file_argument_must_be_a_resource_or_an_artifact() {
    let project = Scratch::new();
    project.write("other.sh", "true");
    project.write("work/a/result.txt", "done");
    let create = |file| {
        project.piped("create --dry-run --plan -", &plan([checked_by(json!({ "command": "cat", "args": [file] }))]))
    };
    create("other.sh").refused("other.sh");
    create("./checks/done.sh").ok();
    create("work/a/result.txt").ok();
}

#[test]
fn only_named_variables_are_passed_and_secrets_are_never_stored() {
    let project = Scratch::new();
    let script = "echo \"[$MODE|$PLAIN|$API_TOKEN|$UNNAMED|$LC_ALL|$TZ|$PYTHONSAFEPATH]\"; echo $API_TOKEN >&2";
    let passing = json!({ "env": { "MODE": "fast" }, "passEnv": ["PLAIN", "API_TOKEN", "ABSENT"] });
    let mut a = worker("a", &format!("echo done >$W/result.txt; {script}"));
    a["execution"] = with(a["execution"].clone(), passing.clone());
    a["checks"] = json!([with(json!({ "id": "it", "command": "sh", "args": ["-c", script] }), passing)]);
    project.create([a]);
    let variables = [("PLAIN", "plain"), ("API_TOKEN", "dummy-value-1234"), ("UNNAMED", "leak")];
    let ran = Ran::from(project.command("run r").envs(variables).output().unwrap()).ok();
    assert!(!(ran.stdout + &ran.stderr).contains("dummy-value"));
    let attempt = project.attempt("a");
    for text in
        [&attempt["verification"]["checks"][0]["stdout"], &attempt["process"]["receipt"]["output"]["stdout"]["text"]]
    {
        let text = text.as_str().unwrap();
        assert!(text.starts_with("[fast|plain|") && text.ends_with("||C|UTC|]\n"), "{text}");
    }
    project.sh("if grep -r dummy-value .bmad-plus; then exit 1; fi");
}

#[test]
fn defaults_fill_in_tasks_and_spellings_of_a_path_agree() {
    let project = Scratch::new();
    let defaults = json!({ "maxAttempts": 4, "checks": [{ "id": "it", "command": "true" }], "artifacts": [] });
    let tasks = [json!({ "id": "a", "objective": "Do it.", "scope": ["./work/a/"] })];
    project.piped("create --plan -", &with(plan(tasks), json!({ "defaults": defaults }))).ok();
    let planned = &project.inspect()["plan"]["tasks"][0];
    assert_eq!((&planned["scope"], &planned["maxAttempts"]), (&json!(["work/a"]), &json!(4)));
    project.deliver("a");
}

#[test]
fn cargo_test_reaches_acceptance_with_its_build_output_in_scope() {
    let project = Scratch::new();
    project.write(".gitignore", "target/\n");
    project.write("work/a/Cargo.toml", include_str!("../../../fixtures/projects/rust/roman/Cargo.toml"));
    project.write("work/a/Cargo.lock", include_str!("../../../fixtures/projects/rust/roman/Cargo.lock"));
    project.write("work/a/src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n");
    let toolchain = ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "CARGO_HOME"];
    project.create([checked_by(json!({
        "command": "cargo", "args": ["test", "--offline"], "cwd": "work/a", "timeoutMs": 300_000, "passEnv": toolchain
    }))]);
    project.start("a").ok();
    project.complete("a", "done");
    let variables = std::env::vars().filter(|(name, _)| toolchain.contains(&name.as_str()));
    Ran::from(project.command("verify r a").envs(variables).output().unwrap()).ok();
    project.nexus("accept r a").ok();
    assert!(project.attempt("a")["verification"]["checks"][0]["stdout"].as_str().unwrap().contains("1 passed"));
    project.sh("rm -r work/a/target");
    assert_current(&project, "a");
}
