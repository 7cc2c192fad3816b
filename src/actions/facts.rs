//! Reading the files that evidence is about, for the ledger to judge.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::missing_work::MissingWork;
use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Attempt, Blob, Comparison, LastChanges, Listing, Outcome, Phase, Refusal, Run, TaskFacts};
use crate::plan::{RelPath, Task, enclosing};
use crate::sys::map_in_parallel;
use crate::workspace::{Depth, Scanner};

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
    if run.closed.is_some() {
        return Ok(BTreeMap::new());
    }
    let with_evidence = tasks.iter().filter(|&&task| run.verification(task).is_some()).count();
    let found = map_in_parallel(tasks, with_evidence >= MANY_TASKS, |&task| {
        let depth = if thoroughly == Some(task) { Depth::EveryByte } else { Depth::Cached };
        Ok((task, gather_one(reader, run, scanner, task, depth)?))
    });
    let mut found: BTreeMap<_, _> = found.into_iter().collect::<Result<_>>()?;
    if found.values().any(TaskFacts::differs) {
        let last_changes = last_changes(reader, &found)?;
        let missing_work = MissingWork::new(reader, run, scanner);
        for (&task, facts) in &mut found {
            let Some(attempt) = run.attempt(task) else { continue };
            facts.superseded = last_changes.superseded(attempt, facts);
            // A later task may have been meant to take the work out again.
            if facts.answers_for_a_difference() && attempt.is_at_rest_in_project() && facts.unverifiable.is_none() {
                facts.unverifiable = missing_work.of(task)?;
            }
        }
    }
    Ok(found)
}

/// The runs are read after the files, so that every task whose change was seen there is known.
fn last_changes(reader: &RunReader, found: &BTreeMap<usize, TaskFacts>) -> Result<LastChanges> {
    let store = &reader.project.store;
    let mut runs = vec![reader.load()?];
    runs.extend(reader.other_runs(false)?.iter().filter_map(|other| store.peek(&other.run).ok()));
    Ok(LastChanges::of(runs.iter().map(Arc::as_ref), found.values(), |run, blob| store.listing(&run.id, blob).ok()))
}

fn gather_one(reader: &RunReader, run: &Run, scanner: &Scanner, index: usize, depth: Depth) -> Result<TaskFacts> {
    let task = run.task(index);
    let mut facts = TaskFacts { changed_resources: scanner.changed_resources(task, depth), ..TaskFacts::default() };
    let Some(attempt) = run.attempt(index) else { return Ok(facts) };
    if attempt.phase() == Phase::Exited {
        facts.changed_since_receipt = changed_since_receipt(reader, scanner, task, attempt)?;
    }

    let mut is_as_it_passed = false;
    if let Some(pass) = attempt.evidence() {
        let scope = compare_scope(reader, scanner, task, &pass.basis.scope, pass.basis.original, depth)?;
        is_as_it_passed = scope.listing == pass.basis.scope && !run.amended_since_verified(index);
        facts.scope = Some(scope);
        for (path, recorded) in &pass.basis.shared {
            let present = scanner.shared(path, depth)?.unwrap_or_default().listing;
            let shared = compare(reader, scanner, recorded, &present)?;
            is_as_it_passed &= shared.listing == *recorded;
            facts.shared.insert(path.clone(), shared);
        }
        if let Some(recorded) = &pass.basis.changed {
            let before = reader.project.store.listing(&reader.id, recorded).unwrap_or_default();
            let present = scanner.files(&Vec::from_iter(before.paths().map(str::to_owned)), depth)?;
            is_as_it_passed &= present == before;
            facts.changed = Some(Comparison { listing: present.blob(), differences: before.differences(&present) });
        }
        facts.damaged = !pass.blobs().all(|blob| reader.project.store.is_whole(&reader.id, blob));
    }
    if !is_as_it_passed && attempt.is_at_rest_in_project() {
        facts.unverifiable = why_unverifiable(scanner, task)?;
    }
    Ok(facts)
}

/// Only completed work in place can have been changed by someone else.
fn changed_since_receipt(
    reader: &RunReader,
    scanner: &Scanner,
    task: &Task,
    attempt: &Attempt,
) -> Result<Option<Vec<String>>> {
    let Some(receipt) = attempt.receipt() else { return Ok(None) };
    if receipt.outcome != Outcome::Completed || !attempt.place.in_project() {
        return Ok(None);
    }
    let scope = compare_scope(reader, scanner, task, &receipt.result, receipt.original, Depth::Cached)?;
    Ok(if scope.listing == receipt.result { None } else { Some(scope.differences) })
}

/// What a verification would refuse the task's files for.
fn why_unverifiable(scanner: &Scanner, task: &Task) -> Result<Option<Refusal>> {
    let files = TaskFiles::list(scanner, task, None, Depth::Cached)?;
    let unreadable: Vec<_> = files.listings().flat_map(Listing::unreadable).collect();
    if !unreadable.is_empty() {
        return Ok(Some(Refusal::Unreadable { paths: unreadable, before: false }));
    }
    let missing = scanner.missing_artifacts(task);
    Ok(if missing.is_empty() { None } else { Some(Refusal::MissingArtifacts(missing)) })
}

/// The task's scope beside the listing `recorded`. With `original`, that was listed by the original's rules.
fn compare_scope(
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
pub(super) fn other_files(run: &Run, scanner: &Scanner) -> Result<Option<Listing>> {
    let with_evidence = (0..run.tasks.len()).filter(|&task| run.attempt(task).and_then(Attempt::evidence).is_some());
    let covered: HashSet<_> = with_evidence.flat_map(|task| &run.task(task).scope).map(RelPath::as_str).collect();
    scanner.tracked_files(|path| enclosing(path).any(|folder| covered.contains(folder)))
}

/// A task's own paths at one moment.
pub(super) struct TaskFiles {
    pub scope: Listing,
    pub shared: BTreeMap<RelPath, Listing>,
    pub changed: Option<Listing>,
}

impl TaskFiles {
    /// Work that is merged answers only for the files that it has `changed`, and not for its merged paths as a whole.
    pub fn list(scanner: &Scanner, task: &Task, changed: Option<&[String]>, depth: Depth) -> Result<Self> {
        let mut shared = BTreeMap::new();
        for path in task.shared.iter().filter(|path| changed.is_none() || !task.merged.contains(path)) {
            // An ignored folder is never evidence.
            if let Some(snapshot) = scanner.shared(path, depth)? {
                shared.insert(path.clone(), snapshot.listing);
            }
        }
        let changed = changed.map(|paths| scanner.files(paths, depth)).transpose()?;
        Ok(Self { scope: scanner.scope(task, depth)?.listing, shared, changed })
    }

    /// The same paths, as `scanner` finds them.
    pub fn listed_again(&self, scanner: &Scanner, task: &Task) -> Result<Self> {
        let changed = self.changed.as_ref().map(|listing| Vec::from_iter(listing.paths().map(str::to_owned)));
        Self::list(scanner, task, changed.as_deref(), Depth::Cached)
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.shared.values().chain([&self.scope]).chain(&self.changed)
    }

    pub fn differences(&self, later: &Self) -> Vec<String> {
        let nothing = Listing::default();
        let mut paths = self.scope.differences(&later.scope);
        if let (Some(before), Some(after)) = (&self.changed, &later.changed) {
            paths.extend(before.differences(after));
        }
        for (path, before) in &self.shared {
            paths.extend(before.differences(later.shared.get(path).unwrap_or(&nothing)));
        }
        paths
    }
}
