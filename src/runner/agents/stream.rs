//! Reading an agent's lines of JSON as they arrive, in bounded memory.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::obstacles::reset_in;
use super::{Agent, Outlook, agent_of};
use crate::ledger::{AgentReport, question_in};
use crate::plan::Adapter;
use crate::runner::mask::Mask;

/// Events that matter are short. A longer line is some tool's output, and is passed over.
const LONGEST_EVENT: usize = 4 << 20;
const LONGEST_MESSAGE: usize = 4000;
const MOST_DENIED_TOOLS: usize = 20;

pub struct EventStream {
    agent: &'static dyn Agent,
    report: AgentReport,
    futile: bool,
    has_result: bool,
    longest_message: usize,
    /// The line that is being read, unless it has proved too long.
    line: Vec<u8>,
    line_is_too_long: bool,
}

impl EventStream {
    /// `None` for the `command` adapter, which has no stream.
    pub fn of(adapter: Adapter, keeps_whole_message: bool) -> Option<Self> {
        let agent = agent_of(adapter)?;
        let longest_message = if keeps_whole_message { LONGEST_EVENT } else { LONGEST_MESSAGE };
        Some(Self {
            agent,
            longest_message,
            report: AgentReport { tool_calls: Some(0), ..AgentReport::default() },
            has_result: false,
            futile: false,
            line: Vec::new(),
            line_is_too_long: false,
        })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.line.len() + piece.len() > LONGEST_EVENT {
                self.line_is_too_long = true;
            }
            if !self.line_is_too_long {
                self.line.extend(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let tool_calls = self.report.tool_calls;
        if !self.line_is_too_long {
            match self.agent.read_event(&self.line, &mut self.report) {
                // An agent may take another turn after a result, when something in its background has ended.
                Outlook::Open => self.has_result &= self.report.tool_calls == tool_calls,
                Outlook::Finished => self.has_result = true,
                Outlook::Futile => self.futile = true,
            }
        }
        self.line.clear();
        self.line_is_too_long = false;
    }

    pub fn has_result(&self) -> bool {
        self.has_result
    }

    /// Nothing in it is masked yet.
    pub fn so_far(&self) -> &AgentReport {
        &self.report
    }

    /// Whether the agent is only retrying what cannot succeed.
    pub fn is_futile(&self) -> bool {
        self.futile
    }

    /// `zone` is the agent's `TZ`, if it was given another than ours.
    pub(in crate::runner) fn finish(mut self, mask: &Mask, zone: Option<&str>) -> AgentReport {
        self.end_line();
        if let Some(zone) = zone.and_then(|zone| TimeZone::get(zone).or_else(|_| TimeZone::posix(zone)).ok())
            && let Some(error) = &self.report.error
            && let Some(reset) = reset_in(error, &Timestamp::now().to_zoned_datetime(zone))
        {
            self.report.resets_at = Some(reset);
        }
        let AgentReport { thread_id, error, last_message, last_action, question, denied_tools, .. } = &mut self.report;
        // The question is at the end of a message of which only the beginning is kept.
        *question = last_message.as_ref().and_then(|message| question_in(&mask.text(message)));
        denied_tools.sort();
        denied_tools.dedup();
        denied_tools.truncate(MOST_DENIED_TOOLS);
        for text in [thread_id, error, last_message, last_action].into_iter().flatten().chain(denied_tools) {
            // Masking comes before the cut, which could otherwise leave half of a secret.
            *text = mask.text(text);
            text.truncate(text.floor_char_boundary(self.longest_message));
        }
        self.report
    }
}

/// What a whole recorded stream says. `None` for the `command` adapter, which has no stream.
pub fn read_stream(adapter: Adapter, bytes: &[u8]) -> Option<AgentReport> {
    let mut stream = EventStream::of(adapter, false)?;
    stream.push(bytes);
    Some(stream.finish(&Mask::default(), None))
}
