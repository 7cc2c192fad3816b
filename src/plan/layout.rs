//! How tasks fit together: unique ids, a graph without cycles, and paths that do not collide.

use std::collections::HashSet;

use super::problems::Location;
use super::{Graph, MAX_TASKS, Problems, RelPath, Reserved, Task, TaskId, did_you_mean, enclosing, nestings};

/// Each suggestion looks at every id, so only this many unknown dependencies get one.
const MAX_SUGGESTIONS: usize = 20;

const SHARE_INSTEAD: &str = "To let tasks change the same files, list those under shared in each, or leave out scope. Their changes are merged.";

/// The field of a task in which a path is listed.
#[derive(Clone, Copy)]
enum Role {
    Scope,
    Shared,
    Resource,
}

/// Who lists a path, and for what.
struct PathUse<'a> {
    task: &'a TaskId,
    role: Role,
}

pub(super) fn check(tasks: &[Task], problems: &mut Problems) {
    if tasks.len() > MAX_TASKS {
        problems.add(Location::Plan.key("tasks"), format_args!("must list 1 to {MAX_TASKS} tasks"));
    }
    check_graph(tasks, problems);
    for task in with_templates(tasks) {
        check_own_paths(task, problems);
    }
    check_overlaps(tasks, problems);
    check_scopeless_artifacts(tasks, problems);
    super::hidden::check(tasks, problems);
}

fn check_scopeless_artifacts(tasks: &[Task], problems: &mut Problems) {
    let mut reserved = None;
    for task in tasks.iter().filter(|task| task.scopeless) {
        for artifact in &task.artifacts {
            if reserved.get_or_insert_with(|| Reserved::of(tasks)).covers(artifact.as_str()) {
                let message = format!("{artifact} is protected, or lies in another task's scope");
                problems.add(Location::Task(task.id.as_str()).key("artifacts"), message);
            }
        }
    }
}

/// The tasks, and then the templates of the tasks that they will generate.
pub(super) fn with_templates(tasks: &[Task]) -> impl Iterator<Item = &Task> {
    tasks.iter().chain(tasks.iter().filter_map(Task::template))
}

fn check_graph(tasks: &[Task], problems: &mut Problems) {
    let mut ids = HashSet::new();
    for task in tasks {
        if !ids.insert(task.id.as_str()) {
            problems.add(Location::Task(task.id.as_str()).key("id"), "is used by another task too");
        }
    }

    let mut unknown_so_far = 0;
    for task in tasks {
        let at = Location::Task(task.id.as_str());
        for dependency in task.depends_on.iter().map(TaskId::as_str) {
            if ids.contains(dependency) {
                continue;
            }
            let mut message = format!("no task is named \"{dependency}\"");
            if unknown_so_far < MAX_SUGGESTIONS {
                message += &did_you_mean(dependency, ids.iter().copied());
            }
            unknown_so_far += 1;
            problems.add(at.key("dependsOn"), message);
        }
    }

    if let Some(cycle) = Graph::of(tasks).cycle() {
        let names: Vec<&str> = cycle.iter().map(|&task| tasks[task].id.as_str()).collect();
        problems.add(Location::Task(names[0]).key("dependsOn"), format_args!("forms a cycle: {}", names.join(" -> ")));
    }
}

fn check_own_paths(task: &Task, problems: &mut Problems) {
    let at = Location::Task(task.id.as_str());
    for (field, paths) in [("scope", &task.scope), ("shared", &task.shared)] {
        for path in paths {
            problems.check(at.key(field), path.require_writable());
        }
    }
    let scope: HashSet<&str> = task.scope.iter().map(RelPath::as_str).collect();
    for artifact in &task.artifacts {
        if task.scopeless || enclosing(artifact.as_str()).any(|folder| scope.contains(folder)) {
            problems.check(at.key("artifacts"), artifact.require_writable());
        } else {
            problems.add(at.key("artifacts"), format_args!("{artifact} lies outside the task's scope"));
        }
    }
}

fn check_overlaps(tasks: &[Task], problems: &mut Problems) {
    // Of equal paths the first is taken for the outer one, so the paths that may be written come first.
    let mut uses = Vec::new();
    for role in [Role::Scope, Role::Shared, Role::Resource] {
        for task in with_templates(tasks) {
            let paths = match role {
                Role::Scope => &task.scope,
                Role::Shared => &task.shared,
                Role::Resource => &task.resources,
            };
            uses.extend(paths.iter().map(|path| (path, PathUse { task: &task.id, role })));
        }
    }

    let mut reported_resources = HashSet::new();
    nestings(uses, |(outer, outer_use), (inner, inner_use)| {
        let other = outer_use.task;
        let task = inner_use.task;
        let at = Location::Task(task.as_str());
        match (outer_use.role, inner_use.role) {
            (Role::Scope, Role::Scope) => {
                if other != task {
                    let field = format!("scope ({inner} and {outer})");
                    let message = format!("Overlapping exclusive write scopes: {other} and {task}");
                    problems.add(at.key(&field), message);
                    problems.remedy = Some(SHARE_INSTEAD);
                }
            }
            (Role::Scope, Role::Shared) => {
                problems.add(at.key("shared"), format_args!("{inner} overlaps the scope {outer} of task {other}"));
                problems.remedy = Some(SHARE_INSTEAD);
            }
            (Role::Shared, Role::Scope) => {
                problems.add(at.key("scope"), format_args!("{inner} overlaps {outer}, which task {other} shares"));
                problems.remedy = Some(SHARE_INSTEAD);
            }
            (Role::Shared, Role::Shared) => {
                if outer != inner {
                    let message = format!("{inner} overlaps {outer} of task {other}; share the same path");
                    problems.add(at.key("shared"), message);
                }
            }
            (Role::Scope | Role::Shared, Role::Resource) => {
                if reported_resources.insert(inner) {
                    let message = format!("Verifier/resource lies in a worker write scope: {inner}");
                    problems.add(at.key("resources"), message);
                }
            }
            // A resource is a file, so only other mentions of the same resource lie within it.
            (Role::Resource, _) => {}
        }
    });
}
