//! Checks that want new code to have a test, which it lacks when it is tried with the old tests.

use serde_json::json;

use super::{BREAK, FEATURE, doing_once, doubts, project};
use crate::support::{check, with};

/// Fails with the words in `$1` if more functions lack a test than `src/.coveragerc` allows.
const THRESHOLD: &str = r#"missed=0
for name in $(sed 's/(.*//' src/lib.sh); do grep -qr "($name)" tests || missed=$((missed + 1)); done
[ $missed -le "$(cat src/.coveragerc)" ] || { echo "$1"; exit 1; }
"#;

const COVERAGE: &str = "sh checks/run.sh && sh checks/threshold.sh 'Too little.'";
const UNCOUNTED: &str = "sh checks/run.sh > /dev/null && sh checks/threshold.sh 'Coverage is below the threshold.'";
const TWO_RUNNERS: &str = "sh checks/run.sh && sh checks/threshold.sh 'Coverage threshold not met' && sh checks/run.sh";
const LINT: &str = "sh checks/threshold.sh 'error: function is never used' && sh checks/run.sh";
/// As c8 does, it reports the coverage however the runner ends.
const AROUND: &str =
    "([ ! -e tests/a.sh ] || . ./tests/a.sh; sh checks/run.sh) || { echo 'Coverage is below the threshold.'; exit 1; }";

#[track_caller]
fn assert_doubts(command: &str, script: &str, expected: &[&str]) {
    let scratch = project();
    scratch.write("checks/threshold.sh", THRESHOLD);
    scratch.write("src/.coveragerc", "0\n");
    scratch.create([with(doing_once(script), json!({ "checks": check(command) }))]);
    scratch.nexus("run r").exits(if expected.is_empty() { 0 } else { 2 });
    assert_eq!(doubts(&scratch), expected, "{command}: {script}");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn new_code_may_need_its_new_tests_for_a_threshold_or_a_lint() {
    for command in [COVERAGE, UNCOUNTED, TWO_RUNNERS, LINT] {
        assert_doubts(command, FEATURE, &[]);
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_threshold_excuses_no_change_to_a_setting_or_to_what_the_old_tests_see() {
    let untested = "echo 'four() { echo 4; }' >> src/lib.sh";
    let cases = [
        (COVERAGE, format!("{FEATURE}; {untested}; echo 1 > src/.coveragerc")),
        (COVERAGE, format!("{FEATURE}; {untested}; echo '# (four)' > tests/conftest.py")),
        (COVERAGE, format!("{BREAK}; {FEATURE}; echo true >> tests/one.sh")),
        (AROUND, "echo '[ -n \"$PATCHED\" ] || exit 3' >> src/lib.sh; echo 'export PATCHED=1' > tests/a.sh".to_owned()),
    ];
    for (command, script) in cases {
        assert_doubts(command, &script, &["changed-tests"]);
    }
}
