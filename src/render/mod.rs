//! Text, JSON and reports, made from the actions' typed results.

pub mod diff;
pub mod events;
pub mod json;
pub mod live;
pub mod mirrored;
pub mod replies;
pub mod report;
pub mod run_json;
pub mod safe;
pub mod status;
mod style;
pub mod swarm;
pub mod uat;

use std::fmt::Display;

use serde::Serialize;

use crate::error::Error;

/// The word that JSON uses for one of our states, so that text and JSON cannot disagree.
pub fn word(state: impl Serialize) -> String {
    crate::plan::json::compact(&state).trim_matches('"').to_owned()
}

pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

pub fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1000 => format!("{milliseconds} ms"),
        1000..60_000 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        _ => format!("{} min {} s", milliseconds / 60_000, milliseconds / 1000 % 60),
    }
}

/// `prefix` is `Nexus`, or `Swarm` for those commands.
pub fn error_text(prefix: &str, error: &Error) -> String {
    let hint = error.guidance().map(|hint| format!("  {}\n", safe::line(&hint))).unwrap_or_default();
    format!("{prefix}: {}\n{hint}", safe::text(&error.to_string()))
}

pub fn error_json(prefix: &str, error: &Error) -> impl Serialize + use<> {
    json::object! {
        "schemaVersion": 1,
        "status": "error",
        "error": format!("{prefix}: {error}"),
        "code": error.code(),
        "hint": error.guidance(),
    }
}
