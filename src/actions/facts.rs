//! Reading the files that evidence is about, for the ledger to judge.

use std::collections::{BTreeMap, HashSet};

use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Attempt, Blob, Comparison, Listing, Run, TaskFacts};
use crate::plan::{RelPath, Task, enclosing};
use crate::workspace::{Depth, Scanner, map_in_parallel};

/// With fewer tasks than this, threads cost more than they save.
const MANY_TASKS: usize = 64;

/// The facts about each of `tasks`. Every byte of the task `thoroughly` is read, whatever the cache says.
pub(super) fn gather(
    reader: &RunReader,
    run: &Run,
    scanner: &Scanner,
    tasks: &[usize],
    thoroughly: Option<usize>,
) -> Result<BTreeMap<usize, TaskFacts>> {
    let with_evidence = tasks.iter().filter(|&&task| run.verification(task).is_some()).count();
    let found = map_in_parallel(tasks, with_evidence >= MANY_TASKS, |&task| {
        let depth = if thoroughly == Some(task) { Depth::EveryByte } else { Depth::Cached };
        Ok((task, gather_one(reader, run, scanner, task, depth)?))
    });
    found.into_iter().collect()
}

fn gather_one(reader: &RunReader, run: &Run, scanner: &Scanner, index: usize, depth: Depth) -> Result<TaskFacts> {
    let task = run.task(index);
    let mut facts = TaskFacts { changed_resources: scanner.changed_resources(task, depth), ..TaskFacts::default() };
    let Some(pass) = run.attempt(index).and_then(Attempt::evidence) else { return Ok(facts) };

    facts.scope = Some(compare_scope(reader, scanner, task, &pass.basis.scope, pass.basis.original, depth)?);
    for (path, recorded) in &pass.basis.shared {
        let present = scanner.shared(path, depth)?.unwrap_or_default().listing;
        facts.shared.insert(path.clone(), compare(reader, scanner, recorded, &present)?);
    }
    facts.damaged = !pass.blobs().all(|blob| reader.project.store.is_whole(&reader.id, blob));
    Ok(facts)
}

/// The task's scope beside the listing `recorded`. With `original`, that was listed by the original's rules.
pub(super) fn compare_scope(
    reader: &RunReader,
    scanner: &Scanner,
    task: &Task,
    recorded: &Blob,
    original: bool,
    depth: Depth,
) -> Result<Comparison> {
    match scanner.scope_unless(task, recorded, original, depth)? {
        Some(present) => compare(reader, scanner, recorded, &present),
        None => Ok(Comparison { listing: recorded.clone(), differences: Vec::new() }),
    }
}

fn compare(reader: &RunReader, scanner: &Scanner, recorded: &Blob, present: &Listing) -> Result<Comparison> {
    if present.blob() == *recorded {
        return Ok(Comparison { listing: recorded.clone(), differences: Vec::new() });
    }
    // If the recorded listing is damaged, the two still differ, and every file is named as changed.
    let before = reader.project.store.listing(&reader.id, recorded).unwrap_or_default();
    let present = scanner.with_newly_ignored(present, &before)?;
    Ok(Comparison { listing: present.blob(), differences: before.differences(&present) })
}

/// The tracked files that no task's evidence covers. A check can read any of them, so the gate is bound to them too.
pub(super) fn other_files(run: &Run, scanner: &Scanner) -> Result<Listing> {
    let with_evidence = (0..run.tasks.len()).filter(|&task| run.attempt(task).and_then(Attempt::evidence).is_some());
    let covered: HashSet<_> = with_evidence.flat_map(|task| &run.task(task).scope).map(RelPath::as_str).collect();
    scanner.tracked_files(|path| enclosing(path).any(|folder| covered.contains(folder)))
}

/// A task's own paths at one moment.
pub(super) struct TaskFiles {
    pub scope: Listing,
    pub shared: BTreeMap<RelPath, Listing>,
}

impl TaskFiles {
    pub fn list(scanner: &Scanner, task: &Task, depth: Depth) -> Result<Self> {
        let mut shared = BTreeMap::new();
        for path in &task.shared {
            // An ignored folder is never evidence.
            if let Some(snapshot) = scanner.shared(path, depth)? {
                shared.insert(path.clone(), snapshot.listing);
            }
        }
        Ok(Self { scope: scanner.scope(task, depth)?.listing, shared })
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.shared.values().chain([&self.scope])
    }

    pub fn differences(&self, later: &Self) -> Vec<String> {
        let nothing = Listing::default();
        let mut paths = self.scope.differences(&later.scope);
        for (path, before) in &self.shared {
            paths.extend(before.differences(later.shared.get(path).unwrap_or(&nothing)));
        }
        paths
    }
}
