//! States, counts and durations in words.

use std::fmt::Display;

use serde::Serialize;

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
pub fn usage(input_tokens: u64, output_tokens: u64, cost_usd: Option<f64>) -> Vec<String> {
    let mut parts = Vec::new();
    if input_tokens > 0 || output_tokens > 0 {
        parts.push(format!("{input_tokens} tokens in, {output_tokens} out"));
    }
    parts.extend(cost_usd.map(|cost| format!("${cost:.4}")));
    parts
}
