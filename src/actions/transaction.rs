//! The path that every change takes: gather facts, decide, lock, confirm, commit.
//!
//! Slow work (hashing, git, starting processes) is done in a [`Preparation`], outside the writer lock. It notes
//! what it takes from the ledger. Under the lock that is confirmed, and if any of it has changed, all is done again.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use super::facts::TaskFiles;
use super::lineage::{self, Occasion};
use super::reader::{RunReader, position};
use super::strays::{self, Search};
use crate::error::Result;
use crate::ledger::{Blob, Facts, Footprint, Reads, Refusal, Run, Situation, Strays, Time, Watch};
use crate::plan::TaskId;
use crate::plan::json::compact;
use crate::state::{NewBlobs, Patience, Writer};
use crate::sys;
use crate::workspace::{Depth, Scanner};

/// A transition that needs no facts, and is committed together with a later one or not at all.
#[derive(Clone, Copy)]
pub(super) struct FirstTransition<'a> {
    pub apply: &'a dyn Fn(&mut Run, usize) -> Result<(), Refusal>,
    /// The texts that it names.
    pub blobs: &'a NewBlobs,
}

/// A change to one task.
pub(super) struct Transaction<'a> {
    reader: &'a RunReader<'a>,
    task: &'a TaskId,
    patience: Patience,
    blobs: NewBlobs,
    first: Option<FirstTransition<'a>>,
}

/// What an action has in hand while it gathers facts.
pub(super) struct Preparation<'a> {
    pub reader: &'a RunReader<'a>,
    /// Its plan and this task's record may be read freely. For anything else, use the methods here.
    pub run: &'a Run,
    pub task: usize,
    pub scanner: Scanner<'a>,
    /// The texts that the transition is going to name.
    pub blobs: NewBlobs,
    others: Vec<Footprint>,
    reads: Reads,
    facts: Facts,
    taker: Option<usize>,
    situation: Option<Situation>,
}

/// Whether the task is about to take its turn with its shared paths.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SharedPaths {
    Taking,
    Leaving,
}

impl Preparation<'_> {
    /// Compares the task, and everything upstream of it, with the files.
    pub fn observe(&mut self, occasion: Occasion, shared: SharedPaths) -> Result<&Situation> {
        let lineage = self.run.plan.graph().lineage(self.task);
        self.reads.records(self.run, lineage.iter().copied());
        self.facts = lineage::facts_of(self.reader, self.run, &self.scanner, self.task, &lineage, occasion)?;
        if shared == SharedPaths::Taking {
            self.taker = Some(self.task);
        }
        Ok(self.situation.insert(Situation::new(self.run, &self.facts, &self.others, self.taker)))
    }

    /// A private worker opens no watch for its run. It goes by that of any run, and failing those by its own.
    pub fn search_for_strays(&mut self) -> Search {
        if self.run.task(self.task).may_write_everything() {
            return Search::of(Strays::none());
        }
        if let Some(watch) = self.reads.watch(self.run) {
            return strays::search(self.reader, &self.run.id, watch, &self.scanner);
        }
        let Some(attempt) = self.run.attempt(self.task) else { return Search::of(Strays::none()) };
        if attempt.place.in_project() {
            return Search::of(Strays::none());
        }
        if let Some((other, watch)) = self.reads.watch_to_join(self.run, &self.others) {
            return strays::search(self.reader, &other.run, watch, &self.scanner);
        }
        match &attempt.watch {
            Some(watch) => strays::search(self.reader, &self.run.id, watch, &self.scanner),
            None => Search::of(Strays::none()),
        }
    }

    /// If accepting the task would leave the watch without work, finds out whether it may end.
    pub fn observe_strays_if_last(&mut self) {
        if self.reads.is_last_watched(self.run, self.task) {
            self.facts.strays = Some(self.search_for_strays().strays);
        }
    }

    /// The run's watch, for work that is about to begin. There is none outside git, or if the run has one.
    pub fn new_watch(&mut self) -> Result<Option<Watch>> {
        let project = self.reader.project;
        if project.workspace.git().is_none() || self.reads.watch(self.run).is_some() {
            return Ok(None);
        }
        if let Some((other, watch)) = self.reads.watch_to_join(self.run, &self.others) {
            // Each run stores its own copy, so that the other can be removed.
            let text = match &watch.baseline {
                Ok(blob) => project.store.text(&other.run, blob).map_err(|error| error.to_string()),
                Err(why) => Err(why.clone()),
            };
            return Ok(Some(Watch { opened: watch.opened, baseline: text.map(|text| self.blobs.text(text)) }));
        }
        self.fresh_watch()
    }

    /// A watch whose baseline is the work tree as it is now. There is none outside git.
    pub fn fresh_watch(&mut self) -> Result<Option<Watch>> {
        let project = self.reader.project;
        let Some(git) = project.workspace.git() else { return Ok(None) };

        let baseline = match git.status() {
            Ok(status) => {
                let baseline = self.scanner.baseline(status)?;
                // git has the other files. If one of these strays, checks can be run on what it holds now.
                project.workspace.keep_contents(baseline.dirty.iter().map(|(path, entry)| (path, *entry)));
                Ok(self.blobs.text(compact(&baseline)))
            }
            Err(error) => {
                project
                    .note(format_args!("Strays cannot be looked for, so this work will need --allow-stray. {error}"));
                Err(error.to_string())
            }
        };
        Ok(Some(Watch { opened: self.run.clock, baseline }))
    }

    /// The task's paths as they are now. If they cannot be listed, nothing in them is put down to the task.
    fn list_left_files(&mut self) -> Option<Vec<Blob>> {
        // The action may have written files since it last looked.
        let scanner = self.reader.project.workspace.scanner();
        let files = TaskFiles::list(&scanner, self.run.task(self.task), None, Depth::Cached).ok()?;
        Some(files.listings().map(|listing| self.blobs.text(listing.0.clone())).collect())
    }
}

