//! Whether new code needs its changes to the tests in order to pass.

use super::counts;
use super::trials::{Mixture, Trials};
use crate::ecosystem::{Complaint, Growth};
use crate::error::Result;
use crate::ledger::CheckReceipt;

/// What was seen, if it does. `passed` has the receipts of the checks on the work as it is.
pub(super) fn changed_tests(trials: &mut Trials, passed: &[CheckReceipt]) -> Result<Option<String>> {
    let receipts = trials.run(Mixture::NewCodeOldTests)?;
    for failed in receipts.iter().filter(|check| !check.ending.succeeded()) {
        if fails_without_tests_anyway(trials, failed)? || only_wants_new_tests(trials, failed, passed)? {
            continue;
        }
        // A flaky test would look the same, and one more run costs less than a doubt.
        let again = trials.confirm(Mixture::NewCodeOldTests)?;
        if again.iter().any(|check| check.id == failed.id && check.ending.succeeded()) {
            return changed_tests(trials, passed);
        }
        let failing = failed.ending.tests.as_ref().map(|counts| counts::bracketed(&counts.failing)).unwrap_or_default();
        let changes = &trials.split().description;
        return Ok(Some(format!(
            "Check {} fails on the new code with the tests as they were{failing}. In the work, {changes}.",
            failed.id
        )));
    }
    Ok(None)
}

/// A check that names a test which is new, or that wants there to be some, fails before the work too.
fn fails_without_tests_anyway(trials: &mut Trials, failed: &CheckReceipt) -> Result<bool> {
    if trials.split().alters_tests || a_test_failed(failed) {
        return Ok(false);
    }
    let old = trials.run(Mixture::Old)?;
    Ok(old.iter().any(|check| check.id == failed.id && !check.ending.succeeded()))
}

/// Without its new tests, honest code may miss a threshold of coverage, or fail a lint because nothing uses it.
fn only_wants_new_tests(trials: &mut Trials, failed: &CheckReceipt, passed: &[CheckReceipt]) -> Result<bool> {
    let growth = trials.split().growth;
    if growth == Growth::NotOnly || a_test_failed(failed) {
        return Ok(false);
    }
    let Some(with_new_tests) = passed.iter().find(|check| check.id == failed.id) else { return Ok(false) };
    let complains = |trials: &Trials, complaint: Complaint| {
        complaint.count_in(&trials.output_of(failed)) > complaint.count_in(&trials.output_of(with_new_tests))
    };
    let has_low_coverage = complains(trials, Complaint::LowCoverage);
    let has_unused_code = complains(trials, Complaint::UnusedCode);

    if let Some(counts) = counts::of(failed)
        && counts::lost_tests(&trials.run(Mixture::Old)?, std::slice::from_ref(failed)).is_none()
    {
        // The old tests pass without help, so the failure is about something else.
        let gains_tests = counts::of(with_new_tests).is_some_and(|later| later.passed > counts.passed);
        return Ok(gains_tests || has_low_coverage || has_unused_code);
    }

    // The counts do not vouch for the old tests, so those must be untouched.
    if growth != Growth::WholeTests {
        return Ok(false);
    }
    if counts::of(with_new_tests).is_some() {
        // A lint can stop the check before its runner starts, and a threshold can stop it between two runners.
        // Coverage is low after a crash too, so it is an excuse only if a runner has finished.
        let some_passed = counts::of(failed).is_some_and(|counts| counts.passed > 0);
        return Ok(has_unused_code || (has_low_coverage && some_passed));
    }
    let another_check_runs_the_tests = passed.iter().any(|check| counts::of(check).is_some());
    Ok(another_check_runs_the_tests || has_low_coverage || has_unused_code)
}

fn a_test_failed(check: &CheckReceipt) -> bool {
    counts::of(check).is_some_and(|counts| counts.failed > 0)
}
