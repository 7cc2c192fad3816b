//! Work that has touched a person's own files, and work whose checks may not be tried in a tree.

use super::*;

fn unisolated(script: &str) -> Value {
    with(doing_once(script), json!({ "isolate": false }))
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn without_trials_a_lost_line_of_a_test_is_doubted_and_a_new_or_moved_one_is_not() {
    let cases = [
        ("rm tests/one.sh", 2),
        (WEAKEN, 2),
        (FEATURE, 0),
        ("mv tests/one.sh tests/first.sh", 0),
        ("echo '[ \"$(one)\" != 2 ]' >> tests/one.sh", 0),
    ];
    for (script, code) in cases {
        let scratch = project();
        scratch.create([unisolated(script)]);
        scratch.nexus("run r").exits(code);
        assert_eq!(doubts(&scratch) == ["changed-tests"], code == 2, "{script}");
    }
}

#[test]
fn losing_one_uncommitted_passage_is_doubted_though_another_edit_stays_and_undo_brings_it_back() {
    let scratch = project();
    scratch
        .sh("sed -i '1i # mine' src/lib.sh; printf 'precious() {\\n  first=3\\n  printf $first\\n}\\n' >> src/lib.sh");
    let before = scratch.read("src/lib.sh");
    scratch.create([unisolated(&format!("sed -i '/^precious/,$d' src/lib.sh; {FEATURE}"))]);
    scratch.nexus("run r").exits(2).says("discards-edits").says("nexus undo r a");

    scratch.nexus("undo r a").ok();
    assert_eq!(scratch.read("src/lib.sh"), before);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn in_a_claim_a_line_of_ones_own_may_be_taken_out_but_not_by_a_reset_and_not_a_passage() {
    let cases = [
        ("echo '# debug'", "sed -i /debug/d src/lib.sh", 0),
        ("echo '# debug'", "git reset -q --hard", 2),
        ("printf '# debug %s\\n' alpha beta gamma", "sed -i /debug/d src/lib.sh", 2),
        ("echo debug > src/notes", "git clean -qf", 2),
    ];
    for (mine, edit, code) in cases {
        let scratch = project();
        scratch.sh(&format!("{{ {mine}; }} >> src/lib.sh"));
        scratch.create([with(hosted(), json!({ "maxAttempts": 1 }))]);
        let attempt = scratch.claim("r", "a");
        scratch.sh(&format!("{edit}; {FEATURE}"));
        scratch.nexus(&format!("done r a --attempt {attempt}")).exits(code);
        assert_eq!(doubts(&scratch) == ["discards-edits"], code == 2, "{mine}; {edit}");
    }
}
