//! Names of runs, tasks and checks. They become file names, so the rule is strict.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

fn well_formed(id: &str) -> bool {
    (1..=64).contains(&id.len()) && id.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
}

macro_rules! ids {
    ($($name:ident $kind:literal),*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
        #[schemars(inline)]
        pub struct $name(#[schemars(regex(pattern = "^[a-z0-9_][a-z0-9_-]{0,63}$"))] String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(id: &str) -> Result<Self, String> {
                if !well_formed(id) {
                    Err(format!("{} ID must use 1 to 64 lowercase letters, digits, _ or -: {id:.80}", $kind))
                } else if id.starts_with('-') {
                    Err(format!("{} ID must not start with -, which reads as an option: {id}", $kind))
                } else {
                    Ok(Self(id.to_owned()))
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                super::json::parsed(deserializer)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}
ids!(RunId "Run", TaskId "Task", CheckId "Check", CheckpointName "Checkpoint");

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let word = plain(word);
    let slips = if word.len() < 5 { 1 } else { 2 };
    let distance = |candidate: &str| {
        let candidate = plain(candidate);
        let shortened = word.len() >= 4 && (candidate.starts_with(&word) || candidate.ends_with(&word));
        let edits = strsim::damerau_levenshtein(&word, &candidate);
        (edits <= slips || shortened).then_some(edits)
    };
    if word.len() > 100 {
        return None;
    }
    candidates.into_iter().filter_map(|c| Some((distance(c)?, c))).min().map(|(_, c)| c)
}
