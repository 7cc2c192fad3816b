//! The report as one page that needs nothing else.

use std::fmt;

use askama::Template;
use askama::filters::{Escaper, Html};

use super::graph::{self, Drawing};
use super::timeline::Timeline;
use super::{Report, milliseconds};
use crate::actions::TaskDetail;
use crate::ledger::State;
use crate::render::status::{last_gate, state_name};
use crate::render::{counted, duration, safe, word};

/// How many letters of an id fit a node.
const LABEL: usize = 14;

pub fn page(report: &Report) -> String {
    let page = Page { report, drawing: graph::draw(report.plan.graph()), timeline: Timeline::of(report.tasks) };
    page.render().expect("writing to memory cannot fail")
}

#[derive(Template)]
#[template(config = "src/render/report/askama.toml", path = "report.html")]
struct Page<'a> {
    report: &'a Report<'a>,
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

impl Page<'_> {
    fn mark(&self, state: &State) -> char {
        super::mark(*state)
    }

    fn name(&self, state: &State) -> String {
        state_name(*state)
    }

    fn gate(&self) -> Option<(String, String)> {
        self.report.status.gate.as_ref().map(|gate| (word(gate.verdict), last_gate(gate, word(gate.verdict))))
    }

    /// Long ids differ at their ends as often as at their starts.
    fn label(&self, id: &str) -> String {
        match id.len() > LABEL {
            true => format!("{}…{}", &id[..LABEL / 2], &id[id.len() + 1 - LABEL / 2..]),
            false => id.into(),
        }
    }

    /// The most pressing first, each with its place in the plan.
    fn ranked(&self) -> Vec<(usize, &TaskDetail)> {
        let mut tasks: Vec<_> = self.report.tasks.iter().enumerate().collect();
        tasks.sort_by_key(|(_, task)| task.status.state);
        tasks
    }

    fn effort(&self, task: &TaskDetail) -> String {
        match task.attempts.len() {
            0 => String::new(),
            attempts => format!("{} · {}", counted(attempts, "attempt"), duration(milliseconds(task))),
        }
    }

    fn time(&self, milliseconds: &u64) -> String {
        duration(*milliseconds)
    }

    fn word(&self, state: impl serde::Serialize) -> String {
        word(state)
    }
}
