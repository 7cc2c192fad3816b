//! A private worker's change is stored and published, and the power is cut after every operation.

use std::collections::BTreeSet;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nexus::internals::actions::{self, LaunchOptions, RunReader, VerifyOptions};
use nexus::internals::error::Result;
use nexus::internals::ledger::{Outcome, OutcomeReport};
use nexus::internals::plan::Digest;
use nexus::internals::sys::{Disk, remove_tree};
use serde_json::{Value, json};

use super::crashes::project;
use super::disk::{Books, Fault, Killed, ModelDisk};
use super::power::{Image, Node, image_of_folders, restore_folders};
use super::stored::StoredRun;
use super::{STATE, Unsynced};
use crate::support::{Scratch, with, worker};

const STORE: &str = ".git/nexus";
const FOLDERS: [&str; 3] = [".bmad-plus", STORE, "work"];

const COMMITTED: &str =
    "mkdir -p work/a/old; cd work/a; for file in edited run old/gone; do echo old $file > $file; done";
/// The worker replaces both of these, so that only the store has them afterwards.
const UNCOMMITTED: [(&str, &str); 2] = [("work/a/edited", "the user's edit\n"), ("work/a/draft", "the user's draft\n")];
const WORK: &str = "cd work/a; echo worker > edited; echo done > result.txt; rm -r draft old; chmod 755 run; \
                    mkdir -m 750 new; echo added > new/file; ln -s edited link";

struct Case {
    scratch: Scratch,
    start: Image,
    /// The source that the project must end with.
    published: Image,
    books: Books,
}

impl Case {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.sh(COMMITTED);
        scratch.git_init();
        for (path, text) in UNCOMMITTED {
            scratch.write(path, text);
        }
        scratch.create([with(worker("a", WORK), json!({ "maxAttempts": 1 }))]);
        let start = image_of_folders(&scratch.root, &FOLDERS);
        scratch.sh(WORK);
        let published = image_of_folders(&scratch.root, &["work"]);

        let mut books = Books::new("r", start.clone());
        let promises = Promises { before: source(&start), after: published.clone() };
        books.cuts_only_before_syncs = !is_thorough();
        books.promise = Some(Arc::new(move |image| promises.check(image)));
        Self { scratch, start, published, books }
    }

    /// Goes back to before the worker was launched.
    fn reset(&self, fault: Option<(usize, Fault)>) -> Arc<ModelDisk> {
        restore_folders(&self.scratch.root, &FOLDERS, &self.start);
        remove_tree(&self.scratch.outside("trees")).unwrap();
        let mut books = self.books.clone();
        books.fault = fault;
        Arc::new(ModelDisk { project: self.scratch.root.clone(), books: Mutex::new(books) })
    }

    /// `None` if it was killed. `launched` is called just before the worker starts.
    fn deliver(&self, disk: Arc<dyn Disk>, launched: impl FnOnce()) -> Option<Result<()>> {
        let project = project(&self.scratch.root, disk);
        match catch_unwind(AssertUnwindSafe(|| deliver(&project.run("r".parse().unwrap()), launched))) {
            Ok(result) => Some(result),
            Err(panic) if panic.is::<Killed>() => None,
            Err(panic) => resume_unwind(panic),
        }
    }

    #[track_caller]
    fn finish(&self, disk: Arc<dyn Disk>, case: &str) {
        self.deliver(disk, || {}).unwrap().unwrap_or_else(|error| panic!("{case}: {error}"));
        let image = image_of_folders(&self.scratch.root, &FOLDERS);
        assert_eq!(source(&image), self.published, "{case}");
        assert_eq!(place(&image), "published", "{case}");
        self.books.promise.as_ref().unwrap()(&image).unwrap_or_else(|loss| panic!("{case}: {loss}"));
    }

    /// The books of a delivery in which nothing goes wrong.
    fn rehearse(&self, launched: impl FnOnce()) -> Books {
        let disk = self.reset(None);
        self.deliver(disk.clone(), launched).unwrap().unwrap();
        let mut books = disk.books.lock().unwrap().clone();
        books.acknowledge();
        assert_eq!(books.loss, None);
        books
    }

    /// The file that reserves the worker's tree until its change is stored.
    fn tree_marker(&self) -> PathBuf {
        let pool = fs::read_dir(self.scratch.outside("trees")).unwrap().next().unwrap().unwrap();
        pool.path().join("slots/worker-0/.nexus-tree")
    }
}

