//! Dependencies between tasks, by position in the plan.

use std::collections::HashMap;

use super::{Task, TaskId};

#[derive(Clone, Debug)]
pub struct Graph {
    index: HashMap<TaskId, usize>,
    dependencies: Vec<Vec<usize>>,
    order: Vec<usize>,
}

impl Graph {
    /// Unknown dependencies are left out, and so is from `order` whatever waits on a cycle.
    pub(super) fn of(tasks: &[Task]) -> Self {
        let index: HashMap<_, _> = tasks.iter().enumerate().map(|(i, task)| (task.id.clone(), i)).collect();
        let dependencies: Vec<Vec<usize>> =
            tasks.iter().map(|task| task.depends_on.iter().filter_map(|id| index.get(id).copied()).collect()).collect();
        let mut dependents = vec![Vec::new(); tasks.len()];
        for (task, needs) in dependencies.iter().enumerate() {
            needs.iter().for_each(|&dependency| dependents[dependency].push(task));
        }
        let mut waiting: Vec<usize> = dependencies.iter().map(Vec::len).collect();
        let mut order: Vec<usize> = (0..tasks.len()).filter(|&task| waiting[task] == 0).collect();
        let mut next = 0;
        while let Some(&task) = order.get(next) {
            next += 1;
            for &dependent in &dependents[task] {
                waiting[dependent] -= 1;
                if waiting[dependent] == 0 {
                    order.push(dependent);
                }
            }
        }
        Self { index, dependencies, order }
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

    /// `task` and everything upstream of it, dependencies first.
    pub fn lineage(&self, task: usize) -> Vec<usize> {
        let mut wanted = vec![false; self.dependencies.len()];
        wanted[task] = true;
        for &task in self.order.iter().rev() {
            if wanted[task] {
                self.dependencies[task].iter().for_each(|&dependency| wanted[dependency] = true);
            }
        }
        self.order.iter().copied().filter(|&task| wanted[task]).collect()
    }

    /// Every task, those that head the longest chain of dependents first.
    pub fn by_urgency(&self) -> Vec<usize> {
        let mut chain = vec![0; self.dependencies.len()];
        for &task in self.order.iter().rev() {
            for &dependency in &self.dependencies[task] {
                chain[dependency] = chain[dependency].max(chain[task] + 1);
            }
        }
        let mut tasks: Vec<usize> = (0..chain.len()).collect();
        tasks.sort_by_key(|&task| std::cmp::Reverse(chain[task]));
        tasks
    }

    /// One cycle, with its first task again at the end.
    pub(super) fn cycle(&self) -> Option<Vec<usize>> {
        let mut stuck = vec![true; self.dependencies.len()];
        self.order.iter().for_each(|&task| stuck[task] = false);
        let mut walk = vec![stuck.iter().position(|&stuck| stuck)?];
        loop {
            let next = *self.dependencies[*walk.last()?].iter().find(|&&dependency| stuck[dependency])?;
            let seen = walk.iter().position(|&task| task == next);
            walk.push(next);
            if let Some(start) = seen {
                return Some(walk.split_off(start));
            }
        }
    }
}
