//! Run files with a true checksum over whatever the fuzzer made: opened, judged, shown and changed.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use nexus::internals::actions::{self, Project, Setup};
use nexus::internals::plan::{Digest, RunId};
use nexus::internals::render::{Layout, RunJson, logs_text, run_text, status_text, task_text, write_json};
use nexus::internals::state::Store;
use nexus::internals::sys::RealDisk;
use serde_json::Value;

pub fn version_1(bytes: &[u8]) {
    exercise(1, "mixed", bytes);
}

pub fn version_2(bytes: &[u8]) {
    exercise(2, "mixed", bytes);
}

pub fn version_3(bytes: &[u8]) {
    static PIECES: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
        let files = fs::read_dir(".bmad-plus/nexus/runs/paged.pieces").unwrap().map(|entry| entry.unwrap().path());
        files.map(|file| (file.clone(), fs::read(file).unwrap())).collect()
    });
    // The commit for an earlier input may have deleted some.
    for (file, content) in PIECES.iter() {
        if !file.exists() {
            fs::write(file, content).unwrap();
        }
    }
    exercise(3, "paged", bytes);
}

/// Loads the run as a new process would.
fn load(id: &RunId) -> nexus::internals::error::Result<()> {
    Store::new(".".as_ref(), Arc::new(RealDisk)).load(id).map(drop)
}

/// The current folder is a copy of the fixture of that version.
fn exercise(version: u32, name: &str, bytes: &[u8]) {
    let id: RunId = name.parse().unwrap();
    let run_file = format!(".bmad-plus/nexus/runs/{id}.json");
    fs::write(&run_file, bytes).unwrap();
    let _ = load(&id);
    let Ok(mut envelope) = serde_json::from_slice::<Value>(bytes) else { return };
    // A task goes with its record, so that the fuzzer can arrive at small runs, which are quick.
    let records = envelope["run"]["tasks"].as_array().cloned().unwrap_or_default();
    if let Some(Value::Array(tasks)) = envelope.pointer_mut("/run/plan/tasks").filter(|_| !records.is_empty()) {
        tasks.retain(|task| records.iter().any(|record| record["id"] == task["id"]));
    }
    let run = envelope["run"].to_string();
    let sealed = format!(r#"{{"schemaVersion":{version},"sha256":"{}","run":{run}}}"#, Digest::of(&run));
    fs::write(&run_file, sealed).unwrap();

    // There is no nexus to be a guard, so nothing that the run names can be started.
    let setup = Setup { nexus: PathBuf::new(), disk: Arc::new(RealDisk), ..Setup::new(|_| {}).unwrap() };
    let project = Project::open(".".as_ref(), setup).unwrap();
    let reader = project.run(id);
    let Ok(state) = actions::inspect(&reader) else { return };
    run_text(&state.run, Some(&state));
    state.run.footprint();
    if let Ok(report) = actions::status(&reader, true) {
        status_text(&report);
    }
    let export = actions::export(&reader, &state.run);
    let inventory = project.inventory().unwrap();
    write_json(io::sink(), &RunJson::new(&export).inspection(&state, &inventory), Layout::OneLine).unwrap();
    for task in &state.run.plan.tasks {
        if let Ok(detail) = actions::task_detail(&reader, &task.id) {
            task_text(&detail);
        }
        if let Ok(logs) = actions::logs(&reader, &task.id, None) {
            logs_text(&logs);
        }
    }
    actions::rewrite(&reader).expect("a run that opens can be written");
    load(&reader.id).expect("what was written opens");
}
