//! Reading a task's `generates`, and later the list of tasks that its worker has written.

use std::collections::HashMap;
use std::hash::Hash;
use std::{mem, slice};

use indexmap::IndexSet;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::programs::DEFAULT_TIMEOUT_MS;
use super::{Files, Reader, lacks_items, task_location};
use crate::plan::json::{Field, Object, compact};
use crate::plan::problems::{Location, UnknownKeys};
use crate::plan::source::{GeneratesSource, ListedSource, TaskSource};
use crate::plan::{BUILT_IN, Check, Digest, Generation, MAX_TASKS, Plan, Problems, RelPath, RunId, Task, TaskId};
use crate::plan::{VALIDATE, layout};

/// The id of the check that every generating task is given.
const LIST_CHECK: &str = "task-list";
/// The template is copied into every listed task, and the copies may come to this much.
const MAX_COPIED_BYTES: usize = 64 << 20;

impl Plan {
    /// The plan with the tasks that `generator` has written in `list`.
    ///
    /// They depend on the generator, and whatever depended on it comes to depend on them too.
    /// The plan only gains tasks and dependencies, and every pin is the template's.
    pub fn grown(&self, generator: &TaskId, list: &str, files: &dyn Files) -> Result<Self, Problems> {
        let mut reader = Reader::new(files);
        let Some(generation) = self.task(generator).and_then(|task| task.generates.as_deref()) else {
            reader.problems.add(Location::Task(generator.as_str()), "does not generate tasks");
            return Err(reader.problems);
        };
        let listed = reader.listed_tasks(Location::Plan.key(generation.from.as_str()), list, &generation.template);
        let mut listed = listed.unwrap_or_default();
        for task in &mut listed {
            // What was found of the files when a task joined stands until an amendment.
            match self.task(&task.id) {
                Some(joined) => task.merged.clone_from(&joined.merged),
                None => reader.pin_merged_paths(task, self.setup.as_ref()),
            }
        }
        let mut problems = reader.problems;

        let listed_by_id: HashMap<&TaskId, &Task> = listed.iter().map(|task| (&task.id, task)).collect();
        for joined in self.generated_by(generator) {
            if listed_by_id.get(&joined.id) != Some(&joined) {
                let rule = "has joined the run, so it must stay in the list as it was; only nexus amend can change it";
                problems.add(Location::Task(joined.id.as_str()), rule);
            }
        }

        let listed_ids: Vec<TaskId> = listed.iter().map(|task| task.id.clone()).collect();
        let mut tasks = Vec::new();
        for task in &self.tasks {
            // A task that joined earlier is in the list again, and takes its place from there.
            if task.generated_by.as_ref() == Some(generator) {
                continue;
            }
            let mut copy = task.clone();
            if task.generated_by.is_none() && task.depends_on.contains(generator) {
                copy.depends_on = union(&task.depends_on, &listed_ids);
            }
            tasks.push(copy);
            if task.id == *generator {
                tasks.extend_from_slice(&listed);
            }
        }
        layout::check(&tasks, &mut problems);
        problems.into_result()?;
        Ok(self.replacing_tasks(tasks))
    }
}

