//! Starting an agent as the user's shell would: in its present version, and in the session that it had.

use super::reader::RunReader;
use super::transaction::change_run;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{AgentReport, Attempt, Obstacle, Phase, Reads, Run, Spent, Stop, TurnedAway, Usage};
use crate::plan::{Adapter, Execution};
use crate::runner::{Job, JobResult, key_variable, reports_whole_session};
use crate::state::NewBlobs;
use crate::sys;

/// Agents update themselves, so a new executable is pinned and recorded. One in the project could be a worker's doing.
pub(super) fn pin_if_updated(reader: &RunReader, execution: &Execution) -> Result<()> {
    if execution.adapter == Adapter::Command {
        return Ok(());
    }
    let workspace = &reader.project.workspace;
    let Ok((program, digest)) = workspace.scanner().program(execution.invocation()) else { return Ok(()) };
    let real = dunce::canonicalize(&program).unwrap_or_default();
    if program.starts_with(workspace.root()) || real.starts_with(workspace.root()) {
        return Ok(());
    }
    loop {
        let run = reader.load()?;
        if run.has_pinned(execution, digest) {
            return Ok(());
        }
        let pin = |run: &mut Run, _: &[_]| {
            run.pin_update(execution, digest, sys::now());
            Ok(())
        };
        if change_run(reader, &Reads::of_plan(&run), &NewBlobs::default(), pin)?.is_some() {
            let command = &execution.command;
            reader
                .project
                .note(format_args!("{command} has been updated, and is pinned again as {:.12}.", digest.to_string()));
        }
    }
}

/// An update can take an agent's executable away for a while. A run that waits sits that out like an outage.
pub(super) fn outage_if_gone(reader: &RunReader, execution: &Execution) -> Option<Error> {
    if execution.adapter == Adapter::Command
        || reader.project.workspace.scanner().program(execution.invocation()).is_ok()
    {
        return None;
    }
    let agent = execution.name();
    let why = format!("The program of {agent} is gone. It may be updating itself.");
    let refusal = TurnedAway { provider: execution.provider(), agent, obstacle: Obstacle::Overloaded, resets_at: None };
    Some(ErrorKind::TurnedAway { refusal, why }.into())
}

/// A session that an agent can go on with.
pub(super) struct Session {
    pub id: String,
    /// What the earlier attempts in it have used.
    used: Usage,
}

impl Session {
    /// The session of the task's last attempt, if the same agent had it in the same folder. Its memory of paths
    /// would mislead it in another. One in which it hung is not trusted again.
    pub fn to_resume(attempts: &[Attempt], worker: usize, job: &Job) -> Option<Self> {
        let last = attempts.last()?;
        let receipt = last.receipt()?;
        let id = receipt.agent.as_ref()?.thread_id.clone()?;
        let is_alike = last.worker == worker && receipt.folder == job.cwd.to_string_lossy();
        // The id becomes an argument, and it came from the agent's output.
        let is_plain = id.starts_with(char::is_alphanumeric) && !id.contains(char::is_control);
        if !is_alike || !is_plain || receipt.ending.stop == Some(Stop::Idle) {
            return None;
        }
        Some(Self { id, used: used_in_last_session(attempts)? })
    }

    /// Whether a job that was to go on with the session failed before it did anything, as when the session is gone.
    pub fn was_lost(result: &JobResult) -> bool {
        let did_nothing =
            |agent: &AgentReport| !agent.completed && agent.obstacle.is_none() && agent.tool_calls == Some(0);
        result.ending.stop.is_none() && result.agent.as_ref().is_some_and(did_nothing)
    }

    /// Leaves in the report only what this attempt has used.
    pub fn deduct_from(&self, adapter: Adapter, report: &mut AgentReport) {
        let Spent { input_tokens, output_tokens, cost_usd } = without_earlier(adapter, Spent::of(report), &self.used);
        report.input_tokens = input_tokens;
        report.output_tokens = output_tokens;
        report.cost_usd = cost_usd;
    }
}

fn used_in_last_session(attempts: &[Attempt]) -> Option<Usage> {
    let mut used = Usage::default();
    for receipt in attempts.iter().rev().map_while(Attempt::receipt) {
        used.add(receipt.agent.as_ref()?);
        if !receipt.resumed {
            break;
        }
    }
    Some(used)
}

/// What an agent has reported in a resumed session, less what the `earlier` attempts in that session had used.
fn without_earlier(adapter: Adapter, mut spent: Spent, earlier: &Usage) -> Spent {
    // ACP counts tokens by the turn, and cost by the session. A cost that has fallen was counted afresh.
    if adapter.speaks_acp()
        && let Some(cost) = &mut spent.cost_usd
        && let Some(earlier) = earlier.cost_usd
        && earlier <= *cost
    {
        *cost -= earlier;
    }
    // Without any output it is an estimate, made for this attempt alone.
    if !reports_whole_session(adapter) || spent.output_tokens == 0 || spent.input_tokens < earlier.input_tokens {
        return spent;
    }
    Spent {
        input_tokens: spent.input_tokens - earlier.input_tokens,
        output_tokens: spent.output_tokens.saturating_sub(earlier.output_tokens),
        cost_usd: spent.cost_usd.map(|cost| (cost - earlier.cost_usd.unwrap_or(0.0)).max(0.0)),
    }
}

/// What the task's worker or reviewer was last seen to have used, if nexus died before it could record that.
pub(super) fn unrecorded_use(reader: &RunReader, run: &Run, task: usize) -> Option<Spent> {
    let (attempt, earlier) = run.tasks[task].attempts.split_last()?;
    let began = match attempt.phase() {
        Phase::Working => attempt.started_at,
        Phase::Checking => attempt.verification.as_ref()?.started_at,
        _ => return None,
    };
    let seen = reader.lease(&run.task(task).id, attempt.id).activity(began)?;
    if !seen.resumed {
        return Some(seen.spent);
    }
    Some(without_earlier(run.worker_of(task, attempt)?.adapter, seen.spent, &used_in_last_session(earlier)?))
}

/// Why the agent was not served, in a sentence or two.
pub fn describe_refusal(no: &TurnedAway, execution: &Execution) -> String {
    let agent = &no.agent;
    match (no.obstacle, no.resets_at) {
        (Obstacle::Authentication, _) => {
            let key = key_variable(execution.adapter).unwrap_or("its API key");
            format!("{agent} could not authenticate. Set {key}, or log it in.")
        }
        (Obstacle::Quota, Some(reset)) => format!("The quota of {agent} is used up until {}.", sys::local_time(reset)),
        (Obstacle::Quota, None) => format!("The quota or the balance of {agent} is used up."),
        (Obstacle::UnknownModel, _) => format!("The provider of {agent} does not have that model, or that address."),
        (Obstacle::RateLimit, _) => format!("{agent} is being rate-limited."),
        (Obstacle::Overloaded | Obstacle::Approval, _) => format!("The provider of {agent} is overloaded or down."),
    }
}
