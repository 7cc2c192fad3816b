//! What a guard is asked to run, and what it answers.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Lease, agents, standard_environment};
use crate::ledger::{AgentReport, Ending};
use crate::plan::{Adapter, Check, Execution, Invocation, Variables};

const CHECK_OUTPUT_BYTES: u32 = 64 << 10;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub env: Variables,
    /// The guard copies these from its own environment, so their values are never written anywhere.
    pub pass_env: Vec<String>,
    #[serde(with = "const_hex::serde")]
    pub stdin: Vec<u8>,
    pub timeout_ms: u32,
    pub output_limit: u32,
    pub stop_at_output_limit: bool,
    /// Whose event stream standard output is.
    pub adapter: Adapter,
    pub lease: Option<Lease>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobResult {
    pub ending: Ending,
    pub agent: Option<AgentReport>,
}

impl Job {
    fn new(invocation: Invocation, program: PathBuf, project: &Path) -> Self {
        let mut env = standard_environment();
        env.extend(invocation.env.clone());
        Self {
            program,
            args: invocation.args.to_vec(),
            cwd: if invocation.cwd.is_root() { project.to_owned() } else { project.join(invocation.cwd) },
            env,
            pass_env: invocation.pass_env.to_vec(),
            stdin: Vec::new(),
            timeout_ms: 0,
            output_limit: CHECK_OUTPUT_BYTES,
            stop_at_output_limit: false,
            adapter: Adapter::Command,
            lease: None,
        }
    }

    pub fn check(check: &Check, program: PathBuf, project: &Path) -> Self {
        Self { timeout_ms: check.timeout_ms, ..Self::new(check.invocation(), program, project) }
    }

    pub fn worker(execution: &Execution, program: PathBuf, project: &Path, deadline_ms: u32) -> Self {
        let mut job = Self {
            args: agents::arguments(execution),
            timeout_ms: deadline_ms,
            output_limit: execution.output_limit_bytes,
            stop_at_output_limit: execution.stop_at_output_limit,
            adapter: execution.adapter,
            ..Self::new(execution.invocation(), program, project)
        };
        let inherited = agents::inherited(execution.adapter).filter(|name| !execution.env.contains_key(*name));
        job.pass_env.extend(inherited.map(str::to_owned));
        job
    }

    /// The names of the variables that the program gets.
    pub fn variables(&self) -> Vec<String> {
        let passed = self.pass_env.iter().filter(|name| std::env::var_os(name).is_some());
        let names: std::collections::BTreeSet<_> = self.env.keys().chain(passed).cloned().collect();
        names.into_iter().collect()
    }
}
