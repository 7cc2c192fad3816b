//! Large runs: what a commit costs, and what happens when a piece is deleted or damaged.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nexus::internals::ledger::Record;
use nexus::internals::sys::{Disk, RealDisk};

use super::stored::{StoredRun, assert_every_piece_is_in_use, part, piece_files};
use super::{STATE, bulky_task, bulky_work, change, load, many_tasks, quick_store, touch, tree};
use crate::support::Scratch;

#[derive(Default)]
struct CountingDisk {
    bytes: AtomicUsize,
    syncs: AtomicUsize,
}

impl Disk for CountingDisk {
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<File> {
        self.bytes.fetch_add(bytes.len(), Relaxed);
        RealDisk.write(path, bytes)
    }

    fn sync_file(&self, _: &Path, _: &File) -> io::Result<()> {
        self.syncs.fetch_add(1, Relaxed);
        Ok(())
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        self.syncs.fetch_add(1, Relaxed);
        Ok(())
    }
}

/// A run of this many tasks, and the record of its first one, which has really been delivered.
fn run_with_one_delivered(tasks: usize) -> (Scratch, Arc<Record>) {
    let scratch = Scratch::new();
    scratch.create(many_tasks(tasks));
    bulky_work(&scratch, "a", "begun");
    scratch.deliver("a");
    let delivered = load(&scratch.root, "r").tasks[0].clone();
    (scratch, delivered)
}

/// The mean bytes and syncs of a commit, when each task in turn is finished with an input file of its own.
fn cost_of_a_commit(tasks: usize) -> (usize, f64) {
    let (scratch, delivered) = run_with_one_delivered(tasks);
    let disk = Arc::new(CountingDisk::default());
    let store = nexus::internals::state::Store::new(&scratch.root, disk.clone());
    for task in 0..tasks {
        change(&store, "r", |run| {
            run.tasks[task] = Arc::new(Record { id: run.tasks[task].id.clone(), ..Record::clone(&delivered) });
            run.given.insert(format!("inputs/{}.json", uuid::Uuid::new_v4()));
        })
        .unwrap();
    }
    let run = load(&scratch.root, "r");
    assert_eq!((run.accepted_count(), run.given.len()), (tasks, tasks));
    assert_every_piece_is_in_use(&scratch.root, "r");
    (disk.bytes.load(Relaxed) / tasks, disk.syncs.load(Relaxed) as f64 / tasks as f64)
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_commit_writes_as_little_in_a_large_run_as_in_a_small_one() {
    let (small, _) = cost_of_a_commit(100);
    let (large, syncs) = cost_of_a_commit(600);
    println!("{small} bytes a commit with 100 tasks; {large} bytes and {syncs:.2} syncs with 600");
    assert!(large < small * 3 / 2, "{small} bytes grew to {large}");
    assert!(syncs < 2.5, "{syncs} syncs a commit");
}

#[test]
fn a_small_run_is_one_file() {
    let (scratch, _) = run_with_one_delivered(10);
    assert!(!part(&scratch.root, "r", "pieces").exists());
}

#[test]
fn a_process_parses_only_what_another_has_changed() {
    let scratch = Scratch::new();
    scratch.create(many_tasks(70));
    let (follower, id) = (quick_store(&scratch.root), "r".parse().unwrap());
    touch(&quick_store(&scratch.root), "r", 5..6).unwrap();
    let before = follower.load(&id).unwrap();
    touch(&quick_store(&scratch.root), "r", 9..10).unwrap();
    let after = follower.load(&id).unwrap();
    assert!(Arc::ptr_eq(&before.plan, &after.plan));
    let parsed_again = (0..70).filter(|&task| !Arc::ptr_eq(&before.tasks[task], &after.tasks[task]));
    assert_eq!(Vec::from_iter(parsed_again), [9]);
}

#[test]
fn a_reader_survives_the_deletion_of_the_pieces_that_it_is_reading() {
    let scratch = Scratch::new();
    scratch.create(many_tasks(70));
    std::thread::scope(|scope| {
        // Each of these commits is a fold, which deletes the page that a reader needs once it has parsed the plan.
        let writer = scope.spawn(|| {
            let store = quick_store(&scratch.root);
            for _ in 0..150 {
                touch(&store, "r", 0..70).unwrap();
            }
        });
        loop {
            let is_last = writer.is_finished();
            let run = load(&scratch.root, "r");
            assert!(run.tasks.iter().all(|record| record.revision == run.sequence - 1), "two commits are mixed");
            if is_last {
                break assert_eq!(run.sequence, 151);
            }
        }
    });
}

#[test]
fn a_damaged_piece_is_named_and_nothing_counts_or_changes_until_it_is_restored() {
    let (scratch, _) = run_with_one_delivered(70);
    touch(&quick_store(&scratch.root), "r", 1..70).unwrap();
    assert!(StoredRun::read(&scratch.root, "r").recent_records().is_empty(), "the accepted record is in a page");
    let state = || Vec::from_iter(tree(&scratch.path(STATE).join("runs")).iter().map(|file| fs::read(file).ok()));
    let pieces = piece_files(&scratch.root, "r");
    assert_eq!(pieces.len(), 2, "the plan and a page");
    for name in pieces {
        let file = part(&scratch.root, "r", "pieces").join(&name);
        let whole = fs::read_to_string(&file).unwrap();
        for damaged in [Some(whole.replacen("t1", "t2", 1)), Some(String::new()), None] {
            match damaged {
                Some(text) => fs::write(&file, text).unwrap(),
                None => fs::remove_file(&file).unwrap(),
            }
            let before = state();
            scratch.nexus("gate r --recorded").refused(&name);
            assert_eq!(scratch.nexus("reject r a --note no --json").exits(1).json()["code"], "corrupt");
            assert!(before == state());
        }
        fs::write(&file, whole).unwrap();
    }
    assert_eq!(scratch.task("a")["seen"]["evidenceEligible"], true);
}

#[test]
fn a_run_whose_counters_would_overflow_is_corrupt() {
    let scratch = Scratch::new();
    scratch.create([bulky_task("a")]);
    change(&quick_store(&scratch.root), "r", |run| Arc::make_mut(&mut run.tasks[0]).revision = u64::MAX).unwrap();
    scratch.nexus("inspect r").refused("more changes than can have been made");
}
