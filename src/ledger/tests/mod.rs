//! The ledger's rules, tried in a project that exists only in memory.

// The project, what can be done in it, and who judges that.
mod commands;
mod git;
mod model;
mod operator;
mod world;

mod accepting;
mod agents;
mod amending;
mod closing;
mod concurrency;
mod doubts;
mod driving;
mod failures;
mod freshness;
mod gate;
mod merging;
mod opening;
mod properties;
mod publishing;
mod queue;
mod reporting;
mod settling;
mod sharing;
mod steering;
mod strays;
mod trials;
mod values;
mod verifying;

use serde_json::{Value, json};

use super::*;
use crate::plan::TaskId;
use commands::{BLOCKED, exit, receipt, stopped, strings};
use world::{BAD, Ruling, World};

/// A host task that writes the folder `id`, with `fields` in place of the usual ones.
fn task(id: &str, fields: Value) -> Value {
    let mut task = json!({
        "id": id, "objective": "Write it.", "scope": [id], "resources": ["verifier"], "idempotent": true,
        "checks": [{"id": "test", "command": "test"}],
    });
    fields.as_object().unwrap().iter().for_each(|(key, value)| task[key] = value.clone());
    task
}

fn plan(id: &str, tasks: Vec<Value>) -> Value {
    json!({"id": id, "maxParallel": 2, "tasks": tasks})
}

/// The `execution` of a process task.
fn worker() -> Value {
    json!({"adapter": "command", "command": "work"})
}

/// A run of the one task `a`.
fn alone(fields: Value) -> World {
    World::of(vec![task("a", fields)])
}

/// The same, taken on until it needs `goal`.
#[track_caller]
fn needing(goal: Step, fields: Value) -> World {
    let mut world = alone(fields);
    world.reach("a", goal);
    world
}

/// The same, with work that has just failed its checks.
fn failed(fields: Value) -> World {
    let mut world = needing(Step::Act(Action::Verify), fields);
    world.work("a", BAD);
    world.verify("a").unwrap();
    world
}

/// `c` depends on `b`, and `b` on `a`.
fn chain() -> World {
    World::of(vec![
        task("a", json!({})),
        task("b", json!({"dependsOn": ["a"]})),
        task("c", json!({"dependsOn": ["b"]})),
    ])
}

fn id(name: &str) -> TaskId {
    name.parse().unwrap()
}

fn upstream(task: &str, cause: Stale) -> Stale {
    Stale::Upstream(id(task), cause.into())
}

fn files(path: &str) -> Stale {
    Stale::Files(strings(&[path]))
}

/// The task that holds the path, if that is why something was refused.
fn holder(outcome: Ruling) -> Option<String> {
    if let Err(Refusal::Held(hold)) = outcome { Some(hold.task.to_string()) } else { None }
}
