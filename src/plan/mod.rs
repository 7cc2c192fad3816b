//! The validated task graph, and the ids and paths it is made of. There is no I/O here:
//! whatever a plan needs to know about the project, it asks through [`Files`].

mod budget;
mod digest;
mod doubt_kind;
mod generation;
mod graph;
mod hidden;
mod id;
pub mod json;
mod layout;
mod overview;
mod path;
mod problems;
mod program;
mod read;
mod reserved;
mod setup;
mod shipping;
mod source;
mod suggest;
mod task;
#[cfg(test)]
mod tests;
mod tool_rule;
mod widening;
mod width;
mod writable;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use budget::Budget;
pub use digest::Digest;
pub use doubt_kind::DoubtKind;
pub use generation::{Generation, MAX_LIST_BYTES};
pub use graph::Graph;
pub use hidden::{CONCEALED_COMMAND, Hidden};
pub use id::{CheckId, CheckpointName, LockName, RunId, TaskId};
use overview::Overview;
pub use path::{RelPath, STATE_FOLDER, enclosing, nestings};
pub use problems::Problems;
pub use program::{Adapter, BUILT_IN, Check, Execution, Invocation, Provider, Sandbox};
pub use program::{VALIDATE, Variables, looks_secret};
pub use read::{Files, read};
pub use reserved::Reserved;
pub use setup::{SETUP_ID, Setup, Trigger};
pub use shipping::{ABOUT_THE_VERDICT, Shipping};
pub use source::schema;
pub use suggest::{closest, did_you_mean, is_misspelling};
pub use task::{Checkpoint, Policy, Task, UatMode};
pub use tool_rule::ToolRule;
pub use width::Bottleneck;
pub use writable::OutsidePath;

pub const MAX_TASKS: usize = 2000;
const MAX_CHECKS: usize = 30;
/// The key of `config` under which `nexus do` keeps its goal.
pub const GOAL_SETTING: &str = "goal";
pub const MAX_PLAN_BYTES: u64 = 16 << 20;

/// A plan that passed every rule, with its resources and executables pinned.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub id: RunId,
    pub max_parallel: u32,
    pub config: BTreeMap<String, Setting>,
    #[serde(deserialize_with = "reserved::read_tasks")]
    pub tasks: Vec<Task>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// The mode is pinned only if some task [needs a human trial](Task::needs_human_trial).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uat: Option<UatMode>,
    #[serde(skip)]
    graph: OnceLock<Graph>,
    #[serde(skip)]
    overview: OnceLock<Overview>,
}

/// A `config` value. nexus only carries it along.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "must be a string, a number or a boolean")]
pub enum Setting {
    Flag(bool),
    Number(serde_json::Number),
    Text(String),
    Null,
}

impl Plan {
    pub fn graph(&self) -> &Graph {
        self.graph.get_or_init(|| Graph::of(&self.tasks))
    }

    pub fn task(&self, id: &TaskId) -> Option<&Task> {
        self.graph().index_of(id).map(|index| &self.tasks[index])
    }

    /// What the user asked for, if the plan was made from that.
    pub fn goal(&self) -> Option<&str> {
        match self.config.get(GOAL_SETTING) {
            Some(Setting::Text(goal)) => Some(goal),
            Some(_) | None => None,
        }
    }

    /// Every name in the `passEnv` of any worker or check.
    pub fn passed_variables(&self) -> &BTreeSet<String> {
        &self.overview().passed_variables
    }

    /// The first execution of each adapter that the plan uses.
    pub fn first_executions(&self) -> &[Execution] {
        &self.overview().first_executions
    }

    pub fn has_shared_paths(&self) -> bool {
        self.overview().has_shared_paths
    }

    fn overview(&self) -> &Overview {
        self.overview.get_or_init(|| Overview::of(self))
    }

    /// Whether some task lists this path, or a folder above it, as one that it writes.
    pub fn may_write(&self, path: &str) -> bool {
        self.tasks.iter().any(|task| task.lists(path))
    }

    /// A plan of just this task, by which its checks can be tried.
    pub fn alone(&self, task: &Task, id: RunId) -> Self {
        let task = Task { depends_on: Vec::new(), artifacts: Vec::new(), generates: None, ..task.clone() };
        Self { id, ..self.replacing_tasks(vec![task]) }
    }

    /// A copy of the plan that has other tasks. The caller checks that they fit together.
    fn replacing_tasks(&self, mut tasks: Vec<Task>) -> Self {
        reserved::share(&mut tasks);
        Self {
            setup: self.setup.clone(),
            id: self.id.clone(),
            config: self.config.clone(),
            tasks,
            graph: OnceLock::new(),
            overview: OnceLock::new(),
            ..*self
        }
    }
}
