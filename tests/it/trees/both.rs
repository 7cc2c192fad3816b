//! Journeys that must end alike however a tree is shown. This module is compiled once for each way.

mod blame;
mod claimed;
mod confinement;
mod conflicts;
mod crawling;
mod exactness;
mod fallback;
mod gradle;
mod ignored;
mod installing;
mod keeping;
mod retrying;
mod seeded;
mod widening;
mod writable;

use std::fs;
use std::process::Child;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Ran, Scratch, finished, signal, until, with, worker};

/// Whether this copy of the module lets nexus use namespaces. A machine may still refuse them.
fn may_bind() -> bool {
    module_path!().ends_with("::bound")
}

fn scratch() -> Scratch {
    let mut scratch = Scratch::new();
    if !may_bind() {
        scratch.variables.push(("NEXUS_CONFINEMENT", "landlock"));
    }
    fs::create_dir(scratch.outside("events")).unwrap();
    scratch
}

/// A worker with one attempt.
fn once(id: &str, script: &str) -> Value {
    with(worker(id, script), json!({ "maxAttempts": 1 }))
}

/// The same, but not even a conflict makes nexus run it again.
fn never_again(id: &str, script: &str) -> Value {
    with(once(id, script), json!({ "idempotent": false }))
}

/// A repository in which `work/a` holds `notes.txt` and `old.txt`, and `cache` folders are ignored.
fn repository() -> Scratch {
    let scratch = scratch();
    scratch.write(".gitignore", "cache/\n");
    scratch.write("README.md", "committed\n");
    scratch.write("work/a/notes.txt", "committed\n");
    scratch.write("work/a/old.txt", "committed\n");
    scratch.git_init();
    scratch
}

/// Events that workers, checks and the test tell each other of, through files outside every tree.
trait Events {
    fn announcing(&self, event: &str) -> String;
    /// It gives up when the scratch folder goes, so that a failed test leaves no process behind.
    fn awaiting(&self, event: &str) -> String;
    /// Announces `paused`, and waits for `resume`.
    fn pausing(&self) -> String;
    fn announce(&self, event: &str);
    fn run_until_paused(&self) -> Child;
    /// Runs `r`, with a person's shell script taking place while the worker is paused.
    fn run_around(&self, meanwhile: &str) -> Ran;
    fn lacks(&self, path: &str) -> bool;
    /// Sends a signal to `nexus run`, and waits until its workers have gone too.
    fn stop(&self, run: Child, sent: Signal) -> Ran;
}

impl Events for Scratch {
    fn announcing(&self, event: &str) -> String {
        format!("touch '{}'", self.outside("events").join(event).display())
    }

    fn awaiting(&self, event: &str) -> String {
        let events = self.outside("events");
        format!("until [ -e '{0}/{event}' ]; do [ -d '{0}' ] || exit 9; sleep 0.02; done", events.display())
    }

    fn pausing(&self) -> String {
        format!("{}; {}", self.announcing("paused"), self.awaiting("resume"))
    }

    fn announce(&self, event: &str) {
        self.mark(&format!("events/{event}"));
    }

    fn run_until_paused(&self) -> Child {
        let mut run = self.spawn("run r");
        let paused = self.outside("events/paused");
        until("the worker pauses", || paused.exists() || run.try_wait().unwrap().is_some());
        assert!(paused.exists(), "{:?}", finished(run));
        run
    }

    fn run_around(&self, meanwhile: &str) -> Ran {
        let run = self.run_until_paused();
        self.sh(meanwhile);
        self.announce("resume");
        finished(run)
    }

    fn lacks(&self, path: &str) -> bool {
        fs::symlink_metadata(self.path(path)).is_err()
    }

    fn stop(&self, run: Child, sent: Signal) -> Ran {
        signal(&run, sent);
        let ran = finished(run);
        until("the worker is proved stopped", || !self.nexus("status r").stdout.contains("--follow"));
        ran
    }
}

/// The file that a message says has the bytes of `path`.
fn kept_as<'a>(ran: &'a Ran, before: &str) -> &'a str {
    let (_, rest) = ran.stderr.split_once(before).unwrap_or_else(|| panic!("{ran:?}"));
    rest.split([',', '\n']).next().unwrap()
}
