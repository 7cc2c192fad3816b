//! The files that agents' settings keep from their models. A prompt must not quote them either.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex_lite::Regex;

use super::claude::{pattern_for, unreadable_pattern};
use super::{RunFolders, agent_of};
use crate::error::{Error, Result};
use crate::plan::Execution;

/// Something that an agent's settings deny it, in one of the forms that agents use.
pub(in crate::runner) enum Denial {
    /// In Claude Code's form, such as `Read(./.env)`. A rule about another tool hides nothing.
    Rule(String),
    /// A line of a file like `.gitignore` in the agent's working folder.
    IgnoreLine(String),
    /// A path in which `*` stands for any text, slashes included.
    Wildcard(String),
}

pub struct Unreadable {
    patterns: Gitignore,
    wildcards: Vec<Regex>,
    project: PathBuf,
    /// The project, as `patterns` spell it.
    pattern_root: PathBuf,
}

impl Unreadable {
    /// What any of these may not read. Exceptions to a rule are ignored, which can only withhold more.
    pub fn to<'a>(executions: impl Iterator<Item = &'a Execution>, folders: &RunFolders) -> Result<Self> {
        let mut patterns = GitignoreBuilder::new(".");
        let mut wildcards = Vec::new();
        for execution in executions {
            let Some(agent) = agent_of(execution.adapter) else { continue };
            let cwd = execution.cwd_in(folders.project);
            for denial in agent.denials(execution, folders)? {
                match denial {
                    Denial::Rule(rule) => {
                        let Some(pattern) = unreadable_pattern(&rule, &cwd) else { continue };
                        patterns
                            .add_line(None, &pattern)
                            .map_err(|error| Error::input(format!("In {rule}: {error}.")))?;
                    }
                    Denial::IgnoreLine(line) => {
                        // As for git, a line that is no pattern matches nothing.
                        if let Some(pattern) = unreadable_pattern(&rule_for(&line), &cwd) {
                            let _ = patterns.add_line(None, &pattern);
                        }
                    }
                    Denial::Wildcard(wildcard) => wildcards.push(regex_for(&wildcard)?),
                }
            }
        }
        Ok(Self {
            patterns: patterns.build().map_err(Error::input)?,
            wildcards,
            project: folders.project.to_owned(),
            pattern_root: PathBuf::from(pattern_for(folders.project).trim_start_matches('/')),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.wildcards.is_empty()
    }

    /// `file` is from the project.
    pub fn covers(&self, file: &str) -> bool {
        if self.patterns.matched_path_or_any_parents(self.pattern_root.join(Path::new(file)), false).is_ignore() {
            return true;
        }
        let whole = format!("{}/{file}", self.project.display()).replace('\\', "/");
        self.wildcards.iter().any(|wildcard| wildcard.is_match(&whole))
    }
}

/// In a rule, `~` would stand for the home folder.
fn rule_for(ignore_line: &str) -> String {
    let escape = if ignore_line.starts_with('~') { "\\" } else { "" };
    format!("Read({escape}{ignore_line})")
}

/// It matches the end of a whole path, since the wildcard may be meant from any folder.
fn regex_for(wildcard: &str) -> Result<Regex> {
    let path = ["./", "~/", "$HOME/", "/"].iter().find_map(|start| wildcard.strip_prefix(start)).unwrap_or(wildcard);
    let pattern = regex_lite::escape(path).replace(r"\*", ".*").replace(r"\?", ".");
    Regex::new(&format!("(?s)/{pattern}$")).map_err(|error| Error::input(format!("In {wildcard}: {error}.")))
}
