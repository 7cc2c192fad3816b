//! Runs that the original wrote.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{RUN_FILE, refuses, touching_nothing};
use crate::support::{Scratch, host, task, with, worker};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");
const MIXED: &str = ".bmad-plus/nexus/runs/mixed.json";

fn printed(name: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/original-output/{name}")).unwrap()
}

fn sample(name: &str) -> Value {
    serde_json::from_str(&printed(&format!("{name}.json"))).unwrap()
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    const_hex::encode(Sha256::digest(bytes))
}

fn original_project() -> Scratch {
    let project = Scratch::new();
    assert!(
        project.program("cp").args(["-R", &format!("{FIXTURES}/original-project/."), "."]).status().unwrap().success()
    );
    project
}

/// Stores a run as the original would have.
fn store(project: &Scratch, file: &str, run: &Value) {
    let envelope = json!({ "schemaVersion": 1, "sha256": sha256(run.to_string()), "run": run });
    project.write(file, serde_json::to_string_pretty(&envelope).unwrap());
}

/// The fixture pins Debian 12's dash. This is the run as it would have been written with `shell`.
fn pin_instead(project: &Scratch, shell: &str, digest: &str) {
    let text = project.read(MIXED);
    let envelope: Value = serde_json::from_str(&text).unwrap();
    let pinned = envelope["run"]["plan"]["tasks"][0]["checks"][0]["commandHash"].as_str().unwrap();
    let envelope: Value = serde_json::from_str(&text.replace(pinned, digest).replace("/usr/bin/dash", shell)).unwrap();
    store(project, MIXED, &envelope["run"]);
}

fn finish_mixed(project: &Scratch) {
    project.piped("start mixed waiting --input -", &host()).refused("Dependency has not been accepted: retried");
    for (index, id) in [(1, "retried"), (2, "running"), (3, "collected"), (4, "waiting")] {
        if id == "waiting" {
            project.piped("start mixed waiting --input -", &host()).ok();
        }
        let run = project.nexus("inspect mixed --json").ok().json();
        let attempt = run["tasks"][index]["attempts"].as_array().unwrap().last().unwrap();
        if attempt["execution"] == "running" {
            project.write(&format!("work/{id}/result.txt"), "done\n");
            let report = json!({ "attemptId": attempt["id"], "backend": attempt["backend"], "outcome": "completed", "summary": "Done." });
            project.piped(&format!("record mixed {id} --input -"), &report).ok();
        }
        project.nexus(&format!("verify mixed {id}")).ok();
        project.nexus(&format!("accept mixed {id}")).ok();
    }
    project.nexus("gate mixed").ok();
}

#[test]
fn the_original_project_opens_current_and_can_be_carried_to_the_end() {
    let project = original_project();
    project.nexus("inspect mixed").ok().says("accepted: completed; verification=passed; acceptance=accepted");
    if !fs::read("/usr/bin/dash").is_ok_and(|dash| project.read(MIXED).contains(&sha256(dash))) {
        pin_instead(&project, "/bin/sh", &sha256(fs::read("/bin/sh").unwrap()));
    }
    let original = project.read(MIXED);
    let seen = touching_nothing(&project, || project.nexus("inspect mixed").ok());
    assert_eq!(seen.stdout, printed("original-project-inspect.txt"));
    finish_mixed(&project);
    assert_eq!(project.read(&format!("{MIXED}.v1")), original);
    assert!(project.read(MIXED).starts_with(r#"{"schemaVersion":3,"#));
    let accepted = &project.nexus("inspect mixed --json").json()["tasks"][0]["attempts"][0];
    assert_eq!(accepted["verificationHistory"], json!([]), "it was never verified again");
}

#[test]
fn with_another_shell_it_is_stale_until_amend_and_refresh() {
    let project = original_project();
    pin_instead(&project, "/bin/sh", &"0".repeat(64));
    project.nexus("gate mixed").exits(3).says("/bin/sh");
    project.nexus("amend mixed --reason 'Another shell.'").ok();
    project.nexus("refresh mixed").exits(2).says("accepted: passed, and accepted again");
    finish_mixed(&project);
}

#[test]
fn its_snapshots_have_no_modes_and_include_ignored_files() {
    let project = original_project();
    pin_instead(&project, "/bin/sh", &sha256(fs::read("/bin/sh").unwrap()));
    project.write(".gitignore", "Zed.txt\n");
    project.chmod("work/accepted/result.txt", 0o755);
    project.nexus("gate mixed --recorded").exits(2);
    project.write("work/accepted/Zed.txt", "edited");
    project.nexus("gate mixed --recorded").exits(3).says("work/accepted/Zed.txt");
}

#[test]
fn an_edited_original_run_is_refused() {
    let project = original_project();
    project.write(MIXED, project.read(MIXED).replacen("Produce work", "Produce  work", 1));
    refuses(&project, "verify mixed retried", "Corrupt or foreign run state");
}

/// The values at a path such as `.tasks[].id`.
fn values<'a>(run: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').skip(1).fold(vec![run], |found, step| match step.strip_suffix("[]") {
        Some(list) => found.iter().filter_map(|value| value[list].as_array()).flatten().collect(),
        None => found.iter().map(|value| &value[step]).collect(),
    })
}

