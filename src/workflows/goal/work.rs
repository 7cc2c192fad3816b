//! The work that is asked for, and what earlier runs have made of it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Request, WorkSource};
use crate::actions::{Project, subject_of};
use crate::error::{Doing, Error, Result};
use crate::ledger::{Run, named};
use crate::plan::{GOAL_SETTING, TaskId};
use crate::sys;
use crate::workflows::resuming::has_setting;
use crate::workflows::written::{self, Item};

/// The goal is repeated in every task's brief, so it is kept short.
const MAX_GOAL_BYTES: usize = 16 << 10;
const STANDARD_INPUT: &str = "-";

pub(super) const HOW_TO_WORK: &str = "## How to work\n\n\
    Follow the project's conventions. Give a change of behaviour a test that would fail without \
    it, and never get past a check by weakening or skipping a test. Do not commit. Your summary becomes the body of the \
    commit, so say there in a few plain sentences what you changed and why.";

pub(super) struct Work {
    origin: Origin,
    /// The words that its run is named after.
    pub name: String,
    /// What is left to do. A goal is one item, until a planner divides it.
    pub items: Vec<Item>,
    pub finished: usize,
    /// The run that was made for this work, if it has not been committed.
    pub open_run: Option<Arc<Run>>,
}

/// What a run's `config` says of where its work came from, by which the same command finds it again.
enum Origin {
    Goal(String),
    From(String),
}

impl Work {
    pub fn read(project: &Project, request: &Request) -> Result<Self> {
        let mut work = match &request.work_source {
            WorkSource::Goal(goal) => Self::of_goal(goal.trim())?,
            WorkSource::From(path) => Self::written_in(project, path)?,
        };
        let (key, value) = work.origin.setting();
        let mut runs = Vec::new();
        for id in project.store.run_ids()? {
            // A run that cannot be read stands in nobody's way.
            if let Ok(run) = project.store.peek(&id)
                && has_setting(&run.plan, key, value)
            {
                runs.push(run);
            }
        }
        for run in runs {
            if run.closed.is_some() {
                work.leave_out_committed(project, &run);
            } else if request.id.as_ref().is_none_or(|id| *id == run.id) && work.is_that_of(&run) {
                work.open_run = Some(run);
            }
        }
        work.note_new_items(project);
        Ok(work)
    }

    fn of_goal(goal: &str) -> Result<Self> {
        if goal.is_empty() || goal.len() > MAX_GOAL_BYTES {
            return Err(Error::input("The goal must not be blank, and at most 16 KiB.")
                .hint("Put a long description in a file of the project, and name that file in the goal."));
        }
        let id = "work".parse().expect("it is a valid id");
        let item = Item {
            id,
            objective: goal.to_owned(),
            context: String::new(),
            acceptance: Vec::new(),
            depends_on: Vec::new(),
        };
        let origin = Origin::Goal(goal.to_owned());
        Ok(Self { origin, name: goal.to_owned(), items: vec![item], finished: 0, open_run: None })
    }

    fn written_in(project: &Project, path: &Path) -> Result<Self> {
        let root = project.workspace.root();
        let written = written::read(path, root)?;
        for note in &written.notes {
            project.note(note);
        }
        let mut source = STANDARD_INPUT.to_owned();
        if path != Path::new(STANDARD_INPUT) {
            let file = dunce::canonicalize(path).doing("read", path)?;
            source = file.strip_prefix(root).map_or_else(|_| file.display().to_string(), sys::portable);
        }
        let origin = Origin::From(source);
        Ok(Self { origin, name: written.name, items: written.items, finished: written.finished, open_run: None })
    }

    /// A file is the same work after items have been ticked off or added. A stream is known only by what it holds.
    fn is_that_of(&self, run: &Run) -> bool {
        match &self.origin {
            Origin::From(source) if source == STANDARD_INPUT => self.items.iter().any(|item| has_item(run, item)),
            Origin::From(_) | Origin::Goal(_) => true,
        }
    }

