use super::TestRunner::*;
use super::*;

fn recording(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/fixtures/runners/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn count_in_pieces(output: &[u8], size: usize) -> Option<TestCounts> {
    let mut counter = TestCounter::default();
    for piece in output.chunks(size) {
        counter.push_stdout(piece);
    }
    counter.finish(&str::to_owned)
}

fn count(output: &str) -> Option<TestCounts> {
    count_in_pieces(output.as_bytes(), 4096)
}

fn counts(runner: TestRunner, [passed, failed, skipped]: [u64; 3], failing: &[&str]) -> TestCounts {
    let failing = failing.iter().map(|&name| name.to_owned()).collect();
    TestCounts { passed, failed, skipped, runners: vec![runner], failing }
}

/// Each recording, with its runner, how many tests passed, failed and were skipped, and which failed.
const RECORDINGS: &[(&str, TestRunner, [u64; 3], &[&str])] = &[
    ("pytest", Pytest, [2, 1, 1], &["tests/test_sum.py::test_wrong[a - b]"]),
    ("pytest-quiet", Pytest, [2, 1, 1], &["tests/test_sum.py::test_wrong[a - b]"]),
    ("pytest-qq", Pytest, [2, 1, 1], &["tests/test_sum.py::test_wrong[a - b]"]),
    ("pytest-colour", Pytest, [2, 1, 1], &["tests/test_sum.py::test_wrong[a - b]"]),
    ("pytest-xdist", Pytest, [2, 1, 1], &["tests/test_sum.py::test_wrong[a - b]"]),
    ("pytest-outcomes", Pytest, [2, 3, 1], &["more.py::test_sub", "more.py::test_broken"]),
    ("pytest-none", Pytest, [0, 0, 0], &[]),
    ("pytest-empty", Pytest, [0, 0, 0], &[]),
    ("unittest", Unittest, [2, 1, 1], &["test_sum.Sum.test_wrong"]),
    ("unittest-ok", Unittest, [1, 0, 1], &[]),
    ("unittest-outcomes", Unittest, [0, 4, 1], &["more.More.test_broken", "more.More.test_sub"]),
    ("cargo", CargoTest, [3, 1, 1], &["wrong"]),
    ("cargo-quiet", CargoTest, [3, 1, 1], &["wrong"]),
    ("nextest", Nextest, [2, 1, 1], &["sum::it wrong"]),
    ("nextest-retry", Nextest, [2, 1, 1], &["sum::it wrong"]),
    ("nextest-ok", Nextest, [1, 0, 3], &[]),
    ("go", GoPackages, [1, 1, 1], &["TestWrong"]),
    ("go-cover", GoPackages, [1, 1, 1], &["TestWrong"]),
    ("go-verbose", GoTest, [3, 1, 1], &["TestWrong"]),
    ("go-json", GoTest, [1, 1, 0], &["TestWrong"]),
    ("go-broken", GoTest, [2, 1, 1], &["example.com/sum/e"]),
    ("jest", Jest, [2, 1, 1], &["sum › wrong"]),
    ("jest-broken", Jest, [1, 1, 1], &["Test suite failed to run"]),
    ("vitest", Vitest, [2, 1, 1], &["sum.test.js > sum > wrong"]),
    ("vitest-colour", Vitest, [2, 1, 1], &["sum.test.js > sum > wrong"]),
    ("vitest-broken", Vitest, [1, 1, 1], &["broken.test.js"]),
    ("mocha", Mocha, [2, 1, 1], &["sum wrong"]),
    ("pnpm-workspace", Mocha, [4, 0, 0], &[]),
    ("bun-workspace", Mocha, [4, 0, 0], &[]),
    ("node-tap", NodeTest, [2, 1, 1], &["wrong", "sum"]),
    ("node-spec", NodeTest, [2, 1, 1], &["wrong", "sum"]),
    ("bun", BunTest, [2, 1, 1], &["sum > wrong"]),
    ("maven", Maven, [2, 1, 1], &["wrong(SumTest)"]),
    ("gradle", Gradle, [2, 1, 1], &["SumTest > wrong"]),
];

#[test]
fn each_real_runner_is_read_however_its_output_arrives() {
    for &(name, runner, numbers, failing) in RECORDINGS {
        let output = String::from_utf8(recording(&format!("{name}.txt"))).unwrap();
        for text in [output.clone(), output.replace('\n', "\r\n"), output.trim_end().to_owned()] {
            for size in [1, 7, 1 << 16] {
                let found = count_in_pieces(text.as_bytes(), size);
                assert_eq!(found, Some(counts(runner, numbers, failing)), "{name} in pieces of {size}");
            }
        }
    }
}

#[test]
fn the_counts_of_several_runs_add_up() {
    for &(name, _runner, numbers, _failing) in RECORDINGS {
        let twice = count_in_pieces(&recording(&format!("{name}.txt")).repeat(2), 100).unwrap();
        assert_eq!([twice.passed, twice.failed, twice.skipped], numbers.map(|number| 2 * number), "{name}");
    }
    let both = count_in_pieces(&[recording("go.txt"), recording("cargo.txt")].concat(), 100).unwrap();
    assert_eq!((both.passed, both.unit()), (4, "tests and packages"));
    assert_eq!(both.runners, [CargoTest, GoPackages]);
}

#[test]
fn output_without_a_summary_has_no_counts() {
    assert_eq!(count_in_pieces(&recording("pytest-collect.txt"), 100), None);
    let lookalikes =
        "3 files in 0.2s\nFAIL: disk (sda)\nOK\n# pass 3\n  2 failing\n 1 pass\n.. [ 50%]\nTests: 3 of them";
    assert_eq!(count(lookalikes), None);
}

#[test]
fn a_summary_is_found_among_endless_lines_and_any_bytes() {
    let output = [&b"pass\xff".repeat(100_000)[..], b"\n3 passed in 61.00s (0:01:01)\n", &[0; 100_000]].concat();
    assert_eq!(count_in_pieces(&output, 5000), Some(counts(Pytest, [3, 0, 0], &[])));
    let huge = format!("{} passed in 1s\n", u64::MAX).repeat(2);
    assert_eq!(count(&huge).unwrap().passed, u64::MAX);
}

#[test]
fn names_are_few_short_and_masked_whole() {
    let mut counter = TestCounter::default();
    for number in 0..100 {
        counter.push_stderr(format!(" FAIL  {number:03}{}hunter2hunter2\n", "é".repeat(95)).as_bytes());
    }
    counter.push_stdout(b"      Tests  100 failed (100)\n");
    let found = counter.finish(&|name| name.replace("hunter2hunter2", "[masked]")).unwrap();
    assert_eq!(found.failing.len(), MAX_NAMES);
    assert!(found.failing.iter().all(|name| name.len() == MAX_NAME_BYTES && name.ends_with("[masked")));
}

#[test]
fn junit_files_are_read() {
    let read = |bytes: &[u8]| TestCounts::from_junit(bytes, &str::to_owned);
    let reports = [
        ("pytest.xml", "tests.test_sum.test_wrong[a - b]"),
        ("node.xml", "test.wrong"),
        ("maven.xml", "SumTest.wrong"),
        ("gradle.xml", "SumTest.wrong"),
    ];
    for (name, failing) in reports {
        assert_eq!(read(&recording(name)), Ok(counts(Junit, [2, 1, 1], &[failing])), "{name}");
    }
    let gradle = String::from_utf8(recording("gradle.xml")).unwrap();
    let utf16: Vec<u8> = format!("\u{feff}{gradle}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&utf16), read(gradle.as_bytes()));
    assert_eq!(read(gradle.split("<system-out>").next().unwrap().as_bytes()), Err("is cut short".into()));
    assert_eq!(read(b"<html></html>"), Err("has no JUnit test suite".into()));
    assert_eq!(read(b"<testsuites/>"), Ok(counts(Junit, [0, 0, 0], &[])));
}

#[test]
fn each_gradle_module_has_a_folder_of_reports() {
    let paths = ["build.gradle.kts", "api/src/test/java/SumTest.java", "api/src/main/java/Sum.java", "other/pom.xml"];
    let folders = report_folders(&["sh", "-c", "./gradlew test"], paths);
    assert_eq!(Vec::from_iter(folders), ["api/build/test-results", "build/test-results"]);
    assert!(report_folders(&["npm", "test"], paths).is_empty());
    assert!(is_default_report("build/test-results/test/TEST-SumTest.xml") && !is_default_report("binary/results.bin"));
}
