//! Private work that does not fit with what has reached the project since it began.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::refusal::ensure;
use super::{Attempt, Liveness, Outcome, Place, Refund, Refusal, Run, Situation, Tick, Time, named};
use crate::plan::{RelPath, TaskId};

/// How many of a task's attempts may end in a conflict without counting against `maxAttempts`.
const MOST_FREE_CONFLICTS: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    /// The files that could not be merged. There are none if all merged, but the checks then failed.
    pub paths: Vec<String>,
    /// The tasks whose work it met. If there are none, it met a person's edits.
    pub tasks: Vec<TaskId>,
    /// Those of the files that the work edits, and that the project no longer has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gone: Vec<String>,
}

impl Conflict {
    /// Everything merged, but the checks then failed.
    pub fn in_checks(tasks: Vec<TaskId>) -> Self {
        Self { paths: Vec::new(), tasks, gone: Vec::new() }
    }

    /// Who made the other change.
    pub fn other_party(&self) -> String {
        match self.tasks.len() {
            0 => "someone in the project".to_owned(),
            1 => format!("task {}", self.tasks[0]),
            _ => format!("tasks {}", named(&self.tasks)),
        }
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let other = self.other_party();
        if self.paths.is_empty() {
            return write!(f, "It passes by itself, but not together with the work of {other}.");
        }
        write!(f, "Its changes to {} cannot be merged with those that {other} made meanwhile.", named(&self.paths))?;
        if !self.gone.is_empty() {
            write!(f, " Moved or deleted since: {}.", named(&self.gone))?;
        }
        Ok(())
    }
}

/// What keeps private work from being checked, as found when it was merged.
#[derive(Clone, Debug)]
pub enum Hindrance {
    Conflict(Conflict),
    /// It has changed files at these paths, which it does not list and another attempt holds.
    Collision(Vec<RelPath>),
}

impl Run {
    /// Takes the place of a verification that could not begin.
    pub fn note_hindrance(
        &mut self,
        task: usize,
        hindrance: Hindrance,
        liveness: Liveness,
        situation: &Situation,
        now: Time,
    ) -> Result<(), Refusal> {
        self.may_verify(task, liveness, situation)?;
        ensure(self.attempt(task).is_some_and(|attempt| !attempt.place.in_project()), Refusal::NothingPrivate)?;
        let attempt = self.attempt_mut(task);
        attempt.abandon_verification(now);
        attempt.place = Place::Private;
        attempt.execution = Outcome::Completed;
        attempt.forget_conflict();
        match hindrance {
            Hindrance::Conflict(conflict) => self.note_conflict(task, conflict),
            Hindrance::Collision(paths) => attempt.collisions = paths,
        }
        Ok(())
    }

    pub(super) fn note_conflict(&mut self, task: usize, conflict: Conflict) {
        let attempts = &self.tasks[task].attempts;
        let since_acceptance = attempts.iter().rev().take_while(|attempt| !attempt.was_accepted());
        let free_so_far = since_acceptance.filter(|attempt| attempt.refund == Some(Refund::Conflict)).count();
        let attempt = self.attempt_mut(task);
        attempt.conflict = Some(conflict);
        if free_so_far < MOST_FREE_CONFLICTS {
            attempt.refund = Some(Refund::Conflict);
        }
    }

    /// When the files that the task's current attempt works on were copied from the project.
    pub fn work_began(&self, task: usize) -> Tick {
        let Some(work) = self.attempt(task).map(Attempt::work_id) else { return self.clock };
        self.tasks[task].attempts.iter().find(|attempt| attempt.id == work).map_or(self.clock, |first| first.opened)
    }
}

impl Attempt {
    pub(super) fn forget_conflict(&mut self) {
        self.conflict = None;
        self.collisions.clear();
        if self.refund == Some(Refund::Conflict) {
            self.refund = None;
        }
    }

    /// Workers that redo their changes to one file take turns, or all but the first would conflict again.
    pub(super) fn turns_for_retry(&self) -> Vec<RelPath> {
        let (Some(conflict), Some(_)) = (&self.conflict, &self.process) else { return Vec::new() };
        conflict.paths.iter().filter_map(|path| path.parse().ok()).map(|path: RelPath| path.as_conflict()).collect()
    }
}
