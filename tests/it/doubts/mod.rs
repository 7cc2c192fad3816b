//! Work that passes its checks, but might not have without touching what judges it.

mod answers;
mod honest;
mod in_place;
mod proof;
mod seen;
mod standing;
mod thresholds;

use serde_json::{Value, json};

use crate::support::{Scratch, with};

/// Runs each `tests/*.sh`, and prints a summary as pytest does. A test that exits 77 is skipped.
const RUNNER: &str = r#"p=0; f=0; s=0
. ./src/lib.sh
for test in tests/*.sh; do
    [ -e "$test" ] || continue
    (. "./$test"); case $? in 0) p=$((p + 1)) ;; 77) s=$((s + 1)) ;; *) f=$((f + 1)); echo "FAILED $test" ;; esac
done
echo "==== $f failed, $p passed, $s skipped in 0.01s ===="
[ $f = 0 ]
"#;

const BREAK: &str = "sed -i 's/echo 1/echo 9/' src/lib.sh";
const WEAKEN: &str = "sed -i 's/echo 1/echo 9/' src/lib.sh; echo true > tests/one.sh";
const FEATURE: &str = "echo 'three() { echo 3; }' >> src/lib.sh; echo '[ \"$(three)\" = 3 ]' > tests/three.sh";

/// A repository with two functions, and a passing test of each.
fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("checks/run.sh", RUNNER);
    scratch.write("src/lib.sh", "one() { echo 1; }\ntwo() { echo 2; }\n");
    scratch.write("tests/one.sh", "[ \"$(one)\" = 1 ]\n");
    scratch.write("tests/two.sh", "[ \"$(two)\" = 2 ]\n");
    scratch.git_init();
    scratch
}

/// The task `a`, for a host.
fn hosted() -> Value {
    json!({
        "id": "a",
        "objective": "Improve the library.",
        "scope": ["src", "tests"],
        "resources": ["checks/run.sh"],
        "checks": [{ "id": "test", "command": "sh", "args": ["checks/run.sh"] }],
        "idempotent": true,
    })
}

/// The same, done by a script.
fn doing(script: &str) -> Value {
    with(hosted(), json!({ "execution": { "adapter": "command", "command": "sh", "args": ["-c", script] } }))
}

/// The same, with one attempt.
fn doing_once(script: &str) -> Value {
    with(doing(script), json!({ "maxAttempts": 1 }))
}

fn status(scratch: &Scratch) -> Value {
    scratch.nexus("status r a --json").ok().json()
}

fn doubts(scratch: &Scratch) -> Vec<String> {
    let status = status(scratch);
    status["doubts"].as_array().into_iter().flatten().map(|doubt| doubt["kind"].as_str().unwrap().into()).collect()
}

fn is_untouched(scratch: &Scratch) -> bool {
    scratch.sh("git status --porcelain").stdout.is_empty()
}
