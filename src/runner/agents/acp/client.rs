//! The client process: it gives one brief to an agent, answers its requests, and prints what it does.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{self as acp, AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT};
use agent_client_protocol_schema::v1::{PermissionOptionKind, SessionConfigOption, SessionId, StopReason};
use clap::Parser;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::connection::{Connection, Incoming};
use super::event::Event;
use super::policy::Policy;
use super::presets::{Launch, Preset, preset_of};
use super::restrictions::Restriction;
use super::transcript::Transcript;
use crate::error::in_words;
use crate::plan::{Adapter, ToolRule};
use crate::runner::agents::REVIEW_VARIABLE;
use crate::runner::signals;

/// The first argument of a nexus that is to be the client.
pub const ACP_ARGUMENT: &str = "__acp";

/// Most agents end their turn when they are denied something, to hear from the user.
const AFTER_DENIAL: &str = "That was denied by a fixed policy, and nobody is here to ask. \
    Do not try to get around it. Go on with what you were asked, as far as you can without it.";
const MOST_TURNS: usize = 10;

#[derive(Parser)]
struct Options {
    #[arg(long, value_parser = from_json::<Adapter>)]
    adapter: Adapter,
    #[arg(long)]
    program: PathBuf,
    #[arg(long)]
    model: Option<String>,
    #[arg(long)]
    allow: Vec<ToolRule>,
    #[arg(long, value_parser = from_json::<Restriction>)]
    restriction: Vec<Restriction>,
    #[arg(long)]
    confined: bool,
    /// The session to go on with, if the agent can.
    #[arg(long)]
    resume: Option<String>,
    #[arg(last = true)]
    args: Vec<String>,
}

fn from_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(text)
}

enum Failure {
    /// The agent answered a request with an error.
    Refused(acp::Error),
    /// The agent ended before it had answered.
    Ended,
    Other(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(in_words(&error))
    }
}

/// `arguments` begin with [`ACP_ARGUMENT`]. The brief is on standard input.
pub fn serve_as_acp_client(arguments: &[OsString]) -> ExitCode {
    // The guard signals the agent too. Outliving it lets us print its last words and remove our temporary files.
    let _ = signals::flag_requests_to_stop(Arc::default());
    let Err(failure) = run(Options::parse_from(arguments)) else { return ExitCode::SUCCESS };
    failure.event().print();
    ExitCode::FAILURE
}

fn run(options: Options) -> Result<(), Failure> {
    let preset = preset_of(options.adapter);
    let folder = dunce::canonicalize(".")?;
    let is_reviewer = std::env::var_os(REVIEW_VARIABLE).is_some();
    let mut brief = Vec::new();
    io::stdin().read_to_end(&mut brief)?;
    let mut brief = String::from_utf8_lossy(&brief).into_owned();
    if !is_reviewer {
        brief += &pointer_to_notes(preset, &folder);
    }

    let scratch = tempfile::tempdir()?;
    let mut command = Command::new(&options.program);
    command.args(preset.args);
    let restrictions = &options.restriction;
    let launch = Launch { restrictions, confined: options.confined, is_reviewer, scratch: scratch.path() };
    (preset.configure)(&mut command, &launch)?;
    let mut model = options.model;
    if let Some(flag) = preset.model_flag {
        command.args(model.take().map(|model| format!("{flag}={model}")));
    }
    command.args(&options.args);
    let connection = Connection::open(&mut command)
        .map_err(|error| Failure::Other(format!("{}: {}", options.program.display(), in_words(&error))))?;

    let mut client = Client {
        connection,
        transcript: Transcript::new(preset, folder.clone()),
        policy: Policy { confined: options.confined, folder, rules: options.allow },
        prompted: None,
    };
    let outcome = client.converse(options.resume, model, brief);
    client.transcript.end_message();
    if outcome.is_ok() {
        Event::Completed.print();
    }
    match (outcome, client.connection.close()) {
        (Err(Failure::Ended), Some(status)) => Err(Failure::Other(format!("It ended before it answered ({status})."))),
        (outcome, _) => outcome,
    }
}

/// An agent that is kept from the project's settings does not find the project's notes either.
fn pointer_to_notes(preset: &Preset, folder: &Path) -> String {
    match preset.unread_notes.iter().find(|name| folder.join(name).is_file()) {
        Some(name) => format!("\nThe project's notes for agents are in {name}. Read them first.\n"),
        None => String::new(),
    }
}

impl Failure {
    fn event(self) -> Event {
        let code = if let Self::Refused(error) = &self { Some(error.code.into()) } else { None };
        let error = match self {
            // The message is often just "Internal error", with the provider's own words in the data.
            Self::Refused(acp::Error { message, data: Some(data), .. }) => format!("{message} {data}"),
            Self::Refused(error) => error.message,
            Self::Ended => "It closed its output before it answered.".to_owned(),
            Self::Other(why) => why,
        };
        Event::Failed { error, code }
    }
}

struct Client {
    connection: Connection,
    transcript: Transcript,
    policy: Policy,
    /// The session, once it has been given the brief.
    prompted: Option<SessionId>,
}

struct Session {
    id: SessionId,
    options: Vec<SessionConfigOption>,
}

impl Client {
    fn converse(&mut self, resume: Option<String>, model: Option<String>, brief: String) -> Result<(), Failure> {
        let session = self.open_session(resume)?;
        if let Some(model) = model {
            self.choose_model(&session, model)?;
        }
        self.prompted = Some(session.id.clone());
        let mut reason = self.prompt(&session.id, brief)?;
        for _ in 1..MOST_TURNS {
            if !std::mem::take(&mut self.transcript.ends_with_denial) {
                break;
            }
            reason = self.prompt(&session.id, AFTER_DENIAL.to_owned())?;
        }
        match reason {
            StopReason::EndTurn => Ok(()),
            other => Err(Failure::Other(format!("It stopped early, with the reason {}.", serde_json::json!(other)))),
        }
    }

