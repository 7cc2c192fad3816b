//! Real commands, killed at random moments while others are at work on the same run.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::stored::{assert_every_piece_is_in_use, piece_files};
use super::{STATE, assert_evidence_is_whole, bulky_task, bulky_work, load, quick_store, touch, tree};
use crate::support::{Ran, Scratch, until};

const WRITERS: usize = 8;
/// Long reports soon fill the run file, so that many commits are folds.
const REPORT_BYTES: usize = 3900;

#[derive(Default)]
struct Tally {
    kills: AtomicUsize,
    /// Kills whose victim held the writer lock.
    in_a_commit: AtomicUsize,
    acknowledged: AtomicUsize,
    /// Every file that has been seen in a folder of pieces.
    pieces: Mutex<BTreeSet<String>>,
    deleted_pieces: AtomicUsize,
}

/// One of the writers. It has a task of its own, and knows only what commands have told it.
struct Writer<'a> {
    scratch: &'a Scratch,
    tally: &'a Tally,
    task: String,
    /// How long a command takes that is left alone.
    usual: Duration,
}

impl Writer<'_> {
    /// `None` if it was killed.
    fn try_once(&mut self, line: &str) -> Option<Ran> {
        let chance = f64::from(uuid::Uuid::new_v4().as_fields().0) / f64::from(u32::MAX);
        let (mut child, began) = (self.scratch.spawn(line), Instant::now());
        while child.try_wait().unwrap().is_none() && began.elapsed() < self.usual.mul_f64(chance * 2.0) {
            std::thread::sleep(Duration::from_micros(300));
        }
        child.kill().unwrap();
        let pid = child.id();
        let output = child.wait_with_output().unwrap();
        if output.status.signal() != Some(9) {
            self.usual = (self.usual * 3 + began.elapsed()) / 4;
            return Some(output.into());
        }
        // On a machine that has got slower, commands must still get through.
        self.usual = self.usual.mul_f64(1.2);
        let lock = std::fs::read_to_string(self.scratch.path(STATE).join("writer.lock")).unwrap_or_default();
        self.tally.in_a_commit.fetch_add(usize::from(lock.contains(&format!("\"pid\":{pid},"))), Relaxed);
        self.tally.kills.fetch_add(1, Relaxed);
        None
    }

    /// Repeats the command until `outcome` finds its effect. The only remedy for a kill is to try again.
    fn insist<T>(&mut self, line: &str, outcome: impl Fn(&Value) -> Option<T>) -> T {
        let (mut found, mut killed) = (None, false);
        until(line, || {
            let ran = self.try_once(&format!("{line} --json"));
            killed |= ran.is_none();
            let acknowledged = ran.as_ref().is_some_and(|ran| ran.code == 0);
            if let Some(ran) = ran.filter(|ran| ran.code != 0) {
                // A repeat may find the change made, or the killed command's check still ending.
                let code = ran.json()["code"].clone();
                let broken = ["locked", "corrupt", "damaged-evidence", "io"].iter().any(|broken| code == *broken);
                assert!(killed && !broken, "{line}: {ran:?}");
            }
            found = outcome(&self.record());
            assert!(found.is_some() || !acknowledged, "{line} was acknowledged and lost");
            self.tally.acknowledged.fetch_add(usize::from(acknowledged), Relaxed);
            found.is_some()
        });
        found.unwrap()
    }

    /// The task as it is stored, from a run file that must be sound at every moment.
    fn record(&self) -> Value {
        self.tally.pieces.lock().unwrap().extend(piece_files(&self.scratch.root, "r"));
        let run = load(&self.scratch.root, "r");
        json!(run.tasks.iter().find(|record| record.id.as_str() == self.task))
    }

    /// One more attempt, taken to acceptance. Gives its id.
    fn deliver(&mut self, round: usize) -> String {
        let task = self.task.clone();
        let report = "x".repeat(REPORT_BYTES);
        if round > 0 {
            self.insist(&format!("reject r {task} --note {report}"), |it| {
                (it["acceptance"] == "rejected").then_some(())
            });
        }
        let attempt = self.insist(&format!("claim r {task} --as {task}"), |it| {
            it["attempts"][round]["id"].as_str().map(str::to_owned)
        });
        bulky_work(self.scratch, &task, &format!("done by {attempt}"));
        self.insist(&format!("done r {task} --attempt {attempt} --summary {report}"), |it| {
            (it["acceptance"] == "accepted").then_some(())
        });
        attempt
    }
}

/// Works on a new project until the tally has reached `kills`.
fn work_under_fire(tally: &Tally, kills: usize) {
    let (scratch, tasks) = (Scratch::new(), (0..WRITERS).map(|writer| format!("t{writer}")));
    scratch.create(tasks.clone().map(|task| bulky_task(&task)));
    let delivered: Vec<Vec<String>> = std::thread::scope(|scope| {
        let writers = tasks.clone().map(|task| {
            let mut writer = Writer { scratch: &scratch, tally, task, usual: Duration::from_millis(50) };
            let rounds = (0..).take_while(move |&round| round < 2 || tally.kills.load(Relaxed) < kills);
            scope.spawn(move || rounds.map(|round| writer.deliver(round)).collect())
        });
        writers.collect::<Vec<_>>().into_iter().map(|writer| writer.join().unwrap()).collect()
    });

    for (task, delivered) in tasks.zip(delivered) {
        let attempts = scratch.task(&task)["attempts"].clone();
        assert_eq!(Vec::from_iter(attempts.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap())), delivered);
    }
    scratch.nexus("gate r").ok();
    assert!(assert_evidence_is_whole(&scratch.root, "r") > WRITERS);
    // The last writer may have been killed before it could tidy up.
    touch(&quick_store(&scratch.root), "r", 0..0).unwrap();
    assert_every_piece_is_in_use(&scratch.root, "r");
    let seen = std::mem::take(&mut *tally.pieces.lock().unwrap());
    let kept = piece_files(&scratch.root, "r");
    let deleted = seen.difference(&kept).filter(|name| name.len() == 64).count();
    assert!(deleted > 0, "no fold has replaced a page");
    tally.deleted_pieces.fetch_add(deleted, Relaxed);

    let runs = tree(&scratch.path(STATE).join("runs"));
    let others = runs.iter().map(|path| path.file_name().unwrap().to_str().unwrap()).filter(|name| name.len() != 64);
    let others: Vec<_> = others.filter(|name| !["r.json", "r.evidence", "r.pieces"].contains(name)).collect();
    assert!(others.len() <= 2 && others.iter().all(|name| *name == ".incoming"), "left over: {others:?}");
    let live = tree(&scratch.path(STATE).join("live"));
    assert!(live.len() <= 1 + 5 * WRITERS, "left over: {live:?}");
}

/// `NEXUS_KILLS=1000` gives the full count.
#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn killed_commands_lose_nothing_and_block_nobody() {
    let (tally, kills) = (Tally::default(), std::env::var("NEXUS_KILLS").map_or(40, |count| count.parse().unwrap()));
    while tally.kills.load(Relaxed) < kills {
        work_under_fire(&tally, kills.min(tally.kills.load(Relaxed) + 200));
    }
    let Tally { kills, in_a_commit, acknowledged, deleted_pieces, .. } = tally;
    println!("{kills:?} kills, {in_a_commit:?} of them holding the lock; {acknowledged:?} acknowledged changes");
    println!("{deleted_pieces:?} pieces were written and deleted again");
}
