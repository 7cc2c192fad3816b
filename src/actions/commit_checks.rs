//! Trying the checks on what `commit` is about to commit.
//!
//! The gate judged the work tree, with a person's uncommitted edits in it. Work that needs those would break HEAD.

use std::collections::BTreeSet;

use super::blame::{TreeRecipe, Variation};
use super::checks::group_by_checks;
use super::private::can_use_trees;
use super::reader::RunReader;
use super::strays::EarlierVersions;
use crate::error::{Error, Result};
use crate::ledger::{Run, named};
use crate::workspace::CommitPlan;

/// Refuses if some task's checks pass in a private tree with the `uncommitted` edits, and fail without them.
/// Says whether it has run any.
pub(super) fn require_passing(
    reader: &RunReader,
    run: &Run,
    plan: &CommitPlan,
    uncommitted: &BTreeSet<String>,
) -> Result<bool> {
    let Some(tree) = plan.last_tree() else { return Ok(false) };
    let mut edits = uncommitted.clone();
    // What judges the work need not be in git, and a hidden check's files must not be.
    let resources = run.plan.tasks.iter().flat_map(|task| &task.resources);
    for resource in resources.chain(run.plan.tasks.iter().flat_map(|task| task.hidden.files.iter())) {
        edits.remove(resource.as_str());
    }
    if edits.is_empty() || can_use_trees(reader).is_err() {
        return Ok(false);
    }

    let edits = Vec::from_iter(edits);
    let recipe = TreeRecipe { strays: Some(EarlierVersions::in_tree(tree, edits.clone())), ..TreeRecipe::default() };
    let tasks = (0..run.tasks.len()).filter(|&task| !run.is_undone(task)).map(|task| run.task(task));
    for group in group_by_checks(tasks.filter(|task| task.isolate != Some(false))) {
        let passes =
            |with_strays| recipe.passes(reader, run, group[0], None, Variation { with_strays, ..Variation::default() });
        // Checks that fail either way need something that only the project has, which says nothing of the edits.
        let needs_edits = !passes(false) && passes(true);
        if reader.project.runner.interrupted().is_some() {
            return Err(Error::unavailable("The checks were interrupted, so nothing was committed."));
        }
        if needs_edits {
            let message = format!(
                "The checks of task {} pass only with edits that would not be committed: {}",
                group[0].id,
                named(&edits)
            );
            return Err(Error::unavailable(message)
                .hint("Commit what the work needs of them first, with git. To commit the work alone, add --force."));
        }
    }
    Ok(true)
}
