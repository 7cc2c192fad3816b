//! Hidden checks: the files that workers must not see, and a plan as they may see it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::layout::with_templates;
use super::problems::Location;
use super::{Check, Digest, Plan, Problems, RelPath, STATE_FOLDER, Task, Variables};

/// What stands in for the command of a hidden check.
pub const CONCEALED_COMMAND: &str = "hidden";

/// The resources of every hidden check of a plan. Its tasks share one copy, since no task's tree may have any.
#[derive(Clone, Debug, Default)]
pub struct HiddenFiles(Arc<BTreeSet<RelPath>>);

impl HiddenFiles {
    pub(super) fn of(tasks: &[Task]) -> Self {
        let checks = with_templates(tasks).flat_map(Task::hidden_checks);
        Self(Arc::new(checks.flat_map(|check| &check.resources).cloned().collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = &RelPath> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, path: &str) -> bool {
        self.iter().any(|hidden| hidden.as_str() == path)
    }

    pub fn insert(&mut self, path: RelPath) {
        Arc::make_mut(&mut self.0).insert(path);
    }
}

/// What the plan keeps from the workers of all its tasks.
#[derive(Clone, Debug, Default)]
pub struct Hidden {
    /// Some task has a hidden check, though perhaps one without resources.
    pub has_checks: bool,
    pub files: HiddenFiles,
}

/// It follows from the other tasks, so it says nothing about whether this one has been changed.
impl PartialEq for Hidden {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Tells each task what the whole plan hides.
pub(super) fn share(tasks: &mut [Task]) {
    let has_checks = with_templates(tasks).any(|task| task.hidden_checks().next().is_some());
    if !has_checks && tasks.iter().all(|task| !task.hidden.has_checks) {
        return;
    }
    let hidden = Hidden { has_checks, files: HiddenFiles::of(tasks) };
    for task in tasks {
        task.hidden = hidden.clone();
    }
}

/// Examines how the hidden checks fit with the rest of the plan.
pub(super) fn check(tasks: &[Task], problems: &mut Problems) {
    let files = HiddenFiles::of(tasks);
    for task in with_templates(tasks) {
        let at = Location::Task(task.id.as_str());
        if task.isolate == Some(false) && task.hidden_checks().next().is_some() {
            problems
                .add(at.key("isolate"), "must not be false with a hidden check: such a task works in a private tree");
        }
        for path in task.hidden_checks().flat_map(|check| &check.resources) {
            if path.as_str().starts_with(STATE_FOLDER) {
                problems.add(at.key("resources"), format!("{path} cannot be hidden, since it lies in {STATE_FOLDER}"));
            }
        }
        let of_checks = task.visible_checks().flat_map(|check| &check.resources);
        for path in of_checks.chain(task.executions().flat_map(|execution| &execution.resources)) {
            if files.contains(path.as_str()) {
                let message = format!("{path} belongs to a hidden check, so no worker or visible check can have it");
                problems.add(at.key("resources"), message);
            }
        }
    }
}

impl Task {
    pub fn hidden_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.hidden)
    }

    pub fn visible_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| !check.hidden)
    }

    /// Whether it works in a private tree whatever was asked for. In the project, hidden files lie open to anyone.
    pub fn needs_tree(&self) -> bool {
        self.scopeless || (self.hidden.has_checks && self.isolate != Some(false))
    }

    /// Blanks all that describes a hidden check but its id.
    fn conceal(&mut self, files: &HiddenFiles) {
        self.resources.retain(|path| !files.contains(path.as_str()));
        self.resource_hashes.retain(|path, _| !files.contains(path.as_str()));
        for check in self.checks.iter_mut().filter(|check| check.hidden) {
            check.command = CONCEALED_COMMAND.to_owned();
            check.command_hash = Digest::default();
            check.args.clear();
            check.cwd = RelPath::root();
            check.resources.clear();
            check.report = None;
            check.env = Variables::new();
        }
        if let Some(generation) = &mut self.generates {
            generation.template.conceal(files);
        }
    }

    /// The task as `nexus check` tries it.
    pub fn without_hidden_checks(&self) -> Self {
        let mut task = self.clone();
        task.conceal(&self.hidden.files);
        task.checks.retain(|check| !check.hidden);
        task
    }
}

impl Plan {
    pub fn has_hidden_checks(&self) -> bool {
        self.tasks.first().is_some_and(|task| task.hidden.has_checks)
    }

    /// The plan as a worker may see it. Its hidden checks cannot be run.
    pub fn concealed(&self) -> Self {
        let files = HiddenFiles::of(&self.tasks);
        let mut tasks = self.tasks.clone();
        for task in &mut tasks {
            task.conceal(&files);
        }
        self.replacing_tasks(tasks)
    }
}
