//! Names of runs, tasks and checks. They become file names, so the rule is strict.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

/// `kind` is the word that a message uses for this type of id.
fn validate(kind: &str, id: &str) -> Result<(), String> {
    let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    if !(1..=64).contains(&id.len()) || !id.bytes().all(is_allowed) {
        return Err(format!("{kind} ID must use 1 to 64 lowercase letters, digits, _ or -: {id:.80}"));
    }
    if id.starts_with('-') {
        return Err(format!("{kind} ID must not start with -, which reads as an option: {id}"));
    }
    Ok(())
}

/// Defines a type for each kind of id, so that one cannot be passed for another.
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
                validate($kind, id)?;
                Ok(Self(id.to_owned()))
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
ids!(RunId "Run", TaskId "Task", CheckId "Check", CheckpointName "Checkpoint", LockName "Lock");
