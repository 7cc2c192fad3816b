//! From a plan file's text to a pinned [`Plan`], or to all of its problems.

mod generated;
mod programs;
mod size;

use std::collections::BTreeSet;

use super::json::{Field, List, Object};
use super::problems::At;
use super::source::{PlanSource, Statements, TaskSource};
use super::{Checkpoint, CheckpointName, Digest, Invocation, MAX_TASKS, Plan, Policy, Problems, RelPath};
use super::{Setting, Task, TaskId, UatMode, layout, looks_secret};

/// What pinning needs to know about the project. An `Err` is a message for the plan's author.
pub trait Files {
    /// Fails if the path passes through a symbolic link.
    fn plain(&self, path: &RelPath) -> Result<(), String>;
    fn resource(&self, path: &RelPath) -> Result<Digest, String>;
    fn executable(&self, invocation: Invocation) -> Result<Digest, String>;
    /// The regular file that an argument names from `cwd`: project-relative if it can be.
    fn named_file(&self, cwd: &RelPath, argument: &str) -> Option<String>;
    /// Fails if these files are too large to send to a worker.
    fn sendable(&self, packet: &[&RelPath]) -> Result<(), String>;
    fn policy(&self, checkpoint: &CheckpointName) -> Result<Policy, String>;
    fn uat_mode(&self) -> Result<UatMode, String> {
        Ok(UatMode::default())
    }
    /// False when only checks will run, so that a machine without the workers can run them.
    fn pins_workers(&self) -> bool;
}

pub struct Reading {
    pub plan: Plan,
    /// What was ignored.
    pub notes: Vec<String>,
}

pub fn read(text: &str, files: &dyn Files) -> Result<Reading, Problems> {
    let mut reader = Reader::new(files);
    let plan = reader.plan(text);
    let notes = std::mem::take(&mut reader.problems.notes);
    reader.problems.or(()).map(|()| Reading { plan: plan.expect("a missing plan has a problem"), notes })
}

impl Plan {
    /// The plan [as written](Self::as_written), pinned to the files as they are now.
    pub fn repinned(&self, files: &dyn Files) -> Result<Self, Problems> {
        let (mut reader, mut plan) = (Reader { repinning: true, ..Reader::new(files) }, self.as_written());
        plan.uat = reader.pin_all(&mut plan.tasks);
        reader.problems.or(plan)
    }
}

struct Reader<'a> {
    files: &'a dyn Files,
    problems: Problems,
    repinning: bool,
    /// The file-argument rule does not apply to what is being pinned.
    arguments_vetted: bool,
}

impl<'a> Reader<'a> {
    fn new(files: &'a dyn Files) -> Self {
        Self { files, problems: Problems::default(), repinning: false, arguments_vetted: false }
    }

    fn plan(&mut self, text: &str) -> Option<Plan> {
        let at = At::Plan;
        self.problems.unless(at, size::check(text))?;
        let source = serde_json::from_str::<Object<PlanSource>>(text).map_err(|error| error.to_string());
        let source = self.problems.unless(at, source)?;
        let source = self.problems.fields(at, source, false);
        let id = self.problems.required(at.key("id"), source.id);
        let max_parallel = self.problems.optional(at.key("maxParallel"), source.max_parallel).map_or(1, |n| n.0);

        let config_at = at.key("config");
        let config = self.problems.optional(config_at, source.config).unwrap_or_default();
        let config = config.into_iter().map(|(key, value)| {
            let value = self.problems.optional(config_at.key(&key), value).unwrap_or(Setting::Null);
            if matches!(&value, Setting::Text(text) if looks_secret(&key, text)) {
                self.problems.add(config_at.key(&key), "looks like a secret, and config is stored; use passEnv");
            }
            (key, value)
        });
        let config = config.collect();

        let defaults = self.problems.optional(at.key("defaults"), source.defaults).unwrap_or_default();
        let defaults = self.problems.fields(at.key("defaults"), defaults, false);
        let list_at = at.key("tasks");
        let sources = self.problems.required(list_at, source.tasks)?;
        if !(1..=MAX_TASKS).contains(&sources.len()) {
            self.problems.add(list_at, format_args!("must list 1 to {MAX_TASKS} tasks, not {}", sources.len()));
            return None;
        }
        let mut tasks = Vec::new();
        for (index, source) in sources.into_iter().enumerate() {
            let numbered = At::Item(&list_at, index);
            let source = self.problems.required(numbered, source);
            tasks.extend(source.and_then(|source| self.task(numbered, source, &defaults)));
        }
        if let Some(id) = &id {
            tasks.iter_mut().for_each(|task| self.add_list_check(id, task));
        }
        let uat = self.pin_all(&mut tasks);
        Some(Plan {
            id: id?,
            max_parallel,
            config,
            tasks,
            uat,
            graph: Default::default(),
            passed_variables: Default::default(),
        })
    }

