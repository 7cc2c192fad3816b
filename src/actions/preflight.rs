//! What is done with a plan before it has a run: trying its checks, and putting a question to its agent.

use uuid::Uuid;

use super::agents::describe_refusal;
use super::blame::{TreeRecipe, Variation};
use super::checks::CheckList;
use super::commit::take_turn;
use super::launch::{Assignment, job_for, place_job};
use super::private::can_use_trees;
use super::project::Project;
use super::reader::{RunReader, quote_inline};
use super::site::Site;
use crate::error::{Error, Result};
use crate::ledger::{AgentReport, CheckReceipt, Outcome, Receipt, Refusal, Run};
use crate::plan::{Check, Plan, Task};
use crate::runner::JobResult;
use crate::sys::{self, flock};

/// It speaks of the plan's first task. Only one process at a time has it for a run's id.
pub struct Preflight<'a> {
    reader: RunReader<'a>,
    plan: &'a Plan,
    _turn: flock::Held,
}

/// A check or a setup that did not pass.
pub struct FailedProgram {
    pub command: String,
    /// Completes "The check ...".
    pub ending: String,
    /// The end of what it printed.
    pub output: String,
}

impl<'a> Preflight<'a> {
    pub fn begin(project: &'a Project, plan: &'a Plan) -> Result<Self> {
        project.store.initialize()?;
        project.store.hide_from_git()?;
        let reader = project.run(plan.id.clone());
        can_use_trees(&reader).map_err(|why| Error::unavailable(format!("Private trees are unavailable: {why}.")))?;
        let turn = take_turn(&reader)?;
        Ok(Self { reader, plan, _turn: turn })
    }

    fn task(&self) -> &Task {
        &self.plan.tasks[0]
    }

    fn checks(&self) -> Result<CheckList<'a>, Refusal> {
        let project = self.reader.project;
        CheckList::new(project, self.plan, &project.workspace.scanner(), self.task())
    }

    pub fn check_in_project(&self) -> Result<Option<FailedProgram>> {
        let receipts = self.checks()?.run_in_project(&self.plan.id, self.task(), false)?;
        Ok(first_failure(&self.task().checks, &receipts))
    }

    /// Runs the checks as they will be run on work: confined, in a copy of the project.
    pub fn check_in_tree(&self) -> Result<Option<FailedProgram>> {
        let mut site = self.tree(self.task())?;
        let receipts = self.checks()?.redirected(&site)?.run(&mut site, None).receipts;
        Ok(first_failure(&self.task().checks, &receipts))
    }

    /// Runs the plan's setup in the project.
    pub fn set_up(&self) -> Result<Option<FailedProgram>> {
        let Some(setup) = &self.plan.setup else { return Ok(None) };
        let mut site = Site::project(&self.reader)?;
        let receipts = CheckList::for_setup(self.reader.project, self.plan, &site)?.run(&mut site, None).receipts;
        Ok(first_failure(std::slice::from_ref(&setup.program), &receipts))
    }

    /// Starts the agent on `brief` in a copy of the project whose changes are dropped. Its last message is its answer.
    pub fn ask(&self, brief: &str) -> Result<AgentReport> {
        let reader = &self.reader;
        let task = Task { checks: Vec::new(), ..self.task().clone() };
        let execution = task.execution.as_ref().ok_or(Refusal::NeedsHost)?;
        let lease = reader.lease(&task.id, Uuid::new_v4()).hold()?.ok_or(Refusal::Alive)?;
        let mut site = self.tree(&task)?;
        let assignment = Assignment { task: &task, execution, number: 1, brief, brief_name: "brief" };
        let unsaved = Run::new(self.plan.clone(), sys::now());
        let mut job = job_for(reader, &unsaved, &reader.project.workspace.scanner(), &assignment, &lease.lease)?;
        job.keeps_whole_message = true;
        job.add_project_instructions();
        let job = place_job(reader, job, execution, &site)?;

        let JobResult { ending, agent } = site.run(job);
        let report = agent.unwrap_or_default();
        if Receipt::outcome_of(&ending, Some(&report), &[]) == Outcome::Completed {
            return Ok(report);
        }
        let agent = &execution.command;
        let said = report.error.clone().unwrap_or_else(|| quote_inline(&ending));
        let error =
            Error::unavailable(format!("{agent} {} without an answer.\n{}", ending.describe(), indented(&said)));
        match report.turned_away(execution) {
            Some(no) => Err(error.hint(describe_refusal(&no, execution) + " --agent chooses another.")),
            None => Err(error),
        }
    }

    fn tree(&self, task: &Task) -> Result<Site<'a>> {
        TreeRecipe::default().make(&self.reader, task, Variation::default())
    }
}

impl Drop for Preflight<'_> {
    fn drop(&mut self) {
        if !self.reader.project.store.exists(&self.reader.id) {
            // Nothing reads these files again, so no harm is done if they stay.
            let _ = sys::remove_tree(&self.reader.lease_folder());
        }
    }
}

impl FailedProgram {
    /// An error that says `what` is wrong, and then how this program ended.
    pub fn error(&self, what: &str) -> Error {
        Error::unavailable(format!("{what}: {} {}.\n{}", self.command, self.ending, indented(&self.output)).trim_end())
    }
}

fn indented(text: &str) -> String {
    Vec::from_iter(text.lines().map(|line| format!("  {line}"))).join("\n")
}

fn first_failure(programs: &[Check], receipts: &[CheckReceipt]) -> Option<FailedProgram> {
    let (program, receipt) = programs.iter().zip(receipts).find(|(_, receipt)| !receipt.ending.succeeded())?;
    Some(FailedProgram {
        command: program.invocation().command_line(),
        ending: receipt.ending.describe(),
        output: quote_inline(&receipt.ending),
    })
}
