//! `create` and `amend`: pinning a plan and making it a run's.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::accept::with_listed_tasks;
use super::input::statement;
use super::project::Project;
use super::reader::RunReader;
use super::transaction::{change_run, commit, lock};
use crate::command::{Command, Suggestion, next_fields};
use crate::ecosystem::is_lock_file;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Change, Reads, Run, changes, named};
use crate::plan::json::compact;
use crate::plan::{self, Bottleneck, MAX_PLAN_BYTES, Plan, RelPath, RunId, TaskId};
use crate::runner::record_project_settings;
use crate::state::{NewBlobs, Patience};
use crate::sys;
use crate::workspace::Pinning;

#[derive(Clone, Copy)]
pub enum PlanSource<'a> {
    File(&'a Path),
    Text(&'a str),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Amended {
    pub run_id: RunId,
    pub dry_run: bool,
    pub changes: Vec<Change>,
    /// Tasks whose verification no longer speaks for the plan.
    pub to_verify_again: Vec<TaskId>,
    #[serde(flatten, serialize_with = "next_fields")]
    pub next: Option<Suggestion>,
}

impl Project {
    /// Reads and validates a plan, and notes the hashes of its resources and executables.
    pub fn pin(&self, source: PlanSource) -> Result<Plan> {
        self.pin_with(source, Pinning::new(self.workspace.scanner()))
    }

    /// Pins a plan for its checks alone, so that a fresh clone needs none of the workers.
    pub fn pin_for_checks(&self, source: PlanSource) -> Result<Plan> {
        self.pin_with(source, Pinning::new(self.workspace.scanner()).without_workers().without_file_arguments())
    }

    pub fn pin_with(&self, source: PlanSource, files: Pinning) -> Result<Plan> {
        let reading = match source {
            PlanSource::File(file) => plan::read(&self.read_given("--plan", file, MAX_PLAN_BYTES)?, &files)?,
            PlanSource::Text(text) if text.len() as u64 <= MAX_PLAN_BYTES => plan::read(text, &files)?,
            PlanSource::Text(_) => return Err(Error::input("A plan must be no larger than 16 MiB.")),
        };
        for note in &reading.notes {
            self.note(note);
        }
        self.note_revealing_plans(&reading.plan);
        Ok(reading.plan)
    }

    /// Creates a run from a plan that the caller wrote, and says if that holds it to fewer workers than it allows.
    pub fn create(&self, plan: Plan, dry_run: bool) -> Result<Arc<Run>> {
        let run = self.create_quietly(plan, dry_run)?;
        self.note_bottleneck(&run.plan);
        Ok(run)
    }

    fn note_bottleneck(&self, plan: &Plan) {
        if let Some(bottleneck) = plan.bottleneck() {
            self.note(describe_bottleneck(plan, &bottleneck));
        }
    }

    fn create_quietly(&self, plan: Plan, dry_run: bool) -> Result<Arc<Run>> {
        let reader = self.run(plan.id.clone());
        self.require_new(&reader.id)?;

        let mut run = Run::new(plan, sys::now());
        if dry_run {
            return Ok(Arc::new(run));
        }
        self.store.initialize()?;
        record_project_settings(&run.plan, &reader.folders())?;
        let writer = lock(&reader, Patience::Usual)?;
        self.require_new(&reader.id)?;
        run.advance_clock(&reader.other_runs(true)?);
        commit(&reader, writer, run, &NewBlobs::default())
    }

    fn require_new(&self, id: &RunId) -> Result<()> {
        if !self.store.exists(id) {
            return Ok(());
        }
        let status = self.command(format_args!("status {id}"));
        let hint = format!("See it with {status}, or give it this plan with {}", self.amend_command(id));
        Err(Error::from(ErrorKind::RunExists).hint(hint))
    }

    fn amend_command(&self, id: &RunId) -> String {
        self.command(format_args!("amend {id} --plan FILE --reason TEXT"))
    }

    /// [`create_or_resume`](Self::create_or_resume) for a plan file.
    pub fn create_or_resume_file(&self, file: &Path) -> Result<RunReader<'_>> {
        let text = self.read_given("--plan", file, MAX_PLAN_BYTES)?;
        let source = PlanSource::Text(&text);
        let error = match self.pin(source) {
            Ok(plan) => {
                if !self.store.exists(&plan.id) {
                    self.note_bottleneck(&plan);
                }
                return self.create_or_resume(plan);
            }
            Err(error) => error,
        };
        // An argument may have come to name a file since the run was created, because a worker has made it.
        match self.pin_with(source, Pinning::new(self.workspace.scanner()).without_file_arguments()) {
            Ok(plan) if self.store.exists(&plan.id) => self.create_or_resume(plan),
            _ => Err(error),
        }
    }

    /// Creates the run, unless it is there with the same plan.
    pub fn create_or_resume(&self, plan: Plan) -> Result<RunReader<'_>> {
        let reader = self.run(plan.id.clone());
        match self.create_quietly(plan.clone(), false) {
            Ok(_) => return Ok(reader),
            Err(error) if matches!(*error.kind, ErrorKind::RunExists) => {}
            Err(error) => return Err(error),
        }
        // Changed pins are not another plan, and only `amend` may renew them.
        let only_pins = |change: &Change| match change {
            Change::Changed { fields, .. } => fields.is_empty(),
            Change::Repinned { .. } => true,
            Change::Setting { .. } | Change::Added { .. } | Change::Removed { .. } => false,
        };
        if changes(&reader.load()?.plan.as_written(), &plan).iter().all(only_pins) {
            return Ok(reader);
        }
        let hint = format!("Give the plan a new id, or: {}", self.amend_command(&reader.id));
        Err(Error::input(format!("Run {} exists with another plan.", reader.id)).hint(hint))
    }
}

