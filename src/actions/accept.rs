//! `accept`, `approve` and `reject`.

use std::sync::Arc;

use super::OpenRun;
use super::input::statement;
use super::transact::{Look, Prelude};
use crate::error::{Doing, Error, Result};
use crate::ledger::{Blob, Refusal, Run, Stale};
use crate::plan::json::compact;
use crate::plan::{Digest, MAX_LIST_BYTES, Plan, RelPath, TaskId};
use crate::state::NewBlobs;
use crate::sys;
use crate::workspace::{Depth, Pinning};

impl OpenRun<'_> {
    pub fn accept(&self, task: &TaskId) -> Result<Arc<Run>> {
        self.finish_publishing()?;
        self.accept_after(task, None, &NewBlobs::default())
    }

    /// `prelude` is recorded with the acceptance, or not at all.
    pub(super) fn accept_after(&self, task: &TaskId, prelude: Option<Prelude>, keep: &NewBlobs) -> Result<Arc<Run>> {
        let prepare = |look: &mut Look| {
            let (run, task) = (look.run, look.task);
            run.may_accept(task, look.observe(Depth::EveryByte, false)?)?;
            let strays_stand = run.is_last_watched(task) && !self.strays(run, &look.scanner).files.is_empty();
            Ok((strays_stand, self.growth(look)?))
        };
        let accepted = self.change(task).after(prelude, keep).prepare_and_apply(prepare, |run, ready, at| {
            let (strays_stand, growth) = ready;
            run.accept(at.task, at.situation(), at.now)?;
            run.release_watch(*strays_stand);
            growth.clone().map_or(Ok(()), |(plan, previous)| run.grow(task, plan, previous, at.now))
        });
        Ok(accepted?.0)
    }

    /// If the task's verified list has new tasks: the plan with them, and the JSON of the plan without.
    fn growth(&self, look: &mut Look) -> Result<Option<(Plan, Blob)>> {
        let (run, task) = (look.run, look.run.task(look.task));
        let (Some(generation), Some(pass)) = (&task.generates, run.verification(look.task)) else { return Ok(None) };
        let bytes = self.read_list(&generation.from)?;
        let verified = self.project.store.listing(&self.id, &pass.basis.scope)?.get(generation.from.as_str());
        if verified.is_none_or(|entry| entry.digest != Digest::of(&bytes)) {
            return Err(Refusal::Stale(Stale::Files(vec![generation.from.to_string()])).into());
        }
        let plan = self.grown(&run.plan, &task.id, &generation.from, &bytes)?;
        Ok((plan.tasks.len() > run.tasks.len()).then(|| (plan, look.keep.text(compact(&run.plan)))))
    }

    /// `plan` with the tasks that the file `list` has now.
    pub fn with_listed(&self, plan: &Plan, generator: &TaskId, list: &RelPath) -> Result<Plan> {
        self.grown(plan, generator, list, &self.read_list(list)?)
    }

    /// For an amendment: `written`, with the lists that had joined `before` as they are now.
    pub(super) fn regrown(&self, before: &Plan, written: Plan) -> Result<Plan> {
        let had_grown = |task: &TaskId| before.generated_by(task).next().is_some();
        let mut generators = written.tasks.iter().filter_map(|task| Some((task, task.generates.as_ref()?)));
        generators.try_fold(written.clone(), |plan, (task, generation)| match had_grown(&task.id) {
            true => self.with_listed(&plan, &task.id, &generation.from),
            false => Ok(plan),
        })
    }

    fn read_list(&self, list: &RelPath) -> Result<Vec<u8>> {
        sys::read_regular(&self.project.workspace.root().join(list), false, MAX_LIST_BYTES).doing("read", list)
    }

    fn grown(&self, plan: &Plan, generator: &TaskId, list: &RelPath, bytes: &[u8]) -> Result<Plan> {
        let text = sys::text_of(bytes).doing("read", list)?;
        let grown = plan.grown(generator, &text, &Pinning::new(self.project.workspace.scanner()));
        grown.map_err(|problems| Error::from(problems).hint(format!("Correct {list}.")))
    }

    pub fn approve(&self, task: &TaskId, note: Option<&str>) -> Result<Arc<Run>> {
        let note = note.map(|note| statement("note", Some(note))).transpose()?;
        self.finish_publishing()?;
        let approved = self.change(task).prepare_and_apply(
            |look| look.observe(Depth::EveryByte, false).map(drop),
            |run, (), at| run.approve(at.task, note.clone(), at.situation(), at.now),
        );
        Ok(approved?.0)
    }

    pub fn reject(&self, task: &TaskId, note: &str) -> Result<Arc<Run>> {
        let note = statement("note", Some(note))?;
        self.finish_publishing()?;
        self.change(task).apply(|run, at| run.reject(at.task, note.clone(), at.now))
    }
}
