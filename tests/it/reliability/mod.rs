//! What the ledger survives: power cuts, kills, a full disk and bad input. `docs/reliability.md` has the results.

mod crashes;
mod disk;
mod fixture;
mod full_disk;
mod kills;
mod limits;
mod power;
mod secrets;
mod text;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Scratch, check, task, with};

const STATE: &str = ".bmad-plus/nexus";

/// Everything below `folder`, each folder before what it holds.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| [vec![path.clone()], if path.is_symlink() { vec![] } else { tree(&path) }].concat()).collect()
}

fn copy_of(fixture: &str) -> Scratch {
    let scratch = Scratch::new();
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(fixture);
    for path in tree(&from).iter().filter(|path| path.is_file()) {
        let to = scratch.root.join(path.strip_prefix(&from).unwrap());
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(path, to).unwrap();
    }
    scratch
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

/// The digests of the evidence that a run file names.
fn evidence_in(json: &Value) -> Vec<String> {
    match json {
        Value::Object(fields) => match fields.get("sha256").and_then(Value::as_str) {
            Some(digest) if fields.len() == 1 => vec![digest.to_owned()],
            _ => fields.values().flat_map(evidence_in).collect(),
        },
        Value::Array(items) => items.iter().flat_map(evidence_in).collect(),
        _ => Vec::new(),
    }
}

/// Checks that all the evidence which the run names is there and whole, and says how much that is.
#[track_caller]
fn assert_evidence_is_whole(project: &Path, run: &str) -> usize {
    let read = |name: String| fs::read(project.join(STATE).join("runs").join(name)).unwrap();
    let named = evidence_in(&serde_json::from_slice(&read(format!("{run}.json"))).unwrap());
    for digest in &named {
        assert_eq!(nexus::plan::Digest::of(read(format!("{run}.evidence/{digest}"))).to_string(), *digest);
    }
    named.len()
}
