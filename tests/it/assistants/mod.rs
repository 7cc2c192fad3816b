//! What assistants and people at a terminal use: `claim`, `done`, `release`, `status`, `init` and `mcp`.

mod claiming;
mod finishing;
mod init;
pub mod mcp;
mod people;
mod untrusted;

use serde_json::Value;

use crate::support::{Ran, Scratch};

/// Claims a task, writes its result, and hands it in.
#[track_caller]
pub fn hand_in(project: &Scratch, id: &str, result: &str) -> Ran {
    let attempt = project.claim("r", id);
    project.write(&format!("work/{id}/result.txt"), result);
    project.nexus(&format!("done r {id} --attempt {attempt}"))
}

/// Runs the command that a reply ends with.
#[track_caller]
fn follow(project: &Scratch, reply: &Ran) -> Ran {
    let last = reply.stdout.lines().last().unwrap();
    project.nexus(last.split_once(": nexus ").unwrap_or_else(|| panic!("no command in {reply:?}")).1)
}

/// A check that says it has begun, then waits for the test to let it go on.
fn held_check(project: &Scratch) -> Value {
    let [begun, go] = ["begun", "go"].map(|name| project.outside(name).display().to_string());
    crate::support::check(&format!("touch {begun}; until [ -e {go} ] || [ ! -e {begun} ]; do sleep 0.02; done"))
}
