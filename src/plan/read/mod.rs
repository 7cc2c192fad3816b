//! From the text of a plan file to a pinned [`Plan`], or to all of its problems.
//!
//! Reading does not stop at a mistake. A method that meets one adds it to the reader's problems,
//! and returns `None` or a default, so that the rest of the plan is still examined.

mod codex_config;
mod generated;
mod pinning;
mod programs;
mod review;
mod size;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

pub use pinning::Files;

use super::json::{Field, List, Object};
use super::problems::{Location, UnknownKeys};
use super::source::{BudgetSource, PlanSource, TaskSource};
use super::{Budget, Reserved, reserved};
use super::{Checkpoint, MAX_TASKS, Plan, Policy, Problems, RelPath, Setting, Task, TaskId, looks_secret};

use crate::ecosystem::TestFiles;

const DEFAULT_MAX_PARALLEL: u32 = 1;
const DEFAULT_MAX_ATTEMPTS: u32 = 2;
const DEFAULT_DEADLINE_MS: u32 = 3_600_000;

/// A plan that was read without problems.
pub struct Reading {
    pub plan: Plan,
    /// Sentences for the author about what was ignored.
    pub notes: Vec<String>,
}

pub fn read(text: &str, files: &dyn Files) -> Result<Reading, Problems> {
    let mut reader = Reader::new(files);
    let plan = reader.plan(text);
    let notes = mem::take(&mut reader.problems.notes);
    reader.problems.into_result()?;
    Ok(Reading { plan: plan.expect("a plan that could not be built has a problem"), notes })
}

struct Reader<'a> {
    files: &'a dyn Files,
    problems: Problems,
}

impl<'a> Reader<'a> {
    fn new(files: &'a dyn Files) -> Self {
        Self { files, problems: Problems::default() }
    }

    fn plan(&mut self, text: &str) -> Option<Plan> {
        let at = Location::Plan;
        self.problems.check(at, size::check(text))?;
        let parsed = serde_json::from_str::<Object<PlanSource>>(text).map_err(|error| error.to_string());
        let object = self.problems.check(at, parsed)?;
        let source = self.problems.fields(at, object, UnknownKeys::Note);

        let id = self.problems.required(at.key("id"), source.id);
        let max_parallel = self.problems.optional(at.key("maxParallel"), source.max_parallel);
        let config = self.config(at.key("config"), source.config);
        let budget = self.budget(at.key("budget"), source.budget);
        let defaults = self.problems.optional(at.key("defaults"), source.defaults).unwrap_or_default();
        let defaults = self.problems.fields(at.key("defaults"), defaults, UnknownKeys::Note);
        let mut tasks = self.tasks(at.key("tasks"), source.tasks, &defaults)?;
        if let Some(id) = &id {
            for task in &mut tasks {
                self.add_list_check(id, task);
            }
        }
        let setup = self.problems.optional(at.key("setup"), source.setup);
        let mut setup = setup.and_then(|setup| self.setup(at.key("setup"), setup));
        self.pin_plan(&mut tasks, setup.as_mut());
        reserved::share(&mut tasks);
        Some(Plan {
            id: id?,
            max_parallel: max_parallel.map_or(DEFAULT_MAX_PARALLEL, u32::from),
            config,
            budget,
            uat: self.uat_mode(&tasks),
            tasks,
            setup,
            graph: Default::default(),
            overview: Default::default(),
        })
    }

    fn budget(&mut self, at: Location, source: Field<Object<BudgetSource>>) -> Option<Budget> {
        let object = self.problems.optional(at, source)?;
        let source = self.problems.fields(at, object, UnknownKeys::Refuse);
        if matches!((&source.usd, &source.tokens), (Field::Absent, Field::Absent)) {
            self.problems.add(at, "needs usd, tokens or both");
        }
        let usd = self.problems.optional(at.key("usd"), source.usd);
        let tokens = self.problems.optional(at.key("tokens"), source.tokens);
        if usd.is_some_and(|usd| usd <= 0.0) || tokens == Some(0) {
            self.problems.add(at, "must be more than 0");
        }
        Some(Budget { usd, tokens })
    }

