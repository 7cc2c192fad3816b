//! A summary for a CI job or a pull request. Other people's text is set as code, where nothing links or mentions.

use super::common::{mark, milliseconds};
use crate::actions::{RunDetails, TaskDetail, TaskStatus};
use crate::ledger::{State, named};
use crate::render::status::{counts_in_words, last_gate};
use crate::render::words::{counted, duration, word};
use crate::render::{findings, safe};
use crate::runner::tail;

/// These keep a summary within the 65,536 characters of a comment on GitHub.
const MOST_ROWS: usize = 200;
const MOST_DOUBTS: usize = 30;
const OUTPUT_BYTES: usize = 1000;
/// A longer table starts folded.
const UNFOLDED_ROWS: usize = 20;

pub fn summary(report: &RunDetails) -> String {
    let RunDetails { plan, status, tasks } = report;
    let mut text = format!("## nexus run `{}`\n\n", plan.id);
    text += &format!("{}: {}.\n", counted(tasks.len(), "task"), counts_in_words(&status.counts));
    if let Some(gate) = &status.gate {
        text += &format!("\n{}\n", last_gate(gate, word(gate.verdict)));
    }
    for task in &status.tasks {
        let needs_attention = task.state <= State::Approval;
        if needs_attention {
            text += &section(report, task);
        }
    }
    text += &approved_doubts(tasks);
    text += &left_out(tasks);
    if tasks.len() > UNFOLDED_ROWS {
        text + &format!("\n<details><summary>Tasks</summary>\n\n{}\n</details>\n", table(tasks))
    } else {
        text + &format!("\n{}", table(tasks))
    }
}

/// Why a task needs attention, with the end of any failing program's output.
fn section(report: &RunDetails, task: &TaskStatus) -> String {
    let position = report.plan.graph().index_of(&task.task_id);
    let failure = position.and_then(|position| report.tasks[position].failure.as_ref());
    let output = failure.map_or("", |failure| tail(&failure.output, OUTPUT_BYTES));
    let doubts: String = task.doubts.iter().map(|doubt| format!("{doubt}\n")).collect();
    let explanation = findings::explanation(task.explanation.as_deref());
    let block = safe::markdown_block(&format!("{}\n\n{doubts}{explanation}{output}", task.advice.why));
    format!("\n### {} `{}`: {}\n\n{block}", mark(task.state), task.task_id, word(task.state))
}

/// The doubts in spite of which people took work. The text is empty if there are none.
fn approved_doubts(tasks: &[TaskDetail]) -> String {
    let mut lines = Vec::new();
    for task in tasks {
        for doubt in &task.approved_doubts {
            lines.push(format!("{}: {doubt}", task.status.task_id));
        }
    }
    if lines.is_empty() {
        return String::new();
    }
    if lines.len() > MOST_DOUBTS {
        let more = lines.split_off(MOST_DOUBTS).len();
        lines.push(format!("And {more} more."));
    }
    format!("\n### Approved in spite of doubts\n\n{}", safe::markdown_block(&lines.join("\n")))
}

/// The edits that workers made outside their scopes. The text is empty if there are none.
fn left_out(tasks: &[TaskDetail]) -> String {
    let mut lines = Vec::new();
    for TaskDetail { status, .. } in tasks {
        if !status.left_out.is_empty() && lines.len() < MOST_ROWS {
            lines.push(format!("{}: {}", status.task_id, named(&status.left_out)));
        }
    }
    if lines.is_empty() {
        return String::new();
    }
    format!("\n### Edits outside a scope, kept but not published\n\n{}", safe::markdown_block(&lines.join("\n")))
}

/// A row for each task, the most pressing first.
fn table(tasks: &[TaskDetail]) -> String {
    let mut rows: Vec<_> = tasks.iter().collect();
    rows.sort_by_key(|task| task.status.state);
    let mut table = String::from("| Task | State | Proof | Attempts | Time |\n|---|---|---|--:|--:|\n");
    for task in rows.iter().take(MOST_ROWS) {
        let TaskStatus { task_id, state, proof, .. } = &task.status;
        let proof = proof.map(word).unwrap_or_default();
        let attempts = task.attempts.len();
        let time = if attempts == 0 { String::new() } else { duration(milliseconds(task)) };
        table += &format!("| `{task_id}` | {} {} | {proof} | {attempts} | {time} |\n", mark(*state), word(state));
    }
    if rows.len() > MOST_ROWS {
        table += &format!("\nAnd {} more.\n", rows.len() - MOST_ROWS);
    }
    table
}
