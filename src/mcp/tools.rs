//! The tools. Each is its arguments, whose doc comments are what the client reads, and the action it calls.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::steps::{with_next, with_status};
use crate::actions::{self, CheckOptions, Claimed, PlanSource, Project};
use crate::error::{Error, Result};
use crate::plan::{RunId, TaskId};
use crate::runner::tail;

/// A reply shows at most this many failing tasks, or sections of a log, and this much of each stream.
const MOST_SHOWN: usize = 5;
const STREAM_BYTES: usize = 4000;

/// Takes a call's arguments, and gives its reply.
pub type Perform = fn(&Project, Value) -> Result<Value>;

/// A tool as the client is told of it, and the function that answers it.
pub struct Offer {
    pub tool: Tool,
    pub perform: Perform,
}

pub fn all() -> Vec<Offer> {
    vec![
        offer::<Create>("create"),
        offer::<Status>("status"),
        offer::<Claim>("claim"),
        offer::<Check>("check"),
        offer::<Done>("done"),
        offer::<Release>("release"),
        offer::<Logs>("logs"),
    ]
}

/// What a tool can change. Clients go by this to decide which calls a person must approve.
enum Effect {
    /// It changes nothing.
    Reads,
    /// It moves a run along, and runs no command but those that its plan already has, which are confined.
    FollowsPlan,
    /// It lets the caller choose commands that later calls will run, so it can do whatever a shell can.
    ChoosesCommands,
}

impl Effect {
    /// Each hint is spelled out, because a client takes a tool to be destructive and open-world unless told otherwise.
    fn annotations(self) -> ToolAnnotations {
        let hints = ToolAnnotations::new();
        match self {
            Self::Reads => hints.read_only(true).destructive(false).open_world(false),
            Self::FollowsPlan => hints.read_only(false).destructive(false).open_world(false),
            Self::ChoosesCommands => hints.read_only(false).destructive(true).open_world(true),
        }
    }
}

/// The arguments of one tool.
trait Call: DeserializeOwned + JsonSchema + 'static {
    const DESCRIPTION: &str;
    const EFFECT: Effect;

    fn perform(self, project: &Project) -> Result<Value>;
}

fn offer<C: Call>(name: &'static str) -> Offer {
    let annotations = C::EFFECT.annotations();
    let tool = Tool::new(name, C::DESCRIPTION, JsonObject::new()).with_input_schema::<C>().annotate(annotations);
    Offer { tool, perform: parse_and_perform::<C> }
}

fn parse_and_perform<C: Call>(project: &Project, arguments: Value) -> Result<Value> {
    let call: C = serde_path_to_error::deserialize(arguments).map_err(|error| {
        Error::input(format!("The arguments are not as expected: {error}")).hint("See the tool's input schema.")
    })?;
    call.perform(project)
}

