//! Where a worker or a task's checks run: in the project, or confined in a private tree.

use std::path::PathBuf;

use super::dependencies::hold_setup_back;
use super::project::Project;
use super::reader::RunReader;
use crate::error::{Error, Result};
use crate::ledger::{Blob, Ending};
use crate::plan::{Adapter, RelPath, Task};
use crate::runner::{GuardHandle, Job, JobResult, refused_write};
use crate::sys::{self, Confinement, TreeAccess};
use crate::workspace::{Change, Depth, Launch, NewAttempt, PutBack, Scanner, Tree, Workspace};

pub(super) enum Site<'a> {
    Project(GuardHandle<'a>),
    Tree { tree: Box<Tree<'a, GuardHandle<'a>>>, confined: bool },
}

impl<'a> Site<'a> {
    pub fn project(reader: &RunReader<'a>) -> Result<Self> {
        Ok(Self::Project(reader.project.runner.guard()?))
    }

    pub fn worker_tree(reader: &RunReader<'a>, attempt: &NewAttempt) -> Result<Self> {
        let confinement = reader.project.runner.confinement();
        require_writable_paths(attempt.task, confinement)?;
        let _no_setup = hold_setup_back(reader.project)?;
        let tree =
            reader.project.workspace.worker_tree(attempt, confinement, |access| enter(reader, attempt.task, access))?;
        Ok(Self::Tree { tree: Box::new(tree), confined: confinement != Confinement::None })
    }

    /// The project as it is now, with `put_back` and then `change` written over it.
    /// Without `overlays`, ignored folders are copied even where they could be shown live.
    pub fn checks_tree(
        reader: &RunReader<'a>,
        task: &Task,
        put_back: &[PutBack],
        change: &Change,
        overlays: bool,
    ) -> Result<Self> {
        let confinement = reader.project.runner.confinement();
        require_writable_paths(task, confinement)?;
        let _no_setup = hold_setup_back(reader.project)?;
        // The workspace takes this only as the way to lay the tree out. The guard is confined regardless.
        let layout = if overlays { confinement } else { Confinement::None };
        let tree = reader
            .project
            .workspace
            .checks_tree(task, put_back, change, layout, |access| enter(reader, task, access))?;
        Ok(Self::Tree { tree: Box::new(tree), confined: confinement != Confinement::None })
    }

    /// Runs checks that belong in the project, which is what this site must be. If they may find a tree that a
    /// host has claimed there, the result comes from a copy of the project, which has no such trees.
    /// The same goes for hidden files, which a visible check must not find.
    pub fn run_without_claimed_trees<R>(
        mut self,
        project: &Project,
        task: &Task,
        run: impl Fn(&mut Site) -> Result<R>,
    ) -> Result<R> {
        let workspace = &project.workspace;
        let prefers_project = task.isolate == Some(false) || project.runner.is_remote();
        let has_hidden_files = task.hidden.files.iter().any(|path| workspace.root().join(path).exists());
        // Landlock keeps `.git` read-only only by letting nothing be created beside it.
        let top_folder_is_closed = project.runner.confinement_in_project() == Confinement::Landlock;
        if prefers_project || !(has_hidden_files || top_folder_is_closed || workspace.checks_would_meet_claimed_tree())
        {
            let watch = workspace.watch_claimed_trees();
            let result = run(&mut self)?;
            if !watch.may_have_been_met() || project.runner.interrupted().is_some() {
                return Ok(result);
            }
        }
        drop(self);
        if project.runner.is_remote() {
            return Err(Error::unavailable(
                "The checks may have read a claimed tree, and with --via they cannot run in a copy of the project. \
                 Repeat this when no task is claimed with --private.",
            ));
        }
        let tree = workspace.stand_in_tree(task, |access| project.runner.stand_in_guard(access))?;
        run(&mut Site::Tree { tree: Box::new(tree), confined: false })
    }

    pub fn is_tree(&self) -> bool {
        matches!(self, Self::Tree { .. })
    }

    /// A job that was set up for the project, made to use this site instead.
    pub fn redirect(&self, mut job: Job) -> Result<Job> {
        if let Self::Tree { tree, .. } = self {
            let Job { program, args, cwd, env, pass_env, stdin, adapter, .. } = &mut job;
            let prompt = if *adapter == Adapter::Command { None } else { Some(stdin) };
            tree.redirect(Launch { program, args, cwd, env, pass_env, prompt })?;
        }
        Ok(job)
    }

    pub fn run(&mut self, job: Job) -> JobResult {
        match self {
            Self::Project(guard) => guard.run(job),
            Self::Tree { tree, confined } => {
                let mut result = tree.guard.run(job);
                if *confined && !result.ending.succeeded() {
                    result.ending.refused_write = find_refused_write(&result.ending);
                }
                result
            }
        }
    }

    /// Runs a hidden check. A tree gets its `resources` only now, so that no visible check has seen them.
    pub fn run_hidden(&mut self, job: Job, resources: &[RelPath]) -> Ending {
        if let Self::Tree { tree, .. } = self
            && let Err(error) = tree.reveal(resources)
        {
            let now = sys::now();
            let error = Some(error.to_string());
            return Ending { started_at: now, ended_at: now, error, proved_stopped: true, ..Ending::default() }
                .concealed();
        }
        self.run(job).ending.concealed()
    }

    /// Reads the files that the programs here see.
    pub fn scanner<'s>(&'s self, workspace: &'s Workspace) -> Scanner<'s> {
        match self {
            Self::Project(_) => workspace.scanner(),
            Self::Tree { tree, .. } => tree.scanner(),
        }
    }

    pub fn changed_resources(&self, workspace: &Workspace, task: &Task) -> Vec<String> {
        match self {
            Self::Project(_) => workspace.scanner().changed_resources(task, Depth::Cached),
            Self::Tree { tree, .. } => tree.changed_resources(task),
        }
    }

    /// Whether someone has built in one of the project's ignored folders while this tree was showing it live.
    pub fn saw_foreign_build(&self) -> bool {
        match self {
            Self::Project(_) => false,
            Self::Tree { tree, .. } => tree.is_disturbed(),
        }
    }
}

fn enter<'a>(reader: &RunReader<'a>, task: &Task, access: &TreeAccess) -> Result<GuardHandle<'a>> {
    let writable = writable_paths(task);
    reader.project.runner.tree_guard(&TreeAccess { writable, ..access.clone() }, &reader.lease_folder())
}

fn writable_paths(task: &Task) -> Vec<PathBuf> {
    let home = sys::home_dir();
    task.writable_outside.iter().filter_map(|path| path.resolve(home.as_deref())).collect()
}

/// Only a path that exists can be opened to a confined program, and nexus cannot know what a missing file should hold.
fn require_writable_paths(task: &Task, confinement: Confinement) -> Result<()> {
    if confinement == Confinement::None {
        return Ok(());
    }
    for path in writable_paths(task) {
        if !path.exists() && !sys::is_spelt_as_folder(&path) {
            // `run` shows no hints, so the remedy is part of the message.
            return Err(Error::input(format!(
                "Task {} lists {} as writable, but that does not exist. Create it, or end it with / to have a folder made.",
                task.id,
                path.display()
            )));
        }
    }
    Ok(())
}

/// What a failed program says that it could not write.
fn find_refused_write(ending: &Ending) -> Option<String> {
    for stream in ending.streams().into_iter().rev() {
        // Output is inline until it is stored.
        if let Blob::Text(text) = stream
            && let Some(refused) = refused_write(text)
        {
            return Some(refused.path.map_or("a path".to_owned(), |path| path.display().to_string()));
        }
    }
    None
}
