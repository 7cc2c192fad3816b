//! Reading the runs that nexus 0.1.0 wrote (`schemaVersion` 2), which are whole in their run file.
//!
//! Most fields are as they are now, so the JSON is edited into the present shape. Version 2 put events in order
//! by the wall clock, so each of its times serves as a tick, and later commits count on from there.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::ledger::{Attempt, Blob, GateFinding, LeftFiles, Record, Run, Tick, Time};
use crate::plan::{Digest, Task, TaskId};

/// What a stray was called when git could not be asked.
const UNKNOWN_STRAYS: (&str, &str) = ("unknown files (", ")");

/// The run in the `run` field of a version 2 file.
pub(super) fn convert(text: &str) -> serde_json::Result<Run> {
    let mut old: Value = serde_json::from_str(text)?;
    if !old.is_object() {
        return Err(serde::de::Error::custom("the run is not an object"));
    }
    let failed_at_gate = Vec::<TaskId>::deserialize(&old["gate"]["failed"]).unwrap_or_default();
    let revisions_at_gate = old["gate"]["revisions"].as_u64();
    reshape_run(&mut old);

    let mut run = Run::deserialize(old)?;
    if run.is_coherent() {
        for task in 0..run.tasks.len() {
            note_left_files(&mut run, task);
            bind_to_shared_paths(&mut run, task);
        }
        // Version 2 let a gate stand until any task changed.
        if revisions_at_gate == Some(revisions(&run)) {
            keep_gate_failures(&mut run, &failed_at_gate);
        }
    }
    Ok(run)
}

/// The number by which version 2 told that a task had changed.
fn revisions(run: &Run) -> u64 {
    run.every_record().map(|record| record.revision).sum::<u64>() + run.edition() as u64
}

/// The objects in a list. Anything else is left for deserializing to report.
fn objects<'a>(parent: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    parent.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

fn object<'a>(parent: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    parent.get_mut(key).filter(|value| value.is_object())
}

fn tick_at(time: &Value) -> Value {
    json!(Time::deserialize(time).map(Tick::of_old_time).unwrap_or_default())
}

fn reshape_run(run: &mut Value) {
    run["created"] = tick_at(&run["createdAt"]);
    run["clock"] = tick_at(&run["updatedAt"]);
    if let Some(watch) = object(run, "watch") {
        *watch = json!({ "opened": tick_at(&watch["openedAt"]), "baseline": { "Ok": watch["baseline"] } });
    }
    for allowance in objects(run, "allowedStrays") {
        let name = allowance["files"][0]["path"].as_str().unwrap_or_default();
        if let Some(why) = name.strip_prefix(UNKNOWN_STRAYS.0).and_then(|rest| rest.strip_suffix(UNKNOWN_STRAYS.1)) {
            *allowance = json!({ "at": allowance["at"], "files": [], "unknown": why });
        }
    }

    let mut paths_by_task = Vec::new();
    if let Some(plan) = object(run, "plan") {
        for task in objects(plan, "tasks") {
            reshape_task(task);
            let lists = [&task["scope"], &task["shared"]];
            paths_by_task.push(lists.into_iter().filter_map(Value::as_array).flatten().cloned().collect());
        }
    }
    for (record, paths) in objects(run, "tasks").zip(paths_by_task) {
        reshape_record(record, paths);
    }
    for amendment in objects(run, "amendments") {
        for record in objects(amendment, "removed") {
            reshape_record(record, Vec::new());
        }
    }
}

/// Version 2 told from a checkpoint's name whether a person is asked to try the work there.
fn reshape_task(task: &mut Value) {
    if let Some(checkpoint) = object(task, "checkpoint") {
        checkpoint["humanTrial"] = json!(checkpoint["name"] == "delivery");
    }
    if let Some(template) = object(task, "generates").and_then(|generation| object(generation, "template")) {
        reshape_task(template);
    }
}

fn reshape_record(record: &mut Value, paths: Vec<Value>) {
    let delivery = &record["delivery"];
    if delivery.is_object() {
        record["left"] =
            json!([{ "tick": tick_at(&delivery["at"]), "paths": paths, "listings": delivery["listings"] }]);
    }
    for attempt in objects(record, "attempts") {
        reshape_attempt(attempt);
    }
}

