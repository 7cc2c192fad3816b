//! Asking git for the baseline of a watch, and for what has changed since.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::input::is_plan_or_input;
use super::reader::RunReader;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Baseline, Blob, ExpectedChanges, Listing, Run, Strays, Watch};
use crate::sys;
use crate::workspace::Scanner;

pub(super) struct Search {
    pub strays: Strays,
    /// Untracked files that have appeared outside every scope.
    pub new_files: Vec<String>,
    /// git's HEAD, if git was asked.
    pub head: Option<String>,
}

impl Search {
    fn of(strays: Strays) -> Self {
        Self { strays, new_files: Vec::new(), head: None }
    }
}

/// A run has no watch only outside git or while no work is in place, and then nothing is a stray.
pub(super) fn search(reader: &RunReader, watch: Option<&Watch>, scanner: &Scanner) -> Search {
    let Some(watch) = watch else { return Search::of(Strays::none()) };
    try_search(reader, watch, scanner).unwrap_or_else(|error| Search::of(Strays::Unknown(error.to_string())))
}

fn try_search(reader: &RunReader, watch: &Watch, scanner: &Scanner) -> Result<Search> {
    let project = reader.project;
    let baseline = read_baseline(reader, watch)?;
    let Some(git) = project.workspace.git() else {
        if baseline.project == sys::escape_os(project.workspace.root()) {
            return Err(Error::unavailable("the git repository has gone"));
        }
        project.note("This copy is not a git work tree, so changes outside the scope were not looked for.");
        return Ok(Search::of(Strays::none()));
    };
    let status = git.status()?;

    // The runs are read after git has looked, so that every attempt whose edits it saw is known.
    let own = reader.load()?;
    let others = runs_since(reader, watch)?;
    let expected = ExpectedChanges::new(&own, others.iter().map(Arc::as_ref), watch);

    let mut listings: HashMap<Blob, Option<Rc<Listing>>> = HashMap::new();
    let mut read_listing = |run: &Run, blob: &Blob| {
        let read = || project.store.listing(&run.id, blob).ok().map(Rc::new);
        listings.entry(blob.clone()).or_insert_with(read).clone()
    };
    let just_given = project.given.lock().unwrap().clone();
    let is_given = |path: &str| expected.is_given(path) || just_given.contains(path);
    // Writing an input over a test and handing it in must not make the test free to change.
    let was_always_input = |path: &str| match git.stored(baseline.head.as_deref(), path) {
        Ok(Some(committed)) => is_plan_or_input(&committed),
        Ok(None) => true,
        Err(_) => false,
    };
    let is_open = |path: &str| expected.is_open(path) || (is_given(path) && was_always_input(path));

    let (files, mut new_files) =
        scanner.drift(git, &baseline, &status, is_open, |file| expected.covers(file, &mut read_listing))?;
    new_files.retain(|path| !expected.in_any_scope(path) && !is_given(path));
    Ok(Search { strays: Strays::Files(files), new_files, head: status.head })
}

fn read_baseline(reader: &RunReader, watch: &Watch) -> Result<Baseline> {
    let blob = watch.baseline.as_ref().map_err(|why| Error::unavailable(format!("when the work began, {why}")))?;
    let text = reader.project.store.text(&reader.id, blob)?;
    serde_json::from_str(&text).map_err(|_| ErrorKind::Damaged("the baseline of the work tree".into()).into())
}

/// The other runs that may have changed files since the watch opened. One that cannot be read excuses nothing.
fn runs_since(reader: &RunReader, watch: &Watch) -> Result<Vec<Arc<Run>>> {
    let mut runs = Vec::new();
    for other in reader.other_runs(false)? {
        if other.watch.is_some() || other.clock.max(other.last_use) >= watch.opened {
            runs.extend(reader.project.store.peek(&other.run).ok());
        }
    }
    Ok(runs)
}
