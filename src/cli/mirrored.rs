//! The twelve actions of `bmad-plus nexus`, with its arguments, lines and exit codes.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::context::{Context, Exit, print_to_stderr, refuse_workers};
use super::options::{EarlyFiles, Target, file};
use super::parse::SYNOPSIS;
use crate::actions::{self, Input, LaunchOptions, PlanSource, Project, RunReader, VerifyOptions};
use crate::error::{Error, Result};
use crate::ledger::{Outcome, Run};
use crate::plan::{RunId, TaskId};
use crate::render::json::{Layout, object};
use crate::render::run_json::{self, RunJson};
use crate::render::{findings, mirrored, replies};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Action {
    /// Check a plan, and create its run
    #[command(after_help = "Example: nexus create --plan nexus-plan.json")]
    Create {
        /// The plan, or - for standard input
        #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "", value_parser = file)]
        plan: Option<PathBuf>,
        /// Check the plan, and create nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        no_input: NoInput,
    },
    /// Show a run's attempts and evidence, or list the runs and locks
    #[command(after_help = "Example: nexus inspect release --json")]
    Inspect {
        /// The run
        run: Option<RunId>,
        #[command(flatten)]
        no_input: NoInput,
    },
    /// Remove a lock whose owner has stopped
    #[command(
        after_help = "Input: expectedHash (from inspect), ownerStopped, note.\nExample: nexus recover-lock --input lock.json"
    )]
    RecoverLock(InputFile),
    /// Begin an attempt at a task that has no worker
    #[command(
        after_help = "Input: backend {kind: \"host\", id, sessionId}.\nExample: nexus start release api --input host.json"
    )]
    Start(WithInput),
    /// Run a task's worker in the foreground. Exit 0 if it completed
    #[command(after_help = "Input (optional): retry.\nExample: nexus launch release api")]
    Launch(WithInput),
    /// Take the receipt of a launched worker. Exit 0 if it completed
    #[command(
        after_help = "Input: attemptId, backend (whole, from launch --json).\nExample: nexus collect release api --input attempt.json"
    )]
    Collect(WithInput),
    /// Report how an attempt that was begun with start ended
    #[command(
        after_help = "Input: attemptId, backend, outcome, summary, and optionally exitCode.\nExample: nexus record release api --input rec.json"
    )]
    Record(WithInput),
    /// Close an attempt once you have checked its effects
    #[command(
        after_help = "Input: attemptId, backend, outcome, ownerStopped, retrySafe, summary.\nExample: nexus reconcile release api --input seen.json"
    )]
    Reconcile(WithInput),
    /// Run a task's checks and record the result. Exit 0 if they passed
    #[command(after_help = "Example: nexus verify release api")]
    Verify {
        #[command(flatten)]
        target: Target,
        /// Allow the tracked files that have changed outside every scope, as they are now
        #[arg(long)]
        allow_stray: bool,
        #[command(flatten)]
        no_input: NoInput,
    },
    /// Give failed tasks another attempt. With --input, also begin it
    #[command(after_help = "Input: backend {kind: \"host\", id, sessionId}.\nExample: nexus retry release api")]
    Retry {
        /// The run
        run: RunId,
        /// The task [default: every one that has failed]
        task: Option<TaskId>,
        #[command(flatten)]
        file: InputFile,
    },
    /// Ask for an attempt to stop. A running worker or check is ended
    #[command(
        after_help = "Input: reason; for a process, also attemptId and backend.\nExample: nexus cancel release api --input why.json"
    )]
    Cancel(WithInput),
    /// Accept verified work, after reading every byte of it again
    #[command(after_help = "Example: nexus accept release api")]
    Accept {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        no_input: NoInput,
    },
}

#[derive(Args)]
pub struct InputFile {
    /// A JSON object, or - for standard input
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "", value_parser = file)]
    input: Option<PathBuf>,
}

#[derive(Args)]
pub struct WithInput {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    file: InputFile,
}

// An action that takes no `--input` still parses it, in order to refuse it in the words of `bmad-plus nexus`.
#[derive(Args)]
pub struct NoInput {
    #[arg(long, hide = true)]
    input: Option<PathBuf>,
}

pub fn perform(action: Action, early: EarlyFiles, context: &Context) -> Result<Exit> {
    if early.plan.is_some() && !matches!(action, Action::Create { .. }) {
        return Err(usage_error("Only create takes --plan.".into()));
    }
    let call = Call { context, early };
    match action {
        Action::Create { plan, dry_run, no_input } => call.create(plan, dry_run, &no_input),
        Action::Inspect { run, no_input } => call.inspect(run, &no_input),
        Action::RecoverLock(file) => call.recover_lock(&file),
        Action::Start(args) => call.start(args, false),
        Action::Retry { run, task, file } => call.retry(run, task, file),
        Action::Launch(args) => call.launch(args),
        Action::Collect(args) => call.collect(args),
        Action::Record(args) => call.record(args),
        Action::Reconcile(args) => call.reconcile(args),
        Action::Cancel(args) => call.cancel(args),
        Action::Verify { target, allow_stray, no_input } => call.verify(target, allow_stray, &no_input),
        Action::Accept { target, no_input } => call.accept(target, &no_input),
    }
}

