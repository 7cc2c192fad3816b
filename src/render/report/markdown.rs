//! A summary for a pull request or a CI job.
//!
//! Other people's text is set as code wherever it could link, mention someone or close an issue.

use super::common::{self, mark, milliseconds};
use crate::actions::{RunReport, Standing, TaskChanges, TaskReport};
use crate::ledger::{State, Verdict, named};
use crate::render::status::{counts_in_words, last_gate, state_name};
use crate::render::words::{counted, duration, word};
use crate::render::{diff, findings, safe};

/// Together these keep a summary within the 65,536 characters that GitHub allows.
const DECISIONS_BYTES: usize = 3000;
const TROUBLE_BYTES: usize = 14_000;
const LIST_BYTES: usize = 4000;
const WORK_BYTES: usize = 22_000;
const TABLE_BYTES: usize = 10_000;
/// An objective, a summary or any other one text is cut off after this many bytes.
const TEXT_BYTES: usize = 600;
/// The same for all that is said of one task's trouble, and for its failing lines.
const BLOCK_BYTES: usize = 3000;
/// A task whose diff is longer has only its files listed.
const DIFF_BYTES: usize = 4000;
const MOST_FILES: usize = 20;
/// A longer table starts folded.
const UNFOLDED_ROWS: usize = 20;

pub fn summary(report: &RunReport) -> String {
    let ranked = Vec::from_iter(report.ranking.iter().map(|&task| &report.tasks[task]));
    let mut text = verdict(report);

    let decisions = common::decisions(report).into_iter().map(decision);
    text += &section("Needs a person", &as_many_as_fit(decisions, DECISIONS_BYTES));
    let troubled = ranked.iter().filter(|task| task.state() <= State::Approval);
    text += &as_many_as_fit(troubled.map(|task| trouble(report, task)), TROUBLE_BYTES);

    text += &list("Human acceptance", ranked.iter().flat_map(|task| answers(task)));
    let doubts = ranked.iter().flat_map(|task| task.detail.approved_doubts.iter().map(move |doubt| about(task, doubt)));
    text += &list("Approved in spite of doubts", doubts);
    let left_out = ranked.iter().filter(|task| !task.left_out.is_empty());
    text += &list("Edits outside a scope, kept out of the project", left_out.map(|it| about(it, named(&it.left_out))));

    let worked_on = report.tasks.iter().filter(|task| task.changes.is_some() && task.state() != State::Undone);
    // The pull request of a closed run shows the lines itself.
    let with_lines = report.standing != Standing::Closed && report.tasks.len() <= UNFOLDED_ROWS;
    text += &section("Changes", &as_many_as_fit(worked_on.map(|task| work(task, with_lines)), WORK_BYTES));

    let rows = as_many_as_fit(ranked.iter().map(|task| row(task)), TABLE_BYTES);
    let table = format!("| Task | State | Proof | Attempts | Time |\n|---|---|---|--:|--:|\n{rows}");
    text + &if ranked.len() > UNFOLDED_ROWS { folded("Tasks", &table) } else { section("Tasks", &table) }
}

fn verdict(report: &RunReport) -> String {
    let headline = common::headline(report);
    let mut text = format!("## {} {}: nexus run `{}`\n\n", mark(headline.like), headline.verdict, report.plan.id);
    let counts = counts_in_words(&report.status.counts);
    text += &format!("{}\n\n{}: {counts}.\n", headline.reason, counted(report.tasks.len(), "task"));
    if let Some(gate) = &report.status.gate {
        text += &format!("\n{}\n", last_gate(gate, word(gate.verdict)));
    }
    if let Some(tally) = &report.acceptance {
        text += &format!("\n{}\n", common::human_acceptance(tally));
    }
    if let Some(next) = &report.next {
        text += &format!("\n{} {}\n", next.label(), safe::markdown_code(&next.to_string()));
    }
    text
}

fn decision(task: &TaskReport) -> String {
    let status = &task.detail.status;
    let command = status.advice.next.as_ref().map(|next| safe::markdown_code(&next.to_string()));
    let what = command.unwrap_or_else(|| prose(&common::reason(task)));
    format!("- `{}` ({}): {what}\n", status.task_id, word(status.state))
}

/// Why a task needs attention, with all else that is in its way, and the failing lines.
fn trouble(report: &RunReport, task: &TaskReport) -> String {
    let status = &task.detail.status;
    let mut lines = vec![shortened(&status.advice.why)];
    let waits_for = Vec::from_iter(task.waits_for.iter().map(|&other| &report.plan.tasks[other].id));
    if !waits_for.is_empty() {
        lines.push(format!("It waits for {}.", named(&waits_for)));
    }
    lines.extend(common::further_blockers(task));
    lines.extend(status.doubts.iter().map(|doubt| shortened(&doubt.to_string())));
    lines.push(shortened(&findings::explanation(status.explanation.as_deref())));
    let reasons = cut(lines.join("\n").trim_end(), BLOCK_BYTES);
    let block = safe::markdown_block(&format!("{reasons}\n\n{}", cut(&task.failing_lines.text(), BLOCK_BYTES)));
    format!("\n### {} `{}`: {}\n\n{block}", mark(status.state), status.task_id, word(status.state))
}

