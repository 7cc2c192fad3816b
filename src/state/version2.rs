//! Reading the runs that nexus 0.1.0 wrote (`schemaVersion` 2), which are whole in their run file.

use crate::ledger::Run;

/// The run in the `run` field of a version 2 file.
pub(super) fn convert(text: &str) -> serde_json::Result<Run> {
    serde_json::from_str(text)
}
