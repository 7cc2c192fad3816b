//! Opening a watch over the work tree, and looking for strays under it.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::OpenRun;
use super::input::is_plan_or_input;
use super::transact::Look;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Baseline, Blob, ChangedFile, ExpectedChanges, Listing, Run, Watch};
use crate::plan::json::compact;
use crate::sys;
use crate::workspace::Scanner;

#[derive(Default)]
pub(super) struct Strays {
    pub files: Vec<ChangedFile>,
    /// Untracked files that have appeared outside every scope.
    pub new_files: Vec<String>,
    pub head: Option<String>,
}

impl OpenRun<'_> {
    /// A watch for work in place that is about to begin, if the run has none; and git's HEAD, if it was seen.
    pub(super) fn new_watch(&self, look: &mut Look) -> Result<(Option<Watch>, Option<String>)> {
        let Some(git) = self.project.workspace.git().filter(|_| look.run.watch.is_none()) else {
            return Ok((None, None));
        };
        if let Some((other, watch)) = look.run.watch_to_join(&look.others)
            && let Ok(baseline) = self.project.store.text(&other.run, &watch.baseline)
        {
            return Ok((Some(Watch { opened_at: watch.opened_at, baseline: look.keep.text(baseline) }), None));
        }
        let opened_at = sys::now();
        match git.status() {
            Ok(status) => {
                let baseline = look.scanner.baseline(status)?;
                Ok((Some(Watch { opened_at, baseline: look.keep.text(compact(&baseline)) }), baseline.head))
            }
            Err(error) => {
                self.project.note(format_args!("Changes outside the scope will not be noticed. {error}"));
                Ok((None, None))
            }
        }
    }

    pub(super) fn strays(&self, run: &Run, scanner: &Scanner) -> Strays {
        let Some(watch) = &run.watch else { return Strays::default() };
        // Breaking the repository must not be a way to hide a change, so that too needs the operator's word.
        self.look_for_strays(watch, scanner).unwrap_or_else(|error| {
            let unknown = ChangedFile { path: format!("unknown files ({error})"), entry: None };
            let allowed = run.allowed_strays.iter().any(|allowance| allowance.files.contains(&unknown));
            Strays { files: Vec::from_iter((!allowed).then_some(unknown)), ..Strays::default() }
        })
    }

    fn look_for_strays(&self, watch: &Watch, scanner: &Scanner) -> Result<Strays> {
        let store = &self.project.store;
        let baseline: Baseline = serde_json::from_str(&store.text(&self.id, &watch.baseline)?)
            .map_err(|_| ErrorKind::Damaged("the baseline of the work tree".into()))?;
        let workspace = &self.project.workspace;
        let Some(git) = workspace.git() else {
            if baseline.project == sys::escape_os(workspace.root()) {
                return Err(Error::unavailable("the git repository has gone"));
            }
            self.project.note("This copy is not a git work tree, so changes outside the scope were not looked for.");
            return Ok(Strays::default());
        };
        let status = git.status()?;
        // Read after git has looked, so that every attempt whose edits it saw is known.
        let own = self.load()?;
        let concerned = self
            .others(false)?
            .into_iter()
            .filter(|other| other.watch.is_some() || other.updated_at >= watch.opened_at);
        let others: Vec<Arc<Run>> = concerned.filter_map(|other| store.peek(&other.run).ok()).collect();
        let excuses = ExpectedChanges::new(&own, others.iter().map(Arc::as_ref), watch);

        let mut listings: HashMap<Blob, Option<Rc<Listing>>> = HashMap::new();
        let mut listing = |run: &Run, blob: &Blob| {
            listings.entry(blob.clone()).or_insert_with(|| store.listing(&run.id, blob).ok().map(Rc::new)).clone()
        };
        let given = self.project.given.lock().unwrap().clone();
        let is_given = |path: &str| excuses.is_given(path) || given.contains(path);
        // Writing an input over a test and handing it in must not make the test free to change.
        let was_ours = |path: &str| {
            git.stored(baseline.head.as_deref(), path).is_ok_and(|stored| stored.is_none_or(|it| is_plan_or_input(&it)))
        };
        let open = |path: &str| excuses.is_open(path) || (is_given(path) && was_ours(path));
        let (files, mut new_files) =
            scanner.drift(git, &baseline, &status, open, |drift| excuses.covers(drift, &mut listing))?;
        new_files.retain(|path| !excuses.in_any_scope(path) && !is_given(path));
        Ok(Strays { files, new_files, head: status.head })
    }
}
