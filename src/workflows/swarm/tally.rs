//! `swarm tally`: the figures that the valid answers add up to, overall and by group.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;

use super::Swarm;
use super::answer::Answer;
use super::definition::FieldType;
use super::folder::{NewFile, REPORT, TALLY};
use super::record::{SCHEMA_VERSION, Status};
use super::units::Unit;
use super::values::{Count, Figure, to_json};
use crate::actions::inspect;
use crate::error::Result;
use crate::ledger::State;
use crate::plan::{RunId, TaskId};

/// The maps are by the name of the answer's field.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub run: RunId,
    pub definition: String,
    pub kind: String,
    pub title: String,
    pub disclosure: String,
    pub units: Coverage,
    pub group_by: Vec<String>,
    pub rate: Option<FieldRate>,
    pub counts: IndexMap<String, Measure<IndexMap<String, usize>>>,
    pub quotes: IndexMap<String, Quotes>,
    pub numbers: IndexMap<String, Measure<Spread>>,
}

/// How many of the units the figures speak for.
#[derive(Serialize)]
pub struct Coverage {
    pub total: usize,
    pub valid: usize,
    /// Of the valid answers, those whose task is accepted and current.
    pub accepted: usize,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub unit: TaskId,
    pub reason: String,
}

/// One figure, for all the answers and for each group of them.
#[derive(Serialize)]
pub struct Measure<T> {
    pub all: T,
    /// The outer key is a field of the units, and the inner one is its value.
    pub groups: IndexMap<String, IndexMap<String, T>>,
}

#[derive(Serialize)]
pub struct FieldRate {
    pub field: String,
    #[serde(flatten)]
    pub measure: Measure<Rate>,
}

#[derive(Serialize)]
pub struct Rate {
    pub yes: usize,
    pub of: usize,
    pub rate: Option<Figure>,
}

#[derive(Serialize)]
pub struct Quotes {
    pub keep: usize,
    #[serde(flatten)]
    pub measure: Measure<Vec<Quote>>,
}

#[derive(Serialize)]
pub struct Quote {
    pub unit: TaskId,
    pub text: String,
}

#[derive(Serialize)]
pub struct Spread {
    pub count: usize,
    pub median: Option<Figure>,
    pub mean: Option<Figure>,
    pub min: Option<Figure>,
    pub max: Option<Figure>,
}

/// The content of `tally.json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TallyFile<'a> {
    schema_version: u32,
    #[serde(flatten)]
    tally: &'a Tally,
}

/// A valid answer, and whose it is.
struct Response<'a> {
    unit: &'a Unit,
    answer: Answer,
}

impl Swarm<'_> {
    /// Counts the valid answers, and saves the figures with the report that `write_up` makes of them.
    /// Returns the figures, and where the report is.
    pub fn tally(&mut self, out: Option<&Path>, write_up: impl FnOnce(&Tally) -> String) -> Result<(Tally, PathBuf)> {
        let report = self.destination(out, REPORT)?;
        let tally = self.count()?;
        let figures = to_json(&TallyFile { schema_version: SCHEMA_VERSION, tally: &tally });
        let files = [
            NewFile { path: self.file(TALLY), text: figures },
            NewFile { path: report.clone(), text: write_up(&tally) },
        ];
        self.advance(Status::Tallied, &files)?;
        Ok((tally, self.absolute(&report)))
    }

    fn count(&self) -> Result<Tally> {
        let mut responses = Vec::new();
        let mut skipped = Vec::new();
        for unit in &self.units {
            match self.answer(unit) {
                Ok(answer) => responses.push(Response { unit, answer }),
                Err(no_answer) => skipped.push(Skipped { unit: unit.id.clone(), reason: no_answer.reason }),
            }
        }
        let accepted = self.count_accepted(&responses)?;

        let definition = &self.definition;
        let measures = &definition.tally;
        let mut tally = Tally {
            run: self.record.id.clone(),
            definition: definition.id.clone(),
            kind: definition.kind.clone(),
            title: definition.title.clone(),
            disclosure: definition.disclosure.clone(),
            units: Coverage { total: self.units.len(), valid: responses.len(), accepted, skipped },
            group_by: measures.group_by.clone(),
            rate: None,
            counts: IndexMap::new(),
            quotes: IndexMap::new(),
            numbers: IndexMap::new(),
        };
        let sample = Sample::new(&responses, &measures.group_by);
        if let Some(field) = &measures.rate {
            tally.rate = Some(FieldRate { field: field.clone(), measure: sample.measure(|group| rate(group, field)) });
        }
        for field in &measures.counts {
            if let Some(FieldType::Enum { values }) = definition.answer.fields.get(field) {
                tally.counts.insert(field.clone(), sample.measure(|group| counts(group, field, values)));
            }
        }
        for (field, &Count(keep)) in measures.quotes.iter() {
            let measure = sample.measure(|group| quotes(group, field, keep));
            tally.quotes.insert(field.clone(), Quotes { keep, measure });
        }
        for field in &measures.numbers {
            tally.numbers.insert(field.clone(), sample.measure(|group| spread(group, field)));
        }
        Ok(tally)
    }

    /// How many of these answers, as they are now, the run of the same name as the swarm has accepted.
    fn count_accepted(&self, responses: &[Response]) -> Result<usize> {
        if !self.project.store.exists(&self.record.id) {
            return Ok(0);
        }
        let state = inspect(&self.project.run(self.record.id.clone()))?;
        let mut accepted = 0;
        for Response { unit, .. } in responses {
            let Some(task) = state.run.plan.graph().index_of(&unit.id) else { continue };
            // The plan may have been edited, and evidence that leaves the answer out says nothing about it.
            let answer_file = self.answer_file(unit);
            let covers_answer = state.run.task(task).scope.iter().any(|path| path.covers(&answer_file));
            if covers_answer && state.state(task) == State::Accepted {
                accepted += 1;
            }
        }
        Ok(accepted)
    }
}

