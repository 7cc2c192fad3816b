//! What the client prints, one on each line, and what that adds to the agent's report.

use std::io::{self, Write};

use agent_client_protocol_schema::v1::ErrorCode;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::ledger::{AgentReport, Obstacle};
use crate::plan::json::compact;
use crate::runner::agents::Outlook;
use crate::runner::agents::obstacles::{obstacle_in, obstacle_of_status, reset_in};

/// Texts are printed whole, never in the pieces in which they arrive, so that the mask finds any secret in them.
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Event {
    Session {
        id: String,
        resumed: bool,
    },
    /// The agent is sending something that is not yet worth an event. This shows that it has not stalled.
    Working,
    Message {
        text: String,
    },
    ToolCall {
        action: String,
    },
    Denied {
        action: String,
    },
    /// The tokens of this attempt so far, and the cost of the whole session.
    Usage {
        input_tokens: u64,
        output_tokens: u64,
        cost_usd: Option<f64>,
    },
    Completed,
    Failed {
        error: String,
        /// The JSON-RPC code, if the agent answered with an error.
        code: Option<i32>,
    },
}

impl Event {
    pub fn print(&self) {
        // If the guard has gone, its keeper is about to end this process.
        let _ = io::stdout().write_all((compact(self) + "\n").as_bytes());
    }

    pub fn add_to(self, report: &mut AgentReport) -> Outlook {
        match self {
            Self::Session { id, .. } => report.thread_id = Some(id),
            Self::Working => {}
            Self::ToolCall { action } => report.note_tool_call(action),
            Self::Message { text } => report.last_message = Some(text),
            Self::Denied { action } => report.denied_tools.push(action),
            Self::Usage { input_tokens, output_tokens, cost_usd } => {
                report.input_tokens = input_tokens;
                report.output_tokens = output_tokens;
                report.cost_usd = cost_usd;
            }
            Self::Completed => {
                report.completed = true;
                return Outlook::Finished;
            }
            Self::Failed { error, code } => {
                report.obstacle = obstacle_of(&error, code);
                report.resets_at = reset_in(&error, &jiff::ZonedDateTime::now());
                report.error = Some(error);
                return Outlook::Finished;
            }
        }
        Outlook::Open
    }
}

/// The protocol has a code only for a missing login. The rest is told by the provider's words, or its HTTP status.
fn obstacle_of(error: &str, code: Option<i32>) -> Option<Obstacle> {
    /// The places where agents put that status in their message.
    const STATUS: &str = r#"(?:^|"details":"|"code": ?|[Ee]rror: |HTTP )([45]\d\d)\b"#;
    if code == Some(ErrorCode::AuthRequired.into()) {
        return Some(Obstacle::Authentication);
    }
    let pattern = Regex::new(STATUS).expect("the pattern is a constant");
    let in_message = pattern.captures(error).and_then(|found| found[1].parse().ok());
    // Gemini CLI gives the status as the code, but 500 for any error that has none.
    let in_code = code.filter(|&code| code != 500).and_then(|code| u32::try_from(code).ok());
    obstacle_in(error).or_else(|| obstacle_of_status(in_message.or(in_code)?))
}

#[cfg(test)]
mod tests {
    use super::{Obstacle, obstacle_of};

    #[test]
    fn the_errors_of_real_agents_tell_their_kind() {
        let cases = [
            (r#"Internal error {"details":"402 Nope."}"#, Some(Obstacle::Quota)),
            (r#"{"error":{"code":401,"message":"Nope."}}"#, Some(Obstacle::Authentication)),
            ("Internal error: Incorrect API key provided.", Some(Obstacle::Authentication)),
            (
                "Authentication failed with provider at http://127.0.0.1:41291/v1 (HTTP 401).",
                Some(Obstacle::Authentication),
            ),
            (
                "Failed to get response from the AI model; retried 5 times. Last error: 429 Nope.",
                Some(Obstacle::RateLimit),
            ),
            ("Could not connect to local model provider at http://127.0.0.1:429/v1.", Some(Obstacle::Overloaded)),
            (
                "Model 'mock' not found on provider at http://127.0.0.1:39435/v1 (HTTP 404).",
                Some(Obstacle::UnknownModel),
            ),
            ("400 The prompt has 500 tokens too many.", None),
        ];
        for (error, obstacle) in cases {
            assert_eq!(obstacle_of(error, None), obstacle, "{error}");
        }
        assert_eq!(obstacle_of("Nope.", Some(503)), Some(Obstacle::Overloaded));
        assert_eq!(obstacle_of("Nope.", Some(500)), None);
    }
}
