//! Tasks that join a plan from a list that another task wrote.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Plan, RelPath, Task, TaskId};

pub const MAX_LIST_BYTES: u64 = 1 << 20;

/// How a task generates further tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generation {
    /// The artifact that lists the tasks.
    pub from: RelPath,
    /// What every listed task starts from, such as its checks. It is pinned with the plan,
    /// so the list has no say in it. It has the generating task's id, and no scope.
    pub template: Task,
}

impl Task {
    /// The template of the tasks that this one generates, if it does.
    pub fn template(&self) -> Option<&Task> {
        self.generates.as_ref().map(|generation| &generation.template)
    }
}

impl Plan {
    /// The tasks that have joined from `generator`'s list.
    pub fn generated_by<'a>(&'a self, generator: &'a TaskId) -> impl Iterator<Item = &'a Task> {
        self.tasks.iter().filter(move |task| task.generated_by.as_ref() == Some(generator))
    }

    /// The plan without the tasks that have joined it, the edges to them, or the paths that were granted later.
    pub fn as_written(&self) -> Self {
        let mut tasks = Vec::new();
        let mut generated = HashSet::new();
        for task in &self.tasks {
            if task.generated_by.is_some() {
                generated.insert(&task.id);
            } else {
                tasks.push(task.clone());
            }
        }
        for task in &mut tasks {
            task.depends_on.retain(|id| !generated.contains(id));
            let widened = std::mem::take(&mut task.widened);
            task.scope.retain(|path| !widened.contains(path));
        }
        self.replacing_tasks(tasks)
    }
}
