//! Working out the commits that a run's work makes on top of git's HEAD.
//!
//! Work is taken as it arrived in the project, where it may have been merged with a person's uncommitted edits. If those
//! are woven in with it, or had made the same change already, a file is taken as its worker wrote it instead.

use std::collections::BTreeSet;

use super::history::Landed;
use super::reader::{RunReader, position};
use crate::error::Result;
use crate::plan::Plan;
use crate::workspace::{Change, CommitPlan, Inseparable};

/// One attempt's work in both forms.
struct Piece<'a> {
    arrived: &'a Change,
    /// The worker's own versions, of the files that merging changed or left out.
    written: Change,
}

/// Merges each group of work onto git's HEAD, as one commit.
pub(super) fn onto_head(
    reader: &RunReader,
    plan: &Plan,
    groups: &[Vec<&Landed>],
) -> Result<Result<CommitPlan, Inseparable>> {
    let mut pieces = Vec::new();
    for group in groups {
        pieces.push(group.iter().map(|landed| Piece::of(plan, landed)).collect::<Result<Vec<_>>>()?);
    }

    let mut as_written = BTreeSet::new();
    let planned = loop {
        match plan_commits(reader, &pieces, &as_written)? {
            Ok(planned) => break planned,
            Err(inseparable) if inseparable.paths.iter().all(|path| as_written.contains(path)) => {
                return Ok(Err(inseparable));
            }
            Err(inseparable) => as_written.extend(inseparable.paths),
        }
    };

    // What would stay uncommitted in a worker's file may be the worker's own change, which the project had first.
    let merged = pieces.iter().flatten().flat_map(|piece| piece.written.files.keys());
    let mut doubtful: BTreeSet<_> =
        merged.filter(|path| !planned.matches_work_tree(path) && !as_written.contains(*path)).cloned().collect();
    while !doubtful.is_empty() {
        let unfit = match plan_commits(reader, &pieces, &(&as_written | &doubtful))? {
            Ok(fuller) if fuller.missing.is_empty() => return Ok(Ok(fuller)),
            Ok(fuller) => fuller.missing,
            Err(inseparable) => inseparable.paths,
        };
        if !unfit.iter().any(|path| doubtful.contains(path)) {
            break;
        }
        doubtful.retain(|path| !unfit.contains(path));
    }
    Ok(Ok(planned))
}

fn plan_commits(
    reader: &RunReader,
    groups: &[Vec<Piece>],
    as_written: &BTreeSet<String>,
) -> Result<Result<CommitPlan, Inseparable>> {
    let changes: Vec<Vec<Change>> =
        groups.iter().map(|group| group.iter().map(|piece| piece.change(as_written)).collect()).collect();
    let borrowed: Vec<Vec<&Change>> = changes.iter().map(Vec::from_iter).collect();
    reader.project.workspace.plan_commits(&borrowed)
}

impl<'a> Piece<'a> {
    fn of(plan: &Plan, landed: &'a Landed) -> Result<Self> {
        let arrived = &landed.change;
        if !landed.work.was_merged() {
            return Ok(Self { arrived, written: Change::default() });
        }
        let task = &plan.tasks[position(plan, &landed.task)?];
        // The lock file that counts is the one that `setup` wrote.
        let is_regenerated = |path: &str| plan.setup.as_ref().is_some_and(|setup| setup.regenerates(path));
        let mut written = landed.work.submitted()?.within(|path| task.may_write(path));
        written.files.retain(|path, own| arrived.files.get(path) != Some(own) && !is_regenerated(path));
        Ok(Self { arrived, written })
    }

    fn change(&self, as_written: &BTreeSet<String>) -> Change {
        let mut change = self.arrived.clone();
        change.files.extend(self.written.within(|path| as_written.contains(path)).files);
        change
    }
}
