//! Asking git for the baseline of a watch, and for what has changed since.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use super::input::is_plan_or_input;
use super::reader::RunReader;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Attempt, Baseline, Blob, Entry, ExpectedChanges, Kind, Listing, Run, Strays, Watch};
use crate::plan::{RunId, Task};
use crate::sys;
use crate::workspace::{Earlier, PutBack, Scanner};

pub(super) struct Search {
    pub strays: Strays,
    /// Untracked files that have appeared outside every scope.
    pub new_files: Vec<String>,
    /// git's HEAD, if git was asked.
    pub head: Option<String>,
    /// All the source that git does not track, if git was asked.
    untracked: Option<BTreeSet<String>>,
    /// The commit of the baseline.
    base_commit: Option<String>,
    /// What each stray was before, unless it was as that commit has it.
    earlier: BTreeMap<String, Option<Entry>>,
}

/// Some strays, and where to find what they were before.
pub(super) struct EarlierVersions {
    pub strays: Strays,
    commit: Option<String>,
    committed: Vec<String>,
    stored: BTreeMap<String, Option<Entry>>,
}

impl Search {
    pub fn of(strays: Strays) -> Self {
        Self { strays, new_files: Vec::new(), head: None, untracked: None, base_commit: None, earlier: BTreeMap::new() }
    }

    /// For the strays in the way of `task`. `None` if there are none, or if any of them cannot be put back.
    pub fn earlier_versions(&self, reader: &RunReader, run: &Run, task: &Task) -> Option<EarlierVersions> {
        self.versions_before(reader, self.strays.against(task, run)?)
    }

    /// For every file that has been edited or added, whichever tasks may write it too.
    pub fn before_every_edit(&self, reader: &RunReader) -> Option<EarlierVersions> {
        let mut earlier = self.versions_before(reader, self.strays.clone())?;
        earlier.stored.extend(self.new_files.iter().map(|path| (path.clone(), None)));
        Some(earlier)
    }

    fn versions_before(&self, reader: &RunReader, strays: Strays) -> Option<EarlierVersions> {
        let Strays::Files(files) = &strays else { return None };
        let mut committed = Vec::new();
        let mut stored = BTreeMap::new();
        for file in files {
            match self.earlier.get(&file.path) {
                Some(Some(entry)) if !reader.project.workspace.has_content(&entry.digest) => return None,
                Some(entry) => _ = stored.insert(file.path.clone(), *entry),
                // A submodule's files are in no commit of this repository.
                None if file.entry.is_some_and(|entry| entry.kind == Kind::Unreadable) => return None,
                None if self.base_commit.is_some() => committed.push(file.path.clone()),
                None => _ = stored.insert(file.path.clone(), None),
            }
        }
        Some(EarlierVersions { strays, commit: self.base_commit.clone(), committed, stored })
    }
}

impl EarlierVersions {
    /// These files as a git tree or commit has them, whoever changed them.
    pub fn in_tree(tree: &str, paths: Vec<String>) -> Self {
        Self { strays: Strays::none(), commit: Some(tree.to_owned()), committed: paths, stored: BTreeMap::new() }
    }

    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.committed.iter().chain(self.stored.keys()).cloned()
    }

    pub fn put_back(&self) -> Vec<PutBack<'_>> {
        let mut all =
            vec![PutBack { paths: self.stored.keys().cloned().collect(), to: Earlier::Contents(&self.stored) }];
        if let Some(commit) = &self.commit {
            all.push(PutBack { paths: self.committed.clone(), to: Earlier::Commit(commit) });
        }
        all
    }
}

/// The files that any of the run's verifications was made without.
pub(super) fn ever_set_aside(reader: &RunReader, run: &Run) -> BTreeSet<String> {
    let verifications = run.every_record().flat_map(|record| &record.attempts).flat_map(Attempt::verifications);
    // Checks in the project itself see every file.
    let in_trees = verifications.filter(|verification| verification.isolated);
    in_trees.flat_map(|verification| reader.lines(&verification.set_aside)).collect()
}

/// A file that was edited, built from, and then restored by `mv` or `cp -p` looks older than what was built from the
/// edit. It is given the present time, so that the checks build it again. This looks among those that were set aside.
pub(super) fn renew_restored_files(reader: &RunReader, run: &Run) {
    reader.project.workspace.renew_backdated(ever_set_aside(reader, run), run.created_at);
}

/// Does the same for all the source while it makes the `search`, since each takes a look at the whole project.
pub(super) fn search_and_renew(reader: &RunReader, run: &Run, search: impl FnOnce() -> Search) -> Search {
    let workspace = &reader.project.workspace;
    let (search, has_all_tracked) = std::thread::scope(|scope| {
        let renewed = scope.spawn(|| workspace.renew_backdated_tracked(run.created_at));
        (search(), renewed.join().expect("setting times does not panic"))
    });
    match &search.untracked {
        // git names a folder where it has not looked inside.
        Some(untracked) if has_all_tracked && !untracked.iter().any(|path| path.ends_with('/')) => {
            workspace.renew_backdated(untracked.iter().cloned(), run.created_at);
        }
        Some(_) | None => workspace.renew_backdated_source(run.created_at),
    }
    search
}

/// `owner` is the run that stores the watch's baseline.
pub(super) fn search(reader: &RunReader, owner: &RunId, watch: &Watch, scanner: &Scanner) -> Search {
    try_search(reader, owner, watch, scanner).unwrap_or_else(|error| Search::of(Strays::Unknown(error.to_string())))
}

fn try_search(reader: &RunReader, owner: &RunId, watch: &Watch, scanner: &Scanner) -> Result<Search> {
    let project = reader.project;
    let baseline = read_baseline(reader, owner, watch)?;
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
    new_files.retain(|path| expected.merged_versions(path, &mut read_listing).next().is_none());

    let mut earlier = BTreeMap::new();
    for path in files.iter().map(|file| &file.path) {
        if let Some(file) = expected.last_expected(path, &mut read_listing) {
            earlier.insert(file.path, file.entry);
        } else if let Some(entry) = baseline.dirty.get(path) {
            earlier.insert(path.clone(), *entry);
        }
    }
    Ok(Search {
        strays: Strays::Files(files),
        new_files,
        head: status.head,
        untracked: Some(status.untracked),
        base_commit: baseline.head,
        earlier,
    })
}

fn read_baseline(reader: &RunReader, owner: &RunId, watch: &Watch) -> Result<Baseline> {
    let blob = watch.baseline.as_ref().map_err(|why| Error::unavailable(format!("when the work began, {why}")))?;
    let text = reader.project.store.text(owner, blob)?;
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
