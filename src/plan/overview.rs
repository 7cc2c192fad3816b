//! What each step of a run asks of the whole plan. It is worked out once, since a plan can have thousands of tasks.

use std::collections::BTreeSet;

use super::{Execution, Plan};

#[derive(Clone, Debug, Default)]
pub(super) struct Overview {
    pub passed_variables: BTreeSet<String>,
    pub first_executions: Vec<Execution>,
    pub has_shared_paths: bool,
}

impl Overview {
    pub fn of(plan: &Plan) -> Self {
        let mut overview = Self::default();
        let mut names = BTreeSet::new();
        for task in &plan.tasks {
            overview.has_shared_paths |= !task.shared.is_empty();
            names.extend(task.checks.iter().flat_map(|check| &check.pass_env));
            for execution in task.executions() {
                names.extend(&execution.pass_env);
                if !overview.first_executions.iter().any(|first| first.adapter == execution.adapter) {
                    overview.first_executions.push(execution.clone());
                }
            }
        }
        names.extend(plan.setup.iter().flat_map(|setup| &setup.program.pass_env));
        Self { passed_variables: names.into_iter().cloned().collect(), ..overview }
    }
}
