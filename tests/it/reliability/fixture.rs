//! Runs that earlier releases stored. Users have runs like these, so once a release is out its fixture is not made again.
//! `fixtures/version-2-project` was written by nexus 0.1.0. The last test here writes `fixtures/version-3-project`.

use std::fs;
use std::path::Path;

use nexus::internals::state::Patience;
use serde_json::{Value, json};

use super::stored::{StoredRun, assert_every_piece_is_in_use, part};
use super::{STATE, assert_evidence_is_whole, copy_of, load, quick_store, tree};
use crate::support::{Ran, Scratch, with};

const ACCEPTED: [&str; 5] = ["accepted", "retried", "approved", "collected", "isolated"];

/// The tasks to which the output of `gate --json` gives this verdict.
fn with_verdict<'a>(gate: &'a Value, verdict: &str) -> Vec<&'a str> {
    let tasks = gate["tasks"].as_array().unwrap().iter().filter(|task| task["status"] == verdict);
    tasks.map(|task| task["taskId"].as_str().unwrap()).collect()
}

#[test]
fn a_version_2_run_opens_whole_and_current() {
    let scratch = copy_of("version-2-project");
    assert!(assert_evidence_is_whole(&scratch.root, "mixed") >= 10);
    let gate = scratch.nexus("gate mixed --json").exits(1).json();
    assert_eq!(with_verdict(&gate, "passed"), ACCEPTED);
    assert_eq!(with_verdict(&gate, "failed"), ["crashed", "failed"]);
    assert_eq!(with_verdict(&gate, "unfinished"), ["cancelled", "running", "waiting", "added"]);
    assert_eq!(scratch.nexus("inspect mixed --json").ok().stderr, "");
    scratch.nexus("logs mixed collected").ok().says("line 12 of the work on collected");
    scratch.nexus("logs mixed retried --attempt 1").ok().says("retried is not done");

    scratch.chmod("work/accepted/run.sh", 0o644);
    scratch.nexus("status mixed").ok().says("work/accepted/run.sh");
}

/// Whether every field of `old` is in `new` with the same value.
fn is_kept(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(key, value)| is_kept(value, &new[key])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_kept(old, new))
        }
        _ => old == new,
    }
}

/// Finishes the task `running`, which a host has claimed, and checks that nothing else in the run changes.
fn finish_the_running_task(scratch: &Scratch, run: &str) {
    let inspect = || scratch.nexus(&format!("inspect {run} --json")).ok().json();
    let before = inspect();
    let tasks = before["tasks"].as_array().unwrap();
    let running = tasks.iter().position(|task| task["id"] == "running").unwrap();
    scratch.write("work/running/result.txt", "done\n");
    scratch.nexus(&format!("done {run} running --attempt {}", tasks[running]["attempts"][0]["id"])).ok();

    let after = inspect();
    assert_eq!(after["tasks"][running]["integration"], "accepted");
    let untouched = (0..tasks.len()).filter(|&task| task != running).map(|task| format!("/tasks/{task}"));
    for field in untouched.chain(["/plan", "/planHash", "/amendments", "/createdAt"].map(String::from)) {
        assert_eq!(before.pointer(&field).unwrap(), after.pointer(&field).unwrap(), "{field} has changed");
    }
}

#[test]
fn the_first_change_converts_a_version_2_run_and_copying_the_old_file_back_undoes_it() {
    let scratch = copy_of("version-2-project");
    let run_file = part(&scratch.root, "mixed", "json");
    let old_copy = part(&scratch.root, "mixed", "json.v2");
    let old_bytes = fs::read(&run_file).unwrap();
    let old_plan = StoredRun::read(&scratch.root, "mixed").file["run"]["plan"].take();
    scratch.nexus("status mixed").ok();
    assert!(fs::read(&run_file).unwrap() == old_bytes && !old_copy.exists(), "looking converts nothing");

    for _ in 0..2 {
        finish_the_running_task(&scratch, "mixed");
        assert_eq!(StoredRun::read(&scratch.root, "mixed").file["schemaVersion"], 3);
        assert!(is_kept(&old_plan, &json!(load(&scratch.root, "mixed").plan)));
        assert!(fs::read(&old_copy).unwrap() == old_bytes);

        fs::copy(&old_copy, &run_file).unwrap();
        assert!(assert_evidence_is_whole(&scratch.root, "mixed") >= 10);
        assert_eq!(
            load(&scratch.root, "mixed").sequence,
            StoredRun::read(&scratch.root, "mixed").file["run"]["sequence"]
        );
    }
    // The command would refuse, since the fixture has attempts that are still active.
    let store = quick_store(&scratch.root);
    store.lock(Patience::Usual, || {}).unwrap().remove(&"mixed".parse().unwrap()).unwrap();
    assert_eq!(tree(&scratch.path(STATE).join("runs")), [] as [&Path; 0]);
}

