//! A run file of any version, checked and parsed.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::envelope::{Envelope, Version, corrupt};
use super::evidence::NewBlobs;
use super::pieces::{Damage, PieceFolder};
use super::version3::Layout;
use super::{original, version2};
use crate::error::Result;
use crate::ledger::Run;
use crate::plan::{Digest, RunId};
use crate::sys::{self, Stamp};

/// Enough of the start of a run file to include its checksum.
const HEAD_BYTES: usize = 128;
/// Beyond any real run, and small enough to add up without overflow.
const MOST_CHANGES: u64 = 1 << 48;

/// Tells one state of a run file from another without reading all of it.
/// The stamp alone would not do: two commits within one tick of the clock can leave the same one.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    stamp: Stamp,
    head: Digest,
}

impl Identity {
    /// `bytes` is the file's content, or at least its start.
    pub fn new(stamp: Stamp, bytes: &[u8]) -> Self {
        Self { stamp, head: Digest::of(&bytes[..bytes.len().min(HEAD_BYTES)]) }
    }
}

/// A run file that is open. It goes on showing the same run even if a commit replaces it.
pub(super) struct OpenFile {
    file: File,
    pub identity: Identity,
}

impl OpenFile {
    /// `None` if there is no such file.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let Some((file, metadata)) = sys::if_present(sys::open_regular(path, false))? else { return Ok(None) };
        let mut head = Vec::with_capacity(HEAD_BYTES);
        (&file).take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        Ok(Some(Self { file, identity: Identity::new(Stamp::of(&metadata), &head) }))
    }

    pub fn read_all(mut self) -> io::Result<Vec<u8>> {
        self.file.rewind()?;
        sys::read_limited(self.file, self.identity.stamp.size, u64::MAX)
    }
}

pub(super) struct RunFile {
    pub identity: Identity,
    pub checksum: Digest,
    pub bytes: Vec<u8>,
    pub run: Arc<Run>,
    pub format: Format,
}

pub(super) enum Format {
    /// With the evidence, which this version keeps inside the run file.
    Version1(NewBlobs),
    Version2,
    Version3(Box<Layout>),
}

impl RunFile {
    /// Parses the bytes of a run file. What `earlier`, another state of the run, shares with them is reused.
    pub fn parse(
        id: &RunId,
        identity: Identity,
        bytes: Vec<u8>,
        pieces: &PieceFolder,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let envelope = checked_envelope(id, &bytes)?;
        let (run, format) = decode(&envelope, pieces, earlier).map_err(|damage| corrupt(id, damage))?;
        check_run(id, &run)?;
        Ok(Self { identity, checksum: envelope.checksum, bytes, run: Arc::new(run), format })
    }
}

/// Where the parts of the run in `file` are stored. A new run, or one of an older version, has no such parts.
pub(super) fn layout_of(file: Option<&RunFile>) -> &Layout {
    static EMPTY: LazyLock<Layout> = LazyLock::new(Layout::default);
    match file.map(|file| &file.format) {
        Some(Format::Version3(layout)) => layout,
        Some(Format::Version1(_) | Format::Version2) | None => &EMPTY,
    }
}

fn checked_envelope<'a>(id: &RunId, bytes: &'a [u8]) -> Result<Envelope<'a>> {
    if let Some(envelope) = Envelope::split(bytes)
        && matches_checksum(&envelope)
    {
        return Ok(envelope);
    }
    let envelope = Envelope::parse(id, bytes)?;
    if !matches_checksum(&envelope) {
        return Err(corrupt(id, "the content does not match its checksum"));
    }
    Ok(envelope)
}

fn matches_checksum(envelope: &Envelope) -> bool {
    let actual = match envelope.version {
        Version::One => original::checksum(envelope.run),
        Version::Two | Version::Three => Digest::of(envelope.run),
    };
    actual == envelope.checksum
}

fn decode(envelope: &Envelope, pieces: &PieceFolder, earlier: Option<&RunFile>) -> Result<(Run, Format), Damage> {
    match envelope.version {
        Version::One => {
            let (run, evidence) = original::convert(envelope.run)?;
            Ok((run, Format::Version1(evidence)))
        }
        Version::Two => Ok((version2::convert(envelope.run)?, Format::Version2)),
        Version::Three => {
            let (run, layout) = layout_of(earlier).decode(envelope.run, pieces)?;
            Ok((run, Format::Version3(Box::new(layout))))
        }
    }
}

/// A true checksum does not show that nexus wrote the file, so what the ledger relies on is checked too.
fn check_run(id: &RunId, run: &Run) -> Result<()> {
    if run.id != *id {
        return Err(corrupt(id, format_args!("the file holds the run {}", run.id)));
    }
    if run.sequence > MOST_CHANGES || run.tasks.iter().any(|record| record.revision > MOST_CHANGES) {
        return Err(corrupt(id, "it counts more changes than can have been made"));
    }
    if !run.is_coherent() {
        return Err(corrupt(id, "its records do not match its plan"));
    }
    Ok(())
}
