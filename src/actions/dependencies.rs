//! Running the plan's `setup`, which rebuilds ignored dependencies after a change to their manifests.

use super::checks::CheckList;
use super::reader::{RunReader, quote_inline};
use super::site::Site;
use crate::error::{Error, Result};
use crate::ledger::CheckReceipt;
use crate::plan::Plan;
use crate::runner::Lease;
use crate::workspace::Change;

/// Runs the setup at `site`, if `change` calls for it. Gives its receipt if it failed.
pub(super) fn set_up(
    reader: &RunReader,
    plan: &Plan,
    change: &Change,
    site: &mut Site,
    lease: Option<&Lease>,
) -> Result<Option<CheckReceipt>> {
    if !needs_setup(plan, change) {
        return Ok(None);
    }
    let mut receipts = CheckList::for_setup(reader.project, plan, site)?.redirected(site)?.run(site, lease).receipts;
    Ok(receipts.pop().filter(|receipt| !receipt.ending.succeeded()))
}

/// Brings the project's own dependencies up to date with a change that has just been written there.
pub(super) fn set_up_project(reader: &RunReader, plan: &Plan, change: &Change) -> Result<()> {
    if !needs_setup(plan, change) {
        return Ok(());
    }
    let Some(failed) = set_up(reader, plan, change, &mut Site::project(reader)?, None)? else { return Ok(()) };
    let output = quote_inline(&failed.ending);
    let last_line = output.lines().next_back().unwrap_or("it printed nothing");
    let ending = failed.ending.describe();
    Err(Error::unavailable(format!("Its files have arrived, but there the setup {ending}: {last_line}")))
}

fn needs_setup(plan: &Plan, change: &Change) -> bool {
    plan.setup.as_ref().is_some_and(|setup| change.files.keys().any(|path| setup.is_triggered_by(path)))
}
