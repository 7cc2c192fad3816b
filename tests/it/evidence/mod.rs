//! What counts as evidence, when it stops counting, and the ways forward.

mod amend;
mod commands;
mod encodings;
mod gate;
mod lineage;
mod pulls;
mod refresh;
mod restored;
mod shared;
mod snapshots;
mod source;
mod strays;
mod verdicts;

use serde_json::json;

use crate::support::{Ran, Scratch, after, host, task};

/// `a`, `b` and `c`, each depending on the one before, all accepted.
fn accepted_chain() -> Scratch {
    let project = Scratch::new();
    project.create([task("a"), after(task("b"), &["a"]), after(task("c"), &["b"])]);
    ["a", "b", "c"].iter().for_each(|id| project.deliver(id));
    project
}

fn retry(project: &Scratch, id: &str) -> Ran {
    project.piped(&format!("retry r {id} --input -"), &host())
}

#[track_caller]
fn assert_current(project: &Scratch, id: &str) {
    let seen = &project.task(id)["seen"];
    assert_eq!((&seen["evidenceEligible"], &seen["stale"]), (&json!(true), &json!(false)), "{seen}");
}

#[track_caller]
fn assert_stale(project: &Scratch, id: &str, reason: &str) {
    let seen = &project.task(id)["seen"];
    assert_eq!((&seen["evidenceEligible"], &seen["stale"]), (&json!(false), &json!(true)), "{seen}");
    assert!(seen["staleReason"].as_str().unwrap().contains(reason), "{seen}");
}

#[track_caller]
fn assert_attempts(project: &Scratch, id: &str, count: usize) {
    assert_eq!(project.attempts(id).len(), count);
}