/// Takes the task to its acceptance from wherever it is. No worker runs twice, so lost work cannot be made up for.
fn deliver(reader: &RunReader, launched: impl FnOnce()) -> Result<()> {
    let task = "a".parse().unwrap();
    let (run, index) = reader.load_task(&task)?;
    if run.is_accepted(index) {
        return Ok(());
    }
    match run.attempt(index) {
        None => {
            let options = LaunchOptions { isolate: true, collect: true, retry: false, worker: None };
            actions::launch(reader, &task, options, |_| launched())?;
        }
        Some(attempt) if attempt.unfinished().is_some() => {
            let report =
                OutcomeReport { identity: attempt.identity(), outcome: Outcome::Completed, summary: "Seen.".into() };
            actions::reconcile(reader, &task, &report, true)?;
        }
        Some(_) => {}
    }
    if run.attempt(index).is_none_or(|attempt| !attempt.place.in_project()) {
        actions::verify(reader, &task, VerifyOptions::default())?;
    }
    actions::accept(reader, &task).map(drop)
}

fn source(image: &Image) -> Image {
    let source = image.iter().filter(|(path, _)| path.starts_with("work"));
    source.map(|(path, node)| (path.clone(), node.clone())).collect()
}

/// The ledger's record of the attempt, or null.
fn attempt(image: &Image) -> Value {
    let runs = Path::new(STATE).join("runs");
    let read = |path: PathBuf| image[&path].bytes().unwrap().to_vec();
    let stored = StoredRun::parse(&read(runs.join("r.json")), |piece| read(runs.join("r.pieces").join(piece)));
    let mut records = stored.paged_records();
    records.extend(stored.recent_records());
    records.get(&0).map_or(Value::Null, |record| record["attempts"][0].clone())
}

fn place(image: &Image) -> Value {
    attempt(image)["place"].take()
}

/// What must hold of the disk at every moment, given the source before the change and after it.
struct Promises {
    before: Image,
    after: Image,
}

impl Promises {
    fn check(&self, image: &Image) -> Result<(), String> {
        for path in self.before.keys().chain(self.after.keys()) {
            let found = image.get(path);
            let is_folder = matches!(found, Some(Node::Folder { .. }));
            if !is_folder && found != self.before.get(path) && found != self.after.get(path) {
                return Err(format!("{} is neither the user's nor the worker's: {found:?}", path.display()));
            }
        }
        let attempt = attempt(image);
        if attempt["place"] == "published" && source(image) != self.after {
            return Err(format!("the ledger says published, but the project has {:?}", source(image)));
        }
        let Some(id) = attempt["id"].as_str() else { return Ok(()) };
        let record = |name: &str| -> Result<Value, String> {
            let file = image.get(&Path::new(STORE).join("attempts").join(id).join(name));
            let bytes = file.and_then(Node::bytes).ok_or(format!("{name} is missing"))?;
            serde_json::from_slice(&bytes).map_err(|_| format!("{name} is torn"))
        };

        record("attempt.json")?;
        // Once the base is cleared, the worker's tree may be used for other work.
        let base = record("base.json")?;
        let work = if base.is_null() { record("change.json")? } else { base };
        if attempt["place"] != "private" {
            record("change.json")?;
        }
        require_contents(image, &work)?;
        for (path, text) in UNCOMMITTED {
            if image.get(Path::new(path)) != self.before.get(Path::new(path)) {
                // This list is what keeps `remove` from deleting the only copy.
                let replaced = record("replaced.json")?;
                if !replaced.to_string().contains(&Digest::of(text).to_string()) {
                    return Err(format!("the user's {path} is gone, and is not listed as replaced"));
                }
                require_contents(image, &replaced)?;
            }
        }
        Ok(())
    }
}

