//! How tasks fit together: unique ids, a graph without cycles, paths that do not collide.

use std::collections::HashSet;

use super::problems::At;
use super::{Graph, MAX_TASKS, Problems, RelPath, Task, closest, enclosing, nestings};

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Scope,
    Shared,
    Resource,
}

pub(super) fn check(tasks: &[Task], problems: &mut Problems) {
    if tasks.len() > MAX_TASKS {
        problems.add(At::Plan.key("tasks"), format_args!("must list 1 to {MAX_TASKS} tasks"));
    }
    check_graph(tasks, problems);
    tasks.iter().chain(tasks.iter().filter_map(Task::template)).for_each(|task| check_own_paths(task, problems));
    check_paths(tasks, problems);
}

fn check_own_paths(task: &Task, problems: &mut Problems) {
    let at = At::Task(task.id.as_str());
    for (field, paths) in [("scope", &task.scope), ("shared", &task.shared)] {
        paths.iter().filter_map(RelPath::unwritable).for_each(|why| problems.add(at.key(field), why));
    }
    let scope: HashSet<_> = task.scope.iter().map(RelPath::as_str).collect();
    for artifact in &task.artifacts {
        if !enclosing(artifact.as_str()).any(|folder| scope.contains(folder)) {
            problems.add(at.key("artifacts"), format_args!("{artifact} lies outside the task's scope"));
        } else if let Some(why) = artifact.unwritable() {
            problems.add(at.key("artifacts"), why);
        }
    }
}

fn check_graph(tasks: &[Task], problems: &mut Problems) {
    let mut ids = HashSet::new();
    for task in tasks.iter().filter(|task| !ids.insert(&task.id)) {
        problems.add(At::Task(task.id.as_str()).key("id"), "is used by another task too");
    }
    // Each suggestion looks at every id, so only the first few faults get one.
    let mut suggestions = 0..20;
    for task in tasks {
        for unknown in task.depends_on.iter().filter(|id| !ids.contains(id)) {
            let meant = suggestions.next().and_then(|_| closest(unknown.as_str(), ids.iter().map(|id| id.as_str())));
            let advice = meant.map(|id| format!("; did you mean \"{id}\"?")).unwrap_or_default();
            problems.add(
                At::Task(task.id.as_str()).key("dependsOn"),
                format_args!("no task is named \"{unknown}\"{advice}"),
            );
        }
    }
    if let Some(cycle) = Graph::of(tasks).cycle() {
        let names: Vec<_> = cycle.iter().map(|&task| tasks[task].id.as_str()).collect();
        problems.add(At::Task(names[0]).key("dependsOn"), format_args!("forms a cycle: {}", names.join(" -> ")));
    }
}

fn check_paths(tasks: &[Task], problems: &mut Problems) {
    let uses = |kind: Use| {
        tasks.iter().chain(tasks.iter().filter_map(Task::template)).flat_map(move |task| {
            let paths = match kind {
                Use::Scope => &task.scope,
                Use::Shared => &task.shared,
                Use::Resource => &task.resources,
            };
            paths.iter().map(move |path| (path, (kind, task.id.as_str())))
        })
    };
    let mut exposed = HashSet::new();
    let all = uses(Use::Scope).chain(uses(Use::Shared)).chain(uses(Use::Resource));
    nestings(all, |(outer, &(outer_use, a)), (inner, &(inner_use, b))| {
        let (field, message) = match (outer_use, inner_use) {
            (Use::Scope, Use::Scope) if a == b => return,
            (Use::Shared, Use::Shared) if outer == inner => return,
            (Use::Resource, _) => return,
            (Use::Scope, Use::Scope) => {
                let place = format!("scope ({inner} and {outer})");
                return problems
                    .add(At::Task(b).key(&place), format_args!("Overlapping exclusive write scopes: {a} and {b}"));
            }
            (_, Use::Resource) if !exposed.insert(inner) => return,
            (_, Use::Resource) => ("resources", format!("Verifier/resource lies in a worker write scope: {inner}")),
            (Use::Shared, Use::Shared) => {
                ("shared", format!("{inner} overlaps {outer} of task {a}; share the same path"))
            }
            (Use::Scope, Use::Shared) => ("shared", format!("{inner} overlaps the scope {outer} of task {a}")),
            (Use::Shared, Use::Scope) => ("scope", format!("{inner} overlaps {outer}, which task {a} shares")),
        };
        problems.add(At::Task(b).key(field), message);
    });
}
