//! Keeping the programs of a private tree from writing anywhere else. Reads and the network stay open.
//!
//! `places` lists what may be written and `rules` turns that into one answer for every path.
//! `mounts`, `landlock` and `sandbox_exec` each enforce those rules by one mechanism.

mod build_servers;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
mod nesting;
mod places;
mod probe;
mod refusal;
mod rules;
mod sandbox_exec;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(super) use nesting::OwnSandbox;
pub(super) use places::Place;
pub(super) use probe::strongest;
pub use refusal::refused_write;
use rules::WriteRules;

use super::agents::{self, Agent};
use super::{Job, JobResult};
use crate::sys::{self, Confinement, TreeAccess};

/// A private tree, and the mechanism that keeps a guard's jobs inside it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sandbox {
    pub confinement: Confinement,
    pub access: TreeAccess,
    /// Where the real project's repository is kept, which for a linked work tree is outside the project.
    git_folders: Vec<PathBuf>,
    /// A sandboxed assistant may have written the plan, so nothing in a job may widen what it can write.
    pub distrusts_jobs: bool,
}

impl Sandbox {
    pub fn new(confinement: Confinement, access: &TreeAccess) -> Self {
        Self { confinement, access: access.clone(), git_folders: git_folders(&access.project), distrusts_jobs: false }
    }

    /// Makes the mounts that all the guard's jobs share. The calling process must have a single thread.
    pub fn enter(&self) -> io::Result<()> {
        #[cfg(target_os = "linux")]
        if self.confinement == Confinement::Namespaces {
            return mounts::enter(&self.access);
        }
        if self.access.bind {
            return Err(io::Error::other("showing a tree at the project's path needs namespaces"));
        }
        Ok(())
    }

    /// Adjusts the job to run in this sandbox, and says how to restrict it. `run` runs a trial unconfined.
    pub fn prepare(&self, job: &mut Job, run: impl Fn(Job) -> JobResult) -> io::Result<Restriction> {
        if self.confinement == Confinement::None {
            return Ok(Restriction::none());
        }
        let mut rules = WriteRules::for_job(self, job)?;
        let agent = agents::agent_of(job.adapter);
        if let Some(agent) = agent {
            agent.note_confinement(job);
        }
        let mut temporary = Vec::new();
        if !self.can_create_in(&places::temporary_folder(job), &rules) {
            let folder = TemporaryFolder(new_temporary_folder()?.keep().canonicalize()?);
            rules.allow(folder.0.clone());
            for name in
                ["TMPDIR", "TMP", "TEMP"].iter().chain(agent.map(Agent::temporary_variables).unwrap_or_default())
            {
                job.pass_env.retain(|passed| passed != name);
                job.env.insert((*name).to_owned(), folder.0.display().to_string());
            }
            temporary.push(folder);
        }
        temporary.push(build_servers::keep_apart(job)?);
        let mut confinement = self.confinement;
        if let Some(own) = agent.and_then(Agent::own_sandbox) {
            if confinement == Confinement::Namespaces {
                (own.open)(&mut job.args, &self.writable_folders(&rules));
            } else if !self.distrusts_jobs && own.works(job, run)? {
                (own.open)(&mut job.args, &self.writable_folders(&rules));
                if Path::new("/tmp").canonicalize().is_ok_and(|tmp| rules.denies_below(&tmp)) {
                    (own.close_tmp)(&mut job.args);
                }
                confinement = Confinement::None;
            } else {
                (own.switch_off)(&mut job.args)?;
            }
        }
        if confinement == Confinement::SandboxExec {
            sandbox_exec::wrap(job, &rules);
        }
        Ok(Restriction { confinement, rules, _temporary: temporary })
    }

    /// The folders among the task's `writable` that the rules grant.
    fn writable_folders(&self, rules: &WriteRules) -> Vec<PathBuf> {
        let existing = self.access.writable.iter().filter_map(|path| path.canonicalize().ok());
        existing.filter(|path| path.is_dir() && rules.allows(path)).collect()
    }

    fn can_create_in(&self, folder: &Path, rules: &WriteRules) -> bool {
        let Ok(folder) = folder.canonicalize() else { return false };
        if self.confinement == Confinement::Landlock && rules.denies_below(&folder) {
            return false;
        }
        rules.allows(&folder)
    }
}

/// The limits of one job. It must be kept until the job has ended.
pub(super) struct Restriction {
    confinement: Confinement,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    rules: WriteRules,
    _temporary: Vec<TemporaryFolder>,
}

impl Restriction {
    pub fn none() -> Self {
        Self { confinement: Confinement::None, rules: WriteRules::default(), _temporary: Vec::new() }
    }

    /// Restricts the calling thread for good, and with it every process that the thread starts.
    pub fn apply_to_this_thread(&self) -> io::Result<()> {
        match self.confinement {
            #[cfg(target_os = "linux")]
            Confinement::Namespaces => mounts::restrict_this_thread(&self.rules),
            #[cfg(target_os = "linux")]
            Confinement::Landlock => landlock::restrict_this_thread(&self.rules),
            #[cfg(not(target_os = "linux"))]
            Confinement::Namespaces | Confinement::Landlock => Err(io::Error::other("this confinement needs Linux")),
            // `sandbox-exec` is part of the job's command line.
            Confinement::SandboxExec | Confinement::None => Ok(()),
        }
    }
}

/// Serves one job, and is removed after it.
struct TemporaryFolder(PathBuf);

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let _ = sys::remove_tree(&self.0);
    }
}

fn new_temporary_folder() -> io::Result<tempfile::TempDir> {
    tempfile::tempdir().or_else(|_| tempfile::tempdir_in("/tmp"))
}

/// Follows a `.git` file and its `commondir` as git does. See gitrepository-layout(5).
fn git_folders(project: &Path) -> Vec<PathBuf> {
    let mut own = project.join(".git");
    if let Ok(text) = fs::read_to_string(&own)
        && let Some(target) = text.trim_end().strip_prefix("gitdir: ")
    {
        own = project.join(target);
    }
    let mut folders = vec![own.clone()];
    if let Ok(text) = fs::read_to_string(own.join("commondir")) {
        folders.push(own.join(text.trim_end()));
    }
    folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect()
}
