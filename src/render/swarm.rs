//! What the swarm commands print, and the tally as Markdown.

use std::path::Path;

use indexmap::IndexMap;

use super::safe::{self, markdown_line};
use super::words::word;
use crate::workflows::swarm::tally::{Measure, Rate, Spread, Tally};
use crate::workflows::swarm::{Briefs, Figure, Progress, Record, Review};

/// A path, made safe to print.
pub fn shown(path: &Path) -> String {
    safe::line(&path.display().to_string())
}

fn disclosed(disclosure: &str) -> String {
    format!("Disclosure: {}\n", safe::line(disclosure))
}

pub fn initialized(record: &Record) -> String {
    let Record { id, n, budget, approval, .. } = record;
    format!("{id}: fanout of {n} units, budget {budget}, approval {}.\nUnits listed, no seed.\n", word(approval))
}

pub fn approval_hint(record: &Record) -> String {
    let Record { n, budget, .. } = record;
    format!(
        "{n} units are more than the budget of {budget}. Ask the user; if they agree, run swarm init again with --approved."
    )
}

pub fn briefs(briefs: &Briefs) -> String {
    let Briefs { run, pending, total, wave, .. } = briefs;
    let mut text = format!("{run}: {pending} of {total} units need a sub-agent, in waves of {wave}.\n");
    for (number, wave) in (1..).zip(&briefs.waves) {
        text += &format!("Wave {number}:\n");
        for briefed in wave {
            text += &format!("  {}  {}\n", briefed.unit, shown(&briefed.brief));
        }
    }
    text +=
        "Each sub-agent: read your own brief and no other, do what it says, and write the answer file that it names.\n";
    text + &disclosed(&briefs.disclosure)
}

pub fn review(review: &Review) -> String {
    let mut text = format!("{}: {} of {} valid answers.\n", review.run, review.valid, review.total);
    for unit in &review.units {
        if let Some(reason) = &unit.reason {
            text += &format!("  {}  {}: {}\n", unit.unit, word(unit.state), safe::line(reason));
        }
    }
    text
}

pub fn inspected(record: &Record, progress: &Progress, disclosure: &str) -> String {
    let Progress { units, briefed, valid, invalid, missing } = progress;
    format!(
        "{}: {} (fanout, budget {}, approval {})\n\
         units {units}, briefed {briefed}, valid {valid}, invalid {invalid}, missing {missing}\n{}",
        record.id,
        word(record.status),
        record.budget,
        word(record.approval),
        disclosed(disclosure)
    )
}

pub fn tallied(tally: &Tally, report: &Path) -> String {
    format!("{}\n{}\n  {}\n{}", shown(report), coverage(tally), acceptance(tally), disclosed(&tally.disclosure))
}

fn coverage(Tally { units, .. }: &Tally) -> String {
    format!("{} of {} units counted; {} skipped.", units.valid, units.total, units.skipped.len())
}

fn acceptance(Tally { units, .. }: &Tally) -> String {
    format!("Accepted by nexus: {} of the {} counted.", units.accepted, units.valid)
}

pub fn markdown(tally: &Tally) -> String {
    let mut page = format!("> {}\n\n", markdown_line(&tally.disclosure));
    page += &format!("# {} ({})\n\n", markdown_line(&tally.title), tally.run);
    page += &format!("{} {}\n", coverage(tally), acceptance(tally));
    if !tally.units.skipped.is_empty() {
        page.push('\n');
    }
    for skipped in &tally.units.skipped {
        page += &format!("- `{}`: {}\n", skipped.unit, markdown_line(&skipped.reason));
    }
    if let Some(rate) = &tally.rate {
        page += &table(&format!("Rate: `{}`", rate.field), &["Yes", "Of", "Rate"], &rate.measure, rate_cells);
    }
    for (field, counts) in &tally.counts {
        let values: Vec<_> = counts.all.keys().map(String::as_str).collect();
        page += &table(&format!("Counts: `{field}`"), &values, counts, count_cells);
    }
    for (field, quotes) in &tally.quotes {
        page += &format!("\n## Quotes: `{field}`\n");
        for (label, quotes) in rows(&quotes.measure) {
            if !quotes.is_empty() {
                page += &format!("\n### {label}\n\n");
            }
            for quote in quotes {
                page += &format!("- `{}`: {}\n", quote.unit, markdown_line(&quote.text));
            }
        }
    }
    for (field, numbers) in &tally.numbers {
        let headings = ["Count", "Median", "Mean", "Min", "Max"];
        page += &table(&format!("Numbers: `{field}`"), &headings, numbers, spread_cells);
    }
    page
}

fn rate_cells(rate: &Rate) -> Vec<String> {
    let percent = if rate.rate.is_some() {
        // The stored rate is rounded already, and rounding it again could move it. So this starts from the counts.
        let per_thousand = (1000.0 * rate.yes as f64 / rate.of as f64).round();
        format!("{:.1}%", per_thousand / 10.0)
    } else {
        "-".into()
    };
    vec![rate.yes.to_string(), rate.of.to_string(), percent]
}

fn count_cells(counts: &IndexMap<String, usize>) -> Vec<String> {
    counts.values().map(usize::to_string).collect()
}

fn spread_cells(spread: &Spread) -> Vec<String> {
    let cell = |figure: Option<Figure>| figure.map_or("-".into(), |figure| figure.to_string());
    vec![spread.count.to_string(), cell(spread.median), cell(spread.mean), cell(spread.min), cell(spread.max)]
}

/// The figure for all units and then for each group, each with its label.
fn rows<T>(measure: &Measure<T>) -> Vec<(String, &T)> {
    let mut rows = vec![("All".to_owned(), &measure.all)];
    for (field, groups) in &measure.groups {
        for (value, figure) in groups {
            rows.push((format!("`{field}` = {}", markdown_line(value)), figure));
        }
    }
    rows
}

/// A section with a table. `cells` gives a row's value under each of the `headings`.
fn table<T>(title: &str, headings: &[&str], measure: &Measure<T>, cells: fn(&T) -> Vec<String>) -> String {
    let headings: Vec<_> = headings.iter().map(|heading| markdown_line(heading)).collect();
    let mut text = format!("\n## {title}\n\n");
    text += &format!("| Units | {} |\n", headings.join(" | "));
    text += &format!("|---|{}\n", "---:|".repeat(headings.len()));
    for (label, figure) in rows(measure) {
        text += &format!("| {label} | {} |\n", cells(figure).join(" | "));
    }
    text
}
