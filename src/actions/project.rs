//! The project that a command works in: its files, its stored runs and its processes.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::lineage::Lineages;
use super::recent_passes::RecentPasses;
use crate::command::Locator;
use crate::error::{Doing, Error, Result};
use crate::ledger::Owner;
use crate::plan::{RunId, STATE_FOLDER};
use crate::runner::Runner;
use crate::state::{LockFile, Store};
use crate::sys::{self, Disk, RealDisk};
use crate::workspace::{TreeMarker, Workspace};

/// What a front end chooses.
pub struct Setup {
    /// This program, which runs guards and built-in checks.
    pub nexus: PathBuf,
    /// The `--via` command.
    pub launcher: Vec<String>,
    pub disk: Arc<dyn Disk>,
    /// Receives remarks that are not part of any result.
    pub notes: Box<dyn Fn(&str) + Send + Sync>,
}

impl Setup {
    pub fn new(notes: impl Fn(&str) + Send + Sync + 'static) -> Result<Self> {
        let nexus = std::env::current_exe().doing("find", "the nexus executable")?;
        Ok(Self { nexus, launcher: Vec::new(), disk: Arc::new(RealDisk), notes: Box::new(notes) })
    }
}

pub struct Project {
    pub workspace: Workspace,
    pub store: Store,
    pub runner: Runner,
    pub locator: Locator,
    /// The private tree that the command was given in.
    pub(super) tree: Option<TreeMarker>,
    /// The caller is an assistant, wherever it stands.
    pub(super) serves_assistant: bool,
    /// Project files that were read as `--plan` or `--input`, for the next commit to note.
    pub(super) given: Mutex<BTreeSet<String>>,
    pub(super) recent_passes: RecentPasses,
    pub(super) lineages: Lineages,
    notes: Box<dyn Fn(&str) + Send + Sync>,
    noted: Mutex<HashSet<String>>,
}

/// The project's runs and locks, as `inspect` lists them.
pub struct Inventory {
    pub project: PathBuf,
    pub runs: Vec<RunId>,
    pub lock: Option<LockFile>,
    pub recovery_lock: Option<LockFile>,
}

impl Project {
    /// The project in `directory`, or else the one that the current folder is in.
    pub fn find(directory: Option<&Path>, setup: Setup) -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        if let Some(directory) = directory {
            let tree = dunce::canonicalize(directory).ok().and_then(|directory| TreeMarker::around(&directory));
            return Self::open_from(directory, tree, setup);
        }
        Self::open_from(Workspace::find(&here), TreeMarker::around(&here), setup)
    }

    /// A private tree has no ledger of its own, so from inside one this opens the real project.
    fn open_from(root: &Path, tree: Option<TreeMarker>, setup: Setup) -> Result<Self> {
        match tree {
            Some(tree) if !root.join(STATE_FOLDER).is_dir() || !root.starts_with(&tree.directory) => {
                let project = Self::open(&tree.project, setup)?;
                Ok(Self { tree: Some(tree), ..project })
            }
            _ => Self::open(root, setup),
        }
    }

    pub fn open(root: &Path, setup: Setup) -> Result<Self> {
        let workspace = Workspace::open(root, setup.nexus.clone(), setup.disk.clone())?;
        let store = Store::new(workspace.root(), setup.disk);
        store.refuse_links()?;

        let here = std::env::current_dir().unwrap_or_default();
        let is_found_from_here = workspace.root() == here || workspace.root() == Workspace::find(&here);
        let locator = if is_found_from_here { Locator::default() } else { Locator::naming(workspace.root()) };
        Ok(Self {
            workspace,
            store,
            runner: Runner::new(setup.nexus, setup.launcher),
            locator,
            tree: None,
            serves_assistant: false,
            given: Mutex::default(),
            recent_passes: RecentPasses::default(),
            lineages: Lineages::default(),
            notes: setup.notes,
            noted: Mutex::default(),
        })
    }

    /// For a front end that only assistants use, and that runs outside their sandbox. A person has granted `writable`.
    pub fn for_assistant(mut self, writable: &[PathBuf]) -> Self {
        self.runner.confine_every_job(self.workspace.root(), writable);
        self.serves_assistant = true;
        self
    }

    pub fn inventory(&self) -> Result<Inventory> {
        Ok(Inventory {
            project: self.workspace.root().to_owned(),
            runs: self.store.run_ids()?,
            lock: self.store.writer_lock(),
            recovery_lock: self.store.recovery_lock(),
        })
    }

    /// In a linked git worktree, a sentence that points to the runs of the main checkout, if it has any.
    pub fn runs_elsewhere(&self) -> Option<String> {
        let checkout = self.workspace.main_checkout_with_runs()?;
        let status = Locator::naming(&checkout).command_line("status");
        Some(format!("This is a linked git worktree, and the main checkout has runs of its own: {status}"))
    }

    /// The id of the work in whose tree the command was given.
    pub(super) fn current_work(&self) -> Option<uuid::Uuid> {
        let (_, _, id) = self.tree.as_ref()?.attempt.as_ref()?;
        Some(*id)
    }

    /// A folder for what the project's live processes tell each other. A name that begins with a dot is no run's.
    pub(super) fn live_folder(&self, name: &str) -> Result<PathBuf> {
        let live = self.store.folder().join("live");
        let folder = live.join(name);
        // The state folder itself is never made here: a command that needs no run leaves nothing behind.
        for folder in [&live, &folder] {
            if !folder.symlink_metadata().is_ok_and(|found| found.is_dir())
                && let Err(error) = std::fs::create_dir(folder)
                && !folder.symlink_metadata().is_ok_and(|found| found.is_dir())
            {
                return Err(error).doing("create", folder);
            }
        }
        Ok(folder)
    }

    /// Waits for something that another process will bring about. It fails if nexus is interrupted first.
    pub(super) fn wait_until(&self, mut happened: impl FnMut() -> bool) -> Result<()> {
        const LONGEST_PAUSE: Duration = Duration::from_millis(50);
        let began = Instant::now();
        while !happened() {
            if self.runner.interrupted().is_some() {
                return Err(Error::unavailable("nexus was interrupted while it waited for other work."));
            }
            // Looking less often as time goes by adds at most a twentieth to the wait.
            std::thread::sleep((began.elapsed() / 20).clamp(Duration::from_millis(1), LONGEST_PAUSE));
        }
        Ok(())
    }

    /// Says something to the user, once.
    pub fn note(&self, note: impl Display) {
        let note = note.to_string();
        if self.noted.lock().unwrap().insert(note.clone()) {
            (self.notes)(&note);
        }
    }

    /// A command line that works from the caller's folder, to mention in a sentence.
    pub fn command(&self, arguments: impl Display) -> String {
        self.locator.command_line(arguments)
    }

    /// This process, as the one that runs a worker or checks.
    pub(super) fn owner(&self) -> Owner {
        // This machine's reboot says nothing of processes on another.
        let boot = if self.runner.is_remote() { None } else { sys::boot_id() };
        Owner { hostname: sys::hostname(), pid: std::process::id(), boot, original: false }
    }
}