fn reshape_attempt(attempt: &mut Value) {
    if attempt["onceAccepted"] == true {
        // The time of the first acceptance was not kept, and the end of the work is the nearest that was.
        let ended = if attempt["endedAt"].is_null() { &attempt["startedAt"] } else { &attempt["endedAt"] };
        attempt["firstAcceptedAt"] = ended.clone();
    }
    if attempt["refunded"] == true {
        let had_obstacle = !attempt["process"]["receipt"]["agent"]["obstacle"].is_null();
        attempt["refund"] = json!(if had_obstacle { "turned-away" } else { "interrupted" });
    }
    if attempt["parked"] == true {
        let request = attempt["reports"].as_array().and_then(|reports| reports.last()).cloned().unwrap_or_default();
        attempt["reconciliations"] = json!([{
            "at": request["at"],
            "outcome": "blocked",
            "summary": request["summary"],
            "retrySafe": false,
            "witness": "runtime-observation",
        }]);
    }
    // An error in publishing was kept as the name of a conflicting file, in brackets.
    let conflict = attempt["place"]["conflict"][0].as_str().unwrap_or_default();
    if let Some(error) = conflict.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'))
        && error.contains(' ')
    {
        attempt["place"] = json!({ "write-failed": error });
    }
    if let Some(cancellation) = object(attempt, "cancellation") {
        cancellation["tick"] = tick_at(&cancellation["requestedAt"]);
    }
    for verification in objects(attempt, "history") {
        reshape_verification(verification);
    }
    if let Some(verification) = object(attempt, "verification") {
        reshape_verification(verification);
    }
}

fn reshape_verification(verification: &mut Value) {
    // A run that came from the original kept only the number of these, and there every verification counts.
    if verification["owner"]["original"] == true {
        verification["counted"] = json!(true);
    }
    let last_time = if verification["endedAt"].is_null() { "startedAt" } else { "endedAt" };
    verification["tick"] = tick_at(&verification[last_time]);
}

/// Version 2 let the paths of work that had ended hold anything. They still may, unless it is known what the work left.
fn note_left_files(run: &mut Run, task: usize) {
    let Some(attempt) = run.attempt(task) else { return };
    if !run.tasks[task].has_unaccepted_work_in_place() {
        return;
    }
    let listings = last_listings(attempt, run.task(task)).unwrap_or_default();
    let left =
        LeftFiles { tick: run.clock, paths: run.task(task).writable().cloned().collect(), listings, changed: None };
    Arc::make_mut(&mut run.tasks[task]).left.push(left);
}

/// `None` unless the attempt has listings of all the task's paths in the project.
fn last_listings(attempt: &Attempt, task: &Task) -> Option<Vec<Blob>> {
    if !attempt.place.in_project() {
        return None;
    }
    if let Some(verification) = attempt.verifications().next_back() {
        return Some(verification.basis.shared.values().chain([&verification.basis.scope]).cloned().collect());
    }
    let scope = attempt.result.as_ref().or(attempt.receipt().map(|receipt| &receipt.result))?;
    if task.shared.is_empty() { Some(vec![scope.clone()]) } else { None }
}

/// Approvals and answers named the work without its shared paths. Each is bound to those of the pass that it followed.
fn bind_to_shared_paths(run: &mut Run, task: usize) {
    let before = run.tasks[task].clone();
    for approval in &mut Arc::make_mut(&mut run.tasks[task]).approvals {
        approval.fingerprint = full_fingerprint(&before, approval.fingerprint, approval.at);
    }
    for trial in &mut run.trials {
        for answer in trial.answers.iter_mut().filter(|answer| answer.task == before.id) {
            answer.fingerprint = full_fingerprint(&before, answer.fingerprint, trial.at);
        }
    }
}

fn full_fingerprint(record: &Record, fingerprint: Digest, at: Time) -> Digest {
    let mut verifications = record.attempts.iter().flat_map(Attempt::verifications);
    let pass = verifications.rfind(|it| it.fingerprint == fingerprint && it.started_at <= at);
    pass.map_or(fingerprint, |pass| pass.full_fingerprint())
}

/// Version 2 did not note what its gate had judged, so these tasks wait for the gate to be run again.
fn keep_gate_failures(run: &mut Run, failed: &[TaskId]) {
    for id in failed {
        let Some(task) = run.plan.graph().index_of(id) else { continue };
        let Some(first) = run.task(task).checks.first() else { continue };
        let ending = if run.task(task).checks.len() == 1 { "failed" } else { "or a later one failed" };
        let finding = GateFinding::Failed {
            check: first.id.clone(),
            ending: ending.into(),
            output: Blob::default(),
            culprit: None,
        };
        Arc::make_mut(&mut run.tasks[task]).gate_finding = Some(finding);
    }
}