/// The statements that people have tried, and not found to hold of the work as it is.
fn answers(task: &TaskReport) -> Vec<String> {
    let mut lines = Vec::new();
    for statement in task.statements.iter().filter(|statement| statement.verdict != Verdict::Passed) {
        if let Some(answer) = &statement.answer {
            let note = answer.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default();
            lines.push(about(task, format!("{}: {}{note}", common::finding(statement), statement.text)));
        }
    }
    lines
}

fn about(task: &TaskReport, fact: impl std::fmt::Display) -> String {
    shortened(&format!("{}: {fact}", task.detail.status.task_id)) + "\n"
}

/// What a task was to do, what its worker said, and what it changed.
fn work(task: &TaskReport, with_lines: bool) -> String {
    let objective = shortened(task.detail.objective.trim());
    let (title, details) = objective.split_once('\n').unwrap_or((&objective, ""));
    let mut text = format!("\n**`{}`**: {}", task.detail.status.task_id, prose(title));
    if task.state() != State::Accepted {
        text += &format!(" ({})", state_name(task.state()));
    }
    for commit in &task.commits {
        text += &format!(" ({commit:.12})");
    }
    text += &format!("\n{}", paragraphs(details));
    if let Some(summary) = &task.summary {
        text += &format!("\n> {}\n", prose(summary));
    }
    match &task.changes {
        Some(Ok(changes)) if changes.diff.remarks.squashed => text,
        Some(Ok(changes)) if changes.files.is_empty() => text + "\nIt changed no file.\n",
        Some(Ok(changes)) => text + &folded(&common::size(changes), &files(changes, with_lines)),
        Some(Err(why)) => text + &format!("\nThere is no diff. {}\n", prose(why)),
        None => text,
    }
}

fn files(changes: &TaskChanges, with_lines: bool) -> String {
    let length: usize = changes.files.iter().flat_map(|file| &file.lines).map(String::len).sum();
    let with_lines = with_lines && changes.is_whole() && length <= DIFF_BYTES;
    let mut text = String::new();
    for file in changes.files.iter().take(MOST_FILES) {
        text += &format!("{} ({})\n", file.path, common::about_file(file));
        if with_lines && let Ok(lines) = &file.lines {
            text += &diff::visible(lines);
        }
    }
    if changes.diff.files.len() > MOST_FILES {
        text += &format!("And {} more.\n", changes.diff.files.len() - changes.files.len().min(MOST_FILES));
    }
    safe::markdown_block_in(if with_lines { "diff" } else { "text" }, &text)
}

fn row(task: &TaskReport) -> String {
    let status = &task.detail.status;
    let mut state = format!("{} {}", mark(common::looks_like(task)), word(status.state));
    if !task.failed_statements().is_empty() {
        state += ", failed human acceptance";
    }
    let proof = status.proof.map(word).unwrap_or_default();
    let attempts = task.detail.attempts.len();
    let time = if attempts == 0 { String::new() } else { duration(milliseconds(&task.detail)) };
    format!("| `{}` | {state} | {proof} | {attempts} | {time} |\n", status.task_id)
}

/// The text is empty if `body` is.
fn section(title: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("\n### {title}\n\n{}", body.trim_start_matches('\n')) }
}

/// A section that has these lines as code. The text is empty if there are none.
fn list(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines = as_many_as_fit(lines, LIST_BYTES);
    if lines.is_empty() { lines } else { section(title, &safe::markdown_block(&lines)) }
}

fn folded(title: &str, body: &str) -> String {
    format!("\n<details><summary>{title}</summary>\n\n{body}\n</details>\n")
}

/// Joins the first items, and says how many more there are.
fn as_many_as_fit(mut items: impl Iterator<Item = String>, room: usize) -> String {
    let mut text = String::new();
    while let Some(item) = items.next() {
        if text.len() + item.len() > room {
            return text + &format!("\nAnd {} more.\n", items.count() + 1);
        }
        text += &item;
    }
    text
}

/// Running text that keeps its lines, blank lines and bullets.
fn paragraphs(text: &str) -> String {
    let mut kept = String::new();
    for line in safe::text(text).lines().map(str::trim) {
        match line.strip_prefix("- ").or(line.strip_prefix("* ")) {
            Some(item) => kept += &format!("- {}\n", safe::markdown_prose(item)),
            None => kept += &format!("{}\n", safe::markdown_prose(line)),
        }
    }
    kept
}

fn prose(text: &str) -> String {
    safe::markdown_prose(&shortened(text))
}

fn shortened(text: &str) -> String {
    cut(text, TEXT_BYTES)
}

fn cut(text: &str, bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(bytes)];
    if start.len() < text.len() { format!("{start}…") } else { start.to_owned() }
}
