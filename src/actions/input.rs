//! What an `--input` file may say, and what each action takes from it.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::project::Project;
use crate::error::{Error, Result};
use crate::ledger::{Backend, BackendKind, Identity, Outcome, OutcomeReport};
use crate::plan::json::{self, Object, Within};
use crate::plan::{Digest, closest};

const HELP: &str = "nexus COMMAND --help lists the fields of its input.";
/// A shorter unknown field, such as `exit`, is more likely the caller's own than a slip.
const SHORTEST_MISSPELLING: usize = 8;
const LONGEST_TEXT: usize = 64 << 10;

/// Whether a file is meant for `--plan` or `--input`, or is a blank that waits to be.
pub(super) fn is_plan_or_input(bytes: &[u8]) -> bool {
    const TELLING: [&str; 7] = ["tasks", "backend", "attemptId", "outcome", "reason", "retry", "expectedHash"];
    json::decode(bytes).is_some_and(|text| match serde_json::from_str::<HashMap<String, IgnoredAny>>(&text) {
        Ok(fields) => fields.is_empty() || TELLING.iter().any(|field| fields.contains_key(*field)),
        Err(_) => text.trim().is_empty(),
    })
}

impl Project {
    pub fn read_input(&self, file: &Path) -> Result<Input> {
        Input::parse(&self.read_given("--input", file, 1 << 20)?)
            .map_err(|error| error.hint(format!("Correct {}.", file.display())))
    }
}

/// Every field of every input file. Each action takes the ones that it needs.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    attempt_id: Option<String>,
    backend: Option<GivenBackend>,
    outcome: Option<Outcome>,
    summary: Option<String>,
    exit_code: Option<ExitCode>,
    reason: Option<String>,
    owner_stopped: Option<bool>,
    pub retry_safe: Option<bool>,
    pub retry: Option<bool>,
    expected_hash: Option<Digest>,
    note: Option<String>,
}

/// A [`Backend`] that has been through a program for which `7` and `7.0` are one number.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with kind, id and sessionId")]
struct GivenBackend {
    kind: BackendKind,
    id: String,
    session_id: String,
    hostname: Option<String>,
    owner_pid: Option<Within<0, { u32::MAX }>>,
}

impl From<GivenBackend> for Backend {
    fn from(GivenBackend { kind, id, session_id, hostname, owner_pid }: GivenBackend) -> Self {
        Self { kind, id, session_id, hostname, owner_pid: owner_pid.map(|pid| pid.0) }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct ExitCode(i32);

impl TryFrom<f64> for ExitCode {
    type Error = &'static str;

    /// Programs on Windows report the same 32 bits with or without a sign.
    fn try_from(code: f64) -> Result<Self, Self::Error> {
        let fits = code.fract() == 0.0 && (f64::from(i32::MIN)..=f64::from(u32::MAX)).contains(&code);
        if fits { Ok(Self(code as i64 as i32)) } else { Err("must be a whole number of at most 32 bits") }
    }
}

impl Input {
    pub fn parse(text: &str) -> Result<Self> {
        if !text.trim_start().starts_with('{') {
            return Err(Error::input("--input must hold a JSON object."));
        }
        let input = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
            .map_err(|error| Error::input(format!("--input is not as expected: {error}")))?;
        // A misspelt optional field would otherwise be taken as absent.
        let unknown = serde_json::from_str::<Object<Self>>(text).map(|object| object.unknown).unwrap_or_default();
        for key in unknown.iter().filter(|key| key.len() >= SHORTEST_MISSPELLING) {
            if let Some(meant) = closest(key, ["exitCode", "retrySafe", "attemptId"]) {
                return Err(Error::input(format!("--input has no field {key}; did you mean {meant}?")));
            }
        }
        Ok(input)
    }

    pub fn identity(&self) -> Identity {
        // Text that is no id at all names no attempt, like the nil id.
        let attempt = self.attempt_id.as_ref().map(|id| id.parse().unwrap_or_default());
        Identity { attempt, backend: self.backend.clone().map(Backend::from) }
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code.map(|code| code.0)
    }

    pub fn host(&self) -> Result<Backend> {
        let expected = r#"--input needs "backend": {"kind": "host", "id": HANDLE, "sessionId": SESSION}."#;
        let backend = self
            .backend
            .as_ref()
            .filter(|backend| backend.kind == BackendKind::Host)
            .ok_or_else(|| Error::input(expected).hint(HELP))?;
        host(&backend.id, &backend.session_id)
    }

    pub fn outcome_report(&self) -> Result<OutcomeReport> {
        let outcome = self.outcome.ok_or_else(|| Error::input("--input needs an outcome.").hint(HELP))?;
        Ok(OutcomeReport {
            identity: self.identity(),
            outcome,
            summary: statement("summary", self.summary.as_deref())?,
        })
    }

    pub fn reason(&self) -> Result<String> {
        statement("reason", self.reason.as_deref())
    }

    pub fn require_owner_stopped(&self) -> Result<()> {
        if self.owner_stopped == Some(true) {
            return Ok(());
        }
        Err(Error::input("--input needs ownerStopped: true.").hint("Check that the owner has stopped, then say so."))
    }

    /// The lock's hash, and the operator's note.
    pub fn lock_observation(&self) -> Result<(Digest, String)> {
        let hash = self
            .expected_hash
            .ok_or_else(|| Error::input("--input needs expectedHash.").hint("nexus inspect shows it."))?;
        self.require_owner_stopped()?;
        Ok((hash, statement("note", self.note.as_deref())?))
    }
}

pub(super) fn host(id: &str, session: &str) -> Result<Backend> {
    let unfit = |name: &str| name.trim().is_empty() || name.len() > 1000 || name.contains(char::is_control);
    if unfit(id) || unfit(session) {
        return Err(Error::input("A host's id and sessionId must each be one line of at most 1000 bytes, not blank."));
    }
    Ok(Backend { kind: BackendKind::Host, id: id.into(), session_id: session.into(), hostname: None, owner_pid: None })
}

/// Something that a person or a host says, to be stored.
pub(super) fn statement(name: &str, text: Option<&str>) -> Result<String> {
    let text = text.filter(|text| !text.trim().is_empty() && text.len() <= LONGEST_TEXT);
    text.map(str::to_owned).ok_or_else(|| Error::input(format!("A {name} is required: not blank, and at most 64 KiB.")))
}
