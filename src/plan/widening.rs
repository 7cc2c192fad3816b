//! Granting a task paths that its work turned out to need.

use std::collections::HashSet;

use super::{Plan, Problems, RelPath, Task, enclosing, layout};
use crate::ecosystem::is_test_file;

impl Plan {
    /// Those of `paths` that a person could be asked to add to the task's scope.
    /// A test is never among them: work that needs its judge changed is not mended by allowing that.
    pub fn grantable<'a>(&self, paths: impl IntoIterator<Item = &'a String>) -> Vec<RelPath> {
        let tasks = self.tasks.iter().chain(self.tasks.iter().filter_map(Task::template));
        let taken: HashSet<_> =
            tasks.flat_map(|task| task.writable().chain(&task.resources)).map(RelPath::as_str).collect();
        let mut grantable = Vec::new();
        for path in paths {
            // A name that a plan could not hold, such as one above the project, cannot be granted either.
            let Ok(path) = path.parse::<RelPath>() else { continue };
            let is_taken = enclosing(path.as_str()).any(|folder| taken.contains(folder));
            if !is_taken && path.require_writable().is_ok() && !is_test_file(path.as_str()) {
                grantable.push(path);
            }
        }
        grantable
    }

    /// The plan with `paths` added to the scope of the task at position `task`.
    pub fn widened(&self, task: usize, paths: &[RelPath]) -> Result<Self, Problems> {
        let mut tasks = self.tasks.clone();
        tasks[task].scope.extend_from_slice(paths);
        tasks[task].widened.extend_from_slice(paths);
        let mut problems = Problems::default();
        layout::check(&tasks, &mut problems);
        problems.into_result()?;
        Ok(self.replacing_tasks(tasks))
    }
}
