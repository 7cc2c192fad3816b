//! Which run a command means when it names none.

use super::project::Project;
use super::reader::RunReader;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::named;
use crate::plan::{RunId, TaskId};

impl Project {
    /// The runs whose work has not been committed. One that cannot be read is among them.
    pub fn open_runs(&self) -> Result<Vec<RunId>> {
        let mut runs = self.store.run_ids()?;
        runs.retain(|id| self.store.peek(id).map_or(true, |run| run.closed.is_none()));
        Ok(runs)
    }

    pub fn last_closed_run(&self) -> Result<Option<RunId>> {
        let runs = self.store.run_ids()?.into_iter();
        let closed = runs.filter_map(|id| Some((self.store.peek(&id).ok()?.closed?, id)));
        Ok(closed.max().map(|(_, id)| id))
    }

    /// Removing a run ends the chance to commit or undo its work, so one that has any must be named.
    pub fn run_to_remove(&self) -> Result<RunId> {
        let id = self.only_open_run()?;
        if self.store.peek(&id)?.accepted_count() > 0 {
            let remove = self.command(format_args!("remove {id}"));
            return Err(Error::usage(format!("Run {id} has accepted work that is not committed."))
                .hint(format!("To remove it all the same, name it: {remove}")));
        }
        Ok(id)
    }

    fn only_open_run(&self) -> Result<RunId> {
        only(self.open_runs()?).map_err(|error| match self.runs_elsewhere() {
            Some(elsewhere) => error.hint(elsewhere),
            None => error,
        })
    }

    /// The `named` run, or else the one that can be meant by a command about `task`.
    pub fn run_or_implied(&self, named: Option<RunId>, task: Option<&TaskId>) -> Result<RunReader<'_>> {
        if let Some(id) = named {
            return Ok(self.run(id));
        }
        let candidates = self.candidates()?;
        let with_task = task.map(|task| self.having(&candidates, task)).unwrap_or_default();
        if candidates.is_empty() {
            return Ok(self.run(self.only_open_run()?));
        }
        Ok(self.run(only(if with_task.is_empty() { candidates } else { with_task })?))
    }

    /// Whether `word` stands for a task, where a command begins with a run that may be left out.
    pub fn names_task(&self, word: &RunId) -> Result<bool> {
        let Ok(task) = word.as_str().parse() else { return Ok(false) };
        Ok(!self.having(&self.candidates()?, &task).is_empty())
    }

    /// In a private tree, that tree's run. Otherwise the open runs, or if there are none the one that was just committed.
    fn candidates(&self) -> Result<Vec<RunId>> {
        if let Some((run, _, _)) = self.tree.as_ref().and_then(|tree| tree.attempt.as_ref()) {
            return Ok(vec![run.clone()]);
        }
        let open = self.open_runs()?;
        if open.is_empty() { Ok(Vec::from_iter(self.last_closed_run()?)) } else { Ok(open) }
    }

    fn having(&self, runs: &[RunId], task: &TaskId) -> Vec<RunId> {
        let has_task = |id: &&RunId| match self.store.peek(id) {
            Ok(run) => run.plan.task(task).is_some(),
            // Nothing says that it has not.
            Err(_) => true,
        };
        runs.iter().filter(has_task).cloned().collect()
    }
}

fn only(mut runs: Vec<RunId>) -> Result<RunId> {
    if runs.len() > 1 {
        return Err(Error::usage(format!("Name one of the open runs: {}.", named(&runs))));
    }
    runs.pop().ok_or_else(|| {
        Error::from(ErrorKind::NotFound("There is no open run here.".into()))
            .hint("Start one with nexus do GOAL or nexus create --plan FILE, or name the project with -d.")
    })
}
