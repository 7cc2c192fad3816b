//! Agents that speak the Agent Client Protocol.
//!
//! The protocol is a conversation, and a guard only writes a prompt and reads events. So the guard starts a second
//! nexus as the `client`, which starts the agent, holds the conversation, and prints an `event` on each line.

mod client;
mod connection;
mod event;
mod policy;
mod presets;
mod restrictions;
mod steering;
mod transcript;

pub use client::{ACP_ARGUMENT, serve_as_acp_client};
pub(super) use presets::preset_of;
pub use steering::{is_setting, setting_names, steers_agents};

use std::io;
use std::path::{Path, PathBuf};

use super::{Agent, Denial, Outlook, RunFolders};
use crate::error::Result;
use crate::ledger::AgentReport;
use crate::plan::Execution;
use crate::plan::json::compact;
use crate::runner::Job;
use crate::runner::confine::Place;
use crate::runner::mask::Mask;
use presets::Preset;
use restrictions::Restriction;

impl Agent for Preset {
    /// These are the client's arguments. [`Self::add_user_settings`] puts the client in the agent's place.
    fn arguments(&self, execution: &Execution) -> Vec<String> {
        let mut args = vec![format!("--adapter={}", compact(&execution.adapter))];
        args.extend(execution.model.iter().map(|model| format!("--model={model}")));
        args.extend(execution.allowed_tools.iter().map(|rule| format!("--allow={rule}")));
        args.push("--".to_owned());
        args.extend(execution.args.iter().cloned());
        args
    }

    fn login_variables(&self, execution: &Execution) -> Vec<&'static str> {
        let mut patterns = self.variables.to_vec();
        for &(switch, cloud) in self.clouds {
            if execution.env.contains_key(switch) || std::env::var_os(switch).is_some() {
                patterns.extend(cloud);
            }
        }
        patterns
    }

    fn key_variable(&self) -> &'static str {
        self.key_variable
    }

    fn read_event(&self, line: &[u8], report: &mut AgentReport) -> Outlook {
        match serde_json::from_slice::<event::Event>(line) {
            Ok(event) => event.add_to(report),
            Err(_) => Outlook::Open,
        }
    }

    fn resume(&self, args: &mut Vec<String>, session: &str) {
        add_client_option(args, format!("--resume={session}"));
    }

    /// Its cost covers the whole session, but its tokens cover one turn.
    fn reports_whole_session(&self) -> bool {
        false
    }

    fn state(&self) -> &'static [Place] {
        self.state
    }

    fn note_confinement(&self, job: &mut Job) {
        add_client_option(&mut job.args, "--confined".to_owned());
    }

    fn record_project_settings(&self, execution: &Execution, folders: &RunFolders) -> Result<()> {
        restrictions::of_project(self, execution, folders).map(drop)
    }

    fn denials(&self, execution: &Execution, folders: &RunFolders) -> Result<Vec<Denial>> {
        // Some of these agents guard such files without being told to.
        let mut denials = Vec::from(["*.env", "*.env.*"].map(|line| Denial::IgnoreLine(line.to_owned())));
        let mut all = restrictions::of_project(self, execution, folders)?;
        all.extend(restrictions::of_user(self, execution, folders.project));
        denials.extend(all.into_iter().filter_map(Restriction::into_denial));
        Ok(denials)
    }

    fn always_loads(&self, path: &str) -> bool {
        match self.always_loaded {
            Some(names) => {
                steering::lies_in(Path::new(path), names) || steering::stands_for_folder_of(Path::new(path), names)
            }
            None => steering::is_setting(Path::new(path)),
        }
    }

    fn add_project_settings(
        &self,
        job: &mut Job,
        execution: &Execution,
        folders: &RunFolders,
        _trees: &[PathBuf],
    ) -> Result<()> {
        for restriction in restrictions::of_project(self, execution, folders)? {
            // The agent reads its ignore files itself.
            if !matches!(restriction, Restriction::Ignore(_)) {
                add_client_option(&mut job.args, format!("--restriction={}", compact(&restriction)));
            }
        }
        Ok(())
    }

    fn add_user_settings(&self, job: &mut Job, mask: &mut Mask) -> io::Result<()> {
        (self.prepare)(job, mask)?;
        // On Linux this link holds even when a tree is mounted over our file, or an upgrade has replaced it.
        let nexus = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let agent = std::mem::replace(&mut job.program, nexus);
        add_client_option(&mut job.args, format!("--program={}", agent.display()));
        job.args.insert(0, ACP_ARGUMENT.to_owned());
        Ok(())
    }
}

/// The client's options come before `--`, and the agent's own arguments after it.
fn add_client_option(args: &mut Vec<String>, option: String) {
    let end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    args.insert(end, option);
}