    fn config(&mut self, at: Location, source: Field<BTreeMap<String, Field<Setting>>>) -> BTreeMap<String, Setting> {
        let mut config = BTreeMap::new();
        for (key, value) in self.problems.optional(at, source).unwrap_or_default() {
            let value = self.problems.optional(at.key(&key), value).unwrap_or(Setting::Null);
            if let Setting::Text(text) = &value
                && looks_secret(&key, text)
            {
                self.problems.add(at.key(&key), "looks like a secret, and config is stored; use passEnv");
            }
            config.insert(key, value);
        }
        config
    }

    fn tasks(&mut self, at: Location, sources: List<Object<TaskSource>>, defaults: &TaskSource) -> Option<Vec<Task>> {
        let sources = self.problems.required(at, sources)?;
        if !(1..=MAX_TASKS).contains(&sources.len()) {
            self.problems.add(at, format_args!("must list 1 to {MAX_TASKS} tasks, not {}", sources.len()));
            return None;
        }
        let mut tasks = Vec::new();
        for (index, source) in sources.into_iter().enumerate() {
            if let Some(source) = self.problems.required(at.item(index), source) {
                tasks.extend(self.task(at.item(index), source, defaults));
            }
        }
        Some(tasks)
    }

    fn task(&mut self, item: Location, mut object: Object<TaskSource>, defaults: &TaskSource) -> Option<Task> {
        let id = self.problems.required(item.key("id"), mem::take(&mut object.fields.id));
        let at = task_location(id.as_ref(), item);
        let mut source = self.problems.fields(at, object, UnknownKeys::Note);
        let lists_own_shared_paths = !lacks_items(&source.shared);
        source.fill_from(defaults);
        self.require_objective(at, &source.objective);
        // Shared paths that only the defaults list are for every task, and do not narrow this one.
        let scopeless = matches!(source.scope, Field::Absent) && !lists_own_shared_paths;
        if !scopeless && lacks_items(&source.shared) {
            self.require_scope(at, &source.scope);
        }
        let idempotence_is_given = !matches!(source.idempotent, Field::Absent);
        let generates = self.problems.optional(at.key("generates"), mem::take(&mut source.generates));
        let mut task = self.task_fields(at, id.clone(), source)?;
        task.scopeless = scopeless;
        if task.scope.is_empty() && !idempotence_is_given {
            // Such work is private, so a retry repeats nothing that has reached the project.
            task.idempotent = true;
        }
        if scopeless && task.isolate == Some(false) {
            self.problems
                .add(at.key("isolate"), "must not be false without a scope: such a task works in a private tree");
        }
        if let Some(generates) = generates {
            task.generates = self.generation(at.key("generates"), &task, generates, defaults).map(Box::new);
        }
        Some(task)
    }

    /// A task needs one. A template does not, because each listed task brings its own.
    fn require_objective(&mut self, at: Location, objective: &Field<String>) {
        match objective {
            Field::Absent => self.problems.add(at.key("objective"), "is required"),
            Field::Given(text) if text.trim().is_empty() => {
                self.problems.add(at.key("objective"), "must say what the task is to produce");
            }
            Field::Given(_) | Field::Wrong(_) => {}
        }
    }

    fn require_scope(&mut self, at: Location, scope: &List<RelPath>) {
        if lacks_items(scope) {
            self.problems.add(at.key("scope"), "must list at least one file or folder");
        }
    }

