//! Coding agents: how each is started, and what its event stream means.

mod claude;
mod codex;

use crate::ledger::AgentReport;
use crate::plan::{Adapter, Execution};

/// Events that matter are short. A longer line is some tool's output, and is passed over.
const LONGEST_EVENT: usize = 4 << 20;
const LONGEST_MESSAGE: usize = 4000;

pub(super) fn arguments(execution: &Execution) -> Vec<String> {
    match execution.adapter {
        Adapter::Command => execution.args.clone(),
        Adapter::CodexExec => codex::arguments(execution),
        Adapter::ClaudeCode => claude::arguments(execution),
    }
}

/// The variables by which an agent finds its own login.
pub(super) fn inherited(adapter: Adapter) -> impl Iterator<Item = &'static str> {
    let own = match adapter {
        Adapter::Command => None,
        Adapter::CodexExec => Some("CODEX_HOME"),
        Adapter::ClaudeCode => Some("CLAUDE_CONFIG_DIR"),
    };
    own.into_iter().flat_map(|own| ["HOME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH", own])
}

/// The variable that carries the agent's API key.
pub fn key_variable(adapter: Adapter) -> Option<&'static str> {
    match adapter {
        Adapter::Command => None,
        Adapter::CodexExec => Some("CODEX_API_KEY"),
        Adapter::ClaudeCode => Some("ANTHROPIC_API_KEY"),
    }
}

/// What an event says of letting the agent go on.
#[derive(PartialEq)]
enum Outlook {
    Open,
    Futile,
}

/// Reads an agent's JSON lines as they arrive, in bounded memory.
pub(super) struct Stream {
    read_event: fn(&[u8], &mut AgentReport) -> Outlook,
    futile: bool,
    line: Vec<u8>,
    overlong: bool,
    report: AgentReport,
}

impl Stream {
    pub fn of(adapter: Adapter) -> Option<Self> {
        let read_event = match adapter {
            Adapter::Command => return None,
            Adapter::CodexExec => codex::read_event,
            Adapter::ClaudeCode => claude::read_event,
        };
        Some(Self { read_event, futile: false, line: Vec::new(), overlong: false, report: AgentReport::default() })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.overlong |= self.line.len() + piece.len() > LONGEST_EVENT;
            if !self.overlong {
                self.line.extend(piece);
            }
            if piece.ends_with(b"\n") {
                if !std::mem::take(&mut self.overlong) {
                    self.futile |= (self.read_event)(&self.line, &mut self.report) == Outlook::Futile;
                }
                self.line.clear();
            }
        }
    }

    /// Whether the agent is only retrying a key that its provider keeps refusing.
    pub fn is_futile(&self) -> bool {
        self.futile
    }

    /// `mask` hides secrets. It comes before the cut, which could otherwise leave half of one.
    pub fn finish(mut self, mask: impl Fn(&str) -> String) -> AgentReport {
        self.push(b"\n");
        let AgentReport { thread_id, error, last_message, denied_tools, .. } = &mut self.report;
        denied_tools.sort();
        denied_tools.dedup();
        denied_tools.truncate(20);
        for text in [thread_id, error, last_message].into_iter().flatten().chain(denied_tools) {
            *text = mask(text);
            text.truncate(text.floor_char_boundary(LONGEST_MESSAGE));
        }
        self.report
    }
}

/// What a whole recorded stream says. `None` for the `command` adapter, which has no stream.
pub fn read_stream(adapter: Adapter, bytes: &[u8]) -> Option<AgentReport> {
    let mut stream = Stream::of(adapter)?;
    stream.push(bytes);
    Some(stream.finish(str::to_owned))
}

/// A flag and its value, if there is one.
fn option(flag: &str, value: Option<impl ToString>) -> impl Iterator<Item = String> {
    value.map(|value| [flag.to_owned(), value.to_string()]).into_iter().flatten()
}
