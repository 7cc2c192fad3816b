//! Workers, checks and `nexus run`, with real processes and real signals.

mod acp;
mod agent_settings;
mod agents;
mod confinement;
mod contention;
mod environment;
mod escalation;
mod interruption;
mod output;
mod questions;
mod retries;
mod scheduling;
mod trees;
mod unattended;
mod unproved;
mod workers;

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command};

use rustix::process::{Pid, test_kill_process};
use serde_json::Value;

use crate::support::{DONE, Ran, Scratch, until, worker};

/// Scripts and tests talk through marks: files in the folder `$O`.
impl Scratch {
    /// Under Landlock, a worker can create nothing directly in the folder around the project.
    fn marks(&self) -> PathBuf {
        let folder = self.outside("marks");
        fs::create_dir_all(&folder).unwrap();
        folder
    }

    fn set_mark(&self, name: &str) {
        fs::write(self.marks().join(name), "").unwrap();
    }

    /// Lets a script use `$O`, `mark NAME [TEXT]` and `await NAME`. Waiting ends if the test does.
    fn script(&self, script: &str) -> String {
        format!(
            "O='{}'; mark() {{ echo \"$2\" >$O/$1.$$; mv $O/$1.$$ $O/$1; }}; \
             await() {{ until [ -e $O/$1 ]; do [ -d $O ] || exit 99; sleep 0.05; done; }}; {script}",
            self.marks().display()
        )
    }

    /// A task whose worker runs the script and then finishes its work.
    fn scripted(&self, id: &str, script: &str) -> Value {
        worker(id, &self.script(&format!("{script}\n{DONE}")))
    }

    fn is_marked(&self, name: &str) -> bool {
        self.marks().join(name).exists()
    }

    /// Waits for a mark, and gives its text.
    fn marked(&self, name: &str) -> String {
        until(&format!("{name} is marked"), || self.is_marked(name));
        fs::read_to_string(self.marks().join(name)).unwrap()
    }

    fn marked_pid(&self, name: &str) -> Pid {
        Pid::from_raw(self.marked(name).trim().parse().unwrap()).unwrap()
    }

    /// Runs a command that nexus suggested, just as it was printed.
    fn obey(&self, advice: &Value) -> Ran {
        self.nexus(advice["next"].as_str().unwrap().strip_prefix("nexus ").unwrap())
    }

    /// Starts `nexus run r --json` with these flags.
    fn supervise(&self, flags: &str) -> Running {
        Running::start(&mut self.command(&format!("run r --json {flags}")))
    }

    #[track_caller]
    fn run_in_place(&self, code: i32) -> Events {
        self.supervise("--no-isolate").exits(code)
    }
}

fn is_alive(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

/// A `nexus run --json` under way.
struct Running {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    seen: Vec<Value>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(std::process::Stdio::inherit()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, seen: Vec::new() }
    }

    fn next(&mut self) -> Option<&Value> {
        self.seen.push(serde_json::from_str(&self.lines.next()?.unwrap()).unwrap());
        self.seen.last()
    }

    /// Reads on to an event, named as in [`name`].
    #[track_caller]
    fn reaches(&mut self, wanted: &str) -> Value {
        while let Some(event) = self.next() {
            if name(event) == wanted {
                return event.clone();
            }
        }
        panic!("no {wanted} in {:#?}", self.seen)
    }

    #[track_caller]
    fn exits(mut self, code: i32) -> Events {
        while self.next().is_some() {}
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{:#?}", self.seen);
        Events(std::mem::take(&mut self.seen))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// `launched a`, or `finished`.
fn name(event: &Value) -> String {
    [&event["event"], &event["taskId"]].into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

#[derive(Debug)]
struct Events(Vec<Value>);

impl Events {
    fn all(&self, wanted: &str) -> Vec<&Value> {
        self.0.iter().filter(|event| name(event) == wanted).collect()
    }

    #[track_caller]
    fn one(&self, wanted: &str) -> &Value {
        let [event] = self.all(wanted)[..] else { panic!("not exactly one {wanted} in {self:#?}") };
        event
    }

    /// The tasks of the events of one kind, in order.
    fn tasks(&self, kind: &str) -> Vec<&str> {
        self.0.iter().filter(|event| event["event"] == kind).map(|event| event["taskId"].as_str().unwrap()).collect()
    }

    fn names(&self) -> Vec<String> {
        self.0.iter().map(name).collect()
    }
}

#[track_caller]
fn assert_contains(text: &Value, wanted: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(wanted)), "no {wanted:?} in {text}");
}
