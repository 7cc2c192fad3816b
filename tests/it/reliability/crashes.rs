//! Every action, with each of its disk operations failed, killed and cut off in turn.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::{Arc, Mutex};

use nexus::internals::actions::{self, Input, LaunchOptions, PlanSource, Project, RunReader, Setup, VerifyOptions};
use nexus::internals::error::Result;
use nexus::internals::ledger::{Attempt, Outcome, OutcomeReport};
use nexus::internals::plan::{Digest, TaskId};
use nexus::internals::sys::Disk;
use serde_json::{Value, json};

use super::disk::{Books, Fault, Killed, ModelDisk};
use super::power::{Image, image_of, restore};
use super::stored::{StoredRun, assert_every_piece_is_in_use, piece_files};
use super::{STATE, Unsynced, assert_evidence_is_whole, bulky_task, bulky_work, copy_of, many_tasks, touch, tree};
use crate::support::{Scratch, host, nexus_path, plan, with, worker};

type Action<'a> = &'a dyn Fn(&RunReader) -> Result<()>;

/// A project, taken through one action after another.
struct Journey {
    scratch: Scratch,
    run: &'static str,
    books: Books,
    faults: usize,
    outcomes: usize,
}

impl Journey {
    fn of(scratch: Scratch, run: &'static str) -> Self {
        Self { books: Books::new(run, image_of(&scratch.root)), scratch, run, faults: 0, outcomes: 0 }
    }

    /// A new run of these tasks.
    fn begin(tasks: impl IntoIterator<Item = Value>) -> Self {
        let mut journey = Self::of(Scratch::new(), "r");
        journey.take(&create(tasks));
        journey
    }

    fn disk(&self, fault: Option<(usize, Fault)>) -> Arc<ModelDisk> {
        let mut books = self.books.clone();
        books.fault = fault;
        Arc::new(ModelDisk { project: self.scratch.root.clone(), books: Mutex::new(books) })
    }

    /// As a process of its own would. `None` if it was killed.
    fn perform(&self, disk: &Arc<ModelDisk>, action: Action) -> Option<Result<()>> {
        let ended = catch_unwind(AssertUnwindSafe(|| {
            action(&project(&self.scratch.root, disk.clone()).run(self.run.parse().unwrap()))
        }));
        match ended.map_err(|panic| panic.downcast::<Killed>()) {
            Ok(result) => Some(result.inspect(|()| disk.books.lock().unwrap().acknowledge())),
            Err(Err(panic)) => resume_unwind(panic),
            Err(Ok(killed)) => {
                // Unwinding has tidied up what a dead process leaves.
                if killed.held_the_lock {
                    leave_lock(&self.scratch.root);
                }
                None
            }
        }
    }

    /// Takes the action with nothing going wrong, and gives its operations.
    #[track_caller]
    fn take(&mut self, action: Action) -> Vec<String> {
        let disk = self.disk(None);
        self.perform(&disk, action).unwrap().unwrap();
        self.books = disk.books.lock().unwrap().clone();
        assert_eq!(self.books.loss, None);
        self.outcomes += self.books.images.len();
        std::mem::take(&mut self.books.images).iter().for_each(|image| self.reboot_into(image));
        std::mem::take(&mut self.books.operations)
    }

    /// Takes the action, having first tried it with a fault at each operation.
    #[track_caller]
    fn prove(&mut self, action: Action) {
        let before = image_of(&self.scratch.root);
        let operations = self.rehearse(action);
        assert!(!operations.is_empty(), "the action changed nothing");
        for (at, operation) in operations.iter().enumerate() {
            for fault in [Fault::Fail, Fault::Kill] {
                self.recover_from((at, fault), action, &format!("{fault:?} at {at}: {operation}"));
                restore(&self.scratch.root, &before);
            }
        }
        self.take(action);
    }

    #[track_caller]
    fn rehearse(&self, action: Action) -> Vec<String> {
        let (before, disk) = (image_of(&self.scratch.root), self.disk(None));
        self.perform(&disk, action).unwrap().unwrap();
        restore(&self.scratch.root, &before);
        disk.books.lock().unwrap().operations.clone()
    }

