//! The facts about a task and everything upstream of it.
//!
//! Each step of a task needs them, so a command that takes many steps would judge the same accepted tasks over and over.
//! It remembers those that it has found current, and from then on only confirms that nothing about them has changed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};

use super::facts;
use super::project::Project;
use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Facts, Record, Run, Situation};
use crate::plan::{Digest, Plan};
use crate::sys::{Alarm, Watcher, map_in_parallel};
use crate::workspace::{Covered, Depth, Scanner, Trail};

/// Fewer tasks than this are simply judged again.
const FEW_TASKS: usize = 8;
/// Confirming fewer tasks than this repays neither threads nor the kernel's watches.
const MANY_TASKS: usize = 64;

/// What is known of the tasks of one plan. Each look works on a copy, so that all of it is about one state of the run.
#[derive(Clone)]
struct Memory {
    plan: Arc<Plan>,
    tasks: Vec<Known>,
}

#[derive(Default)]
pub(super) struct Lineages {
    /// `None` unless the command has asked to remember, which does not repay a single step.
    memory: Mutex<Option<Memory>>,
    watcher: OnceLock<Option<Watcher>>,
}

#[derive(Clone)]
enum Known {
    Nothing,
    /// Its files differed from its evidence. Whether that counts depends on other tasks, so it is judged every time.
    Differed,
    /// It was accepted and current, and so was everything upstream of it. Between [`Memory::sight`] and
    /// [`Memory::learn`] that is only supposed, and no other look sees the copy meanwhile.
    Current(Arc<Sighting>),
}

/// All that a task's verdict rested on, apart from its dependencies.
struct Sighting {
    record: Arc<Record>,
    trail: Trail,
    /// It is tried once. While it is silent, the trail need not be followed.
    alarm: OnceLock<Option<Alarm>>,
    /// Many tasks pin the same files, which are then compared once.
    pins: Digest,
}

/// What the facts are wanted for, which decides how closely the files are looked at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    /// Any step that judges nothing.
    Routine,
    /// Every byte of the task's own files is read.
    Verification,
    /// The same, and no alarm is relied on, since none rings for a write through `mmap`.
    Acceptance,
}

/// `lineage` is that of `task`.
pub(super) fn facts_of(
    reader: &RunReader,
    run: &Run,
    scanner: &Scanner,
    task: usize,
    lineage: &[usize],
    occasion: Occasion,
) -> Result<Facts> {
    let thoroughly = if occasion == Occasion::Routine { None } else { Some(task) };
    let gather = |tasks: &[usize]| facts::gather(reader, run, scanner, tasks, thoroughly);
    let shared = &reader.project.lineages;
    let remembered = if lineage.len() < FEW_TASKS || run.closed.is_some() { None } else { shared.recall(run) };
    let Some(mut memory) = remembered else { return Ok(Facts { tasks: gather(lineage)?, ..Facts::default() }) };

    let upstream = Vec::from_iter(lineage.iter().copied().filter(|&other| other != task));
    let start_watching = || shared.watcher.get_or_init(|| Watcher::of(reader.project.workspace.root())).as_ref();
    let watcher =
        if upstream.len() >= MANY_TASKS && occasion != Occasion::Acceptance { start_watching() } else { None };
    memory.forget_what_has_changed(run, scanner, watcher, &upstream);
    let (still_current, mut unknown): (Vec<_>, Vec<_>) = upstream.into_iter().partition(|&it| memory.is_current(it));

    // The trails are taken first. If one holds later, then it also held while the facts were read.
    let sighted = memory.sight(reader, run, scanner, &unknown);
    unknown.push(task);
    let still_current = Arc::new(still_current.into_iter().collect());
    let facts = Facts { tasks: gather(&unknown)?, still_current, ..Facts::default() };
    memory.learn(run, &facts, &sighted);
    shared.keep(memory);
    Ok(facts)
}

impl Project {
    /// For a command that is about to take many steps in this run.
    pub fn remember_lineages(&self, run: &Run) {
        self.lineages.keep(Memory::empty(run));
    }
}

impl Lineages {
    fn recall(&self, run: &Run) -> Option<Memory> {
        let memory = self.memory.lock().unwrap().clone()?;
        Some(if Arc::ptr_eq(&memory.plan, &run.plan) { memory } else { Memory::empty(run) })
    }

    fn keep(&self, memory: Memory) {
        *self.memory.lock().unwrap() = Some(memory);
    }
}

impl Memory {
    fn empty(run: &Run) -> Self {
        Self { plan: Arc::clone(&run.plan), tasks: vec![Known::Nothing; run.tasks.len()] }
    }

    fn is_current(&self, task: usize) -> bool {
        matches!(self.tasks[task], Known::Current(_))
    }