/// What a transition is given besides the run.
pub(super) struct Context<'a> {
    pub task: usize,
    pub now: Time,
    pub others: &'a [Footprint],
    before: &'a Run,
    preparation: &'a Preparation<'a>,
    situation: OnceCell<Cow<'a, Situation>>,
}

impl Context<'_> {
    /// In it, whatever the preparation did not look at counts as stale.
    pub fn situation(&self) -> &Situation {
        let Preparation { run, facts, taker, situation, .. } = self.preparation;
        self.situation.get_or_init(|| match situation {
            // Strays are the only facts that can have been added since it was judged.
            Some(judged) if std::ptr::eq(self.before, *run) && facts.strays.is_none() => Cow::Borrowed(judged),
            Some(_) | None => Cow::Owned(Situation::new(self.before, facts, self.others, *taker)),
        })
    }
}

impl<'a> Transaction<'a> {
    pub fn new(reader: &'a RunReader<'a>, task: &'a TaskId) -> Self {
        Self { reader, task, patience: Patience::Usual, blobs: NewBlobs::default(), first: None }
    }

    /// For a result that has been computed and must not be dropped. It waits for the lock however long that takes.
    pub fn for_result(reader: &'a RunReader<'a>, task: &'a TaskId, blobs: NewBlobs) -> Self {
        Self { patience: Patience::Endless, blobs, ..Self::new(reader, task) }
    }

    pub fn after(mut self, first: Option<FirstTransition<'a>>) -> Self {
        if let Some(first) = first {
            self.blobs.absorb(first.blobs);
        }
        Self { first, ..self }
    }

    /// Commits a transition that needs no facts.
    pub fn apply(self, transition: impl Fn(&mut Run, &Context) -> Result<(), Refusal>) -> Result<Arc<Run>> {
        let (run, ()) = self.prepare_and_apply(|_| Ok(()), |run, (), context| transition(run, context))?;
        Ok(run)
    }

    /// `prepare` may be called several times. `transition` only ever sees facts about the run that it is given.
    pub fn prepare_and_apply<P>(
        self,
        mut prepare: impl FnMut(&mut Preparation) -> Result<P>,
        transition: impl Fn(&mut Run, &P, &Context) -> Result<(), Refusal>,
    ) -> Result<(Arc<Run>, P)> {
        let reader = self.reader;
        loop {
            let loaded = reader.load()?;
            let others = reader.other_runs(false)?;
            let (run, task) = self.begin(&loaded, &others)?;
            let mut preparation = self.preparation(&run, task, others);
            let prepared = prepare(&mut preparation)
                .map_err(|error| reader.explain(error, &run, task, preparation.situation.as_ref()))?;

            // Deciding once before the lock means that a refusal neither waits nor writes.
            let mut decided = decide(&run, &preparation.others, &preparation, &prepared, &transition)?;
            let mut left_files = None;
            if reader.project.workspace.git().is_some() && decided.lacks_left_files(&run, task) {
                left_files = preparation.list_left_files();
            }

            let writer = lock(reader, self.patience)?;
            let current = reader.load()?;
            let others = reader.other_runs(true)?;
            if !Arc::ptr_eq(&current, &loaded) || others != preparation.others {
                let (current, _) = self.begin(&current, &others)?;
                if !preparation.reads.still_hold(&current, &others) {
                    continue;
                }
                decided = decide(&current, &others, &preparation, &prepared, &transition)?;
            }
            if let Some(listings) = left_files {
                decided.note_left_files(task, listings);
            }
            return Ok((commit(reader, writer, decided, &preparation.blobs)?, prepared));
        }
    }

