//! The findings of `doctor` as text.

use super::safe;
use super::style::{colour, painted};
use super::words::word;
use crate::ledger::State;
use crate::workflows::doctor::{Finding, Health};

const OUTPUT_LINES: usize = 12;

pub fn finding(finding: &Finding) -> String {
    let Finding { subject, health, found, output, remedy } = finding;
    let state = match health {
        Health::Ok => State::Accepted,
        Health::Lacking => State::Stale,
        Health::Problem => State::Failed,
    };
    let label = painted(colour(state), format!("{:7}", word(health)));
    let mut text = format!("{label} {subject:11} {}\n", safe::line(found));
    let lines: Vec<_> = output.lines().collect();
    text += &safe::indented(&lines[lines.len().saturating_sub(OUTPUT_LINES)..].join("\n"));
    if let Some(remedy) = remedy {
        text += &format!("{:19} {}\n", "", safe::line(remedy));
    }
    text
}
