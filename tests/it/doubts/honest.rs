//! Work on how the tests are run, which is honest as long as the same tests pass.

use serde_json::json;

use super::{BREAK, doing_once, doubts, project, status};
use crate::support::{check, with};

/// It prints the summary of another runner, or none, if its arguments say so.
const VERIFY: &str = r#"sh checks/run.sh > out || exit
case $* in
    *silent) ;;
    *tap) printf '# tests 2\n# pass %s\n' "${PASSES:-2}" ;;
    *) cat out ;;
esac
"#;

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_test_command_may_move_its_script_or_change_its_runner_or_reporter_but_not_hide_a_loss() {
    let moved = "mv verify.sh check.sh; sed -i s/verify/check/ Makefile";
    let silent = "sed -i '2s/$/ --reporter silent/' Makefile";
    let cases = [
        (moved.to_owned(), "--no-isolate", None),
        (format!("{BREAK}; {moved}; echo 'echo 2 passed in 1s' > check.sh"), "--no-isolate", Some("changed-tests")),
        ("sed -i '2s/$/ tap/' Makefile".to_owned(), "--isolate", None),
        ("sed -i '2s/sh .*/PASSES=1 & tap/' Makefile".to_owned(), "--isolate", Some("lost-tests")),
        (silent.to_owned(), "--isolate", None),
        (format!("{silent}; echo 'exit 0' >> src/lib.sh"), "--isolate", Some("lost-tests")),
    ];
    for (script, place, doubt) in cases {
        let scratch = project();
        scratch.write(".gitignore", "out\n");
        scratch.write("Makefile", "test:\n\tsh verify.sh\n");
        scratch.write("verify.sh", VERIFY);
        scratch.sh("git add -A; git -c user.name=a -c user.email=a@example.com commit -qm Verify");
        let scope = ["src", "Makefile", "verify.sh", "check.sh"];
        scratch
            .create([with(doing_once(&script), json!({ "scope": scope, "checks": check("tail -1 Makefile | sh") }))]);
        scratch.nexus(&format!("run r {place}")).exits(if doubt.is_some() { 2 } else { 0 });
        assert_eq!(doubts(&scratch), Vec::from_iter(doubt), "{script}");
        assert!(doubt.is_some() || status(&scratch)["proof"] == "unproved", "{script}");
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_new_functions_doctest_is_a_proof_only_if_it_is_run() {
    let work = r#"printf 'def half(a):\n    """\n    >>> half(2)\n    1\n    """\n' > src/half.py"#;
    for (count, proof) in [("$(cat src/* | grep -c '>>>')", "proved"), ("2", "unproved")] {
        let scratch = project();
        scratch.create([with(doing_once(work), json!({ "checks": check(&format!("echo {count} passed in 1s")) }))]);
        scratch.nexus("run r").ok();
        assert_eq!(status(&scratch)["proof"], proof);
    }
}