/// Every digest in a record must name an intact content in the store.
fn require_contents(image: &Image, record: &Value) -> Result<(), String> {
    if let Some(digest) = record["digest"].as_str() {
        let object = image.get(&Path::new(STORE).join("objects").join(digest)).and_then(Node::bytes);
        if object.is_none_or(|bytes| Digest::of(bytes).to_string() != digest) {
            return Err(format!("the content {digest} is missing or torn"));
        }
    }
    let fields = record.as_object().into_iter().flat_map(|object| object.values());
    fields.chain(record.as_array().into_iter().flatten()).try_for_each(|inner| require_contents(image, inner))
}

/// Whether to try every case, and not only as many as keep `cargo test` quick.
fn is_thorough() -> bool {
    std::env::var_os("NEXUS_EVERY_CUT").is_some()
}

/// The ledger's own operations are the subject of `crashes`.
fn outside_the_ledger(books: &Books) -> impl Iterator<Item = (usize, &String)> {
    books.operations.iter().enumerate().filter(|(_, operation)| !operation.contains(STATE))
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn whatever_a_power_cut_leaves_can_be_finished() {
    let case = Case::new();
    let mut marker = Vec::new();
    let books = case.rehearse(|| marker = fs::read(case.tree_marker()).unwrap());
    // An outcome without an attempt runs the worker again, so those come last, when its tree is no longer needed.
    let mut images = Vec::from_iter(&books.images);
    images.sort_by_key(|image| attempt(image).is_null());
    let mut places = BTreeSet::new();
    let mut finished = 0;
    for image in images.into_iter().step_by(if is_thorough() { 1 } else { 6 }) {
        restore_folders(&case.scratch.root, &FOLDERS, image);
        fs::write(case.tree_marker(), &marker).unwrap();
        case.finish(Arc::new(Unsynced), &format!("after a cut that left {:#?}", image.keys()));
        places.insert(place(image).to_string());
        finished += 1;
    }
    assert!(places.contains("\"private\"") && places.contains("\"publishing\""), "only {places:?}");
    println!(
        "{} operations, {} outcomes of a power cut, {finished} finished",
        books.operations.len(),
        books.images.len()
    );
}

/// What a killed command has written but not synced looks durable to the next one.
#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn a_power_cut_may_follow_an_error_or_a_kill() {
    let case = Case::new();
    let mut faults = 0;
    let mut outcomes = 0;
    for (at, operation) in outside_the_ledger(&case.rehearse(|| {})) {
        for fault in [Fault::Kill, Fault::Fail] {
            let is_most_telling =
                fault == Fault::Kill && operation.starts_with("sync") && !operation.contains(".incoming");
            if !is_most_telling && !is_thorough() {
                continue;
            }
            let name = format!("{fault:?} at {at}: {operation}");
            let disk = case.reset(Some((at, fault)));
            case.deliver(disk.clone(), || {});
            case.finish(disk.clone(), &name);
            let mut books = disk.books.lock().unwrap();
            books.acknowledge();
            assert_eq!(books.fault, None, "{name} was not reached");
            assert_eq!(books.loss, None, "{name}");
            faults += 1;
            outcomes += books.images.len();
        }
    }
    assert!(faults >= 10);
    println!("{faults} faults, {outcomes} outcomes of a power cut");
}

#[test]
#[ignore = "It is long, so .ci/run runs it apart."]
fn the_model_notices_when_contents_or_the_project_are_not_synced() {
    let case = Case::new();
    let mut noticed = BTreeSet::new();
    for (at, operation) in outside_the_ledger(&case.rehearse(|| {})) {
        if operation.starts_with("sync files") {
            let disk = case.reset(Some((at, Fault::Omit)));
            case.deliver(disk.clone(), || {}).unwrap().unwrap();
            assert!(disk.books.lock().unwrap().loss.is_some(), "nothing is lost without {at}: {operation}");
            noticed.insert(at);
        }
    }
    assert!(noticed.len() >= 4, "only {noticed:?}");
    println!("{} syncs", noticed.len());
}