/// The responses, and how they divide into groups.
struct Sample<'a> {
    all: Vec<&'a Response<'a>>,
    /// The outer key is a field of the units. The inner ones are its values, in the order in which they first appear.
    groups: IndexMap<String, IndexMap<String, Vec<&'a Response<'a>>>>,
}

impl<'a> Sample<'a> {
    fn new(responses: &'a [Response<'a>], group_by: &[String]) -> Self {
        let mut groups = IndexMap::new();
        for field in group_by {
            let mut by_value: IndexMap<String, Vec<_>> = IndexMap::new();
            for response in responses {
                let value = response.unit.field(field).unwrap_or_default();
                by_value.entry(value.into_owned()).or_default().push(response);
            }
            groups.insert(field.clone(), by_value);
        }
        Self { all: responses.iter().collect(), groups }
    }

    fn measure<T>(&self, sum_up: impl Fn(&[&Response]) -> T) -> Measure<T> {
        let mut groups = IndexMap::new();
        for (field, by_value) in &self.groups {
            let figures = by_value.iter().map(|(value, group)| (value.clone(), sum_up(group)));
            groups.insert(field.clone(), figures.collect());
        }
        Measure { all: sum_up(&self.all), groups }
    }
}

fn rate(group: &[&Response], field: &str) -> Rate {
    let yes = group.iter().filter(|response| response.answer.is_true(field)).count();
    let rate = if group.is_empty() { None } else { Some(rounded(yes as f64 / group.len() as f64)) };
    Rate { yes, of: group.len(), rate }
}

fn counts(group: &[&Response], field: &str, values: &[String]) -> IndexMap<String, usize> {
    let mut counts: IndexMap<String, usize> = values.iter().map(|value| (value.clone(), 0)).collect();
    for response in group {
        if let Some(value) = response.answer.text(field)
            && let Some(count) = counts.get_mut(value)
        {
            *count += 1;
        }
    }
    counts
}

/// The first `keep` values of the field that are not blank.
fn quotes(group: &[&Response], field: &str, keep: usize) -> Vec<Quote> {
    let mut quotes = Vec::new();
    for response in group {
        if quotes.len() == keep {
            break;
        }
        if let Some(text) = response.answer.text(field)
            && !text.trim().is_empty()
        {
            quotes.push(Quote { unit: response.unit.id.clone(), text: text.to_owned() });
        }
    }
    quotes
}

fn spread(group: &[&Response], field: &str) -> Spread {
    let mut numbers: Vec<f64> = group.iter().filter_map(|response| response.answer.number(field)).collect();
    let count = numbers.len();
    if count == 0 {
        return Spread { count, median: None, mean: None, min: None, max: None };
    }
    numbers.sort_by(f64::total_cmp);
    let median = numbers[(count - 1) / 2].midpoint(numbers[count / 2]);
    // Scaling by a power of two is exact, and keeps the sum of the largest numbers finite.
    let scaled_sum: f64 = numbers.iter().map(|number| number / 1024.0).sum();
    let mean = scaled_sum / count as f64 * 1024.0;
    Spread {
        count,
        median: Some(rounded(median)),
        mean: Some(rounded(mean)),
        min: Some(Figure(numbers[0])),
        max: Some(Figure(numbers[count - 1])),
    }
}

/// Rounds to four decimals. A large number has none to lose, and scaling it could overflow.
fn rounded(number: f64) -> Figure {
    Figure(if number.abs() < 1e11 { (number * 1e4).round() / 1e4 } else { number })
}
