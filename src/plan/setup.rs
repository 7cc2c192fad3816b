//! The command that rebuilds a project's ignored dependencies from its manifests.

use serde::{Deserialize, Deserializer, Serialize};

use super::{Check, RelPath, enclosing};
use crate::ecosystem::{file_name, is_lock_file};

/// The id under which a run of the command is reported, like a check's.
pub const SETUP_ID: &str = "setup";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub program: Check,
    /// A change to any of these calls for the command.
    pub when: Vec<Trigger>,
}

/// A file or folder, or `**/NAME` for a file of that name in any folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, schemars::JsonSchema)]
#[schemars(inline)]
pub struct Trigger(String);

const ANY_FOLDER: &str = "**/";

impl Trigger {
    fn matches(&self, path: &str) -> bool {
        match self.0.strip_prefix(ANY_FOLDER) {
            Some(name) => file_name(path) == name,
            None => enclosing(path).any(|outer| outer == self.0),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::str::FromStr for Trigger {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some(name) = text.strip_prefix(ANY_FOLDER) else {
            let path: RelPath = text.parse()?;
            path.require_writable()?;
            return Ok(Self(path.to_string()));
        };
        let name: RelPath = name.parse()?;
        if name.is_root() || name.as_str().contains('/') {
            return Err(format!("\"{text:.200}\" must have just a file's name after {ANY_FOLDER}"));
        }
        Ok(Self(format!("{ANY_FOLDER}{name}")))
    }
}

impl<'de> Deserialize<'de> for Trigger {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::json::parsed(deserializer)
    }
}

impl Setup {
    pub fn is_triggered_by(&self, path: &str) -> bool {
        self.when.iter().any(|trigger| trigger.matches(path))
    }

    /// Whether this is a lock file that the command writes afresh from the manifests.
    pub fn regenerates(&self, path: &str) -> bool {
        is_lock_file(path) && self.is_triggered_by(path)
    }

    /// The lock files that the command may rewrite after a change to the file `changed`.
    pub fn lock_files_for(&self, changed: &str) -> Vec<String> {
        let mut files = Vec::new();
        for trigger in &self.when {
            let Some(name) = trigger.0.strip_prefix(ANY_FOLDER) else {
                files.push(trigger.0.clone());
                continue;
            };
            // A workspace keeps its lock file in a folder above its members' manifests.
            files.extend(enclosing(changed).skip(1).map(|folder| format!("{folder}/{name}")));
            files.push(name.to_owned());
        }
        files.retain(|file| is_lock_file(file));
        files
    }
}
