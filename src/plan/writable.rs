//! Places outside the project that a task's programs may write although they are confined.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

/// An absolute path, or one in the home folder that begins with `~/`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, schemars::JsonSchema)]
#[schemars(inline)]
pub struct OutsidePath(String);

impl OutsidePath {
    /// `None` for a path in the home folder, where there is no home.
    pub fn resolve(&self, home: Option<&Path>) -> Option<PathBuf> {
        match self.0.strip_prefix('~') {
            Some(rest) => Some(home?.join(rest.trim_start_matches('/'))),
            None => Some(PathBuf::from(&self.0)),
        }
    }
}

impl FromStr for OutsidePath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let in_home = text == "~" || text.starts_with("~/");
        if !in_home && !text.starts_with('/') && !Path::new(text).is_absolute() {
            return Err(format!(
                "path \"{text:.200}\" must be absolute or begin with ~/; paths in the project go in scope"
            ));
        }
        if text.contains(char::is_control) || text.contains(['*', '$']) {
            return Err(format!("path \"{text:.200}\" must name one file or folder, with no pattern or variable"));
        }
        Ok(Self(text.to_owned()))
    }
}

impl<'de> Deserialize<'de> for OutsidePath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::json::parsed(deserializer)
    }
}