    /// Reads what tasks and templates have in common. Nothing is pinned yet.
    fn task_fields(&mut self, at: Location, id: Option<TaskId>, source: TaskSource) -> Option<Task> {
        let checks = self.checks(at.key("checks"), source.checks);
        let execution = match self.problems.optional(at.key("execution"), source.execution) {
            Some(execution) => self.execution(at.key("execution"), execution),
            None => None,
        };
        let fallback = self.fallback(at.key("fallback"), source.fallback);
        if execution.is_none() && !fallback.is_empty() {
            self.problems.add(at.key("fallback"), "needs an execution to fall back from");
        }
        let review = self.review(at.key("review"), source.review, execution.as_ref());

        let problems = &mut self.problems;
        let objective = problems.optional(at.key("objective"), source.objective);
        let mut resources = BTreeSet::from_iter(problems.list(at.key("resources"), source.resources));
        resources.extend(checks.iter().flat_map(|check| &check.resources).cloned());
        resources.extend(
            execution.iter().chain(&fallback).chain(&review).flat_map(|execution| &execution.resources).cloned(),
        );
        let scope = problems.set(at.key("scope"), source.scope);
        let shared = problems.set(at.key("shared"), source.shared);
        let artifacts = problems.set(at.key("artifacts"), source.artifacts);
        let verdict = problems.optional(at.key("verdict"), source.verdict);
        if verdict.as_ref().is_some_and(|file| !artifacts.contains(file)) {
            problems.add(at.key("verdict"), "must be one of the task's artifacts");
        }
        let context = problems.optional(at.key("context"), source.context);
        let checkpoint = problems.optional(at.key("checkpoint"), source.checkpoint);
        let acceptance = problems.optional(at.key("acceptance"), source.acceptance);
        let depends_on = problems.set(at.key("dependsOn"), source.depends_on);
        let max_attempts = problems.optional(at.key("maxAttempts"), source.max_attempts);
        let deadline_ms = problems.optional(at.key("deadlineMs"), source.deadline_ms);
        let idempotent = problems.optional(at.key("idempotent"), source.idempotent);
        let authorizations = problems.list(at.key("authorizations"), source.authorizations);
        let isolate = problems.optional(at.key("isolate"), source.isolate);
        let writable_outside = problems.set(at.key("writable"), source.writable);

        let allow = problems.set(at.key("allow"), source.allow);
        let tests = problems.list(at.key("tests"), source.tests);
        if !tests.is_empty() {
            problems.check(at.key("tests"), TestFiles::new(&tests));
        }
        let lock = problems.optional(at.key("lock"), source.lock);

        Some(Task {
            id: id?,
            objective: objective.unwrap_or_default(),
            context: context.unwrap_or_default(),
            verdict,
            acceptance: acceptance.map(Vec::from).unwrap_or_default(),
            depends_on,
            scope,
            shared,
            merged: Vec::new(),
            scopeless: false,
            reserved: Reserved::default(),
            hidden: Default::default(),
            lock,
            tests,
            allow,
            widened: Vec::new(),
            writable_outside,
            artifacts,
            resources: resources.into_iter().collect(),
            resource_hashes: BTreeMap::new(),
            checks,
            max_attempts: max_attempts.map_or(DEFAULT_MAX_ATTEMPTS, u32::from),
            deadline_ms: deadline_ms.map_or(DEFAULT_DEADLINE_MS, u32::from),
            idempotent: idempotent.unwrap_or(false),
            authorizations,
            execution,
            fallback,
            review: review.map(Box::new),
            isolate,
            checkpoint: checkpoint.map(|name| Checkpoint { name, policy: Policy::RequireApproval, human_trial: false }),
            generates: None,
            generated_by: None,
        })
    }
}

/// Whether a list is absent or empty. One that is wrong has been reported already.
fn lacks_items<T>(list: &List<T>) -> bool {
    match list {
        Field::Absent => true,
        Field::Given(items) => items.is_empty(),
        Field::Wrong(_) => false,
    }
}

/// A task's problems are reported under its id, or under its position in the list if it has no valid id.
fn task_location<'a>(id: Option<&'a TaskId>, item: Location<'a>) -> Location<'a> {
    match id {
        Some(id) => Location::Task(id.as_str()),
        None => item,
    }
}
