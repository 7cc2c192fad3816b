//! What `run`, `logs` and `demo` print.

use std::io::{BufRead, BufReader, Read};

use serde_json::json;

use crate::support::*;

const FAILS_ONCE: &str = "[ $NEXUS_ATTEMPT = 2 ] || { printf '\\033[31mno\\n'; exit 3; }";

#[test]
fn piped_output_is_a_plain_line_for_each_event() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", FAILS_ONCE)]);
    let ran = scratch.nexus("run r --no-isolate --jobs 1").ok();
    let expected = "\
Running r: 1 task, 0 accepted, up to 1 at once.
a: launched, attempt 1
a: worker failed. The worker exited with code 3.
    no
a: launched, attempt 2
a: worker completed
a: verifying
a: checks passed (proved)
a: accepted (1 of 1)
Running the gate.
";
    assert_eq!(ran.stdout.split_once("Gate passed").unwrap().0, expected);
    assert_eq!(ran.stderr, "");
}

#[test]
fn json_output_is_the_same_events_one_to_a_line() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", FAILS_ONCE)]);
    let events = scratch.run_in_place(0);
    let expected = "started, launched a, worker-ended a, launched a, worker-ended a, verifying a, verified a, \
                    accepted a, gate-started, finished";
    assert_eq!(events.names().join(", "), expected);
    assert!(events.0.iter().all(|event| event["schemaVersion"] == 1));
    assert_eq!(events.one("finished")["usage"]["attempts"], 2);
}

#[test]
fn losing_the_reader_does_not_stop_the_work() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", "await go")]);
    let mut run = scratch.spawn("run r");
    drop(run.stdout.take());
    scratch.set_mark("go");
    assert_eq!(finished(run).ok().stderr, "");
}

#[test]
fn follow_waits_for_the_launch_then_shows_worker_and_check_once_each() {
    let scratch = Scratch::new();
    let fields = json!({ "dependsOn": ["first"], "checks": check("test -e work/a/result.txt && echo from the check") });
    let talker = with(scratch.scripted("a", "echo early; await heard; echo late"), fields);
    scratch.create([scratch.scripted("first", "await go"), talker]);
    let mut running = scratch.supervise("");
    running.reaches("launched first");
    let mut follower = scratch.spawn("logs r a --follow");
    scratch.set_mark("go");
    let (mut reader, mut text) = (BufReader::new(follower.stdout.take().unwrap()), String::new());
    reader.read_line(&mut text).unwrap();
    assert_eq!(text, "early\n");
    scratch.set_mark("heard");
    reader.read_to_string(&mut text).unwrap();
    for line in ["early\n", "late\n", "from the check\n"] {
        assert_eq!(text.matches(line).count(), 1, "{text}");
    }
    finished(follower).ok();
    running.exits(0);
}

#[test]
fn logs_name_the_attempts_that_exist() {
    let scratch = Scratch::new();
    scratch.create([worker("a", &format!("echo hello; {DONE}"))]);
    scratch.nexus("logs r a --follow").refused("no attempt yet");
    scratch.run_in_place(0);
    scratch.nexus("logs r a --follow").ok().says("hello");
    scratch.nexus("logs r a --attempt 2").refused("Its attempts are 1 to 1.");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_demo_merges_work_and_catches_a_shortcut_and_its_readme_can_be_followed() {
    let scratch = Scratch::new();
    scratch.nexus("demo sample").ok().says("total: doubted").says("4 of 4").says("  - Add products.\n");
    assert_eq!(scratch.read("sample/tests/test_total.sh"), "expect total 62\n");
    assert_eq!(scratch.read("sample/CHANGELOG.md").matches("\n- ").count(), 4);
    let there = |line: &str| scratch.nexus(&format!("{line} -d sample"));
    there("diff demo total --attempt 1").ok().says("+expect total 42");
    scratch.sh("echo '# Mine.' >> sample/shop.sh");
    there("status").ok().says("stale");
    there("refresh").ok();
}

#[test]
fn the_demo_refuses_a_folder_that_holds_anything() {
    let scratch = Scratch::new();
    scratch.write("sample/README.md", "mine");
    scratch.nexus("demo sample").refused("not empty");
    assert_eq!(scratch.sh("ls -A sample; cat sample/*").stdout, "README.md\nmine");
}
