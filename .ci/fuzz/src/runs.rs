//! Run files with a true checksum over whatever the fuzzer made: opened, judged, shown and changed.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use nexus::actions::{Project, Setup};
use nexus::plan::Digest;
use nexus::render::json::{self, Layout};
use nexus::render::run_json::RunJson;
use nexus::render::{mirrored, replies, status};
use nexus::sys::RealDisk;
use serde_json::Value;

pub fn version_1(bytes: &[u8]) {
    exercise(1, bytes);
}

pub fn version_2(bytes: &[u8]) {
    exercise(2, bytes);
}

/// The current folder is a copy of the fixture of that version.
fn exercise(version: u32, bytes: &[u8]) {
    let id = "mixed".parse().unwrap();
    let _ = nexus::state::decode(&id, bytes);
    let Ok(mut envelope) = serde_json::from_slice::<Value>(bytes) else { return };
    // A task goes with its record, so that the fuzzer can arrive at small runs, which are quick.
    let records = envelope["run"]["tasks"].as_array().cloned().unwrap_or_default();
    if let Some(Value::Array(tasks)) = envelope.pointer_mut("/run/plan/tasks").filter(|_| !records.is_empty()) {
        tasks.retain(|task| records.iter().any(|record| record["id"] == task["id"]));
    }
    let run = envelope["run"].to_string();
    let sealed = format!(r#"{{"schemaVersion":{version},"sha256":"{}","run":{run}}}"#, Digest::of(&run));
    fs::write(".bmad-plus/nexus/runs/mixed.json", sealed).unwrap();

    // There is no nexus to be a guard, so nothing that the run names can be started.
    let setup = Setup { nexus: PathBuf::new(), disk: Arc::new(RealDisk), ..Setup::new(|_| {}).unwrap() };
    let project = Project::open(".".as_ref(), setup).unwrap();
    let open = project.run(id);
    let Ok(seen) = open.inspect() else { return };
    let _ = (mirrored::run(&seen.run, Some(&seen)), status::report(&open.status_of(&seen, true)), seen.run.footprint());
    json::write(io::sink(), &RunJson::new(&open, &seen.run).inspection(&seen), Layout::OneLine).unwrap();
    for task in &seen.run.plan.tasks {
        let _ = open.detail(&task.id).map(|detail| status::task(&detail));
        let _ = open.logs(&task.id, None).map(|logs| replies::logs(&logs));
    }
    open.change_run(|_, _, _| Ok(())).expect("a run that opens can be written");
    let written = fs::read(".bmad-plus/nexus/runs/mixed.json").unwrap();
    nexus::state::decode(&open.id, &written).map(drop).expect("what was written opens");
}
