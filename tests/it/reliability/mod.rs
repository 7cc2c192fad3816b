//! What the ledger survives: power cuts, kills, a full disk and bad input. `docs/reliability.md` has the results.

mod crashes;
mod disk;
mod fixture;
mod full_disk;
mod kills;
mod limits;
mod links;
mod pieces;
mod power;
mod publishing;
mod secrets;
mod stored;
mod test_counts;
mod text;
mod upgrade;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use nexus::internals::error::Result;
use nexus::internals::ledger::Run;
use nexus::internals::state::{NewBlobs, Patience, Store};
use nexus::internals::sys::Disk;
use serde_json::{Value, json};

use self::stored::assert_evidence_is_whole;
use crate::support::{Scratch, check, task, with};

const STATE: &str = ".bmad-plus/nexus";

/// Everything below `folder`, each folder before what it holds.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| [vec![path.clone()], if path.is_symlink() { vec![] } else { tree(&path) }].concat()).collect()
}

fn copy_of(fixture: &str) -> Scratch {
    let scratch = Scratch::new();
    copy_into(&scratch, fixture);
    scratch
}

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

fn copy_into(scratch: &Scratch, fixture: &str) {
    let from = fixture_path(fixture);
    for path in tree(&from).iter().filter(|path| path.is_file()) {
        let to = scratch.root.join(path.strip_prefix(&from).unwrap());
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(path, to).unwrap();
    }
}

/// A task whose check prints too much to be kept inside the run file.
fn bulky_task(id: &str) -> Value {
    with(task(id), json!({ "checks": check(&format!("printf '{id} %0400d' $$; grep -q done work/{id}/result.txt")) }))
}

/// Fills the task's scope with too many files to be listed inside the run file.
fn bulky_work(scratch: &Scratch, id: &str, result: &str) {
    for name in ["a", "b", "c", "result"] {
        scratch.write(&format!("work/{id}/{name}.txt"), result);
    }
}

/// The bulky task `a`, and others to make up the number. With 70, the plan and the records are in pieces.
fn many_tasks(count: usize) -> Vec<Value> {
    let others = (1..count).map(|number| task(&format!("t{number}")));
    std::iter::once(bulky_task("a")).chain(others).collect()
}

/// A disk that does not wait for syncs.
struct Unsynced;

impl Disk for Unsynced {
    fn sync_file(&self, _: &Path, _: &fs::File) -> io::Result<()> {
        Ok(())
    }

    fn sync_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn sync_files(&self, _: &[PathBuf], _: &Path) -> io::Result<()> {
        Ok(())
    }
}

/// The store as a new process would have it, without the waits.
fn quick_store(project: &Path) -> Store {
    Store::new(project, Arc::new(Unsynced))
}

#[track_caller]
fn load(project: &Path, run: &str) -> Arc<Run> {
    quick_store(project).load(&run.parse().unwrap()).unwrap()
}

/// Commits a change that need not follow the ledger's rules.
fn change(store: &Store, run: &str, edit: impl FnOnce(&mut Run)) -> Result<()> {
    let writer = store.lock(Patience::Usual, || {})?;
    let mut run = Run::clone(&*store.load(&run.parse().unwrap())?);
    edit(&mut run);
    writer.commit(run, &NewBlobs::default()).map(drop)
}

/// Makes these records count as changed. The run file holds 64 of them, and one more brings about a fold.
fn touch(store: &Store, run: &str, positions: Range<usize>) -> Result<()> {
    change(store, run, |run| {
        for record in &mut run.tasks[positions] {
            Arc::make_mut(record).revision += 1;
        }
    })
}
