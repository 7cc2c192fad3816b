//! When each task was worked on and checked, as shares of the run's whole time.

use crate::actions::TaskReport;
use crate::ledger::{Outcome, Time};
use crate::render::words::{duration, word};

/// The time axis is divided into this many parts.
const TICKS: u64 = 4;

pub struct Timeline<'a> {
    pub start: Time,
    end: Time,
    /// The tasks that have attempts, the first to begin first.
    pub lanes: Vec<(&'a TaskReport, Vec<Bar>)>,
}

pub struct Bar {
    from: Time,
    /// This is `None` while the work or the checks go on.
    to: Option<Time>,
    pub class: String,
    pub title: String,
}

impl<'a> Timeline<'a> {
    /// Returns `None` if no task has begun.
    pub fn of(tasks: &'a [TaskReport]) -> Option<Self> {
        let mut lanes = Vec::new();
        for task in tasks {
            if !task.detail.attempts.is_empty() {
                lanes.push((task, bars(task)));
            }
        }
        lanes.sort_by_key(|(_, bars)| bars[0].from);
        let all_bars: Vec<_> = lanes.iter().flat_map(|(_, bars)| bars).collect();
        let start = all_bars.iter().map(|bar| bar.from).min()?;
        let end = all_bars.iter().map(|bar| bar.to.unwrap_or(bar.from)).max()?;
        Some(Self { start, end, lanes })
    }

    /// The labels of the time axis.
    pub fn ticks(&self) -> Vec<String> {
        (0..=TICKS).map(|tick| duration(self.milliseconds() * tick / TICKS)).collect()
    }

    /// The bar's place in its lane, as CSS.
    pub fn place(&self, bar: &Bar) -> String {
        let left = self.percent(bar.from.milliseconds_since(self.start));
        let width = self.percent(bar.to.unwrap_or(self.end).milliseconds_since(bar.from));
        format!("left:{left:.2}%;width:{width:.2}%")
    }

    fn milliseconds(&self) -> u64 {
        self.end.milliseconds_since(self.start)
    }

    fn percent(&self, milliseconds: u64) -> f64 {
        100.0 * milliseconds as f64 / self.milliseconds().max(1) as f64
    }
}

impl Bar {
    /// `kind` is "work" or "checks", and `state` says how that ended. Together they are the bar's CSS classes.
    fn new(attempt: usize, kind: &str, state: &str, from: Time, to: Option<Time>) -> Self {
        let mut title = format!("Attempt {attempt}: {kind} {state}");
        if let Some(to) = to {
            title += &format!(" in {}", duration(to.milliseconds_since(from)));
        }
        Self { from, to, class: format!("{kind} {state}"), title }
    }
}

fn bars(task: &TaskReport) -> Vec<Bar> {
    let mut bars = Vec::new();
    for (number, attempt) in (1..).zip(&task.detail.attempts) {
        // A check that times out fails the whole attempt, although its work had been completed.
        let outcome = if attempt.verifications.is_empty() { attempt.execution } else { Outcome::Completed };
        bars.push(Bar::new(number, "work", &word(outcome), attempt.started_at, attempt.work_ended_at));
        for checks in &attempt.verifications {
            bars.push(Bar::new(number, "checks", &word(checks.status), checks.started_at, checks.ended_at));
        }
    }
    if let Some(at) = task.failed_gate {
        bars.push(Bar {
            from: at,
            to: Some(at),
            class: "gate failed".into(),
            title: "Its checks failed at the gate".into(),
        });
    }
    bars
}