    /// The fault, the same command again, and another command. The power may go at any point.
    #[track_caller]
    fn recover_from(&mut self, fault: (usize, Fault), action: Action, case: &str) {
        let disk = self.disk(Some(fault));
        if let Some(Err(error)) = self.perform(&disk, action) {
            assert_eq!(error.code(), "io", "{case}: {error}");
        }
        assert_eq!(disk.books.lock().unwrap().fault, None, "{case} was not reached");
        let unchanged = disk.books.lock().unwrap().run_file() == self.books.run_file();
        if let Err(error) = self.perform(&disk, action).unwrap() {
            let already_done = error.refusal().is_some() || ["run-exists", "not-found"].contains(&error.code());
            assert!(already_done && !unchanged, "{case}, then again: {error}");
        }
        self.perform(&disk, &another_command).unwrap().unwrap_or_else(|error| panic!("{case}, then: {error}"));
        let books = disk.books.lock().unwrap();
        assert_eq!(books.loss, None, "{case}");
        let litter = |path: &&std::path::PathBuf| {
            ["/.incoming", "/writer.lock", ".removed"].iter().any(|end| path.to_string_lossy().ends_with(end))
        };
        let state = tree(&self.scratch.path(STATE));
        // An evidence folder's temporary file waits for the next evidence to take its place.
        let mut left = state.iter().filter(litter).filter(|path| !path.to_string_lossy().contains(".evidence/"));
        assert_eq!(left.next(), None, "{case}");
        assert_every_piece_is_in_use(&self.scratch.root, self.run);
        (self.faults, self.outcomes) = (self.faults + 1, self.outcomes + books.images.len());
    }

    /// Opens what a power cut left, lock and all, and changes it.
    fn reboot_into(&self, image: &Image) {
        let root = self.scratch.outside("rebooted");
        fs::create_dir_all(&root).unwrap();
        restore(&root, image);
        if fs::write(root.join(STATE).join("writer.kernel"), "").is_ok() {
            leave_lock(&root);
        }
        let project = project(&root, Arc::new(Unsynced));
        if project.store.exists(&self.run.parse().unwrap()) {
            touch(&project.store, self.run, 0..0).unwrap();
            assert_evidence_is_whole(&root, self.run);
            assert_every_piece_is_in_use(&root, self.run);
        }
    }

    /// Takes the action, having first left out each of its syncs and seen the model object. Gives their number.
    #[track_caller]
    fn prove_each_sync_is_needed(&mut self, action: Action) -> usize {
        let before = image_of(&self.scratch.root);
        // No promise rests on `.gitignore`, which is written through this name.
        let gitignore = format!("sync {STATE}/.incoming");
        let mut syncs = 0;
        for (at, operation) in self.rehearse(action).into_iter().enumerate() {
            if !operation.starts_with("sync") || operation == gitignore {
                continue;
            }
            let disk = self.disk(Some((at, Fault::Omit)));
            self.perform(&disk, action).unwrap().unwrap();
            assert!(disk.books.lock().unwrap().loss.is_some(), "nothing is lost without {at}: {operation}");
            restore(&self.scratch.root, &before);
            syncs += 1;
        }
        self.take(action);
        syncs
    }

    fn report(&self) {
        println!("{} faults, {} outcomes of a power cut", self.faults, self.outcomes);
    }
}

pub fn project(root: &Path, disk: Arc<dyn Disk>) -> Project {
    let mut project = Project::open(root, Setup { nexus: nexus_path(), disk, ..Setup::new(|_| {}).unwrap() }).unwrap();
    project.workspace = project.workspace.with_trees_in(root.with_file_name("trees"));
    project
}

pub fn leave_lock(project: &Path) {
    let _ = fs::hard_link(project.join(STATE).join("writer.kernel"), project.join(STATE).join("writer.lock"));
}

fn id(task: &str) -> TaskId {
    task.parse().unwrap()
}

fn attempt(open: &RunReader, task: &str) -> Result<Attempt> {
    open.load_task(&id(task)).map(|(run, index)| run.attempt(index).unwrap().clone())
}

fn claim(open: &RunReader, task: &str, outcome: Outcome) -> Result<OutcomeReport> {
    Ok(OutcomeReport { identity: attempt(open, task)?.identity(), outcome, summary: "Seen.".into() })
}

