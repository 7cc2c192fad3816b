//! Reading `generates`, and the list of tasks that it names.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::{Files, Reader, statements};
use crate::plan::json::{Field, Object, compact};
use crate::plan::problems::At;
use crate::plan::source::{GeneratesSource, ListedSource, TaskSource};
use crate::plan::{BUILT_IN, Check, Digest, Generation, MAX_TASKS, Plan, Problems, RelPath, RunId, Task, TaskId};
use crate::plan::{VALIDATE, layout};

const LIST_CHECK: &str = "task-list";
/// Of a template, written out in every listed task.
const MAX_COPIED_BYTES: usize = 64 << 20;

impl Reader<'_> {
    pub(super) fn generation(
        &mut self,
        at: At,
        task: &Task,
        source: Object<GeneratesSource>,
        defaults: &TaskSource,
    ) -> Option<Generation> {
        let (from, mut source) = self.problems.fields(at, source, true).split();
        source.fill_from(defaults);
        let from = self.problems.required(at.key("from"), from);
        if let Some(from) = from.as_ref().filter(|from| !task.artifacts.contains(from)) {
            self.problems.add(at.key("from"), format_args!("{from} must be one of the task's artifacts"));
        }
        let template = self.fields(at, Some(task.id.clone()), source)?;
        let template = Task { depends_on: Vec::new(), scope: Vec::new(), artifacts: Vec::new(), ..template };
        Some(Generation { from: from?, template })
    }

    /// A list that could not join the run fails a check, so that its faults reach the worker.
    pub(super) fn add_list_check(&mut self, run: &RunId, task: &mut Task) {
        // That check asks the run, and where only checks are pinned there is none.
        let Some(generation) = task.generates.as_ref().filter(|_| self.files.pins_workers()) else { return };
        if task.checks.iter().any(|check| check.id.as_str() == LIST_CHECK) {
            let message = format!("the id {LIST_CHECK} is taken by the check that comes with generates");
            self.problems.add(At::Task(task.id.as_str()).key("checks"), message);
        }
        let list = format!("--from={}", generation.from);
        task.checks.push(Check {
            id: LIST_CHECK.parse().expect("it is a valid id"),
            command: BUILT_IN.into(),
            command_hash: Digest::default(),
            args: [VALIDATE, "tasks", run.as_str(), task.id.as_str(), &list].map(String::from).into(),
            cwd: RelPath::root(),
            timeout_ms: 30_000,
            resources: Vec::new(),
            env: Default::default(),
            pass_env: Vec::new(),
        });
    }

    fn listed_tasks(&mut self, at: At, text: &str, template: &Task) -> Option<Vec<Task>> {
        let unreadable = |error| format!("must be a JSON list of tasks: {error}");
        let count = self.problems.unless(at, serde_json::from_str::<Vec<IgnoredAny>>(text).map_err(unreadable))?.len();
        let most = MAX_TASKS.min(MAX_COPIED_BYTES / compact(template).len());
        if !(1..=most).contains(&count) {
            self.problems.add(at, format_args!("must list 1 to {most} tasks, not {count}"));
            return None;
        }
        let sources = serde_json::from_str::<Vec<Field<Object<ListedSource>>>>(text).map_err(unreadable);
        let mut tasks = Vec::new();
        for (index, source) in self.problems.unless(at, sources)?.into_iter().enumerate() {
            let numbered = At::Item(&at, index);
            let source = self.problems.required(numbered, source);
            tasks.extend(source.and_then(|source| self.listed_task(numbered, source, template)));
        }
        Some(tasks)
    }

    fn listed_task(&mut self, numbered: At, mut source: Object<ListedSource>, template: &Task) -> Option<Task> {
        let id: Option<TaskId> = self.problems.required(numbered.key("id"), std::mem::take(&mut source.fields.id));
        let at = id.as_ref().map_or(numbered, |id| At::Task(id.as_str()));
        let source = self.problems.fields(at, source, true);
        self.require_purpose(at, &source.objective, &source.scope);
        let problems = &mut self.problems;
        let objective = problems.optional(at.key("objective"), source.objective).unwrap_or_default();
        let acceptance = problems.required(at.key("acceptance"), source.acceptance).map(statements);
        if acceptance.as_ref().is_some_and(|all| all.is_empty() || all.iter().any(|one| one.trim().is_empty())) {
            problems.add(at.key("acceptance"), "must have at least one statement, and none that is blank");
        }
        let task = Task {
            objective: format!("{}\n\n{}", objective.trim(), template.objective).trim_end().to_owned(),
            acceptance: union(&acceptance.unwrap_or_default(), &template.acceptance),
            depends_on: union(
                std::slice::from_ref(&template.id),
                &problems.set(at.key("dependsOn"), source.depends_on),
            ),
            scope: problems.set(at.key("scope"), source.scope),
            shared: union(&problems.set(at.key("shared"), source.shared), &template.shared),
            generated_by: Some(template.id.clone()),
            id: id?,
            ..template.clone()
        };
        self.require_plain_paths(At::Task(task.id.as_str()), &task);
        Some(task)
    }
}

fn union<T: Clone + Eq + std::hash::Hash>(first: &[T], second: &[T]) -> Vec<T> {
    let mut seen = HashSet::new();
    first.iter().chain(second).filter(|item| seen.insert(*item)).cloned().collect()
}

impl Plan {
    /// The plan with the tasks in `generator`'s `list`, after it and before all that the plan has depend on it.
    /// It only gains tasks and edges, and every pin is the template's.
    pub fn grown(&self, generator: &TaskId, list: &str, files: &dyn Files) -> Result<Self, Problems> {
        let mut reader = Reader::new(files);
        let Some(Generation { from, template }) = self.task(generator).and_then(|task| task.generates.as_deref())
        else {
            reader.problems.add(At::Task(generator.as_str()), "does not generate tasks");
            return Err(reader.problems);
        };
        let listed = reader.listed_tasks(At::Plan.key(from.as_str()), list, template).unwrap_or_default();
        let mut problems = reader.problems;
        let by_id: std::collections::HashMap<_, _> = listed.iter().map(|task| (&task.id, task)).collect();
        for joined in self.generated_by(generator).filter(|joined| by_id.get(&joined.id) != Some(joined)) {
            let rule = "has joined the run, so it must stay in the list as it was; only nexus amend can change it";
            problems.add(At::Task(joined.id.as_str()), rule);
        }
        let ids: Vec<_> = listed.iter().map(|task| task.id.clone()).collect();
        let mut tasks = Vec::new();
        for task in self.tasks.iter().filter(|task| task.generated_by.as_ref() != Some(generator)) {
            let follows = task.generated_by.is_none() && task.depends_on.contains(generator);
            let depends_on = union(&task.depends_on, if follows { &ids } else { &[] });
            tasks.push(Task { depends_on, ..task.clone() });
            if task.id == *generator {
                tasks.extend_from_slice(&listed);
            }
        }
        layout::check(&tasks, &mut problems);
        problems.or(self.holding(tasks))
    }
}
