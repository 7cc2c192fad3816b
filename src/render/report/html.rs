//! The report as one page that needs nothing else.

use std::fmt;

use askama::Template;
use askama::filters::{Escaper, Html};

use super::common::{mark, milliseconds};
use super::graph::{self, Drawing};
use super::timeline::Timeline;
use crate::actions::{GateSummary, RunDetails, TaskDetail};
use crate::ledger::{Judgement, State};
use crate::render::safe;
use crate::render::status::{judgement_lines, last_gate, state_name};
use crate::render::words::{counted, duration, word};

/// How many letters of an id fit a node.
const LABEL: usize = 14;

pub fn page(report: &RunDetails) -> String {
    let page = Page { report, drawing: graph::draw(report.plan.graph()), timeline: Timeline::of(&report.tasks) };
    page.render().expect("writing to memory cannot fail")
}

#[derive(Template)]
#[template(config = "src/render/report/askama.toml", path = "report.html")]
struct Page<'a> {
    report: &'a RunDetails,
    drawing: Drawing,
    timeline: Option<Timeline<'a>>,
}

/// The template's escaper: every value is made safe for a log, then for HTML.
#[derive(Clone, Copy)]
pub struct SafeHtml;

impl Escaper for SafeHtml {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &safe::text(text))
    }
}

/// The methods that `report.html` calls.
impl Page<'_> {
    fn mark(&self, state: &State) -> char {
        mark(*state)
    }

    fn name(&self, state: &State) -> String {
        state_name(*state)
    }

    fn last_gate(&self, gate: &GateSummary) -> String {
        last_gate(gate, word(gate.verdict))
    }

    /// Shortens an id in the middle, because long ids differ at their ends as often as at their starts.
    fn label(&self, id: &str) -> String {
        if id.len() <= LABEL {
            return id.into();
        }
        let start = &id[..LABEL / 2];
        let end = &id[id.len() + 1 - LABEL / 2..];
        format!("{start}…{end}")
    }

    /// The tasks, the most pressing first, each with its place in the plan.
    fn ranked(&self) -> Vec<(usize, &TaskDetail)> {
        let mut tasks: Vec<_> = self.report.tasks.iter().enumerate().collect();
        tasks.sort_by_key(|(_, task)| task.status.state);
        tasks
    }

    fn judged(&self, judgement: &Judgement) -> Vec<String> {
        judgement_lines(judgement)
    }

    fn effort(&self, task: &TaskDetail) -> String {
        if task.attempts.is_empty() {
            return String::new();
        }
        format!("{} · {}", counted(task.attempts.len(), "attempt"), duration(milliseconds(task)))
    }

    fn time(&self, milliseconds: &u64) -> String {
        duration(*milliseconds)
    }

    fn word(&self, state: impl serde::Serialize) -> String {
        word(state)
    }
}
