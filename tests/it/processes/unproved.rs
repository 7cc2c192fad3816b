//! A system on which no stop can be proved, as on macOS. On Linux a variable makes nexus do without its subreaper.

use serde_json::json;

use crate::support::*;

fn scratch() -> Scratch {
    let mut scratch = Scratch::new();
    scratch.variables.extend([("NEXUS_TEST_NO_SUBREAPER", "1"), ("NEXUS_CONFINEMENT", "none")]);
    scratch
}

#[test]
fn private_work_is_published_and_what_was_left_out_is_named() {
    let scratch = scratch();
    scratch.create([scratch.scripted("a", "sleep 600 & mark child $!; echo x > stray.txt")]);
    scratch.nexus("run r --isolate").ok().says("stray.txt");
    assert_eq!(scratch.read("work/a/result.txt"), "done\n");
    assert_eq!(scratch.attempt("a")["process"]["receipt"]["provedStopped"], false);
    assert!(rustix::process::test_kill_process(scratch.marked_pid("child")).is_err());
}

#[test]
fn a_question_is_answered_without_a_release() {
    let scratch = scratch();
    let asks = "grep -q 8080 $NEXUS_BRIEF || { echo 'BLOCKED: Which port?'; exit; }";
    scratch.create([with(scratch.scripted("a", asks), json!({ "maxAttempts": 1 }))]);
    scratch.nexus("run r --isolate").exits(2).says("nexus tell r a");
    scratch.nexus("tell a 8080").ok();
    scratch.nexus("run r --isolate").ok();
}

#[test]
fn work_is_checked_again_when_the_work_ahead_of_it_fails() {
    let scratch = scratch();
    let checked = |id: &str, work: &str, script: &str| {
        let script = scratch.script(&format!("if [ -e work/{id}/result.txt ]; then {script}; else exit 1; fi"));
        let task = scratch.scripted(id, &format!("{work}; echo {id} >> log.md"));
        with(task, json!({ "checks": check(&script), "shared": ["log.md"], "maxAttempts": 1 }))
    };
    scratch.write("log.md", "start\n");
    scratch.create([
        checked("a", "true", "mark checking; await behind; exit 1"),
        checked("b", "await checking", "mark behind"),
    ]);
    scratch.nexus("run r --isolate").exits(1);
    assert_eq!(scratch.read("log.md"), "start\nb\n");
}

#[test]
fn a_worker_that_was_cut_short_waits_for_a_person() {
    let scratch = scratch();
    let hangs_once = scratch.scripted("a", "[ -e $O/began ] || { mark began $$; exec sleep 600; }");
    scratch.create([hangs_once]);
    let run = scratch.spawn("run r --isolate");
    let worker = scratch.marked_pid("began");
    signal(&run, rustix::process::Signal::TERM);
    finished(run).exits(143);
    assert!(rustix::process::test_kill_process(worker).is_err());
    scratch.nexus("run r --isolate").exits(2).says("nexus release r a");

    let attempt = scratch.attempt("a")["id"].as_str().unwrap().to_owned();
    scratch.nexus(&format!("release r a --attempt {attempt} --reason checked")).ok();
    scratch.nexus("run r --isolate").ok();
}
