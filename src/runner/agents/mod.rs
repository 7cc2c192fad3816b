//! Coding agents: how each is started, and what its event stream means.
//!
//! To add an adapter, give [`Adapter`] a variant, implement [`Agent`] in a new module here, and name it in
//! [`agent_of`]. The fields that a plan may give it are listed in `plan/read/programs.rs`.

mod acp;
mod claude;
mod codex;
mod obstacles;
mod stream;
mod unreadable;

pub use acp::{ACP_ARGUMENT, is_setting, serve_as_acp_client, setting_names, steers_agents};
pub use claude::rules_missing_for_copies;
pub(super) use stream::EventStream;
pub use stream::read_stream;
use unreadable::Denial;
pub use unreadable::Unreadable;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::Job;
use super::confine::{OwnSandbox, Place};
use super::environment::variables_matching;
use super::mask::Mask;
use crate::error::Result;
use crate::ledger::AgentReport;
use crate::plan::{Adapter, Execution, Plan, Task};

/// Is set for a reviewer that speaks ACP, which is then kept from the project's notes for agents.
pub const REVIEW_VARIABLE: &str = "NEXUS_REVIEW";

/// Every agent gets these: who the user is, where their login is, their locale, and their way to the network.
const USER_VARIABLES: &[&str] = &[
    "HOME",
    "USERPROFILE",
    "HOMEDRIVE",
    "HOMEPATH",
    "USER",
    "LOGNAME",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "TZ",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
];

/// All that the runner knows of one coding agent.
pub(super) trait Agent: Sync {
    /// The arguments with which it reads a prompt on standard input, and prints events as lines of JSON.
    fn arguments(&self, execution: &Execution) -> Vec<String>;

    /// The variables, beyond [`USER_VARIABLES`], by which it finds its login and its provider. A `*` stands for any text.
    fn login_variables(&self, execution: &Execution) -> Vec<&'static str>;

    /// The variable that carries its API key.
    fn key_variable(&self) -> &'static str;

    /// Adds to the report what one line of its standard output says. A line that is no event says nothing.
    fn read_event(&self, line: &[u8], report: &mut AgentReport) -> Outlook;

    /// Changes its arguments so that it goes on with an earlier session. If it then fails before it has used a tool,
    /// it is started again without.
    fn resume(&self, args: &mut Vec<String>, session: &str);

    /// Whether the usage that it reports after a resumed session includes that of the earlier turns.
    fn reports_whole_session(&self) -> bool;

    /// Whether SIGINT makes it report what it has used, which SIGTERM does not.
    fn reports_when_interrupted(&self) -> bool {
        false
    }

    /// Where it keeps its login and its sessions, which it may write even when it is confined.
    fn state(&self) -> &'static [Place];

    /// The variables, beyond `TMPDIR`, that tell it where to keep temporary files.
    fn temporary_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The sandbox in which it runs its commands, if it has one by default.
    fn own_sandbox(&self) -> Option<&'static OwnSandbox> {
        None
    }

    /// Tells it that the system will keep it from writing outside its tree.
    fn note_confinement(&self, _job: &mut Job) {}

    /// Has it read the instructions that the project has for agents, if it would not by itself.
    fn add_project_instructions(&self, _job: &mut Job) {}

    /// Records what the project's own settings ask of this worker, before any worker can edit them.
    fn record_project_settings(&self, _execution: &Execution, _folders: &RunFolders) -> Result<()> {
        Ok(())
    }

    /// Gives the job what was recorded.
    fn add_project_settings(
        &self,
        _job: &mut Job,
        _execution: &Execution,
        _folders: &RunFolders,
        _trees: &[PathBuf],
    ) -> Result<()> {
        Ok(())
    }

    /// What the project's settings and the user's own deny it.
    fn denials(&self, _execution: &Execution, _folders: &RunFolders) -> Result<Vec<Denial>> {
        Ok(Vec::new())
    }

    /// Whether it takes hooks, plugins or restrictions from this file of the project, whatever it is told.
    fn always_loads(&self, _path: &str) -> bool {
        false
    }

    /// Gives the job what it needs of the user's own settings, and tells the mask of the secrets among them.
    /// The guard calls this, so that those secrets are never written into a job file.
    fn add_user_settings(&self, _job: &mut Job, _mask: &mut Mask) -> io::Result<()> {
        Ok(())
    }
}

