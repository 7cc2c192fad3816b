//! Human acceptance: the page that a tester fills in, and the verdict as text.

use std::fmt::Write;

use askama::Template;

use super::json::object;
use super::style::{command_line, next_line};
use super::{safe, word};
use crate::actions::uat::{Sheet, Statement, acceptance_word};
use crate::ledger::{Answer, Verdict};
use crate::plan::json::compact;

/// `--json` has them all.
const MOST_LISTED: usize = 20;

#[derive(Template)]
#[template(path = "page.html", config = "src/render/uat/askama.toml")]
struct Page<'a> {
    sheet: &'a Sheet,
    tasks: Vec<&'a [Statement]>,
    style: &'static str,
    script: &'static str,
}

impl Statement {
    /// What the page's script starts from, as JSON. An answer to work that has changed is not offered again.
    fn data(&self) -> String {
        let earlier = self.answer.as_ref().filter(|_| self.status != Verdict::Stale);
        let question = object! { "task": &self.task, "statement": &self.statement, "fingerprint": self.fingerprint };
        compact(&object! { "question": question, "earlier": earlier })
    }
}

pub fn page(sheet: &Sheet) -> String {
    let tasks = sheet.statements.chunk_by(|a, b| a.task == b.task).collect();
    let style = concat!(include_str!("../report/page.css"), include_str!("page.css"));
    Page { sheet, tasks, style, script: include_str!("page.js") }.to_string()
}

pub fn written(file: &str, next: &str) -> String {
    format!(
        "Wrote {}\nOpen it in a browser, answer it and save the results.\n{}",
        safe::line(file),
        command_line("Next:", next)
    )
}

pub fn verdict(sheet: &Sheet) -> String {
    let mut text = format!("{}: {}; {}", sheet.run_id, acceptance_word(sheet.status), sheet.tally);
    text.extend(sheet.tester.as_ref().map(|tester| format!(" (tested by {})", safe::line(tester))));
    text.push('\n');
    let mut open: Vec<_> = sheet.statements.iter().filter(|it| it.status != Verdict::Passed).collect();
    open.sort_by_key(|it| std::cmp::Reverse(it.status));
    for it in open.iter().take(MOST_LISTED) {
        let finding = match (&it.answer, it.status) {
            (Some(Answer { result, class, note, .. }), Verdict::Failed) => {
                let class = class.map(|class| format!(" ({})", word(class))).unwrap_or_default();
                format!("{}{class}: {}", word(result), note.as_deref().unwrap_or_default())
            }
            (Some(_), _) => "the work has changed since it was tried".to_owned(),
            (None, _) => "unanswered".to_owned(),
        };
        let _ = writeln!(text, "  {}: {}\n    {}", it.task, safe::line(&it.statement), safe::line(&finding));
    }
    text.extend((open.len() > MOST_LISTED).then(|| format!("  and {} more\n", open.len() - MOST_LISTED)));
    text + &next_line(sheet.next.as_ref())
}
