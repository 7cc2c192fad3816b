//! What every action works with: a project, and one of its runs.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use uuid::Uuid;

use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::{Liveness, Owner, Run, named};
use crate::plan::{Plan, RunId, TaskId, closest};
use crate::runner::{Lease, Runner};
use crate::state::Store;
use crate::sys::{self, Disk, RealDisk};
use crate::workspace::Workspace;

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
    pub(super) activity: Activity,
    /// Project files read as `--plan` or `--input`, for the next commit to note.
    pub(super) given: Mutex<BTreeSet<String>>,
    notes: Box<dyn Fn(&str) + Send + Sync>,
    noted: Mutex<HashSet<String>>,
    /// What a suggested command needs in order to find this project.
    locator: String,
}

impl Project {
    /// The project in `directory`, or else the one that the current folder is in.
    pub fn find(directory: Option<&Path>, setup: Setup) -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        Self::open(directory.unwrap_or(Workspace::find(&here)), setup)
    }

    pub fn open(root: &Path, setup: Setup) -> Result<Self> {
        let workspace = Workspace::open(root, setup.nexus.clone(), setup.disk.clone())?;
        let here = std::env::current_dir().unwrap_or_default();
        let locator = match workspace.root() {
            root if root == here || root == Workspace::find(&here) => String::new(),
            root => format!(" -d {}", shlex::try_quote(&root.to_string_lossy()).unwrap_or_default()),
        };
        let store = Store::new(workspace.root(), setup.disk);
        store.refuse_links()?;
        Ok(Self {
            store,
            workspace,
            runner: Runner::new(setup.nexus, setup.launcher),
            activity: Activity::default(),
            given: Mutex::default(),
            notes: setup.notes,
            noted: Mutex::default(),
            locator,
        })
    }

    pub fn run(&self, id: RunId) -> OpenRun<'_> {
        OpenRun { project: self, id }
    }

    /// Says something once.
    pub fn note(&self, note: impl Display) {
        let note = note.to_string();
        if self.noted.lock().unwrap().insert(note.clone()) {
            (self.notes)(&note);
        }
    }

    /// A nexus command line that works from the caller's folder.
    pub fn command(&self, arguments: impl Display) -> String {
        format!("nexus {arguments}{}", self.locator)
    }

    pub(super) fn owner(&self) -> Owner {
        // This machine's reboot says nothing of processes on another.
        let boot = sys::boot_id().filter(|_| !self.runner.is_remote());
        Owner { hostname: sys::hostname(), pid: std::process::id(), boot, original: false }
    }
}

/// Counts this process's edits to the project, so that a check can tell whether it had the tree to itself.
#[derive(Default)]
pub(super) struct Activity {
    begun: AtomicU64,
    ended: AtomicU64,
}

impl Activity {
    pub fn during<T>(&self, edit: impl FnOnce() -> T) -> T {
        self.begun.fetch_add(1, Ordering::SeqCst);
        let result = edit();
        self.ended.fetch_add(1, Ordering::SeqCst);
        result
    }

    /// `None` during an edit. Two equal marks had none between them.
    pub fn mark(&self) -> Option<u64> {
        let ended = self.ended.load(Ordering::SeqCst);
        (self.begun.load(Ordering::SeqCst) == ended).then_some(ended)
    }
}

pub struct OpenRun<'a> {
    pub project: &'a Project,
    pub id: RunId,
}

impl OpenRun<'_> {
    pub fn load(&self) -> Result<Arc<Run>> {
        self.project.store.load(&self.id)
    }

    /// The run, and the task's position in it.
    pub fn load_task(&self, task: &TaskId) -> Result<(Arc<Run>, usize)> {
        let run = self.load()?;
        position(&run.plan, task).map(|index| (run, index))
    }

    pub fn lease(&self, task: &TaskId, operation: Uuid) -> Lease {
        Lease::new(self.project.store.folder(), &self.id, task, operation)
    }

    pub fn lease_folder(&self) -> PathBuf {
        Lease::folder_of(self.project.store.folder(), &self.id)
    }

    pub fn liveness(&self, run: &Run, task: usize) -> Liveness {
        match run.attempt(task).and_then(|attempt| attempt.unfinished()) {
            Some((owner, operation)) => self.lease(&run.task(task).id, operation).liveness(owner),
            None => Liveness::Stopped,
        }
    }

    /// `nexus VERB RUN TASK FLAGS`.
    pub fn command(&self, verb: &str, task: &TaskId, flags: impl Display) -> String {
        self.project.command(format!("{verb} {} {task} {flags}", self.id).trim_end())
    }
}

pub(super) fn position(plan: &Plan, task: &TaskId) -> Result<usize> {
    plan.graph().index_of(task).ok_or_else(|| {
        let ids: Vec<_> = plan.tasks.iter().map(|task| task.id.as_str()).collect();
        let hint = match closest(task.as_str(), ids.iter().copied()) {
            Some(meant) => format!("Did you mean {meant}?"),
            None => format!("Its tasks are {}.", named(&ids)),
        };
        Error::from(ErrorKind::NotFound(format!("Run {} has no task named {task}.", plan.id))).hint(hint)
    })
}
