//! The gate and the strays that were set aside.
//!
//! A stray that did not decide one task's checks stays in the project, where it may decide another's: a worker that
//! breaks a neighbour's work could edit the neighbour's test. So the gate must pass without such strays as well.

use std::collections::BTreeMap;

use super::blame::{TreeRecipe, Variation};
use super::checks::{group_by_checks, run_jobs};
use super::private::can_use_trees;
use super::reader::RunReader;
use super::strays::{self, Search};
use super::transaction::change_run;
use crate::error::Result;
use crate::ledger::{GateFinding, Reads, Run, Strays};
use crate::plan::{Task, TaskId};
use crate::state::NewBlobs;
use crate::sys;

/// The strays that still stand, among those that a verification has set aside. `None` if there are none.
fn standing(reader: &RunReader, run: &Run) -> Option<Search> {
    let watch = run.watch.as_ref()?;
    let set_aside = strays::ever_set_aside(reader, run);
    if set_aside.is_empty() {
        return None;
    }
    let mut search = strays::search(reader, &run.id, watch, &reader.project.workspace.scanner());
    if let Strays::Files(files) = &mut search.strays {
        files.retain(|file| set_aside.contains(&file.path));
    }
    if search.strays == Strays::none() { None } else { Some(search) }
}

/// Runs every task's checks without the standing strays, and gives a finding for each that does not pass.
pub(super) fn findings(reader: &RunReader, run: &Run, jobs: usize) -> Result<BTreeMap<TaskId, GateFinding>> {
    let mut findings = BTreeMap::new();
    let Some(search) = standing(reader, run) else { return Ok(findings) };
    let groups = group_by_checks((0..run.tasks.len()).filter(|&task| !run.is_undone(task)).map(|task| run.task(task)));
    let needed = run_jobs(&groups, jobs, |group| strays_needed_by(reader, run, &search, group[0]))?;
    for (group, strays) in groups.iter().zip(needed) {
        let Some(strays) = strays else { continue };
        for task in group {
            findings.insert(task.id.clone(), GateFinding::NeedsStrays(strays.to_string()));
        }
    }
    Ok(findings)
}

/// Where the checks cannot be tried without the strays, they are taken to need them.
fn strays_needed_by(reader: &RunReader, run: &Run, search: &Search, task: &Task) -> Option<Strays> {
    let strays = search.strays.against(task, run)?;
    let recipe = TreeRecipe { strays: search.earlier_versions(reader, run, task), ..TreeRecipe::default() };
    let can_try = recipe.strays.is_some() && task.isolate != Some(false) && can_use_trees(reader).is_ok();
    if can_try && recipe.passes(reader, run, task, None, Variation::default()) { None } else { Some(strays) }
}

/// Records that a person allows the strays which the gate would otherwise hold against the run.
pub fn allow_strays_at_gate(reader: &RunReader) -> Result<()> {
    loop {
        let run = reader.load()?;
        let Some(search) = standing(reader, &run) else { return Ok(()) };
        let recorded = change_run(reader, &Reads::of_plan(&run), &NewBlobs::default(), |run, _| {
            run.allow_strays(search.strays.clone(), sys::now());
            Ok(())
        })?;
        if recorded.is_some() {
            return Ok(());
        }
    }
}
