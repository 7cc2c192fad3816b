//! What the swarm commands print, and the tally as Markdown.

use std::fmt::Write;
use std::path::Path;

use super::safe::markdown_line;
use super::{safe, word};
use crate::workflows::swarm::tally::{Measure, Tally};
use crate::workflows::swarm::{Briefs, Figure, Progress, Record, Review};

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
    for (index, wave) in briefs.waves.iter().enumerate() {
        let _ = writeln!(text, "Wave {}:", index + 1);
        wave.iter().for_each(|briefed| _ = writeln!(text, "  {}  {}", briefed.unit, shown(&briefed.brief)));
    }
    text + "Each sub-agent: read your own brief and no other, do what it says, and write the answer file that it names.\n"
        + &disclosed(&briefs.disclosure)
}

pub fn review(review: &Review) -> String {
    let mut text = format!("{}: {} of {} valid answers.\n", review.run, review.valid, review.total);
    for (unit, reason) in review.units.iter().filter_map(|unit| Some((unit, unit.reason.as_ref()?))) {
        let _ = writeln!(text, "  {}  {}: {}", unit.unit, word(unit.state), safe::line(reason));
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
    let (disclosure, title) = (markdown_line(&tally.disclosure), markdown_line(&tally.title));
    let mut page =
        format!("> {disclosure}\n\n# {title} ({})\n\n{} {}\n", tally.run, coverage(tally), acceptance(tally));
    for (index, skipped) in tally.units.skipped.iter().enumerate() {
        let _ = writeln!(
            page,
            "{}- `{}`: {}",
            if index == 0 { "\n" } else { "" },
            skipped.unit,
            markdown_line(&skipped.reason)
        );
    }
    if let Some(rate) = &tally.rate {
        table(&mut page, &format!("Rate: `{}`", rate.field), ["Yes", "Of", "Rate"], &rate.measure, |rate| {
            // From the counts, since rounding the rounded rate again could move it.
            let percent = rate.rate.map(|_| (1000.0 * rate.yes as f64 / rate.of as f64).round() / 10.0);
            vec![rate.yes.to_string(), rate.of.to_string(), percent.map_or("-".into(), |it| format!("{it:.1}%"))]
        });
    }
    for (field, counts) in tally.counts.iter() {
        table(&mut page, &format!("Counts: `{field}`"), counts.all.keys().map(String::as_str), counts, |counts| {
            counts.iter().map(|(_, count)| count.to_string()).collect()
        });
    }
    for (field, quotes) in tally.quotes.iter() {
        let _ = writeln!(page, "\n## Quotes: `{field}`");
        for (group, quotes) in rows(&quotes.measure).filter(|(_, quotes)| !quotes.is_empty()) {
            let _ = writeln!(page, "\n### {group}\n");
            quotes.iter().for_each(|quote| _ = writeln!(page, "- `{}`: {}", quote.unit, markdown_line(&quote.text)));
        }
    }
    for (field, numbers) in tally.numbers.iter() {
        table(
            &mut page,
            &format!("Numbers: `{field}`"),
            ["Count", "Median", "Mean", "Min", "Max"],
            numbers,
            |spread| {
                let figures = [Some(Figure(spread.count as f64)), spread.median, spread.mean, spread.min, spread.max];
                figures.map(|figure| figure.map_or("-".into(), |figure| figure.to_string())).into()
            },
        );
    }
    page
}

/// The whole and then each group, with its label.
fn rows<T>(measure: &Measure<T>) -> impl Iterator<Item = (String, &T)> {
    let groups = (measure.groups.iter()).flat_map(|(field, groups)| {
        groups.iter().map(move |(value, it)| (format!("`{field}` = {}", markdown_line(value)), it))
    });
    std::iter::once(("All".to_owned(), &measure.all)).chain(groups)
}

fn table<'a, T>(
    page: &mut String,
    title: &str,
    headings: impl IntoIterator<Item = &'a str>,
    measure: &Measure<T>,
    cells: impl Fn(&T) -> Vec<String>,
) {
    let headings: Vec<_> = headings.into_iter().map(markdown_line).collect();
    let _ =
        writeln!(page, "\n## {title}\n\n| Units | {} |\n|---|{}", headings.join(" | "), "---:|".repeat(headings.len()));
    rows(measure).for_each(|(label, row)| _ = writeln!(page, "| {label} | {} |", cells(row).join(" | ")));
}
