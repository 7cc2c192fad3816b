//! `refresh`: verify stale tasks again, dependencies first, and accept again those that had been accepted.

use super::executor::{Executor, Performed};
use super::gate::{Gate, gate, recorded_gate};
use super::private::finish_publishing;
use super::reader::RunReader;
use super::run_state::{inspect, inspect_fully};
use super::verify::Verified;
use crate::error::Result;
use crate::ledger::{Driver, Goal};

/// `report` hears of each verification.
pub fn refresh(reader: &RunReader, mut report: impl FnMut(&Verified)) -> Result<Gate> {
    finish_publishing(reader)?;
    let executor = Executor::new(reader);
    let run = reader.load()?;
    reader.project.remember_lineages(&run);
    let mut driver = Driver::new(Goal::Refresh, &run);
    drop(run);
    // One task's checks can make another stale, so this goes round until nothing moves.
    while refresh_once(reader, &executor, &mut driver, &mut report)? {}

    let state = inspect_fully(reader)?;
    if state.run.waits_for_gate(&state.situation) && reader.project.runner.interrupted().is_none() {
        return gate(reader, 1);
    }
    recorded_gate(reader)
}

/// Says whether anything was done.
fn refresh_once(
    reader: &RunReader,
    executor: &Executor,
    driver: &mut Driver,
    report: &mut impl FnMut(&Verified),
) -> Result<bool> {
    let state = inspect(reader)?;
    let run = &state.run;
    let mut moved = false;
    for &task in run.plan.graph().order() {
        let step = state.step(task);
        // What waits for a task upstream now may be free to go by the time its turn comes.
        let may_be_freed = moved && run.attempt(task).is_some() && step.waits_for_another_task();
        if !may_be_freed && driver.choose(run, task, &step).is_none() {
            continue;
        }
        let id = &run.task(task).id;
        let driven = executor.drive(driver, id, |performed| {
            moved = true;
            if let Performed::Verified(verified) = performed {
                report(verified);
            }
        });
        // After a refusal, the verdict at the end says what the task needs.
        if let Err(error) = driven
            && error.refusal().is_none()
        {
            return Err(error);
        }
    }
    Ok(moved)
}
