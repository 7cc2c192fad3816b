//! The figures that a swarm's valid answers add up to, overall and by group.

use std::collections::HashMap;

use serde::Serialize;

use super::answer::Given;
use super::definition::Field;
use super::values::{Count, Entries, Figure};
use super::{Answer, Definition, Unit};
use crate::plan::{RunId, TaskId};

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
    pub rate: Option<RateOf>,
    pub counts: Entries<Measure<Entries<usize>>>,
    pub quotes: Entries<Quotes>,
    pub numbers: Entries<Measure<Spread>>,
}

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

#[derive(Serialize)]
pub struct Measure<T> {
    pub all: T,
    /// By field of the units, then by its value.
    pub groups: Entries<Entries<T>>,
}

#[derive(Serialize)]
pub struct RateOf {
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

/// A valid answer, and whose it is.
pub(super) type Counted<'a> = (&'a Unit, &'a Answer);

/// What each counted unit said in one field.
type Column<'a> = Vec<(&'a Unit, Option<&'a Given>)>;

impl Tally {
    pub(super) fn of(run: RunId, definition: &Definition, counted: &[Counted], units: Coverage) -> Self {
        let measures = &definition.tally;
        let sample = Sample {
            all: counted,
            groups: measures.group_by.iter().map(|field| (field, grouped(counted, field))).collect(),
        };
        let counts = measures.counts.iter().filter_map(|name| match definition.answer.fields.get(name)? {
            Field::Enum { values } => Some((name, sample.measure(name, |column| counts(column, values)))),
            _ => None,
        });
        let quotes = (measures.quotes.iter()).map(|(name, &Count(keep))| {
            (name, Quotes { keep, measure: sample.measure(name, |column| quotes(column, keep)) })
        });
        Self {
            run,
            definition: definition.id.clone(),
            kind: definition.kind.clone(),
            title: definition.title.clone(),
            disclosure: definition.disclosure.clone(),
            units,
            group_by: measures.group_by.clone(),
            rate: measures.rate.clone().map(|field| RateOf { measure: sample.measure(&field, rate), field }),
            counts: counts.collect(),
            quotes: quotes.collect(),
            numbers: measures.numbers.iter().map(|name| (name, sample.measure(name, spread))).collect(),
        }
    }
}

struct Sample<'a> {
    all: &'a [Counted<'a>],
    groups: Entries<Entries<Vec<Counted<'a>>>>,
}

impl Sample<'_> {
    fn measure<T>(&self, field: &str, sum_up: impl Fn(Column) -> T) -> Measure<T> {
        let of =
            |members: &[Counted]| sum_up(members.iter().map(|&(unit, answer)| (unit, answer.get(field))).collect());
        let by_value =
            |groups: &Entries<Vec<Counted>>| groups.iter().map(|(value, group)| (value, of(group))).collect();
        Measure { all: of(self.all), groups: self.groups.iter().map(|(by, groups)| (by, by_value(groups))).collect() }
    }
}

/// In the order in which the values first appear.
fn grouped<'a>(counted: &[Counted<'a>], field: &str) -> Entries<Vec<Counted<'a>>> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for &member in counted {
        let value = member.0.field(field).unwrap_or_default();
        let place = *places.entry(value.clone()).or_insert_with(|| {
            groups.push((value.into_owned(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(member);
    }
    Entries(groups)
}

fn rate(column: Column) -> Rate {
    let (yes, of) = (column.iter().filter(|(_, given)| matches!(given, Some(Given::Flag(true)))).count(), column.len());
    Rate { yes, of, rate: (of > 0).then(|| rounded(yes as f64 / of as f64)) }
}

fn counts(column: Column, values: &[String]) -> Entries<usize> {
    let count =
        |value| column.iter().filter(|(_, given)| matches!(given, Some(Given::Text(text)) if text == value)).count();
    values.iter().map(|value| (value, count(value))).collect()
}

fn quotes(column: Column, keep: usize) -> Vec<Quote> {
    let said = column.into_iter().filter_map(|(unit, given)| match given? {
        Given::Text(text) if !text.trim().is_empty() => Some(Quote { unit: unit.id.clone(), text: text.clone() }),
        _ => None,
    });
    said.take(keep).collect()
}

fn spread(column: Column) -> Spread {
    let number = |(_, given)| if let Some(&Given::Number(number)) = given { Some(number.0) } else { None };
    let mut numbers: Vec<f64> = column.into_iter().filter_map(number).collect();
    numbers.sort_by(f64::total_cmp);
    let count = numbers.len();
    // Scaling by a power of two is exact, and keeps the sum of the largest numbers finite.
    let mean = || numbers.iter().map(|number| number / 1024.0).sum::<f64>() / count as f64 * 1024.0;
    Spread {
        count,
        median: (count > 0).then(|| rounded(numbers[(count - 1) / 2].midpoint(numbers[count / 2]))),
        mean: (count > 0).then(|| rounded(mean())),
        min: numbers.first().copied().map(Figure),
        max: numbers.last().copied().map(Figure),
    }
}

/// To four decimals. A large number has none to lose.
fn rounded(number: f64) -> Figure {
    Figure(if number.abs() < 1e11 { (number * 1e4).round() / 1e4 } else { number })
}
