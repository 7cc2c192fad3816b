//! How the work is to be done and judged: what the user asked for, and the rest as the project and the machine have it.

use std::time::Duration;

use serde_json::{Value, json};

use super::{AgentChoice, Request};
use crate::actions::Project;
use crate::error::{Error, Result};
use crate::plan::{Adapter, Plan, RunId};
use crate::workflows::draft::{self, AGENTS_AT_ONCE, ATTEMPTS, Agent, CommandWords, Draft, unless_empty};
use crate::workflows::written::Item;
use crate::workflows::{detect, resuming};

/// Hosts cost nexus nothing, so as many may work at once as a plan allows.
const HOSTS_AT_ONCE: u32 = 32;
/// The first run of the checks may have everything to build.
const FIRST_TIMEOUT_MS: u32 = 3_600_000;
/// Later runs share the machine with workers and with each other.
const SLOWDOWN: u32 = 4;

pub(super) struct Settings {
    pub checks: Vec<CommandWords>,
    pub agent: Option<Agent>,
    review: bool,
    jobs: u32,
    timeout_ms: u32,
}

impl Settings {
    /// What the request leaves open comes from the `earlier` plan of the same work, if there is one.
    pub fn of(project: &Project, request: &Request, earlier: Option<&Plan>) -> Result<Self> {
        let root = project.workspace.root();
        let earlier_task = earlier.map(|plan| &plan.tasks[0]);
        let checks = match earlier_task {
            _ if !request.checks.is_empty() => request.checks.clone(),
            Some(task) => resuming::commands_of(task),
            None => vec![detect::test_command(root).ok_or_else(|| no_tests(project))?],
        };

        let earlier_agent = earlier_task.and_then(resuming::agent_of);
        let adapter = match request.agent {
            AgentChoice::Named(adapter) => Some(adapter),
            AgentChoice::Nobody => None,
            AgentChoice::FirstInstalled if earlier.is_some() => earlier_agent.as_ref().map(|agent| agent.adapter),
            AgentChoice::FirstInstalled => installed_agent(project),
        };
        if let Some(command) = adapter.and_then(Adapter::default_command)
            && !detect::is_installed(command, root)
        {
            return Err(
                Error::input(format!("{command} is not on PATH.")).hint("Install it, or choose another --agent.")
            );
        }
        if adapter.is_none() && request.model.is_some() {
            return Err(Error::usage("--model needs an agent, and there is none."));
        }
        let same_agent = earlier_agent.filter(|agent| Some(agent.adapter) == adapter);
        let model = request.model.clone().or(same_agent.and_then(|agent| agent.model));

        let had_none = earlier_task.is_some_and(|task| task.execution.is_some() && task.review.is_none());
        let usual_jobs = if adapter.is_some() { AGENTS_AT_ONCE } else { HOSTS_AT_ONCE };
        Ok(Self {
            checks,
            agent: adapter.map(|adapter| Agent { adapter, model }),
            review: adapter.is_some() && !request.without_review && !had_none,
            jobs: request.jobs.or(earlier.map(|plan| plan.max_parallel)).unwrap_or(usual_jobs),
            timeout_ms: earlier_task.map_or(FIRST_TIMEOUT_MS, |task| task.checks[0].timeout_ms),
        })
    }

    pub fn require_same(&self, project: &Project, plan: &Plan) -> Result<()> {
        resuming::require_same(project, plan, &self.checks, self.agent.as_ref())?;
        if self.review != plan.tasks[0].review.is_some() {
            return Err(resuming::another_plan(project, &plan.id, " Its work is reviewed."));
        }
        Ok(())
    }

    /// Sets the checks' time limit, now that they are known to take this long.
    pub fn allow_for(&mut self, taken: Duration) {
        const MINUTE_MS: u32 = 60_000;
        const DAY_MS: u32 = 24 * 60 * MINUTE_MS;
        let needed = u32::try_from((taken * SLOWDOWN).as_millis()).unwrap_or(DAY_MS).min(DAY_MS);
        self.timeout_ms = needed.next_multiple_of(MINUTE_MS).max(draft::CHECK_TIMEOUT_MS);
    }

    pub fn draft(&self, project: &Project, id: RunId, items: &[Item], context: String) -> Draft {
        let tasks = items.iter().map(|item| {
            json!({
                "id": item.id,
                "objective": item.objective,
            "context": if item.context.is_empty() { None } else { Some(format!("{}\n\n{context}", item.context)) },
                "acceptance": unless_empty(&item.acceptance),
                "dependsOn": unless_empty(&item.depends_on),
            })
        });
        let mut draft = Draft::new(id, tasks.collect()).with_setup_of(project);
        draft.max_parallel = self.jobs;
        draft.defaults = json!({
            "context": context,
            "maxAttempts": ATTEMPTS,
            "resources": unless_empty(&draft::file_arguments(project, &self.checks)),
            "checks": draft::checks("test", &self.checks, self.timeout_ms),
            "execution": self.agent.as_ref().map(|agent| draft::execution(agent, &self.checks)),
            "review": if self.review { Value::Bool(true) } else { Value::Null },
        });
        draft
    }
}

fn installed_agent(project: &Project) -> Option<Adapter> {
    let is_installed = |agent: &Adapter| {
        agent.default_command().is_some_and(|command| detect::is_installed(command, project.workspace.root()))
    };
    let found = Adapter::AGENTS.into_iter().find(is_installed);
    if found.is_none() {
        let names = Vec::from_iter(Adapter::agent_names()).join(", ");
        project.note(format!("No agent is on PATH ({names}), so the tasks wait for nexus claim."));
    }
    found
}

fn no_tests(project: &Project) -> Error {
    Error::input(format!("No test command was found in {}.", project.workspace.root().display()))
        .hint("Name what the work must pass, such as --check \"make test\".")
}