    fn open_session(&mut self, resume: Option<String>) -> Result<Session, Failure> {
        // We offer no files and no terminals, so the agent uses its own, inside the confinement.
        let nexus = acp::Implementation::new("nexus", env!("CARGO_PKG_VERSION"));
        let request = acp::InitializeRequest::new(ProtocolVersion::V1).client_info(nexus);
        let agent: acp::InitializeResponse = self.call(AGENT.initialize, request)?;
        if agent.protocol_version != ProtocolVersion::V1 {
            let version = agent.protocol_version;
            return Err(Failure::Other(format!("It speaks version {version} of the protocol, and nexus version 1.")));
        }
        let folder = self.policy.folder.clone();
        if let Some(id) = resume
            && agent.agent_capabilities.load_session
        {
            let request = acp::LoadSessionRequest::new(id.clone(), folder.clone());
            match self.call::<Option<acp::LoadSessionResponse>>(AGENT.session_load, request) {
                Ok(loaded) => {
                    Event::Session { id: id.clone(), resumed: true }.print();
                    let options = loaded.and_then(|loaded| loaded.config_options).unwrap_or_default();
                    return Ok(Session { id: id.into(), options });
                }
                // The brief says all that a fresh session needs.
                Err(Failure::Refused(_)) => {}
                Err(failure @ (Failure::Ended | Failure::Other(_))) => return Err(failure),
            }
        }
        let new: acp::NewSessionResponse = self.call(AGENT.session_new, acp::NewSessionRequest::new(folder))?;
        Event::Session { id: new.session_id.to_string(), resumed: false }.print();
        Ok(Session { id: new.session_id, options: new.config_options.unwrap_or_default() })
    }

    fn choose_model(&mut self, session: &Session, model: String) -> Result<(), Failure> {
        let is_model = |option: &&SessionConfigOption| option.category == Some(acp::SessionConfigOptionCategory::Model);
        let Some(option) = session.options.iter().find(is_model) else {
            return Err(Failure::Other("It offers no choice of model. Name the model in args instead.".to_owned()));
        };
        let value = acp::SessionConfigValueId::new(model);
        let request = acp::SetSessionConfigOptionRequest::new(session.id.clone(), option.id.clone(), value);
        self.call::<Value>(AGENT.session_set_config_option, request).map(drop)
    }

    fn prompt(&mut self, session: &SessionId, text: String) -> Result<StopReason, Failure> {
        let request = acp::PromptRequest::new(session.clone(), vec![text.into()]);
        let response: acp::PromptResponse = self.call(AGENT.session_prompt, request)?;
        self.transcript.end_message();
        if let Some(usage) = &response.usage {
            self.transcript.add_turn_usage(usage);
        }
        match self.transcript.error.take() {
            Some(error) => Err(Failure::Other(error)),
            None => Ok(response.stop_reason),
        }
    }

    /// Sends a request, and serves the agent until it answers.
    fn call<R: DeserializeOwned>(&mut self, method: &str, params: impl Serialize) -> Result<R, Failure> {
        let awaited = self.connection.request(method, params);
        loop {
            match self.connection.receive().ok_or(Failure::Ended)? {
                Incoming::Response { id, result } if id == awaited => {
                    return serde_json::from_value(result.map_err(Failure::Refused)?)
                        .map_err(|error| Failure::Other(format!("Its answer to {method} cannot be read: {error}.")));
                }
                Incoming::Request { id, method, params } if method == CLIENT.session_request_permission => {
                    let request = serde_json::from_value(params).map_err(|_| acp::Error::invalid_params());
                    let answer = request.map(|request| self.decide(request));
                    self.connection.respond(id, answer);
                }
                Incoming::Request { id, .. } => {
                    self.connection.respond(id, Err::<(), _>(acp::Error::method_not_found()))
                }
                Incoming::Notification { method, params } if method == CLIENT.session_update => self.note(params),
                Incoming::Notification { .. } | Incoming::Response { .. } => {}
            }
        }
    }

    /// An update of a kind that is newer than our schema is passed over.
    fn note(&mut self, params: Value) {
        let Ok(notification) = serde_json::from_value::<acp::SessionNotification>(params) else { return };
        if self.prompted.as_ref() == Some(&notification.session_id) {
            self.transcript.add(notification.update);
        } else {
            // Neither the history that a loaded session replays nor what a subagent says is the agent's answer.
            self.transcript.show_life();
        }
    }

    /// It never answers "always", which the agent would write into the user's settings.
    fn decide(&mut self, request: acp::RequestPermissionRequest) -> acp::RequestPermissionResponse {
        let action = self.transcript.action_of(request.tool_call);
        let offered = |kind| request.options.iter().find(|option| option.kind == kind);
        let mut choice = offered(PermissionOptionKind::AllowOnce);
        if choice.is_none() || !self.policy.allows(action) {
            choice = offered(PermissionOptionKind::RejectOnce);
            Event::Denied { action: action.describe(&self.policy.folder) }.print();
            self.transcript.ends_with_denial = true;
        }
        acp::RequestPermissionResponse::new(match choice {
            Some(option) => {
                acp::RequestPermissionOutcome::Selected(acp::SelectedPermissionOutcome::new(option.option_id.clone()))
            }
            None => acp::RequestPermissionOutcome::Cancelled,
        })
    }
}
