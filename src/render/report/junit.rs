//! JUnit XML: a case for each check of `check`, and for each task of a gate or a run.

use std::collections::HashMap;
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, milliseconds};
use crate::actions::{CheckReport, Gate};
use crate::ledger::State;
use crate::ledger::Verdict;
use crate::plan::RunId;
use crate::render::{safe, word};

pub fn checks(report: &CheckReport) -> String {
    let cases = report.tasks.iter().flat_map(|task| {
        let class = format!("{}.{}", report.run_id, task.task_id);
        let problem = task.problem.as_ref().map(|why| case(&class, "(files)", 0, failure("failed", why, "")));
        problem.into_iter().chain(task.checks.iter().map(move |check| {
            let status = match check.passed {
                true => TestCaseStatus::success(),
                false => failure("failed", &format!("{} {}", check.command, check.ending), &check.output),
            };
            case(&class, check.id.as_str(), check.duration_ms, status)
        }))
    });
    document(&report.run_id, cases)
}

/// Unfinished work fails here, as it does at the gate.
pub fn gate(gate: &Gate) -> String {
    let checked: HashMap<_, _> =
        gate.checks.iter().flat_map(|report| &report.tasks).map(|task| (&task.task_id, &task.checks)).collect();
    let cases = gate.tasks.iter().map(|task| {
        let checks = checked.get(&task.task_id).map_or(&[][..], |checks| checks);
        let status = match task.status {
            Verdict::Passed => TestCaseStatus::success(),
            verdict => failure(&word(verdict), &task.advice.why, &task.output),
        };
        case(gate.run_id.as_str(), task.task_id.as_str(), checks.iter().map(|check| check.duration_ms).sum(), status)
    });
    document(&gate.run_id, cases)
}

pub fn run(report: &Report) -> String {
    let cases = report.tasks.iter().map(|task| {
        let (standing, output) = (&task.status, task.failure.as_ref().map_or("", |failure| &failure.output));
        let status = match standing.state {
            State::Accepted => TestCaseStatus::success(),
            State::Failed | State::Stale => failure(&word(standing.state), &standing.advice.why, output),
            _ => TestCaseStatus::skipped().set_message(in_xml(safe::line(&standing.advice.why))).clone(),
        };
        case(task.run_id.as_str(), standing.task_id.as_str(), milliseconds(task), status)
    });
    document(&report.plan.id, cases)
}

fn failure(kind: &str, message: &str, output: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_type(kind).set_message(in_xml(safe::line(message))).set_description(in_xml(safe::text(output)));
    status
}

/// XML has no way to write these two.
fn in_xml(text: String) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn case(class: &str, name: &str, milliseconds: u64, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(name, status);
    case.set_classname(class).set_time(Duration::from_millis(milliseconds));
    case
}

fn document(run: &RunId, cases: impl Iterator<Item = TestCase>) -> String {
    let (mut report, mut suite) = (quick_junit::Report::new("nexus"), TestSuite::new(run.as_str()));
    suite.add_test_cases(cases);
    suite.set_time(suite.test_cases.iter().filter_map(|case| case.time).sum());
    report.add_test_suite(suite).to_string().expect("writing to memory cannot fail")
}