    /// Records are compared for every task, and files for those in `upstream`.
    fn forget_what_has_changed(&mut self, run: &Run, scanner: &Scanner, watcher: Option<&Watcher>, upstream: &[usize]) {
        let sighting = |task: usize| match &self.tasks[task] {
            Known::Current(sighting) => Some((task, &**sighting)),
            Known::Nothing | Known::Differed => None,
        };
        let mut changed = Vec::new();
        for (task, seen) in (0..self.tasks.len()).filter_map(sighting) {
            if !Arc::ptr_eq(&seen.record, &run.tasks[task]) {
                changed.push(task);
            }
        }

        watcher.inspect(|watcher| watcher.listen());
        let mut sound_pins = BTreeSet::new();
        let mut to_follow = Vec::new();
        for (task, seen) in upstream.iter().copied().filter_map(sighting) {
            if sound_pins.contains(&seen.pins) || scanner.changed_resources(run.task(task), Depth::Cached).is_empty() {
                sound_pins.insert(seen.pins);
            } else {
                changed.push(task);
            }
            if !watcher.is_some_and(|watcher| seen.is_undisturbed(scanner, watcher)) {
                to_follow.push((task, &seen.trail));
            }
        }
        let has_ended =
            |&(task, trail): &(usize, &Trail)| if scanner.finds_unchanged(trail) { None } else { Some(task) };
        changed.extend(map_in_parallel(&to_follow, to_follow.len() >= MANY_TASKS, has_ended).into_iter().flatten());
        self.forget(run, &changed);
    }

    /// Forgets these tasks, and all that depend on them.
    fn forget(&mut self, run: &Run, tasks: &[usize]) {
        if tasks.is_empty() {
            return;
        }
        for &task in tasks {
            self.tasks[task] = Known::Nothing;
        }
        let graph = run.plan.graph();
        for &task in graph.order() {
            if self.is_current(task) && !graph.dependencies(task).iter().all(|&other| self.is_current(other)) {
                self.tasks[task] = Known::Nothing;
            }
        }
    }

    /// Takes the trail of each of `tasks` that may turn out to be current, and supposes for now that it is.
    fn sight(&mut self, reader: &RunReader, run: &Run, scanner: &Scanner, tasks: &[usize]) -> Vec<usize> {
        let mut sighted = Vec::new();
        for &task in tasks {
            if run.is_accepted(task)
                && matches!(self.tasks[task], Known::Nothing)
                && run.plan.graph().dependencies(task).iter().all(|&other| self.is_current(other))
                && let Some(sighting) = Sighting::take(reader, run, scanner, task)
            {
                self.tasks[task] = Known::Current(Arc::new(sighting));
                sighted.push(task);
            }
        }
        sighted
    }

    /// Keeps only those of the `sighted` tasks that the facts show to be current.
    fn learn(&mut self, run: &Run, facts: &Facts, sighted: &[usize]) {
        let differs = |task: &usize| self.is_current(*task) && facts.tasks[task].differs();
        let mut not_current = Vec::from_iter(facts.tasks.keys().copied().filter(differs));
        if !sighted.is_empty() {
            // Other runs can only excuse a difference, and a task that has one is not kept.
            let situation = Situation::new(run, facts, &[], None);
            not_current.extend(sighted.iter().filter(|&&task| situation.stale(task).is_some()));
        }
        self.forget(run, &not_current);
        for (&task, found) in &facts.tasks {
            if !self.is_current(task) {
                self.tasks[task] = if found.differs() { Known::Differed } else { Known::Nothing };
            }
        }
    }
}

impl Sighting {
    fn is_undisturbed(&self, scanner: &Scanner, watcher: &Watcher) -> bool {
        let alarm = self.alarm.get_or_init(|| scanner.watch(&self.trail, watcher));
        alarm.as_ref().is_some_and(|alarm| !alarm.has_rung())
    }

    fn take(reader: &RunReader, run: &Run, scanner: &Scanner, index: usize) -> Option<Self> {
        let task = run.task(index);
        let store = &reader.project.store;
        // The original's listings have ignored files too.
        let pass = run.attempt(index)?.evidence().filter(|pass| !pass.basis.original)?;
        let read = |blob| store.listing(&reader.id, blob).ok();
        let mut files = Vec::new();
        if let Some(changed) = &pass.basis.changed {
            files.extend(read(changed)?.paths().map(str::to_owned));
        }
        let trail = scanner.trail(Covered {
            roots: task.scope.iter().chain(pass.basis.shared.keys()).cloned().collect(),
            artifacts: &task.artifacts,
            recorded: pass.basis.shared.values().chain([&pass.basis.scope]).map(read).collect::<Option<_>>()?,
            files,
            stored: pass.blobs().filter_map(|blob| store.file_of(&reader.id, blob)).collect(),
        })?;
        Some(Self { record: Arc::clone(&run.tasks[index]), trail, alarm: OnceLock::new(), pins: task.pins_digest() })
    }
}
