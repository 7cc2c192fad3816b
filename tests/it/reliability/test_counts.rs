//! A check's tests are counted in all that it printed, and stored with its result.

use serde_json::json;

use crate::support::{Scratch, check, with, worker};

#[test]
fn a_summary_is_counted_though_it_is_cut_from_the_kept_output() {
    let mut scratch = Scratch::new();
    // A secret that is also a word of the summary must not hide the summary.
    scratch.variables = vec![("API_TOKEN", "hunter2-c0ffee"), ("DB_PASSWORD", "passed")];
    let noise = "yes noise | head -n 40000";
    let summary = r#"echo "FAILED t.py::login[$API_TOKEN]"; echo "1 failed, 7 passed in 0.02s""#;
    let script = format!("{noise}; {summary}; {noise}; printf 'Ran 2 tests in 0.1s\\n\\nOK' >&2; exit 1");
    let mut task =
        with(worker("a", "echo done >$W/result.txt; echo '3 passed in 1s'"), json!({ "checks": check(&script) }));
    task["checks"][0]["passEnv"] = json!(["API_TOKEN", "DB_PASSWORD"]);
    task["maxAttempts"] = json!(1);
    scratch.create([task]);
    scratch.nexus("run r").exits(1);

    let run = super::quick_store(&scratch.root).load(&"r".parse().unwrap()).unwrap();
    let attempt = &run.tasks[0].attempts[0];
    let ending = &attempt.verification.as_ref().unwrap().checks[0].ending;
    assert!(!ending.stdout.is_complete());
    let counts = json!({
        "passed": 9,
        "failed": 1,
        "skipped": 0,
        "runners": ["pytest", "unittest"],
        "failing": ["t.py::login[[masked]]"],
    });
    assert_eq!(json!(ending.tests), counts);
    assert_eq!(attempt.receipt().unwrap().ending.tests, None);
}
