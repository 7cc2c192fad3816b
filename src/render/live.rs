//! `nexus run` on a terminal: a line per active task and a progress bar, below what has happened.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::events;
use crate::ledger::{Execution, Status};
use crate::plan::TaskId;
use crate::supervisor::Event;

pub struct Live {
    screen: MultiProgress,
    total: ProgressBar,
    active: HashMap<TaskId, ProgressBar>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are fixed").progress_chars("━╸─")
}

impl Default for Live {
    fn default() -> Self {
        let screen = MultiProgress::with_draw_target(ProgressDrawTarget::stdout_with_hz(10));
        let total = screen.add(ProgressBar::new(0).with_style(style("{bar:30.green/dim} {pos}/{len} accepted {msg}")));
        Self { screen, total, active: HashMap::new() }
    }
}

impl Live {
    /// Updates the live lines, and has `print` write whatever should stay on the screen.
    pub fn show(&mut self, event: &Event, print: impl FnOnce(&str)) {
        let mut lasting = true;
        match event {
            Event::Started { tasks, accepted, .. } | Event::Accepted { tasks, accepted, .. } => {
                self.total.set_length(*tasks as u64);
                self.total.set_position(*accepted as u64);
            }
            Event::Launched { task_id, attempt, .. } => {
                return self.doing(task_id, format!("working, attempt {attempt}"));
            }
            Event::Verifying { task_id } => return self.doing(task_id, "checking".into()),
            Event::WorkerEnded { task_id, outcome, dropped, .. } => {
                self.rest(task_id);
                lasting = *outcome != Execution::Completed || !dropped.is_empty();
            }
            Event::Verified { task_id, status, new_files, .. } => {
                self.rest(task_id);
                lasting = *status != Status::Passed || !new_files.is_empty();
            }
            Event::Settled { task_id, .. } | Event::Paused { task_id, .. } | Event::Escalated { task_id, .. } => {
                self.rest(task_id)
            }
            Event::GateStarted => {
                self.total.set_message("· running the gate");
                lasting = false;
            }
            Event::Finished(_) | Event::Interrupted { .. } => self.clear(),
            Event::Queued | Event::NotIsolated { .. } | Event::Checkpoint { .. } | Event::Halted { .. } => {}
        }
        if lasting {
            self.screen.suspend(|| print(&events::text(event)));
        }
    }

    fn doing(&mut self, task: &TaskId, what: String) {
        let line = self.active.entry(task.clone()).or_insert_with(|| {
            let line =
                ProgressBar::new_spinner().with_style(style("{spinner:.blue} {prefix:.bold} {msg} {elapsed:.dim}"));
            let line = self.screen.insert_before(&self.total, line.with_prefix(task.to_string()));
            line.enable_steady_tick(Duration::from_millis(200));
            line
        });
        line.set_message(what);
    }

    fn rest(&mut self, task: &TaskId) {
        if let Some(line) = self.active.remove(task) {
            line.finish_and_clear();
            self.screen.remove(&line);
        }
    }

    fn clear(&mut self) {
        self.active.drain().for_each(|(_, line)| line.finish_and_clear());
        self.total.finish_and_clear();
    }
}
