//! The twelve actions of `bmad-plus nexus`, with its arguments, lines and exit codes.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use super::args::{Files, Target, file};
use super::context::{detail, refuse_workers};
use super::{Context, Exit};
use crate::actions::{self, Input, LaunchOptions, PlanSource, Project, RunReader, VerifyOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Outcome, Run};
use crate::plan::{RunId, TaskId};
use crate::render::json::Layout;
use crate::render::run_json::{self, RunJson};
use crate::render::{mirrored, replies};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Action {
    /// Check a plan, pin its resources and executables, and create its run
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
    /// Show a run's attempts and evidence, or list the runs and locks. Writes nothing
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
    /// Begin a host's attempt at a task
    #[command(
        after_help = "Input: backend {kind: \"host\", id, sessionId}.\nExample: nexus start release api --input host.json"
    )]
    Start(WithInput),
    /// Run a task's worker in the foreground, in place. Exit 0 if it completed
    #[command(after_help = "Input (optional): retry.\nExample: nexus launch release api")]
    Launch(WithInput),
    /// Take the receipt of a launched worker. Exit 0 if it completed
    #[command(
        after_help = "Input: attemptId, backend (whole, from launch --json).\nExample: nexus collect release api --input attempt.json"
    )]
    Collect(WithInput),
    /// Report how a host's attempt ended
    #[command(
        after_help = "Input: attemptId, backend, outcome, summary, and optionally exitCode.\nExample: nexus record release api --input rec.json"
    )]
    Record(WithInput),
    /// Settle an attempt once you have checked its effects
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
    /// Begin a host's next attempt, after a failure
    #[command(
        after_help = "Input: backend {kind: \"host\", id, sessionId}.\nExample: nexus retry release api --input host.json"
    )]
    Retry(WithInput),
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

// Taken only to be refused in the original's words.
#[derive(Args)]
pub struct NoInput {
    #[arg(long, hide = true)]
    input: Option<PathBuf>,
}

type Act<'a> = &'a dyn Fn(&RunReader, &TaskId, Input) -> Result<std::sync::Arc<Run>>;

fn usage(message: String) -> Error {
    Error::from(ErrorKind::Usage(message)).hint("nexus COMMAND --help says what each takes.")
}

fn required<'a>(flag: &str, file: Option<&'a PathBuf>) -> Result<&'a Path> {
    let named = file.filter(|file| !file.as_os_str().is_empty());
    named.map(PathBuf::as_path).ok_or_else(|| usage(format!("{flag} requires a JSON file.")))
}

