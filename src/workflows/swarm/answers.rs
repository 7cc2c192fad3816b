//! What is done with a swarm's answers: asking for those that lack, filing, reviewing and counting them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::folder::{REPORT, RUNS, TALLY, faulty, pretty, read_as, read_text};
use super::tally::{Coverage, Skipped, Tally};
use super::{Answer, Shape, Status, Swarm, Unit, first_object, parse_answer, parse_definition};
use crate::actions::State;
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
type Lack = (AnswerState, String);

#[derive(Serialize)]
pub struct Review {
    pub run: RunId,
    pub total: usize,
    pub valid: usize,
    pub units: Vec<Reviewed>,
}

#[derive(Serialize)]
pub struct Reviewed {
    pub unit: TaskId,
    pub state: AnswerState,
    pub reason: Option<String>,
}

#[derive(Serialize)]
pub struct Briefs {
    pub run: RunId,
    pub total: usize,
    pub pending: usize,
    pub wave: usize,
    pub waves: Vec<Vec<Briefed>>,
    pub disclosure: String,
}

#[derive(Clone, Serialize)]
pub struct Briefed {
    pub unit: TaskId,
    pub brief: PathBuf,
    pub answer: PathBuf,
}

#[derive(Serialize)]
pub struct Progress {
    pub units: usize,
    pub briefed: usize,
    pub valid: usize,
    pub invalid: usize,
    pub missing: usize,
}

fn read_answer(file: &Path, unit: &TaskId, shape: &Shape) -> Result<Answer, Lack> {
    match sys::if_present(read_text(file)) {
        Ok(Some(text)) => parse_answer(&text, unit.as_str(), shape).map_err(|why| (AnswerState::Invalid, why)),
        Ok(None) => Err((AnswerState::Missing, "no answer file".into())),
        Err(error) => Err((AnswerState::Invalid, in_words(&error))),
    }
}

/// The check in an exported plan. It runs once for each unit, so it reads two small files and no more.
pub fn check_answer(definition: &str, answer: &Path, unit: &TaskId) -> Result<Result<(), String>> {
    let definition = read_as(Path::new(""), definition, parse_definition)?;
    Ok(read_answer(answer, unit, &definition.answer).map(drop).map_err(|(_, why)| why))
}

