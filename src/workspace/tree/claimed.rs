//! The trees that hosts claim. They lie inside the project, because assistants may write there by default.
//!
//! Programs that crawl the project can therefore find them. No place inside it would avoid that: jest judges
//! a file by its real absolute path, so where it passes over a tree, it also finds no tests from within the tree.

use std::fs::{self, File, FileTimes};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use tempfile::TempDir;

use super::prepare::{Contents, TreeBuilder};
use super::{NewAttempt, Slot};
use crate::error::{Doing, Error, Result};
use crate::plan::STATE_FOLDER;
use crate::sys::{self, Confinement, cache};
use crate::workspace::Workspace;
use crate::workspace::source::names_in;

/// Where they are kept, from the project.
const CLAIMED_TREES: &str = ".bmad-plus/nexus/trees";
/// It names the latest claim, and so tells of a tree that has come and gone.
const LAST_CLAIM: &str = "cache/last-claim";
/// No task's id begins like this.
const TRIPWIRE_PREFIX: &str = "_tripwire";
/// ESLint 10 takes the configuration that is nearest to a folder, and so stops here on its way in from the project.
const ESLINT_BARRIER: &str = "export default [{ ignores: [\"**\"] }];\n";

impl Workspace {
    /// Prepares a worker's tree that outlives this process, and returns where it has the project.
    /// Finishing or discarding the work deletes it.
    pub fn claimed_tree(&self, new: &NewAttempt) -> Result<PathBuf> {
        let folder = self.claimed_trees().join(format!("{}-{:.8}", new.task.id, new.id.to_string()));
        if folder.exists() {
            return Err(Error::unavailable(format!("{} exists already.", folder.display())));
        }
        let slot = Slot::new(folder.clone(), self.tree_name(), false);
        let prepare = || {
            let lock = slot.lock()?.ok_or_else(|| Error::unavailable(format!("{} is in use.", folder.display())))?;
            // This comes after the slot's folder and before its files, so that a watch sees one or the other in time.
            cache::write(&self.last_claim_file(), new.id.as_bytes().to_vec());
            let barrier = folder.join("eslint.config.mjs");
            fs::write(&barrier, ESLINT_BARRIER).doing("write", &barrier)?;
            let builder = TreeBuilder { workspace: self, slot, task: new.task, contents: Contents::Worker(new) };
            Ok(builder.enter(lock, Confinement::None, |_| Ok(()))?.directory())
        };
        let directory = prepare();
        if directory.is_err() {
            sys::remove_tree(&folder).doing("remove", &folder)?;
        }
        directory
    }

    /// Where each claimed tree has the project, as a pattern from the project in which `*` is any one name.
    pub fn claimed_directories(&self) -> String {
        let any = Slot::new(Path::new(CLAIMED_TREES).join("*"), "*".into(), false);
        sys::portable(&any.top().join(self.prefix()))
    }

    /// Whether checks that run in the project now can be expected to find a claimed tree.
    pub fn checks_would_meet_claimed_tree(&self) -> bool {
        // JavaScript's tools do not read `.gitignore`. jest may also get its files from watchman, which no watch sees.
        self.has_claimed_trees() && self.root.join("package.json").exists()
    }

    /// Begins to watch whether any program finds a claimed tree.
    pub fn watch_claimed_trees(&self) -> ClaimedTreesWatch<'_> {
        let last_claim = cache::read(&self.last_claim_file());
        let had_trees = self.has_claimed_trees();
        let tripwire = if had_trees { Tripwire::lay(&self.claimed_trees()) } else { None };
        ClaimedTreesWatch { workspace: self, last_claim, had_trees, tripwire }
    }

    pub(super) fn claimed_trees(&self) -> PathBuf {
        self.root.join(CLAIMED_TREES)
    }

    fn has_claimed_trees(&self) -> bool {
        names_in(&self.claimed_trees()).unwrap_or_default().iter().any(|name| !name.starts_with(TRIPWIRE_PREFIX))
    }

    fn last_claim_file(&self) -> PathBuf {
        self.root.join(STATE_FOLDER).join(LAST_CLAIM)
    }
}

pub struct ClaimedTreesWatch<'a> {
    workspace: &'a Workspace,
    last_claim: Vec<u8>,
    had_trees: bool,
    tripwire: Option<Tripwire>,
}

impl ClaimedTreesWatch<'_> {
    /// Whether a program may have found a claimed tree since the watch began.
    pub fn may_have_been_met(self) -> bool {
        match self.tripwire {
            Some(tripwire) => tripwire.may_have_been_listed(),
            None => self.had_trees || cache::read(&self.workspace.last_claim_file()) != self.last_claim,
        }
    }
}

/// An empty folder beside the trees. A program that crawls into them lists this too, which sets its access time.
struct Tripwire(TempDir);

impl Tripwire {
    fn lay(trees: &Path) -> Option<Self> {
        let folder = tempfile::Builder::new().prefix(TRIPWIRE_PREFIX).tempdir_in(trees).ok()?;
        File::open(folder.path()).ok()?.set_times(FileTimes::new().set_accessed(UNIX_EPOCH)).ok()?;
        Some(Self(folder))
    }

    fn may_have_been_listed(&self) -> bool {
        if !self.is_untouched() {
            return true;
        }
        // If our own listing leaves no trace, the file system keeps no access times, and nothing is known.
        let _ = names_in(self.0.path());
        self.is_untouched()
    }

    fn is_untouched(&self) -> bool {
        fs::metadata(self.0.path()).and_then(|found| found.accessed()).is_ok_and(|time| time == UNIX_EPOCH)
    }
}
