//! States, counts and durations in words.

use std::fmt::Display;

use serde::Serialize;

use crate::actions::WorkerActivity;
use crate::ledger::Usage;
use crate::plan::json::compact;

/// The word that JSON uses for one of our states, so that text and JSON cannot disagree.
pub fn word(state: impl Serialize) -> String {
    compact(&state).trim_matches('"').to_owned()
}

/// A count with its noun, such as "1 task" or "2 tasks".
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = if count == "1" { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1000 => format!("{milliseconds} ms"),
        1000..60_000 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        _ => format!("{} min {} s", milliseconds / 60_000, milliseconds / 1000 % 60),
    }
}

/// What agents have used, in as many parts as are known.
pub fn usage(usage: &Usage) -> Vec<String> {
    let Usage { input_tokens, output_tokens, cost_usd, .. } = *usage;
    let mut parts = Vec::new();
    if input_tokens > 0 || output_tokens > 0 {
        parts.push(format!("{input_tokens} tokens in, {output_tokens} out"));
    }
    parts.extend(cost_usd.map(|cost| format!("${cost:.4}")));
    parts
}

/// How long a worker has been quiet, what it has used, and what it did last.
pub fn activity(activity: &WorkerActivity) -> String {
    let seconds = activity.quiet_ms / 1000;
    let mut text = format!("quiet for {}:{:02}", seconds / 60, seconds % 60);
    if activity.tokens > 0 {
        text += &format!(", about {} tokens", activity.tokens);
    }
    if let Some(action) = &activity.last_action {
        text += &format!(", last: {}", super::safe::line(action));
    }
    text
}