/// How many tasks of the version 3 fixture a worker has delivered.
const DELIVERED: usize = 24;

#[test]
fn a_version_3_run_opens_whole_and_current() {
    let scratch = copy_of("version-3-project");
    assert_is_the_version_3_project(&scratch);
    finish_the_running_task(&scratch, "paged");
    assert_every_piece_is_in_use(&scratch.root, "paged");
}

fn assert_is_the_version_3_project(scratch: &Scratch) {
    let stored = StoredRun::read(&scratch.root, "paged");
    assert_eq!(stored.file["schemaVersion"], 3);
    assert!(assert_evidence_is_whole(&scratch.root, "paged") > 0);
    let mut records = stored.paged_records();
    assert!(records[&0]["attempts"][0].is_object() && !stored.recent_records().contains_key(&0), "t0 is in a page");
    assert!(!stored.recent_records().is_empty());
    records.extend(stored.recent_records());

    // Whatever is stored is also in the run that is loaded, so no field has been dropped or renamed since.
    let run = load(&scratch.root, "paged");
    assert!(is_kept(&json!(Vec::from_iter(records.values())), &json!(run.tasks)));
    assert!(is_kept(&stored.pieces[stored.file["run"]["plan"]["piece"].as_str().unwrap()], &json!(run.plan)));
    assert!(is_kept(&stored.file["run"]["fields"], &json!(run)));
    assert_eq!(run.amendments.len(), 1);

    let gate = scratch.nexus("gate paged --recorded --json").exits(1).json();
    assert_eq!(with_verdict(&gate, "passed").len(), DELIVERED);
    assert_eq!(with_verdict(&gate, "failed"), ["crashed"]);
    assert_eq!(with_verdict(&gate, "unfinished"), ["running", "added"]);
    scratch.nexus("logs paged t0").ok().says("line 12 of the work on t0");
}

#[test]
#[ignore = "writes the fixture: cargo test --test it -- --ignored write_the_version_3_fixture"]
fn write_the_version_3_fixture() {
    // The programs are in the project, so that their pins hold on any machine.
    let scratch = Scratch::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    for script in ["checks/done.sh", "workers/write.sh"] {
        scratch.write(script, fs::read(fixtures.join("version-2-project").join(script)).unwrap());
        scratch.chmod(script, 0o755);
    }
    let host_task = |id: &str| {
        json!({
            "id": id,
            "objective": format!("Write work/{id}/result.txt. Rédiger le résumé — 東京 🚀"),
            "scope": [format!("work/{id}")],
            "checks": [{ "id": "done", "command": "checks/done.sh", "args": [id] }],
            "maxAttempts": 1,
        })
    };
    let worker_task = |id: &str, exit_code: &str| {
        let execution = json!({ "adapter": "command", "command": "workers/write.sh", "args": [id, exit_code] });
        with(host_task(id), json!({ "execution": execution }))
    };
    let mut tasks: Vec<_> = (0..DELIVERED).map(|number| worker_task(&format!("t{number}"), "0")).collect();
    tasks.extend([worker_task("crashed", "3"), host_task("running")]);
    scratch.piped("create --plan -", &json!({ "id": "paged", "tasks": tasks })).ok();
    // Receipts keep the PATH, and the fixture should say nothing of whoever wrote it.
    Ran::from(scratch.command("run paged").env("PATH", "/usr/bin:/bin").output().unwrap()).exits(1);
    tasks.push(host_task("added"));
    scratch.piped("amend paged --reason More. --plan -", &json!({ "id": "paged", "tasks": tasks })).ok();
    scratch.claim("paged", "running");

    let fixture = fixtures.join("version-3-project");
    nexus::internals::sys::remove_tree(&fixture).unwrap();
    for folder in ["checks", "workers", "work", ".bmad-plus/nexus/runs"] {
        for file in tree(&scratch.path(folder)).iter().filter(|path| path.is_file()) {
            let copy = fixture.join(file.strip_prefix(&scratch.root).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
    }
    assert_is_the_version_3_project(&copy_of("version-3-project"));
}