/// The folders of one run.
pub struct RunFolders<'a> {
    /// The user's real project, never a private tree.
    pub project: &'a Path,
    /// The folder of the run's leases, which lasts as long as the run.
    pub leases: PathBuf,
}

/// What an event says of letting the agent go on.
#[derive(PartialEq)]
pub(super) enum Outlook {
    Open,
    /// It has reported the result of its turn, and should exit now.
    Finished,
    /// It is only retrying what cannot succeed, and is to be stopped.
    Futile,
}

/// `None` for the `command` adapter, of whose program nothing is known.
pub(super) fn agent_of(adapter: Adapter) -> Option<&'static dyn Agent> {
    match adapter {
        Adapter::Command => None,
        Adapter::CodexExec => Some(&codex::Codex),
        Adapter::ClaudeCode => Some(&claude::ClaudeCode),
        Adapter::Acp | Adapter::Gemini | Adapter::Opencode | Adapter::Qwen | Adapter::Copilot => {
            Some(acp::preset_of(adapter))
        }
    }
}

/// The names of the caller's variables that the agent gets without the plan's asking.
pub(super) fn variables_of(agent: &dyn Agent, execution: &Execution) -> Vec<String> {
    variables_matching(&[USER_VARIABLES, &agent.login_variables(execution)].concat())
}

pub(super) fn reports_when_interrupted(adapter: Adapter) -> bool {
    agent_of(adapter).is_some_and(Agent::reports_when_interrupted)
}

pub fn reports_whole_session(adapter: Adapter) -> bool {
    agent_of(adapter).is_some_and(Agent::reports_whole_session)
}

/// Whether the agent takes hooks, plugins or restrictions from this file of the project, whatever it is told.
pub fn always_loads(adapter: Adapter, path: &str) -> bool {
    agent_of(adapter).is_some_and(|agent| agent.always_loads(path))
}

/// The variable that carries the agent's API key.
pub fn key_variable(adapter: Adapter) -> Option<&'static str> {
    agent_of(adapter).map(Agent::key_variable)
}

/// Records the project's settings for the plan's agents. Call this when a run is created, before any work.
pub fn record_project_settings(plan: &Plan, folders: &RunFolders) -> Result<()> {
    let mut seen = HashSet::new();
    for execution in plan.tasks.iter().flat_map(Task::executions) {
        if let Some(agent) = agent_of(execution.adapter)
            && seen.insert((execution.adapter, &execution.cwd, &execution.env, &execution.pass_env))
        {
            agent.record_project_settings(execution, folders)?;
        }
    }
    Ok(())
}

/// The variables that the plan's agents are passed by default, or because the user's settings name them.
/// The mask is told of the keys that those settings spell out.
pub(super) fn variables_from_user_settings(plan: &Plan, mask: &mut Mask) -> Vec<String> {
    let mut names = Vec::new();
    for execution in plan.first_executions() {
        if let Some(agent) = agent_of(execution.adapter) {
            let mut job = Job::worker(execution, PathBuf::new(), Path::new(""), 0);
            // Settings that cannot be read are reported when the agent is launched.
            let _ = agent.add_user_settings(&mut job, mask);
            names.extend(job.pass_env);
        }
    }
    names
}

/// Adds a flag and its value, if there is a value.
fn push_option(args: &mut Vec<String>, flag: &str, value: Option<impl ToString>) {
    if let Some(value) = value {
        args.push(flag.to_owned());
        args.push(value.to_string());
    }
}
