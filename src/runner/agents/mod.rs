//! Coding agents: how each is started, and what its event stream means.
//!
//! To add an adapter, give [`Adapter`] a variant, implement [`Agent`] in a new file here, and name it in
//! [`agent_of`]. The fields that a plan may give it are listed in `plan/read/programs.rs`.

mod claude;
mod codex;
mod stream;

pub(super) use stream::EventStream;
pub use stream::read_stream;

use crate::ledger::AgentReport;
use crate::plan::{Adapter, Execution};

/// Every agent gets these, so that it finds the user's home folder and its login there.
pub(super) const HOME_VARIABLES: &[&str] = &["HOME", "USERPROFILE", "HOMEDRIVE", "HOMEPATH"];

/// All that the runner knows of one coding agent.
pub(super) trait Agent: Sync {
    /// The arguments with which it reads a prompt on standard input, and prints events as lines of JSON.
    fn arguments(&self, execution: &Execution) -> Vec<String>;

    /// The variables, beyond [`HOME_VARIABLES`], by which it finds a saved login.
    fn login_variables(&self) -> &'static [&'static str];

    /// The variable that carries its API key.
    fn key_variable(&self) -> &'static str;

    /// Adds to the report what one line of its standard output says. A line that is no event says nothing.
    fn read_event(&self, line: &[u8], report: &mut AgentReport) -> Outlook;
}

/// What an event says of letting the agent go on.
#[derive(PartialEq)]
pub(super) enum Outlook {
    Open,
    /// It is only retrying what cannot succeed, and is to be stopped.
    Futile,
}

/// `None` for the `command` adapter, of whose program nothing is known.
pub(super) fn agent_of(adapter: Adapter) -> Option<&'static dyn Agent> {
    match adapter {
        Adapter::Command => None,
        Adapter::CodexExec => Some(&codex::Codex),
        Adapter::ClaudeCode => Some(&claude::ClaudeCode),
    }
}

/// The variable that carries the agent's API key.
pub fn key_variable(adapter: Adapter) -> Option<&'static str> {
    agent_of(adapter).map(Agent::key_variable)
}

/// Adds a flag and its value, if there is a value.
fn push_option(args: &mut Vec<String>, flag: &str, value: Option<impl ToString>) {
    if let Some(value) = value {
        args.push(flag.to_owned());
        args.push(value.to_string());
    }
}
