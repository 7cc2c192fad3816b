//! `create` and `amend`: pinning a plan and making it a run's.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::input::statement;
use super::{OpenRun, Project};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Change, Run, changes};
use crate::plan::json::compact;
use crate::plan::{self, MAX_PLAN_BYTES, Plan, RunId, TaskId};
use crate::runner::{RunFolders, record_project_settings};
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
    pub next: Option<String>,
}

impl Project {
    pub fn pin(&self, source: PlanSource) -> Result<Plan> {
        self.pin_with(source, Pinning::new(self.workspace.scanner()))
    }

    pub fn pin_with(&self, source: PlanSource, files: Pinning) -> Result<Plan> {
        let reading = match source {
            PlanSource::File(file) => plan::read(&self.read_given("--plan", file, MAX_PLAN_BYTES)?, &files),
            PlanSource::Text(text) if text.len() as u64 <= MAX_PLAN_BYTES => plan::read(text, &files),
            PlanSource::Text(_) => return Err(Error::input("A plan must be no larger than 16 MiB.")),
        }?;
        reading.notes.iter().for_each(|note| self.note(note));
        Ok(reading.plan)
    }

    pub fn create(&self, plan: Plan, dry_run: bool) -> Result<Arc<Run>> {
        let open = self.run(plan.id.clone());
        let require_new = || match self.store.exists(&open.id) {
            true => Err(Error::from(ErrorKind::RunExists).hint(format!(
                "See it with {}, or give it this plan with {}",
                self.command(format_args!("status {}", open.id)),
                self.command(format_args!("amend {} --plan FILE --reason TEXT", open.id))
            ))),
            false => Ok(()),
        };
        require_new()?;
        let run = Run::new(plan, sys::now());
        if dry_run {
            return Ok(Arc::new(run));
        }
        self.store.initialize()?;
        record_project_settings(
            &run.plan,
            RunFolders { project: self.workspace.root(), leases: &open.lease_folder() },
        )?;
        let writer = open.lock(Patience::Usual)?;
        require_new()?;
        open.commit(writer, run, &NewBlobs::default())
    }

    /// [`create_or_resume`](Self::create_or_resume) for a plan file.
    pub fn create_or_resume_file(&self, file: &Path) -> Result<OpenRun<'_>> {
        let text = self.read_given("--plan", file, MAX_PLAN_BYTES)?;
        let source = PlanSource::Text(&text);
        let plan = self.pin(source).or_else(|error| {
            // An argument may have come to name a file since, because a worker has made it.
            let lenient = self.pin_with(source, Pinning::new(self.workspace.scanner()).without_file_arguments());
            lenient.ok().filter(|plan| self.store.exists(&plan.id)).ok_or(error)
        })?;
        self.create_or_resume(plan)
    }

    /// Creates the run, unless it is there with the same plan.
    pub fn create_or_resume(&self, plan: Plan) -> Result<OpenRun<'_>> {
        let open = self.run(plan.id.clone());
        match self.create(plan.clone(), false) {
            Err(error) if matches!(*error.kind, ErrorKind::RunExists) => {}
            created => return created.map(|_| open),
        }
        // Changed pins are not another plan, and only `amend` may renew them.
        let only_pins = |change: &Change| matches!(change, Change::Changed { fields, .. } if fields.is_empty());
        if changes(&open.load()?.plan.as_written(), &plan).iter().all(only_pins) {
            return Ok(open);
        }
        let amend = self.command(format_args!("amend {} --plan FILE --reason TEXT", open.id));
        Err(Error::input(format!("Run {} exists with another plan.", open.id))
            .hint(format!("Give the plan a new id, or: {amend}")))
    }
}

impl OpenRun<'_> {
    /// Without a `source`, pins the present plan afresh.
    pub fn amend(&self, source: Option<PlanSource>, reason: &str, dry_run: bool) -> Result<Amended> {
        let (reason, before) = (statement("reason", Some(reason))?, self.load()?);
        let plan = match source {
            Some(source) => {
                self.project.pin_with(source, Pinning::new(self.project.workspace.scanner()).amending(&before.plan))?
            }
            None => before.plan.repinned(&Pinning::new(self.project.workspace.scanner()).without_file_arguments())?,
        };
        let plan = self.regrown(&before.plan, plan)?;
        let changes = changes(&before.plan, &plan);
        let amend = |run: &mut Run, keep: &mut NewBlobs, now| {
            if run.plan_hash != before.plan_hash {
                return Err(Error::unavailable("The plan was amended by someone else meanwhile.")
                    .hint("Look at it, and try again."));
            }
            let previous = keep.text(compact(&run.plan));
            let status = self.project.command(format_args!("status {}", self.id));
            run.amend(plan.clone(), reason.clone(), previous, now).map_err(|refusal| Error::from(refusal).hint(status))
        };
        let mut after = Run::clone(&before);
        amend(&mut after, &mut NewBlobs::default(), sys::now())?;
        if !dry_run && !changes.is_empty() {
            self.change_run(amend)?;
        }
        let to_verify_again = after.outdated_by_plan();
        let next = (!dry_run && !to_verify_again.is_empty())
            .then(|| self.project.command(format_args!("refresh {}", self.id)));
        Ok(Amended { run_id: self.id.clone(), dry_run, changes, to_verify_again, next })
    }
}
