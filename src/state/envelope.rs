//! The run file: `{schemaVersion, sha256, run}`, where the checksum covers the text of `run`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest as _, Sha256};

use super::{NewBlobs, original};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Record, Run};
use crate::plan::json::compact;
use crate::plan::{Digest, Plan, RunId};

const VERSION: u64 = 2;
/// Beyond any real run, and small enough to add up without overflow.
const MOST_CHANGES: u64 = 1 << 48;
/// What we write before the checksum, between it and the run, and after the run.
const OPENING: &str = r#"{"schemaVersion":2,"sha256":""#;
const MIDDLE: &str = r#"","run":"#;
const CLOSING: &str = "}\n";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    schema_version: u64,
    #[serde(borrow)]
    sha256: Option<&'a RawValue>,
    #[serde(borrow)]
    run: Option<&'a RawValue>,
}

/// The run in a run file and, if the original wrote it, the evidence that was inside.
pub fn decode(id: &RunId, bytes: &[u8]) -> Result<(Run, Option<NewBlobs>)> {
    let (version, text) = as_we_wrote_it(bytes).map_or_else(|| unwrap(id, bytes), |text| Ok((VERSION, text)))?;
    let (run, keep) = match version {
        VERSION => serde_json::from_str::<Run>(text).map(|run| (run, None)),
        _ => original::convert(text).map(|(run, keep)| (run, Some(keep))),
    }
    .map_err(|error| corrupt(id, error))?;
    if run.id != *id {
        return Err(corrupt(id, format_args!("the file holds the run {}", run.id)));
    }
    if run.tasks.iter().map(|record| record.revision).chain([run.sequence]).any(|count| count > MOST_CHANGES) {
        return Err(corrupt(id, "it counts more changes than can have been made"));
    }
    if run.is_coherent() { Ok((run, keep)) } else { Err(corrupt(id, "its records do not match its plan")) }
}

/// The text of the run in a sound file of ours, found without scanning it as JSON.
fn as_we_wrote_it(bytes: &[u8]) -> Option<&str> {
    let (checksum, rest) = str::from_utf8(bytes).ok()?.strip_prefix(OPENING)?.split_at_checked(64)?;
    rest.strip_prefix(MIDDLE)?.strip_suffix(CLOSING).filter(|text| checksum.parse().ok() == Some(Digest::of(text)))
}

/// The version of any envelope and the text of its run, or what is wrong with it.
fn unwrap<'a>(id: &RunId, bytes: &'a [u8]) -> Result<(u64, &'a str)> {
    let envelope: Envelope = serde_json::from_slice(bytes).map_err(|error| corrupt(id, error))?;
    let version = envelope.schema_version;
    if version > VERSION {
        let message = format!("Run {id} has schemaVersion {version}; this nexus reads versions 1 and {VERSION}.");
        return Err(Error::from(ErrorKind::NewerFormat(message)).hint("Upgrade nexus. The file was not touched."));
    }
    let (Some(checksum), Some(text), 1..) = (envelope.sha256, envelope.run.map(RawValue::get), version) else {
        return Err(corrupt(id, "it is not a run envelope"));
    };
    let actual = if version == VERSION { Digest::of(text) } else { original::checksum(text) };
    if serde_json::from_str(checksum.get()).ok() != Some(actual) {
        return Err(corrupt(id, "the content does not match its checksum"));
    }
    Ok((version, text))
}

fn corrupt(id: &RunId, why: impl std::fmt::Display) -> Error {
    Error::from(ErrorKind::Corrupt(format!("run {id}: {why}")))
        .hint(format!("Restore .bmad-plus/nexus/runs/{id}.json from a backup; nothing is repaired automatically."))
}

/// Writes envelopes: the plan, the records, and last the few fields that change every time.
/// It keeps the text and its running checksum, and takes both up again at the first record that has changed.
#[derive(Default)]
pub(super) struct Encoder {
    text: String,
    plan: Option<Arc<Plan>>,
    records: Vec<Option<(Arc<Record>, String)>>,
    /// The length of the text and the state of the checksum: after the plan, and after each record.
    marks: Vec<(usize, Sha256)>,
}

