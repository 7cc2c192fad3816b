//! Finding the task whose work broke another's checks, by bisecting the recorded changes.

use serde::Serialize;

use super::blame::{TreeRecipe, Variation};
use super::checks::group_by_checks;
use super::history::{self, Landed};
use super::private::can_use_trees;
use super::reader::{RunReader, position};
use super::transaction::change_run;
use crate::error::Result;
use crate::ledger::{GateFinding, Reads, Run};
use crate::plan::{Task, TaskId};
use crate::state::NewBlobs;
use crate::sys;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Blamed {
    pub task_id: TaskId,
    /// The tasks whose checks its work broke.
    pub broke: Vec<TaskId>,
    pub sent_back: bool,
}

/// Records the culprit for each list of checks that has just failed at the gate, where one can be found.
pub(super) fn blame_failures(reader: &RunReader, run: &Run) -> Result<Vec<Blamed>> {
    let mut blamed = Vec::new();
    let failed = run.failed_at_gate();
    if failed.is_empty() || can_use_trees(reader).is_err() {
        return Ok(blamed);
    }
    for victims in group_by_checks(failed.iter().filter_map(|task| run.plan.task(task))) {
        if let Some(culprit) = bisect(reader, run, &victims)? {
            blamed.extend(record(reader, run, &victims, culprit)?);
        }
    }
    Ok(blamed)
}

/// `victims` share their checks, which passed when the last of them arrived.
fn bisect(reader: &RunReader, run: &Run, victims: &[&Task]) -> Result<Option<TaskId>> {
    let task = victims[0];
    let arrival = |victim: &&Task| run.attempt(run.plan.graph().index_of(&victim.id)?)?.landing();
    let Some(passed_at) = victims.iter().filter_map(arrival).max() else { return Ok(None) };
    let suspects = history::landed_since(reader, run, passed_at)?;
    if suspects.is_empty() || task.isolate == Some(false) {
        return Ok(None);
    }
    // `None` if nothing can be learnt, because the changes cannot be taken out or nexus has been interrupted.
    let passes_without = |taken_out: &[Landed]| -> Result<Option<bool>> {
        let Ok(change) = history::taking_out(taken_out)? else { return Ok(None) };
        let passes = TreeRecipe::default().passes(reader, run, task, None, Variation::with(&change));
        Ok(if reader.project.runner.interrupted().is_some() { None } else { Some(passes) })
    };
    // If they fail without any of the suspects, the cause is a person's edit. If they pass in a private tree with
    // all of them, it is something that only the project has.
    if passes_without(&suspects)? != Some(true) || passes_without(&[])? != Some(false) {
        return Ok(None);
    }
    let mut good = 0;
    let mut bad = suspects.len();
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        match passes_without(&suspects[middle..])? {
            Some(true) => good = middle,
            Some(false) => bad = middle,
            None => return Ok(None),
        }
    }
    Ok(Some(suspects[good].task.clone()))
}

/// `None` if the run has moved on meanwhile.
fn record(reader: &RunReader, run: &Run, victims: &[&Task], culprit: TaskId) -> Result<Option<Blamed>> {
    let indices = victims.iter().map(|victim| position(&run.plan, &victim.id)).collect::<Result<Vec<_>>>()?;
    let Some(GateFinding::Failed { check, ending, output, .. }) = run.gate_finding(indices[0]) else { return Ok(None) };
    let victim = victims[0];
    let mut note = format!("This work is in the project, and has broken task {}. Its check {check} ", victim.id);
    match victim.visible_checks().find(|visible| visible.id == *check) {
        Some(visible) => {
            note += &format!("({}) {ending}:\n{}", visible.invocation().command_line(), reader.text(output))
        }
        None => note += &format!("{ending}."),
    }

    let guilty = position(&run.plan, &culprit)?;
    let mut reads = Reads::of_plan(run);
    reads.records(run, indices.iter().copied());
    let mut sent_back = false;
    let recorded = change_run(reader, &reads, &NewBlobs::default(), |run, _| {
        sent_back = run.blame(&indices, guilty, note, sys::now());
        Ok(())
    })?;
    let broke = victims.iter().map(|victim| victim.id.clone()).collect();
    Ok(recorded.map(|_| Blamed { task_id: culprit, broke, sent_back }))
}
