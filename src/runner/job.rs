//! What a guard is asked to run, and what it answers.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::environment::{environment_for, passed_for};
use super::{Fingerprint, Lease, RunFolders, agents};
use crate::error::Result;
use crate::ledger::{AgentReport, Ending};
use crate::plan::{Adapter, Check, Execution, Invocation, RelPath, Variables};
use crate::sys::variables;

const CHECK_OUTPUT_BYTES: u32 = 64 << 10;
const PROBE_TIMEOUT_MS: u32 = 60_000;

/// One program to run: a check or a worker.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: Variables,
    /// The guard copies these from its own environment, so their values are never written anywhere.
    pub pass_env: Vec<String>,
    /// Variables that are passed to other programs, whose secrets are masked in this one's output too.
    pub also_masked: Vec<String>,
    /// Secrets that workers have written into files, which this program may print.
    pub masked_by_fingerprint: Vec<Fingerprint>,
    #[serde(with = "const_hex::serde")]
    pub stdin: Vec<u8>,
    pub timeout_ms: u32,
    /// It is stopped if it prints nothing for this long.
    pub idle_ms: Option<u32>,
    /// Others can see what it was last doing.
    pub is_worker: bool,
    /// The session that an agent is to go on with.
    pub session: Option<String>,
    /// How many bytes of output are kept.
    pub output_limit: u32,
    pub stop_at_output_limit: bool,
    /// Its output is kept out of the live log, which workers can read.
    pub is_hidden: bool,
    /// Says how standard output is read: as an agent's event stream, or not at all.
    pub adapter: Adapter,
    /// An agent's last message is kept whole, and not just its beginning.
    pub keeps_whole_message: bool,
    /// Whether its output is read for the summaries of test runners.
    pub counts_tests: bool,
    /// The JUnit file or folder that it writes, from `cwd`.
    pub report: Option<RelPath>,
    pub lease: Option<Lease>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobResult {
    pub ending: Ending,
    /// What the event stream said, if the program was a coding agent.
    pub agent: Option<AgentReport>,
}

impl Job {
    fn new(invocation: Invocation, program: PathBuf, project: &Path, timeout_ms: u32) -> Self {
        Self {
            program,
            args: invocation.args.to_vec(),
            cwd: if invocation.cwd.is_root() { project.to_owned() } else { project.join(invocation.cwd) },
            env: environment_for(invocation),
            pass_env: passed_for(invocation),
            also_masked: Vec::new(),
            masked_by_fingerprint: Vec::new(),
            stdin: Vec::new(),
            timeout_ms,
            idle_ms: None,
            is_worker: false,
            session: None,
            output_limit: CHECK_OUTPUT_BYTES,
            stop_at_output_limit: false,
            is_hidden: false,
            adapter: Adapter::Command,
            keeps_whole_message: false,
            counts_tests: false,
            report: None,
            lease: None,
        }
    }

    pub fn check(check: &Check, program: PathBuf, project: &Path) -> Self {
        Self {
            counts_tests: true,
            report: check.report.clone(),
            is_hidden: check.hidden,
            ..Self::new(check.invocation(), program, project, check.timeout_ms)
        }
    }

    /// Follow this with [`Self::add_project_settings`].
    pub fn worker(execution: &Execution, program: PathBuf, project: &Path, deadline_ms: u32) -> Self {
        let mut job = Self::new(execution.invocation(), program, project, deadline_ms);
        job.output_limit = execution.output_limit_bytes;
        job.stop_at_output_limit = execution.stop_at_output_limit;
        job.adapter = execution.adapter;
        job.idle_ms = execution.longest_silence_ms();
        job.is_worker = true;
        if let Some(agent) = agents::agent_of(execution.adapter) {
            job.args = agent.arguments(execution);
            for name in agents::variables_of(agent, execution) {
                if variables::get(&execution.env, &name).is_none() {
                    job.pass_env.push(name);
                }
            }
            // An agent has the user's own locale and time zone, or like the user none.
            job.env.retain(|name, _| {
                execution.env.contains_key(name) || !["LANG", "LC_ALL", "TZ"].contains(&name.as_str())
            });
        }
        job
    }

    /// For a job that is still set up for the project. A reviewer goes without, since the worker may have written them.
    pub fn add_project_instructions(&mut self) {
        if let Some(agent) = agents::agent_of(self.adapter) {
            agent.add_project_instructions(self);
        }
    }

    /// A short trial that nexus makes for itself.
    pub(super) fn probe(program: PathBuf, args: &[&str], cwd: &Path) -> Self {
        let args: Vec<_> = args.iter().map(|&arg| arg.to_owned()).collect();
        let invocation = Invocation {
            command: "",
            args: &args,
            cwd: &RelPath::root(),
            env: &Variables::new(),
            pass_env: &[],
            inherit_env: false,
        };
        Self::new(invocation, program, cwd, PROBE_TIMEOUT_MS)
    }

    /// Binds an agent by the project's own settings for it, as they were before the work.
    /// They hold in the project's copies too. Those are at `trees`, where a `*` is any one name.
    pub fn add_project_settings(
        &mut self,
        execution: &Execution,
        folders: &RunFolders,
        trees: &[PathBuf],
    ) -> Result<()> {
        match agents::agent_of(execution.adapter) {
            Some(agent) => agent.add_project_settings(self, execution, folders, trees),
            None => Ok(()),
        }
    }

    /// Whether the agent has a sandbox of its own that does not work on this machine. `run` runs a trial unconfined.
    pub fn has_broken_sandbox(&self, run: impl Fn(Job) -> JobResult) -> bool {
        let sandbox = agents::agent_of(self.adapter).and_then(|agent| agent.own_sandbox());
        sandbox.is_some_and(|sandbox| matches!(sandbox.works(self, run), Ok(false)))
    }

    /// The value that the program gets for a variable.
    pub(super) fn variable(&self, name: &str) -> Option<OsString> {
        variables::value_for_program(name, &self.env, &self.pass_env)
    }

    /// The names of the variables that the program gets.
    pub fn variables(&self) -> Vec<String> {
        let passed = self.pass_env.iter().filter(|name| std::env::var_os(name).is_some());
        let names: BTreeSet<_> = self.env.keys().chain(passed).cloned().collect();
        names.into_iter().collect()
    }
}
