//! Human acceptance: the page that a tester fills in, and the verdict as text.

use std::cmp::Reverse;

use askama::Template;

use super::json::object;
use super::safe;
use super::style::{command_line, next_line};
use super::words::word;
use crate::actions::uat::{Sheet, Statement, acceptance_word};
use crate::ledger::Verdict;
use crate::plan::json::compact;

/// The text lists at most this many statements. `--json` has them all.
const MOST_LISTED: usize = 20;

#[derive(Template)]
#[template(path = "page.html", config = "src/render/uat/askama.toml")]
struct Page<'a> {
    sheet: &'a Sheet,
    /// The sheet's statements, grouped by task.
    tasks: Vec<&'a [Statement]>,
    style: &'static str,
    script: &'static str,
}

impl Statement {
    /// What the page's script starts from, as JSON. An answer to work that has changed is not offered again.
    fn data(&self) -> String {
        let earlier = if self.status == Verdict::Stale { None } else { self.answer.as_ref() };
        let question = object! { "task": &self.task, "statement": &self.statement, "fingerprint": self.fingerprint };
        compact(&object! { "question": question, "earlier": earlier })
    }
}

pub fn page(sheet: &Sheet) -> String {
    let tasks = sheet.statements.chunk_by(|a, b| a.task == b.task).collect();
    let style = concat!(include_str!("../report/page.css"), include_str!("page.css"));
    Page { sheet, tasks, style, script: include_str!("page.js") }.to_string()
}

/// The reply to `uat page`.
pub fn written(file: &str, next: &str) -> String {
    format!(
        "Wrote {}\nOpen it in a browser, answer it and save the results.\n{}",
        safe::line(file),
        command_line("Next:", next)
    )
}

pub fn verdict(sheet: &Sheet) -> String {
    let mut text = format!("{}: {}; {}", sheet.run_id, acceptance_word(sheet.status), sheet.tally);
    if let Some(tester) = &sheet.tester {
        text += &format!(" (tested by {})", safe::line(tester));
    }
    text.push('\n');

    let mut not_passed: Vec<_> = sheet.statements.iter().filter(|item| item.status != Verdict::Passed).collect();
    not_passed.sort_by_key(|item| Reverse(item.status));
    for item in not_passed.iter().take(MOST_LISTED) {
        text += &format!("  {}: {}\n", item.task, safe::line(&item.statement));
        text += &format!("    {}\n", safe::line(&why_not_passed(item)));
    }
    if not_passed.len() > MOST_LISTED {
        text += &format!("  and {} more\n", not_passed.len() - MOST_LISTED);
    }
    text + &next_line(sheet.next.as_ref())
}

fn why_not_passed(statement: &Statement) -> String {
    let Some(answer) = &statement.answer else {
        return "unanswered".into();
    };
    if statement.status != Verdict::Failed {
        return "the work has changed since it was tried".into();
    }
    let mut text = word(answer.result);
    if let Some(class) = answer.class {
        text += &format!(" ({})", word(class));
    }
    format!("{text}: {}", answer.note.as_deref().unwrap_or_default())
}
