//! Many commands on one run at the same moment.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

fn ids() -> Vec<String> {
    (0..32).map(|n| format!("t{n}")).collect()
}

fn at_once(scratch: &Scratch, lines: impl IntoIterator<Item = String>) -> Vec<Ran> {
    let children: Vec<_> = lines.into_iter().map(|line| scratch.spawn(&line)).collect();
    children.into_iter().map(finished).collect()
}

fn only_attempts(scratch: &Scratch) -> Vec<Value> {
    let run = scratch.inspect();
    let attempts = run["tasks"].as_array().unwrap().iter().map(|task| task["attempts"].as_array().unwrap());
    attempts.inspect(|attempts| assert_eq!(attempts.len(), 1)).map(|attempts| attempts[0].clone()).collect()
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn simultaneous_starts_records_and_verifies_of_different_tasks_all_succeed() {
    let scratch = Scratch::new();
    scratch.write("host.json", host().to_string());
    scratch.create(ids().iter().map(|id| task(id)));
    let all_succeed = |line: &str| {
        at_once(&scratch, ids().iter().map(|id| line.replace("ID", id))).into_iter().for_each(|ran| drop(ran.ok()));
    };
    all_succeed("start r ID --input host.json");
    for (id, attempt) in ids().iter().zip(only_attempts(&scratch)) {
        let report = json!({ "attemptId": attempt["id"], "outcome": "completed", "summary": "Written." });
        scratch.write(&format!("{id}.json"), with(host(), report).to_string());
        scratch.write(&format!("work/{id}/result.txt"), "done");
    }
    all_succeed("record r ID --input ID.json");
    all_succeed("verify r ID");
    assert!(only_attempts(&scratch).iter().all(|attempt| attempt["verification"]["status"] == "passed"));
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn simultaneous_launches_all_run_together_and_file_their_receipts() {
    let scratch = Scratch::new();
    scratch.create(ids().iter().map(|id| scratch.scripted(id, "mark $NEXUS_TASK; await go")));
    let launches: Vec<_> = ids().iter().map(|id| scratch.spawn(&format!("launch r {id}"))).collect();
    ids().iter().for_each(|id| drop(scratch.marked(id)));
    scratch.set_mark("go");
    launches.into_iter().for_each(|launch| drop(finished(launch).ok()));
    assert!(only_attempts(&scratch).iter().all(|attempt| attempt["process"]["receipt"]["outcome"] == "completed"));
}

#[test]
fn of_sixteen_racing_starts_exactly_one_wins() {
    let scratch = Scratch::new();
    scratch.write("host.json", host().to_string());
    scratch.create([task("a")]);
    let raced = at_once(&scratch, vec!["start r a --input host.json".to_owned(); 16]);
    let losers = raced.into_iter().filter(|ran| ran.code != 0).map(|ran| ran.refused("already has an attempt"));
    assert_eq!(losers.count(), 15);
    assert_eq!(scratch.attempts("a").len(), 1);
}

#[test]
fn of_racing_launches_only_one_runs_a_worker() {
    let scratch = Scratch::new();
    scratch.create([scratch.scripted("a", "echo ran >>$O/runs")]);
    let raced = at_once(&scratch, vec!["launch r a".to_owned(); 8]);
    assert_eq!(raced.iter().filter(|ran| ran.code == 0).count(), 1);
    assert_eq!(scratch.marked("runs"), "ran\n");
}

#[test]
fn a_writer_killed_with_the_lock_in_hand_does_not_block_the_next() {
    let scratch = Scratch::new();
    scratch.write("host.json", host().to_string());
    scratch.create(ids().iter().map(|id| task(id)));
    let lock = scratch.path(".bmad-plus/nexus/writer.lock");
    let caught = ids()[1..].iter().any(|id| {
        let mut writer = scratch.spawn(&format!("start r {id} --input host.json"));
        while writer.try_wait().unwrap().is_none() {
            if fs::exists(&lock).unwrap() {
                signal(&writer, Signal::KILL);
            }
        }
        lock.exists()
    });
    assert!(caught, "no writer was caught with the lock");
    scratch.start("t0").ok();
    assert!(!lock.exists());
}
