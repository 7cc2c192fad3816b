//! A closing gate that fails names the task that broke it.

use super::*;
use crate::support::after;

/// Four tasks in a row. The third breaks the first, and mends that if its brief tells of it.
fn broken_by_third(scratch: &Scratch, fields: Value) {
    let breaking = format!(
        r#"if grep -q 'the first line has gone' "$NEXUS_BRIEF"; then {}; else {}; fi"#,
        replace("broken", "first"),
        replace("first", "broken")
    );
    let victim = worker("a", &replace("one", "first"));
    scratch.create([
        checked_by(victim, "grep -q first notes.txt || { echo the first line has gone; exit 1; }"),
        after(worker("b", &replace("two", "2")), &["a"]),
        after(with(worker("c", &breaking), fields), &["b"]),
        after(worker("d", &replace("three", "3")), &["c"]),
    ]);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_culprit_is_sent_back_with_the_failing_output() {
    let scratch = project();
    broken_by_third(&scratch, json!({}));
    scratch.nexus("run r").ok().says("The checks of a first fail with its work, so it is sent back.");
    assert_eq!(scratch.read("notes.txt"), notes_with(&[("one", "first"), ("two", "2"), ("three", "3")]));
    assert_attempts(&scratch, &[("a", 1), ("b", 1), ("c", 2), ("d", 1)]);
}

#[test]
fn one_that_may_not_be_retried_is_named() {
    let scratch = project();
    broken_by_third(&scratch, json!({ "idempotent": false }));
    scratch.nexus("run r").exits(1).says("Task c broke it.");
    scratch.nexus("status r").says("nexus reject r c");
    assert_attempts(&scratch, &[("c", 1)]);
}

#[test]
fn no_task_is_blamed_for_a_persons_edit() {
    let scratch = project();
    scratch.create([
        checked_by(worker("a", ""), "test -e made/a && grep -q one notes.txt"),
        after(worker("b", ""), &["a"]),
    ]);
    scratch.nexus("run r").ok();
    scratch.sh(&replace("one", "mine"));
    let ran = scratch.nexus("run r").exits(1);
    assert!(!ran.stdout.contains("broke"), "{ran:?}");
    assert_attempts(&scratch, &[("a", 1), ("b", 1)]);
}
