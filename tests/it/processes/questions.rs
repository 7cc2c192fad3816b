//! A worker's question, `tell`, `retry` and `--notify`.

use serde_json::{Value, json};

use super::agents::agent;
use crate::support::*;

/// It asks until its brief has the answer, and then needs the notes that it made before it asked.
const ASKS: &str = "if grep -q 'Which port?\": 8080' $NEXUS_BRIEF; then mv $W/notes $W/result.txt; \
    else echo done >$W/notes; echo 'BLOCKED: Which port?'; fi";

#[test]
fn a_question_costs_nothing_keeps_the_work_and_is_answered_during_the_run() {
    let scratch = Scratch::new();
    let asking = with(worker("a", ASKS), json!({ "maxAttempts": 1, "idempotent": false }));
    scratch.create([asking, worker("b", &scratch.script(&format!("await go; {DONE}")))]);
    let run = scratch.spawn(&format!("run r --notify 'tee -a {}'", scratch.outside("marks/told").display()));
    until("the user is told", || {
        std::fs::read_to_string(scratch.outside("marks/told")).is_ok_and(|it| it.ends_with('\n'))
    });
    scratch.nexus("status").says("It asks: Which port?").says("Next, for a person: nexus tell r a ANSWER");
    Ran::from(scratch.command("tell a 80").env("NEXUS_ATTEMPT", "1").output().unwrap()).refused("for people");
    scratch.nexus("tell a 8080").ok();
    until("the answer is acted on", || scratch.task("a")["integration"] == "accepted");
    scratch.set_mark("go");
    finished(run).ok();
    scratch.nexus("tell r a More").refused("nexus reject r a");

    let told = Vec::from_iter(scratch.marked("told").lines().map(|line| line.parse::<Value>().unwrap()));
    assert_eq!(Vec::from_iter(told.iter().map(|event| &event["event"])), ["escalated", "finished"]);
    assert_eq!((&told[0]["runId"], &told[0]["next"]), (&json!("r"), &json!("nexus tell r a ANSWER")));
    scratch.nexus("run r --notify no-such-program").refused("no-such-program was not found");
}

#[test]
fn an_agents_question_is_heard_at_the_end_of_a_long_message() {
    let scratch = Scratch::new();
    let message = format!("{}\nBLOCKED: Which port?", "Thinking. ".repeat(1000));
    let result = json!({ "type": "result", "subtype": "success", "is_error": false, "result": message });
    scratch.write("../marks/result", result.to_string());
    scratch.create([agent(&scratch, "a", "claude-code", "cat $O/result")]);
    scratch.nexus("run r").exits(2).says("It asks: Which port?");
    assert!(scratch.marked("prompt").contains("End your last message with a line \"BLOCKED: why\""));
    assert_eq!(scratch.attempt("a")["counted"], false);
}

#[test]
fn a_host_asks_through_done_and_gets_its_work_back() {
    let scratch = Scratch::new();
    scratch.create([with(task("a"), json!({ "maxAttempts": 1 }))]);
    let claim = || scratch.nexus("claim --as me --private --json").ok().json();
    let result = |claimed: &Value| format!("{}/work/a/result.txt", claimed["directory"].as_str().unwrap());
    let done = |claimed: &Value| format!("done a --attempt {}", claimed["attemptId"].as_str().unwrap());
    let first = claim();
    scratch.write(&result(&first), "done\n");
    for _ in 0..2 {
        scratch.nexus(&format!("{} --summary 'BLOCKED: Which port?'", done(&first))).exits(2).says("nexus tell r a");
    }
    scratch.nexus("claim --as me").exits(2);
    scratch.nexus("tell a 8080").ok().says("nexus claim r a");
    let second = claim();
    assert!(second["brief"].as_str().unwrap().contains("To the question \"Which port?\": 8080"));
    assert_eq!(scratch.read(&result(&second)), "done\n");
    scratch.nexus(&done(&second)).ok();
}

#[test]
fn retry_gives_failed_tasks_another_attempt_with_what_they_were_told() {
    let scratch = Scratch::new();
    let needs_hint = |id| worker(id, &format!("grep -q 'the hint' $NEXUS_BRIEF && {DONE}"));
    let fields = json!({ "maxAttempts": 1, "idempotent": false });
    scratch.create([with(needs_hint("a"), fields.clone()), with(needs_hint("b"), fields), worker("c", DONE)]);
    scratch.nexus("retry r a").refused("no attempt yet");
    scratch.nexus("run r").exits(1).says("Next, for a person: nexus retry r a");
    scratch.nexus("retry r c").refused("already accepted");
    scratch.nexus("tell a 'the hint'").ok();
    scratch.nexus("retry r").ok().says("May be tried again: a, b\nNext: nexus run r");
    scratch.nexus("retry r a").ok();
    scratch.nexus("run r").exits(1).says("a: accepted");
    assert_eq!([scratch.attempts("a").len(), scratch.attempts("b").len()], [2, 2]);
}
