//! Which paths one job may write, whatever mechanism enforces it.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::Sandbox;
use super::places::{self, Place};
use crate::error::in_words;
use crate::runner::Job;
use crate::runner::agents::{self, Agent};
use crate::sys::{self, Confinement};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    Allow,
    Deny,
    /// Denied only by a mechanism that can do so without closing the folder around it.
    DenyIfPossible,
}

/// A rule covers a path and all below it, and the deepest rule wins. What no rule covers is denied.
/// Paths have no symbolic links in them.
#[derive(Default)]
pub(super) struct WriteRules {
    rules: BTreeMap<PathBuf, Rule>,
    /// Nothing inside these is opened by a variable or by `writable`.
    closed: Vec<PathBuf>,
}

impl WriteRules {
    pub fn for_job(sandbox: &Sandbox, job: &Job) -> io::Result<Self> {
        let with_our_variables;
        let job = if sandbox.distrusts_jobs {
            // A variable such as `TMPDIR` opens the folder that it names.
            let ours = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
            with_our_variables = Job { env: Default::default(), pass_env: ours.collect(), ..job.clone() };
            &with_our_variables
        } else {
            job
        };
        let homes = places::home_folders(None);
        let mut rules = Self::default();
        for home in &homes {
            rules.rules.insert(home.clone(), Rule::Deny);
        }
        rules.add_tree_and_project(sandbox, &homes)?;

        let system = places::TEMPORARY_FOLDERS.iter().chain(places::DEVICES).map(PathBuf::from);
        for path in system.chain([places::temporary_folder(job)]) {
            rules.allow_by_default(&path);
        }
        let agent_state = agents::agent_of(job.adapter).map(Agent::state).unwrap_or_default();
        for (index, home) in places::home_folders(job.variable("HOME")).iter().enumerate() {
            for place in places::TOOL_CACHES.iter().chain(agent_state) {
                rules.add_place(place, job, home, index == 0);
            }
            if index == 0 && sandbox.confinement == Confinement::Namespaces {
                for place in agent_state {
                    place.create_missing_settings(job, home, |path| rules.rules.contains_key(path));
                }
            }
        }
        for path in &sandbox.access.writable {
            rules.add_writable(path).map_err(|error| {
                io::Error::other(format!("cannot make {} writable: {}", path.display(), in_words(&error)))
            })?;
        }
        Ok(rules)
    }

    fn add_tree_and_project(&mut self, sandbox: &Sandbox, homes: &[PathBuf]) -> io::Result<()> {
        let access = &sandbox.access;
        let project = access.project.canonicalize()?;
        // With `bind`, the project's own `.git` is covered by the tree's.
        let git_folders = sandbox.git_folders.iter().filter(|folder| !folder.starts_with(&project));
        let aliases = access.aliases.iter().map(|(_, shown_at)| shown_at);
        for path in git_folders.chain(&access.hidden).chain(&access.visible).chain(aliases) {
            if let Ok(path) = path.canonicalize() {
                self.rules.insert(path.clone(), Rule::Deny);
                self.closed.push(path);
            }
        }
        self.rules.insert(project.clone(), if access.bind { Rule::Allow } else { Rule::Deny });
        // A home folder that is itself under version control still needs its caches.
        if !homes.iter().any(|home| home.starts_with(&project)) {
            self.closed.push(project);
        }
        self.allow(access.tree.canonicalize()?);
        if let Some(Ok(folder)) = access.build_folder.as_deref().map(Path::canonicalize) {
            self.allow(folder);
        }
        Ok(())
    }

    /// A confined program cannot create its own cache in the home folder, so that is done for it if `create` is set.
    fn add_place(&mut self, place: &Place, job: &Job, home: &Path, create: bool) {
        for folder in place.folders(job, home) {
            let is_missing = |name: &&&str| name.ends_with('/') && !folder.join(name).exists();
            let missing: Vec<_> = place.writable.iter().filter(is_missing).collect();
            if create && !missing.is_empty() && !self.is_closed(&folder) && place.is_installed(job) {
                for name in missing {
                    let _ = fs::create_dir_all(inside(&folder, name));
                }
            }
            for name in place.writable {
                self.allow_by_default(&inside(&folder, name));
            }
            self.deny_settings(place, &folder);
        }
    }

    /// A setting that is missing is denied too, and a link as well as the file that it leads to.
    fn deny_settings(&mut self, place: &Place, folder: &Path) {
        let Ok(folder) = folder.canonicalize() else { return };
        let must_stay_open = place.renewed_login.is_some_and(|login| folder.join(login).exists());
        let rule = if must_stay_open { Rule::DenyIfPossible } else { Rule::Deny };
        for setting in place.settings.iter().map(|name| folder.join(name)) {
            let in_real_folder =
                setting.parent().and_then(|parent| parent.canonicalize().ok()).zip(setting.file_name());
            let own_path = in_real_folder.map(|(parent, name)| parent.join(name));
            for path in own_path.into_iter().chain(setting.canonicalize()) {
                if self.allows(&path) {
                    self.rules.insert(path, rule);
                }
            }
        }
    }

    fn add_writable(&mut self, path: &Path) -> io::Result<()> {
        if self.is_closed(path) {
            return Ok(());
        }
        if sys::is_spelt_as_folder(path) {
            fs::create_dir_all(path)?;
        }
        let path = path.canonicalize()?;
        if !self.is_closed(&path) {
            self.allow(path);
        }
        Ok(())
    }

    /// Never overrules a denial of the very same path, as when `TMPDIR` is the home folder.
    fn allow_by_default(&mut self, path: &Path) {
        if self.allows(path) || path.ancestors().any(|step| self.is_replaceable_link(step)) {
            return;
        }
        if let Ok(path) = path.canonicalize()
            && !self.is_closed(&path)
        {
            self.rules.entry(path).or_insert(Rule::Allow);
        }
    }

    /// Inside a writable folder, an earlier job could have left a link that leads anywhere.
    fn is_replaceable_link(&self, path: &Path) -> bool {
        let Some(folder) = path.parent() else { return false };
        path.is_symlink() && folder.canonicalize().is_ok_and(|folder| self.allows(&folder))
    }

    pub fn allow(&mut self, path: PathBuf) {
        self.rules.insert(path, Rule::Allow);
    }

    fn is_closed(&self, path: &Path) -> bool {
        self.closed.iter().any(|closed| path.starts_with(closed))
    }

    pub fn allows(&self, path: &Path) -> bool {
        path.ancestors().find_map(|above| self.rules.get(above)) == Some(&Rule::Allow)
    }

    /// Whether the folder, or anything inside it, must stay unwritable.
    pub fn denies_below(&self, folder: &Path) -> bool {
        self.iter().any(|(path, rule)| rule == Rule::Deny && path.starts_with(folder))
    }

    /// Every rule, each after those of the folders above it.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Rule)> {
        self.rules.iter().map(|(path, rule)| (path.as_path(), *rule))
    }
}

/// Joins without a trailing `/` or `.`, after which the kernel would follow a link instead of showing it.
fn inside(folder: &Path, name: &str) -> PathBuf {
    folder.join(name).components().collect()
}
