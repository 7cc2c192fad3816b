//! Keeping from an agent the hooks, plugins and lifted restrictions that the run's workers have written.
//!
//! Some agents load such files whatever they are told, so their trees have those files as they were before the work.

use super::brief::add_list;
use super::history::{landed_since, unjudged_work};
use super::reader::RunReader;
use crate::error::Result;
use crate::ledger::{Run, Tick};
use crate::plan::{Adapter, Task};
use crate::runner::always_loads;
use crate::workspace::{Aside, Change, FileChange, aside_path};

/// The change that takes out of the project what tasks have done to the files that this agent always loads.
///
/// A person's edits stay, and so does a file in which they cannot be told from the worker's. If the agent is to work on
/// the task `works_on`, that task's own changes stay too, as do the files that the plan gives it by name.
pub(super) fn undoing_workers(
    reader: &RunReader,
    run: &Run,
    adapter: Adapter,
    works_on: Option<&Task>,
) -> Result<Change> {
    let mut undoing = Change::default();
    if !adapter.speaks_acp() {
        return Ok(undoing);
    }
    let given = works_on.into_iter().flat_map(Task::writable).filter(|own| always_loads(adapter, own.as_str()));
    let given = Vec::from_iter(given);
    let is_kept_out = |path: &str| always_loads(adapter, path) && !given.iter().any(|own| own.covers(path));

    let mut arrived = landed_since(reader, run, Tick::default())?;
    for other in 0..run.tasks.len() {
        arrived.extend(unjudged_work(reader, run, other)?);
    }
    for landed in arrived.iter().rev().filter(|landed| works_on.is_none_or(|task| task.id != landed.task)) {
        let part = Change::of_files(landed.change.within(is_kept_out).files);
        if !part.is_empty() {
            let merged = landed.work.merge(&part.reversed(), std::slice::from_ref(&undoing), &is_kept_out)?;
            undoing = undoing.followed_by(&merged.change);
        }
    }
    Ok(undoing)
}

/// The files that the agent always loads, and that a tree with `undone` and then `earlier` would still have as a worker
/// left them. They belong to this task's work, so they cannot simply be undone.
pub(super) fn files_to_set_aside(
    reader: &RunReader,
    run: &Run,
    adapter: Adapter,
    undone: &Change,
    earlier: Option<&Change>,
) -> Result<Aside> {
    let mut aside = undoing_workers(reader, run, adapter, None)?.files;
    for (path, file) in [undone].into_iter().chain(earlier).flat_map(|change| &change.files) {
        if always_loads(adapter, path) {
            aside.entry(path.clone()).or_insert(FileChange { after: file.before, ..*file }).before = file.after;
        }
    }
    aside.retain(|_, file| file.before != file.after);
    Ok(aside)
}

/// Tells the worker where the files are that were set aside, and how to go on with them.
pub(super) fn explain_aside(brief: &mut String, aside: &Aside) {
    let copies = aside.iter().map(|(path, file)| format!("{path}: {}", aside_path(path, file)));
    add_list(brief, "Changes to agents' settings are set aside, so that you do not load them", copies);
    if !aside.is_empty() {
        brief.push_str(
            "\nEach copy counts as its file when your work is checked, and one under deleted/ as that file's deletion. \
             Edit a copy to change it, or remove the copy to take the change back. If you change the file itself, that counts instead.\n",
        );
    }
}
