//! Reading one run: its ledger, the texts that it names, and whether its processes live. Nothing here writes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

use super::advice::Advisor;
use super::project::Project;
use super::run_state::inspect_task;
use crate::command::{Command, Suggestion};
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::ledger::{Attempt, Blob, Ending, Footprint, Liveness, Refusal, Run, Situation, named};
use crate::plan::{Plan, RunId, TaskId, closest};
use crate::runner::{Lease, RunFolders, tail};
use crate::sys::flock;

/// How much of each stream is quoted. The end of a failing run is where test runners say what failed.
const QUOTED_BYTES: usize = 4000;

pub struct RunReader<'a> {
    pub project: &'a Project,
    pub id: RunId,
}

/// Why an attempt did not pass, with its output read from the store.
#[derive(Clone, Serialize)]
pub struct FailureText {
    pub reason: String,
    /// The end of what the failing program printed.
    pub output: String,
}

impl Project {
    pub fn run(&self, id: RunId) -> RunReader<'_> {
        RunReader { project: self, id }
    }
}

impl RunReader<'_> {
    pub fn load(&self) -> Result<Arc<Run>> {
        self.project.store.load(&self.id).map_err(|error| self.point_elsewhere(error))
    }

    /// Someone who misses a run in a linked worktree should not be told to make a second one.
    fn point_elsewhere(&self, error: Error) -> Error {
        if self.plan_in_place_of_ledger().is_some() {
            return Error::unavailable(format!(
                "Run {} has hidden checks, so its records are closed to workers.",
                self.id
            ))
            .hint(format!("You can run the visible checks: nexus check {} TASK", self.id));
        }
        if matches!(*error.kind, ErrorKind::NotFound(_))
            && let Some(elsewhere) = self.project.runs_elsewhere()
        {
            return error.hint(elsewhere);
        }
        error
    }

    /// The run, and the task's position in it.
    pub fn load_task(&self, task: &TaskId) -> Result<(Arc<Run>, usize)> {
        let run = self.load()?;
        let index = position(&run.plan, task)?;
        Ok((run, index))
    }

    /// The project's other runs. One that cannot be read blocks only itself.
    pub(super) fn other_runs(&self, may_write_cache: bool) -> Result<Vec<Footprint>> {
        let (footprints, unreadable) = self.project.store.other_footprints(&self.id, may_write_cache)?;
        if !unreadable.is_empty() {
            let runs = named(&unreadable);
            self.project.note(format_args!("Could not check scopes against the unreadable run {runs}."));
        }
        Ok(footprints)
    }

    /// A blob's text. A damaged one is reported, and a notice stands in for it.
    pub fn text(&self, blob: &Blob) -> String {
        self.project.store.text(&self.id, blob).unwrap_or_else(|error| {
            self.project.note(&error);
            format!("[{error}]")
        })
    }

    pub fn lines(&self, blob: &Blob) -> Vec<String> {
        self.text(blob).lines().map(str::to_owned).collect()
    }

    /// The ends of a program's streams, as one text.
    pub(super) fn quote(&self, streams: &[&Blob]) -> String {
        quote_ends(streams.iter().map(|blob| self.text(blob)))
    }

    pub fn failure(&self, attempt: &Attempt) -> Option<FailureText> {
        let failure = attempt.failure()?;
        Some(FailureText { reason: failure.reason, output: self.quote(&failure.output) })
    }

    /// Every plan that the run has had, by edition, as the caller may see it.
    /// A damaged one is reported, and the present one stands in.
    pub(super) fn editions(&self, run: &Run) -> Vec<Arc<Plan>> {
        let mut editions = Vec::new();
        for amendment in &run.amendments {
            let earlier = serde_json::from_str(&self.text(&amendment.previous_plan));
            editions.push(earlier.unwrap_or_else(|_| run.plan.clone()));
        }
        editions.push(run.plan.clone());
        editions.into_iter().map(|plan| self.project.plan_to_show(plan)).collect()
    }

    /// The attempt whose id begins with `prefix`.
    pub(super) fn attempt_by_prefix<'r>(&self, run: &'r Run, task: usize, prefix: &str) -> Result<&'r Attempt> {
        let matches = |attempt: &&Attempt| !prefix.is_empty() && attempt.id.to_string().starts_with(prefix);
        match run.tasks[task].attempts.iter().filter(matches).collect::<Vec<_>>()[..] {
            [attempt] => Ok(attempt),
            [] => Err(self.refuse(Refusal::WrongAttempt, run, task)),
            _ => Err(Error::input(format!("Several attempts start with {prefix}.")).hint("Give more of the id.")),
        }
    }

    pub(super) fn lease(&self, task: &TaskId, operation: Uuid) -> Lease {
        Lease::new(self.project.store.folder(), &self.id, task, operation)
    }

    pub fn lease_folder(&self) -> PathBuf {
        Lease::folder_of(self.project.store.folder(), &self.id)
    }

    pub(super) fn folders(&self) -> RunFolders<'_> {
        RunFolders { project: self.project.workspace.root(), leases: self.lease_folder() }
    }

    /// Whether some nexus is running a worker or checks for the task.
    pub fn is_busy(&self, task: &TaskId) -> bool {
        self.lease(task, Uuid::nil()).is_busy()
    }

    pub(super) fn liveness(&self, run: &Run, task: usize) -> Liveness {
        if run.is_accepted(task) {
            return Liveness::Stopped;
        }
        match run.attempt(task).and_then(Attempt::unfinished) {
            Some((owner, operation)) => self.lease(&run.task(task).id, operation).liveness(owner),
            None => Liveness::Stopped,
        }
    }

    /// The file that a `nexus run` keeps locked.
    pub fn supervisor_lock(&self) -> PathBuf {
        self.lease_folder().join("run.lock")
    }

    /// Takes that lock. `None` if another command still has it after `patience`.
    pub fn lock_for_supervising(&self, patience: Duration) -> Result<Option<flock::Held>> {
        std::fs::create_dir_all(self.lease_folder()).doing("create", self.lease_folder())?;
        let file = self.supervisor_lock();
        flock::acquire(&file, patience).doing("lock", &file)
    }

    /// The folder of the attempt's private tree, while it has one. It is for messages, which do without it on an error.
    pub(super) fn tree_of(&self, attempt: &Attempt) -> Option<PathBuf> {
        if attempt.place.in_project() {
            return None;
        }
        self.project.workspace.work(attempt.work_id()).directory().ok()?
    }

    /// Whether a `nexus run` has this run.
    pub fn is_supervised(&self) -> Result<bool> {
        let lock = self.supervisor_lock();
        flock::is_held(&lock).doing("look at", &lock)
    }

    pub fn suggest(&self, command: Command) -> Suggestion {
        self.project.locator.suggest(&self.id, command)
    }

    pub fn advisor<'r>(&'r self, run: &'r Run) -> Advisor<'r> {
        Advisor::new(run, self)
    }

    /// A refusal as an error that says which task it is about, and what to do.
    pub fn refuse(&self, refusal: Refusal, run: &Run, task: usize) -> Error {
        self.explain(refusal.into(), run, task, None)
    }

    /// Adds that advice to an error, if it is a refusal that has none. Without a `situation`, it reads the files.
    pub(super) fn explain(&self, error: Error, run: &Run, task: usize, situation: Option<&Situation>) -> Error {
        let Some(refusal) = error.refusal() else { return error };
        if error.hint.is_some() || error.next.is_some() {
            return error;
        }
        let advice = match situation {
            // An action looks at too little to tell whether the last gate is current.
            Some(situation) if run.gate_finding(task).is_none() => {
                self.advisor(run).on_refusal(task, refusal, self.liveness(run, task), situation)
            }
            Some(_) | None => {
                let Ok((state, task)) = inspect_task(self, &run.task(task).id) else { return error };
                self.advisor(&state.run).on_refusal(task, refusal, state.liveness[task], &state.situation)
            }
        };
        error.hint(format!("Task {} of run {}: {}", run.task(task).id, self.id, advice.why)).next(advice.next)
    }
}

