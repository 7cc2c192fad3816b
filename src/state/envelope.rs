//! The outside of a run file: `{schemaVersion, sha256, run}`, where the checksum covers the text of `run`.

use std::fmt::Display;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Digest, RunId};

/// The version that this nexus writes.
const NEWEST: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    /// Written by `bmad-plus nexus`.
    One,
    /// Written by nexus 0.1.0.
    Two,
    Three,
}

/// An envelope taken apart. Its checksum has not been compared yet, since each version has its own way.
pub(super) struct Envelope<'a> {
    pub version: Version,
    pub checksum: Digest,
    pub run: &'a str,
}

/// The text of a run file around the text of a run, and its checksum.
pub(super) fn seal(run: &str) -> (String, Digest) {
    let checksum = Digest::of(run);
    (format!("{{\"schemaVersion\":{NEWEST},\"sha256\":\"{checksum}\",\"run\":{run}}}\n"), checksum)
}

impl<'a> Envelope<'a> {
    /// Finds the parts of a file that is laid out as nexus writes it, without scanning it as JSON.
    pub fn split(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        let (version, rest) = text.strip_prefix(r#"{"schemaVersion":"#)?.split_at_checked(1)?;
        let (checksum, rest) = rest.strip_prefix(r#","sha256":""#)?.split_at_checked(64)?;
        Some(Self {
            version: version_numbered(version.parse().ok()?)?,
            checksum: checksum.parse().ok()?,
            run: rest.strip_prefix(r#"","run":"#)?.strip_suffix("}\n")?,
        })
    }

    /// Finds the parts of any envelope, or says what is wrong with it.
    pub fn parse(id: &RunId, bytes: &'a [u8]) -> Result<Self> {
        /// A newer version may give the other fields any shape, and must still be told from damage.
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields<'a> {
            schema_version: u64,
            #[serde(borrow)]
            sha256: Option<&'a RawValue>,
            #[serde(borrow)]
            run: Option<&'a RawValue>,
        }

        let fields: Fields = serde_json::from_slice(bytes).map_err(|error| corrupt(id, error))?;
        let number = fields.schema_version;
        if number > NEWEST {
            let message = format!("Run {id} has schemaVersion {number}; this nexus reads versions 1 to {NEWEST}.");
            return Err(Error::from(ErrorKind::NewerFormat(message)).hint("Upgrade nexus. The file was not touched."));
        }
        let not_an_envelope = || corrupt(id, "it is not a run envelope");
        let version = version_numbered(number).ok_or_else(not_an_envelope)?;
        let run = fields.run.ok_or_else(not_an_envelope)?.get();
        let checksum = fields.sha256.ok_or_else(not_an_envelope)?;
        let checksum = serde_json::from_str(checksum.get()).map_err(|_| corrupt(id, "its checksum is no SHA-256"))?;
        Ok(Self { version, checksum, run })
    }
}

fn version_numbered(number: u64) -> Option<Version> {
    match number {
        1 => Some(Version::One),
        2 => Some(Version::Two),
        3 => Some(Version::Three),
        _ => None,
    }
}

pub(super) fn corrupt(id: &RunId, why: impl Display) -> Error {
    let files = format!(".bmad-plus/nexus/runs/{id}.json, and {id}.pieces if there is one,");
    Error::from(ErrorKind::Corrupt(format!("run {id}: {why}")))
        .hint(format!("Restore {files} from a backup; nothing is repaired automatically."))
}
