//! Pinning: filling in the parts of a plan that depend on the project's files, so that a later change to them shows.

use std::collections::HashSet;

use super::Reader;
use crate::ecosystem::is_lock_file;
use crate::plan::layout::{self, with_templates};
use crate::plan::problems::Location;
use crate::plan::{Checkpoint, CheckpointName, Digest, Invocation, Plan, Problems, RelPath, Task, UatMode};
use crate::plan::{Setup, Trigger};

/// What pinning needs to know about the project. An `Err` is a message for the plan's author.
pub trait Files {
    /// Fails if the path passes through a symbolic link.
    fn plain(&self, path: &RelPath) -> Result<(), String>;

    /// Whether git ignores a file or folder of this name.
    fn is_ignored(&self, _path: &RelPath) -> bool {
        false
    }

    /// The digest of a protected file.
    fn resource(&self, path: &RelPath) -> Result<Digest, String>;

    /// Fails if a worker could read this file from git.
    fn unknown_to_git(&self, _path: &RelPath) -> Result<(), String> {
        Ok(())
    }

    /// The digest of the program that an invocation would start.
    fn executable(&self, invocation: Invocation) -> Result<Digest, String>;

    /// The regular file that `argument` names from `cwd`, which the task must therefore declare.
    /// The path is from the project, unless the file lies outside it.
    fn named_file(&self, cwd: &RelPath, argument: &str) -> Option<String>;

    /// Fails if these files are too large to send to a worker.
    fn sendable(&self, packet: &[&RelPath]) -> Result<(), String>;

    /// The checkpoint of this name, as the project configures it.
    fn checkpoint(&self, name: &CheckpointName) -> Result<Checkpoint, String>;

    fn uat_mode(&self) -> Result<UatMode, String> {
        Ok(UatMode::default())
    }

    /// This is false when only checks will run, so that a machine without the workers can run them.
    fn pins_workers(&self) -> bool;
}

impl Plan {
    /// The plan [as written](Self::as_written), pinned to the files as they are now.
    pub fn repinned(&self, files: &dyn Files) -> Result<Self, Problems> {
        let mut reader = Reader::new(files);
        let mut plan = self.as_written();
        reader.pin_plan(&mut plan.tasks, plan.setup.as_mut());
        plan.uat = reader.uat_mode(&plan.tasks);
        reader.problems.into_result()?;
        Ok(plan)
    }
}

