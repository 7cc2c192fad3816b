//! When each task was worked on and checked, as shares of the run's whole time.

use crate::actions::TaskDetail;
use crate::ledger::Time;
use crate::render::{duration, word};

const TICKS: u64 = 4;

pub struct Timeline<'a> {
    pub start: Time,
    end: Time,
    /// The tasks that have attempts, the first to begin first.
    pub lanes: Vec<(&'a TaskDetail, Vec<Bar>)>,
}

pub struct Bar {
    from: Time,
    /// `None` while it goes on.
    to: Option<Time>,
    pub class: String,
    pub title: String,
}

impl<'a> Timeline<'a> {
    /// `None` if nothing has begun.
    pub fn of(tasks: &'a [TaskDetail]) -> Option<Self> {
        let mut lanes: Vec<_> =
            tasks.iter().map(|task| (task, bars(task))).filter(|(_, bars)| !bars.is_empty()).collect();
        lanes.sort_by_key(|(_, bars)| bars[0].from);
        let all = || lanes.iter().flat_map(|(_, bars)| bars);
        let (start, end) = (all().map(|bar| bar.from).min()?, all().map(|bar| bar.to.unwrap_or(bar.from)).max()?);
        Some(Self { start, end, lanes })
    }

    pub fn ticks(&self) -> Vec<String> {
        (0..=TICKS).map(|tick| duration(self.end.milliseconds_since(self.start) * tick / TICKS)).collect()
    }

    /// The bar's place in its lane, as CSS.
    pub fn place(&self, bar: &Bar) -> String {
        let percent =
            |milliseconds| 100.0 * milliseconds as f64 / self.end.milliseconds_since(self.start).max(1) as f64;
        let (before, length) =
            (bar.from.milliseconds_since(self.start), bar.to.unwrap_or(self.end).milliseconds_since(bar.from));
        format!("left:{:.2}%;width:{:.2}%", percent(before), percent(length))
    }
}

fn bars(task: &TaskDetail) -> Vec<Bar> {
    let mut bars = Vec::new();
    for (number, attempt) in (1..).zip(&task.attempts) {
        let mut add = |kind: &str, state: String, from: Time, to: Option<Time>| {
            let length = to.map(|to| format!(" in {}", duration(to.milliseconds_since(from)))).unwrap_or_default();
            let title = format!("Attempt {number}: {kind} {state}{length}");
            bars.push(Bar { from, to, class: format!("{kind} {state}"), title });
        };
        add("work", word(attempt.execution), attempt.started_at, attempt.ended_at);
        attempt.verifications.iter().for_each(|it| add("checks", word(it.status), it.started_at, it.ended_at));
    }
    bars
}