pub fn perform(action: Action, early: Files, context: &Context) -> Result<Exit> {
    let refuse_input = |given: NoInput, why: &str| match given.input.as_ref().or(early.input.as_ref()) {
        Some(_) => Err(usage(format!("{why} and takes no input file."))),
        None => Ok(()),
    };
    let read = |project: &Project, file: &InputFile| {
        project.read_input(required("--input", file.input.as_ref().or(early.input.as_ref()))?)
    };
    if let Action::Create { plan, dry_run, no_input } = action {
        refuse_input(no_input, "create reads --plan")?;
        let project = context.project_here(context.setup()?)?;
        let run = project.create(
            project.pin(PlanSource::File(required("--plan", plan.as_ref().or(early.plan.as_ref()))?))?,
            dry_run,
        )?;
        show(&project.run(run.id.clone()), &run, context)?;
        dry_run.then(|| project.note("The plan is sound. Nothing was created."));
        return Ok(Exit::SUCCESS);
    }
    if early.plan.is_some() {
        return Err(usage("Only create takes --plan.".into()));
    }
    let project = context.project()?;
    let with_input = |args: WithInput, act: Act| {
        let reader = project.run(args.target.run);
        let run = act(&reader, &args.target.task, read(&project, &args.file)?)?;
        show(&reader, &run, context).map(|()| (reader, run, args.target.task))
    };
    let succeeded = |_| Exit::SUCCESS;
    match action {
        Action::Create { .. } => unreachable!("it has returned"),
        Action::Inspect { run, no_input } => {
            refuse_input(no_input, "inspect is read-only")?;
            inspect(&project, run, context).map(|()| Exit::SUCCESS)
        }
        Action::RecoverLock(file) => {
            let (hash, note) = read(&project, &file)?.lock_observation()?;
            let recovery = project.store.recover_lock(hash, note)?;
            match context.json {
                true => context.print_json(&recovery, Layout::Indented),
                false => context.print(&format!("Removed the lock {hash}; it is archived in lock-recovery.\n")),
            }
            .map(|()| Exit::SUCCESS)
        }
        Action::Start(args) => {
            with_input(args, &|reader, task, input| actions::start(reader, task, &input.host()?, false)).map(succeeded)
        }
        Action::Retry(args) => {
            with_input(args, &|reader, task, input| actions::start(reader, task, &input.host()?, true)).map(succeeded)
        }
        Action::Record(args) => with_input(args, &|reader, task, input| {
            actions::record(reader, task, &input.outcome_report()?, input.exit_code())
        })
        .map(succeeded),
        Action::Cancel(args) => {
            with_input(args, &|reader, task, input| actions::cancel(reader, task, &input.identity(), &input.reason()?))
                .map(succeeded)
        }
        Action::Reconcile(args) => with_input(args, &|reader, task, input| {
            actions::require_identity(reader, task, &input.identity())?;
            input.require_owner_stopped()?;
            let retry_safe = input.retry_safe == Some(true);
            if retry_safe {
                refuse_workers()?;
            }
            actions::reconcile(reader, task, &input.outcome_report()?, retry_safe)
        })
        .map(succeeded),
        Action::Collect(args) => {
            let (reader, run, task) =
                with_input(args, &|reader, task, input| actions::collect(reader, task, &input.identity()))?;
            Ok(worker_exit(&reader, &run, &task))
        }
        Action::Launch(WithInput { target, file }) => {
            let input = file.input.as_ref().or(early.input.as_ref()).map(|_| read(&project, &file)).transpose()?;
            let retry = input.is_some_and(|input| input.retry == Some(true));
            let reader = project.run(target.run);
            project.runner.catch_signals();
            let run =
                actions::launch(&reader, &target.task, LaunchOptions { retry, ..LaunchOptions::default() }, |_| {})?;
            show(&reader, &run, context).map(|()| worker_exit(&reader, &run, &target.task))
        }
        Action::Verify { target, allow_stray, no_input } => {
            refuse_input(no_input, "verify executes its recorded contract")?;
            verify(&project.run(target.run), &target.task, allow_stray, context)
        }
        Action::Accept { target, no_input } => {
            refuse_input(no_input, "accept is like verify here: verify executes its recorded contract")?;
            let reader = project.run(target.run);
            show(&reader, &*actions::accept(&reader, &target.task)?, context).map(|()| Exit::SUCCESS)
        }
    }
}

fn show(reader: &RunReader, run: &Run, context: &Context) -> Result<()> {
    match context.json {
        true => context.print_json(&RunJson::new(&actions::export(reader, run)).run(), Layout::Indented),
        false => context.print(&mirrored::run(run, None)),
    }
}

fn inspect(project: &Project, run: Option<RunId>, context: &Context) -> Result<()> {
    let Some(reader) = run.map(|id| project.run(id)) else {
        let inventory = project.inventory()?;
        return match context.json {
            true => context.print_json(&run_json::inventory(&inventory), Layout::Indented),
            false => context.print(&mirrored::inventory(&inventory)),
        };
    };
    let state = actions::inspect(&reader)?;
    match context.json {
        true => context.print_json(
            &RunJson::new(&actions::export(&reader, &state.run)).inspection(&state, &project.inventory()?),
            Layout::Indented,
        ),
        false => context.print(&mirrored::run(&state.run, Some(&state))),
    }
}

fn verify(reader: &RunReader, task: &TaskId, allow_stray: bool, context: &Context) -> Result<Exit> {
    reader.project.runner.catch_signals();
    let verified = actions::verify(reader, task, VerifyOptions { allow_stray, ..VerifyOptions::default() })?;
    show(reader, &verified.run, context)?;
    verified.failure.iter().for_each(|failure| detail(&replies::failure(failure)));
    detail(&replies::new_files(&verified.new_files));
    Ok(Exit::success_if(verified.passed()))
}

/// Says on standard error why a worker did not complete.
fn worker_exit(reader: &RunReader, run: &Run, task: &TaskId) -> Exit {
    let attempt = run.plan.graph().index_of(task).and_then(|task| run.attempt(task));
    let completed =
        attempt.and_then(|attempt| attempt.receipt()).is_some_and(|receipt| receipt.outcome == Outcome::Completed);
    attempt.and_then(|attempt| reader.failure(attempt)).iter().for_each(|failure| detail(&replies::failure(failure)));
    Exit::success_if(completed)
}
