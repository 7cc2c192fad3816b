//! JUnit XML: a case for each check of `check`, and for each task of a gate or a run.

use std::collections::HashMap;
use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::common::milliseconds;
use crate::actions::{CheckReport, Gate, RunDetails};
use crate::ledger::{State, Verdict};
use crate::plan::RunId;
use crate::render::words::word;
use crate::render::{findings, safe};

pub fn checks(report: &CheckReport) -> String {
    let mut cases = Vec::new();
    for task in &report.tasks {
        let class = format!("{}.{}", report.run_id, task.task_id);
        if let Some(problem) = &task.problem {
            cases.push(case(&class, "(files)", 0, failure("failed", problem, "")));
        }
        for check in &task.checks {
            let status = if check.passed {
                TestCaseStatus::success()
            } else {
                failure("failed", &format!("{} {}", check.command, check.ending), &check.output)
            };
            cases.push(case(&class, check.id.as_str(), check.duration_ms, status));
        }
    }
    document(&report.run_id, cases)
}

/// Unfinished work fails here, as it does at the gate.
pub fn gate(gate: &Gate) -> String {
    let mut times = HashMap::new();
    if let Some(report) = &gate.checks {
        for task in &report.tasks {
            let time: u64 = task.checks.iter().map(|check| check.duration_ms).sum();
            times.insert(&task.task_id, time);
        }
    }
    let mut cases = Vec::new();
    for task in &gate.tasks {
        let status = if task.status == Verdict::Passed {
            TestCaseStatus::success()
        } else {
            failure(&word(task.status), &task.advice.why, &task.output)
        };
        let time = times.get(&task.task_id).copied().unwrap_or(0);
        cases.push(case(gate.run_id.as_str(), task.task_id.as_str(), time, status));
    }
    document(&gate.run_id, cases)
}

/// Unfinished work is only skipped here, since a report may be taken while the run goes on.
pub fn run(report: &RunDetails) -> String {
    let mut cases = Vec::new();
    for task in &report.tasks {
        let why = &task.status.advice.why;
        let output = task.failure.as_ref().map_or("", |failure| &failure.output);
        let status = match task.status.state {
            State::Accepted => TestCaseStatus::success(),
            State::Failed | State::Stale => failure(&word(task.status.state), why, output),
            State::Blocked | State::Approval | State::Running | State::Ready | State::Waiting | State::Undone => {
                skipped(why)
            }
        };
        let mut case = case(task.run_id.as_str(), task.status.task_id.as_str(), milliseconds(task), status);
        if !task.approved_doubts.is_empty() {
            let doubts = findings::doubts(&task.approved_doubts);
            case.set_system_out(in_xml(format!("Approved in spite of doubts:\n{doubts}")));
        }
        cases.push(case);
    }
    document(&report.plan.id, cases)
}

fn skipped(message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(in_xml(safe::line(message)));
    status
}

fn failure(kind: &str, message: &str, output: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status.set_type(kind).set_message(in_xml(safe::line(message))).set_description(in_xml(safe::text(output)));
    status
}

/// Replaces the two characters that safe text may hold but XML has no way to write.
fn in_xml(text: String) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn case(class: &str, name: &str, milliseconds: u64, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(name, status);
    case.set_classname(class).set_time(Duration::from_millis(milliseconds));
    case
}

fn document(run: &RunId, cases: Vec<TestCase>) -> String {
    let mut suite = TestSuite::new(run.as_str());
    suite.add_test_cases(cases);
    suite.set_time(suite.test_cases.iter().filter_map(|case| case.time).sum());
    let mut report = quick_junit::Report::new("nexus");
    report.add_test_suite(suite).to_string().expect("writing to memory cannot fail")
}
