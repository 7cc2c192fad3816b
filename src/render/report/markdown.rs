//! A summary for a CI job or a pull request. Other people's text is set as code, where nothing links or mentions.

use std::fmt::Write;

use super::{Report, mark, milliseconds};
use crate::actions::TaskStatus;
use crate::ledger::State;
use crate::render::status::{counts_in_words, last_gate};
use crate::render::{counted, duration, safe, word};
use crate::runner::tail;

/// These keep a summary within the 65,536 characters of a comment on GitHub.
const MOST_ROWS: usize = 200;
const OUTPUT_BYTES: usize = 1000;
/// A longer table starts folded.
const UNFOLDED_ROWS: usize = 20;

pub fn summary(report: &Report) -> String {
    let Report { plan, status, tasks } = report;
    let mut text = format!(
        "## nexus run `{}`\n\n{}: {}.\n",
        plan.id,
        counted(tasks.len(), "task"),
        counts_in_words(&status.counts)
    );
    status.gate.iter().for_each(|gate| _ = writeln!(text, "\n{}", last_gate(gate, word(gate.verdict))));

    let pressing = status.tasks.iter().filter(|task| task.state <= State::Approval);
    for TaskStatus { task_id, state, advice } in pressing {
        let failure = plan.graph().index_of(task_id).and_then(|task| tasks[task].failure.as_ref());
        let output = failure.map_or("", |failure| tail(&failure.output, OUTPUT_BYTES));
        let said = safe::markdown_block(&format!("{}\n\n{output}", advice.why));
        let _ = write!(text, "\n### {} `{task_id}`: {}\n\n{said}", mark(*state), word(state));
    }

    let mut rows: Vec<_> = tasks.iter().collect();
    rows.sort_by_key(|task| task.status.state);
    let mut table = String::from("| Task | State | Attempts | Time |\n|---|---|--:|--:|\n");
    for task in rows.iter().take(MOST_ROWS) {
        let (TaskStatus { task_id, state, .. }, attempts) = (&task.status, task.attempts.len());
        let time = if attempts == 0 { String::new() } else { duration(milliseconds(task)) };
        let _ = writeln!(table, "| `{task_id}` | {} {} | {attempts} | {time} |", mark(*state), word(state));
    }
    if rows.len() > MOST_ROWS {
        let _ = writeln!(table, "\nAnd {} more.", rows.len() - MOST_ROWS);
    }
    match rows.len() > UNFOLDED_ROWS {
        true => format!("{text}\n<details><summary>Tasks</summary>\n\n{table}\n</details>\n"),
        false => format!("{text}\n{table}"),
    }
}