impl Encoder {
    pub fn encode(&mut self, run: &Run) -> &[u8] {
        if !self.plan.as_ref().is_some_and(|known| Arc::ptr_eq(known, &run.plan)) {
            self.begin(&run.plan);
        }
        self.records.resize(run.tasks.len(), None);
        for (slot, record) in self.records.iter_mut().zip(&run.tasks) {
            slot.take_if(|(known, _)| !Arc::ptr_eq(known, record));
        }
        self.marks.truncate(1 + self.records.iter().take_while(|slot| slot.is_some()).count());
        let unchanged = self.marks.len() - 1;
        let (length, mut checksum) = self.marks[unchanged].clone();
        self.text.truncate(length);
        for (index, (slot, record)) in self.records.iter_mut().zip(&run.tasks).enumerate().skip(unchanged) {
            let (_, json) = slot.get_or_insert_with(|| (record.clone(), compact(record)));
            append(&mut self.text, &mut checksum, [if index == 0 { "" } else { "," }, json]);
            self.marks.push((self.text.len(), checksum.clone()));
        }
        append(&mut self.text, &mut checksum, ["],", &compact(run)[1..]]);
        self.text.replace_range(OPENING.len()..OPENING.len() + 64, Digest(checksum.finalize().into()).hex().as_str());
        self.text.push_str(CLOSING);
        self.text.as_bytes()
    }

    /// What [`encode`](Self::encode) last returned.
    pub fn last(&self) -> Option<&[u8]> {
        self.plan.as_ref().map(|_| self.text.as_bytes())
    }

    fn begin(&mut self, plan: &Arc<Plan>) {
        let mut checksum = Sha256::new();
        self.text = [OPENING, Digest::default().hex().as_str(), MIDDLE].concat();
        append(&mut self.text, &mut checksum, [r#"{"plan":"#, &compact(plan), r#","tasks":["#]);
        (self.plan, self.marks) = (Some(plan.clone()), vec![(self.text.len(), checksum)]);
    }
}

fn append<const N: usize>(text: &mut String, checksum: &mut Sha256, parts: [&str; N]) {
    parts.iter().for_each(|part| checksum.update(part));
    text.extend(parts);
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str =
        concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/version-2-project/.bmad-plus/nexus/runs/mixed.json");

    fn stored_run() -> Run {
        decode(&"mixed".parse().unwrap(), &std::fs::read(FILE).unwrap()).unwrap().0
    }

    #[test]
    fn a_counter_that_would_overflow_is_corrupt() {
        let (mut one, mut other) = (stored_run(), stored_run());
        (one.sequence, Arc::make_mut(&mut other.tasks[0]).revision) = (u64::MAX, u64::MAX);
        for run in [one, other] {
            assert_eq!(decode(&run.id, Encoder::default().encode(&run)).err().unwrap().code(), "corrupt");
        }
    }

    #[test]
    fn an_encoder_that_remembers_writes_what_a_new_one_would() {
        let mut run = stored_run();
        let mut encoder = Encoder::default();
        for (step, task) in [3, 3, 0, 8, 9, 1, 2, 0].into_iter().enumerate() {
            match step % 4 {
                1 => run.sequence += 1,
                3 => Arc::make_mut(&mut run.plan).tasks[task].objective.push('é'),
                _ => Arc::make_mut(&mut run.tasks[task]).revision *= 100,
            }
            if step == 5 {
                run.tasks.pop();
                Arc::make_mut(&mut run.plan).tasks.pop();
            }
            let bytes = encoder.encode(&run);
            assert_eq!(bytes, Encoder::default().encode(&run), "step {step}");
            assert_eq!(as_we_wrote_it(bytes), Some(unwrap(&run.id, bytes).unwrap().1));
        }
    }
}