fn create(tasks: impl IntoIterator<Item = Value>) -> impl Fn(&RunReader) -> Result<()> {
    let text = plan(tasks).to_string();
    move |open| open.project.create_or_resume(open.project.pin(PlanSource::Text(&text))?).map(drop)
}

fn another_command(open: &RunReader) -> Result<()> {
    if open.project.store.exists(&open.id) {
        touch(&open.project.store, open.id.as_str(), 0..0)
    } else {
        create([bulky_task("other")])(open)
    }
}

fn start(retry: bool) -> impl Fn(&RunReader) -> Result<()> {
    move |open| actions::start(open, &id("a"), &Input::parse(&host().to_string())?.host()?, retry).map(drop)
}

fn record(open: &RunReader) -> Result<()> {
    actions::record(open, &id("a"), &claim(open, "a", Outcome::Completed)?, None).map(drop)
}

fn verify(task: &str) -> impl Fn(&RunReader) -> Result<()> {
    move |open| actions::verify(open, &id(task), VerifyOptions::default()).map(drop)
}

fn accept(open: &RunReader) -> Result<()> {
    actions::accept(open, &id("a")).map(drop)
}

fn done(open: &RunReader) -> Result<()> {
    actions::done(open, &id("a"), &attempt(open, "a")?.id.to_string(), None, false).map(drop)
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_host_task_survives_from_create_to_remove() {
    let mut journey = Journey::of(Scratch::new(), "r");
    journey.prove(&create([with(bulky_task("a"), json!({ "checkpoint": "review" }))]));
    bulky_work(&journey.scratch, "a", "begun");
    journey.prove(&start(false));
    bulky_work(&journey.scratch, "a", "done");
    journey.prove(&record);
    journey.prove(&verify("a"));
    journey.prove(&|open| actions::approve(open, &id("a"), None).map(drop));
    journey.prove(&accept);
    journey.prove(&|open| actions::reject(open, &id("a"), "Again.").map(drop));
    journey.prove(&|open| actions::remove(open, false));
    journey.prove(&create([bulky_task("b")]));
    journey.report();
}

#[test]
fn cancel_reconcile_retry_amend_and_recover_lock_survive() {
    let mut journey = Journey::begin([bulky_task("a")]);
    journey.take(&start(false));
    journey.prove(&|open| actions::cancel(open, &id("a"), &attempt(open, "a")?.identity(), "Stop.").map(drop));
    journey.prove(&|open| actions::reconcile(open, &id("a"), &claim(open, "a", Outcome::Cancelled)?, true).map(drop));
    bulky_work(&journey.scratch, "a", "begun");
    journey.prove(&start(true));
    let wider = plan([bulky_task("a"), bulky_task("b")]).to_string();
    journey.prove(&|open| actions::amend(open, Some(PlanSource::Text(&wider)), "More.", false).map(drop));
    journey.prove(&|open| {
        fs::write(open.project.store.folder().join("writer.lock"), "foreign").unwrap();
        open.project.store.recover_lock(Digest::of("foreign"), "It has stopped.".into()).map(drop)
    });
    journey.report();
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn launch_and_collect_survive() {
    let script = "for name in a b c result; do echo done >$W/$name.txt; done; printf %0400d $$";
    let mut journey = Journey::begin([worker("a", script)]);
    let root = journey.scratch.root.clone();
    journey.prove(&|open| {
        nexus::internals::sys::remove_tree(&root.join("work")).unwrap();
        actions::launch(open, &id("a"), LaunchOptions::default(), |_| {}).map(drop)
    });
    journey.prove(&|open| actions::collect(open, &id("a"), &attempt(open, "a")?.identity()).map(drop));
    journey.report();
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn claim_release_and_done_survive() {
    let mut journey = Journey::begin([bulky_task("a")]);
    bulky_work(&journey.scratch, "a", "begun");
    journey.prove(&|open| actions::claim(open, None, "first", false).map(drop));
    journey.prove(&|open| {
        actions::release(open, &id("a"), &attempt(open, "a")?.id.to_string(), "No time.", true).map(drop)
    });
    journey.take(&|open| actions::claim(open, None, "second", false).map(drop));
    bulky_work(&journey.scratch, "a", "done");
    journey.prove(&done);
    assert_eq!(journey.scratch.task("a")["integration"], "accepted");
    journey.report();
}

#[test]
fn converting_a_run_of_the_original_survives() {
    let mut journey = Journey::of(copy_of("original-project"), "mixed");
    journey.prove(&|open| {
        actions::record(open, &id("running"), &claim(open, "running", Outcome::Failed)?, None).map(drop)
    });
    assert!(assert_evidence_is_whole(&journey.scratch.root, "mixed") > 0);
    journey.report();
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn converting_a_version_2_run_survives() {
    let mut journey = Journey::of(copy_of("version-2-project"), "mixed");
    journey.prove(&|open| {
        actions::record(open, &id("running"), &claim(open, "running", Outcome::Failed)?, None).map(drop)
    });
    journey.report();
}

/// Changes as many records as the run file holds, so that a change to task `a` will be a fold.
fn fill_the_run_file(open: &RunReader) -> Result<()> {
    touch(&open.project.store, "r", 1..65)
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn folding_records_into_pages_and_deleting_pieces_survive() {
    let mut journey = Journey::of(Scratch::new(), "r");
    let root = journey.scratch.root.clone();
    journey.prove(&create(many_tasks(70)));
    journey.take(&fill_the_run_file);
    bulky_work(&journey.scratch, "a", "begun");

    let before = piece_files(&root, "r");
    journey.prove(&start(false));
    assert_eq!(before.difference(&piece_files(&root, "r")).count(), 1, "the old page is deleted");
    assert!(StoredRun::read(&root, "r").recent_records().is_empty());
    assert!(assert_evidence_is_whole(&root, "r") > 0, "a page names the snapshot");
    journey.take(&|open| actions::record(open, &id("a"), &claim(open, "a", Outcome::Failed)?, None).map(drop));
    journey.prove(&|open| actions::remove(open, false));
    assert_eq!(tree(&root.join(STATE).join("runs")), [] as [&Path; 0]);
    journey.report();
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn replacing_a_plan_that_is_a_piece_survives() {
    let mut journey = Journey::begin(many_tasks(70));
    let before = piece_files(&journey.scratch.root, "r");
    let shorter = plan(many_tasks(69)).to_string();
    journey.prove(&|open| actions::amend(open, Some(PlanSource::Text(&shorter)), "Fewer.", false).map(drop));
    assert!(before.is_disjoint(&piece_files(&journey.scratch.root, "r")));
    journey.report();
}

/// This also shows that none of these syncs could be spared.
#[test]
fn the_model_notices_any_sync_that_is_left_out() {
    let mut journey = Journey::of(Scratch::new(), "r");
    bulky_work(&journey.scratch, "a", "begun");
    let mut noticed = journey.prove_each_sync_is_needed(&create(many_tasks(70)));
    noticed += journey.prove_each_sync_is_needed(&start(false));
    bulky_work(&journey.scratch, "a", "done");
    noticed += journey.prove_each_sync_is_needed(&record);
    noticed += journey.prove_each_sync_is_needed(&fill_the_run_file);
    assert!(noticed >= 22, "only {noticed} syncs");
    println!("{noticed} syncs");
}

fn syncs(operations: Vec<String>) -> usize {
    operations.iter().filter(|operation| operation.starts_with("sync")).count()
}

#[test]
fn evidence_that_only_a_page_names_is_not_synced_again() {
    let mut journey = Journey::begin(many_tasks(70));
    bulky_work(&journey.scratch, "a", "done");
    journey.take(&start(false));
    journey.take(&fill_the_run_file);
    assert!(StoredRun::read(&journey.scratch.root, "r").recent_records().is_empty());
    assert_eq!(syncs(journey.take(&record)), 2);
}

#[test]
fn a_commit_takes_two_syncs_unless_it_brings_new_evidence() {
    let mut journey = Journey::begin([bulky_task("a")]);
    bulky_work(&journey.scratch, "a", "done");
    journey.take(&start(false));
    assert_eq!(syncs(journey.take(&record)), 2, "the snapshot is the one that start stored");
    journey.take(&verify("a"));
    assert_eq!(syncs(journey.take(&accept)), 2);
    assert_eq!(syncs(journey.take(&|open| actions::inspect(open).map(drop))), 0);
}