    /// The run that the transition starts from, and the task's position in it.
    fn begin(&self, loaded: &Run, others: &[Footprint]) -> Result<(Run, usize)> {
        let task = position(&loaded.plan, self.task)?;
        loaded.require_open()?;
        let mut run = loaded.clone();
        run.advance_clock(others);
        if let Some(first) = self.first {
            (first.apply)(&mut run, task).map_err(|refusal| self.reader.refuse(refusal, loaded, task))?;
        }
        Ok((run, task))
    }

    fn preparation<'r>(&self, run: &'r Run, task: usize, others: Vec<Footprint>) -> Preparation<'r>
    where
        'a: 'r,
    {
        let mut reads = Reads::of_plan(run);
        reads.records(run, [task]);
        Preparation {
            reader: self.reader,
            run,
            task,
            scanner: self.reader.project.workspace.scanner(),
            blobs: self.blobs.clone(),
            others,
            reads,
            facts: Facts::default(),
            taker: None,
            situation: None,
        }
    }
}

/// Applies the transition to a copy of `before`.
fn decide<P>(
    before: &Run,
    others: &[Footprint],
    preparation: &Preparation,
    prepared: &P,
    transition: impl Fn(&mut Run, &P, &Context) -> Result<(), Refusal>,
) -> Result<Run> {
    let task = preparation.task;
    let context = Context { task, now: sys::now(), others, before, preparation, situation: OnceCell::new() };
    let mut after = before.clone();
    let outcome = if before.tasks[task].half_undone {
        Err(Refusal::HalfUndone)
    } else {
        transition(&mut after, prepared, &context)
    };
    // Only sending an undone task back takes it up again.
    match outcome.and_then(|()| if after.is_undone(task) { Err(Refusal::Undone) } else { Ok(()) }) {
        Ok(()) => Ok(after),
        Err(refusal) => {
            Err(preparation.reader.explain(refusal.into(), before, task, context.situation.get().map(Cow::as_ref)))
        }
    }
}

/// Makes a change to the run as a whole, from facts that were gathered by `reads`.
/// Gives `None`, having changed nothing, if what was read no longer holds.
pub(super) fn change_run(
    reader: &RunReader,
    reads: &Reads,
    blobs: &NewBlobs,
    transition: impl FnOnce(&mut Run, &[Footprint]) -> Result<()>,
) -> Result<Option<Arc<Run>>> {
    let writer = lock(reader, Patience::Usual)?;
    let mut run = Run::clone(&*reader.load()?);
    let others = reader.other_runs(true)?;
    if !reads.still_hold(&run, &others) {
        return Ok(None);
    }
    run.require_open()?;
    run.advance_clock(&others);
    transition(&mut run, &others)?;
    commit(reader, writer, run, blobs).map(Some)
}

/// Writes the run again as it is, in the present format.
pub fn rewrite(reader: &RunReader) -> Result<()> {
    let reads = Reads::of_plan(&*reader.load()?);
    change_run(reader, &reads, &NewBlobs::default(), |_, _| Ok(()))?;
    Ok(())
}

pub(super) fn lock<'a>(reader: &RunReader<'a>, patience: Patience) -> Result<Writer<'a>> {
    let project = reader.project;
    let waiting = || project.note("Waiting for writer.lock to record a result; nexus inspect shows its owner.");
    project.store.lock(patience, waiting)
}

pub(super) fn commit(reader: &RunReader, writer: Writer, mut run: Run, blobs: &NewBlobs) -> Result<Arc<Run>> {
    run.given.extend(reader.project.given.lock().unwrap().iter().cloned());
    let run = writer.commit(run, blobs)?;
    reader.project.workspace.save_hashes();
    Ok(run)
}
