//! Tasks that join a plan from a list that another task wrote.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Plan, RelPath, Task, TaskId};

pub const MAX_LIST_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generation {
    /// The artifact that lists the tasks.
    pub from: RelPath,
    /// All that the list has no say in, pinned with the plan. It has the generating task's id, and no scope.
    pub template: Task,
}

impl Task {
    pub fn template(&self) -> Option<&Task> {
        self.generates.as_ref().map(|generation| &generation.template)
    }
}

impl Plan {
    /// The tasks that have joined from `generator`'s list.
    pub fn generated_by<'a>(&'a self, generator: &'a TaskId) -> impl Iterator<Item = &'a Task> {
        self.tasks.iter().filter(move |task| task.generated_by.as_ref() == Some(generator))
    }

    /// The plan without the tasks that have joined it, or the edges to them.
    pub fn as_written(&self) -> Self {
        let (mut tasks, joined): (Vec<_>, Vec<_>) =
            self.tasks.iter().cloned().partition(|task| task.generated_by.is_none());
        let joined: HashSet<_> = joined.into_iter().map(|task| task.id).collect();
        tasks.iter_mut().for_each(|task| task.depends_on.retain(|id| !joined.contains(id)));
        self.holding(tasks)
    }
}
