//! Human acceptance: the page that a tester fills in, and the verdict as text.

use std::cmp::Reverse;

use askama::Template;

use super::json::object;
use super::safe;
use super::style::{command_line, next_line};
use super::words::word;
use crate::actions::uat::{Sheet, Statement, acceptance_word};
use crate::ledger::Verdict;
use crate::plan::Digest;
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
    /// What the page's script starts from, as JSON.
    fn data(&self) -> String {
        let question = object! { "task": &self.task, "statement": &self.statement, "fingerprint": self.fingerprint };
        compact(&object! {
            // The browser keeps answers under this key. It is short, because a browser has little room.
            "key": &Digest::of_json(&(&self.task, &self.statement)).hex().as_str()[..16],
            "question": question,
            "recorded": &self.answer,
            "tester": &self.tester,
            "recordedAt": self.recorded_at,
        })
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
    if !sheet.testers.is_empty() {
        text += &format!(" (tested by {})", safe::line(&sheet.testers.join(", ")));
    }
    text.push('\n');

    let mut not_passed: Vec<_> = sheet.statements.iter().filter(|item| item.status != Verdict::Passed).collect();
    not_passed.sort_by_key(|item| Reverse(item.status));
    for item in not_passed.iter().take(MOST_LISTED) {
        text += &format!("  {}: {}\n", item.task, safe::line(&item.statement));
        text += &format!("    {}", safe::line(&why_not_passed(item)));
        if sheet.testers.len() > 1
            && let Some(tester) = &item.tester
        {
            text += &format!(" ({})", safe::line(tester));
        }
        text.push('\n');
    }
    if not_passed.len() > MOST_LISTED {
        text += &format!("  and {} more\n", not_passed.len() - MOST_LISTED);
    }
    if sheet.closed && sheet.status == Verdict::Failed {
        text += "The work has been committed, so mending it takes a new run.\n";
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
