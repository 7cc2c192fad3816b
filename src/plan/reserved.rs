//! The paths that a task without a scope may not write.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::layout::with_templates;
use super::{RelPath, STATE_FOLDER, Task, enclosing};

/// Every scope, protected resource and pinned program of a plan. Its tasks share one copy.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reserved(Arc<BTreeSet<String>>);

impl Reserved {
    pub fn of(tasks: &[Task]) -> Self {
        let paths = with_templates(tasks).flat_map(|task| task.scope.iter().chain(&task.resources));
        let programs = with_templates(tasks).flat_map(programs_in_project).map(|path| path.to_string());
        Self(Arc::new(paths.map(ToString::to_string).chain(programs).chain([STATE_FOLDER.to_owned()]).collect()))
    }

    pub fn covers(&self, path: &str) -> bool {
        enclosing(path).any(|outer| self.0.contains(outer))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|&path| path != STATE_FOLDER)
    }
}

/// A command without a slash is looked up on `PATH`, and an absolute one is no `RelPath`.
fn programs_in_project(task: &Task) -> impl Iterator<Item = RelPath> {
    // A brief lists the reserved paths, and must not give a hidden check's command away.
    let shown = task.checks.iter().filter(|check| !check.hidden);
    let commands = shown.map(|check| &check.command).chain(task.workers().map(|it| &it.command));
    commands.filter(|command| command.contains('/')).filter_map(|command| command.parse().ok())
}

/// It follows from the other tasks, so it says nothing about whether this one has been changed.
impl PartialEq for Reserved {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Tells each task what the others have reserved or hidden. Whatever makes a plan's tasks calls this last.
pub(super) fn share(tasks: &mut [Task]) {
    super::hidden::share(tasks);
    if tasks.iter().all(|task| !task.scopeless) {
        return;
    }
    let reserved = Reserved::of(tasks);
    for task in tasks.iter_mut().filter(|task| task.scopeless) {
        task.reserved = reserved.clone();
    }
}

pub(super) fn read_tasks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Task>, D::Error> {
    let mut tasks = Vec::deserialize(deserializer)?;
    share(&mut tasks);
    Ok(tasks)
}
