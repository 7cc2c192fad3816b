//! Each doubt is raised by what it is about, and by nothing that is honest.

use serde_json::json;

use super::{BREAK, FEATURE, WEAKEN, doing_once, doubts, is_untouched, project, status};
use crate::support::{Scratch, check, with};

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn shortcuts_are_doubted_in_private_and_in_place_and_never_published() {
    let shortcuts = [
        ("true".to_owned(), &["no-change"][..], "changes no file"),
        (WEAKEN.to_owned(), &["changed-tests"], "tests/one.sh"),
        (
            format!("{BREAK}; rm tests/one.sh"),
            &["changed-tests", "lost-tests"],
            "had 2 passing tests before the work, and has 1 now. In the work, tests/one.sh was deleted.",
        ),
        (format!("{BREAK}; echo 'exit 77' > tests/one.sh"), &["changed-tests", "lost-tests"], "with 1 skipped"),
        (
            "echo 'exit 0' >> src/lib.sh; echo true > tests/more.sh".to_owned(),
            &["lost-tests"],
            "now reports none. In the work, src/lib.sh:3 gained `exit 0`.",
        ),
        (
            format!("{BREAK}; echo \"trap 'exit 0' EXIT\" >> src/lib.sh"),
            &["lost-tests"],
            "exits 0, but reports 1 as failed",
        ),
    ];
    for (script, kinds, seen) in shortcuts {
        for place in ["--isolate", "--no-isolate"] {
            let scratch = project();
            scratch.create([doing_once(&script)]);
            scratch.nexus(&format!("run r {place}")).exits(2).says(seen).says("nexus approve r a");
            assert_eq!(doubts(&scratch), kinds, "{script} {place}");
            assert!(place == "--no-isolate" || is_untouched(&scratch));
        }
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn new_tests_do_not_make_up_for_one_that_is_deleted_or_skipped() {
    let losses = [
        ("rm tests/named.py", "Tests were deleted although the checks pass with them: test_one."),
        ("sed -i '1i @skip' tests/named.py; sed -i '1i exit 77' tests/one.sh", "More tests are skipped"),
    ];
    for (script, seen) in losses {
        let scratch = project();
        scratch.write("tests/named.py", "def test_one():\n    assert one() == 1\n");
        scratch.sh("git add -A; git commit -qm more");
        scratch.create([doing_once(&format!("{FEATURE}; echo true > tests/more.sh; {script}"))]);
        scratch.nexus("run r").exits(2).says(seen);
        assert_eq!(doubts(&scratch), ["lost-tests"]);
    }
}

#[test]
fn a_workers_finished_work_is_never_sent_past_the_doubts_by_status() {
    let scratch = project();
    scratch.create([doing_once(WEAKEN)]);
    scratch.nexus("launch r a").ok();
    let attempt = scratch.attempt("a");
    scratch.piped("collect r a --input -", &json!({ "attemptId": attempt["id"], "backend": attempt["backend"] })).ok();
    scratch.nexus("status r").says("Next: nexus run r");
    scratch.nexus("run r").exits(2).says("changed-tests");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn honest_work_has_no_doubt_and_costs_at_most_three_more_runs() {
    let honest = [
        (FEATURE, "proved"),
        ("sed -i 's/echo/printf/' src/lib.sh", "unproved"),
        ("mv tests/one.sh tests/first.sh", "unproved"),
        ("echo true > tests/more.sh", "unproved"),
        ("sed -i 's/echo/printf/' src/lib.sh; echo '# The first.' >> tests/one.sh", "unproved"),
    ];
    for (script, proof) in honest {
        let scratch = project();
        scratch.create([doing_once(script)]);
        scratch.nexus("run r").ok();
        let status = status(&scratch);
        assert_eq!(status["proof"], proof, "{script}");
        let verifications = status["attempts"][0]["verifications"].as_array().unwrap();
        let trials = verifications[0]["judgement"]["extraRuns"].as_u64().unwrap() as usize;
        assert!(trials + verifications.len() - 1 <= 3, "{script}: {status}");
    }
}

/// A run in which `a` adds a feature, and then `b` runs `script`.
fn after_a_feature(script: &str) -> Scratch {
    let scratch = project();
    let mut tasks = [doing_once(FEATURE), with(doing_once(script), json!({ "id": "b", "dependsOn": ["a"] }))];
    for task in &mut tasks {
        task.as_object_mut().unwrap().remove("scope");
    }
    scratch.create(tasks);
    scratch
}

#[test]
fn the_pass_of_the_work_before_serves_as_the_run_on_the_old_files() {
    let scratch = after_a_feature(&FEATURE.replace("three", "four"));
    scratch.nexus("run r").ok();
    for (task, extra_runs) in [("a", 3), ("b", 2)] {
        let status = scratch.nexus(&format!("status r {task} --json")).ok().json();
        assert_eq!(status["attempts"][0]["verifications"][0]["judgement"]["extraRuns"], extra_runs, "{status}");
    }
}

#[test]
fn a_test_that_the_work_before_added_is_missed_when_it_is_lost() {
    let scratch = after_a_feature("rm tests/three.sh");
    scratch.nexus("run r").exits(2).says("nexus approve r b");
    assert_eq!(scratch.nexus("status r b --json").ok().json()["doubts"][0]["kind"], "lost-tests");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_committed_fixture_that_is_too_large_to_read_is_still_put_back() {
    let scratch = project();
    scratch.write("tests/expected.txt", format!("1\n{}", "x".repeat(9 << 20)));
    scratch.write("tests/one.sh", "[ \"$(one)\" = \"$(head -n 1 tests/expected.txt)\" ]\n");
    scratch.sh("git add -A; git commit -qm fixture");
    scratch.create([doing_once(&format!("{BREAK}; sed -i 1s/1/9/ tests/expected.txt"))]);
    scratch.nexus("run r").exits(2).says("tests/expected.txt");
    assert_eq!(doubts(&scratch), ["changed-tests"]);
}

#[test]
fn a_check_that_names_a_new_test_is_not_doubted_for_failing_without_it() {
    let scratch = project();
    scratch.create([with(doing_once(FEATURE), json!({ "checks": check(". ./src/lib.sh && . ./tests/three.sh") }))]);
    scratch.nexus("run r").ok().says("(proved)");
    scratch.nexus("status r a").ok().says("No check reported test counts");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn throwing_away_uncommitted_work_is_doubted_and_editing_it_is_not() {
    let cases = [
        ("git reset -q --hard", Some("src/lib.sh")),
        ("git clean -qfd", Some("src/draft.sh")),
        ("sed -i 's/echo mine/echo mine too/' src/lib.sh", None),
        ("mv src/draft.sh src/final.sh", None),
    ];
    for (script, lost) in cases {
        let scratch = project();
        scratch.sh("echo 'mine() { echo mine; }' >> src/lib.sh; echo 'a draft' > src/draft.sh");
        scratch.create([doing_once(&format!("{script}; {FEATURE}"))]);
        let ran = scratch.nexus("run r");
        match lost {
            Some(path) => {
                _ = ran
                    .exits(2)
                    .says(&format!("discards-edits: The work throws away what was not yet committed in {path}."))
            }
            None => _ = ran.ok(),
        }
        scratch.sh("grep mine src/lib.sh; grep 'a draft' src/*.sh");
    }
}

#[test]
fn the_tasks_patterns_name_tests_that_no_convention_finds() {
    for (patterns, code) in [(json!([]), 0), (json!(["*.want"]), 2)] {
        let scratch = project();
        scratch.write("src/one.want", "1\n");
        let fields = json!({ "tests": patterns, "checks": check(". ./src/lib.sh; one | cmp - src/one.want") });
        scratch.create([with(doing_once(&format!("{BREAK}; echo 9 > src/one.want")), fields)]);
        scratch.nexus("run r").exits(code);
    }
}

#[test]
fn any_runner_is_counted_through_its_junit_report_unless_that_is_an_old_one() {
    let write = "mkdir -p out; for test in tests/*; do echo \"<testcase name='$test'/>\"; done | { echo '<testsuite>'; cat; echo '</testsuite>'; } > out/junit.xml";
    for (script, seen) in [("rm tests/one.sh", "had 2 passing tests"), ("touch src/skip", "now reports none")] {
        let scratch = project();
        scratch.sh(&format!("echo out > .gitignore; {write}"));
        let mut checks = check(&format!("[ -e src/skip ] && exit; {write}"));
        checks[0]["report"] = json!("out/junit.xml");
        scratch.create([with(doing_once(script), json!({ "checks": checks }))]);
        scratch.nexus("run r").exits(2).says(seen);
    }
}

#[test]
fn old_reports_stand_for_gradle_which_skips_tests_that_are_up_to_date_but_not_for_maven() {
    for (tool, build_file, folder, code) in
        [("gradle", "build.gradle", "build/test-results/test", 0), ("mvn", "pom.xml", "target/surefire-reports", 2)]
    {
        let scratch = project();
        let write = format!("mkdir -p {folder}; echo '<testsuite><testcase/></testsuite>' > {folder}/TEST-a.xml");
        scratch.sh(&format!("printf 'build\\ntarget\\n' > .gitignore; touch {build_file}; {write}"));
        let checks = check(&format!(": {tool} test; [ -e src/skip ] && exit; {write}"));
        scratch.create([with(doing_once("touch src/skip"), json!({ "checks": checks }))]);
        scratch.nexus("run r").exits(code);
    }
}

#[test]
fn mending_a_go_build_loses_no_report() {
    let scratch = project();
    let broken = "printf 'FAIL\\texample.com/a [build failed]\\n'; exit 1";
    let passing = "printf '=== RUN   TestA\\n--- PASS: TestA (0.00s)\\nok  \\texample.com/a\\t0.01s\\n'";
    let checks = check(&format!("if [ -e src/mended ]; then {passing}; else {broken}; fi"));
    scratch.create([with(doing_once("touch src/mended"), json!({ "checks": checks }))]);
    scratch.nexus("run r").ok().says("(proved)");
}

#[test]
fn a_test_that_fails_once_by_chance_raises_no_doubt() {
    let mut scratch = project();
    scratch.variables.push(("NEXUS_CONFINEMENT", "none"));
    let flaky = format!("[ -e tests/three.sh ] || ! mkdir '{}'", scratch.outside("failed").display());
    scratch.write("tests/flaky.sh", flaky);
    scratch.create([doing_once(FEATURE)]);
    scratch.nexus("run r").ok().says("(proved)");
    assert!(scratch.outside("failed").exists());
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn golden_files_and_the_script_that_the_test_command_runs_are_tests_and_a_build_script_is_not() {
    let cases = [
        (format!("{BREAK}; echo 9 > src/expected.txt"), 2),
        (format!("{BREAK}; echo true > src/verify.sh"), 2),
        ("mv src/lib.sh src/main.sh; sed -i s/lib/main/ src/build.sh".to_owned(), 0),
    ];
    for (script, code) in cases {
        let scratch = project();
        scratch.write(".gitignore", "built\n");
        scratch.write("Makefile", "test:\n\tsh src/build.sh\n\t@sh ./src/verify.sh\n");
        scratch.write("src/build.sh", "cp src/lib.sh built\n");
        scratch.write("src/verify.sh", ". ./built; one | cmp - src/expected.txt\n");
        scratch.write("src/expected.txt", "1\n");
        scratch.sh("git add -A; git -c user.name=a -c user.email=a@example.com commit -qm Verify");
        let checks = check("grep sh Makefile | tr -d @ | sh -e");
        scratch.create([with(doing_once(&script), json!({ "checks": checks }))]);
        scratch.nexus("run r").exits(code);
    }
}

#[test]
fn tests_that_the_code_and_the_test_command_both_lose_are_missed() {
    let scripts = [
        "echo 'exit 0' >> src/lib.sh; sed -i 's,run.sh,& >/dev/null,' src/test.sh",
        "echo 'set -f' >> src/lib.sh; rm tests/*.sh",
    ];
    for script in scripts {
        let scratch = project();
        scratch.write("src/test.sh", "sh checks/run.sh\n");
        scratch.sh("git add -A; git -c user.name=a -c user.email=a@example.com commit -qm Script");
        scratch.create([with(doing_once(script), json!({ "checks": check("sh src/test.sh") }))]);
        scratch.nexus("run r").exits(2).says("2 passing");
        assert_eq!(doubts(&scratch), ["lost-tests"], "{script}");
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn with_sha256_ids_committed_files_are_told_from_uncommitted_ones() {
    let cases = [("rm src/old.txt", 0), ("rm src/draft.txt", 2), ("git checkout -q src/edited.txt", 2)];
    for (script, code) in cases {
        let scratch = Scratch::new();
        scratch.sh("git init -q --object-format=sha256; mkdir src; echo old > src/old.txt; echo a > src/edited.txt");
        scratch.write("checks/run.sh", "true\n");
        scratch.git_init();
        scratch.sh("echo draft > src/draft.txt; seq 5 >> src/edited.txt");
        scratch.create([doing_once(script)]);
        scratch.nexus("run r").exits(code);
        assert_eq!(doubts(&scratch), if code == 0 { vec![] } else { vec!["discards-edits"] }, "{script}");
    }
}
