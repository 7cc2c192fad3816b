//! Kills, Ctrl-C and `cancel`, at each stage of the queue.

use rustix::process::Signal;

use super::queue::Paused;
use super::*;
use crate::support::signal;

/// Kills the command that is at work on the task, and waits until its programs have gone too.
pub(super) fn kill(scratch: &Scratch, id: &str, nexus: Child) {
    signal(&nexus, Signal::KILL);
    finished(nexus);
    until("its programs are proved stopped", || !scratch.nexus(&format!("status r {id}")).stdout.contains("--follow"));
}

fn behind<'a>(scratch: &'a Scratch) -> (Host<'a>, Child) {
    let host = Host::begin(scratch, "b", "echo '- b' >> log.md");
    let done = scratch.wait_for("saw-ab", host.spawn_done());
    (host, done)
}

#[test]
fn a_kill_while_waiting_is_resumed() {
    let scratch = project();
    let paused = Paused::begin(&scratch, "true");
    let (second, done) = behind(&scratch);
    kill(&scratch, "b", done);
    paused.resume().ok();
    second.done().ok();
    assert_eq!(scratch.read("log.md"), "# Changes\n- a\n- b\n");
    assert_attempts(&scratch, &[("b", 1)]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn a_kill_while_checking_lets_those_behind_go_on() {
    let scratch = project();
    let Paused { first, first_done } = Paused::begin(&scratch, "true");
    let (_, done) = behind(&scratch);
    kill(&scratch, "a", first_done);
    finished(done).ok();
    assert_eq!(scratch.read("log.md"), "# Changes\n- b\n");
    first.done().ok();
    assert_eq!(scratch.read("log.md"), "# Changes\n- b\n- a\n");
    assert_attempts(&scratch, &[("a", 1), ("b", 1)]);
}

#[test]
fn a_kill_while_publishing_adds_no_line_twice() {
    let scratch = project_with("mkdir many; for n in $(seq 40); do echo base > many/$n; done");
    scratch.create([job("a")]);
    let host = Host::begin(&scratch, "a", "for file in many/*; do echo theirs >> $file; done");
    scratch.sh("for file in many/*; do echo mine >> $file; done");
    let mut done = host.spawn_done();
    // It never sleeps, because publishing takes only a few milliseconds.
    while !scratch.path("made/a").exists() && done.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    done.kill().unwrap();
    finished(done);
    // An edit now makes the rest of the publishing impossible, so the work is merged again.
    scratch.sh("echo top | cat - many/9 > new; mv new many/9");
    host.done().ok();
    for number in 1..=40 {
        let top = if number == 9 { "top\n" } else { "" };
        assert_eq!(scratch.read(&format!("many/{number}")), format!("{top}base\nmine\ntheirs\n"));
    }
}

#[test]
fn ctrl_c_ends_the_wait_and_costs_nothing() {
    let scratch = project();
    let paused = Paused::begin(&scratch, "true");
    let (second, done) = behind(&scratch);
    signal(&done, Signal::INT);
    finished(done).says("The work is kept, and no attempt was spent.");
    paused.resume().ok();
    second.done().ok();
    assert_attempts(&scratch, &[("b", 1)]);
}

#[test]
fn cancel_ends_the_wait_and_nothing_of_the_work_arrives() {
    let scratch = project();
    let paused = Paused::begin(&scratch, "true");
    let (_, mut done) = behind(&scratch);
    let third = scratch.wait_for("saw-abc", Host::begin(&scratch, "c", "echo '- c' >> log.md").spawn_done());
    scratch.act("cancel", "b", json!({ "reason": "Enough." })).ok();
    until("the cancelled call ends", || done.try_wait().unwrap().is_some());
    finished(done).exits(1);
    paused.resume().ok();
    finished(third).ok();
    assert_eq!(scratch.read("log.md"), "# Changes\n- a\n- c\n");
}
