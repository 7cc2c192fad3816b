//! Reading a stored run from its bytes, as `docs/storage.md` describes them and with no help from `state`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use nexus::internals::plan::Digest;
use serde_json::Value;

use super::STATE;

/// A run file and the pieces that it leads to.
pub struct StoredRun {
    pub file: Value,
    pub pieces: BTreeMap<String, Value>,
}

impl StoredRun {
    /// `read_piece` gives the bytes of the piece with that name.
    pub fn parse(run_file: &[u8], read_piece: impl Fn(&str) -> Vec<u8>) -> Self {
        let file: Value = serde_json::from_slice(run_file).unwrap();
        let mut waiting = Vec::new();
        if file["schemaVersion"] == 3 {
            waiting.extend(file["run"]["plan"]["piece"].as_str().map(str::to_owned));
            for part in file["run"].as_object().unwrap().values() {
                waiting.extend(names(&part["pages"]));
            }
        }
        let mut pieces = BTreeMap::new();
        while let Some(name) = waiting.pop() {
            let bytes = read_piece(&name);
            assert_eq!(Digest::of(&bytes).to_string(), name);
            let piece: Value = serde_json::from_slice(&bytes).unwrap();
            waiting.extend(names(&piece["index"]));
            pieces.insert(name, piece);
        }
        Self { file, pieces }
    }

    pub fn read(project: &Path, run: &str) -> Self {
        let run_file = fs::read(part(project, run, "json")).unwrap();
        Self::parse(&run_file, |name| fs::read(part(project, run, "pieces").join(name)).unwrap())
    }

    /// The digests of the evidence that the run names.
    pub fn evidence(&self) -> Vec<String> {
        self.pieces.values().chain([&self.file]).flat_map(evidence_in).collect()
    }

    /// The records of a version 3 run that are in pages, by position. Some may have a newer copy in the run file.
    pub fn paged_records(&self) -> BTreeMap<usize, &Value> {
        let mut records = BTreeMap::new();
        let mut waiting = names(&self.file["run"]["tasks"]["pages"]);
        while let Some(name) = waiting.pop() {
            let piece = &self.pieces[&name];
            waiting.extend(names(&piece["index"]));
            if let Some(first) = piece["page"]["first"].as_u64() {
                records.extend((first as usize..).zip(piece["page"]["items"].as_array().unwrap()));
            }
        }
        records
    }

    /// The records of a version 3 run that are in the run file, by position.
    pub fn recent_records(&self) -> BTreeMap<usize, &Value> {
        let recent = self.file["run"]["tasks"]["recent"].as_object().into_iter().flatten();
        recent.map(|(position, record)| (position.parse().unwrap(), record)).collect()
    }
}

/// `runs/RUN.EXTENSION`.
pub fn part(project: &Path, run: &str, extension: &str) -> PathBuf {
    project.join(STATE).join(format!("runs/{run}.{extension}"))
}

/// The names in the run's folder of pieces, whether anything needs them or not.
pub fn piece_files(project: &Path, run: &str) -> BTreeSet<String> {
    let entries = fs::read_dir(part(project, run, "pieces")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn names(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(|name| name.as_str().unwrap().to_owned()).collect()
}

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
pub fn assert_evidence_is_whole(project: &Path, run: &str) -> usize {
    let named = StoredRun::read(project, run).evidence();
    for digest in &named {
        let text = fs::read(part(project, run, "evidence").join(digest)).unwrap();
        assert_eq!(Digest::of(text).to_string(), *digest);
    }
    named.len()
}

#[track_caller]
pub fn assert_every_piece_is_in_use(project: &Path, run: &str) {
    assert_eq!(piece_files(project, run), StoredRun::read(project, run).pieces.into_keys().collect());
}
