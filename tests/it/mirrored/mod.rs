//! The contract shared with `bmad-plus nexus`: its lines, its errors and its stored runs.

mod errors;
mod location;
mod locks;
mod original;
mod stored;
mod transcript;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::support::Scratch;

const RUN_FILE: &str = ".bmad-plus/nexus/runs/r.json";

/// Every file and folder of the project, with its bytes and the time of its last change.
fn on_disk(project: &Scratch) -> BTreeMap<PathBuf, (Vec<u8>, i64, i64)> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![project.root.clone()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = fs::symlink_metadata(&path).unwrap();
            folders.extend(metadata.is_dir().then(|| path.clone()));
            let bytes = if metadata.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
            found.insert(path, (bytes, metadata.ctime(), metadata.ctime_nsec()));
        }
    }
    found
}

#[track_caller]
fn touching_nothing<T>(project: &Scratch, act: impl FnOnce() -> T) -> T {
    let before = on_disk(project);
    let result = act();
    let after = on_disk(project);
    let changed: Vec<_> =
        before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
    assert!(changed.is_empty(), "changed on disk: {changed:?}");
    result
}

/// The command is refused with this sentence, in text and in JSON, and changes nothing.
#[track_caller]
fn refuses(project: &Scratch, line: &str, sentence: &str) {
    let [text, json] = touching_nothing(project, || [line, &format!("{line} --json")].map(|line| project.nexus(line)));
    let text = text.refused(sentence);
    assert_eq!(text.stdout, "");
    assert!(text.stderr.starts_with("Nexus: ") && text.stderr.matches("Nexus:").count() == 1, "{}", text.stderr);
    assert!(!text.stderr.contains("os error"), "{}", text.stderr);

    assert_eq!((json.code, json.stderr.as_str()), (1, ""));
    let error = json.json();
    assert_eq!((&error["schemaVersion"], &error["status"]), (&1.into(), &"error".into()));
    let message = error["error"].as_str().unwrap();
    assert!(message.contains(sentence) && message.matches("Nexus:").count() == 1, "{message}");
    assert!(error["code"].is_string() && error["hint"].is_string(), "{error}");
}
