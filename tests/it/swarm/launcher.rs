//! `run --via`, with shell scripts for launchers. `.ci/slurm` does the like on a real cluster.

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};

use crate::support::{DONE, Ran, Scratch, check, finished, signal, until, with, worker};

/// Notes its own pid and its guard's, and works until `../finish` exists.
const UNTIL_TOLD: &str = "echo $PPID > ../guard; echo $$ > ../worker; \
                          while [ ! -e ../finish ] && [ -e ../worker ]; do sleep 0.02; done; echo done > $W/result.txt";
/// A queue that lets jobs through once `../go` exists.
const QUEUE: &str =
    "echo $$ > ../launcher; while [ ! -e ../go ] && [ -e ../launcher ]; do sleep 0.02; done; exec \"$@\"";
const VIA: &str = "run r --via 'sh ../launcher.sh'";

fn project(launcher: &str, task: Value) -> Scratch {
    let project = Scratch::new();
    project.write("../launcher.sh", launcher);
    project.create([task]);
    project
}

/// Waits for a process to note its pid.
fn pid(project: &Scratch, name: &str) -> Pid {
    let read = || std::fs::read_to_string(project.outside(name)).ok()?.trim().parse().ok().and_then(Pid::from_raw);
    until(name, || read().is_some());
    read().unwrap()
}