    fn task(&mut self, numbered: At, mut source: Object<TaskSource>, defaults: &TaskSource) -> Option<Task> {
        let id: Option<TaskId> = self.problems.required(numbered.key("id"), std::mem::take(&mut source.fields.id));
        let at = id.as_ref().map_or(numbered, |id| At::Task(id.as_str()));
        let mut source = self.problems.fields(at, source, false);
        source.fill_from(defaults);
        self.require_purpose(at, &source.objective, &source.scope);
        let generates = self.problems.optional(at.key("generates"), std::mem::take(&mut source.generates));
        let task = self.fields(at, id.clone(), source)?;
        let generates = generates.and_then(|source| self.generation(at.key("generates"), &task, source, defaults));
        Some(Task { generates: generates.map(Box::new), ..task })
    }

    /// What a task needs and a template does not.
    fn require_purpose(&mut self, at: At, objective: &Field<String>, scope: &List<RelPath>) {
        match objective {
            Field::Absent => self.problems.add(at.key("objective"), "is required"),
            Field::Given(text) if text.trim().is_empty() => {
                self.problems.add(at.key("objective"), "must say what the task is to produce")
            }
            _ => {}
        }
        if matches!(scope, Field::Absent) || matches!(scope, Field::Given(paths) if paths.is_empty()) {
            self.problems.add(at.key("scope"), "must list at least one file or folder");
        }
    }

    fn fields(&mut self, at: At, id: Option<TaskId>, source: TaskSource) -> Option<Task> {
        let checks = self.checks(at.key("checks"), source.checks);
        let execution = self.problems.optional(at.key("execution"), source.execution);
        let execution = execution.and_then(|source| self.execution(at.key("execution"), source));
        let problems = &mut self.problems;
        let objective = problems.optional(at.key("objective"), source.objective);
        let mut resources: BTreeSet<_> = problems.list(at.key("resources"), source.resources).into_iter().collect();
        resources.extend(checks.iter().flat_map(|check| &check.resources).cloned());
        resources.extend(execution.iter().flat_map(|execution| &execution.resources).cloned());
        let scope = problems.set(at.key("scope"), source.scope);
        let shared = problems.set(at.key("shared"), source.shared);
        let artifacts = problems.set(at.key("artifacts"), source.artifacts);
        let checkpoint = problems.optional(at.key("checkpoint"), source.checkpoint);
        Some(Task {
            objective: objective.unwrap_or_default(),
            acceptance: problems.optional(at.key("acceptance"), source.acceptance).map(statements).unwrap_or_default(),
            depends_on: problems.set(at.key("dependsOn"), source.depends_on),
            scope,
            shared,
            artifacts,
            resources: resources.into_iter().collect(),
            resource_hashes: Default::default(),
            checks,
            max_attempts: problems.optional(at.key("maxAttempts"), source.max_attempts).map_or(2, |n| n.0),
            deadline_ms: problems.optional(at.key("deadlineMs"), source.deadline_ms).map_or(3_600_000, |n| n.0),
            idempotent: problems.optional(at.key("idempotent"), source.idempotent).unwrap_or(false),
            authorizations: problems.list(at.key("authorizations"), source.authorizations),
            execution,
            isolate: problems.optional(at.key("isolate"), source.isolate),
            checkpoint: checkpoint.map(|name| Checkpoint { name, policy: Policy::RequireApproval }),
            generates: None,
            generated_by: None,
            id: id?,
        })
    }

    /// Pins the tasks and checks their layout. Gives the plan's [`UatMode`].
    fn pin_all(&mut self, tasks: &mut [Task]) -> Option<UatMode> {
        for task in tasks.iter_mut() {
            let id = task.id.clone();
            let at = At::Task(id.as_str());
            self.pin(at, task);
            if let Some(generation) = &mut task.generates {
                // A file that has appeared since is a generated task's work, which a template cannot declare.
                self.arguments_vetted = self.repinning;
                self.pin(at.key("generates"), &mut generation.template);
                self.arguments_vetted = false;
            }
        }
        layout::check(tasks, &mut self.problems);
        // A configuration that cannot be read has been reported at that task's checkpoint.
        let mut all = tasks.iter().chain(tasks.iter().filter_map(Task::template));
        all.any(Task::is_delivery).then(|| self.files.uat_mode().unwrap_or(UatMode::Gate))
    }

    fn require_plain_paths(&mut self, at: At, task: &Task) {
        for (field, paths) in [("scope", &task.scope), ("shared", &task.shared), ("artifacts", &task.artifacts)] {
            for path in paths {
                self.problems.unless(at.key(field), self.files.plain(path));
            }
        }
    }

    /// Fills in all that depends on the project's files.
    fn pin(&mut self, at: At, task: &mut Task) {
        self.require_plain_paths(at, task);
        let unsent = |path: &RelPath| task.execution.iter().any(|worker| worker.resources.contains(path));
        let hashes = task.resources.iter().filter_map(|path| match self.files.resource(path) {
            Err(_) if !self.files.pins_workers() && unsent(path) => None,
            hash => Some((path.clone(), self.problems.unless(at.key("resources"), hash)?)),
        });
        task.resource_hashes = hashes.collect();
        if let Some(Checkpoint { name, policy }) = &mut task.checkpoint {
            *policy = self.problems.unless(at.key("checkpoint"), self.files.policy(name)).unwrap_or(*policy);
        }
        self.pin_programs(at, task);
    }
}

fn statements(source: Statements) -> Vec<String> {
    match source {
        Statements::One(statement) => vec![statement],
        Statements::Many(statements) => statements,
    }
}
