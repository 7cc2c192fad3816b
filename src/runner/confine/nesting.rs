//! Agents that have a sandbox of their own for the commands that they run.
//!
//! Such a sandbox starts inside our namespaces, but not under Landlock nor inside `sandbox-exec`.
//! There only one of the two can be had: the agent's if it works on this machine, and otherwise ours.

use std::io;
use std::path::PathBuf;

use super::new_temporary_folder;
use crate::ledger::Blob;
use crate::runner::{Job, JobResult};

/// How to try an agent's own sandbox, and how to change it through the agent's arguments.
pub struct OwnSandbox {
    /// With these arguments the agent runs the command that follows them in its sandbox, read-only.
    pub trial: &'static [&'static str],
    /// Leaves the confinement of the agent's commands to us. It fails if the plan asks for what only that sandbox gives.
    pub switch_off: fn(&mut Vec<String>) -> io::Result<()>,
    /// Lets the agent's commands write these folders too.
    pub open: fn(&mut Vec<String>, &[PathBuf]),
    /// Keeps the agent's commands out of `/tmp`.
    pub close_tmp: fn(&mut Vec<String>),
}

impl OwnSandbox {
    /// Whether it starts a shell, and keeps that shell from writing. `run` runs a job unconfined.
    pub(in crate::runner) fn works(&self, agent: &Job, run: impl Fn(Job) -> JobResult) -> io::Result<bool> {
        let folder = new_temporary_folder()?;
        // The shell works out the answer, so a program that only repeats its arguments does not pass.
        let command = ["/bin/sh", "-c", "(: >written); echo started $((6 * 7))"];
        let mut trial = Job::probe(agent.program.clone(), &[self.trial, &command].concat(), folder.path());
        trial.env.clone_from(&agent.env);
        trial.pass_env.clone_from(&agent.pass_env);
        let started = matches!(run(trial).ending.stdout.text, Blob::Text(text) if text.contains("started 42"));
        Ok(started && !folder.path().join("written").exists())
    }
}
