//! A swarm's answer files: reading them, reviewing them, and filing one for an agent that cannot write.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::Swarm;
use super::answer::{Answer, first_object, parse_answer};
use super::definition::{AnswerSchema, parse_definition};
use super::folder::{NewFile, RUNS, bad_input, read_parsed, read_text};
use super::units::Unit;
use super::values::to_json;
use crate::error::{Doing, Error, ErrorKind, Result, in_words};
use crate::plan::{RunId, TaskId};
use crate::sys::{self, flock};

const MAX_REPLY_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AnswerState {
    Valid,
    Invalid,
    Missing,
}

/// Why a unit has no valid answer.
pub(super) struct NoAnswer {
    state: AnswerState,
    pub reason: String,
}

/// The state of every unit's answer.
#[derive(Serialize)]
pub struct Review {
    pub run: RunId,
    pub total: usize,
    pub valid: usize,
    pub units: Vec<UnitReview>,
}

#[derive(Serialize)]
pub struct UnitReview {
    pub unit: TaskId,
    pub state: AnswerState,
    pub reason: Option<String>,
}

/// How many units have come how far.
#[derive(Serialize)]
pub struct Progress {
    pub units: usize,
    pub briefed: usize,
    pub valid: usize,
    pub invalid: usize,
    pub missing: usize,
}

/// The check in an exported plan. The inner result is its verdict, and the outer one says whether it could be made.
///
/// It runs once for each unit, so it reads two small files and does not open the whole swarm.
pub fn check_answer(definition: &str, answer: &Path, unit: &TaskId) -> Result<Result<(), String>> {
    let definition = read_parsed(Path::new(""), definition, parse_definition)?;
    Ok(match read_answer(answer, unit, &definition.answer) {
        Ok(_) => Ok(()),
        Err(no_answer) => Err(no_answer.reason),
    })
}

fn read_answer(file: &Path, unit: &TaskId, schema: &AnswerSchema) -> Result<Answer, NoAnswer> {
    let invalid = |reason| NoAnswer { state: AnswerState::Invalid, reason };
    match sys::if_present(read_text(file)) {
        Ok(Some(text)) => parse_answer(&text, unit.as_str(), schema).map_err(invalid),
        Ok(None) => Err(NoAnswer { state: AnswerState::Missing, reason: "no answer file".into() }),
        Err(error) => Err(invalid(in_words(&error))),
    }
}

impl Swarm<'_> {
    pub(super) fn answer(&self, unit: &Unit) -> Result<Answer, NoAnswer> {
        read_answer(&self.absolute(&self.answer_file(unit)), &unit.id, &self.definition.answer)
    }

    pub fn review(&self) -> Review {
        let mut review = Review { run: self.record.id.clone(), total: self.units.len(), valid: 0, units: Vec::new() };
        for unit in &self.units {
            let mut unit_review = UnitReview { unit: unit.id.clone(), state: AnswerState::Valid, reason: None };
            match self.answer(unit) {
                Ok(_) => review.valid += 1,
                Err(no_answer) => {
                    unit_review.state = no_answer.state;
                    unit_review.reason = Some(no_answer.reason);
                }
            }
            review.units.push(unit_review);
        }
        review
    }

    pub fn progress(&self) -> Progress {
        let review = self.review();
        let count = |state| review.units.iter().filter(|unit| unit.state == state).count();
        Progress {
            units: review.total,
            briefed: self.units.iter().filter(|unit| self.absolute(&self.brief_file(unit)).is_file()).count(),
            valid: review.valid,
            invalid: count(AnswerState::Invalid),
            missing: count(AnswerState::Missing),
        }
    }

    /// Files the answer that an agent's reply holds, and returns where. A valid answer is never replaced.
    pub fn save(&self, id: &TaskId, reply_file: &Path) -> Result<PathBuf> {
        let Some(unit) = self.units.iter().find(|unit| unit.id == *id) else {
            return Err(ErrorKind::NotFound(format!("Swarm {} has no unit named {id}.", self.record.id)).into());
        };
        let reply = self.read_reply(reply_file).doing("read", reply_file)?;
        let Some(object) = first_object(&reply) else {
            return Err(bad_input(reply_file.display(), "it holds no JSON object"));
        };
        let answer = parse_answer(object, id.as_str(), &self.definition.answer)
            .map_err(|why| bad_input(reply_file.display(), why))?;

        // Without the lock, two calls for one unit could both find it unanswered.
        let lock_file = self.absolute(RUNS).with_file_name("save.lock");
        let _lock = flock::acquire(&lock_file, Duration::MAX).doing("lock", &lock_file)?;
        let path = self.answer_file(unit);
        if self.answer(unit).is_ok() {
            let refusal = Error::input(format!("Unit {id} has a valid answer already."));
            return Err(refusal.hint(format!("To replace it, first remove {path}.")));
        }
        let saved_at = self.absolute(&path);
        self.write(&[NewFile { path, text: to_json(&answer) }])?;
        Ok(saved_at)
    }

    fn read_reply(&self, file: &Path) -> io::Result<String> {
        let bytes = if file == "-" {
            sys::read_limited(io::stdin().lock(), 0, MAX_REPLY_BYTES)?
        } else {
            sys::read_regular(&self.project.workspace.root().join(file), false, MAX_REPLY_BYTES)?
        };
        sys::text_of(&bytes)
    }
}