impl Reader<'_> {
    pub(super) fn generation(
        &mut self,
        at: Location,
        task: &Task,
        object: Object<GeneratesSource>,
        defaults: &TaskSource,
    ) -> Option<Generation> {
        let (from, mut source) = self.problems.fields(at, object, UnknownKeys::Refuse).split();
        source.fill_from(defaults);
        let from = self.problems.required(at.key("from"), from);
        if let Some(from) = &from
            && !task.artifacts.contains(from)
        {
            self.problems.add(at.key("from"), format_args!("{from} must be one of the task's artifacts"));
        }
        let mut template = self.task_fields(at, Some(task.id.clone()), source)?;
        // The plan's defaults may have these, but they belong to each listed task alone.
        template.depends_on.clear();
        template.scope.clear();
        template.artifacts.clear();
        template.verdict = None;
        Some(Generation { from: from?, template })
    }

    /// Gives a generating task a check that fails if its list could not join the run, so that the worker hears why.
    pub(super) fn add_list_check(&mut self, run: &RunId, task: &mut Task) {
        let Some(generation) = &task.generates else { return };
        // The check consults the run, and where only checks are pinned there is none.
        if !self.files.pins_workers() {
            return;
        }
        if task.checks.iter().any(|check| check.id.as_str() == LIST_CHECK) {
            let message = format!("the id {LIST_CHECK} is taken by the check that comes with generates");
            self.problems.add(Location::Task(task.id.as_str()).key("checks"), message);
        }
        let from_option = format!("--from={}", generation.from);
        task.checks.push(Check {
            id: LIST_CHECK.parse().expect("it is a valid id"),
            command: BUILT_IN.into(),
            command_hash: Digest::default(),
            args: [VALIDATE, "tasks", run.as_str(), task.id.as_str(), &from_option].map(String::from).into(),
            cwd: RelPath::root(),
            timeout_ms: DEFAULT_TIMEOUT_MS,
            resources: Vec::new(),
            hidden: false,
            env: Default::default(),
            pass_env: Vec::new(),
            inherit_env: false,
            lock: None,
            report: None,
        });
    }

    fn listed_tasks(&mut self, at: Location, text: &str, template: &Task) -> Option<Vec<Task>> {
        // The items are counted first, so that an enormous list is refused before it is built.
        let count = self.problems.check(at, parse_list::<IgnoredAny>(text))?.len();
        let max_count = MAX_TASKS.min(MAX_COPIED_BYTES / compact(template).len());
        if !(1..=max_count).contains(&count) {
            self.problems.add(at, format_args!("must list 1 to {max_count} tasks, not {count}"));
            return None;
        }
        let sources: Vec<Field<Object<ListedSource>>> = self.problems.check(at, parse_list(text))?;
        let mut tasks = Vec::new();
        for (index, source) in sources.into_iter().enumerate() {
            if let Some(source) = self.problems.required(at.item(index), source) {
                tasks.extend(self.listed_task(at.item(index), source, template));
            }
        }
        Some(tasks)
    }

    fn listed_task(&mut self, item: Location, mut object: Object<ListedSource>, template: &Task) -> Option<Task> {
        let id = self.problems.required(item.key("id"), mem::take(&mut object.fields.id));
        let at = task_location(id.as_ref(), item);
        let source = self.problems.fields(at, object, UnknownKeys::Refuse);
        self.require_objective(at, &source.objective);
        let scopeless = matches!(source.scope, Field::Absent) && lacks_items(&source.shared);
        if !scopeless && lacks_items(&source.shared) {
            self.require_scope(at, &source.scope);
        }
        if scopeless && template.isolate == Some(false) {
            self.problems.add(at.key("scope"), "is required, because these tasks do not work in private trees");
        }

        let problems = &mut self.problems;
        let objective = problems.optional(at.key("objective"), source.objective).unwrap_or_default();
        let acceptance = problems.required(at.key("acceptance"), source.acceptance).map(Vec::from);
        if let Some(statements) = &acceptance
            && (statements.is_empty() || statements.iter().any(|statement| statement.trim().is_empty()))
        {
            problems.add(at.key("acceptance"), "must have at least one statement, and none that is blank");
        }
        let depends_on = problems.set(at.key("dependsOn"), source.depends_on);
        let scope = problems.set(at.key("scope"), source.scope);
        let shared = problems.set(at.key("shared"), source.shared);

        let generator = &template.id;
        let task = Task {
            id: id.clone()?,
            objective: format!("{}\n\n{}", objective.trim(), template.objective).trim_end().to_owned(),
            acceptance: union(&acceptance.unwrap_or_default(), &template.acceptance),
            depends_on: union(slice::from_ref(generator), &depends_on),
            scope,
            scopeless,
            shared: union(&shared, &template.shared),
            generated_by: Some(generator.clone()),
            ..template.clone()
        };
        self.require_no_links(at, &task);
        Some(task)
    }
}

fn parse_list<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    serde_json::from_str(text).map_err(|error| format!("must be a JSON list of tasks: {error}"))
}

/// The items of both lists, in order and each once.
fn union<T: Clone + Eq + Hash>(first: &[T], second: &[T]) -> Vec<T> {
    let distinct: IndexSet<&T> = first.iter().chain(second).collect();
    distinct.into_iter().cloned().collect()
}