fn run_status(project: &Project, run: RunId) -> Result<Value> {
    let report = actions::status(&project.run(run), false)?;
    Ok(with_status(&report, &report))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Create {
    /// The plan itself. Give this or file.
    plan: Option<JsonObject>,
    /// A plan file, relative to the project.
    file: Option<String>,
}

impl Call for Create {
    const DESCRIPTION: &str = "Create a run from a plan: {id, maxParallel, defaults?, tasks: [{id, objective, \
        acceptance?, dependsOn?, scope?: [paths only this task may write], artifacts?, resources?: [protected \
        files], idempotent: true if a retry is safe, checks: [{id, command, args, timeoutMs?, passEnv?}]}]}. Scopes \
        must not overlap. Checks run without a shell, and a file named in args must be a resource or an artifact.";
    const EFFECT: Effect = Effect::ChoosesCommands;

    fn perform(self, project: &Project) -> Result<Value> {
        let plan = match (self.plan, self.file) {
            (Some(plan), None) => project.pin(PlanSource::Text(&Value::Object(plan).to_string()))?,
            // Joining makes `-` an ordinary file name. It must not mean standard input, which carries the protocol.
            (None, Some(file)) => project.pin(PlanSource::File(&project.workspace.root().join(file)))?,
            (Some(_), Some(_)) | (None, None) => return Err(Error::input("Give either plan or file.")),
        };
        let run = project.create(plan, false)?;
        run_status(project, run.id.clone())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Status {
    /// Without it, every run's counts.
    run: Option<RunId>,
    /// Show this task's attempts and evidence.
    task: Option<TaskId>,
}

impl Call for Status {
    const DESCRIPTION: &str = "Count a run's tasks by state, and show what needs attention and the next step.";
    const EFFECT: Effect = Effect::Reads;

    fn perform(self, project: &Project) -> Result<Value> {
        match (self.run, self.task) {
            (run, Some(task)) => {
                let detail = actions::task_detail(&project.run_or_implied(run, Some(&task))?, &task)?;
                Ok(with_next(&detail, detail.status.advice.next.as_ref()))
            }
            (Some(run), None) => run_status(project, run),
            (None, None) => Ok(json!({ "runs": actions::overview(project)? })),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// Needed only if several are open.
    run: Option<RunId>,
    /// This task, rather than the next.
    task: Option<TaskId>,
    /// Your name, for the record.
    #[serde(rename = "as")]
    name: String,
    /// Work in a tree of your own, at `directory`. Use it when others work too.
    #[serde(default)]
    private: bool,
}

impl Call for Claim {
    const DESCRIPTION: &str = "Take the next task that is ready, and get its brief. No two callers get the same task. \
        Status waiting means that nothing is ready, and finished that every task is accepted.";
    const EFFECT: Effect = Effect::FollowsPlan;

    fn perform(self, project: &Project) -> Result<Value> {
        let reader = project.run_or_implied(self.run, self.task.as_ref())?;
        let claimed = actions::claim(&reader, self.task.as_ref(), &self.name, self.private)?;
        match &claimed {
            Claimed::Task(task) => {
                let reply = json!({
                    "status": "claimed",
                    "taskId": task.task_id,
                    "attemptId": task.attempt_id,
                    "directory": task.directory,
                    "brief": task.brief,
                });
                Ok(with_next(&reply, Some(&task.done)))
            }
            Claimed::Nothing(report) | Claimed::Finished(report) => Ok(with_status(&claimed, report)),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Check {
    /// Needed only if several are open.
    run: Option<RunId>,
    /// Without it, every task.
    task: Option<TaskId>,
}

impl Call for Check {
    const DESCRIPTION: &str = "Run checks on the files as they are. Records nothing and spends no attempt.";
    const EFFECT: Effect = Effect::FollowsPlan;

    fn perform(self, project: &Project) -> Result<Value> {
        let options = CheckOptions { jobs: 1, shard: None };
        let reader = project.run_or_implied(self.run, self.task.as_ref())?;
        let report = actions::check_run(&reader, self.task.as_slice(), options)?;
        let failed: Vec<_> = report.tasks.iter().filter(|task| !task.passed).collect();
        let mut failures = Vec::new();
        for task in failed.iter().take(MOST_SHOWN) {
            failures.push(json!({ "taskId": task.task_id, "problem": task.problem, "check": task.failed_check() }));
        }
        Ok(json!({
            "passed": report.passed,
            "total": report.tasks.len(),
            "failed": failed.len(),
            "failures": failures,
        }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Done {
    /// Needed only if several are open.
    run: Option<RunId>,
    task: TaskId,
    /// The attemptId from claim, or the nextAttemptId from a done that failed.
    attempt: String,
    /// What you did.
    summary: Option<String>,
}

impl Call for Done {
    const DESCRIPTION: &str = "Hand in claimed work: nexus runs its checks and accepts it if they pass. If they fail, \
        repair the work and follow next. Safe to repeat, for instance after a timeout.";
    const EFFECT: Effect = Effect::FollowsPlan;

    fn perform(self, project: &Project) -> Result<Value> {
        let reader = project.run_or_implied(self.run, Some(&self.task))?;
        let done = actions::done(&reader, &self.task, &self.attempt, self.summary.as_deref(), false)?;
        Ok(with_next(&done, done.next.as_ref()))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    /// Needed only if several are open.
    run: Option<RunId>,
    task: TaskId,
    /// The attempt's id.
    attempt: String,
    /// Why, for whoever claims the task next.
    reason: String,
}

impl Call for Release {
    const DESCRIPTION: &str = "Give up a claim. The files stay as they are, and the attempt is spent.";
    const EFFECT: Effect = Effect::FollowsPlan;

    fn perform(self, project: &Project) -> Result<Value> {
        let reader = project.run_or_implied(self.run, Some(&self.task))?;
        actions::release_claim(&reader, &self.task, &self.attempt, &self.reason)?;
        let status = actions::task_status(&reader, &self.task)?;
        Ok(with_next(&status, status.advice.next.as_ref()))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Logs {
    /// Needed only if several are open.
    run: Option<RunId>,
    task: TaskId,
    /// The attempt's number, from 1. Without it, the last.
    attempt: Option<usize>,
}

impl Call for Logs {
    const DESCRIPTION: &str = "Show the end of what a task's worker and checks printed.";
    const EFFECT: Effect = Effect::Reads;

    fn perform(self, project: &Project) -> Result<Value> {
        let reader = project.run_or_implied(self.run, Some(&self.task))?;
        let mut logs = actions::logs(&reader, &self.task, self.attempt)?;
        let older = logs.sections.len().saturating_sub(MOST_SHOWN);
        logs.sections.drain(..older);
        for section in &mut logs.sections {
            section.stdout = tail(&section.stdout, STREAM_BYTES).to_owned();
            section.stderr = tail(&section.stderr, STREAM_BYTES).to_owned();
        }
        Ok(json!(logs))
    }
}
