//! Comparing the tests that the checks counted before some work with those that they count after it.

use crate::ecosystem::TestCounts;
use crate::ledger::{CheckReceipt, named};

/// How many names of tests a sentence gives.
const MOST_NAMES: usize = 3;

/// What a check counted, even if it is hidden.
pub(super) fn of(check: &CheckReceipt) -> Option<&TestCounts> {
    check.ending.in_full().tests.as_ref()
}

/// What was seen, if tests have been lost. `after` has passed, while `before` may have failed or be unknown.
pub(super) fn lost_tests(before: &[CheckReceipt], after: &[CheckReceipt]) -> Option<String> {
    after.iter().find_map(|check| {
        let earlier = before.iter().find(|earlier| earlier.id == check.id);
        let loss = loss(earlier, of(check))?;
        if check.ending.hidden.is_some() {
            return Some(format!("Check {}, which is hidden, exits 0 without all of its tests passing. nexus logs shows a person its output.", check.id));
        }
        Some(format!("Check {} {loss}.", check.id))
    })
}

fn loss(earlier: Option<&CheckReceipt>, now: Option<&TestCounts>) -> Option<String> {
    let before = earlier.and_then(of);
    if let Some(now) = now {
        // A suite that tests a test runner prints failures even when it passes.
        let usual = if earlier.is_some_and(|it| it.ending.succeeded()) { before.map_or(0, |it| it.failed) } else { 0 };
        if now.failed > usual {
            return Some(format!("exits 0, but reports {} as failed{}", now.failed, bracketed(&now.failing)));
        }
    }
    let before = before.filter(|before| before.passed + before.failed > 0)?;
    let unit = before.unit();
    let Some(now) = now else {
        return Some(format!(
            "reported {} passing and {} failing {unit} before the work, and now reports none",
            before.passed, before.failed
        ));
    };
    // Where another runner or reporter has taken over, the numbers tell whether it runs as much.
    let is_swapped = now.unit() == unit && now.runners.iter().any(|runner| !before.runners.contains(runner));
    if !is_swapped && let Some(runner) = before.runners.iter().find(|&&runner| !now.has_report_from(runner)) {
        return Some(format!("had a report from {} before the work, and has none now", runner.name()));
    }
    if now.passed < before.passed {
        let skipped =
            if now.skipped > before.skipped { format!(", with {} skipped", now.skipped) } else { String::new() };
        return Some(format!(
            "had {} passing {unit} before the work, and has {} now{skipped}",
            before.passed, now.passed
        ));
    }
    // A test that failed before must now pass, and not merely have stopped running.
    if now.passed < before.passed + before.failed && now.skipped > before.skipped {
        return Some(format!(
            "skips {} {unit}, where it skipped {} before the work{}",
            now.skipped,
            before.skipped,
            bracketed(&before.failing)
        ));
    }
    None
}

/// Whether the same runners have reported in each check of two runs.
pub(super) fn have_same_runners(one: &[CheckReceipt], other: &[CheckReceipt]) -> bool {
    let runners = |check: &CheckReceipt| of(check).map(|counts| counts.runners.clone());
    one.iter().map(runners).eq(other.iter().map(runners))
}

/// How many tests passed in all the checks.
pub(super) fn passes(receipts: &[CheckReceipt]) -> u64 {
    receipts.iter().filter_map(of).map(|counts| counts.passed).fold(0, u64::saturating_add)
}

/// How many tests were skipped in all the checks.
pub(super) fn skips(receipts: &[CheckReceipt]) -> u64 {
    receipts.iter().filter_map(of).map(|counts| counts.skipped).fold(0, u64::saturating_add)
}

/// The first few names in brackets, or nothing if there are none.
pub(super) fn bracketed(names: &[String]) -> String {
    match names.len() {
        0 => String::new(),
        1..=MOST_NAMES => format!(" ({})", named(names)),
        _ => format!(" ({} and more)", named(&names[..MOST_NAMES])),
    }
}
