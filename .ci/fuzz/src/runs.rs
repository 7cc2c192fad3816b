//! Run files with a true checksum over whatever the fuzzer made: opened, judged, shown and changed.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use nexus::actions::{self, Project, Setup};
use nexus::plan::{Digest, RunId};
use nexus::render::json::{self, Layout};
use nexus::render::run_json::RunJson;
use nexus::render::{mirrored, replies, status};
use nexus::state::Store;
use nexus::sys::RealDisk;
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
fn load(id: &RunId) -> nexus::error::Result<()> {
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
    let open = project.run(id);
    let Ok(seen) = actions::inspect(&open) else { return };
    let _ = (mirrored::run(&seen.run, Some(&seen)), actions::status(&open, true).map(|report| status::report(&report)), seen.run.footprint());
    json::write(io::sink(), &RunJson::new(&actions::export(&open, &seen.run)).inspection(&seen, &project.inventory().unwrap()), Layout::OneLine).unwrap();
    for task in &seen.run.plan.tasks {
        let _ = actions::task_detail(&open, &task.id).map(|detail| status::task(&detail));
        let _ = actions::logs(&open, &task.id, None).map(|logs| replies::logs(&logs));
    }
    actions::rewrite(&open).expect("a run that opens can be written");
    load(&open.id).expect("what was written opens");
}
