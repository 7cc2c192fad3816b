//! A real `nexus run`, whose worker and check stop at every step to show what they see and to take an order.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::files::Files;
use crate::support::{Ran, Scratch, finished, until};

pub const MOST_ATTEMPTS: usize = 5;

/// `$1` is the task, `$2` its mailbox and `$3` its stamp. The orders come through a FIFO, which ends when the test does.
const PRELUDE: &str = r#"
    umask 022; task=$1; mailbox=$2; exec 3< "$mailbox/orders"
    pause() {
        mkdir "$mailbox/$$"; cp -pR a b docs "$mailbox/$$"; echo $1 > "$mailbox/$$/stage"
        if [ $1 = built ]; then cp out/$task "$mailbox/$$/product"; fi
        if [ $1 = began ]; then cp "$NEXUS_BRIEF" "$mailbox/$$/brief"; fi
        mv "$mailbox/$$" "$mailbox/view"; read -r order <&3; eval "$order"
    }
"#;
const WORKER: &str = "pause began; while :; do pause edited; done";
/// It fails at once without the latest stamp, so that the trials on the old code need no orders.
const CHECK: &str = "cmp $3 $mailbox.stamp; pause checking; make -s out/$task; grep -q broken out/$task && failed=1; pause built; exit ${failed:-0}";

/// Where a run has come to rest.
pub enum Rest {
    WorkerBegan { source: Files, brief: String },
    WorkerEdited(Files),
    CheckBegan(Files),
    CheckBuilt { source: Files, product: String },
    Ended(Ran),
}

pub fn plan(scratch: &Scratch, run: &str, task: &str, scopeless: bool) -> Value {
    let args = |script: &str| {
        json!(["-ec", format!("{PRELUDE}{script}"), "sh", task, mailbox(scratch, task), stamp(run, task)])
    };
    let mut plan = json!({ "id": run, "tasks": [{
        "id": task,
        "objective": "Follow the orders.",
        "resources": ["Makefile"],
        "execution": { "adapter": "command", "command": "sh", "args": args(WORKER) },
        "checks": [{ "id": "build", "command": "sh", "args": args(CHECK) }],
        "idempotent": true,
        "allow": ["discards-edits"],
        "maxAttempts": MOST_ATTEMPTS,
    }] });
    if !scopeless {
        plan["tasks"][0]["scope"] = json!([task]);
    }
    plan
}

/// The file that tells an attempt's work from the code before it. Each worker writes it first, and keeps a copy.
pub fn stamp(run: &str, task: &str) -> String {
    format!("{task}/stamp-{run}")
}

fn mailbox(scratch: &Scratch, task: &str) -> PathBuf {
    scratch.outside("events").join(task)
}

pub struct Driver {
    /// `None` once it has ended.
    nexus: Option<Child>,
    orders: File,
    view: PathBuf,
}

impl Driver {
    pub fn start(scratch: &Scratch, run: &str, task: &str) -> Self {
        // An order that a killed worker never read must not reach the next one.
        let mailbox = mailbox(scratch, task);
        scratch.sh(&format!("rm -rf '{0}'; mkdir '{0}'; mkfifo '{0}/orders'", mailbox.display()));
        let orders = File::options().read(true).write(true).open(mailbox.join("orders")).unwrap();
        Self { nexus: Some(scratch.spawn(&format!("run {run} --isolate"))), orders, view: mailbox.join("view") }
    }

    pub fn order(&mut self, script: &str) {
        self.orders.write_all(format!("{script}\n").as_bytes()).unwrap();
    }

    fn is_at_rest(&mut self) -> bool {
        self.view.exists() || self.nexus.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    pub fn wait(&mut self) -> Rest {
        until("the run comes to rest", || self.is_at_rest());
        if !self.view.exists() {
            return Rest::Ended(finished(self.nexus.take().unwrap()));
        }
        let source = Files::below(&self.view);
        let read = |name: &str| fs::read_to_string(self.view.join(name)).unwrap();
        let rest = match read("stage").trim() {
            "began" => Rest::WorkerBegan { source, brief: read("brief") },
            "edited" => Rest::WorkerEdited(source),
            "checking" => Rest::CheckBegan(source),
            _ => Rest::CheckBuilt { source, product: read("product") },
        };
        fs::remove_dir_all(&self.view).unwrap();
        rest
    }

    /// Says whether these folders were seen to change so many times before the run came to rest.
    /// It never sleeps, because publishing takes only a few milliseconds.
    pub fn sees_changes(&mut self, folders: &[PathBuf], count: usize) -> bool {
        let times = || Vec::from_iter(folders.iter().map(|folder| modified(folder)));
        let mut last = times();
        let mut seen = 0;
        while seen < count {
            if self.is_at_rest() {
                return false;
            }
            let now = times();
            seen += usize::from(now != last);
            last = now;
            std::thread::yield_now();
        }
        true
    }
}

/// Dropping a driver sends SIGKILL to nexus.
impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(nexus) = &mut self.nexus {
            let _ = nexus.kill();
            let _ = nexus.wait();
        }
    }
}

fn modified(folder: &Path) -> Option<SystemTime> {
    fs::metadata(folder).and_then(|found| found.modified()).ok()
}
