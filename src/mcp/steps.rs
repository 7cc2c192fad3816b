//! The actions suggest command lines. A client is better served by the tool call that does the same.

use serde_json::{Map, Value, json};

use crate::error::Error;

/// An error as a reply. The command that its hint ends with becomes `next`.
pub fn failure(error: &Error) -> Value {
    let (hint, next) = match error.hint.as_deref() {
        Some(command) if command.starts_with("nexus status ") => (None, Some(command)),
        Some(hint) => hint.rsplit_once(" Next: ").map_or((Some(hint), None), |(why, next)| (Some(why), Some(next))),
        None => (None, None),
    };
    json!({ "status": "error", "error": error.to_string(), "code": error.code(), "hint": hint, "next": next })
}

/// Turns a reply's suggestions into steps, and drops its empty fields, which cost the client tokens.
pub fn translate(reply: &mut Value, is_for_people: fn(&[String]) -> bool) {
    match reply {
        Value::Array(items) => items.iter_mut().for_each(|item| translate(item, is_for_people)),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null() && value != "" && *value != json!([]));
            for (key, value) in fields {
                match (key.as_str(), value.as_str()) {
                    ("next", Some(command)) => *value = step(command, is_for_people),
                    _ => translate(value, is_for_people),
                }
            }
        }
        _ => {}
    }
}

fn step(command: &str, is_for_people: fn(&[String]) -> bool) -> Value {
    let words = shlex::split(command).unwrap_or_default();
    if is_for_people(&words) || words.iter().any(|word| word == "--retry-safe") {
        return json!({ "person": command });
    }
    tool_call(&words).unwrap_or_else(|| json!({ "shell": command }))
}

fn tool_call(words: &[String]) -> Option<Value> {
    let tool = words.get(1).filter(|verb| super::tools::all().iter().any(|(tool, _)| tool.name == **verb))?;
    let (mut words, mut positions, mut arguments) = (words[2..].iter(), ["run", "task"].into_iter(), Map::new());
    while let Some(word) = words.next() {
        match (word.as_str(), word.strip_prefix("--")) {
            ("-d", _) => _ = words.next(),
            ("--follow", _) => {}
            (_, Some(option)) => _ = arguments.insert(option.into(), json!(words.next()?)),
            _ => _ = arguments.insert(positions.next()?.into(), json!(word)),
        }
    }
    Some(json!({ "tool": tool, "arguments": arguments }))
}
