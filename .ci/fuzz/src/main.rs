//! Fuzz targets for the parsers in nexus. `run`, beside this crate, builds it and names one in `NEXUS_FUZZ`.
#![no_main]

mod changes;
mod mutate;
mod runs;

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use nexus::internals::actions::Input;
use nexus::internals::ecosystem::{TestCounter, TestCounts};
use nexus::internals::ledger::Run;
use nexus::internals::plan::{
    self, Adapter, Checkpoint, CheckpointName, Digest, Files, Invocation, Plan, Policy, RelPath,
};
use nexus::internals::plan::{compact, decode};
use nexus::internals::swarm::{Placeholders, first_object, parse_answer, parse_definition, parse_units};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("NEXUS_FUZZ").unwrap_or_default().as_str() {
    "plan" => plan,
    "input" => input,
    "version-1" => runs::version_1,
    "version-2" => runs::version_2,
    "version-3" => runs::version_3,
    "streams" => streams,
    "swarm" => swarm,
    "merge" => changes::merge,
    "test-files" => changes::test_files,
    "counts" => counts,
    "lists" => lists,
    other => panic!("no target is named {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::as_json(bytes, size, most, seed).unwrap_or_else(|| libfuzzer_sys::fuzzer_mutate(bytes, size, most))
});

/// A project that has whatever a plan asks for.
struct Obliging;

impl Files for Obliging {
    fn plain(&self, _: &RelPath) -> Result<(), String> {
        Ok(())
    }

    fn resource(&self, path: &RelPath) -> Result<Digest, String> {
        Ok(Digest::of(path.as_str()))
    }

    fn executable(&self, invocation: Invocation) -> Result<Digest, String> {
        Ok(Digest::of(invocation.command_line()))
    }

    fn named_file(&self, _: &RelPath, argument: &str) -> Option<String> {
        argument.ends_with(".sh").then(|| argument.to_owned())
    }

    fn sendable(&self, _: &[&RelPath]) -> Result<(), String> {
        Ok(())
    }

    fn checkpoint(&self, name: &CheckpointName) -> Result<Checkpoint, String> {
        Ok(Checkpoint { name: name.clone(), policy: Policy::Auto, human_trial: false })
    }

    fn pins_workers(&self) -> bool {
        true
    }
}

/// A plan that is accepted must make a run that opens again, unchanged.
fn plan(bytes: &[u8]) {
    let Some(text) = decode(bytes) else { return };
    match plan::read(&text, &Obliging) {
        Err(problems) => assert!(!problems.to_string().is_empty()),
        Ok(reading) => {
            let stored: Plan = serde_json::from_str(&compact(&reading.plan)).expect("a stored plan reads back");
            assert_eq!(compact(&stored), compact(&reading.plan));
            assert!(Run::new(stored, nexus::internals::sys::now()).is_coherent());
        }
    }
}

fn input(bytes: &[u8]) {
    if let Some(Ok(input)) = decode(bytes).map(|text| Input::parse(&text)) {
        let _ = (input.host(), input.identity(), input.outcome_report(), input.reason(), input.lock_observation());
    }
}

/// What an agent says must be fit to store.
fn streams(bytes: &[u8]) {
    for adapter in [Adapter::CodexExec, Adapter::ClaudeCode, Adapter::Acp] {
        let report = nexus::internals::runner::read_stream(adapter, bytes).expect("agents have streams");
        assert_eq!(serde_json::from_str(&compact(&report)).ok(), Some(report));
    }
}

/// The counts do not depend on how the output is cut into pieces.
fn counts(bytes: &[u8]) {
    let count = |piece_length: usize| {
        let mut counter = TestCounter::default();
        for piece in bytes.chunks(piece_length) {
            counter.push_stdout(piece);
        }
        counter.finish(&str::to_owned)
    };
    assert_eq!(count(usize::MAX), count(7));
    let _ = TestCounts::from_junit(bytes, &str::to_owned);
}

/// Work that is written down gives tasks with distinct ids, each after those that it depends on.
fn lists(bytes: &[u8]) {
    let file = Path::new("tasks.md");
    std::fs::write(file, bytes).expect("the folder is a scratch copy");
    let Ok(written) = nexus::internals::written::read(file, Path::new(".")) else { return };
    let mut earlier = HashSet::new();
    for item in &written.items {
        assert!(item.depends_on.iter().all(|id| earlier.contains(id)));
        assert!(earlier.insert(&item.id));
    }
}

/// The input holds all of a swarm's files, as each is read with the help of another.
fn swarm(bytes: &[u8]) {
    let whole = String::from_utf8_lossy(bytes);
    let _ = (parse_definition(&whole), parse_units(&whole), first_object(&whole));
    let files: serde_json::Value = serde_json::from_str(&whole).unwrap_or_default();
    let file = |name: &str| files[name].as_str().map_or_else(|| files[name].to_string(), str::to_owned);
    if let Ok(definition) = parse_definition(&file("definition")) {
        assert_eq!(parse_definition(&compact(&definition)).as_ref(), Ok(&definition));
        let _ = parse_answer(&file("answer"), "one", &definition.answer);
        let _ = first_object(&file("reply")).map(|answer| parse_answer(answer, "one", &definition.answer));
    }
    let contexts = [("guide".to_owned(), "{{unit.id}}".to_owned())].into();
    for unit in &parse_units(&file("units")).unwrap_or_default() {
        let placeholders =
            Placeholders { run: "r", disclosure: "By a model.", answer_path: "a.json", unit, contexts: &contexts };
        let _ = placeholders.fill(&file("template"));
    }
}