/// One call of an action, with the options that stood before the action's name.
struct Call<'a> {
    context: &'a Context,
    early: EarlyFiles,
}

impl Call<'_> {
    fn create(&self, plan_file: Option<PathBuf>, dry_run: bool, no_input: &NoInput) -> Result<Exit> {
        self.refuse_input(no_input, "create reads --plan")?;
        let project = self.context.project_here(self.context.setup()?)?;
        let plan_file = required_file("--plan", plan_file.as_deref().or(self.early.plan.as_deref()))?;
        let plan = project.pin(PlanSource::File(plan_file))?;
        let run = project.create(plan, dry_run)?;
        self.print_run(&project.run(run.id.clone()), &run)?;
        if dry_run {
            project.note("The plan is sound. Nothing was created.");
        }
        Ok(Exit::SUCCESS)
    }

    fn inspect(&self, run: Option<RunId>, no_input: &NoInput) -> Result<Exit> {
        let project = self.context.project()?;
        self.refuse_input(no_input, "inspect is read-only")?;
        match run {
            Some(run) => self.print_inspection(&project.run(run))?,
            None => self.print_inventory(&project)?,
        }
        Ok(Exit::SUCCESS)
    }

    fn recover_lock(&self, file: &InputFile) -> Result<Exit> {
        let project = self.context.project()?;
        let input = self.read_input(&project, file)?;
        let (hash, note) = input.lock_observation()?;
        let recovery = project.store.recover_lock(hash, note)?;
        if self.context.json {
            self.context.print_json(&recovery, Layout::Indented)?;
        } else {
            self.context.print(&format!("Removed the lock {hash}; it is archived in lock-recovery.\n"))?;
        }
        Ok(Exit::SUCCESS)
    }

    fn start(&self, args: WithInput, retry: bool) -> Result<Exit> {
        let project = self.context.project()?;
        let input = self.read_input(&project, &args.file)?;
        let reader = project.run(args.target.run);
        let run = actions::start(&reader, &args.target.task, &input.host()?, retry)?;
        self.print_run(&reader, &run)?;
        Ok(Exit::SUCCESS)
    }

    fn retry(&self, run: RunId, task: Option<TaskId>, file: InputFile) -> Result<Exit> {
        if self.input_file(&file).is_some() {
            let task = task.ok_or_else(|| usage_error(format!("{SYNOPSIS}\n  nexus retry --input needs <TASK>.")))?;
            return self.start(WithInput { target: Target { run, task }, file }, true);
        }
        refuse_workers()?;
        let project = self.context.project()?;
        let reader = project.run(run);
        let tasks = actions::grant_retries(&reader, task.as_ref())?;
        let next = actions::status(&reader, false)?.next;
        let reply = object! { "tasks": &tasks, "next": next.as_ref().map(ToString::to_string) };
        self.context.reply_with_text(&reply, replies::retries_granted(&tasks, next.as_ref()))?;
        Ok(Exit::SUCCESS)
    }

    fn launch(&self, args: WithInput) -> Result<Exit> {
        let project = self.context.project()?;
        let mut options = LaunchOptions::default();
        if self.input_file(&args.file).is_some() {
            let input = self.read_input(&project, &args.file)?;
            options.retry = input.retry == Some(true);
        }
        let reader = project.run(args.target.run);
        project.runner.catch_signals();
        let run = actions::launch(&reader, &args.target.task, options, |_| {})?;
        self.print_run(&reader, &run)?;
        Ok(report_worker(&reader, &run, &args.target.task))
    }

    fn collect(&self, args: WithInput) -> Result<Exit> {
        let project = self.context.project()?;
        let input = self.read_input(&project, &args.file)?;
        let reader = project.run(args.target.run);
        let run = actions::collect(&reader, &args.target.task, &input.identity())?;
        self.print_run(&reader, &run)?;
        Ok(report_worker(&reader, &run, &args.target.task))
    }

    fn record(&self, args: WithInput) -> Result<Exit> {
        let project = self.context.project()?;
        let input = self.read_input(&project, &args.file)?;
        let reader = project.run(args.target.run);
        let run = actions::record(&reader, &args.target.task, &input.outcome_report()?, input.exit_code())?;
        self.print_run(&reader, &run)?;
        Ok(Exit::SUCCESS)
    }

    fn reconcile(&self, args: WithInput) -> Result<Exit> {
        let project = self.context.project()?;
        let input = self.read_input(&project, &args.file)?;
        let reader = project.run(args.target.run);
        // `bmad-plus nexus` reports a wrong attempt before any other mistake in the input.
        actions::require_identity(&reader, &args.target.task, &input.identity())?;
        input.require_owner_stopped()?;
        let retry_safe = input.retry_safe == Some(true);
        if retry_safe {
            refuse_workers()?;
        }
        let run = actions::reconcile(&reader, &args.target.task, &input.outcome_report()?, retry_safe)?;
        self.print_run(&reader, &run)?;
        Ok(Exit::SUCCESS)
    }

    fn cancel(&self, args: WithInput) -> Result<Exit> {
        let project = self.context.project()?;
        let input = self.read_input(&project, &args.file)?;
        let reader = project.run(args.target.run);
        let run = actions::cancel(&reader, &args.target.task, &input.identity(), &input.reason()?)?;
        self.print_run(&reader, &run)?;
        Ok(Exit::SUCCESS)
    }

    fn verify(&self, target: Target, allow_stray: bool, no_input: &NoInput) -> Result<Exit> {
        let project = self.context.project()?;
        self.refuse_input(no_input, "verify executes its recorded contract")?;
        let reader = project.run(target.run);
        project.runner.catch_signals();
        let options = VerifyOptions { allow_stray, ..VerifyOptions::default() };
        let verified = actions::verify(&reader, &target.task, options)?;
        self.print_run(&reader, &verified.run)?;
        if let Some(failure) = &verified.failure {
            print_to_stderr(&findings::failure(failure));
        }
        print_to_stderr(&findings::new_files(&verified.new_files));
        Ok(Exit::success_if(verified.passed()))
    }

    fn accept(&self, target: Target, no_input: &NoInput) -> Result<Exit> {
        let project = self.context.project()?;
        self.refuse_input(no_input, "accept is like verify here: verify executes its recorded contract")?;
        let reader = project.run(target.run);
        let (run, task) = reader.load_task(&target.task)?;
        if !run.standing_doubts(task).is_empty() {
            refuse_workers()?;
        }
        let run = actions::accept_on_a_persons_word(&reader, &target.task)?;
        self.print_run(&reader, &run)?;
        Ok(Exit::SUCCESS)
    }

    /// The value of `--input`, whether it stood after the action or before it.
    fn input_file<'a>(&'a self, file: &'a InputFile) -> Option<&'a Path> {
        file.input.as_deref().or(self.early.input.as_deref())
    }

    fn read_input(&self, project: &Project, file: &InputFile) -> Result<Input> {
        let path = required_file("--input", self.input_file(file))?;
        project.read_input(path)
    }

    fn refuse_input(&self, given: &NoInput, why: &str) -> Result<()> {
        if given.input.is_some() || self.early.input.is_some() {
            return Err(usage_error(format!("{why} and takes no input file.")));
        }
        Ok(())
    }

    fn print_run(&self, reader: &RunReader, run: &Run) -> Result<()> {
        if !self.context.json {
            return self.context.print(&mirrored::run(run, None));
        }
        let export = actions::export(reader, run);
        self.context.print_json(&RunJson::new(&export).run(), Layout::Indented)
    }

    fn print_inspection(&self, reader: &RunReader) -> Result<()> {
        let state = actions::inspect_fully(reader)?;
        if !self.context.json {
            return self.context.print(&mirrored::run(&state.run, Some(&state)));
        }
        let export = actions::export(reader, &state.run);
        let inventory = reader.project.inventory()?;
        self.context.print_json(&RunJson::new(&export).inspection(&state, &inventory), Layout::Indented)
    }

    fn print_inventory(&self, project: &Project) -> Result<()> {
        let inventory = project.inventory()?;
        if self.context.json {
            self.context.print_json(&run_json::inventory(&inventory), Layout::Indented)
        } else {
            self.context.print(&mirrored::inventory(&inventory))
        }
    }
}

fn usage_error(message: String) -> Error {
    Error::usage(message).hint("nexus COMMAND --help says what each takes.")
}

fn required_file<'a>(flag: &str, file: Option<&'a Path>) -> Result<&'a Path> {
    match file {
        Some(file) if !file.as_os_str().is_empty() => Ok(file),
        _ => Err(usage_error(format!("{flag} requires a JSON file."))),
    }
}

/// Gives the exit code for the task's worker. If that did not complete, it says why on standard error.
fn report_worker(reader: &RunReader, run: &Run, task: &TaskId) -> Exit {
    let position = run.plan.graph().index_of(task);
    let Some(attempt) = position.and_then(|position| run.attempt(position)) else {
        return Exit::FAILED;
    };
    if let Some(failure) = reader.failure(attempt) {
        print_to_stderr(&findings::failure(&failure));
    }
    let completed = attempt.receipt().is_some_and(|receipt| receipt.outcome == Outcome::Completed);
    Exit::success_if(completed)
}
