//! The run file: `{schemaVersion, sha256, run}`, where the checksum covers the text of `run`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Keep, original};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::{Record, Run};
use crate::plan::json::compact;
use crate::plan::{Digest, Plan, RunId};

const VERSION: u64 = 2;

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
pub fn decode(id: &RunId, bytes: &[u8]) -> Result<(Run, Option<Keep>)> {
    let corrupt = |why: &dyn std::fmt::Display| {
        Error::from(ErrorKind::Corrupt(format!("run {id}: {why}")))
            .hint(format!("Restore .bmad-plus/nexus/runs/{id}.json from a backup; nothing is repaired automatically."))
    };
    let envelope: Envelope = serde_json::from_slice(bytes).map_err(|error| corrupt(&error))?;
    let version = envelope.schema_version;
    if version > VERSION {
        let message = format!("Run {id} has schemaVersion {version}; this nexus reads versions 1 and {VERSION}.");
        return Err(Error::from(ErrorKind::NewerFormat(message)).hint("Upgrade nexus. The file was not touched."));
    }
    let (Some(checksum), Some(text), 1..) = (envelope.sha256, envelope.run.map(RawValue::get), version) else {
        return Err(corrupt(&"it is not a run envelope"));
    };
    let actual = if version == VERSION { Digest::of(text) } else { original::checksum(text) };
    if serde_json::from_str(checksum.get()).ok() != Some(actual) {
        return Err(corrupt(&"the content does not match its checksum"));
    }
    let (run, keep) = match version {
        VERSION => serde_json::from_str::<Run>(text).map(|run| (run, None)),
        _ => original::convert(text).map(|(run, keep)| (run, Some(keep))),
    }
    .map_err(|error| corrupt(&error))?;
    if run.id != *id {
        return Err(corrupt(&format_args!("the file holds the run {}", run.id)));
    }
    if run.is_coherent() { Ok((run, keep)) } else { Err(corrupt(&"its records do not match its plan")) }
}

/// Writes envelopes. It remembers the JSON of the plan and of each record, since a change touches few.
#[derive(Default)]
pub(super) struct Encoder {
    plan: Option<(Arc<Plan>, String)>,
    records: Vec<Option<(Arc<Record>, String)>>,
}

impl Encoder {
    pub fn encode(&mut self, run: &Run) -> Vec<u8> {
        let plan = json_of(&mut self.plan, &run.plan);
        self.records.resize(run.tasks.len(), None);
        let records: Vec<_> =
            self.records.iter_mut().zip(&run.tasks).map(|(slot, record)| json_of(slot, record)).collect();
        let rest = compact(run);

        let opening = format!("{{\"schemaVersion\":{VERSION},\"sha256\":\"");
        let mut text =
            String::with_capacity(200 + rest.len() + plan.len() + records.iter().map(|r| r.len() + 1).sum::<usize>());
        text.extend([&opening, Digest::default().hex().as_str(), "\",\"run\":"]);
        let start = text.len();
        text.extend([&rest[..rest.len() - 1], ",\"plan\":", plan, ",\"tasks\":["]);
        for (index, record) in records.into_iter().enumerate() {
            text.extend([if index == 0 { "" } else { "," }, record]);
        }
        text.push_str("]}");
        let checksum = Digest::of(&text[start..]).hex();
        text.replace_range(opening.len()..opening.len() + 64, checksum.as_str());
        text.push_str("}\n");
        text.into_bytes()
    }
}

fn json_of<'a, T: Serialize>(slot: &'a mut Option<(Arc<T>, String)>, value: &Arc<T>) -> &'a str {
    slot.take_if(|(known, _)| !Arc::ptr_eq(known, value));
    &slot.get_or_insert_with(|| (value.clone(), compact(value))).1
}
