//! `logs`: what an attempt's worker and checks printed.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use serde::Serialize;

use super::OpenRun;
use super::project::position;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Ending, Need, Refusal};
use crate::plan::{RunId, TaskId};
use crate::runner::tail;
use crate::sys::{Stamp, flock};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Logs {
    pub run_id: RunId,
    pub task_id: TaskId,
    /// From 1.
    pub attempt: usize,
    pub sections: Vec<Section>,
}

#[derive(Serialize)]
pub struct Section {
    /// `worker`, or `check ID`.
    pub source: String,
    pub ending: String,
    pub stdout: String,
    pub stderr: String,
}

const POLL: Duration = Duration::from_millis(50);
/// Recorded output whose last lines were all followed live is not shown again.
const LINES_COMPARED: usize = 5;

impl OpenRun<'_> {
    /// `number` is from 1, and the last attempt without it.
    pub fn logs(&self, task: &TaskId, number: Option<usize>) -> Result<Logs> {
        let (run, index) = self.load_task(task)?;
        let attempts = &run.tasks[index].attempts;
        let number = number.unwrap_or(attempts.len());
        let attempt = number.checked_sub(1).and_then(|at| attempts.get(at)).ok_or_else(|| match attempts.len() {
            0 => self.explain(Refusal::NotStarted.into(), &run, index, None),
            count => Error::from(ErrorKind::NotFound(format!("Task {task} has no attempt {number}.")))
                .hint(format!("Its attempts are 1 to {count}.")),
        })?;
        let section = |source: String, ending: &Ending| Section {
            source,
            ending: ending.describe(),
            stdout: self.text(&ending.stdout.text),
            stderr: self.text(&ending.stderr.text),
        };
        let worker = attempt.receipt().map(|receipt| section("worker".into(), &receipt.ending));
        let checks = attempt.verifications().flat_map(|verification| &verification.checks);
        let mut sections: Vec<_> = worker
            .into_iter()
            .chain(checks.map(|check| section(format!("check {}", check.id), &check.ending)))
            .collect();
        if let Some((_, operation)) = attempt.unfinished().filter(|_| number == attempts.len()) {
            let so_far = std::fs::read(self.lease(task, operation).log()).unwrap_or_default();
            let source = if attempt.verification.is_some() { "checks" } else { "worker" }.into();
            let stdout = String::from_utf8_lossy(&so_far).into_owned();
            sections.push(Section { source, ending: "has not reported yet".into(), stdout, stderr: String::new() });
        }
        Ok(Logs { run_id: self.id.clone(), task_id: task.clone(), attempt: number, sections })
    }

    /// Passes on the task's output in whole lines as it comes, until nothing more is to be run for it.
    /// Returns the last attempt's logs, less the output that has been passed on.
    pub fn follow(&self, task: &TaskId, emit: impl Fn(&str) -> Result<()>) -> Result<Logs> {
        // The end of what has been shown. Programs that end at once leave no live log to follow.
        let mut shown = String::new();
        let lease = self.lease(task, Default::default());
        let (mut log, mut pending, mut idle) = (None::<File>, Vec::new(), 0);
        // One more round after the end picks up the last of the log.
        while idle < 2 {
            idle = if lease.is_busy() || self.has_more_to_run(task)? { 0 } else { idle + 1 };
            let stamp = |file: &File| file.metadata().map(|found| Stamp::of(&found)).ok();
            let newest = File::open(lease.log()).ok();
            let same = log
                .as_ref()
                .and_then(stamp)
                .zip(newest.as_ref().and_then(stamp))
                .is_some_and(|(a, b)| a.inode == b.inode);
            if let Some(file) = &mut log {
                let _ = file.read_to_end(&mut pending);
            }
            if !same {
                log = newest;
            }
            let whole = if same && pending.len() < 1 << 16 {
                memchr::memrchr(b'\n', &pending).map_or(0, |end| end + 1)
            } else {
                pending.len()
            };
            if whole > 0 {
                let lines = String::from_utf8_lossy(pending.drain(..whole).as_slice()).into_owned();
                emit(&lines)?;
                shown = tail(&(shown + &lines), 1 << 20).to_owned();
            }
            std::thread::sleep(POLL);
        }
        let mut logs = self.logs(task, None)?;
        let streams = logs.sections.iter_mut().flat_map(|section| [&mut section.stdout, &mut section.stderr]);
        streams
            .filter(|text| text.lines().rev().take(LINES_COMPARED).all(|line| shown.contains(line)))
            .for_each(String::clear);
        Ok(logs)
    }

    /// Whether a program is running for the task, or a `nexus run` is going to start one.
    fn has_more_to_run(&self, task: &TaskId) -> Result<bool> {
        let seen = self.glance()?;
        let index = position(&seen.run.plan, task)?;
        Ok(match seen.need(index) {
            Need::Finish => true,
            Need::Verify => self.is_supervised(),
            Need::Start | Need::Retry | Need::Wait(_) | Need::Collect | Need::Settle => {
                seen.run.task(index).execution.is_some() && self.is_supervised()
            }
            _ => false,
        })
    }

    /// Whether a `nexus run` has this run.
    pub fn is_supervised(&self) -> bool {
        flock::is_held(&self.supervisor_lock()).unwrap_or(false)
    }
}