/// The promised paths, other than `excepted`, at which two runs differ.
fn differences(theirs: &Value, ours: &Value, excepted: &[&str]) -> Vec<String> {
    let fields = printed("fields.txt");
    let compared = fields.lines().filter(|path| !excepted.iter().any(|part| path.contains(part)));
    let pairs = compared.map(|path| (path, values(theirs, path), values(ours, path)));
    pairs.filter(|(_, theirs, ours)| theirs != ours).map(|(path, a, b)| format!("{path}: {a:?} became {b:?}")).collect()
}

#[test]
fn every_state_that_the_original_recorded_opens_with_the_same_values() {
    let names = [
        "create",
        "start",
        "inspect-accepted",
        "verify-failed",
        "verify-timed-out",
        "reconcile-after-timeout",
        "record-blocked",
        "inspect-launched",
        "collect",
        "launch-cancelled",
    ];
    for name in names {
        let (project, mut theirs) = (original_project(), sample(name));
        theirs.as_object_mut().unwrap().shift_remove("observations");
        let id = theirs["id"].as_str().unwrap();
        store(&project, &format!(".bmad-plus/nexus/runs/{id}.json"), &theirs);
        let mut ours = project.nexus(&format!("inspect {id} --json")).ok().json();
        ours.as_object_mut().unwrap().shift_remove("observations");
        let excepted = [".project", ".frameworkVersion", "receiptHash", "verificationHistory"];
        assert_eq!(differences(&theirs, &ours, &excepted), [""; 0], "{name}");
        // Earlier verifications are compared as if they were current ones.
        let [theirs, ours] = [&theirs, &ours].map(|run| {
            let history = values(run, ".tasks[].attempts[].verificationHistory[]");
            json!({ "tasks": [{ "attempts": Vec::from_iter(history.iter().map(|it| json!({ "verification": it }))) }] })
        });
        assert_eq!(differences(&theirs, &ours, &[]), [""; 0], "{name}");
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn unfinished_work_of_the_original_can_be_settled_and_retried() {
    for name in ["start", "verify-failed", "verify-timed-out", "record-blocked", "inspect-launched", "launch-cancelled"]
    {
        let (project, theirs) = (Scratch::new(), with(sample(name), json!({ "id": "r" })));
        let id = theirs["tasks"][0]["id"].as_str().unwrap();
        let mut stored = theirs.clone();
        stored["plan"]["id"] = "r".into();
        store(&project, RUN_FILE, &stored);
        project.act("reconcile", id, json!({ "outcome": "failed", "ownerStopped": true, "summary": "Gone." })).ok();
        let task = with(worker(id, "echo done >$W/result.txt"), json!({ "maxAttempts": 3 }));
        project.piped("amend r --reason new --plan -", &crate::support::plan([task])).ok();
        project.nexus("run r").ok();
        assert_eq!(project.task(id)["attempts"][0]["id"], theirs["tasks"][0]["attempts"][0]["id"], "{name}");
    }
}

#[test]
fn our_own_runs_print_what_the_original_printed_for_the_same_steps() {
    // What differs from one run or machine to the next, and the plans' own wording.
    let excepted = [
        "At",
        ".at",
        "Id",
        ".id",
        "Hash",
        "Sha256",
        "Pid",
        ".plan",
        ".project",
        "Version",
        ".sequence",
        "deadline",
        "hostname",
        "summary",
        "authorizations",
        ".command",
        ".args",
        ".timeoutMs",
        ".values",
        "inheritedKeys",
        ".stdout",
        ".stderr",
    ];
    let compare = |project: &Scratch, name: &str| {
        let (theirs, mut ours) = (sample(name), project.inspect());
        if theirs.get("observations").is_none() {
            ours.as_object_mut().unwrap().shift_remove("observations");
        }
        assert_eq!(differences(&theirs, &ours, &excepted), [""; 0], "{name}");
    };
    for (result, name) in [("done", "inspect-accepted"), ("wrong", "verify-failed")] {
        let project = Scratch::new();
        project.create([task("a")]);
        compare(&project, "create");
        project.start("a").ok();
        compare(&project, "start");
        project.complete("a", result);
        project.nexus("verify r a");
        project.nexus("accept r a");
        compare(&project, name);
    }
    let project = Scratch::new();
    project.create([worker("a", "echo done >$W/result.txt")]);
    project.nexus("launch r a").ok();
    compare(&project, "inspect-launched");
    project.act("collect", "a", json!({})).ok();
    compare(&project, "collect");

    let project = Scratch::new();
    project.create([worker("a", "touch ../started; exec sleep 600")]);
    let launch = project.spawn("launch r a");
    crate::support::until("the worker has started", || project.outside("started").exists());
    project.act("cancel", "a", json!({ "reason": "Stop." })).ok();
    crate::support::finished(launch).exits(1);
    compare(&project, "launch-cancelled");
}
