//! Turning the agent's updates into events: whole messages, tool calls and usage.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use agent_client_protocol_schema::v1::{ContentBlock, ContentChunk, MessageId, SessionUpdate, Usage};
use agent_client_protocol_schema::v1::{ToolCallId, ToolCallStatus, ToolCallUpdate};

use super::event::Event;
use super::policy::Action;
use super::presets::Preset;

/// A message is printed in parts beyond this. It keeps the event within what the guard reads, even when escaped.
const LONGEST_MESSAGE: usize = 512 << 10;
const HEARTBEAT: Duration = Duration::from_secs(1);

pub struct Transcript {
    preset: &'static Preset,
    folder: PathBuf,
    /// The message that is arriving.
    message: String,
    message_id: Option<MessageId>,
    open_calls: HashMap<ToolCallId, Call>,
    input_tokens: u64,
    output_tokens: u64,
    /// Agents report the cost of the whole session, which for a resumed one includes earlier attempts.
    session_cost: Option<f64>,

    last_heartbeat: Instant,
    /// The agent has done nothing since it was last denied something.
    pub ends_with_denial: bool,
    /// The last thing that the agent sent was an error, in the guise of a message.
    pub error: Option<String>,
}

#[derive(Default)]
struct Call {
    action: Action,
    is_printed: bool,
}

impl Transcript {
    pub fn new(preset: &'static Preset, folder: PathBuf) -> Self {
        Self {
            preset,
            folder,
            message: String::new(),
            message_id: None,
            open_calls: HashMap::new(),
            input_tokens: 0,
            output_tokens: 0,
            session_cost: None,

            last_heartbeat: Instant::now(),
            ends_with_denial: false,
            error: None,
        }
    }

    pub fn show_life(&mut self) {
        if self.last_heartbeat.elapsed() >= HEARTBEAT {
            self.last_heartbeat = Instant::now();
            Event::Working.print();
        }
    }

    pub fn add(&mut self, update: SessionUpdate) {
        self.show_life();
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.add_chunk(chunk),
            SessionUpdate::ToolCall(call) => {
                self.ends_with_denial = false;
                self.add_call(call.into());
            }
            SessionUpdate::ToolCallUpdate(update) => self.add_call(update),
            SessionUpdate::UsageUpdate(usage) => {
                if let Some(cost) = usage.cost
                    && cost.currency == "USD"
                {
                    self.session_cost = Some(cost.amount);
                    self.print_usage();
                }
            }
            _ => {}
        }
    }

    fn add_chunk(&mut self, chunk: ContentChunk) {
        // Qwen Code reports each request's tokens here, and none at the end of the turn.
        if let Some(usage) = chunk.meta.and_then(|mut meta| meta.remove("usage"))
            && self.preset.quirks.has_usage_in_chunks
            && let Ok(usage) = serde_json::from_value(usage)
        {
            self.add_tokens(&usage);
        }
        let ContentBlock::Text(content) = chunk.content else { return };
        if content.text.is_empty() {
            return;
        }
        if self.preset.quirks.has_notices_in_chunks {
            if content.text.starts_with("Info: ") {
                return;
            }
            self.error = content.text.strip_prefix("Error: ").map(str::to_owned);
        }
        if chunk.message_id != self.message_id || self.message.len() > LONGEST_MESSAGE {
            self.end_message();
        }
        self.message_id = chunk.message_id;
        self.message += &content.text;
        self.ends_with_denial = false;
    }

    pub fn end_message(&mut self) {
        let text = std::mem::take(&mut self.message);
        if !text.trim().is_empty() {
            Event::Message { text }.print();
        }
    }

    fn add_call(&mut self, update: ToolCallUpdate) {
        let id = update.tool_call_id.clone();
        let status = update.fields.status;
        self.action_of(update);
        // A call that is pending may not have its arguments yet.
        if status.is_some_and(|status| status != ToolCallStatus::Pending)
            && let Some(call) = self.open_calls.get_mut(&id)
            && !call.is_printed
        {
            call.is_printed = true;
            Event::ToolCall { action: call.action.describe(&self.folder) }.print();
        }
        if matches!(status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed)) {
            self.open_calls.remove(&id);
        }
    }

    /// All that is known of a call, with this update.
    pub fn action_of(&mut self, update: ToolCallUpdate) -> &Action {
        if !self.open_calls.contains_key(&update.tool_call_id) {
            self.end_message();
            self.error = None;
        }
        let action = &mut self.open_calls.entry(update.tool_call_id).or_default().action;
        action.update(update.fields);
        if self.preset.quirks.has_command_as_title {
            action.take_title_as_command();
        }
        action
    }

    /// Takes the usage that comes with the end of a turn.
    pub fn add_turn_usage(&mut self, usage: &Usage) {
        let quirks = &self.preset.quirks;
        if quirks.has_running_totals {
            self.input_tokens = 0;
            self.output_tokens = 0;
        }
        if !quirks.has_usage_in_chunks {
            self.add_tokens(usage);
        }
    }

    /// Agents differ on whether cached and thought tokens are part of the input and output, so the total decides.
    fn add_tokens(&mut self, usage: &Usage) {
        let generated = usage.output_tokens.saturating_add(usage.thought_tokens.unwrap_or(0));
        let input = usage.input_tokens.max(usage.total_tokens.saturating_sub(generated));
        let output = usage.output_tokens.max(usage.total_tokens.saturating_sub(input));
        self.input_tokens = self.input_tokens.saturating_add(input);
        self.output_tokens = self.output_tokens.saturating_add(output);
        self.print_usage();
    }

    fn print_usage(&self) {
        let cost_usd = self.session_cost;
        Event::Usage { input_tokens: self.input_tokens, output_tokens: self.output_tokens, cost_usd }.print();
    }
}
