//! An error as text and as JSON. Its message begins with `prefix`: `Nexus`, or `Swarm` for those commands.

use serde::Serialize;

use super::json::object;
use super::safe;
use crate::error::Error;

pub fn text(prefix: &str, error: &Error) -> String {
    let mut text = format!("{prefix}: {}\n", safe::text(&error.to_string()));
    if let Some(guidance) = error.guidance() {
        text += &format!("  {}\n", safe::line(&guidance));
    }
    text
}

pub fn json(prefix: &str, error: &Error) -> impl Serialize + use<> {
    object! {
        "schemaVersion": 1,
        "status": "error",
        "error": format!("{prefix}: {error}"),
        "code": error.code(),
        "hint": error.guidance(),
    }
}
