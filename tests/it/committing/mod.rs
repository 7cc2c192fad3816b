//! What becomes of a run's work in the end: commits, or being taken out again.

mod commits;
mod missing_work;
mod racing;
mod undoing;

use serde_json::{Value, json};

use crate::support::{Scratch, after, check};

const NOTES: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("CHANGES", "Changes\n");
    scratch.write("notes", NOTES);
    scratch.git_init();
    scratch
}

/// A task without a scope that makes the file `id`, adds a line to the changelog, and then runs `script`.
fn feature(id: &str, script: &str) -> Value {
    let script = format!("echo {id} > {id}; echo '- {id}' >> CHANGES; {script}");
    json!({
        "id": id,
        "objective": format!("Add {id}. It is wanted."),
        "checks": check(&format!("test -e {id}")),
        "execution": { "adapter": "command", "command": "sh", "args": ["-c", script] },
    })
}

/// Runs the features `a`, `b` and `c`, which depend on nothing but arrive in that order.
fn deliver_three(scratch: &Scratch, script_of_b: &str) {
    let tasks = [feature("a", ""), feature("b", script_of_b), feature("c", "")];
    scratch.piped("create --plan -", &json!({ "id": "r", "tasks": tasks })).ok();
    scratch.nexus("run r").ok();
}

fn chain() -> [Value; 2] {
    [feature("a", ""), after(feature("b", ""), &["a"])]
}

fn git(scratch: &Scratch, arguments: &str) -> String {
    scratch.sh(&format!("git {arguments}")).stdout
}

fn hook(scratch: &Scratch, name: &str, script: &str) {
    scratch.write(&format!(".git/hooks/{name}"), format!("#!/bin/sh\n{script}\n"));
    scratch.chmod(&format!(".git/hooks/{name}"), 0o755);
}
