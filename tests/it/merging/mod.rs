//! Tasks that change the same files: merging, the queue, `setup`, clashing checks and the gate's culprit.

mod clashes;
mod conflicts;
mod culprits;
mod files;
mod interruptions;
mod later_edits;
mod queue;
mod scopeless;
mod setup;
mod shared;

use std::fs;
use std::path::PathBuf;
use std::process::Child;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, check, finished, plan, until, with};

/// The lines of `notes.txt`, far enough apart for an edit of each to merge with the others.
const NOTES: &str = "one\n-\n-\n-\ntwo\n-\n-\n-\nthree\n";

/// A repository in which everything is committed, after `prepare` has run in it.
fn project_with(prepare: &str) -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.outside("events")).unwrap();
    scratch.write("notes.txt", NOTES);
    scratch.write("log.md", "# Changes\n");
    scratch.write("made/README", "Each task leaves a file here.\n");
    scratch.sh(prepare);
    scratch.git_init();
    scratch
}

fn project() -> Scratch {
    project_with("")
}

/// A host's task without a scope. Its check, which no other task has, wants the file `made/ID`.
fn job(id: &str) -> Value {
    json!({ "id": id, "objective": "Change it.", "checks": check(&format!("test -e made/{id}")) })
}

fn checked_by(task: Value, script: &str) -> Value {
    with(task, json!({ "checks": check(script) }))
}

/// The same task, done by a script. Its file in `made` is written for it.
fn worker(id: &str, script: &str) -> Value {
    let script = format!("echo {id} > made/{id}; {script}");
    with(job(id), json!({ "execution": { "adapter": "command", "command": "sh", "args": ["-ec", script] } }))
}

/// A script that replaces a line of `notes.txt`.
fn replace(old: &str, new: &str) -> String {
    format!("sed 's/^{old}$/{new}/' notes.txt > notes.new; mv notes.new notes.txt")
}

fn notes_with(replacements: &[(&str, &str)]) -> String {
    replacements.iter().fold(NOTES.to_owned(), |notes, (old, new)| notes.replace(old, new))
}

/// A host at work on a task.
struct Host<'a> {
    scratch: &'a Scratch,
    directory: PathBuf,
    /// The command that hands the work in.
    done: String,
}

impl<'a> Host<'a> {
    /// Claims a task of the run `r`, writes its file in `made`, and runs `script` in its folder.
    #[track_caller]
    fn begin(scratch: &'a Scratch, id: &str, script: &str) -> Self {
        Self::begin_in(scratch, "r", id, script)
    }

    #[track_caller]
    fn begin_in(scratch: &'a Scratch, run: &str, id: &str, script: &str) -> Self {
        let reply = scratch.nexus(&format!("claim {run} {id} --as {id} --json")).ok().json();
        let done = reply["done"].as_str().unwrap().replacen("nexus ", "", 1);
        let host = Self { scratch, directory: reply["directory"].as_str().unwrap().into(), done };
        host.sh(&format!("echo {id} > made/{id}; {script}"));
        host
    }

    /// The attempt that a failed `done --json` has opened.
    fn repairing(&self, reply: &Value) -> Self {
        let done = self.done.split(" --attempt").next().unwrap();
        Self {
            scratch: self.scratch,
            directory: reply["directory"].as_str().map_or(self.directory.clone(), PathBuf::from),
            done: format!("{done} --attempt {}", reply["nextAttemptId"].as_str().unwrap()),
        }
    }

    #[track_caller]
    fn sh(&self, script: &str) -> Ran {
        self.scratch.sh(&format!("cd '{}'; {script}", self.directory.display()))
    }

    fn done(&self) -> Ran {
        self.scratch.nexus(&self.done)
    }

    fn done_as_json(&self) -> Ran {
        self.scratch.nexus(&format!("{} --json", self.done))
    }

    fn done_from_inside(&self) -> Ran {
        let mut command = self.scratch.command(&format!("{} --json", self.done));
        command.current_dir(&self.directory).output().unwrap().into()
    }

    fn spawn_done(&self) -> Child {
        self.scratch.spawn(&self.done)
    }
}

/// Events that workers, checks and the test tell each other of, through files outside every tree.
trait Events {
    fn event(&self, name: &str) -> PathBuf;

    fn announcing(&self, name: &str) -> String {
        format!("touch '{}'", self.event(name).display())
    }

    /// It gives up when the scratch folder goes, so that a failed test leaves no process behind.
    fn awaiting(&self, name: &str) -> String {
        let events = self.event("");
        format!("until [ -e '{0}/{name}' ]; do [ -d '{0}' ] || exit 9; sleep 0.01; done", events.display())
    }

    /// A condition that holds only the first time that any script asks it. It announces the event.
    fn first_time(&self, name: &str) -> String {
        format!("mkdir '{}' 2> /dev/null", self.event(name).display())
    }

    /// The first script to get here while `condition` holds announces `paused`, and waits for `resume`.
    fn pausing_if(&self, condition: &str) -> String {
        format!("if {condition} && {}; then {}; fi", self.first_time("paused"), self.awaiting("resume"))
    }

    fn announce(&self, name: &str) {
        fs::write(self.event(name), "").unwrap();
    }

    /// Waits for an event that `nexus` is to bring about, and fails with its output if it ends first.
    #[track_caller]
    fn wait_for(&self, name: &str, mut nexus: Child) -> Child {
        until(name, || self.event(name).exists() || nexus.try_wait().unwrap().is_some());
        assert!(self.event(name).exists(), "no {name}: {:?}", finished(nexus));
        nexus
    }
}

impl Events for Scratch {
    fn event(&self, name: &str) -> PathBuf {
        self.outside("events").join(name)
    }
}

/// Creates the run `r`, with further fields in its plan.
#[track_caller]
fn create_with(scratch: &Scratch, fields: Value, tasks: impl IntoIterator<Item = Value>) -> Ran {
    scratch.piped("create --plan -", &with(plan(tasks), fields)).ok()
}

#[track_caller]
fn assert_attempts(scratch: &Scratch, expected: &[(&str, usize)]) {
    let run = scratch.inspect();
    for &(id, count) in expected {
        let task = run["tasks"].as_array().unwrap().iter().find(|task| task["id"] == id).unwrap();
        assert_eq!(task["attempts"].as_array().unwrap().len(), count, "the attempts of {id}");
    }
}
