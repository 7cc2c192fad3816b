//! `nexus run` on a terminal: a line per active task and a progress bar, below what has happened.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use super::style::{BOLD, colour, painted};
use super::{events, words};
use crate::ledger::{Outcome, State, Status};
use crate::plan::TaskId;
use crate::supervisor::Event;

/// At most this many tasks get a line, so that the bar stays in sight on a small terminal.
const MOST_LINES: usize = 12;
const FRAME: Duration = Duration::from_millis(125);
const LONGEST_DETAIL: usize = 80;
const SPINNER: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];

pub struct Live {
    bar: ProgressBar,
    /// The tasks that are being worked on or checked, oldest first. The bar's own thread reads them to redraw.
    active: Arc<Mutex<Vec<Activity>>>,
}

struct Activity {
    task: TaskId,
    what: String,
    /// What its worker was last seen to do.
    detail: String,
    since: Instant,
}

impl Default for Live {
    fn default() -> Self {
        let active = Arc::<Mutex<Vec<Activity>>>::default();
        let active_for_bar = active.clone();
        // The bar writes into a string, which cannot fail.
        let write_clock = |state: &ProgressState, out: &mut dyn Write| {
            out.write_str(&clock(state.elapsed())).ok();
        };
        let write_tasks = move |_: &ProgressState, out: &mut dyn Write| {
            out.write_str(&lines(&active_for_bar.lock().unwrap())).ok();
        };
        let style = ProgressStyle::with_template("{tasks}{bar:30.green/dim} {pos}/{len} accepted  {clock:.dim}  {msg}")
            .expect("the template is fixed")
            .progress_chars("━╸─")
            .with_key("clock", write_clock)
            .with_key("tasks", write_tasks);
        // The bar stays hidden until the run has started.
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()).with_style(style);
        Self { bar, active }
    }
}

impl Live {
    /// Updates the live lines, and has `print` write whatever should stay on the screen.
    pub fn show(&mut self, event: &Event, print: impl FnOnce(&str)) {
        self.update(event);
        if stays_on_screen(event) {
            self.bar.suspend(|| print(&events::text(event)));
        }
    }

    fn update(&self, event: &Event) {
        match event {
            Event::Started { tasks, accepted, .. } => {
                self.set_progress(*accepted, *tasks);
                self.bar.set_draw_target(ProgressDrawTarget::stdout());
                self.bar.enable_steady_tick(FRAME);
            }
            Event::Accepted { tasks, accepted, .. } => self.set_progress(*accepted, *tasks),
            Event::Launched { task_id, attempt: 1, .. } => self.begin_activity(task_id, "working".into()),
            Event::Launched { task_id, attempt, .. } => {
                self.begin_activity(task_id, format!("working, attempt {attempt}"));
            }
            Event::Verifying { task_id } => self.begin_activity(task_id, "checking".into()),
            Event::WorkerEnded { task_id, .. }
            | Event::Verified { task_id, .. }
            | Event::Settled { task_id, .. }
            | Event::Conflicted { task_id, .. }
            | Event::Paused { task_id, .. }
            | Event::Escalated { task_id, .. } => self.end_activity(task_id),
            Event::Working { workers, usage } => {
                for activity in self.active.lock().unwrap().iter_mut() {
                    activity.detail = workers.get(&activity.task).map(words::activity).unwrap_or_default();
                }
                self.bar.set_message(words::usage(usage).join("; "));
            }
            Event::GateStarted => {
                self.active.lock().unwrap().clear();
                self.bar.set_message("running the gate");
            }
            Event::Finished(_) | Event::Interrupted { .. } => self.bar.finish_and_clear(),
            Event::Queued
            | Event::Blamed(_)
            | Event::NotIsolated { .. }
            | Event::Checkpoint { .. }
            | Event::TurnedAway { .. }
            | Event::Stopped { .. }
            | Event::Halted { .. } => {}
        }
    }

    fn set_progress(&self, accepted: usize, tasks: usize) {
        self.bar.set_length(tasks as u64);
        self.bar.set_position(accepted as u64);
    }

    fn begin_activity(&self, task: &TaskId, what: String) {
        self.end_activity(task);
        self.active.lock().unwrap().push(Activity {
            task: task.clone(),
            what,
            detail: String::new(),
            since: Instant::now(),
        });
    }

    fn end_activity(&self, task: &TaskId) {
        self.active.lock().unwrap().retain(|activity| activity.task != *task);
    }
}

/// Routine progress shows only in the live lines. Anything else is also printed above them.
fn stays_on_screen(event: &Event) -> bool {
    match event {
        Event::Launched { .. } | Event::Working { .. } | Event::Verifying { .. } | Event::GateStarted => false,
        Event::WorkerEnded { outcome, failure, dropped, denied_tools, .. } => {
            let has_output = failure.as_ref().is_some_and(|failure| !failure.output.is_empty());
            // An unclear end is followed at once by a line that settles or escalates it.
            let is_told_next = *outcome == Outcome::Ambiguous && !has_output;
            let is_routine = *outcome == Outcome::Completed || is_told_next;
            !is_routine || !dropped.is_empty() || !denied_tools.is_empty()
        }
        Event::Verified { status, new_files, flaky, doubts, .. } => {
            *status != Status::Passed || !new_files.is_empty() || flaky.is_some() || !doubts.is_empty()
        }
        Event::Queued
        | Event::Started { .. }
        | Event::NotIsolated { .. }
        | Event::Settled { .. }
        | Event::Conflicted { .. }
        | Event::Blamed(_)
        | Event::Accepted { .. }
        | Event::Checkpoint { .. }
        | Event::Paused { .. }
        | Event::Escalated { .. }
        | Event::TurnedAway { .. }
        | Event::Stopped { .. }
        | Event::Halted { .. }
        | Event::Interrupted { .. }
        | Event::Finished(_) => true,
    }
}

/// The live lines. Each ends with a newline, so that the bar comes below them.
fn lines(active: &[Activity]) -> String {
    let shown = &active[..active.len().min(MOST_LINES)];
    let width = shown.iter().map(|activity| activity.task.as_str().len()).max().unwrap_or(0);
    let mut text = String::new();
    for Activity { task, what, detail, since } in shown {
        let elapsed = since.elapsed();
        let frames = (elapsed.as_millis() / FRAME.as_millis()) as usize;
        let spinner = painted(colour(State::Running), SPINNER[frames % SPINNER.len()]);
        let name = painted(BOLD, format!("{:width$}", task.as_str()));
        let time = painted(Style::new().dimmed(), clock(elapsed));
        let detail = painted(Style::new().dimmed(), format!("{detail:.LONGEST_DETAIL$}"));
        text += &format!("{spinner} {name}  {time}  {what}  {detail}\n");
    }
    if active.len() > shown.len() {
        text += &format!("  and {} more\n", active.len() - shown.len());
    }
    // The bar writes to the terminal itself, so nothing after this would remove unwanted colour.
    if AutoStream::choice(&std::io::stdout()) == ColorChoice::Never {
        return anstream::adapter::strip_str(&text).to_string();
    }
    text
}

fn clock(elapsed: Duration) -> String {
    format!("{}:{:02}", elapsed.as_secs() / 60, elapsed.as_secs() % 60)
}