impl Reader<'_> {
    /// Pins the tasks, their templates and the setup, and checks how they fit together.
    pub(super) fn pin_plan(&mut self, tasks: &mut [Task], mut setup: Option<&mut Setup>) {
        if let Some(setup) = &mut setup {
            self.pin_setup(setup);
        }
        let setup = setup.as_deref();
        for task in tasks.iter_mut() {
            let id = task.id.clone();
            let at = Location::Task(id.as_str());
            self.pin_task(at, task, setup);
            if let Some(generation) = &mut task.generates {
                self.pin_task(at.key("generates"), &mut generation.template, setup);
            }
        }
        layout::check(tasks, &mut self.problems);
        self.require_hidden_files(tasks);
    }

    fn require_hidden_files(&mut self, tasks: &[Task]) {
        if !self.files.pins_workers() {
            return;
        }
        let mut examined = HashSet::new();
        for task in with_templates(tasks) {
            for path in task.hidden_checks().flat_map(|check| &check.resources) {
                if examined.insert(path) {
                    self.problems
                        .check(Location::Task(task.id.as_str()).key("checks"), self.files.unknown_to_git(path));
                }
            }
        }
    }

    /// The mode to pin with the plan, which has one only if a person is to try some task's work.
    pub(super) fn uat_mode(&mut self, tasks: &[Task]) -> Option<UatMode> {
        if !with_templates(tasks).any(Task::needs_human_trial) {
            return None;
        }
        self.problems.check(Location::Plan, self.files.uat_mode())
    }

    pub(super) fn require_no_links(&mut self, at: Location, task: &Task) {
        for (field, paths) in [("scope", &task.scope), ("shared", &task.shared), ("artifacts", &task.artifacts)] {
            for path in paths {
                self.problems.check(at.key(field), self.files.plain(path));
            }
        }
    }

    fn pin_setup(&mut self, setup: &mut Setup) {
        // Checks alone never run it, so their machine need not have it.
        if !self.files.pins_workers() {
            return;
        }
        let resources = setup.program.resources.iter().map(RelPath::as_str);
        let declared: HashSet<&str> = resources.chain(setup.when.iter().map(Trigger::as_str)).collect();
        setup.program.command_hash =
            self.pin_program(Location::Plan.key("setup"), setup.program.invocation(), &declared);
    }

    pub(super) fn pin_merged_paths(&self, task: &mut Task, setup: Option<&Setup>) {
        task.merged.clone_from(&task.shared);
        task.merged.retain(|path| {
            let is_regenerated = setup.is_some_and(|setup| setup.regenerates(path.as_str()));
            !self.files.is_ignored(path) && (is_regenerated || !is_lock_file(path.as_str()))
        });
    }

    fn pin_task(&mut self, at: Location, task: &mut Task, setup: Option<&Setup>) {
        self.require_no_links(at, task);
        self.pin_merged_paths(task, setup);
        if let Some(setup) = setup {
            task.resources.extend_from_slice(&setup.program.resources);
            task.resources.sort();
            task.resources.dedup();
        }
        self.pin_resources(at.key("resources"), task);
        if let Some(checkpoint) = &mut task.checkpoint
            && let Some(configured) = self.problems.check(at.key("checkpoint"), self.files.checkpoint(&checkpoint.name))
        {
            *checkpoint = configured;
        }

        // A check names the report that it writes, which is there from its first run on.
        let reports: Vec<_> =
            task.checks.iter().filter_map(|check| Some(check.cwd.join(check.report.as_ref()?.as_str()))).collect();
        let named = task.resources.iter().chain(&task.artifacts).chain(&reports);
        let declared: HashSet<&str> = named.map(RelPath::as_str).collect();
        for (index, check) in task.checks.iter_mut().enumerate() {
            // `nexus check` skips a hidden check, so its machine need not have the program.
            if check.hidden && !self.files.pins_workers() {
                continue;
            }
            check.command_hash = self.pin_program(at.key("checks").item(index), check.invocation(), &declared);
        }
        if !self.files.pins_workers() {
            return;
        }
        let mut workers = Vec::from_iter(task.execution.as_mut().map(|worker| ("execution", worker)));
        workers.extend(task.fallback.iter_mut().map(|worker| ("fallback", worker)));
        workers.extend(task.review.as_deref_mut().map(|worker| ("review", worker)));
        for (field, worker) in workers {
            let at = at.key(field);
            worker.command_hash = self.pin_program(at, worker.invocation(), &declared);
            let packet: Vec<&RelPath> = worker.packet().collect();
            self.problems.check(at.key("input"), self.files.sendable(&packet));
        }
    }

    fn pin_resources(&mut self, at: Location, task: &mut Task) {
        task.resource_hashes.clear();
        for path in &task.resources {
            let digest = self.files.resource(path);
            let is_workers = task.executions().any(|execution| execution.resources.contains(path));
            let is_hidden = task.hidden_checks().any(|check| check.resources.contains(path));
            // A machine that only runs the visible checks need not have these files.
            if digest.is_err() && (is_workers || is_hidden) && !self.files.pins_workers() {
                continue;
            }
            if let Some(digest) = self.problems.check(at, digest) {
                task.resource_hashes.insert(path.clone(), digest);
            }
        }
    }

    /// Returns the digest of the program. `declared` holds the task's resources and artifacts.
    fn pin_program(&mut self, at: Location, invocation: Invocation, declared: &HashSet<&str>) -> Digest {
        self.problems.check(at.key("cwd"), self.files.plain(invocation.cwd));
        // A built-in check runs no file, although its arguments may well be the names of some.
        if !invocation.is_built_in_check() {
            for argument in invocation.args {
                if let Some(file) = self.files.named_file(invocation.cwd, argument)
                    && !declared.contains(file.as_str())
                {
                    let message = format!("the file argument {file} must be one of the task's resources or artifacts");
                    self.problems.add(at.key("args"), message);
                }
            }
        }
        self.problems.check(at.key("command"), self.files.executable(invocation)).unwrap_or_default()
    }
}
