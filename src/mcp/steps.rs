//! Next steps, as a client can take them: a tool to call, a shell command to run, or a command for a person.

use serde::Serialize;
use serde_json::{Value, json};

use crate::actions::StatusReport;
use crate::command::{Command, NAME_PLACEHOLDER, RELEASE_REASON, Suggestion};
use crate::error::Error;

/// The reply to a call that failed.
pub fn failure(error: &Error) -> Value {
    let reply = json!({ "status": "error", "error": error.to_string(), "code": error.code(), "hint": error.hint });
    with_next(&reply, error.next.as_deref())
}

/// A result as a reply, with a step in place of the command line that it suggests.
pub fn with_next(result: &impl Serialize, next: Option<&Suggestion>) -> Value {
    let mut reply = json!(result);
    set_next(&mut reply, next);
    reply
}

/// The same for a reply that holds `report`, in which each task has a next step too.
pub fn with_status(result: &impl Serialize, report: &StatusReport) -> Value {
    let mut reply = with_next(result, report.next.as_ref());
    for (index, task) in report.tasks.iter().enumerate() {
        set_next(&mut reply["tasks"][index], task.advice.next.as_ref());
    }
    reply
}

fn set_next(reply: &mut Value, next: Option<&Suggestion>) {
    reply["next"] = json!(next.map(step));
    // A step for a person has a form of its own, so the flag that the command line prints is not needed.
    reply["forPerson"] = Value::Null;
}

fn step(suggestion: &Suggestion) -> Value {
    if suggestion.for_person {
        return json!({ "person": suggestion.to_string() });
    }
    let run = &suggestion.run;
    let (tool, arguments) = match &suggestion.command {
        Command::Claim { task, name, private } => {
            let mut arguments = json!({ "run": run, "task": task, "as": name.as_deref().unwrap_or(NAME_PLACEHOLDER) });
            if *private {
                arguments["private"] = json!(true);
            }
            ("claim", arguments)
        }
        Command::Done { task, attempt, .. } => ("done", json!({ "run": run, "task": task, "attempt": attempt })),
        Command::Release { task, attempt, .. } => {
            ("release", json!({ "run": run, "task": task, "attempt": attempt, "reason": RELEASE_REASON }))
        }
        Command::FollowLogs(task) => ("logs", json!({ "run": run, "task": task })),
        Command::Status(task) => ("status", json!({ "run": run, "task": task })),
        Command::Accept(_)
        | Command::Amend { .. }
        | Command::Apply { .. }
        | Command::Approve(_)
        | Command::Commit
        | Command::Undo(_)
        | Command::Gate
        | Command::GateAllowingStrays
        | Command::Refresh
        | Command::Reject { .. }
        | Command::Retry(_)
        | Command::Tell(_)
        | Command::AmendPlan { .. }
        | Command::Run
        | Command::RunAllowingStrays
        | Command::UatPage
        | Command::Widen(_)
        | Command::Verify(_) => return json!({ "shell": suggestion.to_string() }),
    };
    json!({ "tool": tool, "arguments": arguments })
}

/// Removes nulls, empty strings and empty lists at every depth, since they would only cost the client tokens.
pub fn drop_empty_fields(reply: &mut Value) {
    match reply {
        Value::Array(items) => {
            for item in items {
                drop_empty_fields(item);
            }
        }
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null() && value != "" && *value != json!([]));
            for value in fields.values_mut() {
                drop_empty_fields(value);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}
