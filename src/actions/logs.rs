//! `logs`: what an attempt's worker and checks printed.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::hidden::failure_at_gate;
use super::reader::{RunReader, position};
use super::run_state::inspect_ledger;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Driver, Ending, Goal, Refusal, Run, Step, Wait};
use crate::plan::{RunId, TaskId};
use crate::runner::tail;

const POLL: Duration = Duration::from_millis(50);
/// Recorded output whose last lines were all followed live is not shown again.
const LINES_COMPARED: usize = 5;
/// How much of what was followed is remembered for that comparison.
const REMEMBERED_BYTES: usize = 1 << 20;
/// A longer line is passed on without waiting for its end.
const LONGEST_LINE: usize = 1 << 16;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Logs {
    pub run_id: RunId,
    pub task_id: TaskId,
    /// It is counted from 1.
    pub attempt: usize,
    pub sections: Vec<Section>,
}

#[derive(Serialize)]
pub struct Section {
    /// `worker`, `check ID` or `reviewer`.
    pub source: String,
    pub ending: String,
    pub stdout: String,
    pub stderr: String,
}

/// `number` is counted from 1. Without it, this gives the last attempt's logs.
pub fn logs(reader: &RunReader, task: &TaskId, number: Option<usize>) -> Result<Logs> {
    let (run, index) = reader.load_task(task)?;
    let attempts = &run.tasks[index].attempts;
    let number = attempt_index(reader, &run, index, number)? + 1;
    let attempt = &attempts[number - 1];

    let mut sections = Vec::new();
    if let Some(receipt) = attempt.receipt() {
        sections.push(recorded_section(reader, "worker".into(), &receipt.ending));
    }
    for check in attempt.verifications().flat_map(|verification| &verification.checks) {
        sections.push(recorded_section(
            reader,
            format!("check {}", check.id),
            reader.project.ending_to_show(&check.ending),
        ));
    }
    for review in attempt.reviews() {
        sections.push(recorded_section(reader, "reviewer".into(), &review.ending));
    }
    // The gate does not print this, as it does the output of other checks.
    if number == attempts.len()
        && let Some((check, stdout)) = failure_at_gate(reader, &run, index)
    {
        let ending = "failed at the last gate".into();
        sections.push(Section { source: format!("check {check}"), ending, stdout, stderr: String::new() });
    }
    if number == attempts.len()
        && let Some((_, operation)) = attempt.unfinished()
    {
        let so_far = fs::read(reader.lease(task, operation).log()).unwrap_or_default();
        sections.push(Section {
            source: if attempt.verification.is_some() { "checks".into() } else { "worker".into() },
            ending: "has not reported yet".into(),
            stdout: String::from_utf8_lossy(&so_far).into_owned(),
            stderr: String::new(),
        });
    }
    Ok(Logs { run_id: reader.id.clone(), task_id: task.clone(), attempt: number, sections })
}

/// The position, from 0, of the attempt that `--attempt` names. Without a `number` it is the last.
pub(super) fn attempt_index(reader: &RunReader, run: &Run, task: usize, number: Option<usize>) -> Result<usize> {
    let count = run.tasks[task].attempts.len();
    if count == 0 {
        return Err(reader.refuse(Refusal::NotStarted, run, task));
    }
    let number = number.unwrap_or(count);
    if !(1..=count).contains(&number) {
        let error = Error::from(ErrorKind::NotFound(format!("Task {} has no attempt {number}.", run.task(task).id)));
        return Err(error.hint(format!("Its attempts are 1 to {count}.")));
    }
    Ok(number - 1)
}

fn recorded_section(reader: &RunReader, source: String, ending: &Ending) -> Section {
    let stdout = reader.text(&ending.stdout.text);
    let stderr = reader.text(&ending.stderr.text);
    Section { source, ending: ending.describe(), stdout, stderr }
}

/// Passes on the task's output in whole lines as it comes, until nothing more is going to be run for it.
/// A program that ends at once leaves no live log, so this then gives the last attempt's logs, less what was passed on.
pub fn follow_logs(reader: &RunReader, task: &TaskId, emit: impl Fn(&str) -> Result<()>) -> Result<Logs> {
    let mut log = LiveLog { path: reader.lease(task, Uuid::nil()).log(), file: None, unsent: Vec::new() };
    let mut shown = String::new();
    // One more round after the end picks up the last of the log.
    let mut idle_rounds = 0;
    while idle_rounds < 2 {
        if reader.is_busy(task) || has_more_to_run(reader, task)? {
            idle_rounds = 0;
        } else {
            idle_rounds += 1;
        }
        let lines = log.new_lines();
        if !lines.is_empty() {
            emit(&lines)?;
            shown = tail(&(shown + &lines), REMEMBERED_BYTES).to_owned();
        }
        std::thread::sleep(POLL);
    }

    let mut logs = logs(reader, task, None)?;
    for stream in logs.sections.iter_mut().flat_map(|section| [&mut section.stdout, &mut section.stderr]) {
        if stream.lines().rev().take(LINES_COMPARED).all(|line| shown.contains(line)) {
            stream.clear();
        }
    }
    Ok(logs)
}

/// Whether a program is running for the task, or a `nexus run` is going to start one.
fn has_more_to_run(reader: &RunReader, task: &TaskId) -> Result<bool> {
    let state = inspect_ledger(reader)?;
    let index = position(&state.run.plan, task)?;
    let step = state.step(index);
    if step == Step::Wait(Wait::Process) {
        return Ok(true);
    }
    Ok(Driver::new(Goal::Run, &state.run).will_run_program(&state.run, index, &step) && reader.is_supervised()?)
}

/// The file to which a guard copies output. Each program gets a new file of the same name.
struct LiveLog {
    path: PathBuf,
    file: Option<File>,
    /// The start of a line whose end has not come yet.
    unsent: Vec<u8>,
}

impl LiveLog {
    fn new_lines(&mut self) -> String {
        let newest = File::open(&self.path).ok();
        let was_replaced = identity(self.file.as_ref()).is_none_or(|old| Some(old) != identity(newest.as_ref()));
        if let Some(file) = &mut self.file {
            // What cannot be read now is still shown from the record at the end.
            let _ = file.read_to_end(&mut self.unsent);
        }
        if was_replaced {
            self.file = newest;
        }
        let mut length = self.unsent.len();
        if !was_replaced && length < LONGEST_LINE {
            length = memchr::memrchr(b'\n', &self.unsent).map_or(0, |end| end + 1);
        }
        String::from_utf8_lossy(self.unsent.drain(..length).as_slice()).into_owned()
    }
}

fn identity(file: Option<&File>) -> Option<same_file::Handle> {
    same_file::Handle::from_file(file?.try_clone().ok()?).ok()
}