    /// nexus ticks nothing off in the user's file, so it must remember what it has done.
    fn leave_out_committed(&mut self, project: &Project, run: &Run) {
        // After a reset, or on another branch, the project lacks what the run committed.
        let history = project.workspace.git().and_then(|git| git.log_since(run.created_at).ok()).unwrap_or_default();
        let lines: HashSet<&str> = history.lines().map(|line| line.trim_start_matches(['*', '-', ' '])).collect();
        // A rebase or a squash keeps only the subject.
        let is_in_history = |task: usize| match run.tasks[task].commit.as_ref().map(|commit| &commit.id) {
            Some(Some(id)) => {
                lines.contains(id.as_str()) || lines.contains(subject_of(&run.task(task).objective).as_str())
            }
            Some(None) => true,
            None => false,
        };
        if let Origin::Goal(_) = self.origin {
            if (0..run.tasks.len()).any(is_in_history) {
                project.note(format_args!("Run {} had this goal too, and was committed.", run.id));
            }
            return;
        }
        let is_committed = |item: &Item| {
            let task = run.plan.graph().index_of(&item.id);
            task.is_some_and(|task| run.task(task).objective == item.objective && is_in_history(task))
        };
        // What waited for a committed item now waits for what that one did. Items follow their dependencies.
        let mut stands_for: HashMap<TaskId, Vec<TaskId>> = HashMap::new();
        for mut item in std::mem::take(&mut self.items) {
            let mut seen = HashSet::new();
            let through = |id: &TaskId| stands_for.get(id).cloned().unwrap_or_else(|| vec![id.clone()]);
            item.depends_on = item.depends_on.iter().flat_map(through).filter(|id| seen.insert(id.clone())).collect();
            if is_committed(&item) {
                stands_for.insert(item.id, item.depends_on);
            } else {
                self.items.push(item);
            }
        }
        if !stands_for.is_empty() {
            self.finished += stands_for.len();
            let mut ids = Vec::from_iter(stands_for.keys());
            ids.sort();
            project.note(format_args!(
                "Skipped, because run {} has committed them: {}. To have them done again, remove that run.",
                run.id,
                named(&ids)
            ));
        }
    }

    fn note_new_items(&self, project: &Project) {
        let (Origin::From(_), Some(run)) = (&self.origin, &self.open_run) else { return };
        let new: Vec<_> = self.items.iter().filter(|item| !has_item(run, item)).map(|item| &item.id).collect();
        if !new.is_empty() {
            let new = named(&new);
            let run = &run.id;
            project.note(format_args!("Not in run {run}, and left until that is committed or removed: {new}"));
        }
    }

    pub fn goal(&self) -> Option<&str> {
        match &self.origin {
            Origin::Goal(goal) => Some(goal),
            Origin::From(_) => None,
        }
    }

    pub fn config(&self) -> Value {
        let (key, value) = self.origin.setting();
        json!({ key: value })
    }

    /// What each of these items is told besides its own objective.
    pub fn context(&self, items: &[Item]) -> String {
        let mut context = HOW_TO_WORK.to_owned();
        if let Some(goal) = self.goal()
            && items[0].objective != goal
        {
            let others = if items.len() > 1 { " Other tasks do the rest, so do only this one's part." } else { "" };
            context += &format!("\n\n## The user's goal\n\nThis is the goal in their own words.{others}\n\n{goal}");
        }
        context
    }
}

impl Origin {
    fn setting(&self) -> (&'static str, &str) {
        match self {
            Self::Goal(goal) => (GOAL_SETTING, goal),
            Self::From(source) => ("from", source),
        }
    }
}

/// An item is known by its id and its title. Its details may have been edited since.
fn has_item(run: &Run, item: &Item) -> bool {
    run.plan.task(&item.id).is_some_and(|task| task.objective.lines().next() == item.objective.lines().next())
}
