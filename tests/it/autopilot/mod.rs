//! Checkpoints, generated tasks, human acceptance, and the pipeline that is made of them.

mod checkpoints;
mod configuration;
mod generated;
mod journey;
mod options;
mod uat;

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, with};

const CONFIG: &str = "_bmad/config.yaml";

impl Scratch {
    /// Claims a host task of `run`, lets `work` do it, and says that it is done.
    fn by_hand(&self, run: &str, task: &str, work: impl FnOnce()) -> Ran {
        let attempt = self.claim(run, task);
        work();
        self.nexus(&format!("done {run} {task} --attempt {attempt}"))
    }

    /// [`Self::by_hand`] for a `support::task` of the run `r`.
    fn finish(&self, task: &str) -> Ran {
        self.by_hand("r", task, || self.write(&format!("work/{task}/result.txt"), "done\n"))
    }

    /// Results for `run` in which every statement has passed, on the work as it is now.
    fn all_passed(&self, run: &str) -> Value {
        let sheet = self.nexus(&format!("uat gate {run} --json")).json();
        let answers = sheet["statements"].as_array().unwrap().iter().map(|it| {
            json!({ "task": it["task"], "statement": it["statement"], "fingerprint": it["fingerprint"], "result": "passed" })
        });
        json!({ "runId": run, "tester": "QA", "answers": Vec::from_iter(answers) })
    }
}

fn at_checkpoint(task: Value, name: &str) -> Value {
    with(task, json!({ "checkpoint": name }))
}