#[test]
fn workers_and_checks_go_through_the_launcher_with_literal_arguments_and_a_scrubbed_environment() {
    let script = "mkdir -p work/a; env > ../env; printf '[%s]' \"$@\" > work/a/args; cat > work/a/input; \
                  echo $DEMO_TOKEN; echo done > work/a/result.txt";
    let execution = json!({
        "adapter": "command",
        "command": "sh",
        "args": ["-c", script, "sh", ":", "a b", "$HOME", "", "'\n*"],
        "input": "checks/done.sh",
        "passEnv": ["DEMO_TOKEN"],
    });
    let launcher = "echo \"$CALLERS $2\" >> ../launches; cat \"$3\" >> ../jobs; cd /; FAR_SIDE=1 exec \"$@\"";
    let project = project(launcher, with(worker("a", ""), json!({ "execution": execution })));
    let ran = project.command(VIA).env("CALLERS", "mine").env("DEMO_TOKEN", "hush-hush-1234").output().unwrap();
    Ran::from(ran).ok().says("they do not apply with --via");

    // The worker, its check, and the check again at the gate.
    assert_eq!(project.read("../launches"), "mine __guard\n".repeat(3));
    assert_eq!(project.read("work/a/args"), "[:][a b][$HOME][]['\n*]");
    assert_eq!(project.read("work/a/input"), project.read("checks/done.sh"));
    let env = project.read("../env");
    assert!(
        env.contains("DEMO_TOKEN=hush-hush-1234") && !env.contains("CALLERS") && !env.contains("FAR_SIDE"),
        "{env}"
    );
    project.sh("! grep -r hush-hush .bmad-plus ../jobs");
    let record = project.attempt("a").to_string();
    assert!(record.matches(r#""launcher":["sh","../launcher.sh"]"#).count() >= 2, "{record}");
}

#[test]
fn a_launcher_that_starts_nothing_is_named_and_costs_no_attempt() {
    let mut task = with(worker("a", DONE), json!({ "maxAttempts": 1 }));
    task["execution"]["passEnv"] = json!(["DEMO_TOKEN"]);
    let project = project("echo \"no such partition, $DEMO_TOKEN\" >&2; exit 3", task);
    let ran = Ran::from(project.command(VIA).env("DEMO_TOKEN", "hush-hush-1234").output().unwrap());
    let ran = ran.says("was not started: ").says("no such partition");
    assert!(ran.code != 0 && !ran.stdout.contains("hush-hush"), "{ran:?}");
    project.sh("! grep -r hush-hush .bmad-plus");
    assert_eq!(project.attempts("a").len(), 1);
    for launcher in ["true", "no-such-launcher"] {
        assert_ne!(project.nexus(&format!("run r --via {launcher}")).says("was not started: ").code, 0);
    }
    assert!(!project.path("work").exists());
    project.nexus("run r --via env").ok();
}

#[test]
fn a_launcher_that_fails_to_start_a_check_does_not_fail_the_work() {
    for launches in [1, 2] {
        let launcher = format!("echo >> ../launches; [ $(wc -l < ../launches) -le {launches} ] && exec \"$@\"");
        let project = project(&launcher, with(worker("a", DONE), json!({ "maxAttempts": 1 })));
        assert_ne!(project.nexus(VIA).says("was not started: ").code, 0);
        project.nexus("run r --via env").ok();
        assert_eq!(project.attempts("a").len(), 1);
    }
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn work_with_no_end_record_is_not_proved_stopped_and_is_never_retried_by_itself() {
    let project = project("\"$@\"", worker("a", UNTIL_TOLD));
    let run = project.spawn(VIA);
    pid(&project, "worker");
    kill_process(pid(&project, "guard"), Signal::KILL).unwrap();
    assert_ne!(finished(run).says("is not proved stopped").code, 0);
    project.write("../finish", "");
    assert_ne!(project.nexus(VIA).says("needs a person").code, 0);
    assert_eq!(project.attempts("a").len(), 1);
    project.act("reconcile", "a", json!({ "outcome": "failed", "summary": "Node lost.", "ownerStopped": true })).ok();
    project.nexus(VIA).ok();
}

#[test]
fn losing_nexus_and_the_far_side_together_is_not_taken_for_a_stop() {
    let project = project("\"$@\"", worker("a", UNTIL_TOLD));
    let run = project.spawn(VIA);
    pid(&project, "worker");
    signal(&run, Signal::STOP);
    kill_process(pid(&project, "guard"), Signal::KILL).unwrap();
    signal(&run, Signal::KILL);
    finished(run);
    project.write("../finish", "");
    for _ in 0..2 {
        assert_ne!(project.nexus(VIA).says("needs a person").code, 0);
    }
    assert_eq!(project.attempts("a").len(), 1);
}

#[test]
fn work_that_outlives_a_killed_launcher_keeps_its_result() {
    let project = project("echo $$ > ../launcher; \"$@\"; exit", worker("a", UNTIL_TOLD));
    let run = project.spawn(VIA);
    pid(&project, "worker");
    let launcher = pid(&project, "launcher");
    kill_process(launcher, Signal::KILL).unwrap();
    until("nexus has seen the launcher end", || test_kill_process(launcher).is_err());
    project.write("../finish", "");
    finished(run).ok();
    assert_eq!(project.attempts("a").len(), 1);
}

#[test]
fn a_job_that_the_far_side_keeps_ending_spends_its_attempts() {
    let worker = worker("a", "kill $PPID; sleep 600");
    let project = project("exec \"$@\"", worker);
    project.nexus(VIA).exits(1).says("was killed by SIGTERM");
    assert_eq!(project.attempts("a").len(), 2);
}

#[test]
#[ignore = "long"]
fn time_in_the_queue_does_not_count_against_a_deadline() {
    let mut task = with(worker("a", DONE), json!({ "deadlineMs": 3000, "maxAttempts": 1, "checks": check("true") }));
    task["checks"][0]["timeoutMs"] = json!(3000);
    let project = project("echo >> ../launches; [ $(wc -l < ../launches) -gt 2 ] || sleep 3.2; exec \"$@\"", task);
    project.nexus(VIA).ok();
}

#[test]
fn cancelling_ends_the_whole_tree_on_the_far_side() {
    let script = format!("sh -c 'echo $$ > ../child; exec sleep 600' & {UNTIL_TOLD}");
    let project = project("\"$@\"; exit", worker("a", &script));
    let run = project.spawn(VIA);
    let pids = [pid(&project, "worker"), pid(&project, "child")];
    project.act("cancel", "a", json!({ "reason": "Not wanted." })).ok();
    assert_ne!(finished(run).says("cancelled").code, 0);
    assert!(pids.into_iter().all(|pid| test_kill_process(pid).is_err()));
    assert_eq!(project.attempts("a").len(), 1);
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_cancelled_job_leaves_the_queue_even_if_its_launcher_will_not() {
    for launcher in [QUEUE.to_owned(), format!("trap '' TERM; {QUEUE}")] {
        let project = project(&launcher, worker("a", DONE));
        let run = project.spawn(VIA);
        let queued = pid(&project, "launcher");
        project.act("cancel", "a", json!({ "reason": "Not wanted." })).ok();
        assert_ne!(finished(run).says("cancelled").code, 0);
        assert!(test_kill_process(queued).is_err() && !project.path("work").exists());
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs proof of a stop")]
fn an_interrupted_run_resumes_whether_its_job_was_queued_or_running() {
    let project = project(QUEUE, with(worker("a", UNTIL_TOLD), json!({ "maxAttempts": 1 })));
    for (waits_in, released_by) in [("launcher", "../go"), ("worker", "../finish")] {
        let run = project.spawn(VIA);
        let waiting = pid(&project, waits_in);
        signal(&run, Signal::TERM);
        finished(run).exits(143);
        assert!(test_kill_process(waiting).is_err());
        project.write(released_by, "");
    }
    project.nexus(VIA).ok();
}

#[test]
fn a_job_left_in_the_queue_by_a_killed_run_starts_nothing() {
    let launcher = QUEUE.replace("exec \"$@\"", "\"$@\"; touch ../left");
    let project = project(&launcher, worker("a", &format!("echo >> ../starts; {DONE}")));
    let run = project.spawn(VIA);
    pid(&project, "launcher");
    signal(&run, Signal::KILL);
    finished(run);
    project.nexus("run r --via env").ok();
    project.write("../go", "");
    until("the old job has run", || project.outside("left").exists());
    assert_eq!(project.read("../starts"), "\n");
}
