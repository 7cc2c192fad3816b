//! How many of a plan's tasks can really run at once.

use std::collections::BTreeSet;

use super::{Plan, RelPath, Task};

/// Why fewer tasks run at once than `maxParallel` allows.
#[derive(Debug, PartialEq)]
pub struct Bottleneck {
    /// The most that run at once, if every task takes as long as the others.
    pub width: usize,
    /// Some had to wait for tasks that they depend on.
    pub dependencies: bool,
    /// The paths and locks for which some had to wait their turn.
    pub turns: BTreeSet<RelPath>,
}

impl Plan {
    /// `None` if as many tasks can run at once as are allowed to, or if the plan is still to grow.
    pub fn bottleneck(&self) -> Option<Bottleneck> {
        if self.tasks.iter().any(|task| task.generates.is_some()) {
            return None;
        }
        let wanted = self.tasks.len().min(self.max_parallel as usize);
        let graph = self.graph();
        let mut found = Bottleneck { width: 0, dependencies: false, turns: BTreeSet::new() };
        let mut is_done = vec![false; self.tasks.len()];
        let mut waiting = graph.by_urgency().to_vec();
        while !waiting.is_empty() && found.width < wanted {
            let mut running = Vec::new();
            let mut taken = BTreeSet::new();
            for &task in &waiting {
                if running.len() == wanted {
                    break;
                }
                if graph.dependencies(task).iter().any(|&dependency| !is_done[dependency]) {
                    found.dependencies = true;
                    continue;
                }
                let turns = usual_turns(&self.tasks[task]);
                match turns.iter().find(|path| taken.contains(*path)) {
                    Some(path) => _ = found.turns.insert(path.clone()),
                    None => {
                        taken.extend(turns);
                        running.push(task);
                    }
                }
            }
            found.width = found.width.max(running.len());
            for task in running {
                is_done[task] = true;
            }
            waiting.retain(|&task| !is_done[task]);
        }
        if found.width < wanted { Some(found) } else { None }
    }
}

fn usual_turns(task: &Task) -> Vec<RelPath> {
    task.turns(task.isolate != Some(false))
}