/// Joins the ends of the streams that have something to say.
fn quote_ends(streams: impl Iterator<Item = String>) -> String {
    let ends = streams.map(|text| tail(text.trim_end(), QUOTED_BYTES).to_owned());
    ends.filter(|end| !end.is_empty()).collect::<Vec<_>>().join("\n")
}

/// The ends of a program's output before it has been stored, when it is all inline.
pub(super) fn quote_inline(ending: &Ending) -> String {
    quote_ends(ending.streams().into_iter().filter_map(|blob| match blob {
        Blob::Text(text) => Some(text.clone()),
        Blob::Sha256(_) => None,
    }))
}

/// Where a task is in the plan, or an error that helps with a mistyped name.
pub(super) fn position(plan: &Plan, task: &TaskId) -> Result<usize> {
    if let Some(index) = plan.graph().index_of(task) {
        return Ok(index);
    }
    let ids: Vec<_> = plan.tasks.iter().map(|task| task.id.as_str()).collect();
    let hint = match closest(task.as_str(), ids.iter().copied()) {
        Some(meant) => format!("Did you mean {meant}?"),
        None => format!("Its tasks are {}.", named(&ids)),
    };
    Err(Error::from(ErrorKind::NotFound(format!("Run {} has no task named {task}.", plan.id))).hint(hint))
}
