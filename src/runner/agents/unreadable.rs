//! The files that agents' settings keep from their models. A prompt must not quote them either.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::claude::{pattern_for, unreadable_pattern};
use super::{RunFolders, agent_of};
use crate::error::{Error, Result};
use crate::plan::Execution;

pub struct Unreadable {
    patterns: Gitignore,
    /// As the patterns spell it.
    project: PathBuf,
}

impl Unreadable {
    /// What any of these may not read. Exceptions to a rule are ignored, which can only withhold more.
    pub fn to<'a>(executions: impl Iterator<Item = &'a Execution>, folders: RunFolders) -> Result<Self> {
        let mut patterns = GitignoreBuilder::new(".");
        for execution in executions {
            let Some(agent) = agent_of(execution.adapter) else { continue };
            let cwd = execution.cwd_in(folders.project);
            for rule in agent.denial_rules(execution, folders)? {
                let Some(pattern) = unreadable_pattern(&rule, &cwd) else { continue };
                patterns.add_line(None, &pattern).map_err(|error| Error::input(format!("In {rule}: {error}.")))?;
            }
        }
        let project = PathBuf::from(pattern_for(folders.project).trim_start_matches('/'));
        Ok(Self { patterns: patterns.build().map_err(Error::input)?, project })
    }

    /// `file` is from the project.
    pub fn covers(&self, file: &str) -> bool {
        self.patterns.matched_path_or_any_parents(self.project.join(Path::new(file)), false).is_ignore()
    }
}
