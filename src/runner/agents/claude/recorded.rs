//! A project's restrictions as they were before the work, since a worker may edit the files that hold them.

use std::fs;
use std::path::{Path, PathBuf};

use super::anchor::Folder;
use super::provider;
use super::restrictions::Restrictions;
use crate::error::{Doing, Result};
use crate::plan::json::compact;
use crate::plan::{Digest, Execution};
use crate::runner::agents::RunFolders;
use crate::sys::{self, Disk, RealDisk};

/// A folder whose settings bind the agent.
struct Level {
    /// How many folders it lies above the agent's working folder.
    steps_up: usize,
    real_path: PathBuf,

    /// The file that records its restrictions.
    record: PathBuf,
}

/// Records the restrictions for this worker, unless the run has them already.
pub fn record(execution: &Execution, folders: &RunFolders) -> Result<()> {
    for level in levels(execution, folders) {
        provider::require_given(execution, &level.real_path)?;
        if !level.record.exists() {
            level.recorded()?;
        }
    }
    Ok(())
}

/// What was recorded, and any deny or ask rule that has been added since, for an agent that works in `agent_cwd`.
pub fn restrictions(
    execution: &Execution,
    folders: &RunFolders,
    agent_cwd: &Path,
    trees: &[PathBuf],
) -> Result<Restrictions> {
    let mut all = Restrictions::default();
    // Claude Code passes over a file of the user's that it cannot read.
    let mut users = Restrictions::of_user(Some(execution)).unwrap_or_default();
    for level in levels(execution, folders).iter().rev() {
        provider::require_given(execution, &level.real_path)?;
        let mut restrictions = level.recorded()?;
        // A worker that breaks the file must not stop the run, and the recorded rules still hold.
        if let Ok(present) = Restrictions::read(&level.real_path) {
            restrictions.tighten(&present);
        }
        let in_tree = agent_cwd.ancestors().nth(level.steps_up).unwrap_or(&level.real_path);
        let mut in_any_tree = Vec::new();
        for directory in trees {
            let cwd = execution.cwd_in(directory);
            in_any_tree.extend(cwd.ancestors().nth(level.steps_up).map(Path::to_owned));
        }
        let folder = Folder { in_project: &level.real_path, in_tree, in_any_tree };
        let mut from_outside = users.reaching_into(&level.real_path);
        from_outside.add(restrictions.reaching_into(&level.real_path));
        for mut restrictions in [restrictions, from_outside] {
            restrictions.anchor(&folder, agent_cwd);
            all.add(restrictions);
        }
    }
    Ok(all)
}

/// From the agent's working folder up to the top of the repository, or without one to the project.
fn levels(execution: &Execution, folders: &RunFolders) -> Vec<Level> {
    let project = folders.project;
    let top = sys::work_tree_around(project).unwrap_or(project);
    let cwd = execution.cwd_in(project);
    let mut levels = Vec::new();
    for (steps_up, folder) in cwd.ancestors().enumerate() {
        let Ok(relative) = folder.strip_prefix(top) else { break };
        let name = Digest::of(sys::portable(relative).as_bytes());
        let record = folders.leases.join("claude-settings").join(format!("{name}.json"));
        levels.push(Level { steps_up, real_path: folder.to_owned(), record });
    }
    levels
}

impl Level {
    /// Makes the record if there is none, as for a task that an amendment has added.
    fn recorded(&self) -> Result<Restrictions> {
        if let Some(bytes) = sys::if_present(fs::read(&self.record)).doing("read", &self.record)? {
            return serde_json::from_slice(&bytes).doing("read", &self.record);
        }
        let restrictions = Restrictions::read(&self.real_path)?;
        if let Some(folder) = self.record.parent() {
            fs::create_dir_all(folder).doing("create", folder)?;
        }
        let disk: &dyn Disk = &RealDisk;
        disk.replace(&self.record, compact(&restrictions).as_bytes())?;
        Ok(restrictions)
    }
}
