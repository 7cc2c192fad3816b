//! Tasks that review the work before them in a document: what they are shown, and what they found.

use super::history::landed_since;
use super::prompt_patches::PromptPatches;
use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Run, Tick};
use crate::plan::{RelPath, Shipping, Task, TaskId, json};
use crate::sys;

const MAX_REVIEW_BYTES: u64 = 4 << 20;

/// A review that says not to ship.
pub(super) struct Objection {
    pub review: RelPath,
    pub remedy: Remedy,
}

pub(super) enum Remedy {
    /// This task's work is to be mended.
    Mend(TaskId),
    /// The work has been done again since, so this reviewing task is to look at it again.
    ReviewAgain(TaskId),
}

/// A task that only nexus's own checks judge writes a document, and not the product.
fn builds_product(task: &Task) -> bool {
    task.checks.iter().any(|check| !check.invocation().is_built_in_check())
}

/// The tasks whose work `review` is about.
fn reviewed(run: &Run, review: usize) -> Vec<usize> {
    let mut tasks = run.plan.graph().lineage(review);
    tasks.retain(|&task| task != review && builds_product(run.task(task)));
    tasks
}

/// The patch of each piece of work that `review` is about, in the order of their arrival.
pub(super) fn patches_to_review(reader: &RunReader, run: &Run, review: usize) -> Result<Vec<(TaskId, String)>> {
    let ids: Vec<_> = reviewed(run, review).into_iter().map(|task| &run.task(task).id).collect();
    let for_prompt = PromptPatches::new(reader, &run.plan, run.task(review))?;
    let mut patches = Vec::new();
    for landed in landed_since(reader, run, Tick::default())? {
        if ids.contains(&&landed.task) {
            let (files, _) = landed.work.diff(&landed.change)?;
            patches.push((landed.task, for_prompt.of(&files).text));
        }
    }
    Ok(patches)
}

impl RunReader<'_> {
    /// The first review, by this task or one upstream of it, that says not to ship.
    pub(super) fn objection(&self, run: &Run, task: usize) -> Option<Objection> {
        run.plan.graph().lineage(task).into_iter().find_map(|review| self.objection_of(run, review))
    }

    fn objection_of(&self, run: &Run, review: usize) -> Option<Objection> {
        let file = run.task(review).verdict.as_ref()?;
        let bytes = sys::read_regular(&self.project.workspace.root().join(file), false, MAX_REVIEW_BYTES).ok()?;
        let text = json::decode(&bytes)?;
        if Shipping::of_review(&text)? == Shipping::Ship {
            return None;
        }
        let tasks = reviewed(run, review);
        let is_outdated = tasks.iter().any(|&task| run.work_began(task) > run.work_began(review));
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '-' | '_'));
        let mut named = words.filter_map(|word| tasks.iter().find(|&&task| run.task(task).id.as_str() == word));
        let remedy = match named.next().or(tasks.last()) {
            Some(&task) if !is_outdated => Remedy::Mend(run.task(task).id.clone()),
            Some(_) | None => Remedy::ReviewAgain(run.task(review).id.clone()),
        };
        Some(Objection { review: file.clone(), remedy })
    }
}
