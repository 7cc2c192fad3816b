//! Reading plans, against a project that exists only in memory.

mod agents;
mod fields;
mod generation;
mod hidden;
mod layout;
mod limits;
mod merging;
mod pinning;
mod programs;
mod trees;
mod values;

use serde_json::{Value, json};

use super::*;

/// What a name says of a file is true of it: `link` is a symbolic link, `missing` is not there, `huge` is huge.
/// A name with a dot is a regular file, and git has the one that is `tracked`.
#[derive(Clone, Copy)]
struct Project {
    /// Part of every digest.
    version: u32,
    workers: bool,
}

const PROJECT: Project = Project { version: 1, workers: true };

impl Project {
    fn digest(&self, name: &str) -> Result<Digest, String> {
        if name.contains("missing") {
            Err(format!("{name} is not there"))
        } else {
            Ok(Digest::of_json(&(name, self.version)))
        }
    }
}

impl Files for Project {
    fn plain(&self, path: &RelPath) -> Result<(), String> {
        if path.as_str().contains("link") { Err(format!("{path} is a link")) } else { Ok(()) }
    }

    fn resource(&self, path: &RelPath) -> Result<Digest, String> {
        self.digest(path.as_str())
    }

    fn unknown_to_git(&self, path: &RelPath) -> Result<(), String> {
        if path.as_str().contains("tracked") { Err(format!("{path} is in git")) } else { Ok(()) }
    }

    fn executable(&self, invocation: Invocation) -> Result<Digest, String> {
        self.digest(invocation.command)
    }

    fn named_file(&self, cwd: &RelPath, argument: &str) -> Option<String> {
        if !argument.contains('.') || argument.starts_with('-') {
            return None;
        }
        Some(path(&format!("{cwd}/{argument}")).to_string())
    }

    fn sendable(&self, packet: &[&RelPath]) -> Result<(), String> {
        if packet.iter().any(|path| path.as_str().contains("huge")) { Err("is too large".into()) } else { Ok(()) }
    }

    /// The checkpoint named `trial` is the one at which a person tries the work.
    fn checkpoint(&self, name: &CheckpointName) -> Result<Checkpoint, String> {
        self.digest(name.as_str())?;
        Ok(Checkpoint { name: name.clone(), policy: Policy::NotifyOnly, human_trial: name.as_str() == "trial" })
    }

    fn pins_workers(&self) -> bool {
        self.workers
    }
}

fn path(text: &str) -> RelPath {
    text.parse().unwrap()
}

fn names<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

fn with(mut object: Value, fields: Value) -> Value {
    for (key, value) in fields.as_object().unwrap() {
        object[key] = value.clone();
    }
    object
}

fn check(fields: Value) -> Value {
    with(json!({"id": "test", "command": "test"}), fields)
}

/// The least that a task needs, with `fields` added.
fn task(id: &str, fields: Value) -> Value {
    with(json!({"id": id, "objective": "Write it.", "scope": [id], "checks": [check(json!({}))]}), fields)
}

fn plan(tasks: Vec<Value>) -> Value {
    json!({"id": "run", "tasks": tasks})
}

/// A plan of the one task `a`.
fn alone(fields: Value) -> Value {
    plan(vec![task("a", fields)])
}

#[track_caller]
fn good(source: Value) -> Plan {
    read(&source.to_string(), &PROJECT).unwrap_or_else(|problems| panic!("{problems}")).plan
}

#[track_caller]
fn refusal(text: impl ToString) -> String {
    read(&text.to_string(), &PROJECT).err().expect("the plan was taken").to_string()
}

/// The plan has one problem, whose place and message start with `expected`.
#[track_caller]
fn assert_problem(source: impl ToString, expected: &str) {
    let said = refusal(source);
    assert!(said.starts_with(&format!("The plan has a problem:\n  {expected}")), "{said}\nand not: {expected}");
}

/// The same for a problem in the task `a`.
#[track_caller]
fn assert_task_problem(fields: Value, expected: &str) {
    assert_problem(alone(fields), &format!("task \"a\", {expected}"));
}

impl super::Plan {
    /// The same plan with other tasks, held to the rules that generated tasks must pass.
    fn with_tasks(&self, tasks: Vec<super::Task>) -> Result<Self, super::Problems> {
        let mut problems = super::Problems::default();
        super::layout::check(&tasks, &mut problems);
        problems.into_result()?;
        Ok(self.replacing_tasks(tasks))
    }
}
