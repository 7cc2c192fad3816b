//! Dependencies between tasks. A task is named here by its position in the plan.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::sync::OnceLock;

use super::{Task, TaskId};

#[derive(Clone, Debug)]
pub struct Graph {
    index: HashMap<TaskId, usize>,
    dependencies: Vec<Vec<usize>>,
    order: Vec<usize>,
    /// Where each task is in `order`.
    ranks: Vec<usize>,
    by_urgency: OnceLock<Vec<usize>>,
}

impl Graph {
    /// The tasks need not be valid yet. An unknown dependency is left out, and [`Self::cycle`] finds a cycle.
    pub(super) fn of(tasks: &[Task]) -> Self {
        let mut index = HashMap::with_capacity(tasks.len());
        for (position, task) in tasks.iter().enumerate() {
            index.insert(task.id.clone(), position);
        }
        let mut dependencies = Vec::with_capacity(tasks.len());
        for task in tasks {
            dependencies.push(task.depends_on.iter().filter_map(|id| index.get(id).copied()).collect());
        }
        let order = topological_order(&dependencies);
        let mut ranks = vec![usize::MAX; tasks.len()];
        for (rank, &task) in order.iter().enumerate() {
            ranks[task] = rank;
        }
        Self { index, dependencies, order, ranks, by_urgency: OnceLock::new() }
    }

    pub fn index_of(&self, id: &TaskId) -> Option<usize> {
        self.index.get(id).copied()
    }

    pub fn dependencies(&self, task: usize) -> &[usize] {
        &self.dependencies[task]
    }

    /// Every task, after all that it depends on.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// These tasks, as [`order`](Self::order) has them.
    pub fn in_order(&self, tasks: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut tasks = Vec::from_iter(tasks);
        tasks.sort_unstable_by_key(|&task| self.ranks[task]);
        tasks
    }

    /// `task` and everything upstream of it, dependencies first.
    pub fn lineage(&self, task: usize) -> Vec<usize> {
        let mut is_found = vec![false; self.dependencies.len()];
        is_found[task] = true;
        let mut found = vec![task];
        let mut next = 0;
        while let Some(&task) = found.get(next) {
            for &dependency in &self.dependencies[task] {
                if !is_found[dependency] {
                    is_found[dependency] = true;
                    found.push(dependency);
                }
            }
            next += 1;
        }
        self.in_order(found)
    }

    /// Every task, starting with those for which the longest chain of dependents waits.
    pub fn by_urgency(&self) -> &[usize] {
        self.by_urgency.get_or_init(|| self.sort_by_urgency())
    }

    fn sort_by_urgency(&self) -> Vec<usize> {
        let mut chain_length = vec![0; self.dependencies.len()];
        for &task in self.order.iter().rev() {
            for &dependency in &self.dependencies[task] {
                chain_length[dependency] = chain_length[dependency].max(chain_length[task] + 1);
            }
        }
        let mut tasks: Vec<usize> = (0..chain_length.len()).collect();
        tasks.sort_by_key(|&task| Reverse(chain_length[task]));
        tasks
    }

    /// One cycle, if there is any, with its first task again at the end.
    pub(super) fn cycle(&self) -> Option<Vec<usize>> {
        let mut is_stuck = vec![true; self.dependencies.len()];
        for &task in &self.order {
            is_stuck[task] = false;
        }
        // Each stuck task waits for another, so following them must come round to one a second time.
        let mut task = is_stuck.iter().position(|&stuck| stuck)?;
        let mut trail = Vec::new();
        loop {
            if let Some(start) = trail.iter().position(|&earlier| earlier == task) {
                trail.push(task);
                return Some(trail.split_off(start));
            }
            trail.push(task);
            task = *self.dependencies[task].iter().find(|&&dependency| is_stuck[dependency])?;
        }
    }
}

/// Kahn's algorithm. A task that lies on a cycle, or waits for one, is left out.
fn topological_order(dependencies: &[Vec<usize>]) -> Vec<usize> {
    let mut dependents = vec![Vec::new(); dependencies.len()];
    for (task, needed) in dependencies.iter().enumerate() {
        for &dependency in needed {
            dependents[dependency].push(task);
        }
    }
    let mut waiting_for: Vec<usize> = dependencies.iter().map(Vec::len).collect();
    let mut ready: VecDeque<usize> = (0..dependencies.len()).filter(|&task| waiting_for[task] == 0).collect();
    let mut order = Vec::with_capacity(dependencies.len());
    while let Some(task) = ready.pop_front() {
        order.push(task);
        for &dependent in &dependents[task] {
            waiting_for[dependent] -= 1;
            if waiting_for[dependent] == 0 {
                ready.push_back(dependent);
            }
        }
    }
    order
}
