//! Running the plan's `setup`, which rebuilds ignored dependencies after a change to their manifests.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::blame::TreeRecipe;
use super::check_locks::poll_lock;
use super::checks::CheckList;
use super::project::Project;
use super::reader::{RunReader, quote_inline};
use super::site::Site;
use crate::ecosystem;
use crate::error::{Doing, Error, Result};
use crate::ledger::{CheckReceipt, named};
use crate::plan::{Plan, Trigger};
use crate::runner::Lease;
use crate::sys::{self, flock};
use crate::workspace::Change;

/// Runs the setup at `site`, if `change` calls for it. Gives its receipt if it failed.
pub(super) fn set_up(
    reader: &RunReader,
    plan: &Plan,
    change: &Change,
    site: &mut Site,
    lease: Option<&Lease>,
) -> Result<Option<CheckReceipt>> {
    if !needs_setup(reader, plan, change) {
        return Ok(None);
    }
    let mut receipts = CheckList::for_setup(reader.project, plan, site)?.redirected(site)?.run(site, lease).receipts;
    Ok(receipts.pop().filter(|receipt| !receipt.ending.succeeded()))
}

/// Brings the project's own dependencies up to date with a change that has just been written there.
pub(super) fn set_up_project(reader: &RunReader, plan: &Plan, change: &Change) -> Result<()> {
    if !needs_setup(reader, plan, change) {
        return Ok(());
    }
    let marker = failure_marker(reader);
    let Some(failed) = set_up(reader, plan, change, &mut Site::project(reader)?, None)? else {
        sys::if_present(sys::remove_file(&marker)).doing("remove", &marker)?;
        return Ok(());
    };
    fs::create_dir_all(reader.lease_folder()).and_then(|()| fs::write(&marker, "")).doing("write", &marker)?;
    let output = quote_inline(&failed.ending);
    let last_line = output.lines().next_back().unwrap_or("it printed nothing");
    let ending = failed.ending.describe();
    Err(Error::unavailable(format!("Its files have arrived, but there the setup {ending} ({last_line}).")))
}

/// Keeps trees from being made from before `change` is written until its setup has run. One that was copied in between
/// would have code that needs a dependency, and not the dependency.
pub(super) fn hold_trees_back(reader: &RunReader, plan: &Plan, change: &Change) -> Result<Option<flock::Held>> {
    if !needs_setup(reader, plan, change) {
        return Ok(None);
    }
    lock_dependencies(reader.project, |file| flock::acquire(file, Duration::ZERO))
}

/// Waits for any setup in the project, and keeps the next from starting until the result is dropped.
pub(super) fn hold_setup_back(project: &Project) -> Result<Option<flock::Held>> {
    lock_dependencies(project, flock::share)
}

/// `None` where the state folder cannot be written, as in a private tree.
fn lock_dependencies(
    project: &Project,
    try_lock: impl Fn(&Path) -> io::Result<Option<flock::Held>>,
) -> Result<Option<flock::Held>> {
    let Ok(folder) = project.live_folder(".checks") else { return Ok(None) };
    poll_lock(project, || try_lock(&folder.join("dependencies")), || false)
}

/// Says which dependencies the worker had and its checks lacked, and what would give them those.
pub(super) fn explain_missing_dependencies(reader: &RunReader, plan: &Plan, recipe: &TreeRecipe) -> Option<String> {
    let installed_into = &recipe.work.installed_into;
    let outermost = installed_into.iter().min_by_key(|folder| folder.matches('/').count())?;
    if needs_setup(reader, plan, &recipe.merged) {
        return None;
    }
    let lacked = format!("It ran without what the worker installed into {}, which git ignores.", named(installed_into));
    if let Some(setup) = &plan.setup {
        let when: Vec<_> = setup.when.iter().map(Trigger::as_str).collect();
        return Some(format!("{lacked} The plan's setup installs only after a change to {}.", named(&when)));
    }
    Some(match detect_setup(reader, &recipe.merged, outermost) {
        Some(field) => format!("{lacked} Add this to the plan: \"setup\": {field}"),
        None => format!(
            "{lacked} Add a \"setup\" to the plan, with the \"command\" that installs there, and its manifests as \"when\"."
        ),
    })
}

/// The plan's field for the installer whose files lie beside `dependency_folder`, once `change` has been made.
fn detect_setup(reader: &RunReader, change: &Change, dependency_folder: &str) -> Option<Value> {
    let folder = sys::parent(dependency_folder);
    let has_file = |name: &str| {
        let path = sys::child(folder, name);
        match change.files.get(&path) {
            Some(file) => file.after.is_some(),
            None => reader.project.workspace.root().join(path).is_file(),
        }
    };
    let ecosystem::Setup { command, mut when } = ecosystem::setup_for_folder(dependency_folder, has_file)?;
    for path in when.iter_mut().filter(|path| !path.starts_with("**/")) {
        *path = sys::child(folder, path);
    }
    let mut field = json!({ "command": command[0], "args": command[1..], "when": when, "passEnv": ["HOME"] });
    if !folder.is_empty() {
        field["cwd"] = folder.into();
    }
    Some(field)
}

fn needs_setup(reader: &RunReader, plan: &Plan, change: &Change) -> bool {
    let Some(setup) = &plan.setup else { return false };
    change.files.keys().any(|path| setup.is_triggered_by(path)) || failure_marker(reader).exists()
}

/// This file exists from when the setup fails in the project until it succeeds there. The project's dependencies
/// lag behind its manifests meanwhile, and so do those of every tree, whatever its change.
fn failure_marker(reader: &RunReader) -> PathBuf {
    reader.lease_folder().join("setup.failed")
}
