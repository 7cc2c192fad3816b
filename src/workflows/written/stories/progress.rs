//! How far each story has come, by its own status and by `sprint-status.yaml`.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::SPRINT_STATUS;
use super::story::{Number, Story};
use crate::error::{Error, Result};
use crate::workflows::written::Source;
use crate::workflows::written::words::pattern;

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Draft,
    Ready,
    /// It has been built, and waits for a reviewer.
    InReview,
    Done,
    GivenUp,
    /// Its status is none that BMAD has.
    Unknown,
}

impl Progress {
    pub fn of(status: &str) -> Self {
        let status = status.to_lowercase().replace(['-', '_'], " ");
        let meanings = [
            (pattern!(r"\A(done|(dev )?completed?|closed|finished|implemented|merged|ready for done)\b"), Self::Done),
            (pattern!(r"\A(ready for |in ?|under |code )?(review|qa|testing)\b"), Self::InReview),
            (pattern!(r"\A(cancell?ed|dropped|postponed|deferred|superseded|obsolete|skipped)\b"), Self::GivenUp),
            (pattern!(r"\Adraft"), Self::Draft),
            (pattern!(r"\A(approved|ready|in ?progress|backlog|to ?do|pending|not started)\b"), Self::Ready),
        ];
        let meaning = meanings.into_iter().find(|(words, _)| words.is_match(&status));
        meaning.map_or(Self::Unknown, |(_, progress)| progress)
    }

    pub fn is_finished(self) -> bool {
        match self {
            Self::InReview | Self::Done | Self::GivenUp => true,
            Self::Draft | Self::Ready | Self::Unknown => false,
        }
    }
}

/// The statuses in `sprint-status.yaml`.
#[derive(Default)]
pub struct Sprint {
    by_key: HashMap<String, String>,
    pub by_number: IndexMap<Number, String>,
}

#[derive(Deserialize)]
struct SprintFile {
    development_status: IndexMap<String, Value>,
}

impl Sprint {
    /// Reads the file in `folder` or, as early releases of version 6 have it, in the folder above.
    pub fn near(folder: &Path) -> Result<Self> {
        let mut sprint = Self::default();
        let mut places = folder.ancestors().take(2).map(|place| place.join(SPRINT_STATUS));
        let Some(file) = places.find(|file| file.is_file()) else { return Ok(sprint) };
        let source = Source::read(&file, folder)?;
        let parsed: SprintFile = serde_saphyr::from_str(&source.text).map_err(|error| {
            let cause = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            Error::input(format!("Cannot tell from {} which stories are finished: {cause}", source.label))
                .hint("Correct it, or move it away to go by the status in each story.")
        })?;
        for (key, value) in parsed.development_status {
            let Some(status) = value.get("status").unwrap_or(&value).as_str() else { continue };
            if let Some(number) = Number::starting(&key) {
                sprint.by_number.entry(number).or_insert_with(|| status.to_owned());
            }
            sprint.by_key.insert(key, status.to_owned());
        }
        Ok(sprint)
    }

    pub fn status(&self, story: &Story) -> Option<&str> {
        let by_number = || self.by_number.get(story.number.as_ref()?);
        self.by_key.get(&story.key).or_else(by_number).map(String::as_str)
    }
}
