//! The report as one page that needs nothing else.

use std::fmt;

use askama::Template;
use askama::filters::{Escaper, Html};

use super::common::{self, Headline, headline};
use super::graph::{self, Drawing};
use super::timeline::Timeline;
use crate::actions::{AttemptDetail, RunReport, TaskReport};
use crate::ledger::{Proof, State, Time};
use crate::render::status::{self, state_name};
use crate::render::words::{self, counted, duration, word};
use crate::render::{diff, safe};

/// The top of the page lists this many of the tasks that need a person. The rest follow them in the list of tasks.
const MOST_DECISIONS: usize = 5;
/// A task links to this many of its dependencies, and as many of its dependents.
const MOST_LINKS: usize = 60;
/// A file with more changed lines starts folded.
const UNFOLDED_LINES: usize = 200;
/// In a run of up to this many tasks, all of them start unfolded.
const UNFOLDED_TASKS: usize = 3;

pub fn page(report: &RunReport) -> String {
    let mut dependents = vec![Vec::new(); report.tasks.len()];
    for task in 0..report.tasks.len() {
        for &dependency in report.plan.graph().dependencies(task) {
            dependents[dependency].push(task);
        }
    }
    let page = Page {
        report,
        headline: headline(report),
        decisions: common::decisions(report),
        dependents,
        drawing: graph::draw(&report.plan, &report.ranking),
        timeline: Timeline::of(&report.tasks),
    };
    page.render().expect("writing to memory cannot fail")
}

#[derive(Template)]
#[template(config = "src/render/report/askama.toml", path = "report.html")]
struct Page<'a> {
    report: &'a RunReport,
    headline: Headline,
    /// The tasks that need a person.
    decisions: Vec<&'a TaskReport>,
    /// For each task, those that depend on it.
    dependents: Vec<Vec<usize>>,
    drawing: Option<Drawing>,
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

/// A word beside a task's name, for what a reviewer should not miss even in accepted work.
struct Flag {
    text: &'static str,
    /// The state whose colour it takes.
    like: State,
}

/// Neighbouring lines of a diff that are of one kind.
struct Stretch {
    element: &'static str,
    text: String,
}

/// The methods that the templates call.
impl Page<'_> {
    fn mark(&self, state: &State) -> char {
        common::mark(*state)
    }

    fn name(&self, state: &State) -> String {
        state_name(*state)
    }

    fn state_of(&self, task: &TaskReport) -> String {
        state_name(task.state())
    }

    fn is_accepted(&self, task: &TaskReport) -> bool {
        task.state() == State::Accepted
    }

    fn needs_attention(&self, task: &TaskReport) -> bool {
        task.state() <= State::Approval || task.needs_person()
    }

    fn flags(&self, task: &TaskReport) -> Vec<Flag> {
        let status = &task.detail.status;
        let candidates = [
            (task.failed_gate.is_some(), "failed the gate", State::Failed),
            (!task.failed_statements().is_empty(), "failed human acceptance", State::Failed),
            (!status.doubts.is_empty(), "doubted", State::Approval),
            (!task.detail.approved_doubts.is_empty(), "approved doubts", State::Stale),
            (status.proof == Some(Proof::Unproved), "unproved", State::Stale),
            (task.detail.flaky.is_some(), "flaky", State::Stale),
            (!task.left_out.is_empty(), "edits left out", State::Stale),
        ];
        let raised = candidates.into_iter().filter(|(is_raised, ..)| *is_raised);
        raised.map(|(_, text, like)| Flag { text, like }).collect()
    }

    fn stretches(&self, lines: &str) -> Vec<Stretch> {
        let mut stretches: Vec<Stretch> = Vec::new();
        for line in diff::visible(lines).split_inclusive('\n') {
            let element = match line.chars().next() {
                Some('+') => "ins",
                Some('-') => "del",
                Some('@' | '\\') => "i",
                _ => "span",
            };
            match stretches.last_mut() {
                Some(last) if last.element == element => last.text += line,
                _ => stretches.push(Stretch { element, text: line.into() }),
            }
        }
        stretches
    }

    /// A worker that has said nothing has only its ending for a summary, and its receipt shows that.
    fn summary<'d>(&self, attempt: &'d AttemptDetail) -> Option<&'d str> {
        let ending = attempt.worker.as_ref().map(|worker| format!("The worker {}.", worker.ending));
        if attempt.summary == ending { None } else { attempt.summary.as_deref() }
    }

    fn effort(&self, task: &TaskReport) -> String {
        let attempts = &task.detail.attempts;
        if attempts.is_empty() {
            return String::new();
        }
        let mut facts = Vec::new();
        if let Some(Ok(changes)) = &task.changes {
            facts.push(common::size(changes));
        }
        if attempts.len() > 1 {
            facts.push(counted(attempts.len(), "attempt"));
        }
        facts.push(duration(common::milliseconds(&task.detail)));
        facts.join(" · ")
    }

    /// To the second.
    fn moment(&self, time: &Time) -> String {
        format!("{:.19} UTC", time.to_string().replace('T', " "))
    }

    fn time(&self, milliseconds: &u64) -> String {
        duration(*milliseconds)
    }

    fn word(&self, state: impl serde::Serialize) -> String {
        word(state)
    }
}
