//! `nexus run` on a terminal: a line per active task and a progress bar, below what has happened.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use super::events;
use super::style::{colour, painted};
use crate::ledger::State;
use crate::ledger::{Outcome, Status};
use crate::plan::TaskId;
use crate::supervisor::Event;

/// Few enough that the bar stays on a small terminal.
const MOST_LINES: usize = 12;
const FRAME: Duration = Duration::from_millis(125);
const SPINNER: [char; 8] = ['⠋', '⠙', '⠸', '⢰', '⣠', '⣄', '⡆', '⠇'];

pub struct Live {
    bar: ProgressBar,
    /// Oldest first.
    active: Arc<Mutex<Vec<Activity>>>,
}

struct Activity {
    task: TaskId,
    what: String,
    since: Instant,
}

impl Default for Live {
    fn default() -> Self {
        let active = Arc::<Mutex<Vec<Activity>>>::default();
        let shown = active.clone();
        let style = ProgressStyle::with_template("{tasks}{bar:30.green/dim} {pos}/{len} accepted  {clock:.dim}  {msg}")
            .expect("the template is fixed")
            .progress_chars("━╸─")
            .with_key("clock", |state: &ProgressState, out: &mut dyn Write| _ = out.write_str(&clock(state.elapsed())))
            .with_key("tasks", move |_: &ProgressState, out: &mut dyn Write| {
                let _ = out.write_str(&lines(&shown.lock().unwrap()));
            });
        Self { bar: ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()).with_style(style), active }
    }
}

impl Live {
    /// Updates the live lines, and has `print` write whatever should stay on the screen.
    pub fn show(&mut self, event: &Event, print: impl FnOnce(&str)) {
        let mut lasting = true;
        match event {
            Event::Started { tasks, accepted, .. } => {
                self.bar.set_length(*tasks as u64);
                self.bar.set_position(*accepted as u64);
                self.bar.set_draw_target(ProgressDrawTarget::stdout());
                self.bar.enable_steady_tick(FRAME);
            }
            Event::Accepted { tasks, accepted, .. } => {
                self.bar.set_length(*tasks as u64);
                self.bar.set_position(*accepted as u64);
            }
            Event::Launched { task_id, attempt: 1, .. } => return self.doing(task_id, "working".into()),
            Event::Launched { task_id, attempt, .. } => {
                return self.doing(task_id, format!("working, attempt {attempt}"));
            }
            Event::Verifying { task_id } => return self.doing(task_id, "checking".into()),
            Event::WorkerEnded { task_id, outcome, failure, dropped, denied_tools, .. } => {
                self.rest(task_id);
                // An unclear end is followed at once by a line that settles or escalates it.
                let silent = *outcome == Outcome::Ambiguous && failure.as_ref().is_none_or(|it| it.output.is_empty());
                lasting =
                    !(*outcome == Outcome::Completed || silent) || !dropped.is_empty() || !denied_tools.is_empty();
            }
            Event::Verified { task_id, status, new_files, .. } => {
                self.rest(task_id);
                lasting = *status != Status::Passed || !new_files.is_empty();
            }
            Event::Settled { task_id, .. } | Event::Paused { task_id, .. } | Event::Escalated { task_id, .. } => {
                self.rest(task_id)
            }
            Event::GateStarted => {
                self.active.lock().unwrap().clear();
                return self.bar.set_message("running the gate");
            }
            Event::Finished(_) | Event::Interrupted { .. } => self.bar.finish_and_clear(),
            Event::Queued | Event::NotIsolated { .. } | Event::Checkpoint { .. } | Event::Halted { .. } => {}
        }
        if lasting {
            self.bar.suspend(|| print(&events::text(event)));
        }
    }

    fn doing(&self, task: &TaskId, what: String) {
        self.rest(task);
        self.active.lock().unwrap().push(Activity { task: task.clone(), what, since: Instant::now() });
    }

    fn rest(&self, task: &TaskId) {
        self.active.lock().unwrap().retain(|activity| activity.task != *task);
    }
}

/// Each ends with a newline, so that the bar comes below them.
fn lines(active: &[Activity]) -> String {
    let shown = &active[..active.len().min(MOST_LINES)];
    let width = shown.iter().map(|activity| activity.task.as_str().len()).max().unwrap_or(0);
    let mut text = String::new();
    for Activity { task, what, since } in shown {
        let frame = SPINNER[(since.elapsed().as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let spinner = painted(colour(State::Running), frame);
        let name = painted(Style::new().bold(), format!("{:width$}", task.as_str()));
        let _ = writeln!(text, "{spinner} {name}  {}  {what}", painted(Style::new().dimmed(), clock(since.elapsed())));
    }
    if active.len() > shown.len() {
        let _ = writeln!(text, "  and {} more", active.len() - shown.len());
    }
    match anstream::AutoStream::choice(&std::io::stdout()) {
        anstream::ColorChoice::Never => anstream::adapter::strip_str(&text).to_string(),
        _ => text,
    }
}

fn clock(elapsed: Duration) -> String {
    format!("{}:{:02}", elapsed.as_secs() / 60, elapsed.as_secs() % 60)
}