impl Swarm<'_> {
    fn answer(&self, unit: &Unit) -> Result<Answer, Lack> {
        read_answer(&self.absolute(&self.answer_file(unit)), &unit.id, &self.definition.answer)
    }

    pub fn review(&self) -> Review {
        let reviewed = |unit: &Unit| {
            let (state, reason) = self.answer(unit).err().unzip();
            Reviewed { unit: unit.id.clone(), state: state.unwrap_or(AnswerState::Valid), reason }
        };
        let units: Vec<_> = self.units.iter().map(reviewed).collect();
        let valid = units.iter().filter(|unit| unit.state == AnswerState::Valid).count();
        Review { run: self.record.id.clone(), total: units.len(), valid, units }
    }

    pub fn progress(&self) -> Progress {
        let Review { total, valid, units, .. } = self.review();
        let missing = units.iter().filter(|unit| unit.state == AnswerState::Missing).count();
        let briefed = self.units.iter().filter(|unit| self.absolute(&self.brief_file(unit)).is_file()).count();
        Progress { units: total, briefed, valid, invalid: total - valid - missing, missing }
    }

    /// Writes the brief of each unit that lacks a valid answer.
    pub fn briefs(&mut self, wave: Option<u32>) -> Result<Briefs> {
        let pending: Vec<_> = self.units.iter().filter(|unit| self.answer(unit).is_err()).collect();
        self.write_briefs(pending.iter().copied())?;
        let briefed = pending.into_iter().map(|unit| Briefed {
            unit: unit.id.clone(),
            brief: self.absolute(&self.brief_file(unit)),
            answer: self.absolute(&self.answer_file(unit)),
        });
        let (briefed, wave) = (briefed.collect::<Vec<_>>(), wave.unwrap_or(self.record.wave) as usize);
        self.advance(Status::Briefed, [])?;
        Ok(Briefs {
            run: self.record.id.clone(),
            total: self.units.len(),
            pending: briefed.len(),
            wave,
            waves: briefed.chunks(wave).map(<[_]>::to_vec).collect(),
            disclosure: self.definition.disclosure.clone(),
        })
    }

    /// Files the answer in a reply, for an agent that cannot write files. Returns where.
    pub fn save(&self, unit: &TaskId, reply_file: &Path) -> Result<PathBuf> {
        let unknown = || ErrorKind::NotFound(format!("Swarm {} has no unit named {unit}.", self.record.id));
        let file = self.answer_file(self.units.iter().find(|known| known.id == *unit).ok_or_else(unknown)?);
        let bytes = match reply_file.to_str() {
            Some("-") => sys::read_limited(std::io::stdin().lock(), 0, MAX_REPLY_BYTES),
            _ => sys::read_regular(&self.project.workspace.root().join(reply_file), false, MAX_REPLY_BYTES),
        };
        let reply = bytes.and_then(|bytes| sys::text_of(&bytes)).doing("read", reply_file)?;
        let answer = (first_object(&reply).ok_or("it holds no JSON object".into()))
            .and_then(|object| parse_answer(object, unit.as_str(), &self.definition.answer))
            .map_err(|why| faulty(reply_file.display(), why))?;

        let (lock, path) = (self.absolute(RUNS).with_file_name("save.lock"), self.absolute(&file));
        let _turn = flock::acquire(&lock, Duration::MAX).doing("lock", &lock)?;
        if read_answer(&path, unit, &self.definition.answer).is_ok() {
            let refusal = Error::input(format!("Unit {unit} has a valid answer already."));
            return Err(refusal.hint(format!("To replace it, first remove {file}.")));
        }
        self.write_each([Ok((file, pretty(&answer)))]).map(|()| path)
    }

    /// Counts the valid answers, and files the figures with the report that `write_up` makes of them.
    pub fn tally(&mut self, out: Option<&Path>, write_up: impl FnOnce(&Tally) -> String) -> Result<(Tally, PathBuf)> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Versioned<'a> {
            schema_version: u32,
            #[serde(flatten)]
            tally: &'a Tally,
        }
        let report = self.destination(out, REPORT)?;
        let (mut answers, mut skipped) = (Vec::new(), Vec::new());
        for unit in &self.units {
            match self.answer(unit) {
                Ok(answer) => answers.push((unit, answer)),
                Err((_, reason)) => skipped.push(Skipped { unit: unit.id.clone(), reason }),
            }
        }
        let counted: Vec<_> = answers.iter().map(|(unit, answer)| (*unit, answer)).collect();
        let accepted = self.accepted(counted.iter().map(|(unit, _)| *unit))?;
        let coverage = Coverage { total: self.units.len(), valid: counted.len(), accepted, skipped };
        let tally = Tally::of(self.record.id.clone(), &self.definition, &counted, coverage);
        let figures = pretty(&Versioned { schema_version: 1, tally: &tally });
        self.advance(Status::Tallied, [(self.file(TALLY), figures), (report.clone(), write_up(&tally))])?;
        Ok((tally, self.absolute(&report)))
    }

    /// How many of these units' answers, as they are now, the run of the same name has accepted.
    fn accepted<'u>(&self, units: impl Iterator<Item = &'u Unit>) -> Result<usize> {
        if !self.project.store.exists(&self.record.id) {
            return Ok(0);
        }
        let seen = self.project.run(self.record.id.clone()).inspect()?;
        let is_accepted = |unit: &&Unit| {
            let (task, answer) = (seen.run.plan.graph().index_of(&unit.id), self.answer_file(unit));
            // The plan may have been edited, and evidence that leaves the answer out says nothing of it.
            let task = task.filter(|&task| seen.run.task(task).scope.iter().any(|path| path.covers(&answer)));
            task.is_some_and(|task| seen.state(task, &seen.need(task)) == State::Accepted)
        };
        Ok(units.filter(is_accepted).count())
    }
}