fn describe_bottleneck(plan: &Plan, bottleneck: &Bottleneck) -> String {
    let mut reasons = Vec::new();
    if bottleneck.dependencies {
        reasons.push("wait for those in their dependsOn".to_owned());
    }
    if !bottleneck.turns.is_empty() {
        let turns: Vec<_> = bottleneck.turns.iter().map(RelPath::as_turn).collect();
        reasons.push(format!("take turns with {}", named(&turns)));
    }
    let width = bottleneck.width;
    let allowed = plan.max_parallel;
    let mut note =
        format!("maxParallel is {allowed}, but only {width} can run at once: tasks {}.", reasons.join(", and "));
    if plan.setup.is_none() && bottleneck.turns.iter().any(|path| is_lock_file(path.as_str())) {
        note.push_str(" With a setup command, a lock file is regenerated instead.");
    }
    note
}

/// Without a `source`, this pins the present plan afresh.
pub fn amend(reader: &RunReader, source: Option<PlanSource>, reason: &str, dry_run: bool) -> Result<Amended> {
    statement("reason", Some(reason))?;
    let before = reader.load()?;
    let plan = amended_plan(reader.project, &before.plan, source)?;
    commit_amendment(reader, &before, plan, reason, dry_run)
}

pub(super) fn commit_amendment(
    reader: &RunReader,
    before: &Run,
    plan: Plan,
    reason: &str,
    dry_run: bool,
) -> Result<Amended> {
    let reason = statement("reason", Some(reason))?;
    let changes = changes(&before.plan, &plan);

    let mut blobs = NewBlobs::default();
    let previous = blobs.text(compact(&before.plan));
    let apply = |run: &mut Run| {
        let amended = run.amend(plan.clone(), reason.clone(), previous.clone(), sys::now());
        amended.map_err(|refusal| Error::from(refusal).next(reader.suggest(Command::Status(None))))
    };
    let mut after = before.clone();
    apply(&mut after)?;
    if !dry_run && !changes.is_empty() {
        let committed = change_run(reader, &Reads::of_plan(before), &blobs, |run, _| apply(run))?;
        if committed.is_none() {
            let error = Error::unavailable("The plan was amended by someone else meanwhile.");
            return Err(error.hint("Look at it, and try again."));
        }
    }

    let to_verify_again = after.outdated_by_plan();
    let next = if dry_run || to_verify_again.is_empty() { None } else { Some(reader.suggest(Command::Refresh)) };
    Ok(Amended { run_id: reader.id.clone(), dry_run, changes, to_verify_again, next })
}

fn amended_plan(project: &Project, before: &Plan, source: Option<PlanSource>) -> Result<Plan> {
    let files = Pinning::new(project.workspace.scanner());
    let written = match source {
        Some(source) => project.pin_with(source, files.amending(before))?,
        None => before.repinned(&files.without_file_arguments())?,
    };
    // The lists that had joined the old plan join the new one, as they are now.
    let mut plan = written.clone();
    for task in &written.tasks {
        if let Some(generation) = &task.generates
            && before.generated_by(&task.id).next().is_some()
        {
            plan = with_listed_tasks(project, &plan, &task.id, &generation.from)?;
        }
    }
    Ok(plan)
}
