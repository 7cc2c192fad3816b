//! The path that every change takes: look, decide, lock, confirm, commit.

use std::sync::Arc;

use super::OpenRun;
use super::project::position;
use crate::error::{Error, Result};
use crate::ledger::{Facts, Footprint, Refusal, Run, Situation, Time};
use crate::plan::TaskId;
use crate::state::{NewBlobs, Patience, Writer};
use crate::sys;
use crate::workspace::{Depth, Scanner};

/// A transition that needs no facts, made first and in the same commit.
pub(super) type Prelude<'a> = &'a dyn Fn(&mut Run, usize) -> Result<(), Refusal>;

/// A change to one task.
pub(super) struct Transaction<'a> {
    open: &'a OpenRun<'a>,
    task: &'a TaskId,
    patience: Patience,
    keep: NewBlobs,
    prelude: Option<Prelude<'a>>,
}

/// What an action has in hand while it gathers facts, outside the lock.
pub(super) struct Look<'a> {
    open: &'a OpenRun<'a>,
    pub run: &'a Run,
    pub task: usize,
    pub scanner: Scanner<'a>,
    pub keep: NewBlobs,
    pub others: Vec<Footprint>,
    facts: Facts,
    taker: Option<usize>,
    situation: Option<Situation>,
}

impl Look<'_> {
    /// Examines the task and everything upstream. `depth` is for the task's own files.
    /// `taking` says that the task is about to take its turn with its shared paths.
    pub fn observe(&mut self, depth: Depth, taking: bool) -> Result<&Situation> {
        let lineage = self.run.plan.graph().lineage(self.task);
        let own = (depth == Depth::EveryByte).then_some(self.task);
        self.facts = self.open.observe(self.run, &self.scanner, &lineage, own)?;
        self.others = self.open.others(false)?;
        self.taker = taking.then_some(self.task);
        Ok(self.situation.insert(Situation::new(self.run, &self.facts, &self.others, self.taker)))
    }
}

/// What a transition is given besides the run.
pub(super) struct Moment<'a> {
    pub task: usize,
    pub now: Time,
    situation: Option<&'a Situation>,
}

impl Moment<'_> {
    pub fn situation(&self) -> &Situation {
        self.situation.expect("an action whose transition needs the situation observes first")
    }
}

impl OpenRun<'_> {
    pub(super) fn change<'a>(&'a self, task: &'a TaskId) -> Transaction<'a> {
        Transaction { open: self, task, patience: Patience::Usual, keep: NewBlobs::default(), prelude: None }
    }

    pub(super) fn lock(&self, patience: Patience) -> Result<Writer<'_>> {
        let waiting =
            || self.project.note("Waiting for writer.lock to record a result; nexus inspect shows its owner.");
        self.project.store.lock(patience, waiting)
    }

    pub(super) fn commit(&self, writer: Writer, mut run: Run, keep: &NewBlobs) -> Result<Arc<Run>> {
        run.given.extend(self.project.given.lock().unwrap().iter().cloned());
        let run = writer.commit(run, keep)?;
        self.project.workspace.save_hashes();
        Ok(run)
    }

    /// A change to the run as a whole, which needs no facts.
    pub fn change_run(&self, transition: impl FnOnce(&mut Run, &mut NewBlobs, Time) -> Result<()>) -> Result<Arc<Run>> {
        self.load()?;
        let writer = self.lock(Patience::Usual)?;
        let (mut run, mut keep) = (Run::clone(&*self.load()?), NewBlobs::default());
        transition(&mut run, &mut keep, sys::now())?;
        self.commit(writer, run, &keep)
    }
}

impl<'a> Transaction<'a> {
    /// For a result that has been computed: it waits for the lock however long that takes.
    pub fn recording(self, keep: NewBlobs) -> Self {
        Self { patience: Patience::Endless, keep, ..self }
    }

    pub fn after(self, prelude: Option<Prelude<'a>>, keep: &NewBlobs) -> Self {
        let mut transaction = Self { prelude, ..self };
        transaction.keep.absorb(keep);
        transaction
    }

    pub fn apply(self, transition: impl Fn(&mut Run, &Moment) -> Result<(), Refusal>) -> Result<Arc<Run>> {
        self.prepare_and_apply(|_| Ok(()), |run, (), moment| transition(run, moment)).map(|(run, ())| run)
    }

    /// `prepare` does the slow work, outside the lock. It is called again if a record that it looked
    /// at changed meanwhile, so `transition` only ever sees facts about the run that it is given.
    pub fn prepare_and_apply<P>(
        self,
        mut prepare: impl FnMut(&mut Look) -> Result<P>,
        transition: impl Fn(&mut Run, &P, &Moment) -> Result<(), Refusal>,
    ) -> Result<(Arc<Run>, P)> {
        let open = self.open;
        loop {
            let loaded = open.load()?;
            let (run, task) = self.opening(&loaded)?;
            let mut look = Look {
                open,
                run: &run,
                task,
                scanner: open.project.workspace.scanner(),
                keep: self.keep.clone(),
                others: Vec::new(),
                facts: Facts { plan_hash: run.plan_hash, ..Facts::default() },
                taker: None,
                situation: None,
            };
            let prepared =
                prepare(&mut look).map_err(|error| open.explain(error, &run, task, look.situation.as_ref()))?;
            let decide = |before: &Run, situation: Option<&Situation>| {
                let mut after = before.clone();
                let made = transition(&mut after, &prepared, &Moment { task, now: sys::now(), situation });
                made.map(|()| after).map_err(|refusal| open.explain(refusal.into(), before, task, situation))
            };
            // Deciding once before the lock means that a refusal neither waits nor writes.
            let mut decided = decide(&run, look.situation.as_ref())?;

            let writer = open.lock(self.patience)?;
            let current = open.load()?;
            let others = if look.situation.is_some() { open.others(true)? } else { Vec::new() };
            if !Arc::ptr_eq(&current, &loaded) || others != look.others {
                let (current, _) = self.opening(&current)?;
                let same_watch = run.watch.is_none() || run.watch == current.watch;
                if !(look.facts.fit(&current) && same_watch && current.tasks[task].revision == run.tasks[task].revision)
                {
                    continue;
                }
                let situation = look.situation.map(|_| Situation::new(&current, &look.facts, &others, look.taker));
                decided = decide(&current, situation.as_ref())?;
            }
            return Ok((open.commit(writer, decided, &look.keep)?, prepared));
        }
    }

    fn opening(&self, loaded: &Arc<Run>) -> Result<(Arc<Run>, usize)> {
        let (mut run, task) = (loaded.clone(), position(&loaded.plan, self.task)?);
        if let Some(prelude) = self.prelude {
            prelude(Arc::make_mut(&mut run), task)
                .map_err(|why| self.open.explain(Error::from(why), loaded, task, None))?;
        }
        Ok((run, task))
    }
}
